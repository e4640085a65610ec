"""Reads the record tables in a folder that `export` wrote. Their row groups serve as an index."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache

import pyarrow as pa
import pyarrow.parquet as pq

from slurmpack.columnar.arrays import Numbers
from slurmpack.columnar.schemas import FORMAT_VERSION, VERSION_KEY
from slurmpack.errors import UnreadableInputError
from slurmpack.jobs.tidy import reading
from slurmpack.sources.record import Problem

_CACHED_ROW_GROUPS = 2
_FEW_ROWS, _ROWS_AT_ONCE = 64, 4096


@contextmanager
def _reading(path: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        reason = str(error).strip().splitlines()[0]
        raise UnreadableInputError(f"{path}: {reason}; export it again") from error


class _Table:
    def __init__(self, path: str, unread: Collection[str]) -> None:
        self.path = path
        self.file = pq.ParquetFile(pa.OSFile(os.fsencode(path)))
        version = (self.file.schema_arrow.metadata or {}).get(VERSION_KEY.encode(), b"none")
        if version != str(FORMAT_VERSION).encode():
            raise UnreadableInputError(
                f"{path}: its format version is {version.decode(errors='replace')}, "
                f"and this slurmpack reads {FORMAT_VERSION}"
            )
        self._read = [name for name in self.file.schema_arrow.names if name not in unread]
        schema = self.file.schema
        self.columns = {schema.column(place).path: place for place in range(len(schema))}

    def read(self, group: int, paths: Sequence[str] | None) -> pa.RecordBatch:
        with _reading(self.path):
            rows = self.file.read_row_group(group, paths or self._read, use_threads=False)
        return reading.joined(rows.to_batches())

    def read_few(self, group: int, positions: Numbers) -> pa.RecordBatch:
        """Decodes a little at a time, and only up to the last of them."""
        found = []
        with _reading(self.path):
            pieces = self.file.iter_batches(_ROWS_AT_ONCE, [group], self._read, use_threads=False)
            for rows in pieces:
                if len(inside := positions[positions < len(rows)]):
                    found.append(reading.taken(rows, inside))
                if not len(positions := positions[len(inside) :] - len(rows)):
                    break
        return reading.joined(found)


class RowGroup:
    """A `columns.Segment`."""

    def __init__(
        self, table: _Table, number: int, whole: Callable[[_Table, int, None], pa.RecordBatch]
    ) -> None:
        self._table, self._number, self._whole = table, number, whole
        self._was_read = False
        self._bounds: dict[str, tuple[int, int] | None] = {}

    def bounds(self, path: str) -> tuple[int, int] | None:
        if path not in self._bounds:
            group, place = (
                self._table.file.metadata.row_group(self._number),
                self._table.columns.get(path),
            )
            found = None if place is None else group.column(place).statistics
            is_told = found is not None and found.has_min_max and not found.null_count
            self._bounds[path] = (found.min, found.max) if found and is_told else None
        return self._bounds[path]

    def rows(self, paths: Sequence[str] | None = None) -> pa.RecordBatch:
        if paths is None:
            return self._whole(self._table, self._number, None)
        return self._table.read(self._number, paths)

    def rows_at(self, positions: Numbers) -> pa.RecordBatch:
        # A second visit suggests that more will follow, and a whole row group is cached.
        is_first_visit, self._was_read = not self._was_read, True
        if is_first_visit and len(positions) <= _FEW_ROWS:
            return self._table.read_few(self._number, positions)
        return reading.taken(self.rows(), positions)


def row_groups(
    folder: str,
    tables: Collection[str],
    unread_in: Callable[[str], Collection[str]],
    report: Callable[[Problem], object],
) -> Iterator[tuple[str, RowGroup]]:
    """Those of the tables that the folder has, in the order given, without their unread columns."""
    whole = lru_cache(_CACHED_ROW_GROUPS)(_Table.read)
    for name in tables:
        if os.path.lexists(path := os.path.join(folder, f"{name}.parquet")):
            try:
                with _reading(path):
                    table = _Table(path, unread_in(name))
            except UnreadableInputError as error:
                report(error)
                continue
            yield from ((name, RowGroup(table, n, whole)) for n in range(table.file.num_row_groups))
