"""All that can be saved of one state file: its sound rows, and others from its `.old` file."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Collection, Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from slurmpack.errors import DecodeError, UnknownReleaseError, UnreadableInputError
from slurmpack.messages.catalog import codec_for
from slurmpack.messages.state import OLDEST_RELEASE
from slurmpack.messages.state.jobs import JobState as SavedJob
from slurmpack.protocol import state
from slurmpack.protocol.state import LOCAL_JOB_ID, Header
from slurmpack.rescue.state.jobs import Job, misnumbered
from slurmpack.rescue.state.scanning import SENSELESS, Gap, Piece, Row, Scanner
from slurmpack.wire.releases import Release, accepted_by, as_release
from slurmpack.wire.sentinels import NO_VAL

_MOST_MISNUMBERED = 8
"""More ids out of order than this are no damage: the ids have wrapped, or were chosen."""


def release_of_folder(folder: str) -> Release:
    """What most of its files state."""
    versions = Counter[int]()
    for ending in ("", ".old"):
        for name in state.TOP_FILES:
            with suppress(FileNotFoundError), open(Path(folder, name + ending), "rb") as file:
                if version := state.stated_version(file.read(state.SIGNATURE_BYTES)):
                    versions[version] += 1
    if not versions:
        raise UnreadableInputError(
            f"{folder}: holds no state file that says which release wrote it"
        )
    release = as_release(versions.most_common(1)[0][0])
    if release < OLDEST_RELEASE:
        raise UnreadableInputError(
            f"{folder}: a state folder of {release}; slurmpack reads them from {OLDEST_RELEASE}"
        )
    return release


@dataclass
class Reading:
    """One state file as it was found: its sound rows and the gaps between them."""

    path: str
    data: bytes
    header: Header
    """If the file's own is damaged, one whose `written` is 0."""
    pieces: list[Piece]

    @property
    def rows(self) -> list[Row]:
        return [piece for piece in self.pieces if isinstance(piece, Row)]

    @property
    def gaps(self) -> list[Gap]:
        return [piece for piece in self.pieces if isinstance(piece, Gap)]


def _read(path: str, type_: str, usual: Release) -> Reading:
    """A header can be damaged too, so where rows don't fit it, the file is read without it."""
    data, own = Path(path).read_bytes() if os.path.exists(path) else b"", None
    with suppress(DecodeError, UnknownReleaseError):
        header = state.parse_header(type_, lambda size: data[:size], unstated=usual)
        if header.release >= OLDEST_RELEASE:
            own = Reading(path, data, header, _pieces(data, header, len(header.packed())))
    is_usual = own is not None and own.header.release in accepted_by(usual)
    starts_well = own and not (own.pieces and isinstance(own.pieces[0], Gap))
    if own and (not state.fields_of(type_) or (is_usual and starts_well and _is_mostly_sound(own))):
        return own
    header = _blank_header(type_, usual)
    start = len(header.packed()) if state.has_one_row(type_) else 0
    pieces = _pieces(data, header, min(start, len(data)))
    if not (pieces and isinstance(pieces[0], Gap) and pieces[0].start == 0):
        pieces.insert(0, Gap(0, min(start, len(data)), "a damaged header"))
    other = Reading(path, data, header, pieces)
    if not own:
        return other
    gain = len(other.rows) - len(own.rows)
    # A single extra row may be an implausible one, which only the header's time would expose.
    least_gain = 1 + any(gap.reason.startswith(SENSELESS) for gap in own.gaps) if is_usual else 0
    return other if gain >= least_gain else own


def _is_mostly_sound(file: Reading) -> bool:
    return 2 * sum(gap.end - gap.start for gap in file.gaps) < len(file.data)


def _blank_header(type_: str, release: Release) -> Header:
    zeros = dict.fromkeys(state.fields_of(type_), 0)
    return Header(type_, release)._replace(**zeros).in_release(release)  # type: ignore[arg-type]


def _pieces(data: bytes, header: Header, start: int) -> list[Piece]:
    """`last_tres` says how many rows it has, and has bytes after them."""
    pieces = Scanner(data.removesuffix(header.ending), header).pieces(start)
    is_short = header.ending and not (
        data.endswith(header.ending) and len(pieces) == header.row_count
    )
    if is_short and not any(isinstance(piece, Gap) for piece in pieces):
        pieces.append(_cut_at(len(data)))
    return pieces


def _cut_at(size: int) -> Gap:
    return Gap(size, size, "the file is cut off")


