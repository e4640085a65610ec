"""Adds up the jobs of each group and period, and counts what the input couldn't tell."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from slurmpack.columnar.engine import read_script
from slurmpack.errors import SlurmpackError
from slurmpack.jobs import JobDatabase, allocations, tables
from slurmpack.messages import tres
from slurmpack.messages.states import JOB_RESIZING
from slurmpack.messages.words import STATES
from slurmpack.reports.usage import periods
from slurmpack.sources.record import Note

_script = partial(read_script, Path(__file__).parent)
_STATE_NAMES = " ".join(f"when {state} then '{name}'" for state, (name, _) in STATES.items())
_GROUPINGS = {
    "cluster": "cluster",
    "account": "coalesce(account, association_account)",
    "user": "coalesce(user_name, id_user::varchar)",
    "partition": "partition",
    "qos": "coalesce(qos_name, id_qos::varchar)",
    "wckey": "wckey",
    "state": f"case state {_STATE_NAMES} else state::varchar end",
    "node": "nodelist",
}
_NUMBERED = {"user": ("user", "id_user", "user_name"), "qos": ("QOS", "id_qos", "qos_name")}
KEYS = (*periods.UNITS, *_GROUPINGS)
Row = dict[str, Any]
"""A row of the JSON form. docs/reference/report.md states its keys."""

_FOREVER = 1 << 62
_DAY = 86_400
_RAN = "is_dated and is_in_range and has_run"
_COUNTED = {
    "undated": "not is_dated",
    "outside": "is_dated and not is_in_range",
    "ran": _RAN,
    "unfinished": f"{_RAN} and is_unfinished",
    "unallocated": f"{_RAN} and cpus is null and coalesce(len(tres_entries(resources)), 0) = 0",
    "half suspended": f"{_RAN} and time_suspended is null",
    "energy": f"{_RAN} and joules is null",
    "cpu": f"{_RAN} and cpu_used is null",
    "memory": f"{_RAN} and memory_used is null",
    "started": f"{_RAN} and has_waited and first >= $start",
    "wait": f"{_RAN} and has_waited and first >= $start and wait is null",
}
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
    "shared": "{} job(s) ran on several nodes, and accounting doesn't say with how much of each, "
    "so the nodes have equal shares",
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


class Usage:
    def __init__(self, by: Sequence[str], start: int | None, end: int | None) -> None:
        """`by` has at most one unit of time."""
        self.by = by
        self._start, self._end = start or 0, _FOREVER if end is None else end
        self.unit = next((key for key in by if key in periods.UNITS), None)
        self._calendar = periods.Calendar(self.unit) if self.unit else None
        self.groupings = [key for key in by if key in _GROUPINGS]
        self._periods: set[periods.Period] = set()
        self._tally: Counter[str] = Counter()
        self._unnamed: set[str] = set()
        self._rows: list[Row] = []
        numbered = (_NUMBERED[key] for key in by if key in _NUMBERED)
        unnamed = (
            f"if({id_} is not null and {name} is null, '{kind}', null)"
            for kind, id_, name in numbered
        )
        self._counting = _script("counted").format(
            keys="".join(f"{_GROUPINGS[key]} as by_{key}, " for key in self.groupings),
            unnamed=f"concat_ws(' ', '', {', '.join(unnamed) or 'null'})",
            start=self._start, end=self._end, resizing=JOB_RESIZING, cpu=tres.CPU, mem=tres.MEM,
        )  # fmt: skip
        self.reads = " ".join((allocations.SQL, tables.USAGE_SQL, self._counting))
        """For `JobDatabase`."""

    def rows(self, database: JobDatabase) -> list[Row]:
        """In the order of their keys. What the input doesn't tell comes last."""
        self._engine = engine = database.query()
        allocations.define_allocations(engine)
        engine.run(tables.USAGE_SQL + self._counting)
        allocations.define_periods(engine, self._spanned())
        parts = self._parts()
        group = ", ".join(
            ["period", *("node" if key == "node" else f"by_{key}" for key in self.groupings)]
        )
        found = engine.rows(_script("rows").format(parts=parts, group=group))
        self._count(parts)
        tres_names = self._tres_names(
            {id_ for row in found for id_, _ in row[-1] or ()}, database.names.tres
        )
        for label, *cells in found:
            keys = dict(zip(self.groupings, cells, strict=False))
            row: Row = {key: keys.get(key, label) for key in self.by}
            self._rows.append(row | _measures(tres_names, *cells[len(keys) :]))
        self._rows.sort(key=lambda row: [(row[key] is None, row[key] or "") for key in self.by])
        return self._rows

    def _spanned(self) -> Iterator[tuple[int, int, str]]:
        """The periods in which there may be jobs, cut to the range."""
        if not self._calendar:
            yield self._start, self._end, ""
            return
        for first, last in self._engine.rows(
            f"""select greatest(first, $start) // {_DAY} as day, max(least(last, $end)) // {_DAY}
            from dated where is_in_range group by day""",
            start=self._start,
            end=self._end,
        ):
            self._periods.update(self._calendar.periods(first * _DAY, (last + 1) * _DAY))
        for start, end, label in self._periods:
            if start < self._end and end > self._start:
                yield max(start, self._start), min(end, self._end), label

    def _parts(self) -> str:
        """A subquery with a row for each job, period and, if they are told apart, node."""
        if "node" not in self.by:
            return "(select *, 0 as position, 1 as node_count from parts_of('dated'))"
        query = "select distinct by_node from dated where is_in_range"
        shares = (share for (text,) in self._engine.rows(query) for share in _shares(text))
        columns = {"nodelist": "varchar", "node": "varchar", "position": "int", "node_count": "int"}
        self._engine.define("temp table node_shares", columns, shares)
        return "(from parts_of('dated') join node_shares on by_node is not distinct from nodelist)"

    def _count(self, parts: str) -> None:
        counts = ", ".join(f"count(*) filter ({test})" for test in _COUNTED.values())
        is_spread = "time_suspended > 0 and suspensions is null and (since, until) <> (first, last)"
        is_shared = "node_count > 1" if "node" in self.by else "false"
        ((*found, unnamed, spread, shared, orphaned),) = self._engine.rows(
            f"""select {counts},
                string_agg(distinct unnamed, ' ') filter (is_dated and is_in_range),
                (select count(distinct job_key) from {parts} where {is_spread}),
                (select count(distinct job_key) from {parts} where {is_shared}),
                (select count(*) from merged_jobs where id_job is null)
            from counted""",
            start=self._start,
        )
        self._tally.update(dict(zip(_COUNTED, found, strict=True)))
        self._tally.update(spread=spread, shared=shared, orphaned=orphaned)
        self._unnamed.update((unnamed or "").split())

    def _tres_names(self, ids: set[int], names: dict[int, str]) -> dict[int, str]:
        """In the order of their columns."""
        self._unnamed.update("TRES" for id_ in ids if id_ not in names)
        ranks = {name: rank for rank, name in enumerate(_FIRST_TRES)}
        found = ((id_, names.get(id_, str(id_))) for id_ in sorted(ids))
        return dict(sorted(found, key=lambda item: ranks.get(item[1], len(ranks))))

    def period_labels(self) -> list[str]:
        """From the first period with a row to the last, with those between."""
        labels = {row[self.unit] for row in self._rows} if self.unit else ()
        starts = [period.start for period in self._periods if period.label in labels]
        if not (self._calendar and starts):
            return []
        return [period.label for period in self._calendar.periods(min(starts), max(starts) + 1)]

    def notes(self) -> Iterator[Note]:
        """Ask after `rows`."""
        tally = self._tally
        yield from (Note(text.format(tally[key])) for key, text in _NOTES.items() if tally[key])
        if not self._rows:
            is_empty = not any(tally.values())
            yield Note(
                "the input holds no record of a job" if is_empty else "no job is in the range"
            )
        for key, text in _UNMEASURED.items():
            if lacking := tally[key]:
                possible = tally["started" if key == "wait" else "ran"]
                known = f"{possible - lacking or 'none'} of the {possible} job(s) that ran"
                # What no job has is shown as unknown, and the note on CPU time covers memory.
                is_minor = lacking == possible and key in ("energy", "memory")
                yield Note(text.format(known), is_minor=is_minor)
        for key in self.groupings:
            if key not in ("wckey", "node") and any(row[key] is None for row in self._rows):
                advice = "; see --names" if key in ("cluster", "account", "user") else ""
                yield Note(f"the input doesn't tell the {key} of some jobs{advice}")
        if self._unnamed:
            kinds = " and ".join(sorted(self._unnamed))
            yield Note(f"some {kinds} ids have no name in the input; see --names")


