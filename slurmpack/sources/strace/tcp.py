"""Follows a trace's TCP sockets, and gives the bytes of Slurm's to the stream reader."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field

from slurmpack import limits
from slurmpack.protocol.frames import HEAD_BYTES, LENGTH_BYTES, frame_size, unpack_head
from slurmpack.protocol.payloads import PERSIST_INITS
from slurmpack.protocol.versions import VERSIONS
from slurmpack.sources.stepd_stream.connection import Place
from slurmpack.sources.strace.arguments import (
    Descriptor,
    descriptor_in,
    inet_address,
    is_peek,
    payload,
)
from slurmpack.sources.strace.calls import ACCEPTS, OPENERS, READS, WRITES, Call
from slurmpack.sources.traffic import signatures
from slurmpack.sources.traffic.connection import Connection
from slurmpack.sources.traffic.findings import Findings
from slurmpack.sources.traffic.frames import LOCAL, REMOTE

_OUT, _IN = 0, 1
"""The sides of each connection: what the traced program writes, and what it reads."""
_INET = re.compile(rb"[AP]F_INET")
# Enough of a frame to reach the random part of a MUNGE credential.
_IDENTIFYING_BYTES = 96
_LARGEST_UNPROVEN_FRAME = 1 << 20
_MOST_REMEMBERED = 100_000
_MOST_SHARING_A_NUMBER = 256


@dataclass(slots=True)
class _Transfer:
    data: bytes
    missing: int
    """How many more bytes were moved than the trace shows."""
    place: Place


@dataclass(slots=True, eq=False)
class _Socket:
    threads: set[int | None]
    """The threads that have opened or used the socket."""
    is_tcp: bool | None = None
    """None where the trace doesn't tell."""
    client_side: int | None = None
    local: str = LOCAL
    remote: str = REMOTE
    openings: dict[tuple[int, int | None], list[_Transfer]] = field(default_factory=dict)
    """By side and thread: the transfers that may start a frame, until that is clear."""
    connection: Connection | None = None
    is_twin: bool = False
    """Whether its other end is in the trace too, and is the one that is read."""
    may_be_closed: bool = False
    """Another thread closed it, which may be a forked child that closed its own copy."""
    has_peer_closed: bool = False


