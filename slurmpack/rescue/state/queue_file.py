"""Writes the new folder's `dbd.messages`, as `spool repair` or `spool convert` would."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from slurmpack.errors import DecodeError, UnreadableInputError
from slurmpack.messages.catalog import codec_for
from slurmpack.protocol import queue
from slurmpack.protocol.state import QUEUE_FILE
from slurmpack.reports.checks.job_rows import JOB_MESSAGES, job_id_of
from slurmpack.rescue.queues import edits
from slurmpack.rescue.queues.output import side_files
from slurmpack.rescue.queues.rewriting import rewrite
from slurmpack.rescue.state.salvage import Salvage
from slurmpack.rescue.state.work import Work
from slurmpack.sources.record import Note, Record
from slurmpack.wire.releases import Release

_SHOWN_WARNINGS = 20


class _Convert(edits.Convert):
    """Takes the salvaged jobs in place of a `job_state` that may be damaged, and only those that
    the queue mentions. slurmctld itself tells slurmdbd of the others.
    """

    state_files = frozenset[str]()

    def __init__(self, target: Release, saved: Salvage) -> None:
        super().__init__(target, allow_loss=True)
        self._saved = saved
        self._mentioned: set[int] = set()

    def take(self, record: Record, position: int, *, follows_damage: bool) -> None:
        super().take(record, position, follows_damage=follows_damage)
        if isinstance(record.body, JOB_MESSAGES):
            self._mentioned.add(job_id_of(record.body))

    def completed(self, kept: Iterator[tuple[int, bytes]]) -> Iterator[tuple[int, bytes]]:
        release, path = self._saved.header.release, self._saved.file.path
        for row in self._saved.rows:
            if row.key in self._mentioned:
                body = codec_for("job_state", release).decode(row.raw)
                place = {"channel": "state", "source": path, "offset": row.start}
                record = Record(type="job_state", release=release, body=body, raw=b"", **place)  # type: ignore[arg-type]
                self.take_saved_job(record)
        return super().completed(kept)


def write_queue(work: Work, saved: Salvage, endings: list[bytes]) -> None:
    """`endings` are further messages, of the saved jobs' release."""
    original = Path(work.source, QUEUE_FILE)
    if original.is_file() and original.stat().st_size:
        try:
            _rewrite(work, saved, [str(original)], endings)
            return
        except UnreadableInputError as error:
            original.open("rb").close()  # A file that may not be read is not damaged.
            work.new.copy_aside(QUEUE_FILE, str(error))
            work.report(DecodeError("left out: no message of it can be read", source=str(original)))
    if endings:
        _rewrite(work, saved, [], endings)
    elif original.exists():
        with work.new.writing(QUEUE_FILE, 0) as file:
            file.write(b"")


def _rewrite(work: Work, saved: Salvage, paths: list[str], endings: list[bytes]) -> None:
    new = work.new
    edit = _Convert(work.target, saved) if work.target else edits.Repair()
    path = os.path.join(new.staging, QUEUE_FILE)
    with TemporaryDirectory(dir=new.staging) as scratch:
        if endings:
            paths.append(os.path.join(scratch, QUEUE_FILE))
            version = saved.header.release.protocol_version
            Path(paths[-1]).write_bytes(b"".join(queue.build(version, endings, sys.byteorder)))
        tally = rewrite(paths, path, edit, release=work.release, force=False, report=work.report)
    new.keep_time(QUEUE_FILE)
    for beside in filter(os.path.exists, side_files(path)):
        shutil.move(beside, new.path_aside(name := os.path.basename(beside)))
        new.list(QUEUE_FILE, "left out", "as `spool` saves it", saved_in=name)
    for _, text in tally.warnings[:_SHOWN_WARNINGS] if tally.has_damage else ():
        work.report(Note(text, paths[0]))
    for (type_, loss), count in getattr(edit, "losses", {}).items():
        work.outcome.losses[f"{QUEUE_FILE}: {type_}: {loss}"] += count
