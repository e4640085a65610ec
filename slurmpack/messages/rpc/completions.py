"""How the ends of tasks, jobs, prologs and epilogs are reported."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.wire import U32, Array, StepId, Str, V, formerly, gated, wire


@message("MESSAGE_TASK_EXIT")
class MessageTaskExit:
    """_pack_task_exit_msg. `return_code` is the tasks' wait status, not a Slurm error."""

    return_code: int = wire(U32)
    num_tasks: int = wire(U32)
    task_id_list: list[int] = wire(Array(U32))
    step_id: StepId = wire(StepId)


@message("REQUEST_COMPLETE_JOB_ALLOCATION")
class RequestCompleteJobAllocation:
    """_pack_complete_job_allocation_msg."""

    _job = formerly("step_id.job_id", U32, until=V.v25_11)
    step_id: StepId = wire(StepId, since=V.v25_11)
    job_rc: int = wire(U32)


@message("REQUEST_COMPLETE_PROLOG")
class RequestCompleteProlog:
    """_pack_prolog_complete_msg."""

    _job = formerly("step_id.job_id", U32, until=V.v25_11)
    step_id: StepId = wire(StepId, since=V.v25_11)
    node_name: str | None = gated(Str, since=V.v22_05)
    prolog_rc: int = wire(U32)


@message("MESSAGE_EPILOG_COMPLETE")
class MessageEpilogComplete:
    """_pack_epilog_comp_msg."""

    _job = formerly("step_id.job_id", U32, until=V.v25_11)
    step_id: StepId = wire(StepId, since=V.v25_11)
    return_code: int = wire(U32)
    node_name: str | None = wire(Str)


@message("SRUN_JOB_COMPLETE")
class SrunJobComplete:
    """_pack_step_id_msg."""

    step_id: StepId = wire(StepId)
