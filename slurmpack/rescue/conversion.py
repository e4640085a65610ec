"""One record in another release, with the defaults and translations that Slurm applies.

`carry` does what follows from the layouts, for messages and for the rows of state files alike.
The meanings that changed are here for messages, and in `state/translation.py` for rows.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

from slurmpack.errors import EncodeError
from slurmpack.messages import behaviour
from slurmpack.messages.catalog import codec_for, optional_codec
from slurmpack.messages.dbd.cluster_events import DbdNodeState, ReservationRec
from slurmpack.messages.dbd.job_events import DbdJobStart
from slurmpack.messages.dbd.jobs import DbdModifyJob, JobCond, SelectedStep
from slurmpack.messages.job_values import SMALLEST_SLUID, START_RECEIVED
from slurmpack.messages.jobacctinfo import JobacctInfo
from slurmpack.messages.numbers import numbers_by_name
from slurmpack.messages.states import BaseState
from slurmpack.protocol.kangaroo import HASH_PLUGIN_K12, kangaroo_twelve
from slurmpack.protocol.payloads import payload_of
from slurmpack.reports.checks.job_rows import Row, has_index
from slurmpack.sources.record import Record
from slurmpack.wire import nodes
from slurmpack.wire.codec import Codec
from slurmpack.wire.declare import largest_value, sent_in
from slurmpack.wire.releases import Release
from slurmpack.wire.sentinels import BATCH_STEP, INFINITE, NO_VAL, NO_VAL16, NO_VAL64, known64
from slurmpack.wire.step_ids import STEPS_RENUMBERED, StepId

OLDEST_CONVERTIBLE = min(sent_in(JobacctInfo, "tres_ids"))
"""Older usage is in other fields and units, which no conversion translates."""

# Slurm leaves every other field that an older release didn't send zero or NULL.
_DEFAULTS = {
    ("StepId", "step_id"): NO_VAL,
    ("StepId", "step_het_comp"): NO_VAL,
    ("DbdStepStart", "state"): int(BaseState.RUNNING),
    ("JobState", "resv_port_cnt"): NO_VAL16,
    ("JobDetails", "resv_port_cnt"): NO_VAL16,
    ("JobDetails", "oom_kill_step"): NO_VAL16,
    ("SelectJobinfo", "plugin_id"): 109,  # cons_tres. slurmctld puts its own plugin in its place.
    ("SavedNode", "suspend_time"): NO_VAL,
    ("SavedPartition", "max_cpus_per_socket"): INFINITE,
    ("SavedReservation", "resv_watts"): NO_VAL,
}
_NODE_UPDATE = 3
_INDEXES_PER_SECOND = 1000 << 10
_Carrier = Callable[[Any, list[str]], Any]
"""Returns a value as the new layout holds it, and lists the path of whatever that loses."""


class ConvertedMessage(NamedTuple):
    payload: bytes | None
    """None if the release can't carry the message at all."""
    losses: tuple[str, ...]


class _NoEquivalentError(Exception):
    pass


def converted(record: Record, target: Release) -> ConvertedMessage:
    source, codec = record.release, optional_codec(record.type, target)
    try:
        if codec is None or record.body is None:
            raise _NoEquivalentError(f"there is no layout for it in {target}")
        number = numbers_by_name("dbd_types", target)[record.type].to_bytes(2, "big")
        own_codec = codec_for(record.type, source)
        # A copy, since the conversion changes it.
        body = _adapted(own_codec.decode(record.raw), source, target)
        paths = carry(body, own_codec, codec)
        if is_unusable_index(getattr(body, "db_index", None), source, target):
            body.db_index = 0
            paths.append("db_index")
        lost = dict.fromkeys(f"field {path}" for path in paths)
        return ConvertedMessage(number + codec.encode(body), tuple(lost))
    except EncodeError as error:
        return ConvertedMessage(None, (f"the whole message (field {error.field}: {error.reason})",))
    except _NoEquivalentError as error:
        return ConvertedMessage(None, (f"the whole message ({error})",))


def job_start_in(job: DbdJobStart, source: Release, target: Release) -> bytes:
    """The payload of a start that was made for the queue, and so can't lose anything of it."""
    job = dataclasses.replace(_adapted_job_start(job, source, target))
    carry(job, None, codec_for(DbdJobStart, target))
    return payload_of(job, target).build()


