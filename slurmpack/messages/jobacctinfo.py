"""A step's resource usage, and readable access that is the same for every release."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

from slurmpack.messages import tres
from slurmpack.messages.old_usage import old_usage_of
from slurmpack.messages.tres import TresRec
from slurmpack.wire import NO_VAL, U16, U32, U64, Array, Double, List, V, gated, record, wire
from slurmpack.wire.sentinels import known32, known64

_Direction = Literal["in", "out"]
_STATISTICS = ("tot", "max", "max_nodeid", "max_taskid", "min", "min_nodeid", "min_taskid")


@dataclass(frozen=True, slots=True)
class TresUsage:
    """One resource's use by a step's tasks. None where Slurm reported nothing.

    The units are milliseconds for cpu, joules for energy ("out": watts), major faults
    for pages, and bytes for mem, vmem and fs/disk ("in": read, "out": written).
    """

    total: int | None = None
    max: int | None = None
    max_node: int | None = None
    max_task: int | None = None
    min: int | None = None
    min_node: int | None = None
    min_task: int | None = None


_ABSENT = TresUsage()


@record
class JobacctId:
    """Where an extreme value was seen. In Slurm: _pack_jobacct_id."""

    nodeid: int = wire(U32)
    taskid: int = wire(U16)


@record
class JobacctEnergy:
    """The energy that a step used."""

    consumed_energy: int = wire(U64, before={V.v15_08: U32})


@record
class JobacctInfo:
    """The resources that a step's tasks used. In Slurm: jobacctinfo_pack."""

    user_cpu_sec: int = wire(U64, before={V.v21_08: U32})
    user_cpu_usec: int = wire(U32)
    sys_cpu_sec: int = wire(U64, before={V.v21_08: U32})
    sys_cpu_usec: int = wire(U32)
    max_vsize: int | None = gated(U64, until=V.v18_08)
    tot_vsize: int | None = gated(U64, until=V.v18_08)
    max_rss: int | None = gated(U64, until=V.v18_08)
    tot_rss: int | None = gated(U64, until=V.v18_08)
    max_pages: int | None = gated(U64, until=V.v18_08)
    tot_pages: int | None = gated(U64, until=V.v18_08)
    min_cpu: int | None = gated(U32, until=V.v18_08)
    tot_cpu: float | None = gated(Double, before={V.v15_08: U32}, until=V.v18_08)
    act_cpufreq: int = wire(U32)
    energy: JobacctEnergy = wire(JobacctEnergy)
    max_disk_read: float | None = gated(Double, until=V.v18_08)
    tot_disk_read: float | None = gated(Double, until=V.v18_08)
    max_disk_write: float | None = gated(Double, until=V.v18_08)
    tot_disk_write: float | None = gated(Double, until=V.v18_08)
    max_vsize_id: JobacctId | None = gated(JobacctId, until=V.v18_08)
    max_rss_id: JobacctId | None = gated(JobacctId, until=V.v18_08)
    max_pages_id: JobacctId | None = gated(JobacctId, until=V.v18_08)
    min_cpu_id: JobacctId | None = gated(JobacctId, until=V.v18_08)
    max_disk_read_id: JobacctId | None = gated(JobacctId, until=V.v18_08)
    max_disk_write_id: JobacctId | None = gated(JobacctId, until=V.v18_08)
    tres_ids: list[int] | None = gated(Array(U32), since=V.v18_08)
    tres_list: list[TresRec] | None = gated(List(TresRec), since=V.v18_08)
    tres_usage_in_max: list[int] | None = gated(Array(U64), since=V.v18_08)
    tres_usage_in_max_nodeid: list[int] | None = gated(Array(U64), since=V.v18_08)
    tres_usage_in_max_taskid: list[int] | None = gated(Array(U64), since=V.v18_08)
    tres_usage_in_min: list[int] | None = gated(Array(U64), since=V.v18_08)
    tres_usage_in_min_nodeid: list[int] | None = gated(Array(U64), since=V.v18_08)
    tres_usage_in_min_taskid: list[int] | None = gated(Array(U64), since=V.v18_08)
    tres_usage_in_tot: list[int] | None = gated(Array(U64), since=V.v18_08)
    tres_usage_out_max: list[int] | None = gated(Array(U64), since=V.v18_08)
    tres_usage_out_max_nodeid: list[int] | None = gated(Array(U64), since=V.v18_08)
    tres_usage_out_max_taskid: list[int] | None = gated(Array(U64), since=V.v18_08)
    tres_usage_out_min: list[int] | None = gated(Array(U64), since=V.v18_08)
    tres_usage_out_min_nodeid: list[int] | None = gated(Array(U64), since=V.v18_08)
    tres_usage_out_min_taskid: list[int] | None = gated(Array(U64), since=V.v18_08)
    tres_usage_out_tot: list[int] | None = gated(Array(U64), since=V.v18_08)

    @property
    def is_absent(self) -> bool:
        """Whether this is the filler that 14.03 to 14.11.3 send in place of no record."""
        for place in (self.max_vsize_id, self.max_rss_id, self.max_pages_id, self.min_cpu_id):
            if not place or place.nodeid != NO_VAL:
                return False
        times = (self.user_cpu_sec, self.user_cpu_usec, self.sys_cpu_sec, self.sys_cpu_usec)
        sampled = (self.min_cpu, self.tot_cpu, self.max_rss, self.max_vsize)
        return not any((*times, *sampled))

    @property
    def user_cpu_seconds(self) -> float | None:
        return self._seconds(self.user_cpu_sec, self.user_cpu_usec)

    @property
    def system_cpu_seconds(self) -> float | None:
        return self._seconds(self.sys_cpu_sec, self.sys_cpu_usec)

    @property
    def cpu_seconds(self) -> float | None:
        """User and system time together: sacct's TotalCPU."""
        user, system = self.user_cpu_seconds, self.system_cpu_seconds
        return None if user is None or system is None else round(user + system, 6)

    @property
    def peak_memory_bytes(self) -> int | None:
        """The largest resident size of any one task: sacct's MaxRSS."""
        return self.usage("mem").max

    @property
    def total_memory_bytes(self) -> int | None:
        """The resident sizes of all tasks, added up."""
        return self.usage("mem").total

    @property
    def disk_read_bytes(self) -> int | None:
        return self.usage("fs/disk").total

    @property
    def disk_write_bytes(self) -> int | None:
        return self.usage("fs/disk", "out").total

    @property
    def energy_joules(self) -> int | None:
        joules = known64(self.energy.consumed_energy)
        # Old releases kept the 32-bit sentinels after the field was widened.
        return None if self.is_absent else known32(joules) if self.tres_ids is None else joules

    def usage(self, name: str | int, direction: _Direction = "in") -> TresUsage:
        """By TRES name or id. A site's own TRES have names only in a stat reply."""
        if direction not in ("in", "out"):
            raise ValueError(f"direction is 'in' or 'out', not {direction!r}")
        ids = {known: tres_id for tres_id, known in self._tres_names().items()}
        tres_id = int(name) if isinstance(name, int) or name.isdecimal() else ids.get(name.lower())
        if self.tres_ids is None:
            return _usage_before_tres(self, tres_id, direction)
        if tres_id not in self.tres_ids:
            return _ABSENT
        slot = self.tres_ids.index(tres_id)
        arrays = (getattr(self, f"tres_usage_{direction}_{part}") or () for part in _STATISTICS)
        total, *extremes = (known64(row[slot]) if slot < len(row) else None for row in arrays)
        return TresUsage(total, *_extreme(*extremes[:3]), *_extreme(*extremes[3:]))

    def usage_by_tres(self, direction: _Direction = "in") -> dict[str, TresUsage]:
        """All that was reported. A TRES whose name the record lacks goes by its id."""
        names = self._tres_names()
        found = {
            names.get(tres_id, str(tres_id)): self.usage(tres_id, direction)
            for tres_id in self.tres_ids or names
        }
        return {name: usage for name, usage in found.items() if usage != _ABSENT}

    def _tres_names(self) -> dict[int, str]:
        return tres.BUILT_IN_NAMES | {rec.id: rec.full_name.lower() for rec in self.tres_list or ()}

    def _seconds(self, seconds: int, microseconds: int) -> float | None:
        if self.is_absent or known32(known64(seconds)) is None:
            return None
        return (seconds * 1_000_000 + microseconds) / 1_000_000


