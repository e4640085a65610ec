"""What the fakes and clients share: deadlines, a thread for each client, and scripted faults."""

from __future__ import annotations

import atexit
import os
import selectors
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

RECEIVE_SIZE = 1 << 16
RETRY_INTERVAL = 0.01

Serve = Callable[[socket.socket, threading.Event], None]
"""Gets a client, and an event that is set when it must stop."""


def time_left(deadline: float | None) -> float | None:
    if deadline is None:
        return None
    if (left := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return left


def reason_of(error: OSError) -> str:
    return error.strerror or str(error)


class Listener:
    def __init__(self, bound: socket.socket, serve: Serve) -> None:
        self._socket, self._serve = bound, serve
        self._stopping = threading.Event()
        self._clients: dict[socket.socket, threading.Thread] = {}
        self._lock = threading.Lock()
        self._owner = os.getpid()
        bound.listen(socket.SOMAXCONN)
        bound.setblocking(False)
        self._bell, self._ringer = socket.socketpair()
        self._acceptor = threading.Thread(target=self._accept_all, daemon=True)
        self._acceptor.start()
        atexit.register(self.close)

    def close(self) -> None:
        if self._stopping.is_set() or os.getpid() != self._owner:
            return
        atexit.unregister(self.close)
        self._stopping.set()
        self._withdraw()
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

    def _withdraw(self) -> None:
        """Removes whatever lets clients find it."""

    def _accept_all(self) -> None:
        with selectors.PollSelector() as selector:
            selector.register(self._socket, selectors.EVENT_READ)
            selector.register(self._bell, selectors.EVENT_READ)
            while selector.select() and not self._stopping.is_set():
                try:
                    client, _ = self._socket.accept()
                except OSError:  # Out of descriptors, until some client leaves.
                    self._stopping.wait(RETRY_INTERVAL)
                    continue
                thread = threading.Thread(target=self._serve_one, args=(client,), daemon=True)
                with self._lock:
                    self._clients[client] = thread
                try:
                    thread.start()
                except RuntimeError:  # Out of threads.
                    self._forget(client)

    def _serve_one(self, client: socket.socket) -> None:
        try:
            self._serve(client, self._stopping)
        finally:
            self._forget(client)

    def _forget(self, client: socket.socket) -> None:
        with self._lock:
            del self._clients[client]
            client.close()


@dataclass(kw_only=True)
class Fault:
    on: str = ""
    code: int | None = None
    """The error with which the request is refused."""
    comment: str | None = None
    delay: float = 0
    hang: bool = False
    short_reply: int | None = None
    times: int | None = None

    def deliver(
        self, reply: bytes, client: socket.socket, stopping: threading.Event, timeout: float | None
    ) -> bool:
        """Sends the reply, or spoils it. Returns whether the client is still worth serving."""
        if self.hang and not stopping.is_set():
            client.settimeout(None)
            while client.recv(RECEIVE_SIZE):
                pass
        if self.hang or (self.delay and stopping.wait(self.delay)):
            return False
        # The time-out is for each piece, since a long reply may take longer than that.
        client.settimeout(timeout)
        unsent = memoryview(reply)[: self.short_reply]
        while unsent:
            unsent = unsent[client.send(unsent) :]
        return self.short_reply is None and not stopping.is_set()


def next_fault(script: list[Fault], name: str) -> Fault:
    """The first that is due for a request of this type, or one that does nothing."""
    fault = next((f for f in script if f.on == name and f.times != 0), Fault())
    if fault.times:
        fault.times -= 1
    return fault
