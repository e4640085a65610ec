"""How the ends of tasks, jobs, prologs and epilogs are reported."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.wire import U32, Array, M, StepId, Str, V, formerly, gated, wire


@message("MESSAGE_TASK_EXIT")
class MessageTaskExit:
    """Tells srun that tasks ended.

    `return_code` is the tasks' wait status, not a Slurm error. In Slurm: _pack_task_exit_msg.
    """

    return_code: int = wire(U32, means=M.wait_status)
    num_tasks: int = wire(U32)
    task_id_list: list[int] = wire(Array(U32))
    step_id: StepId = wire(StepId)


@message("REQUEST_COMPLETE_JOB_ALLOCATION")
class RequestCompleteJobAllocation:
    """Gives an allocation back. In Slurm: _pack_complete_job_allocation_msg."""

    _job = formerly("step_id.job_id", U32, until=V.v25_11)
    step_id: StepId = wire(StepId, since=V.v25_11)
    job_rc: int = wire(U32, means=M.wait_status)


@message("REQUEST_COMPLETE_PROLOG")
class RequestCompleteProlog:
    """A node finished a job's prolog. In Slurm: _pack_prolog_complete_msg."""

    _job = formerly("step_id.job_id", U32, until=V.v25_11)
    step_id: StepId = wire(StepId, since=V.v25_11)
    node_name: str | None = gated(Str, since=V.v22_05, means=M.hosts)
    prolog_rc: int = wire(U32, means=M.return_code)


@message("MESSAGE_EPILOG_COMPLETE")
class MessageEpilogComplete:
    """A node finished a job's epilog. In Slurm: _pack_epilog_comp_msg."""

    _job = formerly("step_id.job_id", U32, until=V.v25_11)
    step_id: StepId = wire(StepId, since=V.v25_11)
    return_code: int = wire(U32, means=M.return_code)
    node_name: str | None = wire(Str, means=M.hosts)


@message("SRUN_JOB_COMPLETE")
class SrunJobComplete:
    """Tells srun or salloc that its job or step is over. In Slurm: _pack_step_id_msg."""

    step_id: StepId = wire(StepId)
