"""What slurmctld tells slurmdbd about jobs and steps."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.messages.jobacctinfo import JobacctInfo
from slurmpack.wire import (
    U8,
    U16,
    U32,
    U64,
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
    """_pack_job_start_msg. Also sent for a job that is only pending, or has changed."""

    account: str | None = wire(Str)
    alloc_cpus: int | None = gated(U32, until=V.v15_08)
    alloc_nodes: int = wire(U32)
    array_job_id: int | None = gated(U32, since=V.v14_11)
    array_max_tasks: int | None = gated(U32, since=V.v14_11)
    array_task_id: int | None = gated(U32, since=V.v14_11)
    array_task_str: str | None = gated(Str, since=V.v14_11)
    array_task_pending: int | None = gated(U32, since=V.v14_11)
    assoc_id: int = wire(U32)
    block_id: str | None = gated(Str, until=V.v19_05)
    constraints: str | None = gated(Str, since=V.v19_05)
    container: str | None = gated(Str, since=V.v21_08)
    db_flags: int | None = gated(U32, since=V.v19_05)
    db_index: int = wire(U64, before={V.v17_02: U32})
    eligible_time: int = wire(Time)
    env: str | None = gated(Str, since=V.v21_08, until=V.v22_05, secret=True)
    exclusive: int | None = gated(U8, since=V.v26_05)
    gid: int = wire(U32)
    gres_alloc: str | None = gated(Str, until=V.v20_11)
    gres_req: str | None = gated(Str, until=V.v20_11)
    gres_used: str | None = wire(Str)
    job_id: int = wire(U32)
    job_state: int = wire(U32, before={V.v15_08: U16})
    state_reason_prev: int | None = gated(U32, since=V.v19_05)
    licenses: str | None = gated(Str, since=V.v23_02)
    mcs_label: str | None = gated(Str, since=V.v17_11)
    name: str | None = wire(Str)
    nodes: str | None = wire(Str)
    node_inx: str | None = wire(Str)
    het_job_id: int | None = gated(U32, since=V.v17_11)
    het_job_offset: int | None = gated(U32, since=V.v17_11)
    oversubscribe: int | None = gated(U8, since=V.v26_05)
    partition: str | None = wire(Str)
    priority: int = wire(U32)
    qos_id: int = wire(U32)
    qos_req: str | None = gated(Str, since=V.v24_11)
    req_cpus: int = wire(U32)
    req_mem: int = wire(U64, before={V.v17_02: U32})
    restart_cnt: int | None = gated(U16, since=V.v24_11)
    resv_id: int = wire(U32)
    resv_req: str | None = gated(Str, since=V.v25_05)
    script: str | None = gated(Str, since=V.v21_08, until=V.v22_05, secret=True)
    segment_size: int | None = gated(U16, since=V.v25_05)
    sluid: int | None = gated(U64, since=V.v26_05)
    start_time: int = wire(Time)
    std_err: str | None = gated(Str, since=V.v24_05)
    std_in: str | None = gated(Str, since=V.v24_05)
    std_out: str | None = gated(Str, since=V.v24_05)
    submit_line: str | None = gated(Str, since=V.v21_08)
    submit_time: int = wire(Time)
    timelimit: int = wire(U32)
    tres_alloc_str: str | None = gated(Str, since=V.v15_08)
    tres_req_str: str | None = gated(Str, since=V.v15_08)
    uid: int = wire(U32)
    wckey: str | None = wire(Str)
    work_dir: str | None = gated(Str, since=V.v17_11)
    env_hash: str | None = gated(Str, since=V.v22_05)
    script_hash: str | None = gated(Str, since=V.v22_05)


@message("DBD_JOB_HEAVY")
class DbdJobHeavy:
    """_pack_job_heavy_msg. The hashes tie it to a job start."""

    env: str | None = wire(Str, secret=True)
    env_hash: str | None = wire(Str)
    script: str | None = wire(Str, secret=True)
    script_hash: str | None = wire(Str)


@message("DBD_ID_RC")
class DbdIdRc:
    """slurmdbd_pack_id_rc_msg: the answer to a job start."""

    job_id: int = wire(U32)
    db_index: int = wire(U64, before={V.v17_02: U32})
    flags: int | None = gated(U64, since=V.v22_05)
    return_code: int = wire(U32)


@message("DBD_JOB_SUSPEND", event_time="suspend_time")
class DbdJobSuspend:
    """_pack_job_suspend_msg. With the state RUNNING it is a resume."""

    assoc_id: int = wire(U32)
    db_index: int = wire(U64, before={V.v17_02: U32})
    job_id: int = wire(U32)
    job_state: int = wire(U32, before={V.v15_08: U16})
    submit_time: int = wire(Time)
    suspend_time: int = wire(Time)


@message("DBD_JOB_COMPLETE", event_time="end_time")
class DbdJobComplete:
    """_pack_job_complete_msg."""

    admin_comment: str | None = gated(Str, since=V.v17_02)
    assoc_id: int = wire(U32)
    comment: str | None = wire(Str)
    db_index: int = wire(U64, before={V.v17_02: U32})
    derived_ec: int = wire(U32)
    end_time: int = wire(Time)
    exit_code: int = wire(U32)
    extra: str | None = gated(Str, since=V.v23_02)
    failed_node: str | None = gated(Str, since=V.v23_02)
    job_id: int = wire(U32)
    job_state: int = wire(U32, before={V.v15_08: U16})
    nodes: str | None = wire(Str)
    req_uid: int = wire(U32)
    start_time: int = wire(Time)
    submit_time: int = wire(Time)
    system_comment: str | None = gated(Str, since=V.v18_08)
    tres_alloc_str: str | None = gated(Str, since=V.v17_11)


@message("DBD_STEP_START", event_time="start_time")
class DbdStepStart:
    """_pack_step_start_msg."""

    assoc_id: int = wire(U32)
    db_index: int = wire(U64, before={V.v17_02: U32})
    _job = formerly("step_id.job_id", U32, until=V.v20_11)
    container: str | None = gated(Str, since=V.v21_08)
    name: str | None = wire(Str)
    nodes: str | None = wire(Str)
    node_inx: str | None = wire(Str)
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
    cwd: str | None = gated(Str, since=V.v25_05)
    state: int | None = gated(U32, since=V.v26_05)
    std_err: str | None = gated(Str, since=V.v25_05)
    std_in: str | None = gated(Str, since=V.v25_05)
    std_out: str | None = gated(Str, since=V.v25_05)
    submit_line: str | None = gated(Str, since=V.v21_08)
    task_dist: int = wire(U32, before={V.v15_08: U16})
    total_cpus: int | None = gated(U32, until=V.v15_08)
    time_limit: int | None = gated(U32, since=V.v25_05)
    total_tasks: int = wire(U32)
    tres_alloc_str: str | None = gated(Str, since=V.v15_08)


@message("DBD_STEP_COMPLETE", event_time="end_time")
class DbdStepComplete:
    """_pack_step_complete_msg."""

    assoc_id: int = wire(U32)
    db_index: int = wire(U64, before={V.v17_02: U32})
    end_time: int = wire(Time)
    exit_code: int = wire(U32)
    jobacct: JobacctInfo | None = wire(Maybe(JobacctInfo))
    _job = formerly("step_id.job_id", U32, until=V.v20_11)
    job_submit_time: int = wire(Time, since=V.v14_11)
    job_tres_alloc_str: str | None = gated(Str, since=V.v17_11)
    req_uid: int = wire(U32)
    start_time: int = wire(Time)
    _submit = formerly("job_submit_time", Time, until=V.v14_11)
    state: int | None = gated(U16, since=V.v14_11)
    _step = formerly("step_id.step_id", StepNumber, until=V.v20_11)
    step_id: StepId = wire(StepId, since=V.v20_11)
    total_tasks: int = wire(U32)
