"""`slurmpack report`: who used how much.

`totals` has the job database add up each period of `periods` and each group, and `forms` and
`plot` show the rows.
"""
