"""The wire's conversions for whole columns. What is out of the ordinary goes value by value."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from slurmpack.columnar import arrays, text
from slurmpack.columnar.arrays import Mask
from slurmpack.columnar.from_records import column
from slurmpack.columnar.lockstep.lanes import Strings
from slurmpack.messages.archive._columns import DecimalText, IntegerText
from slurmpack.wire.conversions import FLOAT_SCALE, Boolean, OldStepNumber, Scaled
from slurmpack.wire.nodes import Conversion

_ZERO, _NINE, _MINUS, _POINT = b"09-."


def checked_text(texts: Strings) -> pa.Array:
    if texts.data.max(initial=0) < 0x80:
        return texts.as_array(pa.string())
    wire = texts.as_array(pa.binary())
    if text.MARK.encode() not in texts.data.tobytes():
        with suppress(pa.ArrowInvalid):
            return wire.cast(pa.string())
    return arrays.texts(_python_values(wire))


def converted(
    wire: pa.Array, conversion: Conversion, kind: pa.DataType, declined: Mask
) -> pa.Array:
    """Converts a column of integers. Sets `declined` where the conversion refuses."""
    shortcut = _FROM_INTEGERS.get(type(conversion))
    values = shortcut(wire, conversion, kind) if shortcut else None
    return _one_by_one(wire, conversion, kind, declined) if values is None else values


def converted_text(
    texts: Strings | None, conversion: Conversion, kind: pa.DataType, declined: Mask
) -> pa.Array:
    """Sets `declined` where the conversion refuses."""
    if shortcut := _FROM_TEXTS.get(type(conversion)):
        values = shortcut(texts, kind) if texts else arrays.nulls(kind, len(declined))
        if values is not None:
            return values
    wire = texts.as_array(pa.binary()) if texts else arrays.nulls(pa.binary(), len(declined))
    return _one_by_one(wire, conversion, kind, declined)


def _one_by_one(
    wire: pa.Array, conversion: Conversion, kind: pa.DataType, declined: Mask
) -> pa.Array:
    results = []
    for row, value in enumerate(_python_values(wire)):
        try:
            results.append(conversion.to_value(value))
        except ValueError:
            results.append(None)
            declined[row] = True
    return column(results, kind)


def _python_values(wire: pa.Array) -> list[Any]:
    return [
        value.decode("utf-8", "surrogateescape") if isinstance(value, bytes) else value
        for value in wire.to_pylist()
    ]


def _boolean(wire: pa.Array, _: Boolean, kind: pa.DataType) -> pa.Array:
    return arrays.numbers(arrays.values_of(wire), kind)


def _scaled(wire: pa.Array, _: Scaled, kind: pa.DataType) -> pa.Array:
    bits = arrays.values_of(wire)
    with np.errstate(invalid="ignore"):
        return arrays.numbers(bits.view(f"f{bits.itemsize}").astype(float) / FLOAT_SCALE, kind)


def _step_number(wire: pa.Array, conversion: OldStepNumber, kind: pa.DataType) -> pa.Array:
    old = arrays.values_of(wire)
    if np.isin(old, conversion.TODAYS_SPECIAL_STEPS).any():
        return None
    numbers = old.copy()
    for before, today in conversion.renumbered.items():
        numbers[old == before] = today
    return arrays.numbers(numbers, kind)


def _integer_text(texts: Strings, kind: pa.DataType) -> pa.Array:
    data, offsets, _ = texts
    sizes = offsets[1:] - offsets[:-1]
    longest = int(sizes.max())
    if longest * len(sizes) == len(data) > 0:
        if longest == 1 and (digits := data - _ZERO).max() <= 9:
            return arrays.numbers(digits, kind)
        if len(sizes) > 1 and np.array_equal(data[longest:], data[:-longest]):
            first = _integer_text(Strings(data[:longest], offsets[:2], None), kind)
            return first and arrays.numbers(arrays.values_of(first).repeat(len(sizes)), kind)
    if longest > 1:
        # Arrow would accept `+1`, `0x1`, `01` and `-0`. Leave those to the exact conversion.
        is_odd = (sizes > 1) & (data.take(offsets[:-1], mode="clip") <= _ZERO)
        starts = offsets[is_odd.nonzero()]
        if (data[starts + (data[starts] == _MINUS)] <= _ZERO).any():
            return None
    return _cast(texts, kind)


def _decimal_text(texts: Strings, kind: pa.DataType) -> pa.Array:
    data, offsets, _ = texts
    if len(data):
        sizes = np.diff(offsets)
        # Arrow would accept `.5`, `5.` and `nan`, and turn too many digits into infinity.
        edges = np.concatenate((offsets[:-1][sizes > 0], offsets[1:][sizes > 0] - 1))
        is_plain = data.max() <= _NINE and data.min() >= _POINT and data[edges].min() >= _ZERO
        if not is_plain or sizes.max() > 100:
            return None
    return _cast(texts, kind)


def _cast(texts: Strings, kind: pa.DataType) -> pa.Array:
    try:
        return texts.as_array(pa.string()).cast(kind)
    except pa.ArrowInvalid:
        return None


_FROM_INTEGERS: dict[type, Callable[[pa.Array, Any, pa.DataType], pa.Array]] = {
    Boolean: _boolean,
    Scaled: _scaled,
    OldStepNumber: _step_number,
}
_FROM_TEXTS: dict[type, Callable[[Strings, pa.DataType], pa.Array]] = {
    IntegerText: _integer_text,
    DecimalText: _decimal_text,
}
"""Each of these conversions turns NULL into None, so an all-NULL column needs no work."""
