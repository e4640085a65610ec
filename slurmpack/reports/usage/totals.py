"""Adds up the jobs of each group and period, and keeps count of what the input couldn't tell."""

from __future__ import annotations

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import attrgetter
from typing import Any

from slurmpack.messages import tres
from slurmpack.names import Names
from slurmpack.output.plots import is_date
from slurmpack.reports.usage import periods
from slurmpack.reports.usage.allocations import Allocation
from slurmpack.reports.usage.clipping import Clip, clipped, resources_of, time_held, times_seconds

GROUPINGS = ("cluster", "account", "user", "partition", "qos", "wckey", "state")
KEYS = (*periods.UNITS, *GROUPINGS)
Row = dict[str, Any]
"""A row of the JSON form. docs/reference/report.md states its keys."""

_Group = tuple[str | None, ...]
_MIB = 1 << 20
_FOREVER = 1 << 62
_ALL_TIME = [periods.Period(0, _FOREVER, "")]
_FIELDS = {
    "account": ("account", "cluster", "assoc_id"),
    "user": ("cluster", "assoc_id", "uid"),
    "qos": ("qos_id",),
}
"""What a key's name depends on, where that is not just the field of the same name."""
_FIRST_TRES = ("cpu", "gres/gpu", "billing", "node", "mem")
_NOTES = {
    "orphaned": "left out the steps of {} job(s) that are not in the input: add their job archive",
    "undated": "left out {} job(s) whose times are missing or impossible",
    "unfinished": "{} job(s) have no end in the input, and count up to its last job record",
    "unallocated": "{} job(s) ran, but the input doesn't say with what, so they add no time",
    "spread": "{} job(s) were suspended at times that the input doesn't hold, so their CPU time is "
    "shared evenly among periods: add the suspend archive",
    "half suspended": "{} job(s) were resumed after a suspension whose start is not in the input, "
    "so their CPU time is too long",
}
_UNMEASURED = {
    "energy": "energy is recorded for {}",
    "cpu": "CPU efficiency needs steps with their usage, and is known for {}",
    "memory": "memory efficiency needs steps with their usage, and is known for {}",
    "wait": "waiting needs a job's eligible time, and is known for {}",
}


def parse_keys(text: str) -> list[str]:
    keys = [word.strip().lower() for word in text.split(",")]
    for key in keys:
        if key not in KEYS:
            raise ValueError(f"{key!r} is not one of {', '.join(KEYS)}")
    return keys


class _Totals:
    """Of one row. Each ratio is of two sums over the jobs for which it is known."""

    __slots__ = (
        "allocated", "cpu_held", "cpu_used", "energy", "jobs", "memory_held", "memory_used", "waits"
    )  # fmt: skip

    def __init__(self) -> None:
        self.jobs = 0
        self.allocated: dict[int, int] = defaultdict(int)
        self.energy: float | None = None
        self.cpu_used = self.cpu_held = self.memory_used = self.memory_held = 0.0
        self.waits = array("q")

    def add(
        self,
        clip: Clip,
        whole: Clip,
        counts: dict[int, int],
        joules: int | None,
        cpu_seconds: float | None,
        peak_bytes: int | None,
    ) -> None:
        """One part of a job. What was measured for the whole is shared among parts by length."""
        (seconds, active), allocated = clip, self.allocated
        self.jobs += 1
        held = times_seconds(counts, clip)
        for id_, amount in held.items():
            allocated[id_] += amount
        if joules:
            self.energy = (self.energy or 0) + (joules * seconds / whole[0] if seconds else joules)
        if cpu_seconds is not None and active and whole[1]:
            self.cpu_used += cpu_seconds * active / whole[1]
            self.cpu_held += held[tres.CPU]
        if peak_bytes is not None and held[tres.MEM]:
            self.memory_used += peak_bytes * seconds
            self.memory_held += held[tres.MEM] * _MIB


