"""Slurm's pack primitives, as construct objects."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeVar

from slurmpack.wire import nodes
from slurmpack.wire.conversions import Boolean, DecimalFloat, Scaled
from slurmpack.wire.declare import Kind, WireType, fixed, node_of, varying
from slurmpack.wire.releases import Release
from slurmpack.wire.sentinels import NO_VAL

T = TypeVar("T")


def converted(base: Kind[Any], conversion: nodes.Conversion) -> WireType[Any]:
    return WireType(lambda release: nodes.Converted(node_of(base, release), conversion))


U8: WireType[int] = fixed(nodes.Int(1))
U16: WireType[int] = fixed(nodes.Int(2))
U32: WireType[int] = fixed(nodes.Int(4))
U64: WireType[int] = fixed(nodes.Int(8))
I32: WireType[int] = fixed(nodes.Int(4, signed=True))
Time: WireType[int] = fixed(nodes.Int(8, signed=True, is_time=True))
Str: WireType[str | None] = fixed(nodes.Text())
Mem: WireType[bytes] = fixed(nodes.Blob())
Nothing: WireType[None] = fixed(nodes.NOTHING)
Bool: WireType[bool] = converted(U8, Boolean())
Float: WireType[float] = converted(U32, Scaled("float", "f"))
Double: WireType[float] = converted(U64, Scaled("double", "d"))
LongDouble: WireType[float] = converted(Str, DecimalFloat())


def Array(item: Kind[T]) -> WireType[list[T]]:
    """A count and the items. Slurm sends NULL as empty."""
    return WireType(lambda release: nodes.Counted(node_of(item, release)))


def List(item: Kind[T], *, null: int = NO_VAL) -> WireType[list[T] | None]:
    """A count and the items, or the count `null` for None."""
    return WireType(lambda release: nodes.Counted(node_of(item, release), null))


def Maybe(item: Kind[T]) -> WireType[T | None]:
    """A presence byte, then the item if that is 1."""
    return WireType(lambda release: nodes.Flagged(node_of(item, release)))


def nullable(cls: type[T], *, since: Release) -> WireType[T | None]:
    """A record that gained a presence byte. Before that, NULL was a record full of filler."""
    return varying(Maybe(cls), before={since: cls})


def Switch(
    on: str, cases: Mapping[int, Kind[Any]], *, default: Kind[Any] | None = Nothing
) -> WireType[Any]:
    """The type that the earlier field `on` selects. `default=None` refuses other values."""

    def resolve(release: Release) -> nodes.Node:
        branches = tuple((key, node_of(kind, release)) for key, kind in cases.items())
        return nodes.Choice(on, branches, None if default is None else node_of(default, release))

    return WireType(resolve)


def Packed(cls: type[T]) -> WireType[T]:
    """A declared record as a construct object."""
    return WireType(lambda release: node_of(cls, release))
