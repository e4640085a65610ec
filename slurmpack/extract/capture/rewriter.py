"""Reads captures, and holds each packet until its frames are known."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable
from contextlib import ExitStack

from slurmpack.extract import omissions
from slurmpack.extract.bodies import Anonymizer
from slurmpack.extract.capture.messages import Builder, Message
from slurmpack.extract.capture.outputs import CaptureFile
from slurmpack.extract.capture.packets import PacketWriter
from slurmpack.extract.capture.selection import END, Selection
from slurmpack.extract.capture.streams import Connection, Stream
from slurmpack.extract.destination import Destination
from slurmpack.extract.file_names import FileNames
from slurmpack.extract.other_jobs import OtherJobs
from slurmpack.sources.capture.containers import Packet, segment_runs
from slurmpack.sources.capture.links import Segment
from slurmpack.sources.capture.reader import CaptureReader
from slurmpack.sources.capture.tcp import Direction, TcpConnection
from slurmpack.sources.filters import Filters
from slurmpack.sources.record import Event, Options, Problem, Record
from slurmpack.sources.stream import Input
from slurmpack.sources.traffic.findings import Traced

HELD_PACKETS, _HELD_BYTES = 8192, 1 << 24
"""So many packets, or bytes, wait at most. Half of them are then written."""
_MOST_OTHER_PACKETS = 50_000

_Item = Packet | CaptureFile
"""A CaptureFile marks the start of the next file."""


class CaptureRewriter:
    """Rewrites all the captures of one extract, since a connection can span rotated files."""

    def __init__(
        self,
        destination: Destination,
        names: FileNames,
        filters: Filters,
        other_jobs: OtherJobs,
        anonymizer: Anonymizer | None,
        report: Callable[[Problem], None],
        options: Options,
        left_out: omissions.Omissions,
        annotates: bool,
    ) -> None:
        self._destination, self._names, self._report = destination, names, report
        self._is_anonymous, self._left_out, self._annotates = bool(anonymizer), left_out, annotates
        self._copies = not anonymizer and not filters.leaves_out
        """Whether every packet stays as it is, even one that is damaged or not Slurm's."""
        self.is_copying = False
        """Whether it does so with the capture that is being read."""
        builder = Builder(other_jobs, anonymizer, left_out, annotates)
        self._selection = Selection(filters, other_jobs, builder, left_out)
        self._packets = PacketWriter(self._selection, anonymizer, left_out)
        self._selection.write_late = self._packets.write_late
        self._arrived: deque[_Item] = deque()
        """Read from the file, and not yet seen by the reader of TCP."""
        self._held: deque[tuple[_Item, Stream | None]] = deque()
        self._held_bytes = self._seen = 0
        self._traced: list[Traced] = []
        self._connections: dict[TcpConnection, Connection] = {}
        self._by_recorder: dict[object, Connection] = {}
        self._files: list[CaptureFile] = []
        self._open_files = ExitStack()
        self._reader = CaptureReader(options, lambda source, _: segment_runs(source, self._arrive))
        self._reader.watch(self._hold, self._traced)

    @property
    def written(self) -> int:
        return self._selection.written

    def extract(self, source: Input) -> None:
        file = CaptureFile(source, self._is_anonymous, self._annotates)
        wanted = self._names.of_capture(source.name, file.is_pcapng)
        file.name = self._destination.add(wanted)
        self._files.append(file)
        self._arrived.append(file)
        self._left_out[omissions.METADATA] += self._is_anonymous
        self._report_problems(self._reader.read(source))

    def finish(self) -> None:
        self._report_problems(self._reader.finish())
        self._take_frames()
        for connection in self._connections.values():
            for stream in connection.streams:
                self._selection.settle_before(stream, END)
        self._held.extend((item, None) for item in self._arrived)
        self._write_held(len(self._held))
        self.close()
        for file in self._files:
            file.finish(self._destination, is_needed_empty=not self._selection.is_filtering)

    def close(self) -> None:
        self._open_files.close()

    def _report_problems(self, events: Iterable[Event]) -> None:
        self.is_copying = self._copies
        for event in events:
            if not isinstance(event, Record):
                self._report(event)
        self.is_copying = False

    def _arrive(self, packet: Packet) -> None:
        if packet[0]:
            self._arrived.append(packet)
        elif not self._copies:
            self._left_out[omissions.OTHER_PACKET] += 1
        elif len(self._arrived) < _MOST_OTHER_PACKETS:
            self._arrived.append(packet)
        else:
            # The reader of TCP looks a thousand segments ahead, however much lies between them.
            if isinstance(self._arrived[0], CaptureFile):
                self._held.append((self._arrived.popleft(), None))
            self._write_held(len(self._held))
            self._packets.copy(packet, None)

    def _hold(self, segment: Segment, direction: Direction | None) -> None:
        """Takes the packets that have arrived, up to that of this segment."""
        stream = None
        if direction and (
            connection := self._connections.get(direction.connection) or self._connect(direction)
        ):
            stream, connection.last_packet = connection.streams[direction.side], self._seen
            if segment[5]:
                connection.has_payload = True
        held = self._held
        while type(item := self._arrived.popleft()) is not tuple or item[0] is not segment:
            held.append((item, None))
        held.append((item, stream))
        self._seen += 1
        self._held_bytes += len(segment[4])
        if self._traced:
            self._take_frames()
        if len(held) > HELD_PACKETS or self._held_bytes > _HELD_BYTES:
            self._write_held(len(held) // 2 + 1)
            self._forget()

    def _connect(self, direction: Direction) -> Connection | None:
        if not (content := direction.connection.content):
            return None
        connection = Connection(direction.connection, content.endpoints[0])
        self._connections[direction.connection] = self._by_recorder[content.recorder] = connection
        return connection

    def _take_frames(self) -> None:
        messages: list[tuple[object, Message]] = []
        message, inner_end = None, 0
        for recorder, frame, record, start in self._traced:
            if not message or message.frame is not frame:
                message, inner_end = Message(frame), 0
                messages.append((recorder, message))
            if not start:
                message.record = record
            elif start >= inner_end:  # Otherwise it is an item of an item, and goes with that.
                message.inner.append(record)
                inner_end = start + (record.size or 0)
        self._traced.clear()
        take = self._selection.take_as_it_is if self._copies else self._selection.take
        for recorder, message in messages:
            take(self._by_recorder[recorder], message)

    def _write_held(self, count: int) -> None:
        take, packets = self._held.popleft, self._packets
        for _ in range(count):
            item, stream = take()
            if isinstance(item, CaptureFile):
                self.close()
                item.open(self._destination, self._open_files)
                packets.file = item
                continue
            if segment := item[0]:
                self._held_bytes -= len(segment[4])
            if self._copies:
                packets.copy(item, stream)
            elif segment and stream:
                packets.rewrite(item, segment, stream)

    def _forget(self) -> None:
        first_held = self._seen - len(self._held)
        for recorder, connection in list(self._by_recorder.items()):
            if connection.last_packet >= first_held or connection.tcp.content:
                for stream in connection.streams:
                    stream.forget_old_frames()
            else:
                del self._by_recorder[recorder], self._connections[connection.tcp]
                connection.release()
