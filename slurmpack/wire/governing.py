"""What a made-up value must respect, because later fields depend on it."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

from slurmpack.wire import nodes
from slurmpack.wire.encoder import encoder_for
from slurmpack.wire.scopes import OUTWARD, Scope, dependents, field_and_members


class Demand(NamedTuple):
    path: str
    """The field, or the member inside it, that is read. Empty for the value itself."""
    reader: nodes.Node


Demands = tuple[Demand, ...]


@cache
def demands_by_field(layout: nodes.Struct, from_outside: Demands) -> dict[str, Demands]:
    found: dict[str, Demands] = {field.name: () for field in layout.fields}
    inside = (Demand(*read) for field in layout.fields for read in dependents(field.node))
    for path, reader in (*from_outside, *inside):
        name, members = field_and_members(path, found)
        if path and not path.startswith(OUTWARD) and name in found:
            found[name] += (Demand(members, reader),)
    return found


def choices_in(demands: Demands) -> list[nodes.Choice]:
    return [reader for _, reader in demands if isinstance(reader, nodes.Choice)]


def is_count(demands: Demands) -> bool:
    return len(choices_in(demands)) < len(demands)


@cache
def is_self_contained(node: nodes.Node) -> bool:
    return not any(dependents(node))


def reads_as_absent(node: nodes.Flagged, value: Any) -> bool:
    """Whether an item with no flag before it starts with the bytes that stand for None."""
    if node.present or value is None:
        return False
    first = node.item
    while not is_self_contained(first):
        if not isinstance(first, nodes.Struct) or not first.fields[0].name.isidentifier():
            return False
        field = first.fields[0]
        first, value = field.node, getattr(value, field.name)
    return node.sees_none(encoder_for(first)(value))


def state_size(node: nodes.Sized, value: Any, scope: Scope) -> None:
    """Where an earlier field gives the item's size, correct it now that the size is known."""
    if isinstance(node.length, str) and is_self_contained(node.item):
        holder, name = scope.holder(node.length)
        holder.values[name] = len(encoder_for(node.item)(value))
