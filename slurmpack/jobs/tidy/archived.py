"""From archived rows to tidy ones: `jobs.archived`, for whole columns."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from slurmpack.columnar import arrays
from slurmpack.jobs.archived import TOTALS
from slurmpack.jobs.rules import JOB_UNSET, SET_ONLY_WITH, STEP_UNSET
from slurmpack.jobs.tidy import columns
from slurmpack.jobs.tidy.owners import PART_COLUMNS
from slurmpack.jobs.tidy.parts import Parts
from slurmpack.jobs.tidy.values import Columns, Values, mapped, masked, sized, to_arrow, without
from slurmpack.messages import tres
from slurmpack.messages.job_values import per_cpu_bit
from slurmpack.messages.old_usage import OLD_USAGE
from slurmpack.names import Names
from slurmpack.wire.releases import Release, as_release
from slurmpack.wire.sentinels import INFINITE, NO_VAL, NO_VAL64
from slurmpack.wire.step_ids import step_number_from_sql

_OLD_USAGE = {
    name: (f"{part}_{old.name}", old.unit)
    for old in OLD_USAGE
    for part in ("ave", old.extreme)
    if (name := columns.USAGE.get(f"tres_usage_{old.direction}_{part}", {}).get(old.tres_id))
}
"""For a tidy column, the one that held it up to 17.11, and that one's unit."""
READ_COLUMNS = {
    "job_table": {*columns.JOB_SOURCES, "cpus_alloc", "mod_time", "_written"},
    "suspend_table": {*PART_COLUMNS, "time_end"},
    "step_table": {
        *columns.STEP_SOURCES, *TOTALS, "cpus_alloc", "min_cpu", "_written",
        *(source for source, _ in _OLD_USAGE.values()),
    },
}  # fmt: skip


def archived_jobs(batch: pa.RecordBatch, parts: Parts, names: Names) -> pa.RecordBatch:
    rows = _normalised(Columns(batch, JOB_UNSET))
    stored = rows.numbers("mem_req")
    request = masked(stored.data.astype(np.uint64), stored.mask)
    request = without(request, (request == NO_VAL) | (request == NO_VAL64))
    bit = _by_release(rows, per_cpu_bit, pa.uint64())
    rows["mem_req"], rows["mem_req_is_per_cpu"] = request & ~bit, request & bit
    for member, group in SET_ONLY_WITH.items():
        rows[member] = without(rows.numbers(member), rows.numbers(group).mask)
    return columns.tidy_jobs(rows, parts, names)


def archived_steps(batch: pa.RecordBatch, names: Names) -> pa.RecordBatch:
    """They have `step_numbers` in `_step`, and their job's id and submit time."""
    rows, as_stored = _normalised(Columns(batch, STEP_UNSET)), Columns(batch, {})
    rows["id_step"] = rows.numbers("_step")
    old_usage: dict[str, Values] = {}
    is_gathered = arrays.validity_of(rows.texts("tres_usage_in_max")).copy()
    if "min_cpu" in rows:
        is_unsampled = rows.numbers("min_cpu") == NO_VAL
        for name, (source, unit) in _OLD_USAGE.items():
            values = without(rows.numbers(source), is_unsampled)
            old_usage[name] = sized(without(values, values == NO_VAL), unit)
            is_gathered |= ~old_usage[name].mask
    for name in TOTALS:
        is_gathered |= as_stored.numbers(name).filled(0) != 0
    for name in TOTALS:
        rows[name] = without(rows.numbers(name), ~is_gathered)
    return columns.tidy_steps(rows, old_usage, names)


def step_numbers(batch: pa.RecordBatch) -> arrays.Numbers:
    """Today's, for the signed `id_step`."""
    rows = Columns(batch, {})
    stored = rows.numbers("id_step").filled(NO_VAL) & INFINITE
    numbers = stored.copy()
    for old in (NO_VAL, INFINITE):
        if (is_old := stored == old).any():
            todays = _by_release(rows, partial(step_number_from_sql, old), pa.int64())
            numbers[is_old] = todays[is_old]
    return numbers


def _by_release(rows: Columns, rule: Callable[[Release], int], kind: pa.DataType) -> arrays.Numbers:
    return arrays.values_of(mapped(rows.texts("_release"), lambda r: rule(as_release(r)), kind))


def _normalised(rows: Columns) -> Columns:
    status = rows.numbers("exit_code")
    rows["exit_code"] = masked(status.data & INFINITE, status.mask)
    if "cpus_alloc" in rows:
        cpus = to_arrow(rows.numbers("cpus_alloc"), pa.int64())
        spelled = mapped(cpus, lambda count: f"{tres.CPU}={count}" if count else None, pa.string())
        rows["tres_alloc"] = pc.coalesce(spelled, rows.texts("tres_alloc"))
    suspended, start = sized(rows.numbers("time_suspended")), rows.numbers("time_start")
    rows["time_suspended"] = without(suspended, suspended >= start)
    return rows
