"""A plausible message of any type, from the few values that a test cares about."""

from __future__ import annotations

from typing import Any, TypeVar, overload

from slurmpack.errors import EncodeError
from slurmpack.messages.catalog import codec_for, optional_codec
from slurmpack.messages.jobacctinfo import JobacctInfo
from slurmpack.messages.states import BaseState
from slurmpack.stepd.usage import TresIds, new_usage, with_usage
from slurmpack.testing.governing import (
    Demands,
    choices_in,
    demands_by_field,
    reads_as_absent,
    state_size,
)
from slurmpack.wire import INFINITE, NO_VAL, StepId, nodes
from slurmpack.wire.codec import Codec
from slurmpack.wire.releases import RELEASES, Release, ReleaseLike, as_release
from slurmpack.wire.scopes import NO_SCOPE, Scope

T = TypeVar("T")

_SUBMIT = 1_700_000_000
_START, _END = _SUBMIT + 10, _SUBMIT + 70
_ONE_CPU = "1=1,2=1024,4=1"
# Job 1 of one user, which ran one task on one node for a minute. All else is zero or NULL.
_PLAUSIBLE: dict[str, Any] = {
    **dict.fromkeys(("job_id", "db_index", "assoc_id", "qos_id", "priority"), 1),
    **dict.fromkeys(("alloc_cpus", "alloc_nodes", "req_cpus", "total_cpus", "cpu_count"), 1),
    **dict.fromkeys(("node_cnt", "total_tasks", "num_tasks", "range_first", "range_last"), 1),
    **dict.fromkeys(("uid", "gid", "user_id"), 1000),
    **dict.fromkeys(("array_task_id", "het_job_offset", "step_het_comp"), NO_VAL),
    **dict.fromkeys(("req_cpufreq_min", "req_cpufreq_max", "req_cpufreq_gov"), NO_VAL),
    **dict.fromkeys(("submit_time", "job_submit_time", "eligible_time"), _SUBMIT),
    **dict.fromkeys(("start_time", "time_start", "event_time", "suspend_time"), _START),
    **dict.fromkeys(("end_time", "time_end"), _END),
    **dict.fromkeys(("nodes", "node_name", "hostlist", "cluster_nodes"), "node1"),
    **dict.fromkeys(("tres_alloc_str", "tres_req_str", "job_tres_alloc_str", "tres_str"), _ONE_CPU),
    "account": "test",
    "cluster": "test",
    "name": "test",
    "node_inx": "0",
    "partition": "batch",
    "req_mem": 1024,
    "req_uid": INFINITE,
    "timelimit": 60,
}
_BY_TYPE: dict[str, dict[str, Any]] = {
    "DBD_JOB_START": {"job_state": BaseState.RUNNING.value},
    "DBD_JOB_SUSPEND": {"job_state": BaseState.SUSPENDED.value},
    "DBD_NODE_STATE": {"new_state": 2},
}


def build_usage(
    release: ReleaseLike,
    *,
    user_cpu_seconds: float = 1.5,
    system_cpu_seconds: float = 0.25,
    memory_bytes: int = 64 << 20,
    node: int = 0,
    task: int = 0,
    tres_ids: TresIds | None = None,
) -> JobacctInfo:
    """The usage of one task."""
    usage = new_usage(
        release,
        user_cpu_seconds=user_cpu_seconds,
        system_cpu_seconds=system_cpu_seconds,
        tres_ids=tres_ids,
    )
    milliseconds = round((user_cpu_seconds + system_cpu_seconds) * 1000)
    for name, value in {"cpu": milliseconds, "mem": memory_bytes, "vmem": 2 * memory_bytes}.items():
        usage = with_usage(usage, name, total=value, max=value, min=value, node=node, task=task)
    return usage


@overload
def build(type: type[T], release: ReleaseLike, /, **values: Any) -> T: ...
@overload
def build(type: str, release: ReleaseLike, /, **values: Any) -> Any: ...
def build(type: Any, release: ReleaseLike, /, **values: Any) -> Any:
    """A message that the release can carry. A value goes to each field of its name, at any depth.

    One for a field that only other releases send is left out, so a call serves every release.
    """
    codec = codec_for(type, as_release(release))
    _refuse_unknown(values, codec)
    failed = values.get("exit_code", 0) != 0
    defaults = {
        **_PLAUSIBLE,
        "job_state": (BaseState.FAILED if failed else BaseState.COMPLETED).value,
        "range_last": values.get("range_first", 1),
        **dict.fromkeys(("version", "protocol_version"), codec.release.protocol_version),
        **_BY_TYPE.get(codec.name, {}),
    }
    message = _Builder(codec.release, values, defaults).record(codec.layout)
    codec.encode(message)
    return message


