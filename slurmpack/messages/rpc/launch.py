"""How a batch script and a step's tasks are started on a node, and joined later."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.messages.rpc.credential import VERSIONED_CREDENTIAL, JobCredential
from slurmpack.messages.rpc.job_record import JobRecord
from slurmpack.messages.rpc.node_record import NodeRecord, PartRecord
from slurmpack.messages.rpc.plugin_data import SelectJobinfo, SwitchStepinfo
from slurmpack.wire import (
    INFINITE,
    NO_VAL,
    U8,
    U16,
    U32,
    U64,
    Address,
    Array,
    Bool,
    Flags,
    List,
    M,
    Maybe,
    StepId,
    Str,
    V,
    When,
    filler,
    gated,
    record,
    wire,
)
from slurmpack.wire.primitives import IfItFits, UnlessNext, UnlessRestIs

_LAUNCH_FLAGS = Flags({
    1: "PARALLEL_DEBUG", 2: "MULTI_PROG", 4: "PTY", 8: "BUFFERED_IO", 16: "LABEL_IO",
    32: "EXT_LAUNCHER", 64: "NO_ALLOC", 128: "OVERCOMMIT", 256: "NO_SIG_FAIL",
    512: "GRES_ALLOW_TASK_SHARING", 1024: "WAIT_FOR_CHILDREN", 2048: "KILL_ON_BAD_EXIT",
    4096: "LOCAL_IO",
})  # fmt: skip
_OPTIONS_TAG = b"\0\0\0\x0cjob_options\0"
_PORTS = Array(U16, count=U16)


@message("REQUEST_BATCH_JOB_LAUNCH", since=V.v22_05)
class RequestBatchJobLaunch:
    """slurmctld starts a batch script on a job's first node. _pack_batch_job_launch_msg.

    From 23.11 only `cred` names the user, and from 25.11 the job.
    """

    job_id: int | None = gated(U32, until=V.v25_11, means=M.job_id)
    het_job_id: int = wire(U32, means=M.job_group)
    uid: int | None = gated(U32, until=V.v23_11, means=M.uid)
    gid: int | None = gated(U32, until=V.v23_11, means=M.gid)
    user_name: str | None = gated(Str, until=V.v23_11, means=M.user)
    gids: list[int] = wire(Array(U32), means=M.gid)
    partition: str | None = wire(Str, means=M.partition)
    ntasks: int = wire(U32)
    pn_min_memory: int = wire(U64)
    open_mode: int = wire(U8)
    overcommit: int = wire(U8)
    array_job_id: int = wire(U32, means=M.job_group)
    array_task_id: int = wire(U32)
    acctg_freq: str | None = wire(Str, means=M.plain)
    container: str | None = wire(Str, means=M.path)
    cpu_bind_type: int = wire(U16)
    cpus_per_task: int = wire(U16)
    restart_cnt: int = wire(U16)
    job_core_spec: int = wire(U16)
    num_cpu_groups: int = wire(U32)
    cpus_per_node: list[int] | None = wire(When("num_cpu_groups", Array(U16)))
    cpu_count_reps: list[int] | None = wire(When("num_cpu_groups", Array(U32)))
    alias_list: str | None = gated(Str, until=V.v24_11, means=M.address)
    cpu_bind: str | None = wire(Str, means=M.plain)
    nodes: str | None = wire(Str, means=M.hosts)
    script: str | None = wire(Str, secret=True)
    work_dir: str | None = wire(Str, means=M.path)
    std_err: str | None = wire(Str, means=M.path)
    std_in: str | None = wire(Str, means=M.path)
    std_out: str | None = wire(Str, means=M.path)
    argc: int = wire(U32)
    argv: list[str | None] = wire(Array(Str), means=M.free_text)
    spank_job_env: list[str | None] = wire(Array(Str), secret=True)
    envc: int = wire(U32)
    environment: list[str | None] = wire(Array(Str), secret=True)
    job_mem: int = wire(U64)
    cred_version: int = wire(U16)
    cred: JobCredential = wire(VERSIONED_CREDENTIAL)
    select_jobinfo: SelectJobinfo | None = gated(SelectJobinfo, until=V.v23_02)
    account: str | None = wire(Str, means=M.account)
    qos: str | None = wire(Str, means=M.qos)
    resv_name: str | None = wire(Str, means=M.name)
    profile: int = wire(U32)
    tres_bind: str | None = wire(Str, means=M.free_text)
    tres_freq: str | None = wire(Str, means=M.free_text)
    tres_per_task: str | None = gated(Str, since=V.v25_05, means=M.tres_names)
    cpu_freq_min: int | None = gated(U32, since=V.v24_11)
    cpu_freq_max: int | None = gated(U32, since=V.v24_11)
    cpu_freq_gov: int | None = gated(U32, since=V.v24_11)
    oom_kill_step: bool | None = gated(Bool, since=V.v24_11)


@record
class NodeTasks:
    """The tasks that one node of a step starts."""

    tasks_to_launch: int = wire(U16)
    global_task_ids: list[int] = wire(Array(U32))


@record
class JobOption:
    """An option of a SPANK plugin, from srun's command line. job_option_info_pack."""

    type: int = wire(U32)
    option: str | None = wire(Str, means=M.name)
    optarg: str | None = wire(Str, means=M.free_text)


