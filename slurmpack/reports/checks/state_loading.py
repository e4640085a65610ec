"""What slurmctld would make of each state file: whether it starts, and which jobs it keeps."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from slurmpack.errors import DecodeError, TruncatedError
from slurmpack.messages import behaviour
from slurmpack.messages.states import JOB_STATE_BASE, BaseState
from slurmpack.output.units import local_time
from slurmpack.protocol.state import TYPES
from slurmpack.reports.checks.findings import Finding, about, damage
from slurmpack.sources.record import Note, Options, Problem, Record
from slurmpack.sources.state.identity import identify, split_path
from slurmpack.sources.state.rows import StateFile
from slurmpack.sources.stream import Input
from slurmpack.terminal import counted
from slurmpack.wire.releases import Release, accepted_by

_BACKUP = "job_state.old"
CHECKED_FILES = frozenset((*TYPES, _BACKUP))
"""For `Options.state_files`."""
# slurmctld reads these two only if it can't ask slurmdbd.
_ONLY_IN_AN_OUTAGE = ("last_tres", "assoc_mgr_state")


class _Checked(NamedTuple):
    source: str
    file: StateFile
    error: DecodeError | None
    refused: tuple[int, int] | None
    """Of the first whole job that slurmctld refuses: how many come before it, and its offset."""

    @property
    def folder(self) -> str:
        return split_path(self.source)[0]


class StateLoading:
    """Takes each state file in turn. The loader is `for_release`, or else the file's own."""

    def __init__(self, options: Options, for_release: Release | None) -> None:
        self._options, self._for_release = options, for_release
        self._checked: list[_Checked] = []
        self._backups: dict[str, _Checked] = {}

    def read(self, source: Input) -> Iterator[Finding | Problem]:
        found = identify(source, self._options)
        assert found
        file, error = StateFile(source, found.type, self._options.release), None
        # A backup is only there to be offered in place of a file that is damaged.
        is_backup = bool(found.copy) and not source.named
        job_ids: set[int] = set()
        refused = None
        for event in file:
            if isinstance(event, DecodeError):
                error = event
            if is_backup:
                continue
            if isinstance(event, DecodeError):
                yield _damage(event, file)
            elif not isinstance(event, Record):
                yield event
            elif event.type == "job_state":
                job_id, loader = event.body.job_id, self._for_release or event.release
                if reason := _why_refused(event.body, job_ids, loader):
                    refused = refused or (file.rows - 1, event.offset)
                    yield about(
                        event, "error", "refused-job", f"job {job_id} {reason}", job_id=job_id
                    )
                job_ids.add(job_id)
                yield from _old_step_findings(event, loader)
        checked = _Checked(source.name, file, error, refused)
        if is_backup:
            self._backups[checked.folder] = checked
        else:
            self._checked.append(checked)

    def findings(self) -> Iterator[Finding | Note]:
        """Once all input is read."""
        loadable: dict[str, list[str]] = {}
        for checked in self._checked:
            if finding := self._window_finding(checked) or self._forecast(checked):
                yield finding
            elif checked.file.header:
                loadable.setdefault(checked.folder, []).append(_contents(checked))
        for folder, files in loadable.items() if self._for_release else ():
            yield Note(f"slurmctld {self._for_release} can read {', '.join(files)}", folder or None)
        saved = {checked.folder for checked in self._checked if checked.file.type == "job_state"}
        for folder, backup in self._backups.items():
            if folder not in saved:
                text = f"there is no job_state{_offer(backup)}"
                yield Finding("warning", "loader", backup.source, None, text)

    def _window_finding(self, checked: _Checked) -> Finding | None:
        header, loader = checked.file.header, self._for_release
        if not header or not header.written or not loader or header.release in accepted_by(loader):
            return None
        remedy = "" if header.release > loader else "; upgrade through a release in between"
        text = (
            f"slurmctld {loader} reads the state of {', '.join(accepted_by(loader))}, and this is "
            f"of {header.release}: it would not start{_when(header.type)}, or with -i would lose "
            f"all that the file holds{remedy}"
        )
        details = {"type": header.type, "release": header.release, "for_release": loader, "kept": 0}
        return Finding("error", "upgrade-window", checked.source, None, text, details)

    def _forecast(self, checked: _Checked) -> Finding | None:
        file, error = checked.file, checked.error
        # slurmctld doesn't look at what follows a whole list of TRES.
        is_ignored = file.type == "last_tres" and error and error.field == "return_code"
        if checked.refused:
            kept, stops_at = checked.refused
        elif error and (not is_ignored or isinstance(error, TruncatedError)):
            # The TRES are one list, which is loaded whole or not at all.
            kept, stops_at = 0 if file.type == "last_tres" else file.rows, error.record_offset or 0
        else:
            return None
        loader = self._for_release or (file.header and file.header.release) or self._usual_release()
        who = f"slurmctld {loader}" if loader else "slurmctld"
        if not file.header and not file.unread_bytes:
            text = f"{who} takes an empty file for a missing one"
            if file.type == "job_state":
                text += f", and {_without_job_state(loader)}"
        else:
            text = (
                f"{who} would not start{_when(file.type)}; with -i it would load "
                f"{counted(kept, file.noun)} and lose the rest for good"
            )
        if file.type == "job_state" and (backup := self._backups.get(checked.folder)):
            text += _offer(backup)
        details = {"type": file.type, "for_release": loader, "kept": kept, "stops_at": stops_at}
        return Finding("error", "loader", checked.source, None, text, details)

    def _usual_release(self) -> Release | None:
        """For a file that has lost its header: that of the others, if they agree."""
        releases = {checked.file.header.release for checked in self._checked if checked.file.header}
        return releases.pop() if len(releases) == 1 else None


