"""What a rescue needs to know of each saved job, and what a missing job means for the others."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from sys import intern
from typing import NamedTuple

from slurmpack.messages.blank import blank
from slurmpack.messages.dbd.job_events import DbdStepComplete
from slurmpack.messages.job_values import START_RECEIVED
from slurmpack.messages.rpc.job_details import DependSpec
from slurmpack.messages.state.jobs import JobState as SavedJob
from slurmpack.messages.states import BaseState
from slurmpack.protocol.payloads import payload_of
from slurmpack.protocol.saved_messages import accounted_submit_time, job_complete_of, step_start_of
from slurmpack.protocol.state import LOCAL_JOB_ID
from slurmpack.reports.checks.job_rows import Row
from slurmpack.rescue.conversion import made_index
from slurmpack.wire.releases import Release
from slurmpack.wire.sentinels import INFINITE, NO_VAL, known64

_HELD_BY_ADMINISTRATOR = 8
_SINGLETON, _CORRESPONDING_TASK = 5, 7
_UNFULFILLED, _ON_ANOTHER_CLUSTER = 0, 2


class Job(NamedTuple):
    job_id: int
    array_job_id: int
    array_task_id: int
    het_job_id: int
    user_id: int
    name: str
    partition: str
    submit_time: int
    last_event_time: int
    sluid: int | None
    """Before 25.11, the `db_index` that would become it."""
    needs_script: bool
    is_pending: bool
    has_ended: bool
    is_federated: bool
    has_tres: bool
    running_tasks: int | None
    """Only in an array's own record, which has the array's id."""
    waits: Sequence[DependSpec]
    """A pending job's unfulfilled dependencies on jobs of this cluster."""

    @property
    def key(self) -> int | None:
        """A federation's unlinked jobs all have the id NO_VAL."""
        return None if self.job_id == NO_VAL else self.job_id

    @property
    def script_id(self) -> int:
        return self.array_job_id or self.job_id


def summary_of(job: SavedJob) -> Job:
    details, is_pending = job.details, job.is_pending
    waits: Sequence[DependSpec] = ()
    if is_pending and details and details.depend_list:
        waits = [
            each
            for each in details.depend_list
            if each.depend_state == _UNFULFILLED and not each.depend_flags & _ON_ANOTHER_CLUSTER
        ]
    return Job(
        job.step_id.job_id,
        job.array_job_id,
        job.array_task_id,
        job.het_job_id,
        job.user_id,
        intern(job.name or ""),
        intern(job.partition or ""),
        details.submit_time if details else 0,
        job.last_event_time,
        job.step_id.sluid or known64(job.db_index),
        is_pending and bool(job.batch_flag) and not (job.het_job_id and job.het_job_offset),
        is_pending,
        job.has_ended,
        bool(job.fed_details) or job.step_id.job_id > LOCAL_JOB_ID,
        job.tres_req_str is not None,
        job.array_recs.tot_run_tasks if job.array_recs else None,
        waits,
    )


def hold(job: SavedJob) -> None:
    """As `scontrol hold` does. A job that is held already keeps its holder."""
    if job.priority:
        job.priority, job.direct_set_prio = 0, 1
        job.state_reason, job.state_desc = _HELD_BY_ADMINISTRATOR, None
        job.nodes_pr = None


def give_new_index(job: SavedJob) -> None:
    """slurmctld then sends the job's start to slurmdbd."""
    job.db_index = made_index(Row(job.job_id, accounted_submit_time(job)))
    job.db_flags &= ~START_RECEIVED
    job.step_id.sluid = job.step_id.sluid and job.db_index


def endings(job: SavedJob, release: Release, time: int) -> Iterator[bytes]:
    """The messages that end a job and its steps at `time`, as a node's failure would."""
    job.job_state, job.end_time, job.exit_code = int(BaseState.NODE_FAIL), time, 1
    job.start_time = min(job.start_time or time, time)
    for step in job.step_list or ():
        start = step_start_of(job, step, release)
        same = ("assoc_id", "db_index", "job_submit_time", "start_time", "step_id", "total_tasks")
        values = {name: getattr(start, name) for name in same}
        values |= {"end_time": time, "req_uid": INFINITE, "state": job.job_state}
        yield payload_of(blank(DbdStepComplete, release, **values), release).build()
    yield payload_of(job_complete_of(job, release), release).build()


def stranded(jobs: Sequence[Job], broken_arrays: Collection[int]) -> Iterator[tuple[int, str]]:
    """The id of each job that waits for one that is not among `jobs`, and what it waits for.

    slurmctld takes a dependency on a job that it doesn't know for fulfilled. `broken_arrays` may
    have lost a task.
    """
    ids = {job.job_id for job in jobs}
    tasks = {(job.array_job_id, job.array_task_id) for job in jobs if job.array_job_id}
    whole_arrays = ids.difference(broken_arrays)
    unfinished_names: set[tuple[int, str]] = set()
    for job in jobs:
        for wait in job.waits:
            if wait.depend_type == _SINGLETON:
                if (job.user_id, job.name) not in unfinished_names:
                    yield job.job_id, "an earlier job of its name, which is gone"
            elif wait.array_task_id == INFINITE or wait.depend_type == _CORRESPONDING_TASK:
                if wait.job_id not in whole_arrays:
                    yield job.job_id, f"the array {wait.job_id}, which may lack a task"
            elif wait.array_task_id == NO_VAL:
                if wait.job_id not in ids:
                    yield job.job_id, f"job {wait.job_id}, which is gone"
            elif (wait.job_id, wait.array_task_id) not in tasks and wait.job_id not in whole_arrays:
                yield job.job_id, f"job {wait.job_id}_{wait.array_task_id}, which may be gone"
        if not job.has_ended:
            unfinished_names.add((job.user_id, job.name))


def arrays_short_of_tasks(jobs: Sequence[Job]) -> set[int]:
    """The ids of the arrays whose own record counts more running tasks than there are."""
    running = Counter(job.array_job_id for job in jobs if not (job.is_pending or job.has_ended))
    return {job.job_id for job in jobs if (job.running_tasks or 0) > running[job.job_id]}


def orphaned_tasks(jobs: Sequence[Job]) -> list[Job]:
    """Pending tasks without their array's own record. slurmctld then deletes their script."""
    ids = {job.job_id for job in jobs}
    return [job for job in jobs if job.is_pending and job.script_id not in ids]


def misnumbered(jobs: Sequence[Job], next_id: int) -> set[int]:
    """The positions of jobs whose ids don't fit those around them, or the header's `next_id`.

    slurmctld saves jobs in the order of their submission, except for arrays.
    """
    found, ids = set(), {job.job_id for job in jobs}
    for place, job in enumerate(jobs):
        is_too_high = 0 < next_id < job.job_id and job.job_id - 1 not in ids
        if not job.is_federated and (is_too_high or job.job_id < job.array_job_id < next_id):
            found.add(place)
    places = [n for n, job in enumerate(jobs) if not (job.array_job_id or job.is_federated)]
    next_ids = [*(jobs[place].job_id for place in places[1:]), next_id]
    for n in range(1, len(places)):
        previous, job = jobs[places[n - 1]], jobs[places[n]]
        low, high = previous.job_id, next_ids[n]
        if low < high and (job.job_id < low or (job.job_id > high and n + 1 < len(places))):
            # A requeue gives a job a later submit time, so one neighbour's is not enough.
            earliest = min(previous.submit_time, jobs[places[max(n - 2, 0)]].submit_time)
            found |= {places[n]} if job.submit_time >= earliest else set()
    return found
