"""A cluster's allocated, down, planned and idle time, by the rules of slurmdbd's hourly rollup."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from slurmpack.dbd.associations import Values
from slurmpack.dbd.database import CLUSTER
from slurmpack.dbd.usage import HOUR, JOBS_USAGE, Span, Usage, without
from slurmpack.jobs.allocations import define_periods
from slurmpack.messages import states, tres
from slurmpack.wire.hostlist import expand_hostlist

_MAINTENANCE, _IGNORES_JOBS = 1 << 0, 1 << 6
"""Flags of a reservation."""
_FUTURE_NODE = 6
_COLUMNS = ("count", "alloc_secs", "down_secs", "pdown_secs", "idle_secs", "plan_secs", "over_secs")
_STRETCH = {
    "kind": "varchar",
    "sign": "int",
    "began": "bigint",
    "ended": "bigint",
    "tres": "varchar",
}
# A reservation counts as a whole, and so the jobs in it don't. While slurmctld was disconnected,
# all that no job held was down. No kind of time can take more than those before it have left.
_HOURS = f"""
    with amounts as (
        select period_start as hour, kind, entry.id, entry.count, began, sign * entry.count::hugeint
            * (least(ended, period_end) - greatest(began, period_start)) as amount
        from (select *, unnest(tres_entries(tres)) as entry from stretches)
        join periods on began < period_end and ended > period_start
        union all by name
        select id as hour, 'alloc' as kind, id_tres as id, amount
        from ({JOBS_USAGE.format("period_start", "list_contains($reserved, id_resv)")})
        where id_alt is not true
        union all by name
        select period_start as hour, 'outage' as kind, entry.id,
            -entry.count::hugeint * held as amount
        from (
            select period_start, unnest(tres_entries(resources)) as entry,
                least(until, ended) - greatest(since, began) as held
            from parts_of('own_jobs') join (from stretches where kind = 'outage' and sign > 0)
                on began < until and ended > since
        )
        union all by name
        select period_start as hour, 'plan' as kind, {tres.CPU} as id,
            cpus_req::hugeint * greatest(array_task_pending, 1)
            * (least(waited_until, period_end) - greatest(time_eligible, period_start)) as amount
        from (
            select *, coalesce(held_from, time_end, now) as waited_until from own_jobs
            where list_contains($reserved, id_resv) is not true and time_eligible < waited_until
        ) join periods on time_eligible < period_end and waited_until > period_start
    ), hours as (
        select id, arg_max(count, began) filter (kind = 'size') as size, {
    ", ".join(
        f"greatest(0, sum(amount) filter (kind = '{kind}')) as all_{kind}"
        for kind in ("size", "alloc", "down", "outage", "pdown", "plan")
    )
}
        from amounts group by hour, id having size is not null and id <> {tres.NODE}
    ), fitted as (
        select *, if(all_size > 0, least(all_alloc, all_size), all_alloc) as alloc,
            least(all_down + all_outage, greatest(0, all_size - alloc)) as down,
            least(all_pdown, greatest(0, all_size - alloc - down)) as pdown,
            greatest(0, all_size - alloc - down - pdown) as free, least(all_plan, free) as plan
        from hours
    )
    select id, sum(size), sum(alloc), sum(down), sum(pdown), sum(free - plan), sum(plan),
        sum(all_plan - plan), count(*)
    from fitted group by id"""


class _Stretch(NamedTuple):
    """A time in which some TRES count towards one kind of the cluster's time, or against it."""

    kind: str
    sign: int
    began: int
    ended: int
    tres: str | None

    def during(self, began: int, ended: int) -> _Stretch | None:
        began, ended = max(began, self.began), min(ended, self.ended)
        return self._replace(began=began, ended=ended) if began < ended else None


def utilization(usage: Usage, start: int, end: int) -> list[Values]:
    """No rows if jobs ran at a time for which the input lacks both a sum and the size."""
    span = usage.whole_hours(start, end)
    rows, gaps = usage.archived(CLUSTER, span, "id_tres", _COLUMNS)
    reservations = usage.database.reservations_of(usage.cluster)
    stretches = list(_stretches(usage, reservations, span))
    sizes = [each for each in stretches if each.kind == "size"]
    hours: list[Span] = []
    unsized: list[Span] = []
    for gap in gaps:
        parts = filter(None, (size.during(*gap) for size in sizes))
        starts = {
            t for p in parts for t in range(p.began - (p.began - gap[0]) % HOUR, p.ended, HOUR)
        }
        hours += (sized := [(start, start + HOUR) for start in sorted(starts)])
        unsized += without(gap, sized)
    if any(seconds for *_, seconds in usage.of_jobs(unsized, "0")):
        return []
    if hours:
        define_periods(usage.engine, ((*hour, "") for hour in hours))
        usage.engine.define("temp table stretches", _STRETCH, stretches)
        reserved = [each["id"] for each in reservations if not each["flags"] & _IGNORES_JOBS]
        rows += usage.engine.rows(_HOURS, reserved=[-1, *reserved])
    return [
        dict(zip(_COLUMNS, ((size or 0) // periods, *sums), strict=True))
        | {"id_tres": id_, "period_start": span[0]}
        for id_, size, *sums, periods in sorted(rows, key=lambda row: row[0])
    ]


def _stretches(usage: Usage, reservations: list[Values], span: Span) -> Iterator[_Stretch]:
    outages, nodes, reserved = [], [], []
    for event in usage.database.events_of(usage.cluster):
        node, state = event["node_name"], event["state"] or 0
        is_off = state & states.NODE_POWERED_DOWN or state & states.NODE_STATE_BASE == _FUTURE_NODE
        kind = ("pdown" if is_off else "down") if node else ("outage" if state else "size")
        times = event["period_start"], event["period_end"] or usage.now
        time = _Stretch(kind, 1, *times, event["tres_str"]).during(*span)
        # A node's maintenance is counted through its reservation.
        if time and not state & states.NODE_UNDER_MAINTENANCE:
            yield time
            nodes += [(node, time)] if node else []
            outages += [time] if kind == "outage" else []
    for each in reservations:
        kind = "pdown" if each["flags"] & _MAINTENANCE else "alloc"
        times = max(each["time_start"] or 0, each.get("time_force") or 0), each["time_end"] or 0
        sign = 0 if each["flags"] & _IGNORES_JOBS else 1
        if time := _Stretch(kind, sign, *times, each.get("tres_str")).during(*span):
            yield time
            reserved.append((set(expand_hostlist(each.get("nodes"))), time))
    for node, down in nodes:
        for members, held in reserved:
            # The node's time moves out of the reservation, and is planned if that was maintenance.
            if node in members and (both := down.during(held.began, held.ended)):
                yield both._replace(sign=-1)
                yield both._replace(kind="pdown" if held.kind == "pdown" else "down")
                yield both._replace(kind=held.kind, sign=-held.sign)
        # As in slurmdbd, a disconnection doesn't count while any node is down.
        overlaps = (outage.during(down.began, down.ended) for outage in outages)
        yield from (both._replace(sign=-1) for both in overlaps if both)
