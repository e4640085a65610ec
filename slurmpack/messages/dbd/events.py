"""Questions about stored node and cluster events, and the cloud instances named in them."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.messages.states import NODE_STATE
from slurmpack.wire import (
    U16,
    U32,
    List,
    M,
    Str,
    Time,
    V,
    record,
    wire,
)


@record
class EventRec:
    """A period in which a node or a cluster had one state.

    `event_type` is 1 for a cluster and 2 for a node. In Slurm: slurmdb_pack_event_rec.
    """

    cluster: str | None = wire(Str, means=M.cluster)
    cluster_nodes: str | None = wire(Str, means=M.hosts)
    event_type: int = wire(U16)
    node_name: str | None = wire(Str, means=M.hosts)
    period_start: int = wire(Time)
    period_end: int = wire(Time)
    reason: str | None = wire(Str, means=M.free_text)
    reason_uid: int = wire(U32, means=M.uid)
    state: int = wire(U32, means=NODE_STATE)
    tres_str: str | None = wire(Str, means=M.tres)


@record
class EventCond:
    """Which events are meant. In Slurm: slurmdb_pack_event_cond."""

    cluster_list: list[str | None] | None = wire(List(Str), means=M.cluster)
    cond_flags: int = wire(U32)
    cpus_max: int = wire(U32)
    cpus_min: int = wire(U32)
    event_type: int = wire(U16)
    format_list: list[str | None] | None = wire(List(Str), means=M.free_text)
    node_list: str | None = wire(Str, means=M.hosts)
    period_end: int = wire(Time)
    period_start: int = wire(Time)
    reason_list: list[str | None] | None = wire(List(Str), means=M.free_text)
    reason_uid_list: list[str | None] | None = wire(List(Str), means=M.uid)
    state_list: list[str | None] | None = wire(List(Str), means=M.plain)


@message("DBD_GET_EVENTS", since=V.v22_05)
class DbdGetEvents:
    """Asks for the events that `cond` selects. In Slurm: _pack_cond_msg."""

    cond: EventCond = wire(EventCond)


@message("DBD_GOT_EVENTS", since=V.v22_05)
class DbdGotEvents:
    """The answer to DBD_GET_EVENTS. In Slurm: slurmdbd_pack_list_msg."""

    my_list: list[EventRec] | None = wire(List(EventRec))
    return_code: int = wire(U32, means=M.return_code)


@record
class InstanceRec:
    """A cloud instance that served as a node. In Slurm: slurmdb_pack_instance_rec."""

    cluster: str | None = wire(Str, means=M.cluster)
    extra: str | None = wire(Str, means=M.free_text)
    instance_id: str | None = wire(Str, means=M.name)
    instance_type: str | None = wire(Str, means=M.name)
    node_name: str | None = wire(Str, means=M.hosts)
    time_end: int = wire(Time)
    time_start: int = wire(Time)


@record
class InstanceCond:
    """Which cloud instances are meant. In Slurm: slurmdb_pack_instance_cond."""

    cluster_list: list[str | None] | None = wire(List(Str), means=M.cluster)
    extra_list: list[str | None] | None = wire(List(Str), means=M.free_text)
    format_list: list[str | None] | None = wire(List(Str), means=M.free_text)
    instance_id_list: list[str | None] | None = wire(List(Str), means=M.name)
    instance_type_list: list[str | None] | None = wire(List(Str), means=M.name)
    node_list: str | None = wire(Str, means=M.hosts)
    time_end: int = wire(Time)
    time_start: int = wire(Time)


@message("DBD_GET_INSTANCES")
class DbdGetInstances:
    """Asks for the instances that `cond` selects. In Slurm: _pack_cond_msg."""

    cond: InstanceCond = wire(InstanceCond)


@message("DBD_GOT_INSTANCES")
class DbdGotInstances:
    """The answer to DBD_GET_INSTANCES. In Slurm: slurmdbd_pack_list_msg."""

    my_list: list[InstanceRec] | None = wire(List(InstanceRec))
    return_code: int = wire(U32, means=M.return_code)
