"""From archived rows to the model's. Columns of the same name are copied; these are the rest.

Both: `mem_req` loses `rows.per_cpu_bit`, `task_dist` goes by `rows.OLD_TASK_DISTRIBUTIONS`, and
`id_step` by `step_number_from_sql`. `exit_code` is read as unsigned. `cpus_alloc`, up to 14.11,
becomes `tres_alloc`. A `time_suspended` as large as `time_start` is a date, so it is None.
"""

from __future__ import annotations

from operator import attrgetter
from typing import Any, NamedTuple, TypeGuard

from slurmpack.jobs import rows
from slurmpack.jobs.rows import Job, Step
from slurmpack.messages import tres
from slurmpack.messages.archive.jobs import JobTable, StepTable
from slurmpack.wire.releases import Release, V
from slurmpack.wire.sentinels import INFINITE, NO_VAL
from slurmpack.wire.step_ids import step_number_from_sql


class OldUsage(NamedTuple):
    """Up to 17.11: the columns `ave_NAME`, and `EXTREME_NAME` with its `_node` and `_task`."""

    tres_id: int
    direction: str
    name: str
    extreme: str
    unit: int
    """Today's value is the column's times this, rounded."""


OLD_USAGE = (
    OldUsage(tres.CPU, "in", "cpu", "min", 1000),
    OldUsage(tres.MEM, "in", "rss", "max", 1 << 10),
    OldUsage(tres.FS_DISK, "in", "disk_read", "max", 1 << 20),
    OldUsage(tres.VMEM, "in", "vsize", "max", 1 << 10),
    OldUsage(tres.PAGES, "in", "pages", "max", 1),
    OldUsage(tres.FS_DISK, "out", "disk_write", "max", 1 << 20),
)
"""All are unset where `min_cpu` is NO_VAL. So is a value of NO_VAL, and a place on node NO_VAL."""

TOTALS = ("user_sec", "user_usec", "sys_sec", "sys_usec", "act_cpufreq", "consumed_energy")
"""If these are all 0 and there is no TRES usage, nothing was gathered, and they are None."""

_JOB_COPIED = tuple(name for name in rows.JOB_COLUMNS if hasattr(JobTable, name))
_STEP_COPIED = tuple(name for name in rows.STEP_COLUMNS if hasattr(StepTable, name))
_job_values, _step_values = attrgetter(*_JOB_COPIED), attrgetter(*_STEP_COPIED)
_totals = attrgetter(*TOTALS)
_BEYOND_ANY_COUNT = 1 << 64


def job_from(row: JobTable, release: Release) -> Job:
    job = Job(release=release, is_described=True, **_filled(_JOB_COPIED, _job_values(row)))
    rows.set_memory_request(job, row.mem_req, release)
    _finish(job, row)
    return job


def step_from(row: StepTable, release: Release) -> Step:
    step = Step(release=release, is_described=True, **_filled(_STEP_COPIED, _step_values(row)))
    step.id_step = step_number_from_sql(NO_VAL if row.id_step is None else row.id_step, release)
    step.task_dist = rows.todays_distribution(row.task_dist, release)
    if release < V.v18_08 and row.min_cpu != NO_VAL:
        for old in OLD_USAGE:
            extreme = f"{old.extreme}_{old.name}"
            columns = (f"ave_{old.name}", extreme, f"{extreme}_node", f"{extreme}_task")
            store_old_usage(step, old, *attrgetter(*columns)(row))
    # Slurm archives the maximum in place of the minimum.
    if step.tres_usage_out_min == step.tres_usage_out_max:
        step.tres_usage_out_min = None
    if not step.tres_usage_in_max and not any(_totals(step)):
        for name in TOTALS:
            setattr(step, name, None)
    _finish(step, row)
    step.consumed_energy = step.consumed_energy and int(step.consumed_energy)
    return step


def _filled(names: tuple[str, ...], values: tuple[Any, ...]) -> dict[str, Any]:
    return {name: value for name, value in zip(names, values, strict=True) if value or value == 0}


def _finish(made: Job | Step, row: JobTable | StepTable) -> None:
    made.exit_code = row.exit_code and row.exit_code & INFINITE
    if row.cpus_alloc:
        made.tres_alloc = f"{tres.CPU}={row.cpus_alloc}"
    if row.time_start and row.time_suspended and row.time_suspended >= row.time_start:
        made.time_suspended = None
    rows.clear_sentinels(made)


def store_old_usage(
    step: Step,
    old: OldUsage,
    average: float | None,
    extreme: float | None,
    node: int | None,
    task: int | None,
    total: float | None = None,
) -> None:
    """Add one resource, in its old unit, to the step's TRES usage."""
    counts = {"ave": average, old.extreme: extreme, "tot": total}
    parts = {part: round(n * old.unit) for part, n in counts.items() if _is_measured(n)}
    if old.extreme in parts and node is not None and node != NO_VAL and task is not None:
        parts |= {f"{old.extreme}_nodeid": node, f"{old.extreme}_taskid": task}
    for part, count in parts.items():
        column = f"tres_usage_{old.direction}_{part}"
        earlier = getattr(step, column)
        setattr(step, column, f"{earlier + ',' if earlier else ''}{old.tres_id}={count}")


def _is_measured(value: float | None) -> TypeGuard[float]:
    return value is not None and value != NO_VAL and 0 <= value < _BEYOND_ANY_COUNT
