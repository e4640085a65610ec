"""What a usage report needs of each job."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import repeat
from typing import NamedTuple

from slurmpack.jobs import Job, JobIndex, totals
from slurmpack.jobs.words import STATES


class Allocation(NamedTuple):
    """One row of the job table, under the names of the tidy `jobs` table. Times are seconds."""

    cluster: str | None
    job_id: int | None
    assoc_id: int | None
    uid: int | None
    account: str | None
    partition: str | None
    qos_id: int | None
    wckey: str | None
    state: str | None
    submit_time: int | None
    eligible_time: int | None
    start_time: int | None
    end_time: int | None
    suspended_seconds: int | None
    suspensions: list[tuple[int, int | None]] | None
    tres_alloc: str | None
    used_cpu_seconds: float | None
    peak_memory_bytes: int | None


def allocations(index: JobIndex) -> Iterator[Allocation]:
    """The sizes of a resized job come in their order. One known only by its steps has no id."""
    if not index.has_columns:
        yield from map(allocation_of, index.jobs())
        return
    from slurmpack.reports.usage.columnar import rows_in

    orphans: list[int] = []
    for batch in index.tables(orphans.append):
        yield from map(Allocation._make, rows_in(batch, Allocation._fields))
    yield from repeat(Allocation._make([None] * len(Allocation._fields)), sum(orphans))


def allocation_of(job: Job) -> Allocation:
    return Allocation(
        job.cluster,
        job.id_job,
        job.id_assoc,
        job.id_user,
        job.account,
        job.partition,
        job.id_qos,
        job.wckey,
        None if job.state is None else STATES.get(job.state, (str(job.state),))[0],
        job.time_submit,
        job.time_eligible,
        job.time_start,
        job.time_end,
        job.time_suspended,
        job.suspensions,
        job.tres_alloc,
        totals.cpu_seconds(job),
        totals.peak_memory_bytes(job),
    )
