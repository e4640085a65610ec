"""Tables as files. Tasks write parts of tables, which are joined into one file a table."""

from __future__ import annotations

import os
import shutil
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import Any

import pyarrow as pa

from slurmpack import __version__
from slurmpack.columnar import NAMES
from slurmpack.errors import OutputError, SlurmpackError, UnreadableInputError
from slurmpack.export import inputs
from slurmpack.export.folder import Folder
from slurmpack.export.inputs import Share, TheRest
from slurmpack.export.tasks import Result, Settings, merge_parts, read_share, write_tables
from slurmpack.export.workers import Runner, Tasks, in_this_process
from slurmpack.jobs.intake import batch_of
from slurmpack.names import Names
from slurmpack.output.access import access_for
from slurmpack.output.atomic import atomic_file, link_whole_file
from slurmpack.sources.record import Note, Problem

_SECONDS_BEFORE_PROGRESS = 1
_AGAIN = "the same command again, with no --force,"


class Export:
    def __init__(
        self,
        paths: Sequence[str],
        output: str,
        settings: Settings,
        report: Callable[[Problem], object],
        names: Names,
        everything_read: Sequence[str],
    ) -> None:
        """The names bear only on tables that every run makes afresh.

        `everything_read` has `paths` and the files of names, and decides who may read the tables.
        """
        inputs.refuse_missing(paths)
        self._names, self._everything_read = names, everything_read
        self._paths, self._settings, self._report = paths, settings, report
        self._folder = Folder(output, settings.format)
        # A filter knows an archived step only by its job's row, which is in another file.
        self.shares = inputs.shares_of(
            paths, can_split=not settings.filters.needs_order, output=output
        )
        choices = _choices(settings)
        self._fingerprints = [inputs.fingerprint(share, choices) for share in self.shares]

    def run(self, runner: Runner, *, force: bool) -> None:
        folder = self._folder
        files = [file for share in self.shares for file in share.files]
        if force and folder.tables():
            self._refuse_fruitless_path()
        with folder.opened(self._fingerprints, files, force):
            results = self._read(runner)
            is_clean = all(result.is_clean for result in results)
            is_lost = any(isinstance(p, UnreadableInputError) for r in results for p in r.problems)
            if any(result.parts for result in results) or not is_lost:
                self._publish(self._merge_and_tidy(runner, results))
            if is_clean:
                folder.forget()
            elif folder.can_resume:
                self._report(Note(f"{_AGAIN} will read only the files that failed"))

    def _refuse_fruitless_path(self) -> None:
        """Refuse a path that holds no readable input.

        Such a path is probably a mistake, which would replace good tables with partial ones.
        """
        if path := inputs.first_without_input(self._paths, self._settings.options):
            kept = f"so the tables in {self._folder.path} are left as they are"
            raise UnreadableInputError(f"{path}: holds nothing that slurmpack reads, {kept}")

    def _read(self, runner: Runner) -> list[Result]:
        earlier = enumerate(map(self._folder.earlier_result, self._fingerprints))
        results = {index: result for index, result in earlier if result}
        if results:
            count = sum(len(self.shares[index].files) for index in results)
            self._report(Note(f"resuming: {count} file(s) were read by an earlier run"))
        for problem in (problem for result in results.values() for problem in result.problems):
            self._report(problem)
        waiting = [index for index in range(len(self.shares)) if index not in results]
        sizes = {index: inputs.size_of(self.shares[index]) for index in waiting}
        with _progress("reading", sum(sizes.values()), "B") as bar:
            for index, outcome in self._outcomes(runner, sizes, bar.update):
                results[index] = result = _as_result(outcome, self.shares[index])
                if result.is_clean:
                    self._folder.remember(self._fingerprints[index], result)
                for problem in result.problems:
                    bar.clear()
                    self._report(problem)
        self._settings.filters.undated += sum(result.undated for result in results.values())
        return [results[index] for index in sorted(results)]

    def _outcomes(
        self, runner: Runner, sizes: dict[int, int], advance: Callable[[int], object]
    ) -> Iterator[tuple[int, Any]]:
        """Workers take the largest shares first. `TheRest` may need our standard input."""

        def task(index: int) -> partial[Result]:
            return partial(read_share, self._folder.work, self.shares[index], self._settings)

        away = [i for i in sizes if not isinstance(self.shares[i], TheRest)]
        away = [] if runner is in_this_process else sorted(away, key=lambda i: -sizes[i])
        for place, outcome in runner([task(index) for index in away]):
            advance(sizes[away[place]])
            yield away[place], outcome
        here = sorted(set(sizes) - set(away))
        for place, outcome in in_this_process([partial(task(index), advance) for index in here]):
            yield here[place], outcome

    def _merge_and_tidy(self, runner: Runner, read: list[Result]) -> dict[str, str]:
        """Each table's file. The disk writes the record tables while the tidy ones are made."""
        work, format_ = self._folder.work, self._settings.format
        tables = self._merged(runner, (result.parts for result in read), format_)
        of_jobs = self._merged(runner, (result.job_parts for result in read), "parquet")
        # Workers are forked, which is safe only before DuckDB starts its threads.
        from slurmpack.export import tidy

        pa.default_memory_pool().release_unused()
        names = tidy.stored_names(self._names, (name for result in read for name in result.names))
        database = tidy.new_database()
        database.open_tables(tables if format_ == "parquet" else of_jobs, _raise, names=names)
        if self._settings.filters.leaves_out:
            names = tidy.of_its_jobs(names, database)
        of_names = [(NAMES, batch_of(NAMES, names).rows)] if names else []
        tables |= write_tables(work, chain(of_names, tidy.tidy_rows(database)), format_)
        database.engine.connection.close()
        return tables

    def _merged(
        self, runner: Runner, parts: Iterable[dict[str, str]], format_: str
    ) -> dict[str, str]:
        by_table = defaultdict(list)
        for table, path in chain.from_iterable(map(dict.items, parts)):
            by_table[table].append(path)
        largest_first = sorted(by_table, key=lambda t: -sum(map(os.path.getsize, by_table[t])))
        merges = [
            partial(merge_parts, self._folder.work, t, by_table[t], format_) for t in largest_first
        ]
        return dict(zip(largest_first, _all(runner, "joining", merges), strict=True))

    def _publish(self, files: dict[str, str]) -> None:
        folder = self._folder
        access = access_for(os.path.join(folder.path, "jobs"), self._everything_read)
        for table, path in files.items():
            if not link_whole_file(path, folder.staged(table), access):
                with atomic_file(folder.staged(table), access) as output, open(path, "rb") as file:
                    shutil.copyfileobj(file, output)
        folder.publish(files)


