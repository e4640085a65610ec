"""From Python's values to Arrow columns, for records that the ordinary decoder has read."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from slurmpack.columnar import arrays
from slurmpack.columnar.schemas import Batch, body_fields, origin_fields, schema_of
from slurmpack.output.jsonl import dumps, plain
from slurmpack.output.values import HIDDEN, is_secret
from slurmpack.sources.record import Record
from slurmpack.wire.declare import is_record, secret_fields

_HELD_BYTES = 1 << 22
_BYTES_BESIDES_BODY = 200


class Gatherer:
    """Holds records until there are enough to be worth converting."""

    def __init__(self, show_secrets: bool) -> None:
        self.show_secrets = show_secrets
        self._held: dict[str, list[Record]] = {}
        self._size = 0

    def observe(self, record: Record) -> None:
        """Is shown every record, also those that a filter leaves out."""

    def add(self, record: Record) -> Iterable[Batch]:
        self._held.setdefault(record.type, []).append(record)
        self._size += len(record.raw) + _BYTES_BESIDES_BODY
        return self.flush() if self._size > _HELD_BYTES else ()

    def flush(self) -> Iterator[Batch]:
        held, self._held, self._size = self._held, {}, 0
        for type_, records in held.items():
            sizes = np.array([len(record.raw) for record in records])
            yield Batch(type_, rows_of(records, self.show_secrets), sizes)


def rows_of(records: Sequence[Record], show_secrets: bool) -> pa.RecordBatch:
    """All must be of one type."""
    type_ = records[0].type
    columns = member_columns([record.body for record in records], body_fields(type_), show_secrets)
    for field in origin_fields(type_):
        values = _origins(records, field.name[1:], show_secrets)
        columns.append(column(values, field.type, show_secrets))
    return pa.RecordBatch.from_arrays(columns, schema=schema_of(type_))


def origin_columns(
    type_: str, offsets: arrays.Numbers, **shared: str | int | None
) -> list[pa.Array]:
    """The `_` columns of records that differ only in their offsets."""
    columns = []
    for field in origin_fields(type_):
        value = offsets if field.name == "_offset" else shared.get(field.name[1:])
        if value is None or isinstance(value, str):
            columns.append(arrays.repeated(value, field.type, len(offsets)))
        else:
            columns.append(arrays.numbers(np.broadcast_to(value, len(offsets)), field.type))
    return columns


def _origins(records: Sequence[Record], key: str, show_secrets: bool) -> list[Any]:
    if key in ("cluster", "written"):
        return [record.file and record.file.get(key) for record in records]
    if key == "raw":
        values = [record.raw if record.body is None else None for record in records]
        return values if show_secrets else [hidden(raw, pa.binary()) for raw in values]
    if key == "extra":
        return [_extra_text(record.extra, show_secrets) for record in records]
    return [getattr(record, key, None) for record in records]


def _extra_text(extra: dict[str, Any] | None, show_secrets: bool) -> str | None:
    if extra and not show_secrets:
        extra = {key: HIDDEN if isinstance(value, bytes) else value for key, value in extra.items()}
    return dumps(extra)[:-1].decode() if extra else None


def hidden(value: object, kind: pa.DataType) -> object:
    """What stands for a secret in a column of this type."""
    if value is not None and pa.types.is_list(kind):
        return [hidden(value, kind.value_type)]
    return None if value is None else {pa.string(): HIDDEN, pa.binary(): HIDDEN.encode()}.get(kind)


def member_columns(
    owners: Sequence[Any], fields: Iterable[pa.Field], show_secrets: bool
) -> list[pa.Array]:
    cls = next((type(owner) for owner in owners if owner is not None), None)
    secrets = secret_fields(cls) if cls and is_record(cls) and not show_secrets else {}
    columns = []
    for field in fields:
        name = field.name
        values = [None if owner is None else getattr(owner, name) for owner in owners]
        if secret := secrets.get(name):
            values = [
                hidden(value, field.type) if owner and is_secret(secret, owner) else value
                for owner, value in zip(owners, values, strict=True)
            ]
        columns.append(column(values, field.type, show_secrets))
    return columns


def column(values: list[Any], kind: pa.DataType, show_secrets: bool = False) -> pa.Array:
    missing = values.count(None) if not pa.types.is_nested(kind) else None
    if missing == len(values):
        return arrays.nulls(kind, len(values))
    if kind == pa.string():
        if not {str, type(None)}.issuperset(map(type, values)):
            values = [_text(value, show_secrets) for value in values]
        return arrays.texts(values)
    if kind == pa.binary():
        return arrays.byte_strings(values, kind)
    valid = None if missing == 0 else arrays.present(values)
    if pa.types.is_struct(kind):
        return arrays.structs(member_columns(values, kind, show_secrets), kind, valid)
    if pa.types.is_list(kind):
        items = column([*chain.from_iterable(filter(None, values))], kind.value_type, show_secrets)
        return arrays.lists(items, arrays.offsets_between(values), kind, valid)
    if missing:
        values = [0 if value is None else value for value in values]
    return arrays.numbers(_numbers(values, arrays.dtype_of(kind)), kind, valid)


def _text(value: object, show_secrets: bool) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return dumps(plain(value, show_secrets=show_secrets))[:-1].decode()


def _numbers(values: list[Any], dtype: np.dtype[Any]) -> arrays.Numbers:
    try:
        return np.array(values, dtype)
    except OverflowError:
        # A 64-bit sentinel that was stored as a double has been rounded up to 2 ** 64.
        bounds = np.iinfo(dtype)
        return np.array([min(max(int(value), bounds.min), bounds.max) for value in values], dtype)
