"""One direction of a connection, cut into frames, and finding the next after a loss."""

from __future__ import annotations

from bisect import bisect_right
from dataclasses import dataclass
from operator import itemgetter
from typing import TYPE_CHECKING

from slurmpack.sources.capture import signatures
from slurmpack.sources.capture.findings import Place
from slurmpack.sources.capture.signatures import (
    BATCHES,
    CODE_BYTES,
    HEAD_BYTES,
    is_head,
    unpack_head,
)

if TYPE_CHECKING:
    from slurmpack.sources.capture.conversation import Conversation

Piece = tuple[int, int, str, float | None]
"""Where a segment's bytes lie in the stream and in the file, that file, and their time."""

# A stream that shows no sign of Slurm for this long is searched only where segments start.
_SEARCHED_BYTES = 1 << 20
_position_of = itemgetter(0)


def _place_in(pieces: list[Piece], position: int) -> Place:
    start, offset, source, _ = pieces[max(0, bisect_right(pieces, position, key=_position_of) - 1)]
    return source, offset + position - start


@dataclass(slots=True)
class Frame:
    data: bytes
    """With its length prefix."""
    sender: str
    receiver: str
    position: int
    pieces: list[Piece]
    time: float | None
    """When it was complete."""

    @property
    def route(self) -> str:
        return f"{self.sender} > {self.receiver}"

    def place(self, index: int) -> Place:
        """Where `data[index]` lies."""
        start, offset, source, _ = self.pieces[0]
        if index == 0 or len(self.pieces) == 1:
            return source, offset + self.position + index - start
        return _place_in(self.pieces, self.position + index)


