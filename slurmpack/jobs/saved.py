"""A row of `job_state` as a job: what slurmdbd would hold if it were told all that is saved."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from slurmpack.jobs import assembly
from slurmpack.jobs.facts import Fact, fact_of
from slurmpack.jobs.rows import Job
from slurmpack.messages import behaviour
from slurmpack.messages.catalog import find
from slurmpack.messages.states import JOB_RESIZING, JOB_STATE_BASE, BaseState
from slurmpack.names import Names
from slurmpack.protocol.state import QUEUE_FILE
from slurmpack.sources.record import Record
from slurmpack.sources.state.identity import split_path

TYPE = "job_state"


def saved_at(record: Record) -> int:
    written: int = (record.file or {}).get("written") or int(record.event_time or 0)
    return written


def job_of(record: Record) -> Job | None:
    """With its unfinished steps. None for a job that Slurm leaves out of the accounts."""
    from slurmpack.jobs import saved_messages

    saved, release = record.body, record.release
    if not (start := saved_messages.job_start_of(saved, release)):
        return None
    start.submit_time = saved_messages.accounted_submit_time(saved)
    start.job_state &= ~JOB_RESIZING  # It has been given the new size's submit time already.
    if release < behaviour.RESIZED_JOB_KEEPS_ITS_START:
        start.start_time = saved.resize_time or start.start_time
    if saved.has_ended and not saved.nodes:
        start.start_time = 0  # Cancelled while it waited: slurmctld saves its end as its start.
    # A step that still waits for resources is not accounted.
    steps = [step for step in saved.step_list or () if step.state != BaseState.PENDING]
    messages: list[Any] = [start, *(saved_messages.step_start_of(saved, s, release) for s in steps)]
    if saved.has_ended:
        messages.append(saved_messages.job_complete_of(saved, release))
    ((job,),) = assembly.jobs_by_id((_fact(record, message) for message in messages), {})
    # An origin stands for a cluster that is not named, and the queue beside it is the same one's.
    job.origin = split_path(record.source)[0] + QUEUE_FILE
    _add_suspended_time(job, saved, steps)
    # slurmdbd hears of these only when the job ends, and they are worth seeing before.
    job.derived_es, job.admin_comment = saved.comment or None, saved.admin_comment or None
    job.system_comment, job.extra = saved.system_comment or None, saved.extra or None
    return job


def _fact(record: Record, message: Any) -> Fact:
    found = find(type(message))
    assert found
    return fact_of(replace(record, type=found.name, body=message), None, keeps_scripts=False)


def _add_suspended_time(job: Job, saved: Any, saved_steps: list[Any]) -> None:
    """Only the total of the suspensions that have ended is saved, and the start of the last."""
    job.time_suspended = saved.tot_sus_time
    if saved.resize_time and saved.tot_sus_time:  # The total is that of all its sizes.
        job.time_suspended = 0 if saved.suspend_time <= saved.resize_time else None
    totals = {step.step_id.step_id: step.tot_sus_time for step in saved_steps}
    is_suspended = saved.job_state & JOB_STATE_BASE == BaseState.SUSPENDED
    for step in job.steps:
        step.time_suspended = totals[step.id_step]
        step.state = BaseState.SUSPENDED.value if is_suspended else step.state
    if is_suspended:
        job.suspensions = [(saved.suspend_time, None)]


def learn_names(names: Names, record: Record) -> None:
    """A saved job names its reservation and, depending on settings, its user and groups."""
    saved, time = record.body, saved_at(record)
    if saved.resv_id and saved.resv_name:
        names.name_reservation(None, saved.resv_id, saved.resv_name, time)
    if user := saved.user_name or (saved.id and saved.id.pw_name):
        names.name_uid(saved.user_id, user, time)
    for gid, group in zip(saved.id.gids, saved.id.gr_names, strict=False) if saved.id else ():
        if group:
            names.name_gid(gid, group, time)
