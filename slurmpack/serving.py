"""The server loop of every fake: a thread for each client, deadlines, and scripted faults."""

from __future__ import annotations

import atexit
import os
import selectors
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, TypeVar

from slurmpack.errors import SlurmpackError
from slurmpack.messages.catalog import is_name, unknown_name
from slurmpack.messages.numbers import numbers_by_name
from slurmpack.wire.releases import RELEASES, Release

if TYPE_CHECKING:
    from typing_extensions import Self

LOOPBACK = "127.0.0.1"
RECEIVE_SIZE = 1 << 16
RETRY_INTERVAL = 0.01
_STOP_GRACE = 0.2
"""Seconds for which closing waits for the threads that are still making an answer."""

Message_co = TypeVar("Message_co", covariant=True)
Serve = Callable[[socket.socket, threading.Event], None]
"""Gets a client, and an event that is set when the server stops."""


def time_left(deadline: float | None) -> float | None:
    if deadline is None:
        return None
    if (left := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return left


def reason_of(error: OSError) -> str:
    return error.strerror or str(error)


@dataclass(kw_only=True)
class Fault:
    on: str = ""
    error: str | int | None = None
    """Slurm's name or a number for the error with which the request is refused."""
    comment: str | None = None
    delay: float = 0
    hang: bool = False
    short_reply: int | None = None
    times: int | None = None

    def code_in(self, release: Release) -> int | None:
        """The error's number, which is Slurm's general -1 in a release that lacks the name."""
        if isinstance(self.error, str):
            return numbers_by_name("error_codes", release).get(self.error, -1)
        return self.error


class Reader(Protocol[Message_co]):
    """Makes whole messages of what one client sends. It is fed no bytes when the client leaves."""

    @property
    def is_inside_frame(self) -> bool: ...
    def feed(self, data: bytes) -> object: ...
    def next_message(self) -> Message_co | None: ...


class Client:
    """One connection, as its own thread sees it."""

    def __init__(self, server: Server, peer: socket.socket, stopping: threading.Event) -> None:
        self.socket, self.stopping, self._server = peer, stopping, server

    def receive(self, reader: Reader[Message_co], *, is_due: bool = False) -> Message_co | None:
        """None when the client has left. Between messages it may be silent, unless one `is_due`."""
        deadline, timeout, has_left = None, self._server.timeout, False
        while (message := reader.next_message()) is None:
            if deadline is None and timeout is not None and (is_due or reader.is_inside_frame):
                deadline = time.monotonic() + timeout
            self.socket.settimeout(time_left(deadline))
            if has_left:
                if reader.is_inside_frame:
                    raise self._server._error("a client left in the middle of a message")
                return None
            data = self.socket.recv(RECEIVE_SIZE)
            has_left = not data
            reader.feed(data)
        return message

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Holds the server's lock. A request that waited while the server stopped is dropped."""
        with self._server._lock:
            if self.stopping.is_set():
                raise ConnectionAbortedError
            yield

    def send(self, reply: bytes, fault: Fault) -> bool:
        """Sends the reply, or spoils it. Returns whether the client is still worth serving."""
        if fault.hang and not self.stopping.is_set():
            self.socket.settimeout(None)
            while self.socket.recv(RECEIVE_SIZE):
                pass
        if fault.hang or (fault.delay and self.stopping.wait(fault.delay)):
            return False
        # The time-out is for each piece, since a long reply may take longer than that.
        self.socket.settimeout(self._server.timeout)
        unsent = memoryview(reply)[: fault.short_reply]
        while unsent:
            unsent = unsent[self.socket.send(unsent) :]
        return fault.short_reply is None and not self.stopping.is_set()


class Server:
    """The base of the fakes. A subclass's `start` calls `_listen` for each of its sockets.

    A conversation is a loop of `client.receive`; then, within `client.turn()`, `_next_fault`, the
    answer and `_report`; then `client.send`. What it raises ends that client and goes to `errors`.
    """

    _usual_request: ClassVar[str]
    """What `inject` applies to unless it is told."""
    _error: ClassVar[type[SlurmpackError]] = SlurmpackError
    _timeout_error: ClassVar[type[SlurmpackError]] = SlurmpackError
    _clients_take_every_reply: ClassVar[bool] = False
    """sacct, for one, leaves without the reply to its last message."""

    def __init__(self, timeout: float | None, on_event: Callable[[Any], object] | None) -> None:
        self.timeout = timeout
        self.requests: list[Any] = []
        """Every request's body, handshakes included, in the order received."""
        self.errors: list[SlurmpackError] = []
        """Why each client was refused or dropped."""
        self._lock = threading.Condition()
        """Re-entrant, and notified of every request and error."""
        self._on_event = on_event
        self._faults: list[Fault] = []
        self._listeners: list[Listener] = []

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> Self:
        raise NotImplementedError

    def close(self) -> None:
        """Drop every client at once, as in an outage. What was recorded stays.

        Called from `on_event`, it lets that one request have its reply.
        """
        listeners, self._listeners = self._listeners, []
        for listener in listeners:
            listener.close()

    def inject(
        self,
        on: str | None = None,
        *,
        error: str | int | None = None,
        errno: int | None = None,
        comment: str | None = None,
        delay: float = 0,
        hang: bool = False,
        short_reply: int | None = None,
        close: bool = False,
        times: int | None = 1,
    ) -> None:
        """Script a fault for the next `times` requests of the type `on`, or with None for all.

        `error`, such as "ESLURM_ACCESS_DENIED", or `errno` refuses the request. The others spoil
        only the reply: `short_reply` sends that many bytes and closes, and `close` sends none.
        """
        if isinstance(error, str) and error not in numbers_by_name("error_codes", RELEASES[-1]):
            raise ValueError(f"Slurm has no error {error!r}")
        if min(delay, short_reply or 0, times or 0) < 0:
            raise ValueError("delay, short_reply and times can't be negative")
        fault = Fault(
            on=on or self._usual_request,
            error=errno if error is None else error,
            comment=comment or (error if isinstance(error, str) else None),
            delay=delay,
            hang=hang,
            short_reply=0 if close and short_reply is None else short_reply,
            times=times,
        )
        self._check_fault(fault)
        with self._lock:
            self._faults.append(fault)

    def _check_fault(self, fault: Fault) -> None:
        if not is_name(fault.on):
            raise unknown_name(fault.on)

    def _next_fault(self, name: str) -> Fault:
        """The first that is due for a request of this type, or one that does nothing."""
        fault = next((f for f in self._faults if f.on == name and f.times != 0), Fault())
        if fault.times:
            fault.times -= 1
        return fault

    def _report(self, event: Any, body: Any = None) -> None:
        """Records an error or a request. `body` is recorded in place of an event that holds it."""
        with self._lock:
            if isinstance(event, SlurmpackError):
                self.errors.append(event)
            else:
                self.requests.append(event if body is None else body)
            self._lock.notify_all()
            if self._on_event:
                self._on_event(event)

    def _bind_loopback(self, port: int) -> socket.socket:
        try:
            return socket.create_server((LOOPBACK, port))
        except (OSError, OverflowError) as error:
            reason = reason_of(error) if isinstance(error, OSError) else error
            raise self._error(f"can't listen on port {port}: {reason}") from error

    def _listen(
        self,
        bound: socket.socket,
        converse: Callable[[Client], object],
        withdraw: Callable[[], object] | None = None,
    ) -> None:
        def serve(peer: socket.socket, stopping: threading.Event) -> None:
            problem = self._problem_in(converse, Client(self, peer, stopping))
            if problem and not stopping.is_set():
                self._report(problem)

        self._listeners.append(Listener(bound, serve, withdraw))

    def _problem_in(
        self, converse: Callable[[Client], object], client: Client
    ) -> SlurmpackError | None:
        try:
            if client.socket.family != socket.AF_UNIX:
                client.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            converse(client)
        except SlurmpackError as error:
            return error
        except TimeoutError:
            return self._timeout_error(f"dropped a client that stalled for {self.timeout:g} s")
        except (BrokenPipeError, ConnectionResetError):
            if self._clients_take_every_reply:
                return self._error("a client left without taking its reply")
        except OSError as error:
            return self._error(f"lost a client: {reason_of(error)}")
        return None


class Listener:
    """Accepts clients until it is closed. `withdraw` removes whatever lets clients find it."""

    def __init__(
        self, bound: socket.socket, serve: Serve, withdraw: Callable[[], object] | None = None
    ) -> None:
        self._socket, self._serve, self._withdraw = bound, serve, withdraw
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
        if self._withdraw:
            self._withdraw()
        self._ringer.send(b"!")
        self._acceptor.join()
        for own in (self._socket, self._bell, self._ringer):
            own.close()
        with self._lock:
            others = {c: t for c, t in self._clients.items() if t is not threading.current_thread()}
            for client in others:
                with suppress(OSError):
                    client.shutdown(socket.SHUT_RDWR)
        deadline = time.monotonic() + _STOP_GRACE
        for thread in others.values():
            thread.join(max(deadline - time.monotonic(), 0))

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
