"""The pieces of work. Each writes only into a new folder, so it can be run again, anywhere."""

from __future__ import annotations

import copy
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from slurmpack.columnar.batches import batches
from slurmpack.columnar.schemas import Batch
from slurmpack.errors import DecodeError, OutputError
from slurmpack.export.formats import FORMATS, Part
from slurmpack.export.inputs import Share
from slurmpack.garbage import rare_garbage_collection
from slurmpack.jobs.tidy import tasks as tidy
from slurmpack.jobs.tidy.spill import Chunk, Spill
from slurmpack.output.atomic import atomic_file, link_whole_file, start_syncing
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
    chunks: list[Chunk]
    problems: list[Problem]
    undated: int = 0

    @property
    def is_clean(self) -> bool:
        return all(isinstance(problem, Note) for problem in self.problems)


class _Output:
    """Holds rows until they make a row group of a useful size."""

    def __init__(self, folder: str, format_: str, files: ExitStack) -> None:
        self._folder, self._format, self._files = folder, format_, files
        self.spill = Spill(files.enter_context(open(os.path.join(folder, "spill"), "wb")))  # noqa: SIM115
        self.paths: dict[str, str] = {}
        self._parts: dict[str, Part] = {}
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
            self._parts[table] = FORMATS[self._format](file, rows)
            self._files.callback(self._parts[table].close)
        self._parts[table].write(rows)


@contextmanager
def _output(work_folder: str, format_: str) -> Iterator[_Output]:
    # Freeing one large allocation raises glibc's threshold for returning memory to the kernel.
    # The decoder's arrays are then reused, not mapped afresh for every block.
    np.empty(30 << 20, np.uint8)
    with _writing_in(work_folder), ExitStack() as files:
        output = _Output(tempfile.mkdtemp(dir=work_folder), format_, files)
        yield output
        output.finish()


@contextmanager
def _writing_in(work_folder: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise OutputError(f"{work_folder}: can't be written: {reason}") from error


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
    with _output(work_folder, settings.format) as output:
        for item in batches(inputs, settings.options, filters, settings.show_secrets):
            if isinstance(item, Batch):
                output.add(item.table, item.rows)
                tidy.keep(item.table, item.rows, output.spill)
                progress.update()
            elif len(problems) >= _KEPT_PROBLEMS and isinstance(item, DecodeError):
                untold += 1
            else:
                problems.append(_without_bytes(item))
    if untold:
        problems.append(DecodeError(f"{untold} more faults; `check` lists all", source=share.name))
    problems += filters.job_and_user_notes()
    return Result(output.paths, output.spill.chunks, problems, filters.undated)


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


@rare_garbage_collection()
def make_tidy(work_folder: str, task: tidy.Task, format_: str) -> Result:
    with _output(work_folder, format_) as output:
        for table, rows in task(output.spill):
            output.add(table, rows)
    return Result(output.paths, output.spill.chunks, [])


def merge_parts(work_folder: str, table: str, paths: Sequence[str], format_: str) -> Result:
    """Joins a table's parts into one, and starts to write it to the disk without waiting."""
    path = paths[0]
    with _writing_in(work_folder):
        if len(paths) > 1:
            path = os.path.join(tempfile.mkdtemp(dir=work_folder), f"{table}.part")
            with open(path, "wb") as output:
                FORMATS[format_].join(paths, output)
        with open(path, "rb") as file:
            start_syncing(file)
    return Result({table: path}, [], [])


def stage_table(paths: Sequence[str], format_: str, destination: str, mode: int) -> None:
    """Makes a table's final file from its parts, and waits until it is on the disk."""
    if len(paths) > 1 or not link_whole_file(paths[0], destination, mode):
        with atomic_file(destination, mode) as output:
            FORMATS[format_].join(paths, output)
