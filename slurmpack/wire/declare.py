"""The declaration vocabulary: a typed class whose lines are wire fields with release ranges.

`since` is the first release that sends a field, and `until` the first that doesn't.
"""

from __future__ import annotations

import dataclasses
import sys
from collections.abc import Callable, Collection, Mapping
from functools import cache, partial
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeVar, cast

from slurmpack.wire import nodes
from slurmpack.wire.kinds import RECORD_TYPES, Kind, Older, WireType, fixed, node_of, varying
from slurmpack.wire.lines import DeclarationError, Line, check_lines, record_in
from slurmpack.wire.meanings import Meaning
from slurmpack.wire.releases import RELEASES, Release, between
from slurmpack.wire.short_repr import short_repr

if TYPE_CHECKING:
    from typing_extensions import dataclass_transform as dataclass_transform
else:

    def dataclass_transform(**_):  # Only type checkers read it, and Python 3.10 lacks it.
        return lambda decorator: decorator


__all__ = [
    "Kind", "WireType", "dataclass_transform", "declared", "fields_meaning", "filler", "fixed",
    "formerly", "from_sent", "gated", "inherited", "is_record", "largest_value", "layout",
    "line_numbers", "meanings", "node_of", "record", "secret_fields", "sent_in", "varying", "wire",
]  # fmt: skip
T = TypeVar("T")


@cache
def _range(since: Release | None, until: Release | None) -> frozenset[Release]:
    return frozenset(between(since, until))


def _line(
    kind: Kind[Any], before: Older | None, since: Release | None, until: Release | None
) -> Line:
    return Line(None, kind, varying(kind, before=before) if before else kind, _range(since, until))


def wire(
    kind: Kind[T],
    *,
    before: Older | None = None,
    since: Release | None = None,
    secret: nodes.Secret = False,
    means: Meaning | None = None,
) -> T:
    """A field of every release. With `since`, a `formerly` line says where it was before."""
    return cast(T, _line(kind, before, since, None)._replace(secret=secret, means=means))


def gated(
    kind: Kind[T],
    *,
    since: Release | None = None,
    until: Release | None = None,
    before: Older | None = None,
    secret: nodes.Secret = False,
    means: Meaning | None = None,
) -> T | None:
    """A field that is None in the releases that don't send it."""
    line = _line(kind, before, since, until)
    return cast(T, line._replace(secret=secret, means=means, optional=True))


def formerly(
    name: str,
    kind: Kind[Any],
    *,
    since: Release | None = None,
    until: Release | None = None,
    before: Older | None = None,
) -> object:
    """Another position of the field `name`, or of a nested record's member `outer.inner`."""
    return _line(kind, before, since, until)._replace(name=name)


def filler(data: bytes, *, since: Release | None = None, until: Release | None = None) -> object:
    """Bytes that Slurm always writes the same, and that belong to no attribute."""
    return formerly("", fixed(nodes.Constant(data)), since=since, until=until)


def inherited() -> object:
    """Where the base class's fields go, if some of the subclass's own come before them."""
    return _INHERITED


_INHERITED = object()
_LINES: dict[type, tuple[Line, ...]] = {}
_ATTRIBUTES: dict[type, dict[str, Line]] = {}
# Asked for once for each record that is read, and so worked out beforehand.
_SECRETS: dict[type, dict[str, nodes.Secret]] = {}
_MEANINGS: dict[type, dict[str, Meaning]] = {}
_FIELDS_MEANING: dict[tuple[type, Meaning], list[str]] = {}


@dataclass_transform(kw_only_default=True, field_specifiers=(wire,))
def record(cls: type[T]) -> type[T]:
    """Turn a declaration into a keyword-only dataclass. A subclass appends to its base."""
    return declared(cls, RELEASES, is_whole=False)


def declared(cls: type[T], releases: Collection[Release], *, is_whole: bool) -> type[T]:
    """As `record`, for one that only `releases` send. A whole message has nothing around it."""
    lines, attributes = _collect_lines(cls)
    outward = check_lines(cls, lines, attributes, frozenset(releases))
    if outward and is_whole:
        raise DeclarationError(cls, outward[0][0], "is looked for outside the message")
    if "__repr__" not in vars(cls):
        cast(Any, cls).__repr__ = short_repr
    # One `__eq__` for all, since generating hundreds would slow every start.
    if "__eq__" not in vars(cls):
        cast(Any, cls).__eq__, cast(Any, cls).__hash__ = _is_equal, vars(cls).get("__hash__")
    cls.__doc__ = cls.__doc__ or f"{cls.__name__}(...)"  # Or dataclass would inspect __init__.
    made = dataclasses.dataclass(kw_only=True, slots=True, init=False, repr=False, eq=False)(cls)
    cast(Any, made).__init__ = _InitOnFirstUse(made)
    _LINES[made], _ATTRIBUTES[made] = tuple(lines), attributes
    _SECRETS[made] = {name: line.secret for name, line in attributes.items() if line.secret}
    _MEANINGS[made] = {name: line.means for name, line in attributes.items() if line.means}
    for name, meaning in _MEANINGS[made].items():
        _FIELDS_MEANING.setdefault((made, meaning), []).append(name)
    as_field: WireType[T] = WireType(partial(_layout, made))
    RECORD_TYPES[made] = as_field
    as_field.parts += ((WireType(as_field._resolve, reads=path), when) for path, when in outward)
    return made


