"""Answers a selection in sacct's order.

1. The stores name the job ids that it could select.
2. Their jobs are assembled and selected, without their archived steps, and then sorted.
3. As the selected jobs are handed out, their archived steps are fetched.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby, islice
from operator import attrgetter
from typing import Any, NamedTuple

from slurmpack.jobs.compiled import filler
from slurmpack.jobs.facts import ABOUT_JOBS, MESSAGES, StepRow, SuspendRow
from slurmpack.jobs.lookup import Lookup
from slurmpack.jobs.rows import Job, Step, job_order
from slurmpack.jobs.rules import LARGEST_CLOCK_SKEW
from slurmpack.jobs.scratch import SortKey, sorted_jobs
from slurmpack.jobs.scripts import Scripts
from slurmpack.jobs.selection import Selection
from slurmpack.jobs.stores import OWNER_COLUMNS, Search
from slurmpack.jobs.words import sluid_number
from slurmpack.names import Names
from slurmpack.wire.releases import RELEASES

_owned_job = filler(Job, ("release", "cluster", *OWNER_COLUMNS))


class Match(NamedTuple):
    job: Job
    has_line: bool
    """False where only some of its steps were asked for."""
    steps: list[Step]
    """Those that were selected."""


class Matches:
    """To be gone through once. It is true if there are any. The counts are final at the end."""

    def __init__(
        self, lookup: Lookup, selection: Selection, names: Names, scripts: Scripts | None
    ) -> None:
        self.untold = 0
        """How many jobs were left out because the input lacks what a filter asks about."""
        self.hidden = 0
        """How many were left out as duplicates."""
        self._lookup, self._selection, self._names = lookup, selection, names
        self._scripts = scripts
        self._is_any_wanted_found = False
        self._rest = self._matches()
        self._first = list(islice(self._rest, 1))
        self._has_any = bool(self._first)

    def __bool__(self) -> bool:
        return self._has_any

    def __iter__(self) -> Iterator[Match]:
        first, self._first = self._first, []
        return chain(iter(first), self._rest)

    def _matches(self) -> Iterator[Match]:
        lookup, selection = self._lookup, self._selection
        candidates = lookup.with_parts(lookup.jobs(self._ids()), SuspendRow)
        jobs = sorted_jobs((job_order(job), job) for job in self._selected(candidates))
        yield from self._shown(lookup.with_parts(jobs, StepRow) if selection.steps else jobs)
        # Looking for orphans means reading every step, only to say that they might be wanted.
        if selection.steps and (not self._is_any_wanted_found or self._sluids()):
            orphans = self._selected(lookup.orphans())
            yield from self._shown(sorted_jobs((_orphan_order(job), job) for job in orphans))

    def _sluids(self) -> list[int]:
        numbers = (sluid_number(wanted.sluid) for wanted in self._selection.jobs if wanted.sluid)
        return [number for number in numbers if number is not None]

    def _ids(self) -> Iterable[int]:
        lookup, selection = self._lookup, self._selection
        search = _search(selection, self._names)
        if not selection.jobs:
            return lookup.ids_of(ABOUT_JOBS, search)
        numbers = [wanted.job_id for wanted in selection.jobs if wanted.job_id is not None]
        ids = sorted(lookup.ids_known_as(numbers, self._sluids()))
        if all(each.array_task is None and each.het_offset is None for each in selection.jobs):
            return ids
        # Any job whose start is missing could be the task or the component, and is counted.
        return (id_ for id_, _ in groupby(heapq.merge(ids, lookup.ids_of(MESSAGES, search))))

    def _selected(self, jobs: Iterable[Job]) -> Iterator[Job]:
        """The jobs of one id must come together."""
        selection, names = self._selection, self._names
        for job_id, same_id in groupby(jobs, attrgetter("id_job")):
            accepted = (job for job in same_id if self._accepts(job, selection, names))
            if job_id is None:
                yield from accepted
            elif found := list(accepted):
                kept = selection.without_duplicates(found)
                self.hidden += len(found) - len(kept)
                self._is_any_wanted_found |= bool(selection.jobs)
                yield from kept

    def _accepts(self, job: Job, selection: Selection, names: Names) -> bool:
        job.cluster = job.cluster or names.cluster_beside(job.origin)
        verdict = selection.accepts(job, names)
        self.untold += verdict is None
        return bool(verdict)

    def _shown(self, jobs: Iterable[Job]) -> Iterator[Match]:
        for job in jobs:
            has_line, steps = self._selection.shown(job)
            if has_line or steps:
                if self._scripts:
                    self._scripts.fill(job)
                yield Match(job, has_line, steps)


def _orphan_order(job: Job) -> SortKey:
    cluster = (job.cluster or "").encode("utf-8", "surrogateescape")
    return cluster, *divmod(job.job_db_inx or 0, 1 << 32), 0


def _search(selection: Selection, names: Names) -> Search:
    start = -math.inf if selection.start is None else selection.start - LARGEST_CLOCK_SKEW
    end = math.inf if selection.end is None else selection.end + LARGEST_CLOCK_SKEW
    return Search(start, end, _owner_test(selection, names))


def _owner_test(selection: Selection, names: Names) -> Callable[..., bool] | None:
    """The filters that look only at a job's cluster and its OWNER_COLUMNS."""
    filters = ("users", "accounts", "partitions", "clusters", "qos")
    reduced = Selection(**{name: getattr(selection, name) for name in filters})

    def has_owner(*values: Any) -> bool:
        return reduced.accepts(_owned_job((RELEASES[-1], *values)), names) is not False

    return has_owner if any(getattr(selection, name) for name in filters) else None
