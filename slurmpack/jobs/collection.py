"""Keeps each distinct record in packed form, and builds the jobs of one id at a time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from slurmpack.jobs import assembly, rows
from slurmpack.jobs.assembly import Fact, Stamp
from slurmpack.jobs.names import NAMING_TYPES, Names
from slurmpack.jobs.parts import Claims, Index, Key, Span, decoded, key_of, span_of
from slurmpack.jobs.rows import Job
from slurmpack.sources.record import Record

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


class Model:
    def __init__(self) -> None:
        self.names = Names()
        self.latest_time = 0
        """The last moment that the jobs' records tell of."""
        self.has_steps = False
        self._by_job_id: dict[int, dict[Key, tuple[Stamp, str]]] = defaultdict(dict)
        self._parts: dict[Index, set[Key]] = defaultdict(set)
        self._archived_spans: dict[Index, list[Span]] = defaultdict(list)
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
            self._parts[cluster, body.job_db_inx or 0].add(key_of(record, cluster))
        elif type_ == "DBD_FLUSH_JOBS":
            self._flushes[cluster or _origin(record)].add(body.event_time)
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
            self._archived_spans[index].append(span_of(body, record.release))
        elif record.type.startswith("DBD_STEP"):
            job_id, self.has_steps = body.step_id.job_id, True
        else:
            job_id = body.job_id
        self.latest_time = max(self.latest_time, int(time))
        known, key = self._by_job_id[job_id], key_of(record, cluster)
        seen = (record.time is None, time, record.offset), _origin(record)
        if earlier := known.get(key):
            # The last sighting counts, and a captured one says more than a queued one.
            stamp = max(seen[0], earlier[0], key=lambda stamp: (not stamp[0], stamp))
            seen = stamp, min(seen[1], earlier[1])
        known[key] = seen

    def jobs(self) -> Iterator[Job]:
        claims = Claims(self._parts, self._archived_spans)
        for job_id in sorted(self._by_job_id):
            runs = assembly.runs_of(self._facts(job_id))
            self._grant_indexes(job_id, runs)
            for job, run in zip(assembly.jobs_of(job_id, runs, self._flushes), runs, strict=True):
                for db_index in sorted(run.db_indexes):
                    claims.give(job, (job.cluster or "", db_index))
                yield job
        yield from claims.orphans()

    def _facts(self, job_id: int) -> list[Fact]:
        known = self._by_job_id[job_id]
        named = {(type_, raw) for type_, _, cluster, raw in known if cluster}
        return [
            Fact(key[0], key[1], key[2] or None, origin, stamp, decoded(key))
            for key, (stamp, origin) in sorted(known.items(), key=lambda i: (i[1][0], i[0]))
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


def _origin(record: Record) -> str:
    return record.sender.rpartition(":")[0] if record.sender else record.source
