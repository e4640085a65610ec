"""A step's usage, as slurmdbd stores it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import TypeGuard

from slurmpack.messages.jobacctinfo import JobacctInfo
from slurmpack.messages.old_usage import OLD_USAGE, OldUsage
from slurmpack.wire.sentinels import INFINITE64, NO_VAL

_PARTS = ("max", "max_nodeid", "max_taskid", "min", "min_nodeid", "min_taskid", "tot")
ARRAYS = tuple(f"tres_usage_{direction}_{part}" for direction in ("in", "out") for part in _PARTS)
"""A completion's arrays. Each fills the column of the same name."""
AVERAGED = {"tres_usage_in_tot": "tres_usage_in_ave", "tres_usage_out_tot": "tres_usage_out_ave"}
"""The arrays that also fill a column with the average of the tasks."""
TEXT_COLUMNS = (*ARRAYS, *AVERAGED.values())
COLUMNS = (
    "user_sec", "user_usec", "sys_sec", "sys_usec", "act_cpufreq", "consumed_energy", *TEXT_COLUMNS
)  # fmt: skip
Usage = tuple[int | float | str | None, ...]
"""A value for each of COLUMNS."""

_arrays_of, _totals_of = attrgetter(*ARRAYS), attrgetter(*AVERAGED)
_SQL_DECIMALS = 6
_BEYOND_ANY_COUNT = 1 << 64


def usage_of(info: JobacctInfo | None, tasks: int) -> Usage | None:
    """None if nothing was gathered."""
    if info is None or (info.tres_ids is None and info.is_absent):
        return None
    times = info.user_cpu_sec, info.user_cpu_usec, info.sys_cpu_sec, info.sys_cpu_usec
    texts = _old_texts(info, tasks) if info.tres_ids is None else _texts(info, tasks)
    return *times, float(info.act_cpufreq), info.energy_joules, *texts


def _texts(info: JobacctInfo, tasks: int) -> list[str | None]:
    ids = tuple(info.tres_ids or ())
    texts = [_tres_text(ids, tuple(counts)) if counts else None for counts in _arrays_of(info)]
    for totals in _totals_of(info):
        texts.append(_tres_text(ids, tuple(totals), tasks) if totals and tasks else None)
    return texts


# Node and task numbers repeat from step to step, and a step of one task has equal extremes.
@lru_cache(maxsize=256)
def _tres_text(ids: Sequence[int], counts: Sequence[int], tasks: int = 1) -> str | None:
    pairs = zip(ids, counts, strict=False)
    return ",".join([f"{id_}={n // tasks}" for id_, n in pairs if n != INFINITE64]) or None


def _old_texts(info: JobacctInfo, tasks: int) -> list[str | None]:
    found: dict[str, list[str]] = {column: [] for column in TEXT_COLUMNS}
    for old in OLD_USAGE if info.min_cpu != NO_VAL else ():
        total, name = getattr(info, f"tot_{old.name}"), f"{old.extreme}_{old.name}"
        average = round(total / tasks, _SQL_DECIMALS) if tasks and total != NO_VAL else None
        extreme, place = round(getattr(info, name), _SQL_DECIMALS), getattr(info, f"{name}_id")
        for column, text in old_usage_texts(
            old, average, extreme, place.nodeid, place.taskid, total
        ):
            found[column].append(text)
    return [",".join(texts) or None for texts in found.values()]


def old_usage_texts(
    old: OldUsage,
    average: float | None,
    extreme: float | None,
    node: int | None,
    task: int | None,
    total: float | None = None,
) -> Iterator[tuple[str, str]]:
    """The columns that one resource, in its old unit, adds an `id=count` to."""
    counts = {"ave": average, old.extreme: extreme, "tot": total}
    parts = {part: round(n * old.unit) for part, n in counts.items() if _is_measured(n)}
    if old.extreme in parts and node is not None and node != NO_VAL and task is not None:
        parts |= {f"{old.extreme}_nodeid": node, f"{old.extreme}_taskid": task}
    for part, count in parts.items():
        yield f"tres_usage_{old.direction}_{part}", f"{old.tres_id}={count}"


def _is_measured(value: float | None) -> TypeGuard[float]:
    return value is not None and value != NO_VAL and 0 <= value < _BEYOND_ANY_COUNT
