"""How to tell by content what a stream holds, and where a frame of Slurm's starts.

A frame is a u32 length and then a u16: an RPC's version, or a persistent connection's type.
No type is a multiple of 256 as large as a version, so that u16 tells the two apart.
"""

from __future__ import annotations

import re
import struct
from functools import cache

from slurmpack.errors import DecodeError
from slurmpack.messages.numbers import numbers_of
from slurmpack.protocol import dbd, rpc
from slurmpack.protocol.frames import HEAD_BYTES, LENGTH_BYTES, Buffer, unpack_head
from slurmpack.protocol.payloads import DBD_NUMBERS, PERSIST_INITS, table_of
from slurmpack.protocol.versions import VERSIONS, nearest_release
from slurmpack.sources.inference import attempt_payload
from slurmpack.wire.releases import RELEASES, Release

OPENING_BYTES = 22
"""As many as it takes to tell srun's I/O from an RPC."""

# What slurmctld's persistent connections carry, from slurmdbd and from a federation.
_PERSISTENT_RPCS = numbers_of(
    "REQUEST_CTLD_MULT_MSG", "RESPONSE_CTLD_MULT_MSG", "REQUEST_SIB_MSG", "REQUEST_SIB_JOB_LOCK",
    "REQUEST_SIB_JOB_UNLOCK", "REQUEST_SEND_DEP", "REQUEST_UPDATE_ORIGIN_DEP", "RESPONSE_SLURM_RC",
    "RESPONSE_SLURM_RC_MSG", "ACCOUNTING_UPDATE_MSG", "ACCOUNTING_FIRST_REG",
    "ACCOUNTING_REGISTER_CTLD", "ACCOUNTING_TRES_CHANGE_DB", "ACCOUNTING_NODES_CHANGE_DB",
)  # fmt: skip
HEADS = frozenset((*DBD_NUMBERS, *PERSIST_INITS, *_PERSISTENT_RPCS, *VERSIONS))
"""What can follow a frame's length."""
_TLS = re.compile(rb"[\x14-\x17]\x03[\x00-\x04]")
_TEXT = re.compile(rb"[ -~\r\n]{6}")
_unpack_io_opening = struct.Struct(">I14xI").unpack_from


def is_tls(data: Buffer) -> bool:
    return bool(_TLS.match(data))


def is_text(data: Buffer) -> bool:
    return bool(_TEXT.match(data))


def is_srun_io(data: Buffer) -> bool:
    """It opens with 0xb001 or, from 21.08, with a frame of a version, three u32 and a key."""
    if data.startswith(b"\xb0\x01"):
        return True
    if len(data) < OPENING_BYTES or unpack_head(data)[1] not in VERSIONS:
        return False
    length, key_length = _unpack_io_opening(data)
    return bool(length + 4 == OPENING_BYTES + key_length and key_length)


def is_head(data: Buffer, position: int, largest: int) -> bool:
    """Whether a frame could start here."""
    if position + HEAD_BYTES > len(data):
        return False
    length, number = unpack_head(data, position)
    return 2 <= length <= largest and number in HEADS


@cache
def head_pattern() -> re.Pattern[bytes]:
    """Matches the type or version that follows a frame's length."""
    lows: dict[int, bytes] = {}
    for number in sorted(HEADS):
        lows[number >> 8] = lows.get(number >> 8, b"") + b"\\x%02x" % (number & 255)
    return re.compile(b"|".join(b"\\x%02x[%s]" % pair for pair in lows.items()))


def rpc_named(data: Buffer) -> tuple[str, Release] | None:
    """The type and release of the frame that `data` starts with, if it is a known RPC."""
    return rpc.named_in(data, LENGTH_BYTES)


def is_sound(frame: bytes) -> bool:
    """Whether all of a frame is as some release would send it."""
    _, number = unpack_head(frame)
    if number in VERSIONS or number in PERSIST_INITS:
        start = LENGTH_BYTES if number in VERSIONS else HEAD_BYTES
        version = dbd.version_in(frame, LENGTH_BYTES)
        try:
            layout = rpc.layout_of(nearest_release(version))
            return version in VERSIONS and bool(layout.parse(frame, start))
        except DecodeError:
            return False
    table, payload = table_of(number), frame[LENGTH_BYTES:]
    return any(attempt_payload(payload, release, table) is not None for release in RELEASES[::-1])
