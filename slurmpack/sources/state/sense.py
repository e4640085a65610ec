"""Whether a row that decodes is one that slurmctld could have saved.

Rows have no checksum, and shifted or garbled bytes often fit a layout. Each rule here holds for
every real row, because a repair drops the rows that break one.
"""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable, Iterator
from functools import cache
from operator import attrgetter
from typing import Any

from slurmpack.messages.states import JOB_STATE_BASE, NODE_STATE_BASE, BaseState
from slurmpack.protocol.state import LOCAL_JOB_ID, Header
from slurmpack.protocol.versions import is_version
from slurmpack.wire.sentinels import NO_VAL, NO_VAL16

_CLOCK_ERROR_SECONDS = 24 * 3600
"""How far a clock may have been put back between an event and the saving of it."""
_EARLIEST_TIME, _LATEST_TIME = 1 << 30, 1 << 40
_MOST_ARRAY_TASKS = 4_000_001
_NODE_BASE_STATES, _PARTITION_STATES, _WATCHED_KINDS = range(7), range(4), range(1, 8)
_LAST_JOB_STATE = max(BaseState)
_MOST_IN_DETAILS = {"contiguous": 1, "requeue": 1, "overcommit": 1, "prolog_running": 4}
_NODE_COUNTS = ("cpus", "boards", "tot_sockets", "cores", "threads")
_PAST_TIMES = ("last_sched_eval", "suspend_time", "resize_time")
_OTHER_TIMES = (
    "start_time", "end_time", "end_time_exp", "preempt_time", "pre_sus_time", "tot_sus_time",
    "deadline",
)  # fmt: skip
_TRES = re.compile(r"[-0-9=,]*")
_CONTROL = re.compile(r"[\x00-\x1f]")
_MASK = re.compile(r"0x[0-9A-Fa-f]*")


def why_refused(type_: str, row: Any) -> str | None:
    """Why slurmctld takes the row for damage, and stops there. The text follows the row's name."""
    rule = _REFUSALS.get(type_)
    return next(rule(row), None) if rule else None


def why_senseless(type_: str, row: Any, header: Header) -> str | None:
    """As `why_refused`, and also for a row that slurmctld would load although it is garbage."""
    if reason := why_refused(type_, row):
        return reason
    if field := _text_with_nul(row):
        return f"has a NUL inside the text {field}"
    rule = _ABSURDITIES.get(type_)
    return next(rule(row, header), None) if rule else None


def _job_refusals(job: Any) -> Iterator[str]:
    if job.job_state & JOB_STATE_BASE > _LAST_JOB_STATE:
        yield f"has the unknown state {job.job_state & JOB_STATE_BASE}"
    if job.kill_on_node_fail > 1:
        yield f"has kill_on_node_fail {job.kill_on_node_fail}, which must be 0 or 1"
    if job.partition is None:
        yield "has no partition"
    for name, most in _MOST_IN_DETAILS.items() if job.details else ():
        if (value := getattr(job.details, name)) > most:
            yield f"has {name} {value}, which must be at most {most}"
    for step in job.step_list or ():
        if (step.cyclic_alloc or 0) > 1:
            yield f"has a step with cyclic_alloc {step.cyclic_alloc}, which must be 0 or 1"


def _node_refusals(node: Any) -> Iterator[str]:
    yield from (f"has 0 {name}" for name in _NODE_COUNTS if not getattr(node, name))
    if node.node_state & NODE_STATE_BASE not in _NODE_BASE_STATES:
        yield f"has the unknown state {node.node_state & NODE_STATE_BASE}"


def _trigger_refusals(trigger: Any) -> Iterator[str]:
    if trigger.res_type not in _WATCHED_KINDS:
        yield f"has the unknown res_type {trigger.res_type}"
    if trigger.state > 2:
        yield f"has the unknown state {trigger.state}"


def _job_absurdities(job: Any, header: Header) -> Iterator[str]:
    job_id = job.step_id.job_id
    is_federated = job.fed_details or job.origin_cluster
    if not job_id & LOCAL_JOB_ID or (job_id > LOCAL_JOB_ID and not is_federated):
        yield "has an id that Slurm doesn't hand out"
    yield from _array_absurdities(job)
    if job.het_job_offset and not job.het_job_id and job.het_job_offset != NO_VAL:
        yield f"is component {job.het_job_offset} of no heterogeneous job"
    if not is_version(job.start_protocol_ver) and job.start_protocol_ver not in (0, NO_VAL16):
        yield f"has start_protocol_ver {job.start_protocol_ver}, which is no protocol version"
    for name in ("tres_req_str", "tres_alloc_str"):
        if not _TRES.fullmatch(getattr(job, name) or ""):
            yield f"has a {name} that is no list of TRES"
    for name in ("partition", "nodes"):
        if _CONTROL.search(getattr(job, name) or ""):
            yield f"has a control character in its {name}"
    for part in (job.details, *(job.step_list or ())):
        if part and (field := _text_with_nul(part)):
            yield f"has a NUL inside the text {field}"
    yield from _time_absurdities(job, header.written or 0)


