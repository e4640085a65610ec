"""The file that one capture becomes."""

from __future__ import annotations

from contextlib import ExitStack
from typing import IO

from slurmpack.extract.capture.formats import RAW_IP, Pcap, Pcapng
from slurmpack.extract.capture.streams import Connection
from slurmpack.extract.destination import Destination
from slurmpack.sources.capture import containers
from slurmpack.sources.stream import Input

_CHUNK = 1 << 20


class CaptureFile:
    _output: IO[bytes]
    _format: Pcap | Pcapng

    def __init__(self, source: Input, is_anonymous: bool, annotates: bool) -> None:
        """Takes the format from the input, which must be unread."""
        head = source.peek(containers.FILE_HEADER_BYTES).ljust(containers.FILE_HEADER_BYTES)
        magic, link_type = containers.pcap_header(head)[1:]
        was_pcapng = magic == containers.SECTION
        self.is_pcapng = annotates or was_pcapng
        self._has_nanoseconds = magic == containers.MAGIC_OF_NANOSECONDS
        self._link_type = RAW_IP if is_anonymous else None if was_pcapng else link_type
        self.name = ""
        self._packets = 0
        self._doubtful: list[tuple[int, int, Connection]] = []
        """The start and end of each packet written before its connection proved to be wanted."""

    def open(self, destination: Destination, open_files: ExitStack) -> None:
        self._output = open_files.enter_context(destination.opened(self.name))
        if self.is_pcapng or self._link_type is None:
            self._format = Pcapng(self._output, self._link_type)
        else:
            self._format = Pcap(self._output, self._link_type, self._has_nanoseconds)

    def add(
        self,
        link_type: int,
        time: int,
        packet: bytes,
        length: int,
        comments: list[str] | None,
        only_with: Connection | None = None,
    ) -> None:
        """With `only_with`, it is taken out again unless that connection is wanted in the end."""
        record = self._format.record(link_type, time, packet, length, comments)
        if only_with and not only_with.is_wanted:
            start = self._output.tell()
            self._doubtful.append((start, start + len(record), only_with))
        self._output.write(record)
        self._packets += 1

    def finish(self, destination: Destination, is_needed_empty: bool) -> None:
        unwanted = [(start, end) for start, end, each in self._doubtful if not each.is_wanted]
        if unwanted:
            with destination.opened(self.name) as file:
                _cut_out(file, unwanted)
        if self._packets == len(unwanted) and not is_needed_empty:
            destination.remove(self.name)


def _cut_out(file: IO[bytes], ranges: list[tuple[int, int]]) -> None:
    """Removes each (start, end) from the file, in place. They must be sorted."""
    size, target = file.seek(0, 2), ranges[0][0]
    for (_, position), (end, _) in zip(ranges, [*ranges[1:], (size, size)], strict=True):
        while position < end:
            file.seek(position)
            chunk = file.read(min(_CHUNK, end - position))
            file.seek(target)
            file.write(chunk)
            position, target = position + len(chunk), target + len(chunk)
    file.truncate(target)
