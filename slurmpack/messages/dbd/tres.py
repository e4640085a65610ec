"""The list of trackable resources (TRES)."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.messages.tres import TresRec
from slurmpack.wire import (
    U16,
    U32,
    U64,
    List,
    M,
    Str,
    V,
    record,
    wire,
)


@record
class TresCond:
    """Which TRES are meant. In Slurm: slurmdb_pack_tres_cond."""

    count: int = wire(U64)
    format_list: list[str | None] | None = wire(List(Str), means=M.free_text)
    id_list: list[str | None] | None = wire(List(Str), means=M.plain)
    name_list: list[str | None] | None = wire(List(Str), means=M.name)
    type_list: list[str | None] | None = wire(List(Str), means=M.plain)
    with_deleted: int = wire(U16)


@record
class _TresList:
    """A list of TRES. In Slurm: slurmdbd_pack_list_msg."""

    my_list: list[TresRec] | None = wire(List(TresRec))
    return_code: int = wire(U32, means=M.return_code)


@message("DBD_ADD_TRES", since=V.v22_05)
class DbdAddTres(_TresList):
    """New TRES, or those that slurmctld is configured to track."""


@message("DBD_GET_TRES", since=V.v22_05)
class DbdGetTres:
    """Asks for the TRES that `cond` selects. In Slurm: _pack_cond_msg."""

    cond: TresCond = wire(TresCond)


@message("DBD_GOT_TRES", since=V.v22_05)
class DbdGotTres(_TresList):
    """The answer to DBD_GET_TRES."""
