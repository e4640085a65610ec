"""Whether slurmctld would start on each state file and folder, and what it would lose."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from functools import partial

from slurmpack.errors import TruncatedError
from slurmpack.messages.state import OLDEST_RELEASE
from slurmpack.output.units import local_time
from slurmpack.protocol import state
from slurmpack.protocol.versions import nearest_release
from slurmpack.reports.checks.findings import Finding
from slurmpack.reports.checks.state_files import CheckedFile, Stop
from slurmpack.reports.checks.state_folders import Folder
from slurmpack.reports.checks.state_loaders import (
    LOADERS,
    Forecast,
    is_for_outages,
    releases_between,
    without_file,
    without_saved_lists,
)
from slurmpack.sources.record import Note, Options, Problem
from slurmpack.sources.state import identity
from slurmpack.sources.stream import Input
from slurmpack.terminal import counted
from slurmpack.wire.releases import RELEASES, Release, accepted_by

CHECKED_FILES = frozenset(
    (*state.TYPES, *(f"{name}.old" for name in state.TOP_FILES), identity.OLDER_FILES)
)
"""For `Options.state_files`."""
_FEDERATION_LISTS = ("fed_job_list", "remote_dep_job_list")


class StateLoading:
    """Takes each state file in turn. The loader is `for_release`, or else the folder's own."""

    def __init__(self, options: Options, for_release: Release | None) -> None:
        self._options, self._for_release = options, for_release
        self._folders: dict[str, Folder] = {}
        self._lone_files: list[CheckedFile] = []

    def read(self, source: Input) -> Iterator[Finding | Problem]:
        found = identity.identify(source, self._options)
        assert found
        checked = CheckedFile(source, found.type, self._options.release)
        if source.named or not identity.is_named_so(source):
            if source.named or not (found.copy or found.is_too_old):
                self._lone_files += [checked] * (found.type in LOADERS)
                yield from checked.read(self._for_release)
            return
        path, job_id = identity.place_of(source.name)
        folder = self._folders.get(path) or self._folders.setdefault(path, Folder(path))
        if found.is_too_old:
            if not found.copy:
                version = state.stated_version(source.peek(state.SIGNATURE_BYTES))
                folder.too_old[found.type] = nearest_release(version or 0)
        elif found.copy:
            # A backup is only there to stand in for a file that is damaged or missing.
            is_needed = found.type not in folder.files or not folder.files[found.type].is_sound
            folder.backups[found.type] = checked if is_needed else None
            for _ in checked.read(self._for_release) if is_needed else ():
                pass
        else:
            if found.type in state.BATCH_FILES and job_id is not None:
                folder.batch_files[found.type].add(job_id)
            else:
                folder.files[found.type] = checked
            yield from checked.read(self._for_release)
            if checked.error and job_id is not None:
                text = f"slurmctld would start, but job {job_id} would fail, or run on what is left"
                details = {"type": found.type, "for_release": self._for_release, "kept": 0}
                details |= {"stops_at": 0, "starts": True}
                yield Finding("error", "loader", source.name, None, text, details)

    def findings(self) -> Iterator[Finding | Note]:
        """Once all input is read."""
        for checked in self._lone_files:
            header = checked.file.header
            loader = self._for_release or (header and header.release) or self._options.release
            finding = _about_file(checked, loader, None, with_remedy=True)
            if loader and checked.type == state.CLUSTER_FILE:
                alone = Folder("")
                alone.files[checked.type] = checked
                finding = finding or next(alone.cluster_findings(loader, None), None)
            if finding:
                yield finding
            elif self._for_release and header:
                yield Note(f"slurmctld {loader} can read {_contents(checked)}", checked.source)
        for folder in self._folders.values():
            yield from self._about_folder(folder)

    def _about_folder(self, folder: Folder) -> Iterator[Finding | Note]:
        loader = self._for_release or folder.release or self._options.release
        if loader:
            yield from folder.findings(loader)
        loadable, is_remedy_told = [], False
        for type_ in LOADERS:
            checked, with_remedy = folder.files.get(type_), not is_remedy_told
            found: Finding | Note | None
            if release := folder.too_old.get(type_):
                found = _outside_window(folder.path + type_, type_, release, loader, with_remedy)
            elif not checked:
                found = _about_missing(folder, type_, loader)
            elif not (found := _about_file(checked, loader, folder, with_remedy)):
                loadable += [_contents(checked)] if checked.file.header else []
            if found:
                is_remedy_told |= isinstance(found, Finding) and found.check == "upgrade-window"
                yield found
        if folder.too_old:
            text = f"only the release is checked, being too old, of {', '.join(folder.too_old)}"
            yield Note(text, folder.path or None)
        if self._for_release and loadable and not is_remedy_told:
            yield Note(f"slurmctld {loader} can read {', '.join(loadable)}", folder.path or None)


