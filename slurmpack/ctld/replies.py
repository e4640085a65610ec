"""A client's request, and replies in that client's release."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar, cast

from slurmpack.dbd.records import values_of
from slurmpack.messages.blank import blank
from slurmpack.messages.catalog import codec_for
from slurmpack.messages.numbers import numbers_by_name
from slurmpack.messages.rpc.replies import ResponseSlurmRc
from slurmpack.protocol.payloads import Payload, number_for
from slurmpack.protocol.rpc import Rpc
from slurmpack.wire import INFINITE, NO_VAL, StepId, nodes
from slurmpack.wire.codec import Codec
from slurmpack.wire.declare import layout
from slurmpack.wire.releases import RELEASES, Release

T = TypeVar("T")
NEWEST = RELEASES[-1]
_NESTED = ("energy", "job_resrcs")
"""The members of listed records that are records too, and differ between releases."""


class Refused(Exception):
    """The client gets this error of Slurm's, by name, in place of an answer."""

    def __init__(self, error: str, detail: str | None = None) -> None:
        super().__init__(error)
        self.error, self.detail = error, detail


class Unsupported(Exception):
    """The client gets "not supported", and `errors` names this part of its request."""


class Request(NamedTuple):
    body: Any
    uid: int
    """The sender's, as the kernel tells it."""
    rpc: Rpc

    @property
    def release(self) -> Release:
        return self.rpc.release

    def reply(self, cls: type[T], /, **values: Any) -> T:
        return blank(cls, self.release, **values)

    def code(self, error: str | None) -> int:
        """A release that lacks the error gets Slurm's general one."""
        return (
            numbers_by_name("error_codes", self.release).get(error, -1) & INFINITE if error else 0
        )

    def return_code(self, error: str | None = None) -> ResponseSlurmRc:
        return ResponseSlurmRc(return_code=self.code(error))


Handler = Callable[[Request], object]
"""Returns a message, a Payload or a whole Rpc, or None for a request that gets no reply."""


def step_id_of(job_id: int, step: int = NO_VAL) -> StepId:
    return StepId(sluid=0, job_id=job_id, step_id=step, step_het_comp=NO_VAL)


def shared_values(source: object, cls: type) -> dict[str, Any]:
    """Those of a record's values for which `cls` has a field of the same name."""
    names = _field_names(cls)
    return {k: v for k, v in values_of(source).items() if k in names and v is not None}


def record_of(cls: type[T], release: Release, values: Mapping[str, Any]) -> T:
    """A quick `blank`, from another release's values. What this release lacks is left out."""
    record: T = _maker(cast(Any, cls), release)(values)
    return record


def in_release(record: T, release: Release, **changes: Any) -> T:
    return record_of(type(record), release, values_of(record) | changes)


def encoded(record: object, release: Release) -> bytes:
    return _codec(cast(Any, type(record)), release).encode(record)


def job_listing(release: Release, now: int, jobs: Sequence[bytes]) -> Payload:
    """From jobs that are encoded already, since few of them change between two requests."""
    codec = codec_for("RESPONSE_JOB_INFO", release)
    empty, count = codec.encode(blank(codec.cls, release, last_update=now)), len(jobs)
    raw = b"".join((count.to_bytes(4, "big"), empty[4:], *jobs))
    return Payload(release, number_for(codec.name, release), raw)


@cache
def _codec(cls: Any, release: Release) -> Codec[Any]:
    return Codec(cls, release, cls.__name__)


@cache
def _field_names(cls: Any) -> frozenset[str]:
    return frozenset(cls.__dataclass_fields__)


@cache
def _maker(cls: Any, release: Release) -> Callable[[Mapping[str, Any]], Any]:
    struct = layout(cls, release)
    sent = {field.name.partition(".")[0] for field in struct.fields}
    usual = values_of(blank(cls, release, **{"has_details": True} if "has_details" in sent else {}))
    # A flag that an older release lacks can't be sent to it.
    masks = [
        (field.name, field.node.bounds[1])
        for field in struct.fields
        if field.name == "flags" and isinstance(field.node, nodes.Int)
    ]
    nested = [name for name in _NESTED if name in sent]
    id_parts = values_of(usual["step_id"]) if "step_id" in sent else {}

    def make(values: Mapping[str, Any]) -> Any:
        own = usual | {k: v for k, v in values.items() if v is not None and k in sent}
        for name, mask in masks:
            own[name] &= mask
        for name in nested:
            if values.get(name):
                own[name] = in_release(values[name], release)
        if id_parts:
            given = own["step_id"]
            sent_parts = {k: getattr(given, k) or 0 for k, v in id_parts.items() if v is not None}
            own["step_id"] = StepId(**id_parts | sent_parts)
        return cls(**own)

    return make
