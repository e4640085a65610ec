"""One TCP connection's bytes, each once and in order.

A segment also waits for the bytes that it acknowledges, so a reply never overtakes its request.
"""

from __future__ import annotations

from heapq import heappop, heappush
from typing import NamedTuple

from slurmpack.sources.capture.links import ACK, FIN, Flow, Segment, reverse_of
from slurmpack.sources.traffic.connection import Connection
from slurmpack.sources.traffic.frames import Piece

WINDOW = 1 << 28
"""Sequence numbers further off than this belong to another connection."""
_HALF, MASK = 1 << 31, (1 << 32) - 1
_HELD_OVERHEAD = 400
_NONE = range(0)


def distance(origin: int, sequence: int) -> int:
    return (sequence - origin + _HALF & MASK) - _HALF


class _Held(NamedTuple):
    position: int
    arrival: int
    segment: Segment
    source: str


class Direction:
    """One direction of a TCP connection. Positions count bytes from the first that was captured."""

    __slots__ = (
        "acknowledged", "connection", "earlier", "flow", "has_ended", "held", "peer", "position",
        "side", "start",
    )  # fmt: skip
    peer: Direction

    def __init__(self, connection: TcpConnection, flow: Flow, side: int) -> None:
        self.connection, self.flow, self.side = connection, flow, side
        self.start: int | None = None
        """The sequence number of position 0."""
        self.position = 0
        self.acknowledged = 0
        """The latest acknowledgement from the peer, or its first while `start` is unknown."""
        self.earlier = _NONE
        """The sequence numbers of the connection that had these ports before."""
        self.has_ended = False
        self.held: list[_Held] = []

    def acknowledge(self, sequence: int) -> None:
        if self.start is not None or not self.acknowledged:
            self.acknowledged = sequence

    def unseen_before(self, acknowledged: int) -> int:
        """How many bytes the peer has acknowledged that the capture has not shown."""
        # Hand-made captures leave the field 0 or 1.
        if self.start is None or acknowledged < 2 or self.has_ended:
            return 0
        ahead = distance(self.start + self.position, acknowledged)
        if ahead == 1 and not self.connection.is_inside_message(self.side):
            return 0  # A FIN takes one number too.
        return ahead if 0 < ahead < WINDOW else 0

    def awaited_by(self, segment: Segment) -> int:
        """How many of this direction's bytes must be delivered before the peer's `segment`."""
        if segment[2] - self.position == self.start or not segment[3] & ACK:
            return 0
        return self.unseen_before(segment[2])


class TcpConnection:
    __slots__ = (
        "content",
        "directions",
        "file_number",
        "held_bytes",
        "is_reset",
        "opened",
        "time",
    )

    def __init__(self, flow: Flow, content: Connection, packet_number: int) -> None:
        self.content: Connection | None = content
        """None once it is closed, and remembered only to know late duplicates."""
        forward, back = Direction(self, flow, 0), Direction(self, reverse_of(flow), 1)
        forward.peer, back.peer = back, forward
        self.directions: tuple[Direction, ...] = forward, back
        self.opened = packet_number
        self.held_bytes = 0
        self.is_reset = False
        self.file_number = 0
        self.time: float | None = None
        """The file and the time of its latest packet."""

    def is_inside_message(self, side: int) -> bool:
        return bool(self.content and self.content.streams[side].buffer)

    def take(
        self, direction: Direction, ahead: int, segment: Segment, source: str, arrival: int
    ) -> None:
        """`ahead` is how far the segment starts beyond the bytes delivered."""
        if ahead > 0 or self.held_bytes or direction.peer.awaited_by(segment):
            if ahead + segment[5] + (segment[3] & FIN) > 0:
                held = _Held(direction.position + ahead, arrival, segment, source)
                heappush(direction.held, held)
                self.held_bytes += len(segment[4]) + _HELD_OVERHEAD
                self._drain()
        else:
            self.deliver(direction, -ahead, segment, source)

    def is_loss_certain(self) -> bool:
        """Whether the missing bytes reached their receiver, and so won't be sent again."""
        return any(d.unseen_before(d.acknowledged) for d in self.directions)

    def give_up_waiting(self) -> None:
        """Report the bytes that never came, and deliver those behind them."""
        while self.held_bytes:
            direction = min((d for d in self.directions if d.held), key=_causal_order)
            position, _, segment, source = direction.held[0]
            peer, place = direction.peer, (source, segment[6])
            missing = peer.awaited_by(segment)
            if peer.held:
                missing = min(missing, peer.held[0].position - peer.position)
            if missing > 0:
                self._skip(peer, missing, place)
            elif position > direction.position:
                self._skip(direction, position - direction.position, place)
            else:
                self._deliver_held(direction)
            self._drain()

    def close(self) -> None:
        if self.held_bytes:
            self.give_up_waiting()
        for direction in self.directions:
            if not direction.has_ended and (
                lost := direction.unseen_before(direction.acknowledged)
            ):
                self._skip(direction, lost, None)
        if self.content:
            ended = [self.directions[0].has_ended, self.directions[1].has_ended]
            self.content.close(ended, self.is_reset)
        self.content = None

    def _drain(self) -> None:
        is_moving = True
        while is_moving:
            is_moving = False
            for direction in self.directions:
                held, peer = direction.held, direction.peer
                while held and held[0].position <= direction.position:
                    if peer.awaited_by(held[0].segment):
                        break
                    self._deliver_held(direction)
                    is_moving = True

    def _deliver_held(self, direction: Direction) -> None:
        position, _, segment, source = heappop(direction.held)
        self.held_bytes -= len(segment[4]) + _HELD_OVERHEAD
        self.deliver(direction, direction.position - position, segment, source)

    def deliver(self, direction: Direction, repeated: int, segment: Segment, source: str) -> None:
        """The first `repeated` bytes of the segment have been delivered before."""
        _, _, _, flags, payload, size, offset, time = segment
        if size > repeated and self.content and not direction.has_ended:
            captured, position = len(payload), direction.position
            direction.position += size - repeated
            if captured > repeated:
                piece: Piece = (position, offset + repeated, source, time)
                self.content.feed(direction.side, payload[repeated:], piece)
            if captured < size:
                cut = size - max(captured, repeated)
                self.content.lose(direction.side, cut, (source, offset), is_snapped=True)
        if flags & FIN and size >= repeated:
            direction.has_ended = True

    def _skip(self, direction: Direction, size: int, place: tuple[str, int] | None) -> None:
        direction.position += size
        if self.content and not direction.has_ended:
            self.content.lose(direction.side, size, place, is_snapped=False)


def _causal_order(direction: Direction) -> int:
    """Sorts held segments as they were sent: by how many bytes both sides had sent by then."""
    held, peer = direction.held[0], direction.peer
    return held.position + peer.position + peer.awaited_by(held.segment)
