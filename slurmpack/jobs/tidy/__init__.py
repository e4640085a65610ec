"""The tidy tables, `jobs` and `steps`.

1. `keep` sets aside the rows that bear on them: archived ones by index, messages by job id.
2. Each of `archive_tasks` joins a range of archived rows, and diverts those with messages.
3. Each of `model_tasks` puts a range of job ids through the model.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from slurmpack.columnar import arrays
from slurmpack.columnar.schemas import is_archived
from slurmpack.jobs import RECORD_TYPES
from slurmpack.jobs.names import NAMING_TYPES
from slurmpack.jobs.rows import JOB_UNSET
from slurmpack.jobs.tidy import joining, modelled
from slurmpack.jobs.tidy.archived import READ_COLUMNS
from slurmpack.jobs.tidy.columns import JOBS, STEPS
from slurmpack.jobs.tidy.spill import KEY, Chunk, Range, Spill, ranges, within
from slurmpack.jobs.tidy.values import Columns

SCHEMAS = {"jobs": JOBS, "steps": STEPS}
Task = Callable[[Spill], Iterator[tuple[str, pa.RecordBatch]]]
"""Yields tidy rows with their table's name, and adds to the spill what it leaves to the model."""

_UNREAD_ORIGINS = ["_receiver", "_step_id", "_extra", "_raw"]


def keep(table: str, rows: pa.RecordBatch, spill: Spill) -> None:
    if table in READ_COLUMNS:
        rows = rows.select([name for name in rows.schema.names if name in READ_COLUMNS[table]])
        keys = rows["job_db_inx"]
    elif table not in RECORD_TYPES or table in NAMING_TYPES or is_archived(table):
        return
    else:
        rows = modelled.without_unread_usage(rows.drop_columns(_UNREAD_ORIGINS))
        if not modelled.is_about_a_job(table):
            rows = rows.drop_columns([f.name for f in rows.schema if pa.types.is_nested(f.type)])
            keys = rows["_connection"]
        else:
            keys = (
                rows["job_id"] if "job_id" in rows.schema.names else rows["step_id"].field("job_id")
            )
    spill.add(table, rows, arrays.values_of(keys))


def archive_tasks(chunks: Sequence[Chunk]) -> list[Task]:
    archived = [chunk for chunk in chunks if chunk.table in READ_COLUMNS]
    if not archived:
        return []
    mentions = _mentions([c for c in _messages(chunks) if modelled.is_about_a_job(c.table)])
    return [
        partial(joining.joined, within(archived, keys), keys, mentions)
        for keys in ranges(archived, joining.BUDGET, 0)
    ]


def model_tasks(chunks: Sequence[Chunk], diverted: Sequence[Chunk]) -> list[Task]:
    facts = [c for c in (*_messages(chunks), *diverted) if modelled.is_about_a_job(c.table)]
    others = [chunk for chunk in chunks if not modelled.is_about_a_job(chunk.table)]
    return [
        partial(_modelled, [*others, *within(facts, keys)], keys)
        for keys in ranges(facts, modelled.BUDGET, modelled.ROW_OVERHEAD)
    ]


def _modelled(chunks: list[Chunk], keys: Range, _: Spill) -> Iterator[tuple[str, pa.RecordBatch]]:
    return modelled.modelled(chunks, keys)


def _messages(chunks: Sequence[Chunk]) -> list[Chunk]:
    return [chunk for chunk in chunks if chunk.table not in READ_COLUMNS]


def _mentions(chunks: Sequence[Chunk]) -> joining.Mentions:
    ids, indexes, owners = ([np.empty(0, kind)] for kind in (np.int64, np.uint64, np.int64))
    for chunk in chunks:
        rows = chunk.rows()
        job_ids = arrays.values_of(rows[KEY]).astype(np.int64)
        stated = Columns(rows, {"db_index": JOB_UNSET["job_db_inx"]}).numbers("db_index")
        found, firsts = np.unique(stated.compressed(), return_index=True)
        ids.append(np.unique(job_ids))
        indexes.append(found)
        owners.append(job_ids[~stated.mask][firsts])
    found, firsts = np.unique(np.concatenate(indexes), return_index=True)
    return joining.Mentions(np.unique(np.concatenate(ids)), found, np.concatenate(owners)[firsts])


def tidy_tables(records: Mapping[str, pa.Table]) -> dict[str, pa.Table]:
    """All three steps, in memory."""
    spill, diverted = Spill(), Spill()
    for name, table in records.items():
        for rows in table.to_batches():
            keep(name, rows, spill)
    made = [pair for task in archive_tasks(spill.chunks) for pair in task(diverted)]
    made += [pair for task in model_tasks(spill.chunks, diverted.chunks) for pair in task(Spill())]
    return {
        name: pa.Table.from_batches([rows for table, rows in made if table == name], schema)
        for name, schema in SCHEMAS.items()
    }
