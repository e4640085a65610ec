"""The tidy tables' columns, from those of `jobs.rows`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from slurmpack.columnar import arrays
from slurmpack.columnar.schemas import METADATA
from slurmpack.jobs.tidy.named_tres import TRES_MAP, tres_by_name
from slurmpack.jobs.tidy.parts import SUSPENSIONS, Parts
from slurmpack.jobs.tidy.reading import distinct_rows
from slurmpack.jobs.tidy.tres import repeated_tres_counts, tres_counts
from slurmpack.jobs.tidy.values import Columns, Values, mapped, masked, sized, to_arrow, without
from slurmpack.messages import tres
from slurmpack.messages.states import exit_code_and_signal, job_state_name
from slurmpack.names import Names
from slurmpack.wire.releases import RELEASES
from slurmpack.wire.sentinels import NO_VAL
from slurmpack.wire.step_ids import STEP_NAMES

_TEXT, _INTEGER, _FLOAT, _INDEX = pa.string(), pa.int64(), pa.float64(), pa.uint64()
_TIME = pa.timestamp("us", "UTC")
_MIB, _MILLION = 1 << 20, 1_000_000
_YEAR_10000 = 253_402_300_800

_OUTCOME = {"state": _TEXT, "exit_code": _INTEGER, "exit_signal": _INTEGER}
_RUN = {
    "start_time": _TIME, "end_time": _TIME, "elapsed_seconds": _INTEGER,
    "suspended_seconds": _INTEGER, "time_limit_seconds": _INTEGER, "nodes": _INTEGER,
    "nodelist": _TEXT, "cpus": _INTEGER, "memory_bytes": _INTEGER, "tres_alloc": _TEXT,
}  # fmt: skip
# A new column must not share its name with one of the other table: a join would turn ambiguous.
JOBS = pa.schema(
    {
        "cluster": _TEXT, "job_id": _INTEGER, "submit_time": _TIME, "name": _TEXT,
        "array_job_id": _INTEGER, "array_task_id": _INTEGER, "het_job_id": _INTEGER,
        "het_job_offset": _INTEGER, "uid": _INTEGER, "gid": _INTEGER, "account": _TEXT,
        "assoc_id": _INTEGER, "partition": _TEXT, "qos_id": _INTEGER, "reservation_id": _INTEGER,
        "wckey": _TEXT, **_OUTCOME, "derived_exit_code": _INTEGER, "derived_exit_signal": _INTEGER,
        "killed_by_uid": _INTEGER, "priority": _INTEGER, "eligible_time": _TIME, **_RUN,
        "requested_cpus": _INTEGER, "requested_memory_per_cpu_bytes": _INTEGER,
        "requested_memory_per_node_bytes": _INTEGER, "tres_req": _TEXT, "constraints": _TEXT,
        "work_dir": _TEXT, "submit_line": _TEXT, "comment": _TEXT, "admin_comment": _TEXT,
        "db_index": _INDEX, "release": _TEXT, "user": _TEXT, "group": _TEXT, "qos": _TEXT,
        "gpus": _INTEGER, "billing": _INTEGER, "tres": TRES_MAP, "wait_seconds": _INTEGER,
        "used_cpu_seconds": _FLOAT, "peak_memory_bytes": _INTEGER, "suspensions": SUSPENSIONS,
    },
    METADATA,
)  # fmt: skip
STEPS = pa.schema(
    {
        "cluster": _TEXT, "job_id": _INTEGER, "job_submit_time": _TIME, "step": _TEXT,
        "het_component": _INTEGER, "name": _TEXT, **_OUTCOME, **_RUN, "tasks": _INTEGER,
        "cpu_seconds": _FLOAT, "user_cpu_seconds": _FLOAT, "system_cpu_seconds": _FLOAT,
        "max_rss_bytes": _INTEGER, "ave_rss_bytes": _INTEGER, "max_vmem_bytes": _INTEGER,
        "max_disk_read_bytes": _INTEGER, "ave_disk_read_bytes": _INTEGER,
        "max_disk_write_bytes": _INTEGER, "ave_disk_write_bytes": _INTEGER,
        "energy_joules": _INTEGER, "db_index": _INDEX, "release": _TEXT,
        "total_rss_bytes": _INTEGER,
    },
    METADATA,
)  # fmt: skip

_RENAMED_FOR_BOTH = {
    "cluster": "_cluster", "release": "_release", "job_id": "id_job", "db_index": "job_db_inx",
    "start_time": "time_start", "end_time": "time_end", "suspended_seconds": "time_suspended",
    "nodes": "nodes_alloc", "nodelist": "nodelist", "tres_alloc": "tres_alloc",
}  # fmt: skip
_RENAMED_FOR_JOBS = _RENAMED_FOR_BOTH | {
    "submit_time": "time_submit", "name": "job_name", "array_job_id": "id_array_job",
    "array_task_id": "id_array_task", "het_job_id": "het_job_id",
    "het_job_offset": "het_job_offset", "uid": "id_user", "gid": "id_group", "account": "account",
    "assoc_id": "id_assoc", "partition": "partition", "qos_id": "id_qos",
    "reservation_id": "id_resv", "wckey": "wckey", "killed_by_uid": "kill_requid",
    "priority": "priority", "eligible_time": "time_eligible", "requested_cpus": "cpus_req",
    "tres_req": "tres_req", "constraints": "constraints", "work_dir": "work_dir",
    "submit_line": "submit_line", "comment": "derived_es", "admin_comment": "admin_comment",
}  # fmt: skip
_RENAMED_FOR_STEPS = _RENAMED_FOR_BOTH | {
    "job_submit_time": "time_submit", "het_component": "step_het_comp", "name": "step_name",
    "tasks": "task_cnt", "energy_joules": "consumed_energy",
}  # fmt: skip
USAGE = {
    "tres_usage_in_max": {
        tres.MEM: "max_rss_bytes", tres.VMEM: "max_vmem_bytes", tres.FS_DISK: "max_disk_read_bytes"
    },
    "tres_usage_in_ave": {tres.MEM: "ave_rss_bytes", tres.FS_DISK: "ave_disk_read_bytes"},
    "tres_usage_in_tot": {tres.MEM: "total_rss_bytes"},
    "tres_usage_out_max": {tres.FS_DISK: "max_disk_write_bytes"},
    "tres_usage_out_ave": {tres.FS_DISK: "ave_disk_write_bytes"},
}  # fmt: skip
_READ_FOR_BOTH = ("state", "exit_code", "timelimit")
JOB_SOURCES = {
    *_RENAMED_FOR_JOBS.values(), *_READ_FOR_BOTH, "derived_ec", "mem_req", "mem_req_is_per_cpu"
}  # fmt: skip
STEP_SOURCES = {
    *_RENAMED_FOR_STEPS.values(), *_READ_FOR_BOTH, *USAGE,
    "id_step", "user_sec", "user_usec", "sys_sec", "sys_usec",
}  # fmt: skip
"""The columns of `jobs.rows` that are read. A step also has its job's id, index and submit time."""


