"""What slurmd and slurmstepd say to each other.

Both are on one machine, so numbers are in its byte order. Only usage is packed as on a network.
Slurm has no names for the replies, so the RESPONSE_ names are ours.
"""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.messages.jobacctinfo import JobacctInfo
from slurmpack.wire import (
    I32,
    U16,
    U32,
    U64,
    Array,
    BareStr,
    Bool,
    M,
    Maybe,
    Mem,
    Sized,
    StepId,
    StepNumber,
    Switch,
    V,
    formerly,
    gated,
    host,
    record,
    wire,
)

_I32, _U16, _U32, _U64 = host(I32), host(U16), host(U32), host(U64)
_Usage = host(Sized(Maybe(JobacctInfo)))


@message("REQUEST_CONNECT", channel="stepd")
class RequestConnect:
    """Opens a connection to a slurmstepd.

    Up to 18.08 the version is 0, and a packed credential follows. In Slurm: stepd_connect.
    """

    protocol_version: int = wire(_I32)
    credential: bytes | None = wire(Switch("protocol_version", {0: host(Mem)}), secret=True)


@message("RESPONSE_CONNECT", channel="stepd")
class ResponseConnect:
    """The slurmstepd's own version: 0 in 14.03, and negative for a refusal."""

    protocol_version: int = wire(_I32)


@message("REQUEST_STEP_COMPLETION", channel="stepd")
class RequestStepCompletion:
    """A step ended on some nodes, and used this much.

    The range is of node ranks. Slurm's name had `_V2` up to 20.11. In Slurm: stepd_completion.
    """

    version: int | None = gated(_I32, until=V.v14_11)
    range_first: int = wire(_I32)
    range_last: int = wire(_I32)
    step_rc: int = wire(_I32, means=M.wait_status)
    step_id: int | None = gated(_U32, since=V.v24_05)
    send_to_stepmgr: bool | None = gated(Bool, since=V.v24_05)
    jobacct: JobacctInfo | None = wire(_Usage)


@message("RESPONSE_STEP_RC", channel="stepd")
class ResponseStepRc:
    """The answer to a completion, a signal and their like."""

    rc: int = wire(_I32, means=M.return_code)
    errno: int = wire(_I32)


@message("REQUEST_STEP_STAT", channel="stepd")
class RequestStepStat:
    """Asks for the step's usage so far. In Slurm: stepd_stat_jobacct."""


@message("RESPONSE_STEP_STAT", channel="stepd")
class ResponseStepStat:
    """The usage of the step's tasks on this node."""

    jobacct: JobacctInfo | None = wire(_Usage)
    num_tasks: int = wire(_I32)


@message("REQUEST_JOB_USAGE", channel="stepd", since=V.v26_05)
class RequestJobUsage:
    """Asks for the whole job's usage on this node. In Slurm: stepd_job_usage."""


@message("RESPONSE_JOB_USAGE", channel="stepd", since=V.v26_05)
class ResponseJobUsage:
    """Usage alone, as it is also written to pipes. In Slurm: jobacctinfo_setinfo."""

    jobacct: JobacctInfo | None = wire(_Usage)


@message("REQUEST_STATE", channel="stepd")
class RequestState:
    """Asks for the slurmstepd's state. In Slurm: stepd_state."""


@message("RESPONSE_STATE", channel="stepd")
class ResponseState:
    """The slurmstepd's state. Its numbers changed in 23.11. In Slurm: slurmstepd_state_t."""

    state: int = wire(_I32)


@message("REQUEST_STEP_UID", channel="stepd", since=V.v14_11)
class RequestStepUid:
    """Asks who owns the step. In Slurm: stepd_get_uid."""


@message("RESPONSE_STEP_UID", channel="stepd", since=V.v14_11)
class ResponseStepUid:
    """The step's owner."""

    uid: int = wire(_U32, means=M.uid)


@message("REQUEST_STEP_NODEID", channel="stepd", since=V.v14_11)
class RequestStepNodeid:
    """Asks for this node's rank in the step. In Slurm: stepd_get_nodeid."""


@message("RESPONSE_STEP_NODEID", channel="stepd", since=V.v14_11)
class ResponseStepNodeid:
    """This node's rank in the step."""

    nodeid: int = wire(_U32)


@message("REQUEST_STEP_LIST_PIDS", channel="stepd")
class RequestStepListPids:
    """Asks for the step's processes. In Slurm: stepd_list_pids."""


@message("RESPONSE_STEP_LIST_PIDS", channel="stepd")
class ResponseStepListPids:
    """The step's processes."""

    pids: list[int] = wire(host(Array(_U32)))


@message("REQUEST_INFO", channel="stepd", until=V.v21_08)
class RequestInfo:
    """Asks for the step's identity and memory limits. In Slurm: stepd_get_info."""


