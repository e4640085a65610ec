"""How a step's usage and its end travel from the nodes."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.messages.jobacctinfo import JobacctInfo
from slurmpack.wire import (
    U32,
    Array,
    Bool,
    M,
    Maybe,
    StepId,
    Str,
    V,
    formerly,
    gated,
    record,
    wire,
)


@message("REQUEST_STEP_COMPLETE")
class RequestStepComplete:
    """A step ended on some nodes, and used this much.

    The range is of node ranks. In Slurm: _pack_step_complete_msg.
    """

    step_id: StepId = wire(StepId)
    range_first: int = wire(U32)
    range_last: int = wire(U32)
    step_rc: int = wire(U32, means=M.wait_status)
    jobacct: JobacctInfo | None = wire(Maybe(JobacctInfo))
    send_to_stepmgr: bool | None = gated(Bool, since=V.v24_05)


@message("REQUEST_STEP_COMPLETE_AGGR")
class RequestStepCompleteAggr(RequestStepComplete):
    """A step completion on a cluster that aggregates messages."""


@message("REQUEST_COMPLETE_BATCH_SCRIPT")
class RequestCompleteBatchScript:
    """A batch script ended, and used this much. In Slurm: _pack_complete_batch_script_msg."""

    jobacct: JobacctInfo | None = wire(Maybe(JobacctInfo))
    _job = formerly("step_id.job_id", U32, until=V.v25_11)
    job_rc: int = wire(U32, means=M.wait_status)
    slurm_rc: int = wire(U32, means=M.return_code)
    step_id: StepId = wire(StepId, since=V.v25_11)
    user_id: int = wire(U32, means=M.uid)
    node_name: str | None = wire(Str, means=M.hosts)


@message("REQUEST_COMPLETE_BATCH_JOB")
class RequestCompleteBatchJob(RequestCompleteBatchScript):
    """A batch script's completion under the select/serial plugin."""


@message("REQUEST_JOB_STEP_STAT")
class RequestJobStepStat:
    """What `sstat` asks a node. In Slurm: _pack_step_id_msg."""

    step_id: StepId = wire(StepId)


@message("REQUEST_JOB_STEP_PIDS")
class RequestJobStepPids:
    """Asks a node for a step's processes. In Slurm: _pack_step_id_msg."""

    step_id: StepId = wire(StepId)


@record
class StepPids:
    """A step's processes on one node. In Slurm: _pack_job_step_pids."""

    node_name: str | None = wire(Str, means=M.hosts)
    pid: list[int] = wire(Array(U32))


@message("RESPONSE_JOB_STEP_PIDS")
class ResponseJobStepPids(StepPids):
    """A node's answer with a step's processes. In Slurm: _pack_job_step_pids."""


@message("RESPONSE_JOB_STEP_STAT")
class ResponseJobStepStat:
    """One node's answer to sstat. In Slurm: _pack_job_step_stat."""

    return_code: int = wire(U32, means=M.return_code)
    num_tasks: int = wire(U32)
    jobacct: JobacctInfo | None = wire(Maybe(JobacctInfo))
    step_pids: StepPids = wire(StepPids)
