"""Times as people type them: Slurm's spellings, ISO 8601 and epoch seconds."""

from __future__ import annotations

import re
import time
from datetime import date, datetime, timedelta

_UNITS = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86400, "weeks": 604800}
_NAMED_HOURS = {"midnight": 0, "elevenses": 11, "noon": 12, "fika": 15, "teatime": 16}
_NAMED_DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1}
_DATES = (
    r"(?P<year>\d{4})-(?P<month>\d\d?)-(?P<day>\d\d?)",
    r"(?P<month>\d\d?)[/.](?P<day>\d\d?)(?:[/.](?P<year>\d{4}|\d\d))?",
    r"(?P<month>\d\d)(?P<day>\d\d)(?P<year>\d\d)?(?![\d:])",
)
_CLOCK = r"(\d\d?)(?::(\d\d)(?::(\d\d)(\.\d+)?)?)?\s*(am|pm)?\s*(z|utc|[-+]\d\d:?\d\d)?"
_CLOCK_THEN_DATE = r"([a-z]+|[\d:]+(?:\s*[ap]m)?)[\s-]+(.+)"


def parse_time(text: str, now: float | None = None) -> float:
    """Epoch seconds. As in sacct: local time, today, and the last year in which the month began."""
    try:
        return _parse(text.strip().lower(), int(time.time()) if now is None else now)
    except (ValueError, OverflowError, OSError):
        raise ValueError(
            f"{text!r} is not a time; try 2026-03-01, 2026-03-01T14:30, 14:30, now-2hours "
            "or epoch seconds"
        ) from None


def _parse(text: str, now: float) -> float:
    if match := re.fullmatch(r"(?:@|uts|(?=\d{9}))(\d+(?:\.\d+)?)|(0)", text):
        return float(match[1] or match[2])
    if match := re.fullmatch(r"now(?:\s*([-+])\s*(\d+)\s*([a-z]*))?", text):
        units = [size for name, size in _UNITS.items() if name.startswith(match[3] or "s")]
        (unit,) = units
        return now + int(match[1] + match[2] if match[1] else 0) * unit
    today = date.fromtimestamp(now)
    day, rest = _split_date(text, today)
    if not day and (match := re.fullmatch(_CLOCK_THEN_DATE, text)):
        later_day, after = _split_date(match[2], today)
        day, rest = (later_day, match[1]) if later_day and not after else (None, text)
    if not rest and not day:
        raise ValueError
    return _on_day(day or today, rest or "midnight")


def _split_date(text: str, today: date) -> tuple[date | None, str]:
    for name, days in _NAMED_DAYS.items():
        if text.startswith(name):
            return today + timedelta(days=days), text.removeprefix(name).lstrip(" -")
    for spelling in _DATES:
        if match := re.match(spelling + r"(?:$|[t\s-]\s*)", text):
            month = int(match["month"])
            year = int(match["year"] or today.year - (month > today.month))
            day = date(year + 2000 * (year < 100), month, int(match["day"]))
            return day, text[match.end() :]
    return None, text


def _on_day(day: date, clock: str) -> float:
    match = re.fullmatch(_CLOCK, f"{_NAMED_HOURS[clock]}:00" if clock in _NAMED_HOURS else clock)
    if not match or not (match[2] or match[5]):
        raise ValueError
    hour, minute, second = (int(part or 0) for part in match.groups()[:3])
    if match[5]:
        if not 1 <= hour <= 12:
            raise ValueError
        hour = hour % 12 + 12 * (match[5] == "pm")
    zone = match[6] and datetime.strptime(re.sub("z|utc", "Z", match[6]), "%z").tzinfo
    moment = datetime(day.year, day.month, day.day, hour, minute, second, tzinfo=zone or None)
    return moment.timestamp() + float(match[4] or 0)
