"""Local times with no zone, of which an hour a year occurs twice."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import TypeVar

from slurmpack.rescue.lost.facts import LAG

T = TypeVar("T")
Readings = tuple[int, ...]
"""The moments that a clock's time can mean, in order: one, or two."""
HOUR, DAY = 3600, 86_400


def readings(moment: datetime) -> Readings:
    first, second = (int(moment.replace(fold=fold).timestamp()) for fold in (0, 1))
    return (first, second) if first < second else (first,)


def twins(time: int) -> Readings:
    """The moments at which the local clock shows the same as at `time`."""
    return readings(datetime.fromtimestamp(time))


def is_near(one: int | None, other: int | None, seconds: int = LAG) -> bool:
    """Whether the local clock shows the same at both, give or take `seconds`."""
    if one is None or other is None or abs(one - other) > 2 * HOUR + seconds:
        return False
    return abs(one - other) <= seconds or any(abs(t - other) <= seconds for t in twins(one))


def in_order(lines: Iterable[tuple[Readings, T]]) -> Iterator[tuple[int, bool, T]]:
    """Each line's moment, and whether that is sure. The lines are those of one file."""
    repeated: list[tuple[Readings, T]] = []
    has_earlier = False
    for times, line in lines:
        if len(times) > 1:
            repeated.append((times, line))
            continue
        if repeated:
            yield from _settled(repeated, has_earlier, has_later=True)
            repeated = []
        has_earlier = True
        yield times[0], True, line
    yield from _settled(repeated, has_earlier, has_later=False)


def _settled(
    lines: list[tuple[Readings, T]], has_earlier: bool, has_later: bool
) -> Iterator[tuple[int, bool, T]]:
    """The second pass begins where the clock goes back.

    If it never does, a file that ends in the hour has the first pass, and one that begins in the
    hour has the second.
    """
    falls = ((lines[i - 1][0][0] - lines[i][0][0], i) for i in range(1, len(lines)))
    fall, turn = max(falls, default=(0, 0))
    if fall <= LAG:
        turn = 0 if has_later and not has_earlier else len(lines)
    is_sure = fall > LAG or has_earlier != has_later
    for index, (times, line) in enumerate(lines):
        yield times[index >= turn], is_sure, line