def _about_file(
    checked: CheckedFile, loader: Release | None, folder: Folder | None, with_remedy: bool
) -> Finding | None:
    type_, header = checked.type, checked.file.header
    if header and header.protocol_version and loader and header.release not in accepted_by(loader):
        return _outside_window(checked.source, type_, header.release, loader, with_remedy)
    if not (stop := _stop_in(checked)):
        return None
    if checked.is_empty and type_ != state.CLUSTER_FILE:
        forecast = _without(type_, loader, folder)
        forecast = forecast._replace(
            text=f"takes an empty file for a missing one, and {forecast.text}"
        )
    elif is_for_outages(type_):
        on_damage = partial(without_saved_lists, type_, is_damaged=True)
        forecast = on_damage(loader) if loader else _in_any_release(on_damage)
    else:
        forecast = _on_damage(checked, stop)
    return _loader_finding(checked.source, type_, "", forecast, stop, loader, folder)


def _about_missing(folder: Folder, type_: str, loader: Release | None) -> Finding | Note | None:
    has_backup, path = type_ in folder.backups, folder.path + type_
    # Only some clusters have this file. One that is there but can't be opened has been reported.
    is_usual = folder.is_whole and type_ != "priority_last_decay_ran"
    if not (is_usual or has_backup) or (os.path.lexists(path) and not os.path.isdir(path)):
        return None
    if loader and folder.too_old and loader == max(folder.too_old.values()):
        return None
    forecast = _without(type_, loader, folder)
    if not forecast.loses:
        return Note(f"there is no {type_}: {_who(loader)} {forecast.text}", folder.path or None)
    backup, lead = folder.backups.get(type_), f"there is no {type_}: "
    source = backup.source if backup else path
    finding = _loader_finding(source, type_, lead, forecast, Stop(0, 0), loader, folder)
    is_mild = forecast.starts and (LOADERS[type_].when or (loader and folder.loaded(type_, loader)))
    return finding._replace(severity="warning") if is_mild else finding


def _without(type_: str, loader: Release | None, folder: Folder | None) -> Forecast:
    """Of a file that is named alone, nothing is known of its backup."""
    if not loader:
        return _in_any_release(partial(without_file, type_))
    if not folder:
        return without_file(type_, loader)
    backup = folder.loaded(type_, loader)
    if backup and (stop := _stop_in(backup)):
        forecast = _on_damage(backup, stop)
        return forecast._replace(text=f"turns to {type_}.old, and so {forecast.text}")
    return without_file(
        type_, loader, has_backup=bool(backup), has_cluster_id=folder.has_cluster_id
    )


def _in_any_release(forecast: Callable[[Release], Forecast]) -> Forecast:
    old, new = forecast(RELEASES[0]), forecast(RELEASES[-1])
    return old if old == new else new._replace(text=f"{new.text}; an older one {old.text}")


