"""Keeps each distinct record as its bytes, and builds the jobs of one id at a time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from slurmpack.accounting.model import archived, assembly, rows
from slurmpack.accounting.model.assembly import Fact, Stamp
from slurmpack.accounting.model.names import NAMING_TYPES, Names
from slurmpack.accounting.model.rows import Job
from slurmpack.messages.catalog import codec_for
from slurmpack.sources.record import Record
from slurmpack.wire.releases import Release

_HANDSHAKES = ("REQUEST_PERSIST_INIT", "DBD_INIT")
_JOB_PARTS = ("step_table", "suspend_table")
RECORD_TYPES = frozenset(
    (
        *assembly.SUBMIT_FIELDS,
        *_JOB_PARTS,
        *_HANDSHAKES,
        *NAMING_TYPES,
        "DBD_FLUSH_JOBS",
        "DBD_ID_RC",
    )
)
"""The types that `Model.add` makes use of."""

# A database that was made afresh uses its indexes again, so a step must also fit its job in time.
_LARGEST_CLOCK_SKEW = 86_400
_Key = tuple[str, Release, str, bytes]
"""A record's type, release, cluster (empty if unknown) and body."""
_Index = tuple[str, int]
"""A cluster, and a row of its job table."""
_Span = tuple[int, int]


