"""From rows of a record table back to records, for types that are queued or archived."""

from __future__ import annotations

import dataclasses
from collections import deque
from collections.abc import Iterator
from itertools import pairwise, repeat
from typing import Any

import numpy as np
import pyarrow as pa

from slurmpack.columnar import arrays, text
from slurmpack.columnar.schemas import is_archived
from slurmpack.messages.catalog import Channel, codec_for
from slurmpack.sources.record import Record
from slurmpack.wire import nodes
from slurmpack.wire.releases import Release, as_release

_ROWS_AT_ONCE = 4096


def records_in(table: str, rows: pa.RecordBatch) -> Iterator[Record]:
    """Columns that are missing count as null."""
    for record in without_bytes(table, rows):
        record.raw = codec_for(table, record.release).encode(record.body)
        yield record


def without_bytes(table: str, rows: pa.RecordBatch) -> Iterator[Record]:
    """Records whose `raw` is empty, so their bodies need not be whole."""
    import pyarrow.compute as pc

    for name in rows["_release"].unique().to_pylist():
        release = as_release(name)
        same = rows.filter(pc.equal(rows["_release"], arrays.texts([name])[0]))
        for start in range(0, len(same), _ROWS_AT_ONCE):
            yield from _records_of(table, release, same.slice(start, _ROWS_AT_ONCE))


def _records_of(table: str, release: Release, rows: pa.RecordBatch) -> Iterator[Record]:
    bodies = values_in(rows.to_struct_array(), codec_for(table, release).layout)
    origins = (
        values_in(rows[name]) if name in rows.schema.names else [None] * len(rows)
        for name in ("_source", "_offset", "_time", "_sender", "_connection", "_cluster")
    )
    channel: Channel = "archive" if is_archived(table) else "dbd"
    for body, source, offset, time, sender, connection, cluster in zip(
        bodies, *origins, strict=True
    ):
        yield Record(
            type=table,
            channel=channel,
            release=release,
            source=source or "",
            offset=offset or 0,
            time=time,
            sender=sender,
            body=body,
            raw=b"",
            file={"cluster": cluster},
            extra=None if connection is None else {"connection": connection},
        )


def values_in(array: pa.Array, node: nodes.Node = nodes.NOTHING) -> list[Any]:
    """The inverse of `from_records.column`, for the few kinds that these messages have."""
    if array.null_count == len(array):
        return [None] * len(array)
    values: list[Any]
    if isinstance(node, nodes.Flagged | nodes.Sized):
        return values_in(array, node.item)
    if isinstance(node, nodes.Struct):
        values = _objects(array, node)
    elif isinstance(node, nodes.Counted):
        offsets = arrays.values_of(array.offsets)
        items = values_in(array.values[offsets[0] : offsets[-1]], node.item)
        values = [items[start:end] for start, end in pairwise((offsets - offsets[0]).tolist())]
    elif pa.types.is_string(array.type):
        return _texts(array)
    else:
        numbers = arrays.values_of(array)
        is_constant = numbers.dtype.kind != "f" and numbers.min() == numbers.max()
        values = numbers[:1].tolist() * len(numbers) if is_constant else numbers.tolist()
        if isinstance(node, nodes.Int) and pa.types.is_floating(array.type):
            values = list(map(int, values))
    for row in np.flatnonzero(~arrays.validity_of(array)).tolist() if array.null_count else ():
        values[row] = None
    return values


def _texts(array: pa.Array) -> list[str | None]:
    """Equal texts become one object, which saves both time and memory."""
    encoded = array.dictionary_encode()
    distinct = list(map(text.unescaped, encoded.dictionary.to_pylist()))
    positions = arrays.values_of(encoded.indices, len(distinct))
    texts: list[str | None] = np.array([*distinct, None], object)[positions].tolist()
    return texts


def _objects(array: pa.Array, layout: nodes.Struct) -> list[Any]:
    members = {field.name: field.node for field in layout.fields}
    for name, cls in layout.loose:
        inner = [f for f in layout.fields if f.name.startswith(f"{name}.")]
        fields = (nodes.Field(f.name.partition(".")[2], f.node) for f in inner)
        members[name] = nodes.Struct(cls, tuple(fields))
    objects: list[Any] = [object.__new__(layout.cls) for _ in range(len(array))]
    for field in dataclasses.fields(layout.cls):
        is_held = field.name in members and array.type.get_field_index(field.name) >= 0
        values = (
            values_in(array.field(field.name), members[field.name]) if is_held else repeat(None)
        )
        deque(map(getattr(layout.cls, field.name).__set__, objects, values), maxlen=0)
    return objects
