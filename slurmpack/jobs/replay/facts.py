"""A fact is what one record says about a job, as a flat named tuple.

A fact has the fields of HEAD, then those of its record, with a step id's members among them.
"""

from __future__ import annotations

from collections import namedtuple
from collections.abc import Sequence
from dataclasses import fields
from typing import Any, TypeAlias, cast

from slurmpack.columnar import SNAPSHOTS
from slurmpack.jobs.record_types import MESSAGE_TYPES, Keys
from slurmpack.jobs.unset import JOB_UNSET
from slurmpack.messages.dbd import job_events as events

Fact: TypeAlias = Any
"""A fact's class has the record's `type`, and `job`, `index` and `submit` as other field names."""

HEAD = ("is_queued", "time", "offset", "row", "origin", "likely_cluster", "cluster", "release")
"""`time` is when the record was captured, or else when the event happened. `row` is the record's
`_row` in its table. `origin`, `likely_cluster` and `cluster` are those of `context.Sender`.
"""
STAMP = slice(HEAD.index("row"))
"""Sorts messages as they were seen: captured ones by their time, then queued ones."""
CONTENT = slice(HEAD.index("release"), None)
"""The same for every sighting of a message."""
STEP_ID = ("job_id", "step_id", "step_het_comp")
NO_INDEX = frozenset((None, *JOB_UNSET["job_db_inx"]))


def _shape(type_: str, names: Sequence[str], keys: Keys) -> Any:
    shape = cast(Any, namedtuple)(type_, (*HEAD, *names))
    shape.type = type_
    shape.job, shape.index = getattr(shape, keys.job.split(".")[-1]), getattr(shape, keys.db_index)
    shape.submit = keys.submit and getattr(shape, keys.submit)
    return shape


def _message(type_: str, cls: Any, *more: str) -> Any:
    names = [field.name for field in fields(cls) if field.name not in ("step_id", "jobacct")]
    step_id = STEP_ID if "step_id" in cls.__dataclass_fields__ else ()
    return _shape(type_, (*names, *step_id, *more), MESSAGE_TYPES[type_])


JobStart = _message("DBD_JOB_START", events.DbdJobStart)
JobSuspend = _message("DBD_JOB_SUSPEND", events.DbdJobSuspend)
JobEnd = _message("DBD_JOB_COMPLETE", events.DbdJobComplete)
StepStart = _message("DBD_STEP_START", events.DbdStepStart)
StepEnd = _message("DBD_STEP_COMPLETE", events.DbdStepComplete, "has_usage")
Grant = _message("DBD_ID_RC", events.DbdIdRc)
"""slurmdbd's answer to a job start."""
Snapshot = _shape(
    SNAPSHOTS,
    ("job_id", "db_index", "submit_time", "is_reply", "job_as_json"),
    MESSAGE_TYPES[SNAPSHOTS],
)
JobRow = _shape(
    "job_table",
    ("id_job", "job_db_inx", "time_submit", "time_end", "state"),
    Keys("id_job", "job_db_inx", "time_submit"),
)
"""As much of an archived job as tells which messages are about it."""
MESSAGES = (JobStart, JobSuspend, JobEnd, StepStart, StepEnd, Grant, Snapshot)
