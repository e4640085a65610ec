"""The new folder, and beside it the folder and the list of whatever was left out or changed."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

from slurmpack.errors import OutputError
from slurmpack.output.access import Access, access_for, access_of
from slurmpack.output.atomic import atomic_file, atomic_folder
from slurmpack.output.jsonl import dumps
from slurmpack.protocol.state import Header


def side_paths(path: str) -> tuple[str, str]:
    path = os.path.normpath(path)
    return f"{path}.left-out", f"{path}.left-out.jsonl"


class NewFolder:
    """Writes the new state folder. File names are relative to the source and output folders."""

    def __init__(self, source: str, path: str, stack: ExitStack) -> None:
        self._source, self._path, self._stack = source, path, stack
        self.staging = self._staged(path)
        self._aside: str | None = None
        self._list: IO[bytes] | None = None
        self._files: dict[str, IO[bytes]] = {}

    @property
    def has_list(self) -> bool:
        return bool(self._list)

    @contextmanager
    def writing(self, name: str, written: int) -> Iterator[IO[bytes]]:
        """The file gets the time of its original, by which a stale queue is known."""
        with open(path := Path(self.staging, name), "wb") as file:
            yield file
        os.utime(path, (written, written))
        self.keep_time(name)

    def keep_time(self, name: str) -> None:
        with suppress(FileNotFoundError):
            status = os.stat(Path(self._source, name))
            os.utime(Path(self.staging, name), ns=(status.st_atime_ns, status.st_mtime_ns))

    def copy(self, name: str) -> None:
        _copy(os.path.join(self._source, name), os.path.join(self.staging, name))

    def copy_aside(self, name: str, reason: str) -> None:
        _copy(os.path.join(self._source, name), self.path_aside(name))
        self.list(name, "left out", reason, saved_in=name)

    def path_aside(self, name: str) -> str:
        self._aside = self._aside or self._staged(side_paths(self._path)[0])
        return os.path.join(self._aside, name)

    def save_row(self, header: Header, raw: bytes, action: str, reason: str, **more: Any) -> None:
        """Under its file's header, so that the rows read as a state file."""
        self._save(header.type, header.type, header.packed(), raw, action, reason, **more)

    def save_damage(self, name: str, data: bytes | memoryview, offset: int, reason: str) -> None:
        self._save(name, f"{name}.damaged", b"", data, "left out", reason, offset=offset)

    def _save(
        self,
        name: str,
        saved_in: str,
        start: bytes,
        data: bytes | memoryview,
        *why: str,
        **more: Any,
    ) -> None:
        if saved_in not in self._files:
            path = Path(self.path_aside(saved_in))
            self._files[saved_in] = self._stack.enter_context(path.open("wb"))
            self._files[saved_in].write(start)
        file = self._files[saved_in]
        self.list(name, *why, **more, size=len(data), saved_in=saved_in, saved_at=file.tell())
        file.write(data)

    def list(self, name: str, action: str, reason: str, **more: Any) -> None:
        if not self._list:
            path = side_paths(self._path)[1]
            access = access_for(path, [self._original_of("job_state")], as_copy=True)
            self._list = self._stack.enter_context(atomic_file(path, access))
        self._list.write(dumps({"file": name, "action": action, **more, "reason": reason}))

    def _staged(self, path: str) -> str:
        folder = atomic_folder(path, partial(self._access, path), inputs=[self._source])
        return self._stack.enter_context(folder)

    def _access(self, output: str, name: str) -> Access:
        if not name:
            return access_of(self._source, copied_to=output)
        original = self._original_of(name)
        access = access_of(original)
        is_made_up = original == self._source
        return access._replace(mode=0o600) if is_made_up else access

    def _original_of(self, name: str) -> str:
        """A file that the input lacks is made like its backup, or like `job_state`."""
        for each in (name, name.removesuffix(".damaged"), f"{name}.old", "job_state"):
            if os.path.exists(path := os.path.join(self._source, each)):
                return path
        return self._source


def _copy(original: str, path: str) -> None:
    if os.path.isdir(original) and not os.path.islink(original):
        os.makedirs(path, exist_ok=True)
        for name in os.listdir(original):
            _copy(os.path.join(original, name), os.path.join(path, name))
    elif os.path.isfile(original):
        shutil.copyfile(original, path)
        status = os.stat(original)
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@contextmanager
def new_folder(source: str, path: str) -> Iterator[NewFolder]:
    """The folder takes its name last, so it never exists without what it left out."""
    for beside in filter(os.path.lexists, side_paths(path)):
        raise OutputError(
            f"{beside} exists, from an earlier run: remove it, or name another folder"
        )
    with ExitStack() as stack:
        yield NewFolder(source, path, stack)
