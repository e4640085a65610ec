"""The output folder, and the work in it that lets a second run resume."""

from __future__ import annotations

import fcntl
import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from slurmpack.columnar.schemas import TIDY_TABLES
from slurmpack.errors import OutputError
from slurmpack.export.tasks import Result
from slurmpack.jobs.tidy.spill import Chunk
from slurmpack.messages.catalog import is_name
from slurmpack.render.atomic import refuse_overwriting, sync_folder
from slurmpack.sources.record import Note

WORK = ".slurmpack-unfinished"
_PUBLISHED = "published"
_REMOVED_AT_ONCE = 4


class Folder:
    def __init__(self, path: str, format_: str) -> None:
        self.path, self._suffix = path, f".{format_}"
        self.work = os.path.join(os.path.realpath(path), WORK)
        self._finished: dict[str, Result] = {}

    @contextmanager
    def opened(self, fingerprints: Sequence[str], inputs: list[str], force: bool) -> Iterator[None]:
        """Whatever ends the block, the work is kept only if some of it can be used again."""
        if os.path.lexists(self.path) and not os.path.isdir(self.path):
            raise OutputError(f"{self.path} is not a folder")
        published = self._load(_PUBLISHED) or {"shares": [], "files": {}}
        own = published["files"] if set(published["shares"]) <= set(fingerprints) else {}
        for name in self._tables():
            path = os.path.join(self.path, name)
            refuse_overwriting(path, inputs=inputs, force=force or own.get(name) == _stamp(path))
        is_new = not os.path.exists(self.path)
        os.makedirs(self.work, 0o700, exist_ok=True)
        with self._locked():
            try:
                yield
            finally:
                self._clear_unneeded()
                if is_new:
                    with suppress(OSError):
                        os.rmdir(self.path)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with open(os.path.join(self.work, "lock"), "w") as lock:
            try:
                fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except (BlockingIOError, PermissionError):
                raise OutputError(f"another export is writing to {self.path}") from None
            except OSError:
                pass  # Some cluster file systems have no locks.
            yield

    def _tables(self) -> list[str]:
        """The files here that an export in this format could have written."""
        names = os.listdir(self.path) if os.path.isdir(self.path) else []
        stems = (name.removesuffix(self._suffix) for name in names if name.endswith(self._suffix))
        return sorted(stem + self._suffix for stem in stems if _is_table(stem))

    def earlier_result(self, fingerprint: str) -> Result | None:
        saved = self._load(fingerprint)
        if not saved or any(_stamp(path) != stamp for path, stamp in saved["files"].items()):
            return None
        parts, chunks, notes, undated = saved["result"]
        chunks = [Chunk._make((*facts, tuple(place))) for *facts, place in chunks]
        result = Result(parts, chunks, [Note(*note) for note in notes], undated)
        self._finished[fingerprint] = result
        return result

    def remember(self, fingerprint: str, result: Result) -> None:
        stamps = {path: _stamp(path) for path in _files_of(result)}
        self._save(fingerprint, {"result": result, "files": stamps})
        self._finished[fingerprint] = result

    @property
    def can_resume(self) -> bool:
        return bool(self._finished)

    def forget(self) -> None:
        self._finished.clear()

    def staged(self, table: str) -> str:
        return os.path.join(self.work, table + self._suffix)

    def publish(self, tables: Iterable[str]) -> None:
        """Puts the staged tables in place of all earlier ones, which they must not mix with."""
        files = {table + self._suffix: _stamp(self.staged(table)) for table in tables}
        self._save(_PUBLISHED, {"shares": list(self._finished), "files": files})
        for name in self._tables():
            if name not in files:
                os.unlink(os.path.join(self.path, name))
        for name in files:
            os.replace(os.path.join(self.work, name), os.path.join(self.path, name))
        sync_folder(self.path)

    def _clear_unneeded(self) -> None:
        needed = {f"{name}.json" for name in (*self._finished, _PUBLISHED)}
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
        # One that is cut short isn't JSON, and so counts as missing.
        with open(os.path.join(self.work, f"{name}.json"), "w") as file:
            file.write(json.dumps(value))


def _is_table(name: str) -> bool:
    return name in TIDY_TABLES or bool(re.fullmatch(r"UNKNOWN_\d+", name)) or is_name(name)


def _files_of(result: Result) -> set[str]:
    return {*result.parts.values(), *(chunk.place[0] for chunk in result.chunks)}


def _stamp(path: str) -> list[int]:
    try:
        status = os.stat(path)
    except OSError:
        return []
    return [status.st_size, status.st_mtime_ns]
