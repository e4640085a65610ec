"""What the declarations say, for people: each record's fields, and how releases differ."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from slurmpack.messages import numbers
from slurmpack.messages.catalog import NUMBER_TABLES, MessageType, find
from slurmpack.wire import nodes
from slurmpack.wire.declare import layout, line_numbers
from slurmpack.wire.releases import RELEASES, Release

Uses = dict[type, set[Release]]
"""Records, and the releases in which each is sent."""


class Row(NamedTuple):
    field: str
    type: str
    releases: set[Release]


def releases_text(releases: Collection[Release]) -> str:
    """Such as `14.03-17.11, 22.05+`."""
    spans = []
    for is_included, group in groupby(RELEASES, releases.__contains__):
        first, *rest = group
        last = rest[-1] if rest else first
        if is_included:
            spans.append(first + ("+" if last == RELEASES[-1] else f"-{last}" * bool(rest)))
    return ", ".join(spans)


def title(cls: type) -> str:
    """A message goes by its type's name, and any other record by its class's."""
    return found.name if (found := find(cls)) else cls.__name__


def type_text(node: nodes.Node) -> str:
    match node:
        case nodes.Int(size, signed, is_time):
            return "time" if is_time else f"{'i' if signed else 'u'}{8 * size}"
        case nodes.Text():
            return "str"
        case nodes.Blob(length):
            return f"bytes{_length_text(length)}"
        case nodes.Constant(data):
            return f"always 0x{data.hex()}" if data else "nothing"
        case nodes.Counted(item, null, length):
            kind = "array" if null is None else "list"
            return f"{kind}{_length_text(length)} of {type_text(item)}"
        case nodes.Sized(item):
            return f"sized {type_text(item)}"
        case nodes.Flagged(item):
            return f"optional {type_text(item)}"
        case nodes.Choice():
            cases = [
                f"{type_text(branch)} if {', '.join(map(str, keys))}"
                for branch, keys in node.keys_by_branch.items()
            ]
            otherwise = [f"else {type_text(node.default)}"] if node.default else []
            bits = "" if node.mask == -1 else f" & {node.mask:#x}"
            return f"by {node.on}{bits}: {'; '.join(cases + otherwise)}"
        case nodes.Converted(_, conversion):
            return conversion.name
        case nodes.Struct(cls):
            return title(cls)
    nodes.unknown_node(node)


def _length_text(length: nodes.Length) -> str:
    if isinstance(length, nodes.Int):
        return "" if length.size == nodes.PACKED_LENGTH.size else f" [{type_text(length)}]"
    if isinstance(length, nodes.Until):
        return f" [until 0x{length.end.hex()}]"
    return " [to the end]" if length is nodes.REST else f" [{length}]"


def _described(field: nodes.Field) -> tuple[str, str]:
    secrecy = ", may be secret" if callable(field.secret) else ", secret" * field.secret
    return field.name or "(filler)", type_text(field.node) + secrecy


def rows(cls: type, releases: Collection[Release]) -> list[Row]:
    """In wire order. A field has a row for each position and type that it has had."""
    found: dict[tuple[int, str, str], set[Release]] = {}
    for release in sorted(releases):
        fields = layout(cls, release).fields
        for line, field in zip(line_numbers(cls, release), fields, strict=True):
            found.setdefault((line, *_described(field)), set()).add(release)
    in_order = sorted(found, key=lambda key: key[0])
    return [Row(name, kind, found[line, name, kind]) for line, name, kind in in_order]


def records_in(types: Iterable[MessageType], releases: Collection[Release] = RELEASES) -> Uses:
    """The types' own classes and all that they hold, each before its members."""
    uses: Uses = {}

    def visit(node: nodes.Node, release: Release) -> None:
        if isinstance(node, nodes.Struct):
            if release in uses.setdefault(node.cls, set()):
                return
            uses[node.cls].add(release)
        # A conversion's wire form never shows in a value.
        for child in () if isinstance(node, nodes.Converted) else nodes.children(node):
            visit(child, release)

    for found in types:
        for release in reversed(found.releases):
            if release in releases:
                visit(layout(found.cls, release), release)
    return uses


def number_of(found: MessageType, release: Release) -> int | None:
    table = NUMBER_TABLES.get(found.channel)
    return table and numbers.numbers_by_name(table, release).get(found.name)


def numbers_text(found: MessageType) -> str:
    """Oldest first, where the number changed."""
    used = dict.fromkeys(number_of(found, release) for release in found.releases)
    return ", ".join(str(number) for number in used if number is not None)


def changes(types: Collection[MessageType], old: Release, new: Release) -> dict[str, list[str]]:
    """By heading or by record's name, what differs in `new`."""
    found: dict[str, list[str]] = {}
    for each in types:
        before, after = number_of(each, old), number_of(each, new)
        if new in each.releases and old not in each.releases:
            found.setdefault("no longer kept as bytes" if before else "new", []).append(each.name)
        elif old in each.releases and new not in each.releases:
            found.setdefault("now kept as bytes" if after else "gone", []).append(each.name)
        elif old in each.releases and before != after:
            found.setdefault("renumbered", []).append(f"{each.name} from {before} to {after}")
    uses = records_in(types, (old, new))
    for cls in sorted(uses, key=title):
        if uses[cls] >= {old, new} and (differences := list(_field_changes(cls, old, new))):
            found[title(cls)] = differences
    return found


def _field_changes(cls: type, old: Release, new: Release) -> Iterator[str]:
    from difflib import SequenceMatcher

    before, after = (dict(map(_described, layout(cls, r).fields)) for r in (old, new))
    matches = SequenceMatcher(None, list(before), list(after), autojunk=False).get_matching_blocks()
    in_place = {name for start, _, size in matches for name in list(before)[start : start + size]}
    for name, kind in after.items():
        if name not in before:
            yield f"added {name} ({kind})"
            continue
        if kind != before[name]:
            yield f"changed {name} from {before[name]} to {kind}"
        if name not in in_place:
            yield f"moved {name}"
    yield from (f"removed {name} ({kind})" for name, kind in before.items() if name not in after)
