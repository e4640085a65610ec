"""The fields of the jobs and steps in DBD_GOT_JOBS that hold a column just as it is stored."""

from __future__ import annotations

from slurmpack.jobs.rows import USAGE_COLUMNS


def _columns(*same: str, **renamed: str) -> dict[str, str]:
    """From each field of the message to the column that fills it."""
    return {name: name for name in same} | renamed


JOB = _columns(
    "account", "admin_comment", "array_max_tasks", "array_task_str", "constraints", "container",
    "derived_ec", "derived_es", "exclusive", "extra", "failed_node", "flags", "het_job_id",
    "het_job_offset", "licenses", "mcs_label", "oversubscribe", "partition", "priority", "qos_req",
    "restart_cnt", "resv_req", "segment_size", "sluid", "state", "std_err", "std_in", "std_out",
    "submit_line", "system_comment", "timelimit", "wckey", "work_dir",
    alloc_nodes="nodes_alloc", array_job_id="id_array_job", array_task_id="id_array_task",
    associd="id_assoc", blockid="id_block", db_index="job_db_inx", eligible="time_eligible",
    gid="id_group", jobid="id_job", jobname="job_name", nodes="nodelist",
    qosid="id_qos", req_cpus="cpus_req", requid="kill_requid", resvid="id_resv",
    submit="time_submit", tres_alloc_str="tres_alloc", tres_req_str="tres_req", uid="id_user",
    wckeyid="id_wckey",
)  # fmt: skip
STEP = _columns(
    "container", "cwd", "req_cpufreq_min", "req_cpufreq_gov", "std_err", "std_in", "std_out",
    "submit_line", "task_dist", "timelimit",
    nnodes="nodes_alloc", nodes="nodelist", ntasks="task_cnt",
    req_cpufreq_max="req_cpufreq", requid="kill_requid", stepname="step_name",
    sys_cpu_sec="sys_sec", sys_cpu_usec="sys_usec", tres_alloc_str="tres_alloc",
    user_cpu_sec="user_sec", user_cpu_usec="user_usec",
)  # fmt: skip
USAGE = _columns("act_cpufreq", *(name for name in USAGE_COLUMNS if name.startswith("tres_usage")))
