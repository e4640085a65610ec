"""Writes the new folder: every state file in turn, the scripts, the queue, and other files."""

from __future__ import annotations

import os
import re
import shutil
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from slurmpack.errors import DecodeError, SlurmpackError, UnreadableInputError
from slurmpack.messages import behaviour
from slurmpack.messages.blank import blank
from slurmpack.messages.catalog import codec_for
from slurmpack.messages.state import OLDEST_RELEASE
from slurmpack.messages.state.controller import SavedClusterName
from slurmpack.protocol import queue, state
from slurmpack.protocol.state import CLUSTER_FILE, QUEUE_FILE, Header
from slurmpack.reports.checks.own_output import require_sound
from slurmpack.reports.checks.state_loaders import LOADERS
from slurmpack.rescue.queues import edits
from slurmpack.rescue.queues.output import side_files
from slurmpack.rescue.queues.rewriting import rewrite
from slurmpack.rescue.state import jobs, scripts
from slurmpack.rescue.state.output import new_folder
from slurmpack.rescue.state.salvage import Salvage, release_of_folder
from slurmpack.rescue.state.scanning import Row
from slurmpack.rescue.state.selection import Selection
from slurmpack.rescue.state.translation import Translation
from slurmpack.sources.record import Note, Problem
from slurmpack.terminal import counted
from slurmpack.wire.releases import Release, accepted_by

_WHOLE_OR_NONE = ("last_tres", "assoc_mgr_state")
"""With a part of slurmdbd's lists, slurmctld would fail jobs. With none, it asks slurmdbd."""
_WATCHES_A_JOB, _COMPLETED_TRIGGER = 1, 2
_REPORTED_GAPS = 50
_BASE_32 = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"


@dataclass
class Outcome:
    """What was done, for the user."""

    release: Release
    jobs: int = 0
    left_out: dict[str, list[int]] = field(default_factory=dict)
    """The ids of whole jobs, by the reason."""
    lost: list[int] = field(default_factory=list)
    """The jobs of which only a script is left."""
    held: dict[int, str] = field(default_factory=dict)
    restored: list[Restored] = field(default_factory=list)
    losses: Counter[str] = field(default_factory=Counter)
    """Those of a conversion, which need the user's consent."""
    is_damaged: bool = False
    has_list: bool = False


@dataclass
class Restored:
    """The rows that one `.old` file supplied."""

    path: str
    names: list[str]
    written: int
    seconds_older: int | None


