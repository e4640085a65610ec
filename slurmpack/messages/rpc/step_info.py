"""Running steps, as `squeue --steps`, sstat and `scontrol show step` ask for them."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.messages.rpc._flags import SHOW_FLAGS
from slurmpack.messages.rpc.plugin_data import SelectJobinfo
from slurmpack.messages.states import JOB_STATE
from slurmpack.wire import (
    U16,
    U32,
    Array,
    Bitmap,
    HexBitmap,
    List,
    M,
    StepId,
    Str,
    Time,
    V,
    formerly,
    gated,
    record,
    wire,
)


@message("REQUEST_JOB_STEP_INFO", since=V.v22_05)
class RequestJobStepInfo:
    """Asks for steps. NO_VAL in `step_id` means every job or step. _pack_job_step_info_req_msg."""

    last_update: int = wire(Time)
    step_id: StepId = wire(StepId)
    show_flags: int = wire(U16, means=SHOW_FLAGS)


@record
class JobStepInfo:
    """One step. `time_limit` is in minutes, `run_time` in seconds. pack_ctld_job_step_info."""

    array_job_id: int = wire(U32, means=M.job_group)
    array_task_id: int = wire(U32)
    step_id: StepId = wire(StepId)
    user_id: int = wire(U32, means=M.uid)
    num_cpus: int = wire(U32)
    cpu_freq_min: int = wire(U32)
    cpu_freq_max: int = wire(U32)
    cpu_freq_gov: int = wire(U32)
    num_tasks: int = wire(U32)
    task_dist: int = wire(U32)
    time_limit: int = wire(U32)
    state: int = wire(U32, means=JOB_STATE)
    srun_pid: int = wire(U32)
    start_time: int = wire(Time)
    run_time: int = wire(Time)
    cluster: str | None = wire(Str, means=M.cluster)
    container: str | None = wire(Str, means=M.path)
    container_id: str | None = gated(Str, since=V.v23_02, means=M.name)
    container_type: str | None = gated(Str, since=V.v26_05, means=M.name)
    partition: str | None = wire(Str, means=M.partition)
    srun_host: str | None = wire(Str, means=M.hosts)
    resv_ports: str | None = wire(Str, means=M.plain)
    nodes: str | None = wire(Str, means=M.hosts)
    name: str | None = wire(Str, means=M.name)
    network: str | None = wire(Str, means=M.free_text)
    node_inx: Bitmap | None = wire(HexBitmap)
    select_jobinfo: SelectJobinfo | None = gated(SelectJobinfo, until=V.v23_02)
    tres_fmt_alloc_str: str | None = wire(Str, means=M.tres_names)
    start_protocol_ver: int = wire(U16)
    cpus_per_tres: str | None = wire(Str, means=M.tres_names)
    mem_per_tres: str | None = wire(Str, means=M.tres_names)
    job_name: str | None = gated(Str, since=V.v25_05, means=M.name)
    cwd: str | None = gated(Str, since=V.v25_05, means=M.path)
    std_err: str | None = gated(Str, since=V.v25_05, means=M.path)
    std_in: str | None = gated(Str, since=V.v25_05, means=M.path)
    std_out: str | None = gated(Str, since=V.v25_05, means=M.path)
    submit_line: str | None = wire(Str, means=M.free_text)
    tres_bind: str | None = wire(Str, means=M.free_text)
    tres_freq: str | None = wire(Str, means=M.free_text)
    tres_per_step: str | None = wire(Str, means=M.tres_names)
    tres_per_node: str | None = wire(Str, means=M.tres_names)
    tres_per_socket: str | None = wire(Str, means=M.tres_names)
    tres_per_task: str | None = wire(Str, means=M.tres_names)


@record
class StepmgrJobInfo:
    """A job whose steps only its step manager knows. slurm_pack_stepmgr_job_info."""

    _job_id = formerly("step_id.job_id", U32, until=V.v25_11)
    step_id: StepId = wire(StepId, since=V.v25_11)
    stepmgr: str | None = wire(Str, means=M.hosts)


@message("RESPONSE_JOB_STEP_INFO", since=V.v22_05)
class ResponseJobStepInfo:
    """The steps, and the nodes to ask for more. pack_job_step_info_response_msg."""

    job_step_count: int = wire(U32)
    last_update: int = wire(Time)
    job_steps: list[JobStepInfo] = wire(Array(JobStepInfo, count="job_step_count"))
    stepmgr_jobs: list[StepmgrJobInfo] | None = gated(List(StepmgrJobInfo), since=V.v24_05)
