"""The list of trackable resources (TRES)."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.messages.tres import TresRec
from slurmpack.wire import (
    U16,
    U32,
    U64,
    List,
    Str,
    V,
    record,
    wire,
)


@record
class TresCond:
    """slurmdb_pack_tres_cond."""

    count: int = wire(U64)
    format_list: list[str | None] | None = wire(List(Str))
    id_list: list[str | None] | None = wire(List(Str))
    name_list: list[str | None] | None = wire(List(Str))
    type_list: list[str | None] | None = wire(List(Str))
    with_deleted: int = wire(U16)


@record
class _TresList:
    """slurmdbd_pack_list_msg."""

    my_list: list[TresRec] | None = wire(List(TresRec))
    return_code: int = wire(U32)


@message("DBD_ADD_TRES", since=V.v22_05)
class DbdAddTres(_TresList):
    """New TRES, or those that slurmctld is configured to track."""


@message("DBD_GET_TRES", since=V.v22_05)
class DbdGetTres:
    """_pack_cond_msg: asks for the TRES that `cond` selects."""

    cond: TresCond = wire(TresCond)


@message("DBD_GOT_TRES", since=V.v22_05)
class DbdGotTres(_TresList):
    """The answer to DBD_GET_TRES."""
