"""Arrow arrays from NumPy's, and back, without copies.

`pyarrow.array` and `pyarrow.scalar` are avoided throughout: they import pandas, which takes as
long as decoding 200,000 messages.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence, Sized
from functools import cache, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from slurmpack.columnar.text import escaped

Numbers = NDArray[Any]
Mask = NDArray[np.bool_]


@cache
def dtype_of(kind: pa.DataType) -> np.dtype[Any]:
    """NumPy's type for the values. That of a timestamp is a signed integer."""
    letter = "f" if pa.types.is_floating(kind) else "iu"[pa.types.is_unsigned_integer(kind)]
    return np.dtype(f"{letter}{kind.bit_width // 8}")


def _bits(mask: Mask) -> pa.Buffer:
    return pa.py_buffer(np.packbits(mask, bitorder="little"))


def _validity(valid: Mask | None) -> pa.Buffer | None:
    return None if valid is None or valid.all() else _bits(valid)


def count_before(mask: Mask) -> int:
    """How many items precede the first true one."""
    return int(mask.argmax()) if mask.any() else len(mask)


def offsets_of(sizes: Numbers) -> Numbers:
    offsets = np.zeros(len(sizes) + 1, np.int32)
    np.cumsum(sizes, out=offsets[1:], dtype=np.int32)
    return offsets


def numbers(values: Numbers, kind: pa.DataType = None, valid: Mask | None = None) -> pa.Array:
    kind = pa.from_numpy_dtype(values.dtype) if kind is None else kind
    data = pa.py_buffer(np.ascontiguousarray(values, dtype_of(kind)))
    return pa.Array.from_buffers(kind, len(values), [_validity(valid), data])


def booleans(mask: Mask, valid: Mask | None = None) -> pa.Array:
    return pa.Array.from_buffers(pa.bool_(), len(mask), [_validity(valid), _bits(mask)])


def strings(data: Any, offsets: Numbers, kind: pa.DataType, valid: Mask | None = None) -> pa.Array:
    buffers = [_validity(valid), pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(kind, len(offsets) - 1, buffers)


def lists(items: pa.Array, offsets: Numbers, kind: pa.DataType, valid: Mask | None) -> pa.Array:
    buffers = [_validity(valid), pa.py_buffer(offsets)]
    return pa.Array.from_buffers(kind, len(offsets) - 1, buffers, children=[items])


def structs(members: list[pa.Array], kind: pa.DataType, valid: Mask | None) -> pa.Array:
    return pa.Array.from_buffers(kind, len(members[0]), [_validity(valid)], children=members)


def only_where(array: pa.Array, valid: Mask) -> pa.Array:
    """The array, with null where `valid` is false."""
    if pa.types.is_struct(array.type):
        members = [array.field(index) for index in range(array.type.num_fields)]
        return structs(members, array.type, valid & validity_of(array))
    return array.take(numbers(np.arange(len(array)), valid=valid))


def present(values: Sequence[object]) -> Mask:
    return np.array([value is not None for value in values], bool)


def offsets_between(values: Sequence[Sized | None]) -> Numbers:
    return offsets_of(np.array([len(value) if value else 0 for value in values], np.int32))


def byte_strings(values: Sequence[bytes | None], kind: pa.DataType) -> pa.Array:
    return strings(b"".join(filter(None, values)), offsets_between(values), kind, present(values))


def texts(values: Sequence[str | None]) -> pa.Array:
    if not (whole := "".join(filter(None, values))).isascii():
        encoded = [None if value is None else escaped(value).encode() for value in values]
        return byte_strings(encoded, pa.string())
    return strings(whole.encode(), offsets_between(values), pa.string(), present(values))


def nulls(kind: pa.DataType, count: int) -> pa.Array:
    return repeated(None, kind, count)


def repeated(value: str | None, kind: pa.DataType, count: int) -> pa.Array:
    """Batches share one array, so a constant column takes no time and next to no memory."""
    size = 1 << count.bit_length()
    return (_nulls(kind, size) if value is None else _repeated(value, size)).slice(0, count)


@lru_cache(maxsize=64)
def _nulls(kind: pa.DataType, count: int) -> pa.Array:
    return pa.nulls(count, kind)


@lru_cache(maxsize=8)  # Each file has a path of its own, which is soon of no more use.
def _repeated(value: str, count: int) -> pa.Array:
    return pa.repeat(texts([value])[0], count)


def is_constant(array: pa.Array) -> bool:
    return len(array) < 2 or bool(array[1:].equals(array[:-1]))


def validity_of(array: pa.Array) -> Mask:
    if not array.null_count:
        return np.ones(len(array), bool)
    bits = np.frombuffer(array.buffers()[0], np.uint8)[array.offset // 8 :]
    first = array.offset % 8
    return np.unpackbits(bits, count=first + len(array), bitorder="little")[first:].view(bool)


def with_members(rows: pa.RecordBatch, column: str, kept: Collection[str]) -> pa.RecordBatch:
    """The other members of this struct column become null."""
    whole = rows[column]
    members = [
        whole.field(f.name) if f.name in kept else nulls(f.type, len(rows)) for f in whole.type
    ]
    trimmed = structs(members, whole.type, validity_of(whole))
    return rows.set_column(rows.schema.get_field_index(column), column, trimmed)


def values_of(array: pa.Array, fill: int = 0) -> Numbers:
    """The numbers, with `fill` for null."""
    values = _second_buffer(array, dtype_of(array.type), len(array))
    return np.where(validity_of(array), values, fill) if array.null_count else values


def bytes_of(array: pa.Array) -> tuple[Numbers, Numbers]:
    """A string array's bytes, and each string's offset in them."""
    offsets = _second_buffer(array, np.dtype(np.int32), len(array) + 1)
    data = np.frombuffer(array.buffers()[2] or b"", np.uint8)
    return data[offsets[0] : offsets[-1]], offsets - offsets[0] if offsets[0] else offsets


def _second_buffer(array: pa.Array, dtype: np.dtype[Any], count: int) -> Numbers:
    if not len(array):
        return np.zeros(count, dtype)
    return np.frombuffer(array.buffers()[1], dtype, count, array.offset * dtype.itemsize)
