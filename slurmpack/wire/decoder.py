"""Generates a fast decoder from a layout. It says only that input is bad, never why."""

from __future__ import annotations

import struct
from collections.abc import Callable
from functools import cache, partial
from itertools import groupby
from operator import itemgetter
from typing import Any

from slurmpack.wire import nodes
from slurmpack.wire.generate import FunctionWriter

Decoder = Callable[[bytes, int], tuple[Any, int]]
"""From the data and a position to the value and the position after it."""
DECODER_FAILURES = (struct.error, IndexError, ValueError)

_MAX_CACHED_COUNT = 256
_unpack_count = struct.Struct(">I").unpack_from


@cache
def decoder_for(node: nodes.Node) -> Decoder:
    return DecoderWriter().decoder(node)


@cache
def _array_run_reader(item: nodes.Int, arrays: int) -> Decoder:
    """Neighbouring integer arrays are nearly always of one length: try a single unpack."""
    plans: dict[int, tuple[Any, ...]] = {}

    def plan(count: int) -> tuple[Any, ...]:
        step = count + 1
        run = struct.Struct(">" + f"I{count}{item.code}" * arrays)
        split = itemgetter(*(slice(i * step + 1, (i + 1) * step) for i in range(arrays)))
        plans[count] = run.unpack_from, run.size, step, [count] * arrays, split
        return plans[count]

    def read(data: bytes, pos: int) -> tuple[Any, int]:
        (count,) = _unpack_count(data, pos)
        if count <= _MAX_CACHED_COUNT:
            unpack, size, step, counts, split = plans.get(count) or plan(count)
            if pos + size <= len(data):
                values = [*unpack(data, pos)]
                if values[::step] == counts:
                    return split(values), pos + size
        lists = []
        for _ in range(arrays):
            (count,) = _unpack_count(data, pos)
            lists.append([*struct.unpack_from(f">{count}{item.code}", data, pos + 4)])
            pos += 4 + count * item.size
        return lists, pos

    return read


def integer_array_item(field: nodes.Field) -> nodes.Int | None:
    """The type of the items, if the field is one of Slurm's ordinary integer arrays."""
    match field.node:
        case nodes.Counted(nodes.Int(order="big") as item, None, nodes.PACKED_LENGTH):
            return item
    return None


