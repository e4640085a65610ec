"""Slurm's pack primitives, as construct objects."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Mapping
from typing import Any, TypeVar

from slurmpack.wire import nodes
from slurmpack.wire.conversions import Boolean, DecimalFloat, PlainText, Scaled
from slurmpack.wire.declare import Kind, WireType, fixed, node_of, varying
from slurmpack.wire.decoder import DECODER_FAILURES, decoder_for
from slurmpack.wire.releases import RELEASES, Release
from slurmpack.wire.sentinels import NO_VAL

T = TypeVar("T")
REST = nodes.REST
Until = nodes.Until
LengthLike = WireType[int] | str | int | nodes.Rest | nodes.Until
"""An integer type that comes first, an earlier field's path, a fixed number, REST or Until."""


def converted(base: Kind[Any], conversion: nodes.Conversion) -> WireType[Any]:
    return WireType(lambda release: nodes.Converted(node_of(base, release), conversion), base)


U8: WireType[int] = fixed(nodes.Int(1))
U16: WireType[int] = fixed(nodes.Int(2))
U32: WireType[int] = fixed(nodes.Int(4))
U64: WireType[int] = fixed(nodes.Int(8))
I32: WireType[int] = fixed(nodes.Int(4, signed=True))
Time: WireType[int] = fixed(nodes.Int(8, signed=True, is_time=True))
Str: WireType[str | None] = fixed(nodes.Text())
BareStr: WireType[str | None] = fixed(nodes.Text(has_nul=False))
Mem: WireType[bytes] = fixed(nodes.Blob())
CStr: WireType[str] = converted(fixed(nodes.Blob(Until(b"\0"))), PlainText("text to a NUL"))
RestStr: WireType[str] = converted(fixed(nodes.Blob(REST)), PlainText("text to the end"))
Nothing: WireType[None] = fixed(nodes.NOTHING)
Bool: WireType[bool] = converted(U8, Boolean())
Float: WireType[float] = converted(U32, Scaled("float", "f"))
Double: WireType[float] = converted(U64, Scaled("double", "d"))
LongDouble: WireType[float] = converted(Str, DecimalFloat())


def _length(length: LengthLike, release: Release) -> nodes.Length:
    if not isinstance(length, WireType):
        return length
    if not isinstance(node := node_of(length, release), nodes.Int):
        raise TypeError("a length or a count is a plain integer")
    return node


def _path_in(length: LengthLike) -> str | None:
    return length if isinstance(length, str) else None


def _counted(item: Kind[T], null: int | None, count: LengthLike) -> WireType[Any]:
    def resolve(release: Release) -> nodes.Node:
        return nodes.Counted(node_of(item, release), null, _length(count, release))

    return WireType(resolve, item, reads=_path_in(count))


def Array(item: Kind[T], *, count: LengthLike = U32) -> WireType[list[T]]:
    """A count and the items. Slurm sends NULL as empty."""
    return _counted(item, None, count)


def List(item: Kind[T], *, null: int = NO_VAL, count: LengthLike = U32) -> WireType[list[T] | None]:
    """A count and the items, or the count `null` for None."""
    return _counted(item, null, count)


def Bytes(length: LengthLike) -> WireType[bytes]:
    return WireType(lambda release: nodes.Blob(_length(length, release)), reads=_path_in(length))


def Sized(item: Kind[T], length: LengthLike = U32) -> WireType[T]:
    """A length, then an item that fills exactly that many bytes."""

    def resolve(release: Release) -> nodes.Node:
        return nodes.Sized(node_of(item, release), _length(length, release))

    return WireType(resolve, item, reads=_path_in(length))


def SizedOrNone(item: Kind[T], length: WireType[int] = U32) -> WireType[T | None]:
    """As Sized, but the length 0 is None."""
    zero = bytes(nodes.smallest_size(node_of(length, RELEASES[-1])))
    return Maybe(Sized(item, length), absent=zero, present=b"")


def Maybe(item: Kind[T], *, absent: bytes = b"\0", present: bytes = b"\1") -> WireType[T | None]:
    """A presence flag, then the item.

    With `present=b""` there is no flag, and `absent` stands where the item would start.
    """
    if not absent or absent == present or len(present) not in (0, len(absent)):
        raise TypeError("`absent` and `present` must differ, and be of one length")
    return WireType(lambda release: nodes.Flagged(node_of(item, release), absent, present), item)


