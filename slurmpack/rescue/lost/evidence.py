"""Reads the sources into a scratch database, which gives them back one family at a time.

The database is a temporary file, so that memory doesn't grow with the sources.
"""

from __future__ import annotations

import dataclasses
import pickle
import re
import sqlite3
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import Any, NamedTuple

from slurmpack import limits
from slurmpack.errors import DecodeError, SlurmpackError, UnreadableInputError
from slurmpack.messages.job_values import SMALLEST_SLUID
from slurmpack.protocol.state import QUEUE_FILE
from slurmpack.reports.checks.staleness import is_stale
from slurmpack.rescue.lost import completions, controller_log, listing, stamps
from slurmpack.rescue.lost.clock import DAY
from slurmpack.rescue.lost.controller_log import Event
from slurmpack.rescue.lost.facts import Facts, Place
from slurmpack.rescue.lost.saved import facts_of_saved_job
from slurmpack.sources import state
from slurmpack.sources.record import Note, Options, Problem, Record
from slurmpack.sources.state.identity import identify, split_path
from slurmpack.sources.stream import Input
from slurmpack.sources.unwrap import compression, files, tarballs
from slurmpack.sources.unwrap.text import text_lines
from slurmpack.terminal import counted
from slurmpack.wire.releases import Release

_LINES_THAT_TELL_THE_KIND = 1000
_STARTED_ON = re.compile(r"\] slurmctld version \S+ started on cluster ([^\s(]+)")
_SCHEMA = """
    pragma journal_mode = off;
    create table facts (family, job_id, submit, pickled);
    create table events (family, time, kind, job_id, suffix, details, is_sure, file, line);
    create table indexes (db_index primary key, run unique, content) without rowid;
"""


class Family(NamedTuple):
    facts: list[Facts]
    events: Iterable[Event]
    """In the order of their times."""


@dataclasses.dataclass
class Extent:
    """What the listing shows of the database."""

    cluster: str = ""
    lowest_job_id: int = 1 << 32
    first_end: int | None = None
    latest: int = 0
    """The last submission or start."""

    @property
    def begins(self) -> int:
        """A listing by time has every row that ended from here on."""
        return min(self.first_end or self.latest, self.latest + DAY)


