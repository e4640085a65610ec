"""Facts that were added one at a time, in a temporary SQLite database."""

from __future__ import annotations

import marshal
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from slurmpack.jobs.facts import ALIASES, HEAD, PARTS, SHAPES, Fact, JobRow, StepRow
from slurmpack.jobs.packing import dumps
from slurmpack.jobs.rules import LAST_TIME
from slurmpack.jobs.scratch import Scratch
from slurmpack.jobs.stores import Holder, Role, Search
from slurmpack.wire.releases import RELEASES

_HELD_BYTES = 1 << 20
_SHAPES = list(SHAPES.values())
_SHAPE_NUMBERS = {shape: number for number, shape in enumerate(_SHAPES)}
_RELEASE_NUMBERS = {release: number for number, release in enumerate(RELEASES)}
_RELEASE = HEAD.index("release")
_COLUMNS = {"job": "job", "index": "inx"}
_SCHEMA = """
    create table facts (shape, job, inx, cluster, first, last, release, packed);
    create table aliases (alias, job);
"""
# Made by the first query, which is faster than keeping them up while the input is read.
_INDEXES = """
    create index by_job on facts (job, shape, first, last) where job is not null;
    create index by_inx on facts (inx, shape, cluster, first, last, job);
    create index by_alias on aliases (alias, job);
"""


def _signed(number: int) -> int:
    """SQLite's integers are, and an index need not be."""
    return number - (1 << 64) if number >> 63 > 0 else number


def _unsigned(index: int) -> int:
    return index & ((1 << 64) - 1)


def _listed(numbers: Iterable[int]) -> str:
    return f"({','.join([str(_signed(number)) for number in numbers])})"


def _of(shapes: Sequence[Any]) -> str:
    return f"shape in {_listed(map(_SHAPE_NUMBERS.__getitem__, shapes))}"


class RecordStore:
    def __init__(self) -> None:
        self._scratch = Scratch(_SCHEMA)
        self._is_indexed = False
        self._facts: list[tuple[object, ...]] = []
        self._aliases: list[tuple[int, int]] = []
        self._held_bytes = 0
        self._clusters: dict[str | None, int] = {}
        self._shapes: set[Any] = set()

    def add(self, fact: Fact) -> None:
        shape = type(fact)
        self._shapes.add(shape)
        job = None if shape.job is None else fact.job or 0
        first = last = None
        if shape is JobRow:
            first, last = fact.time_submit or 0, fact.time_end or LAST_TIME
        elif shape is StepRow:
            first = fact.time_start
        if shape in ALIASES:
            aliases = filter(None, (getattr(fact, name) for name in ALIASES[shape]))
            self._aliases += [(_signed(alias), fact.job or 0) for alias in aliases]
        cluster = self._clusters.setdefault(fact.cluster, len(self._clusters))
        packed = dumps(fact[:_RELEASE] + fact[_RELEASE + 1 :])
        keys = _SHAPE_NUMBERS[shape], job, _signed(fact.index or 0), cluster, first, last
        self._facts.append((*keys, _RELEASE_NUMBERS[fact.release], packed))
        self._held_bytes += len(packed)
        if self._held_bytes > _HELD_BYTES:
            self._write()

    def _write(self) -> None:
        self._scratch.insert("facts", self._facts)
        self._scratch.insert("aliases", self._aliases)
        self._facts, self._aliases, self._held_bytes = [], [], 0

    def _select(self, shapes: Iterable[Any], query: str, *values: object) -> Iterator[Any]:
        if self._shapes.isdisjoint(shapes):
            return iter(())
        self._write()
        if not self._is_indexed:
            self._scratch.run(_INDEXES)
            self._is_indexed = True
        return self._scratch.select(query, *values)

    def ids_of(self, shapes: Sequence[Any], search: Search) -> Iterator[int]:
        query = f"""select distinct job from facts where job is not null and {_of(shapes)}
            and (last is null or (first <= ? and last >= ?)) order by job"""
        return (job for (job,) in self._select(shapes, query, search.end, search.start))

    def ids_known_as(self, numbers: Collection[int]) -> list[int]:
        query = f"select job from aliases where alias in {_listed(numbers)}"
        return [job for (job,) in self._select(ALIASES, query)]

    def _matching(
        self,
        columns: str,
        shapes: Sequence[Any],
        role: Role,
        keys: Collection[int],
        ending: str = "",
    ) -> Iterator[Any]:
        if self._shapes.isdisjoint(shapes):
            return iter(())
        condition = f"{_COLUMNS[role]} in {_listed(keys)} and {_of(shapes)}"
        return self._select(shapes, f"select {columns} from facts where {condition} {ending}")

    def count(self, shapes: Sequence[Any], role: Role, keys: Collection[int]) -> dict[int, int]:
        found = self._matching(f"{_COLUMNS[role]}, count(*)", shapes, role, keys, "group by 1")
        return {_unsigned(key) if role == "index" else key: count for key, count in found}

    def facts(self, shapes: Sequence[Any], role: Role, keys: Collection[int]) -> Iterator[Fact]:
        found = self._matching("shape, release, packed", shapes, role, keys, "order by +rowid")
        for shape, release, packed in found:
            values = marshal.loads(packed)
            whole = (*values[:_RELEASE], RELEASES[release], *values[_RELEASE:])
            yield tuple.__new__(_SHAPES[shape], whole)

    def holders(self, shapes: Sequence[Any], indexes: Collection[int]) -> Iterator[Holder]:
        clusters = list(self._clusters)
        for cluster, index, job in self._matching("cluster, inx, job", shapes, "index", indexes):
            yield clusters[cluster], _unsigned(index), job

    def archived_indexes(self) -> Iterator[int]:
        shapes = JobRow, *PARTS
        query = f"select distinct inx from facts where {_of(shapes)}"
        return (_unsigned(index) for (index,) in self._select(shapes, query))

    def doubtful_indexes(self) -> Iterator[int]:
        # A step is surely owned if the job that was submitted last before it had not ended.
        end_of_last = f"""select min(last) from facts where inx = step.inx and inx
            and {_of([JobRow])} and cluster = step.cluster and first <= step.first
            group by first order by first desc limit 1"""
        query = f"""select distinct inx from facts step where {_of([StepRow])}
            and not coalesce(({end_of_last}) >= step.first, 0) order by inx < 0, inx"""
        return (_unsigned(index) for (index,) in self._select([StepRow], query))
