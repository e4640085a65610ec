"""How a job that exists is signalled, suspended, requeued or resized."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.messages.dbd.jobs import SelectedStep
from slurmpack.messages.states import JOB_STATE
from slurmpack.wire import (
    U8,
    U16,
    U32,
    U64,
    Array,
    Bool,
    Enum,
    Flags,
    M,
    StepId,
    Str,
    V,
    formerly,
    gated,
    record,
    wire,
)

_KILL_FLAGS = Flags({
    1: "JOB_BATCH", 2: "ARRAY_TASK", 4: "STEPS_ONLY", 8: "FULL_JOB", 16: "FED_REQUEUE", 32: "HURRY",
    64: "OOM", 128: "NO_SIBS", 256: "JOB_RESV", 512: "NO_CRON", 1024: "NO_SIG_FAIL",
    2048: "JOBS_VERBOSE", 4096: "CRON", 8192: "FAIL_JOB",
})  # fmt: skip
_REQUEUE_FLAGS = Flags({1: "INCOMPLETE", 1 << 11: "HOLD", 1 << 12: "SPECIAL_EXIT"})
_SUSPEND_OPERATIONS = Enum({0: "suspend", 1: "resume"})


@record
class _StepKill:
    step_id: StepId = wire(StepId)
    sjob_id: str | None = wire(Str, means=M.job_id)
    sibling: str | None = wire(Str, means=M.cluster)
    signal: int = wire(U16, means=M.signal)
    flags: int = wire(U16, means=_KILL_FLAGS)


@message("REQUEST_KILL_JOB", since=V.v22_05)
class RequestKillJob(_StepKill):
    """scancel signals a job, which `sjob_id` names as the user did. _pack_job_step_kill_msg."""


@message("REQUEST_CANCEL_JOB_STEP", since=V.v22_05)
class RequestCancelJobStep(_StepKill):
    """Has slurmctld or the step manager signal a step. _pack_job_step_kill_msg."""


@message("SRUN_STEP_SIGNAL", since=V.v22_05)
class SrunStepSignal(_StepKill):
    """Has srun pass a signal on to its step. _pack_job_step_kill_msg."""


@message("REQUEST_KILL_JOBS", since=V.v22_05)
class RequestKillJobs:
    """scancel signals the jobs that are listed, or that match a filter. _pack_kill_jobs_msg."""

    account: str | None = wire(Str, means=M.account)
    admin_comment: str | None = gated(Str, since=V.v25_11, means=M.free_text)
    flags: int = wire(U16, means=_KILL_FLAGS)
    job_name: str | None = wire(Str, means=M.name)
    jobs_array: list[str | None] = wire(Array(Str), means=M.job_id)
    partition: str | None = wire(Str, means=M.partition)
    qos: str | None = wire(Str, means=M.qos)
    reservation: str | None = wire(Str, means=M.name)
    signal: int = wire(U16, means=M.signal)
    state: int = wire(U32, means=JOB_STATE)
    user_id: int = wire(U32, means=M.uid)
    user_name: str | None = wire(Str, means=M.user)
    wckey: str | None = wire(Str, means=M.wckey)
    nodelist: str | None = wire(Str, means=M.hosts)


@record
class KillJobsResult:
    """What became of one job that scancel named."""

    error_code: int = wire(U32, means=M.return_code)
    error_msg: str | None = wire(Str, means=M.free_text)
    id: SelectedStep = wire(SelectedStep)
    real_job_id: int = wire(U32, means=M.job_id)
    sibling_name: str | None = wire(Str, means=M.cluster)


@message("RESPONSE_KILL_JOBS", since=V.v22_05)
class ResponseKillJobs:
    """The jobs that could not be signalled, or all with JOBS_VERBOSE. _pack_kill_jobs_resp_msg."""

    job_responses: list[KillJobsResult] = wire(Array(KillJobsResult))


@record
class _SignalTasks:
    step_id: StepId = wire(StepId)
    flags: int = wire(U16, means=_KILL_FLAGS)
    signal: int = wire(U16, means=M.signal)


@message("REQUEST_SIGNAL_TASKS", since=V.v22_05)
class RequestSignalTasks(_SignalTasks):
    """Has a node signal a step's processes. _pack_cancel_tasks_msg."""


@message("REQUEST_TERMINATE_TASKS", since=V.v22_05)
class RequestTerminateTasks(_SignalTasks):
    """Has a node kill a step's processes. _pack_cancel_tasks_msg."""


