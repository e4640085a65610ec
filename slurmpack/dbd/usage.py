"""The usage behind sreport: slurmdbd's archived sums, and where there are none, the jobs'."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from slurmpack.dbd.associations import Values
from slurmpack.dbd.errors import Refusal
from slurmpack.dbd.history import CLUSTER_EVENT
from slurmpack.dbd.records import values_of
from slurmpack.jobs import Job
from slurmpack.messages.states import NODE_POWERED_DOWN, NODE_UNDER_MAINTENANCE
from slurmpack.messages.tres import ENERGY
from slurmpack.messages.tres_texts import counts_in
from slurmpack.reports.usage import clipping
from slurmpack.reports.usage.allocations import allocation_of
from slurmpack.reports.usage.periods import Calendar
from slurmpack.sources.record import Record
from slurmpack.wire.sentinels import known64

HOUR = 3600
_YEAR_9000 = 221_845_392_000
CLUSTER, ASSOCIATION, QOS, WCKEY = "usage", "assoc_usage", "qos_usage", "wckey_usage"
_UNITS = ("month", "day", "hour")
_TABLES = {
    f"{kind}_{unit}_table": (kind, unit)
    for kind in (CLUSTER, ASSOCIATION, QOS, WCKEY)
    for unit in _UNITS
}
USAGE_TYPES = frozenset(_TABLES)


class Span(NamedTuple):
    start: int
    end: int

    def seconds_in(self, start: int, end: int | None) -> int:
        return max(0, min(self.end, end or self.end) - max(self.start, start))


def whole_hours(start: int, end: int, now: int) -> Span:
    """As slurmdbd reads a report's range. Its default is yesterday."""
    if not 0 <= min(start, end) <= max(start, end) < _YEAR_9000:
        raise Refusal("SLURM_ERROR", "the range of time is not between the years 1970 and 9000")
    today = Calendar("day").period_at(now).start
    first = _start_of_hour(start) if start else Calendar("day").period_at(today - 1).start
    return Span(first, max(_start_of_hour(end) if end else today, first + HOUR))


def _start_of_hour(time: int) -> int:
    """Some zones are half an hour off UTC."""
    return time - (time - Calendar("day").period_at(time).start) % HOUR


class ArchivedUsage:
    def __init__(self) -> None:
        self._rows: dict[tuple[str | None, str, str], dict[int, dict[object, Values]]] = (
            defaultdict(lambda: defaultdict(dict))
        )

    def learn(self, record: Record, cluster: str | None) -> None:
        row = values_of(record.body)
        # Newer releases mark every row as deleted before they archive it.
        if row["time_start"]:
            periods = self._rows[(cluster, *_TABLES[record.type])]
            periods[row["time_start"]][row.get("id"), row.get("id_alt"), row["id_tres"]] = row

    def within(self, cluster: str, kind: str, span: Span) -> tuple[list[Values], list[Span]]:
        """The rows of the longest periods that fit, and the parts of `span` that have none."""
        rows: list[Values] = []
        left = [span]
        for unit in _UNITS:
            periods = self._rows.get((cluster, kind, unit), {})
            fitting = [period for start in sorted(periods) if (period := _period(unit, start))]
            taken = [p for p in fitting if any(s.start <= p.start and p.end <= s.end for s in left)]
            rows += (row for period in taken for row in periods[period.start].values())
            left = [part for each in left for part in _without(each, taken)]
        return rows, left


def _period(unit: str, start: int) -> Span | None:
    """None for a day or a month of another time zone."""
    if unit == "hour":
        return Span(start, start + HOUR)
    period = Calendar(unit).period_at(start)
    return Span(start, period.end) if period.start == start else None


def _without(span: Span, taken: list[Span]) -> Iterator[Span]:
    position = span.start
    for period in taken:
        if span.start <= period.start < span.end:
            if position < period.start:
                yield Span(position, period.start)
            position = period.end
    if position < span.end:
        yield Span(position, span.end)


def usage_of_jobs(
    jobs: Iterable[Job], spans: list[Span], now: int, ids_of: Callable[[Job], tuple[int, int]]
) -> Iterator[Values]:
    """Rows like the archived ones, with a span for a period. `ids_of` gives `id` and `id_alt`."""
    sums: Counter[tuple[int, int, int, int]] = Counter()
    ends = [span.end for span in spans]
    for job in jobs:
        allocation = allocation_of(job)
        if not (held := clipping.time_held(allocation, now)):
            continue
        for span in spans[bisect_right(ends, held[0]) :]:
            if span.start >= held[1]:
                break
            clip = clipping.clipped(allocation, held, *span)
            amounts = clipping.allocated_seconds(allocation, clip)
            if joules := clipping.resources_of(allocation)[1]:
                amounts[ENERGY] = (
                    joules * clip[0] // length if (length := held[1] - held[0]) else joules
                )
            for tres_id, amount in amounts.items():
                sums[(*ids_of(job), tres_id, span.start)] += amount
    for key, seconds in sums.items():
        yield dict(zip(("id", "id_alt", "id_tres", "time_start"), key, strict=True)) | {
            "alloc_secs": seconds
        }


def cluster_usage(
    allocated: Iterable[Values], events: list[Values], spans: list[Span], now: int
) -> Iterator[Values]:
    """Adds the time for which the cluster was there, and its nodes were down.

    slurmdbd's "planned" time counts as idle. With no event that gives the size, nothing is idle.
    """
    by_span: dict[int, Counter[int]] = defaultdict(Counter)
    for row in allocated:
        by_span[row["time_start"]][row["id_tres"]] += row["alloc_secs"]
    for span in spans:
        seconds: dict[str, Counter[int]] = defaultdict(Counter, alloc_secs=by_span[span.start])
        sizes: dict[int, int] = {}
        for event in events:
            if length := span.seconds_in(event["period_start"], event["period_end"] or now):
                counts = {i: n for i, n in counts_in(event["tres_str"]).items() if known64(n)}
                seconds[_column_for(event)].update({i: n * length for i, n in counts.items()})
                sizes |= counts if event["event_type"] == CLUSTER_EVENT else {}
        whole = seconds.pop("whole", Counter())
        for tres_id in whole.keys() | seconds["alloc_secs"].keys():
            row = {column: each[tres_id] for column, each in seconds.items()}
            row["idle_secs"] = max(0, whole[tres_id] - sum(row.values()))
            yield row | {"id_tres": tres_id, "count": sizes.get(tres_id), "time_start": span.start}


def _column_for(event: Values) -> str:
    if event["event_type"] == CLUSTER_EVENT:
        return "whole"
    is_planned = (event["state"] or 0) & (NODE_POWERED_DOWN | NODE_UNDER_MAINTENANCE)
    return "pdown_secs" if is_planned else "down_secs"
