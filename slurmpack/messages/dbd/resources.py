"""Resources that clusters share, such as licences."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.wire import (
    NO_VAL,
    U16,
    U32,
    List,
    M,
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
    """One cluster's share.

    Before 23.02 always a percentage. In Slurm: slurmdb_pack_clus_res_rec.
    """

    cluster: str | None = wire(Str, means=M.cluster)
    allowed: int = wire(U32, before={V.v23_02: U16})


@record
class ResRec:
    """A resource that clusters share, such as a licence.

    `clus_res_marker` is 0 before a `clus_res_rec`, and else NO_VAL. In Slurm: slurmdb_pack_res_rec.
    """

    clus_res_list: list[ClusResRec] | None = wire(List(ClusResRec))
    clus_res_marker: int = wire(U32)
    clus_res_rec: ClusResRec | None = wire(
        Switch("clus_res_marker", {0: ClusResRec, NO_VAL: Nothing}, default=None)
    )
    count: int = wire(U32)
    description: str | None = wire(Str, means=M.free_text)
    flags: int = wire(U32)
    id: int = wire(U32)
    manager: str | None = wire(Str, means=M.name)
    name: str | None = wire(Str, means=M.name)
    allocated: int = wire(U32, before={V.v23_02: U16})
    last_consumed: int | None = gated(U32, since=V.v23_02)
    server: str | None = wire(Str, means=M.name)
    type: int = wire(U32)
    last_update: int | None = gated(Time, since=V.v23_02)


@record
class ResCond:
    """Which shared resources are meant. In Slurm: slurmdb_pack_res_cond."""

    cluster_list: list[str | None] | None = wire(List(Str), means=M.cluster)
    description_list: list[str | None] | None = wire(List(Str), means=M.free_text)
    flags: int = wire(U32)
    format_list: list[str | None] | None = wire(List(Str), means=M.free_text)
    id_list: list[str | None] | None = wire(List(Str), means=M.plain)
    manager_list: list[str | None] | None = wire(List(Str), means=M.name)
    name_list: list[str | None] | None = wire(List(Str), means=M.name)
    allowed_list: list[str | None] | None = wire(List(Str), means=M.cluster)
    server_list: list[str | None] | None = wire(List(Str), means=M.name)
    type_list: list[str | None] | None = wire(List(Str), means=M.plain)
    with_deleted: int = wire(U16)
    with_clusters: int = wire(U16)


@record
class _ResList:
    """A list of shared resources. In Slurm: slurmdbd_pack_list_msg."""

    my_list: list[ResRec] | None = wire(List(ResRec))
    return_code: int = wire(U32, means=M.return_code)


@record
class _ResSelection:
    """A request about the shared resources that `cond` selects. In Slurm: _pack_cond_msg."""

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
