"""Where an extract goes: one file, or a folder. Either appears whole or not at all."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO

from slurmpack.errors import OutputError
from slurmpack.output.atomic import PRIVATE, atomic_file, refuse_overwriting, sync_folder
from slurmpack.sources.unwrap.files import is_inside


class Destination:
    """Which of the two it is shows only with the first input, since a tarball gives a folder."""

    def __init__(self, path: str, inputs: list[str], force: bool, cleanup: ExitStack) -> None:
        """It takes its name when `cleanup` ends without an error."""
        self._path, self._inputs, self._force, self._cleanup = path, inputs, force, cleanup
        self._file: IO[bytes] | None = None
        self._staging: str | None = None
        self._modes: dict[str, int] = {}

    @property
    def is_folder(self) -> bool:
        return self._staging is not None

    @property
    def file_count(self) -> int:
        return len(self._modes)

    def begin(self, *, is_folder: bool, mode: int | None) -> None:
        if self._file or self._staging:
            return
        for folder in filter(os.path.isdir, self._inputs):
            if self._path != "-" and is_inside(self._path, folder):
                raise OutputError(f"{self._path} is inside the input, which is never changed")
        if is_folder:
            self._staging = self._cleanup.enter_context(self._staged_folder())
        else:
            refuse_overwriting(self._path, inputs=self._inputs, force=self._force)
            self._file = self._cleanup.enter_context(atomic_file(self._path, mode))

    def add(self, wanted: str, mode: int | None) -> str:
        """The name of a new file: the one wanted, with a number if that is taken."""
        name, number = wanted, 1
        while name in self._modes:
            name = f"{wanted}-{(number := number + 1)}"
        self._modes[name] = PRIVATE if mode is None else mode & 0o777
        return name

    def remove(self, name: str) -> None:
        if self._staging:
            del self._modes[name]
            os.unlink(os.path.join(self._staging, name))

    @contextmanager
    def opened(self, name: str) -> Iterator[IO[bytes]]:
        """For reading and writing, with what it holds so far."""
        if self._file:
            yield self._file
            return
        assert self._staging
        path = os.path.join(self._staging, name)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(os.open(path, os.O_RDWR | os.O_CREAT, PRIVATE), "r+b") as file:
            yield file

    @contextmanager
    def _staged_folder(self) -> Iterator[str]:
        if self._path == "-":
            raise OutputError("several files can't go to standard output: name a folder")
        path = os.path.realpath(self._path)
        parent, name = os.path.split(path)
        staging = None
        try:
            if os.path.exists(path) and (not os.path.isdir(path) or os.listdir(path)):
                # What is there may not be anonymized, and would be shared with the rest.
                raise OutputError(f"{self._path} exists: name a folder that is new or empty")
            staging = tempfile.mkdtemp(".partial", f".{name[:100]}.", parent)
            yield staging
            for member, mode in self._modes.items():
                with open(os.path.join(staging, member), "r+b") as file:
                    os.fchmod(file.fileno(), mode)
                    os.fsync(file.fileno())
            os.rename(staging, path)
            sync_folder(parent)
        except OSError as error:
            reason = error.strerror or error
            raise OutputError(f"{self._path}: can't be written: {reason}") from error
        finally:
            if staging:
                shutil.rmtree(staging, ignore_errors=True)
