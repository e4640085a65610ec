"""Resources that clusters share, such as licences."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.wire import (
    NO_VAL,
    U16,
    U32,
    List,
    Str,
    Switch,
    Time,
    V,
    gated,
    record,
    wire,
)
from slurmpack.wire.primitives import Nothing


@record
class ClusResRec:
    """slurmdb_pack_clus_res_rec: one cluster's share. Before 23.02 always a percentage."""

    cluster: str | None = wire(Str)
    allowed: int = wire(U32, before={V.v23_02: U16})


@record
class ResRec:
    """slurmdb_pack_res_rec. `clus_res_marker` is 0 before a `clus_res_rec`, and else NO_VAL."""

    clus_res_list: list[ClusResRec] | None = wire(List(ClusResRec))
    clus_res_marker: int = wire(U32)
    clus_res_rec: ClusResRec | None = wire(
        Switch("clus_res_marker", {0: ClusResRec, NO_VAL: Nothing}, default=None)
    )
    count: int = wire(U32)
    description: str | None = wire(Str)
    flags: int = wire(U32)
    id: int = wire(U32)
    manager: str | None = wire(Str)
    name: str | None = wire(Str)
    allocated: int = wire(U32, before={V.v23_02: U16})
    last_consumed: int | None = gated(U32, since=V.v23_02)
    server: str | None = wire(Str)
    type: int = wire(U32)
    last_update: int | None = gated(Time, since=V.v23_02)


@record
class ResCond:
    """slurmdb_pack_res_cond."""

    cluster_list: list[str | None] | None = wire(List(Str))
    description_list: list[str | None] | None = wire(List(Str))
    flags: int = wire(U32)
    format_list: list[str | None] | None = wire(List(Str))
    id_list: list[str | None] | None = wire(List(Str))
    manager_list: list[str | None] | None = wire(List(Str))
    name_list: list[str | None] | None = wire(List(Str))
    allowed_list: list[str | None] | None = wire(List(Str))
    server_list: list[str | None] | None = wire(List(Str))
    type_list: list[str | None] | None = wire(List(Str))
    with_deleted: int = wire(U16)
    with_clusters: int = wire(U16)


@record
class _ResList:
    """slurmdbd_pack_list_msg."""

    my_list: list[ResRec] | None = wire(List(ResRec))
    return_code: int = wire(U32)


@record
class _ResSelection:
    """_pack_cond_msg."""

    cond: ResCond = wire(ResCond)


@message("DBD_ADD_RES", since=V.v22_05)
class DbdAddRes(_ResList):
    """New resources, or new shares of them."""


@message("DBD_GET_RES", since=V.v22_05)
class DbdGetRes(_ResSelection):
    """Asks for the resources that `cond` selects."""


@message("DBD_GOT_RES", since=V.v22_05)
class DbdGotRes(_ResList):
    """The answer to DBD_GET_RES."""


@message("DBD_MODIFY_RES", since=V.v22_05)
class DbdModifyRes(_ResSelection):
    """Sets on the selected resources what `rec` sets."""

    rec: ResRec = wire(ResRec)


@message("DBD_REMOVE_RES", since=V.v22_05)
class DbdRemoveRes(_ResSelection):
    """Deletes the resources that `cond` selects."""