@message("REQUEST_LAUNCH_TASKS", since=V.v22_05)
class RequestLaunchTasks:
    """srun starts a step's tasks on its nodes. _pack_launch_tasks_request_msg.

    The `het_job_` numbers are NO_VAL in an ordinary job. Memory is in MiB. `job_ptr` and what
    follows are for a step manager.
    """

    step_id: StepId = wire(StepId)
    uid: int | None = gated(U32, until=V.v23_11, means=M.uid)
    gid: int | None = gated(U32, until=V.v23_11, means=M.gid)
    user_name: str | None = gated(Str, until=V.v23_11, means=M.user)
    gids: list[int] = wire(Array(U32), means=M.gid)
    het_job_node_offset: int = wire(U32)
    het_job_id: int = wire(U32, means=M.job_group)
    het_job_nnodes: int = wire(U32)
    het_job_tids: list[list[int]] | None = wire(
        When("het_job_nnodes", Array(Array(U32), count="het_job_nnodes"), unless=(NO_VAL,))
    )
    het_job_ntasks: int = wire(U32)
    het_job_tid_offsets: list[int] | None = wire(
        When("het_job_ntasks", Array(U32, count="het_job_ntasks"), unless=(NO_VAL,))
    )
    het_job_offset: int = wire(U32)
    het_job_step_cnt: int = wire(U32)
    het_job_step_task_cnts: list[int] | None = gated(
        When("het_job_offset", When("het_job_step_cnt", Array(U32)), unless=(NO_VAL, INFINITE)),
        since=V.v25_05,
    )
    het_job_task_offset: int = wire(U32)
    het_job_node_list: str | None = wire(Str, means=M.hosts)
    mpi_plugin_id: int = wire(U32)
    ntasks: int = wire(U32)
    ntasks_per_board: int = wire(U16)
    ntasks_per_core: int = wire(U16)
    ntasks_per_tres: int = wire(U16)
    ntasks_per_socket: int = wire(U16)
    job_mem_lim: int = wire(U64)
    step_mem_lim: int = wire(U64)
    nnodes: int = wire(U32)
    cpus_per_task: int = wire(U16)
    cpt_compact_array: list[int] | None = gated(Array(U16), since=V.v23_11)
    cpt_compact_reps: list[int] | None = gated(Array(U32), since=V.v23_11)
    tres_per_task: str | None = wire(Str, means=M.tres_names)
    threads_per_core: int = wire(U16)
    task_dist: int = wire(U32)
    node_cpus: int = wire(U16)
    job_core_spec: int = wire(U16)
    accel_bind_type: int = wire(U16)
    cred_version: int = wire(U16)
    cred: JobCredential = wire(VERSIONED_CREDENTIAL)
    node_tasks: list[NodeTasks] = wire(Array(NodeTasks, count="nnodes"))
    resp_port: list[int] = wire(_PORTS)
    orig_addr: Address = wire(Address)
    env: list[str | None] = wire(Array(Str), secret=True)
    spank_job_env: list[str | None] = wire(Array(Str), secret=True)
    container: str | None = wire(Str, means=M.path)
    cwd: str | None = wire(Str, means=M.path)
    cpu_bind_type: int = wire(U16)
    cpu_bind: str | None = wire(Str, means=M.plain)
    mem_bind_type: int = wire(U16)
    mem_bind: str | None = wire(Str, means=M.plain)
    argv: list[str | None] = wire(Array(Str), means=M.free_text)
    flags: int = wire(U32, means=_LAUNCH_FLAGS)
    ofname: str | None = wire(Str, means=M.path)
    efname: str | None = wire(Str, means=M.path)
    ifname: str | None = wire(Str, means=M.path)
    io_port: list[int] = wire(_PORTS)
    alloc_tls_cert: str | None = gated(Str, since=V.v25_05, means=M.opaque)
    profile: int = wire(U32)
    task_prolog: str | None = wire(Str, means=M.path)
    task_epilog: str | None = wire(Str, means=M.path)
    slurmd_debug: int = wire(U16)
    switch_step: SwitchStepinfo | None = gated(
        UnlessNext(_OPTIONS_TAG, SwitchStepinfo), before={V.v23_11: SwitchStepinfo}, until=V.v24_11
    )
    _options_tag = filler(_OPTIONS_TAG)
    options: list[JobOption] = wire(Array(JobOption))
    alias_list: str | None = gated(Str, until=V.v25_05, means=M.address)
    complete_nodelist: str | None = wire(Str, means=M.hosts)
    open_mode: int = wire(U8)
    acctg_freq: str | None = wire(Str, means=M.plain)
    cpu_freq_min: int = wire(U32)
    cpu_freq_max: int = wire(U32)
    cpu_freq_gov: int = wire(U32)
    select_jobinfo: SelectJobinfo | None = gated(SelectJobinfo, until=V.v23_02)
    tres_bind: str | None = wire(Str, means=M.free_text)
    tres_freq: str | None = wire(Str, means=M.free_text)
    x11: int = wire(U16)
    x11_alloc_host: str | None = wire(Str, means=M.hosts)
    x11_alloc_port: int = wire(U16)
    x11_magic_cookie: str | None = wire(Str, secret=True)
    x11_target: str | None = wire(Str, means=M.free_text)
    x11_target_port: int = wire(U16)
    stepmgr: str | None = gated(Str, since=V.v24_05, means=M.hosts)
    oom_kill_step: bool | None = gated(Bool, since=V.v24_11)
    job_ptr: JobRecord | None = gated(Maybe(JobRecord), since=V.v24_05)
    job_node_array: list[NodeRecord] | None = gated(
        When("job_ptr", List(NodeRecord)), since=V.v24_05
    )
    part_ptr: PartRecord | None = gated(When("job_ptr", PartRecord), since=V.v24_05)


