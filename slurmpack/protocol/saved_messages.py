"""The accounting messages that slurmctld would send about a job that it has saved."""

from __future__ import annotations

from slurmpack.messages import behaviour
from slurmpack.messages.dbd.job_events import DbdJobComplete, DbdJobStart, DbdStepStart
from slurmpack.messages.job_values import EXCLUSIVE_BY_WHOLE_NODE_BIT
from slurmpack.messages.rpc.job_details import JobDetails
from slurmpack.messages.rpc.step_record import StepRecord
from slurmpack.messages.state.jobs import JobState as SavedJob
from slurmpack.messages.states import JOB_COMPLETING, JOB_REQUEUE, JOB_REVOKED, JOB_STATE_BASE
from slurmpack.wire.bitmaps import range_text
from slurmpack.wire.declare import from_sent, sent_in
from slurmpack.wire.releases import Release
from slurmpack.wire.sentinels import INFINITE, NO_VAL
from slurmpack.wire.step_ids import StepId

_HELD_BY_ARRAY_LIMIT = 72
_FEATURES, _PREFERRED_FEATURES = 1, 2


def job_start_of(job: SavedJob, release: Release) -> DbdJobStart | None:
    """`release` is the job's own. None for a job with no submit time, which is never accounted.

    What only the configuration tells is left unset: a partition's exclusiveness, and whether
    the site keeps the paths of output files.
    """
    if not (details := job.details) or not details.submit_time:
        return None
    tasks = job.array_recs if job.array_recs and job.array_recs.task_id_str else None
    is_waiting = job.is_pending and not job.job_state & JOB_COMPLETING
    is_throttled = job.state_reason == _HELD_BY_ARRAY_LIMIT
    same = (
        "account", "array_job_id", "array_task_id", "assoc_id", "container", "db_flags", "db_index",
        "gres_used", "het_job_id", "job_id", "job_state", "licenses", "mcs_label", "name", "nodes",
        "priority", "qos_id", "restart_cnt", "resv_id", "tres_alloc_str", "tres_req_str", "wckey",
    )  # fmt: skip
    same_in_details = (
        "env_hash", "qos_req", "resv_req", "script_hash", "segment_size", "std_err", "std_in",
        "submit_line", "submit_time", "work_dir",
    )  # fmt: skip
    values = {name: getattr(job, name) for name in same}
    values |= {name: getattr(details, name) for name in same_in_details}
    values |= {
        # Until a job has nodes, the saved count is the scheduler's guess.
        "alloc_nodes": job.total_nodes if job.nodes else 0,
        "array_max_tasks": tasks.max_run_tasks if tasks else 0,
        "array_task_pending": _tasks_in(tasks.task_id_str) if tasks else 0,
        "array_task_str": tasks.task_id_str if tasks else None,
        "constraints": details.features if job.is_pending else _features_in_force(details),
        "eligible_time": INFINITE if is_throttled else job.resize_time or details.begin_time,
        "exclusive": _exclusive(details),
        "gid": job.group_id,
        "het_job_offset": job.het_job_offset if job.het_job_id else NO_VAL,
        "node_inx": _node_indexes(job),
        "oversubscribe": int(details.share_res == 1),
        # Once a job starts, slurmctld puts its partition first among those that it asked for.
        "partition": job.partition if job.is_pending else (job.partition or "").partition(",")[0],
        "req_cpus": _first_set(details.min_cpus, details.orig_min_cpus),
        "req_mem": _first_set(details.pn_min_memory, details.orig_pn_min_memory),
        "sluid": job.step_id.sluid,
        "start_time": 0 if is_waiting else job.start_time,
        "state_reason_prev": job.state_reason_prev_db,
        "std_out": details.std_out or _default_output(job, details, release),
        "timelimit": job.time_limit,
        "uid": job.user_id,
    }
    return from_sent(DbdJobStart, release, values)


def job_complete_of(job: SavedJob, release: Release) -> DbdJobComplete:
    """For a job that has ended. Who cancelled it is not saved."""
    flag = next((flag for flag in (JOB_REQUEUE, JOB_REVOKED) if job.job_state & flag), None)
    same = (
        "admin_comment", "assoc_id", "comment", "db_index", "derived_ec", "end_time", "exit_code",
        "extra", "failed_node", "job_id", "nodes", "system_comment", "tres_alloc_str",
    )  # fmt: skip
    values = {name: getattr(job, name) for name in same}
    values |= {
        "job_state": flag or job.job_state & JOB_STATE_BASE,
        "req_uid": INFINITE,
        "start_time": job.resize_time or job.start_time,
        "submit_time": accounted_submit_time(job),
    }
    return from_sent(DbdJobComplete, release, values)


def step_start_of(job: SavedJob, step: StepRecord, release: Release) -> DbdStepStart:
    places = step.step_layout if step.step_layout and step.step_layout.task_cnt else None
    same = (
        "container", "cwd", "name", "state", "std_err", "std_in", "std_out", "submit_line",
        "time_limit", "tres_alloc_str",
    )  # fmt: skip
    values = {name: getattr(step, name) for name in same}
    values |= {
        "assoc_id": job.assoc_id,
        "db_index": job.db_index,
        "job_submit_time": accounted_submit_time(job),
        "node_cnt": places.node_cnt if places else job.total_nodes,
        "node_inx": None,
        "nodes": places.node_list if places else job.nodes,
        "req_cpufreq_gov": step.cpu_freq_gov,
        "req_cpufreq_max": step.cpu_freq_max,
        "req_cpufreq_min": step.cpu_freq_min,
        "start_time": step.start_time,
        "step_id": StepId(
            sluid=job.step_id.sluid or (0 if release in sent_in(StepId, "sluid") else None),
            job_id=job.job_id,
            step_id=step.step_id.step_id,
            step_het_comp=step.step_id.step_het_comp,
        ),
        "task_dist": places.task_dist if places else 0,
        "total_tasks": places.task_cnt if places else job.total_cpus,
    }
    return from_sent(DbdStepStart, release, values)


def accounted_submit_time(job: SavedJob) -> int:
    """Each size of a resized job is a row of its own, submitted at the resize."""
    return job.resize_time or (job.details.submit_time if job.details else 0)


def _first_set(value: int | None, otherwise: int) -> int:
    return otherwise if value is None else value


def _node_indexes(job: SavedJob) -> str | None:
    """The nodes' places in the configuration, which only 24.05 to 25.11 save."""
    bitmap = job.job_resrcs and job.job_resrcs.node_bitmap
    return range_text(bitmap.set) if bitmap and job.nodes else None


def _tasks_in(mask: str | None) -> int:
    try:
        return int(mask or "0", 16).bit_count()
    except ValueError:
        return 0


def _features_in_force(details: JobDetails) -> str | None:
    choices = {_FEATURES: details.features, _PREFERRED_FEATURES: details.prefer}
    return choices.get(details.features_use)


def _exclusive(details: JobDetails) -> int:
    if details.share_res == 1:
        return 0
    by_bit = EXCLUSIVE_BY_WHOLE_NODE_BIT.items()
    return next((value for bit, value in by_bit if details.whole_node & bit), 0)


def _default_output(job: SavedJob, details: JobDetails, release: Release) -> str | None:
    if not job.batch_flag or release >= behaviour.OMITS_DEFAULT_OUTPUT_PATH:
        return None
    return f"{details.work_dir}/slurm-{'%A_%a' if job.array_job_id else '%j'}.out"
