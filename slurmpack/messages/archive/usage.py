"""Archived usage, rolled up by the hour, the day and the month."""

from __future__ import annotations

from slurmpack.messages.archive._columns import Integer, Timestamp, Unsigned
from slurmpack.messages.catalog import message
from slurmpack.wire import V, gated, record, wire


@record
class _Usage:
    """An association's or wckey's archived use of one TRES in one period.

    In Slurm: _pack_local_usage.
    """

    id: int | None = wire(Integer)
    id_alt: int | None = gated(Integer, since=V.v24_11)
    id_tres: int | None = wire(Integer)
    time_start: int | None = wire(Timestamp)
    alloc_secs: int | None = wire(Unsigned)
    creation_time: int | None = gated(Timestamp, since=V.v20_02)
    mod_time: int | None = gated(Timestamp, since=V.v20_02)
    deleted: int | None = gated(Integer, since=V.v20_02)


@record
class _ClusterUsage:
    """A cluster's archived use of one TRES in one period.

    Up to 20.11 `plan_secs` was called `resv_secs`. In Slurm: _pack_local_cluster_usage.
    """

    id_tres: int | None = wire(Integer)
    time_start: int | None = wire(Timestamp)
    count: int | None = wire(Unsigned)
    alloc_secs: int | None = wire(Unsigned)
    down_secs: int | None = wire(Unsigned)
    pdown_secs: int | None = gated(Unsigned, since=V.v20_02)
    idle_secs: int | None = wire(Unsigned)
    plan_secs: int | None = wire(Unsigned)
    over_secs: int | None = wire(Unsigned)
    creation_time: int | None = gated(Timestamp, since=V.v20_02)
    mod_time: int | None = gated(Timestamp, since=V.v20_02)
    deleted: int | None = gated(Integer, since=V.v20_02)


@message("usage_hour_table", channel="archive", since=V.v17_02, event_time="time_start")
class UsageHourTable(_ClusterUsage):
    """The cluster's use of one TRES in one hour."""


@message("usage_day_table", channel="archive", since=V.v17_02, event_time="time_start")
class UsageDayTable(_ClusterUsage):
    """The cluster's use of one TRES in one day."""


@message("usage_month_table", channel="archive", since=V.v17_02, event_time="time_start")
class UsageMonthTable(_ClusterUsage):
    """The cluster's use of one TRES in one month."""


@message("assoc_usage_hour_table", channel="archive", since=V.v17_02, event_time="time_start")
class AssocUsageHourTable(_Usage):
    """An association's use of one TRES in one hour."""


@message("assoc_usage_day_table", channel="archive", since=V.v17_02, event_time="time_start")
class AssocUsageDayTable(_Usage):
    """An association's use of one TRES in one day."""


@message("assoc_usage_month_table", channel="archive", since=V.v17_02, event_time="time_start")
class AssocUsageMonthTable(_Usage):
    """An association's use of one TRES in one month."""


@message("qos_usage_hour_table", channel="archive", since=V.v24_11, event_time="time_start")
class QosUsageHourTable(_Usage):
    """A QOS's use of one TRES in one hour."""


@message("qos_usage_day_table", channel="archive", since=V.v24_11, event_time="time_start")
class QosUsageDayTable(_Usage):
    """A QOS's use of one TRES in one day."""


@message("qos_usage_month_table", channel="archive", since=V.v24_11, event_time="time_start")
class QosUsageMonthTable(_Usage):
    """A QOS's use of one TRES in one month."""


@message("wckey_usage_hour_table", channel="archive", since=V.v17_02, event_time="time_start")
class WckeyUsageHourTable(_Usage):
    """A wckey's use of one TRES in one hour."""


@message("wckey_usage_day_table", channel="archive", since=V.v17_02, event_time="time_start")
class WckeyUsageDayTable(_Usage):
    """A wckey's use of one TRES in one day."""


@message("wckey_usage_month_table", channel="archive", since=V.v17_02, event_time="time_start")
class WckeyUsageMonthTable(_Usage):
    """A wckey's use of one TRES in one month."""
