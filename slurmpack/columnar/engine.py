"""DuckDB, set up to stay off the network and within bounded memory.

Text in the database is spelled as in `columnar.text`, since DuckDB takes only UTF-8.
"""

from __future__ import annotations

import json
import os
import re
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from slurmpack import limits
from slurmpack.columnar.text import escaped, unescaped
from slurmpack.errors import OutputError, SlurmpackError
from slurmpack.output import scratch

if TYPE_CHECKING:
    import pyarrow as pa

SCHEMA = "slurmpack"
"""Holds our own relations, so that `main` has only those that users query."""
_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    # With nowhere to put an extension, even an explicit INSTALL fails before it connects.
    "extension_directory": os.path.join(os.devnull, "extensions"),
    "preserve_insertion_order": False,
    # Each thread has buffers of its own, and with two a large sort runs out of memory.
    "threads": 1,
    # Each checkpoint compresses the tables again, which doubles the time to load them.
    "checkpoint_threshold": "1TB",
}
_ROWS_AT_ONCE = 8192
_FETCHED_AT_ONCE = 256
"""Few enough for their text to stay in the processor's cache while it is worked on."""


@cache
def read_script(folder: Path, name: str) -> str:
    """A `.sql` file, without its comments. Its `{placeholders}` are for `str.format`."""
    text = (folder / f"{name}.sql").read_text()
    return re.sub(r"(?m)^\s*--.*\n", "", text)


def words_in(*sql: str) -> set[str]:
    """Includes the name of every column that the SQL reads."""
    return set(re.findall(r"\w+", " ".join(sql)))


def quoted(path: str) -> str:
    return "'{}'".format(path.replace("'", "''"))


class Engine:
    """A connection. Each has temporary tables of its own, and streams one result at a time."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, folder: str) -> None:
        self.connection = connection
        self.folder = folder
        """Private, and removed with the database."""
        self._cursors: weakref.WeakSet[Engine] = weakref.WeakSet()
        self.run(f"use {SCHEMA}")

    @classmethod
    def open(cls) -> Engine:
        with _explained():
            folder = tempfile.mkdtemp(prefix="slurmpack-")
        own = {"temp_directory": folder, "memory_limit": f"{limits.DATABASE_BYTES.value}B"}
        connection = duckdb.connect(config=_SETTINGS | own)
        scratch.remove_with(connection, folder)
        connection.execute(f"""
            create schema {SCHEMA}; set parquet_metadata_cache = true;
            set enable_external_file_cache = false; set enable_progress_bar = false
        """)
        return cls(connection, folder)

    def cursor(self) -> Engine:
        """Another connection to the same database."""
        other = Engine(self.connection.cursor(), self.folder)
        vars(other)["parent"] = self  # The folder goes when the first connection is collected.
        self._cursors.add(other)
        return other

    @contextmanager
    def sharing_memory(self) -> Iterator[None]:
        """While input is decoded, half of DuckDB's memory is left to the decoder."""
        import pyarrow as pa

        self.run(f"set memory_limit = '{limits.DATABASE_BYTES.value // 2}B'")
        try:
            yield
        finally:
            pa.default_memory_pool().release_unused()
            self.run(f"set memory_limit = '{limits.DATABASE_BYTES.value}B'")

    def interrupt(self) -> None:
        """From any thread: makes what is running here, or on a cursor, raise SlurmpackError."""
        self.connection.interrupt()
        with suppress(RuntimeError):  # The set changed, and the caller tries again.
            for other in list(self._cursors):
                other.interrupt()

    def run(self, sql: str, /, **parameters: object) -> None:
        """Each statement ends a line with `;`, and takes the parameters that it names."""
        for statement in sql.split(";\n") if parameters else [sql]:
            names = set(re.findall(r"\$(\w+)", statement)) if parameters else ()
            if statement.strip():
                with _explained():
                    values = {name: _spelled(parameters[name], escaped) for name in names}
                    self.connection.execute(statement, values or None)

    def rows(self, query: str, /, **parameters: object) -> list[Any]:
        return [
            _spelled(row, unescaped) for some in self.stream(query, **parameters) for row in some
        ]

    def stream(self, query: str, /, **parameters: object) -> Iterator[list[Any]]:
        """Some rows at a time, with text as the database spells it."""
        self.run(query, **parameters)
        while True:
            with _explained():
                some = self.connection.fetchmany(_FETCHED_AT_ONCE)
            if not some:
                return
            yield some

    def batches(self, query: str) -> Iterator[pa.RecordBatch]:
        """At least one, though it may have no rows."""
        import pyarrow as pa

        with _explained():
            reader = self.connection.sql(query).to_arrow_reader(_ROWS_AT_ONCE)
            if (first := next(iter(reader), None)) is None:
                nothing = [pa.nulls(0, kind) for kind in reader.schema.types]
                first = pa.RecordBatch.from_arrays(nothing, schema=reader.schema)
            yield first
            yield from reader

    def insert(
        self, table: str, batches: Sequence[pa.RecordBatch], *, is_new: bool = False
    ) -> None:
        self.connection.register("incoming", _Stream(batches))
        start = f'create table "{table}" as' if is_new else f'insert into "{table}" by name'
        try:
            self.run(f"{start} from incoming")
        finally:
            self.connection.unregister("incoming")

    def define(
        self, table: str, columns: Mapping[str, str], rows: Iterable[Sequence[object]]
    ) -> None:
        """`table` is such as `table x` or `temp table x`, and `columns` gives the SQL types."""
        typed = ", ".join(f"{name} {kind}" for name, kind in columns.items())
        self.run(f"create or replace {table} ({typed})")
        cells = ", ".join(
            f"(cells -> {n})::{kind}" if kind.endswith("]") else f"(cells ->> {n})::{kind}"
            for n, kind in enumerate(columns.values())
        )
        # One JSON text is bound many times as fast as a parameter for each value.
        unpacked = f"select {cells} from (select unnest(?::json::json[]) as cells)"
        remaining = iter(rows)
        while some := list(islice(remaining, _ROWS_AT_ONCE)):
            text = json.dumps(some, ensure_ascii=False)
            if not text.isascii():
                text = json.dumps(_spelled(some, escaped))
            with _explained():
                self.connection.execute(f"insert into {table.split()[-1]} {unpacked}", [text])

    def tabulate(
        self, table: str, query: str, columns: Mapping[str, str], function: Callable[..., Any]
    ) -> None:
        """Gives SQL the use of a Python function, as a table of its arguments and its results.

        `query` gives the distinct arguments, and `function` the rest of `columns` as a tuple.
        """
        self.define(table, columns, ((*row, *function(*row)) for row in self.rows(query)))


