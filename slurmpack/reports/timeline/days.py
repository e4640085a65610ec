"""Dates for traces that have only times of day."""

from __future__ import annotations

from datetime import date, datetime, time, timedelta

DAY = 86_400
TimeRange = tuple[float, float]


def parse_date(text: str) -> date:
    try:
        day = date.fromisoformat(text)
    except ValueError:
        day = date.min
    if not 1970 < day.year < 3000:
        raise ValueError(f"{text!r} is not a date such as 2026-03-01")
    return day


def unwrapped(time_of_day: float, latest: float | None) -> float:
    """Seconds since the midnight before the trace began. `latest` is that of an earlier line."""
    days = 0 if latest is None else round((latest - time_of_day) / DAY)
    return time_of_day + days * DAY


def midnight(day: date, trace: TimeRange) -> float:
    """The epoch time to add to the trace's times, with the clocks as they stood at its start."""
    start = datetime.combine(day, time()) + timedelta(seconds=trace[0])
    return round(start.timestamp() - trace[0])


def likely_day(trace: TimeRange, others: TimeRange) -> date | None:
    """The day that puts the trace nearest to the other input. None if two days would fit."""
    if others[1] - others[0] + trace[1] - trace[0] >= DAY or not DAY < others[0] < 1 << 34:
        return None
    middle = date.fromtimestamp(sum(others) / 2)
    days = (middle + timedelta(days) for days in (-1, 0, 1))
    return min(days, key=lambda day: abs(2 * midnight(day, trace) + sum(trace) - sum(others)))
