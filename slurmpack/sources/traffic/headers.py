"""Remembers RPC headers. Most repeat an earlier one, but for MUNGE's token at their end."""

from __future__ import annotations

from dataclasses import dataclass

from slurmpack.protocol.rpc import Credential, Rpc, plugin_of
from slurmpack.sources.traffic.kinds import MessageKind

_KEY_BYTES = 16
"""Of a frame. They hold its length, version and type."""
_MOST_HEADERS, _LONGEST_HEADER = 4096, 256


@dataclass(slots=True)
class KnownHeader:
    fixed: bytes
    """The frame up to its token, or else up to its body."""
    body_start: int
    frame_size: int
    kind: MessageKind
    has_token: bool
    credential: Credential | None
    """None if there is none, or if it is a token."""


class KnownHeaders:
    def __init__(self) -> None:
        self._known: dict[bytes, KnownHeader] = {}

    def find(self, data: bytes) -> KnownHeader | None:
        """None unless the data is one whole frame."""
        header = self._known.get(data[:_KEY_BYTES])
        if not header or len(data) != header.frame_size or not data.startswith(header.fixed):
            return None
        # A token ends in a NUL.
        return None if header.has_token and data[header.body_start - 1] else header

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
            self._known[frame[:_KEY_BYTES]] = KnownHeader(
                frame[:end], body_start, len(frame), kind, end < body_start, credential
            )
