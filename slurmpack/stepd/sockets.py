"""Finding a step's socket, and connecting to it."""

from __future__ import annotations

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from slurmpack.protocol.stepd.sockets import SocketPath, StepSocket, step_socket
from slurmpack.stepd.errors import StepdError

_LONGEST_ADDRESS = 103
_OPEN_FILES = "/proc/self/fd"


def find_step_sockets(spool_dir: SocketPath, *, job_id: int | None = None) -> list[StepSocket]:
    """The sockets in a node's SlurmdSpoolDir, by job and step. A crash can leave dead ones."""
    try:
        named = [step_socket(path) for path in Path(spool_dir).iterdir() if path.is_socket()]
    except OSError as error:
        raise StepdError(f"{os.fspath(spool_dir)}: can't be listed: {error.strerror}") from error
    found = [each for each in named if each and job_id in (None, each.step_id.job_id)]
    return sorted(found, key=lambda each: (each.step_id.job_id, each.step_id.step_id, each.path))


@contextmanager
def short_address(path: str) -> Iterator[str]:
    """A name for `path` that fits a socket address, which a deep temporary folder doesn't."""
    if len(os.fsencode(path)) <= _LONGEST_ADDRESS or not os.path.isdir(_OPEN_FILES):
        yield path
        return
    folder, name = os.path.split(path)
    descriptor = os.open(folder or ".", os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield f"{_OPEN_FILES}/{descriptor}/{name}"
    finally:
        os.close(descriptor)


def try_to_connect(client: socket.socket, path: str) -> bool:
    """False while the listener's queue is full. Leaves the socket non-blocking."""
    client.setblocking(False)
    try:
        with short_address(path) as address:
            client.connect(address)
    except BlockingIOError:
        return False
    return True
