"""Facts in columns. Only the rows that a query asks for become Python objects."""

from __future__ import annotations

import mmap
import tempfile
import weakref
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from slurmpack.columnar import arrays
from slurmpack.columnar.arrays import Mask, Numbers
from slurmpack.jobs.context import Context
from slurmpack.jobs.facts import ALIASES, SHAPES, TIMED, Fact, JobRow, StepRow
from slurmpack.jobs.rules import JOB_COPIES, LAST_TIME
from slurmpack.jobs.scratch import using_scratch
from slurmpack.jobs.stores import OWNER_COLUMNS, Holder, Role, Search
from slurmpack.jobs.tidy import reading
from slurmpack.jobs.tidy.reading import numbers_at, path_of

_IDS_AT_ONCE = 1 << 16
_BYTES_OF_COPIES = 32 << 20


class Segment(Protocol):
    """Some thousands of rows of one record table."""

    def bounds(self, path: str) -> tuple[int, int] | None:
        """The least and the greatest value in a column, if that is known."""

    def rows(self, paths: Sequence[str] | None = None) -> pa.RecordBatch:
        """At least these columns, or all. One that is all null may be missing."""

    def rows_at(self, positions: Numbers) -> pa.RecordBatch:
        """With all columns. The positions ascend."""


class _Spilled:
    """A batch in a temporary file."""

    def __init__(self, file: Any, rows: pa.RecordBatch, keys: Sequence[str]) -> None:
        found = {path: numbers_at(rows, path) for path in keys}
        self._bounds = {path: (int(n.min()), int(n.max())) for path, n in found.items()}
        self._file = file
        self._offset = file.seek(file.tell() + -file.tell() % mmap.ALLOCATIONGRANULARITY)
        rows = reading.without_empty_columns(rows)
        with pa.ipc.new_stream(file, rows.schema) as writer:
            writer.write_batch(rows)
        file.flush()
        self._size = file.tell() - self._offset

    def bounds(self, path: str) -> tuple[int, int] | None:
        return self._bounds.get(path)

    def rows(self, paths: Sequence[str] | None = None) -> pa.RecordBatch:
        # Mapped anew each time, since pages count as memory while they are mapped.
        data = mmap.mmap(self._file.fileno(), self._size, prot=mmap.PROT_READ, offset=self._offset)
        return pa.ipc.open_stream(pa.py_buffer(data)).read_next_batch()

    def rows_at(self, positions: Numbers) -> pa.RecordBatch:
        return reading.taken(self.rows(), positions)


