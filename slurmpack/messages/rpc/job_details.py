"""What a job asked for when it was submitted."""

from __future__ import annotations

from slurmpack.messages.rpc.cron import CronEntry
from slurmpack.wire import (
    U8,
    U16,
    U32,
    U64,
    Array,
    Bitmap,
    HexBitmap,
    M,
    Maybe,
    Str,
    Time,
    V,
    formerly,
    gated,
    record,
    wire,
)


@record
class MultiCoreData:
    """The sockets, cores and threads that a job asks for. pack_multi_core_data."""

    boards_per_node: int = wire(U16)
    sockets_per_board: int = wire(U16)
    sockets_per_node: int = wire(U16)
    cores_per_socket: int = wire(U16)
    threads_per_core: int = wire(U16)
    ntasks_per_board: int = wire(U16)
    ntasks_per_socket: int = wire(U16)
    ntasks_per_core: int = wire(U16)
    plane_size: int = wire(U16)


MULTI_CORE_DATA = Maybe(MultiCoreData, absent=b"\0", present=b"\xff")


@record
class DependSpec:
    """One dependency on another job. pack_dep_list."""

    array_task_id: int = wire(U32)
    depend_type: int = wire(U16)
    depend_flags: int = wire(U16)
    depend_state: int = wire(U32)
    depend_time: int = wire(U32)
    job_id: int = wire(U32)
    parsed_array_task_id: int | None = gated(U32, since=V.v25_11)
    singleton_bits: int = wire(U64)


