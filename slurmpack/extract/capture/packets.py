"""Gives each packet its share of the new streams, and writes it unless it has nothing to say."""

from __future__ import annotations

import re
from functools import partial

from slurmpack.extract import omissions
from slurmpack.extract.bodies import Anonymizer
from slurmpack.extract.capture import headers
from slurmpack.extract.capture.formats import RAW_IP
from slurmpack.extract.capture.headers import LARGEST_PAYLOAD, TCP_BYTES, ip_packet, tcp_start
from slurmpack.extract.capture.messages import Message
from slurmpack.extract.capture.outputs import CaptureFile
from slurmpack.extract.capture.selection import END, Selection
from slurmpack.extract.capture.streams import Stream
from slurmpack.sources.capture.containers import Packet
from slurmpack.sources.capture.links import ACK, FIN, RST, SYN, Segment
from slurmpack.sources.capture.tcp import MASK, WINDOW, distance
from slurmpack.sources.traffic.findings import SLURM_PORTS

_PUSH, _URGENT = 8, 32
_TIMESTAMPS, _TIMESTAMPS_BYTES = b"\1\1\x08\x0a", 12
"""How the usual options start: two bytes of padding, and two timestamps."""
_LINUX_OPENING = re.compile(rb"(?s)(\x02\x04..\x04\x02)\x08\x0a.{8}(\x01\x03\x03.)").fullmatch
"""The options of nearly every SYN. The groups are all but its timestamps."""
_PLAIN_IPV4 = 0x45


