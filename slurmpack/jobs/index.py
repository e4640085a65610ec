"""The one way to get jobs: add input, then ask."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from slurmpack.jobs.collection import Model
from slurmpack.jobs.names import Names
from slurmpack.jobs.rows import Job, Step
from slurmpack.jobs.selection import Selection
from slurmpack.sources.files import Source
from slurmpack.sources.filters import Filters
from slurmpack.sources.reading import events
from slurmpack.sources.record import Options, Problem, Record
from slurmpack.wire.sentinels import NO_VAL


class Match(NamedTuple):
    job: Job
    has_line: bool
    """False where only some of its steps were asked for."""
    steps: list[Step]
    """Those that were selected."""


class Matches:
    def __init__(self) -> None:
        self.found: list[Match] = []
        self.untold = self.hidden = 0

    def __iter__(self) -> Iterator[Match]:
        return iter(self.found)

    def __bool__(self) -> bool:
        return bool(self.found)


class JobIndex(Model):
    def __init__(self, names: Names | None = None) -> None:
        super().__init__()
        self.names = names or self.names

    @property
    def has_jobs(self) -> bool:
        return bool(self._by_job_id) or self.has_steps

    def read(
        self,
        paths: Iterable[Source],
        options: Options,
        filters: Filters,
        report: Callable[[Problem], object],
    ) -> None:
        for event in events(paths, options):
            if not isinstance(event, Record):
                report(event)
            elif filters.accepts(event):
                self.add(event)

    def select(self, selection: Selection) -> Matches:
        selection.check(self.names)
        selection = replace(selection, now=max(time.time(), self.latest_time))
        matches = Matches()
        for _, same_id in groupby(self.jobs(), attrgetter("id_job", "cluster")):
            verdicts = [(job, selection.accepts(job, self.names)) for job in same_id]
            accepted = [job for job, verdict in verdicts if verdict]
            kept = selection.without_duplicates(accepted)
            matches.untold += sum(verdict is None for _, verdict in verdicts)
            matches.hidden += len(accepted) - len(kept)
            found = (Match(job, *selection.shown(job)) for job in kept)
            matches.found += (match for match in found if match.has_line or match.steps)
        matches.found.sort(key=lambda match: _order(match.job))
        return matches


def _order(job: Job) -> tuple[int, ...]:
    task = NO_VAL if job.id_array_task is None else job.id_array_task
    submit = job.time_submit or (job.time_end or 1) - 1
    return job.id_job is None, submit, job.id_array_job or 0, task, job.id_job or 0
