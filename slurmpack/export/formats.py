"""Writes a part of a table in each format, and joins the parts into one file."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain
from typing import IO, Any, Protocol

import numpy as np
import pyarrow as pa

from slurmpack.columnar import FORMAT_VERSION, arrays
from slurmpack.columnar.checksums import add_checksums
from slurmpack.columnar.from_records import column
from slurmpack.output.csv_cells import without_formulas
from slurmpack.output.jsonl import HUGE_BYTES, dumps, pieces_of_line
from slurmpack.output.values import HIDDEN

_ROWS_AS_OBJECTS = 2048
_COPIED_AT_ONCE = 1 << 20
_VALUES_AT_ONCE = 1 << 14
_SAMPLED_ROWS, _TELLING_BYTES = 1000, 1 << 14


class Writer(Protocol):
    def __init__(self, file: IO[bytes], first: pa.Table) -> None: ...
    def write(self, rows: pa.Table) -> None: ...
    def close(self) -> None: ...


class Part(Writer, Protocol):
    @staticmethod
    def join(paths: Sequence[str], output: IO[bytes]) -> None: ...


class ParquetPart:
    """A part is an Arrow stream, so that each value is encoded only once, when parts are joined."""

    def __init__(self, file: IO[bytes], first: pa.Table) -> None:
        # Through a Python file, every buffer would be copied once more.
        self._file = pa.OSFile(os.fsencode(file.name), "wb")

    def write(self, rows: pa.Table) -> None:
        """Each call makes a stream, and later a row group. Columns of nulls take no room."""
        empty = [column.null_count == len(rows) for column in rows.columns]
        filled = rows.select([place for place, is_empty in enumerate(empty) if not is_empty])
        schema = filled.schema.with_metadata({"whole": rows.schema.serialize().to_pybytes()})
        with pa.ipc.new_stream(self._file, schema) as stream:
            stream.write_table(filled)

    def close(self) -> None:
        self._file.close()

    @staticmethod
    def join(paths: Sequence[str], output: IO[bytes]) -> None:
        groups = (rows for path in paths for rows in _row_groups(path))
        with closing(ParquetFile(output, first := next(groups))) as file:
            for rows in chain([first], groups):
                file.write(rows)


class ParquetFile:
    def __init__(self, file: IO[bytes], first: pa.Table) -> None:
        self._path, self._file = file.name, pa.OSFile(os.fsencode(file.name), "wb")
        self._writer = _parquet(self._file, first)

    def write(self, rows: pa.Table) -> None:
        if len(rows):
            self._writer.write_table(rows)

    def close(self) -> None:
        with self._file:
            self._writer.close()
        add_checksums(self._path)


def _row_groups(path: str) -> Iterator[pa.Table]:
    with pa.OSFile(os.fsencode(path)) as file:
        while file.tell() < file.size():
            filled = pa.ipc.open_stream(file).read_all()
            schema = pa.ipc.read_schema(pa.py_buffer(filled.schema.metadata[b"whole"]))
            columns = [
                filled[field.name]
                if field.name in filled.schema.names
                else arrays.nulls(field.type, len(filled))
                for field in schema
            ]
            yield pa.Table.from_arrays(columns, schema=schema)


def _parquet(file: pa.OSFile, first: pa.Table) -> Any:
    import pyarrow.parquet as pq

    # Dictionaries and statistics are most of the cost, so only columns that gain get them.
    sample = first.slice(0, _SAMPLED_ROWS)
    texts = [field.name for field in first.schema if pa.types.is_string(field.type)]
    return pq.ParquetWriter(
        file,
        first.schema,
        use_dictionary=[name for name in texts if _is_repetitive(sample[name])],
        write_statistics=[
            field.name for field in first.schema if pa.types.is_primitive(field.type)
        ],
        compression=_compression(sample),
        write_batch_size=_VALUES_AT_ONCE,
        write_page_checksum=True,
    )


def _is_repetitive(sample: pa.ChunkedArray) -> bool:
    return 10 * len(sample.unique()) < len(sample)


def _compression(sample: pa.Table) -> str | dict[str, str]:
    """Leaves text such as usage strings uncompressed: Snappy is slow on it, and saves little."""
    if any(map(pa.types.is_nested, sample.schema.types)):
        return "snappy"  # A choice by column would have to name every leaf.
    return {name: "none" if _is_noisy(sample[name]) else "snappy" for name in sample.schema.names}


def _is_noisy(sample: pa.ChunkedArray) -> bool:
    if not pa.types.is_string(sample.type):
        return False
    data, _ = arrays.bytes_of(sample.combine_chunks())
    return len(data) >= _TELLING_BYTES and 2 * len(pa.compress(data, "snappy")) > len(data)


class CsvPart:
    def __init__(self, file: IO[bytes], first: pa.Table) -> None:
        self._file = file
        self._write(pa.RecordBatch.from_arrays(_no_rows(first), schema=first.schema), header=True)

    def write(self, rows: pa.Table) -> None:
        for batch in rows.to_batches(4 * _ROWS_AS_OBJECTS):
            self._write(batch, header=False)

    def _write(self, rows: pa.RecordBatch, *, header: bool) -> None:
        import pyarrow.csv

        cells = pa.record_batch(dict(_cells("", _for_text(rows).to_struct_array())))
        pyarrow.csv.write_csv(cells, self._file, pyarrow.csv.WriteOptions(include_header=header))

    def close(self) -> None:
        pass

    @staticmethod
    def join(paths: Sequence[str], output: IO[bytes]) -> None:
        for index, path in enumerate(paths):
            with open(path, "rb") as part:
                if index:
                    part.readline()
                shutil.copyfileobj(part, output)


def _no_rows(table: pa.Table) -> list[pa.Array]:
    return [arrays.nulls(field.type, 0) for field in table.schema]


def _cells(name: str, values: pa.Array) -> Iterator[tuple[str, pa.Array]]:
    kind = values.type
    if pa.types.is_struct(kind):
        for field, member in zip(kind, values.flatten(), strict=True):
            yield from _cells(f"{name}.{field.name}" if name else field.name, member)
    elif pa.types.is_list(kind) or pa.types.is_map(kind):
        found = (None if v is None else dumps(v)[:-1] for v in _python_values(values))
        yield name, arrays.byte_strings(list(found), pa.string())
    elif pa.types.is_binary(kind):
        yield name, column([v if v is None else _hex(v) for v in values.to_pylist()], pa.string())
    elif pa.types.is_string(kind):
        yield name, without_formulas(values)
    else:
        yield name, values


def _python_values(values: pa.Array) -> list[Any]:
    """A map becomes a dict, where pyarrow makes a list of pairs."""
    found: list[Any] = values.to_pylist()
    return [v if v is None else dict(v) for v in found] if pa.types.is_map(values.type) else found


def _hex(data: bytes) -> str:
    return HIDDEN if data == HIDDEN.encode() else data.hex()


class JsonLinesPart:
    def __init__(self, file: IO[bytes], first: pa.Table) -> None:
        self._file = file

    def write(self, rows: pa.Table) -> None:
        for batch in rows.to_batches(_ROWS_AS_OBJECTS):
            spelled = _for_text(batch)
            cells = zip(*map(_python_values, spelled.columns), strict=True)
            names = spelled.schema.names
            objects = [dict(zip(names, row, strict=True)) for row in cells]
            if batch.nbytes > HUGE_BYTES:
                for index, row in enumerate(objects):
                    is_huge = batch.slice(index, 1).nbytes > HUGE_BYTES
                    self._file.writelines(pieces_of_line(row) if is_huge else [dumps(row)])
            else:
                self._file.writelines(map(dumps, objects))

    def close(self) -> None:
        pass

    @staticmethod
    def join(paths: Sequence[str], output: IO[bytes]) -> None:
        _concatenate(paths, output)


def _concatenate(paths: Sequence[str], output: IO[bytes]) -> None:
    for path in paths:
        with open(path, "rb") as part:
            shutil.copyfileobj(part, output, _COPIED_AT_ONCE)


def _for_text(rows: pa.RecordBatch) -> pa.RecordBatch:
    """For CSV and JSON Lines: timestamps become text, and the format version becomes a column."""
    columns: dict[str, Any] = {}
    for name, values in zip(rows.schema.names, rows.columns, strict=True):
        if pa.types.is_timestamp(values.type):
            moments = arrays.values_of(values).view("datetime64[us]")
            spelled = np.datetime_as_string(moments, "s", "UTC").astype("S20")
            offsets = arrays.offsets_of(np.full(len(rows), spelled.itemsize))
            valid = arrays.validity_of(values)
            values = arrays.strings(spelled.tobytes(), offsets, pa.string(), valid)
        columns[name] = values
    columns["_format_version"] = arrays.numbers(np.full(len(rows), FORMAT_VERSION))
    return pa.record_batch(columns)


FORMATS: dict[str, type[Part]] = {"parquet": ParquetPart, "csv": CsvPart, "jsonl": JsonLinesPart}
WHOLE_FILES: dict[str, type[Writer]] = {**FORMATS, "parquet": ParquetFile}
"""For a table that is written in one piece."""
