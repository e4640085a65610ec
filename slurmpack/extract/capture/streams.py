"""A connection's two directions: the frames that stay, and where their bytes now lie."""

from __future__ import annotations

from bisect import bisect_left, bisect_right

from slurmpack.extract.capture.headers import Route
from slurmpack.extract.capture.messages import Message
from slurmpack.protocol.frames import LENGTH_BYTES
from slurmpack.sources.capture.containers import Packet
from slurmpack.sources.capture.tcp import Direction, TcpConnection

Span = tuple[int, int, int, bytes, list[str] | None]
"""A frame that stays: its old start and end, its new start, its new bytes, and its comments."""


class Stream:
    """What one end sends. Only the frames that stay are kept, with no gaps between them."""

    __slots__ = (
        "_ends", "_forgettable", "_length", "_spans", "acknowledged", "connection", "direction",
        "fin", "forgotten", "framed", "last", "mapped", "peer", "previous", "route", "sent",
        "waiting",
    )  # fmt: skip
    peer: Stream

    def __init__(self, connection: Connection, direction: Direction) -> None:
        self.connection, self.direction = connection, direction
        self._spans: list[Span] = []
        self._ends: list[int] = []
        """The spans' old ends, for searching."""
        self._length = self._forgettable = 0
        self.forgotten = -1
        """The old position before which the map is no longer known."""
        self.mapped = 0
        """The highest old position that has been asked about. The map up to it must not change."""
        self.sent = 0
        """The old position that its own packets have reached."""
        self.framed = 0
        """The old end of its last frame, or -1 if that was a reply that did not stay."""
        self.fin: int | None = None
        """The old position of its FIN, which takes a sequence number too."""
        self.waiting: list[Message] = []
        """Requests whose replies have a say in whether they stay."""
        self.acknowledged: int | None = None
        """The peer's new position that its packets have acknowledged so far."""
        self.previous: int | None = None
        """The old acknowledgement of its last packet, if that was written."""
        self.last: Packet | None = None
        self.route: Route | None = None

    def keep(self, start: int, end: int, data: bytes, comments: list[str] | None) -> bool:
        """Frames must come in order. False if all of this one's packets are written already."""
        start = max(start, self.mapped)
        self._spans.append((start, max(start, end), self._length, data, comments))
        self._ends.append(max(start, end))
        self._length += len(data)
        return start < end

    def new_position(self, old: int) -> int:
        if old > self.mapped:
            self.mapped = old
        elif old < 0:
            return old
        ends = self._ends
        if not ends or old >= ends[-1]:
            return self._length + (self.fin is not None and old > self.fin)
        start, end, new_start, data, _ = self._spans[bisect_right(ends, old)]
        if (inside := old - start) <= 0:
            return new_start
        if inside <= LENGTH_BYTES:  # Slurm sends the length in a packet of its own.
            return new_start + inside
        # The rest is spread over the packets as it was before.
        rest = (inside - LENGTH_BYTES) * (len(data) - LENGTH_BYTES) // (end - start - LENGTH_BYTES)
        return new_start + LENGTH_BYTES + rest

    def payload(self, old_start: int, new_start: int, new_end: int) -> bytes:
        spans, parts = self._spans, []
        for index in range(bisect_left(self._ends, old_start), len(spans)):
            _, _, start, data, _ = spans[index]
            if start >= new_end:
                break
            parts.append(data[new_start - start if new_start > start else 0 : new_end - start])
        return b"".join(parts)

    def take_comments(self, old_start: int, old_end: int) -> list[str]:
        """The comments of the frames that end in a packet. A retransmission of it gets none."""
        taken: list[str] = []
        for index in range(bisect_right(self._ends, old_start), bisect_right(self._ends, old_end)):
            if comments := self._spans[index][4]:
                taken += comments
                comments.clear()
        return taken

    def forget_old_frames(self) -> None:
        """Forget the frames written before the last call. A retransmission may need later ones."""
        if count := bisect_right(self._ends, self._forgettable):
            self.forgotten = self._ends[count - 1]
            del self._spans[:count], self._ends[:count]
        self._forgettable = self.mapped


class Connection:
    __slots__ = (
        "asked", "first_sender", "has_payload", "has_slurm", "is_persistent", "is_wanted",
        "last_packet", "streams", "tcp", "uncounted",
    )  # fmt: skip

    def __init__(self, tcp: TcpConnection, first_sender: str) -> None:
        self.tcp, self.first_sender = tcp, first_sender
        first, second = Stream(self, tcp.directions[0]), Stream(self, tcp.directions[1])
        self.streams = first, second
        first.peer, second.peer = second, first
        self.asked: dict[int, Message] = {}
        """The requests that have had no reply, by offset."""
        self.is_wanted = self.is_persistent = self.has_slurm = self.has_payload = False
        self.last_packet = 0
        self.uncounted = 0
        """The records of its handshake, which stay only if it proves to be wanted."""

    def stream_of(self, message: Message) -> Stream:
        return self.streams[message.frame.sender != self.first_sender]

    def release(self) -> None:
        """Break the streams' reference cycles, so they needn't wait for the garbage collector."""
        for stream in self.streams:
            del stream.peer
        del self.streams, self.asked
