"""A queue file that grows by one message at a time."""

from __future__ import annotations

import os
import sys
from contextlib import suppress

from slurmpack.errors import OutputError
from slurmpack.output.atomic import sync_folder
from slurmpack.protocol import queue
from slurmpack.protocol.payloads import Payload
from slurmpack.serving import reason_of
from slurmpack.wire.releases import Release


class Journal:
    """It opens the file for each message, so that none is written to a file that was deleted."""

    def __init__(self, path: str | os.PathLike[str], *, is_durable: bool = True) -> None:
        self.path, self._is_durable = os.path.abspath(path), is_durable
        self._release: Release | None = None
        self._size = 0
        try:
            os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
        except FileExistsError:
            raise OutputError(
                f"{self.path} exists; to serve its jobs, give it as an input"
            ) from None
        except OSError as error:
            raise OutputError(f"{self.path}: {reason_of(error)}") from error
        self._inode = os.stat(path).st_ino
        if is_durable:
            sync_folder(os.path.dirname(self.path))

    def append(self, payload: Payload) -> None:
        """When this returns, the message is on disk. If it raises, the file is as it was."""
        release = payload.release
        if self._release not in (None, release):
            raise OutputError(f"{self.path} is a queue of {self._release}, not of {release}")
        first, record = queue.build(release.protocol_version, [payload.build()], sys.byteorder)
        data = record if self._release else first + record
        try:
            file = os.open(self.path, os.O_WRONLY | os.O_APPEND)
            try:
                self._write(file, data)
            finally:
                os.close(file)
        except OSError as error:
            raise OutputError(f"{self.path}: {reason_of(error)}") from error
        self._release, self._size = release, self._size + len(data)

    def _write(self, file: int, data: bytes) -> None:
        found = os.fstat(file)
        if (found.st_ino, found.st_size) != (self._inode, self._size):
            raise OutputError(f"{self.path} was changed by another program")
        try:
            unwritten = memoryview(data)
            while unwritten:
                unwritten = unwritten[os.write(file, unwritten) :]
            if self._is_durable:
                os.fsync(file)
        except OSError:
            with suppress(OSError):
                os.ftruncate(file, self._size)
            raise