class PacketWriter:
    file: CaptureFile

    def __init__(
        self, selection: Selection, anonymizer: Anonymizer | None, left_out: omissions.Omissions
    ) -> None:
        self._selection, self._anonymizer, self._left_out = selection, anonymizer, left_out

    def copy(self, packet: Packet, stream: Stream | None) -> None:
        segment, link_type, data, _, length, time = packet
        comments = None
        if segment and segment[5] and stream and stream.direction.start is not None:
            position = _position(stream, segment[1] + bool(segment[3] & SYN))
            stream.mapped = max(stream.mapped, position + segment[5])
            comments = stream.take_comments(position, position + segment[5])
        self.file.add(link_type, time, data, length, comments)

    def rewrite(self, packet: Packet, segment: Segment, stream: Stream) -> None:
        _, sequence, old_ack, flags, _, size, _, _ = segment
        connection, peer, start = stream.connection, stream.peer, stream.direction.start
        payload, comments, is_news = b"", None, flags & (SYN | FIN | RST)
        may_repeat = not size and not flags & FIN
        if start is not None and (size or not flags & SYN):
            position = stream.mapped
            if sequence - position != start or flags & SYN:
                position += distance(start + position, sequence) + (flags & SYN > 0)
                if not stream.forgotten <= position < stream.mapped + WINDOW:
                    return
            may_repeat = may_repeat and position <= stream.sent
            if (sent := position + size + (flags & FIN)) > stream.sent:
                stream.sent = sent
            if stream.waiting:
                self._selection.settle_before(stream, position + size)
            if not size and position == stream.mapped - 1 and stream.fin is None:
                new_start = stream.new_position(position + 1) - 1  # A keep-alive probe.
            else:
                new_start = stream.new_position(position)
            if size and (new_end := stream.new_position(position + size)) > new_start >= 0:
                payload = stream.payload(position, new_start, new_end)
                if self.file.is_pcapng:
                    comments = stream.take_comments(position, position + size)
            if flags & FIN and position + size > stream.framed and _seems_silent(stream):
                flags, is_news = flags & ~FIN, flags & (SYN | RST)
            elif flags & FIN:
                stream.fin = position + size
            sequence = start + new_start - (flags & SYN > 0) & MASK
        if not connection.has_slurm and size:
            self._left_out[omissions.OTHER_PACKET] += 1
        if not connection.is_wanted and not self._may_be_wanted(stream):
            return
        ack = reached = old_ack
        if flags & ACK and (peer_start := peer.direction.start) is not None:
            position = peer.mapped
            if old_ack - position != peer_start:
                ahead = distance(peer_start + position, old_ack)
                position += ahead if ahead < WINDOW else 0
            if peer.waiting:
                self._selection.settle_before(peer, position)
            reached = peer.new_position(position)
            ack = peer_start + reached & MASK
        if flags & ACK and (stream.acknowledged is None or reached > stream.acknowledged):
            stream.acknowledged, is_news = reached, True
        # An acknowledgement of dropped bytes would look like a duplicate. A true duplicate stays.
        if payload or is_news or (may_repeat and old_ack == stream.previous):
            stream.previous, stream.last = old_ack, packet
            flags &= ~(_URGENT if payload else _URGENT | _PUSH)
            self._write(packet, stream, sequence, ack, flags, payload, comments)
        else:
            stream.previous = None

    def write_late(
        self, stream: Stream, message: Message, data: bytes, comments: list[str] | None
    ) -> bool:
        """For a frame that the reader held back for longer than its packets could wait."""
        start, peer, seconds = stream.direction.start, stream.peer, message.frame.time
        if stream.fin is not None or not stream.last or start is None:
            return False
        time = round(seconds * 10**6) * 1000 if seconds else stream.last[5]
        sequence = start + stream.new_position(stream.mapped) - len(data) & MASK
        stream.acknowledged = peer.new_position(peer.mapped)
        ack = (peer.direction.start or 0) + stream.acknowledged & MASK
        self._write((*stream.last[:5], time), stream, sequence, ack, ACK | _PUSH, data, comments)
        return True

    def _may_be_wanted(self, stream: Stream) -> bool:
        connection, flow = stream.connection, stream.direction.flow
        if not connection.has_payload and not self._selection.is_filtering:
            # An attempt to reach a daemon has no message, but may be the very fault.
            connection.is_wanted = any(port in SLURM_PORTS for port in headers.parts_of(flow)[2])
        if connection.tcp.content:
            return True
        for each in connection.streams:
            self._selection.settle_before(each, END)
        return connection.is_wanted

    def _write(
        self,
        like: Packet,
        stream: Stream,
        sequence: int,
        ack: int,
        flags: int,
        payload: bytes,
        comments: list[str] | None,
    ) -> None:
        """One packet, or several if the payload has outgrown one."""
        _, link_type, data, ip, _, time = like
        tcp = ip + 20 if data[ip] == _PLAIN_IPV4 else tcp_start(data, ip)
        window, is_plain = int.from_bytes(data[tcp + 14 : tcp + 16], "big"), not self._anonymizer
        options = data[tcp + TCP_BYTES : tcp + (data[tcp + 12] >> 4) * 4]
        if len(options) == _TIMESTAMPS_BYTES and options[:4] == _TIMESTAMPS:
            options = options if is_plain else b""
        elif not is_plain and (opening := _LINUX_OPENING(options)):
            options = opening[1] + b"\1\1" + opening[2]
        elif options:
            options = headers.rewritten_options(options, partial(_moved, stream.peer), is_plain)
        link, link_type = (data[:ip], link_type) if is_plain else (b"", RAW_IP)
        route, connection = stream.route or self._route_of(stream), stream.connection
        while len(payload) > LARGEST_PAYLOAD:
            part, payload = payload[:LARGEST_PAYLOAD], payload[LARGEST_PAYLOAD:]
            built = link + ip_packet(route, sequence, ack, flags & ACK, window, options, part)
            self.file.add(link_type, time, built, len(built), None, connection)
            sequence = sequence + LARGEST_PAYLOAD & MASK
        built = link + ip_packet(route, sequence, ack, flags, window, options, payload)
        self.file.add(link_type, time, built, len(built), comments, connection)

    def _route_of(self, stream: Stream) -> headers.Route:
        sender, receiver, ports = headers.parts_of(stream.direction.flow)
        if self._anonymizer:
            sender, receiver = map(self._anonymizer.texts.packed_address, (sender, receiver))
        stream.route = headers.route_of(sender, receiver, *ports)
        return stream.route


def _seems_silent(stream: Stream) -> bool:
    """Whether its close would look like a refusal to answer, since its reply was left out."""
    asked = stream.connection.asked.values()
    return stream.framed < 0 or any(stream.connection.stream_of(m) is stream.peer for m in asked)


def _position(stream: Stream, sequence: int) -> int:
    return stream.mapped + distance((stream.direction.start or 0) + stream.mapped, sequence)


def _moved(stream: Stream, sequence: int) -> int:
    position = min(_position(stream, sequence), stream.mapped)
    return (stream.direction.start or 0) + stream.new_position(position) & MASK
