"""From archived rows to jobs and steps. Columns of the same name are copied; these are the rest.

Both: `mem_req` loses `per_cpu_bit`, `task_dist` goes by `todays_distribution`, and
`id_step` by `step_number_from_sql`. `exit_code` is read as unsigned. `cpus_alloc`, up to 14.11,
becomes `tres_alloc`. A `time_suspended` as large as `time_start` is a date, so it is None.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import lru_cache
from operator import attrgetter
from typing import Any

from slurmpack.jobs import rows
from slurmpack.jobs.compiled import clear_unset, filler
from slurmpack.jobs.facts import Fact, JobRow
from slurmpack.jobs.rows import Job, Step
from slurmpack.jobs.usage import TEXT_COLUMNS, old_usage_texts
from slurmpack.messages import behaviour, tres
from slurmpack.messages.job_values import todays_distribution
from slurmpack.messages.jobacctinfo import JobacctInfo
from slurmpack.messages.old_usage import OLD_USAGE
from slurmpack.wire.declare import sent_in
from slurmpack.wire.sentinels import INFINITE, NO_VAL
from slurmpack.wire.step_ids import step_number_from_sql

TOTALS = ("user_sec", "user_usec", "sys_sec", "sys_usec", "act_cpufreq", "consumed_energy")
"""If these are all 0 and there is no TRES usage, nothing was gathered, and they are None."""

_ONLY_SHOWN = (
    "container", "cwd", "node_inx", "std_err", "std_in", "std_out", "submit_line", "work_dir",
    "deleted", "req_cpufreq", "req_cpufreq_gov", "req_cpufreq_min", "task_cnt", "task_dist",
    *TEXT_COLUMNS,
)  # fmt: skip
"""Columns that no rule or selection looks at."""

_HAVE_OLD_USAGE = sent_in(JobacctInfo, "min_cpu")
_FIRST_SPECIAL_STEP = 1 << 31
_totals = attrgetter(*TOTALS)
_new_job = filler(Job, JobRow._fields)


@lru_cache(maxsize=32)
def _step_filler(shape: Any) -> Callable[[Fact], Step]:
    return filler(Step, shape._fields)


def needless_columns(shown: Collection[str]) -> set[str]:
    """The columns that need not be loaded if only these are shown."""
    # `step_from` looks at these to fill other columns.
    needed = {*shown, "tres_usage_in_max"}
    if "tres_usage_out_min" in needed:
        needed.add("tres_usage_out_max")
    return set(_ONLY_SHOWN) - needed


def job_from(row: Fact) -> Job:
    job = _new_job(row)
    job.is_described = job.is_archived = True
    rows.set_memory_request(job, row.mem_req, row.release)
    _finish(job, row)
    return job


def lay_over_messages(job: Job, row: Fact) -> None:
    """What messages told of the job fills the gaps of its archived row."""
    # A later change can clear these, so an archived None is not a gap.
    job.array_task_str = job.kill_requid = None
    if row.release >= behaviour.ARCHIVES_COMMENTS:
        job.derived_es = job.admin_comment = job.system_comment = None
    rows.lay_over(job, job_from(row))
    job.release, job.is_archived = row.release, True


def step_from(row: Fact) -> Step:
    step = _step_filler(row.__class__)(row)
    step.is_described = True
    number = row.id_step
    if number is None or not 0 <= number < _FIRST_SPECIAL_STEP:
        step.id_step = step_number_from_sql(NO_VAL if number is None else number, row.release)
    if row.release in _HAVE_OLD_USAGE:
        step.task_dist = todays_distribution(row.task_dist, row.release)
        for old in OLD_USAGE if row.min_cpu != NO_VAL else ():
            extreme = f"{old.extreme}_{old.name}"
            columns = (f"ave_{old.name}", extreme, f"{extreme}_node", f"{extreme}_task")
            for column, text in old_usage_texts(old, *attrgetter(*columns)(row)):
                setattr(step, column, ",".join(filter(None, (getattr(step, column), text))))
    # Slurm archives the maximum in place of the minimum.
    if step.tres_usage_out_min == step.tres_usage_out_max:
        step.tres_usage_out_min = None
    if not step.tres_usage_in_max and not any(_totals(row)):
        for name in TOTALS:
            setattr(step, name, None)
    _finish(step, row)
    step.consumed_energy = step.consumed_energy and int(step.consumed_energy)
    return step


def _finish(made: Job | Step, row: Fact) -> None:
    if (status := row.exit_code) and not 0 < status <= INFINITE:
        made.exit_code = status & INFINITE
        clear_unset(made)
    if row.cpus_alloc:
        made.tres_alloc = f"{tres.CPU}={row.cpus_alloc}"
    if row.time_suspended and made.time_start and row.time_suspended >= made.time_start:
        made.time_suspended = None