@message("RESPONSE_INFO", channel="stepd", until=V.v21_08)
class ResponseInfo:
    """The step's identity and memory limits. In Slurm: slurmstepd_info_t."""

    uid: int = wire(_U32, means=M.uid)
    step_id: StepId = wire(StepId, since=V.v21_08)
    _job = formerly("step_id.job_id", _U32, until=V.v21_08)
    _step = formerly("step_id.step_id", host(StepNumber), until=V.v21_08)
    protocol_version: int = wire(_U16)
    nodeid: int = wire(_U32)
    job_mem_limit: int = wire(_U64, before={V.v17_02: _U32})
    step_mem_limit: int = wire(_U64, before={V.v17_02: _U32})
    _component = formerly("step_id.step_het_comp", _U32, since=V.v20_11, until=V.v21_08)


@message("REQUEST_SIGNAL_CONTAINER", channel="stepd")
class RequestSignalContainer:
    """Signals all of the step's processes. In Slurm: stepd_signal_container."""

    signal: int = wire(_I32, means=M.signal)
    flags: int | None = gated(_I32, since=V.v17_11)
    details: str | None = gated(host(BareStr), since=V.v22_05, means=M.free_text)
    req_uid: int | None = gated(_U32, since=V.v18_08, means=M.uid)


@message("REQUEST_STEP_SUSPEND", channel="stepd")
class RequestStepSuspend:
    """Suspends the step. In Slurm: stepd_suspend."""

    job_core_spec: int | None = gated(_U16, since=V.v14_11, until=V.v23_11)


@message("REQUEST_STEP_RESUME", channel="stepd")
class RequestStepResume:
    """Resumes the step. In Slurm: stepd_resume."""

    job_core_spec: int | None = gated(_U16, since=V.v14_11, until=V.v23_11)


@message("REQUEST_STEP_TERMINATE", channel="stepd")
class RequestStepTerminate:
    """Kills the step. In Slurm: stepd_terminate."""


@message("REQUEST_STEP_RECONFIGURE", channel="stepd")
class RequestStepReconfigure:
    """Has the slurmstepd reopen its log, and take a new configuration. In Slurm: stepd_reconfig."""

    reconf: bytes | None = gated(host(Mem), since=V.v23_11, secret=True)


@message("REQUEST_PID_IN_CONTAINER", channel="stepd")
class RequestPidInContainer:
    """Asks whether a process belongs to the step. In Slurm: stepd_pid_in_container."""

    pid: int = wire(_I32)


@message("RESPONSE_PID_IN_CONTAINER", channel="stepd")
class ResponsePidInContainer:
    """Whether the process belongs to the step."""

    rc: bool = wire(Bool)


@message("REQUEST_DAEMON_PID", channel="stepd")
class RequestDaemonPid:
    """Asks for the slurmstepd's own process id. In Slurm: stepd_daemon_pid."""


@message("RESPONSE_DAEMON_PID", channel="stepd")
class ResponseDaemonPid:
    """The slurmstepd's own process id."""

    pid: int = wire(_I32)


@message("REQUEST_STEP_TASK_INFO", channel="stepd")
class RequestStepTaskInfo:
    """What `scontrol listpids` asks. In Slurm: stepd_task_info."""


@record
class StepdTaskInfo:
    """One task of the step. In Slurm: slurmstepd_task_info_t."""

    id: int = wire(_I32)
    gtid: int = wire(_U32)
    pid: int = wire(_I32)
    exited: bool = wire(Bool)
    estatus: int = wire(_I32, means=M.wait_status)


@message("RESPONSE_STEP_TASK_INFO", channel="stepd")
class ResponseStepTaskInfo:
    """The step's tasks on this node."""

    tasks: list[StepdTaskInfo] = wire(host(Array(StepdTaskInfo)))


@message("REQUEST_SLUID", channel="stepd", since=V.v25_11)
class RequestSluid:
    """Asks for the job's unique id. In Slurm: stepd_sluid."""


@message("RESPONSE_SLUID", channel="stepd", since=V.v25_11)
class ResponseSluid:
    """The job's unique id."""

    sluid: int = wire(_U64)


@message("REQUEST_STEP_MEM_LIMITS", channel="stepd", since=V.v14_11)
class RequestStepMemLimits:
    """Asks for the job's and the step's memory limits.

    From 17.02 to 25.11 slurmd reads only half of the reply. In Slurm: stepd_get_mem_limits.
    """


@record
class _MemLimits:
    """The reply to it, in MiB. It is no message type, because a trace may hold only that half."""

    job_mem_limit: int = wire(_U64, before={V.v17_02: _U32})
    step_mem_limit: int | None = gated(_U64, before={V.v17_02: _U32}, until=V.v26_05)


@message("REQUEST_STEP_UPDATE_MEM_LIMITS", channel="stepd", since=V.v26_05)
class RequestStepUpdateMemLimits:
    """Sets a new memory limit for the job. In Slurm: stepd_update_mem_limit."""

    job_mem_per_node: int = wire(_U64)


@message("REQUEST_ADD_EXTERN_PID", channel="stepd", since=V.v15_08)
class RequestAddExternPid:
    """Adopts a process into the extern step. In Slurm: stepd_add_extern_pid."""

    pid: int = wire(_I32)


@message("RESPONSE_STEP_BARE_RC", channel="stepd")
class ResponseStepBareRc:
    """The answer to the few requests that get no errno."""

    rc: int = wire(_I32, means=M.return_code)
