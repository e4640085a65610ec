"""A few messages state the size of a nested record in a field of its own."""

from __future__ import annotations

from functools import cache
from typing import Any

from slurmpack.wire import nodes
from slurmpack.wire.encoder import encoder_for
from slurmpack.wire.scopes import NO_SCOPE, Scope, scope_of


@cache
def states_sizes(node: nodes.Node) -> bool:
    return any(isinstance(n, nodes.Sized) and isinstance(n.length, str) for n in nodes.walk(node))


def restate_sizes(value: Any, node: nodes.Node, owner: Any = None, scope: Scope = NO_SCOPE) -> None:
    """Corrects those fields in place, after an edit. Raises as the generated encoders do."""
    if value is None or not states_sizes(node):
        return
    match node:
        case nodes.Struct():
            inner = scope_of(value, node, scope)
            for field in filter(lambda field: field.name, node.fields):
                restate_sizes(inner.values[field.name], field.node, value, inner)
        case nodes.Counted(item):
            for each in value:
                restate_sizes(each, item, owner, scope)
        case nodes.Choice():
            restate_sizes(value, scope.branch(node), owner, scope)
        case nodes.Flagged(item):
            restate_sizes(value, item, owner, scope)
        case nodes.Sized(item, length):
            restate_sizes(value, item, owner, scope)
            if isinstance(length, str):
                setattr(owner, length, len(encoder_for(item)(value)))
