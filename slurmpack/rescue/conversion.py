"""One message in another release, with the defaults and translations that Slurm applies."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from slurmpack.errors import EncodeError
from slurmpack.messages import behaviour
from slurmpack.messages.catalog import codec_for, optional_codec
from slurmpack.messages.dbd.cluster_events import DbdNodeState, ReservationRec
from slurmpack.messages.dbd.job_events import DbdJobStart, DbdStepStart
from slurmpack.messages.dbd.jobs import DbdModifyJob, JobCond, SelectedStep
from slurmpack.messages.job_values import SMALLEST_SLUID, START_RECEIVED
from slurmpack.messages.jobacctinfo import JobacctInfo
from slurmpack.messages.numbers import numbers_by_name
from slurmpack.messages.states import BaseState
from slurmpack.protocol.kangaroo import HASH_PLUGIN_K12, kangaroo_twelve
from slurmpack.protocol.payloads import payload_of
from slurmpack.reports.checks.job_rows import has_index
from slurmpack.sources.record import Record
from slurmpack.wire import nodes
from slurmpack.wire.declare import largest_value, sent_in
from slurmpack.wire.releases import Release
from slurmpack.wire.sentinels import BATCH_STEP, INFINITE, NO_VAL, NO_VAL64, known64
from slurmpack.wire.step_ids import STEPS_RENUMBERED, StepId

OLDEST_CONVERTIBLE = min(sent_in(JobacctInfo, "tres_ids"))
"""Older usage is in other fields and units, which no conversion translates."""

# Slurm leaves every other field that an older release didn't send zero or NULL.
_DEFAULTS = {(StepId, "step_het_comp"): NO_VAL, (DbdStepStart, "state"): int(BaseState.RUNNING)}
_NODE_UPDATE = 3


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
        adapted = _adapted(record.body, source, target)
        loses_index = target < behaviour.CONTROLLER_CHOOSES_INDEX <= source
        body = _with_usable_index(adapted) if loses_index else adapted
        if body is record.body and _has_same_layout(record.type, source, target):
            return ConvertedMessage(number + record.raw, ())
        body = carried(body, codec.layout)
        lost = dict.fromkeys(f"field {path}" for path in _differences(adapted, body, ""))
        return ConvertedMessage(number + codec.encode(body), tuple(lost))
    except EncodeError as error:
        return ConvertedMessage(None, (f"the whole message (field {error.field}: {error.reason})",))
    except _NoEquivalentError as error:
        return ConvertedMessage(None, (f"the whole message ({error})",))


def job_start_in(job: DbdJobStart, source: Release, target: Release) -> bytes:
    """The payload of a start that was made for the queue, and so can't lose anything of it."""
    job = _adapted_job_start(job, source, target)
    return payload_of(carried(job, codec_for(DbdJobStart, target).layout), target).build()


@cache
def _has_same_layout(type_: str, *releases: Release) -> bool:
    codecs = (optional_codec(type_, release) for release in releases)
    return len({codec and codec.layout for codec in codecs}) == 1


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


def _with_usable_index(body: Any) -> Any:
    """From 24.11 slurmctld makes up `db_index`. An older slurmdbd would take it for a row that
    it has, and store nothing. Given 0, it finds the job by its id and submit time.
    """
    index = known64(getattr(body, "db_index", None))
    if index and index >= SMALLEST_SLUID:
        return dataclasses.replace(body, db_index=0)
    return body


def carried(value: Any, node: nodes.Node, name: str = "") -> Any:
    """The value as `node` holds it. None, for a field that wasn't sent, becomes the default."""
    match node:
        case nodes.Int():
            value, highest = value or 0, node.bounds[1]
            if value <= highest:
                return value
            return value & highest if name == "flags" else highest - 1
        case nodes.Text() | nodes.Constant() | nodes.Choice():
            return value
        case nodes.Blob():
            return value or b""
        case nodes.Counted(item, null):
            if value is None:
                return [] if null is None else None
            return value if isinstance(item, nodes.Int) else [carried(v, item) for v in value]
        case nodes.Flagged(item) | nodes.Sized(item):
            return None if value is None else carried(value, item)
        case nodes.Converted(base, conversion):
            return (
                conversion.to_value(0) if value is None and isinstance(base, nodes.Int) else value
            )
        case nodes.Struct():
            members = {
                field.name: carried(_member(value, field.name), field.node, field.name)
                for field in node.fields
                if field.name
            }
            return node.assemble(members)
    nodes.unknown_node(node)


def _member(value: Any, path: str) -> Any:
    for name in path.split("."):
        member = getattr(value, name, None)
        value = _DEFAULTS.get((type(value), name)) if member is None else member
    return value


def _differences(old: Any, new: Any, path: str) -> Iterator[str]:
    """The fields of `old` that said something, and that `new` doesn't hold."""
    if old is new or old is None:
        return
    if dataclasses.is_dataclass(old):
        for name in old.__dataclass_fields__:
            was, now = getattr(old, name), getattr(new, name, None)
            if now is not None or was != _DEFAULTS.get((type(old), name)):
                yield from _differences(was, now, f"{path}.{name}" if path else name)
    elif isinstance(old, list) and new is not None:
        for was, now in zip(old, new, strict=True):
            yield from _differences(was, now, path)
    elif old != new and (new is not None or (old and old not in (NO_VAL, NO_VAL64))):
        yield path
