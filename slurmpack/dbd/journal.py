"""A queue file that grows by one message at a time."""

from __future__ import annotations

import os
import sys
from contextlib import suppress

from slurmpack.errors import OutputError
from slurmpack.protocol import queue
from slurmpack.protocol.payloads import Payload
from slurmpack.serving import reason_of
from slurmpack.wire.releases import Release


class Journal:
    def __init__(self, path: str | os.PathLike[str], *, is_durable: bool = True) -> None:
        self.path, self._is_durable = os.fspath(path), is_durable
        self._release: Release | None = None
        self._size = 0
        try:
            self._file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o600)
        except FileExistsError:
            raise OutputError(
                f"{self.path} exists; to serve its jobs, give it as an input"
            ) from None
        except OSError as error:
            raise OutputError(f"{self.path}: {reason_of(error)}") from error

    def append(self, payload: Payload) -> None:
        """When this returns, the message is on disk. If it raises, the file is as it was."""
        release = payload.release
        if self._release not in (None, release):
            raise OutputError(f"{self.path} is a queue of {self._release}, not of {release}")
        first, record = queue.build(release.protocol_version, [payload.build()], sys.byteorder)
        data = record if self._release else first + record
        try:
            unwritten = memoryview(data)
            while unwritten:
                unwritten = unwritten[os.write(self._file, unwritten) :]
            if self._is_durable:
                os.fsync(self._file)
        except OSError as error:
            with suppress(OSError):
                os.ftruncate(self._file, self._size)
            raise OutputError(f"{self.path}: {reason_of(error)}") from error
        self._release, self._size = release, self._size + len(data)

    def close(self) -> None:
        if self._file >= 0:
            os.close(self._file)
        self._file = -1