class Evidence:
    def __init__(self, release: Release, report: Callable[[Problem], object]) -> None:
        self._release, self._report = release, report
        self._db = sqlite3.connect("")
        self._db.executescript(_SCHEMA)
        self._unended: set[int] = set()
        self._files: list[str] = []
        self._doubts: dict[str, list[tuple[int, int]]] = defaultdict(list)
        self._merged_doubts: dict[str, list[int]] = {}
        self.extent = Extent()
        self.associations: dict[tuple[str | None, ...], int | None] = {}
        """The association ids of the rows in sacct's listing, by user, account and partition."""
        self.log_spans: list[tuple[int, int]] = []
        self.completion_spans: list[tuple[int, int]] = []
        """For each file, the first and the last time in it."""
        self.has_state = False

    @property
    def _earliest(self) -> int:
        """A day's margin leaves something to compare if the clocks are off."""
        return self.extent.begins - DAY

    def close(self) -> None:
        self._db.close()

    def read_listing(self, path: str) -> None:
        """Comes first, since it tells what is worth keeping of the sources."""
        extent, has_only_round_indexes, count = self.extent, True, 0
        for row in listing.rows_in(files.lines_of(path), path):
            if not self._is_new(row):
                continue
            count += 1
            if extent.cluster not in ("", row.cluster):
                raise SlurmpackError(f"{row.place}: a second cluster: list one at a time")
            extent.cluster = row.cluster or ""
            extent.lowest_job_id = min(extent.lowest_job_id, row.job_id)
            extent.latest = max(extent.latest, row.submit or 0, row.start or 0)
            if row.end and not row.is_open:
                extent.first_end = min(extent.first_end or row.end, row.end)
            if row.lacks_end:
                self._unended |= {row.family, row.job_id}
            index = row.db_index or 0
            has_only_round_indexes &= index >= SMALLEST_SLUID and not index % 10_000
            self.associations[row.user, row.account, row.partition] = row.assoc_id
            self._add([row])
        if not count:
            raise SlurmpackError(f"{path}: lists no job, so nothing tells what the database has")
        if has_only_round_indexes and count > 1:
            raise SlurmpackError(f"{path}: DBIndex was rounded, as by a spreadsheet")

    def _is_new(self, row: Facts) -> bool:
        """sacct lists an array's tasks both for the array's id and for their own."""
        key = str(row.db_index), f"{row.job_id} {row.submit}", f"{row.state} {row.end}"
        if self._db.execute("insert or ignore into indexes values (?, ?, ?)", key).rowcount:
            return True
        if self._db.execute("select * from indexes where db_index = ?", key[:1]).fetchone() != key:
            raise SlurmpackError(
                f"{row.place}: job {row.job_id} contradicts an earlier row; "
                f"make the listing with: {listing.COMMAND}"
            )
        return False

    def read_source(self, path: str) -> None:
        found = [self._read(source) for source in _unwrapped(files.opened(path))]
        if not any(found):
            raise UnreadableInputError(
                f"{path}: is no completion file, log of slurmctld or state folder"
            )

    def _read(self, source: Input) -> bool:
        """Returns whether it is of use. An empty file is a log that has just been rotated."""
        if split_path(source.name)[1] == QUEUE_FILE:
            if source.peek(1) and not is_stale(source.name):
                raise SlurmpackError(
                    f"{source.name} holds messages that the database may lack: let slurmctld "
                    "deliver them first, and then make the listing again"
                )
            return False
        if identity := identify(source, Options()):
            is_wanted = identity.type == "job_state" and (source.named or not identity.copy)
            if is_wanted:
                self._add(self._saved_jobs(source))
            return is_wanted
        lines = self._lines(source)
        start = list(islice(lines, _LINES_THAT_TELL_THE_KIND))
        for line in start:
            if completions.is_record(line):
                self._add(self._completions(chain(start, lines), source.name))
                return True
            if stamps.is_log_line(line):
                self._read_log(chain(start, lines), source.name, start)
                return True
        if source.named and any(map(stamps.has_only_processor_time, start)):
            raise UnreadableInputError(
                f"{source.name}: with LogTimeFormat=clock the log has no time of day: "
                "give syslog's or the journal's copy"
            )
        return not any(map(str.strip, start))

    def _lines(self, source: Input) -> Iterator[str]:
        try:
            yield from text_lines(source)
        except DecodeError as error:
            self._report(error)

    def _saved_jobs(self, source: Input) -> Iterator[Facts]:
        self.has_state = True
        for event in state.Reader(Options(self._release)).read(source):
            if isinstance(event, UnreadableInputError):
                raise event
            if not isinstance(event, Record):
                self._report(event)
            elif facts := facts_of_saved_job(event, self._release):
                yield facts

    def _completions(self, lines: Iterable[str], file: str) -> Iterator[Facts]:
        first = last = foreign = 0
        for facts in completions.completions_in(lines, file, self.doubter(file)):
            end = facts.end or 0
            if not facts.is_doubtful and facts.cluster not in (None, self.extent.cluster):
                foreign += 1
                continue
            if not facts.is_doubtful:
                first, last = first or end, max(last, end)
            if not facts.job_id:
                if not 0 < end < self.extent.begins:
                    self._report(DecodeError(f"{facts.place}: the start of the record is damaged"))
            elif end >= self._earliest or not end or facts.family in self._unended:
                yield facts
        if foreign and not first:
            raise SlurmpackError(f"{file}: has no job of the listed cluster {self.extent.cluster}")
        if foreign:
            self._report(Note(f"left out {counted(foreign, 'record')} of other clusters", file))
        self.completion_spans.append((first, last))

    def _read_log(self, lines: Iterable[str], file: str, start: list[str]) -> None:
        for found in filter(None, map(_STARTED_ON.search, start)):
            if found[1].lower() != self.extent.cluster:
                raise SlurmpackError(f"{file}: is of cluster {found[1]}, not {self.extent.cluster}")
        self._files.append(file)
        number = len(self._files) - 1
        wanted = controller_log.Wanted(self._earliest, self._unended, self.extent.latest)

        def kept() -> Iterator[tuple[Any, ...]]:
            first = last = 0
            for event in controller_log.events_in(lines, file, wanted):
                first, last = first or event.time, event.time
                if last >= wanted.since or event.family in wanted.jobs:
                    yield (*event[:-2], number, event.line)
            if first:
                self.log_spans.append((first, last))

        self._db.executemany("insert into events values (?, ?, ?, ?, ?, ?, ?, ?, ?)", kept())

    def _add(self, all_facts: Iterable[Facts]) -> None:
        rows = ((f.family, f.job_id, f.submit, pickle.dumps(f)) for f in all_facts)
        self._db.executemany("insert into facts values (?, ?, ?, ?)", rows)

    def finish_reading(self) -> None:
        """A request or a cut record may have only a task's own id, and belongs to its family."""
        self._db.executescript(
            f"""
            create table members as
                select job_id, family from facts where job_id != family
                union select job_id, family from events where job_id != family;
            create index members_by_id on members (job_id);
            insert into events
                select members.family, time, kind, events.job_id, suffix, details, is_sure, file,
                    line
                from events join members on members.job_id = events.family
                where kind in {controller_log.REQUESTS};
            delete from facts where submit is null and job_id in (select job_id from members);
            create index facts_by_family on facts (family);
            create index events_by_family on events (family, time, file, line);
            """
        )

    def families(self, *, with_log_only: bool) -> Iterator[Family]:
        """`with_log_only` adds those that no source but the log mentions."""
        others = " union select family from events" * with_log_only
        by_family = self._db.execute("select family, pickled from facts order by family, rowid")
        groups = groupby(by_family, itemgetter(0))
        group = next(groups, None)
        for (family,) in self._db.execute(f"select distinct family from facts{others} order by 1"):
            facts: list[Facts] = []
            if group and group[0] == family:
                facts, group = [pickle.loads(row[1]) for row in group[1]], next(groups, None)
            for each in facts:
                each.is_doubtful |= each.source == "completion" and self._is_doubted(each.place)
            yield Family(facts, _Events(self._db, family, self._files))

    def doubter(self, file: str) -> completions.Doubt:
        return lambda first, last: self._doubts[file].append((first, last))

    def apply_doubts(self) -> None:
        """From now on, `families` marks the records that were doubted so far."""
        for file, spans in self._doubts.items():
            bounds: list[int] = []
            for first, last in sorted(spans):
                if bounds and first <= bounds[-1]:
                    bounds[-1] = max(bounds[-1], last + 1)
                else:
                    bounds += first, last + 1
            self._merged_doubts[file] = bounds

    def _is_doubted(self, place: Place) -> bool:
        return bool(bisect_right(self._merged_doubts.get(place.file, ()), place.offset) % 2)


@dataclasses.dataclass
class _Events:
    db: sqlite3.Connection
    family: int
    files: list[str]

    def __iter__(self) -> Iterator[Event]:
        query = "select * from events where family = ? order by time, file, line"
        for *values, file, line in self.db.execute(query, (self.family,)):
            yield Event._make((*values, self.files[file], line))


def _unwrapped(sources: Iterable[Input | Problem | str]) -> Iterator[Input]:
    for source in sources:
        if isinstance(source, SlurmpackError):
            raise source
        if not isinstance(source, Input):
            continue
        limits.NESTING.check(source.depth)
        if (content := compression.unpacked(source)) is not None:
            yield from _unwrapped([Input(source.name, content, parent=source, named=source.named)])
        elif tarballs.is_tarball(source):
            yield from _unwrapped(tarballs.members(source))
        else:
            yield source
