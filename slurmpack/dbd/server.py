"""The loop that serves each client of a FakeDbd."""

from __future__ import annotations

import socket
import threading
import time
from collections.abc import Callable
from typing import Any

from slurmpack.dbd.access import peer_uid, why_refused
from slurmpack.dbd.errors import DbdError, DbdTimeoutError, Refusal
from slurmpack.dbd.service import Peer, Service, batch_reply, error_number, peer_of, refusal_of
from slurmpack.errors import SlurmpackError
from slurmpack.protocol import batches
from slurmpack.protocol.dbd import Connection, Handshake
from slurmpack.protocol.frames import framed
from slurmpack.protocol.payloads import Payload
from slurmpack.serving import RECEIVE_SIZE, Fault, next_fault, time_left

HANDSHAKE = "REQUEST_PERSIST_INIT"
_LARGEST_HANDSHAKE = 1 << 16


class Server:
    """One request is answered at a time, under `lock`. `report` gets each body and each error."""

    def __init__(
        self,
        service: Service,
        timeout: float | None,
        report: Callable[[Any], object],
    ) -> None:
        self.service, self.lock = service, threading.RLock()
        self.faults: list[Fault] = []
        self._timeout, self._report = timeout, report

    def serve(self, client: socket.socket, stopping: threading.Event) -> None:
        problem: SlurmpackError | None = None
        try:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._converse(client, stopping)
        except TimeoutError:
            problem = DbdTimeoutError(f"dropped a client that stalled for {self._timeout:g} s")
        except SlurmpackError as error:
            problem = error
        except (BrokenPipeError, ConnectionResetError):
            pass  # sacct does not wait for the answer to its last message.
        except OSError as error:
            problem = DbdError(f"lost a client: {error}")
        if problem and not stopping.is_set():
            with self.lock:
                self._report(problem)

    def _converse(self, client: socket.socket, stopping: threading.Event) -> None:
        connection, objection = Connection(), why_refused(peer_uid(client))
        handshake = self._receive(client, connection)
        if not isinstance(handshake, Handshake):
            return
        with self.lock:
            peer, data, fault = self._greet(connection, handshake, objection)
        while fault.deliver(data, client, stopping, self._timeout) and peer:
            if not isinstance(request := self._receive(client, connection), Payload):
                return
            with self.lock:
                reply, fault = self.answer(peer, request)
            data = framed(reply.build())

    def _receive(self, client: socket.socket, connection: Connection) -> Handshake | Payload | None:
        """None when the client has left. Between requests it may be silent for ever."""
        deadline, received = None, 0
        while not (message := connection.next_message()):
            is_new = connection.release is None
            if is_new and received > _LARGEST_HANDSHAKE:
                raise DbdError("dropped a client whose handshake is too long")
            if deadline is None and self._timeout and (is_new or connection.is_inside_frame):
                deadline = time.monotonic() + self._timeout
            client.settimeout(time_left(deadline))
            if not (data := client.recv(RECEIVE_SIZE)):
                if connection.is_inside_frame:
                    raise DbdError("a client left in the middle of a message")
                return None
            received += len(data)
            connection.feed(data)
        return message

    def _greet(
        self, connection: Connection, handshake: Handshake, objection: str | None
    ) -> tuple[Peer | None, bytes, Fault]:
        try:
            if objection:
                raise Refusal("ESLURM_ACCESS_DENIED", objection)
            peer = peer_of(handshake)
        except Refusal as refusal:
            self._report(DbdError(f"refused a client: {refusal.comment}"))
            code = error_number(refusal.error, handshake.payload.release)
            return None, connection.refuse(handshake, code, refusal.comment), Fault()
        self._report(handshake.body)
        if (fault := next_fault(self.faults, HANDSHAKE)).code is not None:
            return None, connection.refuse(handshake, fault.code, fault.comment or ""), fault
        return peer, connection.accept(peer.release), fault

    def answer(self, peer: Peer, request: Payload) -> tuple[Payload, Fault]:
        """A fault that is due for a message in a batch spoils the reply to the whole batch."""
        if request.number not in batches.ANSWER_TO:
            return self._answer_one(peer, request)
        due = [next_fault(self.faults, request.type)]
        if due[0].code is not None:
            return refusal_of(request, due[0].code, due[0].comment), due[0]

        def answered(item: Payload) -> Payload:
            reply, fault = self._answer_one(peer, item)
            due.append(fault)
            return reply

        reply = batch_reply(request, map(answered, batches.items_in(request)))
        return reply, next((fault for fault in due if fault.on), Fault())

    def _answer_one(self, peer: Peer, request: Payload) -> tuple[Payload, Fault]:
        body, fault = request.decode(), next_fault(self.faults, request.type)
        if fault.code is None:
            reply = self.service.reply(peer, request, body)
        else:
            reply = refusal_of(request, fault.code, fault.comment)
        if body is not None:
            self._report(body)
        return reply, fault
