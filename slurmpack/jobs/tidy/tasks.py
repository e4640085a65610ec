"""The steps that the package's docstring lists, as tasks that can run in any process."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from slurmpack.columnar import arrays
from slurmpack.columnar.from_records import column
from slurmpack.garbage import rare_garbage_collection
from slurmpack.jobs.context import CONTEXT_TYPES, Context
from slurmpack.jobs.facts import MESSAGES, PARTS, SCRIPTS, SHAPES
from slurmpack.jobs.tidy import joining, reading, replayed
from slurmpack.jobs.tidy.archived import READ_COLUMNS
from slurmpack.jobs.tidy.columns import JOBS, STEPS
from slurmpack.jobs.tidy.spill import KEY, Chunk, Range, Spill, ranges, within
from slurmpack.names import Names

SCHEMAS = {"jobs": JOBS, "steps": STEPS}
TidyRows = Iterator[tuple[str, pa.RecordBatch]]
"""Each batch comes with its table's name."""
Task = Callable[[Spill], TidyRows]
"""It adds to the spill the rows that it diverts."""

_UNREAD = {"_receiver", "_step_id", "_extra", "_raw", *SCRIPTS}
_MESSAGE_TYPES = {shape.type for shape in MESSAGES}
_CANDIDATE_COLUMNS = {
    "job_db_inx": pa.uint64(), "_cluster": pa.string(), "_release": pa.string(),
    **dict.fromkeys(("id_job", "time_submit", "time_start", "time_end"), pa.int64()),
}  # fmt: skip


def columns_read(table: str, names: Sequence[str]) -> list[str]:
    """Those of a record table's columns that bear on the tidy tables, if any."""
    if table in READ_COLUMNS:
        return [name for name in names if name in READ_COLUMNS[table]]
    is_read = table in _MESSAGE_TYPES or table in CONTEXT_TYPES
    return [name for name in names if is_read and name not in _UNREAD]


def keep(table: str, rows: pa.RecordBatch, spill: Spill) -> None:
    if not (names := columns_read(table, rows.schema.names)):
        return
    rows = rows.select(names)
    if table in READ_COLUMNS:
        keys = reading.numbers_at(rows, "job_db_inx")
    elif table in _MESSAGE_TYPES:
        rows = replayed.without_unread_usage(rows)
        keys = reading.numbers_at(rows, reading.path_of(SHAPES[table], "job"))
    else:
        keys = np.zeros(len(rows), np.uint64)
    spill.add(table, rows, keys)


class Plan:
    """The work for some chunks that `keep` has made. `names` are those that the user supplied."""

    def __init__(self, chunks: Sequence[Chunk], names: Names | None = None) -> None:
        self._archived = [chunk for chunk in chunks if chunk.table in READ_COLUMNS]
        self._messages = [chunk for chunk in chunks if chunk.table in _MESSAGE_TYPES]
        self._context = Context(copy.deepcopy(names) if names else Names())
        others = (chunk for chunk in chunks if chunk.table in CONTEXT_TYPES)
        for chunk in sorted(others, key=lambda chunk: CONTEXT_TYPES.index(chunk.table)):
            reading.learn(self._context, chunk.table, chunk.rows())

    def archive_tasks(self) -> list[Task]:
        if not self._archived:
            return []
        mentions = joining.Mentions(self._mentioned_ids(), self._candidates())
        return joining_tasks(self._archived, mentions, self._context.names)

    def message_tasks(self, diverted: Sequence[Chunk]) -> list[Task]:
        """There is one at least, so that both tables are always made."""
        chunks = [*self._messages, *diverted]
        return [
            partial(_replay, *each, self._context) for each in _in_ranges(chunks) or [([], (0, 0))]
        ]

    def _mentioned_ids(self) -> arrays.Numbers:
        ids = (np.unique(arrays.values_of(chunk.rows()[KEY])) for chunk in self._messages)
        return np.unique(np.concatenate([np.empty(0, np.uint64), *ids])).astype(np.int64)

    def _candidates(self) -> pa.RecordBatch:
        """Only a job with a cluster can own an archived part, and only a handshake names one."""
        has_parts = any(SHAPES[chunk.table] in PARTS for chunk in self._archived)
        batches = []
        for chunks, keys in (
            _in_ranges(self._messages) if has_parts and self._context.clusters else ()
        ):
            jobs = [job for job in replayed.jobs_in(chunks, keys, self._context) if job.cluster]
            columns = {
                name: column([getattr(job, name.lstrip("_")) for job in jobs], kind)
                for name, kind in _CANDIDATE_COLUMNS.items()
            }
            batches.append(pa.record_batch(columns))
        return reading.joined(batches)


def joining_tasks(
    archived: Sequence[Chunk], mentions: joining.Mentions, names: Names
) -> list[Task]:
    return [
        partial(joining.joined_rows, within(archived, keys), keys, mentions, names)
        for keys in ranges(archived, joining.BUDGET, 0)
    ]


def _in_ranges(chunks: Sequence[Chunk]) -> list[tuple[list[Chunk], Range]]:
    found = ranges(chunks, replayed.BUDGET, replayed.ROW_OVERHEAD)
    return [(within(chunks, keys), keys) for keys in found]


def _replay(chunks: list[Chunk], keys: Range, context: Context, _: Spill) -> TidyRows:
    return replayed.tidy_rows(replayed.jobs_in(chunks, keys, context), context.names)


@rare_garbage_collection()
def tidy_tables(records: Mapping[str, pa.Table], names: Names | None = None) -> dict[str, pa.Table]:
    """In memory."""
    spill = Spill()
    for name, table in records.items():
        for rows in table.to_batches():
            keep(name, rows, spill)
    plan, diverted = Plan(spill.chunks, names), Spill()
    made = [pair for task in plan.archive_tasks() for pair in task(diverted)]
    made += [pair for task in plan.message_tasks(diverted.chunks) for pair in task(Spill())]
    return {
        name: pa.Table.from_batches([rows for table, rows in made if table == name], schema)
        for name, schema in SCHEMAS.items()
    }
