"""Jobs and steps as slurmdbd sends them to sacct."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from slurmpack.dbd.directory import Directory
from slurmpack.dbd.records import filled
from slurmpack.jobs import reply_fields
from slurmpack.jobs.rows import Job, Step
from slurmpack.messages import words
from slurmpack.messages.dbd.jobs import JobRec, StepRec, StepStats
from slurmpack.messages.job_values import START_RECEIVED, per_cpu_bit
from slurmpack.messages.switches import JobQuery
from slurmpack.wire import INFINITE, NO_VAL, NO_VAL64, StepId
from slurmpack.wire.releases import Release

if TYPE_CHECKING:
    from slurmpack.jobs import Match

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
_UNSET_USAGE = dict.fromkeys(reply_fields.USAGE.keys() - {"act_cpufreq"}, "")


def _values(row: Job | Step, columns: dict[str, str], unset: dict[str, Any]) -> dict[str, Any]:
    found = ((field, getattr(row, column)) for field, column in columns.items())
    return unset | {field: value for field, value in found if value is not None}


def _exit_code(row: Job | Step) -> int | None:
    return NO_VAL if row.exit_code is None and row.time_end else row.exit_code


@dataclass
class JobWriter:
    """Builds the job and step records for the answer to one query."""

    directory: Directory
    release: Release
    flags: int

    def job(self, match: Match) -> JobRec:
        job, names = match.job, self.directory.names
        timing = job.timing
        cluster = self.directory.cluster_of(job.cluster)
        never_ran = not timing.start and timing.end and (job.flags or 0) & START_RECEIVED
        user = names.user(job.cluster, job.id_assoc, job.id_user)
        values = _values(job, reply_fields.JOB, _UNSET_IN_JOB) | timing._asdict()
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
        usage = _values(step, reply_fields.USAGE, _UNSET_USAGE)
        usage["consumed_energy"] = step.consumed_energy
        step_id = {"job_id": job.id_job, "step_id": step.id_step}
        step_id["step_het_comp"] = NO_VAL if step.step_het_comp is None else step.step_het_comp
        values = _values(step, reply_fields.STEP, _UNSET_IN_STEP)
        values |= step.timing._asdict()
        values |= {
            "exitcode": _exit_code(step),
            "stats": filled(StepStats, self.release, usage),
            "step_id": filled(StepId, self.release, step_id),
            "tot_cpu_sec": (step.user_sec or 0) + (step.sys_sec or 0),
            "tot_cpu_usec": (step.user_usec or 0) + (step.sys_usec or 0),
        }
        return filled(StepRec, self.release, values)
