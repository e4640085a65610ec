"""The questions that squeue, sinfo, sprio, sshare and `scontrol show` ask, and their answers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from slurmpack.messages.states import JOB_STATE_BASE, BaseState, job_state_name, node_state_name
from slurmpack.output.summaries import summary
from slurmpack.output.summaries.conditions import listed
from slurmpack.output.summaries.phrases import at, by_meaning, exit_status, named
from slurmpack.output.summaries.rpc import origin
from slurmpack.sources.record import Record
from slurmpack.wire.sentinels import NO_VAL, known32

# For each request, the fields that narrow it, by the word for each.
_QUESTIONS: dict[str, dict[str, str]] = {
    "REQUEST_BATCH_SCRIPT": {},
    "REQUEST_BUILD_INFO": {},
    "REQUEST_JOB_INFO": {"jobs": "job_ids"},
    "REQUEST_JOB_INFO_SINGLE": {},
    "REQUEST_JOB_STEP_INFO": {},
    "REQUEST_JOB_USER_INFO": {"uid": "user_id"},
    "REQUEST_LICENSE_INFO": {},
    "REQUEST_NODE_INFO": {},
    "REQUEST_NODE_INFO_SINGLE": {"node": "node_name"},
    "REQUEST_PARTITION_INFO": {},
    "REQUEST_PRIORITY_FACTORS": {"jobs": "job_id_list", "uids": "uid_list", "in": "partitions"},
    "REQUEST_RESERVATION_INFO": {},
    "REQUEST_SHARE_INFO": {"accounts": "acct_list", "users": "user_list"},
}
# For each reply that lists things by name, the word for them and the list.
_NAMED_THINGS = {
    "RESPONSE_PARTITION_INFO": ("partitions", "partition_array"),
    "RESPONSE_RESERVATION_INFO": ("reservations", "reservation_array"),
}


def _few(word: str, items: list[Any] | None) -> str | None:
    return named(word, listed(items, map(str, items))) if items else None


def _tally(states: Iterable[str]) -> str | None:
    counts = Counter(states).most_common()
    return named("states", ",".join(f"{state}:{count}" for state, count in counts))


@summary(*_QUESTIONS)
def _question(record: Record) -> Iterator[str | None]:
    query = record.body
    limits = []
    if (step := getattr(query, "step_id", None)) and step.job_id not in (0, NO_VAL):
        limits.append(named("step" if "." in str(step) else "job", str(step)))
    for word, field in _QUESTIONS[record.type].items():
        value = getattr(query, field)
        limits.append(_few(word, value) if isinstance(value, list) else named(word, value))
    yield " ".join(filter(None, limits)) or "all"
    yield at("if_changed_since", getattr(query, "last_update", None))
    if getattr(query, "show_flags", None):
        yield named("show", by_meaning(record, "show_flags"))


@summary("RESPONSE_JOB_INFO")
def _jobs(record: Record) -> Iterator[str | None]:
    jobs = record.body.job_array
    if len(jobs) != 1:
        yield f"jobs={len(jobs)}"
        yield _tally(job_state_name(job.job_state, record.release) for job in jobs)
        yield from origin(record)
        return
    job = jobs[0]
    state = job.job_state & JOB_STATE_BASE
    yield f"job={job.job_id}"
    yield named("name", job.name)
    yield f"uid={job.user_id} state={job_state_name(job.job_state, record.release)}"
    if job.state_reason:
        yield named("reason", job.state_desc or by_meaning(record, "state_reason", job))
    yield named("nodes", job.nodes)
    yield exit_status(job.exit_code) if state >= BaseState.COMPLETED else None
    yield from origin(record, names_job=False)


@summary("REQUEST_JOB_STATE")
def _states_question(record: Record) -> Iterator[str | None]:
    yield _few("jobs", [job.job_id for job in record.body.job_ids]) or "all"


@summary("RESPONSE_JOB_STATE")
def _job_states(record: Record) -> Iterator[str | None]:
    yield f"jobs={len(record.body.jobs)}"
    yield _tally(job_state_name(job.state, record.release) for job in record.body.jobs)
    yield from origin(record)


@summary("RESPONSE_JOB_STEP_INFO")
def _steps(record: Record) -> Iterator[str | None]:
    steps, elsewhere = record.body.job_steps, record.body.stepmgr_jobs or ()
    yield f"steps={len(steps)}"
    yield _few("ids", [step.step_id for step in steps])
    yield _few("ask_step_managers", [job.stepmgr for job in elsewhere])
    yield from origin(record)


@summary("RESPONSE_BATCH_SCRIPT")
def _script(record: Record) -> Iterator[str | None]:
    yield f"script=({len(record.body.script or '')} characters)"
    yield from origin(record)


@summary("RESPONSE_NODE_INFO")
def _nodes(record: Record) -> Iterator[str | None]:
    nodes = [node for node in record.body.node_array if node.name]
    yield f"nodes={len(nodes)}"
    yield _tally(node_state_name(node.node_state, record.release) for node in nodes)
    yield from origin(record)


@summary(*_NAMED_THINGS)
def _names(record: Record) -> Iterator[str | None]:
    word, field = _NAMED_THINGS[record.type]
    things = getattr(record.body, field)
    yield f"{word}={len(things)}"
    yield _few("names", [thing.name for thing in things])
    yield from origin(record)


@summary("RESPONSE_LICENSE_INFO")
def _licenses(record: Record) -> Iterator[str | None]:
    licenses = record.body.lic_array
    totals = ("INFINITE" if known32(each.total) is None else each.total for each in licenses)
    yield f"licenses={len(licenses)}"
    uses = [f"{each.name}:{each.in_use}/{n}" for each, n in zip(licenses, totals, strict=True)]
    yield _few("in_use", uses)
    yield from origin(record)


@summary("RESPONSE_SHARE_INFO")
def _shares(record: Record) -> Iterator[str | None]:
    yield f"associations={len(record.body.assoc_shares_list or ())}"
    yield from origin(record)


@summary("RESPONSE_PRIORITY_FACTORS")
def _priorities(record: Record) -> Iterator[str | None]:
    jobs = {job.step_id.job_id for job in record.body.priority_factors_list or ()}
    yield f"jobs={len(jobs)}"
    yield _few("ids", sorted(jobs))
    yield from origin(record)


@summary("RESPONSE_FED_INFO")
def _federation(record: Record) -> Iterator[str | None]:
    if federation := record.body.federation:
        yield named("federation", federation.name)
        yield _few(
            "clusters", [cluster.name for cluster in federation.cluster_list or () if cluster]
        )
    else:
        yield "no federation"
    yield from origin(record)


@summary("RESPONSE_BUILD_INFO")
def _configuration(record: Record) -> Iterator[str | None]:
    yield named("cluster", record.body.cluster_name)
    yield named("version", record.body.version)
    yield at("changed", record.body.last_update)
    yield from origin(record)