@message("RESPONSE_LAUNCH_TASKS", since=V.v22_05)
class ResponseLaunchTasks:
    """A slurmstepd tells srun that its tasks have started. _pack_launch_tasks_response_msg."""

    step_id: StepId = wire(StepId)
    return_code: int = wire(U32, means=M.return_code)
    node_name: str | None = wire(Str, means=M.hosts)
    count_of_pids: int = wire(U32)
    local_pids: list[int] = wire(Array(U32))
    task_ids: list[int] = wire(Array(U32))


@record
class _PortsAndCredential:
    resp_port: list[int] = wire(_PORTS)
    io_port: list[int] = wire(_PORTS)
    cred: JobCredential = wire(JobCredential)


@message("REQUEST_REATTACH_TASKS", since=V.v22_05)
class RequestReattachTasks:
    """sattach joins a running step's input and output. _pack_reattach_tasks_request_msg.

    23.11.5 replaced `cred` by `io_key` with no new protocol version, so 23.11 has either.
    """

    tls_cert: str | None = gated(Str, since=V.v25_05, means=M.opaque)
    step_id: StepId = wire(StepId)
    io_key: str | None = gated(
        Str,
        since=V.v23_11,
        before={V.v24_05: UnlessRestIs(_PortsAndCredential, Str, stand_in="cred")},
        secret=True,
    )
    resp_port: list[int] = wire(_PORTS)
    io_port: list[int] = wire(_PORTS)
    cred: JobCredential | None = gated(
        When("io_key", IfItFits(JobCredential), among=(0,)),
        until=V.v24_05,
        before={V.v23_11: JobCredential},
    )


@message("RESPONSE_REATTACH_TASKS", since=V.v22_05)
class ResponseReattachTasks:
    """A node's tasks, for sattach. _pack_reattach_tasks_response_msg."""

    node_name: str | None = wire(Str, means=M.hosts)
    return_code: int = wire(U32, means=M.return_code)
    ntasks: int = wire(U32)
    gtids: list[int] = wire(Array(U32))
    local_pids: list[int] = wire(Array(U32))
    executable_names: list[str | None] = wire(Array(Str, count="ntasks"), means=M.path)
