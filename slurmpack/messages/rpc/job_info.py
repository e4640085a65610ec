"""The jobs in slurmctld's queue, as squeue and `scontrol show job` ask for them."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.messages.rpc._flags import SHOW_FLAGS
from slurmpack.messages.rpc.job_details import MULTI_CORE_DATA, MultiCoreData
from slurmpack.messages.rpc.job_resources import JOB_RESOURCES, JobResources
from slurmpack.messages.rpc.plugin_data import SelectJobinfo
from slurmpack.messages.states import JOB_REASON, JOB_STATE
from slurmpack.wire import (
    U8,
    U16,
    U32,
    U64,
    Array,
    Bitmap,
    Bool,
    Double,
    HexBitmap,
    List,
    M,
    StepId,
    Str,
    Time,
    V,
    When,
    filler,
    formerly,
    gated,
    record,
    wire,
)


@message("REQUEST_JOB_INFO", since=V.v22_05)
class RequestJobInfo:
    """Asks for every job, unless none changed after `last_update`. _pack_job_info_request_msg."""

    last_update: int = wire(Time)
    show_flags: int = wire(U16, means=SHOW_FLAGS)
    job_ids: list[int] | None = wire(List(U32), means=M.job_id)


@record
class _OneJobQuery:
    """_pack_job_ready_msg."""

    _job_id = formerly("step_id.job_id", U32, until=V.v25_11)
    step_id: StepId = wire(StepId, since=V.v25_11)
    show_flags: int = wire(U16, means=SHOW_FLAGS)


@message("REQUEST_JOB_INFO_SINGLE", since=V.v22_05)
class RequestJobInfoSingle(_OneJobQuery):
    """Asks for one job, or for all of an array or a heterogeneous job."""


@message("REQUEST_BATCH_SCRIPT", since=V.v22_05)
class RequestBatchScript(_OneJobQuery):
    """Asks for a job's script, for `scontrol write batch_script`."""


@message("RESPONSE_BATCH_SCRIPT", since=V.v22_05)
class ResponseBatchScript:
    """A job's script. _pack_job_script_msg."""

    script: str | None = wire(Str, secret=True)


@message("REQUEST_JOB_USER_INFO", since=V.v22_05)
class RequestJobUserInfo:
    """Asks for one user's jobs. _pack_job_user_msg."""

    user_id: int = wire(U32, means=M.uid)
    show_flags: int = wire(U16, means=SHOW_FLAGS)


