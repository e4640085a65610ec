"""Totals as sorted tables of plain values, which text, JSON, plots and data frames all show."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from slurmpack.output.summaries import summarise
from slurmpack.reports.checks.staleness import is_stale
from slurmpack.reports.statistics.counter import Grouping, Key, Statistics
from slurmpack.reports.statistics.dimensions import PERSON_COLUMNS, OwnerOfAssociation
from slurmpack.reports.statistics.queues import QUEUE_OVERHEAD, QueueSummary
from slurmpack.reports.statistics.totals import Replies, Totals
from slurmpack.sources.record import FORMAT_VERSION, Record

Row = dict[str, Any]
OVERVIEW: tuple[Grouping, ...] = (
    ("type",),
    ("client",),
    ("release",),
    ("user",),
    ("job",),
    ("owner",),
)
TIME_COLUMNS = ("mean_seconds", "median_seconds", "p99_seconds", "worst_seconds", "total_seconds")
_NO_REPLIES = Replies()
ORDERS: dict[str, Callable[[Totals], float]] = {
    "count": lambda totals: totals.count,
    "bytes": lambda totals: totals.bytes + (totals.replies or _NO_REPLIES).bytes,
    "errors": lambda totals: (totals.replies or _NO_REPLIES).error_count,
    "time": lambda totals: (totals.replies or _NO_REPLIES).seconds,
    "worst": lambda totals: (totals.replies or _NO_REPLIES).worst,
}


class Table(NamedTuple):
    by: Grouping
    rows: list[Row]
    left_out: int
    """How many groups were beyond the top."""


def key_columns(by: Grouping) -> list[str]:
    return [name for one in by for name in PERSON_COLUMNS.get(one, (one,))]


def table(statistics: Statistics, by: Grouping, order: str | None, top: int | None) -> Table:
    """With no `order`, intervals are in time order and all else has the commonest first."""
    groups = statistics.resolved(by)
    rows = _rows(by, groups, order, top)
    if order is None and "interval" in by:
        rows.sort(key=lambda row: _sortable(row["interval"]))
    return Table(by, rows, len(groups) - len(rows))


def series(statistics: Statistics, by: Grouping, order: str | None) -> list[list[Row]]:
    """For each group apart from `interval`, all its rows in time order. The largest comes first."""
    place = by.index("interval")
    split: dict[Key, dict[Key, Totals]] = defaultdict(dict)
    for key, totals in statistics.resolved(by).items():
        split[key[:place] + key[place + 1 :]][key] = totals
    wholes = {name: _sum(groups.values()) for name, groups in split.items()}
    return [
        sorted(_rows(by, split[name], None, None), key=lambda row: _sortable(row["interval"]))
        for name in _ranked(wholes, order, None)
    ]


def is_telling(statistics: Statistics, by: Grouping) -> bool:
    """Whether the overview should have this table."""
    if by == ("owner",) and not statistics.with_sender:
        return False  # The table by owner would repeat the table by user.
    if by == ("user",) and statistics.hidden_senders:
        return True
    return any(key != (None,) for key in statistics.resolved(by))


def reply_rows(statistics: Statistics, top: int | None) -> list[Row]:
    rows = _rows(("type",), statistics.reply_types, "count", top)
    return [{name: row[name] for name in ("type", "count", "bytes")} for row in rows]


def total(statistics: Statistics) -> Row:
    return measures(_sum(min(statistics.groups.values(), key=len).values()))


def _sum(parts: Iterable[Totals]) -> Totals:
    whole = Totals()
    for part in parts:
        whole.merge(part)
    return whole


def _rows(by: Grouping, groups: dict[Key, Totals], order: str | None, top: int | None) -> list[Row]:
    return [_key_cells(by, key) | measures(groups[key]) for key in _ranked(groups, order, top)]


def _ranked(groups: dict[Key, Totals], order: str | None, top: int | None) -> list[Key]:
    weight = ORDERS[order or "count"]
    keys: Iterable[Key] = groups
    if top is not None and top < len(groups):
        least = heapq.nlargest(top, map(weight, groups.values()))[-1]
        keys = [key for key, totals in groups.items() if weight(totals) >= least]
    return sorted(keys, key=lambda key: (-weight(groups[key]), *map(_sortable, key)))[:top]


def _sortable(value: object) -> tuple[int, Any]:
    return (2, 0) if value is None else (isinstance(value, OwnerOfAssociation), value)


def _key_cells(by: Grouping, key: Key) -> Row:
    cells: Row = {}
    for dimension, value in zip(by, key, strict=True):
        if dimension not in PERSON_COLUMNS:
            cells[dimension] = str(value) if isinstance(value, str) else value
        else:
            uid, association = PERSON_COLUMNS[dimension]
            cells[uid] = None if isinstance(value, OwnerOfAssociation) else value
            cells[association] = value.id if isinstance(value, OwnerOfAssociation) else None
    return cells


def measures(totals: Totals) -> Row:
    replies = totals.replies or _NO_REPLIES
    times: list[float | None] = [None] * len(TIME_COLUMNS)
    if timed := replies.timed:
        middle, high = replies.percentile(50), replies.percentile(99)
        exact = (replies.seconds / timed, middle, high, replies.worst, replies.seconds)
        times = [round(seconds, 9) for seconds in exact]
    return {
        "count": totals.count,
        "bytes": totals.bytes,
        "replies": replies.count,
        "reply_bytes": replies.bytes,
        "errors": replies.error_count,
        "timed": timed,
        **dict(zip(TIME_COLUMNS, times, strict=True)),
        "error_names": dict(Counter(replies.errors).most_common()),
    }


def highlights(queue: QueueSummary) -> dict[str, Record | None]:
    return {"first": queue.first, "oldest": queue.oldest, "largest": queue.largest}


def document(statistics: Statistics, tables: Iterable[Table]) -> Row:
    """All that `--format json` prints."""
    return {
        "format_version": FORMAT_VERSION,
        "first_time": statistics.first_time,
        "last_time": statistics.last_time,
        "interval_seconds": statistics.interval,
        "total": total(statistics),
        "hidden_senders": statistics.hidden_senders,
        "tables": [found._asdict() for found in tables],
        "replies": reply_rows(statistics, None),
        "queues": [
            {
                "source": source,
                **{name: record and _place(record) for name, record in highlights(queue).items()},
                "waiting_completions": sorted(queue.completed_jobs),
                "may_be_stale": is_stale(source),
            }
            for source, queue in statistics.queues.items()
        ],
    }


def _place(record: Record) -> Row:
    return {
        "type": record.type,
        "offset": record.offset,
        "bytes": len(record.raw) + QUEUE_OVERHEAD,
        "time": record.event_time,
        "summary": summarise(record),
    }
