"""SQL for the columns of jobs and steps, from the raw columns of archived and replayed rows."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from slurmpack.jobs import step_usage
from slurmpack.jobs.rows import JOB_COLUMNS, STEP_COLUMNS, USAGE_COLUMNS
from slurmpack.jobs.unset import JOB_UNSET, SET_ONLY_WITH, STEP_UNSET
from slurmpack.messages import job_values as values
from slurmpack.messages import tres
from slurmpack.messages.jobacctinfo import JobacctInfo
from slurmpack.wire.declare import sent_in
from slurmpack.wire.releases import RELEASES
from slurmpack.wire.sentinels import INFINITE, NO_VAL, NO_VAL64
from slurmpack.wire.step_ids import OLD_STEP_NUMBERS, STEPS_RENUMBERED

USAGE_BY_TRES = min(sent_in(JobacctInfo, "tres_ids"))
"""The first release whose archived steps have `tres_usage_*`."""
_TOTALS = [name for name in USAGE_COLUMNS if not name.startswith("tres_usage")]
_LARGEST_AMOUNT = 1 << 60
"""A time or a duration beyond this is damage, and would overflow in a sum."""


def _cases(value: str, results: Mapping[int, int]) -> str:
    branches = " ".join(f"when {number} then {result}" for number, result in results.items())
    return f"case {value} {branches} else {value} end"


_PER_CPU_BIT = f"""if(_release < '{values.MEMORY_REQUEST_WIDENED}',
    {values.per_cpu_bit(RELEASES[0])}, {values.per_cpu_bit(RELEASES[-1])})::ubigint"""
_MEMORY = f"nullif(nullif(mem_req, {NO_VAL}), {NO_VAL64}::ubigint)"
_STEP_NUMBER = f"(coalesce(id_step, {NO_VAL}) & {INFINITE})"
_OF_BOTH = {
    "exit_code": f"exit_code & {INFINITE}",
    "tres_alloc": f"if(cpus_alloc <> 0, '{tres.CPU}=' || cpus_alloc, tres_alloc)",
    # While a row is suspended, slurmdbd keeps a date here.
    "time_suspended": "if(time_start > 0 and time_suspended >= time_start, null, time_suspended)",
}
_OF_JOBS = _OF_BOTH | {
    "mem_req": f"{_MEMORY} & ~{_PER_CPU_BIT}",
    "mem_req_is_per_cpu": f"{_MEMORY} & {_PER_CPU_BIT} <> 0",
    **dict.fromkeys(("failed_node", "script_hash", "env_hash"), "null"),
}
_OF_STEPS = _OF_BOTH | {
    "id_step": f"""if(_release < '{STEPS_RENUMBERED}',
        {_cases(_STEP_NUMBER, OLD_STEP_NUMBERS)}, {_STEP_NUMBER})""",
    "task_dist": f"""if(_release < '{values.DISTRIBUTIONS_RENUMBERED}',
        {_cases("task_dist", values.OLD_TASK_DISTRIBUTIONS)}, task_dist)""",
    # Slurm archives the maximum in place of the minimum.
    "tres_usage_out_min": "nullif(tres_usage_out_min, tres_usage_out_max)",
}


def job_cells(names: Iterable[str]) -> str:
    """A select list over `job_table`."""
    return cleaned({name: _OF_JOBS.get(name, name) for name in names}, JOB_COLUMNS)


def step_cells(names: Iterable[str], *, has_old_usage: bool = True) -> str:
    """A select list over `step_table`. Without old usage it reads far fewer columns."""

    def raw(name: str) -> str:
        if name in _TOTALS:
            is_any = " or ".join(f"{total} <> 0" for total in _TOTALS)
            return f"case when {is_any} or {raw('tres_usage_in_max')} <> '' then {name} end"
        if name in USAGE_COLUMNS and has_old_usage:
            old = step_usage.from_old_archive(name)
            return f"if(_release < '{USAGE_BY_TRES}', {old}, {_OF_STEPS.get(name, name)})"
        return _OF_STEPS.get(name, name)

    return cleaned({name: raw(name) for name in names}, STEP_COLUMNS)


def cleaned(cells: Mapping[str, str], types: Mapping[str, str]) -> str:
    """A select list in which each cell has its column's type, and is null where it is unset."""
    unset = JOB_UNSET if types is JOB_COLUMNS else STEP_UNSET

    def clean(name: str) -> str:
        kind, sentinels = types[name], unset.get(name, ())
        value = f"try_cast({cells[name]} as {kind})"
        if kind == "varchar":
            literals = [f"'{text}'" for text in ("", *sentinels)]
        else:
            fitting = (n for n in sentinels if kind == "ubigint" or str(n) != str(NO_VAL64))
            literals = [f"({number})::{kind}" for number in fitting]
        tests = [f"{value} not in ({', '.join(literals)})"] if literals else []
        if name.startswith("time_") or name.endswith("sec") or kind == "double":
            tests.append(f"{value} between {-_LARGEST_AMOUNT} and {_LARGEST_AMOUNT}")
        if name in SET_ONLY_WITH:
            tests.append(f"{clean(SET_ONLY_WITH[name])} is not null")
        return f"case when {' and '.join(tests)} then {value} end" if tests else value

    return ", ".join(f"{clean(name)} as {name}" for name in cells)
