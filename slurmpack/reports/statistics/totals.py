"""What is added up for one group of messages. Its size doesn't grow with their number."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any


@dataclass(slots=True)
class Replies:
    """The replies to a group's messages."""

    count: int = 0
    bytes: int = 0
    errors: dict[str, int] = field(default_factory=dict)
    seconds: float = 0.0
    worst: float = 0.0
    rounded_times: dict[float, int] = field(default_factory=dict)
    """To three significant digits, so there are at most 900 for each power of ten."""

    @property
    def timed(self) -> int:
        return sum(self.rounded_times.values())

    @property
    def error_count(self) -> int:
        return sum(self.errors.values())

    def percentile(self, percent: int) -> float:
        """By nearest rank: the least time within which that share of the replies came."""
        missing = -(-self.timed * percent // 100)
        for seconds, count in sorted(self.rounded_times.items()):
            if (missing := missing - count) <= 0:
                return min(seconds, self.worst)
        raise ValueError("no reply was timed")

    def merge(self, other: Replies) -> None:
        self.count += other.count
        self.bytes += other.bytes
        _add_counts(self.errors, other.errors)
        self.seconds += other.seconds
        self.worst = max(self.worst, other.worst)
        _add_counts(self.rounded_times, other.rounded_times)


@dataclass(slots=True)
class Totals:
    count: int = 0
    bytes: int = 0
    replies: Replies | None = None
    """None until one is seen, which keeps a queue's many jobs small."""

    def answered(self) -> Replies:
        if self.replies is None:
            self.replies = Replies()
        return self.replies

    def merge(self, other: Totals) -> None:
        self.count += other.count
        self.bytes += other.bytes
        if other.replies:
            self.answered().merge(other.replies)


def add_reply(
    groups: Iterable[Totals], size: int, error: str | None, seconds: float | None
) -> None:
    """One reply, to each of the groups that its request is in."""
    rounded = 0.0 if seconds is None else _rounded(seconds)
    for totals in groups:
        replies = totals.replies or totals.answered()
        replies.count += 1
        replies.bytes += size
        if error:
            replies.errors[error] = replies.errors.get(error, 0) + 1
        if seconds is not None:
            replies.seconds += seconds
            if seconds > replies.worst:
                replies.worst = seconds
            times = replies.rounded_times
            times[rounded] = times.get(rounded, 0) + 1


@lru_cache(maxsize=1 << 14)
def _rounded(seconds: float) -> float:
    """Times are whole microseconds, so most come again."""
    return float(f"{seconds:.3g}")


def _add_counts(counts: dict[Any, int], others: dict[Any, int]) -> None:
    for key, count in others.items():
        counts[key] = counts.get(key, 0) + count
