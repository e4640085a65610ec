"""One end of a socket, which may turn out to be a step's."""

from __future__ import annotations

from slurmpack.errors import DecodeError, TruncatedError
from slurmpack.protocol.stepd import codes
from slurmpack.protocol.stepd.bodies import INT_SIZE
from slurmpack.protocol.stepd.exchange import OTHER_SIDE, Side
from slurmpack.protocol.stepd.sockets import step_socket
from slurmpack.sources.record import Note
from slurmpack.sources.stepd_stream.connection import Pair, Place, StepConnection
from slurmpack.sources.stepd_stream.opening import (
    OLD_OPENING_SIZE,
    byte_order_of,
    first_int,
    has_credential,
    may_start_handshake,
)
from slurmpack.sources.strace.arguments import ShownBytes
from slurmpack.wire.releases import Release

_LARGEST_CODE = 0xFFFF
_MOST_UNPROVEN_PAIRS = 16


class CutByStrace(TruncatedError):
    """A message of which the trace shows only the start."""


def loss_in(transfer: ShownBytes, place: Place) -> DecodeError | None:
    if transfer.is_cut:
        return CutByStrace("cut short by strace", offset=place.offset)
    if transfer.is_garbled:
        return DecodeError("this line of the trace is garbled or cut off", offset=place.offset)
    return None


class Endpoint:
    def __init__(
        self,
        *,
        side: Side | None = None,
        path: str | None = None,
        is_new: bool = False,
        is_foreign: bool = False,
    ) -> None:
        self.side, self.path, self.is_foreign = side, path, is_foreign
        self.is_new = is_new
        """Whether the trace shows it being connected, and nothing sent since."""
        self.user: int | None = None
        """The thread that used it last."""
        self.connection: StepConnection | None = None
        self.is_proven = False
        """Until its name or its contents prove it a step's, nothing is reported."""
        self._opening: list[tuple[bytes, Place]] = []
        self._unproven: list[Pair] = []
        self._has_handshake = self._is_release_borrowed = False

    def sender(self, is_write: bool) -> Side:
        """The client speaks first."""
        self.side = self.side or ("client" if is_write else "stepd")
        return self.side if is_write else OTHER_SIDE[self.side]

    def open(
        self,
        source: str,
        transfer: ShownBytes,
        place: Place,
        named_release: Release | None,
        seen_release: Release | None,
    ) -> bool:
        """Take the client's first bytes. Returns False once they can't be a step connection's."""
        self._opening.append((transfer.data, place))
        head = b"".join(data[:OLD_OPENING_SIZE] for data, _ in self._opening)
        is_named = bool(self.path and step_socket(self.path))
        first = first_int(head).value
        if len(head) < (INT_SIZE if first else 2 * INT_SIZE if is_named else OLD_OPENING_SIZE):
            if not (transfer.is_cut or transfer.is_garbled):
                return True
            has_handshake = self.is_proven = is_named and self.is_new
        else:
            has_handshake = may_start_handshake(head) and (
                first != 0 or is_named or has_credential(head)
            )
            is_plausible = has_handshake or (self.is_new and first <= _LARGEST_CODE)
            self.is_proven = (is_named and is_plausible) or has_credential(head)
        if not (self.is_proven or has_handshake or first == codes.COMPLETION.code):
            return False
        release = named_release or (None if has_handshake else seen_release)
        self.connection = StepConnection(
            source, release, byte_order_of(head), has_handshake=has_handshake, socket=self.path
        )
        self._has_handshake, self._is_release_borrowed = has_handshake, release != named_release
        for data, where in self._opening[:-1]:
            self.connection.feed("client", data, where)
        self._opening, self.is_new = [], False
        self.feed("client", transfer, place)
        return True

    def feed(self, sender: Side, transfer: ShownBytes, place: Place) -> None:
        assert self.connection
        self.connection.feed(sender, transfer.data, place)
        if loss := loss_in(transfer, place):
            self.connection.lose(sender, loss)

    def take_pairs(self, *, is_last: bool = False) -> list[Pair] | None:
        """None once it is clear that this is no step connection."""
        if not self.connection:
            return []
        if is_last:
            self.connection.end()
        pairs = self._unproven + self.connection.take_pairs(is_last=is_last)
        self.is_proven = self.is_proven or any(map(self._proves, pairs))
        self._unproven = [] if self.is_proven else pairs
        if not self.is_proven:
            is_refuted = self.connection.is_dead or self.connection.has_lost_a_message
            return None if is_refuted or len(pairs) > _MOST_UNPROVEN_PAIRS else []
        if pairs and self._is_release_borrowed:
            self._is_release_borrowed = False
            text = "a connection began before the trace, and is read in the release of the others"
            pairs[0].events.append(Note(text, self.connection.source))
        return pairs

    def _proves(self, pair: Pair) -> bool:
        request, reply = (message and message.event for message in (pair.request, pair.reply))
        if reply and reply.type == codes.CONNECT.reply:
            return bool(reply.body.protocol_version >= 0)
        is_completion = request is not None and request.type == codes.COMPLETION.name
        return is_completion and (self._has_handshake or reply is not None or bool(self.path))
