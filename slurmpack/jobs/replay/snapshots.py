"""Whole jobs as they stood at one moment: those in `job_state`, and those in DBD_GOT_JOBS."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any

import orjson

from slurmpack.columnar.text import MARK, escaped, unescaped
from slurmpack.jobs import reply_fields
from slurmpack.jobs.replay import updates
from slurmpack.jobs.rows import Job, Step
from slurmpack.messages import behaviour
from slurmpack.messages.states import JOB_RESIZING, JOB_REVOKED, JOB_STATE_BASE, BaseState
from slurmpack.sources.record import Record
from slurmpack.wire.releases import Release, as_release
from slurmpack.wire.sentinels import NO_VAL, PENDING_STEP, known32

SAVED_JOB, REPLY = "job_state", "DBD_GOT_JOBS"
_UNFINISHED = (BaseState.PENDING, BaseState.RUNNING, BaseState.SUSPENDED)
_release_named = cache(as_release)
_copy_job = updates.copier(**{column: field for field, column in reply_fields.JOB.items()})
_copy_step = updates.copier(**{column: field for field, column in reply_fields.STEP.items()})
_copy_usage = updates.copier(*reply_fields.USAGE, "consumed_energy")


def as_json(job: Job) -> str:
    """With the columns that are set. JSON holds only UTF-8, so text is spelled as in tables."""

    def values_of(row: Job | Step) -> dict[str, Any]:
        pairs = updates.set_columns(row).items()
        return {name: escaped(value) if type(value) is str else value for name, value in pairs}

    with suppress(TypeError):  # Spelling each text is slow, and few jobs need it.
        if MARK not in (text := orjson.dumps(job, default=updates.set_columns).decode()):
            return text
    return orjson.dumps(job, default=values_of).decode()


def job_in(text: str) -> Job:
    job = Job(**orjson.loads(text))
    job.release = _release_named(job.release)
    job.steps = [Step(**each) for each in vars(job)["steps"]]
    for values in map(vars, job.rows) if MARK in text else ():
        values.update({k: unescaped(v) for k, v in values.items() if type(v) is str})
    return job


def jobs_in(record: Record) -> Iterator[Job]:
    """Of a record of type SAVED_JOB or REPLY."""
    if record.type == REPLY:
        yield from (_replied(job, record.release) for job in record.body.my_list or ())
    elif job := _saved(record.body, record.release):
        yield job


def _saved(saved: Any, release: Release) -> Job | None:
    """What slurmdbd would hold if it were told all that is saved. None if Slurm would tell none."""
    from slurmpack.protocol import saved_messages

    if not (start := saved_messages.job_start_of(saved, release)):
        return None
    start.submit_time = saved_messages.accounted_submit_time(saved)
    start.job_state &= ~JOB_RESIZING  # The job already has the submit time of its new size.
    if release < behaviour.RESIZED_JOB_KEEPS_ITS_START:
        start.start_time = saved.resize_time or start.start_time
    if saved.has_ended and not saved.nodes:
        start.start_time = 0  # Cancelled while it waited: slurmctld saves its end as its start.
    job = Job(
        release=release,
        id_job=saved.job_id,
        job_db_inx=saved.db_index,
        time_submit=start.submit_time,
    )
    updates.start_job(job, start, release)
    if saved.has_ended or saved.job_state & JOB_REVOKED:
        updates.complete_job(job, saved_messages.job_complete_of(saved, release), release)
    # Only the total of the suspensions that have ended is saved, and the start of the last.
    job.time_suspended = saved.tot_sus_time
    if saved.resize_time and saved.tot_sus_time:  # The total is that of all its sizes.
        job.time_suspended = 0 if saved.suspend_time <= saved.resize_time else None
    if saved.job_state & JOB_STATE_BASE == BaseState.SUSPENDED:
        job.suspensions = [(saved.suspend_time, None)]
    job.steps = steps = []
    for each in saved.step_list or ():
        # A step that waits is accounted only if it is asynchronous, and then it has a number.
        if each.step_id.step_id != PENDING_STEP:
            steps.append(step := _new_step(each.step_id, release))
            updates.start_step(step, saved_messages.step_start_of(saved, each, release), release)
            step.time_suspended = each.tot_sus_time
            step.state = BaseState.SUSPENDED.value if job.suspensions else step.state
    # slurmdbd hears of these only when the job ends, and they are worth seeing before.
    job.derived_es, job.admin_comment = saved.comment, saved.admin_comment
    job.system_comment, job.extra = saved.system_comment, saved.extra
    return job


def _new_step(step_id: Any, release: Release) -> Step:
    component = known32(step_id.step_het_comp)
    return Step(release=release, id_step=step_id.step_id, step_het_comp=component)


def _replied(sent: Any, release: Release) -> Job:
    job = Job(release=release, cluster=sent.cluster, state_reason_prev=sent.state_reason_prev)
    _copy_job(job, sent)
    _copy_outcome(job, sent)
    updates.set_memory_request(job, sent.req_mem, release)
    job.id_user, job.id_group = known32(sent.uid), known32(sent.gid)
    job.steps = steps = []
    for each in sent.steps or ():
        steps.append(step := _new_step(each.step_id, release))
        _copy_step(step, each)
        _copy_outcome(step, each)
        if each.stats and each.stats.tres_usage_in_max:
            _copy_usage(step, each.stats)
        elif not (step.user_sec or step.user_usec or step.sys_sec or step.sys_usec):
            step.user_sec = step.user_usec = step.sys_sec = step.sys_usec = None
    return job


def _copy_outcome(row: Job | Step, sent: Any) -> None:
    row.is_described, row.time_start, row.time_suspended = True, sent.start, sent.suspended
    row.state = None if sent.state == NO_VAL else sent.state
    # With `sacct -T`, an unfinished row is sent with the end of the range.
    if sent.state not in _UNFINISHED:
        row.time_end, row.exit_code = sent.end, sent.exitcode
