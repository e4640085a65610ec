"""Temporary storage, so that memory doesn't grow with the input."""

from __future__ import annotations

import sqlite3
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from operator import itemgetter
from typing import Any

from slurmpack.errors import OutputError
from slurmpack.jobs import packing
from slurmpack.jobs.rows import Job

ROWS_SORTED_IN_MEMORY = 20_000
_CACHE_KIB = 32 << 10


@contextmanager
def using_scratch() -> Iterator[None]:
    try:
        yield
    except (sqlite3.OperationalError, OSError) as error:
        reason = getattr(error, "strerror", None) or error
        raise OutputError(
            f"a temporary file failed: {reason}; set TMPDIR to a folder with more room"
        ) from error


class Scratch:
    """An SQLite database. It is in memory while it is small, and then in a file with no name."""

    def __init__(self, schema: str) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._database.close)
        self.run(f"pragma journal_mode = off; pragma cache_size = -{_CACHE_KIB}; {schema}")

    def run(self, script: str) -> None:
        with using_scratch():
            self._database.executescript(script)

    def insert(self, table: str, rows: Sequence[Sequence[object]]) -> None:
        if rows:
            marks = ", ".join("?" * len(rows[0]))
            with using_scratch():
                self._database.executemany(f"insert into {table} values ({marks})", rows)

    def select(self, query: str, *values: object) -> Iterator[Any]:
        with using_scratch():
            # Not `yield from`, which would close the cursor after the database may be gone.
            for row in self._database.execute(query, values):  # noqa: UP028
                yield row


SortKey = tuple[int | bytes, int, int, int]


def sorted_jobs(keyed: Iterable[tuple[SortKey, Job]]) -> Iterator[Job]:
    """A stable sort. It takes all the jobs before it returns."""
    held: list[tuple[SortKey, Job]] = []
    scratch, rows, spilled = None, 0, 0
    for pair in keyed:
        if rows > ROWS_SORTED_IN_MEMORY:
            scratch = scratch or Scratch("create table jobs (a, b, c, d, number, piece)")
            spilled, rows = _spill(held, spilled, scratch), 0
        held.append(pair)
        rows += 1 + len(pair[1].steps)
    if scratch is None:
        return map(itemgetter(1), sorted(held, key=itemgetter(0)))
    _spill(held, spilled, scratch)
    pieces = scratch.select("select number, piece from jobs order by a, b, c, d, rowid")
    return (
        packing.unpacked(map(itemgetter(1), same)) for _, same in groupby(pieces, itemgetter(0))
    )


def _spill(held: list[tuple[SortKey, Job]], first: int, scratch: Scratch) -> int:
    """Empties the list. Returns the number for the next job."""
    numbered = enumerate(held, first)
    rows = [(*key, n, piece) for n, (key, job) in numbered for piece in packing.packed(job)]
    scratch.insert("jobs", rows)
    following = first + len(held)
    held.clear()
    return following
