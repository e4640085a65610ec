"""How nodes register, and the orders that change nodes, partitions, reservations and daemons."""

from __future__ import annotations

from collections.abc import Iterator

from slurmpack.output.summaries import summary
from slurmpack.output.summaries.conditions import listed
from slurmpack.output.summaries.phrases import at, by_meaning, named, return_code
from slurmpack.output.summaries.rpc import origin
from slurmpack.output.units import byte_size, local_time
from slurmpack.output.values import HIDDEN, Leaf, body_fields, in_words, sentinel_name
from slurmpack.sources.record import Record
from slurmpack.wire import nodes
from slurmpack.wire.sentinels import NO_VAL, known32

_NODE_CHANGES = ("REQUEST_CREATE_NODE", "REQUEST_UPDATE_NODE", "REQUEST_DELETE_NODE")
_NAMED_CHANGES = tuple(
    f"REQUEST_{verb}_{thing}"
    for verb in ("CREATE", "UPDATE", "DELETE")
    for thing in ("PARTITION", "RESERVATION")
)
# In these 0 changes nothing. In other fields it is a value like any other.
_IDLE_WHEN_ZERO = ("flags", "cpu_bind")
_PURPOSES = {
    "ACCOUNTING_FIRST_REG": "send all jobs, nodes and reservations",
    "ACCOUNTING_REGISTER_CTLD": "register again",
    "REQUEST_ACCT_GATHER_UPDATE": "report energy use",
    "REQUEST_CONTROL": "give up control",
    "REQUEST_CONTROL_STATUS": "in control?",
    "REQUEST_DAEMON_STATUS": "report status",
    "REQUEST_FED_INFO": "which federation?",
    "REQUEST_HEALTH_CHECK": "run the health check",
    "REQUEST_NODE_REGISTRATION_STATUS": "register again",
    "REQUEST_PING": "alive?",
    "REQUEST_RECONFIGURE": "read the configuration again",
    "REQUEST_TAKEOVER": "take control",
}


@summary(*_PURPOSES)
def _without_body(record: Record) -> Iterator[str | None]:
    yield _PURPOSES[record.type]
    yield named("forward_to", (record.extra or {}).get("forward_to"))


@summary(*_NODE_CHANGES, *_NAMED_CHANGES)
def _change(record: Record) -> Iterator[str | None]:
    """What is changed, then each field that the request sets."""
    subject = "node_names" if record.type in _NODE_CHANGES else "name"
    yield named(record.type.rpartition("_")[2].lower(), getattr(record.body, subject))
    for leaf in body_fields(record, show_secrets=False):
        if leaf.path != subject and (text := _new_value(leaf, record)) is not None:
            yield named(leaf.path, text) or f'{leaf.path}=""'


def _new_value(leaf: Leaf, record: Record) -> str | None:
    path, value, node, means = leaf
    if value is HIDDEN or value is None or isinstance(value, str):
        return value
    if isinstance(value, list):
        return ",".join(map(str, value)) or None
    sentinel = sentinel_name(value, node)
    if sentinel == "NO_VAL" or (path in _IDLE_WHEN_ZERO and not value):
        return None
    if isinstance(node, nodes.Int) and node.is_time:
        return None if value in (0, NO_VAL) else local_time(value)
    return sentinel or in_words(value, means, record.release) or str(value)


@summary("RESPONSE_CREATE_RESERVATION")
def _created(record: Record) -> Iterator[str | None]:
    yield named("reservation", record.body.name)
    yield from origin(record)


@summary("MESSAGE_NODE_REGISTRATION_STATUS")
def _registration(record: Record) -> Iterator[str | None]:
    node = record.body
    yield named("node", node.node_name)
    yield return_code(node.status, record) if node.status else None
    yield f"cpus={node.cpus} memory={byte_size(node.real_memory << 20)}"
    yield f"steps={len(node.step_id)}"
    yield named("version", node.version)
    yield at("slurmd_started", node.slurmd_start_time)


@summary("RESPONSE_NODE_REGISTRATION")
def _registered(record: Record) -> Iterator[str | None]:
    yield named("name", record.body.node_name)
    yield f"tres={len(record.body.tres_list or ())}"
    yield from origin(record)


@summary("RESPONSE_ACCT_GATHER_UPDATE", "RESPONSE_ACCT_GATHER_ENERGY")
def _energy(record: Record) -> Iterator[str | None]:
    sensors = [sensor for sensor in record.body.energy if known32(sensor.current_watts) is not None]
    yield named("node", record.body.node_name)
    yield f"watts={sum(sensor.current_watts for sensor in sensors)}" if sensors else "no reading"


@summary("REQUEST_SET_DEBUG_FLAGS")
def _debug_flags(record: Record) -> Iterator[str | None]:
    for word, field in ("on", "debug_flags_plus"), ("off", "debug_flags_minus"):
        yield named(word, by_meaning(record, field)) if getattr(record.body, field) else None


@summary("REQUEST_SET_DEBUG_LEVEL")
def _debug_level(record: Record) -> Iterator[str | None]:
    yield named("level", by_meaning(record, "debug_level"))


@summary("REQUEST_SHUTDOWN")
def _shutdown(record: Record) -> Iterator[str | None]:
    yield named("options", by_meaning(record, "options"))


@summary("RESPONSE_CONFIG", "REQUEST_RECONFIGURE_WITH_CONFIG", "REQUEST_RECONFIGURE_SACKD")
def _configuration_files(record: Record) -> Iterator[str | None]:
    names = [str(file.file_name) for file in record.body.config_files or () if file.exists]
    yield named("files", listed(names, names)) or "no files"
    yield from origin(record)


@summary("RESPONSE_SLURM_REROUTE_MSG")
def _reroute(record: Record) -> Iterator[str | None]:
    cluster = record.body.working_cluster_rec
    yield named("ask_cluster", cluster and cluster.name)
    yield named("ask_step_manager", record.body.stepmgr)
    yield from origin(record)
