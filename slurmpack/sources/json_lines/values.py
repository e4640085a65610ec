"""From JSON's values back to a message, by its layout."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from slurmpack.errors import EncodeError
from slurmpack.wire import nodes
from slurmpack.wire.bitmaps import Bitmap
from slurmpack.wire.conversions import ExactFloat
from slurmpack.wire.scopes import NO_SCOPE, Scope

_READY = ((int, nodes.Int), (str, nodes.Text))
"""Most values, which need no conversion."""

StandIn = Callable[[nodes.Node, str, Scope], Any]
"""Gives the value to use for a hidden one, from its layout, its path and its scope."""


def from_json(
    data: Any,
    node: nodes.Node,
    path: str = "",
    scope: Scope = NO_SCOPE,
    stand_in: StandIn | None = None,
) -> Any:
    """Ranges and most types are left for the encoder to judge."""
    if isinstance(data, dict) and "$hidden" in data:
        if stand_in:
            return stand_in(node, path, scope)
        reason = "the value is hidden: run `decode` again with --show-secrets"
        raise EncodeError(reason, field=path or None)
    if data is None:
        return None
    match node:
        case nodes.Struct():
            return _record(data, node, path, scope, stand_in)
        case nodes.Counted(item) if isinstance(data, list):
            return [
                from_json(each, item, f"{path}.{i}", scope, stand_in) for i, each in enumerate(data)
            ]
        case nodes.Flagged(item) | nodes.Sized(item):
            return from_json(data, item, path, scope, stand_in)
        case nodes.Choice():
            return from_json(data, scope.branch(node), path, scope, stand_in)
        case nodes.Int() | nodes.Converted():
            if _needs_integer(node) and type(data) is not int:
                hint = "; jq 1.6 and JavaScript round 64-bit integers" * isinstance(data, float)
                raise EncodeError(f"needs an integer, not {_described(data)}{hint}", field=path)
            return _scalar(data, path)
        case nodes.Text() | nodes.Blob() | nodes.Constant() | nodes.Counted():
            return _scalar(data, path)
    nodes.unknown_node(node)


def _needs_integer(node: nodes.Int | nodes.Converted) -> bool:
    return isinstance(node, nodes.Int) or node.conversion.value_type is int


def _described(data: Any) -> str:
    names = {dict: "an object", list: "a list", str: "text", bool: "true or false"}
    return names.get(type(data)) or f"a {type(data).__name__}"


def _scalar(data: Any, path: str) -> Any:
    try:
        match data:
            case {"$bytes": str(digits)}:
                return bytes.fromhex(digits)
            case {"$text": str(digits)}:
                return bytes.fromhex(digits).decode("utf-8", "surrogateescape")
            case {"$float": str(text), "wire": int() | str() as wire}:
                return ExactFloat(float(text), wire)
            case {"$float": str(text)}:
                return float(text)
            case {"nbits": nbits, "set": list(positions)}:
                return Bitmap(nbits=nbits, set=positions)
    except ValueError:
        raise EncodeError("the special form is misspelled", field=path) from None
    return data


def _record(
    data: Any, node: nodes.Struct, path: str, outer: Scope, stand_in: StandIn | None
) -> Any:
    prefix = path and f"{path}."
    given = {"": data}
    for shape in reversed(node.shapes):
        members, inner = (
            given[shape.attribute],
            prefix + (shape.attribute and f"{shape.attribute}."),
        )
        if not isinstance(members, dict):
            raise EncodeError(f"needs an object, not {_described(members)}", field=inner[:-1])
        for name, value in members.items():
            if name not in shape.sent and name not in shape.unsent:
                raise EncodeError("there is no such field", field=inner + name[:80])
            if name in shape.unsent and value is not None:
                reason = "this release does not send it, so it must be null"
                raise EncodeError(reason, field=inner + name)
        for member, name in shape.sent.items():
            if member not in members:
                raise EncodeError("the field is missing", field=inner + member)
            given[name] = members[member]
    scope = Scope({}, outer)
    for name, kind in ((field.name, field.node) for field in node.fields if field.name):
        value = given[name]
        is_ready = value is None or (type(value), type(kind)) in _READY
        scope.values[name] = (
            value if is_ready else from_json(value, kind, prefix + name, scope, stand_in)
        )
    return node.assemble(scope.values)
