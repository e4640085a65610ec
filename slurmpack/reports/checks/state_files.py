"""Reads one state file as slurmctld would, and keeps what is needed to judge its folder."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from slurmpack.errors import DecodeError
from slurmpack.messages import behaviour
from slurmpack.reports.checks.findings import Finding, about, damage
from slurmpack.sources.record import Problem, Record
from slurmpack.sources.state.rows import StateFile
from slurmpack.sources.state.sense import why_refused, why_senseless
from slurmpack.sources.stream import Input
from slurmpack.wire.releases import Release, accepted_by

_BITS_BELOW_CLUSTER_ID = 52
_MOST_LAUNCHES = 5


class Stop(NamedTuple):
    """Where slurmctld stops reading."""

    kept: int
    offset: int


class CheckedFile:
    def __init__(self, source: Input, type_: str, named: Release | None) -> None:
        self.source, self.type = source.name, type_
        self.file = StateFile(source, type_, named)
        self.error: DecodeError | None = None
        self.refused: Stop | None = None
        """At the first whole row that slurmctld refuses."""
        self.has_nonsense = False
        self.job_ids: set[int] = set()
        self._sluids: set[int] = set()
        self.batch_jobs: dict[int, bool] = {}
        """By the id in the name of a job's folder: whether a job that needs it is still pending."""
        self.cluster_ids: set[int] = set()
        """The cluster ids within the jobs' `db_index`, from 24.11."""
        self.cluster_names: set[str] = set()
        self.kept_rows: list[tuple[int, Record]] = []
        """The cluster's name, and the triggers that wait for a job, each after its row number."""

    @property
    def is_sound(self) -> bool:
        return bool(self.file.header) and not (self.error or self.refused or self.has_nonsense)

    @property
    def is_empty(self) -> bool:
        return (
            self.error is not None and not self.error.record_offset and not self.file.unread_bytes
        )

    def read(self, for_release: Release | None) -> Iterator[Finding | Problem]:
        for event in self.file:
            if isinstance(event, Record):
                yield from self._judge(event, for_release or event.release)
            elif isinstance(event, DecodeError):
                self.error = event
                yield self._damage(event)
            else:
                yield event

    def _judge(self, record: Record, loader: Release) -> Iterator[Finding]:
        row, is_job = record.body, self.type == "job_state"
        assert self.file.header
        nonsense = why_senseless(self.type, row, self.file.header)
        refusal = nonsense and why_refused(self.type, row)
        if refusal := refusal or (self._why_loader_refuses(row, loader) if is_job else None):
            self.refused = self.refused or Stop(self.file.rows - 1, record.offset)
            yield self._about(record, "refused-job" if is_job else "refused-row", refusal)
        elif nonsense:
            self.has_nonsense = True
            yield self._about(record, "nonsense", nonsense)
        if is_job:
            self._learn_job(row)
            yield from () if nonsense else _old_step_findings(record, loader)
        elif self.type == "assoc_mgr_state":
            self.cluster_names.update(a.cluster for a in row.assoc_list or () if a.cluster)
        elif self.type == "clustername" or (self.type == "trigger_state" and _awaits_job(row)):
            self.kept_rows.append((self.file.rows - 1, record))

    def _why_loader_refuses(self, job: Any, loader: Release) -> str | None:
        if job.job_id in self.job_ids and loader >= behaviour.REFUSES_JOB_SAVED_TWICE:
            return "is saved twice"
        if job.step_id.sluid in self._sluids and loader >= behaviour.REFUSES_SLUID_SAVED_TWICE:
            return "has the SLUID of an earlier job"
        if job.batch_flag > _MOST_LAUNCHES and loader < behaviour.LOADS_ANY_BATCH_FLAG:
            return f"has batch_flag {job.batch_flag}, which must be at most {_MOST_LAUNCHES}"
        return None

    def _learn_job(self, job: Any) -> None:
        self.job_ids.add(job.job_id)
        if job.step_id.sluid:
            self._sluids.add(job.step_id.sluid)
        self.cluster_ids.add(job.db_index >> _BITS_BELOW_CLUSTER_ID)
        # Only the first component of a heterogeneous job runs a script.
        if job.batch_flag and not job.has_ended and not (job.het_job_id and job.het_job_offset):
            owner = job.array_job_id or job.job_id
            self.batch_jobs[owner] = self.batch_jobs.get(owner, False) or job.is_pending

    def _about(self, record: Record, check: str, reason: str) -> Finding:
        row = record.body
        if self.type == "job_state":
            return about(record, "error", check, f"job {row.job_id} {reason}", job_id=row.job_id)
        name = getattr(row, "name", None) or getattr(row, "trig_id", self.file.rows)
        return about(record, "error", check, f"{self.file.noun} {name!s:.80} {reason}")

    def _damage(self, error: DecodeError) -> Finding:
        file = self.file
        finding = damage(error, file.unread_bytes)
        if self.type != "job_state":
            return finding
        jobs = {"job_id": file.damaged_job_id, "last_whole_job_id": file.last_job_id}
        return finding._replace(details={**finding.details, **jobs})


def _awaits_job(trigger: Any) -> bool:
    return bool(trigger.watches_job and not trigger.is_completed)


def _old_step_findings(record: Record, loader: Release) -> Iterator[Finding]:
    """A job can outlast an upgrade, and keeps the slurmstepd that it started with."""
    job = record.body
    if job.is_pending or job.has_ended:
        return
    oldest = accepted_by(loader)[0]
    if record.release >= oldest and job.start_protocol_ver < oldest.protocol_version:
        text = (
            f"job {job.job_id} runs under a release before {oldest}, "
            f"whose slurmstepd can't talk to slurmctld {loader}: let it end first"
        )
        yield about(record, "warning", "upgrade-window", text, job_id=job.job_id)