def _array_absurdities(job: Any) -> Iterator[str]:
    """Before 24.11 a row starts with these fields, which a damaged row's tail can imitate."""
    tasks = job.array_recs
    if not job.array_job_id:
        if job.array_task_id != NO_VAL or tasks:
            yield "has tasks, but belongs to no array"
    elif job.array_job_id > LOCAL_JOB_ID and job.step_id.job_id <= LOCAL_JOB_ID:
        yield f"belongs to the array {job.array_job_id}, an id that Slurm doesn't hand out"
    elif job.array_task_id > _MOST_ARRAY_TASKS and not (job.array_task_id == NO_VAL and tasks):
        yield f"is task {job.array_task_id}, which no array has"
    elif tasks and job.array_job_id != job.step_id.job_id:
        yield f"has the totals of the array {job.array_job_id}, but not its id"
    elif tasks and (tasks.task_id_size > _MOST_ARRAY_TASKS or tasks.array_flags > 0xFF):
        yield "has totals that no array has"
    elif tasks and tasks.task_id_str and not _MASK.fullmatch(tasks.task_id_str):
        yield "has a task_id_str that is no mask"


def _time_absurdities(job: Any, written: int) -> Iterator[str]:
    past = {name: getattr(job, name) for name in _PAST_TIMES}
    if job.details:
        past["submit_time"] = job.details.submit_time
    if not job.is_pending:
        past["start_time"] = job.start_time
    if job.has_ended:
        past["end_time"] = job.end_time
    latest = written + _CLOCK_ERROR_SECONDS if written > _EARLIEST_TIME else _LATEST_TIME
    for name, time in past.items():
        if time < 0 or time >= _LATEST_TIME:
            yield f"has the {name} {time}, which is no time"
        elif time > latest:
            yield f"has its {name} {(time - written) // 86400:,} days after the file was written"
    for name in _OTHER_TIMES:
        if abs(time := getattr(job, name)) >= _LATEST_TIME:
            yield f"has the {name} {time}, which is no time"


def _partition_absurdities(partition: Any, header: Header) -> Iterator[str]:
    if partition.state_up not in _PARTITION_STATES:
        yield f"has the unknown state {partition.state_up}"


def _reservation_absurdities(reservation: Any, header: Header) -> Iterator[str]:
    for name in ("start_time_first", "start_time", "end_time"):
        if abs(time := getattr(reservation, name)) >= _LATEST_TIME:
            yield f"has the {name} {time}, which is no time"
    if not reservation.resv_id:
        yield "has no id"


def _decay_absurdities(decay: Any, header: Header) -> Iterator[str]:
    if not _EARLIEST_TIME < decay.last_ran < _LATEST_TIME:
        yield f"has last_ran {decay.last_ran}, which is no time"


def _text_with_nul(part: Any) -> str | None:
    """The name of such a field. Slurm packs a text up to its first NUL, so none has one inside."""
    cls: Any = type(part)
    names, texts_of = _text_fields(cls)
    if names and "\0" in "".join(filter(None, texts := texts_of(part))):
        return next(name for name, text in zip(names, texts, strict=True) if "\0" in (text or ""))
    return None


@cache
def _text_fields(cls: type) -> tuple[list[str], Callable[[Any], tuple[str | None, ...]]]:
    names = [field.name for field in dataclasses.fields(cls) if field.type == "str | None"]
    # With each name twice, `attrgetter` gives a tuple even for a single one.
    names = names * 2 if len(names) == 1 else names
    return names, attrgetter(*names or ["__class__"])


_REFUSALS: dict[str, Callable[[Any], Iterator[str]]] = {
    "job_state": _job_refusals,
    "node_state": _node_refusals,
    "trigger_state": _trigger_refusals,
}
_ABSURDITIES: dict[str, Callable[[Any, Header], Iterator[str]]] = {
    "job_state": _job_absurdities,
    "part_state": _partition_absurdities,
    "resv_state": _reservation_absurdities,
    "priority_last_decay_ran": _decay_absurdities,
}
