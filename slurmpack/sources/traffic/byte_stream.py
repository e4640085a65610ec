"""One direction of a connection, cut into frames, and finding the next after a loss."""

from __future__ import annotations

from typing import Protocol

from slurmpack.protocol.batches import BATCHES, CODE_BYTES
from slurmpack.protocol.frames import HEAD_BYTES, LENGTH_BYTES, frame_size, unpack_head
from slurmpack.protocol.rpc import named_in
from slurmpack.sources.traffic import signatures
from slurmpack.sources.traffic.findings import Findings
from slurmpack.sources.traffic.frames import FileOffset, Frame, Piece, piece_index, place_in
from slurmpack.sources.traffic.recorder import Recorder
from slurmpack.sources.traffic.signatures import is_head

# A stream that shows no sign of Slurm for this long is searched only where segments start.
_SEARCHED_BYTES = 1 << 20


class Owner(Protocol):
    """What a stream needs of its `Connection`, where each of these is explained."""

    findings: Findings
    recorder: Recorder
    endpoints: tuple[str, str]
    is_slurm: bool

    def identify(self, side: int) -> int: ...
    def glimpse(self, side: int) -> None: ...
    def resume(self, side: int) -> None: ...
    def reject(self, side: int) -> None: ...
    def is_on_slurm_port(self) -> bool: ...


