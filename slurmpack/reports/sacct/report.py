"""The selected lines, in sacct's order, and what the user should know about them."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import Any, TypeVar

from slurmpack.jobs import Job, Model
from slurmpack.messages.states import JOB_RESIZING
from slurmpack.reports.sacct.columns import Layout
from slurmpack.reports.sacct.fields import Field
from slurmpack.reports.sacct.formats import Placeholder, Style
from slurmpack.reports.sacct.line import Context, Line
from slurmpack.reports.sacct.selection import Selection
from slurmpack.terminal import printable
from slurmpack.wire.releases import V
from slurmpack.wire.sentinels import NO_VAL

T = TypeVar("T")
_NOTES = {
    "queued": "{} job(s) have no start message, so cells such as JobName, UID and Timelimit are "
    "empty: up to 24.05 a queue holds no job starts",
    "undescribed": "{} job(s) have no start message in the input, so cells such as JobName, UID "
    "and Timelimit are empty",
    "orphaned": "the archived steps of {} job(s) show ? as job id: add their job archive",
    "untold": "left out {} job(s) for which the input lacks what a filter asks about",
    "hidden": "left out {} earlier job(s) whose id was used again, as by a requeue; -D shows them",
}


class Report:
    def __init__(self, model: Model, selection: Selection, style: Style) -> None:
        selection.check(model.names)
        self._model = model
        self._selection = replace(selection, now=max(time.time(), model.latest_time))
        self._context = Context(
            model.names, style, model.latest_time, model.has_steps, selection.steps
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
        """Whether any line was selected. Ask, like `notes`, once the lines have been made."""
        return any(self._tally[key] for key in ("", "orphaned", "queued", "undescribed"))

    def notes(self) -> Iterator[str]:
        yield from (
            text.format(self._tally[key]) for key, text in _NOTES.items() if self._tally[key]
        )
        if not self._tally["seen"]:
            yield "the input holds no record of a job"
        if self._context.has_zeroed_cpu_time:
            yield "-X leaves out the steps' CPU time, as in sacct: drop -X to see a job's"
        if unnamed := self._context.unnamed:
            yield f"some {' and '.join(sorted(unnamed))} ids have no name in the input; see --names"

    def _each(self, render: Callable[[Line], T]) -> Iterator[T]:
        """Only what is rendered is kept for sorting, not the jobs."""
        self._tally.clear()
        blocks = []
        for _, same_id in groupby(self._model.jobs(), attrgetter("id_job", "cluster")):
            for job in self._latest(self._accepted(same_id)):
                has_line, steps = self._selection.shown(job)
                rows = [None] * has_line + steps
                lines = [Line(self._context, job, steps, step) for step in rows]
                if lines:
                    self._tally[_shortcoming(job)] += 1
                    blocks.append((_order(job), list(map(render, lines))))
        blocks.sort(key=itemgetter(0))
        return (rendered for _, block in blocks for rendered in block)

    def _accepted(self, jobs: Iterable[Job]) -> Iterator[Job]:
        for job in jobs:
            verdict = self._selection.accepts(job, self._model.names)
            self._tally["seen"] += 1
            self._tally["untold"] += verdict is None
            if verdict:
                yield job

    def _latest(self, jobs: Iterable[Job]) -> Iterable[Job]:
        """Of one id's jobs in each cluster, the last and its earlier sizes."""
        if self._selection.duplicates:
            return jobs
        every = list(jobs)
        last = {job.cluster or job.origin: job for job in every}
        kept = [
            job
            for job in every
            if job.id_job is None
            or job.state == JOB_RESIZING
            or job is last[job.cluster or job.origin]
        ]
        self._tally["hidden"] += len(every) - len(kept)
        return kept


def _shortcoming(job: Job) -> str:
    if job.id_job is None:
        return "orphaned"
    if job.is_described:
        return ""
    return "queued" if job.release < V.v24_11 and job.cluster is None else "undescribed"


def _order(job: Job) -> tuple[int, ...]:
    task = NO_VAL if job.id_array_task is None else job.id_array_task
    submit = job.time_submit or (job.time_end or 1) - 1
    return job.id_job is None, submit, job.id_array_job or 0, task, job.id_job or 0
