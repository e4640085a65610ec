"""A conversation with one client of slurmdbd: the handshake, then requests and their replies."""

from __future__ import annotations

import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from slurmpack import serving
from slurmpack.dbd import controllers
from slurmpack.dbd.access import may_be_slurmctld, peer_uid, why_refused
from slurmpack.dbd.errors import DbdError, DbdTimeoutError, Refusal
from slurmpack.dbd.records import OLDEST_PEER
from slurmpack.dbd.service import Peer, Reply, Service, batch_reply, payload_in, peer_of, refusal_of
from slurmpack.errors import DecodeError
from slurmpack.messages.rpc.replies import ResponseSlurmRc
from slurmpack.protocol import batches
from slurmpack.protocol.build_info import build_info
from slurmpack.protocol.dbd import Connection, Handshake, NoHandshakeError, return_code
from slurmpack.protocol.frames import framed
from slurmpack.protocol.payloads import Payload, payload_of
from slurmpack.rpcs import Auth, MungeError, Sender
from slurmpack.serving import RECEIVE_SIZE, RETRY_INTERVAL, Client, Fault
from slurmpack.wire.releases import as_release

_LARGEST_HANDSHAKE = 1 << 16
_INTERRUPTIONS = 100


class _Connection(Connection):
    """A connection that limits how much a client can send before its handshake is accepted."""

    _received = 0

    def feed(self, data: bytes) -> None:
        if self.release is None and self._received > _LARGEST_HANDSHAKE:
            raise DbdError("dropped a client whose handshake is too long")
        self._received += len(data)
        super().feed(data)


