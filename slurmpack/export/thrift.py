"""As much of Thrift's compact protocol as a Parquet footer uses, read with no schema.

An integer is an int, a string is bytes, a list is `(item type, items)`, and a struct is a `Struct`.
Other values stay packed. Thrift's own libraries need Parquet's schema compiled in, and drop
fields that it doesn't list.
"""

from __future__ import annotations

from typing import IO, Any

_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, STRUCT = (*range(1, 10), 12)
_FIXED_SIZES = {_TRUE: 1, _FALSE: 1, _BYTE: 1, _DOUBLE: 8}

Struct = dict[int, list[Any]]
"""For each field's id, `[type, value]`."""


def read(kind: int, stream: IO[bytes]) -> Any:
    """Raises ValueError for data that is cut off, or holds a map, a set or a UUID."""
    if kind in (_I16, _I32, _I64):
        number = _read_varint(stream)
        return number >> 1 ^ -(number & 1)
    if kind == STRUCT:
        fields, id_ = {}, 0
        while head := _exactly(1, stream)[0]:
            id_ = id_ + (head >> 4) if head >> 4 else read(_I16, stream)
            kind = head & 0xF
            fields[id_] = [kind, b"" if kind in (_TRUE, _FALSE) else read(kind, stream)]
        return fields
    if kind == _LIST:
        count, kind = divmod(_exactly(1, stream)[0], 16)
        count = _read_varint(stream) if count == 15 else count
        return kind, [read(kind, stream) for _ in range(count)]
    if kind == _BINARY:
        return _exactly(_read_varint(stream), stream)
    if kind not in _FIXED_SIZES:
        raise ValueError(f"Thrift type {kind} is not supported")
    return _exactly(_FIXED_SIZES[kind], stream)


def _exactly(size: int, stream: IO[bytes]) -> bytes:
    if len(data := stream.read(size)) < size:
        raise ValueError("the Thrift data is cut off")
    return data


def _read_varint(stream: IO[bytes]) -> int:
    number = shift = 0
    while (byte := _exactly(1, stream)[0]) & 0x80:
        number, shift = number | (byte & 0x7F) << shift, shift + 7
    return number | byte << shift


def packed(kind: int, value: Any) -> bytes:
    """The inverse of `read`. A value of any other type may be given as its packed bytes."""
    if kind == _BINARY:
        return _varint(len(value)) + bytes(value)
    if isinstance(value, bytes):
        return value
    if isinstance(value, int):
        return _varint(value << 1 ^ value >> 63)
    if kind == _LIST:
        kind, items = value
        return list_head(kind, len(items)) + b"".join([packed(kind, item) for item in items])
    parts: list[bytes] = []
    last = 0
    for id_, (kind, member) in value.items():
        is_near = 0 < id_ - last < 16
        head = bytes([id_ - last << 4 | kind]) if is_near else bytes([kind]) + packed(_I16, id_)
        parts += head, packed(kind, member)
        last = id_
    return b"".join(parts) + b"\0"


def list_head(kind: int, count: int) -> bytes:
    return bytes([count << 4 | kind]) if count < 15 else bytes([0xF0 | kind]) + _varint(count)


def _varint(number: int) -> bytes:
    data = bytearray()
    while number > 0x7F:
        data.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes((*data, number))
