"""A private Unix socket, removed when it closes."""

from __future__ import annotations

import os
import socket
import stat
from collections.abc import Callable
from contextlib import suppress

from slurmpack.serving import reason_of
from slurmpack.stepd.errors import StepdError
from slurmpack.stepd.sockets import short_address, try_to_connect


def bind_private(path: str) -> tuple[socket.socket, Callable[[], None]]:
    """The socket, and a function that removes its file unless another has taken the name."""
    absolute = os.path.abspath(path)
    bound = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
    try:
        _remove_if_dead(absolute)
        with short_address(absolute) as address:
            bound.bind(address)
        identity = os.lstat(absolute)
        os.chmod(absolute, 0o600)  # Nobody can connect until it listens.
    except OSError as error:
        bound.close()
        raise StepdError(f"{path}: can't listen: {reason_of(error)}") from error

    def remove() -> None:
        with suppress(OSError):
            if os.path.samestat(os.lstat(absolute), identity):
                os.unlink(absolute)

    return bound, remove


def _remove_if_dead(path: str) -> None:
    if not os.path.lexists(path):
        return
    if not stat.S_ISSOCK(os.lstat(path).st_mode):
        raise FileExistsError("something that is not a socket has that name")
    with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM) as probe:
        try:
            try_to_connect(probe, path)
        except ConnectionRefusedError:
            os.unlink(path)
            return
    raise FileExistsError("another process is serving that socket")
