"""A whole job as slurmctld holds it: in its job_state file, and for the job's step manager."""

from __future__ import annotations

from slurmpack.messages.rpc.gres_state import JOB_GRES, GresJobState
from slurmpack.messages.rpc.identity import Identity
from slurmpack.messages.rpc.job_details import JobDetails
from slurmpack.messages.rpc.job_resources import JOB_RESOURCES, JobResources
from slurmpack.messages.rpc.plugin_data import PLUGIN_DATA, PluginData, SelectJobinfo
from slurmpack.messages.rpc.step_record import StepRecord
from slurmpack.messages.states import JOB_COMPLETING, JOB_REASON, JOB_RESIZING, JOB_STATE
from slurmpack.wire import (
    NO_VAL,
    U8,
    U16,
    U32,
    U64,
    Array,
    Bitmap,
    Double,
    HexBitmap,
    List,
    M,
    Maybe,
    StepId,
    Str,
    Time,
    Until,
    V,
    When,
    formerly,
    gated,
    record,
    wire,
)


@record
class JobArrayRecs:
    """The tasks of an array that have no record of their own yet, and its totals.

    `task_id_str` is a hexadecimal mask of `task_id_size` bits.
    """

    task_id_size: int = wire(U32)
    task_id_str: str | None = wire(When("task_id_size", Str), means=M.plain)
    array_flags: int = wire(U32)
    max_run_tasks: int = wire(U32)
    tot_run_tasks: int = wire(U32)
    min_exit_code: int = wire(U32, means=M.wait_status)
    max_exit_code: int = wire(U32, means=M.wait_status)
    tot_comp_tasks: int = wire(U32)


@record
class JobFedDetails:
    """The clusters of a federation that know a job. _dump_job_fed_details."""

    cluster_lock: int = wire(U32)
    origin_str: str | None = wire(Str, means=M.cluster)
    siblings_active: int = wire(U64)
    siblings_active_str: str | None = wire(Str, means=M.cluster)
    siblings_viable: int = wire(U64)
    siblings_viable_str: str | None = wire(Str, means=M.cluster)


@record
class AcctPolicyLimitSet:
    """Which of a job's limits came from an administrator or a policy. _pack_acct_policy_limit."""

    qos: int = wire(U16)
    time: int = wire(U16)
    tres: list[int] = wire(Array(U16))


_WAITING_FOR_PROLOG = 36
_ARRAY_RECS = Maybe(JobArrayRecs, absent=NO_VAL.to_bytes(4, "big"), present=b"")
_NODES_COMPLETING = When("job_state", Str, bit=JOB_COMPLETING)
_NODES_IN_PROLOG = When("state_reason", Str, among=(_WAITING_FOR_PROLOG,))
_OLD_FED_DETAILS = Maybe(JobFedDetails, absent=b"\0\0", present=b"\0\1")
_OLD_DETAILS = Maybe(JobDetails, absent=b"\0\0", present=b"\xdd\xdd")
_OLD_STEP_LIST = Array(StepRecord, count=Until(b"\0\0"))


