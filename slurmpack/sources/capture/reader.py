"""Sorts segments into TCP connections, and decides when to stop waiting for a missing one."""

from __future__ import annotations

from collections import OrderedDict, deque
from collections.abc import Callable, Iterator

from slurmpack import limits
from slurmpack.sources.capture.containers import segment_runs
from slurmpack.sources.capture.links import ACK, FIN, RST, SYN, Flow, Segment, endpoints_of
from slurmpack.sources.capture.rotation import series_of
from slurmpack.sources.capture.tcp import MASK, WINDOW, Direction, TcpConnection, distance
from slurmpack.sources.record import Event, Options, Problem
from slurmpack.sources.stream import Input
from slurmpack.sources.traffic.connection import Connection
from slurmpack.sources.traffic.findings import Findings, Traced

Run = list[Segment] | Problem
Runs = Callable[[Input, Findings], Iterator[Run]]
"""Reads the segments of one kind of file."""

_CONTROLS = SYN | FIN | RST
_REORDERING_PACKETS = 1000
_REORDERING_SECONDS = 1.0
_REORDERING_BYTES = 1 << 24
_PATIENCE_PACKETS = 100_000
_PATIENCE_SECONDS = 30.0
# Unacknowledged bytes may still be sent again, and TCP waits minutes between its last attempts.
_RETRANSMISSION_SECONDS = 300.0
_MOST_HELD_BYTES = 1 << 26
_REMEMBERED_CONNECTIONS = 20_000
_OUTLINED_BYTES_AT_ONCE = 1 << 23
"""Each stage is quicker on a long stretch, but whole bodies would take too much memory."""


def _gathered(runs: Iterator[Run], source: Input, size: int) -> Iterator[list[Run]]:
    """As many at a time as `size` bytes of the input give."""
    gathered, start = [], source.position
    for run in runs:
        gathered.append(run)
        if source.position - start >= size:
            yield gathered
            gathered, start = [], source.position
    yield gathered


