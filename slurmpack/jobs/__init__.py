"""One model of jobs and steps, from any mix of archives, queues and captures.

    model = Model()
    for record in records:          # of any type, in any order, duplicates and all
        model.add(record)
    for job in model.jobs():        # by job id, then cluster, then submit time
        job.id_job, job.state, [step.id_step for step in job.steps]
    model.names.tres                # {1001: "license/solver"}; also QOS and associations

It does what slurmdbd does: messages become rows of the job and step tables, and archived rows
are laid over them. `rows` says what each column holds. A job is a cluster, a job id and a submit
time, so each run of a requeued job, and each size of a resized one, is a job of its own.
Archived steps whose job is not in the input come last, under a job with no `id_job`.

For a columnar reader of archives, the rules that turn an archived row into a model row are the
tables in `archived`, followed by `rows.JOB_UNSET` and `rows.STEP_UNSET`.
"""

from slurmpack.jobs.collection import RECORD_TYPES
from slurmpack.jobs.index import JobIndex, Match
from slurmpack.jobs.names import Names
from slurmpack.jobs.rows import Job, Step
from slurmpack.jobs.selection import Selection

Model = JobIndex

__all__ = ["RECORD_TYPES", "Job", "JobIndex", "Match", "Model", "Names", "Selection", "Step"]