def _extreme(
    value: int | None, node: int | None, task: int | None
) -> tuple[int | None, int | None, int | None]:
    return (None, None, None) if value is None else (value, known32(node), known32(task))


def _usage_before_tres(info: JobacctInfo, tres_id: int | None, direction: _Direction) -> TresUsage:
    if (tres_id, direction) == (tres.ENERGY, "in"):
        return TresUsage(total=info.energy_joules)
    # min_cpu leaves NO_VAL at the first sample. Until then the zeros measure nothing.
    if info.is_absent or info.min_cpu == NO_VAL:
        return _ABSENT
    if not (old := old_usage_of(tres_id, direction)):
        return _ABSENT
    name, extreme, unit = old.name, old.extreme, old.unit
    total, value = (_scaled(getattr(info, f"{part}_{name}"), unit) for part in ("tot", extreme))
    place = getattr(info, f"{extreme}_{name}_id")
    is_placed = value is not None and place is not None and place.nodeid != NO_VAL
    node, task = (place.nodeid, place.taskid) if is_placed else (None, None)
    if extreme == "min":
        return TresUsage(total, min=value, min_node=node, min_task=task)
    return TresUsage(total, max=value, max_node=node, max_task=task)


def _scaled(value: float | None, unit: int) -> int | None:
    if value is None or value == NO_VAL or not math.isfinite(value * unit):
        return None
    return round(value * unit)