class Model:
    def __init__(self) -> None:
        self.names = Names()
        self.latest_time = 0
        """The last moment that the jobs' records tell of."""
        self.has_steps = False
        self._by_job_id: dict[int, dict[_Key, tuple[Stamp, str]]] = defaultdict(dict)
        self._parts: dict[_Index, set[_Key]] = defaultdict(set)
        self._archived_spans: dict[_Index, tuple[_Span, ...]] = {}
        self._flushes: dict[str, set[int]] = defaultdict(set)
        self._granted: dict[tuple[str, int], set[int]] = defaultdict(set)
        self._clusters: dict[object, str] = {}

    def add(self, record: Record) -> None:
        type_, body = record.type, record.body
        if type_ not in RECORD_TYPES:
            return
        cluster = self._cluster_of(record)
        if type_ in NAMING_TYPES:
            self.names.learn(record, cluster or None)
        elif body is None:
            return
        elif type_ in assembly.SUBMIT_FIELDS:
            self._add_to_job(record, cluster)
        elif type_ in _JOB_PARTS:
            self.has_steps |= type_ == "step_table"
            key = type_, record.release, cluster, record.raw
            self._parts[cluster, body.job_db_inx or 0].add(key)
        elif type_ == "DBD_FLUSH_JOBS":
            self._flushes[cluster or record.source].add(body.event_time)
        elif type_ == "DBD_ID_RC":
            if cluster and body.db_index not in rows.JOB_UNSET["job_db_inx"]:
                self._granted[cluster, body.job_id].add(body.db_index)
        elif record.extra and "connection" in record.extra:
            self._clusters[record.extra["connection"]] = body.cluster_name or ""

    def _cluster_of(self, record: Record) -> str:
        if record.extra:
            return self._clusters.get(record.extra.get("connection"), "")
        return (record.file and record.file.get("cluster")) or ""

    def _add_to_job(self, record: Record, cluster: str) -> None:
        body, time = record.body, record.event_time or 0
        if record.type == "job_table":
            job_id, index = body.id_job or 0, (cluster, body.job_db_inx or 0)
            spans = self._archived_spans.get(index, ())
            if (span := _span(body)) not in spans:
                self._archived_spans[index] = (*spans, span)
        elif record.type.startswith("DBD_STEP"):
            job_id, self.has_steps = body.step_id.job_id, True
        else:
            job_id = body.job_id
        self.latest_time = max(self.latest_time, int(time))
        known, key = self._by_job_id[job_id], (record.type, record.release, cluster, record.raw)
        seen = (record.time is None, time, record.offset), record.source
        if earlier := known.get(key):
            # The last sighting counts, and a captured one says more than a queued one.
            stamp = max(seen[0], earlier[0], key=lambda stamp: (not stamp[0], stamp))
            seen = stamp, min(seen[1], earlier[1])
        known[key] = seen

    def jobs(self) -> Iterator[Job]:
        unclaimed = {index: set(keys) for index, keys in self._parts.items()}
        for job_id in sorted(self._by_job_id):
            runs = assembly.runs_of(self._facts(job_id))
            self._grant_indexes(job_id, runs)
            for job, run in zip(assembly.jobs_of(job_id, runs, self._flushes), runs, strict=True):
                for db_index in sorted(run.db_indexes) if job.cluster else ():
                    self._claim(job, (job.cluster or "", db_index), unclaimed)
                job.steps.sort(key=rows.step_order)
                yield job
        for (cluster, db_index), keys in sorted(unclaimed.items()):
            if steps := sorted(key for key in keys if key[0] == "step_table"):
                job = Job(release=steps[-1][1], cluster=cluster or None, job_db_inx=db_index)
                _attach(job, ((key, _decoded(key)) for key in steps))
                job.steps.sort(key=rows.step_order)
                yield job

    def _facts(self, job_id: int) -> list[Fact]:
        known = self._by_job_id[job_id]
        named = {(type_, raw) for type_, _, cluster, raw in known if cluster}
        return [
            Fact(key[0], key[1], key[2] or None, source, stamp, _decoded(key))
            for key, (stamp, source) in sorted(known.items(), key=lambda i: (i[1][0], i[0]))
            # A queued message adds nothing if a capture saw it delivered.
            if key[2] or (key[0], key[3]) not in named
        ]

    def _grant_indexes(self, job_id: int, runs: list[assembly.Run]) -> None:
        """Up to 24.05 a job's index may be only in slurmdbd's reply, which has no submit time."""
        for cluster in {run.cluster for run in runs if run.cluster and not run.db_indexes}:
            own = [run for run in runs if run.cluster == cluster]
            lacking = [run for run in own if not run.db_indexes]
            granted = self._granted.get((cluster, job_id), set())
            free = granted.difference(*(run.db_indexes for run in own))
            if len(lacking) == len(free) == 1:
                lacking[0].db_indexes = free

    def _claim(self, job: Job, index: _Index, unclaimed: dict[_Index, set[_Key]]) -> None:
        """Give the job the archived steps and suspensions that fit no other job better."""
        own = _span(job)
        spans = self._archived_spans.get(index, (own,))
        claimed = []
        for key in sorted(unclaimed.get(index, ())):
            row = _decoded(key)
            time = row.time_start or own[0]
            distance, submit = min((max(a - time, time - b, 0), a) for a, b in spans)
            if submit == own[0] and distance <= _LARGEST_CLOCK_SKEW:
                claimed.append((key, row))
                unclaimed[index].remove(key)
        _attach(job, claimed)


def _span(job: Any) -> _Span:
    return job.time_submit or 0, job.time_end or 1 << 62


def _decoded(key: _Key) -> Any:
    return codec_for(key[0], key[1]).decode(key[3])


def _attach(job: Job, parts: Iterable[tuple[_Key, Any]]) -> None:
    # With no job to tell them apart, steps of the same number that began apart stay apart.
    def identity(step: rows.Step) -> object:
        return step.id_step, step.step_het_comp, None if job.id_job is not None else step.time_start

    steps = {identity(step): step for step in job.steps}
    suspensions = dict(job.suspensions)
    for (type_, release, _, _), row in parts:
        if type_ == "suspend_table":
            suspensions[row.time_start or 0] = row.time_end or None
            continue
        step = archived.step_from(row, release)
        if (known := steps.setdefault(identity(step), step)) is not step:
            rows.lay_over(known, step)
    job.steps, job.suspensions = list(steps.values()), sorted(suspensions.items())
