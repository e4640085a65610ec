"""`slurmpack report`: who used how much.

`allocations` takes the few facts that matter from each job, `clipping` says how much of a job
lies in a span of time, and `totals` adds that up for each period of `periods` and each group.
"""
