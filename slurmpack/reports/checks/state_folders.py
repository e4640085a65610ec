"""What the files of one state folder must agree on: the cluster, the jobs and their scripts."""

from __future__ import annotations

import glob
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from slurmpack.messages import behaviour
from slurmpack.protocol.state import BATCH_FILES, CLUSTER_FILE, TOP_FILES, batch_folder
from slurmpack.reports.checks.findings import Finding, about
from slurmpack.reports.checks.queue_effects import Severity
from slurmpack.reports.checks.state_files import CheckedFile, Stop
from slurmpack.reports.checks.state_loaders import falls_back
from slurmpack.sources.record import Note
from slurmpack.terminal import counted
from slurmpack.wire.releases import Release

_LISTED_JOBS = 10
_NO_CLUSTER = {0, 1}
"""Slurm gives these ids to no cluster. An index from before 24.11 has the first."""
# slurmctld compares the name with ClusterName, which it has put in lower case.
_NOT_IN_A_NAME = re.compile(r"[A-Z\s]")


class Folder:
    def __init__(self, path: str) -> None:
        self.path = path
        """With its separator."""
        self.files: dict[str, CheckedFile] = {}
        self.backups: dict[str, CheckedFile | None] = {}
        """The `.old` files. One beside a sound file is not read."""
        self.too_old: dict[str, Release] = {}
        """The files that slurmpack can't read beyond their release."""
        self.batch_files: dict[str, set[int]] = {name: set() for name in BATCH_FILES}

    @property
    def is_whole(self) -> bool:
        """Whether it is a controller's folder, and not a few files copied out of one."""
        return 2 * len({*self.files, *self.backups, *self.too_old}) > len(TOP_FILES)

    @property
    def release(self) -> Release | None:
        """The one that most of its files state."""
        headers = (
            each.file.header for each in (*self.files.values(), *self.backups.values()) if each
        )
        stated = Counter(header.release for header in headers if header and header.written)
        stated.update(self.too_old.values())
        return max(stated, key=lambda release: (stated[release], release), default=None)

    @property
    def has_cluster_id(self) -> bool:
        saved = self.files.get(CLUSTER_FILE)
        return any(record.body.cluster_id for _, record in saved.kept_rows) if saved else False

    def loaded(self, type_: str, loader: Release) -> CheckedFile | None:
        """The file that slurmctld reads for a type."""
        if (own := self.files.get(type_)) and not own.is_empty:
            return own
        backup = self.backups.get(type_) if falls_back(type_, loader) else None
        return backup if backup and not backup.is_empty else None

    def findings(self, loader: Release) -> Iterator[Finding | Note]:
        """A refused trigger is also marked in its file, so call this before forecasting."""
        jobs = self.loaded("job_state", loader)
        yield from self.cluster_findings(loader, jobs)
        if jobs or (self.is_whole and "job_state" not in self.too_old):
            yield from self._trigger_findings(loader, jobs.job_ids if jobs else set())
        if jobs:
            yield from self._script_findings(loader, jobs)

    def cluster_findings(self, loader: Release, jobs: CheckedFile | None) -> Iterator[Finding]:
        saved = self.files.get(CLUSTER_FILE)
        if not saved or not saved.kept_rows:
            return
        record, lists = saved.kept_rows[0][1], self.files.get("assoc_mgr_state")
        name, cluster_id = record.body.cluster_name, record.body.cluster_id
        others = sorted(lists.cluster_names - {name}) if lists else []
        ids = jobs.cluster_ids - _NO_CLUSTER if jobs and jobs.is_sound else set()
        refusal = f"slurmctld {loader} would not start, even with -i"
        if "|" in record.body.text and loader < behaviour.SAVES_CLUSTER_ID:
            text = f"{refusal}: it takes the id after the | for part of the name"
        elif _NOT_IN_A_NAME.search(name):
            text = f"{refusal}: {name[:80]!r} has a space, line end or capital, and no name does"
        elif others:
            text = (
                f"it names the cluster {name[:80]!r}, and the associations in assoc_mgr_state "
                f"belong to {others[0][:80]!r}: with that ClusterName, {refusal}"
            )
        elif cluster_id and ids and cluster_id not in ids:
            text = (
                f"it gives the cluster the id {cluster_id}, and the saved jobs have {min(ids)}: "
                f"if slurmdbd has that id, {refusal}"
            )
        else:
            return
        yield about(record, "error", "cluster-name", text, for_release=loader)

    def _trigger_findings(self, loader: Release, job_ids: set[int]) -> Iterator[Finding]:
        triggers = self.loaded("trigger_state", loader)
        for earlier, record in triggers.kept_rows if triggers else ():
            assert triggers
            watched = record.body.orig_res_id or ""
            # From 26.05 a trigger can name its job by SLUID, which starts with an s.
            number = re.match("[0-9]{1,10}", watched)
            if watched.startswith("s") or (number and int(number[0]) in job_ids):
                continue
            stop = Stop(earlier, record.offset)
            triggers.refused = min(stop, triggers.refused or stop)
            text = (
                f"trigger {record.body.trig_id} waits for job {watched[:20]}, which is not loaded"
            )
            yield about(record, "error", "refused-row", text)

    def _script_findings(self, loader: Release, jobs: CheckedFile) -> Iterator[Finding | Note]:
        with_any = set.union(*self.batch_files.values())
        with_both = set.intersection(*self.batch_files.values())
        lacking = {job: waits for job, waits in jobs.batch_jobs.items() if job not in with_both}
        pending = sorted(job for job, waits in lacking.items() if waits)
        if not with_any and not self._should_have_scripts():
            if pending and self.is_whole:
                text = "this copy has no hash.N folders: without them, pending batch jobs fail"
                yield Note(text, self.path)
            return
        if pending:
            text = f"slurmctld {loader} would start, and fail these pending jobs"
            yield self._lacking("error", pending, text)
        if running := sorted(lacking.keys() - pending):
            yield self._lacking("warning", running, "these jobs run on, but can't be requeued")
        if jobs.is_sound and (orphans := sorted(with_any - jobs.job_ids - jobs.batch_jobs.keys())):
            text = (
                f"{counted(len(orphans), 'job')} with a script but no row, as after a cut between "
                f"two rows or a submission since the last save: slurmctld {loader} would start, "
                f"and delete the scripts of {_listed(orphans)}"
            )
            yield Finding("warning", "unsaved-job", jobs.source, None, text, {"job_ids": orphans})

    def _should_have_scripts(self) -> bool:
        """A copy that has even the backup of `part_state` was meant to be complete."""
        return "part_state" in self.backups or bool(glob.glob(f"{glob.escape(self.path)}hash.?"))

    def _lacking(self, severity: Severity, job_ids: list[int], outcome: str) -> Finding:
        name = next(name for name in BATCH_FILES if job_ids[0] not in self.batch_files[name])
        more = f", and so are files of {counted(len(job_ids) - 1, 'more job')}" * (len(job_ids) > 1)
        text = f"the file is missing{more}; {outcome}: {_listed(job_ids)}"
        path = f"{self.path}{batch_folder(job_ids[0])}/{name}"
        return Finding(severity, "missing-script", path, None, text, {"job_ids": job_ids})


def _listed(job_ids: Iterable[int]) -> str:
    words = list(map(str, job_ids))
    return ", ".join(words[:_LISTED_JOBS]) + ", ..." * (len(words) > _LISTED_JOBS)
