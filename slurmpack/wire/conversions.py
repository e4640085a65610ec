"""Numbers and texts whose wire form differs from their value."""

from __future__ import annotations

import math
import operator
import re
import struct
from typing import Any

from slurmpack.wire.nodes import Conversion
from slurmpack.wire.sentinels import BATCH_STEP, EXTERN_STEP, INTERACTIVE_STEP

FLOAT_SCALE = 1_000_000


class ExactFloat(float):
    """A float that remembers its wire form, where the value alone would not restore it."""

    __slots__ = ("wire",)
    wire: int | str

    def __new__(cls, value: float, wire: int | str) -> ExactFloat:
        self = super().__new__(cls, value)
        self.wire = wire
        return self

    def __reduce__(self) -> tuple[type, tuple[float, int | str]]:
        return ExactFloat, (float(self), self.wire)

    def __eq__(self, other: object) -> bool:
        # So that a record holding NaN equals its own copy.
        same_wire = isinstance(other, ExactFloat) and other.wire == self.wire
        return same_wire or float(self) == other

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self.wire) if math.isnan(self) else super().__hash__()


def require_number(value: Any) -> float:
    if not isinstance(value, int | float):
        raise TypeError(f"needs a number, not {type(value).__name__}")
    try:
        return float(value)
    except OverflowError:
        raise ValueError("the number is too large") from None


class Boolean(Conversion):
    """0 and 1 become bool; any other byte stays a number, and so survives."""

    name, value_type = "bool", bool

    def to_value(self, wire: int) -> int:
        return bool(wire) if wire < 2 else wire

    def to_wire(self, value: int) -> int:
        return value


class PlainText(Conversion):
    """Bytes that are text and nothing else, so that none is NUL."""

    value_type = str

    def __init__(self, name: str) -> None:
        self.name = name

    def to_value(self, wire: bytes) -> str:
        if 0 in wire:
            raise ValueError("the text holds a NUL")
        return wire.decode("utf-8", "surrogateescape")

    def to_wire(self, value: str) -> bytes:
        if not isinstance(value, str) or "\0" in value:
            raise TypeError("needs a string with no NUL")
        return value.encode("utf-8", "surrogateescape")


class Scaled(Conversion):
    """The IEEE bits of a million times the value."""

    value_type = float

    def __init__(self, name: str, code: str) -> None:
        self.name = name
        self._format = struct.Struct(f">{code}")

    def to_value(self, wire: int) -> float:
        data = wire.to_bytes(self._format.size, "big")
        value: float = self._format.unpack(data)[0] / FLOAT_SCALE
        if math.isfinite(value) and self._format.pack(value * FLOAT_SCALE) == data:
            return value
        return ExactFloat(value, wire)

    def to_wire(self, value: float) -> int:
        if (
            isinstance(value, ExactFloat)
            and isinstance(value.wire, int)
            and 0 <= value.wire < 1 << 8 * self._format.size
            and self.to_value(value.wire) == value
        ):
            return value.wire
        scaled = require_number(value) * FLOAT_SCALE
        try:
            if math.isinf(scaled) and math.isfinite(value):
                raise OverflowError
            return int.from_bytes(self._format.pack(scaled), "big")
        except OverflowError:
            raise ValueError(f"{value} is too large for a {self.name}") from None


class DecimalFloat(Conversion):
    """A number sent as text with six decimal places."""

    name, value_type = "long double", float
    _SPELLING = re.compile(r"-?([0-9]+(\.[0-9]*)?([eE][-+]?[0-9]+)?|inf|nan)")

    def to_value(self, wire: str | None) -> float:
        if wire is None or not self._SPELLING.fullmatch(wire):
            raise ValueError("is not a decimal number")
        value = float(wire)
        return value if math.isfinite(value) and f"{value:f}" == wire else ExactFloat(value, wire)

    def to_wire(self, value: float) -> str:
        if isinstance(value, ExactFloat) and isinstance(value.wire, str):
            self.to_value(value.wire)
            return value.wire
        return f"{require_number(value):f}"


class OldStepNumber(Conversion):
    """A step number from before 20.11, with the special steps given today's numbers."""

    name, value_type = "step number", int
    TODAYS_SPECIAL_STEPS = (INTERACTIVE_STEP, BATCH_STEP, EXTERN_STEP)

    def __init__(self, renumbered: dict[int, int]) -> None:
        self.renumbered = renumbered
        self._restored = {today: old for old, today in renumbered.items()}

    def to_value(self, wire: int) -> int:
        if wire in self.TODAYS_SPECIAL_STEPS:
            raise ValueError(f"{wire:#x} is not a step number of this release")
        return self.renumbered.get(wire, wire)

    def to_wire(self, value: int) -> int:
        number = operator.index(value)
        if number in self._restored:
            return self._restored[number]
        if number in self.renumbered or number in self.TODAYS_SPECIAL_STEPS:
            raise ValueError(f"this release has no number for step {number:#x}")
        return number
