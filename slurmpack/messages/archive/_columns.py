"""Numeric columns. An archive holds each as the text that SQL gave, and NULL as no text."""

from __future__ import annotations

import decimal
import math
import re
from functools import lru_cache
from typing import Any

from slurmpack.wire.conversions import ExactFloat, require_number
from slurmpack.wire.declare import WireType
from slurmpack.wire.nodes import Conversion, Int
from slurmpack.wire.primitives import Str, converted

NOT_A_NUMBER = "is not a number"


class IntegerText(Conversion):
    """Digits with no padding and no plus sign, for a value that `holder` can hold."""

    name, value_type = "integer text", int

    def __init__(self, holder: Int) -> None:
        self.holder = holder
        self._low, self._high = holder.bounds
        # Most cells repeat a recent one, and a cache answers without a call in Python.
        vars(self)["to_value"] = lru_cache(maxsize=1024)(self.to_value)

    def to_value(self, wire: str | None) -> int | None:
        if wire is None:
            return None
        try:
            value = int(wire)
        except ValueError:
            raise ValueError(NOT_A_NUMBER) from None
        if str(value) != wire or not self._low <= value <= self._high:
            raise ValueError(NOT_A_NUMBER)
        return value

    def to_wire(self, value: Any) -> str | None:
        if value is None:
            return None
        if not isinstance(value, int):
            raise TypeError(f"needs an integer, not {type(value).__name__}")
        if not self._low <= value <= self._high:
            raise ValueError(f"needs a number from {self._low} to {self._high}")
        return f"{value:d}"


class DecimalText(Conversion):
    """An SQL double: `85952`, `0.004772`, `1.8446744073709552e19`."""

    name, value_type = "decimal text", float
    _SPELLING = re.compile(r"-?[0-9]+(\.[0-9]+)?(e[-+]?[0-9]+)?")

    def to_value(self, wire: str | None) -> float | None:
        if wire is None:
            return None
        if not self._SPELLING.fullmatch(wire) or math.isinf(value := float(wire)):
            raise ValueError(NOT_A_NUMBER)
        return value if _as_sql_spells(value) == wire else ExactFloat(value, wire)

    def to_wire(self, value: Any) -> str | None:
        if value is None:
            return None
        is_exact = isinstance(value, ExactFloat) and isinstance(value.wire, str)
        if is_exact and self.to_value(value.wire) == float(value):
            return str(value.wire)
        if not math.isfinite(number := require_number(value)):
            raise ValueError("needs a finite number")
        return _as_sql_spells(number)


def _as_sql_spells(value: float) -> str:
    text = repr(value)
    if value and not 1e-15 <= abs(value) < 1e15:
        return f"{decimal.Decimal(text).normalize():e}".replace("+", "")
    return f"{decimal.Decimal(text):f}" if "e" in text else text.removesuffix(".0")


Integer: WireType[int | None] = converted(Str, IntegerText(Int(8, signed=True)))
Unsigned: WireType[int | None] = converted(Str, IntegerText(Int(8)))
Timestamp: WireType[int | None] = converted(Str, IntegerText(Int(8, signed=True, is_time=True)))
Decimal: WireType[float | None] = converted(Str, DecimalText())
