"""Writes the new folder: every state file in turn, the scripts, the queue, and other files."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from slurmpack.errors import DecodeError, SlurmpackError, UnreadableInputError
from slurmpack.messages import behaviour
from slurmpack.messages.blank import blank
from slurmpack.messages.catalog import codec_for
from slurmpack.messages.state import OLDEST_RELEASE
from slurmpack.messages.state.controller import SavedClusterName
from slurmpack.protocol import state
from slurmpack.protocol.state import CLUSTER_FILE, QUEUE_FILE, Header
from slurmpack.reports.checks.own_output import require_sound
from slurmpack.reports.checks.state_loaders import LOADERS
from slurmpack.rescue.state import scripts
from slurmpack.rescue.state.job_file import JobFile
from slurmpack.rescue.state.output import new_folder
from slurmpack.rescue.state.queue_file import write_queue
from slurmpack.rescue.state.salvage import Salvage, release_of_folder
from slurmpack.rescue.state.scanning import Row
from slurmpack.rescue.state.selection import Selection
from slurmpack.rescue.state.work import Outcome, Restored, Work
from slurmpack.sources.record import Note, Problem
from slurmpack.terminal import counted
from slurmpack.wire.releases import Release, accepted_by

_WHOLE_OR_NONE = ("last_tres", "assoc_mgr_state")
"""With a part of slurmdbd's lists, slurmctld would fail jobs. With none, it asks slurmdbd."""
_WATCHES_A_JOB, _COMPLETED_TRIGGER = 1, 2
_REPORTED_GAPS = 50


