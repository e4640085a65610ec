"""A private Unix socket, removed when it closes."""

from __future__ import annotations

import os
import socket
import stat
from contextlib import suppress

from slurmpack.serving import Listener, Serve, reason_of
from slurmpack.stepd.errors import StepdError
from slurmpack.stepd.sockets import short_address, try_to_connect


class SocketListener(Listener):
    def __init__(self, path: str, serve: Serve) -> None:
        self._path = os.path.abspath(path)
        bound = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
        try:
            _remove_if_dead(self._path)
            with short_address(self._path) as address:
                bound.bind(address)
            self._identity = os.lstat(self._path)
            os.chmod(self._path, 0o600)  # Nobody can connect until it listens.
        except OSError as error:
            bound.close()
            raise StepdError(f"{path}: can't listen: {reason_of(error)}") from error
        super().__init__(bound, serve)

    def _withdraw(self) -> None:
        with suppress(OSError):
            if os.path.samestat(os.lstat(self._path), self._identity):
                os.unlink(self._path)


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
