"""The record tables in the database: rows that were read, and views on exported Parquet files."""

from __future__ import annotations

import os
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from typing import TYPE_CHECKING, Any, NamedTuple

from slurmpack.columnar import FORMAT_VERSION, VERSION_KEY
from slurmpack.columnar.checksums import Checksums
from slurmpack.columnar.engine import Engine, quoted, words_in
from slurmpack.errors import SlurmpackError, UnreadableInputError

if TYPE_CHECKING:
    import pyarrow as pa

_HELD_BYTES, _HELD_BATCHES = 8 << 20, 256
_ROW_BITS = 40
_NEWER_COLUMNS = {"_cluster": "varchar", "_written": "bigint"}
_LACKING_IN_ARCHIVES = {"_sender": "varchar", "_connection": "bigint"}


class Only(NamedTuple):
    """Rows whose column has one of the values, which must be sorted."""

    column: str
    values: Sequence[int]


class _Part:
    """The rows that one reading gave to a table."""

    def __init__(self, number: int, reading: int, columns: Sequence[str]) -> None:
        self.number, self.reading, self.columns = number, reading, columns

    def rows(self, columns: Sequence[str], only: Only | None) -> str:
        return f'(select *, rowid as _place from "part {self.number}")'


class _ExportedPart(_Part):
    def __init__(self, engine: Engine, path: str, number: int, reading: int) -> None:
        self._checksums = Checksums(path)
        # DuckDB would take `*` or `[` in the path for a pattern, and takes only UTF-8.
        link = os.path.join(engine.folder, f"{number}.parquet")
        os.symlink(os.path.abspath(path), link)
        self._file = quoted(link)
        query = f"select value from parquet_kv_metadata({self._file}) where key = $key::blob"
        ((version,),) = engine.rows(query, key=VERSION_KEY) or [(b"none",)]
        if version != str(FORMAT_VERSION).encode():
            found = f"its format version is {version.decode(errors='replace')}"
            raise UnreadableInputError(
                f"{path}: {found}, and this slurmpack reads {FORMAT_VERSION}"
            )
        self._chunks: dict[str, list[Any]] = defaultdict(list)
        """For each column: its row groups, each with offset, size, and least and greatest value."""
        self._sizes: dict[int, int] = {}
        for some in engine.stream(f"""
            select split_part(path_in_schema, ', ', 1), row_group_num_rows, row_group_id,
                coalesce(nullif(dictionary_page_offset, 0), data_page_offset),
                total_compressed_size,
                try_cast(stats_min_value as hugeint), try_cast(stats_max_value as hugeint)
            from parquet_metadata({self._file}) order by row_group_id, column_id
        """):
            for column, size, *chunk in some:
                self._chunks[column].append(chunk)
                self._sizes[chunk[0]] = size
        super().__init__(number, reading, list(self._chunks))

    def rows(self, columns: Sequence[str], only: Only | None) -> str:
        """Verifies what DuckDB will read, and keeps DuckDB from using any other row group."""
        groups = set(self._sizes)
        for group, _, _, least, greatest in self._chunks[only.column] if only else ():
            if only and None not in (least, greatest):
                place = bisect_left(only.values, least)
                if place == len(only.values) or only.values[place] > greatest:
                    groups.discard(group)
        chunks = (chunk for column in columns for chunk in self._chunks[column])
        self._checksums.verify(
            (start, size) for group, start, size, *_ in chunks if group in groups
        )
        rows = f"""select *, file_row_number as _place
            from read_parquet({self._file}, file_row_number = true, hive_partitioning = false)"""
        if len(groups) == len(self._sizes):
            return f"({rows})"
        spans = (
            f"{rows} where file_row_number between {a} and {b}" for a, b in self._spans(groups)
        )
        return f"({' union all '.join(spans) or f'{rows} where false'})"

    def _spans(self, groups: set[int]) -> Iterator[tuple[int, int]]:
        """The first and the last row of each stretch of these row groups."""
        first = row = 0
        for group, size in self._sizes.items():
            row += size
            if group not in groups:
                first = row
            elif group + 1 not in groups:
                yield first, row - 1


class RecordTables:
    """The record tables, whose rows are kept by the number of the reading that gave them.

    A reading is one pass over some inputs, or one exported folder.
    """

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._parts: dict[str, list[_Part]] = defaultdict(list)
        self._numbers = count(1)
        self._held: dict[tuple[str, int], list[pa.RecordBatch]] = defaultdict(list)
        self._held_bytes = 0

    def __contains__(self, table: str) -> bool:
        return bool(self._parts.get(table))

    def __iter__(self) -> Iterator[str]:
        return iter([table for table, parts in self._parts.items() if parts])

    def add(self, table: str, rows: pa.RecordBatch, reading: int) -> None:
        """The rows count once `flush` is called."""
        (held := self._held[table, reading]).append(rows)
        self._held_bytes += rows.get_total_buffer_size()
        if self._held_bytes > _HELD_BYTES or len(held) > _HELD_BATCHES:
            self.flush()

    def flush(self) -> None:
        held, self._held, self._held_bytes = self._held, defaultdict(list), 0
        for (table, reading), batches in held.items():
            parts = self._parts[table]
            part = next((part for part in parts if part.reading == reading), None)
            if is_new := part is None:
                parts.append(part := _Part(next(self._numbers), reading, batches[0].schema.names))
            assert part
            self.engine.insert(f"part {part.number}", batches, is_new=is_new)

    def forget(self, reading: int) -> None:
        self.flush()
        for parts in self._parts.values():
            for part in [part for part in parts if part.reading == reading]:
                self.engine.run(f'drop table "part {part.number}"')
                parts.remove(part)

    def add_file(self, table: str, path: str, reading: int) -> None:
        """Raises UnreadableInputError for a file that `export` did not write as it is."""
        try:
            part = _ExportedPart(self.engine, path, next(self._numbers), reading)
        except UnreadableInputError:
            raise
        except (SlurmpackError, OSError) as error:
            reason = getattr(error, "strerror", None) or "it is not a sound Parquet file"
            raise UnreadableInputError(f"{path}: {reason}; export it again") from error
        if part.columns:
            self._parts[table].append(part)

    def columns(self, table: str) -> list[str]:
        return list({name: None for part in self._parts[table] for name in part.columns})

    def source(
        self, table: str, sql: str, only: Only | None = None, reading: int | None = None
    ) -> str:
        """A subquery with the table's columns that `sql` names, and `_reading` and `_row`.

        `_row` is unique in the database, and rises in the order in which the rows were read.
        `only` may leave in rows that it doesn't ask for.
        """
        named, selects = words_in(sql), []
        for part in self._parts[table]:
            if reading in (None, part.reading):
                held = [name for name in part.columns if name in named]
                cells = [
                    f"{part.reading} as _reading, {part.number << _ROW_BITS} + _place as _row",
                    *(f'"{name}"' for name in held),
                    *(
                        f"null::{kind} as {name}"
                        for name, kind in (_NEWER_COLUMNS | _LACKING_IN_ARCHIVES).items()
                        if name in named and name not in held
                    ),
                ]
                selects.append(f"select {', '.join(cells)} from {part.rows(held, only)}")
        return f"({' union all by name '.join(selects)})"

    def read(self, table: str, cells: str, reading: int | None = None) -> list[Any]:
        """A small table's rows, in the order read."""
        if not any(reading in (None, part.reading) for part in self._parts.get(table, ())):
            return []
        source = self.source(table, cells, reading=reading)
        return self.engine.rows(f"select {cells} from {source} order by _row")
