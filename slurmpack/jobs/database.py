"""The one way to get jobs: add input, then ask."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from slurmpack.columnar import NAMES, SNAPSHOTS, TIDY_TABLES
from slurmpack.columnar.engine import Engine, words_in
from slurmpack.columnar.exported import sorted_out
from slurmpack.columnar.record_tables import RecordTables
from slurmpack.errors import UnreadableInputError
from slurmpack.jobs import record_types as types
from slurmpack.jobs.context import SENDER_COLUMNS, Context, Reading
from slurmpack.jobs.matches import Matches
from slurmpack.jobs.relations import LAST_TIME, Builder, Columns, clocks_of
from slurmpack.jobs.scope import scope_of
from slurmpack.jobs.selection import Selection, WantedJob
from slurmpack.jobs.sql import script
from slurmpack.names import NAMING_FILES, Entry, Names
from slurmpack.names import stored as stored_names
from slurmpack.sources.filters import Filters
from slurmpack.sources.record import Options, Problem, Record
from slurmpack.sources.unwrap.files import Source

if TYPE_CHECKING:
    from slurmpack.columnar.schemas import Batch
    from slurmpack.jobs.intake import Intake

Report = Callable[[Problem], object]
Others = tuple[Collection[str], Callable[[Record], object]]
"""Some types of record that the caller wants too, and the function that takes them."""
_STEP_TYPES = ("DBD_STEP_START", "DBD_STEP_COMPLETE", "step_table")


class JobDatabase:
    """Holds any amount of input in bounded memory. It is not safe for threads."""

    def __init__(
        self,
        names: Names | None = None,
        *,
        reads: str | None = None,
        keeps_steps: bool = True,
        keeps_scripts: bool = False,
        keeps_tables: Collection[str] | None = (),
        likely_cluster: str | None = None,
        live_origin: str | None = None,
    ) -> None:
        """`reads` is the SQL that will be asked, and only the columns that it names are kept.

        `keeps_tables` are record tables to keep whole besides, or None for all. `likely_cluster`
        is that of input that states none, by default the only one that `names` mentions. For the
        jobs whose records have `live_origin` as their source, the clock keeps running.
        """
        self.names = names or Names()
        self.engine = Engine.open()
        self.engine.run(script("macros").format(last_time=LAST_TIME))
        self.records = RecordTables(self.engine)
        self.keeps_scripts = keeps_scripts
        self._columns = Columns.among(reads and words_in(reads), has_steps=keeps_steps)
        self._whole = keeps_tables
        self._tables = {*types.TABLES_READ, *(types.SCRIPT_TYPES if keeps_scripts else ())}
        self._tables -= set() if keeps_steps else {"step_table"}
        self._likely_cluster, self._live_origin = (
            likely_cluster or self.names.cluster(None),
            live_origin,
        )
        self.context = Context([Reading(self.names, self._likely_cluster)])
        self._added: Intake | None = None
        self._clocks: dict[str, int] | None = None
        self._built: object = None

    def read(
        self,
        paths: Iterable[Source],
        options: Options,
        filters: Filters,
        report: Report,
        others: Others = ((), id),
    ) -> None:
        """Any input of `slurmpack.read`, and folders that `export` wrote."""
        wanted = (
            "job_state",
            *NAMING_FILES,
            *others[0],
            *self._tables.intersection(types.SCRIPT_TYPES),
        )
        options = options._replace(state_files=options.state_files.union(wanted))
        inputs = sorted_out(paths, options, report)
        for files in inputs.exported:
            accepted = {t: path for t, path in files.items() if _is_accepted(t, filters)}
            self.open_tables(accepted, report, others)
        if not inputs.others:
            return
        from slurmpack.columnar.batches import batches
        from slurmpack.columnar.schemas import Batch
        from slurmpack.sources.recognition import recognised_inputs

        reading = self._begin(Reading(self.names, self._likely_cluster))
        found = recognised_inputs(inputs.others, options, passed_over=inputs.table_files)
        with self.engine.sharing_memory():
            for item in batches(found, options, filters, self._intake(others)):
                if isinstance(item, Batch):
                    self._store([item], reading)
                    if item.table in others[0]:
                        _hand_over(item.table, [item.rows], others[1])
                else:
                    report(item)
        self._end(reading)

    def open_tables(
        self,
        files: Mapping[str, str],
        report: Report,
        others: Others = ((), id),
        names: Sequence[Entry] = (),
    ) -> None:
        """The Parquet files of one export, by table. `names` are those that it has yet to store."""
        reading = self._begin(Reading(Names(), None))
        for table, path in files.items():
            if table not in TIDY_TABLES and (self._keeps(table) or table in others[0]):
                try:
                    self.records.add_file(table, path, reading)
                except UnreadableInputError as error:
                    report(error)
        self._restore_names(reading, [*names, *stored_names.entries_in(self.records, reading)])
        for table in filter(self.records.__contains__, files.keys() & set(others[0])):
            everything = " ".join(self.records.columns(table))
            if source := self.records.source(table, everything, reading=reading)[1:-1]:
                _hand_over(
                    table, self.engine.cursor().batches(f"from ({source}) order by _row"), others[1]
                )

    def add_batches(self, batches: Iterable[Batch], names: Sequence[Entry]) -> None:
        """The tables of one export, in memory."""
        reading = self._begin(Reading(Names(), None))
        self._store(batches, reading)
        self._restore_names(reading, names)

    def add(self, record: Record) -> None:
        """Any record, at any time. Its cluster, if known, is `file["cluster"]`."""
        self._added = self._added or self._intake(((), id))
        self._added.observe(record)
        self._store(self._added.add(record), 0)
        if self._keeps(record.type) or record.type == "job_state":
            self._clocks = self._built = None

    def forget_added(self) -> None:
        """Drops all that `add` was given, but for the names."""
        self._added = self._clocks = self._built = None
        self.records.forget(reading=0)

    @property
    def clocks(self) -> dict[str, int]:
        """By cluster, or by origin where that is not known: where unfinished jobs stop."""
        if self._clocks is None:
            if self._added:
                self._store(self._added.flush(), 0)
                self._end(0)
            self._clocks = clocks_of(self.records, self.context)
        return self._clocks

    @property
    def latest_time(self) -> int:
        """The last moment that any job's records tell of."""
        return max(self.clocks.values(), default=0)

    @property
    def has_jobs(self) -> bool:
        return bool(self.clocks) or "step_table" in self.records

    @property
    def has_steps(self) -> bool:
        """Whether the input has any step, also of a job that a selection leaves out."""
        if not self.has_jobs:
            return False
        if any(table in self.records for table in _STEP_TYPES):
            return True
        if SNAPSHOTS not in self.records:
            return False
        saved = self.records.source(SNAPSHOTS, "job_as_json")
        return bool(self.engine.rows(f"""from {saved} where '"id_step"' in job_as_json limit 1"""))

    def query(self, only: Sequence[WantedJob] = ()) -> Engine:
        """A new connection on which `job_rows` and `step_rows` are up to date.

        With `only`, they may lack the jobs that have no bearing on those.
        """
        clocks, state = self.clocks, self.names.changes
        if self._built not in ((state, ()), (state, tuple(only))):
            scope = scope_of(only, self.records) if only else None
            Builder(self.records, self.context, self._columns, scope).build(
                self.names, clocks, self._live_origin
            )
            self._built = state, tuple(only)
        return self.engine.cursor()

    def select(self, selection: Selection) -> Matches:
        selection.check(self.names)
        matches = Matches(self.query(selection.jobs), selection, self)
        if (
            selection.jobs
            and selection.steps
            and not matches.has_wanted_job
            and "step_table" in self.records
        ):
            # Any step whose job is missing could be the wanted one's, and is counted.
            return Matches(self.query(), selection, self)
        return matches

    def _keeps(self, table: str) -> bool:
        return self._whole is None or table in self._tables or table in self._whole

    def _intake(self, others: Others) -> Intake:
        from slurmpack.jobs.intake import Intake

        def is_kept(table: str) -> bool:
            """`Intake` learns names and `others` takes records as they come, with no table."""
            is_whole = self._whole is None or table in self._whole
            is_taken = table in stored_names.NAMED_ITEMS or table in others[0]
            return is_whole or (table in self._tables and not is_taken)

        def hand_over(record: Record) -> None:
            if record.type in others[0] and not is_kept(record.type):
                others[1](record)

        return Intake(self.keeps_scripts, self.names, is_kept, hand_over)

    def _begin(self, reading: Reading) -> int:
        self._clocks = self._built = None
        self.context.append(reading)
        return len(self.context) - 1

    def _store(self, batches: Iterable[Batch], reading: int) -> None:
        from slurmpack.columnar.arrays import with_members

        for table, rows, _ in batches:
            if self._keeps(table):
                if self._whole is not None and table not in self._whole:
                    rows = rows.select(self._columns.kept_of(table, tuple(rows.schema.names)))
                    if table == "DBD_STEP_COMPLETE":
                        rows = with_members(rows, "jobacct", self._columns.read_of_usage())
                self.records.add(table, rows, reading)

    def _end(self, reading: int) -> None:
        self.records.flush()
        self.context.learn_connections(self.records, reading)
        origin, sender = ", ".join(SENDER_COLUMNS), self.context.sender
        stored_names.learn(
            self.names, self.records, reading, origin, lambda *row: sender(*row).cluster
        )

    def _restore_names(self, number: int, entries: Sequence[Entry]) -> None:
        """An export's state folders are its own, since another export may have the same paths."""
        reading = self.context[number]
        stored = (entry.cluster for entry in entries if entry.kind == stored_names.LIKELY_CLUSTER)
        reading.likely_cluster = self._likely_cluster or next(stored, None)
        reading.names.restore(entry for entry in entries if entry.id is None)
        self.names.restore(entry for entry in entries if entry.id is not None)
        self._end(number)


def _is_accepted(table: str, filters: Filters) -> bool:
    standing_for = {SNAPSHOTS: "job_state", NAMES: None}.get(table, table)
    return standing_for is None or filters.accepts_type(standing_for)


def _hand_over(table: str, batches: Iterable[object], take: Callable[[Record], object]) -> None:
    """Of the rows of a record table, only archived and queued ones can become records again."""
    from slurmpack.columnar.to_records import without_bytes

    if table.endswith("_table") or (table.startswith("DBD_") and not table.startswith("DBD_GOT")):
        for rows in batches:
            for record in without_bytes(table, rows):
                take(record)