@record
class JobInfo:
    """One job as squeue sees it. pack_job.

    `array_task_str` is a hexadecimal mask of the tasks that have no record of their own yet.
    `nice` has 2**31 added, limits are in minutes, and memory is in MiB: the top bit of
    `pn_min_memory` means "for each CPU". `job_resrcs` is sent only for the show flag DETAIL.
    A job without details sends `default_nice` in place of them.
    """

    step_id: StepId = wire(StepId, since=V.v25_11)
    account: str | None = wire(Str, since=V.v24_11, means=M.account)
    admin_comment: str | None = wire(Str, since=V.v24_11, means=M.free_text)
    alloc_node: str | None = wire(Str, since=V.v24_11, means=M.hosts)
    alloc_sid: int = wire(U32, since=V.v24_11)
    array_job_id: int = wire(U32, since=V.v24_11, means=M.job_group)
    array_task_id: int = wire(U32, since=V.v24_11)
    assoc_id: int = wire(U32, since=V.v24_11)
    batch_features: str | None = wire(Str, since=V.v24_11, means=M.free_text)
    batch_flag: int = wire(U16, since=V.v24_11)
    batch_host: str | None = wire(Str, since=V.v24_11, means=M.hosts)
    bitflags: int = wire(U64, since=V.v24_11)
    burst_buffer: str | None = wire(Str, since=V.v24_11, means=M.free_text)
    burst_buffer_state: str | None = wire(Str, since=V.v24_11, means=M.free_text)
    billable_tres: float = wire(Double, since=V.v24_11)
    comment: str | None = wire(Str, since=V.v24_11, means=M.free_text)
    container: str | None = wire(Str, since=V.v24_11, means=M.path)
    container_id: str | None = gated(Str, since=V.v24_11, means=M.name)
    container_type: str | None = gated(Str, since=V.v26_05, means=M.name)
    cpus_per_tres: str | None = wire(Str, since=V.v24_11, means=M.tres_names)
    deadline: int = wire(Time, since=V.v24_11)
    delay_boot: int = wire(U32, since=V.v24_11)
    derived_ec: int = wire(U32, since=V.v24_11, means=M.wait_status)
    exit_code: int = wire(U32, since=V.v24_11, means=M.wait_status)
    extra: str | None = gated(Str, since=V.v24_11, means=M.free_text)
    failed_node: str | None = gated(Str, since=V.v24_11, means=M.hosts)
    has_fed_details: bool | None = gated(Bool, since=V.v24_11)
    fed_origin_str: str | None = wire(When("has_fed_details", Str), since=V.v24_11, means=M.cluster)
    fed_siblings_active: int | None = wire(When("has_fed_details", U64), since=V.v24_11)
    fed_siblings_active_str: str | None = wire(
        When("has_fed_details", Str), since=V.v24_11, means=M.cluster
    )
    fed_siblings_viable: int | None = wire(When("has_fed_details", U64), since=V.v24_11)
    fed_siblings_viable_str: str | None = wire(
        When("has_fed_details", Str), since=V.v24_11, means=M.cluster
    )
    gres_total: str | None = wire(Str, since=V.v24_11, means=M.tres_names)
    group_id: int = wire(U32, since=V.v24_11, means=M.gid)
    het_job_id: int = wire(U32, since=V.v24_11, means=M.job_group)
    het_job_id_set: str | None = wire(Str, since=V.v24_11, means=M.plain)
    het_job_offset: int = wire(U32, since=V.v24_11)
    _job_id = formerly("step_id.job_id", U32, since=V.v24_11, until=V.v25_11)
    job_state: int = wire(U32, since=V.v24_11, means=JOB_STATE)
    last_sched_eval: int = wire(Time, since=V.v24_11)
    licenses: str | None = wire(Str, since=V.v24_11, means=M.tres_names)
    licenses_allocated: str | None = gated(Str, since=V.v25_05, means=M.tres_names)
    mail_type: int = wire(U16, since=V.v24_11)
    mail_user: str | None = wire(Str, since=V.v24_11, means=M.user)
    mcs_label: str | None = wire(Str, since=V.v24_11, means=M.name)
    mem_per_tres: str | None = wire(Str, since=V.v24_11, means=M.tres_names)
    name: str | None = wire(Str, since=V.v24_11, means=M.name)
    network: str | None = wire(Str, since=V.v24_11, means=M.free_text)
    preempt_time: int = wire(Time, since=V.v24_11)
    pre_sus_time: int = wire(Time, since=V.v24_11)
    priority: int = wire(U32, since=V.v24_11)
    profile: int = wire(U32, since=V.v24_11)
    reboot: int = wire(U8, since=V.v24_11)
    req_switch: int = wire(U32, since=V.v24_11)
    resize_time: int = wire(Time, since=V.v24_11)
    restart_cnt: int = wire(U16, since=V.v24_11)
    resv_name: str | None = wire(Str, since=V.v24_11, means=M.name)
    resv_ports: str | None = gated(Str, since=V.v24_11, means=M.plain)
    selinux_context: str | None = wire(Str, since=V.v24_11, means=M.free_text)
    site_factor: int = wire(U32, since=V.v24_11)
    start_protocol_ver: int = wire(U16, since=V.v24_11)
    state_desc: str | None = wire(Str, since=V.v24_11, means=M.free_text)
    state_reason: int = wire(U32, since=V.v24_11, means=JOB_REASON)
    suspend_time: int = wire(Time, since=V.v24_11)
    system_comment: str | None = wire(Str, since=V.v24_11, means=M.free_text)
    time_min: int = wire(U32, since=V.v24_11)
    tres_bind: str | None = wire(Str, since=V.v24_11, means=M.free_text)
    tres_alloc_str: str | None = wire(Str, since=V.v24_11, means=M.tres_names)
    tres_req_str: str | None = wire(Str, since=V.v24_11, means=M.tres_names)
    tres_freq: str | None = wire(Str, since=V.v24_11, means=M.free_text)
    tres_per_job: str | None = wire(Str, since=V.v24_11, means=M.tres_names)
    tres_per_node: str | None = wire(Str, since=V.v24_11, means=M.tres_names)
    tres_per_socket: str | None = wire(Str, since=V.v24_11, means=M.tres_names)
    tres_per_task: str | None = wire(Str, since=V.v24_11, means=M.tres_names)
    user_id: int = wire(U32, since=V.v24_11, means=M.uid)
    user_name: str | None = wire(Str, since=V.v24_11, means=M.user)
    wait4switch: int = wire(U32, since=V.v24_11)
    wckey: str | None = wire(Str, since=V.v24_11, means=M.wckey)
    array_task_str: str | None = wire(Str, since=V.v24_11, means=M.plain)
    array_max_tasks: int = wire(U32, since=V.v24_11)
    time_limit: int = wire(U32, since=V.v24_11)
    start_time: int = wire(Time, since=V.v24_11)
    end_time: int = wire(Time, since=V.v24_11)
    priority_array: list[int] | None = gated(Array(U32), since=V.v24_11)
    priority_array_names: str | None = gated(Str, since=V.v24_11, means=M.partition)
    cluster: str | None = wire(Str, since=V.v24_11, means=M.cluster)
    nodes: str | None = wire(Str, since=V.v24_11, means=M.hosts)
    sched_nodes: str | None = wire(Str, since=V.v24_11, means=M.hosts)
    partition: str | None = wire(Str, since=V.v24_11, means=M.partition)
    qos: str | None = wire(Str, since=V.v24_11, means=M.qos)
    preemptable_time: int = wire(Time, since=V.v24_11)
    job_resrcs: JobResources | None = wire(JOB_RESOURCES, since=V.v24_11)
    gres_detail_str: list[str | None] = wire(Array(Str), since=V.v24_11, means=M.tres_names)
    node_inx: Bitmap | None = wire(HexBitmap, since=V.v24_11)
    has_details: bool | None = gated(Bool, since=V.v24_11)
    accrue_time: int | None = wire(When("has_details", Time), since=V.v24_11)
    eligible_time: int | None = wire(When("has_details", Time), since=V.v24_11)
    cluster_features: str | None = wire(When("has_details", Str), since=V.v24_11, means=M.free_text)
    cpu_freq_gov: int | None = wire(When("has_details", U32), since=V.v24_11)
    cpu_freq_max: int | None = wire(When("has_details", U32), since=V.v24_11)
    cpu_freq_min: int | None = wire(When("has_details", U32), since=V.v24_11)
    dependency: str | None = wire(When("has_details", Str), since=V.v24_11, means=M.plain)
    job_size_str: Bitmap | None = gated(When("has_details", HexBitmap), since=V.v24_11)
    nice: int | None = wire(When("has_details", U32), since=V.v24_11)
    ntasks_per_node: int | None = wire(When("has_details", U16), since=V.v24_11)
    ntasks_per_tres: int | None = wire(When("has_details", U16), since=V.v24_11)
    requeue: int | None = wire(When("has_details", U16), since=V.v24_11)
    segment_size: int | None = gated(When("has_details", U16), since=V.v25_05)
    submit_time: int | None = wire(When("has_details", Time), since=V.v24_11)
    work_dir: str | None = wire(When("has_details", Str), since=V.v24_11, means=M.path)
    features: str | None = wire(When("has_details", Str), since=V.v24_11, means=M.free_text)
    prefer: str | None = wire(When("has_details", Str), since=V.v24_11, means=M.free_text)
    command: str | None = wire(When("has_details", Str), since=V.v24_11, means=M.free_text)
    submit_line: str | None = gated(When("has_details", Str), since=V.v25_11, means=M.free_text)
    num_cpus: int = wire(U32, since=V.v24_11)
    max_cpus: int | None = wire(When("has_details", U32), since=V.v24_11)
    num_nodes: int = wire(U32, since=V.v24_11)
    default_nice: int | None = gated(When("has_details", U32, among=(0,)), since=V.v24_11)
    max_nodes: int | None = wire(When("has_details", U32), since=V.v24_11)
    num_tasks: int | None = wire(When("has_details", U32), since=V.v24_11)
    exclusive: int | None = gated(When("has_details", U16), since=V.v26_05)
    shared: int | None = wire(When("has_details", U16), since=V.v24_11)
    oversubscribe: int | None = gated(When("has_details", U16), since=V.v26_05)
    cronspec: str | None = wire(When("has_details", Str), since=V.v24_11, means=M.free_text)
    mem_update_delay: int | None = gated(When("has_details", U16), since=V.v26_05)
    mem_update_margin: int | None = gated(When("has_details", U16), since=V.v26_05)
    contiguous: int = wire(U16, since=V.v24_11)
    core_spec: int = wire(U16, since=V.v24_11)
    cpus_per_task: int = wire(U16, since=V.v24_11)
    pn_min_cpus: int = wire(U16, since=V.v24_11)
    pn_min_memory: int = wire(U64, since=V.v24_11)
    pn_min_tmp_disk: int = wire(U32, since=V.v24_11)
    oom_kill_step: int | None = gated(U16, since=V.v24_11)
    req_nodes: str | None = wire(Str, since=V.v24_11, means=M.hosts)
    req_node_inx: Bitmap | None = wire(HexBitmap, since=V.v24_11)
    exc_nodes: str | None = wire(Str, since=V.v24_11, means=M.hosts)
    exc_node_inx: Bitmap | None = wire(HexBitmap, since=V.v24_11)
    std_err: str | None = wire(Str, since=V.v24_11, means=M.path)
    std_in: str | None = wire(Str, since=V.v24_11, means=M.path)
    std_out: str | None = wire(Str, since=V.v24_11, means=M.path)
    mc_ptr: MultiCoreData | None = wire(MULTI_CORE_DATA, since=V.v24_11)

    # The order before 24.11.
    _array_job_id = formerly("array_job_id", U32, until=V.v24_11)
    _array_task_id = formerly("array_task_id", U32, until=V.v24_11)
    _array_task_str = formerly("array_task_str", Str, until=V.v24_11)
    _array_max_tasks = formerly("array_max_tasks", U32, until=V.v24_11)
    _assoc_id = formerly("assoc_id", U32, until=V.v24_11)
    _container = formerly("container", Str, until=V.v24_11)
    _container_id = formerly("container_id", Str, since=V.v23_02, until=V.v24_11)
    _delay_boot = formerly("delay_boot", U32, until=V.v24_11)
    _failed_node = formerly("failed_node", Str, since=V.v23_02, until=V.v24_11)
    _job_id_moved = formerly("step_id.job_id", U32, until=V.v24_11)
    _user_id = formerly("user_id", U32, until=V.v24_11)
    _group_id = formerly("group_id", U32, until=V.v24_11)
    _het_job_id = formerly("het_job_id", U32, until=V.v24_11)
    _het_job_id_set = formerly("het_job_id_set", Str, until=V.v24_11)
    _het_job_offset = formerly("het_job_offset", U32, until=V.v24_11)
    _profile = formerly("profile", U32, until=V.v24_11)
    _job_state = formerly("job_state", U32, until=V.v24_11)
    _batch_flag = formerly("batch_flag", U16, until=V.v24_11)
    _state_reason = formerly("state_reason", U32, until=V.v24_11, before={V.v23_02: U16})
    power_flags: int | None = gated(U8, until=V.v24_05)
    _no_power_flags = filler(bytes.fromhex("00"), since=V.v24_05, until=V.v24_11)
    _reboot = formerly("reboot", U8, until=V.v24_11)
    _restart_cnt = formerly("restart_cnt", U16, until=V.v24_11)
    show_flags: int | None = gated(U16, until=V.v24_11, means=SHOW_FLAGS)
    _deadline = formerly("deadline", Time, until=V.v24_11)
    _alloc_sid = formerly("alloc_sid", U32, until=V.v24_11)
    _time_limit = formerly("time_limit", U32, until=V.v24_11)
    _time_min = formerly("time_min", U32, until=V.v24_11)
    _nice = formerly("nice", U32, until=V.v24_11)
    _submit_time = formerly("submit_time", Time, until=V.v24_11)
    _eligible_time = formerly("eligible_time", Time, until=V.v24_11)
    _accrue_time = formerly("accrue_time", Time, until=V.v24_11)
    _start_time = formerly("start_time", Time, until=V.v24_11)
    _end_time = formerly("end_time", Time, until=V.v24_11)
    _suspend_time = formerly("suspend_time", Time, until=V.v24_11)
    _pre_sus_time = formerly("pre_sus_time", Time, until=V.v24_11)
    _resize_time = formerly("resize_time", Time, until=V.v24_11)
    _last_sched_eval = formerly("last_sched_eval", Time, until=V.v24_11)
    _preempt_time = formerly("preempt_time", Time, until=V.v24_11)
    _priority = formerly("priority", U32, until=V.v24_11)
    _priority_array = formerly("priority_array", Array(U32), since=V.v24_05, until=V.v24_11)
    _priority_array_names = formerly("priority_array_names", Str, since=V.v24_05, until=V.v24_11)
    _billable_tres = formerly("billable_tres", Double, until=V.v24_11)
    _cluster = formerly("cluster", Str, until=V.v24_11)
    _nodes = formerly("nodes", Str, until=V.v24_11)
    _sched_nodes = formerly("sched_nodes", Str, until=V.v24_11)
    _partition = formerly("partition", Str, until=V.v24_11)
    _account = formerly("account", Str, until=V.v24_11)
    _admin_comment = formerly("admin_comment", Str, until=V.v24_11)
    _site_factor = formerly("site_factor", U32, until=V.v24_11)
    _network = formerly("network", Str, until=V.v24_11)
    _comment = formerly("comment", Str, until=V.v24_11)
    _extra = formerly("extra", Str, since=V.v23_02, until=V.v24_11)
    container_repeated: str | None = gated(Str, until=V.v24_11, means=M.path)
    _batch_features = formerly("batch_features", Str, until=V.v24_11)
    _batch_host = formerly("batch_host", Str, until=V.v24_11)
    _burst_buffer = formerly("burst_buffer", Str, until=V.v24_11)
    _burst_buffer_state = formerly("burst_buffer_state", Str, until=V.v24_11)
    _system_comment = formerly("system_comment", Str, until=V.v24_11)
    _qos = formerly("qos", Str, until=V.v24_11)
    _preemptable_time = formerly("preemptable_time", Time, until=V.v24_11)
    _licenses = formerly("licenses", Str, until=V.v24_11)
    _state_desc = formerly("state_desc", Str, until=V.v24_11)
    _resv_name = formerly("resv_name", Str, until=V.v24_11)
    _resv_ports = formerly("resv_ports", Str, since=V.v24_05, until=V.v24_11)
    _mcs_label = formerly("mcs_label", Str, until=V.v24_11)
    _exit_code = formerly("exit_code", U32, until=V.v24_11)
    _derived_ec = formerly("derived_ec", U32, until=V.v24_11)
    _gres_total = formerly("gres_total", Str, until=V.v24_11)
    _job_resrcs = formerly("job_resrcs", JOB_RESOURCES, until=V.v24_11)
    _gres_detail_str = formerly("gres_detail_str", Array(Str), until=V.v24_11)
    _name = formerly("name", Str, until=V.v24_11)
    _user_name = formerly("user_name", Str, until=V.v24_11)
    _wckey = formerly("wckey", Str, until=V.v24_11)
    _req_switch = formerly("req_switch", U32, until=V.v24_11)
    _wait4switch = formerly("wait4switch", U32, until=V.v24_11)
    _alloc_node = formerly("alloc_node", Str, until=V.v24_11)
    _node_inx = formerly("node_inx", HexBitmap, until=V.v24_11)
    select_jobinfo: SelectJobinfo | None = gated(SelectJobinfo, until=V.v23_02)
    _features = formerly("features", Str, until=V.v24_11)
    _prefer = formerly("prefer", Str, until=V.v24_11)
    _cluster_features = formerly("cluster_features", Str, until=V.v24_11)
    _work_dir = formerly("work_dir", Str, until=V.v24_11)
    _dependency = formerly("dependency", Str, until=V.v24_11)
    _command = formerly("command", Str, until=V.v24_11)
    _num_cpus = formerly("num_cpus", U32, until=V.v24_11)
    _max_cpus = formerly("max_cpus", U32, until=V.v24_11)
    _num_nodes = formerly("num_nodes", U32, until=V.v24_11)
    _max_nodes = formerly("max_nodes", U32, until=V.v24_11)
    _job_size_str = formerly("job_size_str", HexBitmap, since=V.v23_02, until=V.v24_11)
    _requeue = formerly("requeue", U16, until=V.v24_11)
    _ntasks_per_node = formerly("ntasks_per_node", U16, until=V.v24_11)
    _ntasks_per_tres = formerly("ntasks_per_tres", U16, until=V.v24_11)
    _num_tasks = formerly("num_tasks", U32, until=V.v24_11)
    _shared = formerly("shared", U16, until=V.v24_11)
    _cpu_freq_min = formerly("cpu_freq_min", U32, until=V.v24_11)
    _cpu_freq_max = formerly("cpu_freq_max", U32, until=V.v24_11)
    _cpu_freq_gov = formerly("cpu_freq_gov", U32, until=V.v24_11)
    _cronspec = formerly("cronspec", Str, until=V.v24_11)
    _contiguous = formerly("contiguous", U16, until=V.v24_11)
    _core_spec = formerly("core_spec", U16, until=V.v24_11)
    _cpus_per_task = formerly("cpus_per_task", U16, until=V.v24_11)
    _pn_min_cpus = formerly("pn_min_cpus", U16, until=V.v24_11)
    _pn_min_memory = formerly("pn_min_memory", U64, until=V.v24_11)
    _pn_min_tmp_disk = formerly("pn_min_tmp_disk", U32, until=V.v24_11)
    _req_nodes = formerly("req_nodes", Str, until=V.v24_11)
    _req_node_inx = formerly("req_node_inx", HexBitmap, until=V.v24_11)
    _exc_nodes = formerly("exc_nodes", Str, until=V.v24_11)
    _exc_node_inx = formerly("exc_node_inx", HexBitmap, until=V.v24_11)
    _std_err = formerly("std_err", Str, until=V.v24_11)
    _std_in = formerly("std_in", Str, until=V.v24_11)
    _std_out = formerly("std_out", Str, until=V.v24_11)
    _mc_ptr = formerly("mc_ptr", MULTI_CORE_DATA, until=V.v24_11)
    _bitflags = formerly("bitflags", U64, until=V.v24_11)
    _tres_alloc_str = formerly("tres_alloc_str", Str, until=V.v24_11)
    _tres_req_str = formerly("tres_req_str", Str, until=V.v24_11)
    _start_protocol_ver = formerly("start_protocol_ver", U16, until=V.v24_11)
    _fed_origin_str = formerly("fed_origin_str", Str, until=V.v24_11)
    _fed_siblings_active = formerly("fed_siblings_active", U64, until=V.v24_11)
    _fed_siblings_active_str = formerly("fed_siblings_active_str", Str, until=V.v24_11)
    _fed_siblings_viable = formerly("fed_siblings_viable", U64, until=V.v24_11)
    _fed_siblings_viable_str = formerly("fed_siblings_viable_str", Str, until=V.v24_11)
    _cpus_per_tres = formerly("cpus_per_tres", Str, until=V.v24_11)
    _mem_per_tres = formerly("mem_per_tres", Str, until=V.v24_11)
    _tres_bind = formerly("tres_bind", Str, until=V.v24_11)
    _tres_freq = formerly("tres_freq", Str, until=V.v24_11)
    _tres_per_job = formerly("tres_per_job", Str, until=V.v24_11)
    _tres_per_node = formerly("tres_per_node", Str, until=V.v24_11)
    _tres_per_socket = formerly("tres_per_socket", Str, until=V.v24_11)
    _tres_per_task = formerly("tres_per_task", Str, until=V.v24_11)
    _mail_type = formerly("mail_type", U16, until=V.v24_11)
    _mail_user = formerly("mail_user", Str, until=V.v24_11)
    _selinux_context = formerly("selinux_context", Str, until=V.v24_11)

    @property
    def job_id(self) -> int:
        return self.step_id.job_id