class _Stream:
    """Wraps Arrow batches, since DuckDB imports pandas when given one of pyarrow's own classes."""

    def __init__(self, batches: Sequence[pa.RecordBatch]) -> None:
        self._batches = batches

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        import pyarrow as pa

        reader = pa.RecordBatchReader.from_batches(self._batches[0].schema, self._batches)
        return reader.__arrow_c_stream__()


def _spelled(value: Any, respell: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return respell(value)
    if isinstance(value, list | tuple):
        items = [
            item if item is None or type(item) is int else _spelled(item, respell) for item in value
        ]
        return items if isinstance(value, list) else tuple(items)
    if isinstance(value, dict):
        return {key: _spelled(item, respell) for key, item in value.items()}
    return value


@contextmanager
def interruptible() -> Iterator[None]:
    """DuckDB turns the KeyboardInterrupt of a signal's handler into a RuntimeError."""
    try:
        yield
    except RuntimeError as error:
        if str(error) == "Query interrupted":
            raise KeyboardInterrupt from None
        raise


@contextmanager
def _explained() -> Iterator[None]:
    try:
        with interruptible():
            yield
    except duckdb.OutOfMemoryException as error:
        raise SlurmpackError(str(limits.DATABASE_BYTES.refusal())) from error
    except (duckdb.Error, OSError) as error:
        reason = str(error).strip().splitlines()[0]
        if isinstance(error, duckdb.IOException | OSError) and ".parquet" not in reason:
            advice = "set TMPDIR to a folder with more room"
            raise OutputError(f"temporary files can't be written: {reason}; {advice}") from error
        link = r"[^\s\"']*/slurmpack-\w+/\d+\.parquet"
        raise SlurmpackError(re.sub(link, lambda m: os.path.realpath(m[0]), reason)) from error
