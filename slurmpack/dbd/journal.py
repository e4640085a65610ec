"""The file of `--queue`: JSON Lines, which name their clusters, and which Slurm can't load."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import replace

from slurmpack.errors import OutputError
from slurmpack.output.atomic import sync_folder
from slurmpack.output.jsonl import json_line
from slurmpack.serving import reason_of
from slurmpack.sources.record import Record


class Journal:
    """Appends to the file, reopening it for each message so that none goes to a deleted file."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path, self._size = os.path.abspath(path), 0
        try:
            os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
        except FileExistsError:
            raise OutputError(
                f"{self.path} exists; to serve its jobs, give it as an input"
            ) from None
        except OSError as error:
            raise OutputError(f"{self.path}: {reason_of(error)}") from error
        self._inode = os.stat(path).st_ino
        sync_folder(os.path.dirname(self.path))

    def append(self, records: list[Record]) -> None:
        """When this returns, the records are on disk. If it raises, the file is as it was."""
        data = b""
        for record in records:
            placed = replace(record, source=self.path, offset=self._size + len(data))
            data += json_line(placed, show_secrets=True)
        try:
            file = os.open(self.path, os.O_WRONLY | os.O_APPEND)
            try:
                self._write(file, data)
            finally:
                os.close(file)
        except OSError as error:
            raise OutputError(f"{self.path}: {reason_of(error)}") from error
        self._size += len(data)

    def _write(self, file: int, data: bytes) -> None:
        found = os.fstat(file)
        if (found.st_ino, found.st_size) != (self._inode, self._size):
            raise OutputError(f"{self.path} was changed by another program")
        try:
            unwritten = memoryview(data)
            while unwritten:
                unwritten = unwritten[os.write(file, unwritten) :]
            os.fsync(file)
        except OSError:
            with suppress(OSError):
                os.ftruncate(file, self._size)
            raise
