"""Finds the records of a `dbd.messages` that may be damaged, and the gaps between them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from heapq import merge
from itertools import chain, islice
from typing import NamedTuple

from slurmpack import limits
from slurmpack.protocol.payloads import DBD_NUMBERS, TYPE_BYTES
from slurmpack.protocol.queue import (
    ANY_SIZE,
    FRAMING_BYTES,
    LONGEST_VERSION_PAYLOAD,
    MAGIC,
    VERSION_MARK,
    payload_at,
    payload_size,
    version_in,
)
from slurmpack.sources.stream import Input
from slurmpack.wire.nodes import ByteOrder

_ORDERS: dict[ByteOrder, tuple[ByteOrder, ...]] = {
    "little": ("little", "big"),
    "big": ("big", "little"),
}
_TYPE_NUMBER = re.compile(rb"\x%02x[\x%02x-\xff]" % divmod(DBD_NUMBERS.start, 256))
_VERSION_MARK = re.compile(VERSION_MARK + rb"[0-9]")
# How far into a record its type number or its version mark can lie.
_HINT_BYTES = 12
# A search ignores tiny messages, since almost any bytes decode as one.
_SMALLEST_FOUND_PAYLOAD = 6
_LARGE_PAYLOAD = 1 << 16
_GAP_HEAD_BYTES = 1 << 16
_CONVINCING_RUN = 4


@dataclass(slots=True)
class QueueFrame:
    offset: int
    payload: bytes
    byte_order: ByteOrder

    @property
    def size(self) -> int:
        return len(self.payload) + FRAMING_BYTES


class Gap(NamedTuple):
    """Bytes that are no whole record."""

    offset: int
    size: int
    head: bytes
    """Its first bytes."""
    byte_order: ByteOrder
    is_last: bool
    false_size: int | None = None
    """Set if its damaged size points at a later record's magic number: the bytes up to there."""


def is_meant_as_version(frame: QueueFrame) -> bool:
    """For a frame that is no sound message: whether it is a version record, or was one."""
    is_short = len(frame.payload) <= LONGEST_VERSION_PAYLOAD
    return is_short and (not frame.offset or VERSION_MARK in frame.payload)


