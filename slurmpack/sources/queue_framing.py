"""The framing of `dbd.messages`: a host-order size, the payload, and a host-order magic number."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from slurmpack import limits
from slurmpack.sources.stream import Input
from slurmpack.wire.addresses import ByteOrder

MAGIC: dict[ByteOrder, bytes] = {"little": b"\x19\x32\xad\xde", "big": b"\xde\xad\x32\x19"}
FRAMING_BYTES = 8

_VERSION = re.compile(rb"\0\0\0[\x05-\x0e]VER([0-9]{1,10})\0")
# The first bytes of a payload: a dbd type number, a version, or anything after a magic number.
_LIKELY_PAYLOAD = re.compile(
    rb"\x05[\x78-\xff]|\0\0\0[\x05-\x0e]VER|(?<=(?:%s|%s)....)" % tuple(MAGIC.values()), re.S
)
_HINT_BYTES = 7
_GAP_HEAD_BYTES = 1 << 16


class Frame(NamedTuple):
    offset: int
    payload: bytes
    byte_order: ByteOrder


class Gap(NamedTuple):
    """Bytes that are no whole record."""

    offset: int
    size: int
    head: bytes
    """Its first bytes."""
    byte_order: ByteOrder
    is_last: bool


def framed(payload: bytes, byte_order: ByteOrder) -> bytes:
    return len(payload).to_bytes(4, byte_order) + payload + MAGIC[byte_order]


def version_payload(protocol_version: int) -> bytes:
    text = b"VER%d\0" % protocol_version
    return len(text).to_bytes(4, "big") + text


def version_in(payload: bytes) -> int | None:
    match = _VERSION.fullmatch(payload)
    return int(match[1]) if match and payload[3] == len(payload) - 4 else None


class FrameScanner:
    """Yields every whole record, and what lies between them.

    `decodes` says whether a payload is a sound message. It settles what the framing can't:
    whether a size that lands on a magic number does so by chance.
    """

    def __init__(self, source: Input, decodes: Callable[[bytes], bool]) -> None:
        self._source, self._decodes = source, decodes
        self._buffer = bytearray()
        self._offset = source.position
        self._largest = limits.MESSAGE_BYTES.value
        self._order: ByteOrder = "big" if source.peek(2) == b"\0\0" else "little"
        self._is_rejected = False

    def __iter__(self) -> Iterator[Frame | Gap]:
        while self._holds(1):
            if frame := self._frame_at(0):
                self._order, self._is_rejected = frame.byte_order, False
                yield frame
                if not self._is_rejected:
                    self._drop(len(frame.payload) + FRAMING_BYTES)
                    continue
            yield self._skip_to_next_record()

    def reject_if_false(self, frame: Frame) -> bool:
        """For the frame just yielded, if it doesn't decode: is another record inside it?

        A damaged size, or that of a cut-off record, can land on a later record's magic number.
        If so, the scan goes on with a gap from the frame's start.
        """
        self._is_rejected = self._next_record(1, len(frame.payload)) is not None
        return self._is_rejected

    def _holds(self, size: int) -> bool:
        while len(self._buffer) < size and (chunk := self._source.read_some()):
            self._buffer += chunk
        return len(self._buffer) >= size

    def _drop(self, size: int) -> None:
        del self._buffer[:size]
        self._offset += size

    def _frame_at(self, start: int) -> Frame | None:
        buffer = self._buffer
        self._holds(start + 4)
        for order in (self._order, "big" if self._order == "little" else "little"):
            size = int.from_bytes(buffer[start : start + 4], order)
            end = start + 4 + size
            fits = 2 <= size <= self._largest and self._holds(end + 4)
            if fits and buffer[end : end + 4] == MAGIC[order]:
                return Frame(self._offset + start, bytes(buffer[start + 4 : end]), order)
        return None

    def _next_record(self, first: int, last: int) -> int | None:
        """The first start of a believable record, from `first` to `last` in the buffer."""
        window = bytes(self._buffer[: last + 4 + _HINT_BYTES])
        for hint in _LIKELY_PAYLOAD.finditer(window, first + 4):
            start = hint.start() - 4
            if start <= last and (frame := self._frame_at(start)):
                follows_magic = window[max(0, start - 4) : start] == MAGIC[frame.byte_order]
                if follows_magic or version_in(frame.payload) or self._decodes(frame.payload):
                    return start
        return None

    def _skip_to_next_record(self) -> Gap:
        offset, first = self._offset, 1
        self._holds(_GAP_HEAD_BYTES)
        head = bytes(self._buffer[:_GAP_HEAD_BYTES])
        stride = 1 << 10
        while True:
            has_more = self._holds(stride + 4 + _HINT_BYTES)
            start = self._next_record(first, stride)
            if start is not None or not has_more:
                break
            # The four bytes kept may be the magic number before a record.
            self._drop(stride - 4)
            first, stride = 4, min(2 * stride, _GAP_HEAD_BYTES)
        self._drop(len(self._buffer) if start is None else start)
        size = self._offset - offset
        return Gap(offset, size, head[:size], self._order, is_last=start is None)
