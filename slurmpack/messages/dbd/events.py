"""Questions about stored node and cluster events, and the cloud instances named in them."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.wire import (
    U16,
    U32,
    List,
    Str,
    Time,
    V,
    record,
    wire,
)


@record
class EventRec:
    """slurmdb_pack_event_rec. `event_type` is 1 for a cluster and 2 for a node."""

    cluster: str | None = wire(Str)
    cluster_nodes: str | None = wire(Str)
    event_type: int = wire(U16)
    node_name: str | None = wire(Str)
    period_start: int = wire(Time)
    period_end: int = wire(Time)
    reason: str | None = wire(Str)
    reason_uid: int = wire(U32)
    state: int = wire(U32)
    tres_str: str | None = wire(Str)


@record
class EventCond:
    """slurmdb_pack_event_cond."""

    cluster_list: list[str | None] | None = wire(List(Str))
    cond_flags: int = wire(U32)
    cpus_max: int = wire(U32)
    cpus_min: int = wire(U32)
    event_type: int = wire(U16)
    format_list: list[str | None] | None = wire(List(Str))
    node_list: str | None = wire(Str)
    period_end: int = wire(Time)
    period_start: int = wire(Time)
    reason_list: list[str | None] | None = wire(List(Str))
    reason_uid_list: list[str | None] | None = wire(List(Str))
    state_list: list[str | None] | None = wire(List(Str))


@message("DBD_GET_EVENTS", since=V.v22_05)
class DbdGetEvents:
    """_pack_cond_msg: asks for the events that `cond` selects."""

    cond: EventCond = wire(EventCond)


@message("DBD_GOT_EVENTS", since=V.v22_05)
class DbdGotEvents:
    """slurmdbd_pack_list_msg: the answer to DBD_GET_EVENTS."""

    my_list: list[EventRec] | None = wire(List(EventRec))
    return_code: int = wire(U32)


@record
class InstanceRec:
    """slurmdb_pack_instance_rec."""

    cluster: str | None = wire(Str)
    extra: str | None = wire(Str)
    instance_id: str | None = wire(Str)
    instance_type: str | None = wire(Str)
    node_name: str | None = wire(Str)
    time_end: int = wire(Time)
    time_start: int = wire(Time)


@record
class InstanceCond:
    """slurmdb_pack_instance_cond."""

    cluster_list: list[str | None] | None = wire(List(Str))
    extra_list: list[str | None] | None = wire(List(Str))
    format_list: list[str | None] | None = wire(List(Str))
    instance_id_list: list[str | None] | None = wire(List(Str))
    instance_type_list: list[str | None] | None = wire(List(Str))
    node_list: str | None = wire(Str)
    time_end: int = wire(Time)
    time_start: int = wire(Time)


@message("DBD_GET_INSTANCES")
class DbdGetInstances:
    """_pack_cond_msg: asks for the instances that `cond` selects."""

    cond: InstanceCond = wire(InstanceCond)


@message("DBD_GOT_INSTANCES")
class DbdGotInstances:
    """slurmdbd_pack_list_msg: the answer to DBD_GET_INSTANCES."""

    my_list: list[InstanceRec] | None = wire(List(InstanceRec))
    return_code: int = wire(U32)
