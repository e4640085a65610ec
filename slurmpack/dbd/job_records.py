"""Jobs and steps as slurmdbd sends them to sacct."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from slurmpack.dbd.directory import Directory
from slurmpack.dbd.records import filled
from slurmpack.jobs import Job, Match, Step, words
from slurmpack.jobs.rows import STEP_COLUMNS
from slurmpack.jobs.timing import Window, job_timing, step_timing
from slurmpack.messages.dbd.jobs import JobRec, StepRec, StepStats
from slurmpack.messages.job_values import START_RECEIVED, per_cpu_bit
from slurmpack.messages.switches import JobQuery
from slurmpack.wire import INFINITE, NO_VAL, NO_VAL64, StepId
from slurmpack.wire.releases import Release


def _columns(*same: str, **renamed: str) -> dict[str, str]:
    """From each field of the message to the column that fills it."""
    return {name: name for name in same} | renamed


_JOB = _columns(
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
_STEP = _columns(
    "container", "cwd", "req_cpufreq_min", "req_cpufreq_gov", "std_err", "std_in", "std_out",
    "submit_line", "task_dist", "timelimit",
    nnodes="nodes_alloc", nodes="nodelist", ntasks="task_cnt",
    req_cpufreq_max="req_cpufreq", requid="kill_requid", stepname="step_name",
    sys_cpu_sec="sys_sec", sys_cpu_usec="sys_usec", tres_alloc_str="tres_alloc",
    user_cpu_sec="user_sec", user_cpu_usec="user_usec",
)  # fmt: skip
_USAGE = _columns("act_cpufreq", *(name for name in STEP_COLUMNS if name.startswith("tres_usage")))

# What slurmdbd sends for an unset column, where that is not zero or NULL.
_UNSET_IN_JOB = {
    **dict.fromkeys(("array_task_id", "het_job_offset", "state"), NO_VAL),
    # Zero would be root.
    **dict.fromkeys(("uid", "gid"), NO_VAL),
    **dict.fromkeys(("mcs_label", "wckey", "partition", "tres_alloc_str", "tres_req_str"), ""),
    "jobname": "",
    "nodes": "None assigned",
    "requid": INFINITE,
}
_UNSET_IN_STEP = {
    **dict.fromkeys(("req_cpufreq_min", "req_cpufreq_max", "req_cpufreq_gov"), NO_VAL),
    **dict.fromkeys(("nodes", "stepname", "tres_alloc_str"), ""),
    "requid": INFINITE,
}


def _values(row: Job | Step, columns: dict[str, str], unset: dict[str, Any]) -> dict[str, Any]:
    found = ((field, getattr(row, column)) for field, column in columns.items())
    return unset | {field: value for field, value in found if value is not None}


def _exit_code(row: Job | Step) -> int | None:
    return NO_VAL if row.exit_code is None and row.time_end else row.exit_code


@dataclass
class JobWriter:
    """For the answer to one query."""

    directory: Directory
    release: Release
    flags: int
    now: int
    window: Window | None

    def job(self, match: Match) -> JobRec:
        job, names = match.job, self.directory.names
        timing = job_timing(job, self.now, self.window)
        cluster = self.directory.cluster_of(job.cluster)
        never_ran = not timing.start and timing.end and (job.flags or 0) & START_RECEIVED
        user = names.user(job.cluster, job.id_assoc, job.id_user)
        values = _values(job, _JOB, _UNSET_IN_JOB) | timing._asdict()
        values |= {
            "account": job.account or names.account(job.cluster, job.id_assoc),
            "cluster": cluster,
            "env": job.env_vars if self.flags & JobQuery.ENV else None,
            "exitcode": _exit_code(job),
            "req_mem": self._memory_request(job),
            "resv_name": names.reservation(job.cluster, job.id_resv),
            "script": job.batch_script if self.flags & JobQuery.SCRIPT else None,
            "show_full": int(match.has_line),
            "start": NO_VAL if never_ran else timing.start,
            "state": NO_VAL if timing.state is None else timing.state,
            "state_reason_prev": self._reason(job),
            "steps": [self._step(step, job) for step in match.steps],
            # With no name, the client looks the uid up on its own machine.
            "user": user or ("" if job.id_user is None else None),
        }
        return filled(JobRec, self.release, values | self.directory.position(cluster, job.id_assoc))

    def _memory_request(self, job: Job) -> int:
        if job.mem_req is None:
            return NO_VAL64
        return job.mem_req | per_cpu_bit(self.release) * bool(job.mem_req_is_per_cpu)

    def _reason(self, job: Job) -> int | None:
        """Their numbers differ between releases."""
        if not job.state_reason_prev or job.release == self.release:
            return job.state_reason_prev
        number = words.reason_number(words.reason(job.state_reason_prev, job.release), self.release)
        return NO_VAL if number is None else number

    def _step(self, step: Step, job: Job) -> StepRec:
        usage = _values(step, _USAGE, dict.fromkeys(_USAGE.keys() - {"act_cpufreq"}, ""))
        usage["consumed_energy"] = step.consumed_energy
        step_id = {"job_id": job.id_job, "step_id": step.id_step}
        step_id["step_het_comp"] = NO_VAL if step.step_het_comp is None else step.step_het_comp
        values = _values(step, _STEP, _UNSET_IN_STEP)
        values |= step_timing(step, job, self.now, self.window)._asdict()
        values |= {
            "exitcode": _exit_code(step),
            "stats": filled(StepStats, self.release, usage),
            "step_id": filled(StepId, self.release, step_id),
            "tot_cpu_sec": (step.user_sec or 0) + (step.sys_sec or 0),
            "tot_cpu_usec": (step.user_usec or 0) + (step.sys_usec or 0),
        }
        return filled(StepRec, self.release, values)
