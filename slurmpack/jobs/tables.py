"""The tidy tables, `jobs` and `steps`, as views on `job_rows` and `step_rows`."""

from __future__ import annotations

from collections.abc import Mapping

from slurmpack.columnar.engine import SCHEMA, Engine
from slurmpack.jobs.database import JobDatabase
from slurmpack.jobs.rows import STEP_NAME
from slurmpack.jobs.sql import script
from slurmpack.messages import tres
from slurmpack.messages.states import JOB_REVOKED, job_state_name
from slurmpack.wire.sentinels import NO_VAL

_MIB = 1 << 20
_YEAR_10000 = 253_402_300_800
_GPU = "gres/gpu"
USAGE_SQL = script("tables").format(year_10000=_YEAR_10000, mem=tres.MEM)
"""Defines the view `job_usage`, and macros for the tidy tables."""


def _amounts(**columns: str) -> dict[str, str]:
    return {name: f"amount({column})" for name, column in columns.items()}


def _usage(name: str, column: str, tres_id: int) -> dict[str, str]:
    return {name: f"tres_count(tres_usage_{column}, {tres_id})"}


_MEMORY = f"amount(mem_req, unit := {_MIB})"
_OUTCOME = {
    "state": "state_name",
    "exit_code": "exit_number(exit_code)",
    "exit_signal": "exit_signal(exit_code)",
}
_RUN = {
    "start_time": "moment(time_start)",
    "end_time": "moment(time_end)",
    "elapsed_seconds": "amount(dated(time_end) - dated(time_start) - amount(time_suspended))",
    "suspended_seconds": "amount(time_suspended)",
    "time_limit_seconds": f"amount(below(timelimit, {NO_VAL}), unit := 60)",
    "nodes": "amount(nodes_alloc)",
    "nodelist": "nodelist",
    "cpus": f"tres_count(tres_alloc, {tres.CPU})",
    "memory_bytes": f"amount(tres_count(tres_alloc, {tres.MEM}), unit := {_MIB})",
    "tres_alloc": "tres_alloc",
}
# A new column must not share its name with one of the other table: a join would turn ambiguous.
_JOBS = {
    "cluster": "cluster", "job_id": "id_job", "submit_time": "moment(time_submit)",
    "name": "job_name",
    **_amounts(
        array_job_id="id_array_job", array_task_id="id_array_task", het_job_id="het_job_id",
        het_job_offset="het_job_offset", uid="id_user", gid="id_group",
    ),
    "account": "coalesce(account, association_account)", "assoc_id": "amount(id_assoc)",
    "partition": "partition", **_amounts(qos_id="id_qos", reservation_id="id_resv"),
    "wckey": "wckey", **_OUTCOME,
    "derived_exit_code": f"exit_number(nullif(derived_ec, {NO_VAL - (1 << 32)}))",
    "derived_exit_signal": f"exit_signal(nullif(derived_ec, {NO_VAL - (1 << 32)}))",
    **_amounts(killed_by_uid="kill_requid", priority="priority"),
    "eligible_time": "moment(time_eligible)", **_RUN, "requested_cpus": "amount(cpus_req)",
    "requested_memory_per_cpu_bytes": f"if(mem_req_is_per_cpu, {_MEMORY}, null)",
    "requested_memory_per_node_bytes": f"if(mem_req_is_per_cpu, null, {_MEMORY})",
    "tres_req": "tres_req", "constraints": "constraints", "work_dir": "work_dir",
    "submit_line": "submit_line", "comment": "derived_es", "admin_comment": "admin_comment",
    "db_index": "job_db_inx", "release": "release", "user": "user_name", "group": "group_name",
    "qos": "qos_name", "gpus": "gpus", "billing": "billing", "tres": "tres",
    "wait_seconds": "amount(dated(time_start) - dated(time_eligible))",
    "used_cpu_seconds": "used_cpu_seconds", "peak_memory_bytes": "peak_memory_bytes",
    "suspensions": "coalesce(suspensions, [])",
    "run_seconds": f"""case
        when state = {JOB_REVOKED} then 0
        when held_from is null
            then if(is_described or time_end is not null and nodelist is null, 0, null)
        when is_datable(held_from, held_until) then active_seconds(
            suspensions, time_suspended, held_from, held_until, held_from, held_until
        )
    end""",
}  # fmt: skip
_USER, _SYSTEM = "microseconds(user_sec, user_usec)", "microseconds(sys_sec, sys_usec)"
_STEPS = {
    "cluster": "cluster", "job_id": "id_job", "job_submit_time": "moment(time_submit)",
    "step": STEP_NAME, "het_component": "amount(step_het_comp)", "name": "step_name", **_OUTCOME,
    **_RUN, "tasks": "amount(task_cnt)", "cpu_seconds": f"({_USER} + {_SYSTEM}) / 1e6",
    "user_cpu_seconds": f"{_USER} / 1e6", "system_cpu_seconds": f"{_SYSTEM} / 1e6",
    **_usage("max_rss_bytes", "in_max", tres.MEM), **_usage("ave_rss_bytes", "in_ave", tres.MEM),
    **_usage("max_vmem_bytes", "in_max", tres.VMEM),
    **_usage("max_disk_read_bytes", "in_max", tres.FS_DISK),
    **_usage("ave_disk_read_bytes", "in_ave", tres.FS_DISK),
    **_usage("max_disk_write_bytes", "out_max", tres.FS_DISK),
    **_usage("ave_disk_write_bytes", "out_ave", tres.FS_DISK),
    "energy_joules": "amount(consumed_energy)", "db_index": "job_db_inx", "release": "release",
    **_usage("total_rss_bytes", "in_tot", tres.MEM),
}  # fmt: skip
READS = " ".join((USAGE_SQL, *_JOBS.values(), *_STEPS.values()))
"""For `JobDatabase`."""
ORDER = {
    "jobs": "job_id, cluster, submit_time, db_index",
    "steps": "job_id, cluster, job_submit_time, db_index, start_time, step, het_component",
}


def state_name(state: int | None) -> str | None:
    """A requeued, resized or revoked job is stored as that flag alone."""
    return None if state is None else job_state_name(state).removeprefix("PENDING+")


def define_tidy_tables(database: JobDatabase) -> Engine:
    """As `main.jobs` and `main.steps`."""
    engine, names = database.query(), database.names
    engine.run(USAGE_SQL)
    engine.tabulate(
        "table state_names",
        "select state from job_rows union select state from step_rows",
        {"state": "bigint", "state_name": "varchar"},
        lambda state: (state_name(state),),
    )
    engine.define("table tres_names", {"id": "bigint", "name": "varchar"}, names.tres.items())
    engine.run(script("named_tres").format(gpu=_GPU, knows_gpus=_GPU in names.tres.values()))
    engine.run(f"""
        create view tidy_jobs as select {_cells(_JOBS)}
        from job_rows left join job_usage using (job_key) left join state_names using (state)
            left join named_tres using (tres_alloc)
        where id_job is not null;
        create view tidy_steps as select {_cells(_STEPS)}
        from (select * exclude (cluster, job_db_inx) from step_rows)
        left join state_names using (state) join (
            select job_key, cluster, id_job, time_submit, job_db_inx from merged_jobs
        ) using (job_key);
        create view main.jobs as from {SCHEMA}.tidy_jobs;
        create view main.steps as from {SCHEMA}.tidy_steps
    """)
    return engine


def _cells(columns: Mapping[str, str]) -> str:
    return ", ".join(f'{sql} as "{name}"' for name, sql in columns.items())
