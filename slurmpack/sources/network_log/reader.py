"""Makes frames of a log's buffers, and gives them to connections.

A received RPC is one buffer. A sent one is up to three: its body, its credential, and last its
header. The log names no connection for either. From 26.05 it also has each transfer, with its
connection, and these serve for the frames that are no RPCs, such as slurmdbd's.
"""

from __future__ import annotations

import re
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from slurmpack.errors import DecodeError, TruncatedError, UnreadableInputError
from slurmpack.protocol import rpc
from slurmpack.protocol.frames import LENGTH_BYTES, frame_size, framed
from slurmpack.protocol.replies import is_reply, needs_reply
from slurmpack.protocol.versions import VERSIONS
from slurmpack.sources.network_log.buffers import BufferReader, LoggedBuffer
from slurmpack.sources.record import Event, Options
from slurmpack.sources.stream import Input
from slurmpack.sources.traffic.connection import Connection
from slurmpack.sources.traffic.findings import Findings
from slurmpack.sources.traffic.frames import LOCAL, REMOTE
from slurmpack.sources.unwrap.text import byte_lines
from slurmpack.terminal import counted

_RECEIVED = re.compile(r"slurm_receive_\w+:( \[(?P<peer>.*)\])? read|.*\] unpacking RPC")
_TRANSFER = re.compile(r"conn_g_(send|recv): (\[fd:\d+\]) (?:sending to|recv from) (\w+)")
_OUT, _IN = 0, 1
"""The sides of each connection: what the logging program sends, and what it receives."""
_OLD_LIMIT_BYTES = 256
_MOST_KEPT = 1000
# MessageTimeout is 10 s by default. A message that may need no reply gets it at once, or never.
_REPLY_SECONDS, _OPTIONAL_REPLY_SECONDS = 60.0, 1.0
_ADVICE = "`scontrol setdebugflags +NetworkRaw` and `scontrol setdebug verbose` make Slurm log them"


@dataclass(slots=True)
class _Request:
    connection: Connection | None
    """None if the request was not logged whole, or its reply can no longer be told from others."""
    needs_reply: bool
    deadline: float
    thread: str | None


@dataclass(slots=True)
class _Persistent:
    connection: Connection
    lengths: list[bytes] = field(default_factory=lambda: [b"", b""])
    """For each side, a frame's length that waits for the first bytes of its payload."""
    missing: list[int] = field(default_factory=lambda: [0, 0])
    is_rpc: list[bool] = field(default_factory=lambda: [False, False])


@dataclass(slots=True)
class _Program:
    """What is under way in one logging process."""

    bodies: deque[LoggedBuffer] = field(default_factory=lambda: deque(maxlen=_MOST_KEPT))
    credentials: deque[LoggedBuffer] = field(default_factory=lambda: deque(maxlen=_MOST_KEPT))
    requests: tuple[list[_Request], ...] = field(default_factory=lambda: ([], []))
    """The unanswered ones, by the side that sent them."""
    persistent: dict[str, _Persistent] = field(default_factory=dict)


