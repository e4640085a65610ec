"""An RPC: the header, other nodes' replies inside it, the credential, and the body."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any, NamedTuple

from slurmpack.errors import DecodeError, TruncatedError
from slurmpack.messages._credentials import AUTH_PLUGINS
from slurmpack.messages._credentials import Credential as Credential
from slurmpack.messages.catalog import optional_codec
from slurmpack.messages.numbers import names_by_number, type_name
from slurmpack.messages.rpc import _framing as parts
from slurmpack.messages.rpc._framing import Forward
from slurmpack.protocol.frames import Buffer, framed
from slurmpack.protocol.payloads import Payload, payload_of
from slurmpack.wire import Address
from slurmpack.wire.codec import Codec
from slurmpack.wire.releases import BY_PROTOCOL_VERSION, Release, as_release

Signer = Callable[[int, bytes], Credential]
"""Makes the credential for a type number and a body, to which MUNGE's is bound."""

_NO_REPLIES = b"\0\0"
_NAMING_BYTES = 8
"""The type number lies within these in every release."""


class NodeReply(NamedTuple):
    """One node's answer to a forwarded request."""

    node: str | None
    error: int
    number: int
    raw: bytes
    start: int = 0
    body_start: int = 0
    """Where it and its body lay in the parsed bytes."""


class Unopened(NamedTuple):
    """A node's reply has no length, so one that can't be decoded hides the rest of the header."""

    type: str
    reply_count: int
    rest: bytes
    """From that reply up to the RPC's own body."""
    error: DecodeError | None = None
    """None if the type has no schema."""


@dataclass(slots=True)
class Rpc:
    release: Release
    number: int
    raw: bytes
    """The body's bytes."""
    credential: Credential | None = None
    flags: int = 0
    origin: Address | None = None
    forward: Forward | None = None
    forward_count: int = 0
    node_replies: Sequence[NodeReply] = ()
    unopened: Unopened | None = None
    msg_index: int | None = None
    version: int | None = field(default=None, compare=False)
    """The stated one, which differs from the release's if a later release is read by its layout."""

    @property
    def payload(self) -> Payload:
        return Payload(self.release, self.number, self.raw)

    def build(self) -> bytes:
        return layout_of(self.release).build(self)

    def frame(self) -> bytes:
        return framed(self.build())


class Stated(NamedTuple):
    """What the fixed start of a header says of the rest."""

    body_length: int
    has_credential: bool


