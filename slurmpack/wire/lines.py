"""The lines of a declaration, and the mistakes in them that are refused at once."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from slurmpack.wire import nodes
from slurmpack.wire.kinds import Kind, WireType, wire_type
from slurmpack.wire.meanings import Meaning
from slurmpack.wire.releases import Release
from slurmpack.wire.scopes import OUTWARD


class Line(NamedTuple):
    name: str | None
    """None until the class statement gives the line its attribute."""
    kind: Kind[Any]
    """The field's type in its newest form. `sent_as` adds the older ones."""
    sent_as: Kind[Any]
    """Its type in each release."""
    releases: frozenset[Release]
    secret: nodes.Secret = False
    optional: bool = False
    means: Meaning | None = None


Reads = list[tuple[str, frozenset[Release]]]
"""The paths of earlier fields, each with the releases in which it is needed."""


class DeclarationError(TypeError):
    def __init__(self, cls: type, field: str | None, problem: str) -> None:
        super().__init__(f"{cls.__name__}.{field or '(filler)'} {problem}")


def check_lines(
    cls: type, lines: Sequence[Line], attributes: dict[str, Line], releases: frozenset[Release]
) -> Reads:
    """Returns what the record needs of the one that encloses it."""
    sent: dict[str, frozenset[Release]] = {}
    sent_loose: dict[str, frozenset[Release]] = {}
    """By attribute, the releases that send any of its members as fields of their own."""
    outward: Reads = []
    for line in lines:
        try:
            _check_place(line, attributes, sent, sent_loose)
            for path, needed_in in _reads(line.sent_as, line.releases & releases):
                if path.startswith(OUTWARD):
                    outward.append((path.removeprefix(OUTWARD), needed_in))
                else:
                    _check_read(path, needed_in, attributes, sent)
        except TypeError as error:
            raise DeclarationError(cls, line.name, str(error)) from None
        if line.name:
            sent[line.name] = sent.get(line.name, frozenset()) | line.releases
            attribute, _, member = line.name.partition(".")
            if member:
                sent_loose[attribute] = sent_loose.get(attribute, frozenset()) | line.releases
    for name, line in attributes.items():
        missing = releases.difference(sent[name], sent_loose.get(name, ()))
        if missing and not line.optional:
            advice = "use `gated`, or add a `formerly` line"
            raise DeclarationError(cls, name, f"has no position in {min(missing)}: {advice}")
    return outward


def _check_place(
    line: Line,
    attributes: dict[str, Line],
    sent: dict[str, frozenset[Release]],
    sent_loose: dict[str, frozenset[Release]],
) -> None:
    if not line.releases:
        raise TypeError("is in no release: `since` must come before `until`")
    if not line.name:
        return
    attribute, _, member = line.name.partition(".")
    if attribute not in attributes:
        raise TypeError("is not a field of the record")
    if member:
        nested = record_in(attributes[attribute].kind)
        if nested is None or member not in _members(nested):
            raise TypeError(f"is not a member of a record in `{attribute}`")
    taken = sent.get(line.name, frozenset())
    taken |= (sent if member else sent_loose).get(attribute, frozenset())
    if twice := taken & line.releases:
        raise TypeError(f"is declared twice for {min(twice)}")


def _check_read(
    path: str,
    needed_in: frozenset[Release],
    attributes: dict[str, Line],
    sent: dict[str, frozenset[Release]],
) -> None:
    attribute, _, members = path.partition(".")
    if missing := needed_in - sent.get(path, frozenset()) - sent.get(attribute, frozenset()):
        raise TypeError(f"depends on {path!r}, which is no earlier field in {min(missing)}")
    if members and members.partition(".")[0] not in _members(attributes[attribute].sent_as):
        raise TypeError(f"depends on {path!r}, but `{attribute}` has no such member")


def record_in(kind: Kind[Any]) -> type | None:
    """The record that `kind` is, or that it holds when it is sent at all."""
    parts = [part for part, _ in kind.parts] if isinstance(kind, WireType) else [kind]
    return next((part for part in parts if isinstance(part, type)), None)


def _members(kind: Kind[Any]) -> set[str]:
    if isinstance(kind, WireType):
        return {name for part, _ in kind.parts for name in _members(part)}
    return {field.name for field in dataclasses.fields(kind)} if wire_type(kind) else set()


def _reads(kind: Kind[Any], releases: frozenset[Release]) -> Iterator[tuple[str, Any]]:
    try:
        found = wire_type(kind)
    except TypeError as error:
        raise TypeError(f"has no layout: {error}") from None
    if found.reads and releases:
        yield found.reads, releases
    for part, part_releases in found.parts:
        yield from _reads(part, releases.intersection(part_releases))
