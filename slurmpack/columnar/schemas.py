"""One Arrow schema for each record type, wide enough for its layout in every release."""

from __future__ import annotations

import dataclasses
from functools import cache, reduce
from typing import Any, NamedTuple

import pyarrow as pa

from slurmpack.columnar import FORMAT_VERSION, VERSION_KEY
from slurmpack.columnar.arrays import Numbers
from slurmpack.messages.archive._columns import IntegerText
from slurmpack.messages.catalog import find
from slurmpack.wire import nodes
from slurmpack.wire.bitmaps import Bitmap
from slurmpack.wire.declare import layout
from slurmpack.wire.releases import RELEASES
from slurmpack.wire.step_ids import StepId

METADATA = {VERSION_KEY: str(FORMAT_VERSION)}

_NO_VALUE = pa.null()
_VALUE_TYPES = {
    bool: pa.uint8(),
    float: pa.float64(),
    str: pa.string(),
    bytes: pa.binary(),
    Bitmap: pa.struct({"nbits": pa.uint32(), "set": pa.list_(pa.uint32())}),
}


class Batch(NamedTuple):
    """Rows of one table."""

    table: str
    rows: pa.RecordBatch
    sizes: Numbers
    """Of each record's body, in bytes."""


def is_archived(type_: str) -> bool:
    found = find(type_)
    return found is not None and found.channel == "archive"


@cache
def body_fields(type_: str) -> list[pa.Field]:
    found = find(type_)
    kind = _record_type(found.cls) if found else _NO_VALUE
    return [] if kind == _NO_VALUE else list(kind)


@cache
def origin_fields(type_: str) -> list[pa.Field]:
    """What a record has besides its body. No message has a field that starts with `_`."""
    kinds = {"_source": pa.string(), "_offset": pa.int64(), "_release": pa.string()}
    if is_archived(type_):
        kinds |= {"_cluster": pa.string(), "_written": pa.int64()}
    else:
        kinds |= {
            "_time": pa.float64(),
            "_sender": pa.string(),
            "_receiver": pa.string(),
            "_connection": pa.int64(),
            "_step_id": _record_type(StepId),
            "_extra": pa.string(),
            "_raw": pa.binary(),
            "_cluster": pa.string(),
        }
        if (found := find(type_)) and found.channel == "state":
            kinds["_written"] = pa.int64()
    return [pa.field(name, kind) for name, kind in kinds.items()]


@cache
def schema_of(type_: str) -> pa.Schema:
    return pa.schema([*body_fields(type_), *origin_fields(type_)], METADATA)


@cache
def _record_type(cls: Any) -> pa.DataType:
    """Parquet has no empty structs, so members that never hold a value are left out."""
    members = {field.name: _NO_VALUE for field in dataclasses.fields(cls)}
    for release in RELEASES:
        struct = layout(cls, release)
        members.update({name: _record_type(nested) for name, nested in struct.loose})
        for field in struct.fields:
            if field.name in members:
                members[field.name] = _widest(members[field.name], _type_of(field.node))
    members = {name: kind for name, kind in members.items() if kind != _NO_VALUE}
    return pa.struct(members) if members else _NO_VALUE


def _type_of(node: nodes.Node) -> pa.DataType:
    match node:
        case nodes.Int(size, signed):
            return _integer(8 * size, signed)
        case nodes.Text():
            return pa.string()
        case nodes.Blob():
            return pa.binary()
        case nodes.Constant():
            return _NO_VALUE
        case nodes.Counted(item):
            kind = _type_of(item)
            return kind if kind == _NO_VALUE else pa.list_(kind)
        case nodes.Flagged(item) | nodes.Sized(item):
            return _type_of(item)
        case nodes.Choice():
            return reduce(_widest, map(_type_of, node.branches), _NO_VALUE)
        case nodes.Converted(_, IntegerText() as conversion):
            return _type_of(conversion.holder)
        case nodes.Converted(base, conversion):
            is_integer = conversion.value_type is int
            return _type_of(base) if is_integer else _VALUE_TYPES[conversion.value_type]
        case nodes.Struct(cls):
            return _record_type(cls)
    nodes.unknown_node(node)


@cache
def _integer(bits: int, signed: bool) -> pa.DataType:
    return pa.type_for_alias(f"{'' if signed else 'u'}int{bits}")


def _widest(one: pa.DataType, other: pa.DataType) -> pa.DataType:
    """A type for the values of both. Values with nothing in common are held as JSON text."""
    if one == other or other == _NO_VALUE:
        return one
    if one == _NO_VALUE:
        return other
    if pa.types.is_list(one) and pa.types.is_list(other):
        return pa.list_(_widest(one.value_type, other.value_type))
    integers = [kind for kind in (one, other) if pa.types.is_integer(kind)]
    if len(integers) == 2:
        signs = set(map(pa.types.is_signed_integer, integers))
        if len(signs) == 1:
            return max(integers, key=lambda kind: kind.bit_width)
        if pa.uint64() not in integers:
            return pa.int64()
    elif integers and pa.float64() in (one, other):
        # A 64-bit counter, such as of joules, was whole even when it was kept as a double.
        return integers[0] if integers[0].bit_width == 64 else pa.float64()
    return pa.string()
