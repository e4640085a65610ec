"""Generates a fast encoder from a layout. It says only that a value is unfit, never why."""

from __future__ import annotations

import struct
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from slurmpack.errors import LimitError
from slurmpack.wire import nodes
from slurmpack.wire.generate import FunctionWriter

Encoder = Callable[[Any], bytes]
ENCODER_FAILURES = (struct.error, TypeError, ValueError, OverflowError, LimitError)


@cache
def encoder_for(node: nodes.Node) -> Encoder:
    writer = _EncoderWriter()
    writer.line("parts = []")
    writer.line("add = parts.append")
    writer.write(node, "value")
    writer.flush()
    writer.line("return b''.join(parts)")
    encoder: Encoder = writer.load("encode", "value")
    return encoder


class _EncoderWriter(FunctionWriter):
    def __init__(self) -> None:
        super().__init__()
        self._waiting: list[tuple[str, str]] = []
        self._prefix = ">"

    def flush(self) -> None:
        if self._waiting:
            merged = struct.Struct(self._prefix + "".join(code for _, code in self._waiting))
            arguments = ", ".join(value for value, _ in self._waiting)
            self.line(f"add({self.constant(merged.pack)}({arguments}))")
            self._waiting = []

    def _integer(self, node: nodes.Int, value: str) -> None:
        if node.prefix != self._prefix:
            self.flush()
            self._prefix = node.prefix
        self._waiting.append((value, node.code))

    def _literal(self, data: bytes) -> None:
        if data:
            self._waiting.append((repr(data), f"{len(data)}s"))

    def _require(self, condition: str) -> None:
        self.line(f"if not ({condition}): raise TypeError")

    def _bind(self, expression: str) -> str:
        self.line(f"{(name := self.variable())} = {expression}")
        return name

    def _length(self, length: nodes.Length, actual: str) -> None:
        if isinstance(length, nodes.Int):
            self._integer(length, actual)
        elif length is not nodes.REST:
            stated = self.earlier(length) if isinstance(length, str) else length
            self._require(f"{actual} == {stated}")

    def _bytes(self, length: nodes.Length, data: str) -> None:
        if isinstance(length, nodes.Until):
            self._require(f"{length.end!r} not in {data}")
            data = f"{data} + {length.end!r}"
        else:
            self._length(length, f"len({data})")
        self.flush()
        self.line(f"add({data})")

    def write(self, node: nodes.Node, value: str) -> None:
        match node:
            case nodes.Int():
                self._integer(node, value)
                self.integers.add(value)
            case nodes.Constant(data):
                self._require(f"{value} is None")
                self._literal(data)
            case nodes.Text():
                self._text(node, value)
            case nodes.Blob(length):
                self._require(f"isinstance({value}, (bytes, bytearray))")
                self._bytes(length, value)
            case nodes.Counted(_, None):
                self._items(node, value)
            case nodes.Counted(_, null, length):
                with self.block(f"if {value} is None"):
                    self._length(length, str(null))
                with self.block("else"):
                    self._require(f"len({value}) != {null}")
                    self._items(node, value)
            case nodes.Sized(item, length):
                self._bytes(length, self._apart(item, value))
            case nodes.Flagged():
                self._flagged(node, value)
            case nodes.Choice():
                for branch in self.branches(node):
                    self.write(branch, value)
            case nodes.Converted(base, conversion):
                self.write(base, self._bind(f"{self.constant(conversion.to_wire)}({value})"))
            case nodes.Struct() if self.is_worth_a_call(node):
                self.flush()
                self.line(f"add({self.constant(cache(partial(encoder_for, node)))}()({value}))")
            case nodes.Struct():
                self._struct(node, value)
            case _:
                nodes.unknown_node(node)

    def _text(self, node: nodes.Text, value: str) -> None:
        encoded = f"str.encode({value}, 'utf-8', 'surrogateescape')" + " + b'\\0'" * node.has_nul
        if self._waiting:  # The text's length is packed with the fields before it.
            self._bytes(node.length, self._bind(f"b'' if {value} is None else {encoded}"))
            return
        self.line(f"if {value} is None: add({bytes(node.length.size)!r})")
        with self.block("else"):
            self._bytes(node.length, self._bind(encoded))

    def _apart(self, node: nodes.Node, value: str) -> str:
        """Encode a value without adding it. Returns the variable that holds its bytes."""
        self.flush()
        start = self._bind("len(parts)")
        self.write(node, value)
        self.flush()
        data = self._bind(f"b''.join(parts[{start}:])")
        self.line(f"del parts[{start}:]")
        return data

    def _flagged(self, node: nodes.Flagged, value: str) -> None:
        if node.lookahead and node.lookahead.stand_in:
            with self.block(
                f"if {value} is not None or not {self.earlier(node.lookahead.stand_in)}"
            ):
                self.write(node.item, value)
            return
        with self.block(f"if {value} is None"):
            self._literal(node.absent)
        with self.block("else"):
            if node.present:
                self._literal(node.present)
                self.write(node.item, value)
            elif node.lookahead:
                data = self._apart(node.item, value)
                self._require(f"{self.constant(node.lookahead.sees_item)}({data})")
                self.line(f"add({data})")
            else:
                self._write_unlike(node.absent, node.item, value)

    def _write_unlike(self, marker: bytes, node: nodes.Node, value: str) -> None:
        """Refuses a value whose bytes would be taken for the marker."""
        data = self._apart(node, value)
        self._require(f"not {data}.startswith({marker!r})")
        self.line(f"add({data})")

    def _items(self, node: nodes.Counted, value: str) -> None:
        self._require(f"isinstance({value}, (list, tuple))")
        if isinstance(node.length, nodes.Until):
            with self.block(f"for {(each := self.variable())} in {value}"):
                self._write_unlike(node.length.end, node.item, each)
            self._literal(node.length.end)
            return
        self._length(node.length, f"len({value})")
        if isinstance(item := node.item, nodes.Int):
            self.flush()
            pack = self.constant(struct.pack)
            self.line(f"add({pack}(f'{item.prefix}{{len({value})}}{item.code}', *{value}))")
        else:
            with self.block(f"for {(each := self.variable())} in {value}"):
                self.write(item, each)

    def _struct(self, node: nodes.Struct, value: str) -> None:
        values = {"": value}
        for shape in reversed(node.shapes):
            owner = values[shape.attribute]
            self._require(f"isinstance({owner}, {self.constant(shape.cls)})")
            for member in shape.unsent:
                self._require(f"{owner}.{member} is None")
            for member, name in shape.sent.items():
                values[name] = self._bind(f"{owner}.{member}")
        self.records.append(values)
        for field in node.fields:
            self.write(field.node, values[field.name] if field.name else "None")
        self.records.pop()
