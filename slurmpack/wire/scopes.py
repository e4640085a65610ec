"""The earlier fields that a later one depends on, for code that walks a value by its layout.

A path names one: `count`, `details.flags` inside an earlier record, or `../flags` in the
record that encloses this one.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

from slurmpack.wire import nodes

OUTWARD = "../"


def split_path(path: str) -> tuple[int, str]:
    """How many records outward the field is, and its name there."""
    return path.count(OUTWARD), path.rpartition("/")[2]


def number_of(value: Any, members: str = "") -> int:
    """What a count or a choice sees: an integer, a list's length, or else 0 for None and 0.0."""
    for name in members.split(".") if members else ():
        value = getattr(value, name, None)
    if isinstance(value, int):
        return value
    if isinstance(value, float):
        return int(value != 0)
    return len(value) if isinstance(value, list | tuple) else int(value is not None)


def field_and_members(name: str, fields: Mapping[str, Any]) -> tuple[str, str]:
    """A member of a nested record is a field of its own where a release sends it loose."""
    if name in fields:
        return name, ""
    field, _, members = name.partition(".")
    return field, members


class Scope(NamedTuple):
    values: dict[str, Any]
    """Of one record's fields, by name."""
    outer: Scope | None = None

    def number(self, path: str) -> int:
        scope, name = self.holder(path)
        field, members = field_and_members(name, scope.values)
        return number_of(scope.values[field], members)

    def holder(self, path: str) -> tuple[Scope, str]:
        levels, name = split_path(path)
        scope = self
        for _ in range(levels):
            assert scope.outer, f"{path} leads out of the message"
            scope = scope.outer
        return scope, name

    def known_length(self, length: nodes.Length) -> int | None:
        """None where the length is free, because the wire carries it or it has none."""
        if isinstance(length, str):
            return self.number(length)
        return length if isinstance(length, int) else None

    def branch(self, choice: nodes.Choice) -> nodes.Node:
        """A value that has no branch is left for the encoder to refuse."""
        return choice.pick(self.number(choice.on)) or nodes.NOTHING


NO_SCOPE = Scope({})
"""What encloses a whole message."""


def scope_of(value: Any, layout: nodes.Struct, outer: Scope | None) -> Scope:
    """The fields of a whole record."""
    values = {}
    for field in layout.fields:
        member = value
        for name in field.name.split(".") if field.name else ():
            member = getattr(member, name)
        values[field.name] = member if field.name else None
    return Scope(values, outer)


def dependents(node: nodes.Node) -> Iterable[tuple[str, nodes.Node]]:
    """Each part that reads a field from outside `node`, with the path as `node` would give it."""
    return _dependents_of_record(node) if isinstance(node, nodes.Struct) else _dependents(node)


@cache
def _dependents_of_record(node: nodes.Struct) -> tuple[tuple[str, nodes.Node], ...]:
    return tuple(_dependents(node))


def _dependents(node: nodes.Node) -> Iterator[tuple[str, nodes.Node]]:
    source = node.on if isinstance(node, nodes.Choice) else nodes.length_of(node)
    if isinstance(source, str):
        yield source, node
    for child in nodes.children(node):
        for path, part in dependents(child):
            if not isinstance(node, nodes.Struct):
                yield path, part
            elif path.startswith(OUTWARD):
                yield path.removeprefix(OUTWARD), part
