"""From a span of a frame to its record."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

from slurmpack.errors import DecodeError
from slurmpack.messages.catalog import Channel, optional_codec
from slurmpack.messages.numbers import names_by_number, type_name
from slurmpack.sources.capture.frames import Frame
from slurmpack.sources.capture.signatures import table_of
from slurmpack.wire.codec import Codec
from slurmpack.wire.releases import Release
from slurmpack.wire.step_ids import StepId

_REPLY_PREFIXES = ("RESPONSE_", "DBD_GOT_")
_CODE_FIELDS = ("return_code", "rc")


class Kind(NamedTuple):
    """What one type number means in one release."""

    number: int
    name: str
    channel: Channel
    release: Release
    codec: Codec[Any] | None
    is_reply: bool
    """By its name. A few such types open a connection of their own."""
    code_field: str | None
    step_field: str | None


@cache
def kind_of(number: int, release: Release) -> Kind:
    table = table_of(number)
    name = type_name(table, number, release)
    codec = optional_codec(name, release)
    fields = codec.layout.shapes[-1].sent if codec else ()
    return Kind(
        number,
        name,
        "dbd" if table == "dbd_types" else "rpc",
        release,
        codec,
        name.startswith(_REPLY_PREFIXES) or name.endswith(("_RC", "_RESP")),
        next((field for field in _CODE_FIELDS if field in fields), None),
        next((field for field in ("step_id", "job_id") if field in fields), None),
    )


def step_named_by(kind: Kind, body: Any) -> StepId | None:
    step = getattr(body, kind.step_field, None) if kind.step_field else None
    return StepId(job_id=step) if isinstance(step, int) else step


def add_code(extra: dict[str, Any], code: int, release: Release) -> None:
    """Slurm's codes are signed. Those of the operating system have no name of Slurm's."""
    code = extra["return_code"] = code - (1 << 32) if code >> 31 else code
    if code:
        extra["error"] = names_by_number("error_codes", release).get(code) or f"errno {code}"


def placed(error: DecodeError, frame: Frame, start: int, origin: int, route: str) -> DecodeError:
    """An error whose offset counts from `origin` in a frame, of the message at `start`."""
    index = min(origin + (error.offset or 0), len(frame.data) - 1)
    error.source, error.offset = frame.place(index)
    error.record_offset = frame.place(start)[1]
    error.reason = f"{route}: {error.reason}"
    return error
