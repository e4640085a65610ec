"""Which of a step's nodes have reported."""

from __future__ import annotations

from bisect import bisect_left, bisect_right


class RankSet:
    """Node ranks, as sorted ranges that don't touch, since one completion can name billions."""

    def __init__(self) -> None:
        self._starts: list[int] = []
        self._stops: list[int] = []

    def add(self, ranks: range) -> None:
        if not ranks:
            return
        touched = slice(
            bisect_left(self._stops, ranks.start), bisect_right(self._starts, ranks.stop)
        )
        self._starts[touched] = [min([ranks.start, *self._starts[touched]])]
        self._stops[touched] = [max([ranks.stop, *self._stops[touched]])]

    def overlaps(self, ranks: range) -> bool:
        first = bisect_right(self._stops, ranks.start)
        return bool(ranks) and first < len(self._starts) and self._starts[first] < ranks.stop

    def __contains__(self, rank: int) -> bool:
        return self.overlaps(range(rank, rank + 1))
