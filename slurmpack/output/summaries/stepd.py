"""The messages on a step's socket."""

from __future__ import annotations

from collections.abc import Iterator
from errno import errorcode

from slurmpack.messages import stepd_names
from slurmpack.output.summaries import summary
from slurmpack.output.summaries.phrases import exit_status, named, set_fields, signal, usage
from slurmpack.protocol.stepd import codes
from slurmpack.sources.record import Record
from slurmpack.wire.releases import BY_PROTOCOL_VERSION
from slurmpack.wire.step_ids import STEP_NAMES

_MOST_PIDS = 8


def _step(record: Record) -> str | None:
    return f"step={record.step_id}" if record.step_id else None


def _outcome(rc: int, number: int) -> str:
    return f"rc={rc} errno={errorcode.get(number) or number}" if rc or number else "rc=0"


def _reply(record: Record) -> str | None:
    extra = record.extra or {}
    if "rc" in extra and "errno" in extra:
        return f"-> {_outcome(extra['rc'], extra['errno'])}"
    if "rc" in extra:
        return f"-> rc={extra['rc']}"
    return "-> no reply" if "reply_type" in extra else None


@summary(*codes.DECLARED_TYPES)
def _any_message(record: Record) -> Iterator[str | None]:
    yield _step(record)
    yield from (phrase for phrase in set_fields(record) if not phrase.startswith("step_id."))


@summary("REQUEST_CONNECT", "RESPONSE_CONNECT")
def _handshake(record: Record) -> Iterator[str | None]:
    version = record.body.protocol_version
    yield _step(record)
    if version < 0:
        yield f"refused rc={version}"
    elif version or record.type == "RESPONSE_CONNECT":
        yield f"release={BY_PROTOCOL_VERSION.get(version, version or record.release)}"
    else:
        yield "with a credential"


@summary("REQUEST_STEP_COMPLETION")
def _completion(record: Record) -> Iterator[str | None]:
    body = record.body
    yield _step(record) or named("step_number", STEP_NAMES.get(body.step_id, body.step_id))
    yield f"ranks={body.range_first}-{body.range_last}"
    yield exit_status(body.step_rc) if body.step_rc >= 0 else f"step_rc={body.step_rc}"
    yield usage(body.jobacct)
    yield "to=stepmgr" if body.send_to_stepmgr else None
    yield _reply(record)


@summary("REQUEST_SIGNAL_CONTAINER")
def _signal(record: Record) -> Iterator[str | None]:
    number = record.body.signal
    yield _step(record)
    yield signal(number)
    yield named("by_uid", record.body.req_uid)
    yield named("details", record.body.details)
    yield _reply(record)


@summary("RESPONSE_STEP_RC", "RESPONSE_STEP_BARE_RC")
def _return_code(record: Record) -> Iterator[str | None]:
    yield _step(record)
    yield _outcome(record.body.rc, getattr(record.body, "errno", 0))


@summary("RESPONSE_STEP_STAT", "RESPONSE_JOB_USAGE")
def _usage(record: Record) -> Iterator[str | None]:
    yield _step(record)
    yield named("tasks", getattr(record.body, "num_tasks", None))
    yield usage(record.body.jobacct)


@summary("RESPONSE_STATE")
def _state(record: Record) -> Iterator[str | None]:
    yield _step(record)
    yield named("state", stepd_names.state_name(record.body.state, record.release))


@summary("RESPONSE_STEP_UID", "RESPONSE_STEP_NODEID", "RESPONSE_PID_IN_CONTAINER")
def _one_value(record: Record) -> Iterator[str | None]:
    """Zero is an answer here."""
    (name,) = record.body.__dataclass_fields__
    yield _step(record)
    yield f"{name}={getattr(record.body, name)}"


@summary("RESPONSE_STEP_LIST_PIDS")
def _pids(record: Record) -> Iterator[str | None]:
    pids = record.body.pids
    yield _step(record)
    yield f"pids={','.join(map(str, pids[:_MOST_PIDS])) or 'none'}" + ",..." * (
        len(pids) > _MOST_PIDS
    )
