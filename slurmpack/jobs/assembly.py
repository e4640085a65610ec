"""From the facts of one job id to its jobs, as slurmdbd would have stored them.

Starts are applied before ends, whatever order they arrived in. Archived rows are laid on top.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from operator import attrgetter
from typing import Any

from slurmpack.jobs import archived, packing, rows, updates
from slurmpack.jobs.compiled import clear_unset, copier, filler
from slurmpack.jobs.copies import distinct_messages, winners
from slurmpack.jobs.facts import (
    Fact,
    JobEnd,
    JobRow,
    JobStart,
    JobSuspend,
    Snapshot,
    StepEnd,
    StepStart,
)
from slurmpack.jobs.rows import Job, Step
from slurmpack.jobs.rules import JOB_COPIES
from slurmpack.jobs.runs import Run, runs_of
from slurmpack.messages.states import JOB_RESIZING
from slurmpack.wire.sentinels import known32

Flushes = Mapping[str, Collection[int]]
"""As in `Context`."""
_Steps = dict[tuple[int, int | None], Step]

_new_job = filler(Job, ("release", "cluster", "origin", "id_job", "job_db_inx", "time_submit"))
_new_step = filler(Step, ("release", "id_step", "step_het_comp"))
_copy_lasting = copier(
    "job_name", "id_user", "id_group", "account", "partition", "id_qos", "wckey", "work_dir",
    "id_array_job", "id_array_task", "het_job_id", "het_job_offset",
)  # fmt: skip
_end_time, _release, _origin = map(attrgetter, ("end_time", "release", "origin"))


def jobs_by_id(facts: Iterable[Fact], flushes: Flushes) -> Iterator[list[Job]]:
    """The jobs of each id in turn, by cluster and then submit time. They lack archived parts."""
    by_id: dict[int, list[Fact]] = defaultdict(list)
    for fact in facts:
        by_id[fact.job or 0].append(fact)
    for job_id in sorted(by_id):
        if jobs := _jobs_of(job_id, by_id.pop(job_id), flushes):
            yield jobs


def _jobs_of(job_id: int, facts: list[Fact], flushes: Flushes) -> list[Job]:
    if len(facts) == 1 and type(facts[0]) is JobRow:
        return [_archived(job_id, facts[0])]
    archived_rows = winners([fact for fact in facts if type(fact) is JobRow], JOB_COPIES)
    messages = distinct_messages([fact for fact in facts if type(fact) is not JobRow])
    runs = runs_of(archived_rows, messages)
    jobs: list[Job] = []
    running: _Steps = {}
    for run in runs:
        if not (jobs and jobs[-1].state == JOB_RESIZING and jobs[-1].time_end == run.submit):
            running = {}
        jobs.append(_replayed(job_id, run, running) if run.messages else _archived(job_id, run.row))
        if flushes and run.messages and not jobs[-1].time_end:
            _flush(jobs[-1], run, flushes)
    for job, run in zip(jobs, runs, strict=True):
        if run.messages:
            _finish(job, run)
    if len(jobs) > 1 and any(type(message) is Snapshot for message in messages):
        _describe_earlier(jobs, runs)
    return jobs


def _describe_earlier(jobs: list[Job], runs: list[Run]) -> None:
    """A snapshot has only a job's last run, but a requeue or a resize keeps whose job it is."""
    saved = None
    for job, run in zip(reversed(jobs), reversed(runs), strict=True):
        if any(type(message) is Snapshot for message in run.messages):
            saved = job
        elif saved and not job.is_described and job.cluster == saved.cluster:
            _copy_lasting(job, saved)


def _archived(job_id: int, row: Fact) -> Job:
    job = archived.job_from(row)
    job.id_job = job_id
    return job