class FrameScanner:
    """Yields every whole record, and what lies between them.

    `decodes` says whether a payload is a sound message. It settles what the framing can't:
    whether a size that lands on a magic number does so by chance. `on_skipped` gets the
    bytes of each gap, piece by piece, before the gap is yielded.
    """

    def __init__(
        self,
        source: Input,
        decodes: Callable[[bytes], bool],
        on_skipped: Callable[[bytes], object] | None = None,
        byte_order: ByteOrder | None = None,
    ) -> None:
        self._source, self._decodes, self._on_skipped = source, decodes, on_skipped
        self._buffer = bytearray()
        self._offset = source.position
        self._largest = limits.MESSAGE_BYTES.value
        self._order: ByteOrder = byte_order or ("big" if source.peek(2) == b"\0\0" else "little")
        self._is_rejected = False
        self._no_boundary_before = 0
        self._wasted_bytes = 0

    def __iter__(self) -> Iterator[QueueFrame | Gap]:
        buffer, usual_size = self._buffer, min(_LARGE_PAYLOAD, self._largest)
        frame: QueueFrame | None
        while buffer or self._holds(1):
            # Nearly every record is small, already read, and in the last one's byte order.
            payload = payload_at(buffer, 0, self._order, usual_size)
            if payload and len(payload) >= TYPE_BYTES:
                frame = QueueFrame(self._offset, payload, self._order)
            else:
                frame = self._frame_at(0)
            if frame and not self._is_spliced(frame):
                self._order, self._is_rejected = frame.byte_order, False
                yield frame
                if not self._is_rejected:
                    self._drop(len(frame.payload) + FRAMING_BYTES)
                    continue
            yield self._skip_to_next_record(frame)

    def reject_if_false(self, frame: QueueFrame) -> bool:
        """For the frame just yielded, if it doesn't decode: is another record inside it?

        A damaged size, or that of a cut-off record, can land on a later record's magic number.
        If so, the scan goes on with a gap from the frame's start.
        """
        self._is_rejected = next(self._records_from(1, frame.size - 4), None) is not None
        return self._is_rejected

    def ahead(self, most: int, *, wait: bool) -> bytes:
        """The bytes from the frame just yielded on. Without `wait`, only those already read."""
        if wait:
            self._holds(most)
        return bytes(self._buffer[:most])

    def _holds(self, size: int) -> bool:
        while len(self._buffer) < size and (chunk := self._source.read_some()):
            self._buffer += chunk
        return len(self._buffer) >= size

    def _drop(self, size: int) -> None:
        del self._buffer[:size]
        self._offset += size

    def _frame_at(self, start: int, most: int = ANY_SIZE) -> QueueFrame | None:
        buffer = self._buffer
        self._holds(start + 4)
        for order in _ORDERS[self._order]:
            size = payload_size(buffer, start, order)
            end = start + 4 + size
            if not TYPE_BYTES <= size <= most or size > self._largest:
                continue
            if size > _LARGE_PAYLOAD and not self._may_be_large(start, end):
                continue
            if self._holds(end + 4) and (payload := payload_at(buffer, start, order)):
                return QueueFrame(self._offset + start, payload, order)
        return None

    def _may_be_large(self, start: int, end: int) -> bool:
        """Whether a large stated size is plausible. A sound record before `end` proves it wrong.

        Stopping at that record saves reading far ahead for a damaged size.
        """
        if self._wasted_bytes > 4 * (self._offset + self._largest):
            return False  # Input full of large false records must not take quadratic time.
        magic = MAGIC[self._order]
        position = max(start + 4, self._no_boundary_before - self._offset)
        while position < end and self._holds(position + 4):
            found = self._buffer.find(magic, position, end)
            if found < 0:
                position = max(position + 1, min(end, len(self._buffer)) - 3)
            elif (after := self._frame_at(found + 4, _LARGE_PAYLOAD)) and self._is_sound(after):
                self._no_boundary_before = self._offset + found
                return False
            else:
                position = found + 1
        self._no_boundary_before = self._offset + position
        return True

    def _is_sound(self, frame: QueueFrame) -> bool:
        payload = frame.payload
        if len(payload) >= _SMALLEST_FOUND_PAYLOAD and (
            version_in(payload) is not None or self._decodes(payload)
        ):
            return True
        self._count_as_wasted(frame)
        return False

    def _count_as_wasted(self, frame: QueueFrame) -> None:
        if len(frame.payload) > _LARGE_PAYLOAD:
            self._wasted_bytes += len(frame.payload)

    def _is_spliced(self, frame: QueueFrame) -> bool:
        """Whether it is a cut-off record whose size happens to end on a later record's magic.

        Such a mixture can even decode. It differs from a record that quotes another in a string,
        because the quoted one ends before the record around it does.
        """
        payload = frame.payload
        if not _TYPE_NUMBER.search(payload, 1) and VERSION_MARK not in payload[-16:]:
            return False
        size = frame.size
        # Chance bytes often state a large size, which is slow to rule out by reading ahead.
        after = payload_at(self._buffer, size, frame.byte_order, _LARGE_PAYLOAD) or b""
        is_followed = self._is_sound(QueueFrame(frame.offset + size, after, frame.byte_order))
        most = max(size, _LARGE_PAYLOAD) if is_followed else ANY_SIZE
        inside = self._frames_from(1, len(payload) + 4, most)
        sharing = (inner for inner in inside if inner.offset + inner.size >= frame.offset + size)
        # A frame that doesn't decode is left to `reject_if_false`, which needs less evidence.
        if (first := next(sharing, None)) is None or not self._is_sound(frame):
            return False
        return any(map(self._is_sound, chain([first], sharing)))

    def _frames_from(self, first: int, until: int, most: int = ANY_SIZE) -> Iterator[QueueFrame]:
        """The candidates for records that start between two positions of the buffer."""
        window = bytes(self._buffer[: until + _HINT_BYTES])
        starts: Iterable[int] = (
            hint.start() - 4 for hint in _TYPE_NUMBER.finditer(window, first + 4)
        )
        if VERSION_MARK in window:
            versions = (hint.start() - 8 for hint in _VERSION_MARK.finditer(window, first + 8))
            starts = merge(starts, versions)
        for start in starts:
            if start < until and (frame := self._frame_at(start, most)):
                yield frame

    def _records_from(self, first: int, until: int) -> Iterator[QueueFrame]:
        return filter(self._is_sound, self._frames_from(first, until))

    def _is_quoted(self, frame: QueueFrame, gap_offset: int, head: bytes) -> bool:
        """Whether the frame is only data, such as a job's script, inside the damaged record.

        `head` starts with that record. It counts if its body decodes with the frame inside it.
        """
        start = frame.offset - self._offset
        for _ in range(_CONVINCING_RUN):
            if not (following := self._frame_at(start, _LARGE_PAYLOAD)):
                break
            start += following.size
        else:
            return False
        passed = self._offset - gap_offset
        run_end, stated_end = passed + start, 4 + payload_size(head, 0, self._order)
        magics = re.compile(re.escape(MAGIC[self._order])).finditer(head, run_end)
        ends = [m.start() for m in islice(magics, _CONVINCING_RUN) if m.start() != stated_end]
        # Either its size or its magic number is damaged. If the latter, a record follows.
        after = stated_end + 4
        lacks_magic = run_end < stated_end and head[stated_end:after] not in (
            b"",
            MAGIC[self._order],
        )
        if lacks_magic and (after == len(head) or self._frame_at(after - passed, _LARGE_PAYLOAD)):
            ends.append(stated_end)
        return any(self._decodes(head[4:end]) for end in ends)

    def _skip_to_next_record(self, false_frame: QueueFrame | None) -> Gap:
        offset, first, stride = self._offset, 1, 1 << 10
        if false_frame:
            self._count_as_wasted(false_frame)
        self._holds(_GAP_HEAD_BYTES)
        head = bytes(self._buffer[:_GAP_HEAD_BYTES])
        while True:
            has_more = self._holds(stride + _HINT_BYTES)
            candidates = self._records_from(first, stride if has_more else len(self._buffer))
            found = next((f for f in candidates if not self._is_quoted(f, offset, head)), None)
            if found or not has_more:
                break
            self._skip(stride)
            first, stride = 0, min(2 * stride, _GAP_HEAD_BYTES)
        self._skip(found.offset - self._offset if found else len(self._buffer))
        if found and not offset:
            self._order = found.byte_order
        size = self._offset - offset
        false_size = false_frame.size if false_frame else None
        return Gap(offset, size, head[:size], self._order, not found, false_size)

    def _skip(self, size: int) -> None:
        if self._on_skipped:
            self._on_skipped(bytes(self._buffer[:size]))
        self._drop(size)
