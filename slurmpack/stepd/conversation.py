"""What a client says and expects, shared by the blocking and the asyncio one."""

from __future__ import annotations

import errno
import os
import socket
import sys
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from enum import Enum, auto
from typing import Any, TypeVar

from slurmpack.errors import DecodeError, EncodeError, UnknownReleaseError
from slurmpack.messages import behaviour, stepd_names
from slurmpack.messages import stepd as messages
from slurmpack.messages.blank import blank
from slurmpack.messages.catalog import find, optional_codec
from slurmpack.messages.jobacctinfo import JobacctInfo
from slurmpack.protocol.stepd import codes
from slurmpack.protocol.stepd.exchange import Exchange
from slurmpack.protocol.stepd.sockets import SocketPath, step_socket
from slurmpack.rpcs import MungeError, munge_token
from slurmpack.serving import reason_of
from slurmpack.stepd.credentials import packed_credential
from slurmpack.stepd.errors import StepdError, StepdRefusedError, StepdTimeoutError, errno_text
from slurmpack.wire import NO_VAL, NO_VAL16, StepId
from slurmpack.wire.declare import sent_in
from slurmpack.wire.nodes import ByteOrder
from slurmpack.wire.releases import RELEASES, Release, ReleaseLike, as_release

T = TypeVar("T")
DEFAULT_TIMEOUT = 10.0


class Action(Enum):
    OPEN = auto()
    RECEIVE = auto()
    GET_TOKEN = auto()


Actions = Generator[Action | bytes, Any, T]
"""Yields what the driver must do, or bytes for it to send, and gets the outcome back."""


