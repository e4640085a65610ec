"""All that the server knows, from its inputs and from what is added while it runs."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from slurmpack.dbd.associations import Values
from slurmpack.dbd.directory import DIRECTORY_TYPES, Directory
from slurmpack.dbd.history import HISTORY_TYPES, History
from slurmpack.dbd.records import ADDED
from slurmpack.messages.tres_texts import counts_in
from slurmpack.names import NAMING_TYPES, Names
from slurmpack.protocol.state import CLUSTER_FILE
from slurmpack.sources.filters import Filters
from slurmpack.sources.reading import events
from slurmpack.sources.record import Options, Problem, Record
from slurmpack.sources.unwrap.files import Source

if TYPE_CHECKING:
    from slurmpack.jobs import JobDatabase

CLUSTER, ASSOCIATION, QOS, WCKEY = "usage", "assoc_usage", "qos_usage", "wckey_usage"
UNITS = ("month", "day", "hour")
FIRST_TASK_ID = 60_000_001
"""Described tasks of arrays get their own ids from here on, far from any that a test chooses."""
_USAGE_TABLES = {
    f"{kind}_{unit}_table": kind for kind in (CLUSTER, ASSOCIATION, QOS, WCKEY) for unit in UNITS
}
_SAVED_LISTS = frozenset(("assoc_mgr_state", CLUSTER_FILE))
_LARGEST_COUNTED_INDEX = (1 << 32) - 1
_OWNERS = """
    select cluster, id_assoc, account, id_user, id_qos, wckey, max(id_wckey) from job_rows
    where id_job is not null group by all order by all"""
_TRES_IDS = r"""
    select distinct unnest(regexp_extract_all(tres, '(?:^|,)(\d{1,9})=', 1))::bigint
    from (select tres_alloc as tres from job_rows union select tres_req from job_rows)"""
# A controller may still hold an index that an earlier server gave to each job that has none.
_LAST_IDS = f"""
    select max(id_job), count(*) filter (job_db_inx is null)
        + coalesce(max(job_db_inx) filter (job_db_inx <= {_LARGEST_COUNTED_INDEX}), 0)
    from job_rows"""


class Database:
    def __init__(
        self,
        names: Names,
        cluster: str | None,
        keeps_scripts: bool,
        report: Callable[[Problem], object],
    ) -> None:
        self.directory, self.history = Directory(names, cluster), History()
        self.keeps_scripts, self.report = keeps_scripts, report
        self.last_job_id = self._last_db_index = 0
        self.added: list[list[Record]] = []
        """What came from no file, in the groups in which it was added."""
        self.on_add: list[Callable[[int, list[Record]], object]] = []
        self._lasting: set[int] = set()
        self._history_of_inputs: list[Record] = []
        self._jobs: JobDatabase | None = None
        self._groups_stored: int | None = 0
        """How many of the added groups `_jobs` has, or None if one of those has changed."""

    @property
    def jobs(self) -> JobDatabase:
        """Made on first use, so that a fake that nobody asks about jobs loads no DuckDB."""
        if not self._jobs:
            from slurmpack.jobs import JobDatabase

            self._jobs = JobDatabase(
                self.directory.names,
                keeps_scripts=self.keeps_scripts,
                keeps_tables=_USAGE_TABLES,
                likely_cluster=self.directory.chosen_cluster,
                live_origin=ADDED,
            )
        if self._groups_stored is None:
            self._jobs.forget_added()
        for records in self.added[self._groups_stored :]:
            for record in records:
                self._jobs.add(record)
        self._groups_stored = len(self.added)
        return self._jobs

    @property
    def now(self) -> int:
        return max(int(time.time()), self.jobs.latest_time)

    def warm_up(self) -> None:
        """Loading DuckDB takes a second, which would spoil the timing of a scripted fault."""
        if not self._jobs and any(self.added):
            self.jobs.query()

    def interrupt(self) -> None:
        """From any thread. What was added is stored anew, in case that was cut short."""
        if self._jobs:
            self._jobs.engine.interrupt()
            self._groups_stored = None

    def new_db_index(self) -> int:
        self._last_db_index += 1
        return self._last_db_index

    def read(self, paths: Sequence[Source], options: Options) -> None:
        if not paths:
            return
        others = _SAVED_LISTS | DIRECTORY_TYPES | HISTORY_TYPES, self._learn_input
        self.jobs.read(paths, options, Filters(), self.report, others)
        engine, directory = self.jobs.query(), self.directory
        for owner in engine.rows(_OWNERS):
            directory.learn_owner(*owner)
        directory.learn_tres(id_ for (id_,) in engine.rows(_TRES_IDS))
        ((last_job_id, self._last_db_index),) = engine.rows(_LAST_IDS)
        self.last_job_id = last_job_id or 0
        for table in filter(self.jobs.records.__contains__, _USAGE_TABLES):
            cells = f"_cluster, id_tres, {'id' if _USAGE_TABLES[table] == ASSOCIATION else 0}"
            query = f"select distinct {cells} from {self.jobs.records.source(table, cells)}"
            for row in engine.rows(query):
                self._learn_usage(*row)

    def read_saved_lists(self, path: str) -> None:
        """From a state folder that `--names` gives. Reading its names has reported any damage."""
        own = [each for name in _SAVED_LISTS if os.path.exists(each := os.path.join(path, name))]
        for event in events(own or [path], Options(state_files=_SAVED_LISTS)):
            if isinstance(event, Record) and event.type in _SAVED_LISTS:
                self._learn(event)

    def add(
        self, records: list[Record], *, in_place_of: int | None = None, is_lasting: bool = False
    ) -> int:
        """Returns the group's number. A lasting group outlives `forget_added`."""
        if (number := in_place_of) is None:
            number = len(self.added)
            self.added.append([])
        elif number < (self._groups_stored or 0):
            self._groups_stored = None
        self.added[number] = records
        if is_lasting:
            self._lasting.add(number)
        for record in records:
            if record.type in NAMING_TYPES:
                self.directory.names.learn(record, _cluster_in(record))
            self._learn(record)
        for callback in self.on_add:
            callback(number, records)
        return number

    def forget_added(self) -> None:
        for number, records in enumerate(self.added):
            if records and number not in self._lasting:
                self.add([], in_place_of=number)
        self.history = History()
        for record in self._history_of_inputs:
            self._learn(record)

    def events_of(self, cluster: str) -> list[Values]:
        return self._of(cluster, self.history.events())

    def reservations_of(self, cluster: str) -> list[Values]:
        return self._of(cluster, self.history.reservations())

    def _of(self, cluster: str, records: Iterable[Values]) -> list[Values]:
        own = (each for each in records if self.directory.cluster_of(each["cluster"]) == cluster)
        return [each | {"cluster": cluster} for each in own]

    def _learn_input(self, record: Record) -> None:
        self._learn(record)
        if record.type in HISTORY_TYPES:
            self._history_of_inputs.append(record)

    def _learn(self, record: Record) -> None:
        """An added job's ids are taken here, which spares each new job a query of all jobs."""
        cluster, row, directory = _cluster_in(record), record.body, self.directory
        directory.learn_cluster(cluster)
        if record.type == CLUSTER_FILE:
            directory.learn_cluster_id(record.raw)
        elif row is None:
            return
        elif record.type in DIRECTORY_TYPES:
            directory.learn(record)
        elif record.type in HISTORY_TYPES:
            self.history.learn(record, cluster)
        elif kind := _USAGE_TABLES.get(record.type):
            self._learn_usage(cluster, row.id_tres, row.id if kind == ASSOCIATION else 0)
        elif record.type == "DBD_JOB_START":
            directory.learn_owner(
                cluster, row.assoc_id, row.account, row.uid, row.qos_id, row.wckey
            )
            directory.learn_tres({*counts_in(row.tres_alloc_str), *counts_in(row.tres_req_str)})
            job_id = row.array_job_id if row.job_id >= FIRST_TASK_ID else 0
            self.last_job_id = max(self.last_job_id, job_id or row.job_id)
            if row.db_index <= _LARGEST_COUNTED_INDEX:
                self._last_db_index = max(self._last_db_index, row.db_index)

    def _learn_usage(self, cluster: str | None, id_tres: int | None, id_assoc: int | None) -> None:
        self.directory.learn_owner(cluster or None, id_assoc)
        self.directory.learn_tres(filter(None, [id_tres]))


def _cluster_in(record: Record) -> str | None:
    cluster: str | None = (record.file or {}).get("cluster")
    return cluster
