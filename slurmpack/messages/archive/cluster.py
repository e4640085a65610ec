"""Archived node events, reservations and administrators' transactions."""

from __future__ import annotations

from slurmpack.messages.archive._columns import Decimal, Integer, Timestamp, Unsigned
from slurmpack.messages.catalog import message
from slurmpack.wire import Str, V, gated, wire


@message("event_table", channel="archive", event_time="time_start")
class EventTable:
    """_pack_local_event."""

    cluster_nodes: str | None = wire(Str)
    cpu_count: int | None = gated(Integer, until=V.v15_08)
    extra: str | None = gated(Str, since=V.v23_11)
    instance_id: str | None = gated(Str, since=V.v23_11)
    instance_type: str | None = gated(Str, since=V.v23_11)
    node_name: str | None = wire(Str)
    time_end: int | None = wire(Timestamp)
    time_start: int | None = wire(Timestamp)
    reason: str | None = wire(Str)
    reason_uid: int | None = wire(Integer)
    state: int | None = wire(Integer)
    tres: str | None = gated(Str, since=V.v15_08)


@message("resv_table", channel="archive", event_time="time_start")
class ResvTable:
    """_pack_local_resv."""

    assoclist: str | None = wire(Str)
    comment: str | None = gated(Str, since=V.v23_02)
    cpus: int | None = gated(Integer, until=V.v15_08)
    deleted: int | None = gated(Integer, since=V.v20_02)
    flags: int | None = wire(Unsigned)
    id_resv: int | None = wire(Integer)
    resv_name: str | None = wire(Str)
    nodelist: str | None = wire(Str)
    node_inx: str | None = wire(Str)
    time_end: int | None = wire(Timestamp)
    time_force: int | None = gated(Timestamp, since=V.v25_05)
    time_start: int | None = wire(Timestamp)
    tres: str | None = gated(Str, since=V.v15_08)
    unused_wall: float | None = gated(Decimal, since=V.v17_11)


@message("txn_table", channel="archive", since=V.v17_02, event_time="timestamp")
class TxnTable:
    """_pack_local_txn. `action` is the number of a slurmdbd message type."""

    id: int | None = wire(Integer)
    timestamp: int | None = wire(Timestamp)
    action: int | None = wire(Integer)
    name: str | None = wire(Str)
    actor: str | None = wire(Str)
    info: str | None = wire(Str)
    cluster: str | None = wire(Str)
