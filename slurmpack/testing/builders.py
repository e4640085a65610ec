"""A plausible message of any type, from the few values that a test cares about."""

from __future__ import annotations

import os
import time
from typing import Any, TypeVar, overload

from slurmpack import messages
from slurmpack.errors import EncodeError
from slurmpack.messages.blank import MISSING, Filler, value_at
from slurmpack.messages.catalog import codec_for, find, optional_codec
from slurmpack.messages.jobacctinfo import JobacctInfo
from slurmpack.messages.states import BaseState
from slurmpack.protocol.job_credentials import SIGNATURE_OF_CRED_NONE
from slurmpack.stepd.usage import TresIds, new_usage, with_usage
from slurmpack.wire import BATCH_STEP, INFINITE, NO_VAL, NO_VAL16, Bitmap, nodes
from slurmpack.wire.codec import Codec
from slurmpack.wire.declare import is_record, layout
from slurmpack.wire.governing import Demands, choices_in, reads_as_absent
from slurmpack.wire.releases import RELEASES, Release, ReleaseLike, as_release
from slurmpack.wire.scopes import Scope, dependents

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
    """A message, or a record inside one. A value goes to each field of its name, at any depth.

    One for a field that only other releases send is left out, so a call serves every release.
    A dict stands for a nested record, and counts follow their lists.
    """
    codec = _codec(type, as_release(release))
    _refuse_unknown(values, codec)
    failed = values.get("exit_code", 0) != 0
    defaults = {
        **_PLAUSIBLE,
        "job_state": (BaseState.FAILED if failed else BaseState.COMPLETED).value,
        "range_last": values.get("range_first", 1),
        **dict.fromkeys(("version", "protocol_version"), codec.release.protocol_version),
        **_BY_TYPE.get(codec.name, {}),
        **(_runnable(values) if codec.name == "REQUEST_BATCH_JOB_LAUNCH" else {}),
    }
    message = _Builder(codec.release, values, defaults).record(codec.layout, {})
    codec.encode(message)
    return message


def _codec(type_: str | type, release: Release) -> Codec[Any]:
    is_class_name = isinstance(type_, str) and not type_.isupper()
    cls = getattr(messages, str(type_), type_) if is_class_name else type_
    if not isinstance(cls, type) or find(cls) or not is_record(cls):
        return codec_for(cls, release)
    codec: Codec[Any] = Codec(cls, release, cls.__name__)
    if any(dependents(codec.layout)):
        reason = "its layout depends on the message around it, so give it there as a dict"
        raise EncodeError(reason, type=codec.name)
    return codec


def _runnable(values: dict[str, Any]) -> dict[str, Any]:
    """What a real slurmd with cred/none needs to run a script as this user, on one core."""
    ones = "cpus_per_node cpu_count_reps cores_per_socket sockets_per_node sock_core_rep_count"
    ones += " cpu_array cpu_array_reps job_mem_alloc_rep_count"
    return {
        **{name: [1] for name in ones.split()},
        **{name: Bitmap(nbits=1, set=[0]) for name in ("job_core_bitmap", "step_core_bitmap")},
        **dict.fromkeys(("job_hostlist", "step_hostlist"), values.get("nodes", "node1")),
        **dict.fromkeys(("cpus_per_task", "tot_core_cnt", "job_nhosts", "sluid"), 1),
        **dict.fromkeys(("std_in", "std_out"), os.devnull),
        **dict.fromkeys(("cpu_freq_min", "cpu_freq_max", "cpu_freq_gov"), NO_VAL),
        "uid": os.geteuid(),
        "gid": os.getegid(),
        "gids": [os.getegid()],
        "step_id": BATCH_STEP,
        "job_core_spec": NO_VAL16,
        "job_mem_alloc": [1024],
        "ctime": int(time.time()),
        "script": "#!/bin/sh\n",
        "work_dir": "/",
        "environment": [f"PATH={os.defpath}"],
        "signature": SIGNATURE_OF_CRED_NONE,
    }


def _refuse_unknown(values: dict[str, Any], codec: Codec[Any]) -> None:
    unknown = set(values)
    cls: type = codec.cls
    for release in (codec.release, *RELEASES):
        if unknown and (optional_codec(cls, release) or not find(cls)):
            parts = nodes.walk(layout(cls, release))
            fields = (f for part in parts if isinstance(part, nodes.Struct) for f in part.fields)
            unknown -= {name for field in fields for name in field.name.split(".")}
    if unknown:
        raise EncodeError("no release has such a field", type=codec.name, field=min(unknown))


class _Builder(Filler):
    def __init__(self, release: Release, given: dict[str, Any], defaults: dict[str, Any]) -> None:
        super().__init__(release)
        self._given, self._defaults = given, defaults

    def supplied(self, path: str, node: nodes.Node) -> Any:
        if "." in path and (member := value_at(path, self._given)) is not MISSING:
            return member
        value = self._given.get(path.rpartition(".")[2], MISSING)
        # `step_id=3` means the number inside a StepId, and a dict means the StepId.
        if isinstance(node, nodes.Struct):
            return MISSING if isinstance(value, int) else value
        is_number = isinstance(node, nodes.Int | nodes.Converted)
        return MISSING if is_number and isinstance(value, dict) else value

    def usual(self, path: str, node: nodes.Node, demands: Demands) -> Any:
        match node, self._defaults.get(path.rpartition(".")[2]):
            case nodes.Int(), int(number):
                is_allowed = all(choice.pick(number) for choice in choices_in(demands))
                return number if is_allowed and number <= node.bounds[1] else MISSING
            case (
                (nodes.Text(), str() as value)
                | (nodes.Blob(), bytes() as value)
                | (nodes.Counted() | nodes.Choice(), list() as value)
                | (nodes.Converted(), Bitmap() as value)
            ):
                return value
        return MISSING

    def unspecified(self, node: nodes.Node, scope: Scope, demands: Demands = ()) -> Any:
        match node:
            case nodes.Flagged(item):
                value = self.unspecified(item, scope, demands)
                return None if reads_as_absent(node, value) else value
            case nodes.Struct() if node.cls is JobacctInfo:
                usage = build_usage(self.release)
                for name in self._given.keys() & {field.name for field in node.fields}:
                    setattr(usage, name, self._given[name])
                return usage
        return super().unspecified(node, scope, demands)