def _foreseen(item: Kind[T], lookahead: nodes.Lookahead) -> WireType[T | None]:
    return WireType(
        lambda release: nodes.Flagged(node_of(item, release), b"", b"", lookahead), item
    )


def IfNext(marker: bytes, item: Kind[T], *, at: int = 0) -> WireType[T | None]:
    """An item that nothing announces, known by having `marker` at its offset `at`."""
    return _foreseen(item, nodes.Lookahead(marker, at, means_present=True))


def UnlessNext(marker: bytes, item: Kind[T], *, at: int = 0) -> WireType[T | None]:
    """An item that nothing announces, and is missing if `marker` comes `at` bytes ahead."""
    return _foreseen(item, nodes.Lookahead(marker, at, means_present=False))


@dataclasses.dataclass(frozen=True)
class _Trial(nodes.Lookahead):
    item: nodes.Node

    @property
    def reach(self) -> int:
        return -1

    def sees_item(self, data: bytes, position: int = 0) -> bool:
        try:
            fits = decoder_for(self.item)(data, position)[1] == len(data)
        except DECODER_FAILURES:
            fits = False
        return fits == self.means_present


def IfItFits(item: Kind[T]) -> WireType[T | None]:
    """An item that is read only if it fills the rest of the enclosing Sized exactly."""

    def resolve(release: Release) -> nodes.Node:
        node = node_of(item, release)
        return nodes.Flagged(node, b"", b"", _Trial(b"", 0, True, node))

    return WireType(resolve, item)


def UnlessRestIs(rest: Kind[Any], item: Kind[T], *, stand_in: str) -> WireType[T | None]:
    """An item that is missing if `rest` fills what is left, with the later field `stand_in`."""

    def resolve(release: Release) -> nodes.Node:
        trial = _Trial(b"", 0, False, node_of(rest, release), stand_in=stand_in)
        return nodes.Flagged(node_of(item, release), b"", b"", trial)

    return WireType(resolve, item)


def nullable(cls: type[T], *, since: Release) -> WireType[T | None]:
    """A record that gained a presence byte. Before that, NULL was a record full of filler."""
    return varying(Maybe(cls), before={since: cls})


def Switch(
    on: str, cases: Mapping[int, Kind[Any]], *, default: Kind[Any] | None = Nothing, mask: int = -1
) -> WireType[Any]:
    """The type that the earlier field `on` selects. `default=None` refuses other values."""

    def resolve(release: Release) -> nodes.Node:
        branches = tuple((key, node_of(kind, release)) for key, kind in cases.items())
        otherwise = None if default is None else node_of(default, release)
        return nodes.Choice(on, branches, otherwise, mask)

    return WireType(resolve, *cases.values(), Nothing if default is None else default, reads=on)


def When(
    on: str,
    item: Kind[T],
    *,
    bit: int = -1,
    among: Collection[int] = (),
    unless: Collection[int] = (0,),
) -> WireType[T | None]:
    """An item that is sent only for some values of the earlier field `on`, or of its `bit`."""
    if among:
        return Switch(on, dict.fromkeys(among, item), mask=bit)
    return Switch(on, dict.fromkeys(unless, Nothing), default=item, mask=bit)


def host(kind: WireType[T]) -> WireType[T]:
    """The same type with its number, length or count in the sender's byte order."""
    return WireType(lambda release: _in_host_order(node_of(kind, release)), kind)


def _in_host_order(node: nodes.Node) -> nodes.Node:
    match node:
        case nodes.Int():
            return dataclasses.replace(node, order="host")
        case nodes.Text() | nodes.Blob() | nodes.Counted() | nodes.Sized() if isinstance(
            node.length, nodes.Int
        ):
            return dataclasses.replace(node, length=dataclasses.replace(node.length, order="host"))
        case nodes.Converted(base):
            return dataclasses.replace(node, base=_in_host_order(base))
        case nodes.Flagged(item, present=b""):
            return dataclasses.replace(node, item=_in_host_order(item))
    raise TypeError(f"host() needs a number, or a type that starts with its length: {node!r:.80}")


def Packed(cls: type[T]) -> WireType[T]:
    """A declared record as a construct object."""
    return WireType(lambda release: node_of(cls, release), cls)
