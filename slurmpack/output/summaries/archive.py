"""The rows of slurmdbd's archives."""

from __future__ import annotations

from collections.abc import Iterator

from slurmpack.messages import tres
from slurmpack.messages.numbers import type_name
from slurmpack.messages.states import job_state_name, node_state_name
from slurmpack.output.summaries import summary
from slurmpack.output.summaries.phrases import at, elapsed, exit_status, named, resources
from slurmpack.sources.record import Record
from slurmpack.wire.sentinels import INFINITE, known32
from slurmpack.wire.step_ids import STEP_NAMES, step_number_from_sql

_USAGE_TABLES = [
    f"{owner}usage_{period}_table"
    for owner in ("", "assoc_", "qos_", "wckey_")
    for period in ("hour", "day", "month")
]
_SECONDS = ("alloc_secs", "down_secs", "pdown_secs", "idle_secs", "plan_secs", "over_secs")


def _outcome(record: Record) -> Iterator[str | None]:
    row = record.body
    yield None if row.state is None else job_state_name(row.state & INFINITE, record.release)
    yield exit_status(row.exit_code)
    yield elapsed(row.time_start, row.time_end)
    yield named("nodes", row.nodelist)
    yield named("cpus", row.cpus_alloc)
    yield resources(row.tres_alloc)
    yield named("job_db_inx", row.job_db_inx)


@summary("job_table")
def _job(record: Record) -> Iterator[str | None]:
    job = record.body
    yield named("job", job.id_job)
    if job.id_array_job and (task := known32(job.id_array_task)) is not None:
        yield f"array={job.id_array_job}_{task}"
    yield named("name", job.job_name)
    yield named("uid", job.id_user)
    yield named("account", job.account)
    yield named("partition", job.partition)
    yield from _outcome(record)


@summary("step_table")
def _step(record: Record) -> Iterator[str | None]:
    step = record.body
    if step.id_step is not None:
        number = step_number_from_sql(step.id_step, record.release)
        yield named("step", STEP_NAMES.get(number, number))
    yield named("name", step.step_name)
    yield named("tasks", step.task_cnt)
    yield from _outcome(record)


@summary("suspend_table")
def _suspension(record: Record) -> Iterator[str | None]:
    yield named("job_db_inx", record.body.job_db_inx)
    yield elapsed(record.body.time_start, record.body.time_end)


@summary("job_env_table", "job_script_table")
def _stored_text(record: Record) -> Iterator[str | None]:
    row = record.body
    yield named("hash_inx", row.hash_inx)
    yield named("hash", row.env_hash if record.type == "job_env_table" else row.script_hash)
    yield named("last_used", row.last_used)


@summary("event_table")
def _event(record: Record) -> Iterator[str | None]:
    event = record.body
    yield named("node", event.node_name) or named("cluster_nodes", event.cluster_nodes)
    if event.node_name and event.state is not None:
        yield node_state_name(event.state & INFINITE, record.release)
    yield named("reason", event.reason)
    yield at("end", event.time_end)


@summary("resv_table")
def _reservation(record: Record) -> Iterator[str | None]:
    yield named("id", record.body.id_resv)
    yield named("name", record.body.resv_name)
    yield named("nodes", record.body.nodelist)
    yield at("end", record.body.time_end)


@summary("txn_table")
def _transaction(record: Record) -> Iterator[str | None]:
    change = record.body
    yield change.action and type_name("dbd_types", change.action, record.release)
    yield named("name", change.name)
    yield named("actor", change.actor)
    yield named("cluster", change.cluster)


@summary(*_USAGE_TABLES)
def _usage(record: Record) -> Iterator[str | None]:
    row = record.body
    yield named("id", getattr(row, "id", None))
    yield named("tres", tres.BUILT_IN_NAMES.get(row.id_tres, row.id_tres))
    yield named("count", getattr(row, "count", None))
    yield from (named(column, getattr(row, column, None)) for column in _SECONDS)
