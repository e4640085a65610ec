"""Generates a fast encoder from a layout. It says only that a value is unfit, never why."""

from __future__ import annotations

import struct
from collections.abc import Callable
from functools import cache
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
    writer.write(node, "value", {})
    writer.flush()
    writer.line("return b''.join(parts)")
    encoder: Encoder = writer.load("encode", "value")
    return encoder


class _EncoderWriter(FunctionWriter):
    def __init__(self) -> None:
        super().__init__()
        self._waiting: list[tuple[str, str]] = []

    def flush(self) -> None:
        if self._waiting:
            merged = struct.Struct(">" + "".join(code for _, code in self._waiting))
            arguments = ", ".join(value for value, _ in self._waiting)
            self.line(f"add({self.constant(merged.pack)}({arguments}))")
            self._waiting = []

    def _require(self, condition: str) -> None:
        self.line(f"if not ({condition}): raise TypeError")

    def _bind(self, expression: str) -> str:
        self.line(f"{(name := self.variable())} = {expression}")
        return name

    def _sized(self, data: str) -> None:
        self._waiting.append((f"len({data})", "I"))
        self.flush()
        self.line(f"add({data})")

    def write(self, node: nodes.Node, value: str, siblings: dict[str, str]) -> None:
        match node:
            case nodes.Int():
                self._waiting.append((value, node.code))
            case nodes.Constant(data):
                self._require(f"{value} is None")
                self._waiting.append((repr(data), f"{len(data)}s"))
            case nodes.Text():
                encoded = f"str.encode({value}, 'utf-8', 'surrogateescape') + b'\\0'"
                self._sized(self._bind(f"b'' if {value} is None else {encoded}"))
            case nodes.Blob():
                self._require(f"isinstance({value}, (bytes, bytearray))")
                self._sized(value)
            case nodes.Counted(item, None):
                self._items(item, value, siblings)
            case nodes.Counted(item, null):
                with self.block(f"if {value} is None"):
                    self._waiting.append((str(null), "I"))
                with self.block("else"):
                    self._items(item, value, siblings)
            case nodes.Flagged(item):
                self._waiting.append((f"{value} is not None", "B"))
                with self.block(f"if {value} is not None"):
                    self.write(item, value, siblings)
            case nodes.Choice():
                self._choice(node, value, siblings)
            case nodes.Converted(base, conversion):
                wire = self._bind(f"{self.constant(conversion.to_wire)}({value})")
                self.write(base, wire, siblings)
            case nodes.Struct():
                self._struct(node, value)
            case _:
                nodes.unknown_node(node)

    def _items(self, item: nodes.Node, value: str, siblings: dict[str, str]) -> None:
        self._require(f"isinstance({value}, (list, tuple))")
        self._waiting.append((f"len({value})", "I"))
        if isinstance(item, nodes.Int):
            self.flush()
            pack = self.constant(struct.pack)
            self.line(f"add({pack}(f'>{{len({value})}}{item.code}', *{value}))")
        else:
            with self.block(f"for {(each := self.variable())} in {value}"):
                self.write(item, each, siblings)

    def _choice(self, node: nodes.Choice, value: str, siblings: dict[str, str]) -> None:
        for position, (branch, keys) in enumerate(node.keys_by_branch.items()):
            with self.block(f"{'elif' if position else 'if'} {siblings[node.on]} in {keys}"):
                self.write(branch, value, siblings)
        with self.block("else"):
            if node.default:
                self.write(node.default, value, siblings)
            else:
                self.line("raise ValueError")

    def _struct(self, node: nodes.Struct, value: str) -> None:
        values = {"": value}
        for shape in reversed(node.shapes):
            owner = values[shape.attribute]
            self._require(f"isinstance({owner}, {self.constant(shape.cls)})")
            for member in shape.unsent:
                self._require(f"{owner}.{member} is None")
            for member, name in shape.sent.items():
                values[name] = self._bind(f"{owner}.{member}")
        for field in node.fields:
            self.write(field.node, values[field.name] if field.name else "None", values)
