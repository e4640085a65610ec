"""The declaration vocabulary: a typed class whose lines are wire fields with release ranges.

`since` is the first release that sends a field, and `until` the first that doesn't.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from functools import cache
from typing import IO, TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

from slurmpack.errors import UnknownReleaseError
from slurmpack.wire import nodes
from slurmpack.wire.reference import Context, TypedConstruct, construct_for
from slurmpack.wire.releases import RELEASES, Release, as_release, between

if TYPE_CHECKING:
    from typing_extensions import dataclass_transform as dataclass_transform
else:

    def dataclass_transform(**_):  # Only type checkers read it, and Python 3.10 lacks it.
        return lambda decorator: decorator


T = TypeVar("T")


class WireType(TypedConstruct[T]):
    """A construct object that also knows its layout in each release.

    Where that layout varies, pass the release along: `.parse(data, release="22.05")`.
    """

    def __init__(self, resolve: Callable[[Release], nodes.Node]) -> None:
        super().__init__()
        self._resolve = cache(resolve)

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


def fixed(node: nodes.Node) -> WireType[Any]:
    """A type that is the same in every release."""
    return WireType(lambda _: node)


def varying(kind: Kind[T], *, before: Older) -> WireType[T]:
    """A type that changed over time."""

    def resolve(release: Release) -> nodes.Node:
        later_changes = [change for change in before if release < change]
        return node_of(before[min(later_changes)] if later_changes else kind, release)

    return WireType(resolve)


def node_of(kind: Kind[Any], release: Release) -> nodes.Node:
    return kind._resolve(release) if isinstance(kind, WireType) else layout(kind, release)


class _Line(NamedTuple):
    name: str | None
    """None until the class statement gives the line its attribute."""
    kind: Kind[Any]
    before: Older | None
    releases: tuple[Release, ...]
    secret: nodes.Secret = False
    optional: bool = False


def wire(
    kind: Kind[T],
    *,
    before: Older | None = None,
    since: Release | None = None,
    secret: nodes.Secret = False,
) -> T:
    """A field of every release. With `since`, a `formerly` line says where it was before."""
    return cast(T, _Line(None, kind, before, between(since, None), secret))


def gated(
    kind: Kind[T],
    *,
    since: Release | None = None,
    until: Release | None = None,
    before: Older | None = None,
    secret: nodes.Secret = False,
) -> T | None:
    """A field that is None in the releases that don't send it."""
    return cast(T, _Line(None, kind, before, between(since, until), secret, optional=True))


def formerly(
    name: str,
    kind: Kind[Any],
    *,
    since: Release | None = None,
    until: Release | None = None,
    before: Older | None = None,
) -> object:
    """Another position of the field `name`, or of a nested record's member `outer.inner`."""
    return _Line(name, kind, before, between(since, until))


def filler(data: bytes, *, since: Release | None = None, until: Release | None = None) -> object:
    """Bytes that Slurm always writes the same, and that belong to no attribute."""
    return _Line("", fixed(nodes.Constant(data)), None, between(since, until))


_LINES: dict[type, tuple[_Line, ...]] = {}
_ATTRIBUTES: dict[type, dict[str, _Line]] = {}


@dataclass_transform(kw_only_default=True, field_specifiers=(wire,))
def record(cls: type[T]) -> type[T]:
    """Turn a declaration into a keyword-only dataclass. A subclass appends to its base."""
    base = cls.__mro__[1]
    lines, attributes = list(_LINES.get(base, ())), dict(_ATTRIBUTES.get(base, {}))
    for name, line in list(vars(cls).items()):
        if not isinstance(line, _Line):
            continue
        if line.name is None:
            line = attributes[name] = line._replace(name=name)
            default: Any = None if line.optional else dataclasses.MISSING
            setattr(cls, name, dataclasses.field(default=default, repr=not line.secret))
        else:
            delattr(cls, name)
        lines.append(line)
    declared = dataclasses.dataclass(kw_only=True, slots=True)(cls)
    _LINES[declared], _ATTRIBUTES[declared] = tuple(lines), attributes
    return declared


def is_record(cls: object) -> bool:
    return isinstance(cls, type) and cls in _LINES


def secret_fields(cls: type) -> dict[str, nodes.Secret]:
    return {name: line.secret for name, line in _ATTRIBUTES[cls].items() if line.secret}


def line_numbers(cls: type, release: Release) -> list[int]:
    """For each field of the release's layout, its place among the lines of all releases."""
    return [number for number, line in enumerate(_LINES[cls]) if release in line.releases]


@cache
def _layout(cls: Any, release: Release) -> nodes.Struct:
    fields, loose = [], {}
    for line in _LINES[cls]:
        if release not in line.releases:
            continue
        name = line.name or ""
        attribute, dot, _ = name.partition(".")
        declared = _ATTRIBUTES[cls][attribute] if attribute else line
        if dot:
            loose[attribute] = cast(type, declared.kind)
        kind = varying(line.kind, before=line.before) if line.before else line.kind
        fields.append(nodes.Field(name, node_of(kind, release), declared.secret))
    names = [field.name for field in fields if field.name] + list(loose)
    if len(names) != len(set(names)):
        raise TypeError(f"{cls.__name__} declares a field twice for {release}")
    return nodes.Struct(cls, tuple(fields), tuple(loose.items()))


def layout(cls: type, release: Release) -> nodes.Struct:
    """Resolve a declaration's gates, before any byte is read."""
    return _layout(cast(Any, cls), release)