def _replayed(job_id: int, run: Run, running: _Steps) -> Job:
    """`running` holds the unfinished steps of the job's earlier sizes, and gains this one's."""
    messages = run.messages
    release, origin = max(map(_release, messages)), min(map(_origin, messages))
    job = _new_job((release, run.cluster, origin, job_id, run.db_index, run.submit))
    by_shape: dict[Any, list[Fact]] = defaultdict(list)
    for message in messages:
        by_shape[JobEnd if type(message) is StepEnd else type(message)].append(message)
    steps: _Steps = {}
    for message in sorted(by_shape[JobStart], key=lambda message: bool(message.start_time)):
        updates.start_job(job, message)
    for message in by_shape[StepStart]:
        updates.start_step(_step_of(message, steps, {}), message)
    for message in sorted(by_shape[JobEnd], key=_end_time):
        if type(message) is JobEnd:
            updates.complete_job(job, message)
        else:
            updates.complete_step(job, _step_of(message, steps, running), message)
    if not job.is_described:
        job.id_assoc = max([getattr(message, "assoc_id", 0) for message in messages])
    job.steps = sorted(steps.values(), key=rows.step_order)
    running.update([(key, step) for key, step in steps.items() if not step.time_end])
    return job


def _step_of(message: Fact, steps: _Steps, earlier: _Steps) -> Step:
    key = message.step_id, known32(message.step_het_comp)
    if not (step := steps.get(key) or earlier.get(key)):
        step = steps[key] = _new_step((message.release, *key))
    return step


def _flush(job: Job, run: Run, flushes: Flushes) -> None:
    origins = {key for message in run.messages for key in (message.cluster, message.origin) if key}
    times = (time for origin in origins for time in flushes.get(origin, ()))
    if time := min((time for time in times if time > (run.submit or 0)), default=None):
        updates.flush(job, time)


def _finish(job: Job, run: Run) -> None:
    suspensions = [message for message in run.messages if type(message) is JobSuspend]
    updates.suspend(job, sorted(suspensions, key=attrgetter("suspend_time")))
    for row in job.rows:
        clear_unset(row)
    if snapshots := [message for message in run.messages if type(message) is Snapshot]:
        _merge_snapshot(job, snapshots[-1], run.messages)
    if run.row:
        archived.lay_over_messages(job, run.row)


def _merge_snapshot(job: Job, snapshot: Fact, messages: list[Fact]) -> None:
    """For the job and each step, the later of the snapshot and the messages wins."""
    whole = packing.unpacked(snapshot.packed)
    later = [m for m in messages if type(m) is not Snapshot and m.time > snapshot.time]
    newer_steps = {
        (m.step_id, known32(m.step_het_comp)) for m in later if type(m) in (StepStart, StepEnd)
    }
    # Only its own messages tell how long a row was suspended.
    if not any(type(message) is JobSuspend for message in later):
        job.time_suspended = None
    is_newer = any(type(message) in (JobStart, JobSuspend, JobEnd) for message in later)
    # A slurmctld that starts sends the end of each saved job again, without who cancelled it.
    if whole.time_end and not is_newer:
        job.kill_requid = None
    # A row keeps the priority of the start that made it.
    if job.priority is not None:
        whole.priority = job.priority
    job.is_only_saved = all(type(message) is Snapshot for message in messages)
    _merge_row(job, whole, is_newer=is_newer)
    job.suspensions = job.suspensions or whole.suspensions
    steps = {(step.id_step, step.step_het_comp): step for step in job.steps}
    for step in whole.steps:
        key = step.id_step, step.step_het_comp
        if (known := steps.setdefault(key, step)) is not step:
            _merge_row(known, step, is_newer=key in newer_steps)
    job.steps = sorted(steps.values(), key=rows.step_order)


def _merge_row(replayed: Job | Step, snapshot: Job | Step, *, is_newer: bool) -> None:
    # An end is final, even if the snapshot was taken before slurmctld had tidied the row up.
    if is_newer or (replayed.time_end and not snapshot.time_end):
        rows.lay_over(snapshot, replayed)
    rows.lay_over(replayed, snapshot)
