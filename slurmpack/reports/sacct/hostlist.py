"""Looks into Slurm's node lists, such as `n[1-4,7],gpu01`, without expanding them."""

from __future__ import annotations

import math
import re

_ENTRY = re.compile(r"(?:[^,\[\]]|\[[^\[\]]*\])+")
_PIECE = re.compile(r"\[([^\]]*)\]")
_RANGE = re.compile(r"([0-9]{1,18})(?:-([0-9]{1,18}))?")
_Range = tuple[str, int]
"""The first number as it is spelled, and how many there are."""


def nth_host(hostlist: str | None, position: int | None) -> str | None:
    """None if the list is too short, or is not one."""
    if not hostlist or position is None or position < 0:
        return None
    for entry in _ENTRY.findall(hostlist):
        pieces = _PIECE.split(entry)
        brackets = [_ranges(text) for text in pieces[1::2]]
        sizes = [sum(size for _, size in ranges) for ranges in brackets]
        if 0 in sizes:
            return None
        if position < (count := math.prod(sizes)):
            for index in reversed(range(len(brackets))):
                position, within = divmod(position, sizes[index])
                pieces[2 * index + 1] = _nth_number(brackets[index], within)
            return "".join(pieces)
        position -= count
    return None


def _ranges(text: str) -> list[_Range]:
    ranges = []
    for part in text.split(","):
        match = _RANGE.fullmatch(part)
        if not match or (size := int(match[2] or match[1]) - int(match[1]) + 1) < 1:
            return []
        ranges.append((match[1], size))
    return ranges


def _nth_number(ranges: list[_Range], position: int) -> str:
    for first, size in ranges:
        if position < size:
            return str(int(first) + position).zfill(len(first))
        position -= size
    raise IndexError(position)