def tidy_jobs(rows: Columns, parts: Parts, names: Names) -> pa.RecordBatch:
    made = _shared_columns(rows, _RENAMED_FOR_JOBS, JOBS, names)
    made |= parts.columns() | _named(made, names)
    made |= tres_by_name(made["tres_alloc"], names.tres)
    made["wait_seconds"] = sized(made["start_time"] - made["eligible_time"])
    made["derived_exit_code"], made["derived_exit_signal"] = _exit(rows.numbers("derived_ec"))
    request, is_per_cpu = sized(rows.numbers("mem_req"), _MIB), rows.numbers("mem_req_is_per_cpu")
    made["requested_memory_per_cpu_bytes"] = without(request, is_per_cpu == 0)
    made["requested_memory_per_node_bytes"] = without(request, is_per_cpu != 0)
    return _batch(made, JOBS)


def _named(made: dict[str, Any], names: Names) -> dict[str, pa.Array]:
    def looked_up(name_of: Callable[..., str | None], *keys: str) -> pa.Array:
        columns = [made[k] if k == "cluster" else to_arrow(made[k], _INTEGER) for k in keys]
        found, positions = distinct_rows(pa.RecordBatch.from_arrays(columns, keys), keys)
        return arrays.texts([name_of(*values) for values in found]).take(arrays.numbers(positions))

    return {
        "user": looked_up(names.user, "cluster", "assoc_id", "uid"),
        "group": looked_up(names.gids.get, "gid"),
        "qos": looked_up(names.qos.get, "qos_id"),
        "account": pc.coalesce(made["account"], looked_up(names.account, "cluster", "assoc_id")),
    }


