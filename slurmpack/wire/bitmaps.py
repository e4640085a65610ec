"""Bitmaps in their three spellings."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, repeat

from slurmpack import limits
from slurmpack.wire.declare import WireType, record, wire
from slurmpack.wire.nodes import Conversion
from slurmpack.wire.primitives import U32, Nothing, Str, Switch, converted
from slurmpack.wire.sentinels import NO_VAL

_SHORT_BITS, _MOST_KNOWN = 256, 1024
_SHORT_TEXT = len("0x") + _SHORT_BITS // 4


@dataclass(kw_only=True, slots=True)
class Bitmap:
    nbits: int | None
    """None in the spelling that sends no size."""
    set: list[int]
    """The positions of the set bits, ascending."""


@record
class _SizedText:
    nbits: int = wire(U32)
    text: str | None = wire(Switch("nbits", {NO_VAL: Nothing}, default=Str))


class BitmapText(Conversion):
    value_type = Bitmap

    def __init__(self, name: str, *, sized: bool, hexadecimal: bool) -> None:
        self.name, self.sized, self.hexadecimal = name, sized, hexadecimal
        self._known: dict[tuple[int | None, str | None], list[int]] = {}

    def to_value(self, wire: _SizedText | str | None) -> Bitmap | None:
        nbits, text = (wire.nbits, wire.text) if isinstance(wire, _SizedText) else (None, wire)
        if text is None and nbits in (None, NO_VAL):
            return None
        if len(text or "") > _SHORT_TEXT or not self.hexadecimal:
            return self._parsed(wire, nbits, text)
        # Listings and launches repeat the same few masks.
        if (known := self._known.get((nbits, text))) is None:
            if len(self._known) >= _MOST_KNOWN:
                self._known.clear()
            known = self._known[nbits, text] = self._parsed(wire, nbits, text).set
        return Bitmap(nbits=nbits, set=known.copy())

    def _parsed(self, wire: _SizedText | str | None, nbits: int | None, text: str | None) -> Bitmap:
        limits.BITMAP_BITS.check(nbits or 0)
        parse = _hex_positions if self.hexadecimal else _range_positions
        bitmap = Bitmap(nbits=nbits, set=parse(text or ""))
        if self.to_wire(bitmap) != wire:
            raise ValueError("the bitmap is not spelled as Slurm spells one")
        return bitmap

    def to_wire(self, value: Bitmap | None) -> _SizedText | str | None:
        if value is None:
            return _SizedText(nbits=NO_VAL, text=None) if self.sized else None
        if not isinstance(value, Bitmap):
            raise TypeError(f"needs a Bitmap or None, not {type(value).__name__}")
        if (value.nbits is not None) != self.sized:
            raise ValueError(f"nbits must be {'a number' if self.sized else 'None'} here")
        positions = tuple(value.set)
        if not all(map(isinstance, (*positions, value.nbits or 0), repeat(int))):
            raise TypeError("a bitmap holds integers")
        end = limits.BITMAP_BITS.value if value.nbits is None else value.nbits
        spelled = _short_text if end <= _SHORT_BITS else _checked_text
        text = spelled(positions, end, self.hexadecimal)
        return _SizedText(nbits=end, text=text) if self.sized else text


def _checked_text(positions: Sequence[int], nbits: int, hexadecimal: bool) -> str:
    limits.BITMAP_BITS.check(nbits)
    if [*positions] != sorted(set(positions)) or not all(0 <= p < nbits for p in positions):
        raise ValueError("the set bits must ascend and lie inside the bitmap")
    return _hex_text(positions, nbits) if hexadecimal else range_text(positions)


_short_text = lru_cache(_MOST_KNOWN)(_checked_text)


def _hex_positions(text: str) -> list[int]:
    if not re.fullmatch("0x[0-9A-F]*", text):
        raise ValueError("the bitmap is not a hexadecimal mask")
    limits.BITMAP_BITS.check(4 * len(text) - 11)
    digits = f"{int(text[2:] or '0', 16):b}"
    # A job holds few of a large cluster's nodes, so the zeros are skipped, not walked.
    return [one.start() for one in re.finditer("1", digits[::-1])]


def _hex_text(positions: Sequence[int], nbits: int) -> str:
    mask = bytearray((nbits + 7) // 8)
    for position in positions:
        mask[position // 8] |= 1 << position % 8
    return f"0x{int.from_bytes(mask, 'little'):0{(nbits + 3) // 4}X}"


def _range_positions(text: str) -> list[int]:
    positions: list[int] = []
    for part in text.split(",") if text else ():
        match = re.fullmatch("([0-9]{1,10})(?:-([0-9]{1,10}))?", part)
        if not match or (positions and int(match[1]) <= positions[-1]):
            raise ValueError("the bitmap is not a list of ascending ranges")
        end = int(match[2] or match[1]) + 1
        limits.BITMAP_BITS.check(end)
        positions += range(int(match[1]), end)
    return positions


def range_text(positions: Sequence[int]) -> str:
    parts = []
    for _, run in groupby(enumerate(positions), key=lambda pair: pair[1] - pair[0]):
        first, *rest = (position for _, position in run)
        parts.append(f"{first}-{rest[-1]}" if rest else str(first))
    return ",".join(parts)


RangeBitmap: WireType[Bitmap | None] = converted(
    Str, BitmapText("range bitmap", sized=False, hexadecimal=False)
)
SizedRangeBitmap: WireType[Bitmap | None] = converted(
    _SizedText, BitmapText("sized range bitmap", sized=True, hexadecimal=False)
)
HexBitmap: WireType[Bitmap | None] = converted(
    _SizedText, BitmapText("hex bitmap", sized=True, hexadecimal=True)
)
