"""Jobs that messages tell of. Their rows become records again, and the model does the rest."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from slurmpack.columnar import arrays
from slurmpack.columnar.from_records import column
from slurmpack.columnar.schemas import schema_of
from slurmpack.columnar.to_records import records_in, without_bytes
from slurmpack.jobs import Job, Model, Step
from slurmpack.jobs.assembly import SUBMIT_FIELDS
from slurmpack.jobs.tidy import columns
from slurmpack.jobs.tidy.spill import EVERYTHING, KEY, Chunk, Range
from slurmpack.jobs.tidy.values import Columns
from slurmpack.sources.record import Record

BUDGET, ROW_OVERHEAD = 48 << 20, 600
_TIDY_ROWS_AT_ONCE = 16_384
_READ_ARRAYS = {column.replace("_ave", "_tot") for column in columns.USAGE}


def is_about_a_job(table: str) -> bool:
    return table in SUBMIT_FIELDS or table in ("step_table", "DBD_ID_RC")


def without_unread_usage(rows: pa.RecordBatch) -> pa.RecordBatch:
    """Most of a step completion is arrays that no tidy column needs. They become empty."""
    if (index := rows.schema.get_field_index("jobacct")) < 0:
        return rows
    usage, members = rows.column(index), []
    offsets = np.zeros(len(rows) + 1, np.int32)
    for field in usage.type:
        member = usage.field(field.name)
        if field.name.startswith("tres_usage_") and field.name not in _READ_ARRAYS:
            no_items = arrays.nulls(field.type.value_type, 0)
            member = arrays.lists(no_items, offsets, field.type, arrays.validity_of(member))
        members.append(member)
    lighter = arrays.structs(members, usage.type, arrays.validity_of(usage))
    return rows.set_column(index, "jobacct", lighter)


def modelled(chunks: Sequence[Chunk], keys: Range) -> Iterator[tuple[str, pa.RecordBatch]]:
    """`chunks` holds those of the range, and all that are about no job."""
    model = Model()
    facts = [chunk for chunk in chunks if is_about_a_job(chunk.table)]
    if not facts:
        return
    for record in _context([c for c in chunks if not is_about_a_job(c.table)], facts, keys):
        model.add(record)
    for chunk in facts:
        for record in records_in(chunk.table, chunk.rows(keys)):
            model.add(record)
    held: list[Job] = []
    count = 0
    for job in model.jobs():
        held.append(job)
        if (count := count + 1 + len(job.steps)) > _TIDY_ROWS_AT_ONCE:
            yield from tidy_rows(held)
            held, count = [], 0
    yield from tidy_rows(held)


def _context(others: list[Chunk], facts: list[Chunk], keys: Range) -> Iterator[Record]:
    """Cold starts, after the handshakes that name the cluster of a connection that matters."""
    flushes = [chunk for chunk in others if chunk.table == "DBD_FLUSH_JOBS"]
    if handshakes := [chunk for chunk in others if chunk.table != "DBD_FLUSH_JOBS"]:
        found = [_connections(chunk, keys) for chunk in facts]
        wanted = np.concatenate([*found, *(_connections(chunk, EVERYTHING) for chunk in flushes)])
        for chunk in handshakes:
            rows = chunk.rows()
            is_wanted = np.isin(arrays.values_of(rows[KEY]), wanted)
            yield from without_bytes(chunk.table, rows.filter(arrays.booleans(is_wanted)))
    for chunk in flushes:
        yield from without_bytes(chunk.table, chunk.rows())


def _connections(chunk: Chunk, keys: Range) -> arrays.Numbers:
    return np.unique(Columns(chunk.rows(keys), {}).numbers("_connection").compressed())


def tidy_rows(jobs: Sequence[Job]) -> Iterator[tuple[str, pa.RecordBatch]]:
    known = [job for job in jobs if job.id_job is not None]
    yield "jobs", columns.tidy_jobs(_columns(columns.JOB_SOURCES, known, known))
    owners = [job for job in jobs for _ in job.steps]
    steps = [step for job in jobs for step in job.steps]
    yield "steps", columns.tidy_steps(_columns(columns.STEP_SOURCES, steps, owners), {})


def _columns(names: set[str], rows: Sequence[Job | Step], owners: Sequence[Job]) -> Columns:
    kinds = {f.name: f.type for table in ("step_table", "job_table") for f in schema_of(table)}
    found = {}
    for name in names:
        attribute = name.lstrip("_")
        holders = rows if rows and hasattr(rows[0], attribute) else owners
        values = [getattr(holder, attribute) for holder in holders]
        found[name] = column(values, kinds.get(name, pa.int64()))
    return Columns(pa.record_batch(found), {})