class Stream:
    __slots__ = (
        "_conversation",
        "_is_resumed",
        "_needed",
        "_pieces",
        "_side",
        "_unwanted",
        "buffer",
        "is_lost",
        "is_muted",
        "passed_over",
        "position",
    )  # fmt: skip

    def __init__(self, conversation: Conversation, side: int) -> None:
        self._conversation, self._side = conversation, side
        self.buffer = bytearray()
        self._pieces: list[Piece] = []
        self.position = 0
        """Of the buffer's first byte."""
        self._needed = HEAD_BYTES
        self._unwanted = 0
        """What is still to come of a frame that has a hole."""
        self.is_lost = True
        """Whether the start of the next frame is unknown."""
        self._is_resumed = False
        """Whether the frames were found by a search, and so may be the items of a batch."""
        self.is_muted = False
        self.passed_over = 0
        """How many bytes searches have skipped."""

    @property
    def place(self) -> Place | None:
        return _place_in(self._pieces, self.position) if self._pieces else None

    @property
    def is_inside_batch(self) -> bool:
        return len(self.buffer) >= HEAD_BYTES and unpack_head(self.buffer)[1] in BATCHES

    def feed(self, payload: bytes, piece: Piece) -> None:
        if self.is_muted:
            return
        if not self.buffer:
            self.position, self._pieces = piece[0], [piece]
        else:
            self._pieces.append(piece)
        self.buffer += payload
        if self._unwanted:
            self._unwanted -= self._drop(min(self._unwanted, len(self.buffer)))
        if len(self.buffer) >= self._needed:
            self._cut(is_final=False)

    def mute(self) -> None:
        self.is_muted = True
        self.buffer.clear()

    def lose(self, size: int) -> None:
        """The next `size` bytes will never come."""
        buffer, remaining = self.buffer, self._unwanted - size
        if not self.is_lost and len(buffer) >= 4:
            remaining = 4 + int.from_bytes(buffer[:4], "big") - len(buffer) - size
            # The whole items of a broken batch are worth a search.
            if len(buffer) >= HEAD_BYTES and not self.is_inside_batch:
                buffer.clear()
            elif remaining:
                remaining = -1
        self.salvage()
        self.is_lost, self._unwanted = remaining < 0, max(0, remaining)

    def salvage(self) -> None:
        """Take any whole frames out of what is buffered, as no more will join it."""
        while self.buffer:
            if not self.is_lost:
                self._drop(1)
                self.is_lost = True
            self._cut(is_final=True)
            if self.is_lost:
                self.passed_over += self._drop(len(self.buffer))
        self._needed = HEAD_BYTES

    def finish_search(self) -> None:
        if self.is_lost:
            self._cut(is_final=True)
        if self._is_resumed and len(self.buffer) == CODE_BYTES:
            self.is_lost = True

    def _drop(self, size: int) -> int:
        del self.buffer[:size]
        self.position += size
        if len(self._pieces) > 1 and self._pieces[1][0] <= self.position:
            del self._pieces[: bisect_right(self._pieces, self.position, key=_position_of) - 1]
        return size

    def _cut(self, is_final: bool) -> None:
        buffer, conversation = self.buffer, self._conversation
        while buffer:
            if self.is_lost and not self._search(is_final):
                return
            if self._is_resumed and not is_head(buffer, 0, conversation.findings.largest_frame):
                if len(buffer) < CODE_BYTES + HEAD_BYTES:
                    break
                if is_head(buffer, CODE_BYTES, conversation.findings.largest_frame):
                    self._drop(CODE_BYTES)
                self._is_resumed = False
            if len(buffer) < HEAD_BYTES:
                break
            if not conversation.is_slurm:
                self._needed = conversation.identify(self._side)
                if not conversation.is_slurm:
                    return
            size = 4 + unpack_head(buffer)[0]
            if not self._is_frame(size):
                conversation.reject(self._side)
                self._drop(min(1, len(buffer)))
                self.is_lost = True
            elif size > len(buffer):
                self._needed = size
                return
            else:
                conversation.dialogue.take(self._frame(size))
        self._needed = HEAD_BYTES

    def _is_frame(self, size: int) -> bool:
        """An unknown type is believed only if another frame, or nothing, comes after it."""
        buffer, largest = self.buffer, self._conversation.findings.largest_frame
        if is_head(buffer, 0, largest):
            return True
        is_possible = HEAD_BYTES <= size <= min(largest, _SEARCHED_BYTES)
        return is_possible and self._conversation.dialogue.is_persistent and self._is_followed(size)

    def _is_followed(self, end: int) -> bool:
        buffer, largest = self.buffer, self._conversation.findings.largest_frame
        # The last item of a batch has the batch's return code after it.
        starts = end, end + CODE_BYTES
        return any(at + HEAD_BYTES > len(buffer) or is_head(buffer, at, largest) for at in starts)

    def _frame(self, size: int) -> Frame:
        pieces, position = self._pieces, self.position
        if size == len(self.buffer):
            data = bytes(self.buffer)
            self.buffer.clear()
        else:
            data = bytes(self.buffer[:size])
            pieces = pieces[: bisect_right(pieces, position + size - 1, key=_position_of)]
            self._drop(size)
        time = pieces[-1][3]
        for piece in pieces:
            if time is not None and (piece[3] or 0) > time:
                time = piece[3]
        endpoints, side = self._conversation.endpoints, self._side
        return Frame(data, endpoints[side], endpoints[1 - side], position, pieces, time)

    def _search(self, is_final: bool) -> bool:
        """Drop bytes until the buffer starts with a sound frame, or might once more arrive."""
        buffer, conversation = self.buffer, self._conversation
        if not conversation.is_slurm:
            conversation.glimpse(self._side)
        is_thorough = conversation.is_slurm or self.passed_over < _SEARCHED_BYTES
        search, largest = signatures.head_pattern().search, conversation.findings.largest_frame
        self._needed, start = HEAD_BYTES, -1
        while found := search(buffer, start + 5, len(buffer) if is_thorough else HEAD_BYTES):
            start = found.start() - 4
            if not is_head(buffer, start, largest):
                continue
            end = start + 4 + unpack_head(buffer, start)[0]
            if end > len(buffer):
                if is_final or not self._is_worth_waiting(start, end):
                    continue
                self.passed_over += self._drop(start)
                self._needed = end - start
                return False
            if self._is_followed(end) and self._is_convincing(start, end):
                self.passed_over += self._drop(start)
                self.is_lost, self._is_resumed = False, True
                conversation.resume(self._side)
                return True
        kept = HEAD_BYTES - 1 if is_thorough else 0
        self.passed_over += self._drop(max(0, len(buffer) - kept))
        return False

    def _is_worth_waiting(self, start: int, end: int) -> bool:
        """Chance bytes can claim any length."""
        is_small = end - start <= _SEARCHED_BYTES // 16
        return is_small or self._is_likely_start(start)

    def _is_convincing(self, start: int, end: int) -> bool:
        is_exact = end == len(self.buffer) and self._is_likely_start(start)
        return is_exact or signatures.is_sound(bytes(self.buffer[start:end]))

    def _is_likely_start(self, start: int) -> bool:
        """Slurm starts each frame in a new segment."""
        position, conversation = self.position + start, self._conversation
        piece = self._pieces[bisect_right(self._pieces, position, key=_position_of) - 1]
        if piece[0] != position:
            return False
        is_rpc = signatures.rpc_named(self.buffer, start + 4) is not None
        return is_rpc or conversation.is_slurm or conversation.is_on_slurm_port()