class Usage:
    def __init__(
        self, by: Sequence[str], names: Names, now: int, start: int | None, end: int | None
    ) -> None:
        """`by` has at most one unit of time. `now` is where unfinished jobs stop."""
        self.by, self._names, self._now = by, names, now
        self._start, self._end = start or 0, _FOREVER if end is None else end
        self.unit = next((key for key in by if key in periods.UNITS), None)
        self.calendar = periods.Calendar(self.unit) if self.unit else None
        self.groupings = [key for key in by if key in GROUPINGS]
        self._namers = [self._namer(key) for key in self.groupings]
        fields = [field for key in self.groupings for field in _FIELDS.get(key, (key,))]
        self._ids_of = attrgetter(*fields) if fields else lambda _: None
        self._groups: dict[object, _Group] = {}
        self._totals: dict[tuple[periods.Period, _Group], _Totals] = defaultdict(_Totals)
        self._resizes: set[tuple[str | None, int | None, int | None]] = set()
        self._tally: dict[str, int] = defaultdict(int)
        self._unnamed: set[str] = set()

    def add(self, jobs: Iterable[Allocation]) -> None:
        """The sizes of a resized job must come in their order."""
        for job in jobs:
            if job.job_id is None:
                self._tally["orphaned"] += 1
            elif job.state != "REVOKED":  # Another cluster of the federation ran it.
                self._add(job)

    def _add(self, job: Allocation) -> None:
        tally, held = self._tally, time_held(job, self._now)
        # A job that never started belongs to the moment when it ended, or else was submitted.
        first, last = held or (job.end_time or job.submit_time or -1,) * 2
        if first < 0 or not is_date(last):
            tally["undated"] += 1
            return
        is_later_size = self._is_later_size(job)
        start = first if first > self._start else self._start
        end = last if last < self._end else self._end
        if not (start < end or self._start <= first == last < self._end):
            tally["outside"] += 1
            return
        if (group := self._groups.get(ids := self._ids_of(job))) is None:
            group = self._groups[ids] = tuple(name(job) for name in self._namers)
        spanned = self.calendar.periods(start, end) if self.calendar else _ALL_TIME
        counts, joules = resources_of(job)
        # Older releases store a job that was cancelled while it waited as one of no length.
        if not held or (first == last and tres.NODE not in counts):
            self._totals[spanned[0], group].jobs += 1
            return
        # A resized job's steps are all filed under the size that they began in.
        is_comparable = job.end_time and not is_later_size and job.state != "RESIZING"
        cpu = job.used_cpu_seconds if is_comparable and tres.CPU in counts else None
        memory = job.peak_memory_bytes if is_comparable and tres.MEM in counts else None
        whole = clipped(job, held, first, last)
        is_cut = len(spanned) > 1 or start != first or end != last
        for period in spanned:
            clip = whole
            if is_cut:
                clip = clipped(job, held, max(start, period.start), min(end, period.end))
            self._totals[period, group].add(clip, whole, counts, joules, cpu, memory)
        if start == first and not is_later_size:
            tally["started"] += 1
            if job.eligible_time and job.eligible_time <= first:
                self._totals[spanned[0], group].waits.append(first - job.eligible_time)
            else:
                tally["wait"] += 1
        tally["ran"] += 1
        if not joules:
            tally["energy"] += 1
        if cpu is None:
            tally["cpu"] += 1
        if memory is None:
            tally["memory"] += 1
        if not (job.end_time and counts and job.suspended_seconds == 0):
            self._count_gaps(job, has_resources=bool(counts), is_cut=is_cut)

    def _count_gaps(self, job: Allocation, *, has_resources: bool, is_cut: bool) -> None:
        tally = self._tally
        tally["unfinished"] += not job.end_time
        tally["unallocated"] += not has_resources
        tally["half suspended"] += job.suspended_seconds is None
        tally["spread"] += bool(is_cut and job.suspended_seconds and not job.suspensions)

    def _is_later_size(self, job: Allocation) -> bool:
        if job.state == "RESIZING":
            self._resizes.add((job.cluster, job.job_id, job.end_time))
        if job.start_time and job.submit_time and job.start_time < job.submit_time:
            return True
        return bool(self._resizes) and (job.cluster, job.job_id, job.submit_time) in self._resizes

    def _namer(self, key: str) -> Callable[[Allocation], str | None]:
        names = self._names
        namers: dict[str, Callable[[Allocation], str | None]] = {
            "cluster": lambda job: names.cluster(job.cluster),
            "account": lambda job: job.account or names.account(job.cluster, job.assoc_id),
            "user": lambda job: (
                names.user(job.cluster, job.assoc_id, job.uid) or self._numbered("user", job.uid)
            ),
            "partition": lambda job: job.partition,
            "qos": lambda job: names.qos.get(job.qos_id or 0) or self._numbered("QOS", job.qos_id),
            "wckey": lambda job: job.wckey,
            "state": lambda job: job.state,
        }
        return namers[key]

    def _numbered(self, kind: str, number: int | None) -> str | None:
        if number is None:
            return None
        self._unnamed.add(kind)
        return str(number)

    def tres_names(self) -> dict[int, str]:
        """Those that any row has, in the order of their columns."""
        ids = sorted({id_ for totals in self._totals.values() for id_ in totals.allocated})
        found = {id_: self._names.tres.get(id_) or str(self._numbered("TRES", id_)) for id_ in ids}
        ranks = {name: rank for rank, name in enumerate(_FIRST_TRES)}
        return dict(sorted(found.items(), key=lambda item: ranks.get(item[1], len(ranks))))

    def period_labels(self) -> list[str]:
        """From the first period with a row to the last, with those between."""
        starts = [period.start for period, _ in self._totals]
        if not (self.calendar and starts):
            return []
        return [period.label for period in self.calendar.periods(min(starts), max(starts) + 1)]

    def rows(self) -> list[Row]:
        """In the order of their keys. What the input doesn't tell comes last."""
        tres_names, rows = self.tres_names(), []
        for (period, group), totals in self._totals.items():
            keys = dict(zip(self.groupings, group, strict=True))
            row: Row = {key: keys.get(key, period.label) for key in self.by}
            rows.append(row | _measures(totals, tres_names))
        return sorted(rows, key=lambda row: [(row[k] is None, row[k] or "") for k in self.by])

    def notes(self) -> Iterator[str]:
        """Ask after `rows`."""
        tally = self._tally
        yield from (text.format(tally[key]) for key, text in _NOTES.items() if tally[key])
        if not self._totals:
            is_empty = not any(tally.values())
            yield "the input holds no record of a job" if is_empty else "no job is in the range"
        for key, text in _UNMEASURED.items():
            if lacking := tally[key]:
                possible = tally["started" if key == "wait" else "ran"]
                yield text.format(
                    f"{possible - lacking or 'none'} of the {possible} job(s) that ran"
                )
        for place, key in enumerate(self.groupings):
            if key != "wckey" and any(group[place] is None for _, group in self._totals):
                advice = "; see --names" if key in ("cluster", "account", "user") else ""
                yield f"the input doesn't tell the {key} of some jobs{advice}"
        if self._unnamed:
            kinds = " and ".join(sorted(self._unnamed))
            yield f"some {kinds} ids have no name in the input; see --names"


def _measures(totals: _Totals, tres_names: dict[int, str]) -> Row:
    allocated: dict[str, int] = {}
    for id_, name in tres_names.items():
        allocated[name] = allocated.get(name, 0) + totals.allocated.get(id_, 0)
    waits = sorted(totals.waits)
    return {
        "jobs": totals.jobs,
        "allocated_seconds": allocated,
        "energy_joules": None if totals.energy is None else round(totals.energy),
        "cpu_efficiency": _ratio(totals.cpu_used, totals.cpu_held),
        "memory_efficiency": _ratio(totals.memory_used, totals.memory_held),
        "wait_median_seconds": _quantile(waits, 0.5),
        "wait_p95_seconds": _quantile(waits, 0.95),
    }


def _ratio(used: float, held: float) -> float | None:
    return float(f"{used / held:.6g}") if held else None


def _quantile(ordered: list[int], fraction: float) -> float | None:
    """Interpolated between the two nearest values, as NumPy and pandas do by default."""
    if not ordered:
        return None
    place, rest = divmod(fraction * (len(ordered) - 1), 1)
    below, above = ordered[int(place)], ordered[min(int(place) + 1, len(ordered) - 1)]
    return round(below + (above - below) * rest, 2)
