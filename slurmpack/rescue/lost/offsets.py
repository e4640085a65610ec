"""Checks each source's times against the listing's, since neither need state a zone."""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Iterator

from slurmpack.errors import SlurmpackError
from slurmpack.messages.job_values import SMALLEST_SLUID
from slurmpack.output.units import duration
from slurmpack.rescue.lost.clock import HOUR, is_near
from slurmpack.rescue.lost.evidence import Family
from slurmpack.rescue.lost.facts import LAG, Facts

_QUARTER, _WIDEST_ZONES = HOUR // 4, 26 * HOUR
_MORE_THAN_CHANCE = 3
# A db_index counts atomic time, which is ahead by the leap seconds.
_INDEX_LAG = 60


class Offsets:
    """Counts by how much each source's times differ from the listing's.

    A requeue or a reused id explains a difference in one job. A difference that most jobs share
    comes from a clock or a time zone.
    """

    def __init__(self) -> None:
        self._by_file: dict[str, Counter[int]] = defaultdict(Counter)
        self._of_indexes: Counter[int] = Counter()

    def compare(self, family: Family) -> None:
        rows: dict[int, list[Facts]] = defaultdict(list)
        for row in family.facts:
            if row.source == "listing":
                rows[row.job_id].append(row)
                self._compare_index(row)
        nearest: dict[tuple[str, str], int] = {}
        for file, job_id, name, moment in _times_in(family) if rows else ():
            for row in rows.get(job_id, ()):
                if listed := getattr(row, name):
                    offset = 0 if is_near(listed, moment) else moment - listed
                    nearest[file, name] = min(nearest.get((file, name), offset), offset, key=abs)
        for (file, name), offset in nearest.items():
            if name == "start" or (file, "start") not in nearest:
                self._by_file[file][offset] += 1

    def _compare_index(self, row: Facts) -> None:
        """An index that slurmctld chose holds the millisecond at which it did."""
        if (row.db_index or 0) >= SMALLEST_SLUID and not row.array_job_id:
            offset = (row.submit or 0) - ((row.db_index or 0) % SMALLEST_SLUID >> 10) // 1000
            if _is_between_zones(offset, _INDEX_LAG):
                self._of_indexes[round(offset / _QUARTER) * _QUARTER] += 1

    @property
    def has_compared(self) -> bool:
        return any(offsets[0] for offsets in self._by_file.values())

    def refuse_if_off(self, listing: str) -> None:
        advice = f"they are read as {time.strftime('%Z')} times: set TZ to the controller's zone"
        for offset, _ in self._of_indexes.most_common(1):
            if offset:
                raise SlurmpackError(
                    f"{listing}: the times are {_described(offset)} those in DBIndex; {advice}"
                )
        for file, offsets in self._by_file.items():
            count, offset = max(
                (sum(offsets[each + lag] for lag in range(-LAG, LAG + 1)), -abs(each), each)
                for each in list(offsets)
            )[::2]
            if offset and (count >= _MORE_THAN_CHANCE or _is_between_zones(offset, LAG)):
                raise SlurmpackError(
                    f"{file}: the times are {_described(offset)} those that {listing} has for "
                    f"the same jobs; {advice}, and make the listing with the manual's command"
                )


def _times_in(family: Family) -> Iterator[tuple[str, int, str, int]]:
    for facts in family.facts:
        if facts.source != "listing" and not facts.is_doubtful:
            for name in ("start", "submit"):
                if moment := getattr(facts, name):
                    yield facts.place.file, facts.job_id, name, moment
    for event in family.events:
        if event.kind in ("started", "backfilled"):
            yield event.file, event.job_id, "start", event.time
        elif event.kind in ("submitted", "allocated"):
            yield event.file, event.job_id, "submit", event.time


def _is_between_zones(offset: int, lag: int) -> bool:
    return abs(offset) <= _WIDEST_ZONES and (offset + lag) % _QUARTER <= 2 * lag


def _described(offset: int) -> str:
    return f"{duration(abs(offset))} {'ahead of' if offset > 0 else 'behind'}"
