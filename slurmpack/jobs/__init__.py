"""Jobs and steps in one DuckDB database, from any mix of inputs and exported folders.

    database = JobDatabase()
    database.read(paths, options, filters, report)    # or database.add(record), in any order
    for job, has_line, steps in database.select(Selection(users=["alice"])):
        job.id_job, job.timing.elapsed, [step.id_step for step in steps]
    database.query().rows("select account, count(*) from job_rows group by all")

It does what slurmdbd does: messages become rows of the job and step tables, and archived rows
are laid over them. Each run of a requeued job, and each size of a resized one, is a job of its
own. Archived steps whose job is not in the input come last, under a job with no `id_job`.

    intake, record_types          the record tables that jobs are made from
    replay/                       the rules that depend on the order of messages
    relations, archived, sql/     all other rules, which give `job_rows` and `step_rows`
    selection, matches            sacct's filters
    tables                        the tidy `jobs` and `steps`
"""

from typing import TYPE_CHECKING

from slurmpack.loading import lazy_names

__all__ = ["Job", "JobDatabase", "Match", "Selection", "Step"]

if TYPE_CHECKING:
    from slurmpack.jobs.database import JobDatabase
    from slurmpack.jobs.matches import Match
    from slurmpack.jobs.rows import Job, Step
    from slurmpack.jobs.selection import Selection
else:
    # Loaded on first use, so that `rows` and `selection` can be imported without DuckDB.
    __getattr__, __dir__ = lazy_names(
        __name__,
        {
            "jobs.database": "JobDatabase",
            "jobs.matches": "Match",
            "jobs.rows": "Job Step",
            "jobs.selection": "Selection",
        },
    )