def _raise(problem: Problem) -> None:
    raise OutputError(str(problem))


def _choices(settings: Settings) -> object:
    """All that a share's result depends on, besides its files."""
    filters = settings.filters
    lists = (sorted(map(str, s)) for s in (filters.types, filters.excluded_types, filters.jobs))
    output = __version__, Result._fields, settings.format, settings.show_secrets
    options = settings.options._replace(state_files=frozenset())  # A set's order varies.
    return output, options, *lists, filters.since, filters.until, filters.users


def _as_result(outcome: Result | Exception, share: Share) -> Result:
    if isinstance(outcome, OutputError):
        raise outcome
    if isinstance(outcome, Exception):
        return Result({}, {}, [UnreadableInputError(f"{share.name}: failed: {_reason(outcome)}")])
    return outcome


def _reason(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "ran out of memory"
    return str(error) if isinstance(error, SlurmpackError) else f"{type(error).__name__}: {error}"


def _all(runner: Runner, label: str, tasks: Tasks) -> list[Any]:
    results = {}
    with _progress(label, len(tasks), " parts") as bar:
        for index, outcome in runner(tasks):
            if isinstance(outcome, Exception):
                reason = f"{_reason(outcome)}; {_AGAIN} will resume"
                raise OutputError(f"{label} failed: {reason}") from outcome
            results[index] = outcome
            bar.update(1)
    return [results[index] for index in sorted(results)]


@contextmanager
def _progress(label: str, total: int, unit: str) -> Iterator[Any]:
    from tqdm import tqdm

    # Workers are forked, which is safe only with no other thread.
    tqdm.monitor_interval = 0
    with tqdm(
        desc=label,
        total=total or None,
        unit=unit,
        unit_scale=unit == "B",
        delay=_SECONDS_BEFORE_PROGRESS,
        leave=False,
        disable=not sys.stderr.isatty(),
    ) as bar:
        yield bar
