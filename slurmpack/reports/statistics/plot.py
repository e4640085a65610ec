"""Statistics as a picture: bars for groups, and lines for intervals."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from slurmpack.errors import OutputError
from slurmpack.output import plots
from slurmpack.output.table import EMPTY
from slurmpack.reports.statistics.counter import Grouping, Statistics
from slurmpack.reports.statistics.report import Row, Table, series
from slurmpack.reports.statistics.text import label

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BARS, _MOST_LINES = 40, 10
_MARKS = {"median_seconds": "o", "p99_seconds": "D", "worst_seconds": "x"}


def draw(
    statistics: Statistics, table: Table, order: str | None, top: int | None, path: str
) -> None:
    """Over time, `top` counts lines. The table's own top rows would leave false zeros in them."""
    if "interval" not in table.by:
        if table.rows:
            return _bars(table, path)
    else:
        found = series(statistics, table.by, order)
        dated = ([row for row in rows if plots.is_date(row["interval"])] for rows in found)
        if lines := list(filter(None, dated)):
            shown = lines[: min(top or _MOST_LINES, _MOST_LINES)]
            return _lines(table.by, shown, len(lines), statistics.interval, path)
    raise OutputError(f"{path} is not written: there is nothing to draw")


def _name(row: Row, dimensions: Sequence[str]) -> str:
    names = (label(row, dimension) or EMPTY for dimension in dimensions if dimension != "interval")
    return plots.short_label(" ".join(names))


def _is_timed(rows: Sequence[Row]) -> bool:
    return any(row["worst_seconds"] for row in rows)


def _bars(table: Table, path: str) -> None:
    from matplotlib.ticker import EngFormatter, MaxNLocator

    rows = table.rows[:_MOST_BARS]
    places, groups = range(len(rows)), len(table.rows) + table.left_out
    with plots.saved_figure(path, 13, 1.8 + 0.25 * len(rows)) as figure:
        counts, sizes, *times = figure.subplots(1, 2 + _is_timed(rows), sharey=True)
        part = f" (the first {len(rows)} of {groups})" if groups > len(rows) else ""
        figure.suptitle(f"Messages by {', '.join(table.by)}{part}")
        counts.set_yticks(places, [_name(row, table.by) for row in rows])
        counts.set_ylim(len(rows) - 0.4, -0.6)
        counts.barh(places, [row["count"] for row in rows], label="messages")
        counts.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        if any(row["errors"] for row in rows):
            counts.barh(places, [row["errors"] for row in rows], color="C3", label="errors")
        sent = [row["bytes"] for row in rows]
        sizes.barh(places, sent, label="bytes")
        sizes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        sizes.xaxis.set_major_formatter(EngFormatter("B"))
        for axes in times:
            answers = [row["reply_bytes"] for row in rows]
            sizes.barh(places, answers, left=sent, color="C9", label="bytes of replies")
            for column, mark in _MARKS.items():
                values = [row[column] or math.nan for row in rows]
                axes.plot(values, places, mark, label=column.removesuffix("_seconds"))
            axes.set(xscale="log", xlabel="reply time")
            axes.xaxis.set_major_formatter(EngFormatter("s"))
            axes.xaxis.set_minor_formatter("")
        for axes in (counts, sizes, *times):
            axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False)
            axes.grid(axis="x", alpha=0.3)


def _lines(by: Grouping, lines: list[list[Row]], groups: int, interval: int, path: str) -> None:
    from matplotlib.ticker import EngFormatter, MaxNLocator

    is_timed = any(map(_is_timed, lines))
    with plots.saved_figure(path, 13, 4 + 3 * is_timed) as figure:
        counts, *times = panels = figure.subplots(1 + is_timed, sharex=True, squeeze=False)[:, 0]
        part = f" (the top {len(lines)} of {groups})" if groups > len(lines) else ""
        figure.suptitle(f"Messages by {', '.join(by)}{part}")
        for rows in lines:
            _steps(counts, rows, interval, _name(rows[0], by))
            for axes in times:
                middles = [plots.time_position(row["interval"] + interval / 2) for row in rows]
                axes.plot(middles, [row["p99_seconds"] or math.nan for row in rows], "o")
        counts.set(ylabel=f"messages in {interval} s", ylim=(0, None))
        counts.yaxis.set_major_locator(MaxNLocator(integer=True))
        for axes in times:
            axes.set(yscale="log", ylabel="reply time, 99th percentile")
            axes.yaxis.set_major_formatter(EngFormatter("s"))
            axes.yaxis.set_minor_formatter("")
        plots.show_times(panels[-1], lines[0][0]["interval"])
        if len(by) > 1:
            figure.legend(loc="outside right upper", frameon=False)


def _steps(axes: Axes, rows: Sequence[Row], interval: int, name: str) -> None:
    """An interval with no row had no message, so the line falls to zero there."""
    heights = {row["interval"] + interval: 0 for row in rows}
    heights |= {row["interval"]: row["count"] for row in rows}
    moments, counts = zip((rows[0]["interval"], 0), *sorted(heights.items()), strict=True)
    axes.step([plots.time_position(moment) for moment in moments], counts, where="post", label=name)
