"""pcap and pcapng files, as runs of TCP segments.

The libraries' readers don't serve: they give no offsets, trust damaged lengths, and take every
interface for the first.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Callable, Iterator
from typing import NamedTuple

from slurmpack.errors import DecodeError, TruncatedError, UnreadableInputError
from slurmpack.sources.capture.links import LINKS, Link, Segment, segment_in, short_cut_for
from slurmpack.sources.record import Note, Problem
from slurmpack.sources.stream import Input

_LARGEST_PACKET = 1 << 20
_LARGEST_BLOCK = 1 << 24
_LINK_TYPE_MASK = 0xFFFF
_SECTION_MAGIC = b"\n\r\r\n"
SECTION, INTERFACE, _OLD_PACKET, _SIMPLE_PACKET, PACKET = 0x0A0D0D0A, 1, 2, 3, 6
TIME_RESOLUTION, _TIME_OFFSET = 9, 14
FILE_HEADER_BYTES = 24
MAGIC_OF_NANOSECONDS, _MAGIC_OF_LONG_HEADERS = 0xA1B23C4D, 0xA1B2CD34
LITTLE_ENDIAN_MARK = b"\x4d\x3c\x2b\x1a"
_SEARCHED_SECONDS = 86_400
_PACKET_HEADERS = 256
# Where a record's two lengths could be, in each byte order.
_LENGTHS = {
    "<": re.compile(rb"(?s)(?=((?!\0\0\0)..[\0-\x0f]\0){2})"),
    ">": re.compile(rb"(?s)(?=(\0(?!\0\0\0)[\0-\x0f]..){2})"),
}
_LAST_SECOND = 1 << 33
_BLOCK_FAILURES = (struct.error, IndexError, ValueError)

Packet = tuple[Segment | None, int, bytes, int, int, int]
"""A packet as the file has it: its segment, link type, captured bytes, where in those the IP
header starts, its length on the wire, and its time in nanoseconds. A tuple, for speed."""
OnPacket = Callable[[Packet], None] | None


class _Fault(Exception):
    """The bytes at the reading position are not a valid pcap record or pcapng block."""


class _Container:
    """Parses what has arrived of a file, and finds its way back after damage."""

    def __init__(self, source: Input, on_packet: OnPacket) -> None:
        self._source, self._on_packet = source, on_packet
        self._data, self._position = b"", 0
        self._base = source.position
        self._segments: list[Segment] = []
        self._problems: list[Problem] = []
        self._fault: DecodeError | None = None
        self._unknown_links: set[int] = set()

    def __iter__(self) -> Iterator[list[Segment] | Problem]:
        while chunk := self._source.read_some():
            self._base += self._position
            self._data, self._position = self._data[self._position :] + chunk, 0
            self._parse_all(is_last=False)
            yield from self._results()
        self._parse_all(is_last=True)
        yield from self._results()
        if self._fault:
            self._fault.reason += "; the rest of the file is lost"
            yield self._fault
        elif self._position < len(self._data) and not self._source.any_fault():
            yield self._located(TruncatedError("the capture file is cut off inside a packet"))

    def _results(self) -> Iterator[list[Segment] | Problem]:
        yield from self._problems
        yield self._segments
        self._segments, self._problems = [], []

    def _parse_all(self, is_last: bool) -> None:
        while not self._fault or self._recover(self._fault):
            try:
                self._parse()
                # A damaged length can look like a cut-off file, but then packets follow it.
                if is_last and self._next_record(self._position + 1) is not None:
                    raise _Fault("a packet's length runs past the end of the file")
                return
            except _Fault as fault:
                self._fault = self._located(DecodeError(f"the capture file is damaged: {fault}"))
                self._position += 1

    def _recover(self, fault: DecodeError) -> bool:
        found = self._next_record(self._position)
        if found is None:
            self._position = max(self._position, len(self._data) - _PACKET_HEADERS)
            return False
        fault.reason += f"; skipped to the packet at offset {self._base + found}"
        self._problems.append(fault)
        self._position, self._fault = found, None
        return True

    def _located(self, error: DecodeError) -> DecodeError:
        error.source, error.offset = self._source.name, self._base + self._position
        return error

    def _parse(self) -> None:
        """Take the whole records from the reading position on."""
        raise NotImplementedError

    def _next_record(self, start: int) -> int | None:
        raise NotImplementedError


def _unknown_link(number: int) -> str:
    return f"link type {number} is not one that slurmpack reads; capture with `tcpdump -i any`"


class _Pcap(_Container):
    def __init__(
        self, source: Input, on_packet: OnPacket, magic: int, order: str, link_type: int
    ) -> None:
        super().__init__(source, on_packet)
        self._link_type, self._link, self._order = link_type, LINKS[link_type], order
        self._unpack = struct.Struct(f"{order}IIII").unpack_from
        self._header_size = 24 if magic == _MAGIC_OF_LONG_HEADERS else 16
        self._ticks = 10**9 if magic == MAGIC_OF_NANOSECONDS else 10**6
        self._second: int | None = None

    def _parse(self) -> None:
        data, position, base, size = self._data, self._position, self._base, len(self._data)
        unpack, header_size, ticks = self._unpack, self._header_size, self._ticks
        link, short_cut, tick = self._link, short_cut_for(self._link_type), 10**9 // ticks
        # A float is quicker, and holds any number of microseconds exactly.
        scale = ticks if ticks > 10**6 else float(ticks)
        append, good_second, on_packet = self._segments.append, self._second, self._on_packet
        try:
            while (start := position + header_size) <= size:
                second, fraction, captured, length = unpack(data, position)
                if not 0 < captured <= _LARGEST_PACKET or length > _LARGEST_BLOCK:
                    raise _Fault(f"a packet claims {captured:,} of {length:,} bytes")
                if (end := start + captured) > size:
                    return
                time = (second * scale + fraction) / scale
                if segment := short_cut(data, start, captured, base, time) or segment_in(
                    data, link(data, start), end, max(0, length - captured), base, time
                ):
                    append(segment)
                if on_packet:
                    exact = second * 10**9 + fraction * tick
                    packet, ip = data[start:end], link(data, start)
                    on_packet((segment, self._link_type, packet, ip - start, length, exact))
                position, good_second = end, second
        finally:
            self._position, self._second = position, good_second

    def _next_record(self, start: int) -> int | None:
        """Records have no marker: look for a TCP packet of about the same time."""
        data = self._data
        # A crash can leave megabytes of zeros, which the pattern would try one by one.
        start = max(start, len(data) - len(data[start:].lstrip(b"\0")) - self._header_size)
        for found in _LENGTHS[self._order].finditer(data, start + 8):
            position = found.start() - 8
            second, fraction, captured, length = self._unpack(data, position)
            is_near = self._second is None or abs(second - self._second) < _SEARCHED_SECONDS
            if is_near and captured <= length and fraction < self._ticks:
                first = position + self._header_size
                end = min(first + captured, len(data))
                if segment_in(data, self._link(data, first), end, first + length - end, 0, None):
                    return position
        return None


class _Interface(NamedTuple):
    link_type: int
    link: Link | None
    ticks: int
    first_second: int


class _Pcapng(_Container):
    def __init__(self, source: Input, on_packet: OnPacket) -> None:
        super().__init__(source, on_packet)
        self._interfaces: list[_Interface] = []
        self._has_odd_clock = False
        self._set_order("<")

    def _set_order(self, order: str) -> None:
        self._order = order
        self._unpack_block = struct.Struct(f"{order}II").unpack_from
        self._packet_headers = {
            PACKET: struct.Struct(f"{order}8xIIIII").unpack_from,
            _OLD_PACKET: struct.Struct(f"{order}8xHxxIIII").unpack_from,
        }

    def _parse(self) -> None:
        data = self._data
        while (start := self._position) + 12 <= len(data):
            if data.startswith(_SECTION_MAGIC, start):
                self._set_order("<" if data.startswith(LITTLE_ENDIAN_MARK, start + 8) else ">")
            kind, size = self._unpack_block(data, start)
            if size % 4 or not 12 <= size <= _LARGEST_BLOCK:
                raise _Fault(f"a block claims {size:,} bytes")
            if (end := start + size) > len(data):
                return
            if data[end - 4 : end] != data[start + 4 : start + 8]:
                raise _Fault("a block's two lengths differ")
            try:
                if unpack := self._packet_headers.get(kind):
                    number, high, low, captured, length = unpack(data, start)
                    self._packet(number, high << 32 | low, start + 28, captured, length, end - 4)
                else:
                    self._other_block(kind, start, end)
            except _BLOCK_FAILURES:
                raise _Fault("a block is malformed, or names no known interface") from None
            self._position = end

    def _packet(
        self, number: int, stamp: int | None, start: int, captured: int, length: int, limit: int
    ) -> None:
        link_type, link, ticks, first_second = self._interfaces[number]
        time = None if stamp is None else (first_second * ticks + stamp) / ticks
        if start + captured > limit:
            raise ValueError
        if not 0 <= (time or 0) < _LAST_SECOND:
            time = None
            self._note_odd_clock()
        segment = None
        if link:
            data, base = self._data, self._base
            if segment := short_cut_for(link_type)(data, start, captured, base, time) or segment_in(
                data, link(data, start), start + captured, max(0, length - captured), base, time
            ):
                self._segments.append(segment)
        elif link_type not in self._unknown_links:
            self._unknown_links.add(link_type)
            text = f"skipped the packets of interface {number}: {_unknown_link(link_type)}"
            self._problems.append(Note(text, self._source.name))
        if self._on_packet and link_type >= 0:
            exact = (first_second * ticks + (stamp or 0)) * 10**9 // ticks if time else 0
            packet = self._data[start : start + captured]
            ip = link(self._data, start) if link else start
            self._on_packet((segment, link_type, packet, ip - start, length, exact))

    def _note_odd_clock(self) -> None:
        if not self._has_odd_clock:
            self._has_odd_clock = True
            text = "packets are dated before 1970 or centuries ahead; their messages have no time"
            self._problems.append(Note(text, self._source.name, self._base + self._position))

    def _other_block(self, kind: int, start: int, end: int) -> None:
        if kind == SECTION:
            self._interfaces = []
        elif kind == INTERFACE:
            # An interface keeps its number even if its block proves to be damaged.
            self._interfaces.append(_Interface(-1, None, 1, 0))
            self._interfaces[-1] = self._interface(self._data[start:end])
        elif kind == _SIMPLE_PACKET:
            _, length = self._unpack_block(self._data, start + 4)
            self._packet(0, None, start + 12, min(length, end - start - 16), length, end - 4)

    def _interface(self, block: bytes) -> _Interface:
        (link_type,) = struct.unpack_from(f"{self._order}H", block, 8)
        options = dict(self._options_in(block[16:-4]))
        resolution = options.get(TIME_RESOLUTION, b"\6")[0]
        ticks = 2 ** (resolution & 0x7F) if resolution & 0x80 else 10**resolution
        shift = options.get(_TIME_OFFSET, bytes(8))
        (first_second,) = struct.unpack(f"{self._order}q", shift)
        return _Interface(link_type, LINKS.get(link_type), ticks, first_second)

    def _options_in(self, data: bytes) -> Iterator[tuple[int, bytes]]:
        """Each is a code, a length, and a value that is padded to four bytes."""
        position = 0
        while position < len(data):
            code, length = struct.unpack_from(f"{self._order}HH", data, position)
            if not code:
                return
            yield code, data[position + 4 : position + 4 + length]
            position += 4 + length + -length % 4

    def _next_record(self, start: int) -> int | None:
        data, marker = self._data, struct.pack(f"{self._order}I", PACKET)
        while 0 <= (start := data.find(marker, start)) <= len(data) - 8:
            _, size = self._unpack_block(data, start)
            if size >= 32 and data[start + size - 4 : start + size] == data[start + 4 : start + 8]:
                return start
            start += 1
        return None


def pcap_header(head: bytes) -> tuple[str, int, int]:
    """The byte order for `struct`, the magic number, and the link type."""
    order = ">" if head[0] == 0xA1 else "<"
    magic, link_type = struct.unpack(f"{order}I16xI", head)
    return order, magic, link_type & _LINK_TYPE_MASK


def segment_runs(source: Input, on_packet: OnPacket = None) -> Iterator[list[Segment] | Problem]:
    """Yield a list of TCP segments for each read, so that a live capture is not kept waiting."""
    if source.peek(4) == _SECTION_MAGIC:
        yield from _Pcapng(source, on_packet)
        return
    try:
        order, magic, link_type = pcap_header(source.read(FILE_HEADER_BYTES))
    except struct.error:
        yield UnreadableInputError(f"{source.name}: the capture file is cut off in its header")
        return
    if link_type in LINKS:
        yield from _Pcap(source, on_packet, magic, order, link_type)
    else:
        yield UnreadableInputError(f"{source.name}: {_unknown_link(link_type)}")
