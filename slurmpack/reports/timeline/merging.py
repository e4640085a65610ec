"""Sorts records of any number by time, in a temporary database that has no name on disk."""

from __future__ import annotations

import math
import os
import pickle
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import date
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from slurmpack.errors import OutputError
from slurmpack.output.jsonl import HUGE_BYTES
from slurmpack.reports.timeline import days
from slurmpack.reports.timeline.clocks import Clock, estimated_clocks, given_clocks
from slurmpack.reports.timeline.entries import Basis, Entry, Waiting
from slurmpack.reports.timeline.sightings import Sightings
from slurmpack.sources.record import Record

_SAME_MESSAGE_SECONDS = 1.0
_IN_ORDER = """
    SELECT places.id, places.source, time + shift, basis, identity
    FROM places JOIN shifts USING (source) ORDER BY time + shift IS NULL, 3, 1
"""


@dataclass
class File:
    number: int
    basis: Basis | None = None
    span: days.TimeRange | None = None
    """Its first and last time, as recorded."""
    day: date | None = None
    """On which a trace with times of day began."""
    clock: Clock | None = None
    shift: float | None = 0.0
    """What makes its times the timeline's. None if nothing can."""
    entries: Counter[bool] = field(default_factory=Counter)
    """How many of its records are shown, by whether they have a time."""


class _TextsAsBytes(pickle.Pickler):
    """pickle itself takes half a minute over a huge text that is not UTF-8."""

    def persistent_id(self, value: Any) -> bytes | None:
        is_huge = type(value) is str and len(value) > HUGE_BYTES
        return value.encode(errors="surrogateescape") if is_huge else None


class _BytesAsTexts(pickle.Unpickler):
    def persistent_load(self, data: bytes) -> str:
        return data.decode(errors="surrogateescape")


@contextmanager
def temporary_timeline() -> Iterator[Timeline]:
    try:
        with closing(sqlite3.connect("")) as database, SpooledTemporaryFile(1) as huge:
            yield Timeline(database, huge)
    except sqlite3.OperationalError as error:
        raise OutputError(f"can't sort in a temporary file (see TMPDIR): {error}") from error


class Timeline:
    """`observe` every record, `keep` it at once if it is wanted, `align`, then read `entries`."""

    def __init__(self, database: sqlite3.Connection, huge: IO[bytes]) -> None:
        self.files: dict[str, File] = {}
        self._database, self._huge = database, huge
        database.executescript(
            """
            PRAGMA journal_mode = OFF;
            CREATE TABLE records(id INTEGER PRIMARY KEY, record);
            CREATE TABLE places(id INTEGER PRIMARY KEY, source, time, basis, identity);
            CREATE TABLE shifts(source INTEGER PRIMARY KEY, shift);
            """
        )
        self._sightings = Sightings(database)
        self._place: tuple[int, float | None, Basis | None, bytes | None] | None = None

    def observe(self, record: Record) -> None:
        if (file := self.files.get(record.source)) is None:
            file = self.files[record.source] = File(len(self.files))
        time, basis = _time_of(record, file)
        if time is not None:
            if file.span is None and file.entries:
                query = "UPDATE places SET time = ? WHERE source = ?"
                self._database.execute(query, (time, file.number))
            first, last = file.span or (time, time)
            file.span, file.basis = (min(first, time), max(last, time)), basis
        elif file.span:
            time = file.span[1]
        self._place = file.number, time, basis, self._sightings.add(record, file.number)

    def keep(self, record: Record) -> None:
        assert self._place
        self.files[record.source].entries[self._place[2] is not None] += 1
        self._database.execute("INSERT INTO records VALUES (NULL, ?)", (self._stored(record),))
        self._database.execute("INSERT INTO places VALUES (NULL, ?, ?, ?, ?)", self._place)

    def _stored(self, record: Record) -> bytes | int:
        """A huge record's offset in a file of its own, since SQLite would copy it twice more."""
        if len(record.raw) <= HUGE_BYTES:
            return pickle.dumps(record)
        offset = self._huge.seek(0, os.SEEK_END)
        _TextsAsBytes(self._huge).dump(record)
        return offset

    def _loaded(self, stored: bytes | int) -> Any:
        if isinstance(stored, bytes):
            return pickle.loads(stored)
        self._huge.seek(stored)
        return _BytesAsTexts(self._huge).load()

    def align(self, offsets: Iterable[tuple[str, float]], day: date | None) -> None:
        names = list(self.files)
        captures = sum(file.basis == "capture" for file in self.files.values())
        links = self._sightings.links(names.__getitem__) if captures > 1 else ()
        for name, clock in estimated_clocks(links, given_clocks(names, offsets)).items():
            self.files[name].clock, self.files[name].shift = clock, clock.offset
        dated = self.span("capture") or self.span("message")
        for file in self.files.values():
            if file.basis == "time_of_day" and file.span and file.shift is not None:
                trace = file.span[0] + file.shift, file.span[1] + file.shift
                file.day = day or (days.likely_day(trace, dated) if dated else None)
                file.shift = file.shift + days.midnight(file.day, file.span) if file.day else None
            self._database.execute("INSERT INTO shifts VALUES (?, ?)", (file.number, file.shift))

    def span(self, basis: Basis) -> days.TimeRange | None:
        """From the first to the last time of that basis, on the timeline's clock."""
        files = (file for file in self.files.values() if file.basis == basis)
        times = [time + (file.shift or 0) for file in files for time in file.span or ()]
        return (min(times), max(times)) if times else None

    def entries(self) -> Iterator[Entry]:
        """A message that several captures saw comes once, at its earliest time."""
        names, files = list(self.files), list(self.files.values())
        errors = (file.clock.accuracy for file in files if file.clock)
        patience = _SAME_MESSAGE_SECONDS + 2 * max(filter(math.isfinite, errors), default=0)
        waiting = Waiting()
        for row, source, time, basis, identity in self._database.execute(_IN_ORDER):
            yield from waiting.until(math.inf if time is None else time - patience)
            if identity and (earlier := waiting.twin(identity, names[source])):
                earlier.also_in.append(names[source])
                continue
            query = "SELECT record FROM records WHERE id = ?"
            record = self._loaded(self._database.execute(query, (row,)).fetchone()[0])
            basis = None if time is None else basis
            entry = Entry(record, time if basis else None, basis, files[source].clock)
            if identity or waiting.entries:
                waiting.add(time, identity, entry)
            else:
                yield entry
        yield from waiting.until(math.inf)


def _time_of(record: Record, file: File) -> tuple[float | None, Basis | None]:
    if record.time is not None:
        return record.time, "capture"
    if record.extra and "time_of_day" in record.extra:
        return days.unwrapped(
            record.extra["time_of_day"], file.span and file.span[1]
        ), "time_of_day"
    time = record.event_time
    return (None, None) if time is None else (float(time), "message")
