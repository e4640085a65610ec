"""A file that is one whole RPC, or the frames of one connection with both sides' in order."""

from __future__ import annotations

from collections.abc import Iterator

from slurmpack import limits
from slurmpack.errors import DecodeError
from slurmpack.protocol import rpc
from slurmpack.protocol.frames import HEAD_BYTES, LENGTH_BYTES, frame_size, framed, unpack_head
from slurmpack.protocol.replies import is_reply
from slurmpack.sources.record import Event, Options, Record
from slurmpack.sources.stream import CHUNK, Input
from slurmpack.sources.traffic import signatures
from slurmpack.sources.traffic.connection import Connection
from slurmpack.sources.traffic.findings import Findings
from slurmpack.sources.traffic.kinds import kind_of
from slurmpack.wire.releases import RELEASES

_ENDPOINTS = "client", "server"


def recognises(source: Input) -> bool:
    head = source.peek(CHUNK)
    if _is_bare_rpc(head):
        return True
    if not signatures.is_head(head, 0, limits.MESSAGE_BYTES.value):
        return False
    return bool(signatures.rpc_named(head)) or signatures.is_sound(head[: frame_size(head)])


def _is_bare_rpc(head: bytes) -> bool:
    """Whether it starts with a header, and not with the length that precedes one on the network."""
    stated = rpc.stated_in(head)
    return stated is not None and stated.body_length <= limits.MESSAGE_BYTES.value


class Reader:
    def __init__(self, options: Options) -> None:
        self._findings = Findings(options)

    def read(self, source: Input) -> Iterator[Event]:
        findings = self._findings
        findings.source = source.name
        connection = Connection(_ENDPOINTS, findings)
        connection.vouch(client_side=0)
        for offset, data in _frames(source):
            connection.append(int(_is_reply(data)), data, (source.name, offset), None)
            yield from self._events()
        connection.recorder.doubt_order()  # A request alone doesn't mean that it got no reply.
        connection.close([True, True], is_reset=False)
        yield from self._events()

    def finish(self) -> Iterator[Event]:
        self._findings.summarise()
        return self._events()

    def _events(self) -> Iterator[Event]:
        for event in self._findings.take_events():
            if isinstance(event, Record):
                event.sender = event.receiver = None
                event.offset = max(0, event.offset)  # A bare RPC has no length before it.
            elif isinstance(event, DecodeError) and event.record_offset:
                event.record_offset = max(0, event.record_offset)
            yield event


def _frames(source: Input) -> Iterator[tuple[int, bytes]]:
    """Each with its offset. After damage, the rest comes in pieces for the stream to search."""
    largest = limits.MESSAGE_BYTES.value
    if _is_bare_rpc(source.peek(CHUNK)):
        yield -LENGTH_BYTES, framed(source.read(largest))
    while signatures.is_head(head := source.peek(HEAD_BYTES), 0, largest):
        yield source.position, source.read(frame_size(head))
    while source.peek(1):
        yield source.position, source.read_some()


def _is_reply(frame: bytes) -> bool:
    if not signatures.is_head(frame, 0, limits.MESSAGE_BYTES.value):
        return False
    if named := signatures.rpc_named(frame):
        return is_reply(named[0])
    return kind_of(unpack_head(frame)[1], RELEASES[-1]).is_reply