class ColumnStore:
    def __init__(self, context: Context, *, keeps_scripts: bool) -> None:
        self._context, self._keeps_scripts = context, keeps_scripts
        self._segments: dict[Any, list[Segment]] = defaultdict(list)
        self._file: Any = None
        self._doubtful: Numbers | None = None
        self._latest = 0
        self._untimed: list[tuple[str, Segment]] = []

    def add(self, table: str, rows: pa.RecordBatch) -> None:
        shape = SHAPES[table]
        keys = [path_of(shape, role) for role in ("job", "index") if role in shape.roles]
        with using_scratch():
            if self._file is None:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, _discard, self._file)
            segment = _Spilled(self._file, rows, keys)
        self.add_segment(table, segment)

    def add_segment(self, table: str, segment: Segment) -> None:
        self._segments[SHAPES[table]].append(segment)
        self._doubtful = None
        if SHAPES[table] in TIMED:
            self._untimed.append((table, segment))

    def latest_time(self) -> int:
        # The last segments usually hold it, and the bounds of the others then rule them out.
        while self._untimed:
            table, segment = self._untimed.pop()
            paths = reading.time_columns(table)
            if not all((ends := segment.bounds(p)) and ends[1] <= self._latest for p in paths):
                times = reading.event_times(table, segment.rows(paths))
                self._latest = max(self._latest, int(times.max(initial=0)))
        return self._latest

    def batches(self, shape: Any, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        """All its rows of one shape, with at least these columns."""
        return (segment.rows(names) for _, segment in self._each([shape]))

    def _each(self, shapes: Sequence[Any]) -> Iterator[tuple[Any, Segment]]:
        return ((shape, segment) for shape in shapes for segment in self._segments.get(shape, ()))

    def ids_of(self, shapes: Sequence[Any], search: Search) -> Iterator[int]:
        found = [np.empty(0, np.int64)]
        for shape, segment in self._each(shapes):
            path = path_of(shape, "job")
            ids = numbers_at(segment.rows([path]), path).astype(np.int64)
            found.append(_distinct(ids[_is_found(segment, search)] if shape is JobRow else ids))
        return _each_of(_distinct(np.concatenate(found)))

    def ids_known_as(self, numbers: Collection[int]) -> Iterator[int]:
        for shape, segment in self._each(list(ALIASES)):
            job = path_of(shape, "job")
            for alias in ALIASES[shape]:
                if found := _matches(segment, alias, _sorted(numbers)):
                    yield from numbers_at(segment.rows([job]), job)[found[1]].tolist()

    def _matching(
        self, shapes: Sequence[Any], role: Role, keys: Collection[int]
    ) -> Iterator[tuple[Any, Segment, Numbers, Numbers]]:
        """With the key and the position of each row that matches."""
        wanted = None
        for shape, segment in self._each(shapes):
            wanted = _sorted(keys) if wanted is None else wanted
            if found := _matches(segment, path_of(shape, role), wanted):
                yield shape, segment, *found

    def count(self, shapes: Sequence[Any], role: Role, keys: Collection[int]) -> dict[int, int]:
        counts: Counter[int] = Counter()
        for _, _, found, _ in self._matching(shapes, role, keys):
            counts.update(found.tolist())
        return counts

    def facts(self, shapes: Sequence[Any], role: Role, keys: Collection[int]) -> Iterator[Fact]:
        for shape, segment, _, positions in self._matching(shapes, role, keys):
            rows = segment.rows_at(positions)
            yield from reading.facts_in(
                shape, rows, self._context, keeps_scripts=self._keeps_scripts
            )

    def holders(self, shapes: Sequence[Any], indexes: Collection[int]) -> Iterator[Holder]:
        for shape, segment, found, positions in self._matching(shapes, "index", indexes):
            job = path_of(shape, "job")
            rows = _only(segment, [job, *reading.CLUSTER_COLUMNS], positions)
            clusters, ids = reading.clusters_in(rows, self._context), numbers_at(rows, job)
            yield from zip(clusters, found.tolist(), ids.tolist(), strict=True)

    def doubtful_indexes(self) -> Iterator[int]:
        if self._doubtful is None:
            found = [self._unowned(segment) for _, segment in self._each([StepRow])]
            self._doubtful = _distinct(np.concatenate([np.empty(0, np.uint64), *found]))
        return _each_of(self._doubtful)

    def _unowned(self, steps: Segment) -> Numbers:
        from slurmpack.jobs.tidy import copies, owners

        rows = steps.rows(owners.PART_COLUMNS)
        indexes = numbers_at(rows, "job_db_inx").astype(np.uint64)
        wanted = _distinct(indexes)
        jobs = [
            _only(segment, (*owners.JOB_COLUMNS, "mod_time", "_written"), matching[1])
            for _, segment in self._each([JobRow])
            if (matching := _matches(segment, "job_db_inx", wanted))
        ]
        distinct = copies.winners(jobs, JOB_COPIES, ["cluster"], _BYTES_OF_COPIES)
        found = owners.Candidates(distinct, are_archived=True).find(rows)
        return _distinct(indexes[found == owners.NOBODY])


def _discard(file: Any) -> None:
    """On a full disk, closing tries the failed write again."""
    with suppress(OSError):
        file.close()


def _distinct(numbers: Numbers) -> Numbers:
    """Sorted. `np.unique` takes several times as long on numbers that are nearly in order."""
    numbers = np.sort(numbers)
    return numbers[np.append(True, numbers[1:] != numbers[:-1])] if len(numbers) else numbers


def _each_of(numbers: Numbers) -> Iterator[int]:
    for first in range(0, len(numbers), _IDS_AT_ONCE):
        yield from numbers[first : first + _IDS_AT_ONCE].tolist()


def _sorted(keys: Collection[int]) -> Numbers:
    """As unsigned numbers, so that ids and indexes compare alike."""
    return np.sort(np.array([key % (1 << 64) for key in keys], np.uint64))


def _matches(segment: Segment, path: str, wanted: Numbers) -> tuple[Numbers, Numbers] | None:
    """The values and the positions of the rows that have one of `wanted`, which is sorted."""
    if (bounds := segment.bounds(path)) and bounds[0] >= 0:
        low, high = np.array(bounds, np.uint64)
        wanted = wanted[wanted.searchsorted(low) : wanted.searchsorted(high, "right")]
    if not len(wanted):
        return None
    values = numbers_at(segment.rows([path]), path)
    unsigned = values.astype(np.uint64, copy=False)
    near = np.flatnonzero((unsigned >= wanted[0]) & (unsigned <= wanted[-1]))
    positions = near[wanted[wanted.searchsorted(unsigned[near])] == unsigned[near]]
    return (values[positions], positions) if len(positions) else None


def _only(segment: Segment, paths: Sequence[str], positions: Numbers) -> pa.RecordBatch:
    rows, names = segment.rows(paths), {path.partition(".")[0] for path in paths}
    return rows.select([n for n in rows.schema.names if n in names]).take(arrays.numbers(positions))


def _is_found(jobs: Segment, search: Search) -> Mask:
    rows = jobs.rows(["time_submit", "time_end"])
    ends = numbers_at(rows, "time_end")
    is_found = numbers_at(rows, "time_submit") <= search.end
    is_found &= np.where(ends, ends, LAST_TIME) >= search.start
    if search.has_owner and is_found.any():
        names = ("_cluster", *OWNER_COLUMNS)
        owners, positions = reading.distinct_rows(jobs.rows(names), names)
        is_found &= np.array([search.has_owner(*owner) for owner in owners], bool)[positions]
    return is_found
