"""The nodes, partitions and reservations that slurmctld has saved."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.messages.rpc._flags import RESERVATION_FLAGS
from slurmpack.messages.rpc.gres_state import JOB_GRES, GresJobState
from slurmpack.messages.rpc.job_resources import JOB_RESOURCES, JobResources
from slurmpack.messages.rpc.node_record import NodeRecord, PartRecord
from slurmpack.messages.state import OLDEST_RELEASE
from slurmpack.wire import (
    U16,
    U32,
    U64,
    Flags,
    List,
    M,
    Str,
    Time,
    V,
    gated,
    inherited,
    record,
    wire,
)

_CONTROLLER_FLAGS = (
    "ACCT_NOT", "USER_NOT", "FULL_NODE", "NODE_FLAGS_SET", "EPILOG", "PROLOG", "QOS_NOT",
    "ALLOWED_PARTS_NOT",
)  # fmt: skip


@record
class SackdNode:
    """A login node whose sackd asked to be told of new configuration. _pack_node in sackd_mgr.c."""

    protocol_version: int = wire(U16)
    last_update: int = wire(Time)
    hostname: str | None = wire(Str, means=M.hosts)
    nodeaddr: str | None = wire(Str, means=M.address)
    port: int | None = gated(U16, since=V.v25_05)


@record
class NodeStateSettings:
    """What `node_state` holds before its nodes. dump_all_node_state.

    `node_record_count` is the size of the node table, which may have gaps.
    """

    suspend_exc_nodes: str | None = gated(Str, since=V.v23_02, means=M.hosts)
    suspend_exc_parts: str | None = gated(Str, since=V.v23_02, means=M.partition)
    suspend_exc_states: str | None = gated(Str, since=V.v23_02, means=M.plain)
    sackd_nodes: list[SackdNode] | None = gated(List(SackdNode), since=V.v23_11)
    node_record_count: int | None = gated(U32, since=V.v26_05)


@message("node_state", channel="state", since=OLDEST_RELEASE)
class SavedNode(NodeRecord):
    """A node, with the reason why it is down or drained. dump_all_node_state.

    `index` is its place in the node table, by which saved bitmaps count.
    """

    index: int | None = gated(U32, since=V.v26_05)
    _node = inherited()


@message("part_state", channel="state", since=OLDEST_RELEASE)
class SavedPartition(PartRecord):
    """A partition, with what `scontrol update` changed in it. _dump_part_state."""


@message("resv_state", channel="state", since=OLDEST_RELEASE)
class SavedReservation:
    """A reservation. `duration` is in minutes. _pack_resv, in its internal form.

    scontrol shows `start_time_first`. `start_time` moves on whenever accounting begins a new row.
    """

    accounts: str | None = wire(Str, means=M.account)
    burst_buffer: str | None = wire(Str, means=M.free_text)
    comment: str | None = gated(Str, since=V.v23_02, means=M.free_text)
    core_cnt: int = wire(U32)
    end_time: int = wire(Time)
    features: str | None = wire(Str, means=M.free_text)
    flags: int = wire(U64, means=RESERVATION_FLAGS)
    licenses: str | None = wire(Str, means=M.tres_names)
    max_start_delay: int = wire(U32)
    name: str | None = wire(Str, means=M.name)
    node_cnt: int = wire(U32)
    node_list: str | None = wire(Str, means=M.hosts)
    partition: str | None = wire(Str, means=M.partition)
    purge_comp_time: int = wire(U32)
    resv_watts: int | None = gated(U32, until=V.v25_11)
    start_time_first: int = wire(Time)
    tres_fmt_str: str | None = wire(Str, means=M.tres_names)
    users: str | None = wire(Str, means=M.user)
    groups: str | None = wire(Str, means=M.group)
    qos: str | None = gated(Str, since=V.v25_11, means=M.qos)
    allowed_parts: str | None = gated(Str, since=V.v25_11, means=M.partition)
    assoc_list: str | None = wire(Str, means=M.plain)
    boot_time: int = wire(U32)
    core_resrcs: JobResources | None = wire(JOB_RESOURCES)
    duration: int = wire(U32)
    resv_id: int = wire(U32)
    start_time_prev: int = wire(Time)
    start_time: int = wire(Time)
    idle_start_time: int = wire(Time)
    tres_str: str | None = wire(Str, means=M.tres)
    ctld_flags: int = wire(
        U32, means=Flags({1 << bit: name for bit, name in enumerate(_CONTROLLER_FLAGS)})
    )
    gres_list_alloc: list[GresJobState] | None = gated(JOB_GRES, since=V.v23_11)
