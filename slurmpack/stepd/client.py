"""The blocking client."""

from __future__ import annotations

import time
from contextlib import suppress
from typing import Any, TypeVar

from slurmpack.messages import stepd as messages
from slurmpack.messages.jobacctinfo import JobacctInfo
from slurmpack.serving import RECEIVE_SIZE, RETRY_INTERVAL, time_left
from slurmpack.stepd.conversation import Action, Actions, Conversation
from slurmpack.stepd.sockets import try_to_connect
from slurmpack.wire import StepId

T = TypeVar("T")


class StepdClient(Conversation):
    """One connection to a slurmstepd. `with` connects, and learns the release.

    `timeout` bounds each call as a whole. `credential` is a MUNGE token, for releases up to
    18.08; without it the `munge` command is asked. `release` saves trying both handshakes.
    """

    def __enter__(self) -> StepdClient:
        return self if self._socket else self.connect()

    def __exit__(self, *_: object) -> None:
        self.close()

    def connect(self) -> StepdClient:
        self._run(self._connecting())
        return self

    def stat(self) -> messages.ResponseStepStat:
        """The usage of the step's tasks on this node, as sstat gets it."""
        reply: messages.ResponseStepStat = self._run(self._asking(messages.RequestStepStat()))
        return reply

    def complete(
        self,
        range_first: int,
        range_last: int,
        step_rc: int = 0,
        jobacct: JobacctInfo | None = None,
        *,
        step_id: int | StepId | None = None,
        send_to_stepmgr: bool = False,
    ) -> None:
        """Report node ranks as done. This changes the step's accounting, and is never resent."""
        self._run(
            self._completing(range_first, range_last, step_rc, jobacct, step_id, send_to_stepmgr)
        )

    def state(self) -> str:
        """One of "not running", "starting", "running", "cancelled" and "ending"."""
        return self._run(self._asking_state())

    def uid(self) -> int:
        return self._run(self._asking_identity(messages.RequestStepUid(), "uid"))

    def node_id(self) -> int:
        """This node's position among the step's nodes."""
        return self._run(self._asking_identity(messages.RequestStepNodeid(), "nodeid"))

    def pids(self) -> list[int]:
        return self._run(self._asking_pids())

    def _run(self, actions: Actions[T]) -> T:
        deadline, outcome = self._deadline(), None
        with self._reporting_failures():
            while True:
                try:
                    action = actions.send(outcome)
                except StopIteration as done:
                    result: T = done.value
                    return result
                outcome = self._perform(action, deadline)

    def _perform(self, action: Action | bytes, deadline: float | None) -> Any:
        if action is Action.GET_TOKEN:
            return self._fetch_token(time_left(deadline))
        if action is Action.OPEN:
            while not try_to_connect(self._new_socket(), self.socket_path):
                time_left(deadline)
                time.sleep(RETRY_INTERVAL)
            return None
        assert self._socket
        self._socket.settimeout(time_left(deadline))
        # A peer that refuses may close at once. Its reply is still there to be read.
        with suppress(ConnectionError):
            if isinstance(action, bytes):
                return self._socket.sendall(action)
            return self._socket.recv(RECEIVE_SIZE)
        return b""
