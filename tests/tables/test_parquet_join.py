"""Joining Parquet files by their footers, and the Thrift codec that it rests on."""

import io

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from slurmpack.export import parquet_join, thrift
from slurmpack.export.formats import ParquetPart


def table(first, count):
    numbers = range(first, first + count)
    return pa.table(
        {
            "number": pa.array(numbers, pa.int64()),
            "word": pa.array([f"w{n % 3}" if n % 5 else None for n in numbers], pa.string()),
            "nested": pa.array([[{"x": n / 2}] for n in numbers], pa.list_(pa.struct({"x": "f8"}))),
        }
    )


TABLES = [table(0, 100), table(0, 0), table(-500, 70)]


def joined(tmp_path, write, tables=TABLES):
    paths = [str(tmp_path / str(index)) for index in range(len(tables))]
    for rows, path in zip(tables, paths, strict=True):
        write(rows, path)
    with open(tmp_path / "joined.parquet", "wb") as output:
        parquet_join.join_parquet(paths, output)
    return tmp_path / "joined.parquet"


def assert_whole(path):
    expected = pa.concat_tables(TABLES).to_pylist()
    assert pq.read_table(path).to_pylist() == pl.read_parquet(path).to_dicts() == expected
    found = duckdb.sql(f"select number from '{path}' where number < 0 and word = 'w1'").fetchall()
    assert found == [(r["number"],) for r in expected if r["number"] < 0 and r["word"] == "w1"]


def test_the_parts_that_export_writes_are_joined_without_decoding(tmp_path, monkeypatch):
    def write(rows, path):
        with open(path, "wb") as file:
            part = ParquetPart(file, rows)
            for start in range(0, len(rows), 10):
                part.write(rows.slice(start, 10))
            part.close()

    monkeypatch.delattr(parquet_join, "_join_by_decoding")
    path = joined(tmp_path, write)
    assert pq.read_metadata(path).num_row_groups == 17
    assert_whole(path)


def test_files_with_page_indexes_are_not_copied(tmp_path):
    path = joined(tmp_path, lambda rows, path: pq.write_table(rows, path, write_page_index=True))
    assert_whole(path)
    with pytest.raises(ValueError, match="may hold offsets"):
        parquet_join._join_by_copying([tmp_path / "0"], io.BytesIO())


def test_files_with_bloom_filters_are_not_copied(tmp_path):
    def write(rows, path):
        duckdb.from_arrow(rows).write_parquet(path)

    assert_whole(joined(tmp_path, write))
    with pytest.raises(ValueError, match="may hold offsets"):
        parquet_join._join_by_copying([tmp_path / "0"], io.BytesIO())


def test_different_schemas_are_refused(tmp_path):
    with pytest.raises(ValueError, match="schema"):
        joined(tmp_path, pq.write_table, [TABLES[0], TABLES[0].drop_columns("word")])


@pytest.mark.parametrize("write", [pq.write_table, lambda t, f: pl.from_arrow(t).write_parquet(f)])
def test_a_real_footer_is_read_and_packed_to_the_same_bytes(write):
    write(TABLES[0], file := io.BytesIO())
    data = file.getvalue()
    footer = data[-8 - int.from_bytes(data[-8:-4], "little") : -8]
    fields = thrift.read(thrift.STRUCT, io.BytesIO(footer))
    assert fields[3][1] == 100
    assert thrift.packed(thrift.STRUCT, fields) == footer


@pytest.mark.parametrize(
    ("digits", "fields"),
    [
        ("15 01 16 ac02 00", {1: [5, -1], 2: [6, 150]}),
        ("16 ffffffffffffffffff01 00", {1: [6, -(1 << 63)]}),
        ("11 12 00", {1: [1, b""], 2: [2, b""]}),  # A bool is all in its type.
        ("08 28 02 6869 03 02 7f 00", {20: [8, b"hi"], 1: [3, b"\x7f"]}),  # Ids far apart.
        ("19 f5 0f" + "02" * 15 + "00", {1: [9, (5, [1] * 15)]}),  # A long list.
        ("1c 17 000000000000f03f 00 00", {1: [12, {1: [7, bytes.fromhex("000000000000f03f")]}]}),
    ],
)
def test_values_of_the_compact_protocol(digits, fields):
    data = bytes.fromhex(digits)
    assert thrift.read(thrift.STRUCT, io.BytesIO(data)) == fields
    assert thrift.packed(thrift.STRUCT, fields) == data
    for size in range(len(data)):
        with pytest.raises(ValueError, match="cut off"):
            thrift.read(thrift.STRUCT, io.BytesIO(data[:size]))


def test_a_map_is_refused():
    with pytest.raises(ValueError, match="not supported"):
        thrift.read(thrift.STRUCT, io.BytesIO(b"\x1b\0\0"))
