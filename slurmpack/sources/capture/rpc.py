"""An RPC frame's parts: the header, other nodes' replies inside it, the credential, the body."""

from __future__ import annotations

import json
from base64 import urlsafe_b64decode
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from slurmpack.errors import DecodeError
from slurmpack.messages.catalog import optional_codec
from slurmpack.messages.numbers import type_name
from slurmpack.messages.rpc import _framing as framing
from slurmpack.wire.codec import Codec
from slurmpack.wire.releases import Release


class NodeReply(NamedTuple):
    """One node's answer to a forwarded request."""

    node: str | None
    error: int
    number: int
    start: int
    body_start: int
    end: int


@dataclass(slots=True)
class Rpc:
    number: int
    body_start: int
    extra: dict[str, Any]
    """The record's keys that the header gives."""
    replies: list[NodeReply]
    blocked_by: str | None = None
    """The type of a node's reply that has no schema, which hides the rest of the header."""


class RpcParser:
    def __init__(self, release: Release) -> None:
        def codec(cls: type) -> Codec[Any]:
            return Codec(cls, release, "RPC header")

        self._release = release
        self._header, self._count = codec(framing.Header), codec(framing.ReplyCount)
        self._forward = codec(framing.ForwardByName)
        self._addressed = codec(framing.ForwardWithAddresses)
        self._node_reply = codec(framing.NodeReply)
        self._origin, self._signed = codec(framing.Origin), codec(framing.SignedOrigin)
        self._unsigned_flag = framing.no_credential_flag(release)

    def parse(self, data: bytes, start: int) -> Rpc:
        """The offset of an error is within `data`."""
        header, position = self._header.decode_from(data, start)
        rpc = Rpc(header.msg_type, len(data) - header.body_length, {}, [])
        if rpc.body_start < position:
            reason = f"the body's {header.body_length:,} bytes exceed the frame's {len(data):,}"
            raise DecodeError(reason, offset=position - 6, field="body_length")
        if header.forward_cnt:
            forwarding = self._addressed if header.flags & framing.ADDRESSES_FLAG else self._forward
            forward, position = forwarding.decode_from(data, position)
            rpc.extra["forward_to"] = forward.nodelist
        if data.startswith(b"\0\0", position):
            position += 2
        else:
            position = self._node_replies(data, position, rpc)
            if rpc.blocked_by:
                return rpc
        if header.flags & self._unsigned_flag:
            _, position = self._origin.decode_from(data, position)
        else:
            origin, position = self._signed.decode_from(data, position)
            describe_credential(origin.auth_cred, rpc.extra)
        if position != rpc.body_start:
            reason = f"the header ends at byte {position}, but the body starts at {rpc.body_start}"
            raise DecodeError(reason, offset=min(position, rpc.body_start), field="body_length")
        return rpc

    def _node_replies(self, data: bytes, position: int, rpc: Rpc) -> int:
        count, position = self._count.decode_from(data, position)
        for _ in range(count.ret_cnt):
            reply, body_start = self._node_reply.decode_from(data, position)
            name = type_name("rpc_types", reply.type, self._release)
            if not (codec := optional_codec(name, self._release)):
                rpc.blocked_by = name
                break
            _, end = codec.decode_from(data, body_start)
            rpc.replies.append(
                NodeReply(reply.node_name, reply.err, reply.type, position, body_start, end)
            )
            position = end
        return position


parser_for = cache(RpcParser)


def describe_credential(credential: Any, extra: dict[str, Any]) -> None:
    """Nothing is verified: this is what the sender claims. MUNGE encrypts its uid."""
    plugin, content = framing.AUTH_PLUGINS[credential.plugin][0], credential.content
    extra["auth"] = plugin
    if plugin == "none":
        extra["uid"] = content.uid
        return
    token = extra["credential"] = (content.token or "").encode("utf-8", "surrogateescape")
    if plugin != "munge":
        claims = _claims(token)
        if type(uid := claims.get("uid")) is int and 0 <= uid < 1 << 32:
            extra["uid"] = uid
        user = getattr(content, "username", None) or claims.get("sun")
        if isinstance(user, str) and user.isprintable():
            extra["user"] = user


def _claims(token: bytes) -> dict[str, Any]:
    try:
        claims = json.loads(urlsafe_b64decode(token.split(b".")[1] + b"=="))
    except (IndexError, ValueError, RecursionError):
        return {}
    return claims if isinstance(claims, dict) else {}
