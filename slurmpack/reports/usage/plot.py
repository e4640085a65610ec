"""Allocated hours as bars: a panel each for CPUs, GPUs and billing."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import TYPE_CHECKING

from slurmpack.output.plots import saved_figure, short_label
from slurmpack.reports.usage.forms import HOUR
from slurmpack.reports.usage.totals import Row, Usage

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

_PANELS = {"cpu": "CPU hours", "gres/gpu": "GPU hours", "billing": "billing hours"}
_MOST_COLOURS, _MOST_BARS, _MOST_TICKS = 9, 25, 10
_Group = tuple[str | None, ...] | None
"""None is all those that are too small to be drawn apart."""
_Seconds = dict[_Group, Counter[str]]
"""By group, then by the period's label."""


def draw(usage: Usage, rows: list[Row], path: str) -> None:
    panels = [name for name in _PANELS if any(row["allocated_seconds"].get(name) for row in rows)]
    panels = panels or ["cpu"]
    groups = _largest(usage, rows, _MOST_COLOURS if usage.unit else _MOST_BARS)
    seconds = [_seconds(usage, rows, groups, name) for name in panels]
    title, labels = ", ".join(usage.groupings), [_label(group) for group in groups]
    if not usage.unit:
        with saved_figure(path, 3 + 3.5 * len(panels), 1.3 + 0.3 * len(groups)) as figure:
            row_of_axes = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
            for axes, name, found in zip(row_of_axes, panels, seconds, strict=True):
                axes.barh(range(len(groups)), [found[group][""] / HOUR for group in groups])
                _label_amounts(axes, axes.xaxis, name)
            row_of_axes[0].set_yticks(range(len(groups)), labels)
            row_of_axes[0].set_ylabel(title)
            row_of_axes[0].invert_yaxis()
        return
    periods = usage.period_labels()
    with saved_figure(path, 11, 1.5 + 2.3 * len(panels)) as figure:
        column = figure.subplots(len(panels), 1, sharex=True, squeeze=False)[:, 0]
        for axes, name, found in zip(column, panels, seconds, strict=True):
            _stack(axes, periods, groups, found)
            _label_amounts(axes, axes.yaxis, name)
        ticks = range(0, len(periods), -(-len(periods) // _MOST_TICKS) or 1)
        column[-1].set_xticks(ticks, [periods[tick] for tick in ticks], rotation=30, ha="right")
        column[-1].set_xlabel(usage.unit)
        if usage.groupings and groups:
            figure.legend(column[0].containers, labels, title=title, loc="outside right upper")


def _group_of(usage: Usage, row: Row) -> _Group:
    return tuple(row[key] for key in usage.groupings)


def _largest(usage: Usage, rows: list[Row], most: int) -> list[_Group]:
    """By CPU time."""
    sizes: Counter[_Group] = Counter()
    for row in rows:
        sizes[_group_of(usage, row)] += row["allocated_seconds"].get("cpu", 0)
    groups = [group for group, _ in sizes.most_common()]
    return groups if len(groups) <= most else [*groups[: most - 1], None]


def _seconds(usage: Usage, rows: list[Row], groups: list[_Group], tres_name: str) -> _Seconds:
    found: _Seconds = defaultdict(Counter)
    for row in rows:
        group, period = _group_of(usage, row), row[usage.unit] if usage.unit else ""
        found[group if group in groups else None][period] += row["allocated_seconds"].get(
            tres_name, 0
        )
    return found


def _label(group: _Group) -> str:
    if group is None:
        return "(others)"
    return short_label(", ".join(name or "(unknown)" for name in group) or "all jobs")


def _stack(axes: Axes, periods: list[str], groups: list[_Group], found: _Seconds) -> None:
    tops = [0.0] * len(periods)
    # Gaps between thin bars would only flicker.
    width = 0.8 if len(periods) < 100 else 1
    # matplotlib's eighth colour is a grey, which is kept for the others.
    colours = iter(f"C{number}" for number in range(10) if number != 7)
    for group in groups:
        places = [place for place, period in enumerate(periods) if found[group][period]] or [0]
        heights = [found[group][periods[place]] / HOUR for place in places]
        bottoms = [tops[place] for place in places]
        colour = "lightgrey" if group is None else next(colours)
        axes.bar(places, heights, width, bottoms, color=colour)
        for place, height in zip(places, heights, strict=True):
            tops[place] += height
    axes.set_ylim(0, 1.05 * max(tops, default=0) or 1)
    axes.set_xlim(-0.7, len(periods) - 0.3)


def _label_amounts(axes: Axes, axis: Axis, tres_name: str) -> None:
    """In full, so that no factor such as 1e6 hides in a corner."""
    from matplotlib.ticker import MaxNLocator

    axis.set_label_text(f"allocated {_PANELS[tres_name]}")
    axis.set_major_locator(MaxNLocator(4))
    axis.set_major_formatter(lambda value, _: f"{value:,.12g}")
    axis.grid(color="0.9")
    axes.set_axisbelow(True)
