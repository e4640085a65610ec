"""From the facts of one job id to its runs, as slurmdbd would have stored them.

Starts are applied before ends, whatever order they arrived in.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping
from operator import attrgetter
from typing import Any

from slurmpack.jobs.replay import snapshots, updates
from slurmpack.jobs.replay.copies import distinct_messages
from slurmpack.jobs.replay.facts import (
    Fact,
    JobEnd,
    JobRow,
    JobStart,
    JobSuspend,
    Snapshot,
    StepEnd,
    StepStart,
)
from slurmpack.jobs.replay.runs import Run, runs_of
from slurmpack.jobs.rows import JOB_COLUMNS, STEP_COLUMNS, Job, Step
from slurmpack.messages.states import JOB_RESIZING
from slurmpack.wire.sentinels import known32

Flushes = Mapping[str, Collection[int]]
"""The times of slurmctld's cold starts, by cluster, or by origin where that is not known."""
_Steps = dict[tuple[int, int | None], Step]

_copy_lasting = updates.copier(
    "job_name", "id_user", "id_group", "account", "partition", "id_qos", "wckey", "work_dir",
    "id_array_job", "id_array_task", "het_job_id", "het_job_offset",
)  # fmt: skip
_LAID_OVER = {*JOB_COLUMNS, *STEP_COLUMNS, "is_described", "completion"}
_end_time, _release, _origin = map(attrgetter, ("end_time", "release", "origin"))


def replayed_jobs(job_id: int, facts: list[Fact], flushes: Flushes) -> list[Job]:
    """The runs that messages or snapshots tell of. Archived rows only help to tell runs apart."""
    if len(facts) == 1 and type(only := facts[0]) is Snapshot and not flushes:
        # Most of a large `job_state` is jobs that nothing else tells of, and there is no order.
        job = snapshots.job_in(only.job_as_json)
        job.cluster, job.origin = only.cluster or only.likely_cluster, only.origin
        job.is_only_saved = not only.is_reply
        return [job]
    archived = [fact for fact in facts if type(fact) is JobRow]
    messages = distinct_messages([fact for fact in facts if type(fact) is not JobRow])
    runs = runs_of(archived, messages)
    made: list[tuple[Run, Job]] = []
    running: _Steps = {}
    previous: Any = None
    for run in runs:
        if not (previous and previous.state == JOB_RESIZING and previous.time_end == run.submit):
            running = {}
        if run.messages:
            made.append((run, previous := _replayed(job_id, run, running)))
            if flushes and not previous.time_end:
                _flush(previous, run, flushes)
        else:
            previous = run.row
    for run, job in made:
        _finish(job, run)
    if len(made) > 1:
        _describe_earlier(made)
    return [job for run, job in made if not (run.row and _are_replies(run.messages))]


def _are_replies(messages: list[Fact]) -> bool:
    return all(type(message) is Snapshot and message.is_reply for message in messages)


def _describe_earlier(made: list[tuple[Run, Job]]) -> None:
    """A snapshot has only a job's last run, but a requeue or a resize keeps whose job it is."""
    saved = None
    for run, job in reversed(made):
        if any(type(message) is Snapshot and not message.is_reply for message in run.messages):
            saved = job
        elif saved and not (job.is_described or run.row) and job.cluster == saved.cluster:
            _copy_lasting(job, saved)


