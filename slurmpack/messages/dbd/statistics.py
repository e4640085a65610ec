"""What `sacctmgr show stats` shows. Durations are in microseconds."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.wire import (
    U16,
    U32,
    U64,
    List,
    M,
    Str,
    Time,
    V,
    filler,
    record,
    wire,
)


@record
class RollupPeriod:
    """One index of the five arrays in slurmdb_pack_rollup_stats."""

    count: int = wire(U16)
    timestamp: int = wire(Time)
    time_last: int = wire(U64)
    time_max: int = wire(U64)
    time_total: int = wire(U64)


@record
class RollupStats:
    """How long slurmdbd's usage rollups took. In Slurm: slurmdb_pack_rollup_stats."""

    cluster_name: str | None = wire(Str, means=M.cluster)
    _period_count = filler(b"\0\3")
    hour: RollupPeriod = wire(RollupPeriod)
    day: RollupPeriod = wire(RollupPeriod)
    month: RollupPeriod = wire(RollupPeriod)


@record
class RpcObj:
    """How often one message type or user called, and for how long.

    `id` is the number of a message type, or a uid. In Slurm: slurmdb_pack_rpc_obj.
    """

    cnt: int = wire(U32)
    id: int = wire(U32)
    time: int = wire(U64)


@record
class StatsRec:
    """slurmdbd's own statistics. In Slurm: slurmdb_pack_stats_msg."""

    dbd_rollup_stats: RollupStats = wire(RollupStats)
    rollup_stats: list[RollupStats] | None = wire(List(RollupStats))
    rpc_list: list[RpcObj] | None = wire(List(RpcObj))
    time_start: int = wire(Time)
    user_list: list[RpcObj] | None = wire(List(RpcObj))


@message("DBD_GET_STATS", since=V.v22_05)
class DbdGetStats:
    """Asks for slurmdbd's statistics."""


@message("DBD_GOT_STATS", since=V.v22_05)
class DbdGotStats(StatsRec):
    """The answer to DBD_GET_STATS."""


@message("DBD_CLEAR_STATS", since=V.v22_05)
class DbdClearStats:
    """Resets slurmdbd's statistics."""
