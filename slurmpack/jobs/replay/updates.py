"""What each message does to a job's row or a step's, by slurmdbd's rules."""

from __future__ import annotations

from collections.abc import Callable
from operator import attrgetter
from typing import Any

from slurmpack.jobs.replay.facts import NO_INDEX, Fact
from slurmpack.jobs.rows import Job, Step
from slurmpack.jobs.unset import JOB_UNSET, STEP_UNSET
from slurmpack.messages import behaviour, states, tres
from slurmpack.messages.job_values import (
    EXCLUSIVE_NAMES,
    OVERSUBSCRIBE_NAMES,
    START_RECEIVED,
    per_cpu_bit,
    todays_distribution,
)
from slurmpack.messages.states import JOB_STATE_BASE, BaseState
from slurmpack.wire.releases import Release
from slurmpack.wire.sentinels import BATCH_STEP, EXTERN_STEP, NO_VAL, NO_VAL64


def copier(*same: str, **renamed: str) -> Callable[[Job | Step, Any], None]:
    """Fills each column from a message's field, of the same name or another, unless it is None."""
    columns, values_in = (*same, *renamed), attrgetter(*same, *renamed.values())

    def copy(row: Job | Step, message: Any) -> None:
        held = vars(row)
        for column, value in zip(columns, values_in(message), strict=True):
            if value is not None:
                held[column] = value

    return copy


_copy_job_start = copier(
    "account", "array_max_tasks", "constraints", "container", "het_job_id", "het_job_offset",
    "licenses", "mcs_label", "partition", "qos_req", "restart_cnt", "resv_req", "segment_size",
    "sluid", "state_reason_prev", "std_err", "std_in", "std_out", "submit_line", "timelimit",
    "wckey", "work_dir", "array_task_pending", "env_hash", "node_inx", "script_hash",
    batch_script="script", env_vars="env",
    flags="db_flags", id_array_job="array_job_id", id_array_task="array_task_id",
    id_assoc="assoc_id", id_block="block_id", id_group="gid", id_qos="qos_id", id_resv="resv_id",
    id_user="uid", nodes_alloc="alloc_nodes", time_eligible="eligible_time",
    time_start="start_time", tres_alloc="tres_alloc_str", tres_req="tres_req_str",
)  # fmt: skip
_copy_job_end = copier(
    "admin_comment", "extra", "failed_node", "system_comment",
    derived_es="comment", kill_requid="req_uid", time_end="end_time", tres_alloc="tres_alloc_str",
)  # fmt: skip
_copy_step_start = copier(
    "container", "cwd", "node_inx", "req_cpufreq_gov", "std_err", "std_in", "std_out",
    "submit_line",
    nodelist="nodes", nodes_alloc="node_cnt", task_cnt="total_tasks", timelimit="time_limit",
    tres_alloc="tres_alloc_str",
)  # fmt: skip


def set_columns(row: Job | Step) -> dict[str, Any]:
    """The row's attributes, without those whose value stands for "unset"."""
    unset = JOB_UNSET if isinstance(row, Job) else STEP_UNSET
    return {
        name: value
        for name, value in vars(row).items()
        if value is not None and value != "" and not (name in unset and value in unset[name])
    }


def set_memory_request(job: Job, request: int | None, release: Release) -> None:
    if request is None or request in (NO_VAL, NO_VAL64):
        job.mem_req = job.mem_req_is_per_cpu = None
    else:
        bit = per_cpu_bit(release)
        job.mem_req, job.mem_req_is_per_cpu = request & ~bit, bool(request & bit)


def start_job(job: Job, message: Fact, release: Release) -> None:
    is_update = job.is_described and updates_row(message, release)
    _copy_job_start(job, message)
    if not is_update:
        job.priority, job.cpus_req = message.priority, message.req_cpus
    job.is_described = True
    job.job_name, job.nodelist = message.name or "allocation", message.nodes
    job.array_task_str = message.array_task_str
    job.state = max(job.state or 0, message.job_state & JOB_STATE_BASE)
    set_memory_request(job, message.req_mem, release)
    if message.job_state & states.JOB_RESIZING:
        job.time_start = message.eligible_time
    if release < behaviour.STORES_ZERO_ELIGIBLE_TIME:
        job.time_eligible = message.eligible_time or message.submit_time
    if message.alloc_cpus:
        job.tres_alloc = f"{tres.CPU}={message.alloc_cpus}"
    if message.db_flags is not None and release >= behaviour.MARKS_START_RECEIVED:
        job.flags = message.db_flags | START_RECEIVED
    if message.exclusive is not None and message.oversubscribe is not None:
        job.exclusive = EXCLUSIVE_NAMES.get(message.exclusive, "NO")
        job.oversubscribe = OVERSUBSCRIBE_NAMES.get(message.oversubscribe, "NO")


