"""The asyncio client."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeVar

from slurmpack.messages import stepd as messages
from slurmpack.messages.jobacctinfo import JobacctInfo
from slurmpack.serving import RECEIVE_SIZE, RETRY_INTERVAL, time_left
from slurmpack.stepd.conversation import Action, Actions, Conversation
from slurmpack.stepd.sockets import try_to_connect
from slurmpack.wire import StepId

T = TypeVar("T")


class AsyncStepdClient(Conversation):
    """StepdClient for asyncio. Tasks that share one take turns."""

    async def __aenter__(self) -> AsyncStepdClient:
        return self if self._socket else await self.connect()

    async def __aexit__(self, *_: object) -> None:
        self.close()

    async def connect(self) -> AsyncStepdClient:
        await self._run(self._connecting())
        return self

    async def stat(self) -> messages.ResponseStepStat:
        reply: messages.ResponseStepStat = await self._run(self._asking(messages.RequestStepStat()))
        return reply

    async def complete(
        self,
        range_first: int,
        range_last: int,
        step_rc: int = 0,
        jobacct: JobacctInfo | None = None,
        *,
        step_id: int | StepId | None = None,
        send_to_stepmgr: bool = False,
    ) -> None:
        await self._run(
            self._completing(range_first, range_last, step_rc, jobacct, step_id, send_to_stepmgr)
        )

    async def state(self) -> str:
        return await self._run(self._asking_state())

    async def uid(self) -> int:
        return await self._run(self._asking_identity(messages.RequestStepUid(), "uid"))

    async def node_id(self) -> int:
        return await self._run(self._asking_identity(messages.RequestStepNodeid(), "nodeid"))

    async def pids(self) -> list[int]:
        return await self._run(self._asking_pids())

    async def has_pid(self, pid: int) -> bool:
        return await self._run(self._asking_for_pid(pid))

    async def signal(self, number: int, flags: int = 0) -> None:
        await self._run(self._signalling(number, flags))

    async def suspend(self) -> None:
        await self._run(self._suspending())

    async def resume(self) -> None:
        await self._run(self._resuming())

    async def terminate(self) -> None:
        await self._run(self._terminating())

    async def adopt(self, pid: int) -> None:
        await self._run(self._adopting(pid))

    async def request(self, message: object) -> Any:
        return await self._run(self._requesting(message))

    @cached_property
    def _lock(self) -> asyncio.Lock:
        return asyncio.Lock()

    async def _run(self, actions: Actions[T]) -> T:
        async with self._lock:
            with self._reporting_failures():
                try:
                    return await asyncio.wait_for(self._drive(actions), self.timeout)
                except asyncio.TimeoutError:  # Not the built-in one until Python 3.11.
                    raise TimeoutError from None

    async def _drive(self, actions: Actions[T]) -> T:
        deadline, outcome = self._deadline(), None
        while True:
            try:
                action = actions.send(outcome)
            except StopIteration as done:
                result: T = done.value
                return result
            outcome = await self._perform(action, deadline)

    async def _perform(self, action: Action | bytes, deadline: float | None) -> Any:
        if action is Action.GET_TOKEN:
            return await asyncio.to_thread(self._fetch_token, time_left(deadline))
        if action is Action.OPEN:
            while not try_to_connect(self._new_socket(), self.socket_path):
                await asyncio.sleep(RETRY_INTERVAL)
            return None
        assert self._socket
        loop = asyncio.get_running_loop()
        with suppress(ConnectionError):
            if isinstance(action, bytes):
                return await loop.sock_sendall(self._socket, action)
            return await loop.sock_recv(self._socket, RECEIVE_SIZE)
        return b""