class Rescue:
    """Without a `selection` or a `target`, it is a repair. Problems go to `report`."""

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
        self._source, self._reported, self._selection = source, report, selection
        self._target, self._allow_loss = target, allow_loss
        self._release = release_of_folder(source)
        self._scripts = scripts.script_folders(source)
        self._job_ids: set[int] = set()
        self._sluids: set[int | None] = set()
        self._endings: list[bytes] = []
        self.outcome = Outcome(target or self._release)

    def write(self, path: str) -> None:
        """If it raises, nothing has been written."""
        with new_folder(self._source, path) as self._new:
            nodes = self._salvage("node_state")
            self._write_jobs(self._salvage("job_state"), nodes)
            self._write_file(nodes)
            self._write_file(lists := self._salvage("assoc_mgr_state"))
            self._write_cluster_name(self._salvage(CLUSTER_FILE), lists)
            for name in state.TOP_FILES:
                if name not in ("job_state", "node_state", "assoc_mgr_state", CLUSTER_FILE):
                    self._write_file(self._salvage(name))
            self._write_queue()
            others = list(self._other_files())
            outcome = self.outcome
            if self._target and (outcome.losses or outcome.is_damaged) and not self._allow_loss:
                raise SlurmpackError(
                    "nothing was written: use --allow-loss to go on, "
                    "with the originals saved beside the output"
                )
            require_sound(self._new.staging, path)
            # These come after the check, which would read an administrator's copies too.
            for name in others:
                self._new.copy(name)
            outcome.has_list = self._new.has_list

    def _report(self, problem: Problem) -> None:
        self.outcome.is_damaged |= isinstance(problem, DecodeError)
        self._reported(problem)

    def _salvage(self, name: str) -> Salvage:
        salvage = Salvage(self._source, name, self._release, self._scripts)
        file = salvage.file
        is_missed = salvage.rows or os.path.exists(file.path) or self._is_needed(name)
        for number, (start, end, reason) in enumerate(file.gaps if is_missed else ()):
            if not file.data:
                reason = "the file is empty" if os.path.exists(file.path) else "the file is missing"
            elif start < end:
                self._new.save_damage(name, file.data[start:end], start, reason)
                reason = f"left out {counted(end - start, 'byte')}: {reason}"
            if number < _REPORTED_GAPS:
                offset = start if file.data else None
                self._report(DecodeError(reason, source=file.path, offset=offset))
        if (more := len(file.gaps) - _REPORTED_GAPS) > 0:
            self._report(DecodeError(f"and {counted(more, 'more place')}", source=file.path))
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
            self._report(DecodeError(reason, source=salvage.file.path))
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
                self._report(Note(text, salvage.file.path))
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
        translation = self._translation(header)
        new_header = translation.header(len(rows)) if translation else header
        if name == "node_state" and not translation:
            new_header = header.with_room_for(max((r.facts.index or 0 for r in rows), default=-1))
        with self._new.writing(name, header.written or 0) as file:
            file.write(new_header._replace(row_count=len(rows)).packed())
            for row in rows:
                file.write(self._converted(translation, header, row) if translation else row.raw)
            file.write(header.ending)

    def _translation(self, header: Header) -> Translation | None:
        is_other = self._target and self._target != header.release
        return Translation(header, self.outcome.release) if is_other else None

    def _converted(
        self, translation: Translation, header: Header, row: Row, body: object = None
    ) -> bytes:
        raw, lost = translation.convert(body or row.facts)
        if lost:
            paths = list(dict.fromkeys(lost))
            self.outcome.losses.update(f"{header.type}: field {path}" for path in paths)
            reason = f"loses {', '.join(paths)}"
            self._new.save_row(header, row.raw, "changed", reason, row=row.key)
        return raw

    def _keeps_trigger(self, header: Header, row: Row) -> bool:
        """slurmctld won't start with a trigger on a job that it doesn't have."""
        job_id = row.facts.orig_res_id or ""
        is_on_job = row.facts.res_type == _WATCHES_A_JOB and row.facts.state != _COMPLETED_TRIGGER
        number = re.match("[0-9]{1,10}", job_id)
        # From 26.05 a trigger can name its job by SLUID.
        is_kept = int(number[0]) in self._job_ids if number else self._has_sluid(job_id)
        if is_kept or not is_on_job:
            return True
        reason = f"trigger {row.key} is on job {job_id}, which is gone"
        self._new.save_row(header, row.raw, "left out", reason, row=row.key)
        self._report(Note(f"left out: {reason}", os.path.join(self._source, header.type)))
        return False

    def _has_sluid(self, text: str) -> bool:
        if self.outcome.release != self._release or not re.fullmatch(f"s[{_BASE_32}]{{13}}", text):
            return False
        return sum(_BASE_32.index(c) << 5 * n for n, c in enumerate(text[:0:-1])) in self._sluids

    def _write_jobs(self, salvage: Salvage, nodes: Salvage) -> None:
        header, outcome = salvage.header, self.outcome
        codec, translation = codec_for("job_state", header.release), self._translation(header)
        whole_scripts = {
            job_id
            for job_id, name in self._scripts.items()
            if scripts.is_whole(os.path.join(self._source, name), self._release)
        }
        reasons = self._reasons_to_leave_out(salvage, whole_scripts)
        if translation:
            reasons |= self._end_jobs_out_of_reach(salvage, translation, nodes)
        rows, broken_arrays = [], set(salvage.broken_arrays)
        for row in salvage.rows:
            if reason := reasons.get(row.facts.job_id):
                outcome.left_out.setdefault(reason, []).append(row.facts.job_id)
                self._new.save_row(header, row.raw, "left out", reason, row=row.key)
                broken_arrays.add(row.facts.array_job_id)
            else:
                rows.append(row)
        kept = [row.facts for row in rows]
        self._job_ids, outcome.jobs = {job.job_id for job in kept}, len(kept)
        if reasons or salvage.file.gaps:
            broken_arrays |= jobs.arrays_short_of_tasks(kept) if salvage.file.gaps else set()
            self._choose_holds(kept, broken_arrays, salvage.may_have_run)
        sluids = self._sluids
        with self._new.writing("job_state", header.written or 0) as file:
            file.write((translation.header(len(rows)) if translation else header).packed())
            for row in rows:
                job, raw = row.facts, row.raw
                is_held = job.job_id in outcome.held
                is_twin = (
                    job.sluid in sluids and outcome.release >= behaviour.REFUSES_SLUID_SAVED_TWICE
                )
                sluids.add(job.sluid or -1)
                if is_held or is_twin or translation:
                    body = codec.decode(raw)
                    if is_held:
                        jobs.hold(body)
                    if is_twin:
                        jobs.give_new_index(body)
                    raw = (
                        self._converted(translation, header, row, body)
                        if translation
                        else codec.encode(body)
                    )
                file.write(raw)
        self._copy_scripts(kept, whole_scripts, {row.facts.script_id for row in salvage.rows})

    def _reasons_to_leave_out(self, salvage: Salvage, whole_scripts: set[int]) -> dict[int, str]:
        """By job id. A copy of a folder that has no scripts at all may have been made so."""
        saved, reasons = [row.facts for row in salvage.rows], {}
        if self._selection:
            reasons = dict.fromkeys(self._selection.unwanted(saved), "filtered out")
        for job in saved if self._scripts else ():
            if job.needs_script and not (job.script_id in whole_scripts or job.job_id in reasons):
                reasons[job.job_id] = "its script or environment is missing or damaged"
                self.outcome.is_damaged = True
        return reasons

    def _end_jobs_out_of_reach(
        self, salvage: Salvage, translation: Translation, nodes: Salvage
    ) -> Iterator[tuple[int, str]]:
        header, target = salvage.header, self.outcome.release
        codec = codec_for("job_state", header.release)
        versions = ((row.key, row.facts.protocol_version) for row in nodes.rows)
        newer_nodes = {
            str(n) for n, version in versions if target.protocol_version < version < 0xFFFE
        }
        for row in salvage.rows:
            if not (row.facts.has_ended or row.facts.needs_script):
                job = codec.decode(row.raw)
                if translation.is_out_of_reach(job, newer_nodes):
                    self._endings += jobs.endings(job, header.release, header.written or 0)
                    self.outcome.losses["job_state: a job that is running, or has a client"] += 1
                    yield job.job_id, f"slurmctld {target} can't reach its processes"

    def _choose_holds(
        self, kept: list[jobs.Job], broken_arrays: set[int], may_have_run: Iterable[int]
    ) -> None:
        held = self.outcome.held
        for job_id in self._job_ids.intersection(may_have_run):
            held[job_id] = "it may have started since job_state.old was written"
        for job_id, awaited in jobs.stranded(kept, broken_arrays):
            held.setdefault(job_id, f"it waits for {awaited}, which is gone")
        for job_id, reason in held.items():
            self._new.list("job_state", "held", reason, row=job_id)
        for array in dict.fromkeys(task.array_job_id for task in jobs.orphaned_tasks(kept)):
            text = (
                f"array {array} has lost its own record, so slurmctld will fail its pending tasks"
            )
            self._report(Note(text))

    def _copy_scripts(self, kept: list[jobs.Job], whole: set[int], saved: set[int]) -> None:
        """slurmctld deletes the script of a job that it doesn't have, so that goes beside."""
        used = {job.script_id for job in kept}
        for name in filter(scripts.HASH_FOLDER.fullmatch, os.listdir(self._source)):
            os.mkdir(os.path.join(self._new.staging, name))
        for job_id, name in sorted(self._scripts.items()):
            if job_id in used and job_id in whole:
                self._new.copy(name)
            if job_id not in whole:
                self._new.copy_aside(name, "a file of it is missing or damaged")
                self.outcome.is_damaged |= job_id in used
            elif job_id not in self._job_ids:
                self._new.copy_aside(name, f"job {job_id} is not in job_state")
            if job_id not in saved:
                self.outcome.lost.append(job_id)

    def _write_queue(self) -> None:
        original = Path(self._source, QUEUE_FILE)
        has_messages = original.is_file() and original.stat().st_size
        if not (has_messages or self._endings):
            self._new.copy(QUEUE_FILE)
            return
        edit = edits.Convert(self._target, allow_loss=True) if self._target else edits.Repair()
        path = os.path.join(self._new.staging, QUEUE_FILE)
        with TemporaryDirectory(dir=self._new.staging) as scratch:
            paths = [str(original)] if has_messages else []
            if self._endings:
                paths.append(os.path.join(scratch, QUEUE_FILE))
                version = self._release.protocol_version
                framed = queue.build(version, self._endings, sys.byteorder)
                Path(paths[-1]).write_bytes(b"".join(framed))
            rewrite(paths, path, edit, release=None, force=False, report=self._report)
        self._new.keep_time(QUEUE_FILE)
        for beside in filter(os.path.exists, side_files(path)):
            shutil.move(beside, self._new.path_aside(name := os.path.basename(beside)))
            self._new.list(QUEUE_FILE, "left out", "as `spool` saves it", saved_in=name)
        for (type_, loss), count in getattr(edit, "losses", {}).items():
            self.outcome.losses[f"{QUEUE_FILE}: {type_}: {loss}"] += count

    def _other_files(self) -> Iterator[str]:
        """Those to copy as they are. slurmctld makes its `.old` files anew."""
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