def _shares(nodelist: str | None) -> Iterator[tuple[str | None, str | None, int, int]]:
    from slurmpack.wire.hostlist import expand_hostlist

    try:
        nodes: Sequence[str | None] = list(dict.fromkeys(expand_hostlist(nodelist))) or [None]
    except SlurmpackError:
        nodes = [None]
    return ((nodelist, node, position, len(nodes)) for position, node in enumerate(nodes))


def _measures(
    tres_names: dict[int, str],
    jobs: int,
    energy: float | None,
    cpu_efficiency: float | None,
    memory_efficiency: float | None,
    waits: list[float] | None,
    by_id: list[tuple[int, int]] | None,
) -> Row:
    allocated = dict.fromkeys(tres_names.values(), 0)
    for id_, seconds in by_id or ():
        allocated[tres_names[id_]] += seconds
    median, p95 = (round(wait, 2) for wait in waits) if waits else (None, None)
    return {
        "jobs": jobs,
        "allocated_seconds": allocated,
        "energy_joules": None if energy is None else round(energy),
        "cpu_efficiency": _ratio(cpu_efficiency),
        "memory_efficiency": _ratio(memory_efficiency),
        "wait_median_seconds": median,
        "wait_p95_seconds": p95,
    }


def _ratio(value: float | None) -> float | None:
    return None if value is None or not math.isfinite(value) else float(f"{value:.6g}")
