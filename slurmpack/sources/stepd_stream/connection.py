"""One overheard connection to a slurmstepd, from its bytes to requests paired with replies."""

from __future__ import annotations

import dataclasses
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from errno import errorcode
from typing import Any, NamedTuple

from slurmpack.errors import DecodeError, TruncatedError, UnknownReleaseError, UnreadableInputError
from slurmpack.protocol.stepd import codes, exchange
from slurmpack.protocol.stepd.bodies import INT_SIZE
from slurmpack.protocol.stepd.exchange import Exchange, Side
from slurmpack.protocol.stepd.sockets import step_socket
from slurmpack.sources.record import Event, Note, Problem, Record
from slurmpack.sources.stepd_stream.opening import first_int, release_of_client
from slurmpack.wire.nodes import ByteOrder
from slurmpack.wire.releases import Release
from slurmpack.wire.step_ids import StepId


class Place(NamedTuple):
    """Where in the input some bytes were found."""

    offset: int
    time: float | None = None
    extra: dict[str, Any] | None = None
    is_verbatim: bool = False
    """Whether the input holds the bytes themselves, so that offsets count on from here."""

    @property
    def clock(self) -> float | None:
        """Seconds, from whatever start the input counts."""
        extra = self.extra or {}
        return self.time or extra.get("time_of_day", extra.get("time_in_trace"))


class Message(NamedTuple):
    event: exchange.Event
    place: Place


@dataclass
class Pair:
    """A request and its reply. One that is missing or damaged is None."""

    request: Message | None = None
    reply: Message | None = None
    problems: list[Problem] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    """What to report."""