class Rescue:
    """Makes a new state folder from `source`, and gives problems to `report`.

    A `selection` filters it, and a `target` converts it. With neither, it is only repaired.
    """

    def __init__(
        self,
        source: str,
        report: Callable[[Problem], None],
        *,
        selection: Selection | None = None,
        target: Release | None = None,
        allow_loss: bool = False,
    ) -> None:
        if not os.path.isdir(source):
            what = "is a file: name the state folder" if os.path.exists(source) else "doesn't exist"
            raise UnreadableInputError(f"{source} {what}")
        if target and target < OLDEST_RELEASE:
            raise SlurmpackError(f"state files are written from {OLDEST_RELEASE} on, not {target}")
        self._source, self._on_problem, self._selection = source, report, selection
        self._target, self._allow_loss = target, allow_loss
        self._release = release_of_folder(source)
        self._scripts = scripts.script_folders(source)
        self.outcome = Outcome(target or self._release)

    def write(self, path: str) -> None:
        """If it raises, nothing has been written."""
        with new_folder(self._source, path) as self._new:
            outcome = self.outcome
            work = self._work = Work(
                self._source, self._release, self._target, self._new, outcome, self._on_problem
            )
            saved, nodes = self._salvage("job_state"), self._salvage("node_state")
            self._jobs = JobFile(work, saved, self._scripts)
            self._jobs.write(self._selection, nodes)
            self._write_file(nodes)
            self._write_file(lists := self._salvage("assoc_mgr_state"))
            self._write_cluster_name(self._salvage(CLUSTER_FILE), lists)
            for name in state.TOP_FILES:
                if name not in ("job_state", "node_state", "assoc_mgr_state", CLUSTER_FILE):
                    self._write_file(self._salvage(name))
            write_queue(work, saved, self._jobs.endings)
            others = list(self._other_files())
            if self._target and (outcome.losses or outcome.is_damaged) and not self._allow_loss:
                raise SlurmpackError(
                    "nothing was written: use --allow-loss to go on, "
                    "with the originals saved beside the output"
                )
            require_sound(self._new.staging, path)
            # Copy other files after the check, which would read an administrator's copies too.
            for name in others:
                self._new.copy(name)
            outcome.has_list = self._new.has_list

    def _salvage(self, name: str) -> Salvage:
        salvage = Salvage(self._source, name, self._release, self._scripts)
        file = salvage.file
        is_missed = salvage.rows or os.path.exists(file.path) or self._is_needed(name)
        for number, (start, end, reason) in enumerate(file.gaps if is_missed else ()):
            if not file.data:
                reason = "the file is empty" if os.path.exists(file.path) else "the file is missing"
            elif start < end:
                self._new.save_damage(name, memoryview(file.data)[start:end], start, reason)
                reason = f"left out {counted(end - start, 'byte')}: {reason}"
            if number < _REPORTED_GAPS:
                offset = start if file.data else None
                self._work.report(DecodeError(reason, source=file.path, offset=offset))
        if (more := len(file.gaps) - _REPORTED_GAPS) > 0:
            self._work.report(DecodeError(f"and {counted(more, 'more place')}", source=file.path))
        if salvage.restored:
            backup, written = salvage.backup, file.header.written
            then = backup.header.written or int(os.path.getmtime(backup.path))
            names = [str(row.key) for row in salvage.restored]
            age = written - then if written else None
            self.outcome.restored.append(Restored(backup.path, names, then, age))
            for row in salvage.restored:
                self._new.list(name, "restored", f"from {name}.old", row=row.key, written=then)
        return salvage

    def _is_needed(self, name: str) -> bool:
        """Whether to write a file even with no rows. Not in a copy of only a few files."""
        names = {each.removesuffix(".old") for each in os.listdir(self._source)}
        is_whole = 2 * len(names.intersection(state.TOP_FILES)) > len(state.TOP_FILES)
        return is_whole and bool(LOADERS[name].loss) and name not in _WHOLE_OR_NONE

    def _write_cluster_name(self, salvage: Salvage, lists: Salvage) -> None:
        """The associations say whose folder it is, should the file be garbled."""
        if not os.path.exists(salvage.file.path):
            return
        saved = salvage.rows[0].facts if salvage.rows else SavedClusterName(text="")
        clusters = [each.cluster for row in lists.rows for each in row.facts.assoc_list or ()]
        name = next(filter(None, clusters), saved.cluster_name.strip().lower())

        def text_for(release: Release) -> str:
            has_id = saved.cluster_id and release >= behaviour.SAVES_CLUSTER_ID
            return f"{name}|{saved.cluster_id}" if has_id else name

        if saved.text and saved.text != text_for(self._release):
            reason = f"{saved.text[:80]!r} is not what slurmctld saves for the cluster {name!r}"
            self._new.save_damage(CLUSTER_FILE, salvage.file.data, 0, reason)
            self._work.report(DecodeError(reason, source=salvage.file.path))
        if name and name.isprintable():
            with self._new.writing(CLUSTER_FILE, 0) as file:
                file.write(text_for(self.outcome.release).encode())

    def _write_file(self, salvage: Salvage) -> None:
        name, header, rows = salvage.type, salvage.header, salvage.rows
        if name in _WHOLE_OR_NONE and salvage.file.gaps and salvage.backup.gaps:
            for row in rows:
                self._new.save_damage(name, row.raw, row.start, "the rest of the file is lost")
            if salvage.file.data:
                text = "left out, so slurmdbd must be up when slurmctld starts"
                self._work.report(Note(text, salvage.file.path))
            return
        is_absent = not rows and (not salvage.file.data or state.has_one_row(name))
        if is_absent and not self._is_needed(name):
            return
        if name == "trigger_state":
            rows = [row for row in rows if self._keeps_trigger(header, row)]
        if is_absent and state.has_one_row(name):
            codec = codec_for(name, header.release)
            raw = codec.encode(body := blank(codec.cls, header.release))
            rows = [Row(raw, 0, len(raw), body, "")]
        translation = self._work.translation(header)
        new_header = translation.header(len(rows)) if translation else header
        if name == "node_state" and not translation:
            new_header = header.with_room_for(max((r.facts.index or 0 for r in rows), default=-1))
        with self._new.writing(name, header.written or 0) as file:
            file.write(new_header._replace(row_count=len(rows)).packed())
            for row in rows:
                raw = self._work.converted(translation, row, row.facts) if translation else row.raw
                file.write(raw)
            file.write(header.ending)

    def _keeps_trigger(self, header: Header, row: Row) -> bool:
        """slurmctld won't start with a trigger on a job that it doesn't have."""
        job_id = row.facts.orig_res_id or ""
        is_on_job = row.facts.res_type == _WATCHES_A_JOB and row.facts.state != _COMPLETED_TRIGGER
        if not is_on_job or self._jobs.has(job_id):
            return True
        reason = f"trigger {row.key} is on job {job_id}, which is gone"
        self._new.save_row(header, row.raw, "left out", reason, row=row.key)
        self._work.report(Note(f"left out: {reason}", os.path.join(self._source, header.type)))
        return False

    def _other_files(self) -> Iterator[str]:
        """The files to copy as they are. slurmctld makes its `.old` files anew."""
        own = {name + copy for name in state.TOP_FILES for copy in ("", ".old", ".new")}
        versions = [release.protocol_version for release in accepted_by(self.outcome.release)]
        for name in sorted(set(os.listdir(self._source)) - own - {QUEUE_FILE, "lost+found"}):
            path, version = Path(self._source, name), None
            if self._target and path.is_file() and name.endswith(("_state", "_state.old")):
                with path.open("rb") as file:
                    version = state.stated_version(file.read(state.SIGNATURE_BYTES))
            if version and version not in versions:
                self._new.copy_aside(name, "slurmpack can't convert it")
                self.outcome.losses[f"{name}: the whole file, which slurmpack can't convert"] += 1
            elif not scripts.HASH_FOLDER.fullmatch(name):
                yield name
