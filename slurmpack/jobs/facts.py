"""A fact is what one record says about a job, as a flat named tuple.

The ordinary decoder and the columnar one both make facts, so all that follows is written once.
A fact has the fields of HEAD, then those of its record, with a step id's members among them.
"""

from __future__ import annotations

from collections import namedtuple
from collections.abc import Callable, Collection, Sequence
from dataclasses import fields
from functools import cache, lru_cache
from operator import attrgetter
from typing import Any, TypeAlias, cast

from slurmpack.jobs.rules import JOB_UNSET
from slurmpack.jobs.usage import usage_of
from slurmpack.messages.archive.jobs import JobTable, StepTable, SuspendTable
from slurmpack.messages.dbd import job_events as events
from slurmpack.sources.record import Record

Fact: TypeAlias = Any
"""Its class has the record's `type`, and says which fields are `job`, `index` and `submit`."""

HEAD = ("is_queued", "time", "offset", "origin", "cluster", "release")
"""`time` is when it was captured, or else when it happened; for a row, when it was archived.
`origin` is the host that sent it, or else its file. `cluster` is None if it is not known.
"""
STAMP = slice(HEAD.index("origin"))
"""Sorts messages as they were seen: captured ones by their time, then queued ones."""
CONTENT = slice(HEAD.index("release"), None)
"""The same for every sighting of a message."""
STEP_ID = ("job_id", "step_id", "step_het_comp")
SCRIPTS = frozenset(("script", "env", "batch_script", "env_vars"))
NO_INDEX = frozenset((None, *JOB_UNSET["job_db_inx"]))


def _shape(type_: str, names: Sequence[str], **roles: str) -> Any:
    shape = cast(Any, namedtuple)(type_, (*HEAD, *names))
    shape.type, shape.roles = type_, roles
    for role in ("job", "index", "submit"):
        setattr(shape, role, getattr(shape, roles[role]) if role in roles else None)
    return shape


def _names(cls: Any) -> list[str]:
    names = [field.name for field in fields(cls) if field.name not in ("step_id", "jobacct")]
    return [*names, *STEP_ID] if "step_id" in cls.__dataclass_fields__ else names


_OF_JOB = {"job": "job_id", "index": "db_index", "submit": "submit_time"}
_OF_STEP = _OF_JOB | {"submit": "job_submit_time"}
JobStart = _shape("DBD_JOB_START", _names(events.DbdJobStart), **_OF_JOB)
JobSuspend = _shape("DBD_JOB_SUSPEND", _names(events.DbdJobSuspend), **_OF_JOB)
JobEnd = _shape("DBD_JOB_COMPLETE", _names(events.DbdJobComplete), **_OF_JOB)
StepStart = _shape("DBD_STEP_START", _names(events.DbdStepStart), **_OF_STEP)
StepEnd = _shape("DBD_STEP_COMPLETE", [*_names(events.DbdStepComplete), "usage"], **_OF_STEP)
Grant = _shape("DBD_ID_RC", _names(events.DbdIdRc), job="job_id", index="db_index")
"""slurmdbd's answer to a job start."""
JobRow = _shape(
    "job_table", _names(JobTable), job="id_job", index="job_db_inx", submit="time_submit"
)
StepRow = _shape("step_table", _names(StepTable), index="job_db_inx")
SuspendRow = _shape("suspend_table", _names(SuspendTable), index="job_db_inx")
Snapshot = _shape(
    "snapshot",
    ("job_id", "db_index", "submit_time", "array_job_id", "het_job_id", "sluid", "packed"),
    **_OF_JOB,
)
"""A whole job as it stood at `time`, in the form of `packing`."""

MESSAGES = (JobStart, JobSuspend, JobEnd, StepStart, StepEnd, Grant)
ABOUT_JOBS = (*MESSAGES, JobRow, Snapshot)
"""These have a job id."""
PARTS = (StepRow, SuspendRow)
"""These name their job only by its index."""
SHAPES: dict[str, Any] = {shape.type: shape for shape in (*ABOUT_JOBS, *PARTS)}
ALIASES = {
    JobStart: ("array_job_id", "het_job_id", "sluid"),
    Snapshot: ("array_job_id", "het_job_id", "sluid"),
    JobRow: ("id_array_job", "het_job_id", "sluid"),
}
"""The other numbers by which a job can be asked for."""
TIMED = (JobStart, JobSuspend, JobEnd, StepStart, StepEnd, JobRow)
"""The latest of these is where the clock stops for jobs that are unfinished."""


def body_names(shape: Any) -> tuple[str, ...]:
    names: tuple[str, ...] = shape._fields[len(HEAD) :]
    return names


@lru_cache(maxsize=32)
def narrowed(shape: Any, names: tuple[str, ...]) -> Any:
    """A shape that stores only these fields of the record, and reads None for the others."""
    narrow = _shape(shape.type, names, **shape.roles)
    for name in set(body_names(shape)).difference(names):
        setattr(narrow, name, None)
    return narrow


def origin_of(sender: str | None, source: str) -> str:
    return sender.rpartition(":")[0] if sender else source


def fact_of(record: Record, cluster: str | None, *, keeps_scripts: bool) -> Fact:
    """The record must have a body, and a type in SHAPES."""
    shape, body = SHAPES[record.type], record.body
    values = _getter(shape)(body)
    if shape is StepEnd:
        values += (usage_of(body.jobacct, body.total_tasks),)
    is_archived = record.channel == "archive"
    time = (record.file or {}).get("written") if is_archived else record.event_time
    place = record.offset, origin_of(record.sender, record.source), cluster or None
    fact = shape._make((record.time is None, time or 0, *place, record.release, *values))
    return fact if keeps_scripts else _without(fact, _scripts_of(shape))


@cache
def _getter(shape: Any) -> Callable[[Any], tuple[Any, ...]]:
    is_of_step = shape in (StepStart, StepEnd)
    names = (name for name in body_names(shape) if name != "usage")
    return attrgetter(*(f"step_id.{n}" if is_of_step and n in STEP_ID else n for n in names))


@cache
def _scripts_of(shape: Any) -> Collection[str]:
    return SCRIPTS.intersection(shape._fields)


def _without(fact: Fact, names: Collection[str]) -> Fact:
    has_any = any(getattr(fact, name) is not None for name in names)
    return fact._replace(**dict.fromkeys(names)) if has_any else fact
