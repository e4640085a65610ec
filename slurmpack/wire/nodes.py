"""Layouts: what a declaration becomes once its release is known.

This set of node kinds is closed. Schemas, generated code, JSON, Arrow and Hypothesis
all walk it, and each ends its `match` with `unknown_node`.
"""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, NoReturn

from slurmpack.wire.meanings import Meaning

ByteOrder = Literal["little", "big"]


@dataclass(frozen=True)
class Int:
    """An integer of `size` bytes."""

    size: int
    signed: bool = False
    is_time: bool = False
    order: ByteOrder | Literal["host"] = "big"

    @property
    def prefix(self) -> str:
        """The byte order, for `struct`."""
        return {"big": ">", "little": "<", "host": "="}[self.order]

    @property
    def code(self) -> str:
        """The format character, for `struct`."""
        code = {1: "B", 2: "H", 4: "L", 8: "Q"}[self.size]
        return code.lower() if self.signed else code

    @property
    def bounds(self) -> tuple[int, int]:
        span = 1 << 8 * self.size
        return (-span // 2, span // 2 - 1) if self.signed else (0, span - 1)


class Rest(enum.Enum):
    REST = "all that is left of the input, or of the enclosing Sized"


@dataclass(frozen=True)
class Until:
    """For a list or bytes with no count: they go on until `end`, which no item starts with."""

    end: bytes


REST = Rest.REST
Length = Int | str | int | Rest | Until
"""Where a size or a count comes from: an integer just before the data, the earlier field
with this path (see `scopes`), a number that never varies, the end of the input, or a marker."""
PACKED_LENGTH = Int(4)


@dataclass(frozen=True)
class Text:
    """A length, then that many bytes, of which the last is NUL. Length 0 is None."""

    length: Int = PACKED_LENGTH
    has_nul: bool = True


@dataclass(frozen=True)
class Blob:
    length: Length = PACKED_LENGTH


@dataclass(frozen=True)
class Constant:
    """Bytes that never vary. Their value is None, and they may be empty."""

    data: bytes


@dataclass(frozen=True)
class Counted:
    """`length` items. The count `null`, if there is one, is None."""

    item: Node
    null: int | None = None
    length: Length = PACKED_LENGTH


@dataclass(frozen=True)
class Sized:
    """An item that fills exactly `length` bytes."""

    item: Node
    length: Length = PACKED_LENGTH


@dataclass(frozen=True)
class Lookahead:
    """Whether an item is there, told by the bytes `at` a distance ahead. They are not consumed."""

    marker: bytes
    at: int
    means_present: bool
    stand_in: str | None = dataclasses.field(default=None, kw_only=True)
    """A later field that is sent in place of the item. Without that, None is the item's NULL."""

    @property
    def reach(self) -> int:
        """How many bytes it looks at, or -1 for all."""
        return self.at + len(self.marker)

    def sees_item(self, data: bytes, position: int = 0) -> bool:
        return data.startswith(self.marker, position + self.at) == self.means_present


@dataclass(frozen=True)
class Flagged:
    """The bytes `present` and the item, or the bytes `absent` for None.

    Where `present` is empty, an item must not start with `absent`. With `lookahead` both are
    empty, and what follows None must not look like an item.
    """

    item: Node
    absent: bytes = b"\0"
    present: bytes = b"\1"
    lookahead: Lookahead | None = None

    def sees_none(self, data: bytes) -> bool:
        """Whether these bytes, flag included, would be read as None."""
        return (
            not self.lookahead.sees_item(data) if self.lookahead else data.startswith(self.absent)
        )


@dataclass(frozen=True)
class Choice:
    """One of several layouts, picked by the bits `mask` of the earlier field `on`."""

    on: str
    cases: tuple[tuple[int, Node], ...]
    default: Node | None
    """None refuses any other value."""
    mask: int = -1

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

    def pick(self, number: int) -> Node | None:
        key = number & self.mask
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
    means: Meaning | None = None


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

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        # Layouts are the keys of caches, and some have thousands of nodes.
        return hash((self.cls, self.fields))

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


Node = Int | Text | Blob | Constant | Counted | Sized | Flagged | Choice | Converted | Struct
NOTHING = Constant(b"")


def unknown_node(node: NoReturn) -> NoReturn:
    """Makes mypy, and failing that the run, notice a kind that a consumer left out."""
    raise TypeError(f"unknown layout node {node!r}")


def children(node: Node) -> tuple[Node, ...]:
    match node:
        case Int() | Text() | Blob() | Constant():
            return ()
        case Counted(item) | Sized(item) | Flagged(item) | Converted(item):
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


def length_of(node: Node) -> Length | None:
    return node.length if isinstance(node, Text | Blob | Counted | Sized) else None


def smallest_size(node: Node) -> int:
    """The fewest bytes that a value takes, which bounds a believable count."""
    match node:
        case Int(size):
            return size
        case Counted(length=Until(end)) | Blob(Until(end)):
            return len(end)
        case Text() | Blob() | Counted() | Sized():
            return node.length.size if isinstance(node.length, Int) else 0
        case Constant(data):
            return len(data)
        case Flagged(item, absent, present):
            return min(len(absent), len(present) or smallest_size(item))
        case Choice():
            return min(map(smallest_size, node.branches))
        case Converted() | Struct():
            return sum(map(smallest_size, children(node)))
    unknown_node(node)


def as_sent_by(part: Any, host: ByteOrder) -> Any:
    """A layout, or any part of one, with the byte order of a given host in place of "host"."""
    if isinstance(part, Int):
        return dataclasses.replace(part, order=host) if part.order == "host" else part
    if isinstance(part, tuple):
        return tuple(as_sent_by(each, host) for each in part)
    if isinstance(part, Node | Field):
        names = (field.name for field in dataclasses.fields(part))
        return type(part)(*(as_sent_by(getattr(part, name), host) for name in names))
    return part
