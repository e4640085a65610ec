"""Generates a decoder that makes only some of a record's values, and steps over the others.

It refuses the same bytes as the whole decoder. Its records lack the attributes that it skips.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial

from slurmpack.wire import nodes
from slurmpack.wire.decoder import Decoder, DecoderWriter
from slurmpack.wire.scopes import dependents

Paths = frozenset[str]
"""Such as `cred.arg.step_id`. A path leads through lists and optional items. "" is all."""
_ALL: Paths = frozenset(("",))


@cache
def outline_decoder(node: nodes.Node, wanted: Paths) -> Decoder:
    return _OutlineWriter(wanted).decoder(node)


def _inside(name: str, paths: Paths) -> Paths:
    """What is wanted of one field. It may be a member of a nested record, sent loose."""
    if any(not path or f"{name}.".startswith(f"{path}.") for path in paths):
        return _ALL
    return frozenset(path[len(name) + 1 :] for path in paths if path.startswith(f"{name}."))


@cache
def _consulted(node: nodes.Struct) -> Paths:
    """The fields that a later count or choice depends on."""
    return frozenset(path for field in node.fields for path, _ in dependents(field.node))


class _OutlineWriter(DecoderWriter):
    def __init__(self, wanted: Paths) -> None:
        super().__init__()
        self._wanted = wanted
        """Of the node that is being read."""

    @contextmanager
    def _wanting(self, paths: Paths) -> Iterator[None]:
        outer, self._wanted = self._wanted, paths
        yield
        self._wanted = outer

    def read(self, node: nodes.Node) -> str:
        match node:
            case nodes.Converted():
                # Only the conversion knows which values it refuses.
                with self._wanting(_ALL):
                    return super().read(node)
            case _ if self._wanted:
                return super().read(node)
            case nodes.Int(size):
                self._waiting.append(("", f"{size}x"))
            case nodes.Text(length, has_nul=True) if not length.signed:
                # The last byte is the NUL or, for None, the end of the length 0.
                self.line(f"pos += {self._length(length)}")
                self.line("if data[pos - 1]: raise ValueError")
            case nodes.Struct() if not self.is_worth_a_call(node):
                self._fields(node)
            case _:
                super().read(node)
        return "None"

    def _maker_of(self, node: nodes.Struct) -> Callable[[], Decoder]:
        if self._wanted == _ALL:
            return super()._maker_of(node)
        return partial(outline_decoder, node, self._wanted)

    def _items(self, item: nodes.Node, count: str, value: str) -> None:
        if self._wanted or not isinstance(item, nodes.Int):
            super()._items(item, count, value)
        else:
            self.line(f"pos += {count} * {item.size}")
            self.line("if pos > len(data): raise ValueError")

    def _fields(self, node: nodes.Struct) -> dict[str, str]:
        if self._wanted == _ALL:
            return super()._fields(node)
        paths = self._wanted | _consulted(node)
        values: dict[str, str] = {}
        self.records.append(values)
        for field in node.fields:
            with self._wanting(_inside(field.name, paths)):
                value = self.read(field.node)
                if self._wanted:
                    values[field.name] = value
        self.records.pop()
        return values
