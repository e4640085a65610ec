"""One RPC at a time: framed with a credential, parsed, and read from a connection."""

from __future__ import annotations

import os
import subprocess
import sys
from collections import deque
from dataclasses import dataclass
from typing import Literal

from slurmpack.errors import DecodeError, SlurmpackError, TruncatedError
from slurmpack.messages import behaviour
from slurmpack.protocol import rpc
from slurmpack.protocol.frames import LENGTH_BYTES, FrameSplitter, frame_size
from slurmpack.protocol.kangaroo import HASH_PLUGIN_K12, kangaroo_twelve
from slurmpack.sources.record import Record
from slurmpack.wire.releases import Release, ReleaseLike, as_release

Auth = Literal["munge", "none"]
_MUNGE_TIMEOUT = 10
_TYPE_ONLY = b"\0"
"""Slurm's number for the hash that covers the type and not the body."""


class MungeError(SlurmpackError):
    """No token could be had from the munge command."""


def munge_token(
    payload: bytes = b"", *, socket: str | None = None, timeout: float | None = _MUNGE_TIMEOUT
) -> str:
    """From the munged at `socket`, or else from this host's."""
    command = ["munge", *(["--socket", socket] if socket else [])]
    command += [] if payload else ["--no-input"]
    try:
        done = subprocess.run(
            command, input=payload, capture_output=True, timeout=timeout, check=False
        )
    except OSError as error:
        raise MungeError(f"the munge command can't be run: {error.strerror}") from error
    except subprocess.TimeoutExpired:
        raise MungeError("the munge command took too long") from None
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip()
        raise MungeError(f"the munge command failed: {reason}")
    return done.stdout.decode(errors="replace").strip()


@dataclass(frozen=True)
class Sender:
    """This process, with the way in which it proves who it is."""

    auth: Auth = "none"
    munge_socket: str | None = None
    timeout: float | None = _MUNGE_TIMEOUT

    def __post_init__(self) -> None:
        if self.auth not in ("munge", "none"):
            raise ValueError(f"auth is 'munge' or 'none', not {self.auth!r}")

    def token(self, payload: bytes = b"") -> str:
        return munge_token(payload, socket=self.munge_socket, timeout=self.timeout)

    def signer(self, release: Release) -> rpc.Signer:
        def credential(number: int, body: bytes) -> rpc.Credential:
            if self.auth == "none":
                return rpc.none_credential(release, os.geteuid(), os.getegid())
            return rpc.munge_credential(release, self.token(bound_to(number, body)))

        def bound_to(number: int, body: bytes) -> bytes:
            if release < behaviour.TOKEN_HASHES_BODY:
                return _TYPE_ONLY + number.to_bytes(2, sys.byteorder)
            return bytes([HASH_PLUGIN_K12]) + kangaroo_twelve(body, number.to_bytes(2, "big"))

        return credential

    def request(self, message: object, release: Release) -> bytes:
        return rpc.rpc_of(message, release, self.signer(release)).frame()

    def reply(self, release: Release, number: int, body: bytes) -> bytes:
        """From 23.02 a reply has no credential, and slurmd 26.05 crashes on one that has."""
        if release >= behaviour.REPLIES_HAVE_NO_CREDENTIAL:
            return rpc.Rpc(release, number, body).frame()
        return rpc.Rpc(release, number, body, self.signer(release)(number, body)).frame()


class RpcReader:
    """The RPCs in one direction of a connection."""

    def __init__(self) -> None:
        self._splitter = FrameSplitter()
        self._frames: deque[bytes] = deque()

    @property
    def is_inside_frame(self) -> bool:
        return self._splitter.is_inside_frame

    def feed(self, data: bytes) -> None:
        self._frames += self._splitter.feed(data)

    def next_message(self) -> rpc.Rpc | None:
        return rpc.parse(self._frames.popleft()) if self._frames else None


def frame_rpc(
    message: object,
    release: ReleaseLike,
    *,
    auth: Auth = "none",
    munge_socket: str | os.PathLike[str] | None = None,
) -> bytes:
    """All that is sent for one request: the length, the header, this user's credential, the body.

    A MUNGE token is bound to the body, and munged accepts it only once.
    """
    sender = Sender(auth, None if munge_socket is None else os.fspath(munge_socket))
    return sender.request(message, as_release(release))


def parse_rpc(frame: bytes | bytearray | memoryview) -> Record:
    """One whole frame, with its length, in the release that it states. No credential is checked.

    The record's `body` is None for a type that has no schema.
    """
    data = bytes(frame)
    if len(data) < (size := frame_size(data)):
        raise TruncatedError(f"the frame has {len(data):,} of {size:,} bytes", offset=len(data))
    if len(data) > size:
        raise DecodeError(f"{len(data) - size:,} bytes follow the frame", offset=size)
    payload = rpc.parse(data, LENGTH_BYTES).payload
    return Record(
        type=payload.type,
        channel="rpc",
        release=payload.release,
        source="<frame>",
        offset=0,
        body=payload.decode(),
        raw=payload.raw,
    )
