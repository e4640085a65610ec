"""Writes `job_state` and the jobs' scripts: which jobs stay, which are held, and which end."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from slurmpack.messages import behaviour
from slurmpack.messages.catalog import codec_for
from slurmpack.rescue.state import jobs, scripts
from slurmpack.rescue.state.salvage import Salvage
from slurmpack.rescue.state.scanning import Row
from slurmpack.rescue.state.selection import Selection
from slurmpack.rescue.state.translation import Translation
from slurmpack.rescue.state.work import Work
from slurmpack.sources.record import Note
from slurmpack.wire.sentinels import NO_VAL16

_BASE_32 = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"


class JobFile:
    """Writes the new `job_state`. `folders` has each job's folder under `hash.N`, by job id."""

    def __init__(self, work: Work, salvage: Salvage, folders: dict[int, str]) -> None:
        self._work, self._salvage, self._folders = work, salvage, folders
        self._codec = codec_for("job_state", salvage.header.release)
        self._translation = work.translation(salvage.header)
        self._whole_scripts = {
            job_id
            for job_id, name in folders.items()
            if scripts.is_whole(os.path.join(work.source, name), work.release)
        }
        self._kept_ids: set[int] = set()
        self._sluids: set[int] = set()
        self.endings: list[bytes] = []
        """The messages that end the jobs which a conversion can't carry."""

    def write(self, selection: Selection | None, nodes: Salvage) -> None:
        new, outcome, header = self._work.new, self._work.outcome, self._salvage.header
        reasons = self._reasons_to_leave_out(selection)
        if self._translation:
            reasons.update(self._end_jobs_out_of_reach(self._translation, nodes))
        rows, broken_arrays = [], set(self._salvage.broken_arrays)
        for row in self._salvage.rows:
            if reason := reasons.get(row.facts.job_id):
                outcome.left_out.setdefault(reason, []).append(row.facts.job_id)
                new.save_row(header, row.raw, "left out", reason, row=row.key)
                broken_arrays.add(row.facts.array_job_id)
            else:
                rows.append(row)
        kept = [row.facts for row in rows]
        self._kept_ids, outcome.jobs = {job.job_id for job in kept}, len(kept)
        outcome.may_lack_jobs = bool(self._salvage.file.gaps)
        if outcome.may_lack_jobs:
            self._choose_holds(kept, broken_arrays | jobs.arrays_short_of_tasks(kept))
        elif reasons:
            self._choose_holds(kept, broken_arrays)
        with new.writing("job_state", header.written or 0) as file:
            file.write((self._translation.header(0) if self._translation else header).packed())
            file.writelines(map(self._new_row, rows))
        self._copy_scripts({job.script_id for job in kept})

    def has(self, name: str) -> bool:
        """Whether a job was written that has this id or, as 26.05 allows a trigger, this SLUID."""
        if number := re.match("[0-9]{1,10}", name):
            return int(number[0]) in self._kept_ids
        if self._translation or not re.fullmatch(f"s[{_BASE_32}]{{13}}", name):
            return False
        return sum(_BASE_32.index(c) << 5 * n for n, c in enumerate(name[:0:-1])) in self._sluids

    def _reasons_to_leave_out(self, selection: Selection | None) -> dict[int, str]:
        """By job id. A copy of a folder that has no scripts at all may have been made so."""
        saved = [row.facts for row in self._salvage.rows]
        reasons = dict.fromkeys(selection.unwanted(saved) if selection else (), "filtered out")
        for job in saved if self._folders else ():
            lacks_script = job.needs_script and job.script_id not in self._whole_scripts
            if lacks_script and job.job_id not in reasons:
                reasons[job.job_id] = "its script or environment is missing or damaged"
                self._work.outcome.is_damaged = True
        return reasons

    def _end_jobs_out_of_reach(
        self, translation: Translation, nodes: Salvage
    ) -> Iterator[tuple[int, str]]:
        header, outcome = self._salvage.header, self._work.outcome
        newer_versions = range(outcome.release.protocol_version + 1, NO_VAL16)
        newer = {r.facts.name for r in nodes.rows if r.facts.protocol_version in newer_versions}
        for row in self._salvage.rows:
            if not (row.facts.has_ended or row.facts.needs_script):
                job = self._codec.decode(row.raw)
                if translation.is_out_of_reach(job, newer):
                    self.endings += jobs.endings(job, header.release, header.written or 0)
                    outcome.losses["job_state: a running job, or a waiting srun or salloc"] += 1
                    yield job.job_id, f"slurmctld {outcome.release} can't reach its processes"

    def _choose_holds(self, kept: list[jobs.Job], broken_arrays: set[int]) -> None:
        held = self._work.outcome.held
        for job_id in filter(self._kept_ids.__contains__, self._salvage.may_have_run):
            held[job_id] = "it may have started since job_state.old was written"
        for job_id, awaited in jobs.stranded(kept, broken_arrays):
            held.setdefault(job_id, f"it waits for {awaited}")
        for job_id, reason in held.items():
            self._work.new.list("job_state", "held", reason, row=job_id)
        for array in dict.fromkeys(task.array_job_id for task in jobs.orphaned_tasks(kept)):
            text = f"array {array} has lost its own record: slurmctld will fail its pending tasks"
            self._work.report(Note(text))

    def _new_row(self, row: Row) -> bytes:
        outcome, sluid = self._work.outcome, row.facts.sluid
        is_held = row.facts.job_id in outcome.held
        is_twin = sluid in self._sluids and outcome.release >= behaviour.REFUSES_SLUID_SAVED_TWICE
        if sluid:
            self._sluids.add(sluid)
        if not (is_held or is_twin or self._translation):
            return row.raw
        job = self._codec.decode(row.raw)
        if is_held:
            jobs.hold(job)
        if is_twin:
            jobs.give_new_index(job)
        if self._translation:
            return self._work.converted(self._translation, row, job)
        return self._codec.encode(job)

    def _copy_scripts(self, used: set[int]) -> None:
        """slurmctld deletes the script of a job that it doesn't have, so that goes beside."""
        new, outcome = self._work.new, self._work.outcome
        for name in filter(scripts.HASH_FOLDER.fullmatch, os.listdir(self._work.source)):
            os.mkdir(os.path.join(new.staging, name))
        for job_id, name in sorted(self._folders.items()):
            if job_id not in self._whole_scripts:
                new.copy_aside(name, "a file of it is missing or damaged")
                outcome.is_damaged |= job_id in used
                continue
            if job_id in used:
                new.copy(name)
            if job_id not in self._kept_ids:
                new.copy_aside(name, f"job {job_id} is not in job_state")
        saved = {row.facts.script_id for row in self._salvage.rows}
        outcome.lost = sorted(self._folders.keys() - saved)
