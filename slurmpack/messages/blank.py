"""A record that a release can carry, from the few values that matter."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from functools import cache
from typing import Any, TypeVar

from slurmpack.errors import EncodeError
from slurmpack.wire import nodes
from slurmpack.wire.declare import layout
from slurmpack.wire.governing import Demands, choices_in, demands_by_field, state_size
from slurmpack.wire.releases import Release
from slurmpack.wire.scopes import NO_SCOPE, Scope, dependents

T = TypeVar("T")
Values = Mapping[str, Any]
MISSING: Any = object()

_RESTATED_COUNTS = {
    "argc": "argv",
    "block_map_size": "block_map",
    "core_array_size": "cores_per_socket",
    "count_of_pids": "local_pids",
    "cpu_array_count": "cpu_array",
    "envc": "environment",
    "job_mem_alloc_size": "job_mem_alloc",
    "ntasks": "gtids",
    "num_cookies": "cookies",
    "num_cpu_groups": "cpus_per_node",
    "num_tasks": "task_id_list",
    "record_count": "node_array",
    "rpc_type_size": "rpc_type_id",
    "rpc_user_size": "rpc_user_id",
    "step_mem_alloc_size": "step_mem_alloc",
}
"""Counts of lists that also carry their own length, so that the layout doesn't join the two."""
_CONS_TRES, _NO_SWITCH = 109, 100
_PLUGIN_IDS = {
    ("SelectJobinfo", "plugin_id"): _CONS_TRES,
    ("NodeInfo", "select_plugin_id"): _CONS_TRES,
    ("SwitchStepinfo", "plugin_id"): _NO_SWITCH,
}
"""Slurm refuses a message that names a plugin it hasn't loaded."""


def blank(cls: type[T], release: Release, /, **values: Any) -> T:
    """Other fields are zero, empty or None, and counts follow their lists.

    A dict stands for a nested record. A value that only other releases send is left out.
    """
    made: T = Filler(release).record(layout(cls, release), values)
    return made


class Filler:
    """Walks a layout. A subclass can supply the values that a record was not given."""

    def __init__(self, release: Release) -> None:
        self.release = release

    def record(
        self, node: nodes.Struct, given: Values, outer: Scope = NO_SCOPE, demands: Demands = ()
    ) -> Any:
        if unknown := given.keys() - _attributes(node.cls):
            reason = "no release has such a field"
            raise EncodeError(reason, type=node.cls.__name__, field=min(unknown))
        scope, by_field = Scope({}, outer), demands_by_field(node, demands)
        for field in node.fields:
            kind = field.node
            while isinstance(kind, nodes.Choice):
                kind = scope.branch(kind)
            needs = by_field[field.name]
            if (value := self._value(node, field.name, kind, given, needs)) is MISSING:
                scope.values[field.name] = self.unspecified(kind, scope, needs)
            else:
                scope.values[field.name] = self._nested(kind, value, scope, needs)
        return node.assemble(scope.values)

    def supplied(self, path: str, node: nodes.Node) -> Any:
        """A value from elsewhere than the record's own, or MISSING."""
        return MISSING

    def usual(self, path: str, node: nodes.Node, demands: Demands) -> Any:
        """A default, which yields to the length of a list, or MISSING."""
        return MISSING

    def unspecified(self, node: nodes.Node, scope: Scope, demands: Demands = ()) -> Any:
        match node:
            case nodes.Int():
                refusing = (choice for choice in choices_in(demands) if not choice.pick(0))
                return next((choice.cases[0][0] for choice in refusing), 0)
            case nodes.Text() | nodes.Constant() | nodes.Flagged():
                return None
            case nodes.Blob(length):
                return bytes(scope.known_length(length) or 0)
            case nodes.Counted(item, null, length):
                count = scope.known_length(length)
                if null is not None and count == null:
                    return None
                return [self.unspecified(item, scope) for _ in range(count or 0)]
            case nodes.Sized(item):
                state_size(node, value := self.unspecified(item, scope, demands), scope)
                return value
            case nodes.Converted(base, conversion):
                return _converted(conversion, self.unspecified(base, scope))
            case nodes.Struct():
                return self.record(node, {}, scope, demands)
            case nodes.Choice():
                return self.unspecified(scope.branch(node), scope, demands)
        nodes.unknown_node(node)

    def _value(
        self, record: nodes.Struct, path: str, node: nodes.Node, given: Values, demands: Demands
    ) -> Any:
        if (value := self._stated(path, node, given)) is not MISSING:
            return value
        lists = _lists_by_count(record).get(path, ())
        candidates = [self._stated(each.name, each.node, given) for each in lists]
        candidates += (self.usual(each.name, each.node, ()) for each in lists)
        for items in candidates:
            if isinstance(items, list | tuple | bytes):
                return len(items)
        if path == "cred_version":
            return self.release.protocol_version
        return _PLUGIN_IDS.get((record.cls.__name__, path)) or self.usual(path, node, demands)

    def _stated(self, path: str, node: nodes.Node, given: Values) -> Any:
        value = value_at(path, given)
        return self.supplied(path, node) if value is MISSING else value

    def _nested(self, node: nodes.Node, value: Any, scope: Scope, demands: Demands = ()) -> Any:
        """The value, with a record in place of each dict."""
        if not isinstance(value, dict | list):
            return value
        match node:
            case nodes.Struct() if isinstance(value, dict):
                return self.record(node, value, scope, demands)
            case nodes.Counted(item) if isinstance(value, list):
                return [self._nested(item, each, scope) for each in value]
            case nodes.Flagged(item) | nodes.Sized(item):
                return self._nested(item, value, scope, demands)
            case nodes.Choice():
                return self._nested(scope.branch(node), value, scope, demands)
            case nodes.Constant() if not value:  # A list that is left out when its count is 0.
                return None
        return value


def value_at(path: str, given: Values) -> Any:
    """A path has a dot where a release sends a nested record's members loose."""
    outer, _, name = path.rpartition(".")
    whole = given.get(outer) if outer else given
    if isinstance(whole, Mapping):
        return whole.get(name, MISSING)
    return getattr(whole, name) if dataclasses.is_dataclass(whole) else MISSING


@cache
def _attributes(cls: type) -> frozenset[str]:
    return frozenset(field.name for field in dataclasses.fields(cls))


@cache
def _lists_by_count(node: nodes.Struct) -> dict[str, list[nodes.Field]]:
    lists: dict[str, list[nodes.Field]] = {}
    for field in node.fields:
        counts = {count for count, name in _RESTATED_COUNTS.items() if name == field.name}
        counts |= {path for path, part in dependents(field.node) if part in _outermost(field.node)}
        for count in counts:
            lists.setdefault(count, []).append(field)
    numbers = (field.name for field in node.fields if isinstance(field.node, nodes.Int))
    return {name: lists[name] for name in numbers if name in lists}


def _outermost(node: nodes.Node) -> list[nodes.Node]:
    """The list that a field is, where it is present."""
    if isinstance(node, nodes.Flagged | nodes.Choice):
        return [found for child in nodes.children(node) for found in _outermost(child)]
    return [node] if isinstance(node, nodes.Counted | nodes.Blob) else []


def _converted(conversion: nodes.Conversion, wire: Any) -> Any:
    """Not every conversion has a meaning for zeros."""
    try:
        return conversion.to_value(wire)
    except (ValueError, TypeError):
        return conversion.value_type() if conversion.value_type in (int, float) else None
