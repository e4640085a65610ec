"""From strace's lines to whole system calls."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from slurmpack import limits
from slurmpack.sources.stepd_stream.connection import Place
from slurmpack.sources.strace.prefix import COLOURS, PREFIX

_LINE = re.compile(PREFIX + rb"(?:(?P<call>\w+)\(|<\.\.\. (?P<resumed>\w+) resumed> ?|[-+]{3} )")
_RESULT = re.compile(rb"(-?\d{1,20}|\?)(.*?)(?: <(\d{1,9}\.\d{1,9})>)?")
_DUMP = re.compile(rb"\s*\| ([\da-f]{5,16})  ((?:[\da-f]{2} {1,2}){1,16})")
_BUFFER_HEADING = re.compile(rb"\s*\* \d+ bytes in buffer")
_INTERJECTION = re.compile(
    rb"(?:strace: )?Process \d+ (?:attached|detached)(?: with \d+ threads)?$"
)
_COLOURS = re.compile(COLOURS)
_UNFINISHED = b"<unfinished ...>"
_EARLIEST_EPOCH = 10**8

READS = frozenset(("read", "readv", "recv", "recvfrom", "recvmsg"))
WRITES = frozenset(("write", "writev", "send", "sendto", "sendmsg"))
OPENERS = frozenset(("socket", "open", "openat", "creat", "dup", "dup2", "dup3"))
ACCEPTS = frozenset(("accept", "accept4"))
_WANTED = READS | WRITES | OPENERS | ACCEPTS | {"connect", "bind", "close"}


@dataclass(slots=True)
class Call:
    pid: int | None
    name: str
    arguments: bytes
    place: Place
    result: int | None = None
    """Negative for a failure, and None if the line doesn't say."""
    result_text: bytes = b""
    dump: bytearray = field(default_factory=bytearray)
    """From -e read= and -e write=."""


class CallReader:
    def __init__(self) -> None:
        self.has_pids = False
        self._unfinished: dict[int | None, Call] = {}
        self._elapsed = 0.0

    def calls(self, lines: Iterable[tuple[int, bytes]]) -> Iterator[Call]:
        """A transfer is held back by one line, since its dump may follow."""
        held: Call | None = None
        buffer_start, most = 0, limits.MESSAGE_BYTES.value
        for offset, line in _mended(lines):
            if row := _DUMP.match(line):
                # A row that is out of place ends the dump, which then falls short.
                if held and int(row[1], 16) == len(held.dump) - buffer_start < most:
                    held.dump += bytes.fromhex(row[2].decode())
            elif _BUFFER_HEADING.match(line):
                buffer_start = len(held.dump) if held else 0
            elif start := _LINE.match(line):
                if held:
                    yield held
                held, buffer_start = self._call(start, line[start.end() :], offset), 0
        if held:
            yield held

    def _call(self, start: re.Match[bytes], rest: bytes, offset: int) -> Call | None:
        digits = start["pid"] or start["bracketed"]
        pid = int(digits) if digits else None
        self.has_pids |= pid is not None
        name = (start["call"] or start["resumed"] or b"").decode()
        place = self._place(start, pid, offset)
        if name not in _WANTED:
            return None
        call = Call(pid, name, rest, place)
        if start["resumed"]:
            if not (begun := self._begun(pid, name)):
                return None
            call.arguments = begun.arguments + rest
            call.place = place if name in READS else begun.place
        if name == "close":  # The number is free for others before the call returns.
            return call
        if call.arguments.endswith(_UNFINISHED):
            call.arguments = call.arguments[: -len(_UNFINISHED)]
            if len(self._unfinished) >= limits.OPEN_CONNECTIONS.value:
                del self._unfinished[next(iter(self._unfinished))]
            self._unfinished[pid] = call
            return None
        return None if rest.endswith(b"<detached ...>") else _finished(call, bool(start["resumed"]))

    def _begun(self, pid: int | None, name: str) -> Call | None:
        """On a terminal, strace leaves the pid out while it traces only one process."""
        owners = [pid, None] if pid else [None, *self._unfinished]
        for owner in owners:
            if (call := self._unfinished.get(owner)) and call.name == name:
                return self._unfinished.pop(owner)
        return None

    def _place(self, start: re.Match[bytes], pid: int | None, offset: int) -> Place:
        extra: dict[str, Any] = {"pid": pid}
        seconds = float(start["seconds"]) if start["seconds"] else None
        if start["clock"]:
            hour, minute, second = map(float, start["clock"].split(b":"))
            extra["time_of_day"] = round(hour * 3600 + minute * 60 + second, 9)
        elif seconds is not None and seconds < _EARLIEST_EPOCH:
            self._elapsed += seconds
            extra["time_in_trace"], seconds = round(self._elapsed, 9), None
        return Place(offset, seconds, extra)


def _finished(call: Call, was_resumed: bool) -> Call:
    arguments, _, outcome = call.arguments.rpartition(b" = ")
    if arguments.rstrip().endswith(b")") and (match := _RESULT.fullmatch(outcome)):
        call.arguments, call.result_text = arguments, match[1] + match[2]
        call.result = -1 if match[1] == b"?" else int(match[1])
        # The stamp is that of the call's start, and a read may wait long for its data.
        if match[3] and call.name in READS and not was_resumed:
            call.place = _later(call.place, float(match[3]))
    return call


def _later(place: Place, seconds: float) -> Place:
    extra = {
        key: round(value + seconds, 9) if isinstance(value, float) else value
        for key, value in (place.extra or {}).items()
    }
    return Place(place.offset, place.time and round(place.time + seconds, 6), extra)


def _mended(lines: Iterable[tuple[int, bytes]]) -> Iterator[tuple[int, bytes]]:
    """Joins a line that strace interrupted to announce a process."""
    broken: tuple[int, bytes] | None = None
    for offset, line in lines:
        line = (_COLOURS.sub(b"", line) if b"\x1b" in line else line).rstrip()
        if line.endswith((b"tached", b"threads")) and (remark := _INTERJECTION.search(line)):
            if remark.start() and not broken:
                broken = offset, line[: remark.start()]
            continue
        if broken:
            offset, line, broken = broken[0], broken[1] + line, None
        yield offset, line
