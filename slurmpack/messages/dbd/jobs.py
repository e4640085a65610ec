"""Jobs and steps as slurmdbd stores them, and the conditions that select them."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.messages.states import JOB_STATE
from slurmpack.wire import (
    U16,
    U32,
    U64,
    Array,
    Bitmap,
    Double,
    HexBitmap,
    List,
    M,
    StepId,
    StepNumber,
    Str,
    Time,
    V,
    formerly,
    gated,
    record,
    wire,
)


@record
class SelectedStep:
    """A job, array task or step that a query names. In Slurm: slurm_pack_selected_step."""

    step_id: StepId = wire(StepId, since=V.v20_11)
    array_task_id: int = wire(U32)
    _job = formerly("step_id.job_id", U32, until=V.v20_11)
    het_job_offset: int = wire(U32)
    # NO_VAL means "any step" here, so the number is not translated.
    _step = formerly("step_id.step_id", U32, until=V.v20_11)
    array_bitmap: Bitmap | None = gated(HexBitmap, since=V.v24_11)


@record
class JobCond:
    """Which jobs are meant.

    In Slurm: slurmdb_pack_job_cond, and before 20.02 slurmdb_pack_job_modify_cond.
    """

    acct_list: list[str | None] | None = gated(List(Str), since=V.v20_02, means=M.account)
    associd_list: list[str | None] | None = gated(List(Str), since=V.v20_02, means=M.plain)
    cluster: str | None = gated(Str, until=V.v20_02, means=M.cluster)
    cluster_list: list[str | None] | None = gated(List(Str), since=V.v20_02, means=M.cluster)
    constraint_list: list[str | None] | None = gated(List(Str), since=V.v20_02, means=M.free_text)
    cpus_max: int | None = gated(U32, since=V.v20_02)
    cpus_min: int | None = gated(U32, since=V.v20_02)
    db_flags: int | None = gated(U32, since=V.v20_02)
    exitcode: int | None = gated(U32, since=V.v20_02)
    flags: int = wire(U32)
    job_id: int | None = gated(U32, until=V.v20_02, means=M.job_id)
    submit_time: int | None = gated(Time, until=V.v20_02)
    format_list: list[str | None] | None = gated(List(Str), since=V.v20_02, means=M.free_text)
    groupid_list: list[str | None] | None = gated(List(Str), since=V.v20_02, means=M.gid)
    jobname_list: list[str | None] | None = gated(List(Str), since=V.v20_02, means=M.name)
    nodes_max: int | None = gated(U32, since=V.v20_02)
    nodes_min: int | None = gated(U32, since=V.v20_02)
    partition_list: list[str | None] | None = gated(List(Str), since=V.v20_02, means=M.partition)
    qos_list: list[str | None] | None = gated(List(Str), since=V.v20_02, means=M.plain)
    reason_list: list[str | None] | None = gated(List(Str), since=V.v20_02, means=M.plain)
    resv_list: list[str | None] | None = gated(List(Str), since=V.v20_02, means=M.name)
    resvid_list: list[str | None] | None = gated(List(Str), since=V.v20_02, means=M.plain)
    step_list: list[SelectedStep] | None = gated(List(SelectedStep), since=V.v20_02)
    state_list: list[str | None] | None = gated(List(Str), since=V.v20_02, means=M.plain)
    timelimit_max: int | None = gated(U32, since=V.v20_02)
    timelimit_min: int | None = gated(U32, since=V.v20_02)
    usage_end: int | None = gated(Time, since=V.v20_02)
    usage_start: int | None = gated(Time, since=V.v20_02)
    used_nodes: str | None = gated(Str, since=V.v20_02, means=M.hosts)
    userid_list: list[str | None] | None = gated(List(Str), since=V.v20_02, means=M.uid)
    wckey_list: list[str | None] | None = gated(List(Str), since=V.v20_02, means=M.wckey)


@record
class StepStats:
    """A step's usage, as slurmdbd stores it. In Slurm: _pack_slurmdb_stats."""

    act_cpufreq: float = wire(Double)
    consumed_energy: int = wire(U64)
    tres_usage_in_ave: str | None = wire(Str, means=M.tres)
    tres_usage_in_max: str | None = wire(Str, means=M.tres)
    tres_usage_in_max_nodeid: str | None = wire(Str, means=M.tres)
    tres_usage_in_max_taskid: str | None = wire(Str, means=M.tres)
    tres_usage_in_min: str | None = wire(Str, means=M.tres)
    tres_usage_in_min_nodeid: str | None = wire(Str, means=M.tres)
    tres_usage_in_min_taskid: str | None = wire(Str, means=M.tres)
    tres_usage_in_tot: str | None = wire(Str, means=M.tres)
    tres_usage_out_ave: str | None = wire(Str, means=M.tres)
    tres_usage_out_max: str | None = wire(Str, means=M.tres)
    tres_usage_out_max_nodeid: str | None = wire(Str, means=M.tres)
    tres_usage_out_max_taskid: str | None = wire(Str, means=M.tres)
    tres_usage_out_min: str | None = wire(Str, means=M.tres)
    tres_usage_out_min_nodeid: str | None = wire(Str, means=M.tres)
    tres_usage_out_min_taskid: str | None = wire(Str, means=M.tres)
    tres_usage_out_tot: str | None = wire(Str, means=M.tres)


