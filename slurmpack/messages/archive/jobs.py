"""Archived jobs, their steps, suspensions, scripts and environments."""

from __future__ import annotations

from slurmpack.messages.archive._columns import Decimal, Integer, Timestamp, Unsigned
from slurmpack.messages.catalog import message
from slurmpack.messages.states import JOB_STATE
from slurmpack.wire import M, Str, V, formerly, gated, wire


@message("job_table", channel="archive", event_time=("time_end", "time_start", "time_submit"))
class JobTable:
    """An archived job.

    Up to 19.05 the het job columns and two comments are always NULL. In Slurm: _pack_local_job.
    """

    account: str | None = wire(Str, means=M.account)
    admin_comment: str | None = gated(Str, since=V.v17_02, means=M.free_text)
    cpus_alloc: int | None = gated(Integer, until=V.v15_08)
    nodes_alloc: int | None = wire(Integer)
    id_assoc: int | None = wire(Integer)
    id_array_job: int | None = gated(Integer, since=V.v14_11, means=M.job_group)
    array_max_tasks: int | None = gated(Integer, since=V.v14_11)
    id_array_task: int | None = gated(Integer, since=V.v14_11)
    array_task_pending: int | None = gated(Integer, since=V.v20_02)
    array_task_str: str | None = gated(Str, since=V.v20_02, means=M.plain)
    batch_script: str | None = gated(Str, since=V.v21_08, until=V.v22_05, secret=True)
    script_hash_inx: int | None = gated(Unsigned, since=V.v22_05)
    id_block: str | None = wire(Str, means=M.name)
    constraints: str | None = gated(Str, since=V.v19_05, means=M.free_text)
    container: str | None = gated(Str, since=V.v22_05, means=M.path)
    deleted: int | None = gated(Integer, since=V.v20_02)
    derived_ec: int | None = wire(Integer, means=M.wait_status)
    derived_es: str | None = wire(Str, means=M.free_text)
    env_vars: str | None = gated(Str, since=V.v21_08, until=V.v22_05, secret=True)
    env_hash_inx: int | None = gated(Unsigned, since=V.v22_05)
    exclusive: str | None = gated(Str, since=V.v26_05, means=M.plain)
    exit_code: int | None = wire(Integer, means=M.wait_status)
    extra: str | None = gated(Str, since=V.v23_02, means=M.free_text)
    flags: int | None = gated(Integer, since=V.v19_05)
    timelimit: int | None = wire(Integer)
    time_eligible: int | None = wire(Timestamp)
    time_end: int | None = wire(Timestamp)
    id_group: int | None = wire(Integer, means=M.gid)
    gres_alloc: str | None = gated(Str, since=V.v20_02, until=V.v20_11, means=M.tres_names)
    gres_req: str | None = gated(Str, since=V.v20_02, until=V.v20_11, means=M.tres_names)
    gres_used: str | None = gated(Str, since=V.v20_02, means=M.tres_names)
    job_db_inx: int | None = wire(Unsigned, means=M.job_row)
    id_job: int | None = wire(Integer, means=M.job_id)
    kill_requid: int | None = wire(Integer, means=M.uid)
    licenses: str | None = gated(Str, since=V.v23_02, means=M.tres_names)
    mcs_label: str | None = gated(Str, since=V.v17_11, means=M.name)
    mod_time: int | None = gated(Timestamp, since=V.v20_02)
    job_name: str | None = wire(Str, means=M.name)
    nodelist: str | None = wire(Str, means=M.hosts)
    node_inx: str | None = wire(Str, means=M.plain)
    het_job_id: int | None = gated(Integer, since=V.v17_11, means=M.job_group)
    het_job_offset: int | None = gated(Integer, since=V.v17_11)
    oversubscribe: str | None = gated(Str, since=V.v26_05, means=M.plain)
    partition: str | None = wire(Str, since=V.v15_08, means=M.partition)
    priority: int | None = wire(Integer)
    id_qos: int | None = wire(Integer)
    qos_req: str | None = gated(Str, since=V.v24_11, means=M.name)
    cpus_req: int | None = wire(Integer)
    mem_req: int | None = wire(Unsigned)
    restart_cnt: int | None = gated(Integer, since=V.v24_11)
    id_resv: int | None = wire(Integer)
    _partition = formerly("partition", Str, until=V.v15_08)
    resv_req: str | None = gated(Str, since=V.v25_05, means=M.name)
    segment_size: int | None = gated(Integer, since=V.v25_05)
    sluid: int | None = gated(Unsigned, since=V.v26_05)
    time_start: int | None = wire(Timestamp)
    state: int | None = wire(Integer, means=JOB_STATE)
    state_reason_prev: int | None = gated(Integer, since=V.v19_05)
    std_err: str | None = gated(Str, since=V.v24_05, means=M.path)
    std_in: str | None = gated(Str, since=V.v24_05, means=M.path)
    std_out: str | None = gated(Str, since=V.v24_05, means=M.path)
    time_submit: int | None = wire(Timestamp)
    time_suspended: int | None = wire(Unsigned)
    submit_line: str | None = gated(Str, since=V.v22_05, means=M.free_text)
    system_comment: str | None = gated(Str, since=V.v18_08, means=M.free_text)
    track_steps: int | None = gated(Integer, until=V.v22_05)
    tres_alloc: str | None = gated(Str, since=V.v15_08, means=M.tres)
    tres_req: str | None = gated(Str, since=V.v15_08, means=M.tres)
    id_user: int | None = wire(Integer, means=M.uid)
    wckey: str | None = wire(Str, means=M.wckey)
    id_wckey: int | None = wire(Integer)
    work_dir: str | None = gated(Str, since=V.v17_11, means=M.path)


