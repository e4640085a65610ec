"""SQL for a step's usage columns, from a completion's jobacctinfo or from an archived row."""

from __future__ import annotations

from collections.abc import Callable

from slurmpack.messages.old_usage import OLD_USAGE, OldUsage
from slurmpack.wire.sentinels import INFINITE, INFINITE64, NO_VAL, NO_VAL64

_TIMES = {
    "user_sec": "user_cpu_sec",
    "user_usec": "user_cpu_usec",
    "sys_sec": "sys_cpu_sec",
    "sys_usec": "sys_cpu_usec",
}
_PLACES = "max_vsize_id", "max_rss_id", "max_pages_id", "min_cpu_id"
_SAMPLED = *_TIMES.values(), "min_cpu", "tot_cpu", "max_rss", "max_vsize"
_IS_FILLER = " and ".join(
    [f"jobacct.{name}.nodeid = {NO_VAL}" for name in _PLACES]
    + [f"jobacct.{name} = 0" for name in _SAMPLED]
)
IS_IN_COMPLETION = f"(jobacct is not null and ({_IS_FILLER}) is not true)::utinyint"
"""Whether a DBD_STEP_COMPLETE has usage, as `JobacctInfo.is_absent` tells."""
_SQL_DECIMALS = 6


def from_completion(column: str) -> str:
    if column in _TIMES:
        return f"jobacct.{_TIMES[column]}"
    if column == "act_cpufreq":
        return "jobacct.act_cpufreq"
    if column == "consumed_energy":
        # Old releases kept the 32-bit sentinels after the field was widened.
        joules = "jobacct.energy.consumed_energy"
        is_unset = f"jobacct.tres_ids is null and {joules} in ({NO_VAL}, {INFINITE})"
        return f"case when not ({is_unset}) then {joules} end"
    array = f"jobacct.{column.replace('_ave', '_tot')}"
    count = "pair[2] // nullif(total_tasks, 0)" if column.endswith("_ave") else "pair[2]"
    pairs = f"""array_to_string([
        pair[1] || '=' || ({count}) for pair in list_zip(jobacct.tres_ids, {array})
        if pair[2] <> {INFINITE64}::ubigint
    ], ',')"""
    old = _before_tres(column, "jobacct.min_cpu", _in_jobacctinfo)
    return f"case when jobacct.tres_ids is null then {old} else {pairs} end"


def from_old_archive(column: str) -> str:
    """Up to 17.11, each resource has columns of its own."""
    return _before_tres(column, "min_cpu", _in_archived_row)


def _in_jobacctinfo(old: OldUsage) -> dict[str, str]:
    total, extreme = f"jobacct.tot_{old.name}", f"jobacct.{old.extreme}_{old.name}"
    return {
        "ave": f"round(nullif({total}, {NO_VAL}) / nullif(total_tasks, 0), {_SQL_DECIMALS})",
        "tot": total,
        old.extreme: f"round({extreme}::double, {_SQL_DECIMALS})",
        "nodeid": f"{extreme}_id.nodeid",
        "taskid": f"{extreme}_id.taskid",
    }


def _in_archived_row(old: OldUsage) -> dict[str, str]:
    extreme = f"{old.extreme}_{old.name}"
    places = {"nodeid": f"{extreme}_node", "taskid": f"{extreme}_task"}
    return {"ave": f"ave_{old.name}", old.extreme: extreme, **places}


def _before_tres(column: str, min_cpu: str, fields_of: Callable[[OldUsage], dict[str, str]]) -> str:
    direction, part, *place = column.removeprefix("tres_usage_").split("_")
    entries = []
    for old in OLD_USAGE:
        if old.direction == direction and part in (fields := fields_of(old)):
            count = f"try_cast(nullif({fields[part]}::double, {NO_VAL}) * {old.unit} as ubigint)"
            if place:
                is_placed = f"{count} < {NO_VAL64} and {fields['nodeid']} <> {NO_VAL}"
                count = f"case when {is_placed} then {fields[place[0]]} end"
            entries.append(f"'{old.tres_id}=' || ({count})")
    text = f"concat_ws(',', {', '.join(entries)})" if entries else "null::varchar"
    return f"case when {min_cpu} <> {NO_VAL} then {text} end"