def updates_row(message: Fact, release: Release) -> bool:
    """Whether slurmctld knew that the job was in the database. Otherwise the row is replaced."""
    if release >= behaviour.CONTROLLER_CHOOSES_INDEX:
        return bool((message.db_flags or 0) & START_RECEIVED)
    return message.db_index not in NO_INDEX


def complete_job(job: Job, message: Fact, release: Release) -> None:
    if not (message.end_time or message.start_time):
        return
    _copy_job_end(job, message)
    job.time_end = message.end_time or message.start_time
    flags = (states.JOB_RESIZING, states.JOB_REQUEUE, states.JOB_REVOKED)
    job.state = next(
        (f for f in flags if message.job_state & f), message.job_state & JOB_STATE_BASE
    )
    # 1 is Slurm's own "failed", which as a wait status would be a signal.
    job.exit_code = states.stored_job_status(message.exit_code)
    if message.derived_ec != NO_VAL:
        _derive_exit_code(job, message.derived_ec, release)
    # A job cancelled while it waited also has a start time here, but no nodes.
    if not job.time_start and message.nodes:
        job.nodelist, job.nodes_alloc, job.array_task_str = message.nodes, None, None
        job.time_start = None if job.state == states.JOB_RESIZING else message.start_time


def _derive_exit_code(job: Job, exit_code: int, release: Release) -> None:
    is_from_steps = release >= behaviour.DERIVES_EXIT_CODE_FROM_STEPS
    keeps_highest = is_from_steps and exit_code != states.OUT_OF_MEMORY_STATUS
    job.derived_ec = max(exit_code, job.derived_ec or 0) if keeps_highest else exit_code


def start_step(step: Step, message: Fact, release: Release) -> None:
    _copy_step_start(step, message)
    step.is_described = True
    step.step_name = step.step_name or message.name
    step.time_start = step.time_start or message.start_time
    step.state = BaseState.RUNNING.value if message.state is None else message.state
    step.task_dist = todays_distribution(message.task_dist, release)
    if message.total_cpus:
        step.tres_alloc = f"{tres.CPU}={message.total_cpus}"
    if message.req_cpufreq_max is None:
        step.req_cpufreq = message.req_cpufreq_min
    else:
        step.req_cpufreq_min, step.req_cpufreq = message.req_cpufreq_min, message.req_cpufreq_max


def complete_step(job: Job, step: Step, message: Fact) -> None:
    release = message.release
    step.time_end, step.exit_code = message.end_time, message.exit_code
    step.state = int(states.step_outcome(message.state, message.exit_code, release))
    is_plain_success = step.state == BaseState.COMPLETED != (message.state or 0) & JOB_STATE_BASE
    step.kill_requid = None if is_plain_success else message.req_uid
    if not step.is_described:
        step.time_start, step.task_cnt = message.start_time, message.total_tasks
    if message.has_usage:
        step.completion = message.row
    if message.job_tres_alloc_str is not None:
        job.tres_alloc = message.job_tres_alloc_str
    is_launched = step.id_step not in (BATCH_STEP, EXTERN_STEP)
    touches_job = message.job_tres_alloc_str or (is_launched and message.exit_code)
    if touches_job and release >= behaviour.DERIVES_EXIT_CODE_FROM_STEPS:
        _derive_exit_code(job, message.exit_code, release)


def suspend(job: Job, messages: list[Fact]) -> None:
    """Apply all of a job's suspensions and resumptions, in time order, once its steps are known."""
    if not messages:
        for row in job.rows:
            row.time_suspended = 0
        return
    since = unexplained = None
    suspensions: list[tuple[int, int | None]] = []
    for message in messages:
        state = message.job_state & JOB_STATE_BASE
        if state == BaseState.SUSPENDED:
            since = since or message.suspend_time
            # Equal messages count once, so two suspensions in one second leave a lone resumption.
            unexplained = None if unexplained == since else unexplained
        elif since:
            suspensions.append((since, message.suspend_time))
            since = None
        else:
            unexplained = message.suspend_time
        if not job.time_end:
            job.state = state
    if since:
        suspensions.append((since, job.time_end or None))
    job.suspensions = suspensions
    for row in job.rows:
        start, end = row.time_start or 0, row.time_end
        is_batch_step = isinstance(row, Step) and row.id_step == BATCH_STEP
        if is_batch_step and row.release < behaviour.REPORTS_BATCH_STEP_START:
            row.time_suspended = 0
            continue
        if unexplained and start < unexplained and (not end or end >= unexplained):
            continue
        row.time_suspended = sum(
            max(0, min(until, end or until) - max(begun, start))
            for begun, until in suspensions
            if until
        )
        if since and not end and not job.time_end:
            row.state = BaseState.SUSPENDED.value


def flush(job: Job, time: int) -> None:
    """slurmctld started afresh, and slurmdbd ended what was unfinished."""
    for row in job.rows:
        if not row.time_end:
            row.state, row.time_end = BaseState.CANCELLED.value, time
