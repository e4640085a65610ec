"""The chart for more jobs than bars can show: how many ran, waited and ended in each period."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from slurmpack.output import plots

WAITING, SUSPENDED, OPEN = "waiting", "suspended", "end not seen"
_COLOURS = {
    WAITING: "0.85", SUSPENDED: "gold", OPEN: "C0", "COMPLETED": "C2",
    "CANCELLED": "C1", "FAILED": "C3", "TIMEOUT": "C4", "OUT_OF_MEMORY": "C6",
}  # fmt: skip
_OTHER = "other"
_MOST_PERIODS = 160
_HOUR, _DAY = 3600, 86400
_PERIODS = {
    "1 second": 1, "10 seconds": 10, "1 minute": 60, "10 minutes": 600, "1 hour": _HOUR,
    "6 hours": 6 * _HOUR, "1 day": _DAY, "1 week": 7 * _DAY, "30 days": 30 * _DAY,
    "1 year": 365 * _DAY,
}  # fmt: skip


class Phase(NamedTuple):
    """A stretch of a job's or a step's life."""

    kind: str
    """WAITING, SUSPENDED or, for the time that it ran, OPEN or the state that it ended in."""
    start: int
    end: int


def colour_of(kind: str) -> str:
    return _COLOURS.get(kind, "C5")


def draw_overview(phases: Sequence[Phase], title: str, path: str) -> None:
    import numpy as np
    from matplotlib.ticker import MaxNLocator

    period, edges = _periods(min(p.start for p in phases), max(p.end for p in phases))
    positions = [plots.time_position(edge) for edge in edges]
    runs = [phase for phase in phases if phase.kind not in (WAITING, SUSPENDED)]
    waiting = _mean_counts([phase for phase in phases if phase.kind == WAITING], edges)
    suspended = _mean_counts([phase for phase in phases if phase.kind == SUSPENDED], edges)
    ends: dict[str, list[int]] = {}
    for run in runs:
        if run.kind != OPEN:
            ends.setdefault(run.kind if run.kind in _COLOURS else _OTHER, []).append(run.end)
    panels = {
        "running, on average": {
            "running": _mean_counts(runs, edges) - suspended,
            SUSPENDED: suspended,
        },
        "waiting, on average": {WAITING: waiting},
        "ended": {
            kind: np.histogram(ends[kind], edges)[0] for kind in (*_COLOURS, _OTHER) if kind in ends
        },
    }
    with plots.saved_figure(path, 13, 8) as figure:
        figure.suptitle(f"{title}; each period is {period}")
        for axes, (label, layers) in zip(
            figure.subplots(3, sharex=True), panels.items(), strict=True
        ):
            _stack(axes, layers, positions)
            axes.set(ylabel=label, ylim=(0, None), xlim=(positions[0], positions[-1]))
            axes.grid(alpha=0.3)
        axes.yaxis.set_major_locator(MaxNLocator(integer=True))
        plots.show_times(axes, edges[0])
        figure.legend(loc="outside right upper", frameon=False)


def _periods(first: int, last: int) -> tuple[str, list[int]]:
    """The shortest period that is not too narrow to see, and the edges, from a round local time."""
    fitting = (name for name, size in _PERIODS.items() if last - first < size * _MOST_PERIODS)
    name = next(fitting, "1 year")
    size = _PERIODS[name]
    start = first - (first + time.localtime(first).tm_gmtoff) % min(size, _DAY)
    return name, list(range(start, max(first, last) + size + 1, size))


def _mean_counts(phases: Sequence[Phase], edges: list[int]) -> Any:
    """How many of them were under way in each period, on average."""
    import numpy as np

    starts = np.array([phase.start for phase in phases])
    lengths = np.array([max(0, phase.end - phase.start) for phase in phases])
    seconds_before = [np.clip(edge - starts, 0, lengths).sum() for edge in edges]
    return np.diff(seconds_before) / np.diff(edges)


def _stack(axes: Any, layers: Mapping[str, Any], positions: list[float]) -> None:
    base = 0
    for kind, counts in layers.items():
        if counts.any():
            colour = {"running": "C0", WAITING: "0.6"}.get(kind) or colour_of(kind)
            axes.stairs(
                base + counts, positions, baseline=base, fill=True, color=colour, label=kind
            )
            base = base + counts