class Server(serving.Server):
    _usual_request = "DBD_GET_JOBS_COND"
    _error, _timeout_error = DbdError, DbdTimeoutError
    _service: Service
    _auth: Auth | None
    _may_meet_real_controller: bool

    def __init__(self, timeout: float | None, on_event: Callable[[Any], object] | None) -> None:
        super().__init__(timeout, on_event)
        self.before_answer: Callable[[], object] = lambda: None
        """Called before each request is answered, outside the lock, so that it may add jobs."""
        self._refusals_reported: set[str] = set()
        self._without_size: dict[int, Peer] = {}

    @property
    def has_withheld_utilization(self) -> bool:
        """Whether a client got none, and asked for nothing else that sreport could have shown."""
        return not all(peer.asked_for_shares for peer in list(self._without_size.values()))

    @property
    def cluster(self) -> str:
        raise NotImplementedError

    def close(self) -> None:
        """An answer that is being made is given up, so that the process can end at once."""
        super().close()
        for _ in range(_INTERRUPTIONS):
            if self._lock.acquire(timeout=RETRY_INTERVAL):
                return self._lock.release()
            self._service.database.interrupt()
        return None

    def _converse(self, client: Client) -> None:
        connection, objection = _Connection(), why_refused(peer_uid(client.socket))
        try:
            handshake = client.receive(connection, is_due=True)
        except NoHandshakeError as error:
            return self._answer_as_controller(client, error, objection)
        if not isinstance(handshake, Handshake):
            return None
        # Refused only after its handshake, a starting slurmctld would take slurmdbd to be up, and
        # stop for want of its lists. Refused here, it runs on those that it saved.
        is_unwanted = self._may_meet_real_controller and may_be_slurmctld(client.socket)
        with client.turn():
            peer, data, fault = self._greet(connection, handshake, objection, is_unwanted)
        if not (client.send(data, fault) and peer):
            return None
        peer.check_presence = lambda: _check_presence(client)
        while isinstance(request := client.receive(connection), Payload):
            self.before_answer()
            with client.turn():
                reply, fault = self._answer(peer, request)
                if peer.lacked_size:
                    self._without_size[id(peer)] = peer
            if not _send(client, reply, fault):
                break
        return None

    def _answer_as_controller(
        self, client: Client, asked: DecodeError, objection: str | None
    ) -> None:
        """A command such as squeue has taken this server for slurmctld."""
        release = as_release(str(asked.release))
        answer: object
        if asked.type == "REQUEST_BUILD_INFO" and not objection and release >= OLDEST_PEER:
            # seff asks the controller for the cluster's name, and slurmdbd for all the rest.
            answer = build_info(release, cluster_name=self.cluster)
        else:
            text = f"{asked.type} is for slurmctld: run that command under `slurmpack ctld serve`"
            self._report_once(f"refused a client: {text}")
            code = Refusal("ESLURM_NOT_SUPPORTED", text).code_in(release)
            answer = ResponseSlurmRc(return_code=code)
        reply = payload_of(answer, release)
        with suppress(MungeError):
            client.send(Sender(self._auth or "none").reply(*reply), Fault())

    def _greet(
        self,
        connection: Connection,
        handshake: Handshake,
        objection: str | None,
        is_unwanted_controller: bool = False,
    ) -> tuple[Peer | None, bytes, Fault]:
        release = handshake.payload.release
        try:
            if objection:
                raise Refusal("ESLURM_ACCESS_DENIED", objection)
            peer = peer_of(handshake)
        except Refusal as refusal:
            self._report(DbdError(f"refused a client: {refusal.comment}"))
            code = refusal.code_in(release)
            return None, connection.refuse(handshake, code, refusal.comment), Fault()
        if is_unwanted_controller:
            code, comment = self._refuse_controller(peer)
            return None, connection.refuse(handshake, code, comment), Fault()
        self._report(handshake.body)
        self._service.database.warm_up()
        fault = self._next_fault("REQUEST_PERSIST_INIT")
        if (scripted := fault.code_in(release)) is not None:
            return None, connection.refuse(handshake, scripted, fault.comment or ""), fault
        return peer, connection.accept(peer.release), fault

    def _answer(self, peer: Peer, request: Payload) -> tuple[Reply, Fault]:
        """A fault that is due for a message in a batch spoils the reply to the whole batch."""
        peer.is_controller = peer.is_controller or controllers.is_from_controller(request)
        if peer.is_controller and not self._service.controllers:
            # The connection stays open: on a new one, the next request could pass for sacct's.
            # The reply names no request, since a refused registration can be fatal to slurmctld.
            refused = return_code(peer.release, 0, *self._refuse_controller(peer))
            return payload_of(refused, peer.release), Fault()
        if request.number not in batches.ANSWER_TO:
            return self._answer_one(peer, request)
        due = [self._next_fault(request.type)]
        if (code := due[0].code_in(peer.release)) is not None:
            return refusal_of(request, code, due[0].comment), due[0]

        def answered(item: Payload) -> Payload:
            reply, fault = self._answer_one(peer, item)
            due.append(fault)
            return payload_in(reply, peer.release)

        reply = batch_reply(request, map(answered, batches.items_in(request)))
        return reply, next((fault for fault in due if fault.on), Fault())

    def _refuse_controller(self, peer: Peer) -> tuple[int, str]:
        refusal = controllers.refusal(peer.cluster)
        self._report_once(refusal.comment)
        return refusal.code_in(peer.release), refusal.comment

    def _answer_one(self, peer: Peer, request: Payload) -> tuple[Reply, Fault]:
        body, fault = request.decode(), self._next_fault(request.type)
        reply: Reply
        if (code := fault.code_in(peer.release)) is not None:
            reply = refusal_of(request, code, fault.comment)
        else:
            try:
                reply = self._service.reply(peer, request, body)
            except Refusal as refusal:
                what = "the controller's messages" if refusal.is_outage else request.type
                text = refusal.comment
                self._report_once(text if what in text else f"refused {what}: {text}")
                reply = refusal_of(request, refusal.code_in(peer.release), refusal.comment)
        if body is not None:
            self._report(body)
        return reply, fault

    def _report_once(self, text: str) -> None:
        """slurmctld, for one, repeats a refused request for ever."""
        with self._lock:
            if text not in self._refusals_reported:
                self._refusals_reported.add(text)
                self._report(DbdError(text))


def _check_presence(client: Client) -> None:
    client.socket.settimeout(0)
    with suppress(BlockingIOError):
        if client.stopping.is_set() or not client.socket.recv(1, socket.MSG_PEEK):
            raise ConnectionResetError


def _send(client: Client, reply: Reply, fault: Fault) -> bool:
    if isinstance(reply, Payload):
        return client.send(framed(reply.build()), fault)
    with reply:
        pieces = iter(lambda: reply.read(-1 if fault.on else RECEIVE_SIZE), b"")
        return all(client.send(piece, fault) for piece in pieces)