@record
class StepRec:
    """A step, as `sacct` gets it.

    Before 20.11 it names no job, so `step_id` is then None. In Slurm: slurmdb_pack_step_rec.
    """

    container: str | None = gated(Str, since=V.v21_08, means=M.path)
    elapsed: int = wire(U32)
    end: int = wire(Time)
    # Signed in C, but read unsigned like every other wait status, so that unset is NO_VAL.
    exitcode: int = wire(U32, means=M.wait_status)
    nnodes: int = wire(U32)
    nodes: str | None = wire(Str, means=M.hosts)
    ntasks: int = wire(U32)
    req_cpufreq_min: int = wire(U32)
    req_cpufreq_max: int = wire(U32)
    req_cpufreq_gov: int = wire(U32)
    requid: int = wire(U32, means=M.uid)
    stats: StepStats = wire(StepStats)
    start: int = wire(Time)
    state: int = wire(U16, means=JOB_STATE)
    stepid: int | None = gated(StepNumber, until=V.v20_11)
    step_id: StepId | None = gated(StepId, since=V.v20_11)
    stepname: str | None = wire(Str, means=M.name)
    cwd: str | None = gated(Str, since=V.v25_05, means=M.path)
    std_err: str | None = gated(Str, since=V.v25_05, means=M.path)
    std_in: str | None = gated(Str, since=V.v25_05, means=M.path)
    std_out: str | None = gated(Str, since=V.v25_05, means=M.path)
    submit_line: str | None = gated(Str, since=V.v21_08, means=M.free_text)
    suspended: int = wire(U32)
    sys_cpu_sec: int = wire(U64, before={V.v21_08: U32})
    sys_cpu_usec: int = wire(U32)
    task_dist: int = wire(U32)
    timelimit: int | None = gated(U32, since=V.v25_05)
    tot_cpu_sec: int = wire(U64, before={V.v21_08: U32})
    tot_cpu_usec: int = wire(U32)
    tres_alloc_str: str | None = wire(Str, means=M.tres)
    user_cpu_sec: int = wire(U64, before={V.v21_08: U32})
    user_cpu_usec: int = wire(U32)


