"""Records and messages as a notebook shows them: a title and fields, with secrets hidden."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from html import escape
from itertools import islice
from typing import Any

from slurmpack.messages.catalog import find
from slurmpack.output import jsonl
from slurmpack.output.text import one_line, origin_line
from slurmpack.output.values import HIDDEN, body_fields, quoted
from slurmpack.sources.record import Record

_MOST_FIELDS = 200
_LONGEST_VALUE = 400
_Field = tuple[str, str]


def record_html(record: Record) -> str:
    fields = (
        (leaf.path, leaf.text(record.release)) for leaf in body_fields(record, show_secrets=False)
    )
    return _html(one_line(record), origin_line(record).strip(" #"), fields)


def message_html(message: object) -> str:
    return _html(_name(message), "", _message_fields(message))


def message_text(message: object) -> str:
    fields = (f"  {path} = {text}" for path, text in _shortened(_message_fields(message)))
    return "\n".join((_name(message), *fields))


def _name(message: object) -> str:
    found = find(type(message))
    return found.name if found else type(message).__name__


def _message_fields(message: object) -> Iterator[_Field]:
    """A message doesn't know its release, so all fields that are None are left out."""
    return _leaves("", jsonl.plain(message, show_secrets=False))


def _leaves(path: str, value: Any) -> Iterator[_Field]:
    if value == jsonl.HIDDEN:
        yield path, HIDDEN
    elif isinstance(value, dict):
        for name, member in value.items():
            yield from _leaves(f"{path}.{name}".lstrip("."), member)
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        yield from _leaves(path, dict(enumerate(value)))
    elif value is not None:
        yield path, quoted(value) if isinstance(value, str) else repr(value)


def _shortened(fields: Iterable[_Field]) -> Iterator[_Field]:
    fields = iter(fields)
    for path, text in islice(fields, _MOST_FIELDS):
        yield path, text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."
    if next(fields, None):
        yield "...", f"(only the first {_MOST_FIELDS} fields are shown)"


def _html(title: str, origin: str, fields: Iterable[_Field]) -> str:
    rows = "".join(
        f'<tr><th style="text-align:left">{escape(path)}</th>'
        f'<td style="text-align:left"><code>{escape(text)}</code></td></tr>'
        for path, text in _shortened(fields)
    )
    # These classes keep Jupyter from reading the dollars of a job's name as mathematics.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><strong>{escape(title)}</strong><br>'
        f"<small>{escape(origin)}</small><table>{rows}</table></div>"
    )
