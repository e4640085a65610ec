"""Years, quarters, months, weeks and days in the zone of TZ."""

from __future__ import annotations

from bisect import bisect_right
from datetime import date, datetime, timedelta
from typing import NamedTuple

UNITS = ("year", "quarter", "month", "week", "day")
_MONTHS = {"year": 12, "quarter": 3, "month": 1}


class Period(NamedTuple):
    start: int
    end: int
    """The start of the next."""
    label: str
    """`2026`, `2026-Q3`, `2026-09`, `2026-W40` or `2026-09-30`. Labels sort as their periods do."""


class Calendar:
    def __init__(self, unit: str) -> None:
        self._unit = unit
        # The periods met so far, in order. Working one out costs more than the rest of a job.
        self._starts: list[int] = []
        self._periods: list[Period] = []

    def period_at(self, time: int) -> Period:
        place = bisect_right(self._starts, time)
        if place and time < (period := self._periods[place - 1]).end:
            return period
        day = date.fromtimestamp(time)
        # Where clocks go back across midnight, a time can read as the day before its period.
        while (period := self._period_of(day)).end <= time:
            day += timedelta(days=1)
        self._starts.insert(place, period.start)
        self._periods.insert(place, period)
        return period

    def periods(self, start: int, end: int) -> list[Period]:
        """The periods that hold any second from `start` up to `end`; always that of `start`."""
        found = [self.period_at(start)]
        while (following := found[-1].end) < end:
            found.append(self.period_at(following))
        return found

    def _period_of(self, day: date) -> Period:
        if months := _MONTHS.get(self._unit):
            number = (day.month - 1) // months
            first = date(day.year, number * months + 1, 1)
            after = (first + timedelta(days=31 * months)).replace(day=1)
            label = f"{first:%Y}" + {12: "", 3: f"-Q{number + 1}", 1: f"-{first:%m}"}[months]
        elif self._unit == "week":
            year, week, weekday = day.isocalendar()
            first = day - timedelta(days=weekday - 1)
            after, label = first + timedelta(days=7), f"{year}-W{week:02}"
        else:
            first, after, label = day, day + timedelta(days=1), day.isoformat()
        return Period(_midnight(first), _midnight(after), label)


def _midnight(day: date) -> int:
    return int(datetime(day.year, day.month, day.day).timestamp())
