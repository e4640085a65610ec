"""The wire's conversions for whole columns. What is out of the ordinary goes value by value."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from slurmpack.messages.archive._columns import DecimalText, IntegerText
from slurmpack.tables import arrays, text
from slurmpack.tables.arrays import Mask
from slurmpack.tables.rows import column
from slurmpack.wire.conversions import FLOAT_SCALE, Boolean, OldStepNumber, Scaled
from slurmpack.wire.nodes import Conversion

_ZERO, _NINE, _MINUS, _POINT = b"09-."


def checked_text(wire: pa.Array) -> pa.Array:
    """From bytes to strings."""
    if wire.null_count == len(wire):
        return arrays.nulls(pa.string(), len(wire))
    data, _ = arrays.bytes_of(wire)
    if data.max(initial=0) < 0x80:
        return wire.view(pa.string())
    if text.MARK.encode() not in data.tobytes():
        try:
            return wire.cast(pa.string())
        except pa.ArrowInvalid:
            pass
    return arrays.texts(_python_values(wire))


def converted(
    wire: pa.Array, conversion: Conversion, kind: pa.DataType, declined: Mask
) -> pa.Array:
    """Sets `declined` where the conversion refuses."""
    shortcut = _SHORTCUTS.get(type(conversion))
    if shortcut and (values := shortcut(wire, conversion, kind)) is not None:
        return values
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


def _integer_text(wire: pa.Array, _: IntegerText, kind: pa.DataType) -> pa.Array:
    data, offsets = arrays.bytes_of(wire)
    is_long = np.diff(offsets) > 1
    if is_long.any():
        # Arrow also takes `+1`, `0x1`, `01` and `-0`.
        starts = offsets[:-1][is_long & (data.take(offsets[:-1], mode="clip") <= _ZERO)]
        if (data[starts + (data[starts] == _MINUS)] <= _ZERO).any():
            return None
    elif len(data) == len(wire) and (digits := data - _ZERO).max() <= 9:
        return arrays.numbers(digits, kind)
    return _cast(wire, kind)


def _decimal_text(wire: pa.Array, _: DecimalText, kind: pa.DataType) -> pa.Array:
    data, offsets = arrays.bytes_of(wire)
    if len(data):
        # Arrow also takes `.5`, `5.` and `nan`, and makes infinity of too many digits.
        sizes = np.diff(offsets)
        edges = np.concatenate((offsets[:-1][sizes > 0], offsets[1:][sizes > 0] - 1))
        is_plain = data.max() <= _NINE and data.min() >= _POINT and data[edges].min() >= _ZERO
        if not is_plain or sizes.max() > 100:
            return None
    return _cast(wire, kind)


def _cast(wire: pa.Array, kind: pa.DataType) -> pa.Array:
    try:
        return wire.view(pa.string()).cast(kind)
    except pa.ArrowInvalid:
        return None


_SHORTCUTS: dict[type, Callable[[pa.Array, Any, pa.DataType], pa.Array]] = {
    Boolean: _boolean,
    Scaled: _scaled,
    OldStepNumber: _step_number,
    IntegerText: _integer_text,
    DecimalText: _decimal_text,
}