class TcpSockets:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        findings.cut_cause = "were cut short by strace (trace with a larger -s, such as 1000000)"
        findings.cut_kind = "transfers on TCP cut short by strace"
        self._sockets: dict[object, list[_Socket]] = {}
        """By address pair, inode or number. Several processes can have the same number."""
        self._count, self._most = 0, limits.OPEN_CONNECTIONS.value
        self._first_frames: Counter[tuple[int, bytes]] = Counter()

    def follow(self, call: Call) -> None:
        is_opener = call.name in OPENERS or call.name in ACCEPTS
        found = descriptor_in(call.result_text if is_opener else call.arguments)
        if not found or found[0].is_tcp is False:
            return
        descriptor, rest = found
        if is_opener or call.name == "connect":
            self._open(call, descriptor)
        elif call.name == "close":
            self._release(call, descriptor)
        elif (call.name in READS or call.name in WRITES) and not is_peek(rest):
            self._transfer(call, descriptor, rest)
        if self._count > self._most:
            self.close_all()

    def close_all(self) -> None:
        for sockets in self._sockets.values():
            for socket in sockets:
                self._end(socket)
        self._sockets.clear()
        self._count = 0

    def _open(self, call: Call, descriptor: Descriptor) -> None:
        is_accept, key = call.name in ACCEPTS, _key(descriptor)
        if call.name == "connect" and b"EISCONN" in call.result_text:
            return
        for old in list(self._sockets.get(key, ())):
            if old.may_be_closed or call.pid in old.threads or key != descriptor.number:
                self._remove(key, old)
        socket = self._add(key, call)
        if descriptor.is_tcp or _INET.search(call.arguments):
            socket.is_tcp = True
        elif not call.name.startswith("dup") and (not is_accept or b"sa_family" in call.arguments):
            socket.is_tcp = False
        if is_accept or call.name == "connect":
            socket.client_side = _IN if is_accept else _OUT
            socket.remote = inet_address(call.arguments) or REMOTE

    def _release(self, call: Call, descriptor: Descriptor) -> None:
        key = _key(descriptor)
        if socket := self._find(key, call):
            if call.pid in socket.threads and (
                socket.connection or socket.is_twin or not socket.is_tcp
            ):
                self._remove(key, socket)
            else:
                socket.may_be_closed = True

    def _find(self, key: object, call: Call) -> _Socket | None:
        """The thread's own, or else the newest TCP socket that another may have handed to it."""
        sockets = self._sockets.get(key, ())
        own = (each for each in reversed(sockets) if call.pid in each.threads)
        shared = (each for each in reversed(sockets) if each.is_tcp)
        return next(own, None) or next(shared, None)

    def _add(self, key: object, call: Call) -> _Socket:
        sockets = self._sockets.setdefault(key, [])
        if len(sockets) >= _MOST_SHARING_A_NUMBER:
            self._remove(key, sockets[0])
        sockets.append(socket := _Socket({call.pid}))
        self._count += 1
        return socket

    def _remove(self, key: object, socket: _Socket) -> None:
        self._end(socket)
        self._sockets[key].remove(socket)
        self._count -= 1
        if not self._sockets[key]:
            del self._sockets[key]

    def _end(self, socket: _Socket) -> None:
        for side, thread in list(socket.openings):
            self._try_to_start(socket, side, thread, is_last=True)
        if socket.connection:
            socket.connection.close([False, socket.has_peer_closed], is_reset=False)

    def _transfer(self, call: Call, descriptor: Descriptor, rest: bytes) -> None:
        key, side = _key(descriptor), _OUT if call.name in WRITES else _IN
        socket = self._find(key, call)
        if call.result == 0 and socket and side == _IN and call.pid in socket.threads:
            socket.has_peer_closed = True
        if (call.result or 0) <= 0 or (socket and socket.is_tcp is False):
            return
        data = payload(call, rest).data
        if not socket and not _may_start_frame(data):
            return
        if not socket:
            socket = self._add(key, call)
            # -yy shows the addresses only once a connect has succeeded.
            if descriptor.addresses and (connected := self._find(descriptor.number, call)):
                socket.client_side = connected.client_side
                self._remove(descriptor.number, connected)
        # A bare number may as well be another process's, for a file or a pipe.
        thread = call.pid if key == descriptor.number else None
        if key != descriptor.number:
            socket.threads.add(call.pid)
        if descriptor.addresses:
            socket.is_tcp, (socket.local, socket.remote) = True, descriptor.addresses
        transfer = _Transfer(data, (call.result or 0) - len(data), call.place)
        connection = socket.connection
        if connection and (call.pid in socket.threads or connection.streams[side].buffer):
            self._feed(connection, side, transfer)
        elif not socket.is_twin:
            socket.openings.setdefault((side, thread), []).append(transfer)
            self._try_to_start(socket, side, thread, is_last=bool(transfer.missing))

    def _try_to_start(self, socket: _Socket, side: int, thread: int | None, is_last: bool) -> None:
        """Other protocols, and the rest of a frame that began before the trace, are passed over."""
        opening, head = socket.openings[side, thread], b""
        while opening:
            head = b"".join(transfer.data for transfer in opening)
            is_slurm = _is_slurm(head, bool(socket.is_tcp), is_last)
            if is_slurm is None:
                return
            if is_slurm:
                break
            del opening[0]
        del socket.openings[side, thread]
        if not opening or socket.is_twin:
            return
        socket.threads.add(thread)
        if not socket.connection:
            socket.is_twin = self._is_twin(side, head[: min(frame_size(head), _IDENTIFYING_BYTES)])
            if socket.is_twin:
                return
            socket.connection = Connection((socket.local, socket.remote), self._findings)
            socket.connection.vouch(socket.client_side)
        for transfer in opening:
            self._feed(socket.connection, side, transfer)

    def _is_twin(self, side: int, start: bytes) -> bool:
        """Whether another socket began with the same frame, going the other way."""
        seen = self._first_frames
        if seen.get((1 - side, start)):
            seen[1 - side, start] -= 1
            return True
        if len(seen) >= _MOST_REMEMBERED:
            seen.clear()
        seen[side, start] += 1
        return False

    def _feed(self, connection: Connection, side: int, transfer: _Transfer) -> None:
        place = self._findings.source, transfer.place.offset
        self._findings.keys = transfer.place.extra
        connection.append(side, transfer.data, place, transfer.place.clock)
        if transfer.missing:
            connection.lose(side, transfer.missing, place, is_snapped=True)


def _key(descriptor: Descriptor) -> object:
    if descriptor.addresses:
        return descriptor.addresses
    return descriptor.number if descriptor.inode is None else ("inode", descriptor.inode)


def _may_start_frame(data: bytes) -> bool:
    """Slurm often moves a frame's length by itself."""
    if len(data) < HEAD_BYTES:
        return len(data) == LENGTH_BYTES and frame_size(data) <= limits.MESSAGE_BYTES.value
    return signatures.is_head(data, 0, limits.MESSAGE_BYTES.value)


def _is_slurm(head: bytes, is_tcp: bool, is_last: bool) -> bool | None:
    """Whether a frame of Slurm's starts here. None until there are enough bytes to tell."""
    if len(head) < HEAD_BYTES:
        return False if is_last else None
    if not _may_start_frame(head):
        return False
    size = frame_size(head)
    if len(head) < min(size, _IDENTIFYING_BYTES) and not is_last:
        return None
    if signatures.is_srun_io(head):
        return False
    if signatures.rpc_named(head) or (is_tcp and unpack_head(head)[1] in PERSIST_INITS):
        return True
    if len(head) >= size:
        return signatures.is_sound(head[:size])
    if not is_last and size <= _LARGEST_UNPROVEN_FRAME:
        return None
    # Of a frame that is cut short or huge, only the type can be judged.
    return is_tcp and unpack_head(head)[1] not in VERSIONS
