"""The pipe on which slurmd starts a slurmstepd.

slurmd writes STEPD_INIT, the slurmstepd answers on a second pipe, and slurmd acknowledges that
with a zero. Nothing frames these, and no version comes first. But the first part of STEPD_INIT is
slurmd's configuration, which has a length, and starts with slurmd's version and host name.
"""

from __future__ import annotations

import re
from functools import cache
from typing import Any, NamedTuple

from slurmpack.messages.catalog import codec_for
from slurmpack.protocol.stepd.bodies import INT_SIZE
from slurmpack.wire.codec import Codec
from slurmpack.wire.nodes import ByteOrder
from slurmpack.wire.releases import Release

INIT, ANSWER = "STEPD_INIT", "RESPONSE_STEPD_INIT"
OPENING_SIZE = 11
_VERSION_AND_HOST = re.compile(rb"([\x1b-\x40]\0)\0\0\0[\x02-\xff]\w")
_CONFIGURATION_SIZES = range(64, 1 << 24)
ACKNOWLEDGEMENT = bytes(INT_SIZE)


class Opening(NamedTuple):
    version: int
    byte_order: ByteOrder


def opening_of(data: bytes) -> Opening | None:
    """None unless `data` starts as STEPD_INIT does."""
    if not (match := _VERSION_AND_HOST.match(data, INT_SIZE)):
        return None
    orders: tuple[ByteOrder, ...] = ("little", "big")
    order = min(orders, key=lambda order: int.from_bytes(data[:INT_SIZE], order))
    is_plausible = int.from_bytes(data[:INT_SIZE], order) in _CONFIGURATION_SIZES
    return Opening(int.from_bytes(match[1], "big"), order) if is_plausible else None


@cache
def pipe_codec(name: str, release: Release, byte_order: ByteOrder) -> Codec[Any]:
    return Codec(codec_for(name, release).cls, release, name, byte_order)


def split(data: bytes, codec: Codec[Any]) -> tuple[Any, bytes, bytes] | None:
    """STEPD_INIT, its bytes, and those of the answer if `data` has it. None if it doesn't fit.

    `data` may go on with the acknowledgement, or with the answer and the acknowledgement.
    """
    following = (0, INT_SIZE, 2 * INT_SIZE) if data.endswith(ACKNOWLEDGEMENT) else (0,)
    for size in following:
        end = len(data) - size
        if body := codec.attempt(data[:end]):
            return body, data[:end], data[end:][:-INT_SIZE]
    return None
