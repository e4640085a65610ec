"""A record at its place in the timeline."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from slurmpack.reports.timeline.clocks import Clock
from slurmpack.sources.record import Record

Basis = Literal["capture", "message", "time_of_day"]


@dataclass(slots=True)
class Entry:
    record: Record
    time: float | None
    """On the timeline's clock."""
    basis: Basis | None
    clock: Clock | None
    also_in: list[str] = field(default_factory=list)
    """The other captures that saw the same message."""


class Waiting:
    """The latest entries, held back in case another capture has the same message."""

    def __init__(self) -> None:
        self.entries: deque[tuple[float, bytes | None, Entry]] = deque()
        self._alike: dict[bytes, list[Entry]] = {}
        self._matched: Counter[tuple[bytes, str]] = Counter()

    def add(self, time: float, identity: bytes | None, entry: Entry) -> None:
        self.entries.append((time, identity, entry))
        if identity:
            self._alike.setdefault(identity, []).append(entry)

    def twin(self, identity: bytes, source: str) -> Entry | None:
        """A capture's second copy of equal bytes is another capture's second copy."""
        alike, seen = self._alike.get(identity, ()), self._matched[identity, source]
        self._matched[identity, source] += 1
        return alike[seen] if seen < len(alike) else None

    def until(self, moment: float) -> Iterator[Entry]:
        while self.entries and self.entries[0][0] <= moment:
            _, identity, entry = self.entries.popleft()
            if identity:
                del self._alike[identity][0]
                if not self._alike[identity]:
                    del self._alike[identity]
                for source in (entry.record.source, *entry.also_in):
                    self._matched[identity, source] -= 1
                    if not self._matched[identity, source]:
                        del self._matched[identity, source]
            yield entry
