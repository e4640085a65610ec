"""The output folder, and the work in it that lets a second run resume."""

from __future__ import annotations

import fcntl
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from slurmpack.columnar.exported import WORK, is_table
from slurmpack.errors import OutputError
from slurmpack.export.inputs import Fingerprint
from slurmpack.export.tasks import Result
from slurmpack.names import Entry
from slurmpack.output.atomic import refuse_overwriting, sync_folder
from slurmpack.sources.record import Note

_REPLACEABLE = "replaceable"
"""Lists the tables that a second run may replace without --force, and what it must read then."""
_LOCK = "lock"
_REMOVED_AT_ONCE = 4


class Folder:
    def __init__(self, path: str, format_: str) -> None:
        self.path, self._suffix = path, f".{format_}"
        self.work = os.path.join(os.path.realpath(path), WORK)
        self._finished: dict[str, Result] = {}
        self._finished_members: list[str] = []
        self._stamps_at_start: dict[str, list[int]] = {}
        self._is_forced = False

    @contextmanager
    def opened(
        self, fingerprints: Sequence[Fingerprint], inputs: list[str], force: bool
    ) -> Iterator[None]:
        """Whatever ends the block, the work is kept only if some of it can be used again."""
        if os.path.lexists(self.path) and not os.path.isdir(self.path):
            raise OutputError(f"{self.path} is not a folder")
        members = {member for each in fingerprints for member in each.members}
        saved = self._load(_REPLACEABLE)
        replaceable = saved["files"] if saved and members.issuperset(saved["inputs"]) else {}
        self._is_forced, self._stamps_at_start = force, self._table_stamps()
        for name, stamp in self._stamps_at_start.items():
            may_replace = force or replaceable.get(name) == stamp
            refuse_overwriting(os.path.join(self.path, name), inputs=inputs, force=may_replace)
        is_new = not os.path.exists(self.path)
        os.makedirs(self.work, 0o700, exist_ok=True)
        with self._locked():
            try:
                if force:
                    self._start_afresh(members)
                yield
            finally:
                self._clear_unneeded()
                if is_new:
                    with suppress(OSError):
                        os.rmdir(self.path)

    def _start_afresh(self, members: set[str]) -> None:
        for entry in os.scandir(self.work):
            if entry.is_dir():
                shutil.rmtree(entry.path)
            elif entry.name != _LOCK:
                os.unlink(entry.path)
        # If this run is interrupted, the next resumes without --force and may replace these.
        self._save(_REPLACEABLE, {"inputs": sorted(members), "files": self._stamps_at_start})

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with open(os.path.join(self.work, _LOCK), "w") as lock:
            try:
                fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except (BlockingIOError, PermissionError):
                raise OutputError(f"another export is writing to {self.path}") from None
            except OSError:
                pass  # Some cluster file systems have no locks.
            yield

    def tables(self) -> list[str]:
        """The files here that an export in this format could have written."""
        names = os.listdir(self.path) if os.path.isdir(self.path) else []
        stems = (name.removesuffix(self._suffix) for name in names if name.endswith(self._suffix))
        return sorted(stem + self._suffix for stem in stems if is_table(stem))

    def _table_stamps(self) -> dict[str, list[int]]:
        return {name: _stamp(os.path.join(self.path, name)) for name in self.tables()}

    def earlier_result(self, fingerprint: Fingerprint) -> Result | None:
        saved = self._load(fingerprint.whole)
        if not saved or any(_stamp(path) != stamp for path, stamp in saved["files"].items()):
            return None
        parts, job_parts, notes, names, undated = saved["result"]
        notes, names = [Note(*note) for note in notes], list(map(Entry._make, names))
        result = Result(parts, job_parts, notes, names, undated)
        self._count_as_finished(fingerprint, result)
        return result

    def remember(self, fingerprint: Fingerprint, result: Result) -> None:
        stamps = {path: _stamp(path) for path in _files_of(result)}
        self._save(fingerprint.whole, {"result": result, "files": stamps})
        self._count_as_finished(fingerprint, result)

    def _count_as_finished(self, fingerprint: Fingerprint, result: Result) -> None:
        self._finished[fingerprint.whole] = result
        self._finished_members += fingerprint.members

    @property
    def can_resume(self) -> bool:
        return bool(self._finished)

    def forget(self) -> None:
        self._finished.clear()

    def staged(self, table: str) -> str:
        return os.path.join(self.work, table + self._suffix)

    def publish(self, tables: Iterable[str]) -> None:
        """Moves the staged tables in, and removes other tables, which came from other input."""
        for name, stamp in self._table_stamps().items():
            if not self._is_forced and self._stamps_at_start.get(name) != stamp:
                path = os.path.join(self.path, name)
                raise OutputError(f"{path} appeared during the run: move it, and run again")
        files = {table + self._suffix: _stamp(self.staged(table)) for table in tables}
        self._save(_REPLACEABLE, {"inputs": self._finished_members, "files": files})
        for name in self.tables():
            if name not in files:
                os.unlink(os.path.join(self.path, name))
        for name in files:
            os.replace(os.path.join(self.work, name), os.path.join(self.path, name))
        sync_folder(self.path)

    def _clear_unneeded(self) -> None:
        needed = {f"{name}.json" for name in (*self._finished, _REPLACEABLE)}
        for result in self._finished.values():
            needed.update(os.path.basename(os.path.dirname(path)) for path in _files_of(result))
        unneeded = [e.path for e in os.scandir(self.work) if e.is_dir() and e.name not in needed]
        # Removing large files is mostly waiting for the file system.
        with ThreadPoolExecutor(_REMOVED_AT_ONCE) as pool:
            pool.map(partial(shutil.rmtree, ignore_errors=True), unneeded)
        if not self._finished:
            shutil.rmtree(self.work, ignore_errors=True)

    def _load(self, name: str) -> Any:
        with suppress(OSError, ValueError), open(os.path.join(self.work, f"{name}.json")) as file:
            return json.load(file)
        return None

    def _save(self, name: str, value: object) -> None:
        # This need not be atomic: a file that is cut short isn't JSON, so `_load` ignores it.
        with open(os.path.join(self.work, f"{name}.json"), "w") as file:
            file.write(json.dumps(value))


def _files_of(result: Result) -> set[str]:
    return {*result.parts.values(), *result.job_parts.values()}


def _stamp(path: str) -> list[int]:
    try:
        status = os.stat(path)
    except OSError:
        return []
    return [status.st_size, status.st_mtime_ns]
