"""Handshakes, return codes and batches on persistent connections."""

from __future__ import annotations

from collections.abc import Iterator

from slurmpack.output.summaries import summary
from slurmpack.output.summaries.phrases import named
from slurmpack.output.summaries.rpc import answer
from slurmpack.sources.record import Record, RedactedRecord
from slurmpack.wire.releases import BY_PROTOCOL_VERSION

_HANDSHAKES = ("DBD_INIT", "REQUEST_PERSIST_INIT", "REQUEST_PERSIST_INIT_TLS")


@summary(*_HANDSHAKES)
def _handshake(record: Record) -> Iterator[str | None]:
    extra, version = record.extra or {}, record.body.version
    yield named("cluster", record.body.cluster_name)
    yield named("release", BY_PROTOCOL_VERSION.get(version, version))
    yield named("auth", extra.get("auth"))
    yield named("uid", extra.get("uid"))


@summary("DBD_FINI")
def _end(record: Record) -> Iterator[str | None]:
    yield "commit" if record.body.commit else "rollback"
    yield "close" if record.body.close_conn else None


@summary("DBD_RC")
def _old_return_code(record: Record) -> Iterator[str | None]:
    yield from answer(record, record.body.return_code, record.body.comment)


@summary("PERSIST_RC")
def _return_code(record: Record) -> Iterator[str | None]:
    yield from answer(record, record.body.rc, record.body.comment)
    yield named("release", BY_PROTOCOL_VERSION.get(record.body.ret_info))


@summary(
    "DBD_SEND_MULT_MSG", "DBD_GOT_MULT_MSG", "DBD_SEND_MULT_JOB_START", "DBD_GOT_MULT_JOB_START"
)
def _batch(record: Record) -> Iterator[str | None]:
    if record.body.my_list or not isinstance(record, RedactedRecord):
        yield f"messages={len(record.body.my_list or ())}"
