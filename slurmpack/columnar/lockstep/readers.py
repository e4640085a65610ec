"""From a layout to a decoder of thousands of records at once, one field at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from slurmpack.columnar import arrays
from slurmpack.columnar.arrays import Numbers
from slurmpack.columnar.from_records import column, hidden
from slurmpack.columnar.lockstep.conversions import checked_text, converted, converted_text
from slurmpack.columnar.lockstep.lanes import Lanes
from slurmpack.columnar.schemas import body_fields
from slurmpack.messages.catalog import optional_codec
from slurmpack.wire import nodes
from slurmpack.wire.releases import Release

Reader = Callable[[Lanes], pa.Array]
ColumnsReader = Callable[[Lanes], list[pa.Array]]
_Kinds = dict[str, pa.DataType]

_BYTE = np.dtype(np.uint8)
_MOST_ITEMS = 256
"""A longer list of texts or records is declined, since each item takes a pass over the lanes."""


@cache
def body_reader(type_: str, release: Release, show_secrets: bool) -> ColumnsReader | None:
    """None for a type that only the ordinary decoder reads.

    The columns' values mean nothing where a lane is declined.
    """
    codec = optional_codec(type_, release)
    if not codec or any(map(_is_unsupported, nodes.walk(codec.layout))):
        return None
    return _members(codec.layout, {f.name: f.type for f in body_fields(type_)}, show_secrets)


def _is_unsupported(node: nodes.Node) -> bool:
    """Nothing that is queued or archived needs these."""
    match node:
        case nodes.Int(order=order):
            return order != "big"
        case nodes.Text():
            return node != nodes.Text()
        case nodes.Blob() | nodes.Counted():
            return node.length != nodes.PACKED_LENGTH
        case nodes.Constant():
            return False
        case nodes.Flagged(item):
            return node != nodes.Flagged(item)
        case nodes.Converted(base):
            return bool(nodes.children(base))
        case nodes.Struct():
            return any(callable(field.secret) for field in node.fields)
        case nodes.Choice() | nodes.Sized():
            return True
    nodes.unknown_node(node)


def _reader(node: nodes.Node, kind: pa.DataType, show_secrets: bool) -> Reader:
    match node:
        case nodes.Int():
            wire_type = _wire_type(node)
            return lambda lanes: arrays.numbers(lanes.take(wire_type), kind)
        case nodes.Text():
            return _text
        case nodes.Blob():
            return _blob
        case nodes.Constant(data):
            return partial(_constant, data, kind)
        case nodes.Counted(item):
            item_kind = kind.value_type if pa.types.is_list(kind) else kind
            return partial(_counted, node, _reader(item, item_kind, show_secrets), kind)
        case nodes.Flagged(item):
            return partial(_flagged, _reader(item, kind, show_secrets))
        case nodes.Converted(nodes.Int() as base, conversion):
            read = _reader(base, None, show_secrets)
            return lambda lanes: converted(read(lanes), conversion, kind, lanes.declined)
        case nodes.Converted(_, conversion):
            return partial(_converted_text, conversion, kind)
        case nodes.Struct():
            members = _members(node, {member.name: member.type for member in kind}, show_secrets)
            return lambda lanes: arrays.structs(members(lanes), kind, None)
        case nodes.Choice() | nodes.Sized():
            raise TypeError("only the ordinary decoder reads this")
    nodes.unknown_node(node)


def _members(layout: nodes.Struct, kinds: _Kinds, show_secrets: bool) -> ColumnsReader:
    groups = (list(group) for _, group in groupby(layout.fields, _run_of))
    runs = [_run(fields, kinds, show_secrets) for fields in groups]
    names = [field.name for field in layout.fields]
    secrets = [field.name for field in layout.fields if field.secret and not show_secrets]
    loose = {name: {f"{name}.{m.name}": m.type for m in kinds[name]} for name, _ in layout.loose}

    def read(lanes: Lanes) -> list[pa.Array]:
        found = dict(zip(names, (values for run in runs for values in run(lanes)), strict=True))
        for name in secrets:
            found[name] = _hidden(found[name])
        for name, members in loose.items():
            found[name] = arrays.structs(_in_order(found, members, len(lanes)), kinds[name], None)
        return _in_order(found, kinds, len(lanes))

    return read


def _in_order(found: dict[str, pa.Array], kinds: _Kinds, count: int) -> list[pa.Array]:
    return [found[n] if n in found else arrays.nulls(kind, count) for n, kind in kinds.items()]


def _hidden(values: pa.Array) -> pa.Array:
    is_set = arrays.numbers(arrays.validity_of(values).view(np.uint8))
    return column([None, hidden(True, values.type)], values.type).take(is_set)


def _run_of(field: nodes.Field) -> object:
    """Equal for neighbours that are read together: integers, or arrays of one integer type."""
    match field.node:
        case nodes.Counted(nodes.Int() as item, None):
            return item
    return isinstance(field.node, nodes.Int)


def _run(fields: Sequence[nodes.Field], of_record: _Kinds, show_secrets: bool) -> ColumnsReader:
    """Reads neighbouring fields of one kind together, which costs little more than reading one."""
    kinds = [_kind_at(field.name, of_record) for field in fields]
    readers = [_reader(f.node, kind, show_secrets) for f, kind in zip(fields, kinds, strict=True)]

    def each(lanes: Lanes) -> list[pa.Array]:
        return [read(lanes) for read in readers]

    if len(fields) > 1 and isinstance(fields[0].node, nodes.Int):
        types = (_wire_type(f.node) for f in fields if isinstance(f.node, nodes.Int))
        return partial(_integers, np.dtype([("", each) for each in types]), kinds)
    if len(fields) > 1 and isinstance(item := _run_of(fields[0]), nodes.Int):
        together = partial(_equal_arrays, item, kinds)
        return (lambda lanes: together(lanes) or each(lanes)) if len(set(kinds)) == 1 else each
    return each


def _integers(wire_type: np.dtype[Any], kinds: list[pa.DataType], lanes: Lanes) -> list[pa.Array]:
    values = lanes.take(wire_type)
    return [arrays.numbers(values[f"f{index}"], kind) for index, kind in enumerate(kinds)]


def _equal_arrays(item: nodes.Int, kinds: list[pa.DataType], lanes: Lanes) -> list[pa.Array]:
    kind, item_kind = kinds[0], kinds[0].value_type
    found = lanes.equal_arrays(len(kinds), _wire_type(item), arrays.dtype_of(item_kind))
    if not found:
        return []
    rows, offsets = found[0], arrays.offsets_of(found[1])
    return [arrays.lists(arrays.numbers(row, item_kind), offsets, kind, None) for row in rows]


def _text(lanes: Lanes) -> pa.Array:
    texts = lanes.texts()
    return checked_text(texts) if texts else arrays.nulls(pa.string(), len(lanes))


def _converted_text(conversion: nodes.Conversion, kind: pa.DataType, lanes: Lanes) -> pa.Array:
    return converted_text(lanes.texts(), conversion, kind, lanes.declined)


def _blob(lanes: Lanes) -> pa.Array:
    return lanes.take_bytes(lanes.fitting(lanes.counts())).as_array(pa.binary())


def _constant(data: bytes, kind: pa.DataType, lanes: Lanes) -> pa.Array:
    for byte in data:
        lanes.declined |= lanes.take(_BYTE) != byte
    return arrays.nulls(kind, len(lanes))


def _counted(node: nodes.Counted, read_item: Reader, kind: pa.DataType, lanes: Lanes) -> pa.Array:
    counts, valid = lanes.counts(), None
    if node.null is not None:
        valid = counts != node.null
        counts *= valid
    if isinstance(node.item, nodes.Int):
        sizes = lanes.fitting(counts * node.item.size)
        counts = sizes // node.item.size
        wire = lanes.take_bytes(sizes).data.view(_wire_type(node.item))
        items = arrays.numbers(wire, kind.value_type)
    elif np.count_nonzero(counts):
        smallest = max(1, nodes.smallest_size(node.item))
        counts = lanes.fitting(counts * smallest) // smallest
        lanes.declined |= counts > _MOST_ITEMS
        counts *= ~lanes.declined
        items = _items(read_item, counts, kind.value_type, lanes)
    else:
        items = arrays.nulls(kind.value_type, 0)
    return arrays.lists(items, arrays.offsets_of(counts), kind, valid)


def _items(read_item: Reader, counts: Numbers, kind: pa.DataType, lanes: Lanes) -> pa.Array:
    """Reads the first item of every list, then the second, and so on, and sorts them by lane."""
    firsts, passes, places = arrays.offsets_of(counts), [], []
    for index in range(counts.max(initial=0)):
        rows = np.flatnonzero(counts > index)
        subset = lanes.subset(rows)
        passes.append(read_item(subset))
        lanes.rejoin_subset(rows, subset)
        places.append(firsts[rows] + index)
    if not passes:
        return arrays.nulls(kind, 0)
    return pa.concat_arrays(passes).take(arrays.numbers(np.argsort(np.concatenate(places))))


def _flagged(read_item: Reader, lanes: Lanes) -> pa.Array:
    flags = lanes.take(_BYTE)
    lanes.declined |= flags > 1
    is_present = flags == 1
    if is_present.all():
        return read_item(lanes)
    masked = lanes.masked(is_present)
    values = read_item(masked)
    lanes.rejoin_masked(is_present, masked)
    return arrays.only_where(values, is_present)


def _wire_type(node: nodes.Int) -> np.dtype[Any]:
    return np.dtype(f">{'i' if node.signed else 'u'}{node.size}")


def _kind_at(path: str, kinds: _Kinds) -> pa.DataType:
    name, _, member = path.partition(".")
    return kinds[name].field(member).type if member else kinds.get(name, pa.null())