class CaptureReader:
    def __init__(
        self, options: Options, runs: Runs = lambda source, _: segment_runs(source)
    ) -> None:
        self._runs = runs
        self._findings = Findings(options)
        self._on_segment: Callable[[Segment, Direction | None], None] | None = None
        self._directions: dict[Flow, Direction] = {}
        self._open: OrderedDict[TcpConnection, None] = OrderedDict()
        """The longest idle first."""
        self._closed: deque[TcpConnection] = deque()
        self._waiting: dict[TcpConnection, tuple[int, float]] = {}
        """Those that lack a segment or were reset, with the packet number and time at which that
        was first seen. Oldest first."""
        self._last_look = self._bytes_since_look = 0
        self._most_open = limits.OPEN_CONNECTIONS.value
        self._packet_number, self._time = 0, 0.0
        self._source, self._file_number = "", 0
        self._nearby: list[Segment] = []
        self._nearby_by_flow: dict[Flow, list[Segment]] | None = None

    def watch(
        self, on_segment: Callable[[Segment, Direction | None], None], traced: list[Traced]
    ) -> None:
        """Each segment is shown in order, after the records that it completes are in `traced`."""
        self._on_segment, self._findings.traced = on_segment, traced

    def read(self, source: Input) -> Iterator[Event]:
        findings, is_live = self._findings, source.outermost.size is None
        previous, self._source, findings.source = self._source, source.name, source.name
        self._file_number += 1
        frames_before, is_first, is_faultless = findings.frames, True, True
        ahead: list[Segment] = []
        at_once = _OUTLINED_BYTES_AT_ONCE if findings.wants_outlines and not is_live else 0
        for runs in _gathered(self._runs(source, findings), source, at_once):
            for run in runs:
                if not isinstance(run, list):
                    is_faultless = False
                    findings.events.append(run)
                    continue
                if is_first and run:
                    is_first = False
                    # A file that starts before the last one ended is another host's.
                    if (run[0][7] or 0) < self._time - _REORDERING_SECONDS / 100:
                        self._start_afresh(previous)
                ahead += run
                ready = len(ahead) if is_live else len(ahead) - _REORDERING_PACKETS
                if is_live or ready >= _REORDERING_PACKETS:
                    self._take(ahead, ready)
                    del ahead[:ready]
                if is_live:
                    findings.hurry()
            yield from findings.take_events()
        self._take(ahead, len(ahead))
        if is_faultless and not self._waiting and findings.frames == frames_before:
            findings.remark("captures without Slurm", "no Slurm message was found", None)
        yield from findings.take_events()

    def finish(self) -> Iterator[Event]:
        self._close_all()
        self._findings.summarise()
        yield from self._findings.take_events()

    def _start_afresh(self, previous: str) -> None:
        self._close_all()
        if previous != self._source and series_of(previous) == series_of(self._source):
            text = (
                f"begins before {previous} ends; if they are rotated files, messages that span "
                "two are lost unless you unpack them first"
            )
            self._findings.remark("captures out of order", text, None)

    def _take(self, segments: list[Segment], count: int) -> None:
        self._nearby, self._nearby_by_flow = segments, None
        find, file_number, on_segment = self._directions.get, self._file_number, self._on_segment
        for number, segment in enumerate(segments[:count], self._packet_number):
            direction, flags = find(segment[0]), segment[3]
            if segment[5] or flags & _CONTROLS:
                self._packet_number = number
                # These two are short cuts, for the packets of a connection on which all is well.
                if flags & SYN:
                    is_taken = self._take_if_opening(direction, segment)
                else:
                    is_taken = direction is not None and self._take_if_next(direction, segment)
                if not is_taken:
                    self._route(direction, segment)
            elif direction and flags & ACK and direction.connection.file_number == file_number:
                if (peer := direction.peer).start is None:
                    peer.acknowledge(segment[2])
                else:
                    peer.acknowledged = segment[2]
            if on_segment:
                on_segment(segment, find(segment[0]))
        if count:
            self._packet_number = number + 1
            self._time = segments[count - 1][7] or self._time
            self._stop_waiting()

    def _take_if_opening(self, direction: Direction | None, syn: Segment) -> bool:
        flow, sequence, acknowledged, flags, _, size, _, time = syn
        if size or flags & (FIN | RST) or (flags & ACK and not direction):
            return False
        direction = direction or self._connect(flow)
        connection = direction.connection
        if direction.start is not None or direction.earlier or not connection.content:
            return False
        if connection.held_bytes or connection.is_reset:
            return False
        direction.start = sequence + 1 & MASK
        connection.content.begin(direction.side, not flags & ACK)
        connection.file_number, connection.time = self._file_number, time
        if flags & ACK:
            direction.peer.acknowledge(acknowledged)
        return True

    def _take_if_next(self, direction: Direction, segment: Segment) -> bool:
        _, sequence, acknowledged, flags, payload, size, offset, time = segment
        connection, peer, position = direction.connection, direction.peer, direction.position
        content = connection.content
        if (
            not content or connection.held_bytes or connection.is_reset or direction.has_ended
            or flags & (ACK | RST) != ACK or len(payload) < size
            or sequence - position & MASK != direction.start
            or acknowledged - peer.has_ended - peer.position != peer.start  # A FIN counts too.
        ):  # fmt: skip
            return False
        connection.file_number, connection.time = self._file_number, time
        peer.acknowledged = acknowledged
        if size:
            direction.position += size
            content.feed(direction.side, payload, (position, offset, self._source, time))
        if flags & FIN:
            direction.has_ended = True
            if peer.has_ended:
                self._close(connection)
                return True
        self._open.move_to_end(connection)
        return True

    def _route(self, direction: Direction | None, segment: Segment) -> None:
        _, sequence, acknowledged, flags, _, size, _, time = segment
        if flags & RST:
            if direction and direction.connection.content:
                direction.connection.is_reset = True
                self._waiting.setdefault(direction.connection, (self._packet_number, time or 0))
            return
        is_next = direction and direction.start == sequence - direction.position & MASK
        if direction and is_next and not direction.has_ended and not flags & SYN:
            ahead = 0
        else:
            direction, ahead = self._find_direction(
                direction, segment, sequence + bool(flags & SYN)
            )
        if not direction or not (content := direction.connection.content):
            return
        connection = direction.connection
        connection.file_number, connection.time = self._file_number, time
        if flags & ACK:
            direction.peer.acknowledge(acknowledged)
        if not size and not flags & FIN:
            return
        if ahead > 0 and content.is_foreign(direction.side):
            direction.position, ahead = direction.position + ahead, 0
        position = direction.position
        connection.take(direction, ahead, segment, self._source, self._packet_number)
        if direction.has_ended and direction.peer.has_ended:
            self._close(connection)
            return
        self._open.move_to_end(connection)
        if connection.held_bytes:
            self._bytes_since_look += size
            if direction.position > position:
                self._waiting.pop(connection, None)
            self._waiting.setdefault(connection, (self._packet_number, time or 0))
        elif self._waiting and not connection.is_reset:
            self._waiting.pop(connection, None)

    def _find_direction(
        self, known: Direction | None, segment: Segment, sequence: int
    ) -> tuple[Direction | None, int]:
        """The segment's direction, which may be new, and how far ahead in it the segment lies."""
        flow, _, acknowledged, flags, _, size, _, _ = segment
        if known and known.earlier and self._is_straggler(known, sequence, flags):
            return None, 0
        direction = known if known and not self._is_new(known, segment, sequence) else None
        if direction is None:
            if not size and not flags & SYN:
                return None, 0
            if known:
                self._close(known.connection)
            direction = self._connect(flow)
        if direction.start is None and (content := direction.connection.content):
            if flags & SYN:
                direction.start = sequence & MASK
                content.begin(direction.side, is_client=not flags & ACK)
            else:
                self._anchor(direction, content, sequence, is_seen=True)
                if flags & ACK and direction.peer.start is None:
                    self._anchor(direction.peer, content, acknowledged, is_seen=False)
        return direction, distance((direction.start or 0) + direction.position, sequence)

    def _is_new(self, direction: Direction, segment: Segment, sequence: int) -> bool:
        """Whether the same addresses and ports now carry another connection."""
        connection, flags = direction.connection, segment[3]
        is_opening = flags & (SYN | ACK) == SYN
        pause = abs((segment[7] or 0) - (connection.time or 0))
        is_late = pause > _REORDERING_SECONDS
        if direction.start is None:
            return not connection.content and (is_opening or is_late)
        ahead = distance(direction.start + direction.position, sequence)
        if connection.file_number != self._file_number and ahead < 0 and (is_late or is_opening):
            return True  # The same connection again, in a capture from another host.
        if flags & SYN and distance(direction.start, sequence):
            return True
        if is_opening and (direction.position or not connection.content):
            is_old = self._packet_number - connection.opened > _REORDERING_PACKETS
            return is_old or (is_late and not connection.content)
        if direction.has_ended or not connection.content:
            is_inside = -direction.position - 1 <= ahead and (ahead + segment[5] <= 1)
            return not is_inside and not flags & SYN
        return abs(ahead) > WINDOW

    def _is_straggler(self, direction: Direction, sequence: int, flags: int) -> bool:
        """Whether it repeats part of the connection that had these ports before."""
        earlier, connection = direction.earlier, direction.connection
        if not 0 <= distance(earlier.start, sequence) < len(earlier):
            return False
        if direction.start is None:
            return not flags & SYN
        is_recent = self._packet_number - connection.opened <= _REORDERING_PACKETS
        is_own = 0 <= distance(direction.start, earlier.stop) < len(earlier) + direction.position
        return not is_own and (
            not flags & SYN or (is_recent and connection.file_number == self._file_number)
        )

    def _anchor(
        self, direction: Direction, content: Connection, sequence: int, is_seen: bool
    ) -> None:
        """With no SYN yet, start at the lowest sequence number among the packets at hand."""
        if self._nearby_by_flow is None:
            self._nearby_by_flow = {}
            for other in self._nearby:
                if other[5] or other[3] & SYN:
                    self._nearby_by_flow.setdefault(other[0], []).append(other)
        starts = [(0, True, 0)] if is_seen else []
        for _, number, _, flags, *_ in self._nearby_by_flow.get(direction.flow, ()):
            behind = distance(sequence, number + bool(flags & SYN))
            if -_REORDERING_BYTES < behind <= 0:
                starts.append((behind, not flags & SYN, flags))
        if starts:
            behind, is_midway, flags = min(starts)
            direction.start = sequence + behind & MASK
            if not is_midway:
                content.begin(direction.side, is_client=not flags & ACK)
            elif direction.acknowledged > 1:
                self._check_first_bytes(direction, content)

    def _check_first_bytes(self, direction: Direction, content: Connection) -> None:
        """The peer's first acknowledgement may show that the stream began earlier."""
        if 1 < distance(direction.acknowledged, direction.start or 0) < _REORDERING_BYTES:
            content.recorder.doubt_order()
            if content.is_opening_seen:
                direction.start = direction.acknowledged

    def _connect(self, flow: Flow) -> Direction:
        if len(self._open) >= self._most_open and self._open:
            idlest = next(iter(self._open))
            if idlest.content:
                idlest.content.is_evicted = True
            self._close(idlest)
            self._forget(idlest)
        content = Connection(endpoints_of(flow), self._findings)
        connection = TcpConnection(flow, content, self._packet_number)
        if self._findings.copies:
            content.recorder.tcp = dict(zip(content.endpoints, connection.directions, strict=True))
        self._open[connection] = None
        for direction in connection.directions:
            if (old := self._directions.setdefault(direction.flow, direction)) is not direction:
                self._directions[direction.flow] = direction
                if old.start is not None:
                    direction.earlier = range(old.start, old.start + old.position + 1)
        return connection.directions[0]

    def _stop_waiting(self) -> None:
        """Looks at every waiting connection, so the more there are, the more rarely it does."""
        is_crowded = len(self._waiting) > _REORDERING_PACKETS
        is_soon = self._packet_number - self._last_look < len(self._waiting)
        if is_crowded and is_soon and self._bytes_since_look < _REORDERING_BYTES:
            return
        self._last_look, self._bytes_since_look = self._packet_number, 0
        is_full = sum(connection.held_bytes for connection in self._waiting) > _MOST_HELD_BYTES
        for connection, (number, time) in list(self._waiting.items()):
            packets, seconds = self._packet_number - number, self._time - time
            if not is_full and seconds <= _REORDERING_SECONDS and packets <= _PATIENCE_PACKETS:
                break
            is_due = is_full or seconds > _RETRANSMISSION_SECONDS
            if connection.is_reset or connection.is_loss_certain():
                is_due |= packets > _REORDERING_PACKETS or seconds > _PATIENCE_SECONDS
            if is_due and connection.is_reset:
                self._close(connection)
            elif is_due:
                connection.give_up_waiting()
                del self._waiting[connection]
                if all(direction.has_ended for direction in connection.directions):
                    self._close(connection)

    def _close(self, connection: TcpConnection) -> None:
        if connection.content:
            connection.close()
            del self._open[connection]
            self._waiting.pop(connection, None)
            self._closed.append(connection)
            if len(self._closed) > _REMEMBERED_CONNECTIONS:
                self._forget(self._closed.popleft())

    def _forget(self, connection: TcpConnection) -> None:
        for direction in connection.directions:
            if self._directions.get(direction.flow) is direction:
                del self._directions[direction.flow]
            # Break the reference cycles, which would wait for the garbage collector.
            del direction.peer, direction.connection
        connection.directions = ()

    def _close_all(self) -> None:
        for connection in list(self._open):
            self._close(connection)
        while self._closed:
            self._forget(self._closed.popleft())
