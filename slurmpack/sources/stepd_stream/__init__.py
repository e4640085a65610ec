"""The bytes of a step socket: the client's alone, or both sides' in the order sent."""

from __future__ import annotations

from collections.abc import Iterator

from slurmpack import limits
from slurmpack.protocol.stepd import codes
from slurmpack.protocol.stepd.bodies import INT_SIZE
from slurmpack.protocol.versions import is_version
from slurmpack.sources.record import Event, Note, Options, Record
from slurmpack.sources.stepd_stream.connection import Place, StepConnection
from slurmpack.sources.stepd_stream.opening import (
    OLD_OPENING_SIZE,
    byte_order_of,
    first_int,
    has_credential,
    may_start_handshake,
)
from slurmpack.sources.stream import Input
from slurmpack.wire.releases import RELEASES

# Where the usage's length lies in each of the three layouts of a completion.
_LENGTH_OFFSETS = (16, 20, 21)
_USUAL_USAGE_SIZES = range(1, 1 << 16)
_TRIED_BYTES = 1 << 16
_REFUSAL = b"\xff" * INT_SIZE


def recognises(source: Input) -> bool:
    head = source.peek(32)
    first, second = first_int(head).value, head[INT_SIZE : 2 * INT_SIZE]
    if len(second) < INT_SIZE:
        return False
    if first == codes.COMPLETION.code:
        return any(
            first_int(head[at:]).value in _USUAL_USAGE_SIZES
            and head[at + INT_SIZE :].startswith((b"\0", b"\1"))
            for at in _LENGTH_OFFSETS
        )
    if first == 0 or not may_start_handshake(head):
        return has_credential(head)
    return second == _REFUSAL or is_version(first_int(second).value) or _is_code(second)


def is_sound(source: Input, options: Options) -> bool:
    """Whether a dump with no handshake, in the release named, leads to sound usage."""
    head = source.peek(_TRIED_BYTES)
    if not options.release or first_int(head).value not in codes.requests_by_code(options.release):
        return False
    for event in Reader(options).read(Input(source.name, [head])):
        if not isinstance(event, Record):
            return False
        if getattr(event.body, "jobacct", None):
            return True
    return False


def _is_code(data: bytes) -> bool:
    code = first_int(data).value
    return any(code in codes.requests_by_code(release) for release in reversed(RELEASES))


class Reader:
    def __init__(self, options: Options) -> None:
        self._release = options.release

    def read(self, source: Input) -> Iterator[Event]:
        stream = _Stream(source)
        notes = set()
        while head := source.peek(OLD_OPENING_SIZE):
            connection = StepConnection(
                source.name,
                self._release,
                byte_order_of(head),
                has_handshake=may_start_handshake(head),
            )
            for event in stream.events(connection):
                if not isinstance(event, Note) or event not in notes:
                    yield event
                if isinstance(event, Note):
                    notes.add(event)
            if connection.is_dead:
                return

    def finish(self) -> Iterator[Event]:
        return iter(())


class _Stream:
    def __init__(self, source: Input) -> None:
        self._source = source
        self._has_replies: bool | None = None

    def events(self, connection: StepConnection) -> Iterator[Event]:
        """Up to the next handshake."""
        source, exchange = self._source, connection.exchange
        is_fresh, unread = True, None
        while not connection.is_dead and (ahead := source.peek(INT_SIZE)):
            sender, size = exchange.turn, exchange.bytes_needed
            if sender == "stepd" and not self._holds_replies(ahead):
                sender, size = "client", INT_SIZE
            is_at_start = sender == "client" and not exchange.buffered(sender)
            if is_at_start and not is_fresh and size and may_start_handshake(ahead):
                break
            if size is None:
                unread = unread or source.position
            is_fresh, place = False, Place(source.position, is_verbatim=True)
            connection.feed(sender, source.read(size or limits.MESSAGE_BYTES.value), place)
            connection.do_without_replies()
            for pair in connection.take_pairs():
                yield from pair.events
        is_swallowed = exchange.bytes_needed is None and not connection.is_dead
        connection.end()
        for pair in connection.take_pairs(is_last=True):
            yield from pair.events
        if unread is not None and is_swallowed:
            reason = "nothing marks where this message ends, so the rest is not decoded"
            yield Note(reason, source.name, unread)

    def _holds_replies(self, ahead: bytes) -> bool:
        """Decided at the first reply: that is a version or an rc, and never a request's code."""
        if self._has_replies is None:
            self._has_replies = not _is_code(ahead)
        return self._has_replies
