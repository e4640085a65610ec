"""Remembers RPC headers. Most repeat an earlier one, but for MUNGE's token at their end."""

from __future__ import annotations

from typing import NamedTuple

from slurmpack.protocol.rpc import Credential, Rpc, plugin_of
from slurmpack.sources.traffic.kinds import MessageKind

_KEY_BYTES = 16
"""Of a frame. They hold its length, version and type."""
_MOST_HEADERS, _LONGEST_HEADER = 4096, 256


class KnownHeader(NamedTuple):
    fixed: bytes
    """The frame up to its token, or else up to its body."""
    kind: MessageKind
    body_start: int
    credential: Credential | None
    """None if there is none, or if it is a token."""


class KnownHeaders:
    def __init__(self) -> None:
        self._known: dict[bytes, KnownHeader] = {}

    def find(self, frame: bytes) -> tuple[KnownHeader, bytes] | None:
        """The frame's header, and its token, which may be empty."""
        header = self._known.get(frame[:_KEY_BYTES])
        if not header or not frame.startswith(header.fixed):
            return None
        token = frame[len(header.fixed) : header.body_start]
        # A token ends in a NUL.
        return None if token and token[-1] else (header, token[:-1])

    def learn(self, frame: bytes, rpc: Rpc, kind: MessageKind) -> None:
        if rpc.forward or rpc.node_replies or rpc.unopened:
            return
        end = body_start = len(frame) - len(rpc.raw)
        credential = rpc.credential
        if credential and plugin_of(credential) == "munge" and credential.content.token:
            end -= len(credential.content.token.encode("utf-8", "surrogateescape")) + 1
            credential = None
        if len(self._known) >= _MOST_HEADERS:
            self._known.clear()
        if end <= _LONGEST_HEADER:
            self._known[frame[:_KEY_BYTES]] = KnownHeader(frame[:end], kind, body_start, credential)
