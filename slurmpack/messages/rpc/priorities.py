"""Fair shares and jobs' priorities, as sshare and sprio ask for them."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.wire import (
    U16,
    U32,
    U64,
    Array,
    Double,
    List,
    LongDouble,
    M,
    StepId,
    Str,
    V,
    When,
    formerly,
    gated,
    record,
    wire,
)


@message("REQUEST_SHARE_INFO", since=V.v22_05)
class RequestShareInfo:
    """Asks for the shares of these accounts and users, or of all. _pack_shares_request_msg."""

    acct_list: list[str | None] | None = wire(List(Str), means=M.account)
    user_list: list[str | None] | None = wire(List(Str), means=M.user)


@record
class AssocSharesObject:
    """One line of sshare. _pack_assoc_shares_object.

    If `user` is set, `name` is a user's and `parent` the account; otherwise both are accounts.
    The lists are in the order of the reply's `tres_names`.
    """

    assoc_id: int = wire(U32)
    cluster: str | None = wire(Str, means=M.cluster)
    name: str | None = wire(Str, means=M.name)
    parent: str | None = wire(Str, means=M.account)
    partition: str | None = wire(Str, means=M.partition)
    shares_norm: float = wire(Double)
    shares_raw: int = wire(U32)
    tres_run_secs: list[int] = wire(Array(U64))
    tres_grp_mins: list[int] = wire(Array(U64))
    usage_efctv: float = wire(Double)
    usage_norm: float = wire(Double)
    usage_raw: int = wire(U64)
    usage_tres_raw: list[float] = wire(Array(LongDouble))
    fs_factor: float = wire(Double)
    level_fs: float = wire(Double)
    user: int = wire(U16)


@message("RESPONSE_SHARE_INFO", since=V.v22_05)
class ResponseShareInfo:
    """The shares and usage of associations. _pack_shares_response_msg."""

    tres_names: list[str | None] = wire(Array(Str), means=M.tres_names)
    assoc_shares_list: list[AssocSharesObject] | None = wire(List(AssocSharesObject))
    tot_shares: int = wire(U64)


@message("REQUEST_PRIORITY_FACTORS", since=V.v22_05)
class RequestPriorityFactors:
    """Asks for the priorities of waiting jobs. From 23.02 sprio does the selecting itself.

    _pack_priority_factors_request_msg.
    """

    job_id_list: list[int] | None = gated(List(U32), until=V.v23_02, means=M.job_id)
    uid_list: list[int] | None = gated(List(U32), until=V.v23_02, means=M.uid)
    partitions: str | None = gated(Str, until=V.v23_02, means=M.partition)


@record
class PriorityFactors:
    """The weighted terms of a priority. `nice` has 2**31 added. _pack_priority_factors."""

    priority_age: float = wire(Double)
    priority_assoc: float = wire(Double)
    priority_fs: float = wire(Double)
    priority_js: float = wire(Double)
    priority_part: float = wire(Double)
    priority_qos: float = wire(Double)
    priority_site: int = wire(U32)
    priority_tres: list[float] = wire(Array(Double))
    tres_cnt: int | None = gated(U32, until=V.v23_02)
    tres_names: list[str | None] = wire(Array(Str), means=M.tres_names)
    tres_weights: list[float] = wire(Array(Double))
    nice: int = wire(U32)


@record
class PriorityFactorsObject:
    """One line of sprio: a job in one partition. _pack_priority_factors_object.

    `direct_prio` is a priority that an administrator set. From 23.02 such a job has no factors.
    """

    account: str | None = gated(Str, since=V.v23_02, means=M.account)
    _job_id = formerly("step_id.job_id", U32, until=V.v26_05)
    step_id: StepId = wire(StepId, since=V.v26_05)
    partition: str | None = wire(Str, since=V.v23_02, means=M.partition)
    direct_prio: float = wire(Double, since=V.v23_02)
    prio_factors: PriorityFactors | None = wire(
        When("direct_prio", PriorityFactors, among=(0,)), since=V.v23_02
    )
    qos: str | None = gated(Str, since=V.v23_02, means=M.qos)
    user_id: int = wire(U32, means=M.uid)

    # The order before 23.02.
    _priority_age = formerly("prio_factors.priority_age", Double, until=V.v23_02)
    _priority_assoc = formerly("prio_factors.priority_assoc", Double, until=V.v23_02)
    _priority_fs = formerly("prio_factors.priority_fs", Double, until=V.v23_02)
    _priority_js = formerly("prio_factors.priority_js", Double, until=V.v23_02)
    _priority_part = formerly("prio_factors.priority_part", Double, until=V.v23_02)
    _priority_qos = formerly("prio_factors.priority_qos", Double, until=V.v23_02)
    _direct_prio = formerly("direct_prio", Double, until=V.v23_02)
    _priority_site = formerly("prio_factors.priority_site", U32, until=V.v23_02)
    _priority_tres = formerly("prio_factors.priority_tres", Array(Double), until=V.v23_02)
    _tres_cnt = formerly("prio_factors.tres_cnt", U32, until=V.v23_02)
    _tres_names = formerly("prio_factors.tres_names", Array(Str), until=V.v23_02)
    _tres_weights = formerly("prio_factors.tres_weights", Array(Double), until=V.v23_02)
    _nice = formerly("prio_factors.nice", U32, until=V.v23_02)
    _partition = formerly("partition", Str, until=V.v23_02)


@message("RESPONSE_PRIORITY_FACTORS", since=V.v22_05)
class ResponsePriorityFactors:
    """The priorities of waiting jobs. _pack_priority_factors_response_msg."""

    priority_factors_list: list[PriorityFactorsObject] | None = wire(List(PriorityFactorsObject))
