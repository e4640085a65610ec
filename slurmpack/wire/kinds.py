"""The type of a field: a WireType, or a declared record."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from functools import cache
from typing import IO, Any, TypeVar, cast

from slurmpack.errors import UnknownReleaseError
from slurmpack.wire import nodes
from slurmpack.wire.reference import Context, TypedConstruct, construct_for
from slurmpack.wire.releases import RELEASES, Release, as_release

T = TypeVar("T")


class WireType(TypedConstruct[T]):
    """A construct object that also knows its layout in each release.

    Where that layout varies, pass the release along: `.parse(data, release="22.05")`.
    """

    def __init__(
        self, resolve: Callable[[Release], nodes.Node], *parts: Kind[Any], reads: str | None = None
    ) -> None:
        """`parts` are the kinds inside it, and `reads` is the earlier field that it needs."""
        super().__init__()
        self._resolve = cache(resolve)
        self.parts: list[tuple[Kind[Any], Collection[Release]]] = [(p, RELEASES) for p in parts]
        self.reads = reads

    def _construct(self, context: Context) -> Any:
        if (release := context._params.get("release")) is not None:
            return construct_for(self._resolve(as_release(release)))
        if not self._varies():
            return construct_for(self._resolve(RELEASES[-1]))
        raise UnknownReleaseError("this layout depends on the release: pass release=")

    def _varies(self) -> bool:
        if "_is_varied" not in vars(self):
            self._is_varied = len(set(map(self._resolve, RELEASES))) > 1
        return self._is_varied

    def _parse(self, stream: IO[bytes], context: Context, path: str) -> T:
        return cast(T, self._construct(context)._parsereport(stream, context, path))

    def _build(self, obj: T, stream: IO[bytes], context: Context, path: str) -> Any:
        return self._construct(context)._build(obj, stream, context, path)

    def _sizeof(self, context: Context, path: str) -> int:
        return cast(int, self._construct(context)._sizeof(context, path))


Kind = WireType[T] | type[T]
Older = Mapping[Release, Kind[Any]]
"""For each release at which a field's type changed, the type that it had before."""

RECORD_TYPES: dict[type, WireType[Any]] = {}
"""Each declared record, as the type of a field."""


def wire_type(kind: Kind[T]) -> WireType[T]:
    if isinstance(kind, WireType):
        return kind
    if isinstance(kind, type) and kind in RECORD_TYPES:
        return RECORD_TYPES[kind]
    raise TypeError(f"{kind!r} is neither a type from slurmpack.wire nor a declared record")


def node_of(kind: Kind[Any], release: Release) -> nodes.Node:
    return wire_type(kind)._resolve(release)


def fixed(node: nodes.Node) -> WireType[Any]:
    """A type that is the same in every release."""
    return WireType(lambda _: node)


def varying(kind: Kind[T], *, before: Older) -> WireType[T]:
    """A type that changed over time."""
    eras, start = [], 0
    for change in sorted(before, key=as_release):
        end = RELEASES.index(as_release(change))
        eras.append((before[change], RELEASES[start:end]))
        start = end
    eras.append((kind, RELEASES[start:]))

    def resolve(release: Release) -> nodes.Node:
        return node_of(next(then for then, releases in eras if release in releases), release)

    varied: WireType[T] = WireType(resolve)
    varied.parts += eras
    return varied