def _replayed(job_id: int, run: Run, running: _Steps) -> Job:
    """`running` holds the unfinished steps of the job's earlier sizes, and gains this one's."""
    messages = run.messages
    job = Job(
        release=max(map(_release, messages)),
        cluster=run.cluster or next((m.likely_cluster for m in messages if m.likely_cluster), None),
        origin=min(map(_origin, messages)),
        archived_key=run.row and run.row.row,
        id_job=job_id,
        job_db_inx=run.db_index,
        time_submit=run.submit,
    )
    by_shape: dict[Any, list[Fact]] = defaultdict(list)
    for message in messages:
        by_shape[JobEnd if type(message) is StepEnd else type(message)].append(message)
    steps: _Steps = {}
    for message in sorted(by_shape[JobStart], key=lambda message: bool(message.start_time)):
        updates.start_job(job, message, message.release)
    for message in by_shape[StepStart]:
        updates.start_step(_step_of(message, steps, {}), message, message.release)
    for message in sorted(by_shape[JobEnd], key=_end_time):
        if type(message) is JobEnd:
            updates.complete_job(job, message, message.release)
        else:
            updates.complete_step(job, _step_of(message, steps, running), message)
    if not job.is_described:
        job.id_assoc = max([getattr(message, "assoc_id", 0) for message in messages])
    job.steps = list(steps.values())
    running.update([(key, step) for key, step in steps.items() if not step.time_end])
    return job


def _step_of(message: Fact, steps: _Steps, earlier: _Steps) -> Step:
    key = message.step_id, known32(message.step_het_comp)
    if not (step := steps.get(key) or earlier.get(key)):
        step = steps[key] = Step(release=message.release, id_step=key[0], step_het_comp=key[1])
    return step


def _flush(job: Job, run: Run, flushes: Flushes) -> None:
    origins = {key for message in run.messages for key in (message.cluster, message.origin) if key}
    times = (time for origin in origins for time in flushes.get(origin, ()))
    if time := min((time for time in times if time > (run.submit or 0)), default=None):
        updates.flush(job, time)


def _finish(job: Job, run: Run) -> None:
    suspensions = [message for message in run.messages if type(message) is JobSuspend]
    updates.suspend(job, sorted(suspensions, key=attrgetter("suspend_time")))
    found = [message for message in run.messages if type(message) is Snapshot]
    if saved := [snapshot for snapshot in found if not snapshot.is_reply]:
        _merge_snapshot(job, saved[-1], run.messages)
    elif len(found) == len(run.messages):
        _merge_replies(job, [snapshots.job_in(reply.job_as_json) for reply in found])


def _merge_replies(job: Job, replies: list[Job]) -> None:
    """A query can leave out steps or cut times short, so the widest answer counts for each row."""

    def extent(row: Job | Step) -> tuple[int, int]:
        return row.time_end or 0, -(row.time_start or 0)

    _lay_over(job, max(reversed(replies), key=extent))
    steps = sorted((step for reply in replies for step in reply.steps), key=extent)
    job.steps = list({(step.id_step, step.step_het_comp): step for step in steps}.values())


def _merge_snapshot(job: Job, snapshot: Fact, messages: list[Fact]) -> None:
    """For the job and each step, the later of the snapshot and the messages wins."""
    whole = snapshots.job_in(snapshot.job_as_json)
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
    whole.priority = updates.set_columns(job).get("priority", whole.priority)
    job.is_only_saved = all(type(message) is Snapshot for message in messages)
    _merge_row(job, whole, is_newer=is_newer)
    job.suspensions = job.suspensions or whole.suspensions
    steps = {(step.id_step, step.step_het_comp): step for step in job.steps}
    for step in whole.steps:
        key = step.id_step, step.step_het_comp
        if (known := steps.setdefault(key, step)) is not step:
            _merge_row(known, step, is_newer=key in newer_steps)
    job.steps = list(steps.values())


def _merge_row(replayed: Job | Step, snapshot: Job | Step, *, is_newer: bool) -> None:
    # An end is final, even if the snapshot was taken before slurmctld had tidied the row up.
    if is_newer or (replayed.time_end and not snapshot.time_end):
        _lay_over(snapshot, replayed)
    _lay_over(replayed, snapshot)


def _lay_over(row: Job | Step, later: Job | Step) -> None:
    """Takes every column that `later` has."""
    values = updates.set_columns(later)
    vars(row).update({name: values[name] for name in values.keys() & _LAID_OVER})
