"""Rows of the tidy `jobs` table as Python values, with times in seconds."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from slurmpack.columnar import arrays
from slurmpack.columnar.to_records import values_in

_MICROSECONDS = 1_000_000
_ROWS_AT_ONCE = 1 << 13


def rows_in(batch: pa.RecordBatch, columns: tuple[str, ...]) -> Iterator[tuple[Any, ...]]:
    for first in range(0, len(batch), _ROWS_AT_ONCE):
        rows = batch.slice(first, _ROWS_AT_ONCE)
        yield from zip(*(_values(rows[name]) for name in columns), strict=True)


def _values(column: pa.Array) -> list[Any]:
    if pa.types.is_timestamp(column.type):
        seconds = arrays.values_of(column.view(pa.int64())) // _MICROSECONDS
        return values_in(arrays.numbers(seconds, valid=arrays.validity_of(column)))
    if pa.types.is_list(column.type):
        return _suspensions(column)
    return values_in(column)


def _suspensions(column: pa.Array) -> list[Any]:
    found: list[Any] = [None] * len(column)
    for row in np.flatnonzero(np.diff(arrays.values_of(column.offsets))).tolist():
        found[row] = [(span["start"], span["end"]) for span in column[row].as_py() or ()]
    return found
