"""What slurmctld tells slurmdbd about the cluster, its nodes and its reservations."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.messages.tres import TresRec
from slurmpack.wire import U16, U32, U64, Double, List, Str, Time, V, gated, record, wire


@message("DBD_REGISTER_CTLD")
class DbdRegisterCtld:
    """_pack_register_ctld_msg."""

    dimensions: int = wire(U16)
    flags: int = wire(U32)
    plugin_id_select: int | None = gated(U32, until=V.v24_05)
    port: int = wire(U16)
    cluster_id: int | None = gated(U32, since=V.v25_11)


@record
class _ClusterSize:
    """_pack_cluster_tres_msg."""

    cluster_nodes: str | None = wire(Str)
    cpu_count: int | None = gated(U32, until=V.v15_08)
    event_time: int = wire(Time)
    tres_str: str | None = gated(Str, since=V.v15_08)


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
    """_pack_node_state_msg. `new_state` is 1 for down, 2 for up and 3 for an update."""

    cpu_count: int | None = gated(U32, until=V.v15_08)
    hostlist: str | None = wire(Str)
    extra: str | None = gated(Str, since=V.v23_11)
    instance_id: str | None = gated(Str, since=V.v23_11)
    instance_type: str | None = gated(Str, since=V.v23_11)
    reason: str | None = wire(Str)
    reason_uid: int = wire(U32)
    new_state: int = wire(U16)
    event_time: int = wire(Time)
    state: int = wire(U32, before={V.v14_11: U16})
    tres_str: str | None = gated(Str, since=V.v15_08)


@record
class ReservationRec:
    """slurmdb_pack_reservation_rec."""

    alloc_secs: int | None = gated(U64, until=V.v15_08)
    assocs: str | None = wire(Str)
    cluster: str | None = wire(Str)
    comment: str | None = gated(Str, since=V.v23_02)
    cpus: int | None = gated(U32, until=V.v15_08)
    down_secs: int | None = gated(U64, until=V.v15_08)
    flags: int = wire(U64, before={V.v20_02: U32})
    id: int = wire(U32)
    name: str | None = wire(Str)
    nodes: str | None = wire(Str)
    node_inx: str | None = wire(Str)
    time_end: int = wire(Time)
    time_force: int | None = gated(Time, since=V.v25_05)
    time_start: int = wire(Time)
    time_start_prev: int = wire(Time)
    tres_str: str | None = gated(Str, since=V.v15_08)
    tres_list: list[TresRec] | None = gated(List(TresRec), since=V.v15_08)
    unused_wall: float | None = gated(Double, since=V.v17_11)


@record
class _ReservationChange:
    """_pack_rec_msg."""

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
