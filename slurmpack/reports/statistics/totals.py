"""What is added up for one group of messages. Its size doesn't grow with their number."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field


@dataclass(slots=True)
class Replies:
    """The replies to a group's messages."""

    count: int = 0
    bytes: int = 0
    errors: Counter[str] = field(default_factory=Counter)
    seconds: float = 0.0
    worst: float = 0.0
    rounded_times: Counter[float] = field(default_factory=Counter)
    """To three significant digits, so there are at most 900 for each power of ten."""

    def add_time(self, seconds: float) -> None:
        self.seconds += seconds
        self.worst = max(self.worst, seconds)
        self.rounded_times[float(f"{seconds:.3g}")] += 1

    def percentile(self, percent: int) -> float:
        """By nearest rank: the least time within which that share of the replies came."""
        missing = -(-self.rounded_times.total() * percent // 100)
        for seconds, count in sorted(self.rounded_times.items()):
            if (missing := missing - count) <= 0:
                return min(seconds, self.worst)
        raise ValueError("no reply was timed")

    def merge(self, other: Replies) -> None:
        self.count += other.count
        self.bytes += other.bytes
        self.errors.update(other.errors)
        self.seconds += other.seconds
        self.worst = max(self.worst, other.worst)
        self.rounded_times.update(other.rounded_times)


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
