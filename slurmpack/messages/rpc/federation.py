"""What the controllers of a federation tell one another, and how commands learn of one."""

from __future__ import annotations

from typing import Any

from slurmpack.messages.catalog import message
from slurmpack.messages.dbd.federations import FederationRec
from slurmpack.messages.rpc.job_details import DependSpec
from slurmpack.messages.rpc.nesting import RPC_TYPE, body_by_number, packed_by
from slurmpack.messages.states import JOB_STATE
from slurmpack.wire import (
    U16,
    U32,
    U64,
    Array,
    Bool,
    Enum,
    M,
    Maybe,
    Sized,
    StepId,
    Str,
    Time,
    V,
    formerly,
    gated,
    record,
    wire,
)

_SIB_MSG_TYPES = (
    "NONE", "CANCEL", "COMPLETE", "REMOVE_ACTIVE_SIB_BIT", "REQUEUE", "START", "SUBMIT_BATCH",
    "SUBMIT_INT", "SUBMIT_RESP", "SYNC", "UPDATE", "UPDATE_RESPONSE", "SEND_JOB_SYNC",
)  # fmt: skip
_SIB_DATA = body_by_number(
    "data_type",
    "rpc_types",
    "REQUEST_SUBMIT_BATCH_JOB",
    "REQUEST_RESOURCE_ALLOCATION",
    "REQUEST_UPDATE_JOB",
    "REQUEST_CANCEL_JOB_STEP",
    "REQUEST_JOB_REQUEUE",
    "RESPONSE_JOB_INFO",
)
_BATCHED_DATA = body_by_number(
    "msg_type",
    "rpc_types",
    "REQUEST_PING",
    "REQUEST_SIB_MSG",
    "REQUEST_SEND_DEP",
    "REQUEST_UPDATE_ORIGIN_DEP",
    "RESPONSE_SLURM_RC",
)


@message("REQUEST_FED_INFO", since=V.v22_05)
class RequestFedInfo:
    """Asks which federation a cluster is in. squeue and sinfo often start with it."""


@message("RESPONSE_FED_INFO", since=V.v22_05)
class ResponseFedInfo:
    """The cluster's federation, or None. slurmdb_pack_federation_rec."""

    federation: FederationRec | None = wire(Maybe(FederationRec))


@message("REQUEST_SIB_MSG", since=V.v22_05)
class RequestSibMsg:
    """News of a job, for a sibling cluster. _pack_sib_msg.

    `data` is the body of a `data_type`, in the protocol `data_version`: often the user's request.
    """

    cluster_id: int = wire(U32)
    data_type: int = wire(U16, means=RPC_TYPE)
    data_version: int = wire(U16)
    fed_siblings: int = wire(U64)
    group_id: int | None = gated(U32, since=V.v23_02, means=M.gid)
    _job_id = formerly("step_id.job_id", U32, until=V.v25_11)
    job_state: int = wire(U32, means=JOB_STATE)
    return_code: int = wire(U32, means=M.return_code)
    start_time: int = wire(Time)
    resp_host: str | None = wire(Str, means=M.hosts)
    req_uid: int = wire(U32, means=M.uid)
    sib_msg_type: int = wire(U16, means=Enum(dict(enumerate(_SIB_MSG_TYPES))))
    step_id: StepId = wire(StepId, since=V.v25_11)
    submit_host: str | None = wire(Str, means=M.hosts)
    submit_proto_ver: int | None = gated(U16, since=V.v23_11)
    user_id: int | None = gated(U32, since=V.v23_02, means=M.uid)
    data: Any = wire(Maybe(packed_by("data_version", _SIB_DATA), absent=b"\0\0", present=b"\0\1"))


@message("REQUEST_SEND_DEP", since=V.v22_05)
class RequestSendDep:
    """Asks a sibling to watch the jobs that this job depends on. _pack_dep_msg."""

    array_job_id: int = wire(U32, means=M.job_group)
    array_task_id: int = wire(U32)
    dependency: str | None = wire(Str, means=M.plain)
    is_array: bool = wire(Bool)
    _job_id = formerly("step_id.job_id", U32, until=V.v25_11)
    job_name: str | None = wire(Str, means=M.name)
    step_id: StepId = wire(StepId, since=V.v25_11)
    user_id: int = wire(U32, means=M.uid)


@message("REQUEST_UPDATE_ORIGIN_DEP", since=V.v22_05)
class RequestUpdateOriginDep:
    """Tells a job's origin how its dependencies stand. _pack_dep_update_origin_msg."""

    depend_list: list[DependSpec] = wire(Array(DependSpec))
    _job_id = formerly("step_id.job_id", U32, until=V.v25_11)
    step_id: StepId = wire(StepId, since=V.v25_11)


@record
class BatchedRpc:
    """An RPC with no header or credential of its own."""

    msg_type: int = wire(U16, means=RPC_TYPE)
    data: Any = wire(_BATCHED_DATA)


@record
class BatchedRpcBuffer:
    """One item of a batch. `size` is that of `msg` in bytes, and is sent twice."""

    size: int = wire(U32)
    msg: BatchedRpc = wire(Sized(Sized(BatchedRpc, "size")))


@message("REQUEST_CTLD_MULT_MSG", since=V.v22_05)
class RequestCtldMultMsg:
    """The RPCs that have queued up for a sibling. _pack_buf_list_msg."""

    my_list: list[BatchedRpcBuffer] = wire(Array(BatchedRpcBuffer))


@message("RESPONSE_CTLD_MULT_MSG", since=V.v22_05)
class ResponseCtldMultMsg(RequestCtldMultMsg):
    """A return code for each RPC of a batch, in its order."""