@record
class _Suspend:
    _op = formerly("op", U16, until=V.v25_11)
    _job = formerly("step_id.job_id", U32, until=V.v25_11)
    step_id: StepId = wire(StepId, since=V.v25_11)
    op: int = wire(U16, since=V.v25_11, means=_SUSPEND_OPERATIONS)
    job_id_str: str | None = wire(Str, means=M.job_id)


@message("REQUEST_SUSPEND", since=V.v22_05)
class RequestSuspend(_Suspend):
    """`scontrol suspend` or `scontrol resume`. _pack_suspend_msg."""


@message("SRUN_REQUEST_SUSPEND", since=V.v22_05)
class SrunRequestSuspend(_Suspend):
    """Tells salloc or srun that its job is suspended or resumed. _pack_suspend_msg."""


@message("REQUEST_SUSPEND_INT", since=V.v22_05)
class RequestSuspendInt:
    """slurmctld has a node suspend or resume a job. _pack_suspend_int_msg."""

    indf_susp: int | None = gated(U8, until=V.v23_11)
    job_core_spec: int | None = gated(U16, until=V.v23_11)
    _job = formerly("step_id.job_id", U32, until=V.v25_11)
    step_id: StepId = wire(StepId, since=V.v25_11)
    op: int = wire(U16, means=_SUSPEND_OPERATIONS)


@message("REQUEST_JOB_REQUEUE", since=V.v22_05)
class RequestJobRequeue:
    """`scontrol requeue` or `requeuehold`. _pack_job_requeue_msg."""

    _job = formerly("step_id.job_id", U32, until=V.v25_11)
    step_id: StepId = wire(StepId, since=V.v25_11)
    job_id_str: str | None = wire(Str, means=M.job_id)
    flags: int = wire(U32, means=_REQUEUE_FLAGS)


@message("REQUEST_TOP_JOB", since=V.v22_05)
class RequestTopJob:
    """`scontrol top` puts jobs ahead of their owner's others. _pack_top_job_msg."""

    op: int = wire(U16)
    job_id: int | None = gated(U32, until=V.v25_11, means=M.job_id)
    job_id_str: str | None = wire(Str, means=M.job_id)


@message("REQUEST_JOB_NOTIFY", since=V.v22_05)
class RequestJobNotify:
    """`scontrol notify` sends a line of text to a job's srun. _pack_job_notify."""

    step_id: StepId = wire(StepId)
    message: str | None = wire(Str, means=M.free_text)


@record
class JobArrayError:
    """How a request ended for some tasks of an array."""

    error_code: int = wire(U32, means=M.return_code)
    job_array_id: str | None = wire(Str, means=M.job_id)
    err_msg: str | None = gated(Str, since=V.v23_02, means=M.free_text)


@message("RESPONSE_JOB_ARRAY_ERRORS", since=V.v22_05)
class ResponseJobArrayErrors:
    """Answers a request that ended differently for an array's tasks. _pack_job_array_resp_msg."""

    errors: list[JobArrayError] = wire(Array(JobArrayError))


@message("REQUEST_STEPMGR_RESIZE_KILL_STEPS", since=V.v22_05)
class RequestStepmgrResizeKillSteps:
    """Has the step manager end the steps on nodes that a job gave up. _pack_job_resize_msg."""

    nodelist: str | None = wire(Str, means=M.hosts)
    step_id: StepId = wire(StepId)


@message("REQUEST_JOB_MEM_USAGE", since=V.v22_05)
class RequestJobMemUsage:
    """Asks a node how much memory a job uses. _pack_job_mem_usage_msg."""

    step_id: StepId = wire(StepId)


@message("RESPONSE_JOB_MEM_USAGE", since=V.v22_05)
class ResponseJobMemUsage:
    """How much memory a job uses on a node. _pack_job_mem_usage_resp_msg."""

    step_id: StepId = wire(StepId)
    mem_usage: int = wire(U64)


@message("REQUEST_UPDATE_JOB_MEM", since=V.v22_05)
class RequestUpdateJobMem:
    """Has a node change a running job's memory limit. _pack_update_job_mem_msg."""

    step_id: StepId = wire(StepId)
    job_mem_per_node: int = wire(U64)
    notify_ctld: bool = wire(Bool)


@message("RESPONSE_UPDATE_JOB_MEM", since=V.v22_05)
class ResponseUpdateJobMem:
    """A node reports on a change of a job's memory limit. _pack_response_update_job_mem_msg."""

    step_id: StepId = wire(StepId)
    node_name: str | None = wire(Str, means=M.hosts)
    job_mem_per_node: int = wire(U64)
    all_nodes: bool = wire(Bool)
    return_code: int = wire(U32, means=M.return_code)