def tidy_steps(rows: Columns, old_usage: Mapping[str, Values], names: Names) -> pa.RecordBatch:
    """`old_usage` has the tidy values of rows whose usage is in no TRES text."""
    made = _shared_columns(rows, _RENAMED_FOR_STEPS, STEPS, names)
    numbers = to_arrow(rows.numbers("id_step"), _INTEGER)
    made["step"] = mapped(numbers, lambda number: STEP_NAMES.get(number, str(number)), _TEXT)
    user, system = (
        sized(rows.numbers(f"{kind}_sec"), 2 * _MILLION) // 2 + sized(rows.numbers(f"{kind}_usec"))
        for kind in ("user", "sys")
    )
    for name, microseconds in {"user_": user, "system_": system, "": user + system}.items():
        made[f"{name}cpu_seconds"] = masked(microseconds.data / 1e6, microseconds.mask)
    for source, by_id in USAGE.items():
        made |= zip(by_id.values(), tres_counts(rows.texts(source), *by_id), strict=True)
    for name, values in old_usage.items():
        made[name] = masked(
            np.where(values.mask, made[name].data, values.data), values.mask & made[name].mask
        )
    return _batch(made, STEPS)


def _shared_columns(
    rows: Columns, renamed: dict[str, str], schema: pa.Schema, names: Names
) -> dict[str, Any]:
    made: dict[str, Any] = {}
    for name, source in renamed.items():
        kind = schema.field(name).type
        made[name] = values = rows.texts(source) if kind == _TEXT else rows.numbers(source)
        if kind == _TIME:
            made[name] = without(sized(values), values >= _YEAR_10000)
        elif kind == _INTEGER:
            made[name] = sized(values)
    if supplied := names.cluster(None):
        made["cluster"] = pc.coalesce(made["cluster"], arrays.repeated(supplied, _TEXT, len(rows)))
    made["state"] = mapped(to_arrow(rows.numbers("state"), _INTEGER), _state_name, _TEXT)
    made["exit_code"], made["exit_signal"] = _exit(rows.numbers("exit_code"))
    span = made["end_time"] - made["start_time"]
    made["elapsed_seconds"] = sized(span - made["suspended_seconds"])
    limit = rows.numbers("timelimit")
    made["time_limit_seconds"] = sized(without(limit, limit >= NO_VAL), 60)
    made["cpus"], memory = repeated_tres_counts(made["tres_alloc"], tres.CPU, tres.MEM)
    made["memory_bytes"] = sized(memory, _MIB)
    return made


def _state_name(state: int) -> str:
    """A requeued, resized or revoked job is stored as that flag alone."""
    return job_state_name(state & 0xFFFFFFFF, RELEASES[-1]).removeprefix("PENDING+")


def _exit(statuses: Values) -> tuple[pa.Array, pa.Array]:
    found = to_arrow(statuses, _INTEGER)

    def half(index: int) -> pa.Array:
        return mapped(found, lambda s: (exit_code_and_signal(s) or (None, None))[index], _INTEGER)

    return half(0), half(1)


def _batch(made: dict[str, Any], schema: pa.Schema) -> pa.RecordBatch:
    columns = []
    for field in schema:
        values = made[field.name]
        if field.type == _TIME:
            values = masked(values.data * _MILLION, values.mask)
        columns.append(values if isinstance(values, pa.Array) else to_arrow(values, field.type))
    return pa.RecordBatch.from_arrays(columns, schema=schema)
