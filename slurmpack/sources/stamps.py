"""The time stamps of logs and dumps. One with no date is given none."""

from __future__ import annotations

import re
from datetime import datetime
from typing import Any, NamedTuple

_DAY = 86_400
_EARLIEST_EPOCH = 10**8
_STAMP = re.compile(
    r"(?:(\d{4}-\d\d-\d\d)[T ])?(\d\d):(\d\d):(\d\d)([.,]\d{1,9})?(Z|[-+]\d\d:?\d\d)?"
)


class Stamp(NamedTuple):
    seconds: float | None = None
    clock: str | None = None
    """`time_of_day` or `time_in_trace`, if the seconds are not since the epoch."""

    @property
    def keys(self) -> dict[str, Any] | None:
        """As in `Frame.keys`."""
        return {self.clock: None} if self.clock else None


class Stamps:
    """Parses one file's time stamps. Times of day count on past midnight, to stay in order."""

    def __init__(self) -> None:
        self._midnight = self._latest = 0.0

    def parse(self, text: str) -> Stamp:
        """From the first date and time in `text`, or from a bare number of seconds."""
        try:
            if found := _STAMP.search(text):
                return self._of_clock(*found.groups())
            seconds = float(text)
        except (ValueError, OverflowError, OSError):
            return Stamp()
        return Stamp(seconds, "time_in_trace" if seconds < _EARLIEST_EPOCH else None)

    def _of_clock(
        self, date: str | None, hour: str, minute: str, second: str, part: str, zone: str | None
    ) -> Stamp:
        fraction = float(f"0.{part[1:]}") if part else 0.0
        if date:
            # Without a zone, it is that of TZ.
            offset = "+00:00" if zone == "Z" else f"{zone[:3]}:{zone[-2:]}" if zone else ""
            moment = datetime.fromisoformat(f"{date}T{hour}:{minute}:{second}{offset}")
            return Stamp(round(moment.timestamp() + fraction, 6))
        seconds = int(hour) * 3600 + int(minute) * 60 + int(second) + fraction
        if self._midnight + seconds < self._latest - _DAY / 2:
            self._midnight += _DAY
        self._latest = self._midnight + seconds
        return Stamp(self._latest, "time_of_day")
