"""The one way to get jobs: add input, then ask."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from slurmpack.errors import MissingExtraError
from slurmpack.jobs import archived, packing, saved
from slurmpack.jobs.context import CONTEXT_TYPES, Context
from slurmpack.jobs.facts import (
    SHAPES,
    TIMED,
    JobRow,
    Snapshot,
    StepEnd,
    StepRow,
    StepStart,
    fact_of,
)
from slurmpack.jobs.inputs import exported_and_others
from slurmpack.jobs.lookup import Lookup
from slurmpack.jobs.matches import Matches
from slurmpack.jobs.rows import Job
from slurmpack.jobs.scripts import SCRIPT_TYPES, Scripts
from slurmpack.jobs.selection import Selection
from slurmpack.jobs.stores import Store
from slurmpack.jobs.stores.records import RecordStore
from slurmpack.loading import require_tables
from slurmpack.names import NAMING_FILES, Names
from slurmpack.sources.filters import Filters
from slurmpack.sources.reading import Readers
from slurmpack.sources.recognition import Recognised, recognised_inputs
from slurmpack.sources.record import Note, Options, Problem, Record
from slurmpack.sources.unwrap.files import Source

if TYPE_CHECKING:
    import pyarrow as pa

    from slurmpack.jobs.stores.columns import ColumnStore

Report = Callable[[Problem], object]
Others = tuple[Collection[str], Callable[[Record], object]]
"""Some types of record that the caller wants too, and the function that takes them."""

BYTES_BEFORE_COLUMNS = 1 << 20
"""The ordinary decoder reads this much in the time that loading the columnar one takes."""
SMALLEST_IN_COLUMNS = 1 << 15
RECORDS_BEFORE_HINT = 50_000


class JobIndex:
    """Holds any amount of input in bounded memory. It is not safe for threads."""

    def __init__(
        self,
        names: Names | None = None,
        *,
        keeps_steps: bool = True,
        keeps_scripts: bool = False,
        shown: Collection[str] | None = None,
    ) -> None:
        """Without `keeps_steps`, archived steps are dropped as they are read.

        With `shown`, an archived row's `needless_columns` may be left as None.
        """
        self._unread = set() if shown is None else archived.needless_columns(shown)
        self.names = names or Names()
        self.latest_time = 0
        """The last moment that the jobs' records tell of."""
        self._context = Context(self.names)
        self._records = RecordStore()
        self._columns: list[ColumnStore] = []
        self._scripts = Scripts() if keeps_scripts else None
        self._kept = {
            t: shape for t, shape in SHAPES.items() if keeps_steps or shape is not StepRow
        }
        self._shapes_seen: set[Any] = set()
        self._bytes_seen = 0

    @property
    def has_steps(self) -> bool:
        return not self._shapes_seen.isdisjoint((StepStart, StepEnd, StepRow))

    @property
    def has_jobs(self) -> bool:
        return not self._shapes_seen.isdisjoint((*TIMED, Snapshot, StepRow))

    def select(self, selection: Selection) -> Matches:
        selection.check(self.names)
        selection = selection.with_whole_het_jobs(self.select)
        selection = replace(selection, now=max(time.time(), self.latest_time))
        return Matches(self._lookup(), selection, self.names, self._scripts)

    def _lookup(self) -> Lookup:
        stores: list[Store] = [self._records, *self._columns]
        return Lookup(stores, self._context.flushes, self._shapes_seen, self.names)

    @property
    def has_columns(self) -> bool:
        """Whether any input is held in columns, so that `tables` is the fast way to all jobs."""
        return bool(self._columns)

    def tables(
        self, on_orphans: Callable[[int], object] = lambda _: None
    ) -> Iterator[pa.RecordBatch]:
        """The rows of the tidy `jobs` table. It needs the `tables` extra.

        The sizes of a resized job come in their order, and the rest in none. `on_orphans` is told
        of each further number of jobs that are known only by their archived steps.
        """
        from slurmpack.jobs.job_table import job_table

        return job_table(self._lookup(), self._records, self._columns, self.names, on_orphans)

    def jobs(self) -> Iterator[Job]:
        """All of them, with all their steps."""
        return (match.job for match in self.select(Selection(duplicates=True)))

    def add(self, record: Record) -> None:
        """Any record, at any time. One that says nothing about jobs is ignored."""
        type_ = record.type
        if type_ in CONTEXT_TYPES:
            self._context.learn(record)
        elif record.body is None:
            return
        elif type_ == saved.TYPE:
            saved.learn_names(self.names, record)
            if job := saved.job_of(record):
                self.add_snapshot(job, saved.saved_at(record))
        elif shape := self._kept.get(type_):
            cluster = self._context.cluster_of(record)
            self._records.add(fact_of(record, cluster, keeps_scripts=bool(self._scripts)))
            self._shapes_seen.add(shape)
            if shape in TIMED:
                self.latest_time = max(self.latest_time, int(record.event_time or 0))
        elif self._scripts and type_ in SCRIPT_TYPES:
            self._scripts.add(type_, record.body, self._context.cluster_of(record), record.release)

    def add_snapshot(self, job: Job, time: int) -> None:
        """A job and its steps as they stood at that time. Later messages are laid over them."""
        head = True, time, 0, job.origin, job.cluster, job.release
        ids = job.id_job, job.job_db_inx, job.time_submit, job.id_array_job, job.het_job_id
        self._records.add(Snapshot(*head, *ids, job.sluid, tuple(packing.packed(job))))
        self._shapes_seen.update((Snapshot, StepStart) if job.steps else (Snapshot,))
        self.latest_time = max(self.latest_time, time)

    def read(
        self,
        paths: Iterable[Source],
        options: Options,
        filters: Filters,
        report: Report,
        others: Others = ((), id),
    ) -> None:
        """Any input of `slurmpack.read`, and folders that `export` wrote."""
        self._context = self._context.for_another_reading()
        exported, paths = exported_and_others(paths, report)
        for folder in exported:
            self._read_exported(folder, filters, report, others)
        columns = None
        wanted = (saved.TYPE, *NAMING_FILES, *others[0])
        options = options._replace(state_files=options.state_files.union(wanted))
        for item in self._events(paths, options, in_columns=not filters.needs_bodies):
            if isinstance(item, Record):
                if filters.accepts(item):
                    self.add(item)
                    if item.type in others[0]:
                        others[1](item)
            elif isinstance(item, Problem):
                report(item)
            elif filters.accepts_type(item.table):
                columns = columns or self._column_store(self._context)
                self._add_rows(item.table, item.rows, self._context, columns, others)
        self.latest_time = max([self.latest_time, *(s.latest_time() for s in self._columns)])

    def _events(self, paths: list[Source], options: Options, *, in_columns: bool) -> Iterator[Any]:
        """Records and problems, and for large queues and archives batches of rows."""
        readers, missing, slow_records = Readers(options), None, 0
        for item in recognised_inputs(paths, options):
            if not isinstance(item, Recognised):
                yield item
                continue
            is_large = in_columns and self._is_large(item)
            missing = missing or (_missing_extra() if is_large else None)
            if is_large and not missing:
                from slurmpack.columnar.batches import columnar_events

                yield from columnar_events([item], options, show_secrets=bool(self._scripts))
                continue
            for event in readers.read(*item):
                yield event
                slow_records += is_large
                if is_large and slow_records == RECORDS_BEFORE_HINT:
                    yield Note(str(missing))
        yield from readers.finish()

    def _is_large(self, found: Recognised) -> bool:
        if found.kind not in ("queue", "archive"):
            return False
        enough = max(BYTES_BEFORE_COLUMNS - self._bytes_seen, SMALLEST_IN_COLUMNS)
        size = len(found.source.peek(enough))
        self._bytes_seen += size
        return size >= enough

    def _column_store(self, context: Context) -> ColumnStore:
        from slurmpack.jobs.stores.columns import ColumnStore

        store = ColumnStore(context, keeps_scripts=bool(self._scripts))
        self._columns.append(store)
        return store

    def _add_rows(
        self, table: str, rows: Any, context: Context, store: ColumnStore, others: Others
    ) -> None:
        from slurmpack.columnar.to_records import without_bytes
        from slurmpack.jobs.tidy import reading

        for record in without_bytes(table, rows) if table in _rebuildable(others) else ():
            others[1](record)
        if table in self._kept:
            unread = self._unread_in(table)
            store.add(table, rows.select([n for n in rows.schema.names if n not in unread]))
            self._shapes_seen.add(SHAPES[table])
        elif table in CONTEXT_TYPES:
            reading.learn(context, table, rows)
        elif self._scripts and table in SCRIPT_TYPES:
            for body, cluster, release in reading.bodies_in(rows, context):
                self._scripts.add(table, body, cluster, release)

    def _unread_in(self, table: str) -> Collection[str]:
        """Messages stay whole, because copies of one are known by their content."""
        return self._unread if table in (JobRow.type, StepRow.type) else ()

    def _read_exported(self, folder: str, filters: Filters, report: Report, others: Others) -> None:
        from slurmpack.jobs.stores.exported import row_groups

        context = self._context.for_another_reading()
        store = self._column_store(context)
        tables = (*CONTEXT_TYPES, *self._kept, *(SCRIPT_TYPES if self._scripts else ()))
        wanted = filter(filters.accepts_type, dict.fromkeys((*tables, *_rebuildable(others))))
        for table, group in row_groups(folder, list(wanted), self._unread_in, report):
            if table in self._kept:
                store.add_segment(table, group)
                self._shapes_seen.add(SHAPES[table])
            else:
                self._add_rows(table, group.rows(), context, store, others)


def _rebuildable(others: Others) -> list[str]:
    """Of the rows of a record table, only archived and queued ones can become records again."""
    return [
        name
        for name in others[0]
        if name.endswith("_table") or (name.startswith("DBD_") and not name.startswith("DBD_GOT"))
    ]


def _missing_extra() -> MissingExtraError | None:
    try:
        require_tables("reading this much input ten times as fast")
    except MissingExtraError as error:
        return error
    return None
