"""A slurmstepd for tests, on a real Unix socket."""

from __future__ import annotations

import os
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterable
from typing import Any

from slurmpack.errors import DecodeError, SlurmpackError, UnknownTypeError
from slurmpack.messages import stepd as messages
from slurmpack.messages.jobacctinfo import JobacctInfo
from slurmpack.protocol.stepd import codes
from slurmpack.protocol.stepd.exchange import Event, Exchange
from slurmpack.protocol.stepd.sockets import SocketPath, step_socket
from slurmpack.serving import RECEIVE_SIZE, Fault, next_fault, time_left
from slurmpack.stepd.conversation import DEFAULT_TIMEOUT
from slurmpack.stepd.errors import StepdError, StepdTimeoutError
from slurmpack.stepd.listener import SocketListener
from slurmpack.stepd.step import REFUSED, ImitatedStep
from slurmpack.wire.nodes import ByteOrder
from slurmpack.wire.releases import RELEASES, ReleaseLike, as_release


class FakeStepd(ImitatedStep):
    """Behaves like that release's slurmstepd, and records what it gets. `with` starts it.

    `usage` is its answer to a stat. It waits for the `children` ranks that follow `rank`, or for
    any rank if that is None. A client that stalls within a request is dropped after `timeout`.
    """

    def __init__(
        self,
        socket_path: SocketPath,
        release: ReleaseLike = RELEASES[-1],
        *,
        usage: JobacctInfo | None = None,
        uid: int | None = None,
        pids: Iterable[int] | None = None,
        rank: int = 0,
        children: int | None = None,
        timeout: float | None = DEFAULT_TIMEOUT,
        byte_order: ByteOrder = sys.byteorder,
        on_event: Callable[[Event | SlurmpackError], object] | None = None,
    ) -> None:
        named = step_socket(socket_path, as_release(release))
        step_id = named.step_id if named else None
        super().__init__(as_release(release), step_id, usage, rank, children, byte_order)
        self.uid = self.uid if uid is None else uid
        self.pids = self.pids if pids is None else list(pids)
        self.socket_path, self.timeout = os.fspath(socket_path), timeout
        self.requests: list[Any] = []
        """Every request's body, handshakes included, in the order received."""
        self.errors: list[SlurmpackError] = []
        """Why each dropped client was dropped."""
        self._on_event = on_event
        self._faults: list[Fault] = []
        self._changed = threading.Condition()
        self._listener: SocketListener | None = None

    def __enter__(self) -> FakeStepd:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> FakeStepd:
        with self._changed:
            self._listener = self._listener or SocketListener(self.socket_path, self._serve)
        return self

    def close(self) -> None:
        """Drop every client and remove the socket. What was recorded stays.

        Called from `on_event`, it lets that one request have its reply.
        """
        listener, self._listener = self._listener, None
        if listener:
            listener.close()

    @property
    def completions(self) -> list[messages.RequestStepCompletion]:
        """All that were received, the refused and the repeated ones too."""
        return [each for each in self.requests if isinstance(each, messages.RequestStepCompletion)]

    def wait_for_completions(
        self, count: int = 1, timeout: float = DEFAULT_TIMEOUT
    ) -> list[messages.RequestStepCompletion]:
        seen = arrived = 0

        def has_enough() -> bool:
            nonlocal seen, arrived
            if seen > len(self.requests):  # The test has cleared the list.
                seen = arrived = 0
            arrived += sum(type(r) is messages.RequestStepCompletion for r in self.requests[seen:])
            seen = len(self.requests)
            return arrived >= count

        with self._changed:
            if not self._changed.wait_for(has_enough, timeout):
                got = f"{len(self.completions)} of {count} completions in {timeout:g} s"
                raise StepdTimeoutError(f"{self.socket_path}: got {got}")
            return self.completions

    def inject(
        self,
        on: str = codes.COMPLETION.name,
        *,
        errno: int | None = None,
        delay: float = 0,
        hang: bool = False,
        short_reply: int | None = None,
        close: bool = False,
        times: int | None = 1,
    ) -> None:
        """Script a fault for the next `times` requests of the type `on`, or with None for all.

        `errno` refuses the request. The others spoil only the reply, so the request still counts:
        `short_reply` sends that many bytes and closes, and `close` sends none.
        """
        requests = codes.requests_by_name(self.release) | {codes.CONNECT.name: codes.CONNECT}
        if on not in requests:
            raise UnknownTypeError(f"a {self.release} slurmstepd has no request {on!r}")
        if errno is not None and requests[on].reply not in _REFUSABLE:
            raise ValueError(f"the reply to {on} has no errno")
        short_reply = 0 if close and short_reply is None else short_reply
        fault = Fault(
            on=on, code=errno, delay=delay, hang=hang, short_reply=short_reply, times=times
        )
        with self._changed:
            self._faults.append(fault)

    def _serve(self, client: socket.socket, stopping: threading.Event) -> None:
        exchange = Exchange(self.release, byte_order=self._byte_order)
        try:
            while (request := self._receive(client, exchange)) is not None:
                if not self._reply(client, exchange, request, stopping):
                    break
        except TimeoutError:
            self._drop(StepdTimeoutError(f"a client stalled for {self.timeout:g} s"))
        except DecodeError as error:
            error.source = self.socket_path
            self._drop(error)
        except SlurmpackError as error:
            self._drop(error)
        except OSError:
            if not stopping.is_set():
                self._drop(StepdError("a client left without taking its reply"))

    def _receive(self, client: socket.socket, exchange: Exchange) -> Event | None:
        """None when the client has left. Between requests it may be silent for ever."""
        deadline = None
        while not (event := next(exchange.events(), None)):
            if exchange.bytes_needed is None:
                raise StepdError(f"FakeStepd does not imitate {exchange.pending_type}")
            is_inside = exchange.pending_type or exchange.buffered("client")
            if deadline is None and is_inside and self.timeout is not None:
                deadline = time.monotonic() + self.timeout
            client.settimeout(time_left(deadline))
            if not (data := client.recv(RECEIVE_SIZE)):
                exchange.end()
                return next(exchange.events(), None)
            exchange.feed("client", data)
        return event

    def _reply(
        self, client: socket.socket, exchange: Exchange, request: Event, stopping: threading.Event
    ) -> bool:
        """Returns whether to go on with this client."""
        with self._changed:
            fault = next_fault(self._faults, request.type)
            if fault.code is None:
                reply = self._answer(request.type, request.body)
            else:
                reply = _refusal(request.type, fault.code)
            self.requests.append(request.body)
            self._report(request)
        if reply is None:
            raise StepdError(f"FakeStepd does not imitate {request.type}")
        goes_on = fault.deliver(exchange.send(reply), client, stopping, self.timeout)
        return goes_on and exchange.pending_type is None

    def _drop(self, error: SlurmpackError) -> None:
        with self._changed:
            self.errors.append(error)
            self._report(error)

    def _report(self, event: Event | SlurmpackError) -> None:
        self._changed.notify_all()
        if self._on_event:
            self._on_event(event)


_REFUSABLE = (codes.CONNECT.reply, codes.COMPLETION.reply)


def _refusal(name: str, errno: int) -> object:
    if name == codes.CONNECT.name:
        return messages.ResponseConnect(protocol_version=REFUSED)
    return messages.ResponseStepRc(rc=REFUSED, errno=errno)
