"""A private Unix socket with a thread for each client."""

from __future__ import annotations

import atexit
import os
import selectors
import socket
import stat
import threading
from collections.abc import Callable
from contextlib import suppress

from slurmpack.stepd.errors import StepdError
from slurmpack.stepd.sockets import RETRY_INTERVAL, reason_of, short_address, try_to_connect


class Listener:
    def __init__(self, path: str, serve: Callable[[socket.socket, threading.Event], None]) -> None:
        """`serve` gets a client, and an event that is set when it must stop."""
        self._path, self._serve = os.path.abspath(path), serve
        self.stopping = threading.Event()
        self._clients: dict[socket.socket, threading.Thread] = {}
        self._lock = threading.Lock()
        self._owner = os.getpid()
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
        try:
            self._bind()
        except OSError as error:
            self._socket.close()
            raise StepdError(f"{path}: can't listen: {reason_of(error)}") from error
        self._bell, self._ringer = socket.socketpair()
        self._acceptor = threading.Thread(target=self._accept_all, daemon=True)
        self._acceptor.start()
        atexit.register(self.close)

    def _bind(self) -> None:
        _remove_if_dead(self._path)
        with short_address(self._path) as address:
            self._socket.bind(address)
        self._identity = os.lstat(self._path)
        os.chmod(self._path, 0o600)  # Nobody can connect before the next line.
        self._socket.listen(socket.SOMAXCONN)
        self._socket.setblocking(False)

    def close(self) -> None:
        if self.stopping.is_set() or os.getpid() != self._owner:
            return
        atexit.unregister(self.close)
        self.stopping.set()
        with suppress(OSError):
            if os.path.samestat(os.lstat(self._path), self._identity):
                os.unlink(self._path)
        self._ringer.send(b"!")
        self._acceptor.join()
        with self._lock:
            others = {c: t for c, t in self._clients.items() if t is not threading.current_thread()}
            # A client's own thread may hold a lock that the others are waiting for.
            may_wait = len(others) == len(self._clients)
            for client in others:
                with suppress(OSError):
                    client.shutdown(socket.SHUT_RDWR)
        for thread in others.values() if may_wait else ():
            thread.join()
        for own in (self._socket, self._bell, self._ringer):
            own.close()

    def _accept_all(self) -> None:
        with selectors.PollSelector() as selector:
            selector.register(self._socket, selectors.EVENT_READ)
            selector.register(self._bell, selectors.EVENT_READ)
            while selector.select() and not self.stopping.is_set():
                try:
                    client, _ = self._socket.accept()
                except OSError:  # Out of descriptors, until some client leaves.
                    self.stopping.wait(RETRY_INTERVAL)
                    continue
                thread = threading.Thread(target=self._serve_one, args=(client,), daemon=True)
                with self._lock:
                    self._clients[client] = thread
                thread.start()

    def _serve_one(self, client: socket.socket) -> None:
        try:
            self._serve(client, self.stopping)
        finally:
            with self._lock:
                del self._clients[client]
                client.close()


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
