"""Asks a real slurmdbd, with no libslurm."""

from __future__ import annotations

import socket
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Any

from slurmpack.dbd.errors import DbdError, DbdRefusedError, DbdTimeoutError
from slurmpack.dbd.records import OLDEST_PEER, filled
from slurmpack.errors import DecodeError, UnknownReleaseError
from slurmpack.messages.dbd.associations import AssocCond, AssocRec, DbdGetAssocs
from slurmpack.messages.dbd.connection import DbdFini, PersistRc
from slurmpack.messages.dbd.jobs import DbdGetJobsCond, JobCond, JobRec, SelectedStep
from slurmpack.messages.dbd.qos import DbdGetQos, QosCond, QosRec
from slurmpack.messages.dbd.tres import DbdGetTres, TresCond
from slurmpack.messages.rpc.codes import error_name, news_in, signed_code
from slurmpack.messages.switches import ANY_JOB_FLAGS, JobQuery
from slurmpack.messages.tres import TresRec
from slurmpack.protocol import batches
from slurmpack.protocol.dbd import CONTROLLER_TYPES, Connection
from slurmpack.protocol.payloads import Payload, payload_of
from slurmpack.reports.sacct.arguments import parse_jobs, parse_list, parse_states
from slurmpack.rpcs import Auth, MungeError, Sender
from slurmpack.serving import RECEIVE_SIZE, reason_of, time_left
from slurmpack.wire import NO_VAL, StepId
from slurmpack.wire.releases import RELEASES, Release, ReleaseLike, as_release

DEFAULT_PORT, DEFAULT_TIMEOUT = 6819, 30.0
Moment = float | datetime


