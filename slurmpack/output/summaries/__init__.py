"""What a record's one line says. Each module here words one family of types."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from importlib import import_module
from itertools import islice

from slurmpack.output.summaries.phrases import set_fields
from slurmpack.sources.record import Record, RedactedRecord

Summary = Callable[[Record], Iterable[str | None]]
"""Yields the phrases of the line. Empty ones are left out."""

_MOST_PHRASES = 12
_SUMMARIES: dict[str, Summary] = {}


def summary(*types: str) -> Callable[[Summary], Summary]:
    def register(function: Summary) -> Summary:
        _SUMMARIES.update(dict.fromkeys(types, function))
        return function

    return register


def summarise(record: Record) -> str:
    text = _about_body(record)
    is_verified = record.auth == "munge" and record.uid is not None
    # A handshake's own summary names its sender.
    if is_verified and not record.request_type and "_INIT" not in record.type:
        return f"{text} sent_by={record.uid}".lstrip()
    return text


def _about_body(record: Record) -> str:
    if record.body is None:
        step = f"step={record.step_id} " if record.step_id else ""
        size = "" if isinstance(record, RedactedRecord) else f"{len(record.raw)} bytes, "
        return f"{step}({size}not decoded)"
    return " ".join(filter(None, _summary_of(record.type)(record)))


@cache
def _summary_of(type_: str) -> Summary:
    files = sorted(os.listdir(os.path.dirname(__file__)))
    for family in ("queue", *(f[:-3] for f in files if f.endswith(".py") and f[0].isalpha())):
        import_module(f"{__name__}.{family}")
        if type_ in _SUMMARIES:
            return _SUMMARIES[type_]
    return _first_set_fields


def _first_set_fields(record: Record) -> Iterator[str]:
    phrases = set_fields(record)
    yield from islice(phrases, _MOST_PHRASES)
    if next(phrases, None):
        yield "..."
