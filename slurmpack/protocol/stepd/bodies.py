"""Bodies on a socket or a pipe. No length comes first, so only the layout tells where one ends."""

from __future__ import annotations

import io
import sys
from contextlib import suppress
from functools import cache
from typing import Any

from slurmpack import limits
from slurmpack.errors import DecodeError
from slurmpack.messages.stepd import ResponseJobUsage
from slurmpack.wire.codec import Codec
from slurmpack.wire.nodes import ByteOrder
from slurmpack.wire.reference import CutOffError
from slurmpack.wire.releases import Release

INT_SIZE = 4
_USUAL_SIZE = 1 << 13


class Incomplete(Exception):
    """Nothing more can be learnt until `size` bytes are there in all."""

    def __init__(self, size: int, field: str | None = None) -> None:
        self.size, self.field = size, field


@cache
def usage_codec(release: Release, host: ByteOrder = sys.byteorder) -> Codec[ResponseJobUsage]:
    """For usage alone, which every release sends on its pipes."""
    return Codec(ResponseJobUsage, release, "jobacctinfo", host)


def integer_at(data: bytes | bytearray, start: int, host: ByteOrder) -> int:
    if len(data) < start + INT_SIZE:
        raise Incomplete(start + INT_SIZE)
    return int.from_bytes(data[start : start + INT_SIZE], host, signed=True)


def body_at(codec: Codec[Any], data: bytes | bytearray, start: int = 0) -> tuple[Any, int]:
    """The body, and the position after it."""
    # Many more messages may be waiting, so copy only what this one turns out to need.
    end = _USUAL_SIZE
    while True:
        try:
            return codec.decode_from(bytes(data[:end]), start)
        except CutOffError as error:
            if error.needed > limits.MESSAGE_BYTES.value:
                refusal = limits.MESSAGE_BYTES.refusal(error.needed)
                refusal.offset, refusal.field = error.offset, error.field
                raise refusal from None
            if error.needed_end > len(data):
                raise Incomplete(error.needed_end, error.field) from None
            end = 2 * error.needed_end


def end_of_damaged(codec: Codec[Any], data: bytes | bytearray, start: int) -> int | None:
    """Where a damaged body ends. None unless the damage is inside a part that states its length."""
    stream = io.BytesIO(data)
    stream.seek(start)
    with suppress(DecodeError):
        codec.schema.parse_stream(stream, skips_damage=True)
        return stream.tell()
    return None