def _stop_in(checked: CheckedFile) -> Stop | None:
    file, error = checked.file, checked.error
    if checked.refused or not error:
        return checked.refused
    # slurmctld doesn't look at what follows a lone row, or a whole list of TRES.
    if file.header and file.rows == file.header.row_count and not isinstance(error, TruncatedError):
        return None
    # The TRES are one list, which is loaded whole or not at all.
    return Stop(0 if checked.type == "last_tres" else file.rows, error.record_offset or 0)


def _on_damage(checked: CheckedFile, stop: Stop) -> Forecast:
    type_, file = checked.type, checked.file
    loader, kept = (
        LOADERS[type_],
        f"load {counted(stop.kept, file.noun)} and lose the rest for good",
    )
    field = (checked.error and checked.error.field) or ""
    if type_ == state.CLUSTER_FILE:
        # slurmctld reads up to the first NUL, and asks slurmdbd for an id that it lacks.
        if checked.error and (checked.error.raw or b"").partition(b"\0")[0].endswith(b"|"):
            return Forecast("would start, and make the file anew", True)
        return Forecast("would not start, even with -i; it makes a missing file anew", False)
    if loader.forgives_rows and file.header:
        return Forecast(f"would start, {kept}", True)
    if field.startswith(_FEDERATION_LISTS):
        return Forecast(f"would start, and lose {loader.loss}", True)
    if type_.endswith("_usage") and file.header and not isinstance(checked.error, TruncatedError):
        return Forecast("would not start, and can crash on this row even with -i", False)
    if type_ == "part_state":
        return Forecast(f"would start, but not{loader.when}, which read this file", True)
    if state.has_one_row(type_):
        kept = f"lose {loader.loss or 'nothing'}"
    return Forecast(f"would not start{loader.when}; with -i it would {kept}", False)


def _loader_finding(
    source: str,
    type_: str,
    lead: str,
    forecast: Forecast,
    stop: Stop,
    loader: Release | None,
    folder: Folder | None,
) -> Finding:
    text = f"{lead}{_who(loader)} {forecast.text}"
    if backup := folder and folder.backups.get(type_):
        text += _offer(backup)
    details = {"type": type_, "for_release": loader, "kept": stop.kept, "stops_at": stop.offset}
    details["starts"] = forecast.starts
    if forecast.without_slurmdbd:
        details["without_slurmdbd"] = forecast.without_slurmdbd
    return Finding("error", "loader", source, None, text, details)


def _outside_window(
    source: str, type_: str, release: Release, loader: Release | None, with_remedy: bool
) -> Finding | None:
    if not loader or release in accepted_by(loader):
        return None
    through = releases_between(release, loader) if release < loader else []
    text = (
        f"slurmctld {loader} reads the state of {', '.join(accepted_by(loader))}, and this is of "
        f"{release}: it would not start{LOADERS[type_].when}, or with -i would lose the file"
    )
    if with_remedy:
        ways = [f"upgrade through {', then '.join(through)}"] * bool(through)
        ways += [f"run `slurmpack state convert --to-release {loader}`"] * (
            min(release, loader) >= OLDEST_RELEASE
        )
        text += f"; {', or '.join(ways)}" * bool(ways)
    details = {"type": type_, "release": release, "for_release": loader, "kept": 0}
    return Finding("error", "upgrade-window", source, None, text, details | {"through": through})


def _who(loader: Release | None) -> str:
    return f"slurmctld {loader}" if loader else "slurmctld"


def _offer(backup: CheckedFile) -> str:
    file, name = backup.file, f"{backup.type}.old"
    rows = counted(file.rows, file.noun)
    if not backup.is_sound or not file.header:
        return f"; {name} is damaged too" + f", after {rows}" * bool(backup.error)
    when = f" as of {local_time(file.header.written)}" if file.header.written else ""
    return f"; {name} is whole" + f", with {rows}" * (not state.has_one_row(backup.type)) + when


def _contents(checked: CheckedFile) -> str:
    name, rows = identity.split_path(checked.source)[1], checked.file.rows
    return f"{name} ({counted(rows, 'job')})" if checked.type == "job_state" else name
