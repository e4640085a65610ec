"""The manual's rules for copies and owners of archived rows, written as plainly as can be."""

from typing import NamedTuple

import slurmpack

DAY, NEVER = 86_400, (1 << 36) - 1


class Row(NamedTuple):
    cluster: str
    release: str
    written: int
    body: object


def archived_rows(paths, table):
    records = (record for record in slurmpack.read(paths) if record.type == table)
    return [Row(r.file["cluster"], r.release, r.file["written"], r.body) for r in records]


def without_copies(rows, identity, precedence):
    rows = sorted(rows, key=precedence)
    for also in (lambda row: row.release), (lambda row: row.body.time_end):
        winners = {(row.cluster, identity(row.body), also(row)): row for row in rows}
        rows = [row for row in rows if any(row is winner for winner in winners.values())]
    return rows


def owner_of(step, jobs):
    start = step.body.time_start

    def distance(job):
        since, until = job.body.time_submit, job.body.time_end or NEVER
        return max(since - start, start - until, 0) if start else 0

    def order(job):
        body = job.body
        return body.time_submit, body.id_job, body.time_start, job.release, body.time_end or NEVER

    place = step.cluster, step.body.job_db_inx or None
    rivals = sorted((job for job in jobs if (job.cluster, job.body.job_db_inx) == place), key=order)
    for rank in [job for job in rivals if job.release == step.release], rivals:
        earlier = [job for job in rank if job.body.time_submit <= start]
        candidates = earlier[-1:] + rank[len(earlier) : len(earlier) + 1]
        if candidates and distance(nearest := min(candidates, key=distance)) <= DAY:
            return nearest
    return None


def jobs_with_steps(paths):
    """Each job's row, with its steps' rows. Steps with no job come under None, by index."""
    jobs = without_copies(
        archived_rows(paths, "job_table"),
        lambda job: (job.job_db_inx, job.time_submit, job.id_job, job.time_start),
        lambda row: (row.body.mod_time or 0, row.written),
    )
    families = {id(job): (job, []) for job in jobs}
    for step in archived_rows(paths, "step_table"):
        owner = owner_of(step, jobs)
        key = id(owner) if owner else (step.cluster, step.body.job_db_inx)
        families.setdefault(key, (None, []))[1].append(step)
    return [
        (
            job,
            without_copies(
                steps,
                lambda step: (step.id_step, step.step_het_comp, step.time_start),
                lambda row: (row.written, row.body.time_end),
            ),
        )
        for job, steps in families.values()
    ]