@message("step_table", channel="archive", event_time=("time_end", "time_start"))
class StepTable:
    """An archived step.

    `job_db_inx` is that of its row in the job table. In Slurm: _pack_local_step.
    """

    act_cpufreq: float | None = wire(Decimal)
    deleted: int | None = gated(Integer, since=V.v20_02)
    ave_cpu: float | None = gated(Decimal, until=V.v18_08)
    ave_disk_read: float | None = gated(Decimal, until=V.v18_08)
    ave_disk_write: float | None = gated(Decimal, until=V.v18_08)
    ave_pages: float | None = gated(Decimal, until=V.v18_08)
    ave_rss: float | None = gated(Decimal, until=V.v18_08)
    ave_vsize: float | None = gated(Decimal, until=V.v18_08)
    exit_code: int | None = wire(Integer, means=M.wait_status)
    consumed_energy: int | float | None = wire(Unsigned, before={V.v17_11: Decimal})
    container: str | None = gated(Str, since=V.v22_05, means=M.path)
    cpus_alloc: int | None = gated(Integer, until=V.v15_08)
    job_db_inx: int | None = wire(Unsigned, means=M.job_row)
    kill_requid: int | None = wire(Integer, means=M.uid)
    max_disk_read: float | None = gated(Decimal, until=V.v18_08)
    max_disk_read_node: int | None = gated(Integer, until=V.v18_08)
    max_disk_read_task: int | None = gated(Integer, until=V.v18_08)
    max_disk_write: float | None = gated(Decimal, until=V.v18_08)
    max_disk_write_node: int | None = gated(Integer, until=V.v18_08)
    max_disk_write_task: int | None = gated(Integer, until=V.v18_08)
    max_pages: int | None = gated(Integer, until=V.v18_08)
    max_pages_node: int | None = gated(Integer, until=V.v18_08)
    max_pages_task: int | None = gated(Integer, until=V.v18_08)
    max_rss: int | None = gated(Unsigned, until=V.v18_08)
    max_rss_node: int | None = gated(Integer, until=V.v18_08)
    max_rss_task: int | None = gated(Integer, until=V.v18_08)
    max_vsize: int | None = gated(Unsigned, until=V.v18_08)
    max_vsize_node: int | None = gated(Integer, until=V.v18_08)
    max_vsize_task: int | None = gated(Integer, until=V.v18_08)
    min_cpu: int | None = gated(Integer, until=V.v18_08)
    min_cpu_node: int | None = gated(Integer, until=V.v18_08)
    min_cpu_task: int | None = gated(Integer, until=V.v18_08)
    step_name: str | None = wire(Str, means=M.name)
    nodelist: str | None = wire(Str, means=M.hosts)
    nodes_alloc: int | None = wire(Integer)
    node_inx: str | None = wire(Str, means=M.plain)
    time_end: int | None = wire(Timestamp)
    time_start: int | None = wire(Timestamp)
    time_suspended: int | None = wire(Unsigned)
    req_cpufreq_min: int | None = gated(Integer, since=V.v15_08)
    req_cpufreq: int | None = wire(Integer)
    req_cpufreq_gov: int | None = gated(Integer, since=V.v15_08)
    state: int | None = wire(Integer, means=JOB_STATE)
    id_step: int | None = wire(Integer)
    step_het_comp: int | None = gated(Integer, since=V.v20_11)
    cwd: str | None = gated(Str, since=V.v25_05, means=M.path)
    std_err: str | None = gated(Str, since=V.v25_05, means=M.path)
    std_in: str | None = gated(Str, since=V.v25_05, means=M.path)
    std_out: str | None = gated(Str, since=V.v25_05, means=M.path)
    submit_line: str | None = gated(Str, since=V.v21_08, means=M.free_text)
    sys_sec: int | None = wire(Unsigned)
    sys_usec: int | None = wire(Integer)
    task_cnt: int | None = wire(Integer)
    task_dist: int | None = wire(Integer)
    timelimit: int | None = gated(Integer, since=V.v25_05)
    tres_alloc: str | None = gated(Str, since=V.v15_08, means=M.tres)
    tres_usage_in_ave: str | None = gated(Str, since=V.v18_08, means=M.tres)
    tres_usage_in_max: str | None = gated(Str, since=V.v18_08, means=M.tres)
    tres_usage_in_max_nodeid: str | None = gated(Str, since=V.v18_08, means=M.tres)
    tres_usage_in_max_taskid: str | None = gated(Str, since=V.v18_08, means=M.tres)
    tres_usage_in_min: str | None = gated(Str, since=V.v18_08, means=M.tres)
    tres_usage_in_min_nodeid: str | None = gated(Str, since=V.v18_08, means=M.tres)
    tres_usage_in_min_taskid: str | None = gated(Str, since=V.v18_08, means=M.tres)
    tres_usage_in_tot: str | None = gated(Str, since=V.v18_08, means=M.tres)
    tres_usage_out_ave: str | None = gated(Str, since=V.v18_08, means=M.tres)
    tres_usage_out_max: str | None = gated(Str, since=V.v18_08, means=M.tres)
    tres_usage_out_max_nodeid: str | None = gated(Str, since=V.v18_08, means=M.tres)
    tres_usage_out_max_taskid: str | None = gated(Str, since=V.v18_08, means=M.tres)
    # Slurm fills this one from tres_usage_out_max, so the true minimum is lost.
    tres_usage_out_min: str | None = gated(Str, since=V.v18_08, means=M.tres)
    tres_usage_out_min_nodeid: str | None = gated(Str, since=V.v18_08, means=M.tres)
    tres_usage_out_min_taskid: str | None = gated(Str, since=V.v18_08, means=M.tres)
    tres_usage_out_tot: str | None = gated(Str, since=V.v18_08, means=M.tres)
    user_sec: int | None = wire(Unsigned)
    user_usec: int | None = wire(Integer)


@message("suspend_table", channel="archive", event_time="time_start")
class SuspendTable:
    """An archived period for which a job was suspended. In Slurm: _pack_local_suspend."""

    id_assoc: int | None = wire(Integer)
    job_db_inx: int | None = wire(Unsigned, means=M.job_row)
    time_end: int | None = wire(Timestamp)
    time_start: int | None = wire(Timestamp)


@message("job_env_table", channel="archive", since=V.v23_02)
class JobEnvTable:
    """An archived environment of batch jobs.

    `last_used` is text, in the database's time zone. In Slurm: _pack_local_job_env.
    """

    hash_inx: int | None = wire(Unsigned)
    last_used: str | None = wire(Str, means=M.plain)
    env_hash: str | None = wire(Str, means=M.free_text)
    env_vars: str | None = wire(Str, secret=True)


@message("job_script_table", channel="archive", since=V.v23_02)
class JobScriptTable:
    """An archived batch script.

    `last_used` is text, in the database's time zone. In Slurm: _pack_local_job_script.
    """

    hash_inx: int | None = wire(Unsigned)
    last_used: str | None = wire(Str, means=M.plain)
    script_hash: str | None = wire(Str, means=M.free_text)
    batch_script: str | None = wire(Str, secret=True)
