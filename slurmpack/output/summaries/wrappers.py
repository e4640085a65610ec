"""The RPCs that carry other messages, each with the summaries of what it holds."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from slurmpack.messages.catalog import find
from slurmpack.output.summaries import summarise, summary
from slurmpack.output.summaries.conditions import listed
from slurmpack.output.summaries.phrases import by_meaning, named, return_code
from slurmpack.output.summaries.rpc import origin
from slurmpack.sources.record import Record
from slurmpack.wire.releases import BY_PROTOCOL_VERSION, Release, accepted_by
from slurmpack.wire.sentinels import known32


def _carried(record: Record, holder: Any, type_field: str, release: Release | None = None) -> str:
    """The type and the summary of the body in `holder.data`."""
    name, body = by_meaning(record, type_field, holder), holder.data
    found = find(type(body))
    inner = replace(
        record,
        type=name,
        channel=found.channel if found else record.channel,
        release=release or record.release,
        body=body if found else None,
        raw=b"" if found else body.raw,
        step_id=None,
        extra=None,
    )
    return f"{name} {summarise(inner)}".rstrip()


@summary("REQUEST_DBD_RELAY")
def _relay(record: Record) -> Iterator[str | None]:
    yield _carried(record, record.body, "msg_type")


@summary("REQUEST_CTLD_MULT_MSG", "RESPONSE_CTLD_MULT_MSG")
def _batch(record: Record) -> Iterator[str | None]:
    items = record.body.my_list
    yield f"messages={len(items)}"
    yield from origin(record)
    yield listed(items, (f"[{_carried(record, item.msg, 'msg_type')}]" for item in items), " ")


@summary("REQUEST_SIB_MSG")
def _sibling(record: Record) -> Iterator[str | None]:
    news = record.body
    yield named("event", by_meaning(record, "sib_msg_type")) if news.sib_msg_type else None
    yield named("job", known32(news.step_id.job_id) or None)
    yield named("cluster_id", news.cluster_id or None)
    # For a completion this field holds the job's exit status instead.
    is_answer = by_meaning(record, "sib_msg_type") != "COMPLETE"
    yield return_code(news.return_code, record) if news.return_code and is_answer else None
    if news.data is not None:
        release = BY_PROTOCOL_VERSION.get(news.data_version)
        release = release if release in accepted_by(record.release) else None
        yield f"[{_carried(record, news, 'data_type', release)}]"
