"""An index's jobs as the tidy `jobs` table, with no Python object for most archived ones."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice

import numpy as np
import pyarrow as pa

from slurmpack.columnar.schemas import schema_of
from slurmpack.jobs.facts import MESSAGES, PARTS, JobRow, Snapshot, StepRow, SuspendRow
from slurmpack.jobs.lookup import KEYS_AT_ONCE, Lookup
from slurmpack.jobs.scratch import using_scratch
from slurmpack.jobs.stores import Search
from slurmpack.jobs.stores.columns import ColumnStore
from slurmpack.jobs.stores.records import RecordStore
from slurmpack.jobs.tidy import joining, reading, replayed, tasks
from slurmpack.jobs.tidy.spill import Spill
from slurmpack.names import Names


def job_table(
    lookup: Lookup,
    records: RecordStore,
    columns: Sequence[ColumnStore],
    names: Names,
    on_orphans: Callable[[int], object],
) -> Iterator[pa.RecordBatch]:
    """Jobs that are nothing but archived rows in columns are joined. The rest are looked up."""
    looked_up = np.unique(np.fromiter(_ids_to_look_up(lookup, records, columns), np.int64))
    jobs = lookup.jobs(map(int, looked_up))
    jobs = lookup.with_parts(lookup.with_parts(jobs, SuspendRow), StepRow)
    made = chain(_joined(columns, looked_up, names), replayed.tidy_rows(jobs, names))
    yield from (rows for table, rows in made if table == "jobs" and len(rows))
    # The join can't count them, since it doesn't see the jobs that were added one at a time.
    if orphans := sum(1 for _ in lookup.orphans()):
        on_orphans(orphans)


def _ids_to_look_up(
    lookup: Lookup, records: RecordStore, columns: Sequence[ColumnStore]
) -> Iterator[int]:
    yield from lookup.ids_of([*MESSAGES, Snapshot], Search())
    yield from records.ids_of([JobRow], Search())
    indexes = records.archived_indexes()
    while some := list(islice(indexes, KEYS_AT_ONCE)):
        yield from (job for store in columns for _, _, job in store.holders([JobRow], some))


def _joined(columns: Sequence[ColumnStore], left_out: np.ndarray, names: Names) -> tasks.TidyRows:
    with using_scratch(), tempfile.NamedTemporaryFile(prefix="slurmpack-") as file:
        spill = Spill(file)
        for shape in JobRow, *PARTS:
            read = tasks.columns_read(shape.type, schema_of(shape.type).names)
            for rows in (rows for store in columns for rows in store.batches(shape, read)):
                tasks.keep(shape.type, rows, spill)
        file.flush()
        mentions = joining.Mentions(left_out, reading.joined([]))
        for task in tasks.joining_tasks(spill.chunks, mentions, names):
            yield from task(Spill())