class RpcLayout:
    """The header of one release."""

    def __init__(self, release: Release) -> None:
        def codec(cls: type) -> Codec[Any]:
            return Codec(cls, release, "RPC header")

        self._release = release
        self._header, self._count = codec(parts.Header), codec(parts.ReplyCount)
        self._forward = codec(parts.ForwardByName)
        self._addressed = codec(parts.ForwardWithAddresses)
        self._node_reply = codec(parts.NodeReply)
        self._origin, self._signed = codec(parts.Origin), codec(parts.SignedOrigin)
        self._unsigned_flag = parts.no_credential_flag(release)
        self._has_index = "msg_index" in self._header.layout.shapes[-1].sent
        self.type_at = 6 if self._has_index else 4
        """Where in the header the type number lies."""

    def parse(self, data: bytes, start: int = 0) -> Rpc:
        """The RPC that fills `data[start:]`. The offset of an error is within `data`."""
        header, position = self._header.decode_from(data, start)
        body_start = len(data) - header.body_length
        if body_start < position:
            reason = f"the body's {header.body_length:,} bytes exceed the frame's {len(data):,}"
            raise DecodeError(reason, offset=position - 6, field="body_length")
        rpc = Rpc(self._release, header.msg_type, data[body_start:], None, header.flags)
        rpc.msg_index, rpc.version = header.msg_index, header.version
        if header.forward_cnt:
            rpc.forward_count = header.forward_cnt
            rpc.forward, position = self._forwarding(rpc).decode_from(data, position)
        if data.startswith(_NO_REPLIES, position):
            position += len(_NO_REPLIES)
        else:
            position = self._parse_node_replies(data, position, rpc)
            if rpc.unopened:
                return rpc
        if header.flags & self._unsigned_flag:
            end, position = self._origin.decode_from(data, position)
        else:
            end, position = self._signed.decode_from(data, position)
            rpc.credential = end.auth_cred
        rpc.origin = end.orig_addr
        if position != body_start:
            reason = f"the header ends at byte {position}, but the body starts at {body_start}"
            raise DecodeError(reason, offset=min(position, body_start), field="body_length")
        return rpc

    def stated_in(self, data: bytes) -> Stated:
        header, _ = self._header.decode_from(data, 0)
        return Stated(header.body_length, not header.flags & self._unsigned_flag)

    def build(self, rpc: Rpc) -> bytes:
        is_unsigned = rpc.credential is None and not rpc.unopened
        header = parts.Header(
            version=rpc.version or self._release.protocol_version,
            flags=rpc.flags | (self._unsigned_flag if is_unsigned else 0),
            msg_index=(rpc.msg_index or 0) if self._has_index else None,
            msg_type=rpc.number,
            body_length=len(rpc.raw),
            forward_cnt=rpc.forward_count,
        )
        count = rpc.unopened.reply_count if rpc.unopened else len(rpc.node_replies)
        pieces = [self._header.encode(header)]
        if rpc.forward_count:
            pieces.append(self._forwarding(rpc).encode(rpc.forward))
        pieces.append(self._count.encode(parts.ReplyCount(ret_cnt=count)))
        for reply in rpc.node_replies:
            start = parts.NodeReply(err=reply.error, type=reply.number, node_name=reply.node)
            pieces += self._node_reply.encode(start), reply.raw
        return b"".join((*pieces, self._end_of_header(rpc), rpc.raw))

    def _end_of_header(self, rpc: Rpc) -> bytes:
        if rpc.unopened:
            return rpc.unopened.rest
        origin = rpc.origin or parts.no_address(self._release)
        if rpc.credential is None and self._unsigned_flag:
            return self._origin.encode(parts.Origin(orig_addr=origin))
        credential = rpc.credential or none_credential(self._release)
        return self._signed.encode(parts.SignedOrigin(orig_addr=origin, auth_cred=credential))

    def _forwarding(self, rpc: Rpc) -> Codec[Any]:
        return self._addressed if rpc.flags & parts.ADDRESSES_FLAG else self._forward

    def _parse_node_replies(self, data: bytes, position: int, rpc: Rpc) -> int:
        count, position = self._count.decode_from(data, position)
        replies = rpc.node_replies = []
        for _ in range(count.ret_cnt):
            reply, body_start = self._node_reply.decode_from(data, position)
            name = type_name("rpc_types", reply.type, self._release)
            codec, misfit = optional_codec(name, self._release), None
            try:
                end = codec.decode_from(data, body_start)[1] if codec else None
            except DecodeError as error:
                end, misfit = None, error
            if end is None:
                rest = data[position : len(data) - len(rpc.raw)]
                rpc.unopened = Unopened(name, count.ret_cnt, rest, misfit)
                break
            raw = data[body_start:end]
            replies.append(
                NodeReply(reply.node_name, reply.err, reply.type, raw, position, body_start)
            )
            position = end
        return position


layout_of = cache(RpcLayout)


def parse(data: bytes, start: int = 0) -> Rpc:
    """In the release that the header states. Raises DecodeError or UnknownReleaseError."""
    if len(data) < start + 2:
        raise TruncatedError("too short to be an RPC", offset=start)
    return layout_of(as_release(version_at(data, start))).parse(data, start)


def rpc_of(
    message: object, release: Release, credential: Credential | Signer | None = None, flags: int = 0
) -> Rpc:
    """Without a credential it is marked as having none, or before 23.02 has root's of auth/none."""
    _, number, raw = payload_of(message, release)
    signed = credential(number, raw) if callable(credential) else credential
    return Rpc(release, number, raw, signed, flags)


def version_at(data: Buffer, start: int) -> int:
    return int.from_bytes(data[start : start + 2], "big")


def named_in(data: Buffer, start: int) -> tuple[str, Release] | None:
    """The type and release of the header at `start`, which may be cut off, if they are known."""
    return _named(bytes(data[start : start + _NAMING_BYTES]))


@lru_cache(maxsize=1 << 12)
def _named(head: bytes) -> tuple[str, Release] | None:
    if not (release := BY_PROTOCOL_VERSION.get(version_at(head, 0))):
        return None
    position = layout_of(release).type_at
    number = int.from_bytes(head[position : position + 2], "big")
    name = names_by_number("rpc_types", release).get(number)
    return (name, release) if name else None


def stated_in(data: bytes) -> Stated | None:
    """For an RPC of a known type and release, which may be cut off."""
    try:
        return layout_of(named[1]).stated_in(data) if (named := named_in(data, 0)) else None
    except DecodeError:
        return None


def none_credential(release: Release, uid: int = 0, gid: int = 0, host: str = "") -> Credential:
    """auth/none: it states who the sender is, and proves nothing."""
    return parts.credential(release, "none", uid=uid, gid=gid, hostname=host or "localhost")


def munge_credential(release: Release, token: str) -> Credential:
    """Around the text that munge_encode made."""
    return parts.credential(release, "munge", token=token)


def plugin_of(credential: Credential) -> str:
    """`none`, `munge`, `jwt` or `slurm`."""
    return AUTH_PLUGINS[credential.plugin][0]