class _InitOnFirstUse:
    """Compiling `__init__` is much of a declaration's cost, and the decoders never call it."""

    def __init__(self, cls: type) -> None:
        self._cls = cls

    def __get__(self, record: object, owner: type | None = None) -> Any:
        fields = [
            (field.name, field.type, dataclasses.field(default=field.default))
            for field in dataclasses.fields(self._cls)
        ]
        twin = dataclasses.make_dataclass(
            self._cls.__name__, fields, kw_only=True, repr=False, eq=False
        )
        init = cast(Any, self._cls).__init__ = vars(twin)["__init__"]
        return init.__get__(record, owner)


def _is_equal(record: object, other: object) -> Any:
    if type(other) is not type(record):
        return NotImplemented
    values_of = _values_getter(cast(type, type(record)))
    return values_of(record) == values_of(other)


@cache
def _values_getter(cls: type) -> Callable[[object], object]:
    # With the class first, it gives a tuple however few the fields are.
    return attrgetter("__class__", *(field.name for field in dataclasses.fields(cls)))


def _collect_lines(cls: type) -> tuple[list[Line], dict[str, Line]]:
    """Leaves a dataclass field in each attribute's place."""
    base = cls.__mro__[1]
    lines, attributes = list(_LINES.get(base, ())), dict(_ATTRIBUTES.get(base, {}))
    for name, annotation in cls.__annotations__.items():
        if not isinstance(vars(cls).get(name), Line) and "ClassVar" not in str(annotation):
            raise DeclarationError(cls, name, "is not declared with `wire` or `gated`")
    for name, line in list(vars(cls).items()):
        if line is _INHERITED:
            delattr(cls, name)
            lines = lines[len(_LINES[base]) :] + list(_LINES[base])
        if not isinstance(line, Line):
            continue
        if line.name is None:
            line = attributes[name] = line._replace(name=name)
            default: Any = None if line.optional else dataclasses.MISSING
            setattr(cls, name, dataclasses.field(default=default, repr=not line.secret))
        else:
            delattr(cls, name)
        lines.append(line)
    return lines, attributes


def is_record(cls: object) -> bool:
    return isinstance(cls, type) and cls in _LINES


def secret_fields(cls: type) -> dict[str, nodes.Secret]:
    return _SECRETS[cls]


def meanings(cls: type) -> dict[str, Meaning]:
    """By attribute. Empty for a class that is no record."""
    return _MEANINGS.get(cls, {})


def fields_meaning(cls: type, meaning: Meaning) -> list[str]:
    return _FIELDS_MEANING.get((cls, meaning), [])


@cache
def sent_in(cls: type, attribute: str) -> frozenset[Release]:
    """The releases that send the attribute, at any of its positions."""
    if attribute not in _ATTRIBUTES[cls]:
        raise DeclarationError(cls, attribute, "is not a field of the record")
    lines = (line for line in _LINES[cls] if (line.name or "").partition(".")[0] == attribute)
    return frozenset(release for line in lines for release in line.releases)


@cache
def largest_value(cls: type, attribute: str, release: Release) -> int:
    """Of an integer field. If it is unsigned, that is INFINITE, and one less is NO_VAL."""
    node = next((f.node for f in layout(cls, release).fields if f.name == attribute), None)
    if not isinstance(node, nodes.Int):
        raise DeclarationError(cls, attribute, f"is no integer in {release}")
    return node.bounds[1]


def from_sent(cls: type[T], release: Release, values: Mapping[str, Any]) -> T:
    """A record with those of the values that the release sends."""
    return cls(**{name: values[name] for name in _sent_names(cast(type, cls), release)})


@cache
def _sent_names(cls: type, release: Release) -> list[str]:
    """Interned, since a call matches other keywords to its parameters letter by letter."""
    return list(map(sys.intern, layout(cls, release).shapes[-1].sent))


def line_numbers(cls: type, release: Release) -> list[int]:
    """For each field of the release's layout, its place among the lines of all releases."""
    return [number for number, line in enumerate(_LINES[cls]) if release in line.releases]


def _layout(cls: type, release: Release) -> nodes.Struct:
    fields, loose = [], {}
    for line in _LINES[cls]:
        if release not in line.releases:
            continue
        name = line.name or ""
        attribute, _, member = name.partition(".")
        own = _ATTRIBUTES[cls][attribute] if attribute else line
        secret, means = own.secret, own.means
        if member:
            loose[attribute] = nested = cast(type, record_in(own.kind))
            inner = _ATTRIBUTES[nested][member]
            secret, means = secret or bool(inner.secret), inner.means
        fields.append(nodes.Field(name, node_of(line.sent_as, release), secret, means))
    return nodes.Struct(cls, tuple(fields), tuple(loose.items()))


def layout(cls: type, release: Release) -> nodes.Struct:
    """Resolve a declaration's gates, before any byte is read."""
    return cast(nodes.Struct, node_of(cls, release))
