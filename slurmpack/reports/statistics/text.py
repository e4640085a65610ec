"""Statistics for a person."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any

from slurmpack.output.table import table_lines
from slurmpack.output.text import one_line
from slurmpack.output.units import byte_size, local_time
from slurmpack.reports.checks.staleness import is_stale
from slurmpack.reports.statistics import report
from slurmpack.reports.statistics.counter import Statistics
from slurmpack.reports.statistics.dimensions import PERSON_COLUMNS
from slurmpack.reports.statistics.queues import QUEUE_OVERHEAD, QueueSummary
from slurmpack.reports.statistics.report import Row, Table
from slurmpack.sources.filters.users import WHY_HIDDEN
from slurmpack.terminal import counted, printable

_MOST_JOB_RANGES = 200
_RUNAWAY_ADVICE = (
    "  `sacctmgr show runawayjobs` may offer to fix them. Say no: deliver the queue instead."
)


def reply_time(seconds: float) -> str:
    """Three significant digits, which is all that a percentile has."""
    seconds = float(f"{seconds:.3g}")
    if seconds >= 1:
        return f"{seconds:g}s"
    return f"{seconds * 1e3:g}ms" if seconds >= 1e-3 else f"{seconds * 1e6:g}us"


_Column = tuple[str, Callable[[Any], object]]
_COLUMNS: dict[str, _Column] = {"count": ("count", int), "bytes": ("bytes", byte_size)}
_REPLY_COLUMNS: dict[str, _Column] = {
    "replies": ("replies", int),
    "reply_bytes": ("reply_bytes", byte_size),
    "timed": ("timed", int),
    **{name.removesuffix("_seconds"): (name, reply_time) for name in report.TIME_COLUMNS},
    "errors": ("errors", int),
    "commonest_error": ("error_names", lambda names: next(iter(names), "")),
}


def label(row: Row, dimension: str) -> str | None:
    if dimension in PERSON_COLUMNS:
        uid, association = (row[name] for name in PERSON_COLUMNS[dimension])
        number = f"uid {uid}" if uid is not None else association and f"association {association}"
        return f"{name} ({number})" if (name := row.get(f"{dimension}_name")) else number
    value = row[dimension]
    return None if value is None else local_time(value) if dimension == "interval" else str(value)


def report_lines(
    statistics: Statistics, tables: Sequence[Table], top: int | None, *, is_filtered: bool
) -> Iterator[str]:
    total, replies = report.total(statistics), report.reply_rows(statistics, top)
    yield _headline(statistics, total)
    columns = _COLUMNS | _REPLY_COLUMNS if total["replies"] else _COLUMNS
    for table in tables:
        if table.rows:
            yield ""
            yield from _table(table, columns)
        if "user" in table.by and statistics.hidden_senders:
            hidden = counted(statistics.hidden_senders, "message")
            yield f"(the sender of {hidden} is hidden: {WHY_HIDDEN})"
    if replies and any(table.by == ("type",) for table in tables):
        yield ""
        rows = ((row["type"], row["count"], byte_size(row["bytes"])) for row in replies)
        yield from table_lines(("reply_type", "count", "bytes"), rows, left=("reply_type",))
        if more := len(statistics.reply_types) - len(replies):
            yield f"({more} more; --by type with no --top shows all)"
    for source, queue in statistics.queues.items():
        yield ""
        yield from _queue(source, queue, is_filtered)


def _headline(statistics: Statistics, total: Row) -> str:
    text = f"{counted(total['count'], 'message')}, {byte_size(total['bytes'])}"
    if total["replies"]:
        text += f", with {total['replies']:,} replies, {byte_size(total['reply_bytes'])}"
    if statistics.first_time is None or statistics.last_time is None:
        return text
    first, last = int(statistics.first_time), int(statistics.last_time)
    return f"{text}, from {local_time(first)} to {local_time(last)}"


def _table(table: Table, columns: dict[str, _Column]) -> Iterator[str]:
    rows = (
        [label(row, dimension) for dimension in table.by]
        + [None if row[name] is None else shown(row[name]) for name, shown in columns.values()]
        for row in table.rows
    )
    yield from table_lines((*table.by, *columns), rows, left=(*table.by, "commonest_error"))
    if table.left_out:
        yield f"({table.left_out} more; --by {','.join(table.by)} with no --top shows all)"


def _queue(source: str, queue: QueueSummary, is_filtered: bool) -> Iterator[str]:
    yield printable(f"Queue {source}{', as far as it passes the filters' * is_filtered}")
    for name, record in report.highlights(queue).items():
        if record:
            size = len(record.raw) + QUEUE_OVERHEAD
            yield f"  {name + ':':8} {one_line(record)} ({size} bytes at offset {record.offset})"
    if not queue.completed_jobs:
        yield f"  No job's completion {'passes' if is_filtered else 'is waiting'}."
        return
    yield f"  The completion of {counted(len(queue.completed_jobs), 'job')} is waiting:"
    ranges = list(_ranges(sorted(queue.completed_jobs)))
    listed = ", ".join(ranges[:_MOST_JOB_RANGES])
    if len(ranges) > _MOST_JOB_RANGES:
        listed += ", ... (--format json lists all)"
    lines = textwrap.wrap(listed, 96, break_on_hyphens=False)
    yield from (f"    {line}" for line in lines)
    if is_stale(source):
        yield "  But slurmctld has run since it wrote this file, and may have delivered it."
        yield "  See whether sacct shows these jobs as ended, and if so leave the file alone."
    else:
        yield _RUNAWAY_ADVICE


def _ranges(numbers: Sequence[int]) -> Iterator[str]:
    for _, members in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        run = [number for _, number in members]
        yield str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}"
