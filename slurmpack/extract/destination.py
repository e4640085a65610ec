"""Where an extract goes: one file, or a folder. Either appears whole or not at all."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO

from slurmpack.output.access import access_for
from slurmpack.output.atomic import atomic_file, atomic_folder, refuse_overwriting


class Destination:
    """An output file or folder. Only the first input tells which: a tarball gives a folder."""

    def __init__(self, path: str, inputs: list[str], force: bool, cleanup: ExitStack) -> None:
        """The output gets the name `path` when `cleanup` ends without an error."""
        self._path, self._inputs, self._force, self._cleanup = path, inputs, force, cleanup
        self._file: IO[bytes] | None = None
        self._staging: str | None = None
        self._names: set[str] = set()

    @property
    def is_folder(self) -> bool:
        return self._staging is not None

    @property
    def file_count(self) -> int:
        return len(self._names)

    def begin(self, *, is_folder: bool) -> None:
        if self._file or self._staging:
            return
        path, inputs, enter = self._path, self._inputs, self._cleanup.enter_context
        access = access_for(path, inputs)
        if is_folder:
            self._staging = enter(atomic_folder(path, access, inputs=inputs))
        else:
            refuse_overwriting(path, inputs=inputs, force=self._force)
            self._file = enter(atomic_file(path, access))

    def add(self, wanted: str) -> str:
        """The name of a new file: the one wanted, with a number if that is taken."""
        name, number = wanted, 1
        while name in self._names:
            name = f"{wanted}-{(number := number + 1)}"
        self._names.add(name)
        return name

    def remove(self, name: str) -> None:
        if self._staging:
            self._names.remove(name)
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
        with open(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+b") as file:
            yield file
