"""What slurmctld tells slurmdbd about jobs and steps."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.messages.jobacctinfo import JobacctInfo
from slurmpack.messages.states import JOB_STATE
from slurmpack.wire import (
    U8,
    U16,
    U32,
    U64,
    M,
    Maybe,
    StepId,
    StepNumber,
    Str,
    Time,
    V,
    formerly,
    gated,
    wire,
)


@message("DBD_JOB_START", event_time=("start_time", "submit_time"))
class DbdJobStart:
    """A job started.

    Also sent for a job that is only pending, or has changed. In Slurm: _pack_job_start_msg.
    """

    account: str | None = wire(Str, means=M.account)
    alloc_cpus: int | None = gated(U32, until=V.v15_08)
    alloc_nodes: int = wire(U32)
    array_job_id: int | None = gated(U32, since=V.v14_11, means=M.job_group)
    array_max_tasks: int | None = gated(U32, since=V.v14_11)
    array_task_id: int | None = gated(U32, since=V.v14_11)
    array_task_str: str | None = gated(Str, since=V.v14_11, means=M.plain)
    array_task_pending: int | None = gated(U32, since=V.v14_11)
    assoc_id: int = wire(U32)
    block_id: str | None = gated(Str, until=V.v19_05, means=M.name)
    constraints: str | None = gated(Str, since=V.v19_05, means=M.free_text)
    container: str | None = gated(Str, since=V.v21_08, means=M.path)
    db_flags: int | None = gated(U32, since=V.v19_05)
    db_index: int = wire(U64, before={V.v17_02: U32}, means=M.job_row)
    eligible_time: int = wire(Time)
    env: str | None = gated(Str, since=V.v21_08, until=V.v22_05, secret=True)
    exclusive: int | None = gated(U8, since=V.v26_05)
    gid: int = wire(U32, means=M.gid)
    gres_alloc: str | None = gated(Str, until=V.v20_11, means=M.tres_names)
    gres_req: str | None = gated(Str, until=V.v20_11, means=M.tres_names)
    gres_used: str | None = wire(Str, means=M.tres_names)
    job_id: int = wire(U32, means=M.job_id)
    job_state: int = wire(U32, before={V.v15_08: U16}, means=JOB_STATE)
    state_reason_prev: int | None = gated(U32, since=V.v19_05)
    licenses: str | None = gated(Str, since=V.v23_02, means=M.tres_names)
    mcs_label: str | None = gated(Str, since=V.v17_11, means=M.name)
    name: str | None = wire(Str, means=M.name)
    nodes: str | None = wire(Str, means=M.hosts)
    node_inx: str | None = wire(Str, means=M.plain)
    het_job_id: int | None = gated(U32, since=V.v17_11, means=M.job_group)
    het_job_offset: int | None = gated(U32, since=V.v17_11)
    oversubscribe: int | None = gated(U8, since=V.v26_05)
    partition: str | None = wire(Str, means=M.partition)
    priority: int = wire(U32)
    qos_id: int = wire(U32)
    qos_req: str | None = gated(Str, since=V.v24_11, means=M.name)
    req_cpus: int = wire(U32)
    req_mem: int = wire(U64, before={V.v17_02: U32})
    restart_cnt: int | None = gated(U16, since=V.v24_11)
    resv_id: int = wire(U32)
    resv_req: str | None = gated(Str, since=V.v25_05, means=M.name)
    script: str | None = gated(Str, since=V.v21_08, until=V.v22_05, secret=True)
    segment_size: int | None = gated(U16, since=V.v25_05)
    sluid: int | None = gated(U64, since=V.v26_05)
    start_time: int = wire(Time)
    std_err: str | None = gated(Str, since=V.v24_05, means=M.path)
    std_in: str | None = gated(Str, since=V.v24_05, means=M.path)
    std_out: str | None = gated(Str, since=V.v24_05, means=M.path)
    submit_line: str | None = gated(Str, since=V.v21_08, means=M.free_text)
    submit_time: int = wire(Time)
    timelimit: int = wire(U32)
    tres_alloc_str: str | None = gated(Str, since=V.v15_08, means=M.tres)
    tres_req_str: str | None = gated(Str, since=V.v15_08, means=M.tres)
    uid: int = wire(U32, means=M.uid)
    wckey: str | None = wire(Str, means=M.wckey)
    work_dir: str | None = gated(Str, since=V.v17_11, means=M.path)
    env_hash: str | None = gated(Str, since=V.v22_05, means=M.free_text)
    script_hash: str | None = gated(Str, since=V.v22_05, means=M.free_text)


@message("DBD_JOB_HEAVY")
class DbdJobHeavy:
    """A batch job's script and environment.

    The hashes tie it to a job start. In Slurm: _pack_job_heavy_msg.
    """

    env: str | None = wire(Str, secret=True)
    env_hash: str | None = wire(Str, means=M.free_text)
    script: str | None = wire(Str, secret=True)
    script_hash: str | None = wire(Str, means=M.free_text)


@message("DBD_ID_RC")
class DbdIdRc:
    """The answer to a job start. In Slurm: slurmdbd_pack_id_rc_msg."""

    job_id: int = wire(U32, means=M.job_id)
    db_index: int = wire(U64, before={V.v17_02: U32}, means=M.job_row)
    flags: int | None = gated(U64, since=V.v22_05)
    return_code: int = wire(U32, means=M.return_code)


@message("DBD_JOB_SUSPEND", event_time="suspend_time")
class DbdJobSuspend:
    """A job was suspended.

    With the state RUNNING it is a resume. In Slurm: _pack_job_suspend_msg.
    """

    assoc_id: int = wire(U32)
    db_index: int = wire(U64, before={V.v17_02: U32}, means=M.job_row)
    job_id: int = wire(U32, means=M.job_id)
    job_state: int = wire(U32, before={V.v15_08: U16}, means=JOB_STATE)
    submit_time: int = wire(Time)
    suspend_time: int = wire(Time)


@message("DBD_JOB_COMPLETE", event_time="end_time")
class DbdJobComplete:
    """A job ended. In Slurm: _pack_job_complete_msg."""

    admin_comment: str | None = gated(Str, since=V.v17_02, means=M.free_text)
    assoc_id: int = wire(U32)
    comment: str | None = wire(Str, means=M.free_text)
    db_index: int = wire(U64, before={V.v17_02: U32}, means=M.job_row)
    derived_ec: int = wire(U32, means=M.wait_status)
    end_time: int = wire(Time)
    exit_code: int = wire(U32, means=M.wait_status)
    extra: str | None = gated(Str, since=V.v23_02, means=M.free_text)
    failed_node: str | None = gated(Str, since=V.v23_02, means=M.hosts)
    job_id: int = wire(U32, means=M.job_id)
    job_state: int = wire(U32, before={V.v15_08: U16}, means=JOB_STATE)
    nodes: str | None = wire(Str, means=M.hosts)
    req_uid: int = wire(U32, means=M.uid)
    start_time: int = wire(Time)
    submit_time: int = wire(Time)
    system_comment: str | None = gated(Str, since=V.v18_08, means=M.free_text)
    tres_alloc_str: str | None = gated(Str, since=V.v17_11, means=M.tres)


@message("DBD_STEP_START", event_time="start_time")
class DbdStepStart:
    """A step started. In Slurm: _pack_step_start_msg."""

    assoc_id: int = wire(U32)
    db_index: int = wire(U64, before={V.v17_02: U32}, means=M.job_row)
    _job = formerly("step_id.job_id", U32, until=V.v20_11)
    container: str | None = gated(Str, since=V.v21_08, means=M.path)
    name: str | None = wire(Str, means=M.name)
    nodes: str | None = wire(Str, means=M.hosts)
    node_inx: str | None = wire(Str, means=M.plain)
    node_cnt: int = wire(U32)
    start_time: int = wire(Time)
    job_submit_time: int = wire(Time)
    packjobid: int | None = gated(U32, since=V.v17_02, until=V.v17_11)
    packstepid: int | None = gated(U32, since=V.v17_02, until=V.v17_11)
    req_cpufreq_min: int = wire(U32)
    req_cpufreq_max: int | None = gated(U32, since=V.v15_08)
    req_cpufreq_gov: int | None = gated(U32, since=V.v15_08)
    _step = formerly("step_id.step_id", StepNumber, until=V.v20_11)
    step_id: StepId = wire(StepId, since=V.v20_11)
    cwd: str | None = gated(Str, since=V.v25_05, means=M.path)
    state: int | None = gated(U32, since=V.v26_05, means=JOB_STATE)
    std_err: str | None = gated(Str, since=V.v25_05, means=M.path)
    std_in: str | None = gated(Str, since=V.v25_05, means=M.path)
    std_out: str | None = gated(Str, since=V.v25_05, means=M.path)
    submit_line: str | None = gated(Str, since=V.v21_08, means=M.free_text)
    task_dist: int = wire(U32, before={V.v15_08: U16})
    total_cpus: int | None = gated(U32, until=V.v15_08)
    time_limit: int | None = gated(U32, since=V.v25_05)
    total_tasks: int = wire(U32)
    tres_alloc_str: str | None = gated(Str, since=V.v15_08, means=M.tres)


@message("DBD_STEP_COMPLETE", event_time="end_time")
class DbdStepComplete:
    """A step ended, and used this much. In Slurm: _pack_step_complete_msg."""

    assoc_id: int = wire(U32)
    db_index: int = wire(U64, before={V.v17_02: U32}, means=M.job_row)
    end_time: int = wire(Time)
    exit_code: int = wire(U32, means=M.wait_status)
    jobacct: JobacctInfo | None = wire(Maybe(JobacctInfo))
    _job = formerly("step_id.job_id", U32, until=V.v20_11)
    job_submit_time: int = wire(Time, since=V.v14_11)
    job_tres_alloc_str: str | None = gated(Str, since=V.v17_11, means=M.tres)
    req_uid: int = wire(U32, means=M.uid)
    start_time: int = wire(Time)
    _submit = formerly("job_submit_time", Time, until=V.v14_11)
    state: int | None = gated(U16, since=V.v14_11, means=JOB_STATE)
    _step = formerly("step_id.step_id", StepNumber, until=V.v20_11)
    step_id: StepId = wire(StepId, since=V.v20_11)
    total_tasks: int = wire(U32)
