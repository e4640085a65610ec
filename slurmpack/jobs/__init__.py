"""Jobs and steps, from any mix of archives, queues, captures and exported folders.

    index = JobIndex()
    index.read(paths, options, filters, report)    # or index.add(record), in any order
    for job, has_line, steps in index.select(Selection(users=["alice"])):
        job.id_job, job.state, [step.id_step for step in steps]

It does what slurmdbd does: messages become rows of the job and step tables, and archived rows
are laid over them. Each run of a requeued job, and each size of a resized one, is a job of its
own. Archived steps whose job is not in the input come last, under a job with no `id_job`.

    rows, rules                    what a job and a step hold; which are the same, and whose
    facts, context, stores/        records, as they are kept until a query needs them
    copies, runs, assembly         from the facts of one job id to its jobs, with
    updates, archived, ownership     what each message and each archived row adds
    selection, matches, lookup     queries
    tidy/                          the `jobs` and `steps` tables, made from whole columns
"""

from slurmpack.jobs.index import JobIndex
from slurmpack.jobs.matches import Match
from slurmpack.jobs.rows import Job, Step
from slurmpack.jobs.selection import Selection

__all__ = ["Job", "JobIndex", "Match", "Selection", "Step"]
