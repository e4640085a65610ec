"""Follows slurmctld's loader through a queue, to say what it would keep and what it would lose."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import Literal

from slurmpack.messages import behaviour
from slurmpack.protocol.queue import FRAMING_BYTES, version_in
from slurmpack.reports.checks import queue_limits as slurm
from slurmpack.reports.checks.findings import Finding, about
from slurmpack.reports.checks.job_rows import JOB_MESSAGES, has_index, job_id_of
from slurmpack.reports.checks.queue_effects import Severity
from slurmpack.sources.inference import attempt_payload
from slurmpack.sources.queue import Part
from slurmpack.sources.queue.framing import Gap, QueueFrame
from slurmpack.sources.record import Record
from slurmpack.terminal import counted
from slurmpack.wire.nodes import ByteOrder
from slurmpack.wire.releases import RELEASES, Release

_Fate = Literal["kept", "blocked", "lost"]
_STATED_NUMBER = re.compile(rb"\0\0\0.{4}([0-9]{1,10})", re.S)


class QueueLoading:
    """Takes a file's parts in order. The loader is `for_release`, or else the file's own."""

    def __init__(self, source: str, for_release: Release | None) -> None:
        self._source, self._loader = source, for_release
        self._fates: Counter[_Fate] = Counter()
        self._next_offset = 0
        self._byte_order: ByteOrder | None = None
        self._version = 0
        self._stopped_at: int | None = None
        self._blocked_at: int | None = None
        self._causes: dict[str, None] = {}
        self._written_by: Release | None = None
        self._unindexed_jobs: set[int] = set()

    def take(self, part: Part, file_release: Release | None) -> Iterator[Finding]:
        record = part.reading if isinstance(part.reading, Record) else None
        if record and not self._written_by:
            self._written_by = record.release
            self._loader = self._loader or record.release
        loader = self._loader or file_release
        fate = self._follow(part.span, record, loader)
        if record and loader:
            yield from _record_findings(record, loader)
            is_judged = slurm.needs_indexes(loader) and isinstance(record.body, JOB_MESSAGES)
            if is_judged and not has_index(record.body):
                self._unindexed_jobs.add(job_id_of(record.body))
            if not slurm.has_unknown_type(record):
                self._fates[fate] += 1

    def findings(self) -> Iterator[Finding]:
        loader, fates = self._loader, self._fates
        if loader is None or self._written_by is None:
            return
        if fates["lost"] or fates["blocked"] or self._causes:
            yield self._forecast(loader)
        elif self._written_by > loader:
            text = f"the queue is of {self._written_by}, newer than {loader}: convert it first"
            yield Finding("warning", "upgrade-window", self._source, None, text)
        elif self._written_by < loader == behaviour.READS_QUEUE_VERSION:
            fixed = behaviour.READS_QUEUE_VERSION_EXACTLY
            text = f"before {fixed}, slurmctld drops every message of an older release"
            yield Finding("warning", "upgrade-window", self._source, None, text)
        if self._unindexed_jobs:
            yield self._unindexed(loader)

    def _unindexed(self, loader: Release) -> Finding:
        jobs = sorted(self._unindexed_jobs)
        text = (
            f"the messages of {counted(len(jobs), 'job')} have no db_index, and slurmdbd from "
            f"{behaviour.NEEDS_INDEXES_EXACTLY} never ends such a job: "
            f"`spool convert --to-release {loader}` gives them one"
        )
        # A queue doesn't tell the maintenance release.
        severity: Severity = "warning" if loader == behaviour.NEEDS_INDEXES else "error"
        details = {"for_release": loader, "jobs": jobs}
        return Finding(severity, "no-index", self._source, None, text, details)

    def _follow(
        self, span: QueueFrame | Gap, record: Record | None, loader: Release | None
    ) -> _Fate:
        if self._stopped_at is not None or span.offset < self._next_offset:
            return "lost"
        self._byte_order = self._byte_order or span.byte_order
        size = span.false_size if isinstance(span, Gap) else span.size
        if span.offset > self._next_offset or not size or span.byte_order != self._byte_order:
            return self._stop(self._next_offset, "the damage")
        if loader and slurm.stops_at(size - FRAMING_BYTES, loader):
            return self._stop(span.offset, "the oversized record")
        self._next_offset += size
        payload = span.payload if isinstance(span, QueueFrame) else b""
        if span.offset == 0:
            stated = _STATED_NUMBER.match(payload)
            self._version = int(stated[1]) & 0xFFFF if stated else 0
            if record and loader != behaviour.ONLY_LOADER_IGNORING_VERSION_RECORD:
                self._causes["it takes the first message for the version record"] = None
                return "lost"
            return "kept"
        if isinstance(span, Gap):
            self._causes["it takes records that have run together for one"] = None
        if loader is None or self._version == loader.protocol_version:
            return self._queued_unread(span.offset, record, payload, loader)
        return self._repacked(record, payload, loader)

    def _stop(self, offset: int, what: str) -> _Fate:
        self._stopped_at = offset
        self._causes[f"it stops at {what} at offset {offset}"] = None
        return "lost"

    def _queued_unread(
        self, offset: int, record: Record | None, payload: bytes, loader: Release | None
    ) -> _Fate:
        is_accepted = record is not None and loader is not None and _fits(record, payload, loader)
        if not is_accepted and self._blocked_at is None:
            self._blocked_at = offset
            what = "record" if version_in(payload) is None else "second version record"
            cause = f"slurmdbd is likely to refuse the {what} at offset {offset} for ever"
            self._causes[cause] = None
        return "kept" if self._blocked_at is None else "blocked"

    def _repacked(self, record: Record | None, payload: bytes, loader: Release) -> _Fate:
        if record is None or slurm.has_unknown_type(record):
            return "lost"
        # slurmctld reads a newer version as its own release, and 14.03 does so with any version.
        reached = [r for r in RELEASES if r.protocol_version <= self._version and r <= loader]
        ignores_version = loader == behaviour.ONLY_LOADER_IGNORING_VERSION_RECORD
        read_as = loader if ignores_version else reached[-1] if reached else None
        loaded = slurm.releases_loaded_by(loader)
        if read_as is None:
            cause = "without a sound version record it drops every message"
        elif read_as not in loaded or (
            loader < behaviour.READS_QUEUE_VERSION and not ignores_version
        ):
            cause = f"it loads queues of {', '.join(loaded)}, and drops every message of this one"
        elif not _fits(record, payload, read_as):
            cause = f"it drops or misreads messages of {record.release}, taking them for {read_as}"
        else:
            return "kept"
        self._causes[cause] = None
        return "lost"

    def _forecast(self, loader: Release) -> Finding:
        kept, blocked, lost = self._fates["kept"], self._fates["blocked"], self._fates["lost"]
        held = f", hold up {blocked:,}" if blocked else ""
        text = (
            f"of {counted(kept + blocked + lost, 'whole message')}, slurmctld {loader} would "
            f"deliver {kept:,}{held} and lose {lost:,}: {'; '.join(self._causes)}"
        )
        details = {"for_release": loader, "kept": kept, "blocked": blocked, "lost": lost}
        places = {"stops_at": self._stopped_at, "blocked_at": self._blocked_at}
        return Finding("error", "loader", self._source, None, text, {**details, **places})


def _fits(record: Record, payload: bytes, release: Release) -> bool:
    if record.release == release:
        return not slurm.has_unknown_type(record)
    return record.body is not None and attempt_payload(payload, release) == record.body


def _record_findings(record: Record, loader: Release) -> Iterator[Finding]:
    size = len(record.raw) + 2
    if slurm.has_unknown_type(record):
        yield about(record, "error", "unknown-type", f"Slurm {record.release} has no such type")
    if slurm.stops_at(size, loader):
        yield about(record, "error", "record-size", slurm.oversize_reason(size, loader), size=size)
    elif slurm.may_stop_at(size, loader):
        reason = slurm.oversize_reason(size, loader)
        yield about(record, "warning", "record-size", reason, size=size)