def _damage(error: DecodeError, file: StateFile) -> Finding:
    finding = damage(error, file.unread_bytes)
    if file.type != "job_state":
        return finding
    jobs: dict[str, Any] = {"job_id": file.damaged_job_id, "last_whole_job_id": file.last_job_id}
    return finding._replace(details={**finding.details, **jobs})


def _why_refused(job: Any, earlier_ids: set[int], loader: Release) -> str | None:
    """slurmctld treats such a job as damage."""
    if job.job_id in earlier_ids and loader >= behaviour.REFUSES_JOB_SAVED_TWICE:
        return "is saved twice"
    if job.job_state & JOB_STATE_BASE > max(BaseState):
        return f"has the unknown state {job.job_state & JOB_STATE_BASE}"
    if job.kill_on_node_fail > 1:
        return f"has kill_on_node_fail {job.kill_on_node_fail}, which must be 0 or 1"
    return "has no partition" if job.partition is None else None


def _old_step_findings(record: Record, loader: Release) -> Iterator[Finding]:
    """A job can outlast an upgrade, and keeps the slurmstepd that it started with."""
    job, oldest = record.body, accepted_by(loader)[0]
    is_running = not (job.is_pending or job.has_ended)
    if is_running and record.release >= oldest and job.start_protocol_ver < oldest.protocol_version:
        text = (
            f"job {job.job_id} runs under a release before {oldest}, "
            f"whose slurmstepd can't talk to slurmctld {loader}: let it end first"
        )
        yield about(record, "warning", "upgrade-window", text, job_id=job.job_id)


def _when(type_: str) -> str:
    return " while slurmdbd is down" if type_ in _ONLY_IN_AN_OUTAGE else ""


def _without_job_state(loader: Release | None) -> str:
    fallback = f"loads {_BACKUP} if there is one, or else starts with no jobs"
    refusal = "does not start without -i, and then has no jobs"
    if loader is None:
        return f"up to 24.11 {fallback}; a later one {refusal}"
    return fallback if loader < behaviour.NEEDS_JOB_STATE_TO_START else refusal


def _offer(backup: _Checked) -> str:
    file = backup.file
    if backup.error or not file.header:
        return f"; {_BACKUP} is damaged too, after {counted(file.rows, 'job')}"
    written = local_time(file.header.written)
    return f"; {_BACKUP} is whole, with {counted(file.rows, 'job')} as of {written}"


def _contents(checked: _Checked) -> str:
    name, file = split_path(checked.source)[1], checked.file
    return f"{name} ({counted(file.rows, 'job')})" if file.type == "job_state" else name
