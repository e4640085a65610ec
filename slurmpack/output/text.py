"""Records for a person: one line each, or every field."""

from __future__ import annotations

from collections.abc import Iterator

from slurmpack.output.summaries import summarise
from slurmpack.output.units import duration, local_time
from slurmpack.output.values import HIDDEN, body_fields
from slurmpack.sources.record import Record
from slurmpack.terminal import printable

_NO_TIME = "-".ljust(len("2026-01-01T00:00:00"))


def one_line(record: Record) -> str:
    route = record.sender and f"{record.sender} > {record.receiver}"
    parts = (_time_of(record), route, record.type, summarise(record))
    return printable(" ".join(filter(None, parts)))


def _time_of(record: Record) -> str:
    if (time := record.event_time) is not None:
        return local_time(time)
    if (seconds := (record.extra or {}).get("time_of_day")) is not None:
        return f"{duration(int(seconds))}{f'{seconds % 1:.6f}'[1:]}".ljust(len(_NO_TIME))
    return _NO_TIME


def origin_line(record: Record) -> str:
    return printable(
        f"  # {record.source}, offset {record.offset}, release {record.release}, "
        f"{len(record.raw)} bytes"
    )


def every_field(record: Record, show_secrets: bool) -> Iterator[str]:
    yield one_line(record)
    yield origin_line(record)
    if record.body is None and record.raw:
        yield f"  raw = {record.raw.hex() if show_secrets else HIDDEN}"
    for leaf in body_fields(record, show_secrets):
        yield f"  {leaf.path} = {leaf.text(record.release)}"
