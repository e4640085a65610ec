"""The rows of slurmctld's state files."""

from __future__ import annotations

from collections.abc import Iterator

from slurmpack.messages.states import job_state_name
from slurmpack.output.summaries import summary
from slurmpack.output.summaries.phrases import (
    at,
    by_meaning,
    elapsed,
    exit_status,
    named,
    resources,
)
from slurmpack.output.units import byte_size
from slurmpack.sources.record import Record
from slurmpack.wire.sentinels import known32

_LISTS = {
    "user_list": "users",
    "res_list": "resources",
    "qos_list": "qos",
    "wckey_list": "wckeys",
    "assoc_list": "associations",
}


@summary("job_state")
def _job(record: Record) -> Iterator[str | None]:
    job = record.body
    yield named("job", job.job_id)
    if job.array_job_id and (task := known32(job.array_task_id)) is not None:
        yield f"array={job.array_job_id}_{task}"
    yield named("name", job.name)
    yield named("uid", job.user_id)
    yield named("account", job.account)
    yield named("partition", job.partition)
    yield job_state_name(job.job_state, record.release)
    if job.has_ended:
        yield exit_status(job.exit_code)
        yield elapsed(job.start_time, job.end_time)
    yield named("nodes", job.nodes)
    yield resources(job.tres_alloc_str) or resources(job.tres_req_str, "requested")
    yield named("steps", len(job.step_list or ()) or None)


@summary("last_tres")
def _tres(record: Record) -> Iterator[str | None]:
    yield named("id", record.body.id)
    yield named("name", record.body.full_name)
    yield named("count", record.body.count)


@summary("assoc_mgr_state")
def _list(record: Record) -> Iterator[str | None]:
    for field, noun in _LISTS.items():
        if (items := getattr(record.body, field)) is not None:
            yield f"{noun}={len(items)}"


@summary("assoc_usage", "qos_usage")
def _usage(record: Record) -> Iterator[str | None]:
    yield named("id", record.body.id)
    yield f"usage_raw={record.body.usage_raw:.0f}"
    yield named("grp_used_wall", record.body.grp_used_wall)


@summary("node_state")
def _node(record: Record) -> Iterator[str | None]:
    node = record.body
    yield named("node", node.name)
    yield by_meaning(record, "node_state")
    yield named("cpus", node.cpus)
    yield named("memory", byte_size(node.real_memory << 20))
    yield named("gres", node.gres)
    yield named("reason", node.reason)


@summary("part_state")
def _partition(record: Record) -> Iterator[str | None]:
    yield named("partition", record.body.name)
    yield by_meaning(record, "state_up")
    yield named("nodes", record.body.orig_nodes)


@summary("resv_state")
def _reservation(record: Record) -> Iterator[str | None]:
    reservation = record.body
    yield named("reservation", reservation.name)
    yield at("start", reservation.start_time_first)
    yield at("end", reservation.end_time)
    yield named("nodes", reservation.node_list)
    yield named("users", reservation.users)
    yield named("accounts", reservation.accounts)


@summary("trigger_state")
def _trigger(record: Record) -> Iterator[str | None]:
    yield named("trigger", record.body.trig_id)
    yield named(by_meaning(record, "res_type"), record.body.orig_res_id or "*")
    yield named("on", by_meaning(record, "trig_type"))
    yield named("program", record.body.program)


@summary("fed_mgr_state")
def _federation(record: Record) -> Iterator[str | None]:
    federation = record.body.federation
    yield named("federation", federation.name) if federation else "no federation"
    yield named("jobs", len(record.body.fed_job_list or ()) or None)


@summary("clustername")
def _cluster(record: Record) -> Iterator[str | None]:
    yield named("cluster", record.body.cluster_name)
    yield named("id", record.body.cluster_id)


@summary("script", "environment")
def _batch_file(record: Record) -> Iterator[str | None]:
    yield named("job", record.step_id.job_id if record.step_id else None)
    yield f"({len(record.raw)} bytes)"
