"""A completed step's usage, as slurmdbd stores it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from slurmpack.accounting.model.archived import OLD_USAGE
from slurmpack.accounting.model.rows import Step
from slurmpack.messages.jobacctinfo import JobacctInfo
from slurmpack.wire.sentinels import INFINITE64

# The message's arrays and the table's columns have the same names.
_ARRAYS = tuple(
    f"tres_usage_{direction}_{part}"
    for direction in ("in", "out")
    for part in ("max", "max_nodeid", "max_taskid", "min", "min_nodeid", "min_taskid", "tot")
)


def store_usage(step: Step, info: JobacctInfo | None, tasks: int) -> None:
    if info is None or info.is_absent:
        return
    step.user_sec, step.user_usec = info.user_cpu_sec, info.user_cpu_usec
    step.sys_sec, step.sys_usec = info.sys_cpu_sec, info.sys_cpu_usec
    step.act_cpufreq, step.consumed_energy = float(info.act_cpufreq), info.energy_joules
    if info.tres_ids is None:
        for column, tres_id, value in _old_usage(info, tasks):
            if value is not None:
                earlier = getattr(step, column)
                setattr(step, column, f"{earlier + ',' if earlier else ''}{tres_id}={value}")
        return
    for column in _ARRAYS:
        setattr(step, column, _tres_text(info.tres_ids, getattr(info, column)))
    if tasks:
        step.tres_usage_in_ave = _tres_text(info.tres_ids, info.tres_usage_in_tot, tasks)
        step.tres_usage_out_ave = _tres_text(info.tres_ids, info.tres_usage_out_tot, tasks)


def _tres_text(ids: Sequence[int], counts: Sequence[int] | None, tasks: int = 1) -> str | None:
    pairs = zip(ids, counts or (), strict=False)
    return ",".join([f"{id_}={n // tasks}" for id_, n in pairs if n != INFINITE64]) or None


def _old_usage(info: JobacctInfo, tasks: int) -> Iterator[tuple[str, int, int | None]]:
    for tres_id, direction, _, extreme, _ in OLD_USAGE:
        usage = info.usage(tres_id, "in" if direction == "in" else "out")
        prefix = f"tres_usage_{direction}"
        yield f"{prefix}_tot", tres_id, usage.total
        yield f"{prefix}_ave", tres_id, usage.total and usage.total // tasks if tasks else None
        yield f"{prefix}_{extreme}", tres_id, getattr(usage, extreme)
        yield f"{prefix}_{extreme}_nodeid", tres_id, getattr(usage, f"{extreme}_node")
        yield f"{prefix}_{extreme}_taskid", tres_id, getattr(usage, f"{extreme}_task")