@record
class JobRecord:
    """A job with its request, resources and unfinished steps. job_record_pack.

    Until a job ends, `end_time` is when its time limit runs out. Until it starts, `start_time` is
    the scheduler's estimate.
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
    bit_flags: int = wire(U64, since=V.v24_11)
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
    fed_details: JobFedDetails | None = wire(Maybe(JobFedDetails), since=V.v24_11)
    gres_used: str | None = wire(Str, since=V.v24_11, means=M.tres_names)
    group_id: int = wire(U32, since=V.v24_11, means=M.gid)
    het_job_id: int = wire(U32, since=V.v24_11, means=M.job_group)
    het_job_id_set: str | None = wire(Str, since=V.v24_11, means=M.plain)
    het_job_offset: int = wire(U32, since=V.v24_11)
    _common_job_id = formerly("step_id.job_id", U32, since=V.v24_11, until=V.v25_11)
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
    tres_fmt_alloc_str: str | None = wire(Str, since=V.v24_11, means=M.tres_names)
    tres_fmt_req_str: str | None = wire(Str, since=V.v24_11, means=M.tres_names)
    tres_freq: str | None = wire(Str, since=V.v24_11, means=M.free_text)
    tres_per_job: str | None = wire(Str, since=V.v24_11, means=M.tres_names)
    tres_per_node: str | None = wire(Str, since=V.v24_11, means=M.tres_names)
    tres_per_socket: str | None = wire(Str, since=V.v24_11, means=M.tres_names)
    tres_per_task: str | None = wire(Str, since=V.v24_11, means=M.tres_names)
    user_id: int = wire(U32, since=V.v24_11, means=M.uid)
    user_name: str | None = wire(Str, since=V.v24_11, means=M.user)
    wait4switch: int = wire(U32, since=V.v24_11)
    wckey: str | None = wire(Str, since=V.v24_11, means=M.wckey)
    array_recs: JobArrayRecs | None = wire(_ARRAY_RECS, since=V.v24_11)
    time_limit: int = wire(U32, since=V.v24_11)
    total_cpus: int = wire(U32, since=V.v24_11)
    total_nodes: int = wire(U32, since=V.v24_11)
    cpu_cnt: int = wire(U32, since=V.v24_11)
    db_index: int = wire(U64, since=V.v24_11)
    resv_id: int = wire(U32, since=V.v24_11)
    next_step_id: int = wire(U32, since=V.v24_11)
    qos_id: int = wire(U32, since=V.v24_11)
    db_flags: int = wire(U32, since=V.v24_11)
    prolog_launch_time: int | None = gated(Time, since=V.v24_11)
    start_time: int = wire(Time, since=V.v24_11)
    end_time: int = wire(Time, since=V.v24_11)
    end_time_exp: int = wire(Time, since=V.v24_11)
    tot_sus_time: int = wire(Time, since=V.v24_11)
    direct_set_prio: int = wire(U16, since=V.v24_11)
    epilog_failed: int | None = gated(U16, since=V.v25_11)
    kill_on_node_fail: int = wire(U16, since=V.v24_11)
    state_reason_prev_db: int = wire(U32, since=V.v24_11)
    wait_all_nodes: int = wire(U16, since=V.v24_11)
    warn_flags: int = wire(U16, since=V.v24_11)
    warn_signal: int = wire(U16, since=V.v24_11, means=M.signal)
    warn_time: int = wire(U16, since=V.v24_11)
    limit_set: AcctPolicyLimitSet = wire(AcctPolicyLimitSet, since=V.v24_11)
    resp_host: str | None = wire(Str, since=V.v24_11, means=M.hosts)
    alloc_resp_port: int = wire(U16, since=V.v24_11)
    alloc_tls_cert: str | None = gated(Str, since=V.v25_05, secret=True)
    other_port: int = wire(U16, since=V.v24_11)
    resv_port_cnt: int | None = gated(U16, since=V.v24_11)
    nodes_completing: str | None = wire(_NODES_COMPLETING, since=V.v24_11, means=M.hosts)
    nodes_pr: str | None = wire(_NODES_IN_PROLOG, since=V.v24_11, means=M.hosts)
    nodes_rs: str | None = gated(
        When("job_state", Str, bit=JOB_RESIZING), since=V.v26_05, means=M.hosts
    )
    nodes: str | None = wire(Str, since=V.v24_11, means=M.hosts)
    node_cnt: int | None = gated(U32, since=V.v24_11)
    node_bitmap: Bitmap | None = gated(HexBitmap, since=V.v24_11, until=V.v26_05)
    partition: str | None = wire(Str, since=V.v24_11, means=M.partition)
    lic_req: str | None = gated(Str, since=V.v24_11, means=M.tres_names)
    select_jobinfo: SelectJobinfo | None = gated(SelectJobinfo, since=V.v24_11, until=V.v25_05)
    switch_jobinfo: PluginData | None = gated(PLUGIN_DATA, since=V.v24_11)
    topo_jobinfo: PluginData | None = gated(PLUGIN_DATA, since=V.v25_11)
    job_resrcs: JobResources | None = wire(JOB_RESOURCES, since=V.v24_11)
    spank_job_env: list[str | None] = wire(Array(Str), since=V.v24_11, secret=True)
    gres_list_req: list[GresJobState] = wire(JOB_GRES, since=V.v24_11)
    gres_list_alloc: list[GresJobState] = wire(JOB_GRES, since=V.v24_11)
    details: JobDetails | None = wire(Maybe(JobDetails), since=V.v24_11)
    step_list: list[StepRecord] | None = wire(List(StepRecord), since=V.v24_11)
    tres_alloc_str: str | None = wire(Str, since=V.v24_11, means=M.tres)
    tres_req_str: str | None = wire(Str, since=V.v24_11, means=M.tres)
    clusters: str | None = wire(Str, since=V.v24_11, means=M.cluster)
    origin_cluster: str | None = wire(Str, since=V.v24_11, means=M.cluster)
    id: Identity | None = gated(Maybe(Identity), since=V.v24_11)

    # The order before 24.11.
    _array_job_id = formerly("array_job_id", U32, until=V.v24_11)
    _array_task_id = formerly("array_task_id", U32, until=V.v24_11)
    _array_recs = formerly("array_recs", _ARRAY_RECS, until=V.v24_11)
    _assoc_id = formerly("assoc_id", U32, until=V.v24_11)
    _batch_features = formerly("batch_features", Str, until=V.v24_11)
    _container = formerly("container", Str, until=V.v24_11)
    _container_id = formerly("container_id", Str, since=V.v23_02, until=V.v24_11)
    _delay_boot = formerly("delay_boot", U32, until=V.v24_11)
    _failed_node = formerly("failed_node", Str, since=V.v23_02, until=V.v24_11)
    _job_id = formerly("step_id.job_id", U32, until=V.v24_11)
    _user_id = formerly("user_id", U32, until=V.v24_11)
    _group_id = formerly("group_id", U32, until=V.v24_11)
    _time_limit = formerly("time_limit", U32, until=V.v24_11)
    _time_min = formerly("time_min", U32, until=V.v24_11)
    _priority = formerly("priority", U32, until=V.v24_11)
    _alloc_sid = formerly("alloc_sid", U32, until=V.v24_11)
    _total_cpus = formerly("total_cpus", U32, until=V.v24_11)
    _total_nodes = formerly("total_nodes", U32, until=V.v24_11)
    _cpu_cnt = formerly("cpu_cnt", U32, until=V.v24_11)
    _exit_code = formerly("exit_code", U32, until=V.v24_11)
    _derived_ec = formerly("derived_ec", U32, until=V.v24_11)
    _db_index = formerly("db_index", U64, until=V.v24_11)
    _resv_id = formerly("resv_id", U32, until=V.v24_11)
    _next_step_id = formerly("next_step_id", U32, until=V.v24_11)
    _het_job_id = formerly("het_job_id", U32, until=V.v24_11)
    _het_job_id_set = formerly("het_job_id_set", Str, until=V.v24_11)
    _het_job_offset = formerly("het_job_offset", U32, until=V.v24_11)
    _qos_id = formerly("qos_id", U32, until=V.v24_11)
    _req_switch = formerly("req_switch", U32, until=V.v24_11)
    _wait4switch = formerly("wait4switch", U32, until=V.v24_11)
    _profile = formerly("profile", U32, until=V.v24_11)
    _db_flags = formerly("db_flags", U32, until=V.v24_11)
    _last_sched_eval = formerly("last_sched_eval", Time, until=V.v24_11)
    _preempt_time = formerly("preempt_time", Time, until=V.v24_11)
    _prolog_launch_time = formerly("prolog_launch_time", Time, since=V.v23_11, until=V.v24_11)
    _start_time = formerly("start_time", Time, until=V.v24_11)
    _end_time = formerly("end_time", Time, until=V.v24_11)
    _end_time_exp = formerly("end_time_exp", Time, until=V.v24_11)
    _suspend_time = formerly("suspend_time", Time, until=V.v24_11)
    _pre_sus_time = formerly("pre_sus_time", Time, until=V.v24_11)
    _resize_time = formerly("resize_time", Time, until=V.v24_11)
    _tot_sus_time = formerly("tot_sus_time", Time, until=V.v24_11)
    _deadline = formerly("deadline", Time, until=V.v24_11)
    _site_factor = formerly("site_factor", U32, until=V.v24_11)
    _direct_set_prio = formerly("direct_set_prio", U16, until=V.v24_11)
    _job_state = formerly("job_state", U32, until=V.v24_11)
    _kill_on_node_fail = formerly("kill_on_node_fail", U16, until=V.v24_11)
    _batch_flag = formerly("batch_flag", U16, until=V.v24_11)
    _mail_type = formerly("mail_type", U16, until=V.v24_11)
    _state_reason = formerly("state_reason", U32, until=V.v24_11)
    _state_reason_prev_db = formerly("state_reason_prev_db", U32, until=V.v24_11)
    _reboot = formerly("reboot", U8, until=V.v24_11)
    _restart_cnt = formerly("restart_cnt", U16, until=V.v24_11)
    _wait_all_nodes = formerly("wait_all_nodes", U16, until=V.v24_11)
    _warn_flags = formerly("warn_flags", U16, until=V.v24_11)
    _warn_signal = formerly("warn_signal", U16, until=V.v24_11)
    _warn_time = formerly("warn_time", U16, until=V.v24_11)
    _limit_set = formerly("limit_set", AcctPolicyLimitSet, until=V.v24_11)
    _state_desc = formerly("state_desc", Str, until=V.v24_11)
    _resp_host = formerly("resp_host", Str, until=V.v24_11)
    _alloc_resp_port = formerly("alloc_resp_port", U16, until=V.v24_11)
    _other_port = formerly("other_port", U16, until=V.v24_11)
    _resv_ports = formerly("resv_ports", Str, since=V.v24_05, until=V.v24_11)
    _resv_port_cnt = formerly("resv_port_cnt", U16, since=V.v24_05, until=V.v24_11)
    power_flags: int | None = gated(U8, until=V.v24_11)
    _start_protocol_ver = formerly("start_protocol_ver", U16, until=V.v24_11)
    _billable_tres = formerly("billable_tres", Double, until=V.v24_11)
    _nodes_completing = formerly("nodes_completing", _NODES_COMPLETING, until=V.v24_11)
    _nodes_pr = formerly("nodes_pr", _NODES_IN_PROLOG, until=V.v24_11)
    _nodes = formerly("nodes", Str, until=V.v24_11)
    _node_cnt = formerly("node_cnt", U32, since=V.v24_05, until=V.v24_11)
    _node_bitmap = formerly("node_bitmap", HexBitmap, since=V.v24_05, until=V.v24_11)
    _partition = formerly("partition", Str, until=V.v24_11)
    _name = formerly("name", Str, until=V.v24_11)
    _user_name = formerly("user_name", Str, until=V.v24_11)
    _wckey = formerly("wckey", Str, until=V.v24_11)
    _alloc_node = formerly("alloc_node", Str, until=V.v24_11)
    _account = formerly("account", Str, until=V.v24_11)
    _admin_comment = formerly("admin_comment", Str, until=V.v24_11)
    _comment = formerly("comment", Str, until=V.v24_11)
    _extra = formerly("extra", Str, since=V.v23_02, until=V.v24_11)
    _gres_used = formerly("gres_used", Str, until=V.v24_11)
    _network = formerly("network", Str, until=V.v24_11)
    _licenses = formerly("licenses", Str, until=V.v24_11)
    _lic_req = formerly("lic_req", Str, since=V.v23_02, until=V.v24_11)
    _mail_user = formerly("mail_user", Str, until=V.v24_11)
    _mcs_label = formerly("mcs_label", Str, until=V.v24_11)
    _resv_name = formerly("resv_name", Str, until=V.v24_11)
    _batch_host = formerly("batch_host", Str, until=V.v24_11)
    _burst_buffer = formerly("burst_buffer", Str, until=V.v24_11)
    _burst_buffer_state = formerly("burst_buffer_state", Str, until=V.v24_11)
    _system_comment = formerly("system_comment", Str, until=V.v24_11)
    _select_jobinfo = formerly("select_jobinfo", SelectJobinfo, until=V.v24_11)
    _switch_jobinfo = formerly("switch_jobinfo", PLUGIN_DATA, since=V.v24_05, until=V.v24_11)
    _job_resrcs = formerly("job_resrcs", JOB_RESOURCES, until=V.v24_11)
    _spank_job_env = formerly("spank_job_env", Array(Str), until=V.v24_11)
    _gres_list_req = formerly("gres_list_req", JOB_GRES, until=V.v24_11)
    _gres_list_alloc = formerly("gres_list_alloc", JOB_GRES, until=V.v24_11)
    _details = formerly("details", _OLD_DETAILS, until=V.v24_11)
    _step_list = formerly("step_list", _OLD_STEP_LIST, until=V.v24_11)
    _bit_flags = formerly("bit_flags", U64, until=V.v24_11)
    _tres_alloc_str = formerly("tres_alloc_str", Str, until=V.v24_11)
    _tres_fmt_alloc_str = formerly("tres_fmt_alloc_str", Str, until=V.v24_11)
    _tres_req_str = formerly("tres_req_str", Str, until=V.v24_11)
    _tres_fmt_req_str = formerly("tres_fmt_req_str", Str, until=V.v24_11)
    _clusters = formerly("clusters", Str, until=V.v24_11)
    _fed_details = formerly("fed_details", _OLD_FED_DETAILS, until=V.v24_11)
    _origin_cluster = formerly("origin_cluster", Str, until=V.v24_11)
    _cpus_per_tres = formerly("cpus_per_tres", Str, until=V.v24_11)
    _mem_per_tres = formerly("mem_per_tres", Str, until=V.v24_11)
    _tres_bind = formerly("tres_bind", Str, until=V.v24_11)
    _tres_freq = formerly("tres_freq", Str, until=V.v24_11)
    _tres_per_job = formerly("tres_per_job", Str, until=V.v24_11)
    _tres_per_node = formerly("tres_per_node", Str, until=V.v24_11)
    _tres_per_socket = formerly("tres_per_socket", Str, until=V.v24_11)
    _tres_per_task = formerly("tres_per_task", Str, until=V.v24_11)
    _selinux_context = formerly("selinux_context", Str, until=V.v24_11)
    _id = formerly("id", Maybe(Identity), since=V.v23_11, until=V.v24_11)

    @property
    def job_id(self) -> int:
        return self.step_id.job_id
