"""The sound rows of a state file. Rows have no length, so after damage every offset is tried."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator
from operator import attrgetter
from typing import Any, NamedTuple

from slurmpack.messages.behaviour import LOADS_ANY_BATCH_FLAG
from slurmpack.messages.catalog import codec_for
from slurmpack.messages.state_changes import MOST_LAUNCHES
from slurmpack.protocol.state import Header, has_one_row
from slurmpack.rescue.state.jobs import summary_of
from slurmpack.sources.state.sense import why_senseless

_KEYS = {
    "job_state": "key", "node_state": "name", "part_state": "name", "resv_state": "name",
    "trigger_state": "trig_id", "assoc_mgr_state": "msg_type", "last_tres": "id",
    "assoc_usage": "id", "qos_usage": "id",
}  # fmt: skip
_HAVE_LONG_ROWS = ("job_state", "node_state", "part_state", "resv_state")
"""In other files, the end of one row and the start of the next can imitate a row."""
_HEAD_BYTES = 32
"""Every row has two zero bytes in a row within so many of its start, and not only zeros."""
_NOT_ZERO = re.compile(rb"[^\0]")
_WINDOW_BYTES = 1 << 15
SENSELESS = "a row that "
"""How the reason begins for a gap that decodes."""


class Row(NamedTuple):
    data: bytes
    """The whole file."""
    start: int
    end: int
    facts: Any
    """The decoded row. For a job, only its `Job`, since there may be a million."""
    key: Hashable
    """What names the row. None if it needn't be the only one of its name."""

    @property
    def raw(self) -> bytes:
        return self.data[self.start : self.end]


class Gap(NamedTuple):
    start: int
    end: int
    reason: str


Piece = Row | Gap


class Scanner:
    def __init__(self, data: bytes, header: Header) -> None:
        self._data, self._header, self._type = data, header, header.type
        self._codec = codec_for(header.type, header.release)
        self._key_of = attrgetter(_KEYS[header.type]) if header.type in _KEYS else lambda _: ""

    def pieces(self, position: int) -> list[Piece]:
        """The file from `position` on, in order."""
        data, pieces = self._data, list[Piece]()
        if has_one_row(self._type):
            only = self._row_at(data, position, 0)
            is_whole = only and only.end == len(data) and _NOT_ZERO.search(data)
            return [only if only and is_whole else self._gap(position, len(data))]
        while position < len(data):
            if not (row := self._row_at(data, position, 0)):
                # A row that has lost bytes may have made up for them with the next one's.
                last = pieces[-1] if pieces and self._type in _HAVE_LONG_ROWS else None
                row = self._next_row((last.start if last else position) + 1)
                resumes = row.start if row else len(data)
                if isinstance(last, Row) and (resumes < position - _HEAD_BYTES or _is_cut(last)):
                    position = pieces.pop().start
                if position < resumes:
                    pieces.append(self._gap(position, resumes))
            if not row:
                break
            pieces.append(row)
            position = row.end
        return pieces

    def _row_at(self, window: bytes, start: int, window_start: int) -> Row | None:
        if not (found := self._codec.attempt_from(window, start - window_start)):
            return None
        body, end = found
        if self._fault_of(body):
            return None
        facts = summary_of(body) if self._type == "job_state" else body
        return Row(self._data, start, window_start + end, facts, self._key_of(facts))

    def _fault_of(self, row: Any) -> str | None:
        is_limited = self._type == "job_state" and self._header.release < LOADS_ANY_BATCH_FLAG
        if is_limited and row.batch_flag > MOST_LAUNCHES:
            return f"has batch_flag {row.batch_flag}"
        if self._type in _KEYS and self._type != "job_state":
            names = (self._key_of(row), getattr(row, "type", 1), getattr(row, "has_known_type", 1))
            if not all(names):
                return "names nothing"
        return why_senseless(self._type, row, self._header)

    def _is_confirmed(self, row: Row) -> bool:
        """Garbage can imitate a short row, but hardly two that follow each other."""
        is_last = row.end == len(self._data)
        return self._type == "job_state" or is_last or bool(self._row_at(self._data, row.end, 0))

    def _next_row(self, start: int) -> Row | None:
        """Garbage states huge lengths, which are slow to follow, so small rows are sought first."""
        small, end = None, len(self._data)
        for block in range(start, end, _WINDOW_BYTES):
            if small := self._first_row(block, block + _WINDOW_BYTES, block + 2 * _WINDOW_BYTES):
                end = small.start
                break
        return self._first_row(start, end - _WINDOW_BYTES, end + _HEAD_BYTES) or small

    def _first_row(self, first: int, last: int, end: int) -> Row | None:
        """The first that starts from `first` up to `last`, and ends by `end`."""
        window = self._data[first:end] if first < last else b""
        rows = (self._row_at(window, first + at, first) for at in _starts_in(window, last - first))
        return next((row for row in rows if row and self._is_confirmed(row)), None)

    def _gap(self, start: int, end: int) -> Gap:
        data = self._data[start:end]
        if found := self._codec.attempt_from(data, 0):
            reason = self._fault_of(found[0])
            if reason and any(data[:_HEAD_BYTES]):
                return Gap(start, end, SENSELESS + reason)
        return Gap(start, end, "bytes that are no whole row" if _NOT_ZERO.search(data) else "zeros")


def _starts_in(data: bytes, last: int) -> Iterator[int]:
    """The offsets before `last` at which a row could start."""
    position = 0
    while position < last:
        zeros, other = data.find(b"\0\0", position), _NOT_ZERO.search(data, position)
        if zeros < 0 or not other:
            return
        position = max(position, zeros - _HEAD_BYTES, other.start() - _HEAD_BYTES)
        yield from range(position, min(position + _HEAD_BYTES, last))
        position += _HEAD_BYTES


def _is_cut(row: Row) -> bool:
    """For the row before a gap. Zeros fit a job's last fields, in which Slurm saves its TRES."""
    return not getattr(row.facts, "has_tres", True)
