"""Federations of clusters."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.messages.dbd.clusters import CLUSTER_REC, ClusterRec
from slurmpack.wire import (
    U16,
    U32,
    List,
    M,
    Maybe,
    Str,
    V,
    record,
    wire,
)


@record
class FederationRec:
    """A federation of clusters. In Slurm: slurmdb_pack_federation_rec."""

    name: str | None = wire(Str, means=M.name)
    flags: int = wire(U32)
    cluster_list: list[ClusterRec | None] | None = wire(List(CLUSTER_REC))


@record
class FederationCond:
    """Which federations are meant. In Slurm: slurmdb_pack_federation_cond."""

    cluster_list: list[str | None] | None = wire(List(Str), means=M.cluster)
    federation_list: list[str | None] | None = wire(List(Str), means=M.name)
    format_list: list[str | None] | None = wire(List(Str), means=M.free_text)
    with_deleted: int = wire(U16)


@record
class _FederationList:
    """A list of federations. In Slurm: slurmdbd_pack_list_msg."""

    my_list: list[FederationRec | None] | None = wire(List(Maybe(FederationRec)))
    return_code: int = wire(U32, means=M.return_code)


@record
class _FederationSelection:
    """A request about the federations that `cond` selects. In Slurm: _pack_cond_msg."""

    cond: FederationCond = wire(FederationCond)


@message("DBD_ADD_FEDERATIONS", since=V.v22_05)
class DbdAddFederations(_FederationList):
    """New federations."""


@message("DBD_GET_FEDERATIONS", since=V.v22_05)
class DbdGetFederations(_FederationSelection):
    """Asks for the federations that `cond` selects."""


@message("DBD_GOT_FEDERATIONS", since=V.v22_05)
class DbdGotFederations(_FederationList):
    """The answer to DBD_GET_FEDERATIONS."""


@message("DBD_MODIFY_FEDERATIONS", since=V.v22_05)
class DbdModifyFederations(_FederationSelection):
    """Sets on the selected federations what `rec` sets."""

    rec: FederationRec | None = wire(Maybe(FederationRec))


@message("DBD_REMOVE_FEDERATIONS", since=V.v22_05)
class DbdRemoveFederations(_FederationSelection):
    """Deletes the federations that `cond` selects."""
