"""Questions about past and present reservations. slurmctld's reports are in cluster_events."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.messages.dbd.cluster_events import ReservationRec
from slurmpack.wire import (
    U16,
    U32,
    U64,
    List,
    M,
    Str,
    Time,
    V,
    record,
    wire,
)


@record
class ReservationCond:
    """Which reservations are meant. In Slurm: slurmdb_pack_reservation_cond."""

    cluster_list: list[str | None] | None = wire(List(Str), means=M.cluster)
    flags: int = wire(U64)
    format_list: list[str | None] | None = wire(List(Str), means=M.free_text)
    id_list: list[str | None] | None = wire(List(Str), means=M.plain)
    name_list: list[str | None] | None = wire(List(Str), means=M.name)
    nodes: str | None = wire(Str, means=M.hosts)
    time_end: int = wire(Time)
    time_start: int = wire(Time)
    with_usage: int = wire(U16)


@message("DBD_GET_RESVS", since=V.v22_05)
class DbdGetResvs:
    """Asks for the reservations that `cond` selects. In Slurm: _pack_cond_msg."""

    cond: ReservationCond = wire(ReservationCond)


@message("DBD_GOT_RESVS", since=V.v22_05)
class DbdGotResvs:
    """The answer to DBD_GET_RESVS. In Slurm: slurmdbd_pack_list_msg."""

    my_list: list[ReservationRec] | None = wire(List(ReservationRec))
    return_code: int = wire(U32, means=M.return_code)
