"""`jobs.usage.usage_of` for a whole column of step completions."""

from __future__ import annotations

from itertools import repeat
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from slurmpack.columnar import arrays
from slurmpack.columnar.arrays import Numbers
from slurmpack.columnar.to_records import values_in
from slurmpack.jobs.usage import ARRAYS, AVERAGED, Usage, usage_of
from slurmpack.messages.jobacctinfo import JobacctInfo
from slurmpack.wire.declare import layout
from slurmpack.wire.releases import Release
from slurmpack.wire.sentinels import INFINITE64, NO_VAL64

_TIMES = ("user_cpu_sec", "user_cpu_usec", "sys_cpu_sec", "sys_cpu_usec")


def usages(infos: pa.Array, tasks: Numbers, release: Release) -> list[Usage | None]:
    """Those from before TRES, and those whose arrays don't match their ids, go one by one."""
    is_gathered = arrays.validity_of(infos)
    known = infos.filter(arrays.booleans(is_gathered)) if infos.null_count else infos
    if not _is_regular(known):
        return list(map(usage_of, values_in(infos, layout(JobacctInfo, release)), tasks.tolist()))
    joules = arrays.values_of(known.field("energy").field("consumed_energy"))
    columns: list[Any] = [values_in(known.field(name)) for name in _TIMES]
    columns.append(arrays.values_of(known.field("act_cpufreq")).astype(float).tolist())
    columns.append(values_in(arrays.numbers(joules, valid=joules < NO_VAL64)))
    ids, each = known.field("tres_ids"), np.ones(len(known), np.uint64)
    divisors = (*zip(ARRAYS, repeat(each)), *zip(AVERAGED, repeat(tasks[is_gathered])))
    columns += [_texts(ids, known.field(name), by.astype(np.uint64)) for name, by in divisors]
    found = zip(*columns, strict=False)
    return [next(found) if has_usage else None for has_usage in is_gathered.tolist()]


def _sizes(lists: pa.Array) -> Numbers:
    return np.diff(arrays.values_of(lists.offsets))


def _is_regular(infos: pa.Array) -> bool:
    ids = infos.field("tres_ids")
    if ids.null_count or not len(ids):
        return False
    found = (infos.field(name) for name in ARRAYS)
    return all(
        counts.null_count == len(counts)
        or (not counts.null_count and (_sizes(counts) == _sizes(ids)).all())
        for counts in found
    )


def _texts(ids: pa.Array, counts: pa.Array, divisors: Numbers) -> Any:
    """`1=4,2=800` for each row. None where there is no count, or the divisor is 0."""
    if counts.null_count:
        return repeat(None)
    rows = np.repeat(np.arange(len(ids)), _sizes(ids))
    values = arrays.values_of(counts.flatten())
    kept = np.flatnonzero((values != INFINITE64) & (divisors[rows] != 0))
    rows = rows[kept]
    halves = arrays.values_of(ids.flatten())[kept], values[kept] // divisors[rows]
    equals, comma = arrays.texts(["=", ","])
    pairs = pc.binary_join_element_wise(
        *(arrays.numbers(h).cast(pa.string()) for h in halves), equals
    )
    sizes = np.bincount(rows, minlength=len(ids))
    lists = arrays.lists(pairs, arrays.offsets_of(sizes), pa.list_(pa.string()), sizes > 0)
    return values_in(pc.binary_join(lists, comma))
