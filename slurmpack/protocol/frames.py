"""The frames of every network connection: a big-endian u32 length, and that many bytes."""

from __future__ import annotations

import struct

from slurmpack import limits

LENGTH_BYTES = 4
HEAD_BYTES = 6
"""The length, and the u16 that starts every payload: a type number, or an RPC's version."""
unpack_head = struct.Struct(">IH").unpack_from

Buffer = bytes | bytearray


def framed(payload: bytes) -> bytes:
    return len(payload).to_bytes(LENGTH_BYTES, "big") + payload


def frame_size(data: Buffer, position: int = 0) -> int:
    """Of the frame that starts there, including its length."""
    return LENGTH_BYTES + int.from_bytes(data[position : position + LENGTH_BYTES], "big")


class FrameSplitter:
    """Cuts one direction of a connection into payloads. It expects no loss."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    @property
    def is_inside_frame(self) -> bool:
        return bool(self._buffer)

    def feed(self, data: bytes) -> list[bytes]:
        """The payloads that `data` completes. A length over the limit raises LimitError."""
        buffer = self._buffer
        payloads: list[bytes] = []
        buffer += data
        while len(buffer) >= LENGTH_BYTES:
            size = frame_size(buffer)
            if not payloads:  # The payloads before a bad length are delivered first.
                limits.MESSAGE_BYTES.check(size - LENGTH_BYTES)
            if size > len(buffer):
                break
            payloads.append(bytes(buffer[LENGTH_BYTES:size]))
            del buffer[:size]
        return payloads
