"""How a slurmstepd adds its children's usage to its own."""

from __future__ import annotations

import copy
from dataclasses import fields
from itertools import product

from slurmpack.messages import behaviour, tres
from slurmpack.messages.jobacctinfo import JobacctEnergy, JobacctInfo
from slurmpack.messages.old_usage import OLD_USAGE
from slurmpack.messages.stepd import ResponseJobUsage
from slurmpack.protocol.stepd.bodies import usage_codec
from slurmpack.wire import INFINITE64, NO_VAL, NO_VAL16, NO_VAL64
from slurmpack.wire.declare import largest_value, sent_in
from slurmpack.wire.releases import Release, ReleaseLike, as_release

_U32, _U64 = 1 << 32, 1 << 64
_ENERGY_SLOT = tres.ENERGY - 1


def merge_usage(
    first: JobacctInfo, *others: JobacctInfo | None, release: ReleaseLike
) -> JobacctInfo:
    """A new record, by that release's jobacctinfo_aggregate. Sums wrap as they do in C.

    From 18.08 the arrays merge by position over the slots of `first`, whatever the ids say.
    """
    release = as_release(release)
    for usage in (first, *others):
        usage_codec(release).encode(ResponseJobUsage(jobacct=usage))  # Refuses another release's.
    # Much quicker than a deep copy, and enough: no deeper part is ever changed.
    total = JobacctInfo(**{f.name: copy.copy(getattr(first, f.name)) for f in fields(first)})
    for other in others:
        if other is None or other.min_cpu == NO_VAL:
            continue
        _add_common(total, other, release)
        if release in sent_in(JobacctInfo, "tres_ids"):
            _merge_arrays(total, other)
        else:
            _merge_old_fields(total, other)
    return total


def _add_common(total: JobacctInfo, other: JobacctInfo, release: Release) -> None:
    for kind in ("user", "sys"):
        sec, usec = f"{kind}_cpu_sec", f"{kind}_cpu_usec"
        carry, rest = divmod((getattr(total, usec) + getattr(other, usec)) % _U32, 1_000_000)
        seconds = getattr(total, sec) + getattr(other, sec) + carry
        setattr(total, sec, seconds & largest_value(JobacctInfo, sec, release))
        setattr(total, usec, rest)
    total.act_cpufreq = (total.act_cpufreq + other.act_cpufreq) % _U32
    unknown = NO_VAL64 if release >= behaviour.UNKNOWN_ENERGY_IS_64_BITS else NO_VAL
    joules = (total.energy.consumed_energy, other.energy.consumed_energy)
    summed = sum(joules) & largest_value(JobacctEnergy, "consumed_energy", release)
    total.energy.consumed_energy = unknown if unknown in joules else summed


def _merge_arrays(total: JobacctInfo, other: JobacctInfo) -> None:
    for direction, part in product(("in", "out"), ("tot", "max", "min")):
        name = f"tres_usage_{direction}_{part}"
        ours = getattr(total, name)
        for slot, (old, new) in enumerate(zip(ours, getattr(other, name), strict=False)):
            if new == INFINITE64:
                continue
            if part == "tot":
                ours[slot] = new if old == INFINITE64 else (old + new) % _U64
            elif old == INFINITE64 or (new > old if part == "max" else new < old):
                ours[slot] = new
                # Energy is a node's, never a task's.
                for place in ("nodeid",) if slot == _ENERGY_SLOT else ("nodeid", "taskid"):
                    target, source = (getattr(u, f"{name}_{place}") for u in (total, other))
                    if slot < min(len(target), len(source)):
                        target[slot] = source[slot]


def _merge_old_fields(total: JobacctInfo, other: JobacctInfo) -> None:
    for _, _, suffix, extreme, _ in OLD_USAGE:
        summed = getattr(total, f"tot_{suffix}") + getattr(other, f"tot_{suffix}")
        if isinstance(summed, int):
            summed %= _U32 if suffix == "cpu" else _U64
        setattr(total, f"tot_{suffix}", summed)
        name, place = f"{extreme}_{suffix}", f"{extreme}_{suffix}_id"
        old, new = getattr(total, name), getattr(other, name)
        is_beyond = new > old if extreme == "max" else new < old or old == NO_VAL
        if is_beyond:
            setattr(total, name, new)
        is_placeless = getattr(total, place).taskid == NO_VAL16 and not suffix.startswith("disk")
        if is_beyond or is_placeless:
            setattr(total, place, copy.copy(getattr(other, place)))
