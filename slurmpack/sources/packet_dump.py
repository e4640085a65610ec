"""Packets as text: what `tcpdump -x`, `-X` or `-XX`, or `tshark -x`, prints."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from slurmpack.errors import DecodeError
from slurmpack.sources.capture.links import Segment, segment_of_unknown_link
from slurmpack.sources.record import Options, Problem
from slurmpack.sources.stamps import Stamp, Stamps
from slurmpack.sources.stream import Input
from slurmpack.sources.unwrap.hexdump import pasted_text
from slurmpack.sources.unwrap.text import byte_lines

if TYPE_CHECKING:
    from slurmpack.sources.capture.reader import CaptureReader
    from slurmpack.sources.traffic.findings import Findings

_ROW_BYTES = 16
_TCPDUMP_ROW = re.compile(r"0x([\da-f]{4,5}):\s+((?:[\da-f]{4}\b ?){0,8}(?:[\da-f]{2}\b)?)", re.I)
_TSHARK_ROW = re.compile(r"([\da-f]{3,4}0)\s+((?:[\da-f]{2}(?: |$)){1,8} ?(?:[\da-f]{2}\b ?){0,8})")
# tshark shows a packet's bytes first, and then what it has reassembled or unpacked.
_DERIVED_BYTES = re.compile(r"(?!Frame|Packet).* \(\d+ bytes\):")
_TCPDUMP_TIME = re.compile(r"(?:\d+\s+)?((?:\d{4}-\d\d-\d\d )?[\d:]{8,10}\.\d{3,9})\s")
_TSHARK_TIME = re.compile(r"(?:\d+\s+|Epoch (?:Arrival )?Time: )(\d{1,10}\.\d{6,9})\b")
# With -ttt and -ttttt, tcpdump starts at zero and counts from an earlier packet.
_RELATIVE_START = re.compile(r"00:00:00\.0+")
_RUN = 1000


@dataclass(slots=True)
class _Packet:
    offset: int
    time: str | None
    data: bytearray = field(default_factory=bytearray)
    broken_at: int | None = None
    """The offset of the first row that doesn't follow on from those before."""


def is_in(head: bytes) -> bool:
    if b"0000" not in head:
        return False
    lines = ((0, line) for line in head.splitlines())
    return any(segment_of_unknown_link(bytes(p.data), 0, None) for p in _packets(lines))


def Reader(options: Options) -> CaptureReader:
    from slurmpack.sources.capture.reader import CaptureReader

    return CaptureReader(options, _segment_runs)


def _segment_runs(source: Input, findings: Findings) -> Iterator[list[Segment] | Problem]:
    findings.cut_cause = "are missing from the dump (capture with -s 0, and copy every row)"
    findings.cut_kind = "packets cut short"
    stamps, run = Stamps(), []
    run_size = 1 if source.outermost.size is None else _RUN
    is_relative: bool | None = None
    for packet in _packets(byte_lines(source)):
        if is_relative is None and packet.time:
            is_relative = bool(_RELATIVE_START.fullmatch(packet.time))
        stamp = stamps.parse(packet.time) if packet.time and not is_relative else Stamp()
        findings.keys = stamp.keys if stamp.seconds is not None else findings.keys
        if packet.broken_at is not None:
            reason = "this row doesn't follow on from the one before: rows are missing or damaged"
            yield DecodeError(reason, source=source.name, offset=packet.broken_at)
        if segment := segment_of_unknown_link(bytes(packet.data), packet.offset, stamp.seconds):
            run.append(segment)
        if len(run) >= run_size:
            yield run
            run = []
    yield run


def _packets(lines: Iterable[tuple[int, bytes]]) -> Iterator[_Packet]:
    packet: _Packet | None = None
    time, is_derived = None, False
    for offset, raw_line in lines:
        line = pasted_text(raw_line)
        if not (row := _TCPDUMP_ROW.match(line) or _TSHARK_ROW.match(line)):
            if stamp := _TCPDUMP_TIME.match(line) or _TSHARK_TIME.match(line):
                time = stamp[1]
            is_derived |= bool(line.endswith("bytes):") and _DERIVED_BYTES.fullmatch(line))
            continue
        position = int(row[1], 16)
        if not position:
            if packet:
                yield packet
            packet = None if is_derived else _Packet(offset, time)
            time, is_derived = None, False
        if packet and packet.broken_at is None:
            if position == len(packet.data):
                packet.data += bytes.fromhex(row[2])[:_ROW_BYTES]
            else:
                packet.broken_at = offset
    if packet:
        yield packet
