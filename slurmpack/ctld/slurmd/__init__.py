"""Real slurmds under a FakeSlurm, which does for them the least that slurmctld would.

A job's order of events is: the prolog's launch, if `PrologFlags` asks for one; the batch script's
launch; the steps that srun creates; the script's end; the order to terminate; the epilog's end.
"""
