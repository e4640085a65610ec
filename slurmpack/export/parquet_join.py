"""Makes one Parquet file of several without decoding them, which pyarrow can't.

The row groups are copied as they are, and a footer is written that lists them at their new
offsets. The footer is a Thrift struct in the compact protocol; `parquet.thrift` has the ids.
"""

from __future__ import annotations

import io
import os
from collections.abc import Iterable
from typing import IO, Any

from slurmpack.render.atomic import start_syncing

_MAGIC = b"PAR1"
_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, _STRUCT = (*range(1, 10), 12)
_ROW_COUNT, _ROW_GROUPS = 3, 4
_COLUMNS, _GROUP_OFFSET, _ORDINAL = 1, 5, 7
_CHUNK_OFFSETS, _COLUMN_DETAILS, _PAGE_OFFSETS = (2,), 3, (9, 10, 11)
_COPIED_AT_ONCE = 1 << 20

Struct = dict[int, list[Any]]
"""By id, each field's type and value."""


def join_parquet(paths: Iterable[str], output: IO[bytes]) -> None:
    """The files, one at least, have the same schema, and no page indexes or Bloom filters."""
    output.write(_MAGIC)
    groups, group_count, row_count = bytearray(), 0, 0
    for path in paths:
        shift = output.tell() - len(_MAGIC)
        footer = _copy_row_groups(path, output)
        start_syncing(output)
        row_count += footer[_ROW_COUNT][1]
        for group in footer[_ROW_GROUPS][1][1]:
            _move(group, shift)
            groups += _packed(_STRUCT, group)
            group_count += 1
    footer[_ROW_COUNT][1] = row_count
    footer[_ROW_GROUPS][1] = _list_head(_STRUCT, group_count) + groups
    packed = _packed(_STRUCT, footer)
    output.write(packed + len(packed).to_bytes(4, "little") + _MAGIC)


def _copy_row_groups(path: str, output: IO[bytes]) -> Struct:
    """Returns the footer."""
    with open(path, "rb") as file:
        end = file.seek(-4 - len(_MAGIC), os.SEEK_END)
        end -= int.from_bytes(file.read(4), "little")
        for position in range(file.seek(len(_MAGIC)), end, _COPIED_AT_ONCE):
            output.write(file.read(min(_COPIED_AT_ONCE, end - position)))
        footer: Struct = _read(_STRUCT, io.BytesIO(file.read()))
    return footer


def _move(group: Struct, shift: int) -> None:
    group.pop(_ORDINAL, None)
    offsets = [group.get(_GROUP_OFFSET)]
    for chunk in group[_COLUMNS][1][1]:
        offsets += map(chunk.get, _CHUNK_OFFSETS)
        offsets += map(chunk[_COLUMN_DETAILS][1].get, _PAGE_OFFSETS)
    for offset in offsets:
        if offset and offset[1]:
            offset[1] += shift


def _read(kind: int, stream: IO[bytes]) -> Any:
    if kind in (_I16, _I32, _I64):
        number = _read_varint(stream)
        return number >> 1 ^ -(number & 1)
    if kind == _STRUCT:
        fields, id_ = {}, 0
        while head := stream.read(1)[0]:
            id_ = id_ + (head >> 4) if head >> 4 else _read(_I16, stream)
            kind = head & 0xF
            fields[id_] = [kind, b"" if kind in (_TRUE, _FALSE) else _read(kind, stream)]
        return fields
    if kind == _LIST:
        count, kind = divmod(stream.read(1)[0], 16)
        count = _read_varint(stream) if count == 15 else count
        return kind, [_read(kind, stream) for _ in range(count)]
    if kind == _BINARY:
        return stream.read(_read_varint(stream))
    return stream.read({_TRUE: 1, _FALSE: 1, _BYTE: 1, _DOUBLE: 8}[kind])


def _read_varint(stream: IO[bytes]) -> int:
    number = shift = 0
    while (byte := stream.read(1)[0]) & 0x80:
        number, shift = number | (byte & 0x7F) << shift, shift + 7
    return number | byte << shift


def _packed(kind: int, value: Any) -> bytes:
    if kind == _BINARY:
        return _varint(len(value)) + bytes(value)
    if isinstance(value, bytes):
        return value
    if isinstance(value, int):
        return _varint(value << 1 ^ value >> 63)
    if kind == _LIST:
        kind, items = value
        return _list_head(kind, len(items)) + b"".join([_packed(kind, item) for item in items])
    parts: list[bytes] = []
    last = 0
    for id_, (kind, member) in value.items():
        is_near = 0 < id_ - last < 16
        head = bytes([id_ - last << 4 | kind]) if is_near else bytes([kind]) + _packed(_I16, id_)
        parts += head, _packed(kind, member)
        last = id_
    return b"".join(parts) + b"\0"


def _list_head(kind: int, count: int) -> bytes:
    return bytes([count << 4 | kind]) if count < 15 else bytes([0xF0 | kind]) + _varint(count)


def _varint(number: int) -> bytes:
    data = bytearray()
    while number > 0x7F:
        data.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes((*data, number))