class StepConnection:
    def __init__(
        self,
        source: str,
        release: Release | None,
        byte_order: ByteOrder,
        *,
        has_handshake: bool,
        socket: str | None = None,
    ) -> None:
        self.source, self.socket = source, socket
        self.exchange = Exchange(release, byte_order=byte_order, connected=not has_handshake)
        self.is_dead = False
        """After a fault that nothing makes up for."""
        self.has_lost_a_message = False
        self._is_release_guessed = self._is_lost = False
        self._first_offset: int | None = None
        self._pair = Pair()
        self._finished: list[Pair] = []
        self._places: dict[Side, deque[tuple[int, Place]]] = {"client": deque(), "stepd": deque()}
        self._fed: dict[Side, int] = {"client": 0, "stepd": 0}

    @property
    def is_idle(self) -> bool:
        """Whether the client could now leave with nothing lost."""
        is_between = self.exchange.pending_type in (None, codes.OTHER_REPLY)
        return is_between and not self.exchange.buffered("client")

    def could_continue_with(self, sender: Side, data: bytes) -> bool:
        """Asked when idle, to notice that the descriptor is now another's."""
        if sender == "stepd" or not self.exchange.release:
            return self.exchange.pending_type is not None
        known = codes.requests_by_code(self.exchange.release)
        return len(data) < INT_SIZE or first_int(data).value in known

    def feed(self, sender: Side, data: bytes, place: Place) -> None:
        if self.is_dead or not data:
            return
        exchange = self.exchange
        if sender == "stepd" and exchange.turn == "client" and exchange.bytes_needed is not None:
            self._lose(DecodeError("a reply came before a whole request", offset=place.offset))
        if self._first_offset is None:
            self._first_offset = place.offset
        self._places[sender].append((self._fed[sender], place))
        self._fed[sender] += len(data)
        try:
            exchange.feed(sender, data)
        except DecodeError as error:
            self._die(self._placed(error))
        self._drain()

    def lose(self, sender: Side, error: DecodeError) -> None:
        """Bytes that `sender` sent next are not in the input."""
        if sender == "client":
            self.do_without_replies()
        if not self.is_dead and not self._is_lost:
            self._lose(error)
            self._drain()

    def do_without_replies(self) -> None:
        """Go on to the requests that wait behind a reply which was not captured."""
        exchange = self.exchange
        while not self.is_dead and exchange.turn == "stepd" and exchange.buffered("client"):
            if exchange.buffered("stepd") and exchange.bytes_needed is not None:
                self._lose(self._placed(TruncatedError("cut off", offset=self._message_start())))
            exchange.skip()
            self._drain()

    def end(self) -> None:
        self.exchange.end()
        self._drain()
        self.do_without_replies()
        self._close_pair()

    def take_pairs(self, *, is_last: bool = False) -> list[Pair]:
        """The pairs finished since the last call. They wait while the release is unknown."""
        if self.exchange.release is None and not (is_last or self.is_dead):
            return []
        pairs, self._finished = self._finished, []
        for pair in pairs:
            pair.events = [*self._records(pair), *pair.problems]
        return pairs

    def _drain(self) -> None:
        while not self.is_dead:
            try:
                for event in self.exchange.events():
                    self._take(event)
                return
            except DecodeError as error:
                self._lose(self._placed(error))
            except UnknownReleaseError as error:
                hint = "" if self.exchange.release or self._pair.request else "; use --release"
                offset = self._place_of(self.exchange.turn, self._message_start()).offset
                self._die(UnreadableInputError(f"{self.source}: offset {offset}: {error}{hint}"))

    def _message_start(self) -> int:
        return self._fed[self.exchange.turn] - self.exchange.buffered(self.exchange.turn)

    def _lose(self, error: DecodeError) -> None:
        error.source, error.type = self.source, self.exchange.pending_type
        error.release = self.exchange.release
        self._pair.problems.append(error)
        self._is_lost = self.has_lost_a_message = True
        self.exchange.skip()

    def _die(self, problem: Problem) -> None:
        if self.exchange.pending_type == codes.CONNECT.reply:
            self.exchange.release = None
        self._pair.problems.append(problem)
        self._close_pair()
        self.is_dead = True

    def _take(self, event: exchange.Event) -> None:
        is_sound = bool(event.data) and not self._is_lost
        message = Message(event, self._place_of(event.sender, event.offset)) if is_sound else None
        self._is_lost = False
        places = self._places[event.sender]
        while len(places) > 1 and places[1][0] <= event.offset + len(event.data):
            places.popleft()
        if event.sender == "stepd":
            self._pair.reply = message if self._pair.request or event.body else None
            self._close_pair()
            return
        self._pair.request = message
        if event.type == codes.CONNECT.name and event.body and self.exchange.release is None:
            self.exchange.release = release_of_client(event.body)
            self._is_release_guessed = self.exchange.release is not None

    def _close_pair(self) -> None:
        pair, self._pair = self._pair, Pair()
        if self._is_release_guessed and not pair.reply and self.exchange.buffered("client"):
            text = (
                f"with no reply to tell the slurmstepd's release, the client's, "
                f"{self.exchange.release}, is used (--release overrides)"
            )
            pair.problems.append(Note(text, self.source))
        self._is_release_guessed = False
        if pair.request or pair.reply or pair.problems:
            self._finished.append(pair)

    def _place_of(self, sender: Side, position: int) -> Place:
        start, place = next(
            (entry for entry in reversed(self._places[sender]) if entry[0] <= position),
            self._places[sender][0],
        )
        return (
            place._replace(offset=place.offset + position - start) if place.is_verbatim else place
        )

    def _placed(self, error: DecodeError) -> DecodeError:
        sender = self.exchange.turn if self._places[self.exchange.turn] else "client"
        error.source = self.source
        error.offset = self._place_of(sender, error.offset or 0).offset
        error.record_offset = self._place_of(sender, self._message_start()).offset
        return error

    def _records(self, pair: Pair) -> Iterator[Event]:
        release, request, reply = self.exchange.release, pair.request, pair.reply
        if release is None:
            if request and not pair.problems:
                yield Note("a handshake that tells no release", self.source, request.place.offset)
            return
        named = step_socket(self.socket, release) if self.socket else None
        step_id = named and named.step_id
        if request and step_id and getattr(request.event.body, "send_to_stepmgr", False):
            # The step manager's socket is the extern step's, whichever step is meant.
            step_id = dataclasses.replace(step_id, step_id=request.event.body.step_id)
        step_id = step_id or getattr(reply and reply.event.body, "step_id", None)
        for message, pairing in ((request, _outcome(reply)), (reply, cause_of(request, reply))):
            if message:
                record = record_of(message, release, self.source, step_id)
                record.extra = {
                    "socket": self.socket,
                    "connection": self._first_offset,
                    "size": len(message.event.data),
                    **(message.place.extra or {}),
                    **pairing,
                }
                yield record


def record_of(message: Message, release: Release, source: str, step_id: StepId | None) -> Record:
    event, place = message
    has_code = event.sender == "client" and event.type != codes.CONNECT.name
    return Record(
        type=event.type,
        channel="stepd",
        release=release,
        source=source,
        offset=place.offset,
        time=place.time,
        body=event.body,
        raw=event.data[has_code * INT_SIZE :],
        type_number=first_int(event.data).value if has_code else None,
        step_id=step_id,
    )


def _outcome(reply: Message | None) -> dict[str, Any]:
    if reply and reply.event.type == codes.COMPLETION.reply:
        return {"reply_type": reply.event.type, **dataclasses.asdict(reply.event.body)}
    return {"reply_type": reply and reply.event.type}


def cause_of(request: Message | None, reply: Message | None) -> dict[str, Any]:
    if not request or not reply:
        return {}
    cause = {"request_type": request.event.type, "request_offset": request.place.offset}
    asked, answered = request.place.clock, reply.place.clock
    if asked is not None and answered is not None and answered >= asked:
        cause["reply_seconds"] = round(answered - asked, 9)
    if reply.event.type == codes.COMPLETION.reply:
        cause["return_code"] = reply.event.body.rc
        cause["error"] = errorcode.get(reply.event.body.errno)
    return cause
