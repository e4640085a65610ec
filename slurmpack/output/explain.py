"""A body's bytes beside the fields they belong to. Offsets count from the body's first byte."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from slurmpack.errors import DecodeError
from slurmpack.messages.catalog import codec_for, optional_codec
from slurmpack.output.text import every_field, one_line, origin_line
from slurmpack.output.values import HIDDEN, Leaf
from slurmpack.sources.record import Record, codec_of
from slurmpack.wire import nodes
from slurmpack.wire.codec import Codec
from slurmpack.wire.reference import Span
from slurmpack.wire.releases import Release, as_release

_ROW = 16
_MOST_SHOWN = 4 << 20


def explain(record: Record, show_secrets: bool) -> Iterator[str]:
    codec = next((c for c in _codecs(record) if c.attempt(record.raw) == record.body), None)
    if not codec:
        yield from every_field(record, show_secrets)
        return
    spans: list[Span] = []
    codec.schema.parse(record.raw, spans=spans)
    yield one_line(record)
    yield origin_line(record)
    yield from _labelled_rows(record.raw, spans, codec.release, show_secrets)


def _codecs(record: Record) -> list[Codec[Any]]:
    declared = codec_of(record)
    if declared and record.channel == "stepd":
        return [codec_for(declared.name, record.release, host) for host in ("little", "big")]
    return [declared] if declared else []


def explain_damage(error: DecodeError, show_secrets: bool) -> Iterator[str]:
    """The fields read before the fault, and then the rest."""
    if error.raw is None or not error.type or not error.release:
        return
    if not (codec := optional_codec(error.type, as_release(error.release))):
        return
    spans: list[Span] = []
    with suppress(DecodeError):
        codec.schema.parse(error.raw, spans=spans)
    yield f"{error.type} at offset {error.record_offset or 0}, damaged"
    # After a wrong length, any field of such a type may hold a secret's bytes.
    if nodes.holds_secrets(codec.layout) and not show_secrets:
        yield from _rows(0, None, "this type can hold secrets: use --show-secrets")
        return
    yield from _labelled_rows(error.raw, spans, codec.release, show_secrets)
    end = max((span.end for span in spans), default=0)
    yield from _rows(end, error.raw[end:] if show_secrets else None, f"!! {error.reason}")


def _labelled_rows(
    raw: bytes, spans: list[Span], release: Release, show_secrets: bool
) -> Iterator[str]:
    ordered = [span for span in reversed(spans) if span.end > span.start]
    ordered.sort(key=lambda span: (span.start, -span.end))
    position = 0
    for span, following in zip(ordered, [*ordered[1:], None], strict=False):
        if span.start < position:
            continue
        if span.start > position:
            yield from _rows(position, raw[position : span.start], "")
        is_opened = following and following.start < span.end
        position = span.end
        if span.secret and span.value is not None and not show_secrets:
            yield from _rows(span.start, None, f"{span.path} = {HIDDEN}")
        elif following and is_opened and not isinstance(span.node, nodes.Converted):
            position = following.start
            header = f"{len(span.value)} items" if isinstance(span.value, list) else "present"
            if isinstance(span.node, nodes.Sized) and not isinstance(span.value, list):
                header = f"{span.end - position} bytes"
            if position > span.start:
                yield from _rows(span.start, raw[span.start : position], f"{span.path}: {header}")
        else:
            text = Leaf(span.path, span.value, span.node, span.means).text(release)
            label = f"{span.path} = {text}"
            yield from _rows(span.start, raw[span.start : span.end], label)


def _rows(offset: int, data: bytes | None, label: str) -> Iterator[str]:
    """`data` is None where it must not be shown."""
    size = len(data or b"")
    for start in range(0, min(size, _MOST_SHOWN) or 1, _ROW):
        shown = HIDDEN if data is None else data[start : start + _ROW].hex(" ")
        yield f"  {offset + start:06x}  {shown:{3 * _ROW - 1}}  {'' if start else label}".rstrip()
    if size > _MOST_SHOWN:
        yield f"  {offset + _MOST_SHOWN:06x}  ... {size - _MOST_SHOWN:,} more bytes of this field"
