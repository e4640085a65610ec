"""How a job is asked for, and how it is changed later. All use one description of the job."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.messages.rpc.codes import WHY_WAITING
from slurmpack.messages.rpc.cron import CronEntry
from slurmpack.messages.rpc.plugin_data import SelectJobinfo
from slurmpack.wire import (
    U8,
    U16,
    U32,
    U64,
    Array,
    Double,
    Flags,
    List,
    M,
    Maybe,
    StepId,
    Str,
    Time,
    V,
    formerly,
    gated,
    record,
    wire,
)

_MAIL_TYPES = Flags({
    1: "BEGIN", 2: "END", 4: "FAIL", 8: "REQUEUE", 16: "TIME_LIMIT", 32: "TIME_LIMIT_90",
    64: "TIME_LIMIT_80", 128: "TIME_LIMIT_50", 256: "STAGE_OUT", 512: "ARRAY_TASKS",
    1024: "INVALID_DEPEND",
})  # fmt: skip


@record
class JobDesc:
    """What a user asks of a job. A number that the user left alone is NO_VAL. _pack_job_desc_msg.

    Times are in minutes and memory in MiB. The top bit of `pn_min_memory` means "for each CPU".
    From 23.02, a `user_id` or `group_id` of 99 stands for the sender's.
    """

    step_id: StepId = wire(StepId, since=V.v25_11)
    site_factor: int = wire(U32)
    batch_features: str | None = wire(Str, means=M.free_text)
    cluster_features: str | None = wire(Str, means=M.name)
    clusters: str | None = wire(Str, means=M.cluster)
    contiguous: int = wire(U16)
    container: str | None = wire(Str, means=M.path)
    container_id: str | None = gated(Str, since=V.v23_02, means=M.name)
    container_type: str | None = gated(Str, since=V.v26_05, means=M.name)
    core_spec: int = wire(U16)
    task_dist: int = wire(U32)
    kill_on_node_fail: int = wire(U16)
    features: str | None = wire(Str, means=M.free_text)
    fed_siblings_active: int = wire(U64)
    fed_siblings_viable: int = wire(U64)
    _job = formerly("step_id.job_id", U32, until=V.v25_11)
    job_id_str: str | None = wire(Str, means=M.job_id)
    name: str | None = wire(Str, means=M.name)
    alloc_node: str | None = wire(Str, means=M.hosts)
    alloc_sid: int = wire(U32)
    array_inx: str | None = wire(Str, means=M.plain)
    burst_buffer: str | None = wire(Str, means=M.free_text)
    pn_min_cpus: int = wire(U16)
    pn_min_memory: int = wire(U64)
    mem_update_delay: int | None = gated(U16, since=V.v26_05)
    mem_update_margin: int | None = gated(U16, since=V.v26_05)
    oom_kill_step: int | None = gated(U16, since=V.v24_11)
    pn_min_tmp_disk: int = wire(U32)
    power_flags: int | None = gated(U8, until=V.v24_11)
    prefer: str | None = wire(Str, means=M.free_text)
    cpu_freq_min: int = wire(U32)
    cpu_freq_max: int = wire(U32)
    cpu_freq_gov: int = wire(U32)
    partition: str | None = wire(Str, means=M.partition)
    priority: int = wire(U32)
    dependency: str | None = wire(Str, means=M.plain)
    account: str | None = wire(Str, means=M.account)
    admin_comment: str | None = wire(Str, means=M.free_text)
    comment: str | None = wire(Str, means=M.free_text)
    nice: int = wire(U32)
    profile: int = wire(U32)
    qos: str | None = wire(Str, means=M.qos)
    mcs_label: str | None = wire(Str, means=M.name)
    origin_cluster: str | None = wire(Str, means=M.cluster)
    open_mode: int = wire(U8)
    overcommit: int = wire(U8)
    acctg_freq: str | None = wire(Str, means=M.plain)
    num_tasks: int = wire(U32)
    req_context: str | None = wire(Str, means=M.free_text)
    req_nodes: str | None = wire(Str, means=M.hosts)
    exc_nodes: str | None = wire(Str, means=M.hosts)
    environment: list[str | None] = wire(Array(Str), secret=True)
    spank_job_env: list[str | None] = wire(Array(Str), secret=True)
    script: str | None = wire(Str, secret=True)
    argv: list[str | None] = wire(Array(Str), means=M.free_text)
    std_err: str | None = wire(Str, means=M.path)
    std_in: str | None = wire(Str, means=M.path)
    std_out: str | None = wire(Str, means=M.path)
    submit_line: str | None = wire(Str, means=M.free_text)
    work_dir: str | None = wire(Str, means=M.path)
    immediate: int = wire(U16)
    reboot: int = wire(U16)
    requeue: int = wire(U16)
    shared: int = wire(U16)
    cpus_per_task: int = wire(U16)
    ntasks_per_node: int = wire(U16)
    ntasks_per_board: int = wire(U16)
    ntasks_per_socket: int = wire(U16)
    ntasks_per_core: int = wire(U16)
    ntasks_per_tres: int = wire(U16)
    plane_size: int = wire(U16)
    cpu_bind_type: int = wire(U16)
    mem_bind_type: int = wire(U16)
    cpu_bind: str | None = wire(Str, means=M.plain)
    mem_bind: str | None = wire(Str, means=M.plain)
    time_limit: int = wire(U32)
    time_min: int = wire(U32)
    min_cpus: int = wire(U32)
    max_cpus: int = wire(U32)
    min_nodes: int = wire(U32)
    max_nodes: int = wire(U32)
    job_size_str: str | None = gated(Str, since=V.v23_02, means=M.plain)
    boards_per_node: int = wire(U16)
    sockets_per_board: int = wire(U16)
    sockets_per_node: int = wire(U16)
    cores_per_socket: int = wire(U16)
    threads_per_core: int = wire(U16)
    user_id: int = wire(U32, means=M.uid)
    group_id: int = wire(U32, means=M.gid)
    alloc_resp_port: int = wire(U16)
    alloc_tls_cert: str | None = gated(Str, since=V.v25_05, means=M.opaque)
    resp_host: str | None = wire(Str, means=M.hosts)
    other_port: int = wire(U16)
    resv_port_cnt: int | None = gated(U16, since=V.v24_05)
    network: str | None = wire(Str, means=M.free_text)
    begin_time: int = wire(Time)
    end_time: int = wire(Time)
    deadline: int = wire(Time)
    licenses: str | None = wire(Str, means=M.tres_names)
    mail_type: int = wire(U16, means=_MAIL_TYPES)
    mail_user: str | None = wire(Str, means=M.free_text)
    reservation: str | None = wire(Str, means=M.name)
    restart_cnt: int = wire(U16)
    warn_flags: int = wire(U16)
    warn_signal: int = wire(U16, means=M.signal)
    warn_time: int = wire(U16)
    wckey: str | None = wire(Str, means=M.wckey)
    req_switch: int = wire(U32)
    wait4switch: int = wire(U32)
    select_jobinfo: SelectJobinfo | None = gated(SelectJobinfo, until=V.v23_02)
    wait_all_nodes: int = wire(U16)
    bitflags: int = wire(U64)
    delay_boot: int = wire(U32)
    extra: str | None = wire(Str, means=M.free_text)
    x11: int = wire(U16)
    x11_magic_cookie: str | None = wire(Str, secret=True)
    x11_target: str | None = wire(Str, means=M.free_text)
    x11_target_port: int = wire(U16)
    cpus_per_tres: str | None = wire(Str, means=M.tres_names)
    mem_per_tres: str | None = wire(Str, means=M.tres_names)
    tres_bind: str | None = wire(Str, means=M.free_text)
    tres_freq: str | None = wire(Str, means=M.free_text)
    tres_per_job: str | None = wire(Str, means=M.tres_names)
    tres_per_node: str | None = wire(Str, means=M.tres_names)
    tres_per_socket: str | None = wire(Str, means=M.tres_names)
    tres_per_task: str | None = wire(Str, means=M.tres_names)
    crontab_entry: CronEntry | None = wire(Maybe(CronEntry))
    segment_size: int | None = gated(U16, since=V.v24_05)


@message("REQUEST_SUBMIT_BATCH_JOB", since=V.v22_05)
class RequestSubmitBatchJob(JobDesc):
    """sbatch submits a script. _pack_job_desc_msg."""


@message("REQUEST_RESOURCE_ALLOCATION", since=V.v22_05)
class RequestResourceAllocation(JobDesc):
    """salloc or srun asks for nodes. _pack_job_desc_msg."""


@message("REQUEST_JOB_WILL_RUN", since=V.v22_05)
class RequestJobWillRun(JobDesc):
    """Asks when a job would start, as `sbatch --test-only` does. _pack_job_desc_msg."""


@message("REQUEST_UPDATE_JOB", since=V.v22_05)
class RequestUpdateJob(JobDesc):
    """`scontrol update`, `hold` or `release`. Only what changes is set. _pack_job_desc_msg."""


@record
class _Components:
    job_req_list: list[JobDesc] = wire(Array(JobDesc, count=U16))


@message("REQUEST_SUBMIT_BATCH_HET_JOB", since=V.v22_05)
class RequestSubmitBatchHetJob(_Components):
    """sbatch submits the components of a heterogeneous job. _pack_job_desc_list_msg."""


@message("REQUEST_HET_JOB_ALLOCATION", since=V.v22_05)
class RequestHetJobAllocation(_Components):
    """salloc or srun asks for the nodes of a heterogeneous job. _pack_job_desc_list_msg."""


@message("RESPONSE_SUBMIT_BATCH_JOB", since=V.v22_05)
class ResponseSubmitBatchJob:
    """The new job's id. `error_code` says why it can't start yet. _pack_submit_response_msg."""

    _job = formerly("step_id.job_id", U32, until=V.v25_11)
    _step = formerly("step_id.step_id", U32, until=V.v25_11)
    step_id: StepId = wire(StepId, since=V.v25_11)
    error_code: int = wire(U32, means=WHY_WAITING)
    job_submit_user_msg: str | None = wire(Str, means=M.free_text)


@message("RESPONSE_JOB_WILL_RUN", since=V.v22_05)
class ResponseJobWillRun:
    """When and where a job would start, and which it would preempt. _pack_will_run_response_msg."""

    _job = formerly("step_id.job_id", U32, until=V.v25_11)
    step_id: StepId = wire(StepId, since=V.v25_11)
    job_submit_user_msg: str | None = wire(Str, means=M.free_text)
    node_list: str | None = wire(Str, means=M.hosts)
    part_name: str | None = wire(Str, means=M.partition)
    preemptee_job_id: list[int] | None = wire(List(U32), means=M.job_id)
    proc_cnt: int = wire(U32)
    start_time: int = wire(Time)
    sys_usage_per: float = wire(Double)
