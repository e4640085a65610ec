"""The pieces of work. Each writes only into a new folder, so it can be run again, anywhere."""

from __future__ import annotations

import copy
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from slurmpack.columnar.batches import batches
from slurmpack.columnar.schemas import Batch
from slurmpack.errors import DecodeError, OutputError
from slurmpack.export.formats import FORMATS, WHOLE_FILES, Writer
from slurmpack.export.inputs import Share
from slurmpack.garbage import rare_garbage_collection
from slurmpack.jobs.intake import Intake
from slurmpack.jobs.record_types import TABLES_READ
from slurmpack.names import Entry, Names
from slurmpack.output.atomic import start_syncing
from slurmpack.sources.filters import Filters
from slurmpack.sources.recognition import Recognised
from slurmpack.sources.record import Note, Options, Problem
from slurmpack.sources.stream import Input

_HELD_BYTES = 32 << 20
_FEW_BATCHES = 4
_KEPT_PROBLEMS = 1000


class Settings(NamedTuple):
    format: str
    options: Options
    filters: Filters
    show_secrets: bool


class Result(NamedTuple):
    parts: dict[str, str]
    """Each table's file."""
    job_parts: dict[str, str]
    """Parts for Parquet of the tables that jobs are made from, if `parts` are in another format."""
    problems: list[Problem]
    names: Sequence[Entry] = ()
    undated: int = 0

    @property
    def is_clean(self) -> bool:
        return all(isinstance(problem, Note) for problem in self.problems)


class _Output:
    """Holds rows until they make a row group of a useful size."""

    def __init__(self, folder: str, writer: type[Writer], files: ExitStack) -> None:
        self._folder, self._writer, self._files = folder, writer, files
        self.paths: dict[str, str] = {}
        self._parts: dict[str, Writer] = {}
        self._held: dict[str, list[pa.RecordBatch]] = {}
        self._sizes: dict[str, int] = {}

    def add(self, table: str, rows: pa.RecordBatch) -> None:
        held = self._held.setdefault(table, [])
        held.append(rows)
        self._sizes[table] = self._sizes.get(table, 0) + rows.nbytes
        # A batch of a few rows takes far more memory than its data.
        if len(held) > _FEW_BATCHES and self._sizes[table] < _HELD_BYTES // _FEW_BATCHES:
            held[:] = pa.Table.from_batches(held).combine_chunks().to_batches() or [rows]
        if sum(self._sizes.values()) > _HELD_BYTES:
            self._write(max(self._sizes, key=self._sizes.__getitem__))

    def finish(self) -> None:
        for table in list(self._held):
            self._write(table)

    def _write(self, table: str) -> None:
        rows = pa.Table.from_batches(self._held.pop(table))
        del self._sizes[table]
        if table not in self._parts:
            path = self.paths[table] = os.path.join(self._folder, f"{table}.part")
            file = self._files.enter_context(open(path, "wb"))  # noqa: SIM115
            self._parts[table] = self._writer(file, rows)
            self._files.callback(self._parts[table].close)
        self._parts[table].write(rows)


@contextmanager
def _output(work_folder: str, writer: type[Writer]) -> Iterator[_Output]:
    # Freeing one large allocation raises glibc's threshold for returning memory to the kernel.
    # The decoder's arrays are then reused, not mapped afresh for every block.
    np.empty(30 << 20, np.uint8)
    with _writing_in(work_folder), ExitStack() as files:
        output = _Output(tempfile.mkdtemp(dir=work_folder), writer, files)
        yield output
        output.finish()


@contextmanager
def _writing_in(work_folder: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise OutputError(f"{work_folder}: can't be written: {reason}") from error


@rare_garbage_collection()
def read_share(
    work_folder: str,
    share: Share,
    settings: Settings,
    on_progress: Callable[[int], object] | None = None,
) -> Result:
    """`on_progress` is told how many more bytes have been read."""
    filters, progress = copy.deepcopy(settings.filters), _Progress(on_progress)
    problems: list[Problem] = []
    untold = 0
    inputs = map(progress.follow, share.inputs(settings.options))
    intake = Intake(settings.show_secrets, names := Names())
    with (
        _output(work_folder, FORMATS[settings.format]) as output,
        _output(work_folder, FORMATS["parquet"]) as of_jobs,
    ):
        for item in batches(inputs, settings.options, filters, intake):
            if isinstance(item, Batch):
                output.add(item.table, item.rows)
                if settings.format != "parquet" and item.table in TABLES_READ:
                    of_jobs.add(item.table, item.rows)
                progress.update()
            elif len(problems) >= _KEPT_PROBLEMS and isinstance(item, DecodeError):
                untold += 1
            else:
                problems.append(_without_bytes(item))
    if untold:
        problems.append(DecodeError(f"{untold} more faults; `check` lists all", source=share.name))
    problems += filters.job_and_user_notes()
    return Result(output.paths, of_jobs.paths, problems, list(names.entries()), filters.undated)


def _without_bytes(problem: Problem) -> Problem:
    """A copy with neither the input's bytes nor a traceback, which would keep them alive."""
    if isinstance(problem, DecodeError):
        problem = copy.copy(problem)
        problem.raw = None
    return problem


class _Progress:
    def __init__(self, tell: Callable[[int], object] | None) -> None:
        self._tell, self._told = tell, 0
        self._file: Input | None = None

    def follow(self, item: Recognised | Problem) -> Recognised | Problem:
        if isinstance(item, Recognised) and item.source.outermost is not self._file:
            self.update()
            self._file, self._told = item.source.outermost, 0
        return item

    def update(self) -> None:
        if self._tell and self._file and self._file.position > self._told:
            self._tell(self._file.position - self._told)
            self._told = self._file.position


def write_tables(
    work_folder: str, rows: Iterable[tuple[str, pa.RecordBatch]], format_: str
) -> dict[str, str]:
    """Returns each table's file."""
    with _output(work_folder, WHOLE_FILES[format_]) as output:
        for table, some in rows:
            output.add(table, some)
    return output.paths


def merge_parts(work_folder: str, table: str, paths: Sequence[str], format_: str) -> str:
    """Joins a table's parts into one, and starts to write it to the disk without waiting."""
    path = paths[0]
    with _writing_in(work_folder):
        if len(paths) > 1 or format_ == "parquet":
            path = os.path.join(tempfile.mkdtemp(dir=work_folder), f"{table}.part")
            with open(path, "wb") as output:
                FORMATS[format_].join(paths, output)
        with open(path, "rb") as file:
            start_syncing(file)
    return path