class LogReader:
    def __init__(self, options: Options) -> None:
        self._findings = Findings(options)
        self._programs: dict[str, _Program] = {}
        self._cut: dict[bool, Counter[str]] = {}
        """The types of the incomplete messages, by whether Slurm's old limit is the cause."""
        self._first_cut: dict[bool, int] = {}

    def read(self, source: Input) -> Iterator[Event]:
        findings, reader = self._findings, BufferReader()
        findings.source, frames_before = source.name, findings.frames
        for buffer in reader.buffers(byte_lines(source)):
            findings.keys = buffer.stamp.keys
            self._take(buffer)
            if source.outermost.size is None:
                findings.hurry()
            yield from findings.take_events()
        self._close_all()
        if reader.stray_rows:
            text = f"skipped {counted(reader.stray_rows, 'row')} whose earlier rows are missing"
            findings.remark("logs with stray rows", text, None)
        yield from findings.take_events()
        if not self._cut and findings.frames == frames_before and source.named:
            yield UnreadableInputError(f"{source.name}: a log with no whole message; {_ADVICE}")
        yield from self._cut_messages(source.name)

    def finish(self) -> Iterator[Event]:
        self._findings.summarise()
        yield from self._findings.take_events()

    def _take(self, buffer: LoggedBuffer) -> None:
        process = buffer.writer.removesuffix(buffer.thread or "")
        if process not in self._programs and len(self._programs) >= _MOST_KEPT:
            self._close_all()
        program = self._programs.get(process) or self._programs.setdefault(process, _Program())
        if buffer.label.endswith("packed body"):
            program.bodies.append(buffer)
        elif buffer.label.endswith("packed auth_cred"):
            program.credentials.append(buffer)
        elif buffer.label.endswith("packed header"):
            self._message(program, _OUT, self._parts_of(program, buffer))
        elif received := _RECEIVED.fullmatch(buffer.label):
            self._message(program, _IN, [buffer], received["peer"])
        elif transfer := _TRANSFER.fullmatch(buffer.label):
            side = _OUT if transfer[1] == "send" else _IN
            self._transfer(program, transfer[2] + transfer[3], side, buffer)

    def _parts_of(self, program: _Program, header: LoggedBuffer) -> list[LoggedBuffer]:
        """A part that the log lacks is an empty LoggedBuffer."""
        parts = [header]
        if not (stated := rpc.stated_in(bytes(header.data))):
            return parts
        if stated.has_credential:
            parts.append(_claim(program.credentials, header, None))
            # Whichever of the program's credentials it had, the sender is the same.
            parts[-1].is_doubtful = False
        if stated.body_length:
            parts.append(_claim(program.bodies, header, stated.body_length))
        return parts

    def _message(
        self, program: _Program, side: int, parts: list[LoggedBuffer], peer: str | None = None
    ) -> None:
        first, findings = parts[0], self._findings
        name, _ = rpc.named_in(first.data, 0) or ("RPC of an unknown type", None)
        now, is_whole = first.stamp.seconds or 0, all(part.is_whole for part in parts)
        connection = (
            _answered(program.requests[1 - side], now, first.thread) if is_reply(name) else None
        )
        if not is_whole:
            self._count_as_cut(name, parts)
            _close(connection)
            connection = None
        else:
            if not connection:
                connection = Connection((LOCAL, peer or REMOTE), findings)
                connection.vouch(client_side=1 - side if is_reply(name) else side)
            frame = framed(b"".join(part.data for part in parts))
            self._feed(connection, side, frame, first)
            if any(part.is_doubtful for part in parts):
                text = (
                    f"another thread logged a buffer of the same size as this {name} at the same "
                    "time; their rows were taken in turn, so their values may be mixed up"
                )
                findings.remark(
                    "messages that may be mixed up", text, (findings.source, first.offset)
                )
        if is_reply(name):
            _close(connection)
        else:
            patience = _REPLY_SECONDS if needs_reply(name) else _OPTIONAL_REPLY_SECONDS
            requests = program.requests[side]
            requests.append(_Request(connection, needs_reply(name), now + patience, first.thread))
            if len(requests) > _MOST_KEPT:
                _close(requests.pop(0).connection)

    def _transfer(self, program: _Program, key: str, side: int, buffer: LoggedBuffer) -> None:
        """A frame's length is a transfer of its own. The rest of a partial send is logged again."""
        if key not in program.persistent:
            if len(program.persistent) >= _MOST_KEPT:
                _close(program.persistent.pop(next(iter(program.persistent))).connection)
            program.persistent[key] = _Persistent(Connection((LOCAL, REMOTE), self._findings))
            program.persistent[key].connection.vouch(client_side=None)
        # The latest used is the last to be dropped.
        state = program.persistent[key] = program.persistent.pop(key)
        data, length = bytes(buffer.data), state.lengths[side]
        if length:
            state.lengths[side], state.missing[side] = b"", frame_size(length) - LENGTH_BYTES
            state.is_rpc[side] = rpc.version_at(data, 0) in VERSIONS
        if not 0 < buffer.size <= state.missing[side]:
            state.missing[side] = 0
            state.lengths[side] = data if len(data) == buffer.size == LENGTH_BYTES else b""
            return
        state.missing[side] -= buffer.size
        if not state.is_rpc[side]:
            self._feed(state.connection, side, length + data, buffer)
            if not buffer.is_whole:
                place = self._findings.source, buffer.offset
                state.connection.lose(side, buffer.size - len(data), place, is_snapped=False)

    def _feed(self, connection: Connection, side: int, data: bytes, buffer: LoggedBuffer) -> None:
        connection.append(side, data, (self._findings.source, buffer.offset), buffer.stamp.seconds)

    def _count_as_cut(self, name: str, parts: list[LoggedBuffer]) -> None:
        is_old = all(part.is_whole or len(part.data) == _OLD_LIMIT_BYTES for part in parts)
        self._cut.setdefault(is_old, Counter())[name] += 1
        self._first_cut.setdefault(is_old, parts[0].offset)

    def _cut_messages(self, source: str) -> Iterator[DecodeError]:
        for is_old, types in self._cut.items():
            counts = ", ".join(f"{count} {name}" for name, count in types.items())
            reason = (
                f"up to 22.05, Slurm logs only the first {_OLD_LIMIT_BYTES} bytes of a buffer, "
                f"which truncated {counts}; tcpdump or strace shows them whole"
                if is_old
                else f"the log lacks rows of {counts}; the journal drops lines that come too fast"
            )
            yield TruncatedError(reason, source=source, offset=self._first_cut[is_old])
        self._cut, self._first_cut = {}, {}

    def _close_all(self) -> None:
        for program in self._programs.values():
            for each in (*program.requests[_OUT], *program.requests[_IN]):
                _close(each.connection)
            for state in program.persistent.values():
                _close(state.connection)
        self._programs.clear()


def _claim(parts: deque[LoggedBuffer], header: LoggedBuffer, size: int | None) -> LoggedBuffer:
    """Takes the oldest part of that size that the header's thread can have logged."""
    fitting = [p for p in parts if p.writer == header.writer and size in (None, p.size)]
    if not fitting:
        return LoggedBuffer(header.writer, "", 1, header.offset, header.stamp)
    chosen = fitting[0]
    parts.remove(chosen)
    for other in fitting[1:]:
        if other.data != chosen.data:
            chosen.is_doubtful = other.is_doubtful = True
    return chosen


def _answered(requests: list[_Request], now: float, thread: str | None) -> Connection | None:
    """The connection of the request that a reply answers: its thread's latest, or the only one."""
    for request in [each for each in requests if each.deadline < now]:
        _close(request.connection)
        requests.remove(request)
    for index in reversed(range(len(requests) if thread else 0)):
        if requests[index].thread == thread:
            return requests.pop(index).connection
    if len(requests) == 1:
        return requests.pop().connection
    for request in requests:
        _close(request.connection)
        request.connection = None
    if requests:
        requests.remove(next((each for each in requests if each.needs_reply), requests[0]))
    return None


def _close(connection: Connection | None) -> None:
    if connection:
        connection.close([False, False], is_reset=False)
