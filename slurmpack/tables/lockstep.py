"""Decodes thousands of records of one layout at once: a cursor each, and one field at a time.

It never says what is wrong with a record. It declines it, and the ordinary decoder does.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import groupby

import numpy as np
import pyarrow as pa

from slurmpack.tables import arrays
from slurmpack.tables.arrays import Mask, Numbers
from slurmpack.tables.blocks import CACHED, ZEROS, Block
from slurmpack.tables.conversions import checked_text, converted
from slurmpack.tables.rows import column, hidden
from slurmpack.wire import nodes

_MOST_ITEMS = 256
"""In a list of anything but integers, each item costs a pass of its own."""


@cache
def can_decode(layout: nodes.Struct) -> bool:
    """Nothing that is queued or archived needs the rest of the vocabulary."""
    return not any(
        isinstance(node, nodes.Choice)
        or (isinstance(node, nodes.Converted) and nodes.children(node.base))
        or (isinstance(node, nodes.Struct) and any(callable(f.secret) for f in node.fields))
        for node in nodes.walk(layout)
    )


class Lanes:
    """Records that lie in a block, in ascending order."""

    def __init__(self, block: Block, starts: Numbers, ends: Numbers, show_secrets: bool) -> None:
        self._block, self._show_secrets = block, show_secrets
        self._cursors, self._ends = starts.astype(np.intp), ends
        self.declined = np.zeros(len(starts), bool)

    def decode(self, layout: nodes.Struct, fields: Iterable[pa.Field]) -> list[pa.Array]:
        """The columns. Their values mean nothing where `declined` is set."""
        columns = self._members(layout, {field.name: field.type for field in fields})
        self.declined |= self._cursors != self._ends
        return columns

    def _members(self, layout: nodes.Struct, kinds: dict[str, pa.DataType]) -> list[pa.Array]:
        read: dict[str, pa.Array] = {}
        for _, group in groupby(layout.fields, _run_of):
            fields = list(group)
            columns = self._run(fields, [_kind_at(field.name, kinds) for field in fields])
            read.update(zip((field.name for field in fields), columns, strict=True))
        for field in layout.fields:
            if field.secret and not self._show_secrets:
                values = read[field.name]
                mask = [None, hidden(True, values.type)]
                is_set = arrays.numbers(arrays.validity_of(values).view(np.uint8))
                read[field.name] = column(mask, values.type).take(is_set)
        for name, _ in layout.loose:
            members = self._in_order(read, {f"{name}.{m.name}": m.type for m in kinds[name]})
            read[name] = arrays.structs(members, kinds[name], None)
        return self._in_order(read, kinds)

    def _in_order(self, read: dict[str, pa.Array], kinds: dict[str, pa.DataType]) -> list[pa.Array]:
        count = len(self._cursors)
        return [read[n] if n in read else arrays.nulls(kind, count) for n, kind in kinds.items()]

    def _run(self, fields: Sequence[nodes.Field], kinds: list[pa.DataType]) -> list[pa.Array]:
        """One look-up for all of a run costs little more than one for a field."""
        if len(fields) > 1 and isinstance(fields[0].node, nodes.Int):
            types = (_wire_type(f.node) for f in fields if isinstance(f.node, nodes.Int))
            values = self._take(",".join(types))
            return [arrays.numbers(values[f"f{index}"], kind) for index, kind in enumerate(kinds)]
        if isinstance(item := _run_of(fields[0]), nodes.Int) and len(fields) > 1:
            return self._equal_arrays(item, kinds) or self._each(fields, kinds)
        return self._each(fields, kinds)

    def _each(self, fields: Sequence[nodes.Field], kinds: list[pa.DataType]) -> list[pa.Array]:
        return [self._read(field.node, kind) for field, kind in zip(fields, kinds, strict=True)]

    def _take(self, dtype: str) -> Numbers:
        values = self._block.at(dtype, self._cursors)
        self._cursors += values.itemsize
        return values

    def _fitting(self, sizes: Numbers) -> Numbers:
        """The sizes, but 0 where that many bytes are not left."""
        is_beyond = self._cursors + sizes > self._ends
        if not is_beyond.any():
            return sizes
        self.declined |= is_beyond
        return np.where(is_beyond, 0, sizes)

    def _read(self, node: nodes.Node, kind: pa.DataType) -> pa.Array:
        match node:
            case nodes.Int():
                return arrays.numbers(self._take(_wire_type(node)), kind)
            case nodes.Text():
                return checked_text(self._string(is_terminated=True))
            case nodes.Blob():
                return self._string(is_terminated=False)
            case nodes.Constant(data):
                for byte in data:
                    self.declined |= self._take("u1") != byte
                return arrays.nulls(kind, len(self._cursors))
            case nodes.Counted():
                return self._counted(node, kind)
            case nodes.Flagged(item):
                return self._flagged(item, kind)
            case nodes.Converted(base, conversion):
                is_number = isinstance(base, nodes.Int)
                wire = self._read(base, None) if is_number else self._string(is_terminated=True)
                return converted(wire, conversion, kind, self.declined)
            case nodes.Struct():
                members = self._members(node, {member.name: member.type for member in kind})
                return arrays.structs(members, kind, None)
            case nodes.Choice():
                raise TypeError("ask can_decode first")
        nodes.unknown_node(node)

    def _string(self, *, is_terminated: bool) -> pa.Array:
        sizes = self._fitting(self._take(">u4").astype(np.intp))
        starts, self._cursors = self._cursors, self._cursors + sizes
        valid = None
        if is_terminated:
            valid = sizes != 0
            if not valid.any():
                return arrays.nulls(pa.binary(), len(sizes))
            # For NULL this is the last byte of the length, which is 0 too.
            self.declined |= self._block.bytes.take(self._cursors - 1) != 0
            sizes -= valid
        data = self._block.joined(starts, sizes)
        return arrays.strings(data, arrays.offsets_of(sizes), pa.binary(), valid)

    def _equal_arrays(self, item: nodes.Int, kinds: list[pa.DataType]) -> list[pa.Array] | None:
        """Neighbouring arrays nearly always have one length, in every record that has them."""
        counts = self._block.at(">u4", self._cursors).astype(np.intp)
        count, is_filled = int(counts.max()), counts != 0
        size = 4 + count * item.size
        ends = self._cursors + len(kinds) * np.where(is_filled, size, 4)
        if not count or len(set(kinds)) > 1 or (is_filled & (ends > self._ends)).any():
            return None
        if self._block.at(f"V{4 * len(kinds)}", self._cursors[~is_filled]).view(np.uint32).any():
            return None
        starts, step = self._cursors[is_filled], 1 + CACHED // (size * len(kinds))
        values = np.empty((len(kinds), len(starts) * count), arrays.dtype_of(kinds[0].value_type))
        for first in range(0, len(starts), step):
            found = self._block.at(f"V{size * len(kinds)}", starts[first : first + step])
            found = found.view(f">u4,V{size - 4}").reshape(-1, len(kinds))
            if (found["f0"] != count).any():
                return None
            items = found["f1"].T.copy().view(_wire_type(item))
            values[:, first * count : (first + step) * count] = items
        self._cursors, offsets = ends, arrays.offsets_of(counts)
        kind = kinds[0]
        return [
            arrays.lists(arrays.numbers(v, kind.value_type), offsets, kind, None) for v in values
        ]

    def _counted(self, node: nodes.Counted, kind: pa.DataType) -> pa.Array:
        counts, valid = self._take(">u4").astype(np.intp), None
        if node.null is not None:
            valid = counts != node.null
            counts *= valid
        smallest = max(1, nodes.smallest_size(node.item))
        sizes = self._fitting(counts * smallest)
        counts = sizes // smallest
        if isinstance(node.item, nodes.Int):
            data = self._block.joined(self._cursors, sizes)
            items = arrays.numbers(data.view(_wire_type(node.item)), kind.value_type)
            self._cursors += sizes
        else:
            self.declined |= counts > _MOST_ITEMS
            counts *= ~self.declined
            items = self._items(node.item, counts, kind.value_type)
        return arrays.lists(items, arrays.offsets_of(counts), kind, valid)

    def _items(self, item: nodes.Node, counts: Numbers, kind: pa.DataType) -> pa.Array:
        """Every record's first item, then every second one, and so on; then put in order."""
        firsts, passes, places = arrays.offsets_of(counts), [], []
        for index in range(counts.max(initial=0)):
            rows = np.flatnonzero(counts > index)
            lanes = Lanes(self._block, self._cursors[rows], self._ends[rows], self._show_secrets)
            passes.append(lanes._read(item, kind))
            self._cursors[rows] = np.minimum(lanes._cursors, lanes._ends)
            self.declined[rows] |= lanes.declined | (lanes._cursors > lanes._ends)
            places.append(firsts[rows] + index)
        if not passes:
            return arrays.nulls(kind, 0)
        return pa.concat_arrays(passes).take(arrays.numbers(np.argsort(np.concatenate(places))))

    def _flagged(self, item: nodes.Node, kind: pa.DataType) -> pa.Array:
        flags = self._take("u1")
        self.declined |= flags > 1
        is_present: Mask = flags == 1
        if is_present.all():
            return self._read(item, kind)
        # Records without the item keep in step by reading zeros, which make nothing but nulls.
        starts = np.where(is_present, self._cursors, ZEROS)
        lanes = Lanes(self._block, starts, self._ends, self._show_secrets)
        values = lanes._read(item, kind)
        self._cursors = np.where(is_present, lanes._cursors, self._cursors)
        self.declined |= lanes.declined & is_present
        return arrays.only_where(values, is_present)


def _run_of(field: nodes.Field) -> object:
    """Equal for neighbours that are read together: integers, or arrays of one integer type."""
    match field.node:
        case nodes.Counted(nodes.Int() as item, None):
            return item
    return isinstance(field.node, nodes.Int)


def _wire_type(node: nodes.Int) -> str:
    return f">{'i' if node.signed else 'u'}{node.size}"


def _kind_at(path: str, kinds: dict[str, pa.DataType]) -> pa.DataType:
    name, _, member = path.partition(".")
    return kinds[name].field(member).type if member else kinds.get(name, pa.null())