def _adapted(body: Any, source: Release, target: Release) -> Any:
    """The body with the same meaning in the target's terms, where that changed."""
    if isinstance(body, DbdJobStart):
        return _adapted_job_start(body, source, target)
    if isinstance(body, DbdModifyJob):
        return _adapted_job_change(body, source, target)
    is_update = isinstance(body, DbdNodeState) and body.new_state == _NODE_UPDATE
    if is_update and target < behaviour.REPORTS_NODE_UPDATES <= source:
        raise _NoEquivalentError(f"{target} would take a node's update for its going up or down")
    reservation = getattr(body, "rec", None)
    if isinstance(reservation, ReservationRec):
        was, unset = (largest_value(ReservationRec, "flags", r) - 1 for r in (source, target))
        if reservation.flags == was != unset:
            return dataclasses.replace(body, rec=dataclasses.replace(reservation, flags=unset))
    return body


def _adapted_job_start(job: DbdJobStart, source: Release, target: Release) -> DbdJobStart:
    hashing = sent_in(DbdJobStart, "script_hash")
    if source not in hashing and target in hashing:
        job = dataclasses.replace(job, env_hash=_hash(job.env), script_hash=_hash(job.script))
    if source < behaviour.CONTROLLER_CHOOSES_INDEX <= target and has_index(job):
        job = dataclasses.replace(job, db_flags=(job.db_flags or 0) | START_RECEIVED)
    return job


def _hash(text: str | None) -> str | None:
    if text is None:
        return None
    digest = kangaroo_twelve(text.encode(errors="surrogateescape").partition(b"\0")[0])
    return f"{HASH_PLUGIN_K12}:{digest.hex()}"


def _adapted_job_change(change: DbdModifyJob, source: Release, target: Release) -> DbdModifyJob:
    """A condition that lost its job would select every job."""
    cond, by_list = change.cond, sent_in(JobCond, "step_list")
    if source in by_list and target not in by_list:
        raise _NoEquivalentError(f"{target} selects the job in another way")
    if source not in by_list and target in by_list:
        whole_job = StepId(job_id=cond.job_id or 0, step_id=NO_VAL)
        step = SelectedStep(step_id=whole_job, array_task_id=NO_VAL, het_job_offset=NO_VAL)
        cond = dataclasses.replace(
            cond, cluster_list=[cond.cluster], step_list=[step], usage_start=cond.submit_time
        )
        cond.cluster = cond.job_id = cond.submit_time = None
    elif cond.step_list and (source < STEPS_RENUMBERED) != (target < STEPS_RENUMBERED):
        batch = {INFINITE: BATCH_STEP} if source < target else {BATCH_STEP: INFINITE}
        cond = dataclasses.replace(cond, step_list=[_renumbered(s, batch) for s in cond.step_list])
    return change if cond is change.cond else dataclasses.replace(change, cond=cond)


def _renumbered(step: SelectedStep, numbers: dict[Any, int]) -> SelectedStep:
    number = numbers.get(step.step_id.step_id, step.step_id.step_id)
    return dataclasses.replace(step, step_id=dataclasses.replace(step.step_id, step_id=number))


def made_index(row: Row) -> int:
    """For a job that has no `db_index`, shaped like those that slurmdbd makes up: cluster 1, a
    millisecond and a serial number. It follows from the row, so a queue and `job_state` agree.
    """
    second = (row.submit_time & 0xFFFFFFFF) * _INDEXES_PER_SECOND
    return SMALLEST_SLUID + second + row.job_id % _INDEXES_PER_SECOND


def is_unusable_index(db_index: int | None, source: Release, target: Release) -> bool:
    """From 24.11 slurmctld makes up `db_index`. An older slurmdbd would take it for a row that
    it has, and store nothing. Given 0, it finds the job by its id and submit time.
    """
    is_made_up = (known64(db_index) or 0) >= SMALLEST_SLUID
    return is_made_up and target < behaviour.CONTROLLER_CHOOSES_INDEX <= source


def carry(body: Any, source: Codec[Any] | None, target: Codec[Any]) -> list[str]:
    """Changes a record to fit `target`. Returns the paths of the fields whose values are lost.

    A field that `source` lacks gets its default, unless the caller has given it a value.
    """
    lost: list[str] = []
    if carrier := _record_carrier(source, target):
        carrier(body, lost)
    return lost


@cache
def _record_carrier(source: Codec[Any] | None, target: Codec[Any]) -> _Carrier | None:
    return _carrier(source.layout if source else None, target.layout, "")


