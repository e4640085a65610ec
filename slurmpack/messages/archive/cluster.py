"""Archived node events, reservations and administrators' transactions."""

from __future__ import annotations

from slurmpack.messages.archive._columns import Decimal, Integer, Timestamp, Unsigned
from slurmpack.messages.catalog import message
from slurmpack.messages.states import NODE_STATE
from slurmpack.wire import M, Str, V, gated, wire


@message("event_table", channel="archive", event_time="time_start")
class EventTable:
    """An archived change to a node or a cluster. In Slurm: _pack_local_event."""

    cluster_nodes: str | None = wire(Str, means=M.hosts)
    cpu_count: int | None = gated(Integer, until=V.v15_08)
    extra: str | None = gated(Str, since=V.v23_11, means=M.free_text)
    instance_id: str | None = gated(Str, since=V.v23_11, means=M.name)
    instance_type: str | None = gated(Str, since=V.v23_11, means=M.name)
    node_name: str | None = wire(Str, means=M.hosts)
    time_end: int | None = wire(Timestamp)
    time_start: int | None = wire(Timestamp)
    reason: str | None = wire(Str, means=M.free_text)
    reason_uid: int | None = wire(Integer, means=M.uid)
    state: int | None = wire(Integer, means=NODE_STATE)
    tres: str | None = gated(Str, since=V.v15_08, means=M.tres)


@message("resv_table", channel="archive", event_time="time_start")
class ResvTable:
    """An archived reservation. In Slurm: _pack_local_resv."""

    assoclist: str | None = wire(Str, means=M.plain)
    comment: str | None = gated(Str, since=V.v23_02, means=M.free_text)
    cpus: int | None = gated(Integer, until=V.v15_08)
    deleted: int | None = gated(Integer, since=V.v20_02)
    flags: int | None = wire(Unsigned)
    id_resv: int | None = wire(Integer)
    resv_name: str | None = wire(Str, means=M.name)
    nodelist: str | None = wire(Str, means=M.hosts)
    node_inx: str | None = wire(Str, means=M.plain)
    time_end: int | None = wire(Timestamp)
    time_force: int | None = gated(Timestamp, since=V.v25_05)
    time_start: int | None = wire(Timestamp)
    tres: str | None = gated(Str, since=V.v15_08, means=M.tres)
    unused_wall: float | None = gated(Decimal, since=V.v17_11)


@message("txn_table", channel="archive", since=V.v17_02, event_time="timestamp")
class TxnTable:
    """An archived change to the database.

    `action` is the number of a slurmdbd message type. In Slurm: _pack_local_txn.
    """

    id: int | None = wire(Integer)
    timestamp: int | None = wire(Timestamp)
    action: int | None = wire(Integer)
    name: str | None = wire(Str, means=M.name)
    actor: str | None = wire(Str, means=M.user)
    info: str | None = wire(Str, means=M.free_text)
    cluster: str | None = wire(Str, means=M.cluster)