def _refuse_unknown(values: dict[str, Any], codec: Codec[Any]) -> None:
    unknown = set(values)
    for release in (codec.release, *RELEASES):
        if unknown and (other := optional_codec(codec.name, release)):
            records = (n for n in nodes.walk(other.layout) if isinstance(n, nodes.Struct))
            unknown -= {part for n in records for f in n.fields for part in f.name.split(".")}
    if unknown:
        raise EncodeError("no release has such a field", type=codec.name, field=min(unknown))


class _Builder:
    def __init__(self, release: Release, given: dict[str, Any], defaults: dict[str, Any]) -> None:
        self._release, self._given, self._defaults = release, given, defaults

    def record(self, node: nodes.Struct, outer: Scope = NO_SCOPE, demands: Demands = ()) -> Any:
        scope, by_field = Scope({}, outer), demands_by_field(node, demands)
        for name, kind in ((field.name, field.node) for field in node.fields):
            counted = (f.name for f in node.fields if nodes.length_of(f.node) == name)
            given = next((self._given[other] for other in counted if other in self._given), None)
            if given is not None and isinstance(kind, nodes.Int) and name not in self._given:
                scope.values[name] = len(given)
            else:
                scope.values[name] = self._field(name, kind, scope, by_field[name])
        return node.assemble(scope.values)

    def _field(self, path: str, node: nodes.Node, scope: Scope, demands: Demands) -> Any:
        while isinstance(node, nodes.Choice):
            node = scope.branch(node)
        outer, _, name = path.rpartition(".")
        if isinstance(whole := self._given.get(outer), StepId):
            return getattr(whole, name)
        # `step_id=3` means the number inside a StepId.
        is_container = isinstance(node, nodes.Struct) and isinstance(self._given.get(name), int)
        if name in self._given and not is_container:
            return self._given[name]
        default = self._defaults.get(name)
        if isinstance(node, nodes.Text) and isinstance(default, str):
            return default
        if isinstance(node, nodes.Int):
            number = default if isinstance(default, int) and default <= node.bounds[1] else 0
            refusing = (choice for choice in choices_in(demands) if not choice.pick(number))
            return next((choice.cases[0][0] for choice in refusing), number)
        return self._blank(node, scope, demands)

    def _blank(self, node: nodes.Node, scope: Scope, demands: Demands = ()) -> Any:
        match node:
            case nodes.Int():
                return 0
            case nodes.Text() | nodes.Constant():
                return None
            case nodes.Blob(length):
                return bytes(scope.known_length(length) or 0)
            case nodes.Counted(item, null, length):
                count = scope.known_length(length)
                if null is not None and count == null:
                    return None
                return [self._blank(item, scope) for _ in range(count or 0)]
            case nodes.Sized(item):
                state_size(node, value := self._blank(item, scope, demands), scope)
                return value
            case nodes.Flagged(item):
                value = self._blank(item, scope, demands)
                return None if reads_as_absent(node, value) else value
            case nodes.Converted(base, conversion):
                return _converted_blank(conversion, self._blank(base, scope))
            case nodes.Struct() if node.cls is JobacctInfo:
                return self._usage(node)
            case nodes.Struct():
                return self.record(node, scope, demands)
            case nodes.Choice():
                return self._blank(scope.branch(node), scope, demands)
        nodes.unknown_node(node)

    def _usage(self, node: nodes.Struct) -> JobacctInfo:
        usage = build_usage(self._release)
        for field in node.fields:
            if field.name in self._given:
                setattr(usage, field.name, self._given[field.name])
        return usage


def _converted_blank(conversion: nodes.Conversion, wire: Any) -> Any:
    """Not every conversion has a meaning for zeros."""
    try:
        return conversion.to_value(wire)
    except (ValueError, TypeError):
        return conversion.value_type() if conversion.value_type in (int, float) else None
