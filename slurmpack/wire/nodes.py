"""Layouts: what a declaration becomes once its release is known.

This set of node kinds is closed. Schemas, generated code, JSON, Arrow and Hypothesis
all walk it, and each ends its `match` with `unknown_node`.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, NoReturn


@dataclass(frozen=True)
class Int:
    """A big-endian integer of `size` bytes."""

    size: int
    signed: bool = False
    is_time: bool = False

    @property
    def code(self) -> str:
        """The format character, for `struct`."""
        code = {1: "B", 2: "H", 4: "L", 8: "Q"}[self.size]
        return code.lower() if self.signed else code

    @property
    def bounds(self) -> tuple[int, int]:
        span = 1 << 8 * self.size
        return (-span // 2, span // 2 - 1) if self.signed else (0, span - 1)


@dataclass(frozen=True)
class Text:
    """A u32 length, then that many bytes ending in NUL. Length 0 is None."""


@dataclass(frozen=True)
class Blob:
    """A u32 length, then that many bytes."""


@dataclass(frozen=True)
class Constant:
    """Bytes that never vary. Their value is None, and they may be empty."""

    data: bytes


@dataclass(frozen=True)
class Counted:
    """A u32 count, then the items. The count `null`, if there is one, is None."""

    item: Node
    null: int | None = None


@dataclass(frozen=True)
class Flagged:
    """A byte 1 and the item, or a byte 0 for None."""

    item: Node


@dataclass(frozen=True)
class Choice:
    """One of several layouts, picked by the earlier field `on` of the same record."""

    on: str
    cases: tuple[tuple[int, Node], ...]
    default: Node | None
    """None refuses any other value."""

    @property
    def branches(self) -> tuple[Node, ...]:
        nodes = [node for _, node in self.cases] + ([self.default] if self.default else [])
        return tuple(dict.fromkeys(nodes))

    @property
    def keys_by_branch(self) -> dict[Node, list[int]]:
        grouped: dict[Node, list[int]] = {}
        for key, node in self.cases:
            grouped.setdefault(node, []).append(key)
        return grouped

    def pick(self, key: object) -> Node | None:
        return next((node for case, node in self.cases if case == key), self.default)


class Conversion:
    """A lossless change of form. Both methods refuse with ValueError or TypeError."""

    name: str
    value_type: type

    def to_value(self, wire: Any) -> Any:
        raise NotImplementedError

    def to_wire(self, value: Any) -> Any:
        raise NotImplementedError


@dataclass(frozen=True)
class Converted:
    base: Node
    conversion: Conversion


Secret = bool | Callable[[Any], bool]
"""Whether a field is hidden by default: always, or as its record decides."""


@dataclass(frozen=True)
class Field:
    name: str
    """An attribute; `outer.inner` for a member of a nested record; empty for filler."""
    node: Node
    secret: Secret = False


class Shape(NamedTuple):
    """One object that a Struct fills: its own, or a nested one sent as loose fields."""

    attribute: str
    """Empty for the Struct's own object."""
    cls: type
    sent: dict[str, str]
    """From the object's attribute to the name of its field, or of its nested shape."""
    unsent: tuple[str, ...]


@dataclass(frozen=True)
class Struct:
    """A record's fields in wire order."""

    cls: type
    fields: tuple[Field, ...]
    loose: tuple[tuple[str, type], ...] = ()
    """The nested records whose members are scattered among `fields`."""

    @cached_property
    def shapes(self) -> tuple[Shape, ...]:
        """Nested objects first, the record's own last."""
        shapes = []
        for attribute, cls in (*self.loose, ("", self.cls)):
            prefix = attribute and f"{attribute}."
            names = [f.name for f in self.fields if f.name and f.name.startswith(prefix)]
            members = [name.removeprefix(prefix).partition(".")[0] for name in names]
            sent = {member: prefix + member for member in members}
            unsent = tuple(f.name for f in dataclasses.fields(cls) if f.name not in sent)
            shapes.append(Shape(attribute, cls, sent, unsent))
        return tuple(shapes)

    def assemble(self, values: dict[str, Any]) -> Any:
        """Make the record from its fields' values."""
        values = dict(values)
        for shape in self.shapes:
            members = {member: values[name] for member, name in shape.sent.items()}
            values[shape.attribute] = shape.cls(**members, **dict.fromkeys(shape.unsent))
        return values[""]


Node = Int | Text | Blob | Constant | Counted | Flagged | Choice | Converted | Struct
NOTHING = Constant(b"")


def unknown_node(node: NoReturn) -> NoReturn:
    """Makes mypy, and failing that the run, notice a kind that a consumer left out."""
    raise TypeError(f"unknown layout node {node!r}")


def children(node: Node) -> tuple[Node, ...]:
    match node:
        case Int() | Text() | Blob() | Constant():
            return ()
        case Counted(item) | Flagged(item) | Converted(item):
            return (item,)
        case Choice():
            return node.branches
        case Struct():
            return tuple(field.node for field in node.fields)
    unknown_node(node)


def walk(node: Node) -> Iterator[Node]:
    yield node
    for child in children(node):
        yield from walk(child)


def holds_secrets(node: Node) -> bool:
    return any(f.secret for n in walk(node) if isinstance(n, Struct) for f in n.fields)


def smallest_size(node: Node) -> int:
    """The fewest bytes that a value takes, which bounds a believable count."""
    match node:
        case Int(size):
            return size
        case Text() | Blob() | Counted():
            return 4
        case Constant(data):
            return len(data)
        case Flagged():
            return 1
        case Choice():
            return min(map(smallest_size, node.branches))
        case Converted() | Struct():
            return sum(map(smallest_size, children(node)))
    unknown_node(node)
