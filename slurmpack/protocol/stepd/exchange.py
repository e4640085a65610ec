"""One connection to a slurmstepd as a state machine, with no I/O."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from slurmpack import limits
from slurmpack.errors import DecodeError, EncodeError, TruncatedError, UnknownReleaseError
from slurmpack.messages.behaviour import ONLY_STEPD_WITHOUT_VERSION
from slurmpack.messages.catalog import codec_for, find
from slurmpack.messages.stepd import ResponseStepStat
from slurmpack.protocol.stepd import codes
from slurmpack.protocol.stepd.bodies import (
    INT_SIZE,
    Incomplete,
    body_at,
    end_of_damaged,
    integer_at,
)
from slurmpack.protocol.versions import is_version
from slurmpack.wire.nodes import ByteOrder
from slurmpack.wire.releases import RELEASES, Release, ReleaseLike, as_release

Side = Literal["client", "stepd"]
OTHER_SIDE: dict[Side, Side] = {"client": "stepd", "stepd": "client"}


class Event(NamedTuple):
    """One whole request or reply."""

    sender: Side
    type: str
    body: Any
    """None where the type has no schema."""
    data: bytes
    """All its bytes, with the code that starts a request."""
    offset: int
    """Of its first byte, among those that `sender` sent."""


class Exchange:
    """Serves a client, a server or an onlooker: `send` one's own messages, `feed` the others.

    The handshake sets `release`. With `connected=True` there is none, so name the release.
    """

    def __init__(
        self,
        release: ReleaseLike | None = None,
        *,
        byte_order: ByteOrder = sys.byteorder,
        connected: bool = False,
    ) -> None:
        if byte_order not in ("little", "big"):
            raise ValueError(f"byte_order is 'little' or 'big', not {byte_order!r}")
        self.release: Release | None = None if release is None else as_release(release)
        self.byte_order: ByteOrder = byte_order
        self.turn: Side = "client"
        """Whose message comes next."""
        self._request = None if connected else codes.CONNECT
        self._buffers: dict[Side, bytearray] = {"client": bytearray(), "stepd": bytearray()}
        self._offsets: dict[Side, int] = {"client": 0, "stepd": 0}
        self._shortfall = Incomplete(1)
        self._greeting_version = 0
        self._damaged_size: int | None = None
        self._is_skipping = self._is_ended = False

    @property
    def pending_type(self) -> str | None:
        """The type of the message that is due or partly there, if that is known yet."""
        if self._request is None:
            return None
        return self._request.name if self.turn == "client" else self._request.reply

    @property
    def bytes_needed(self) -> int | None:
        """How many more can be fed without passing the end of the message that is due.

        None for one with no schema, which ends only when the other side speaks.
        """
        if self._is_unframed():
            return None
        return max(0, self._shortfall.size - len(self._buffers[self.turn]))

    def buffered(self, sender: Side) -> int:
        """How many of its bytes belong to no event yet."""
        return len(self._buffers[sender])

    def feed(self, sender: Side, data: bytes) -> None:
        """Take bytes, in pieces of any size. Call `events` after each."""
        # A message may fill the limit with its contents, so its own integers get some room.
        if self.buffered(sender) > limits.MESSAGE_BYTES.value + 1024:
            raise self._located(limits.MESSAGE_BYTES.refusal())
        self._buffers[sender] += data

    def end(self) -> None:
        """No more bytes will come. `events` then raises TruncatedError for half a message."""
        self._is_ended = True

    def events(self) -> Iterator[Event]:
        """The messages now complete. A request waits until the one before it has its reply."""
        while True:
            try:
                event = self._next_event()
            except DecodeError as error:
                raise self._located(error) from None
            if event is None:
                return
            yield event

    def send(self, message: object) -> bytes:
        """The bytes of the next message, which must be one that may come next.

        A reply that has no schema is given as its bytes.
        """
        if isinstance(message, bytes) and self.pending_type == codes.OTHER_REPLY:
            self._advance(len(message), is_refusal=False)
            return message
        found = find(type(message))
        name = found.name if found else type(message).__name__
        request, prefix = self._request, b""
        if request is None:
            request = codes.requests_by_name(self._layouts).get(name)
            if request is None or not request.has_schema:
                raise EncodeError(f"{name} is not a stepd request", release=self.release)
            prefix = request.code.to_bytes(INT_SIZE, self.byte_order)
        elif name != self.pending_type:
            raise EncodeError(f"{name} is out of turn: {self.pending_type} comes next")
        data = prefix + codec_for(name, self._layouts, self.byte_order).encode(message)
        self._learn_from(name, message)
        self._request = request
        self._advance(len(data), is_refusal=_is_refused_handshake(name, message))
        return data

    def skip(self) -> None:
        """Give up on the message that is due: it is damaged, or was not captured.

        It becomes an event with no body. Unless its end is known, it takes all that its sender
        says until the other side speaks.
        """
        self._is_skipping = True

    @property
    def _layouts(self) -> Release:
        """Any release will do for the handshake."""
        return self.release or RELEASES[-1]

    def _is_unframed(self) -> bool:
        if self._is_skipping or self._request is None:
            return self._is_skipping
        if self.turn == "client":
            return not self._request.has_schema
        return self._request.reply == codes.OTHER_REPLY

    def _next_event(self) -> Event | None:
        buffer = self._buffers[self.turn]
        if self._is_skipping and self._damaged_size:
            return self._take(self._damaged_size, None)
        if self.bytes_needed == 0:
            try:
                return self._parse(buffer)
            except Incomplete as shortfall:
                self._shortfall = shortfall
        if self._is_unframed():
            is_over = self._buffers[OTHER_SIDE[self.turn]] or (self._is_ended and buffer)
            return self._take(len(buffer), None) if is_over else None
        if self._is_ended and buffer:
            reason = f"cut off after {len(buffer)} of at least {self._shortfall.size} bytes"
            raise TruncatedError(reason, offset=len(buffer), field=self._shortfall.field)
        return None

    def _parse(self, buffer: bytearray) -> Event:
        start = 0
        if self.turn == "client" and self._request is not codes.CONNECT:
            self._request, start = self._request_for(buffer), INT_SIZE
            if not self._request.has_schema:
                raise Incomplete(INT_SIZE)
        name = self.pending_type
        assert name
        if name == "RESPONSE_STEP_STAT" and buffer[:INT_SIZE] == bytes(INT_SIZE):
            # With no gather plugin the usage is left out, length and all.
            return self._take(INT_SIZE, ResponseStepStat(jobacct=None, num_tasks=0))
        codec = codec_for(name, self._layouts, self.byte_order)
        try:
            body, end = body_at(codec, buffer, start)
        except DecodeError:
            self._damaged_size = end_of_damaged(codec, buffer, start)
            raise
        self._learn_from(name, body)
        return self._take(end, body)

    def _request_for(self, buffer: bytearray) -> codes.Request:
        code = integer_at(buffer, 0, self.byte_order)
        is_completion = code == codes.COMPLETION.code
        if is_completion and self.release in (None, ONLY_STEPD_WITHOUT_VERSION):
            # Only 14.03 starts a completion with a version, as 2.5 and 2.6 did before it.
            version = integer_at(buffer, INT_SIZE, self.byte_order)
            if self.release or is_version(version):
                self.release = ONLY_STEPD_WITHOUT_VERSION
                as_release(version)  # Refuses those two.
        if self.release is None:
            raise UnknownReleaseError("no reply to a handshake tells the release")
        if request := codes.requests_by_code(self.release).get(code):
            return request
        raise DecodeError(f"no request has the code {code}")

    def _learn_from(self, name: str, body: Any) -> None:
        if name == codes.CONNECT.name:
            self._greeting_version = body.protocol_version
        elif name == codes.CONNECT.reply and body.protocol_version >= 0:
            is_silent = body.protocol_version == self._greeting_version == 0
            version = ONLY_STEPD_WITHOUT_VERSION if is_silent else body.protocol_version
            self.release = as_release(version)

    def _take(self, size: int, body: Any) -> Event:
        sender, name = self.turn, self.pending_type or "UNKNOWN"
        buffer = self._buffers[sender]
        event = Event(sender, name, body, bytes(buffer[:size]), self._offsets[sender])
        del buffer[:size]
        self._request = self._request or codes.Request(-1, name, has_schema=False)
        self._advance(size, is_refusal=_is_refused_handshake(name, body))
        return event

    def _advance(self, size: int, *, is_refusal: bool) -> None:
        self._offsets[self.turn] += size
        if self.turn == "stepd" and not is_refusal:
            self._request = None
        self.turn = OTHER_SIDE[self.turn]
        self._shortfall, self._is_skipping, self._damaged_size = Incomplete(1), False, None

    def _located(self, error: DecodeError) -> DecodeError:
        error.record_offset = self._offsets[self.turn]
        error.offset = error.record_offset + (error.offset or 0)
        error.type, error.release = self.pending_type, self.release
        return error


def _is_refused_handshake(name: str, body: Any) -> bool:
    return name == codes.CONNECT.reply and body is not None and body.protocol_version < 0
