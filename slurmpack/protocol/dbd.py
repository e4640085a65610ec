"""A persistent connection: slurmdbd's with its clients, and slurmctld's within a federation.

The client's first frame is a handshake with the only credential and the only version. The server
answers with the version that both will use, and from there on each frame is a plain payload.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from slurmpack.errors import DecodeError
from slurmpack.messages._credentials import Credential
from slurmpack.messages.catalog import codec_for, optional_codec
from slurmpack.messages.numbers import number_of, type_name
from slurmpack.messages.rpc import _framing as parts
from slurmpack.protocol import payloads, rpc
from slurmpack.protocol.frames import Buffer, FrameSplitter, framed
from slurmpack.protocol.payloads import PERSIST_INITS, TYPE_BYTES, Payload
from slurmpack.protocol.versions import VERSIONS
from slurmpack.wire.declare import from_sent
from slurmpack.wire.releases import RELEASES, Release, as_release

DBD_INIT = number_of("DBD_INIT")
PERSIST_RC = number_of("PERSIST_RC")
"""Called DBD_RC before 17.02."""
HANDSHAKES = PERSIST_INITS | {DBD_INIT}
CONTROLLER_TYPES = frozenset(
    (
        "DBD_ADD_RESV", "DBD_CLUSTER_TRES", "DBD_FLUSH_JOBS", "DBD_JOB_COMPLETE", "DBD_JOB_HEAVY",
        "DBD_JOB_START", "DBD_JOB_SUSPEND", "DBD_MODIFY_RESV", "DBD_NODE_STATE",
        "DBD_REGISTER_CTLD", "DBD_REMOVE_RESV", "DBD_STEP_COMPLETE", "DBD_STEP_START",
    )
)  # fmt: skip
"""What only a cluster's controller sends, alone or in batches."""

_PERSIST_TYPE_DBD = 1
# DBD_INIT's body starts with a u16 `rollback`, and has its version after that.
_DBD_INIT_VERSION_AT = TYPE_BYTES + 2


class NoHandshakeError(DecodeError):
    """A connection starts with an ordinary RPC, of this `type` and `release`."""


@dataclass(frozen=True)
class Handshake:
    payload: Payload
    """Its release is the oldest that the client speaks."""
    body: Any
    """A RequestPersistInit or, before 17.02, a DbdInit."""
    credential: Credential | None

    @property
    def version(self) -> int:
        """The client's own, which may be later than any that slurmpack knows."""
        return int(self.body.version)

    def common_release(self, newest: Release = RELEASES[-1]) -> Release | None:
        """The latest that the client and a server of `newest` both speak."""
        oldest = self.payload.release
        shared = [r for r in RELEASES if oldest <= r <= newest]
        return max((r for r in shared if r.protocol_version <= self.version), default=None)


def version_in(data: Buffer, start: int = 0) -> int:
    """The version that the payload at `start` states, if it is an RPC or a handshake."""
    first = rpc.version_at(data, start)
    if first in VERSIONS:
        return first
    return rpc.version_at(data, start + (_DBD_INIT_VERSION_AT if first == DBD_INIT else TYPE_BYTES))


def parse_handshake(data: bytes) -> Handshake:
    """From a connection's first payload. Raises DecodeError or UnknownReleaseError."""
    first = payloads.number_in(data)
    if first not in HANDSHAKES and first not in VERSIONS:
        raise DecodeError("the connection does not start with a handshake", offset=0)
    if first == DBD_INIT:
        payload = payloads.parse(data, as_release(version_in(data)))
        body = payload.decode()
        credential = body and body.auth_cred
    else:
        # Only slurmdbd wants the type before the header. slurmctld takes a bare RPC.
        request = rpc.parse(data, 0 if first in VERSIONS else TYPE_BYTES)
        payload, credential = request.payload, request.credential
        body = payload.decode() if payload.number in PERSIST_INITS else None
    if body is None:
        raise NoHandshakeError("is not a handshake", type=payload.type, release=payload.release)
    return Handshake(payload, body, credential)


def handshake_frame(request: rpc.Rpc) -> bytes:
    """A REQUEST_PERSIST_INIT as slurmdbd takes it."""
    return framed(payloads.typed(request.number, request.build()))


