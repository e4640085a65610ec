"""How to tell by content what a stream holds, and where a frame of Slurm's starts.

A frame is a u32 length and then a u16: an RPC's version, or a persistent connection's type.
No type is a multiple of 256 as large as a version, so that u16 tells the two apart.
"""

from __future__ import annotations

import re
import struct
from functools import cache

from slurmpack.errors import DecodeError
from slurmpack.messages.numbers import Table, names_by_number
from slurmpack.sources.capture.rpc import parser_for
from slurmpack.sources.inference import attempt_payload
from slurmpack.wire.releases import BY_PROTOCOL_VERSION, RELEASES, Release, V

HEAD_BYTES = 6
CODE_BYTES = 4
"""Of the return code that ends a batch."""
OPENING_BYTES = 22
DBD_INIT, PERSIST_RC = 1400, 1433
PERSIST_INITS = (6500, 6501)
HANDSHAKES = (DBD_INIT, *PERSIST_INITS)
BATCHES = range(1472, 1476)
VERSIONS = range(25 << 8, 64 << 8, 256)
"""From Slurm 2.5 to some years from now."""
unpack_head = struct.Struct(">IH").unpack_from

# slurmdbd had numbers of its own before 14.03.
_SMALL_VERSIONS = range(7, 13)
_DBD_TYPES = range(1400, 1600)
# What slurmctld's persistent connections carry, from slurmdbd and from a federation.
_PERSISTENT_RPCS = (4500, 4501, 4502, 8001, *range(10001, 10006))
_HEADS = frozenset((*_DBD_TYPES, *PERSIST_INITS, *_PERSISTENT_RPCS, *VERSIONS))
_TLS = re.compile(rb"[\x14-\x17]\x03[\x00-\x04]")
_TEXT = re.compile(rb"[ -~\r\n]{6}")
_unpack_io_opening = struct.Struct(">I14xI").unpack_from

Buffer = bytes | bytearray


def table_of(number: int) -> Table:
    return "dbd_types" if number in _DBD_TYPES or number in PERSIST_INITS else "rpc_types"


def version_in(frame: bytes) -> int:
    """Of an RPC or a handshake."""
    number: int = unpack_head(frame)[1]
    if number in VERSIONS:
        return number
    position = HEAD_BYTES + 2 * (number == DBD_INIT)
    return int.from_bytes(frame[position : position + 2], "big")


def is_version(number: int) -> bool:
    return number in VERSIONS or number in _SMALL_VERSIONS


def nearest_release(version: int) -> Release:
    return min(RELEASES, key=lambda release: abs(release.protocol_version - version))


def is_tls(data: Buffer) -> bool:
    return bool(_TLS.match(data))


def is_text(data: Buffer) -> bool:
    return bool(_TEXT.match(data))


def is_srun_io(data: Buffer) -> bool:
    """A fixed number, or from 21.08 a length, a version, three u32 and a key that fills it."""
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
    return 2 <= length <= largest and number in _HEADS


@cache
def head_pattern() -> re.Pattern[bytes]:
    """Matches the u16 of a head."""
    lows: dict[int, bytes] = {}
    for number in sorted(_HEADS):
        lows[number >> 8] = lows.get(number >> 8, b"") + b"\\x%02x" % (number & 255)
    return re.compile(b"|".join(b"\\x%02x[%s]" % pair for pair in lows.items()))


def rpc_named(data: Buffer, start: int = 4) -> tuple[str, Release] | None:
    """The type and release of the RPC header at `start`, if it has known ones."""
    release = BY_PROTOCOL_VERSION.get(int.from_bytes(data[start : start + 2], "big"))
    if not release:
        return None
    position = start + (6 if V.v15_08 <= release < V.v22_05 else 4)
    number = int.from_bytes(data[position : position + 2], "big")
    name = names_by_number("rpc_types", release).get(number)
    return (name, release) if name else None


def is_sound(frame: bytes) -> bool:
    """Whether all of a frame is as some release would send it."""
    _, number = unpack_head(frame)
    if number in VERSIONS or number in PERSIST_INITS:
        start = 4 if number in VERSIONS else HEAD_BYTES
        version = version_in(frame)
        try:
            return version in VERSIONS and bool(
                parser_for(nearest_release(version)).parse(frame, start)
            )
        except DecodeError:
            return False
    table, payload = table_of(number), frame[4:]
    return any(attempt_payload(payload, release, table) is not None for release in RELEASES[::-1])