@dataclass
class Salvage:
    """One state file's sound rows, with others restored from its `.old` file.

    `scripted` has the ids of the jobs that have a folder under `hash.N`.
    """

    folder: str
    type: str
    usual_release: Release
    scripted: Collection[int] = ()
    restored: list[Row] = field(default_factory=list)
    may_have_run: list[int] = field(default_factory=list)
    """The restored jobs that were pending, and may have started after the backup was written."""
    broken_arrays: set[int] = field(default_factory=set)
    """The arrays that have a task beside a gap which the backup didn't fill."""

    def __post_init__(self) -> None:
        path = self._path = os.path.join(self.folder, self.type)
        # slurmctld writes NAME.new, removes NAME, and only then gives the new file that name.
        if not os.path.exists(path) and os.path.exists(f"{path}.new"):
            path += ".new"
        self.file = _read(path, self.type, self.usual_release)
        self._drop_twins()
        if self.type == "job_state":
            self._drop_misnumbered()
            self._notice_cut_between_rows()
        self.rows = list(self._merged()) if self.file.gaps else self.file.rows
        self.header = self._mended_header()

    @cached_property
    def backup(self) -> Reading:
        """Read only if needed. The first save after an upgrade leaves one of no use."""
        backup = _read(f"{self._path}.old", self.type, self.usual_release)
        if backup.header.release != self.file.header.release:
            if self.file.rows:
                backup.pieces = []
            elif backup.rows:
                self.file.header = _blank_header(self.type, backup.header.release)
        return backup

    def _drop_twins(self) -> None:
        """Of two rows with one name, a job whose id lies nearer its neighbours' is the true one."""
        pieces, places = self.file.pieces, dict[Hashable, int]()
        for place, piece in enumerate(pieces):
            if isinstance(piece, Gap) or piece.key is None:
                continue
            if (first := places.setdefault(piece.key, place)) != place:
                kept, dropped = first, place
                if pieces[first].raw != piece.raw:  # type: ignore[union-attr]
                    kept, dropped = sorted((first, place), key=self._distance_from_neighbours)
                places[piece.key] = kept
                self._drop(dropped, f"a second row for {piece.key}")

    def _distance_from_neighbours(self, place: int) -> int:
        around = self.file.pieces[max(place - 1, 0) : place + 2]
        job = getattr(self.file.pieces[place], "facts", None)
        if not isinstance(job, Job) or job.running_tasks is not None:
            return 0
        others = [each.facts for each in around if isinstance(each, Row) and each.facts is not job]
        distances = [abs(other.job_id - job.job_id) for other in others]
        return 1 + sum(distances) + min(distances, default=0) * (2 - len(distances))

    def _drop(self, place: int, reason: str) -> None:
        piece = self.file.pieces[place]
        self.file.pieces[place] = Gap(piece.start, piece.end, reason)

    def _drop_misnumbered(self) -> None:
        """A garbled id would make a job that never was. A script or the backup vouches for one."""
        pieces = self.file.pieces
        places = [place for place, piece in enumerate(pieces) if isinstance(piece, Row)]
        jobs = [row.facts for row in self.file.rows]
        doubted = misnumbered(jobs, self.file.header.job_id_sequence or 0)
        doubted = {n for n in doubted if jobs[n].job_id not in self.scripted}
        if 0 < len(doubted) <= _MOST_MISNUMBERED:
            vouched = {row.key for row in self.backup.rows}
            for n in doubted:
                if jobs[n].job_id not in vouched:
                    self._drop(places[n], f"a row whose job id, {jobs[n].job_id}, is out of order")

    def _notice_cut_between_rows(self) -> None:
        """Such a file looks whole, but scripts are left of the backup's last, unfinished jobs."""
        file = self.file
        unclaimed = set(self.scripted).difference(row.key for row in file.rows)
        if unclaimed and not (file.pieces and isinstance(file.pieces[-1], Gap)):
            present = {row.key for row in file.rows}
            for row in reversed(self.backup.rows):
                if row.key in present:
                    break
                if row.key in unclaimed and not row.facts.has_ended:
                    file.pieces.append(_cut_at(len(file.data)))
                    break

    def _merged(self) -> Iterator[Row]:
        pieces, fillings = self.file.pieces, self._fillings()
        tasks: dict[int, list[int]] = {}
        for row in self.file.rows if self.type == "job_state" else ():
            if row.facts.array_job_id and row.facts.array_task_id != NO_VAL:
                tasks.setdefault(row.facts.array_job_id, []).append(row.facts.array_task_id)
        for place, piece in enumerate(pieces):
            if isinstance(piece, Row):
                yield piece
                continue
            rows = fillings.get(place, [])
            if self.type == "job_state":
                is_exact = sum(row.end - row.start for row in rows) == piece.end - piece.start
                for each in () if is_exact else pieces[max(place - 1, 0) : place + 2]:
                    if isinstance(each, Row):
                        self.broken_arrays.add(each.facts.array_job_id)
                has_changed = None if piece is pieces[-1] and not is_exact else not is_exact
                rows = [new for row in rows for new in self._job_again(row, tasks, has_changed)]
            self.restored += rows
            yield from rows

    def _fillings(self) -> dict[int, list[Row]]:
        """The backup's rows for each gap. Slurm keeps rows in order from one save to the next, so a
        row that is missing where there is no gap was removed on purpose.
        """
        pieces, fillings = self.file.pieces, dict[int, list[Row]]()
        places = {piece.key: n for n, piece in enumerate(pieces) if isinstance(piece, Row)}
        next_gaps = [len(pieces)] * (len(pieces) + 1)
        for place in reversed(range(len(pieces))):
            next_gaps[place] = place if isinstance(pieces[place], Gap) else next_gaps[place + 1]
        missing, start, taken = list[Row](), 0, set[Hashable]([None])
        for row in (*self.backup.rows, None):
            if row and row.key not in places:
                missing += [row] if row.key not in taken and not self._was_purged(row) else []
                taken.add(row.key)
            elif not (row and _moves(row)):
                end, gap = places[row.key] if row else len(pieces), next_gaps[start]
                for each in missing:
                    if gap < (len(pieces) if _moves(each) else end):
                        fillings.setdefault(self._last_of_run(gap), []).append(each)
                missing, start = [], end
        return fillings

    def _last_of_run(self, gap: int) -> int:
        """A damaged header is a gap of its own, before that of the first rows."""
        following = self.file.pieces[gap + 1 : gap + 2]
        return gap + 1 if following and isinstance(following[0], Gap) else gap

    def _was_purged(self, row: Row) -> bool:
        """slurmctld removes a finished job's script together with the job."""
        job = row.facts
        is_finished = isinstance(job, Job) and job.has_ended
        return is_finished and bool(self.scripted) and job.script_id not in self.scripted

    def _job_again(
        self, row: Row, tasks: dict[int, list[int]], has_changed: bool | None
    ) -> Iterator[Row]:
        """A job of the backup, less the tasks that have since got rows of their own.

        `has_changed` is what the gap's size says of the jobs in it, or None at the file's end.
        """
        if row.facts.is_pending:
            codec = codec_for(SavedJob, self.backup.header.release)
            job = codec.decode(row.raw)
            if job.array_recs and (mask := job.array_recs.task_id_str):
                left = int(mask[2:] or "0", 16) & ~sum({1 << n for n in tasks.get(job.job_id, ())})
                if not left:
                    return
                job.array_recs.task_id_str = f"0x{left:0{len(mask) - 2}X}"
                raw = codec.encode(job)
                row = row._replace(data=raw, start=0, end=len(raw))
            if self._may_have_started(job, has_changed):
                self.may_have_run.append(job.job_id)
        yield row

    def _may_have_started(self, job: SavedJob, has_changed: bool | None) -> bool:
        saved, written = self.backup.header.written or 0, self.file.header.written
        begins = job.details.begin_time if job.details else 0
        if not job.priority or saved == written or begins > (written or saved + 3600):
            return False
        # With no reason to wait, the scheduler had not yet looked at the job.
        return not job.state_reason if has_changed is None else has_changed

    def _mended_header(self) -> Header:
        header = self.file.header
        if header.written == 0 and self.backup.header.release == header.release:
            header = self.backup.header
        if self.type == "job_state":
            is_lost = not (self.file.header.written and (header.job_id_sequence or 0) > 0)
            if is_lost or (header.job_id_sequence or 0) > LOCAL_JOB_ID + 1:
                ids = [*self.scripted, *(row.facts.key or 0 for row in self.rows)]
                highest = max((each & LOCAL_JOB_ID for each in ids), default=0)
                known = self.backup.header.job_id_sequence or 0
                header = header._replace(job_id_sequence=max(highest + 1, known & LOCAL_JOB_ID))
        elif self.type == "resv_state" and not self.file.header.written:
            used = [header.top_suffix or 0, *(row.facts.resv_id for row in self.rows)]
            header = header._replace(top_suffix=max(used))
        if self.file.header.written == 0:
            there = self.file.path if os.path.exists(self.file.path) else self.folder
            events = [getattr(row.facts, "last_event_time", 0) for row in self.rows]
            changed = int(os.path.getmtime(there))
            header = header._replace(written=max(header.written or 0, changed, *events))
        return header


def _moves(row: Row) -> bool:
    """An array's own record goes to the end of the file whenever a task starts."""
    job = row.facts
    return isinstance(job, Job) and job.is_pending and job.running_tasks is not None