def _carrier(old: nodes.Node | None, new: nodes.Node, path: str) -> _Carrier | None:
    """None where there is nothing to do, so that a row costs only as much as its layouts differ."""
    if old == new:
        return None
    match new:
        case nodes.Int():
            return _number_carrier(new.bounds[1], path)
        case nodes.Text() | nodes.Constant():
            return None
        case nodes.Blob():
            return lambda value, lost: value or b""
        case nodes.Converted(base, conversion):
            zero = conversion.to_value(0) if isinstance(base, nodes.Int) else None
            return lambda value, lost: zero if value is None else value
        case nodes.Counted():
            return _list_carrier(_content(old), new, path)
        case nodes.Flagged() | nodes.Sized() | nodes.Choice():
            inner = _carrier(_content(old), _content(new) or nodes.NOTHING, path)
            return inner and (lambda value, lost: None if value is None else inner(value, lost))
        case nodes.Struct():
            return _struct_carrier(_content(old), new, path)
    nodes.unknown_node(new)


def _content(node: nodes.Node | None) -> nodes.Node | None:
    """What an optional field holds when it is there."""
    while isinstance(node, nodes.Flagged | nodes.Sized | nodes.Choice):
        kinds = [each for each in nodes.children(node) if not isinstance(each, nodes.Constant)]
        node = kinds[0] if len(kinds) == 1 else None
    return node


def _number_carrier(highest: int, path: str) -> _Carrier:
    def carrier(value: int | None, lost: list[str]) -> int:
        if not value or value <= highest:
            return value or 0
        lost.append(path)
        return value & highest if path.rpartition(".")[2] == "flags" else highest - 1

    return carrier


def _list_carrier(old: nodes.Node | None, new: nodes.Counted, path: str) -> _Carrier:
    old_item = old.item if isinstance(old, nodes.Counted) else None
    each = None if isinstance(new.item, nodes.Int) else _carrier(old_item, new.item, path)

    def carrier(items: list[Any] | None, lost: list[str]) -> list[Any] | None:
        if items is None:
            return [] if new.null is None else None
        return [each(item, lost) for item in items] if each else items

    return carrier


def _struct_carrier(old: nodes.Node | None, new: nodes.Struct, path: str) -> _Carrier:
    had = _members(old) if isinstance(old, nodes.Struct) else {}
    has, prefix = _members(new), path and f"{path}."
    defaults = {
        field.name: _DEFAULTS.get((new.cls.__name__, field.name))
        for field in dataclasses.fields(new.cls)
    }
    dropped = [(name, defaults[name]) for name in had or defaults if name not in has]
    carriers = {name: _carrier(had.get(name), node, prefix + name) for name, node in has.items()}
    changed = [(name, defaults[name], each) for name, each in carriers.items() if each]
    added_lists = [
        (name, node.length)
        for name, node in has.items()
        if name not in had and isinstance(node, nodes.Counted) and node.length in has
        if isinstance(node.item, nodes.Flagged)
    ]
    from_nothing = _struct_carrier(None, new, path) if had else None

    def carrier(record: Any, lost: list[str]) -> Any:
        if record is None:
            return (from_nothing or carrier)(new.cls(**dict.fromkeys(defaults)), lost)
        for name, default in dropped:
            if (value := getattr(record, name)) and value != default:
                lost.extend(_stated_in(value, prefix + name))
            setattr(record, name, None)
        for name, default, member_carrier in changed:
            value = getattr(record, name)
            setattr(record, name, member_carrier(default if value is None else value, lost))
        for name, count in added_lists:
            setattr(record, name, getattr(record, name) or [None] * getattr(record, str(count)))
        return record

    return carrier


def _members(node: nodes.Struct) -> dict[str, nodes.Node]:
    """By attribute. A nested record whose fields are sent loose is put together again."""
    members = {f.name: f.node for f in node.fields if f.name and "." not in f.name}
    for attribute, cls in node.loose:
        parts = [f for f in node.fields if f.name.startswith(f"{attribute}.")]
        fields = (nodes.Field(f.name.partition(".")[2], f.node) for f in parts)
        members[attribute] = nodes.Struct(cls, tuple(fields))
    return members


def _stated_in(value: Any, path: str) -> Iterator[str]:
    """The paths of the fields that say something."""
    if dataclasses.is_dataclass(value):
        for name in value.__dataclass_fields__:
            if (member := getattr(value, name)) != _DEFAULTS.get((type(value).__name__, name)):
                yield from _stated_in(member, f"{path}.{name}")
    elif isinstance(value, list):
        yield from [path] if any(item is not None for item in value) else ()
    elif value and value not in (NO_VAL, NO_VAL64):
        yield path
