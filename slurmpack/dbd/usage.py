"""The usage behind sreport: slurmdbd's archived sums, and where there are none, the jobs'."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from slurmpack.dbd.database import ASSOCIATION, QOS, UNITS, WCKEY, Database
from slurmpack.dbd.errors import Refusal
from slurmpack.jobs import allocations
from slurmpack.messages.tres import ENERGY
from slurmpack.reports.usage.periods import Calendar

HOUR = 3600
Span = tuple[int, int]
_YEAR_9000 = 221_845_392_000
_JOB_KEYS = {
    ASSOCIATION: ("id_assoc", "0"),
    QOS: ("id_assoc", "id_qos"),
    WCKEY: ("wckey", "id_user"),
}
_OWN_JOBS = """
    create temp table served as select $cluster as name, $usual as usual;
    create temp view own_jobs as
    select allocations.* from allocations, served where coalesce(cluster, usual) = name"""
JOBS_USAGE = f"""
    with shares as (
        select {{}} as id, {{}} as id_alt, resources,
            sum(seconds) as seconds, sum(active) as active,
            sum(if(seconds = 0, 1, seconds / (last - first)) * joules) as joules
        from parts_of('own_jobs') where has_run group by all
    )
    select id, id_alt, entry.id as id_tres, sum(allocated_seconds(entry, seconds, active)) as amount
    from (select *, unnest(tres_entries(resources)) as entry from shares) group by all
    union all
    select id, id_alt, {ENERGY}, round(sum(joules))::hugeint
    from shares where joules > 0 group by all"""
"""As `report` adds it up, within `periods`. It takes two expressions to group by."""


class Usage:
    """One cluster's usage. Each row that it gives is a sum over the whole range of time."""

    def __init__(self, database: Database, cluster: str) -> None:
        self.database, self.cluster, self.now = database, cluster, database.now
        self.engine = database.jobs.query()
        allocations.define_allocations(self.engine)
        self.engine.run(_OWN_JOBS, cluster=cluster, usual=database.directory.cluster_of(None))

    def by_id(self, kind: str, start: int, end: int) -> dict[int, list[tuple[int, int, int]]]:
        """For each association or wckey: a QOS or 0, a TRES, and its seconds."""
        span = self.whole_hours(start, end)
        rows, gaps = self.archived(kind, span, "id, id_alt, id_tres", ["alloc_secs"])
        summed = self.of_jobs(gaps, *_JOB_KEYS[kind])
        if kind == WCKEY:
            directory, cluster = self.database.directory, self.cluster
            ids = {(each["name"], each["user"]): each["id"] for each in directory.wckeys(cluster)}
            summed = [
                (ids.get((name, directory.user_named(cluster, uid))), 0, *rest)
                for name, uid, *rest in summed
            ]
        found = defaultdict(list)
        for id_, id_alt, id_tres, seconds, *_ in (*rows, *summed):
            found[id_].append((id_alt or 0, id_tres, seconds or 0))
        return found

    def of_jobs(self, spans: Sequence[Span], key: str, other_key: str = "0") -> list[Any]:
        """The two keys, a TRES and its seconds."""
        allocations.define_periods(self.engine, ((*span, "") for span in spans))
        return self.engine.rows(JOBS_USAGE.format(key, other_key)) if spans else []

    def archived(
        self, kind: str, span: Span, keys: str, amounts: Sequence[str]
    ) -> tuple[list[Any], list[Span]]:
        """Over the longest periods that fit: the keys, each sum, and the number of periods.

        Also the parts of `span` that have no period.
        """
        records, cells = self.database.jobs.records, ", ".join((keys, *amounts, "time_start"))
        selects = [
            f"""select '{unit}' as unit, _row, {cells}
            from {records.source(table, f"{cells} _cluster")}, served
            where coalesce(nullif(_cluster, ''), usual) = name and id_tres is not null
                and time_start >= {span[0]} and time_start < {span[1]}"""
            for unit in UNITS
            if (table := f"{kind}_{unit}_table") in records
        ]
        if not selects:
            return [], [span]
        rows = f"({' union all '.join(selects)})"
        taken = list(
            _longest(span, self.engine.rows(f"select distinct unit, time_start from {rows}"))
        )
        self.engine.define("temp table taken", {"unit": "varchar", "time_start": "bigint"}, taken)
        # Of two copies of a row, the one that was read last counts.
        latest = ", ".join(f"arg_max({name}, _row) as {name}" for name in amounts)
        sums = self.engine.rows(f"""
            select {keys}, {", ".join(f"sum({name})" for name in amounts)}, count(*) from (
                select {keys}, time_start, {latest}
                from {rows} semi join taken using (unit, time_start) group by all
            ) group by all""")
        return sums, list(without(span, (_period(*each) for each in taken)))

    def whole_hours(self, start: int, end: int) -> Span:
        """As slurmdbd reads a report's range. Its default is yesterday."""
        if not 0 <= min(start, end) <= max(start, end) < _YEAR_9000:
            raise Refusal("SLURM_ERROR", "the range of time is not between the years 1970 and 9000")
        today = _period("day", self.now)[0]
        first = _start_of_hour(start) if start else _period("day", today - 1)[0]
        return first, max(_start_of_hour(end) if end else today, first + HOUR)


def _start_of_hour(time: int) -> int:
    """Some zones are half an hour off UTC."""
    return time - (time - _period("day", time)[0]) % HOUR


def _period(unit: str, time: int) -> Span:
    return (time, time + HOUR) if unit == "hour" else Calendar(unit).period_at(time)[:2]


def _longest(span: Span, stored: list[tuple[str, int]]) -> Iterator[tuple[str, int]]:
    """A day or a month of another time zone is passed over."""
    position = span[0]
    for unit, start in sorted(stored, key=lambda each: (each[1], UNITS.index(each[0]))):
        first, last = _period(unit, start)
        if position <= first == start and last <= span[1]:
            yield unit, start
            position = last


def without(span: Span, taken: Iterable[Span]) -> Iterator[Span]:
    """`taken` must be sorted, and lie within `span`."""
    position, end = span
    for first, last in (*taken, (end, end)):
        if position < first:
            yield position, first
        position = last
