"""slurmctld's queue file, `dbd.messages`: a version record, then one record for each message.

A record is a size, a payload and a magic number. The size and the magic are in host order.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Iterable, Iterator

from slurmpack.wire.nodes import ByteOrder

MAGIC: dict[ByteOrder, bytes] = {"little": b"\x19\x32\xad\xde", "big": b"\xde\xad\x32\x19"}
SIZE_BYTES = 4
FRAMING_BYTES = 8
"""What a record adds to its payload."""
ANY_SIZE = 1 << 32
VERSION_MARK = b"VER"
LONGEST_VERSION_PAYLOAD = 18

_SIZE = {"little": struct.Struct("<I"), "big": struct.Struct(">I")}
_VERSION = re.compile(rb"\0\0\0[\x05-\x0e]VER([0-9]{1,10})\0")


def framed(payload: bytes, byte_order: ByteOrder) -> bytes:
    return _SIZE[byte_order].pack(len(payload)) + payload + MAGIC[byte_order]


def payload_size(data: bytes | bytearray, start: int, byte_order: ByteOrder) -> int:
    """As the record at `start` states it."""
    return int.from_bytes(data[start : start + SIZE_BYTES], byte_order)


def payload_at(
    data: bytes | bytearray, start: int, byte_order: ByteOrder, most: int = ANY_SIZE
) -> bytes | None:
    """None unless a whole record starts there, with a payload of at most `most` bytes."""
    try:
        (size,) = _SIZE[byte_order].unpack_from(data, start)
    except struct.error:
        return None
    end = start + SIZE_BYTES + size
    is_whole = size <= most and data[end : start + FRAMING_BYTES + size] == MAGIC[byte_order]
    return bytes(data[start + SIZE_BYTES : end]) if is_whole else None


def version_payload(protocol_version: int) -> bytes:
    text = b"%s%d\0" % (VERSION_MARK, protocol_version)
    return len(text).to_bytes(4, "big") + text


def version_in(payload: bytes) -> int | None:
    match = _VERSION.fullmatch(payload)
    return int(match[1]) if match and payload[3] == len(payload) - 4 else None


def build(
    protocol_version: int, payloads: Iterable[bytes], byte_order: ByteOrder
) -> Iterator[bytes]:
    """A file's records."""
    yield framed(version_payload(protocol_version), byte_order)
    for payload in payloads:
        yield framed(payload, byte_order)
