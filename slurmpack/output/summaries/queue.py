"""The messages that slurmctld sends to slurmdbd, and queues when it can't."""

from __future__ import annotations

from collections.abc import Iterator

from slurmpack.messages.states import (
    job_state_name,
    node_state_name,
    step_outcome,
    stored_job_status,
)
from slurmpack.output.summaries import summary
from slurmpack.output.summaries.phrases import (
    at,
    by_meaning,
    elapsed,
    exit_status,
    named,
    resources,
    return_code,
    usage,
)
from slurmpack.sources.record import Record
from slurmpack.wire.sentinels import known32


@summary("DBD_JOB_START")
def _job_start(record: Record) -> Iterator[str | None]:
    job = record.body
    yield f"job={job.job_id}"
    yield job_state_name(job.job_state, record.release)
    if job.array_job_id and (task := known32(job.array_task_id)) is not None:
        yield f"array={job.array_job_id}_{task}"
    yield named("name", job.name)
    yield named("uid", job.uid)
    yield named("account", job.account)
    yield named("partition", job.partition)
    yield named("nodes", job.nodes)
    yield named("cpus", job.alloc_cpus)
    yield resources(job.tres_alloc_str)
    yield at("submit", job.submit_time)


@summary("DBD_JOB_COMPLETE")
def _job_complete(record: Record) -> Iterator[str | None]:
    job = record.body
    yield f"job={job.job_id}"
    yield job_state_name(job.job_state, record.release)
    yield exit_status(stored_job_status(job.exit_code))
    yield elapsed(job.start_time, job.end_time)
    yield named("nodes", job.nodes)


@summary("DBD_JOB_SUSPEND")
def _job_suspend(record: Record) -> Iterator[str | None]:
    yield f"job={record.body.job_id}"
    yield job_state_name(record.body.job_state, record.release)


@summary("DBD_JOB_HEAVY")
def _job_heavy(record: Record) -> Iterator[str | None]:
    yield named("script_hash", record.body.script_hash)
    yield named("env_hash", record.body.env_hash)


@summary("DBD_ID_RC")
def _id_and_code(record: Record) -> Iterator[str | None]:
    reply = record.body
    yield f"job={reply.job_id} db_index={reply.db_index}"
    yield return_code(reply.return_code, record)


@summary("DBD_STEP_START")
def _step_start(record: Record) -> Iterator[str | None]:
    step = record.body
    yield f"step={step.step_id}"
    yield named("name", step.name)
    yield named("nodes", step.nodes)
    yield named("tasks", known32(step.total_tasks))
    yield named("cpus", step.total_cpus)
    yield resources(step.tres_alloc_str)


@summary("DBD_STEP_COMPLETE")
def _step_complete(record: Record) -> Iterator[str | None]:
    step = record.body
    yield f"step={step.step_id}"
    yield job_state_name(step_outcome(step.state, step.exit_code, record.release), record.release)
    yield exit_status(step.exit_code)
    yield elapsed(step.start_time, step.end_time)
    yield usage(step.jobacct)


@summary("DBD_NODE_STATE")
def _node_state(record: Record) -> Iterator[str | None]:
    node = record.body
    yield named("node", node.hostlist)
    change = by_meaning(record, "new_state")
    yield named("change", change)
    # slurmctld leaves the state and the reason's owner zero unless the node goes down.
    if change == "down":
        yield node_state_name(node.state, record.release)
        yield named("by_uid", known32(node.reason_uid))
    yield named("reason", node.reason)


@summary("DBD_CLUSTER_CPUS", "DBD_CLUSTER_TRES", "DBD_FLUSH_JOBS")
def _cluster_size(record: Record) -> Iterator[str | None]:
    yield named("nodes", record.body.cluster_nodes)
    yield named("cpus", record.body.cpu_count or None)
    yield resources(record.body.tres_str)


@summary("DBD_ADD_RESV", "DBD_MODIFY_RESV", "DBD_REMOVE_RESV")
def _reservation(record: Record) -> Iterator[str | None]:
    reservation = record.body.rec
    yield named("id", reservation.id)
    yield named("name", reservation.name)
    yield named("nodes", reservation.nodes)
    yield at("start", reservation.time_start)
    yield at("end", reservation.time_end)
