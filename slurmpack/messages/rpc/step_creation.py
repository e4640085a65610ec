"""How srun gets a step from slurmctld, or from the job's step manager."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.messages.rpc.credential import JobCredential
from slurmpack.messages.rpc.plugin_data import SelectJobinfo, SwitchStepinfo
from slurmpack.messages.rpc.step_layout import STEP_LAYOUT, StepLayout
from slurmpack.messages.states import JOB_STATE
from slurmpack.wire import (
    U8,
    U16,
    U32,
    U64,
    Array,
    Bool,
    Flags,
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
from slurmpack.wire.primitives import IfNext

_PLUGIN_ID_START = bytes(3)
"""With no switch plugin, 23.11 and 24.05 go straight on to a version, which is never 0."""
_STEP_FLAGS = Flags({
    1: "EXCLUSIVE", 2: "NO_KILL", 4: "OVERCOMMIT", 8: "WHOLE", 16: "INTERACTIVE", 32: "MEM_ZERO",
    64: "OVERLAP_FORCE", 128: "NO_SIG_FAIL", 256: "EXT_LAUNCHER", 512: "GRES_ALLOW_TASK_SHARING",
    1024: "WAIT_FOR_CHILDREN", 2048: "KILL_ON_BAD_EXIT", 4096: "ASYNC",
})  # fmt: skip


@record
class StepLaunchParams:
    """What the step manager needs to launch an asynchronous step itself. _pack_launch_params."""

    argv: list[str | None] = wire(Array(Str), means=M.free_text)
    env: list[str | None] = wire(Array(Str), secret=True)
    container: str | None = wire(Str, means=M.path)
    cwd: str | None = wire(Str, means=M.path)
    msg_timeout: int = wire(U32)
    ntasks_per_board: int = wire(U16)
    ntasks_per_core: int = wire(U16)
    ntasks_per_tres: int = wire(U16)
    ntasks_per_socket: int = wire(U16)
    buffered_stdio: bool = wire(Bool)
    labelio: bool = wire(Bool)
    output_filename: str | None = wire(Str, means=M.path)
    error_filename: str | None = wire(Str, means=M.path)
    input_filename: str | None = wire(Str, means=M.path)
    multi_prog: bool = wire(Bool)
    no_alloc: bool = wire(Bool)
    slurmd_debug: int = wire(U32)
    het_job_node_offset: int = wire(U32)
    het_job_id: int = wire(U32, means=M.job_group)
    het_job_nnodes: int = wire(U32)
    het_job_ntasks: int = wire(U32)
    het_job_step_cnt: int = wire(U32)
    het_job_offset: int = wire(U32)
    het_job_task_offset: int = wire(U32)
    het_job_node_list: str | None = wire(Str, means=M.hosts)
    parallel_debug: bool = wire(Bool)
    profile: int = wire(U32)
    task_prolog: str | None = wire(Str, means=M.path)
    task_epilog: str | None = wire(Str, means=M.path)
    cpu_bind_type: int = wire(U16)
    cpu_bind: str | None = wire(Str, means=M.plain)
    cpu_freq_min: int = wire(U32)
    cpu_freq_max: int = wire(U32)
    cpu_freq_gov: int = wire(U32)
    mem_bind_type: int = wire(U16)
    mem_bind: str | None = wire(Str, means=M.plain)
    accel_bind_type: int = wire(U16)
    max_sockets: int = wire(U16)
    max_cores: int = wire(U16)
    max_threads: int = wire(U16)
    cpus_per_task: int = wire(U16)
    cpt_compact_array: list[int] = wire(Array(U16))
    cpt_compact_reps: list[int] = wire(Array(U32))
    threads_per_core: int = wire(U16)
    task_dist: int = wire(U32)
    tree_width: int = wire(U16)
    preserve_env: bool = wire(Bool)
    mpi_plugin_name: str | None = wire(Str, means=M.plain)
    open_mode: int = wire(U8)
    acctg_freq: str | None = wire(Str, means=M.plain)
    pty: bool = wire(Bool)
    spank_job_env: list[str | None] = wire(Array(Str), secret=True)
    tres_bind: str | None = wire(Str, means=M.free_text)
    tres_freq: str | None = wire(Str, means=M.free_text)
    oom_kill_step: int = wire(U16)


@message("REQUEST_JOB_STEP_CREATE", since=V.v22_05)
class RequestJobStepCreate:
    """srun asks for a new step, whose number is still NO_VAL. pack_job_step_create_request_msg."""

    step_id: StepId = wire(StepId)
    array_task_id: int | None = gated(U32, since=V.v23_02)
    user_id: int = wire(U32, means=M.uid)
    min_nodes: int = wire(U32)
    max_nodes: int = wire(U32)
    container: str | None = wire(Str, means=M.path)
    container_id: str | None = gated(Str, since=V.v23_02, means=M.name)
    container_type: str | None = gated(Str, since=V.v26_05, means=M.name)
    cpu_count: int = wire(U32)
    cpu_freq_min: int = wire(U32)
    cpu_freq_max: int = wire(U32)
    cpu_freq_gov: int = wire(U32)
    num_tasks: int = wire(U32)
    pn_min_memory: int = wire(U64)
    time_limit: int = wire(U32)
    threads_per_core: int = wire(U16)
    ntasks_per_core: int | None = gated(U16, since=V.v23_02)
    relative: int = wire(U16)
    task_dist: int = wire(U32)
    plane_size: int = wire(U16)
    port: int = wire(U16)
    immediate: int = wire(U16)
    resv_port_cnt: int = wire(U16)
    srun_pid: int = wire(U32)
    flags: int = wire(U32, means=_STEP_FLAGS)
    host: str | None = wire(Str, means=M.hosts)
    name: str | None = wire(Str, means=M.name)
    network: str | None = wire(Str, means=M.free_text)
    node_list: str | None = wire(Str, means=M.hosts)
    exc_nodes: str | None = wire(Str, means=M.hosts)
    features: str | None = wire(Str, means=M.free_text)
    step_het_comp_cnt: int = wire(U32)
    step_het_grps: str | None = wire(Str, means=M.plain)
    cpus_per_tres: str | None = wire(Str, means=M.tres_names)
    mem_per_tres: str | None = wire(Str, means=M.tres_names)
    ntasks_per_tres: int = wire(U16)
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
    launch_params: StepLaunchParams | None = gated(Maybe(StepLaunchParams), since=V.v26_05)


@message("RESPONSE_JOB_STEP_CREATE", since=V.v22_05)
class ResponseJobStepCreate:
    """The new step, its nodes and its credential. _pack_job_step_create_response_msg."""

    def_cpu_bind_type: int = wire(U32)
    resv_ports: str | None = wire(Str, means=M.plain)
    _job = formerly("step_id.job_id", U32, since=V.v23_02, until=V.v25_11)
    _step = formerly("step_id.step_id", U32, until=V.v25_11)
    step_id: StepId = wire(StepId, since=V.v25_11)
    step_layout: StepLayout | None = wire(STEP_LAYOUT)
    stepmgr: str | None = gated(Str, since=V.v24_05, means=M.hosts)
    cred: JobCredential | None = wire(Maybe(JobCredential), before={V.v26_05: JobCredential})
    select_jobinfo: SelectJobinfo | None = gated(SelectJobinfo, until=V.v23_02)
    switch_step: SwitchStepinfo | None = gated(
        IfNext(_PLUGIN_ID_START, SwitchStepinfo), before={V.v23_11: SwitchStepinfo}, until=V.v24_11
    )
    use_protocol_ver: int | None = gated(U16, until=V.v25_11)
    state: int | None = gated(U32, since=V.v26_05, means=JOB_STATE)


@message("REQUEST_STEP_LAYOUT", since=V.v22_05)
class RequestStepLayout:
    """Asks where a step's tasks run, as sattach and sstat do. _pack_step_id_msg."""

    step_id: StepId = wire(StepId)


@message("RESPONSE_STEP_LAYOUT", since=V.v22_05)
class ResponseStepLayout:
    """Where a step's tasks run. pack_slurm_step_layout."""

    step_layout: StepLayout | None = wire(STEP_LAYOUT)


@message("REQUEST_UPDATE_JOB_STEP", since=V.v22_05)
class RequestUpdateJobStep:
    """Sets a step's time limit, in minutes. _pack_update_job_step_msg."""

    _job = formerly("step_id.job_id", U32, until=V.v25_11)
    _step = formerly("step_id.step_id", U32, until=V.v25_11)
    step_id: StepId = wire(StepId, since=V.v25_11)
    time_limit: int = wire(U32)