class Conversation:
    def __init__(
        self,
        socket_path: SocketPath,
        release: ReleaseLike | None = None,
        *,
        timeout: float | None = DEFAULT_TIMEOUT,
        credential: str | bytes | None = None,
        byte_order: ByteOrder = sys.byteorder,
    ) -> None:
        self.socket_path, self.timeout = os.fspath(socket_path), timeout
        self._expected = None if release is None else as_release(release)
        self._token = None if credential is None else os.fsdecode(credential).strip()
        self._munge_failure = ""
        self._exchange = Exchange(byte_order=byte_order)
        self._socket: socket.socket | None = None

    @property
    def release(self) -> Release:
        """The slurmstepd's, as learnt on connecting."""
        if self._exchange.release is None:
            raise self._not_connected()
        return self._exchange.release

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = None

    def _not_connected(self) -> StepdError:
        return StepdError(f"{self.socket_path}: not connected: use `with`, or call connect()")

    def _new_socket(self) -> socket.socket:
        self.close()
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
        return self._socket

    def _deadline(self) -> float | None:
        return None if self.timeout is None else time.monotonic() + self.timeout

    def _fetch_token(self, timeout: float | None) -> str:
        """Without MUNGE we still try, since a FakeStepd takes any credential."""
        try:
            return munge_token(timeout=timeout)
        except MungeError as error:
            self._munge_failure = f"; it had no credential, because {error}"
            return ""

    def _connecting(self) -> Actions[None]:
        self._munge_failure = ""
        if self._expected is None or self._expected >= behaviour.STEPD_GREETED_WITH_VERSION:
            version = (self._expected or RELEASES[-1]).protocol_version
            try:
                return (yield from self._greeting(version, None))
            except StepdRefusedError:
                if self._expected is not None:
                    raise
        token = self._token if self._token is not None else (yield Action.GET_TOKEN)
        return (yield from self._greeting(0, packed_credential(token)))

    def _greeting(self, version: int, credential: bytes | None) -> Actions[None]:
        self._exchange = Exchange(byte_order=self._exchange.byte_order)
        yield Action.OPEN
        request = messages.RequestConnect(protocol_version=version, credential=credential)
        rc = (yield from self._asking(request)).protocol_version
        if rc < 0:
            self.close()
            text = f"{self.socket_path}: the handshake was refused (rc {rc}){self._munge_failure}"
            raise StepdRefusedError(text, rc)

    def _asking(self, request: object) -> Actions[Any]:
        if self._socket is None:
            raise self._not_connected()
        exchange = self._exchange
        yield exchange.send(request)
        while not (event := next(exchange.events(), None)):
            data = yield Action.RECEIVE
            if not data:
                got = exchange.buffered("stepd")
                when = f"after {got} bytes of the reply" if got else "without a reply"
                raise self._failure(StepdError, f"the connection was closed {when}")
            exchange.feed("stepd", data)
        if getattr(event.body, "errno", None) == errno.EPERM:
            # The slurmstepd has not read the arguments, and now takes them for requests.
            self.close()
        elif exchange.buffered("stepd"):
            self.close()
            raise StepdError(f"{self.socket_path}: {event.type} is followed by unasked-for bytes")
        return event.body

    def _completing(
        self,
        range_first: int,
        range_last: int,
        step_rc: int,
        jobacct: JobacctInfo | None,
        step_id: int | StepId | None,
        send_to_stepmgr: bool,
    ) -> Actions[None]:
        release = self.release
        has_version = release in sent_in(messages.RequestStepCompletion, "version")
        names_step = release in sent_in(messages.RequestStepCompletion, "step_id")
        if send_to_stepmgr and step_id is None and names_step:
            raise EncodeError("send_to_stepmgr needs step_id: the step manager serves every step")
        request = messages.RequestStepCompletion(
            version=release.protocol_version if has_version else None,
            range_first=range_first,
            range_last=range_last,
            step_rc=step_rc,
            step_id=self._step_number(step_id) if names_step else None,
            send_to_stepmgr=send_to_stepmgr if names_step or send_to_stepmgr else None,
            jobacct=jobacct,
        )
        yield from self._ordering("the completion", request)

    def _ordering(self, what: str, request: object) -> Actions[None]:
        reply = yield from self._asking(request)
        if reply.rc:
            number = getattr(reply, "errno", None)
            text = f"{self.socket_path}: {what} was refused: rc {reply.rc}"
            text += "" if number is None else f", {errno_text(number, self.release)}"
            raise StepdRefusedError(text, reply.rc, number)

    def _signalling(self, number: int, flags: int) -> Actions[None]:
        # A flag that the release lacks must be an error, so `blank` may not leave it out.
        request = blank(messages.RequestSignalContainer, self.release, req_uid=os.getuid())
        request.signal, request.flags = int(number), flags or request.flags
        return self._ordering(f"signal {int(number)}", request)

    def _suspending(self) -> Actions[None]:
        request = blank(messages.RequestStepSuspend, self.release, job_core_spec=NO_VAL16)
        return self._ordering("the suspension", request)

    def _resuming(self) -> Actions[None]:
        request = blank(messages.RequestStepResume, self.release, job_core_spec=NO_VAL16)
        return self._ordering("the resumption", request)

    def _terminating(self) -> Actions[None]:
        return self._ordering("the termination", messages.RequestStepTerminate())

    def _adopting(self, pid: int) -> Actions[None]:
        if pid <= 0:  # To the kernel, 0 means the slurmstepd itself.
            raise ValueError(f"{pid} is not a process id")
        return self._ordering(f"the adoption of pid {pid}", messages.RequestAddExternPid(pid=pid))

    def _asking_for_pid(self, pid: int) -> Actions[bool]:
        return bool((yield from self._asking(messages.RequestPidInContainer(pid=pid))).rc)

    def _requesting(self, request: object) -> Actions[Any]:
        found = find(type(request))
        known = found and codes.requests_by_name(self.release).get(found.name)
        if known and known.reply == codes.OTHER_REPLY:
            raise EncodeError("its reply has no schema, so its end can't be told", type=known.name)
        return self._asking(request)

    def _step_number(self, step_id: int | StepId | None) -> int | None:
        if step_id is None:
            named = step_socket(self.socket_path)
            return named.step_id.step_id if named else NO_VAL
        return step_id.step_id if isinstance(step_id, StepId) else step_id

    def _asking_state(self) -> Actions[str]:
        reply = yield from self._asking(messages.RequestState())
        return stepd_names.state_name(reply.state, self.release)

    def _asking_identity(self, request: object, field: str) -> Actions[int]:
        kind: type = type(request)
        is_known = optional_codec(kind, self.release)
        reply = yield from self._asking(request if is_known else messages.RequestInfo())
        return int(getattr(reply, field))

    def _asking_pids(self) -> Actions[list[int]]:
        return list((yield from self._asking(messages.RequestStepListPids())).pids)

    @contextmanager
    def _reporting_failures(self) -> Iterator[None]:
        try:
            yield
        except StepdError:
            raise
        except TimeoutError:
            raise self._failure(StepdTimeoutError, f"timed out after {self.timeout:g} s") from None
        except OSError as error:
            raise self._failure(StepdError, reason_of(error)) from error
        except DecodeError as error:
            error.source = self.socket_path
            raise
        except UnknownReleaseError as error:
            raise UnknownReleaseError(f"{self.socket_path}: {error}") from None
        finally:
            # A late reply must never pass for the answer to the next request.
            if self._exchange.pending_type:
                self.close()

    def _failure(self, kind: type[StepdError], reason: str) -> StepdError:
        exchange = self._exchange
        if exchange.turn == "client":
            return kind(f"{self.socket_path}: can't connect: {reason}")
        hints = {
            "RESPONSE_STEP_RC": "; the request may have been counted, and was not sent again",
            "RESPONSE_STEP_STAT": "; only root, SlurmUser and the job's owner may ask",
        }
        is_stall = kind is StepdTimeoutError and exchange.pending_type == "RESPONSE_STEP_STAT"
        hint = "" if is_stall else hints.get(exchange.pending_type or "", "")
        return kind(f"{self.socket_path}: waiting for {exchange.pending_type}: {reason}{hint}")
