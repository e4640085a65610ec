"""Step sockets: their names, and how to reach one."""

from __future__ import annotations

import os
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from slurmpack.stepd.errors import StepdError
from slurmpack.wire import StepId
from slurmpack.wire.releases import Release
from slurmpack.wire.sentinels import INFINITE
from slurmpack.wire.step_ids import OLD_STEP_NUMBERS, no_component

SocketPath = str | os.PathLike[str]

_NAME = re.compile(r"(.+)_([0-9]{1,10})\.([0-9]{1,10})(?:\.([0-9]{1,10}))?", re.DOTALL)
_LONGEST_ADDRESS = 103
_OPEN_FILES = "/proc/self/fd"


class StepSocket(NamedTuple):
    path: Path
    node: str
    step_id: StepId

    def __fspath__(self) -> str:
        return str(self.path)


def step_socket(path: SocketPath, release: Release | None = None) -> StepSocket | None:
    """What a name such as `node1_12.0` says, if it is of that form."""
    match = _NAME.fullmatch(os.path.basename(path))
    if not match:
        return None
    job, step = int(match[2]), int(match[3])
    unsplit = no_component(release) if release else None
    component = int(match[4]) if match[4] else unsplit
    if max(job, step, component or 0) > INFINITE:
        return None
    step = OLD_STEP_NUMBERS.get(step, step)
    step_id = StepId(job_id=job, step_id=step, step_het_comp=component)
    return StepSocket(Path(path), match[1], step_id)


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