@record
class JobDetails:
    """A job's request. _dump_job_details.

    `features_use` is 1 if `features` is in force, and 2 if `prefer` is.
    """

    accrue_time: int = wire(Time, since=V.v24_11)
    begin_time: int = wire(Time, since=V.v24_11)
    cluster_features: str | None = wire(Str, since=V.v24_11, means=M.name)
    cpu_freq_gov: int = wire(U32, since=V.v24_11)
    cpu_freq_max: int = wire(U32, since=V.v24_11)
    cpu_freq_min: int = wire(U32, since=V.v24_11)
    dependency: str | None = wire(Str, since=V.v24_11, means=M.plain)
    job_size_bitmap: Bitmap | None = gated(HexBitmap, since=V.v24_11)
    nice: int = wire(U32, since=V.v24_11)
    ntasks_per_node: int = wire(U16, since=V.v24_11)
    ntasks_per_tres: int | None = gated(U16, since=V.v24_11)
    requeue: int = wire(U16, since=V.v24_11)
    segment_size: int | None = gated(U16, since=V.v25_05)
    submit_time: int = wire(Time, since=V.v24_11)
    work_dir: str | None = wire(Str, since=V.v24_11, means=M.path)
    min_cpus: int | None = gated(U32, since=V.v26_05)
    orig_min_cpus: int = wire(U32, since=V.v24_11)
    max_cpus: int | None = gated(U32, since=V.v26_05)
    orig_max_cpus: int = wire(U32, since=V.v24_11)
    min_nodes: int = wire(U32, since=V.v24_11)
    max_nodes: int = wire(U32, since=V.v24_11)
    num_tasks: int = wire(U32, since=V.v24_11)
    acctg_freq: str | None = wire(Str, since=V.v24_11, means=M.plain)
    contiguous: int = wire(U16, since=V.v24_11)
    core_spec: int = wire(U16, since=V.v24_11)
    cpus_per_task: int | None = gated(U16, since=V.v26_05)
    orig_cpus_per_task: int = wire(U16, since=V.v24_11)
    task_dist: int = wire(U32, since=V.v24_11)
    share_res: int = wire(U8, since=V.v24_11)
    whole_node: int = wire(U8, since=V.v24_11)
    cpu_bind: str | None = wire(Str, since=V.v24_11, means=M.plain)
    cpu_bind_type: int = wire(U16, since=V.v24_11)
    mem_bind: str | None = wire(Str, since=V.v24_11, means=M.plain)
    mem_bind_type: int = wire(U16, since=V.v24_11)
    mem_update_delay: int | None = gated(U16, since=V.v26_05)
    mem_update_margin: int | None = gated(U16, since=V.v26_05)
    open_mode: int = wire(U8, since=V.v24_11)
    overcommit: int = wire(U8, since=V.v24_11)
    prolog_running: int = wire(U8, since=V.v24_11)
    pn_min_cpus: int | None = gated(U32, since=V.v26_05)
    orig_pn_min_cpus: int = wire(U32, since=V.v24_11)
    pn_min_memory: int | None = gated(U64, since=V.v26_05)
    pn_min_memory_pre_resize: int | None = gated(U64, since=V.v26_05)
    orig_pn_min_memory: int = wire(U64, since=V.v24_11)
    oom_kill_step: int | None = gated(U16, since=V.v24_11)
    pn_min_tmp_disk: int = wire(U32, since=V.v24_11)
    req_nodes: str | None = wire(Str, since=V.v24_11, means=M.hosts)
    resv_req: str | None = gated(Str, since=V.v25_05, means=M.name)
    exc_nodes: str | None = wire(Str, since=V.v24_11, means=M.hosts)
    features: str | None = wire(Str, since=V.v24_11, means=M.free_text)
    prefer: str | None = wire(Str, since=V.v24_11, means=M.free_text)
    features_use: int = wire(U8, since=V.v24_11)
    depend_list: list[DependSpec] = wire(Array(DependSpec), since=V.v24_11)
    orig_dependency: str | None = wire(Str, since=V.v24_11, means=M.plain)
    std_err: str | None = wire(Str, since=V.v24_11, means=M.path)
    std_in: str | None = wire(Str, since=V.v24_11, means=M.path)
    std_out: str | None = wire(Str, since=V.v24_11, means=M.path)
    submit_line: str | None = wire(Str, since=V.v24_11, means=M.free_text)
    mc_ptr: MultiCoreData | None = wire(MULTI_CORE_DATA, since=V.v24_11)
    argv: list[str | None] = wire(Array(Str), since=V.v24_11, means=M.free_text)
    env_sup: list[str | None] = wire(Array(Str), since=V.v24_11, secret=True)
    crontab_entry: CronEntry | None = wire(Maybe(CronEntry), since=V.v24_11)
    env_hash: str | None = wire(Str, since=V.v24_11, means=M.free_text)
    script_hash: str | None = wire(Str, since=V.v24_11, means=M.free_text)
    _segment = formerly("segment_size", U16, since=V.v24_11, until=V.v25_05)
    resv_port_cnt: int | None = gated(U16, since=V.v24_11)
    qos_req: str | None = gated(Str, since=V.v24_11, means=M.qos)
    x11: int | None = gated(U16, since=V.v24_11)
    x11_magic_cookie: str | None = gated(Str, since=V.v24_11, secret=True)
    x11_target: str | None = gated(Str, since=V.v24_11, means=M.free_text)
    x11_target_port: int | None = gated(U16, since=V.v24_11)

    # The order before 24.11.
    _orig_min_cpus = formerly("orig_min_cpus", U32, until=V.v24_11)
    _orig_max_cpus = formerly("orig_max_cpus", U32, until=V.v24_11)
    _min_nodes = formerly("min_nodes", U32, until=V.v24_11)
    _max_nodes = formerly("max_nodes", U32, until=V.v24_11)
    _num_tasks = formerly("num_tasks", U32, until=V.v24_11)
    _acctg_freq = formerly("acctg_freq", Str, until=V.v24_11)
    _contiguous = formerly("contiguous", U16, until=V.v24_11)
    _core_spec = formerly("core_spec", U16, until=V.v24_11)
    _orig_cpus_per_task = formerly("orig_cpus_per_task", U16, until=V.v24_11)
    _nice = formerly("nice", U32, until=V.v24_11)
    _ntasks_per_node = formerly("ntasks_per_node", U16, until=V.v24_11)
    _requeue = formerly("requeue", U16, until=V.v24_11)
    _task_dist = formerly("task_dist", U32, until=V.v24_11)
    _share_res = formerly("share_res", U8, until=V.v24_11)
    _whole_node = formerly("whole_node", U8, until=V.v24_11)
    _cpu_bind = formerly("cpu_bind", Str, until=V.v24_11)
    _cpu_bind_type = formerly("cpu_bind_type", U16, until=V.v24_11)
    _mem_bind = formerly("mem_bind", Str, until=V.v24_11)
    _mem_bind_type = formerly("mem_bind_type", U16, until=V.v24_11)
    plane_size: int | None = gated(U16, until=V.v24_05)
    _open_mode = formerly("open_mode", U8, until=V.v24_11)
    _overcommit = formerly("overcommit", U8, until=V.v24_11)
    _prolog_running = formerly("prolog_running", U8, until=V.v24_11)
    _orig_pn_min_cpus = formerly("orig_pn_min_cpus", U32, until=V.v24_11)
    _orig_pn_min_memory = formerly("orig_pn_min_memory", U64, until=V.v24_11)
    _pn_min_tmp_disk = formerly("pn_min_tmp_disk", U32, until=V.v24_11)
    _cpu_freq_min = formerly("cpu_freq_min", U32, until=V.v24_11)
    _cpu_freq_max = formerly("cpu_freq_max", U32, until=V.v24_11)
    _cpu_freq_gov = formerly("cpu_freq_gov", U32, until=V.v24_11)
    _begin_time = formerly("begin_time", Time, until=V.v24_11)
    _accrue_time = formerly("accrue_time", Time, until=V.v24_11)
    _submit_time = formerly("submit_time", Time, until=V.v24_11)
    _req_nodes = formerly("req_nodes", Str, until=V.v24_11)
    _exc_nodes = formerly("exc_nodes", Str, until=V.v24_11)
    _features = formerly("features", Str, until=V.v24_11)
    _cluster_features = formerly("cluster_features", Str, until=V.v24_11)
    _prefer = formerly("prefer", Str, until=V.v24_11)
    _features_use = formerly("features_use", U8, until=V.v24_11)
    _job_size_bitmap = formerly("job_size_bitmap", HexBitmap, since=V.v23_02, until=V.v24_11)
    _depend_list = formerly("depend_list", Array(DependSpec), until=V.v24_11)
    _dependency = formerly("dependency", Str, until=V.v24_11)
    _orig_dependency = formerly("orig_dependency", Str, until=V.v24_11)
    _std_err = formerly("std_err", Str, until=V.v24_11)
    _std_in = formerly("std_in", Str, until=V.v24_11)
    _std_out = formerly("std_out", Str, until=V.v24_11)
    _submit_line = formerly("submit_line", Str, until=V.v24_11)
    _work_dir = formerly("work_dir", Str, until=V.v24_11)
    _mc_ptr = formerly("mc_ptr", MULTI_CORE_DATA, until=V.v24_11)
    _argv = formerly("argv", Array(Str), until=V.v24_11)
    _env_sup = formerly("env_sup", Array(Str), until=V.v24_11)
    _crontab_entry = formerly("crontab_entry", Maybe(CronEntry), until=V.v24_11)
    _env_hash = formerly("env_hash", Str, until=V.v24_11)
    _script_hash = formerly("script_hash", Str, until=V.v24_11)
    _segment_size = formerly("segment_size", U16, since=V.v24_05, until=V.v24_11)
    _resv_port_cnt = formerly("resv_port_cnt", U16, since=V.v24_05, until=V.v24_11)
