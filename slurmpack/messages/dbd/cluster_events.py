"""What slurmctld tells slurmdbd about the cluster, its nodes and its reservations."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.messages.states import NODE_STATE
from slurmpack.messages.tres import TresRec
from slurmpack.wire import U16, U32, U64, Double, Enum, List, M, Str, Time, V, gated, record, wire


@message("DBD_REGISTER_CTLD")
class DbdRegisterCtld:
    """A slurmctld announces itself as its cluster's controller.

    In Slurm: _pack_register_ctld_msg.
    """

    dimensions: int = wire(U16)
    flags: int = wire(U32)
    plugin_id_select: int | None = gated(U32, until=V.v24_05)
    port: int = wire(U16)
    cluster_id: int | None = gated(U32, since=V.v25_11)


@record
class _ClusterSize:
    """A cluster's nodes and resources. In Slurm: _pack_cluster_tres_msg."""

    cluster_nodes: str | None = wire(Str, means=M.hosts)
    cpu_count: int | None = gated(U32, until=V.v15_08)
    event_time: int = wire(Time)
    tres_str: str | None = gated(Str, since=V.v15_08, means=M.tres)


@message("DBD_CLUSTER_CPUS", event_time="event_time")
class DbdClusterCpus(_ClusterSize):
    """The cluster's size, up to 14.11."""


@message("DBD_CLUSTER_TRES", event_time="event_time")
class DbdClusterTres(_ClusterSize):
    """The cluster's size."""


@message("DBD_FLUSH_JOBS", event_time="event_time")
class DbdFlushJobs(_ClusterSize):
    """Ends every unfinished job, after a cold start of slurmctld."""


@message("DBD_NODE_STATE", event_time="event_time")
class DbdNodeState:
    """A node went down, came up or changed. In Slurm: _pack_node_state_msg."""

    cpu_count: int | None = gated(U32, until=V.v15_08)
    hostlist: str | None = wire(Str, means=M.hosts)
    extra: str | None = gated(Str, since=V.v23_11, means=M.free_text)
    instance_id: str | None = gated(Str, since=V.v23_11, means=M.name)
    instance_type: str | None = gated(Str, since=V.v23_11, means=M.name)
    reason: str | None = wire(Str, means=M.free_text)
    reason_uid: int = wire(U32, means=M.uid)
    new_state: int = wire(U16, means=Enum({1: "down", 2: "up", 3: "update"}))
    event_time: int = wire(Time)
    state: int = wire(U32, before={V.v14_11: U16}, means=NODE_STATE)
    tres_str: str | None = gated(Str, since=V.v15_08, means=M.tres)


@record
class ReservationRec:
    """A reservation. In Slurm: slurmdb_pack_reservation_rec."""

    alloc_secs: int | None = gated(U64, until=V.v15_08)
    assocs: str | None = wire(Str, means=M.plain)
    cluster: str | None = wire(Str, means=M.cluster)
    comment: str | None = gated(Str, since=V.v23_02, means=M.free_text)
    cpus: int | None = gated(U32, until=V.v15_08)
    down_secs: int | None = gated(U64, until=V.v15_08)
    flags: int = wire(U64, before={V.v20_02: U32})
    id: int = wire(U32)
    name: str | None = wire(Str, means=M.name)
    nodes: str | None = wire(Str, means=M.hosts)
    node_inx: str | None = wire(Str, means=M.plain)
    time_end: int = wire(Time)
    time_force: int | None = gated(Time, since=V.v25_05)
    time_start: int = wire(Time)
    time_start_prev: int = wire(Time)
    tres_str: str | None = gated(Str, since=V.v15_08, means=M.tres)
    tres_list: list[TresRec] | None = gated(List(TresRec), since=V.v15_08)
    unused_wall: float | None = gated(Double, since=V.v17_11)


@record
class _ReservationChange:
    """A reservation that is added, changed or removed. In Slurm: _pack_rec_msg."""

    rec: ReservationRec = wire(ReservationRec)


@message("DBD_ADD_RESV", event_time="rec.time_start")
class DbdAddResv(_ReservationChange):
    """A new reservation."""


@message("DBD_MODIFY_RESV", event_time="rec.time_start")
class DbdModifyResv(_ReservationChange):
    """A changed reservation."""


@message("DBD_REMOVE_RESV", event_time=("rec.time_start_prev", "rec.time_start"))
class DbdRemoveResv(_ReservationChange):
    """A deleted reservation. `rec.time_start_prev` holds the time of deletion."""
