"""A completed step's usage, as slurmdbd stores it."""

from __future__ import annotations

from collections.abc import Sequence

from slurmpack.jobs.archived import OLD_USAGE, store_old_usage
from slurmpack.jobs.rows import Step
from slurmpack.messages.jobacctinfo import JobacctInfo
from slurmpack.wire.sentinels import INFINITE64, NO_VAL

_SQL_DECIMALS = 6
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
        if info.min_cpu != NO_VAL:
            _store_old(step, info, tasks)
        return
    for column in _ARRAYS:
        setattr(step, column, _tres_text(info.tres_ids, getattr(info, column)))
    if tasks:
        step.tres_usage_in_ave = _tres_text(info.tres_ids, info.tres_usage_in_tot, tasks)
        step.tres_usage_out_ave = _tres_text(info.tres_ids, info.tres_usage_out_tot, tasks)


def _tres_text(ids: Sequence[int], counts: Sequence[int] | None, tasks: int = 1) -> str | None:
    if not counts:
        return None
    pairs = zip(ids, counts, strict=False)
    return ",".join([f"{id_}={n // tasks}" for id_, n in pairs if n != INFINITE64]) or None


def _store_old(step: Step, info: JobacctInfo, tasks: int) -> None:
    for old in OLD_USAGE:
        total, name = getattr(info, f"tot_{old.name}"), f"{old.extreme}_{old.name}"
        average = round(total / tasks, _SQL_DECIMALS) if tasks and total != NO_VAL else None
        extreme, place = round(getattr(info, name), _SQL_DECIMALS), getattr(info, f"{name}_id")
        store_old_usage(step, old, average, extreme, place.nodeid, place.taskid, total)
