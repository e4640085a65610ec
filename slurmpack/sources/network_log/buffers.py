"""From a log's lines to whole buffers, though several threads write their rows at once."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from slurmpack import limits
from slurmpack.sources.stamps import Stamp, Stamps
from slurmpack.sources.unwrap.hexdump import pasted_text

_MARK = "NET_RAW: "
_ROW = re.compile(r"(.{1,300}?)\s+\[(\d{1,10})/(\d{1,10})\]\s+0x((?:[\da-fA-F]{2}\b ?){1,16})")
# A host and a process from syslog or the journal, or a thread with LogTimeFormat=thread_id.
_WRITER = re.compile(r"\S+ [\w.-]+\[\d+\](?=:)|0x[\da-f]+(?=\])")
_JOURNAL_TIME = re.compile(r'"__REALTIME_TIMESTAMP" ?: ?"(\d{1,13})(\d{6})"')
_EPOCH = re.compile(r"\[?\s*(\d{1,10}\.\d{6})\b")
# A thread logs its rows in one go, so a buffer that gets none for this long never will.
_PATIENCE_SECONDS, _PATIENCE_ROWS = 3.0, 20_000


@dataclass(slots=True, eq=False)
class LoggedBuffer:
    writer: str
    label: str
    size: int
    offset: int
    stamp: Stamp
    data: bytearray = field(default_factory=bytearray)
    """Fewer than `size` bytes if rows are missing."""
    is_doubtful: bool = False
    """Whether some of its rows may be another buffer's."""
    latest: tuple[int, float] = (0, 0.0)
    """The number and the time of its latest row."""

    @property
    def thread(self) -> str | None:
        last_word = self.writer.rpartition(" ")[2]
        return last_word if last_word.startswith("0x") else None

    @property
    def is_whole(self) -> bool:
        return len(self.data) >= self.size


_Slot = tuple[str, str, int, int]
"""All that a row says of its buffer: the writer, the label, the size, and the row's position."""


class BufferReader:
    def __init__(self) -> None:
        self.rows = self.stray_rows = 0
        """A stray row is one whose buffer began before the log, or lacks an earlier row."""
        self._stamps = Stamps()
        self._begun: deque[LoggedBuffer] = deque()
        self._waiting: dict[_Slot, deque[LoggedBuffer]] = {}
        self._contested: dict[_Slot, tuple[LoggedBuffer, bytes]] = {}
        """The buffer that took the latest row for which others were waiting too, and that row."""
        self._prefix, self._writer, self._stamp = "", "", Stamp()

    def buffers(self, lines: Iterable[tuple[int, bytes]]) -> Iterator[LoggedBuffer]:
        """In the order of their first rows."""
        mark, begun = _MARK.encode(), self._begun
        for offset, line in lines:
            if mark in line:
                self._take(offset, pasted_text(line))
                while begun and (begun[0].is_whole or self._is_abandoned(begun[0])):
                    yield self._finished()
        while begun:
            yield self._finished()

    def _take(self, offset: int, line: str) -> None:
        prefix, _, rest = line.partition(_MARK)
        if not (row := _ROW.match(rest)):
            return
        if prefix != self._prefix or line.startswith("{"):
            self._read_prefix(prefix, line)
        self.rows += 1
        label, position, size, data = row[1], int(row[2]), int(row[3]), bytes.fromhex(row[4])
        buffer = self._continued_by((self._writer, label, size, position), data)
        if not position and size <= limits.MESSAGE_BYTES.value:
            buffer = LoggedBuffer(self._writer, label, size, offset, self._stamp)
            self._begun.append(buffer)
        if not buffer:
            self.stray_rows += 1
            return
        buffer.data += data[: size - position]
        buffer.latest = self.rows, self._stamp.seconds or 0
        if not buffer.is_whole:
            self._waiting.setdefault(_slot_of(buffer), deque()).append(buffer)

    def _read_prefix(self, prefix: str, line: str) -> None:
        self._prefix = prefix
        if in_json := _JOURNAL_TIME.search(line):
            self._writer, self._stamp = "", self._stamps.parse(".".join(in_json.groups()))
            return
        self._writer = " ".join(_WRITER.findall(prefix[:300]))
        # Where syslog and Slurm have both stamped the line, Slurm's is the better one.
        own = re.search(r"\[\d{4}-\d\d-\d\dT[^]]+", prefix) or _EPOCH.match(prefix)
        self._stamp = self._stamps.parse(own[own.lastindex or 0] if own else prefix)

    def _continued_by(self, slot: _Slot, data: bytes) -> LoggedBuffer | None:
        """Of several buffers that the row fits, the one that has waited longest."""
        if not (waiting := self._waiting.get(slot)):
            return None
        buffer = waiting.popleft()
        rival, rivals_row = self._contested.pop(slot, (None, data))
        if rival and rivals_row != data and rival.data[: len(buffer.data)] != buffer.data:
            rival.is_doubtful = buffer.is_doubtful = True
        if waiting:
            self._contested[slot] = buffer, data
            # A last row lets the buffer go before the rival's row can show that they were alike.
            is_last = len(buffer.data) + len(data) >= buffer.size
            buffer.is_doubtful |= is_last and waiting[0].data != buffer.data
        else:
            del self._waiting[slot]
        return buffer

    def _is_abandoned(self, buffer: LoggedBuffer) -> bool:
        row, seconds = buffer.latest
        is_late = abs((self._stamp.seconds or 0) - seconds) > _PATIENCE_SECONDS
        return is_late or self.rows - row > _PATIENCE_ROWS

    def _finished(self) -> LoggedBuffer:
        buffer = self._begun.popleft()
        if not buffer.is_whole:
            slot = _slot_of(buffer)
            self._waiting[slot].remove(buffer)
            if not self._waiting[slot]:
                del self._waiting[slot]
                self._contested.pop(slot, None)
        return buffer


def _slot_of(buffer: LoggedBuffer) -> _Slot:
    return buffer.writer, buffer.label, buffer.size, len(buffer.data)
