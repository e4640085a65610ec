"""Jobs and steps as bars along the time axis."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from slurmpack.errors import OutputError
from slurmpack.jobs import Job, JobDatabase, Selection
from slurmpack.messages.states import job_state_name
from slurmpack.output import plots
from slurmpack.reports.timeline.overview import (
    OPEN,
    SUSPENDED,
    WAITING,
    Phase,
    colour_of,
    draw_overview,
)
from slurmpack.terminal import counted
from slurmpack.wire.step_ids import StepId

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BARS = 80
_MOST_BARS_IF_BRIEF, _BRIEF_SECONDS = 300, 3600
"""A taller chart is worth scrolling only if its bars are more than specks."""
_ADVICE = "--job, --since and --until choose fewer"


class _Bar(NamedTuple):
    name: str
    is_job: bool
    parts: list[Phase]
    """A later one is drawn over an earlier."""


def draw(model: JobDatabase, path: str) -> str | None:
    """Draws as much detail as can be read. Returns a note if that is not every job and step."""
    bars = [
        bar
        for job, _, _ in model.select(Selection(duplicates=True))
        for bar in _bars(job)
        if bar.parts
    ]
    if not bars:
        raise OutputError(f"{path} is not written: no record tells when a job or a step ran")
    phases = [part for bar in bars for part in bar.parts]
    is_brief = max(p.end for p in phases) - min(p.start for p in phases) <= _BRIEF_SECONDS
    if len(bars) <= (_MOST_BARS_IF_BRIEF if is_brief else _MOST_BARS):
        _save_bars(bars, "Jobs and steps", path)
        return None
    jobs = [bar for bar in bars if bar.is_job]
    if 1 < len(jobs) <= _MOST_BARS:
        _save_bars(jobs, "Jobs, without their steps", path)
        return f"the chart leaves out {counted(len(bars) - len(jobs), 'step')}; {_ADVICE}"
    shown, noun = (jobs, "job") if len(jobs) > 1 else ([b for b in bars if not b.is_job], "step")
    what = counted(len(shown), noun)
    draw_overview([part for bar in shown for part in bar.parts], what, path)
    return f"{what} are too many for a bar each, so the chart counts them; {_ADVICE}"


def _save_bars(bars: list[_Bar], title: str, path: str) -> None:
    with plots.saved_figure(path, 13, 1.8 + 0.2 * len(bars)) as figure:
        axes = figure.subplots()
        axes.set_title(title)
        _draw_bars(axes, bars)
        figure.legend(loc="outside right upper", frameon=False)


def _draw_bars(axes: Axes, bars: list[_Bar]) -> None:
    labelled = set()
    for place, bar in enumerate(bars):
        for kind, start, end in bar.parts:
            left, right = plots.time_position(start), plots.time_position(end)
            colour = colour_of(kind)
            # The edge keeps in sight what began and ended within one second.
            style = {"color": colour, "edgecolor": colour, "linewidth": 2}
            name = None if kind in labelled else kind
            axes.barh(place, right - left, 0.6 if bar.is_job else 0.2, left, label=name, **style)  # type: ignore[arg-type]
            labelled.add(kind)
    axes.set_yticks(range(len(bars)), [bar.name for bar in bars], fontsize=9)
    for label, bar in zip(axes.get_yticklabels(), bars, strict=True):
        label.set_fontweight("bold" if bar.is_job else "normal")
    moments = [moment for bar in bars for part in bar.parts for moment in part[1:]]
    margin = max(2, (max(moments) - min(moments)) / 50)
    axes.set_xlim(*map(plots.time_position, (min(moments) - margin, max(moments) + margin)))
    axes.set_ylim(len(bars) - 0.4, -0.6)
    axes.grid(axis="x", alpha=0.3)
    plots.show_times(axes, min(moments))


def _bars(job: Job) -> Iterator[_Bar]:
    def drawable(*parts: tuple[str, int | None, int | None]) -> list[Phase]:
        closed = (
            Phase(kind, start, end or max(start, job.now)) for kind, start, end in parts if start
        )
        return [part for part in closed if all(map(plots.is_date, part[1:]))]

    def outcome(state: int | None, end: int | None) -> str:
        return job_state_name(state, job.release) if end and state else OPEN

    parts = drawable(
        (WAITING, job.time_submit, job.time_start or job.time_end),
        (outcome(job.state, job.time_end), job.time_start or job.time_end, job.time_end),
        *((SUSPENDED, start, end or job.time_end) for start, end in job.suspensions),
    )
    if not (job.is_described or job.time_start or job.time_end):
        parts = []  # Only its steps were seen, so it is not known to be waiting.
    yield _Bar(_named(str(job.id_job), job.job_name), True, parts)
    for step in job.steps:
        number = StepId(
            job_id=job.id_job or 0, step_id=step.id_step, step_het_comp=step.step_het_comp
        )
        name = str(number) if job.id_job else "?" + str(number)[1:]
        run = outcome(step.state, step.time_end), step.time_start, step.time_end or job.time_end
        yield _Bar(_named(name, step.step_name), False, drawable(run))


def _named(number: str, name: str | None) -> str:
    is_telling = name and not number.endswith(f".{name}")
    return f"{plots.short_label(name)}  {number}" if name and is_telling else number
