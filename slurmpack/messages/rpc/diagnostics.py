"""What sdiag asks of slurmctld, and the answer."""

from __future__ import annotations

from typing import Any, NamedTuple

from slurmpack.messages.catalog import message
from slurmpack.messages.numbers import type_name
from slurmpack.wire import U8, U16, U32, U64, Array, Enum, M, Str, Switch, Time, V, gated, wire
from slurmpack.wire.declare import Kind, WireType, varying
from slurmpack.wire.primitives import Nothing
from slurmpack.wire.releases import ReleaseLike, as_release


def _unless_zero(flag: str, kind: Kind[Any]) -> WireType[Any]:
    return Switch(flag, {0: Nothing}, default=kind)


def _counter(kind: Kind[Any]) -> WireType[Any]:
    """Before 25.11, the answer to a reset leaves these out."""
    return varying(kind, before={V.v25_11: _unless_zero("parts_packed", kind)})


def _queue_column(item: Kind[int]) -> WireType[Any]:
    return _unless_zero("rpc_queue_enabled", Array(item))


_COUNT, _TIME = _counter(U32), _counter(Time)


class RpcLoad(NamedTuple):
    """How many RPCs slurmctld served, and how long that took."""

    calls: int
    total_microseconds: int

    @property
    def mean_microseconds(self) -> int:
        """Rounded down, as sdiag's `ave_time` is."""
        return self.total_microseconds // self.calls if self.calls else 0


@message("REQUEST_STATS_INFO")
class RequestStatsInfo:
    """What `sdiag` asks. In Slurm: _pack_stats_request_msg."""

    command_id: int = wire(U16, means=Enum({0: "reset", 1: "get"}))


@message("RESPONSE_STATS_INFO", event_time="req_time")
class ResponseStatsInfo:
    """The controller's statistics, which `sdiag` prints.

    Durations are in microseconds. In Slurm: _unpack_stats_response_msg.
    """

    parts_packed: int | None = gated(U32, until=V.v25_11)
    req_time: int | None = wire(_TIME)
    req_time_start: int | None = wire(_TIME)
    server_thread_count: int | None = wire(_COUNT)
    agent_queue_size: int | None = wire(_COUNT)
    agent_count: int | None = gated(_COUNT, since=V.v18_08)
    agent_thread_count: int | None = gated(_COUNT, since=V.v20_02)
    dbd_agent_queue_size: int | None = gated(_COUNT, since=V.v17_11)
    gettimeofday_latency: int | None = gated(_COUNT, since=V.v18_08)
    jobs_submitted: int | None = wire(_COUNT)
    jobs_started: int | None = wire(_COUNT)
    jobs_completed: int | None = wire(_COUNT)
    jobs_canceled: int | None = wire(_COUNT)
    jobs_failed: int | None = wire(_COUNT)
    jobs_pending: int | None = gated(_COUNT, since=V.v18_08)
    jobs_running: int | None = gated(_COUNT, since=V.v17_11)
    job_states_ts: int | None = gated(_TIME, since=V.v17_11)
    schedule_cycle_max: int | None = wire(_COUNT)
    schedule_cycle_last: int | None = wire(_COUNT)
    schedule_cycle_sum: int | None = wire(U64, before={V.v25_11: _COUNT})
    schedule_cycle_counter: int | None = wire(_COUNT)
    schedule_cycle_depth: int | None = wire(_COUNT)
    schedule_exit: list[int] | None = gated(_counter(Array(U32)), since=V.v23_11)
    schedule_queue_len: int | None = wire(_COUNT)
    bf_backfilled_jobs: int | None = wire(_COUNT)
    bf_last_backfilled_jobs: int | None = wire(_COUNT)
    bf_cycle_counter: int | None = wire(_COUNT)
    bf_cycle_sum: int | None = wire(_counter(U64), before={V.v15_08: _COUNT})
    bf_cycle_last: int | None = wire(_COUNT)
    bf_last_depth: int | None = wire(_COUNT)
    bf_last_depth_try: int | None = wire(_COUNT)
    bf_queue_len: int | None = wire(_COUNT)
    bf_cycle_max: int | None = wire(_COUNT)
    bf_when_last_cycle: int | None = wire(_TIME)
    bf_depth_sum: int | None = wire(_COUNT)
    bf_depth_try_sum: int | None = wire(_COUNT)
    bf_queue_len_sum: int | None = wire(_COUNT)
    bf_table_size: int | None = gated(_COUNT, since=V.v20_02)
    bf_table_size_sum: int | None = gated(_COUNT, since=V.v20_02)
    bf_active: int | None = wire(_COUNT)
    """In 17.11 only the top bit says this, and the rest is `bf_backfilled_het_jobs`."""
    bf_backfilled_het_jobs: int | None = gated(_COUNT, since=V.v18_08)
    bf_exit: list[int] | None = gated(_counter(Array(U32)), since=V.v23_11)
    rpc_type_size: int | None = gated(U32, since=V.v14_11)
    rpc_type_id: list[int] | None = gated(Array(U16), since=V.v14_11)
    rpc_type_cnt: list[int] | None = gated(Array(U32), since=V.v14_11)
    rpc_type_time: list[int] | None = gated(Array(U64), since=V.v14_11)
    rpc_queue_enabled: int | None = gated(U8, since=V.v24_05)
    rpc_type_queued: list[int] | None = gated(_queue_column(U16), since=V.v24_05)
    rpc_type_dropped: list[int] | None = gated(_queue_column(U64), since=V.v24_05)
    rpc_type_cycle_last: list[int] | None = gated(_queue_column(U16), since=V.v24_05)
    rpc_type_cycle_max: list[int] | None = gated(_queue_column(U16), since=V.v24_05)
    rpc_user_size: int | None = gated(U32, since=V.v14_11)
    rpc_user_id: list[int] | None = gated(Array(U32), since=V.v14_11, means=M.uid)
    rpc_user_cnt: list[int] | None = gated(Array(U32), since=V.v14_11)
    rpc_user_time: list[int] | None = gated(Array(U64), since=V.v14_11)
    rpc_queue_type_id: list[int] | None = gated(Array(U32), since=V.v18_08)
    rpc_queue_count: list[int] | None = gated(Array(U32), since=V.v18_08)
    rpc_dump_types: list[int] | None = gated(Array(U32), since=V.v18_08)
    rpc_dump_hostlist: list[str | None] | None = gated(Array(Str), since=V.v18_08, means=M.hosts)

    def by_type(self, release: ReleaseLike) -> dict[str, RpcLoad]:
        """The load of each RPC type, the most frequent first. Names depend on the release."""
        loads = _loads(self.rpc_type_id, self.rpc_type_cnt, self.rpc_type_time)
        return {type_name("rpc_types", key, as_release(release)): loads[key] for key in loads}

    def by_user(self) -> dict[int, RpcLoad]:
        """The load of each uid, the most frequent first."""
        return _loads(self.rpc_user_id, self.rpc_user_cnt, self.rpc_user_time)


def _loads(*columns: list[int] | None) -> dict[int, RpcLoad]:
    rows = sorted(zip(*(column or () for column in columns), strict=False), key=lambda r: -r[1])
    return {key: RpcLoad(calls, time) for key, calls, time in rows}