@message("RESPONSE_JOB_INFO", since=V.v22_05)
class ResponseJobInfo:
    """The jobs that were asked for. pack_all_jobs, pack_spec_jobs and pack_one_job."""

    record_count: int = wire(U32)
    last_update: int = wire(Time)
    last_backfill: int = wire(Time)
    job_array: list[JobInfo] = wire(Array(JobInfo, count="record_count"))


@record
class JobStateQuery:
    """A job, or one task or component of it."""

    job_id: int = wire(U32, means=M.job_id)
    array_task_id: int = wire(U32)
    het_job_offset: int = wire(U32)


@message("REQUEST_JOB_STATE")
class RequestJobState:
    """Asks only for states, for `squeue --only-job-state`. _pack_job_state_request_msg."""

    job_ids: list[JobStateQuery] = wire(Array(JobStateQuery))


@record
class JobStateResponseJob:
    """The state of one job, or of the waiting tasks of an array."""

    job_id: int = wire(U32, means=M.job_id)
    array_job_id: int = wire(U32, means=M.job_group)
    array_task_id: int | None = wire(When("array_job_id", U32))
    array_task_id_bitmap: Bitmap | None = wire(When("array_job_id", HexBitmap))
    het_job_id: int | None = wire(When("array_job_id", U32, among=(0,)), means=M.job_group)
    state: int = wire(U32, means=JOB_STATE)


@message("RESPONSE_JOB_STATE")
class ResponseJobState:
    """The states that were asked for. _pack_job_state_response_msg."""

    jobs: list[JobStateResponseJob] = wire(Array(JobStateResponseJob))


@message("REQUEST_JOB_ID", since=V.v22_05)
class RequestJobId:
    """Asks slurmd which job a process belongs to. _pack_job_id_request_msg."""

    job_pid: int = wire(U32)


@message("RESPONSE_JOB_ID", since=V.v22_05)
class ResponseJobId:
    """The job that a process belongs to. _pack_job_id_response_msg."""

    _job_id = formerly("step_id.job_id", U32, until=V.v25_11)
    step_id: StepId = wire(StepId, since=V.v25_11)
    return_code: int = wire(U32, means=M.return_code)