def greeting(
    release: Release,
    cluster: str | None,
    credential: Credential | rpc.Signer | None = None,
    *,
    oldest: Release | None = None,
) -> bytes:
    """The first frame of a client of `release`. The default credential is root's, of auth/none.

    The header is in `oldest`, which the server must speak. Slurm's own clients use the start of
    their upgrade window.
    """
    oldest, version = oldest or release, release.protocol_version
    credential = credential or rpc.none_credential(oldest)
    if not (codec := optional_codec("REQUEST_PERSIST_INIT", oldest)):
        signed = credential(DBD_INIT, b"") if callable(credential) else credential
        values = {"rollback": 0, "version": version, "cluster_name": cluster, "auth_cred": signed}
        return frame(from_sent(codec_for("DBD_INIT", oldest).cls, oldest, values), oldest)
    values = {"version": version, "cluster_name": cluster, "persist_type": _PERSIST_TYPE_DBD}
    body = from_sent(codec.cls, oldest, values | {"port": 0})
    flags = parts.GLOBAL_KEY_FLAG | parts.DBD_CONNECTION_FLAG
    return handshake_frame(rpc.rpc_of(body, oldest, credential, flags))


def frame(message: object, release: Release) -> bytes:
    """Of any message after the handshake."""
    return framed(payloads.payload_of(message, release).build())


def return_code(release: Release, answered: int, code: int = 0, comment: str | None = None) -> Any:
    """The PersistRc, or before 17.02 the DbdRc, that answers the type number `answered`."""
    code &= 0xFFFFFFFF
    values = {"comment": comment, "flags": 0, "rc": code, "ret_info": answered}
    values |= {"return_code": code, "sent_type": answered}
    codec = codec_for(type_name("dbd_types", PERSIST_RC, release), release)
    return from_sent(codec.cls, release, values)


def acceptance(release: Release) -> Any:
    """The answer to a handshake that settles on `release`."""
    states_version = optional_codec("REQUEST_PERSIST_INIT", release)
    return return_code(release, release.protocol_version if states_version else DBD_INIT)


def version_agreed_in(data: bytes) -> int:
    """An acceptance ends with the version agreed on. Other return codes end with a type number."""
    return int.from_bytes(data[-2:], "big")


class Connection:
    """Either end: feed it the bytes that arrive, and send the bytes that it returns.

    A client sends `greet()`, and a server answers the Handshake with `accept()` or `refuse()`.
    """

    def __init__(self) -> None:
        self.release: Release | None = None
        """Until a client's handshake is answered, that of its header."""
        self._splitter = FrameSplitter()
        self._arrived: list[bytes] = []
        self._awaits_acceptance = False

    @property
    def is_inside_frame(self) -> bool:
        """Whether a close at this point would cut a message off."""
        return self._splitter.is_inside_frame

    def feed(self, data: bytes) -> None:
        self._arrived += self._splitter.feed(data)

    def next_message(self) -> Handshake | Payload | None:
        """None until more is fed. Raises DecodeError or UnknownReleaseError."""
        if not self._arrived:
            self.feed(b"")  # Raises if the next frame's length is over the limit.
            return None
        data = self._arrived.pop(0)
        if self.release is None:
            handshake = parse_handshake(data)
            self.release = handshake.payload.release
            return handshake
        if self._awaits_acceptance:
            self._awaits_acceptance = False
            return self._answer_to_greeting(data, self.release)
        return payloads.parse(data, self.release)

    def send(self, message: object) -> bytes:
        if self.release is None:
            raise RuntimeError("nothing can be sent before the handshake")
        return frame(message, self.release)

    def greet(
        self,
        release: Release,
        cluster: str | None,
        credential: Credential | rpc.Signer | None = None,
        *,
        oldest: Release | None = None,
    ) -> bytes:
        """As `greeting`. The next message is the answer, whose code the caller must check."""
        self.release, self._awaits_acceptance = oldest or release, True
        return greeting(release, cluster, credential, oldest=oldest)

    def accept(self, release: Release) -> bytes:
        self.release = release
        return self.send(acceptance(release))

    def refuse(self, handshake: Handshake, code: int, comment: str) -> bytes:
        """Slurm 22.05 takes its next handshake's version from the answer, even from a refusal."""
        release, number, _ = handshake.payload
        stated = number if number == DBD_INIT else release.protocol_version
        return frame(return_code(release, stated, code, comment), release)

    def _answer_to_greeting(self, data: bytes, offered: Release) -> Payload:
        answer, version = payloads.parse(data, offered), version_agreed_in(data)
        if answer.number != PERSIST_RC:
            return answer
        if version in VERSIONS:
            self.release = as_release(version)
            answer = answer._replace(release=self.release)
        # A server that refuses our release answers in one of its own.
        readings = (answer._replace(release=each) for each in (answer.release, *RELEASES[::-1]))
        return next((each for each in readings if each.attempt() is not None), answer)
