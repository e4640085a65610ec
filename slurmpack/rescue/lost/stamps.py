"""The time and the message of a line that slurmctld, syslog or the journal wrote."""

from __future__ import annotations

import re
import time
from datetime import datetime, timezone

import orjson

from slurmpack.rescue.lost.clock import DAY, Readings, readings

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_STAMP = (
    r"(?:(?P<minute>(?:\d{4}-\d\d-\d\d[T ]|[A-Z][a-z][a-z] [ \d]?\d )\d\d:\d\d):(?P<second>\d\d)"
    r"(?:[.,]\d+)?(?P<zone>Z|[-+]\d\d:?\d\d| UTC)?|(?P<epoch>\d{10})\.\d+)"
)
# LogTimeFormat=thread_id has more in the brackets.
_OWN = re.compile(rf"\s*\[{_STAMP}[^\]]*\] (?:slurmctld: )?", re.ASCII)
# The journal also gets what slurmctld prints, with a prefix or a second time.
_SYSLOG = re.compile(
    rf"\s*(?:<\d+>(?:1 )?)?(?:[A-Z][a-z][a-z] (?=\d{{4}}-))?{_STAMP}(?: [A-Z]{{3,5}}| [-+]\d+)? "
    r"(?:\S+ )??(?P<program>[\w./-]+)(?:(?:\[\d+\])?:| (?:\d+|-) \S+ (?:-|\[.*?\])) +"
    r"(?:slurmctld: |\[[^\]]*\] )*",
    re.ASCII,
)
_WITHOUT_TIME = re.compile(r"\[\d+\] ")


def is_log_line(line: str) -> bool:
    return bool(_OWN.match(line) or _SYSLOG.match(line) or _journal_entry(line))


def has_only_processor_time(line: str) -> bool:
    """As with LogTimeFormat=clock."""
    return bool(_WITHOUT_TIME.match(line))


class Stamps:
    """Parses one log's time stamps. A date with no year is put as near to `around` as can be."""

    def __init__(self, around: int) -> None:
        self._latest = min(around + 183 * DAY, max(around, int(time.time())) + DAY)
        self._minute: tuple[str, str | None] = ("", None)
        self._readings: Readings = ()

    def split(self, line: str) -> tuple[Readings, str]:
        """A line with no time is all message. Another program's line has an empty one."""
        if found := _OWN.match(line):
            message = line[found.end() :]
        elif found := _SYSLOG.match(line):
            message = line[found.end() :] if found["program"].endswith("slurmctld") else ""
        else:
            return _journal_entry(line) or ((), line)
        minute, second, zone, epoch = found.group("minute", "second", "zone", "epoch")
        if epoch:
            return (int(epoch),), message
        if (minute, zone) != self._minute:
            self._minute, self._readings = (minute, zone), self._of_minute(minute, zone)
        if len(self._readings) == 1:
            return (self._readings[0] + int(second),), message
        return tuple(start + int(second) for start in self._readings), message

    def _of_minute(self, text: str, zone: str | None) -> Readings:
        latest_year = time.localtime(self._latest).tm_year
        for year in (latest_year, latest_year - 1):
            try:
                moment = datetime.fromisoformat(text) if text[0].isdigit() else _in_year(text, year)
                if zone:
                    is_utc = zone in ("Z", " UTC")
                    offset = timezone.utc if is_utc else datetime.strptime(zone, "%z").tzinfo
                    moment = moment.replace(tzinfo=offset)
                times = readings(moment)
            except (ValueError, OverflowError):
                continue
            if text[0].isdigit() or times[0] <= self._latest:
                return times
        return ()


def _in_year(text: str, year: int) -> datetime:
    month, day, hour, minute = text.replace(":", " ").split()
    return datetime(year, _MONTHS.index(month.lower()) + 1, int(day), int(hour), int(minute))


def _journal_entry(line: str) -> tuple[Readings, str] | None:
    """From `journalctl -o json`."""
    if not line.startswith("{"):
        return None
    try:
        entry = orjson.loads(line)
        seconds = int(entry["__REALTIME_TIMESTAMP"]) // 1_000_000
    except (ValueError, KeyError, TypeError):
        return None
    message = entry.get("MESSAGE") if entry.get("SYSLOG_IDENTIFIER") == "slurmctld" else ""
    text = message if isinstance(message, str) else ""
    return (seconds,), re.sub(r"^(slurmctld: |\[[^\]]*\] )", "", text)
