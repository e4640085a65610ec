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
from slurmpack.names import Names
from slurmpack.sources.filters import Filters
from slurmpack.sources.reading import events
from slurmpack.sources.record import Note, Options, Problem, Record
from slurmpack.sources.unwrap.files import Source
from slurmpack.terminal import counted

_OTHER_TYPES = DIRECTORY_TYPES | HISTORY_TYPES | usage.USAGE_TYPES
_SAVED_LISTS = "assoc_mgr_state"
_LARGEST_COUNTED_INDEX = (1 << 32) - 1


class Database:
    def __init__(
        self, names: Names, cluster: str | None, keeps_scripts: bool, note: Callable[[Note], object]
    ) -> None:
        self.jobs = JobIndex(names, keeps_scripts=keeps_scripts)
        self.directory = Directory(self.jobs.names, cluster)
        self.history, self._usage = History(), usage.ArchivedUsage()
        self.keeps_scripts, self._note = keeps_scripts, note
        self.last_job_id = self.last_db_index = 0
        self.added: list[Record] = []
        """What came from no file."""
        self.on_add: list[Callable[[], object]] = []
        self._sizeless: set[str] = set()

    @property
    def now(self) -> int:
        return max(int(time.time()), self.jobs.latest_time)

    def read(
        self, paths: Iterable[Source], options: Options, report: Callable[[Problem], object]
    ) -> None:
        options = options._replace(state_files=options.state_files | {_SAVED_LISTS})
        self.jobs.read(paths, options, Filters(), report, others=(_OTHER_TYPES, self._learn))
        unnumbered = 0
        for job, _, _ in self.jobs.select(Selection(duplicates=True, steps=False)):
            self._learn_job(job)
            unnumbered += not job.job_db_inx
        # The controller may still hold an index that an earlier server gave to each of those.
        self.last_db_index += unnumbered

    def read_saved_lists(self, path: str) -> None:
        """From a state folder that `--names` gives. Reading its names has reported any damage."""
        own = os.path.join(path, _SAVED_LISTS)
        options = Options(state_files=frozenset({_SAVED_LISTS}))
        for event in events([own if os.path.exists(own) else path], options):
            if isinstance(event, Record) and event.type == _SAVED_LISTS:
                self._learn(event)

    def add(self, record: Record) -> None:
        self.jobs.add(record)
        if record.type in _OTHER_TYPES:
            self._learn(record)
        elif record.type == "DBD_JOB_START":
            self._learn_job(_as_started(record))
        self.added.append(record)
        for callback in self.on_add:
            callback()

    def _learn_job(self, job: Job) -> None:
        self.directory.learn_job(job)
        self.last_job_id = max(self.last_job_id, job.id_job or 0)
        if (job.job_db_inx or 0) <= _LARGEST_COUNTED_INDEX:
            self.last_db_index = max(self.last_db_index, job.job_db_inx or 0)

    def _learn(self, record: Record) -> None:
        cluster, row = _cluster_in(record), record.body
        if row is None:
            return
        self.directory.learn_cluster(cluster)
        if record.type in DIRECTORY_TYPES:
            self.directory.learn(record)
        elif record.type in HISTORY_TYPES:
            self.history.learn(record, cluster)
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
