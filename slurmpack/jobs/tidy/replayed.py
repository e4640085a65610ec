"""Jobs that messages tell of. Their rows become facts, and `jobs.assembly` does the rest."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from operator import attrgetter

import numpy as np
import pyarrow as pa

from slurmpack.columnar import arrays
from slurmpack.columnar.from_records import column
from slurmpack.columnar.schemas import schema_of
from slurmpack.jobs import assembly, ownership
from slurmpack.jobs.context import Context
from slurmpack.jobs.facts import PARTS, SHAPES, Fact
from slurmpack.jobs.rows import Job, Step
from slurmpack.jobs.tidy import columns, reading
from slurmpack.jobs.tidy.parts import Parts
from slurmpack.jobs.tidy.spill import KEY, Chunk, Range
from slurmpack.jobs.tidy.values import Columns
from slurmpack.names import Names

BUDGET, ROW_OVERHEAD = 48 << 20, 600
_TIDY_ROWS_AT_ONCE = 8192
_READ_ARRAYS = {column.replace("_ave", "_tot") for column in columns.USAGE}


def without_unread_usage(rows: pa.RecordBatch) -> pa.RecordBatch:
    """Most of a step completion is arrays that no tidy column needs. They become null."""
    if (index := rows.schema.get_field_index("jobacct")) < 0:
        return rows
    usage = rows.column(index)
    members = [
        arrays.nulls(field.type, len(rows))
        if field.name.startswith("tres_usage_") and field.name not in _READ_ARRAYS
        else usage.field(field.name)
        for field in usage.type
    ]
    lighter = arrays.structs(members, usage.type, arrays.validity_of(usage))
    return rows.set_column(index, "jobacct", lighter)


def jobs_in(chunks: Sequence[Chunk], keys: Range, context: Context) -> Iterator[Job]:
    """The chunks' keys are job ids, also those of archived parts."""
    parts: dict[int, list[Fact]] = defaultdict(list)
    for chunk in (chunk for chunk in chunks if SHAPES[chunk.table] in PARTS):
        rows = chunk.rows(keys)
        # The key takes the place of the offset, which no archived part needs.
        keyed = rows.append_column("_offset", rows[KEY].view(pa.int64()))
        for part in reading.facts_in(SHAPES[chunk.table], keyed, context):
            parts[part.offset].append(part)
    facts = (
        fact
        for chunk in chunks
        if SHAPES[chunk.table] not in PARTS
        for fact in reading.facts_in(SHAPES[chunk.table], chunk.rows(keys), context)
    )
    for jobs in assembly.jobs_by_id(facts, context.flushes):
        own = parts.pop(jobs[0].id_job or 0, None)
        yield from ownership.with_parts(jobs, own) if own else jobs


def tidy_rows(jobs: Iterable[Job], names: Names) -> Iterator[tuple[str, pa.RecordBatch]]:
    """Yields rows of both tables at least once, though they may be none."""
    held: list[Job] = []
    count = 0
    for job in jobs:
        held.append(job)
        if (count := count + 1 + len(job.steps)) > _TIDY_ROWS_AT_ONCE:
            yield from _tidy_rows(held, names)
            held, count = [], 0
    yield from _tidy_rows(held, names)


def _tidy_rows(jobs: list[Job], names: Names) -> Iterator[tuple[str, pa.RecordBatch]]:
    known = [job for job in jobs if job.id_job is not None]
    jobs = [*known, *(job for job in jobs if job.id_job is None)]
    parts = Parts(len(known))
    steps = [step for job in jobs for step in job.steps]
    owners = np.repeat(np.arange(len(jobs)), [len(job.steps) for job in jobs]).astype(np.int64)
    of_jobs = _columns(columns.STEP_SOURCES - _OF_STEPS, jobs)
    for first in range(0, len(steps) or 1, 2 * _TIDY_ROWS_AT_ONCE):
        some = slice(first, first + 2 * _TIDY_ROWS_AT_ONCE)
        found = {name: array.take(arrays.numbers(owners[some])) for name, array in of_jobs.items()}
        found |= _columns(_OF_STEPS, steps[some])
        rows = columns.tidy_steps(Columns(pa.record_batch(found), {}), {}, names)
        parts.add_steps(rows, np.where(owners[some] < len(known), owners[some], -1))
        yield "steps", rows
    periods = [
        (n, start, end or 0) for n, job in enumerate(known) for start, end in job.suspensions
    ]
    parts.set_suspensions(*np.array(periods, np.int64).reshape(-1, 3).T)
    rows = pa.record_batch(_columns(columns.JOB_SOURCES, known))
    yield "jobs", columns.tidy_jobs(Columns(rows, {}), parts, names)


_OF_STEPS = {name for name in columns.STEP_SOURCES if hasattr(Step, name.lstrip("_"))}


@cache
def _kinds() -> dict[str, pa.DataType]:
    return {f.name: f.type for table in ("step_table", "job_table") for f in schema_of(table)}


def _columns(names: set[str], rows: Sequence[Job | Step]) -> dict[str, pa.Array]:
    return {
        name: _column(list(map(attrgetter(name.lstrip("_")), rows)), _kinds().get(name, pa.int64()))
        for name in names
    }


def _column(values: list[object], kind: pa.DataType) -> pa.Array:
    if kind != pa.string():
        return column(values, kind)
    # Most texts repeat, and each is then encoded once.
    positions = {value: position for position, value in enumerate(dict.fromkeys(values))}
    codes = np.fromiter(map(positions.__getitem__, values), np.int32, len(values))
    return column(list(positions), kind).take(arrays.numbers(codes))
