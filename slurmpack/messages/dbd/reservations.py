"""Questions about past and present reservations. slurmctld's reports are in cluster_events."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.messages.dbd.cluster_events import ReservationRec
from slurmpack.wire import (
    U16,
    U32,
    U64,
    List,
    Str,
    Time,
    V,
    record,
    wire,
)


@record
class ReservationCond:
    """slurmdb_pack_reservation_cond."""

    cluster_list: list[str | None] | None = wire(List(Str))
    flags: int = wire(U64)
    format_list: list[str | None] | None = wire(List(Str))
    id_list: list[str | None] | None = wire(List(Str))
    name_list: list[str | None] | None = wire(List(Str))
    nodes: str | None = wire(Str)
    time_end: int = wire(Time)
    time_start: int = wire(Time)
    with_usage: int = wire(U16)


@message("DBD_GET_RESVS", since=V.v22_05)
class DbdGetResvs:
    """_pack_cond_msg: asks for the reservations that `cond` selects."""

    cond: ReservationCond = wire(ReservationCond)


@message("DBD_GOT_RESVS", since=V.v22_05)
class DbdGotResvs:
    """slurmdbd_pack_list_msg: the answer to DBD_GET_RESVS."""

    my_list: list[ReservationRec] | None = wire(List(ReservationRec))
    return_code: int = wire(U32)
