"""A whole frame, with where and when its bytes were seen."""

from __future__ import annotations

from bisect import bisect_right
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

FileOffset = tuple[str, int]
"""A file, and an offset in it."""
Piece = tuple[int, int, str, float | None]
"""Bytes that arrived together: their position in the stream, their offset, file and time."""

LOCAL, REMOTE = "local", "remote"
"""Endpoints for which a trace or a log shows no address: its own program, and any other."""

_DAY = 86_400
_position_of = itemgetter(0)


def piece_index(pieces: list[Piece], position: int) -> int:
    """Of the piece that holds this position of the stream."""
    return max(0, bisect_right(pieces, position, key=_position_of) - 1)


def place_in(pieces: list[Piece], position: int) -> FileOffset:
    start, offset, source, _ = pieces[piece_index(pieces, position)]
    return source, offset + position - start


@dataclass(slots=True)
class Frame:
    data: bytes
    """With its length prefix."""
    sender: str
    receiver: str
    position: int
    start: FileOffset
    pieces: list[Piece]
    time: float | None
    """When it was complete."""
    keys: dict[str, Any] | None = None
    """What a trace or a log adds to each of the frame's records, such as `pid`.

    The key `time_of_day` or `time_in_trace` says that `time` is of that kind, and has no date.
    """

    @property
    def route(self) -> str:
        return f"{self.sender} > {self.receiver}"

    @property
    def epoch_time(self) -> float | None:
        """None if `time` has no date, and is good only for differences."""
        is_undated = self.keys and ("time_of_day" in self.keys or "time_in_trace" in self.keys)
        return None if is_undated else self.time

    def add_keys_to(self, extra: dict[str, Any]) -> None:
        extra.update(self.keys or ())
        if self.time is not None and "time_of_day" in extra:
            extra["time_of_day"] = round(self.time % _DAY, 9)
        elif self.time is not None and "time_in_trace" in extra:
            extra["time_in_trace"] = self.time
        else:
            extra.pop("time_of_day", None)
            extra.pop("time_in_trace", None)

    def place(self, index: int) -> FileOffset:
        """Where `data[index]` lies."""
        return place_in(self.pieces, self.position + index) if index else self.start
