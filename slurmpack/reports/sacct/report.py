"""The selected lines, in sacct's order, and what the user should know about them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from slurmpack.jobs import Job, JobIndex, Selection
from slurmpack.jobs.matches import Match
from slurmpack.messages import behaviour
from slurmpack.reports.sacct import spelling
from slurmpack.reports.sacct.columns import Layout
from slurmpack.reports.sacct.fields import Field
from slurmpack.reports.sacct.formats import Placeholder, Style
from slurmpack.reports.sacct.line import Context, Line
from slurmpack.terminal import printable
from slurmpack.wire.hostlist import KEPT_HOST_LISTS

_LINES_AT_ONCE = KEPT_HOST_LISTS
"""With more, each column would parse the lines' node lists again."""
_NOTES = {
    "queued": "{} job(s) have no start message, so cells such as JobName, UID and Timelimit are "
    "empty: up to 24.05, most starts wait in job_state and not in the queue; "
    "from 22.05, name the whole state folder to add them",
    "undescribed": "{} job(s) have no start message in the input, so cells such as JobName, UID "
    "and Timelimit are empty",
    "orphaned": "the archived steps of {} job(s) show ? as job id: add their job archive",
    "untold": "left out {} job(s) for which the input lacks what a filter asks about",
    "hidden": "left out {} job(s) that were revoked, or whose id was used again, as by a requeue; "
    "-D shows them",
    "of any cluster": "-M kept {} job(s) whose cluster the input doesn't name, as a queue doesn't; "
    "--names can tell it",
    "batch_script": "the input holds no script for {} job(s): look in job_script_table "
    "archives or a capture, of a cluster with AccountingStoreFlags=job_script",
    "env_vars": "the input holds no environment for {} job(s): look in job_env_table "
    "archives or a capture, of a cluster with AccountingStoreFlags=job_env",
}


class StoredText(NamedTuple):
    column: str
    heading: str


SCRIPT = StoredText("batch_script", "Batch Script for {}")
ENVIRONMENT = StoredText("env_vars", "Environment used for {} (must be batch to display)")


class Report:
    """Selects at once. The lines are made as they are asked for, and can be asked for once."""

    def __init__(self, index: JobIndex, selection: Selection, style: Style) -> None:
        self._index, self._selection = index, selection
        self._matches = index.select(selection)
        self._context = Context(
            index.names,
            style,
            index.latest_time,
            index.has_steps,
            selection.steps,
            selection.window(),
        )
        self._tally: Counter[str] = Counter()

    def text(self, layout: Layout) -> Iterator[str]:
        """The lines under the header. Making them a column at a time is much faster."""
        lines, style = self._lines(), self._context.style
        while some := list(islice(lines, _LINES_AT_ONCE)):
            columns = [_cells(field, some, style) for field in layout.columns]
            yield from map(layout.joined, zip(*columns, strict=True))

    def values(self, columns: Sequence[Field]) -> Iterator[list[Any]]:
        """Numbers, text, datetimes and timedeltas. Sizes are bytes; what is unset is None."""

        def typed(column: Field, line: Line) -> Any:
            value = column.value(line)
            try:
                is_unset = value is None or isinstance(value, Placeholder)
                return None if is_unset else column.kind.typed(value)
            except (OverflowError, ValueError, OSError):  # No calendar reaches that far.
                return None

        return ([typed(column, line) for column in columns] for line in self._lines())

    def jobs(self) -> Iterator[tuple[Line, list[Line]]]:
        """Each job's line with those of its steps, also where only steps were asked for."""
        for job, _, steps in self._counted_matches():
            own, *of_steps = (Line(self._context, job, steps, step) for step in (None, *steps))
            yield own, of_steps

    def stored_texts(self, kind: StoredText, *, with_headings: bool) -> Iterator[str]:
        """Each job's script or environment as it is, with its own line ends."""
        for line, _ in self.jobs():
            if with_headings:
                yield f"{kind.heading.format(line.job_id())}\n{'-' * 80}\n"
            text = getattr(line.job, kind.column)
            self._tally[kind.column] += not text
            yield text or "NONE\n"

    @property
    def has_jobs(self) -> bool:
        """Whether any line was selected."""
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
            kinds = " and ".join(sorted(unnamed))
            is_hinted = unnamed != {"group"} and not self._index.names.clusters
            hint = ", which takes slurmctld's state folder" * is_hinted
            yield f"some {kinds} ids have no name in the input; see --names{hint}"

    def _lines(self) -> Iterator[Line]:
        context = self._context
        for job, has_line, steps in self._counted_matches():
            if has_line and job.array_task_str and context.style.expands_arrays:
                for task in _pending_tasks(job):
                    yield Line(context, task, steps, None)
            elif has_line:
                yield Line(context, job, steps, None)
            for step in steps:
                yield Line(context, job, steps, step)

    def _counted_matches(self) -> Iterator[Match]:
        names, asks_cluster = self._index.names, bool(self._selection.clusters)
        for match in self._matches:
            self._tally[_shortcoming(match.job)] += 1
            if asks_cluster and not names.cluster(match.job.cluster):
                self._tally["of any cluster"] += 1
            yield match
        self._tally.update(untold=self._matches.untold, hidden=self._matches.hidden)


def _cells(field: Field, lines: list[Line], style: Style) -> list[str]:
    text = field.kind.text
    cells = [
        "" if value is None else value if isinstance(value, str) else text(value, style)
        for value in map(field.value, lines)
    ]
    return cells if "".join(cells).isprintable() else list(map(printable, cells))


def _pending_tasks(job: Job) -> Iterator[Job]:
    tasks = spelling.pending_tasks(job.array_task_str)
    yield from (replace(job, array_task_str=None, id_array_task=task) for task in tasks)
    if not tasks:
        yield job


def _shortcoming(job: Job) -> str:
    if job.id_job is None:
        return "orphaned"
    if job.is_described:
        return ""
    queues_no_start = job.release < behaviour.CONTROLLER_CHOOSES_INDEX
    return "queued" if queues_no_start and job.cluster is None else "undescribed"
