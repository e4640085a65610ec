"""Makes one Parquet file of several without decoding them, which pyarrow can't.

The row groups are copied as they are, and a footer is written that lists them at their new
offsets. That is right only if every offset in a footer is one that we know of. So a footer with
any other field, as a later pyarrow may write, sends the join to a slower way that decodes.
"""

from __future__ import annotations

import io
import os
from collections.abc import Sequence
from typing import IO

from slurmpack.export import thrift
from slurmpack.export.thrift import STRUCT, Struct
from slurmpack.garbage import rare_garbage_collection
from slurmpack.output.atomic import start_syncing

_MAGIC = b"PAR1"
_COPIED_AT_ONCE = 1 << 20

# Field ids in the structs of parquet.thrift. Those missing from the known ones point to page
# indexes, Bloom filters or other files, or mean encryption.
_SCHEMA, _ROW_COUNT, _ROW_GROUPS = 2, 3, 4
_KNOWN_IN_FILE = {*range(1, 8)}  # FileMetaData
_COLUMNS, _GROUP_OFFSET, _ORDINAL = 1, 5, 7
_KNOWN_IN_GROUP = {*range(1, 8)}  # RowGroup
_CHUNK_OFFSET, _DETAILS = 2, 3
_KNOWN_IN_CHUNK = {_CHUNK_OFFSET, _DETAILS}  # ColumnChunk
_PAGE_OFFSETS = (9, 10, 11)
_KNOWN_IN_DETAILS = {*range(1, 14), 16}  # ColumnMetaData


@rare_garbage_collection()
def join_parquet(paths: Sequence[str], output: IO[bytes]) -> None:
    """There must be at least one file. `output` is empty, and can seek."""
    try:
        _join_by_copying(paths, output)
    except ValueError:
        output.seek(0)
        output.truncate()
        _join_by_decoding(paths, output)


def _join_by_copying(paths: Sequence[str], output: IO[bytes]) -> None:
    """Raises ValueError for files that it can't be sure to join."""
    output.write(_MAGIC)
    # The row groups are packed at once, since as objects they take far more memory.
    groups, group_count, row_count, schema = bytearray(), 0, 0, None
    for path in paths:
        shift = output.tell() - len(_MAGIC)
        footer = _only_known(_copy_row_groups(path, output), _KNOWN_IN_FILE)
        start_syncing(output)
        schema = schema or footer[_SCHEMA]
        if footer[_SCHEMA] != schema:
            raise ValueError("the schemas differ")
        row_count += footer[_ROW_COUNT][1]
        for group in _items(footer, _ROW_GROUPS):
            _move(group, shift)
            groups += thrift.packed(STRUCT, group)
            group_count += 1
    footer[_ROW_COUNT][1] = row_count
    footer[_ROW_GROUPS][1] = thrift.list_head(STRUCT, group_count) + groups
    packed = thrift.packed(STRUCT, footer)
    output.write(packed + len(packed).to_bytes(4, "little") + _MAGIC)


def _copy_row_groups(path: str, output: IO[bytes]) -> Struct:
    """Returns the footer. A file is: magic, row groups, footer, the footer's length, magic."""
    with open(path, "rb") as file:
        end = file.seek(-4 - len(_MAGIC), os.SEEK_END)
        end -= int.from_bytes(file.read(4), "little")
        if file.read() != _MAGIC:
            raise ValueError("not a plain Parquet file")
        for position in range(file.seek(len(_MAGIC)), end, _COPIED_AT_ONCE):
            output.write(file.read(min(_COPIED_AT_ONCE, end - position)))
        footer: Struct = thrift.read(STRUCT, io.BytesIO(file.read()))
    return footer


def _move(group: Struct, shift: int) -> None:
    _only_known(group, _KNOWN_IN_GROUP).pop(_ORDINAL, None)
    offsets = [group.get(_GROUP_OFFSET)]
    for chunk in _items(group, _COLUMNS):
        offsets.append(_only_known(chunk, _KNOWN_IN_CHUNK).get(_CHUNK_OFFSET))
        offsets += map(_only_known(chunk[_DETAILS][1], _KNOWN_IN_DETAILS).get, _PAGE_OFFSETS)
    for offset in offsets:
        if offset and offset[1]:  # 0 stands for none.
            offset[1] += shift


def _items(struct: Struct, field: int) -> list[Struct]:
    items: list[Struct] = struct[field][1][1]
    return items


def _only_known(struct: Struct, known: set[int]) -> Struct:
    if unknown := struct.keys() - known:
        raise ValueError(f"unknown fields {sorted(unknown)} may hold offsets")
    return struct


def _join_by_decoding(paths: Sequence[str], output: IO[bytes]) -> None:
    """pyarrow raises its own error if a file is not Parquet, or the schemas differ."""
    import pyarrow.parquet as pq

    with open(paths[0], "rb") as first, pq.ParquetWriter(output, pq.read_schema(first)) as writer:
        for path in paths:
            with open(path, "rb") as file:
                part = pq.ParquetFile(file)
                for group in range(part.num_row_groups):
                    writer.write_table(part.read_row_group(group))