class DbdClient:
    """`with` connects. `timeout` is for each whole call.

    It speaks the newest release that both sides know, up to `release`. Only `is_controller=True`
    lets it send a controller's messages, which displace the cluster's real controller.
    """

    def __init__(
        self,
        host: str,
        port: int = DEFAULT_PORT,
        *,
        release: ReleaseLike | None = None,
        auth: Auth = "munge",
        cluster: str | None = None,
        timeout: float | None = DEFAULT_TIMEOUT,
        is_controller: bool = False,
    ) -> None:
        self._newest = RELEASES[-1] if release is None else as_release(release)
        if self._newest < OLDEST_PEER:
            raise UnknownReleaseError(f"DbdClient speaks {OLDEST_PEER} and later, not {release}")
        if auth not in ("munge", "none"):
            raise ValueError(f"auth is 'munge' or 'none', not {auth!r}")
        if is_controller and not cluster:
            raise ValueError("a controller needs the name of its cluster")
        self.host, self.port, self.timeout = host, port, timeout
        self._auth, self._cluster, self._is_controller = auth, cluster, is_controller
        self._connection = Connection()
        self._socket: socket.socket | None = None

    def __enter__(self) -> DbdClient:
        return self.connect()

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def release(self) -> Release:
        """As agreed on connecting."""
        if not (self._socket and self._connection.release):
            raise DbdError(f"{self._address}: not connected: use `with`, or call connect()")
        return self._connection.release

    def connect(self) -> DbdClient:
        self.close()
        deadline = self._deadline()
        # slurmdbd doesn't tell its release, and agrees to any version inside a header that it can
        # read, even one that it doesn't speak. So both say the same, and the newest is tried first.
        for release in (r for r in reversed(RELEASES) if OLDEST_PEER < r <= self._newest):
            try:
                return self._greet(release, deadline)
            except DbdRefusedError as refusal:
                if refusal.error not in _MAY_MEAN_ANOTHER_RELEASE:
                    raise
            except _Closed:
                pass
        return self._greet(OLDEST_PEER, deadline)

    def close(self) -> None:
        """slurmdbd then rolls back what was not committed with a DbdFini."""
        if self._socket:
            with suppress(OSError):
                self._socket.settimeout(0)
                self._socket.send(self._connection.send(DbdFini(close_conn=1, commit=0)))
        self._disconnect()

    def request(self, message: object) -> Any:
        """Send any message, and return the answer. An error code raises DbdRefusedError."""
        payload = payload_of(message, self.release)
        is_controllers = payload.type in CONTROLLER_TYPES or payload.number in batches.ANSWER_TO
        if is_controllers and not self._is_controller:
            raise DbdError(
                f"{payload.type} was not sent: slurmdbd would take this client for the cluster's "
                "controller, and stop updating the real one; if so meant, pass is_controller=True"
            )
        with self._reporting_failures(payload.type):
            answer = self._exchange(self._connection.send(message), self._deadline())
        return self._checked(answer, payload.type)

    def jobs(
        self,
        since: Moment | None = None,
        until: Moment | None = None,
        *,
        job_ids: Iterable[int | str] | int = (),
        uids: Iterable[int] | int = (),
        accounts: Iterable[str] = (),
        clusters: Iterable[str] = (),
        states: Iterable[str] = (),
        duplicates: bool = False,
        steps: bool = True,
    ) -> list[JobRec]:
        """As `sacct -a -L -S since -E until`. With no `since`, from the beginning."""
        flags = (
            JobQuery.NO_TRUNCATION
            | JobQuery.DUPLICATES * duplicates
            | JobQuery.NO_STEPS * (not steps)
        )
        lists: dict[str, list[Any]] = {
            "userid_list": _words(uids),
            "acct_list": _words(accounts),
            "cluster_list": _words(clusters),
            "state_list": [str(state) for word in _words(states) for state in parse_states(word)],
            "step_list": [self._selected(job_id) for job_id in _words(job_ids)],
        }
        if not all(map(str.isdecimal, lists["userid_list"])):
            raise ValueError("uids takes numbers, not names")
        # slurmdbd takes a start of 0 for "today".
        times = {
            "usage_start": _epoch(since) or 1,
            "usage_end": _epoch(until) or int(time.time()) + 1,
        }
        values = {name: items or None for name, items in lists.items()} | times
        cond = filled(JobCond, self.release, values | {"flags": flags, "db_flags": ANY_JOB_FLAGS})
        return self._listed(DbdGetJobsCond(cond=cond))

    def tres(self) -> list[TresRec]:
        return self._listed(DbdGetTres(cond=filled(TresCond, self.release, {"count": NO_VAL})))

    def qos(self) -> list[QosRec]:
        return self._listed(DbdGetQos(cond=filled(QosCond, self.release, {})))

    def associations(self) -> list[AssocRec]:
        return self._listed(DbdGetAssocs(cond=filled(AssocCond, self.release, {})))

    def _listed(self, question: object) -> list[Any]:
        answer = self.request(question)
        if not hasattr(answer, "my_list"):
            raise DbdError(
                f"{self._address}: answered with {type(answer).__name__}, not with a list"
            )
        return list(answer.my_list or ())

    def _selected(self, job_id: str) -> SelectedStep:
        (wanted,) = parse_jobs(job_id)
        if wanted.sluid:
            raise ValueError(f"{job_id} is a SLUID: give the job's id")
        given = {k: NO_VAL if v is None else v for k, v in wanted._asdict().items() if k != "sluid"}
        parts = {"array_task_id": given["array_task"], "het_job_offset": given["het_offset"]}
        step_id = filled(StepId, self.release, given)
        return filled(SelectedStep, self.release, parts | {"step_id": step_id})

    @property
    def _address(self) -> str:
        return f"slurmdbd at {self.host}:{self.port}"

    def _deadline(self) -> float | None:
        return None if self.timeout is None else time.monotonic() + self.timeout

    def _greet(self, release: Release, deadline: float | None) -> DbdClient:
        with self._reporting_failures("the handshake"):
            self._connection = Connection()
            signer = Sender(self._auth, timeout=time_left(deadline)).signer(release)
            greeting = self._connection.greet(release, self._cluster, signer)
            self._socket = socket.create_connection((self.host, self.port), time_left(deadline))
            self._checked(self._exchange(greeting, deadline), "the handshake")
        return self

    def _exchange(self, data: bytes, deadline: float | None) -> Payload:
        assert self._socket
        self._socket.settimeout(time_left(deadline))
        self._socket.sendall(data)
        while not isinstance(answer := self._connection.next_message(), Payload):
            self._socket.settimeout(time_left(deadline))
            if not (more := self._socket.recv(RECEIVE_SIZE)):
                raise ConnectionAbortedError("the connection was closed")
            self._connection.feed(more)
        return answer

    def _checked(self, answer: Payload, asked: str) -> Any:
        try:
            body = answer.decode()
        except DecodeError as error:
            error.source = self._address
            raise
        if body is None:
            raise DbdError(f"{self._address}: {asked} got {answer.type}, which has no schema")
        code = body.rc if isinstance(body, PersistRc) else getattr(body, "return_code", 0)
        if code and not news_in(code, answer.release):
            name, comment = error_name(code, answer.release), getattr(body, "comment", None)
            text = f"{self._address} refused {asked}: {name}{f': {comment}' if comment else ''}"
            raise DbdRefusedError(text, signed_code(code), name, comment)
        return body

    @contextmanager
    def _reporting_failures(self, asked: str) -> Iterator[None]:
        """A failure closes the connection, so that no late answer is taken for another."""
        try:
            yield
        except BaseException as error:
            self._disconnect()
            if isinstance(error, TimeoutError) and self.timeout is not None:
                text = f"{self._address}: {asked}: timed out after {self.timeout:g} s"
                raise DbdTimeoutError(text) from None
            if isinstance(error, MungeError):
                raise DbdError(f"{self._address}: no credential: {error}") from None
            if isinstance(error, OSError):
                is_closed = isinstance(error, ConnectionAbortedError | ConnectionResetError)
                kind = _Closed if is_closed else DbdError
                raise kind(f"{self._address}: {asked}: {reason_of(error)}") from error
            raise

    def _disconnect(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = None


class _Closed(DbdError):
    """The server hung up, as some do on a header of a release that they don't know."""


_MAY_MEAN_ANOTHER_RELEASE = ("SLURM_PROTOCOL_VERSION_ERROR", "SLURM_ERROR")


def _words(given: Iterable[int | str] | int) -> list[str]:
    """One value may stand for a list, and a text may list several, as in sacct's flags."""
    values = [given] if isinstance(given, int | str) else given
    return [word for value in values for word in parse_list(str(value))]


def _epoch(moment: Moment | None) -> int:
    return int(moment.timestamp() if isinstance(moment, datetime) else moment or 0)
