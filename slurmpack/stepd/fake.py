"""A slurmstepd for tests, on a real Unix socket."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from slurmpack.errors import DecodeError, SlurmpackError, UnknownTypeError
from slurmpack.messages import stepd as messages
from slurmpack.messages.jobacctinfo import JobacctInfo
from slurmpack.protocol.stepd import codes
from slurmpack.protocol.stepd.exchange import Event, Exchange
from slurmpack.protocol.stepd.sockets import SocketPath, step_socket
from slurmpack.serving import Client, Fault, Server
from slurmpack.slurm_conf import environment_with
from slurmpack.stepd.conversation import DEFAULT_TIMEOUT
from slurmpack.stepd.errors import StepdError, StepdTimeoutError
from slurmpack.stepd.listener import bind_private
from slurmpack.stepd.step import REFUSED, ImitatedStep
from slurmpack.wire.nodes import ByteOrder
from slurmpack.wire.releases import BY_PROTOCOL_VERSION, RELEASES, ReleaseLike, as_release

if TYPE_CHECKING:
    from slurmpack.stepd.node import NodeAroundStep


class FakeStepd(ImitatedStep, Server):
    """Behaves like that release's slurmstepd, and records what it gets. `with` starts it.

    `usage` is its answer to a stat. It waits for the `children` ranks that follow `rank`, or for
    any rank if that is None. A client that stalls within a request is dropped after `timeout`.
    With no `release` it is the newest, and also lets in the commands of an older Slurm.
    """

    _usual_request = codes.COMPLETION.name
    _error, _timeout_error = StepdError, StepdTimeoutError
    _clients_take_every_reply = True

    def __init__(
        self,
        socket_path: SocketPath,
        release: ReleaseLike | None = None,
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
        own = RELEASES[-1] if release is None else as_release(release)
        named = step_socket(socket_path, own)
        step_id = named.step_id if named else None
        ImitatedStep.__init__(self, own, step_id, usage, rank, children, byte_order)
        self._follows_older_clients = release is None
        self._node: NodeAroundStep | None = None
        Server.__init__(self, timeout, on_event)
        self.uid = self.uid if uid is None else uid
        self.pids = self.pids if pids is None else list(pids)
        self.socket_path = os.fspath(socket_path)

    def start(self) -> FakeStepd:
        with self._lock:
            if not self._listeners:
                bound, remove = bind_private(self.socket_path)
                self._listen(bound, self._converse, remove)
        return self

    def close(self) -> None:
        node, self._node = self._node, None
        if node:
            node.close()
        super().close()

    @property
    def slurm_conf(self) -> str:
        """The file with which the real `scontrol listpids` and `pidinfo` find this step."""
        # Imported late, since the module loads the declarations of RPCs.
        from slurmpack.stepd.node import NodeAroundStep

        with self._lock:
            if not self._listeners:
                raise StepdError(f"{self.socket_path}: not started: use `with`, or call start()")
            self._node = self._node or NodeAroundStep(self.socket_path, self._report).start()
            return self._node.slurm_conf

    @property
    def environment(self) -> dict[str, str]:
        """This process's environment, with SLURM_CONF set."""
        return environment_with(self.slurm_conf)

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

        with self._lock:
            if not self._lock.wait_for(has_enough, timeout):
                got = f"{len(self.completions)} of {count} completions in {timeout:g} s"
                raise StepdTimeoutError(f"{self.socket_path}: got {got}")
            return self.completions

    def _check_fault(self, fault: Fault) -> None:
        requests = codes.requests_by_name(self.release) | {codes.CONNECT.name: codes.CONNECT}
        if fault.on not in requests:
            raise UnknownTypeError(f"a {self.release} slurmstepd has no request {fault.on!r}")
        if fault.error is not None and requests[fault.on].reply not in _REFUSABLE:
            raise ValueError(f"the reply to {fault.on} has no errno")

    def _greeting(self, request: messages.RequestConnect) -> int:
        version = super()._greeting(request)
        client = BY_PROTOCOL_VERSION.get(request.protocol_version)
        if version == REFUSED and client and self._follows_older_clients:
            return request.protocol_version
        return version

    def _converse(self, client: Client) -> None:
        exchange = Exchange(self.release, byte_order=self._byte_order)
        reader = _RequestReader(exchange)
        try:
            while (request := client.receive(reader)) and self._reply(client, exchange, request):
                pass
        except DecodeError as error:
            error.source = self.socket_path
            raise

    def _reply(self, client: Client, exchange: Exchange, request: Event) -> bool:
        """Returns whether to go on with this client."""
        with client.turn():
            fault = self._next_fault(request.type)
            if (code := fault.code_in(self.release)) is None:
                reply = self._answer(request.type, request.body)
            else:
                reply = _refusal(exchange.pending_type, code)
            self._report(request, request.body)
        if reply is None:
            raise StepdError(f"FakeStepd does not imitate {request.type}")
        return client.send(exchange.send(reply), fault) and exchange.pending_type is None


class _RequestReader:
    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange

    @property
    def is_inside_frame(self) -> bool:
        return bool(self._exchange.pending_type or self._exchange.buffered("client"))

    def feed(self, data: bytes) -> None:
        if data:
            self._exchange.feed("client", data)
        else:
            self._exchange.end()

    def next_message(self) -> Event | None:
        event = next(self._exchange.events(), None)
        if not event and self._exchange.bytes_needed is None:
            raise StepdError(f"FakeStepd does not imitate {self._exchange.pending_type}")
        return event


_REFUSABLE = (codes.CONNECT.reply, codes.COMPLETION.reply, "RESPONSE_STEP_BARE_RC")


def _refusal(reply_type: str | None, errno: int) -> object:
    if reply_type == codes.CONNECT.reply:
        return messages.ResponseConnect(protocol_version=REFUSED)
    if reply_type != codes.COMPLETION.reply:
        return messages.ResponseStepBareRc(rc=REFUSED)
    return messages.ResponseStepRc(rc=REFUSED, errno=errno)
