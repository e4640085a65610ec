"""Making and changing jobacctinfo records, in units that are the same for every release."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Protocol

from slurmpack.errors import EncodeError
from slurmpack.messages import tres
from slurmpack.messages.jobacctinfo import JobacctEnergy, JobacctId, JobacctInfo
from slurmpack.messages.old_usage import OldUsage, old_usage_of
from slurmpack.wire import INFINITE64, NO_VAL, NO_VAL16, nodes
from slurmpack.wire.declare import layout
from slurmpack.wire.releases import ReleaseLike, as_release

TresIds = Sequence[int] | Sequence[tres.TresRec] | Mapping[int, str]
_MICROSECONDS = 1_000_000


class Rusage(Protocol):
    @property
    def ru_utime(self) -> float: ...
    @property
    def ru_stime(self) -> float: ...


def new_usage(
    release: ReleaseLike,
    *,
    user_cpu_seconds: float = 0,
    system_cpu_seconds: float = 0,
    tres_ids: TresIds | None = None,
) -> JobacctInfo:
    """A record with nothing measured but the CPU times given.

    From 18.08 a slurmstepd merges by position, so pass the `tres_ids` of its own stat reply.
    Given that reply's `tres_list`, or a mapping from id to name, the record names its TRES.
    """
    named = _named_tres(tres_ids)
    given = tres.BUILT_IN_NAMES if tres_ids is None else tres_ids
    ids = [each.id if isinstance(each, tres.TresRec) else each for each in given]
    record = layout(JobacctInfo, as_release(release))
    values = {field.name: _unset(field, len(ids)) for field in record.fields}
    values |= {"tres_ids": ids, "tres_list": named or None}
    for name, seconds in (("user", user_cpu_seconds), ("sys", system_cpu_seconds)):
        if not 0 <= seconds < 1 << 64:
            raise EncodeError(f"{seconds} is not a CPU time", field=f"{name}_cpu_sec")
        whole, fraction = divmod(round(seconds * _MICROSECONDS), _MICROSECONDS)
        values[f"{name}_cpu_sec"], values[f"{name}_cpu_usec"] = whole, fraction
    usage: JobacctInfo = record.assemble(values)
    if not user_cpu_seconds and not system_cpu_seconds:
        return usage
    # Up to 17.11 a record with no CPU sample is dropped whole when it is merged.
    sample = round((user_cpu_seconds + system_cpu_seconds) * 1000)
    return with_usage(usage, "cpu", total=sample, max=sample, min=sample)


def _named_tres(given: TresIds | None) -> list[tres.TresRec]:
    if not isinstance(given, Mapping):
        return [each for each in given or () if isinstance(each, tres.TresRec)]
    parts = ((tres_id, *name.partition("/")) for tres_id, name in given.items())
    return [
        tres.TresRec(alloc_secs=0, count=0, id=tres_id, name=name or None, type=kind)
        for tres_id, kind, _, name in parts
    ]


def _unset(field: nodes.Field, slots: int) -> Any:
    if field.name.startswith("tres_usage_"):
        return [INFINITE64] * slots
    if field.name.endswith("_id"):
        return JobacctId(nodeid=NO_VAL, taskid=NO_VAL16)
    special = {"min_cpu": NO_VAL, "energy": JobacctEnergy(consumed_energy=0)}
    return special.get(field.name, 0.0 if isinstance(field.node, nodes.Converted) else 0)


def usage_from_rusage(
    rusage: Rusage, release: ReleaseLike, *, tres_ids: TresIds | None = None
) -> JobacctInfo:
    """From `resource.getrusage` or `os.wait4`. Like Slurm, it takes only the CPU times."""
    return new_usage(
        release,
        user_cpu_seconds=rusage.ru_utime,
        system_cpu_seconds=rusage.ru_stime,
        tres_ids=tres_ids,
    )


def with_usage(
    usage: JobacctInfo,
    name: str | int,
    direction: Literal["in", "out"] = "in",
    *,
    total: int | None = None,
    max: int | None = None,
    min: int | None = None,
    node: int | None = None,
    task: int | None = None,
) -> JobacctInfo:
    """A copy with one resource's values set: the reverse of `JobacctInfo.usage`.

    `node` and `task` say where the extremes were seen. Before 18.08 values round down to the
    release's units, and only the minimum of cpu and the maximum of the others are kept.
    """
    if direction not in ("in", "out"):
        raise ValueError(f"direction is 'in' or 'out', not {direction!r}")
    usage, tres_id = copy.deepcopy(usage), _tres_id(usage, name)
    values = {"tot": total, "max": max, "min": min}
    given = {part: value for part, value in values.items() if value is not None}
    is_energy = (tres_id, direction) == (tres.ENERGY, "in")
    if is_energy and total is not None:
        usage.energy.consumed_energy = total
    if usage.tres_ids is not None and tres_id in usage.tres_ids:
        for extreme in given.keys() - {"tot"}:
            places = {f"{extreme}_nodeid": node, f"{extreme}_taskid": task}
            given |= {part: place for part, place in places.items() if place is not None}
        for part, value in given.items():
            getattr(usage, f"tres_usage_{direction}_{part}")[usage.tres_ids.index(tres_id)] = value
    elif usage.tres_ids is None and (old := old_usage_of(tres_id, direction)):
        _set_old_fields(usage, old, given, node, task)
    elif not is_energy:
        raise EncodeError(f"the record has no place for the TRES {name!r} ({direction})")
    return usage


def _tres_id(usage: JobacctInfo, name: str | int) -> int:
    if isinstance(name, int) or name.isdecimal():
        return int(name)
    ids = {known: tres_id for tres_id, known in tres.BUILT_IN_NAMES.items()}
    ids |= {rec.full_name.lower(): rec.id for rec in usage.tres_list or ()}
    if name.lower() not in ids:
        advice = "give new_usage the site's names as `tres_ids`"
        raise EncodeError(f"no TRES is named {name!r}; the record knows {', '.join(ids)}; {advice}")
    return ids[name.lower()]


def _set_old_fields(
    usage: JobacctInfo, old: OldUsage, given: dict[str, int], node: int | None, task: int | None
) -> None:
    suffix, extreme, unit = old.name, old.extreme, old.unit
    for part in given.keys() & {"tot", extreme}:
        is_fractional = isinstance(getattr(usage, f"{part}_{suffix}"), float)
        value = given[part] / unit if is_fractional else int(given[part] // unit)
        setattr(usage, f"{part}_{suffix}", value)
    place = getattr(usage, f"{extreme}_{suffix}_id")
    if extreme in given:
        place.nodeid = place.nodeid if node is None else node
        place.taskid = place.taskid if task is None else task
    if usage.min_cpu == NO_VAL:  # Which would say that nothing was sampled.
        usage.min_cpu = 0
