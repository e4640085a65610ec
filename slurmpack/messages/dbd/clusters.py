"""Clusters."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.messages.dbd.associations import AssocRec
from slurmpack.messages.dbd.usage import ClusterAccountingRec
from slurmpack.wire import (
    U16,
    U32,
    Bool,
    List,
    M,
    Str,
    Time,
    V,
    gated,
    record,
    wire,
)
from slurmpack.wire.primitives import nullable


@record
class ClusterFed:
    """The part of slurmdb_pack_cluster_rec about a cluster's place in a federation."""

    feature_list: list[str | None] | None = wire(List(Str), means=M.name)
    name: str | None = wire(Str, means=M.name)
    id: int = wire(U32)
    state: int = wire(U32)
    sync_recvd: bool = wire(Bool)
    sync_sent: bool = wire(Bool)


@record
class ClusterRec:
    """A cluster.

    `fed_recv` and `fed_send` say if those connections are open. In Slurm: slurmdb_pack_cluster_rec.
    """

    accounting_list: list[ClusterAccountingRec] | None = wire(List(ClusterAccountingRec))
    classification: int = wire(U16)
    control_host: str | None = wire(Str, means=M.hosts)
    control_port: int = wire(U32)
    dimensions: int = wire(U16)
    fed: ClusterFed = wire(ClusterFed)
    flags: int = wire(U32)
    id: int | None = gated(U16, since=V.v24_11)
    name: str | None = wire(Str, means=M.cluster)
    nodes: str | None = wire(Str, means=M.hosts)
    plugin_id_select: int | None = gated(U32, until=V.v24_05)
    root_assoc: AssocRec = wire(AssocRec)
    rpc_version: int = wire(U16)
    fed_recv: bool = wire(Bool)
    fed_send: bool = wire(Bool)
    tres_str: str | None = wire(Str, means=M.tres)


CLUSTER_REC = nullable(ClusterRec, since=V.v24_11)


@record
class ClusterCond:
    """Which clusters are meant. In Slurm: slurmdb_pack_cluster_cond."""

    classification: int = wire(U16)
    cluster_list: list[str | None] | None = wire(List(Str), means=M.cluster)
    federation_list: list[str | None] | None = wire(List(Str), means=M.name)
    flags: int = wire(U32)
    format_list: list[str | None] | None = wire(List(Str), means=M.free_text)
    plugin_id_select_list: list[str | None] | None = gated(List(Str), until=V.v23_11, means=M.plain)
    rpc_version_list: list[str | None] | None = wire(List(Str), means=M.plain)
    usage_end: int = wire(Time)
    usage_start: int = wire(Time)
    with_usage: int = wire(U16)
    with_deleted: int = wire(U16)


@record
class _ClusterList:
    """A list of clusters. In Slurm: slurmdbd_pack_list_msg."""

    my_list: list[ClusterRec | None] | None = wire(List(CLUSTER_REC))
    return_code: int = wire(U32, means=M.return_code)


@record
class _ClusterSelection:
    """A request about the clusters that `cond` selects. In Slurm: _pack_cond_msg."""

    cond: ClusterCond = wire(ClusterCond)


@record
class _ClusterUsage:
    """A cluster and its usage in a period. In Slurm: slurmdbd_pack_usage_msg."""

    rec: ClusterRec | None = wire(CLUSTER_REC)
    start: int = wire(Time)
    end: int = wire(Time)


@message("DBD_ADD_CLUSTERS", since=V.v22_05)
class DbdAddClusters(_ClusterList):
    """New clusters."""


@message("DBD_GET_CLUSTERS", since=V.v22_05)
class DbdGetClusters(_ClusterSelection):
    """Asks for the clusters that `cond` selects."""


@message("DBD_GOT_CLUSTERS", since=V.v22_05)
class DbdGotClusters(_ClusterList):
    """The answer to DBD_GET_CLUSTERS."""


@message("DBD_MODIFY_CLUSTERS", since=V.v22_05)
class DbdModifyClusters(_ClusterSelection):
    """Sets on the selected clusters what `rec` sets."""

    rec: ClusterRec | None = wire(CLUSTER_REC)


@message("DBD_REMOVE_CLUSTERS", since=V.v22_05)
class DbdRemoveClusters(_ClusterSelection):
    """Deletes the clusters that `cond` selects."""


@message("DBD_GET_CLUSTER_USAGE", since=V.v22_05)
class DbdGetClusterUsage(_ClusterUsage):
    """Asks for one cluster's usage between `start` and `end`."""


@message("DBD_GOT_CLUSTER_USAGE", since=V.v22_05)
class DbdGotClusterUsage(_ClusterUsage):
    """The answer to DBD_GET_CLUSTER_USAGE, in `rec.accounting_list`."""
