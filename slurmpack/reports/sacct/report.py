"""The selected lines, in sacct's order, and what the user should know about them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from slurmpack.jobs import Job, JobIndex, Selection
from slurmpack.reports.sacct.columns import Layout
from slurmpack.reports.sacct.fields import Field
from slurmpack.reports.sacct.formats import Placeholder, Style
from slurmpack.reports.sacct.line import Context, Line
from slurmpack.terminal import printable
from slurmpack.wire.releases import V

T = TypeVar("T")
_NOTES = {
    "queued": "{} job(s) have no start message, so cells such as JobName, UID and Timelimit are "
    "empty: up to 24.05 a queue holds no job starts",
    "undescribed": "{} job(s) have no start message in the input, so cells such as JobName, UID "
    "and Timelimit are empty",
    "orphaned": "the archived steps of {} job(s) show ? as job id: add their job archive",
    "untold": "left out {} job(s) for which the input lacks what a filter asks about",
    "hidden": "left out {} job(s) that were revoked, or whose id was used again, as by a requeue; "
    "-D shows them",
}


class Report:
    def __init__(self, index: JobIndex, selection: Selection, style: Style) -> None:
        self._index = index
        self._selection = selection
        self._context = Context(
            index.names, style, index.latest_time, index.has_steps, selection.steps
        )
        self._tally: Counter[str] = Counter()

    def text(self, layout: Layout) -> Iterator[str]:
        """The lines under the header."""
        style = self._context.style
        makers = [(column.value, column.kind.text) for column in layout.columns]

        def render(line: Line) -> str:
            cells = [
                "" if (v := value(line)) is None else v if isinstance(v, str) else text(v, style)
                for value, text in makers
            ]
            is_plain = "".join(cells).isprintable()
            return layout.joined(cells if is_plain else list(map(printable, cells)))

        return self._each(render)

    def values(self, columns: Sequence[Field]) -> Iterator[list[Any]]:
        """Numbers, text, datetimes and timedeltas. Sizes are bytes; what is unset is None."""

        def typed(column: Field, line: Line) -> Any:
            value = column.value(line)
            try:
                is_unset = value is None or isinstance(value, Placeholder)
                return None if is_unset else column.kind.typed(value)
            except (OverflowError, ValueError, OSError):  # No calendar reaches that far.
                return None

        return self._each(lambda line: [typed(column, line) for column in columns])

    @property
    def has_jobs(self) -> bool:
        """Whether any line was selected. Ask once `text` or `values` has been called."""
        return bool(self._matches)

    def notes(self) -> Iterator[str]:
        yield from (
            text.format(self._tally[key]) for key, text in _NOTES.items() if self._tally[key]
        )
        if not self._index.has_jobs:
            yield "the input holds no record of a job"
        if self._context.has_zeroed_cpu_time:
            yield "-X leaves out the steps' CPU time, as in sacct: drop -X to see a job's"
        if unnamed := self._context.unnamed:
            yield f"some {' and '.join(sorted(unnamed))} ids have no name in the input; see --names"

    def _each(self, render: Callable[[Line], T]) -> Iterator[T]:
        """Selects at once, and renders as the lines are asked for."""
        self._tally.clear()
        self._matches = self._index.select(self._selection)
        return self._rendered(render)

    def _rendered(self, render: Callable[[Line], T]) -> Iterator[T]:
        for job, has_line, steps in self._matches:
            self._tally[_shortcoming(job)] += 1
            if has_line:
                yield render(Line(self._context, job, steps, None))
            for step in steps:
                yield render(Line(self._context, job, steps, step))
        self._tally.update(untold=self._matches.untold, hidden=self._matches.hidden)


def _shortcoming(job: Job) -> str:
    if job.id_job is None:
        return "orphaned"
    if job.is_described:
        return ""
    return "queued" if job.release < V.v24_11 and job.cluster is None else "undescribed"
