"""Associations: a cluster, an account, and perhaps a user and a partition, with their limits."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.messages.dbd.usage import AccountingRec
from slurmpack.wire import (
    U16,
    U32,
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
class AssocRec:
    """An association: a user or an account on one cluster, with its limits.

    In Slurm: slurmdb_pack_assoc_rec.
    """

    accounting_list: list[AccountingRec] | None = wire(List(AccountingRec))
    acct: str | None = wire(Str, means=M.account)
    cluster: str | None = wire(Str, means=M.cluster)
    comment: str | None = gated(Str, since=V.v23_02, means=M.free_text)
    def_qos_id: int = wire(U32)
    flags: int = wire(U32, before={V.v24_05: U16})
    shares_raw: int = wire(U32)
    grp_tres_mins: str | None = wire(Str, means=M.tres)
    grp_tres_run_mins: str | None = wire(Str, means=M.tres)
    grp_tres: str | None = wire(Str, means=M.tres)
    grp_jobs: int = wire(U32)
    grp_jobs_accrue: int = wire(U32)
    grp_submit_jobs: int = wire(U32)
    grp_wall: int = wire(U32)
    id: int = wire(U32)
    is_def: int = wire(U16)
    lft: int | None = gated(U32, until=V.v23_11)
    lineage: str | None = gated(Str, since=V.v23_11, means=M.free_text)
    max_tres_mins_pj: str | None = wire(Str, means=M.tres)
    max_tres_run_mins: str | None = wire(Str, means=M.tres)
    max_tres_pj: str | None = wire(Str, means=M.tres)
    max_tres_pn: str | None = wire(Str, means=M.tres)
    max_jobs: int = wire(U32)
    max_jobs_accrue: int = wire(U32)
    min_prio_thresh: int = wire(U32)
    max_submit_jobs: int = wire(U32)
    max_wall_pj: int = wire(U32)
    parent_acct: str | None = wire(Str, means=M.account)
    parent_id: int = wire(U32)
    partition: str | None = wire(Str, means=M.partition)
    priority: int = wire(U32)
    qos_list: list[str | None] | None = wire(List(Str), means=M.plain)
    rgt: int | None = gated(U32, until=V.v23_11)
    uid: int = wire(U32, means=M.uid)
    user: str | None = wire(Str, means=M.user)


@record
class AssocCond:
    """Which associations are meant.

    From 24.11 the switches are bits of `flags`. In Slurm: slurmdb_pack_assoc_cond.
    """

    acct_list: list[str | None] | None = wire(List(Str), means=M.account)
    cluster_list: list[str | None] | None = wire(List(Str), means=M.cluster)
    def_qos_id_list: list[str | None] | None = wire(List(Str), means=M.plain)
    flags: int | None = gated(U32, since=V.v24_11)
    format_list: list[str | None] | None = wire(List(Str), means=M.free_text)
    id_list: list[str | None] | None = wire(List(Str), means=M.plain)
    only_defs: int | None = gated(U16, until=V.v24_11)
    partition_list: list[str | None] | None = wire(List(Str), means=M.partition)
    parent_acct_list: list[str | None] | None = wire(List(Str), means=M.account)
    qos_list: list[str | None] | None = wire(List(Str), means=M.plain)
    usage_end: int = wire(Time)
    usage_start: int = wire(Time)
    user_list: list[str | None] | None = wire(List(Str), means=M.user)
    with_usage: int | None = gated(U16, until=V.v24_11)
    with_deleted: int | None = gated(U16, until=V.v24_11)
    with_raw_qos: int | None = gated(U16, until=V.v24_11)
    with_sub_accts: int | None = gated(U16, until=V.v24_11)
    without_parent_info: int | None = gated(U16, until=V.v24_11)
    without_parent_limits: int | None = gated(U16, until=V.v24_11)


ASSOC_COND = nullable(AssocCond, since=V.v24_11)


@record
class AddAssocCond:
    """The associations to make, each a copy of `assoc`. In Slurm: slurmdb_pack_add_assoc_cond."""

    acct_list: list[str | None] | None = wire(List(Str), means=M.account)
    assoc: AssocRec = wire(AssocRec)
    cluster_list: list[str | None] | None = wire(List(Str), means=M.cluster)
    partition_list: list[str | None] | None = wire(List(Str), means=M.partition)
    user_list: list[str | None] | None = wire(List(Str), means=M.user)
    wckey_list: list[str | None] | None = wire(List(Str), means=M.wckey)


@record
class _AssocList:
    """A list of associations. In Slurm: slurmdbd_pack_list_msg."""

    my_list: list[AssocRec] | None = wire(List(AssocRec))
    return_code: int = wire(U32, means=M.return_code)


@record
class _AssocSelection:
    """A request about the associations that `cond` selects. In Slurm: _pack_cond_msg."""

    cond: AssocCond | None = wire(ASSOC_COND)


@record
class _AssocUsage:
    """An association and its usage in a period. In Slurm: slurmdbd_pack_usage_msg."""

    rec: AssocRec = wire(AssocRec)
    start: int = wire(Time)
    end: int = wire(Time)


@message("DBD_ADD_ASSOCS", since=V.v22_05)
class DbdAddAssocs(_AssocList):
    """New associations."""


@message("DBD_GET_ASSOCS", since=V.v22_05)
class DbdGetAssocs(_AssocSelection):
    """Asks for the associations that `cond` selects."""


@message("DBD_GOT_ASSOCS", since=V.v22_05)
class DbdGotAssocs(_AssocList):
    """The answer to DBD_GET_ASSOCS."""


@message("DBD_MODIFY_ASSOCS", since=V.v22_05)
class DbdModifyAssocs(_AssocSelection):
    """Sets on the selected associations what `rec` sets."""

    rec: AssocRec = wire(AssocRec)


@message("DBD_REMOVE_ASSOCS", since=V.v22_05)
class DbdRemoveAssocs(_AssocSelection):
    """Deletes the associations that `cond` selects."""


@message("DBD_GET_PROBS", since=V.v22_05)
class DbdGetProbs(_AssocSelection):
    """Asks what `sacctmgr show problem` shows."""


@message("DBD_GOT_PROBS", since=V.v22_05)
class DbdGotProbs(_AssocList):
    """The answer to DBD_GET_PROBS. Each record's `id` is the kind of problem."""


@message("DBD_GET_ASSOC_USAGE", since=V.v22_05)
class DbdGetAssocUsage(_AssocUsage):
    """Asks for one association's usage between `start` and `end`."""


@message("DBD_GOT_ASSOC_USAGE", since=V.v22_05)
class DbdGotAssocUsage(_AssocUsage):
    """The answer to DBD_GET_ASSOC_USAGE, in `rec.accounting_list`."""


@message("DBD_GET_QOS_USAGE")
class DbdGetQosUsage(_AssocUsage):
    """Asks for one association's usage, by QOS."""


@message("DBD_GOT_QOS_USAGE")
class DbdGotQosUsage(_AssocUsage):
    """The answer to DBD_GET_QOS_USAGE, in `rec.accounting_list`."""
