"""What a waiting srun or salloc is told about its job."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.wire import (
    U16,
    U32,
    M,
    StepId,
    Str,
    Time,
    V,
    formerly,
    record,
    wire,
)


@message("SRUN_TIMEOUT", since=V.v22_05)
class SrunTimeout:
    """When a job's or a step's time will be up. _pack_srun_timeout_msg."""

    step_id: StepId = wire(StepId)
    timeout: int = wire(Time)


@record
class _StepNodes:
    step_id: StepId = wire(StepId)
    nodelist: str | None = wire(Str, means=M.hosts)


@message("SRUN_NODE_FAIL", since=V.v22_05)
class SrunNodeFail(_StepNodes):
    """Nodes of the job have failed. _pack_srun_node_fail_msg."""


@message("SRUN_STEP_MISSING", since=V.v22_05)
class SrunStepMissing(_StepNodes):
    """Nodes have registered without the step that they should run. _pack_srun_step_missing_msg."""


@message("SRUN_USER_MSG", since=V.v22_05)
class SrunUserMsg:
    """A line of text for the user's terminal. _pack_srun_user_msg."""

    _job = formerly("step_id.job_id", U32, until=V.v25_11)
    step_id: StepId = wire(StepId, since=V.v25_11)
    msg: str | None = wire(Str, means=M.free_text)


@message("SRUN_NET_FORWARD", since=V.v22_05)
class SrunNetForward:
    """A slurmstepd asks for this connection to be joined to the X server. _pack_net_forward_msg."""

    _job = formerly("step_id.job_id", U32, until=V.v25_11)
    step_id: StepId = wire(StepId, since=V.v25_11)
    flags: int = wire(U32)
    port: int = wire(U16)
    target: str | None = wire(Str, means=M.free_text)


@message("SRUN_PING", since=V.v22_05)
class SrunPing:
    """Checks that an srun or salloc is still there. It has no fields."""


@message("REQUEST_STEPS_DRAINED_SUBSCRIBE", since=V.v22_05)
class RequestStepsDrainedSubscribe:
    """Asks the step manager to say when a job has no steps left. _pack_steps_drained_sub_msg."""

    host: str | None = wire(Str, means=M.hosts)
    port: int = wire(U16)
    step_id: StepId = wire(StepId)
    tls_cert: str | None = wire(Str, means=M.opaque)


@message("SRUN_STEPS_DRAINED", since=V.v22_05)
class SrunStepsDrained:
    """The job has no steps left. It has no fields."""
