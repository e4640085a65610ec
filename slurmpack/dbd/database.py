"""All that the server knows, from its inputs and from controllers."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from slurmpack.dbd import usage
from slurmpack.dbd.associations import Values
from slurmpack.dbd.directory import DIRECTORY_TYPES, Directory
from slurmpack.dbd.history import HISTORY_TYPES, History
from slurmpack.jobs import Job, JobIndex, Selection
from slurmpack.jobs.compiled import clear_unset
from slurmpack.jobs.facts import fact_of
from slurmpack.jobs.updates import start_job
from slurmpack.names import NAMING_TYPES, Names
from slurmpack.protocol.state import CLUSTER_FILE
from slurmpack.sources.filters import Filters
from slurmpack.sources.reading import events
from slurmpack.sources.record import Note, Options, Problem, Record
from slurmpack.sources.unwrap.files import Source
from slurmpack.terminal import counted

_OTHER_TYPES = {CLUSTER_FILE} | DIRECTORY_TYPES | HISTORY_TYPES | usage.USAGE_TYPES
_SAVED_LISTS = "assoc_mgr_state"
FIRST_TASK_ID = 60_000_001
"""Described tasks of arrays get their own ids from here on, far from any that a test chooses."""
_LARGEST_COUNTED_INDEX = (1 << 32) - 1


class Database:
    def __init__(
        self, names: Names, cluster: str | None, keeps_scripts: bool, note: Callable[[Note], object]
    ) -> None:
        self._jobs = JobIndex(names, keeps_scripts=keeps_scripts)
        self.directory = Directory(names, cluster)
        self.history, self._usage = History(), usage.ArchivedUsage()
        self.keeps_scripts, self._note = keeps_scripts, note
        self.last_job_id = self._last_db_index = 0
        self.added: list[list[Record]] = []
        """What came from no file, in the groups in which it was added."""
        self.on_add: list[Callable[[int, list[Record]], object]] = []
        self._lasting: set[int] = set()
        self._groups_indexed: int | None = 0
        self._history_of_inputs: list[Record] = []
        self._sizeless: set[str] = set()

    @property
    def jobs(self) -> JobIndex:
        if self._groups_indexed is None:
            self._jobs = JobIndex(self.directory.names, keeps_scripts=self.keeps_scripts)
            self._jobs.read(*self._inputs, Filters(), lambda _: None)
        for records in self.added[self._groups_indexed :]:
            for record in records:
                self._jobs.add(record)
        self._groups_indexed = len(self.added)
        return self._jobs

    @property
    def now(self) -> int:
        return max(int(time.time()), self.jobs.latest_time)

    def new_db_index(self) -> int:
        self._last_db_index += 1
        return self._last_db_index

    def read(
        self, paths: Iterable[Source], options: Options, report: Callable[[Problem], object]
    ) -> None:
        options = options._replace(state_files=options.state_files | {_SAVED_LISTS})
        self._inputs = paths, options
        self.jobs.read(paths, options, Filters(), report, others=(_OTHER_TYPES, self._learn))
        unnumbered = 0
        for job, _, _ in self.jobs.select(Selection(duplicates=True, steps=False)):
            self._learn_job(job)
            unnumbered += not job.job_db_inx
        # The controller may still hold an index that an earlier server gave to each of those.
        self._last_db_index += unnumbered

    def read_saved_lists(self, path: str) -> None:
        """From a state folder that `--names` gives. Reading its names has reported any damage."""
        wanted = frozenset((_SAVED_LISTS, CLUSTER_FILE))
        own = [each for name in wanted if os.path.exists(each := os.path.join(path, name))]
        for event in events(own or [path], Options(state_files=wanted)):
            if isinstance(event, Record) and event.type in wanted:
                self._learn(event)

    def add(
        self, records: list[Record], *, in_place_of: int | None = None, is_lasting: bool = False
    ) -> int:
        """Returns the group's number. A lasting group outlives `forget_added`."""
        if (number := in_place_of) is None:
            number = len(self.added)
            self.added.append([])
        elif number < (self._groups_indexed or 0):
            self._groups_indexed = None
        self.added[number] = records
        if is_lasting:
            self._lasting.add(number)
        for record in records:
            if record.type in NAMING_TYPES:
                self.directory.names.learn(record, _cluster_in(record))
            if record.type in _OTHER_TYPES:
                self._learn(record, is_input=False)
            elif record.type == "DBD_JOB_START":
                self._learn_job(_as_started(record))
        for callback in self.on_add:
            callback(number, records)
        return number

    def forget_added(self) -> None:
        for number, records in enumerate(self.added):
            if records and number not in self._lasting:
                self.add([], in_place_of=number)
        self.history = History()
        for record in self._history_of_inputs:
            self._learn(record, is_input=False)

    def _learn_job(self, job: Job) -> None:
        self.directory.learn_job(job)
        self.last_job_id = max(self.last_job_id, job.id_array_job or job.id_job or 0)
        if not job.id_array_job or job.id_job < FIRST_TASK_ID:
            self.last_job_id = max(self.last_job_id, job.id_job or 0)
        if (job.job_db_inx or 0) <= _LARGEST_COUNTED_INDEX:
            self._last_db_index = max(self._last_db_index, job.job_db_inx or 0)

    def _learn(self, record: Record, *, is_input: bool = True) -> None:
        cluster, row = _cluster_in(record), record.body
        if record.type == CLUSTER_FILE:
            return self.directory.learn_cluster_id(record.raw)
        if row is None:
            return None
        self.directory.learn_cluster(cluster)
        if record.type in DIRECTORY_TYPES:
            self.directory.learn(record)
        elif record.type in HISTORY_TYPES:
            self.history.learn(record, cluster)
            self._history_of_inputs += [record] * is_input
        else:
            self._usage.learn(record, self.directory.cluster_of(cluster))
            self.directory.learn_tres(row.id_tres)
            if record.type.startswith(usage.ASSOCIATION) and row.id:
                self.directory.learn_association(cluster, row.id)

    def of_clusters(self, records: Iterable[Values]) -> list[Values]:
        """With a cluster's name where the input states none."""
        return [each | {"cluster": self.directory.cluster_of(each["cluster"])} for each in records]

    def usage(self, cluster: str, kind: str, start: int, end: int) -> list[Values]:
        """Rows like those of slurmdbd's usage tables."""
        now = self.now
        rows, gaps = self._usage.within(cluster, kind, usage.whole_hours(start, end, now))
        if not gaps:
            return rows
        selection = Selection(start=gaps[0].start, end=gaps[-1].end)
        summed = usage.usage_of_jobs(
            self.allocations(cluster, selection), gaps, now, self._ids_for(cluster, kind)
        )
        if kind != usage.CLUSTER:
            return [*rows, *summed]
        own = [e for e in self.of_clusters(self.history.events()) if e["cluster"] == cluster]
        added = list(usage.cluster_usage(summed, own, gaps, now))
        if any(row["count"] is None for row in added) and cluster not in self._sizeless:
            self._sizeless.add(cluster)
            self._note(Note(f"the input lacks the size of {cluster}: no idle time is reported"))
        return rows + added

    def allocations(self, cluster: str, selection: Selection) -> Iterator[Job]:
        for job, _, _ in self.jobs.select(replace(selection, duplicates=True, steps=False)):
            if self.directory.cluster_of(job.cluster) == cluster:
                yield job

    def _ids_for(self, cluster: str, kind: str) -> Callable[[Job], tuple[int, int]]:
        if kind != usage.WCKEY:
            return lambda job: (job.id_assoc or 0, (job.id_qos or 0) if kind == usage.QOS else 0)
        ids: dict[Any, int] = {
            (w["name"], w["user"]): w["id"] for w in self.directory.wckeys(cluster)
        }
        return lambda job: (
            ids.get((job.wckey, self.directory.user_named(cluster, job.id_user)), 0),
            0,
        )

    def note_unserved_steps(self, count: int) -> None:
        self._note(Note(f"left out {counted(count, 'step')} whose job is not in the input"))


def _as_started(start: Record) -> Job:
    job = Job(release=start.release, cluster=_cluster_in(start), id_job=start.body.job_id)
    start_job(job, fact_of(start, job.cluster, keeps_scripts=False))
    job.job_db_inx = start.body.db_index
    clear_unset(job)
    return job


def _cluster_in(record: Record) -> str | None:
    cluster: str | None = (record.file or {}).get("cluster")
    return cluster
