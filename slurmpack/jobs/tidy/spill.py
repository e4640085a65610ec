"""What jobs and steps are made from, in chunks that are sorted by job.

Any range of jobs can then be put together by itself, so memory doesn't grow with the input.
"""

from __future__ import annotations

import os
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa

from slurmpack.columnar import arrays
from slurmpack.columnar.arrays import Numbers
from slurmpack.jobs.tidy.reading import without_empty_columns

KEY = "_key"
Range = tuple[int, int]
"""The first key and the last."""
EVERYTHING: Range = (0, (1 << 64) - 1)

_BYTES_PER_SAMPLE = 1 << 18
_ALIGNMENT = 64


class Chunk(NamedTuple):
    table: str
    length: int
    size: int
    samples: list[int]
    """Keys at equal distances, from the first to the last."""
    place: tuple[str, int] | pa.RecordBatch
    """A file and an offset, or the rows themselves."""

    def size_within(self, keys: Range) -> int:
        """An estimate."""
        inside = bisect_right(self.samples, keys[1]) - bisect_left(self.samples, keys[0])
        return self.size * inside // len(self.samples)

    def rows(self, keys: Range = EVERYTHING) -> pa.RecordBatch:
        """Columns that are all null are missing."""
        rows = self.place
        if not isinstance(rows, pa.RecordBatch):
            with pa.memory_map(os.fsencode(rows[0])) as file:
                file.seek(rows[1])
                rows = pa.ipc.open_stream(file).read_next_batch()
        found, (low, high) = arrays.values_of(rows[KEY]), np.array(keys, np.uint64)
        first, end = found.searchsorted(low), found.searchsorted(high, "right")
        if end - first == len(rows):
            return rows
        # A copy lets go of the file, whose mapped pages would count as memory.
        copies = [pa.concat_arrays([column[first:end]]) for column in rows.columns]
        return pa.RecordBatch.from_arrays(copies, schema=rows.schema)


class Spill:
    """Keeps chunks in a file, or with none in memory."""

    def __init__(self, file: IO[bytes] | None = None) -> None:
        self._file = file
        self.chunks: list[Chunk] = []

    def add(self, table: str, rows: pa.RecordBatch, keys: Numbers) -> None:
        if not len(rows):
            return
        keys = keys.astype(np.uint64)
        rows = without_empty_columns(rows).append_column(KEY, arrays.numbers(keys))
        if (keys[1:] < keys[:-1]).any():
            order = np.argsort(keys, kind="stable")
            rows, keys = rows.take(arrays.numbers(order)), keys[order]
        size = rows.nbytes
        sampled = np.linspace(0, len(keys) - 1, 2 + size // _BYTES_PER_SAMPLE).astype(int)
        self.chunks.append(Chunk(table, len(rows), size, keys[sampled].tolist(), self._kept(rows)))

    def _kept(self, rows: pa.RecordBatch) -> tuple[str, int] | pa.RecordBatch:
        if self._file is None:
            return rows
        self._file.write(bytes(-self._file.tell() % _ALIGNMENT))
        offset = self._file.tell()
        with pa.ipc.new_stream(self._file, rows.schema) as writer:
            writer.write_batch(rows)
        return self._file.name, offset


def ranges(chunks: Iterable[Chunk], budget: int, row_overhead: int) -> Iterator[Range]:
    """Cuts the keys into ranges that take about `budget` bytes, unless one key takes more."""
    keys: list[int] = []
    costs: list[float] = []
    for chunk in chunks:
        keys += chunk.samples
        count = len(chunk.samples)
        costs += [(chunk.size + chunk.length * row_overhead) / count] * count
    if keys:
        found = np.array(keys, np.uint64)
        order = np.argsort(found)
        totals = np.cumsum(np.array(costs)[order])
        cuts = totals.searchsorted(np.arange(budget, totals[-1], budget))
        starts = sorted({0, *found[order][cuts].tolist(), EVERYTHING[1] + 1})
        yield from ((start, following - 1) for start, following in pairwise(starts))


def within(chunks: Iterable[Chunk], keys: Range) -> list[Chunk]:
    return [c for c in chunks if c.samples[0] <= keys[1] and keys[0] <= c.samples[-1]]
