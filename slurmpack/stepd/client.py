"""The blocking client."""

from __future__ import annotations

import time
from contextlib import suppress
from typing import Any, TypeVar

from slurmpack.messages import stepd as messages
from slurmpack.messages.jobacctinfo import JobacctInfo
from slurmpack.protocol.stepd.sockets import SocketPath, StepSocket
from slurmpack.serving import RECEIVE_SIZE, RETRY_INTERVAL, time_left
from slurmpack.stepd.conversation import DEFAULT_TIMEOUT, Action, Actions, Conversation
from slurmpack.stepd.errors import StepdError
from slurmpack.stepd.sockets import find_step_sockets, try_to_connect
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

    def has_pid(self, pid: int) -> bool:
        """Whether the process belongs to the step."""
        return self._run(self._asking_for_pid(pid))

    def signal(self, number: int, flags: int = 0) -> None:
        """Signal every process of the step. With flags 1, only a batch step's shell."""
        self._run(self._signalling(number, flags))

    def suspend(self) -> None:
        """Stop the step's processes. slurmctld is not told."""
        self._run(self._suspending())

    def resume(self) -> None:
        self._run(self._resuming())

    def terminate(self) -> None:
        """Kill the step's processes, even if they are suspended."""
        self._run(self._terminating())

    def adopt(self, pid: int) -> None:
        """Add a process to an extern step, as pam_slurm_adopt does."""
        self._run(self._adopting(pid))

    def request(self, message: object) -> Any:
        """Send any declared request, and return its reply, even if that is a refusal."""
        return self._run(self._requesting(message))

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


def find_step_of_pid(
    spool_dir: SocketPath, pid: int, *, timeout: float | None = DEFAULT_TIMEOUT
) -> StepSocket | None:
    """The step on this node that the process belongs to.

    If none has it, but a live one could not be asked, that step's error is raised.
    """
    failure = None
    for step in find_step_sockets(spool_dir):
        try:
            with StepdClient(step, timeout=timeout) as stepd:
                if stepd.has_pid(pid):
                    return step
        except StepdError as error:
            if not isinstance(error.__cause__, ConnectionRefusedError | FileNotFoundError):
                failure = error
    if failure:
        raise failure
    return None
