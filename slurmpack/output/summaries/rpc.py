"""Return codes, the ends of steps and jobs, and sdiag's counters."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from slurmpack.messages.rpc.codes import READINESS_FLAGS, news_in
from slurmpack.output.summaries import summary
from slurmpack.output.summaries.conditions import listed
from slurmpack.output.summaries.phrases import by_meaning, exit_status, named, return_code, usage
from slurmpack.sources.record import Record
from slurmpack.wire.declare import fields_meaning
from slurmpack.wire.meanings import M

_BUSIEST = 3
_LONGEST_COMMENT = 200


def answer(record: Record, code: int, comment: str | None = None) -> Iterator[str | None]:
    """A return code by its name, and what it is about."""
    news = news_in(code, record.release) if record.channel == "dbd" else None
    yield named(*news) if news else return_code(code, record)
    yield from origin(record)
    if comment and len(comment) > _LONGEST_COMMENT:
        comment = f"{comment[:_LONGEST_COMMENT]}..."
    yield named("comment", comment)


def _subject(record: Record) -> str | None:
    """The job or step of the request that a reply answers."""
    if asked := record.request_jobs:
        return named("job", listed(asked, asked))
    name = str(record.step_id or "")
    return named("step" if "." in name else "job", name)


def origin(record: Record, names_job: bool = True) -> Iterator[str | None]:
    """What a reply is about, which node gave it, and how long that took."""
    extra = record.extra or {}
    yield _subject(record) if names_job else None
    yield named("node", extra.get("node"))
    if "reply_seconds" in extra:
        yield f"after={extra['reply_seconds'] * 1000:.3f}ms"


@summary("RESPONSE_SLURM_RC", "RESPONSE_SLURM_RC_MSG")
def _return_code(record: Record) -> Iterator[str | None]:
    yield from answer(record, record.body.return_code, getattr(record.body, "err_msg", None))


@summary("RESPONSE_JOB_READY", "RESPONSE_PROLOG_EXECUTING")
def _readiness(record: Record) -> Iterator[str | None]:
    ready = [name for flag, name in READINESS_FLAGS.items() if record.body.return_code & flag]
    yield f"ready={','.join(ready) or 'nothing'}"
    yield from origin(record)


@summary("RESPONSE_FORWARD_FAILED")
def _forward_failed(record: Record) -> Iterator[str | None]:
    yield named("rc", (record.extra or {}).get("error"))
    yield from origin(record)


@summary("RESPONSE_PING_SLURMD")
def _ping(record: Record) -> Iterator[str | None]:
    yield f"load={record.body.cpu_load / 100:.2f}"
    yield named("free_mib", record.body.free_mem)
    yield from origin(record)


@summary("REQUEST_STEP_COMPLETE", "REQUEST_STEP_COMPLETE_AGGR")
def _step_complete(record: Record) -> Iterator[str | None]:
    step = record.body
    yield f"step={step.step_id} ranks={step.range_first}-{step.range_last}"
    yield exit_status(step.step_rc)
    yield usage(step.jobacct)


@summary("REQUEST_COMPLETE_BATCH_SCRIPT", "REQUEST_COMPLETE_BATCH_JOB")
def _batch_complete(record: Record) -> Iterator[str | None]:
    batch = record.body
    yield f"step={batch.step_id.job_id}.batch"
    yield named("node", batch.node_name)
    yield exit_status(batch.job_rc)
    yield return_code(batch.slurm_rc, record) if batch.slurm_rc else None
    yield usage(batch.jobacct)


@summary("REQUEST_JOB_STEP_STAT", "REQUEST_JOB_STEP_PIDS", "SRUN_JOB_COMPLETE")
def _step_alone(record: Record) -> Iterator[str | None]:
    yield f"step={record.body.step_id}"


@summary("RESPONSE_JOB_STEP_STAT")
def _stat(record: Record) -> Iterator[str | None]:
    stat = record.body
    yield _subject(record)
    yield named("node", stat.step_pids.node_name)
    yield return_code(stat.return_code, record) if stat.return_code else None
    yield f"tasks={stat.num_tasks}"
    yield usage(stat.jobacct)


@summary("RESPONSE_JOB_STEP_PIDS")
def _pids(record: Record) -> Iterator[str | None]:
    yield _subject(record)
    yield named("node", record.body.node_name)
    yield f"processes={len(record.body.pid)}"


@summary("MESSAGE_TASK_EXIT")
def _task_exit(record: Record) -> Iterator[str | None]:
    yield f"step={record.body.step_id} tasks={record.body.num_tasks}"
    yield exit_status(record.body.return_code)


@summary("REQUEST_COMPLETE_JOB_ALLOCATION")
def _allocation_complete(record: Record) -> Iterator[str | None]:
    yield f"job={record.body.step_id.job_id}"
    yield exit_status(record.body.job_rc)


@summary("REQUEST_COMPLETE_PROLOG", "MESSAGE_EPILOG_COMPLETE")
def _script_complete(record: Record) -> Iterator[str | None]:
    script = record.body
    yield f"job={script.step_id.job_id}"
    yield named("node", script.node_name)
    (field,) = fields_meaning(type(script), M.return_code)
    yield return_code(getattr(script, field), record)


@summary("REQUEST_STATS_INFO")
def _statistics_request(record: Record) -> Iterator[str | None]:
    yield named("command", by_meaning(record, "command_id"))


@summary("RESPONSE_STATS_INFO")
def _statistics(record: Record) -> Iterator[str | None]:
    stats = record.body
    yield named("threads", stats.server_thread_count)
    yield named("agent_queue", stats.agent_queue_size)
    yield named("dbd_queue", stats.dbd_agent_queue_size)
    yield named("submitted", stats.jobs_submitted)
    for name, loads in ("top_types", stats.by_type(record.release)), ("top_uids", stats.by_user()):
        busiest = islice(loads.items(), _BUSIEST)
        yield named(name, ",".join(f"{key}:{load.calls}" for key, load in busiest))
