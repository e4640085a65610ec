"""Columns as NumPy's masked arrays, whose arithmetic keeps what is unknown unknown."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from slurmpack.columnar import arrays
from slurmpack.columnar.arrays import Numbers
from slurmpack.columnar.from_records import column

Values: TypeAlias = "np.ma.MaskedArray[Any, Any]"
_LARGEST = np.iinfo(np.int64).max


def masked(values: Numbers, is_unknown: Any) -> Values:
    return np.ma.MaskedArray(values, is_unknown)


def sized(values: Numbers, unit: int = 1) -> Values:
    """An amount, times its unit. One that is negative or beyond int64 is a sentinel or garbage."""
    data = np.ma.getdata(values)
    is_known = (data >= 0) & (data < _LARGEST // unit) & ~np.ma.getmaskarray(values)
    amounts = data if is_known.all() else np.where(is_known, data, 0)
    amounts = amounts if unit == 1 else amounts * unit
    whole = np.rint(amounts) if amounts.dtype.kind == "f" else amounts
    return masked(whole.astype(np.int64, copy=False), ~is_known)


def without(values: Values, is_unknown: Any) -> Values:
    return masked(values.data, values.mask | np.ma.filled(is_unknown, False))


def to_arrow(values: Values, kind: pa.DataType) -> pa.Array:
    return arrays.numbers(values.data, kind, ~np.ma.getmaskarray(values))


def mapped(values: pa.Array, function: Callable[[Any], Any], kind: pa.DataType) -> pa.Array:
    """For a column with few distinct values. Null stays null."""
    encoded = values.dictionary_encode()
    results = [function(value) for value in encoded.dictionary.to_pylist()]
    return column(results, kind).take(encoded.indices)


class Columns:
    """Rows of one table, where a column that is all null may be missing."""

    def __init__(self, rows: pa.RecordBatch, unset: dict[str, tuple[Any, ...]]) -> None:
        self._rows, self._unset = rows, unset
        self._names = set(rows.schema.names)
        self._replaced: dict[str, Any] = {}

    def __len__(self) -> int:
        return len(self._rows)

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def __setitem__(self, name: str, values: Values | pa.Array) -> None:
        self._replaced[name] = values

    def raw(self, name: str, kind: pa.DataType) -> pa.Array:
        return self._rows[name] if name in self else arrays.nulls(kind, len(self))

    def numbers(self, name: str) -> Values:
        """Unknown where null, or a value that stands for "unset"."""
        values: Values | None = self._replaced.get(name)
        if values is None:
            array = self.raw(name, pa.int64())
            values = masked(arrays.values_of(array), ~arrays.validity_of(array))
        for sentinel in _of_type(self._unset.get(name, ()), values.dtype):
            values = without(values, values.data == sentinel)
        return values

    def texts(self, name: str) -> pa.Array:
        array = self._replaced[name] if name in self._replaced else self.raw(name, pa.string())
        data, offsets = arrays.bytes_of(array)
        is_set = offsets[1:] > offsets[:-1]
        if name in self._unset:
            is_set &= ~arrays.mask_of(pc.is_in(array, arrays.texts(self._unset[name])))
        return arrays.strings(data, offsets, pa.string(), is_set)


def _of_type(sentinels: Collection[Any], dtype: np.dtype[Any]) -> list[Any]:
    if dtype.kind == "f":
        return list(sentinels)
    bounds = np.iinfo(dtype)
    return [dtype.type(each) for each in sentinels if bounds.min <= each <= bounds.max]
