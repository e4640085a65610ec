"""One step's usage, hop by hop from slurmstepd to slurmdbd.

Each node's slurmstepd adds its children's usage to its own and reports a range of node ranks.
slurmctld, or the step manager, adds the ranges up. So a message should equal an earlier one
for the same ranks, and hold no less than the narrower ones inside its range.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from slurmpack.messages.jobacctinfo import JobacctInfo
from slurmpack.reports.timeline.entries import Entry
from slurmpack.sources.traffic.subjects import BATCH_ENDS
from slurmpack.wire.sentinels import known32
from slurmpack.wire.step_ids import StepId

_RANGES = ("REQUEST_STEP_COMPLETION", "REQUEST_STEP_COMPLETE", "REQUEST_STEP_COMPLETE_AGGR")
_STORED = "DBD_STEP_COMPLETE"


def _sampled_cpu(usage: JobacctInfo) -> float | None:
    milliseconds = usage.usage("cpu").total
    return None if milliseconds is None else milliseconds / 1000


MEASURES: dict[str, Callable[[JobacctInfo], float | None]] = {
    "user_cpu_seconds": lambda usage: usage.user_cpu_seconds,
    "system_cpu_seconds": lambda usage: usage.system_cpu_seconds,
    "tres_cpu_seconds": _sampled_cpu,
    "peak_memory_bytes": lambda usage: usage.peak_memory_bytes,
    "total_memory_bytes": lambda usage: usage.total_memory_bytes,
    "disk_read_bytes": lambda usage: usage.disk_read_bytes,
    "disk_write_bytes": lambda usage: usage.disk_write_bytes,
}
Usage = dict[str, float | None]


class Change(NamedTuple):
    measure: str
    before: float | None
    """In the earlier hops together."""
    after: float | None


@dataclass(slots=True)
class Hop:
    entry: Entry
    ranks: tuple[int, int] | None
    """The first and the last. None is the whole step, of unknown size."""
    usage: Usage
    parts: list[Hop] = field(default_factory=list)
    """The earlier hops that this one passes on."""
    is_explained: bool = False
    """Whether `parts` cover all of its ranks, so that nothing should have been added."""
    changes: list[Change] = field(default_factory=list)

    @property
    def lacks_cpu_time(self) -> bool:
        used = self.usage["user_cpu_seconds"], self.usage["system_cpu_seconds"]
        return used == (0, 0) and bool(self.usage["tres_cpu_seconds"])

    @property
    def width(self) -> float:
        return self.ranks[1] - self.ranks[0] + 1 if self.ranks else math.inf

    def holds(self, other: Hop) -> bool:
        if not (self.ranks and other.ranks):
            return not self.ranks
        return self.ranks[0] <= other.ranks[0] and other.ranks[1] <= self.ranks[1]


class Journey(NamedTuple):
    step: str
    hops: list[Hop]


class Hops:
    """Follows each step's usage from slurmstepd to slurmdbd. Give it entries in time order."""

    def __init__(self) -> None:
        self._entries: dict[str, list[Entry]] = defaultdict(list)
        self._node_counts: dict[tuple[str, int], int | None] = {}

    def add(self, entry: Entry) -> None:
        record, body = entry.record, entry.record.body
        step = record.step_id or getattr(body, "step_id", None)
        if body is None or not isinstance(step, StepId):
            return
        if record.type in (*_RANGES, *BATCH_ENDS, _STORED):
            self._entries[str(step)].append(entry)
        elif record.type == "DBD_STEP_START":
            self._node_counts[str(step), body.start_time] = known32(body.node_cnt)

    def journeys(self) -> Iterator[Journey]:
        for step, entries in self._entries.items():
            for start, run in _runs(entries).items():
                nodes = 1 if step.endswith(".batch") else self._node_counts.get((step, start))
                yield Journey(step, _compared([_hop(entry, nodes) for entry in run]))


def _runs(entries: list[Entry]) -> dict[int, list[Entry]]:
    """A requeued job uses its step ids again, and each run has its own start."""
    stored = (entry.record for entry in entries if entry.record.type == _STORED)
    starts = sorted({record.body.start_time for record in stored}) or [0]
    runs: dict[int, list[Entry]] = {start: [] for start in starts}
    for entry in entries:
        moment = entry.record.body.start_time if entry.record.type == _STORED else entry.time
        begun = [start for start in starts if moment is None or start <= moment]
        runs[begun[-1] if begun else starts[0]].append(entry)
    return runs


def _hop(entry: Entry, nodes: int | None) -> Hop:
    body = entry.record.body
    whole = (0, nodes - 1) if nodes else None
    ranks = (body.range_first, body.range_last) if entry.record.type in _RANGES else whole
    usage = {name: body.jobacct and read(body.jobacct) for name, read in MEASURES.items()}
    return Hop(entry, ranks, usage)


def _compared(hops: list[Hop]) -> list[Hop]:
    """In the order of travel, which unlike the order of time needs no right clocks."""
    hops.sort(key=lambda hop: (hop.entry.record.type == _STORED, hop.width, hop.ranks or ()))
    ends: dict[tuple[int, int] | None, Hop] = {}
    for hop in hops:
        if hop.width == 1:
            inside = [hop.ranks] if hop.ranks in ends else []
        else:
            inside = [ranks for ranks, other in ends.items() if hop.holds(other)]
        hop.parts = [ends.pop(ranks) for ranks in inside]
        ends[hop.ranks] = hop
        hop.is_explained = sum(part.width for part in hop.parts) == hop.width
        if hop.parts:
            hop.changes = list(_changes(hop))
    return hops


def _changes(hop: Hop) -> Iterator[Change]:
    for measure, after in hop.usage.items():
        values = [value for part in hop.parts if (value := part.usage[measure]) is not None]
        combine = max if measure == "peak_memory_bytes" else sum
        before = round(combine(values), 6) if values else None
        # Up to 17.11 disk use is a float of MiB, to a millionth: about a byte for each part.
        slack = 2 * (len(values) + 1) if measure.startswith("disk") else 0
        growth = (after or 0) - (before or 0)
        if growth < -slack or (hop.is_explained and growth > slack):
            yield Change(measure, before, after)
