"""Qualities of service (QOS)."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.wire import (
    U16,
    U32,
    U64,
    Array,
    Bitmap,
    Double,
    HexBitmap,
    List,
    LongDouble,
    M,
    Str,
    V,
    gated,
    record,
    wire,
)
from slurmpack.wire.primitives import nullable


@record
class QosRec:
    """A QOS and its limits. In Slurm: slurmdb_pack_qos_rec."""

    description: str | None = wire(Str, means=M.free_text)
    id: int = wire(U32)
    flags: int = wire(U32)
    grace_time: int = wire(U32)
    grp_tres_mins: str | None = wire(Str, means=M.tres)
    grp_tres_run_mins: str | None = wire(Str, means=M.tres)
    grp_tres: str | None = wire(Str, means=M.tres)
    grp_jobs: int = wire(U32)
    grp_jobs_accrue: int = wire(U32)
    grp_submit_jobs: int = wire(U32)
    grp_wall: int = wire(U32)
    max_tres_mins_pj: str | None = wire(Str, means=M.tres)
    max_tres_run_mins_pa: str | None = wire(Str, means=M.tres)
    max_tres_run_mins_pu: str | None = wire(Str, means=M.tres)
    max_tres_pa: str | None = wire(Str, means=M.tres)
    max_tres_pj: str | None = wire(Str, means=M.tres)
    max_tres_pn: str | None = wire(Str, means=M.tres)
    max_tres_pu: str | None = wire(Str, means=M.tres)
    max_jobs_pa: int = wire(U32)
    max_jobs_pu: int = wire(U32)
    max_jobs_accrue_pa: int = wire(U32)
    max_jobs_accrue_pu: int = wire(U32)
    min_prio_thresh: int = wire(U32)
    max_submit_jobs_pa: int = wire(U32)
    max_submit_jobs_pu: int = wire(U32)
    max_wall_pj: int = wire(U32)
    min_tres_pj: str | None = wire(Str, means=M.tres)
    name: str | None = wire(Str, means=M.qos)
    preempt_bitstr: Bitmap | None = wire(HexBitmap)
    preempt_list: list[str | None] | None = wire(List(Str), means=M.plain)
    preempt_mode: int = wire(U16)
    preempt_exempt_time: int = wire(U32)
    priority: int = wire(U32)
    usage_factor: float = wire(Double)
    usage_thres: float = wire(Double)
    limit_factor: float = wire(Double)


@record
class UsedLimits:
    """One user's or account's part of a QOS's usage. In Slurm: slurmdb_pack_used_limits."""

    accrue_cnt: int = wire(U32)
    acct: str | None = wire(Str, means=M.account)
    jobs: int = wire(U32)
    submit_jobs: int = wire(U32)
    tres: list[int] = wire(Array(U64))
    tres_run_mins: list[int] | None = gated(Array(U64), until=V.v24_05)
    tres_run_secs: list[int] | None = gated(Array(U64), since=V.v24_05)
    uid: int = wire(U32, means=M.uid)


@record
class QosUsage:
    """How much of a QOS's limits is in use. In Slurm: slurmdb_pack_qos_usage."""

    accrue_cnt: int = wire(U32)
    grp_used_jobs: int = wire(U32)
    grp_used_submit_jobs: int = wire(U32)
    grp_used_tres: list[int] = wire(Array(U64))
    grp_used_tres_run_secs: list[int] = wire(Array(U64))
    grp_used_wall: float = wire(Double)
    norm_priority: float = wire(Double)
    usage_raw: float = wire(LongDouble)
    usage_tres_raw: list[float] = wire(Array(LongDouble))
    user_limit_list: list[UsedLimits] | None = wire(List(UsedLimits))
    acct_limit_list: list[UsedLimits] | None = wire(List(UsedLimits))


@record
class QosRecWithUsage(QosRec):
    """A QOS, its limits, and how much of them is in use.

    In Slurm: slurmdb_pack_qos_rec_with_usage.
    """

    grp_tres_mins_ctld: list[int] = wire(Array(U64))
    grp_tres_run_mins_ctld: list[int] = wire(Array(U64))
    grp_tres_ctld: list[int] = wire(Array(U64))
    max_tres_mins_pj_ctld: list[int] = wire(Array(U64))
    max_tres_run_mins_pa_ctld: list[int] = wire(Array(U64))
    max_tres_run_mins_pu_ctld: list[int] = wire(Array(U64))
    max_tres_pa_ctld: list[int] = wire(Array(U64))
    max_tres_pj_ctld: list[int] = wire(Array(U64))
    max_tres_pn_ctld: list[int] = wire(Array(U64))
    max_tres_pu_ctld: list[int] = wire(Array(U64))
    min_tres_pj_ctld: list[int] = wire(Array(U64))
    usage: QosUsage = wire(QosUsage)


@record
class QosCond:
    """Which QOS are meant.

    From 24.11 `with_deleted` is a bit of `flags`. In Slurm: slurmdb_pack_qos_cond.
    """

    description_list: list[str | None] | None = wire(List(Str), means=M.free_text)
    flags: int | None = gated(U16, since=V.v24_11)
    format_list: list[str | None] | None = wire(List(Str), means=M.free_text)
    id_list: list[str | None] | None = wire(List(Str), means=M.plain)
    name_list: list[str | None] | None = wire(List(Str), means=M.qos)
    preempt_mode: int = wire(U16)
    with_deleted: int | None = gated(U16, until=V.v24_11)


@record
class _QosList:
    """A list of QOS. In Slurm: slurmdbd_pack_list_msg."""

    my_list: list[QosRec] | None = wire(List(QosRec))
    return_code: int = wire(U32, means=M.return_code)


@record
class _QosSelection:
    """A request about the QOS that `cond` selects. In Slurm: _pack_cond_msg."""

    cond: QosCond | None = wire(nullable(QosCond, since=V.v24_11))


@message("DBD_ADD_QOS", since=V.v22_05)
class DbdAddQos(_QosList):
    """New QOS."""


@message("DBD_GET_QOS", since=V.v22_05)
class DbdGetQos(_QosSelection):
    """Asks for the QOS that `cond` selects."""


@message("DBD_GOT_QOS", since=V.v22_05)
class DbdGotQos(_QosList):
    """The answer to DBD_GET_QOS."""


@message("DBD_MODIFY_QOS", since=V.v22_05)
class DbdModifyQos(_QosSelection):
    """Sets on the selected QOS what `rec` sets."""

    rec: QosRec = wire(QosRec)


@message("DBD_REMOVE_QOS", since=V.v22_05)
class DbdRemoveQos(_QosSelection):
    """Deletes the QOS that `cond` selects."""