class ByteStream:
    __slots__ = (
        "_is_resumed",
        "_needed",
        "_owner",
        "_pieces",
        "_side",
        "_unwanted",
        "buffer",
        "is_lost",
        "is_muted",
        "passed_over",
        "position",
    )  # fmt: skip

    def __init__(self, owner: Owner, side: int, is_lost: bool) -> None:
        self._owner, self._side = owner, side
        self.buffer = bytearray()
        self._pieces: list[Piece] = []
        self.position = 0
        """Of the buffer's first byte."""
        self._needed = HEAD_BYTES
        self._unwanted = 0
        """How many bytes to discard: the rest of a frame of which a part was lost."""
        self.is_lost = is_lost
        """Whether the start of the next frame is unknown."""
        self._is_resumed = False
        """Whether the frames were found by a search, and so may be the items of a batch."""
        self.is_muted = False
        self.passed_over = 0
        """How many bytes searches have skipped."""

    @property
    def place(self) -> FileOffset | None:
        return place_in(self._pieces, self.position) if self._pieces else None

    @property
    def is_inside_batch(self) -> bool:
        return len(self.buffer) >= HEAD_BYTES and unpack_head(self.buffer)[1] in BATCHES

    def feed(self, payload: bytes, piece: Piece) -> None:
        if self.is_muted:
            return
        if self.buffer:
            self._pieces.append(piece)
        else:
            self.move_to(piece)
        self.buffer += payload
        if self._unwanted:
            self._unwanted -= self._drop(min(self._unwanted, len(self.buffer)))
        if len(self.buffer) >= self._needed:
            self._cut(is_final=False)

    def move_to(self, piece: Piece) -> None:
        self.position, self._pieces = piece[0], [piece]

    def mute(self) -> None:
        self.is_muted = True
        self.buffer.clear()

    def lose(self, size: int) -> None:
        """The next `size` bytes will never come."""
        buffer, remaining = self.buffer, self._unwanted - size
        if not self.is_lost and len(buffer) >= LENGTH_BYTES:
            remaining = frame_size(buffer) - len(buffer) - size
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
            del self._pieces[: piece_index(self._pieces, self.position)]
        return size

    def _cut(self, is_final: bool) -> None:
        buffer, owner = self.buffer, self._owner
        while buffer:
            if self.is_lost and not self._search(is_final):
                return
            if self._is_resumed and not is_head(buffer, 0, owner.findings.largest_frame):
                if len(buffer) < CODE_BYTES + HEAD_BYTES:
                    break
                if is_head(buffer, CODE_BYTES, owner.findings.largest_frame):
                    self._drop(CODE_BYTES)
                self._is_resumed = False
            if len(buffer) < HEAD_BYTES:
                break
            if not owner.is_slurm:
                self._needed = owner.identify(self._side)
                if not owner.is_slurm:
                    return
            size = LENGTH_BYTES + unpack_head(buffer)[0]
            if not self._is_frame(size):
                owner.reject(self._side)
                self._drop(min(1, len(buffer)))
                self.is_lost = True
            elif size > len(buffer):
                self._needed = size
                return
            else:
                frame = self._frame(size)
                owner.recorder.take(frame, owner.findings.headers.find(frame.data))
        self._needed = HEAD_BYTES

    def _is_frame(self, size: int) -> bool:
        """An unknown type is believed only if another frame, or nothing, comes after it."""
        buffer, largest = self.buffer, self._owner.findings.largest_frame
        if is_head(buffer, 0, largest):
            return True
        is_possible = HEAD_BYTES <= size <= min(largest, _SEARCHED_BYTES)
        return is_possible and self._owner.recorder.is_persistent and self._is_followed(size)

    def _is_followed(self, end: int) -> bool:
        buffer, largest = self.buffer, self._owner.findings.largest_frame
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
            pieces = pieces[: piece_index(pieces, position + size - 1) + 1]
            self._drop(size)
        time = pieces[-1][3]
        for piece in pieces:
            if time is not None and (piece[3] or 0) > time:
                time = piece[3]
        endpoints, side, keys = self._owner.endpoints, self._side, self._owner.findings.keys
        start = pieces[0][2], pieces[0][1] + position - pieces[0][0]
        return Frame(
            data, endpoints[side], endpoints[1 - side], position, start, pieces, time, keys
        )

    def _search(self, is_final: bool) -> bool:
        """Drop bytes until the buffer starts with a sound frame, or might once more arrive."""
        buffer, owner = self.buffer, self._owner
        if not owner.is_slurm:
            owner.glimpse(self._side)
        is_thorough = owner.is_slurm or self.passed_over < _SEARCHED_BYTES
        search, largest = signatures.head_pattern().search, owner.findings.largest_frame
        self._needed, start = HEAD_BYTES, -1
        while found := search(buffer, start + 5, len(buffer) if is_thorough else HEAD_BYTES):
            start = found.start() - LENGTH_BYTES
            if not is_head(buffer, start, largest):
                continue
            end = start + frame_size(buffer, start)
            if end > len(buffer):
                if is_final or not self._is_worth_waiting(start, end):
                    continue
                self.passed_over += self._drop(start)
                self._needed = end - start
                return False
            if self._is_followed(end) and self._is_convincing(start, end):
                self.passed_over += self._drop(start)
                self.is_lost, self._is_resumed = False, True
                owner.resume(self._side)
                return True
        kept = HEAD_BYTES - 1 if is_thorough else 0
        self.passed_over += self._drop(max(0, len(buffer) - kept))
        return False

    def _is_worth_waiting(self, start: int, end: int) -> bool:
        """Bytes that only look like a frame can state any length, so a long one needs evidence."""
        is_small = end - start <= _SEARCHED_BYTES // 16
        return is_small or self._is_likely_start(start)

    def _is_convincing(self, start: int, end: int) -> bool:
        is_exact = end == len(self.buffer) and self._is_likely_start(start)
        return is_exact or signatures.is_sound(bytes(self.buffer[start:end]))

    def _is_likely_start(self, start: int) -> bool:
        """Slurm starts each frame in a new segment."""
        position, owner = self.position + start, self._owner
        piece = self._pieces[piece_index(self._pieces, position)]
        if piece[0] != position:
            return False
        is_rpc = named_in(self.buffer, start + LENGTH_BYTES) is not None
        return is_rpc or owner.is_slurm or owner.is_on_slurm_port()
