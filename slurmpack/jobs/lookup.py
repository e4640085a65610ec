"""Asks all the stores for facts, a modest number at a time, and makes jobs of them."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, groupby, islice
from typing import Any, TypeVar

from slurmpack.jobs import assembly, ownership
from slurmpack.jobs.assembly import Flushes
from slurmpack.jobs.facts import ABOUT_JOBS, PARTS, Fact, JobRow, StepRow
from slurmpack.jobs.ownership import JobKey, Place
from slurmpack.jobs.rows import Job
from slurmpack.jobs.stores import Role, Search, Store
from slurmpack.names import Names

T = TypeVar("T")
KEYS_AT_ONCE, FACTS_AT_ONCE = 4096, 10_000


def in_batches(weighted: Iterable[tuple[T, int]], limit: int) -> Iterator[list[T]]:
    """Each batch weighs no more than the limit, unless a single item does."""
    batch: list[T] = []
    total = 0
    for item, weight in weighted:
        if batch and total + weight > limit:
            yield batch
            batch, total = [], 0
        batch.append(item)
        total += weight
    if batch:
        yield batch


def _merged(ascending: Iterable[Iterable[int]]) -> Iterator[int]:
    return (number for number, _ in groupby(heapq.merge(*ascending)))


class Lookup:
    def __init__(
        self, stores: Sequence[Store], flushes: Flushes, shapes: Collection[Any], names: Names
    ) -> None:
        """`shapes` are those of which the stores have any fact."""
        self._stores, self._flushes, self._shapes, self._names = stores, flushes, shapes, names
        self._left_over: set[int] = set()

    def ids_of(self, shapes: Sequence[Any], search: Search) -> Iterator[int]:
        return _merged(store.ids_of(shapes, search) for store in self._stores)

    def ids_known_as(self, numbers: Collection[int], indexes: Collection[int]) -> set[int]:
        """The numbers are ids of jobs, arrays or heterogeneous jobs."""
        found = set(numbers)
        for store in self._stores:
            found.update(store.ids_known_as([*numbers, *indexes]))
            found.update(
                job for _, _, job in (store.holders(ABOUT_JOBS, indexes) if indexes else ())
            )
        return found

    def _count(self, shapes: Sequence[Any], role: Role, keys: Collection[int]) -> Counter[int]:
        counts: Counter[int] = Counter()
        for store in self._stores:
            counts.update(store.count(shapes, role, keys))
        return counts

    def _facts(self, shapes: Sequence[Any], role: Role, keys: Collection[int]) -> Iterator[Fact]:
        return chain.from_iterable(store.facts(shapes, role, keys) for store in self._stores)

    def _affordable(
        self, shapes: Sequence[Any], role: Role, keys: Iterable[int]
    ) -> Iterator[list[int]]:
        """The keys that have facts, in batches whose facts fit in memory."""
        rest = iter(keys)
        while some := list(islice(rest, KEYS_AT_ONCE)):
            counts = self._count(shapes, role, some)
            yield from in_batches(((k, counts[k]) for k in some if k in counts), FACTS_AT_ONCE)

    def jobs(self, ids: Iterable[int]) -> Iterator[Job]:
        """`ids` must ascend. The jobs lack their archived parts."""
        for batch in self._affordable(ABOUT_JOBS, "job", ids):
            facts = self._facts(ABOUT_JOBS, "job", batch)
            if len(self._names.clusters) > 1 or self._names.default_cluster:
                facts = map(self._with_cluster, facts)
            for same_id in assembly.jobs_by_id(facts, self._flushes):
                yield from same_id

    def _with_cluster(self, fact: Fact) -> Fact:
        """A message with no cluster would join another cluster's job of the same id."""
        if fact.cluster:
            return fact
        names = self._names
        return fact._replace(cluster=names.cluster_beside(fact.origin) or names.default_cluster)

    def with_parts(self, jobs: Iterable[Job], shape: Any) -> Iterator[Job]:
        """The same jobs, each with its archived steps or suspensions."""
        if shape not in self._shapes:
            yield from jobs
            return
        for some in in_batches(((job, 1 + len(job.steps)) for job in jobs), KEYS_AT_ONCE):
            counts = self._count([shape], "index", {job.job_db_inx or 0 for job in some})
            # The parts of an index are fetched once for all the jobs in a batch that have it.
            uncounted = dict(counts)
            weights = [uncounted.pop(job.job_db_inx or 0, 0) for job in some]
            batches = list(in_batches(zip(some, weights, strict=True), FACTS_AT_ONCE))[::-1]
            # Jobs that have been handed out must not be kept, with their steps.
            some.clear()
            while batches:
                yield from self._attached(batches.pop(), shape, counts)

    def _attached(self, jobs: list[Job], shape: Any, indexes: Collection[int]) -> Iterator[Job]:
        """Empties the list. Each job's steps are made only as it is handed out."""
        owners = {ownership.place_of(job): job for job in jobs if job.job_db_inx in indexes}
        parts = ownership.by_place(self._facts([shape], "index", {index for _, index in owners}))
        shares = self._shares({place: parts[place] for place in owners if place in parts}, owners)
        self._left_over.update(index for (_, index), share in shares.items() if None in share)
        del owners, parts
        jobs.reverse()
        while jobs:
            job = jobs.pop()
            if found := shares.get(ownership.place_of(job), {}).get(ownership.key_of(job)):
                ownership.attach(job, found)
            yield job

    def _shares(
        self, parts: dict[Place, list[Fact]], at_hand: dict[Place, Job]
    ) -> dict[Place, dict[JobKey | None, list[Fact]]]:
        """Shares out each place's parts among all the jobs that have it, selected or not."""
        rows = Counter(holder[:2] for holder in self._holders([JobRow], parts))
        rivals: dict[Place, list[Job]] = defaultdict(list)
        shares = {}
        for place, found in parts.items():
            # Nearly always, the job at hand has the only archived row there, and takes them all.
            job = at_hand.get(place)
            is_alone = job is not None and job.is_archived and rows[place] == 1
            if job and is_alone and None not in (share := ownership.shared_out(found, [job])):
                shares[place] = share
        contested = parts.keys() - shares.keys()
        holders = self._holders(ABOUT_JOBS, contested)
        for rival in self.jobs(sorted({job_id for _, _, job_id in holders})):
            rival.steps = []
            rivals[ownership.place_of(rival)].append(rival)
        return shares | {p: ownership.shared_out(parts[p], rivals[p]) for p in contested}

    def _holders(
        self, shapes: Sequence[Any], places: Collection[Place]
    ) -> Iterator[tuple[Any, ...]]:
        # A message that names no cluster may have joined a job of any.
        indexes = {index for _, index in places if index}
        for store in self._stores if indexes else ():
            for holder in store.holders(shapes, indexes):
                if holder[0] is None or holder[:2] in places:
                    yield holder

    def orphans(self) -> Iterator[Job]:
        """A job with no id for each place where archived steps have no owner."""
        if StepRow not in self._shapes:
            return
        doubtful = [sorted(self._left_over), *(store.doubtful_indexes() for store in self._stores)]
        for batch in self._affordable(PARTS, "index", _merged(doubtful)):
            parts = ownership.by_place(self._facts(PARTS, "index", batch))
            for place, share in self._shares(parts, {}).items():
                if job := ownership.orphan(place, share.get(None, [])):
                    yield job