@record
class JobRec:
    """A job with its steps, as `sacct` gets it. In Slurm: slurmdb_pack_job_rec."""

    account: str | None = wire(Str, means=M.account)
    admin_comment: str | None = wire(Str, means=M.free_text)
    alloc_gres: str | None = gated(Str, until=V.v20_11, means=M.tres_names)
    alloc_nodes: int = wire(U32)
    array_job_id: int = wire(U32, means=M.job_group)
    array_max_tasks: int = wire(U32)
    array_task_id: int = wire(U32)
    array_task_str: str | None = wire(Str, means=M.plain)
    associd: int = wire(U32)
    blockid: str | None = wire(Str, means=M.name)
    cluster: str | None = wire(Str, means=M.cluster)
    constraints: str | None = gated(Str, since=V.v19_05, means=M.free_text)
    container: str | None = gated(Str, since=V.v21_08, means=M.path)
    db_index: int | None = gated(U64, since=V.v20_02, means=M.job_row)
    derived_ec: int = wire(U32, means=M.wait_status)
    derived_es: str | None = wire(Str, means=M.free_text)
    elapsed: int = wire(U32)
    eligible: int = wire(Time)
    end: int = wire(Time)
    env: str | None = gated(Str, since=V.v21_08, secret=True)
    exclusive: str | None = gated(Str, since=V.v26_05, means=M.plain)
    exitcode: int = wire(U32, means=M.wait_status)
    extra: str | None = gated(Str, since=V.v23_02, means=M.free_text)
    failed_node: str | None = gated(Str, since=V.v23_02, means=M.hosts)
    flags: int | None = gated(U32, since=V.v19_05)
    gid: int = wire(U32, means=M.gid)
    jobid: int = wire(U32, means=M.job_id)
    jobname: str | None = wire(Str, means=M.name)
    lft: int | None = gated(U32, until=V.v23_11)
    licenses: str | None = gated(Str, since=V.v23_02, means=M.tres_names)
    lineage: str | None = gated(Str, since=V.v23_11, means=M.free_text)
    mcs_label: str | None = wire(Str, means=M.name)
    nodes: str | None = wire(Str, means=M.hosts)
    het_job_id: int = wire(U32, means=M.job_group)
    het_job_offset: int = wire(U32)
    oversubscribe: str | None = gated(Str, since=V.v26_05, means=M.plain)
    partition: str | None = wire(Str, means=M.partition)
    priority: int = wire(U32)
    qosid: int = wire(U32)
    qos_req: str | None = gated(Str, since=V.v24_11, means=M.name)
    req_cpus: int = wire(U32)
    req_gres: str | None = gated(Str, until=V.v20_11, means=M.tres_names)
    req_mem: int = wire(U64)
    requid: int = wire(U32, means=M.uid)
    restart_cnt: int | None = gated(U16, since=V.v24_11)
    resv_name: str | None = wire(Str, means=M.name)
    resvid: int = wire(U32)
    resv_req: str | None = gated(Str, since=V.v25_05, means=M.name)
    script: str | None = gated(Str, since=V.v21_08, secret=True)
    sluid: int | None = gated(U64, since=V.v26_05)
    show_full: int = wire(U32)
    start: int = wire(Time)
    state: int = wire(U32, means=JOB_STATE)
    state_reason_prev: int | None = gated(U32, since=V.v19_05)
    stats: StepStats | None = gated(StepStats, until=V.v22_05)
    steps: list[StepRec] = wire(Array(StepRec))
    segment_size: int | None = gated(U16, since=V.v25_05)
    std_err: str | None = gated(Str, since=V.v24_05, means=M.path)
    std_in: str | None = gated(Str, since=V.v24_05, means=M.path)
    std_out: str | None = gated(Str, since=V.v24_05, means=M.path)
    submit: int = wire(Time)
    submit_line: str | None = gated(Str, since=V.v21_08, means=M.free_text)
    suspended: int = wire(U32)
    system_comment: str | None = wire(Str, means=M.free_text)
    sys_cpu_sec: int = wire(U64, before={V.v21_08: U32})
    sys_cpu_usec: int = wire(U64, before={V.v21_08: U32})
    timelimit: int = wire(U32)
    tot_cpu_sec: int = wire(U64, before={V.v21_08: U32})
    tot_cpu_usec: int = wire(U64, before={V.v21_08: U32})
    track_steps: int | None = gated(U16, until=V.v22_05)
    tres_alloc_str: str | None = wire(Str, means=M.tres)
    tres_req_str: str | None = wire(Str, means=M.tres)
    uid: int = wire(U32, means=M.uid)
    user: str | None = wire(Str, means=M.user)
    user_cpu_sec: int = wire(U64, before={V.v21_08: U32})
    user_cpu_usec: int = wire(U64, before={V.v21_08: U32})
    wckey: str | None = wire(Str, means=M.wckey)
    wckeyid: int = wire(U32)
    work_dir: str | None = wire(Str, means=M.path)


@message("DBD_MODIFY_JOB", since=V.v18_08)
class DbdModifyJob:
    """Sets on the jobs that `cond` selects what `rec` sets. In Slurm: _pack_modify_msg."""

    cond: JobCond = wire(JobCond)
    rec: JobRec = wire(JobRec)


@message("DBD_GET_JOBS_COND", since=V.v22_05)
class DbdGetJobsCond:
    """What `sacct` asks. In Slurm: _pack_cond_msg."""

    cond: JobCond = wire(JobCond)


@record
class _JobList:
    """A list of jobs. In Slurm: slurmdbd_pack_list_msg."""

    my_list: list[JobRec] | None = wire(List(JobRec))
    return_code: int = wire(U32, means=M.return_code)


@message("DBD_GOT_JOBS", since=V.v22_05)
class DbdGotJobs(_JobList):
    """The answer to DBD_GET_JOBS_COND."""


@message("DBD_FIX_RUNAWAY_JOB", since=V.v22_05)
class DbdFixRunawayJob(_JobList):
    """Ends jobs that the database shows as unfinished, and that slurmctld no longer has."""
