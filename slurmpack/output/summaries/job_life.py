"""The RPCs that ask for a job, start it, act on it and end it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import fields
from typing import Any

from slurmpack.messages.job_values import per_cpu_bit
from slurmpack.messages.rpc.codes import error_name
from slurmpack.messages.rpc.identity import NOBODY
from slurmpack.output.summaries import summary
from slurmpack.output.summaries.phrases import (
    at,
    by_meaning,
    exit_status,
    named,
    return_code,
    set_fields,
    signal,
)
from slurmpack.output.summaries.rpc import origin
from slurmpack.output.units import byte_size, duration
from slurmpack.protocol.job_credentials import grant_in
from slurmpack.sources.record import Record
from slurmpack.wire.releases import RELEASES
from slurmpack.wire.sentinels import INFINITE, NO_VAL, known32, known64
from slurmpack.wire.step_ids import StepId

Phrases = Iterator[str | None]

_PER_CPU = per_cpu_bit(RELEASES[-1])
_MOST_LISTED = 8
# What scontrol fills in by itself, or what the line has said already.
_NOT_CHANGES = (
    "step_id.", "job_id_str=", "user_id=", "group_id=", "bitflags=", "select_jobinfo.",
    "environment=", "spank_job_env=",
)  # fmt: skip
# These are NO_VAL if left alone, and most other numbers 0. A hold sets the priority to 0.
_ZERO_IS_A_CHANGE = (
    "priority", "site_factor", "requeue", "reboot", "shared", "contiguous", "mail_type",
    "min_nodes", "time_limit", "time_min", "pn_min_memory", "pn_min_tmp_disk", "req_switch",
    "wait4switch", "delay_boot",
)  # fmt: skip
_UNSET_BYTE = "=254"


def _is_job(job_id: int | None) -> bool:
    return bool(known32(job_id))


def _subject(record: Record, step_id: StepId | None = None, text: str | None = None) -> str | None:
    """The job as the user spelled it, else as the body has it, else as the reader found it."""
    if text:
        return named("job", text)
    known = next((s for s in (step_id, record.step_id) if s and _is_job(s.job_id)), None)
    return named("step" if "." in str(known) else "job", str(known)) if known else None


def _job(job_id: int | None) -> str | None:
    return named("job", job_id) if _is_job(job_id) else None


def _span(name: str, least: int, most: int) -> str | None:
    if known32(least) is None:
        return None
    return f"{name}={least}" if known32(most) in (None, 0, least) else f"{name}={least}-{most}"


def _minutes(name: str, minutes: int) -> str | None:
    if minutes == NO_VAL:
        return None
    return f"{name}={'UNLIMITED' if minutes == INFINITE else duration(minutes * 60)}"


def _memory(mebibytes: int) -> str | None:
    if not known64(mebibytes):
        return None
    name = "mem_per_cpu" if mebibytes & _PER_CPU else "mem"
    return f"{name}={byte_size((mebibytes & ~_PER_CPU) << 20)}"


def _listed(name: str, items: list[Any]) -> str | None:
    more = ",..." * (len(items) > _MOST_LISTED)
    return named(name, ",".join(map(str, items[:_MOST_LISTED])) + more)


def _flags(record: Record) -> str | None:
    return f"flags={by_meaning(record, 'flags')}" if record.body.flags else None


def _failure(code: int, record: Record) -> str | None:
    return return_code(code, record) if code else None


def _owner(uid: int, record: Record) -> str | None:
    """A request that names no one is for its sender, who may be hidden."""
    return named("uid", record.uid if uid in (NOBODY, NO_VAL) else uid)


def _description(job: Any, record: Record) -> Phrases:
    yield named("name", job.name)
    yield _owner(job.user_id, record)
    yield named("account", job.account)
    yield named("partition", job.partition)
    yield named("qos", job.qos)
    yield named("array", job.array_inx)
    yield _span("nodes", job.min_nodes, job.max_nodes)
    yield named("tasks", known32(job.num_tasks))
    yield _memory(job.pn_min_memory)
    yield named("gres", job.tres_per_job or job.tres_per_node)
    yield _minutes("limit", job.time_limit)
    yield named("dependency", job.dependency)


@summary("REQUEST_SUBMIT_BATCH_JOB", "REQUEST_RESOURCE_ALLOCATION", "REQUEST_JOB_WILL_RUN")
def _submission(record: Record) -> Phrases:
    yield _subject(record, record.body.step_id)
    yield from _description(record.body, record)


@summary("REQUEST_SUBMIT_BATCH_HET_JOB", "REQUEST_HET_JOB_ALLOCATION")
def _heterogeneous_submission(record: Record) -> Phrases:
    components = record.body.job_req_list
    yield _subject(record)
    yield f"components={len(components)}"
    yield from _description(components[0], record) if components else ()


@summary("REQUEST_UPDATE_JOB")
def _update(record: Record) -> Phrases:
    job = record.body
    yield _subject(record, job.step_id, job.job_id_str)
    yield from (f"{name}=0" for name in _ZERO_IS_A_CHANGE if getattr(job, name) == 0)
    yield from (f'{field.name}=""' for field in fields(job) if getattr(job, field.name) == "")
    for phrase in set_fields(record):
        if not phrase.startswith(_NOT_CHANGES) and not phrase.endswith(_UNSET_BYTE):
            yield phrase


@summary("RESPONSE_SUBMIT_BATCH_JOB")
def _submitted(record: Record) -> Phrases:
    yield _job(record.body.step_id.job_id)
    yield _failure(record.body.error_code, record)
    yield from origin(record, names_job=False)
    yield named("comment", record.body.job_submit_user_msg)


@summary("REQUEST_UPDATE_CRONTAB")
def _crontab(record: Record) -> Phrases:
    yield f"uid={record.body.uid} entries={len(record.body.jobs)}"


@summary("RESPONSE_UPDATE_CRONTAB")
def _crontab_jobs(record: Record) -> Phrases:
    yield _listed("job", record.body.jobids)
    yield return_code(record.body.return_code, record)
    yield from origin(record, names_job=False)
    yield named("comment", record.body.err_msg)


@summary("RESPONSE_JOB_WILL_RUN")
def _forecast(record: Record) -> Phrases:
    forecast = record.body
    yield _job(forecast.step_id.job_id)
    yield at("start", forecast.start_time)
    yield named("partition", forecast.part_name)
    yield named("nodes", forecast.node_list)
    yield f"cpus={forecast.proc_cnt}"
    yield _listed("preempts", forecast.preemptee_job_id or [])
    yield from origin(record, names_job=False)


@summary(
    "RESPONSE_RESOURCE_ALLOCATION", "RESPONSE_JOB_ALLOCATION_INFO", "RESPONSE_HET_JOB_ALLOCATION"
)
def _allocation(record: Record) -> Phrases:
    components = getattr(record.body, "job_resp_list", [record.body])
    for first in components[:1]:
        yield _job(first.step_id.job_id)
        yield named("partition", first.partition)
        yield named("nodes", first.node_list) or "pending"
        yield _failure(first.error_code, record)
    yield f"components={len(components)}" if len(components) != 1 else None
    yield from origin(record, names_job=False)


@summary(
    "REQUEST_JOB_ALLOCATION_INFO", "REQUEST_HET_JOB_ALLOC_INFO", "REQUEST_JOB_END_TIME",
    "REQUEST_JOB_READY", "REQUEST_STEP_LAYOUT", "REQUEST_REATTACH_TASKS", "REQUEST_JOB_SBCAST_CRED",
    "REQUEST_JOB_MEM_USAGE", "REQUEST_STEPS_DRAINED_SUBSCRIBE",
)  # fmt: skip
def _subject_alone(record: Record) -> Phrases:
    yield _subject(record, record.body.step_id)


@summary("REQUEST_JOB_STEP_CREATE")
def _step_request(record: Record) -> Phrases:
    step = record.body
    yield _subject(record, record.step_id or step.step_id)
    yield named("name", step.name)
    yield _owner(step.user_id, record)
    yield _span("nodes", step.min_nodes, step.max_nodes)
    yield named("tasks", known32(step.num_tasks))
    yield _memory(step.pn_min_memory)
    yield _minutes("limit", step.time_limit) if step.time_limit else None
    yield _flags(record)


def _layout(layout: Any) -> Phrases:
    if layout:
        yield named("nodes", layout.node_list)
        yield f"tasks={layout.task_cnt}"


@summary("RESPONSE_JOB_STEP_CREATE")
def _step_created(record: Record) -> Phrases:
    step, grant = record.body, grant_in(record.body, record.release)
    yield _subject(record, grant.step_id if grant else step.step_id)
    yield from _layout(step.step_layout)
    yield from origin(record, names_job=False)


@summary("RESPONSE_STEP_LAYOUT")
def _step_layout(record: Record) -> Phrases:
    yield _subject(record)
    yield from _layout(record.body.step_layout)
    yield from origin(record, names_job=False)


@summary("REQUEST_UPDATE_JOB_STEP")
def _step_update(record: Record) -> Phrases:
    yield _subject(record, record.body.step_id)
    yield _minutes("limit", record.body.time_limit)


def _launch(launch: Any, record: Record) -> Phrases:
    """For a batch script or tasks. The arguments are left out, as they can be long or private."""
    grant = grant_in(launch, record.release)
    yield named("uid", grant.id.uid if grant else launch.uid)
    if hasattr(launch, "script"):
        yield named("nodes", launch.nodes)
        if _is_job(launch.array_job_id):
            yield f"array={launch.array_job_id}_{launch.array_task_id}"
        yield named("restarts", launch.restart_cnt or None)
    else:
        yield named("nodes", launch.complete_nodelist)
        yield f"tasks={launch.ntasks}"
        yield named("command", launch.argv[0] if launch.argv else None)


def _granted_job(record: Record) -> int | None:
    grant = grant_in(record.body, record.release)
    job_id: int | None = grant.step_id.job_id if grant else record.body.job_id
    return job_id


@summary("REQUEST_BATCH_JOB_LAUNCH")
def _batch_launch(record: Record) -> Phrases:
    job_id = _granted_job(record)
    yield f"step={job_id}.batch" if job_id else None
    yield from _launch(record.body, record)


@summary("REQUEST_LAUNCH_TASKS")
def _task_launch(record: Record) -> Phrases:
    yield _subject(record, record.body.step_id)
    yield from _launch(record.body, record)


@summary("REQUEST_LAUNCH_PROLOG")
def _prolog(record: Record) -> Phrases:
    yield _job(_granted_job(record))
    yield f"uid={record.body.uid}"
    yield named("nodes", record.body.nodes)
    yield "with the job's record" if record.body.job_ptr else None


@summary("RESPONSE_LAUNCH_TASKS", "RESPONSE_REATTACH_TASKS")
def _tasks(record: Record) -> Phrases:
    tasks = record.body
    yield _subject(record, getattr(tasks, "step_id", None))
    yield named("node", tasks.node_name)
    yield return_code(tasks.return_code, record)
    yield _listed("pids", tasks.local_pids)


@summary(
    "REQUEST_TERMINATE_JOB", "REQUEST_ABORT_JOB", "REQUEST_KILL_PREEMPTED", "REQUEST_KILL_TIMELIMIT"
)
def _termination(record: Record) -> Phrases:
    job = record.body
    yield _subject(record, job.step_id)
    # Only the request that runs the epilog is sure to have the state and the exit code filled in.
    if record.type == "REQUEST_TERMINATE_JOB":
        yield f"state={by_meaning(record, 'job_state')}"
        yield exit_status(job.exit_code)
    yield named("nodes", job.nodes)
    yield named("details", job.details)


@summary(
    "REQUEST_KILL_JOB", "REQUEST_CANCEL_JOB_STEP", "SRUN_STEP_SIGNAL", "REQUEST_SIGNAL_TASKS",
    "REQUEST_TERMINATE_TASKS",
)  # fmt: skip
def _signal(record: Record) -> Phrases:
    yield _subject(record, record.body.step_id, getattr(record.body, "sjob_id", None))
    yield signal(record.body.signal)
    yield _flags(record)


@summary("REQUEST_KILL_JOBS")
def _signal_many(record: Record) -> Phrases:
    jobs = record.body
    yield _listed("job", jobs.jobs_array)
    yield signal(jobs.signal)
    yield _flags(record)
    yield named("user", jobs.user_name)
    for name in ("job_name", "account", "partition", "qos", "reservation", "wckey", "nodelist"):
        yield named(name, getattr(jobs, name))


def _outcomes(record: Record, codes: list[tuple[object, int]]) -> Phrases:
    failures = [f"{job}:{error_name(code, record.release)}" for job, code in codes if code]
    yield _listed("done", [job for job, code in codes if not code])
    yield _listed("failed", failures) or "rc=0"
    yield from origin(record, names_job=not codes)


@summary("RESPONSE_KILL_JOBS")
def _signalled(record: Record) -> Phrases:
    jobs = record.body.job_responses
    yield from _outcomes(record, [(job.id.step_id, job.error_code) for job in jobs])


@summary("RESPONSE_JOB_ARRAY_ERRORS")
def _array_errors(record: Record) -> Phrases:
    yield from _outcomes(record, [(e.job_array_id, e.error_code) for e in record.body.errors])


@summary("REQUEST_SUSPEND", "SRUN_REQUEST_SUSPEND", "REQUEST_SUSPEND_INT")
def _suspension(record: Record) -> Phrases:
    yield _subject(record, record.body.step_id, getattr(record.body, "job_id_str", None))
    yield f"op={by_meaning(record, 'op')}"


@summary("REQUEST_JOB_REQUEUE")
def _requeue(record: Record) -> Phrases:
    yield _subject(record, record.body.step_id, record.body.job_id_str)
    yield _flags(record)


@summary("REQUEST_TOP_JOB")
def _top(record: Record) -> Phrases:
    yield _subject(record, text=record.body.job_id_str)


@summary("REQUEST_JOB_NOTIFY", "SRUN_USER_MSG")
def _notice(record: Record) -> Phrases:
    notice = record.body
    yield _subject(record, notice.step_id)
    yield named("message", notice.msg if record.type == "SRUN_USER_MSG" else notice.message)


@summary("SRUN_TIMEOUT")
def _timeout(record: Record) -> Phrases:
    yield _subject(record, record.body.step_id)
    yield at("ends", record.body.timeout)


@summary("SRUN_NODE_FAIL", "SRUN_STEP_MISSING", "REQUEST_STEPMGR_RESIZE_KILL_STEPS")
def _lost_nodes(record: Record) -> Phrases:
    yield _subject(record, record.body.step_id)
    yield named("nodes", record.body.nodelist)


@summary("SRUN_NET_FORWARD")
def _x11(record: Record) -> Phrases:
    yield _subject(record, record.body.step_id)
    yield named("target", record.body.target)
    yield named("port", record.body.port or None)


@summary("RESPONSE_JOB_MEM_USAGE", "REQUEST_UPDATE_JOB_MEM", "RESPONSE_UPDATE_JOB_MEM")
def _job_memory(record: Record) -> Phrases:
    yield _subject(record, record.body.step_id)
    yield from (phrase for phrase in set_fields(record) if not phrase.startswith("step_id."))


@summary("REQUEST_SBCAST_CRED_NO_JOB", "RESPONSE_JOB_SBCAST_CRED")
def _broadcast_nodes(record: Record) -> Phrases:
    yield named("nodes", record.body.node_list)
    yield from origin(record)


@summary("REQUEST_FILE_BCAST")
def _block(record: Record) -> Phrases:
    block = record.body
    yield _subject(record, block.cred.arg and block.cred.arg.step_id)
    yield named("file", block.fname)
    yield f"block={block.block_no} size={byte_size(block.uncomp_len)}"
    yield _flags(record)


@summary("REQUEST_FORWARD_DATA")
def _forwarded(record: Record) -> Phrases:
    yield named("to", record.body.address)
    yield f"size={byte_size(len(record.body.data))}"


@summary("PMI_KVS_PUT_REQ", "PMI_KVS_GET_RESP")
def _keys(record: Record) -> Phrases:
    yield f"keys={sum(len(keys.pairs) for keys in record.body.kvs_comm_ptr)}"


@summary("PMI_KVS_GET_REQ")
def _barrier(record: Record) -> Phrases:
    yield f"task={record.body.task_id} of={record.body.size}"
    yield named("node", record.body.hostname)


@summary("STEPD_INIT")
def _stepd_init(record: Record) -> Phrases:
    init, extra = record.body, record.extra or {}
    yield _subject(record)
    yield named("node", init.conf.node_name)
    yield from _launch(init.msg, record)
    yield f"release={record.release} (from slurmd's configuration in it)"
    yield f"-> {return_code(extra['rc'] & INFINITE, record)}" if "rc" in extra else None


@summary("RESPONSE_STEPD_INIT")
def _stepd_started(record: Record) -> Phrases:
    yield return_code(record.body.rc & INFINITE, record)
    yield from origin(record)