class DecoderWriter(FunctionWriter):
    def __init__(self) -> None:
        super().__init__()
        self._waiting: list[tuple[str, str]] = []
        """The variable and the `struct` code of each fixed-width field. Padding has no variable."""
        self._prefix = ">"
        self._deferred: list[str] = []

    def decoder(self, node: nodes.Node) -> Decoder:
        value = self.read(node)
        self.flush()
        self.line(f"return {value}, pos")
        decoder: Decoder = self.load("decode", "data, pos")
        return decoder

    def _fixed(self, code: str) -> str:
        self._waiting.append((name := self.variable(), code))
        return name

    def _integer(self, node: nodes.Int) -> str:
        if node.prefix != self._prefix:
            self.flush()
            self._prefix = node.prefix
        self.integers.add(name := self._fixed(node.code))
        return name

    def flush(self) -> None:
        if self._waiting:
            merged = struct.Struct(self._prefix + "".join(code for _, code in self._waiting))
            targets = "".join(f"{name}, " for name, _ in self._waiting if name)
            self.line(f"({targets}) = {self.constant(merged.unpack_from)}(data, pos)")
            self.line(f"pos += {merged.size}")
        for statement in self._deferred:
            self.line(statement)
        self._waiting, self._deferred = [], []

    def _later(self, statement: str) -> None:
        """A statement that reads no bytes, and so need not end a merged run."""
        self._deferred.append(statement)

    def read(self, node: nodes.Node) -> str:
        """Returns the expression that holds the value after the next flush."""
        match node:
            case nodes.Int():
                return self._integer(node)
            case nodes.Constant(data):
                if data:
                    found = self._fixed(f"{len(data)}s")
                    self._later(f"if {found} != {data!r}: raise ValueError")
                return "None"
            case nodes.Text():
                return self._text(node)
            case nodes.Blob(length):
                return self._bytes(length)
            case nodes.Counted():
                return self._counted(node)
            case nodes.Sized():
                return self._sized(node)
            case nodes.Flagged():
                return self._flagged(node)
            case nodes.Choice():
                value = self.variable()
                for branch in self.branches(node):
                    self._later(f"{value} = {self.read(branch)}")
                return value
            case nodes.Converted(base, conversion):
                wire, value = self.read(base), self.variable()
                self._later(f"{value} = {self.constant(conversion.to_value)}({wire})")
                return value
            case nodes.Struct():
                return self._call(node) if self.is_worth_a_call(node) else self._struct(node)
        nodes.unknown_node(node)

    def _call(self, node: nodes.Struct) -> str:
        self.flush()
        value, decoder = self.variable(), self.constant(cache(self._maker_of(node)))
        self.line(f"{value}, pos = {decoder}()(data, pos)")
        return value

    def _maker_of(self, node: nodes.Struct) -> Callable[[], Decoder]:
        return partial(decoder_for, node)

    def _length(self, length: nodes.Length) -> str:
        name = self._integer(length) if isinstance(length, nodes.Int) else self.variable()
        self.flush()
        if isinstance(length, str):
            self.line(f"{name} = {self.earlier(length)}")
        elif not isinstance(length, nodes.Int):
            self.line(f"{name} = {'len(data) - pos' if length is nodes.REST else length}")
        if isinstance(length, str) or (isinstance(length, nodes.Int) and length.signed):
            self.line(f"if {name} < 0: raise ValueError")
        return name

    def _text(self, node: nodes.Text) -> str:
        value = self.variable()
        if not node.has_nul:
            data = self._bytes(node.length)
            self.line(f"{value} = {data}.decode('utf-8', 'surrogateescape') or None")
            return value
        with self.block(f"if {(size := self._length(node.length))}"):
            self.line(f"end = pos + {size} - 1")
            self.line("if data[end]: raise ValueError")
            self.line(f"{value} = data[pos:end].decode('utf-8', 'surrogateescape')")
            self.line("pos = end + 1")
        self.line(f"else: {value} = None")
        return value

    def _bytes(self, length: nodes.Length) -> str:
        if isinstance(length, nodes.Until):
            self.flush()
            self.line(f"{(value := self.variable())} = data[pos:data.index({length.end!r}, pos)]")
            self.line(f"pos += len({value}) + {len(length.end)}")
            return value
        size, value = self._length(length), self.variable()
        self.line(f"if pos + {size} > len(data): raise ValueError")
        self.line(f"{value} = data[pos:pos + {size}]")
        self.line(f"pos += {size}")
        return value

    def _sized(self, node: nodes.Sized) -> str:
        inside, outside = self._bytes(node.length), self.variable()
        self.line(f"{outside}, data, pos = (data, pos), {inside}, 0")
        value = self.read(node.item)
        self.flush()
        self.line("if pos != len(data): raise ValueError")
        self.line(f"data, pos = {outside}")
        return value

    def _counted(self, node: nodes.Counted) -> str:
        value = self.variable()
        if isinstance(node.length, nodes.Rest | nodes.Until):
            end = node.length.end if isinstance(node.length, nodes.Until) else b""
            goes_on = f"not data.startswith({end!r}, pos)" if end else "pos < len(data)"
            self._later(f"{value} = []")
            with self.block(f"while {goes_on}"):
                self.line(f"{(start := self.variable())} = pos")
                self._later(f"{value}.append({self.read(node.item)})")
                self._later(f"if pos == {start}: raise ValueError")
            self.line(f"pos += {len(end)}")
            return value
        count = self._length(node.length)
        if node.null is None:
            self._items(node.item, count, value)
        else:
            self.line(f"if {count} == {node.null}: {value} = None")
            with self.block("else"):
                self._items(node.item, count, value)
        return value

    def _items(self, item: nodes.Node, count: str, value: str) -> None:
        if isinstance(item, nodes.Int):
            # unpack_from checks the size before it allocates.
            unpack, format_ = self.constant(struct.unpack_from), f"{item.prefix}{{{count}}}"
            self.line(f"{value} = [*{unpack}(f'{format_}{item.code}', data, pos)]")
            self.line(f"pos += {count} * {item.size}")
            return
        size = max(1, nodes.smallest_size(item))
        self.line(f"if pos + {count} * {size} > len(data): raise ValueError")
        self.line(f"{value} = []")
        with self.block(f"for _ in range({count})"):
            self._later(f"{value}.append({self.read(item)})")

    def _flagged(self, node: nodes.Flagged) -> str:
        value = self.variable()
        if node.lookahead:
            with self.block(f"if {self.constant(node.lookahead.sees_item)}(data, pos)"):
                self._later(f"{value} = {self.read(node.item)}")
            self.line(f"else: {value} = None")
            return value
        if not node.present:
            with self.block(f"if data[pos:pos + {len(node.absent)}] == {node.absent!r}"):
                self.line(f"{value}, pos = None, pos + {len(node.absent)}")
            with self.block("else"):
                self._later(f"{value} = {self.read(node.item)}")
            return value
        flag = self._fixed(f"{len(node.present)}s")
        with self.block(f"if {flag} == {node.present!r}"):
            self._later(f"{value} = {self.read(node.item)}")
        self.line(f"elif {flag} != {node.absent!r}: raise ValueError")
        self.line(f"else: {value} = None")
        return value

    def _fields(self, node: nodes.Struct) -> dict[str, str]:
        """The expression for each one's value."""
        values: dict[str, str] = {}
        self.records.append(values)
        for item, group in groupby(node.fields, integer_array_item):
            fields = list(group)
            if item and len(fields) > 1:
                self.flush()
                values.update({field.name: self.variable() for field in fields})
                targets = ", ".join(values[field.name] for field in fields)
                reader = self.constant(_array_run_reader(item, len(fields)))
                self.line(f"({targets}), pos = {reader}(data, pos)")
            else:
                for field in fields:
                    values[field.name] = self.read(field.node)
        self.records.pop()
        return values

    def _struct(self, node: nodes.Struct) -> str:
        values = self._fields(node)
        for shape in node.shapes:
            # Filling the slots directly is several times as fast as a keyword call.
            owner = values[shape.attribute] = self.variable()
            self._later(f"{owner} = {self.constant(object.__new__)}({self.constant(shape.cls)})")
            for member, name in shape.sent.items():
                if name in values:
                    self._later(f"{owner}.{member} = {values[name]}")
            for member in shape.unsent:
                self._later(f"{owner}.{member} = None")
        return values[""]
