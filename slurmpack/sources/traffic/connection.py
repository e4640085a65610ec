"""Decides whether a connection is Slurm's, and reports its losses and broken frames."""

from __future__ import annotations

from slurmpack import limits
from slurmpack.errors import DecodeError, TruncatedError
from slurmpack.protocol.frames import HEAD_BYTES, LENGTH_BYTES, frame_size, unpack_head
from slurmpack.protocol.rpc import named_in
from slurmpack.protocol.versions import VERSIONS
from slurmpack.sources.traffic import signatures
from slurmpack.sources.traffic.byte_stream import ByteStream
from slurmpack.sources.traffic.findings import Findings
from slurmpack.sources.traffic.frames import FileOffset, Frame, Piece
from slurmpack.sources.traffic.recorder import Recorder
from slurmpack.sources.traffic.signatures import OPENING_BYTES

_KEPT_LOSSES = 100
_LARGEST_DOUBTFUL_FRAME = 1 << 20


class Connection:
    """One TCP connection. A `side` is 0 or 1: the index of an endpoint and the stream it sends."""

    __slots__ = (
        "_appended", "_is_midway", "_last_pieces", "_losses", "_place", "_strange_side", "_streams",
        "endpoints", "findings", "is_evicted", "is_ignored", "is_opening_seen", "is_slurm",
        "is_srun_io", "recorder",
    )  # fmt: skip

    def __init__(self, endpoints: tuple[str, str], findings: Findings) -> None:
        self.findings = findings
        self.endpoints = endpoints
        self.recorder = Recorder(findings)
        self._streams: list[ByteStream] | None = None
        """None while each piece has been one whole frame, as on most connections."""
        self._last_pieces: list[Piece | None] = [None, None]
        self.is_slurm = self.is_srun_io = self.is_ignored = self.is_evicted = False
        self.is_opening_seen = False
        self._is_midway = [True, True]
        """For each side, whether it began before the capture and has yet to show a frame."""
        self._appended = [0, 0]
        self._strange_side: int | None = None
        self._place: FileOffset | None = None
        self._losses: list[tuple[DecodeError, bool]] = []
        """Not yet reported: they are damage only if the connection proves to be Slurm's."""

    @property
    def streams(self) -> list[ByteStream]:
        if self._streams is None:
            self._streams = [ByteStream(self, side, self._is_midway[side]) for side in (0, 1)]
            for stream, piece in zip(self._streams, self._last_pieces, strict=True):
                if piece:
                    stream.move_to(piece)
        return self._streams

    def begin(self, side: int, is_client: bool) -> None:
        """The stream of this side is seen from its first byte."""
        self.is_opening_seen, self._is_midway[side] = True, False
        if self._streams:
            self._streams[side].is_lost = False
        self.recorder.client = self.endpoints[side if is_client else 1 - side]

    def vouch(self, client_side: int | None) -> None:
        """The caller knows that it is Slurm's, and that each side goes on with a whole frame."""
        self.is_slurm, self._is_midway = True, [False, False]
        for stream in self._streams or ():
            stream.is_lost = False
        if client_side is not None:
            self.recorder.client = self.endpoints[client_side]

    def feed(self, side: int, data: bytes, piece: Piece) -> None:
        is_next = not self._streams and not self._is_midway[side]
        if is_next and ((header := self.findings.headers.find(data)) or self._is_one_frame(data)):
            self.is_slurm, self._last_pieces[side] = True, piece
            ends, keys = self.endpoints, self.findings.keys
            position, offset, source, time = piece
            start = source, offset
            frame = Frame(data, ends[side], ends[1 - side], position, start, [piece], time, keys)
            self.recorder.take(frame, header)
        else:
            self.streams[side].feed(data, piece)

    def append(self, side: int, data: bytes, place: FileOffset, time: float | None) -> None:
        """For a source that has no sequence numbers."""
        self.feed(side, data, (self._appended[side], place[1], place[0], time))
        self._appended[side] += len(data)

    def _is_one_frame(self, data: bytes) -> bool:
        if len(data) < HEAD_BYTES:
            return False
        length, number = unpack_head(data)
        if length + LENGTH_BYTES != len(data) or length > self.findings.largest_frame:
            return False
        # A known RPC proves that the connection is Slurm's.
        return number in signatures.HEADS and (
            self.is_slurm or bool(named_in(data, LENGTH_BYTES) and not signatures.is_srun_io(data))
        )

    def is_foreign(self, side: int) -> bool:
        """Whether that side's bytes are of no interest, nor any loss of them."""
        return self.streams[side].is_muted and not self.is_srun_io

    def identify(self, side: int) -> int:
        """Judge a stream by its first bytes, or return how many that needs."""
        data = self.streams[side].buffer
        size, number = frame_size(data), unpack_head(data)[1]
        if len(data) < min(size, OPENING_BYTES) and number in VERSIONS:
            return min(size, OPENING_BYTES)
        if signatures.is_srun_io(data):
            self._ignore(is_srun_io=True)
        elif signatures.rpc_named(data):
            self._confirm()
        elif not signatures.is_head(data, 0, 1 << 30):
            self._refuse(side)
        elif number not in VERSIONS and self.is_on_slurm_port():
            self._confirm()
        elif len(data) < size <= _LARGEST_DOUBTFUL_FRAME:
            return size
        elif len(data) >= size and signatures.is_sound(bytes(data[:size])):
            self._confirm()
        else:
            self._refuse(side)
        return HEAD_BYTES

    def glimpse(self, side: int) -> None:
        """Look at the first bytes after a loss, or of a connection older than the capture."""
        stream = self.streams[side]
        self._place = self._place or stream.place
        if self._losses and named_in(stream.buffer, 0):
            self._confirm()
        elif stream.passed_over:
            return
        elif signatures.is_tls(stream.buffer):
            self._refuse(side)
        elif signatures.is_srun_io(stream.buffer):
            self._ignore(is_srun_io=True)

    def resume(self, side: int) -> None:
        """Called when a search has found a frame, after a loss or at the start of a capture."""
        self._confirm()
        stream = self.streams[side]
        if stream.passed_over:
            self.recorder.doubt_order()
        if self._is_midway[side] and stream.passed_over:
            text = f"the capture begins inside a message; skipped {stream.passed_over:,} bytes"
            self._remark("connections first seen inside a message", side, text)
        self._is_midway[side] = False

    def reject(self, side: int) -> None:
        """Called when no frame starts where one should."""
        stream = self.streams[side]
        length, _ = unpack_head(stream.buffer)
        is_foreign = not stream.position and signatures.is_text(stream.buffer)
        if is_foreign or signatures.is_tls(stream.buffer):
            self._refuse(side)
        elif signatures.is_head(stream.buffer, 0, 1 << 32) and length > 2:
            self._damage(side, limits.MESSAGE_BYTES.refusal(length), stream.place)
        else:
            reason = "no message starts here; skipped to the next one"
            self._damage(side, DecodeError(reason), stream.place)
        self.recorder.interrupt()

    def lose(self, side: int, size: int, place: FileOffset | None, is_snapped: bool) -> None:
        """The next `size` bytes from this side are missing from the input."""
        stream = self.streams[side]
        cause = self.findings.cut_cause if is_snapped else "were lost"
        if self.is_srun_io and not is_snapped:
            text = f"{self._route(side)}: {size:,} bytes of srun's I/O {cause}"
            self.findings.remark("losses in srun's I/O", text, place)
        stream.finish_search()
        if stream.is_muted:
            return
        error = self._described(side, DecodeError(f"{size:,} bytes {cause}"), place or stream.place)
        if not self.is_slurm and signatures.rpc_named(stream.buffer):
            self._confirm()
        if len(self._losses) < _KEPT_LOSSES:
            self._losses.append((error, is_snapped))
        if self.is_slurm:
            self._report_losses()
        stream.lose(size)
        self._is_midway[side] = False
        self.recorder.interrupt()

    def close(self, ended: list[bool], is_reset: bool) -> None:
        """`ended` says for each side whether it was seen to close."""
        for side, stream in enumerate(self._streams or ()):
            if stream.buffer:
                stream.finish_search()
            if stream.buffer and not stream.is_lost:
                self._report_cut(side, ended[side], is_reset)
        if self.is_slurm:
            if self.recorder.has_open_ends:
                ends = zip(self.endpoints, ended, strict=True)
                self.recorder.close([endpoint for endpoint, end in ends if end or is_reset])
            if self._strange_side is not None and not self.is_ignored:
                self._report_strange(self._strange_side)
            if self.is_evicted and self.recorder.is_persistent:
                text = f"stopped following it: {limits.OPEN_CONNECTIONS.refusal()}"
                self._remark("connections dropped for the limit", 0, text)
        elif not self.is_ignored:
            self._report_unknown()
        # The streams point back here, and would wait for the garbage collector.
        self._streams = None

    def _report_cut(self, side: int, has_ended: bool, is_reset: bool) -> None:
        stream = self.streams[side]
        if not self.is_slurm and not signatures.rpc_named(stream.buffer):
            self._strange_side, self._place = side, stream.place
            stream.mute()
            return
        self._confirm()
        stated = f" of {frame_size(stream.buffer):,}" * (len(stream.buffer) >= LENGTH_BYTES)
        seen = f"after {len(stream.buffer):,}{stated} bytes of a message"
        place, is_batch, frames = stream.place, stream.is_inside_batch, self.findings.frames
        error = self._described(side, TruncatedError(f"the stream ends {seen}"), place)
        self.recorder.interrupt()
        stream.salvage()
        if self.is_evicted:
            self._damage(side, limits.OPEN_CONNECTIONS.refusal(), place)
        elif self.findings.frames > frames and not is_batch:
            error.reason += ", which has others inside it, so its length is wrong"
            self.findings.events.append(error)
        elif is_reset and self.endpoints[side] != self.recorder.client:
            pass  # The client wanted no reply, and had gone.
        elif has_ended or is_reset:
            self.findings.events.append(error)
        else:
            text = f"{self._route(side)}: the capture ends {seen}"
            self.findings.remark("messages cut by the end of a capture", text, place)
        self.recorder.interrupt()

    def _report_unknown(self) -> None:
        side = self._strange_side
        if self._losses and self.is_on_slurm_port():
            self._report_losses()
        elif self._losses:
            first, _ = self._losses[0]
            text = f"{first.reason}; nothing shows that they were Slurm's"
            place = (first.source or "", first.offset) if first.offset else None
            self.findings.remark("other connections with losses", text, place)
        elif side is not None:
            self._report_strange(side)
        elif self._place and self.is_on_slurm_port():
            text = "began before the capture, and holds no whole Slurm message"
            self._remark("connections with no whole message", 0, text)
        elif self._place:
            text = "traffic that is not Slurm's, or srun's I/O that began before the capture"
            self._remark("non-Slurm connections", 0, text)

    def _report_strange(self, side: int) -> None:
        where = " on a Slurm port" * self.is_on_slurm_port()
        self._remark(f"non-Slurm connections{where}", side, f"traffic that is not Slurm's{where}")

    def _refuse(self, side: int) -> None:
        stream = self.streams[side]
        self._place = stream.place
        if signatures.is_tls(stream.buffer):
            is_ours = self.is_on_slurm_port()
            why = "encrypted Slurm, or a scanner" if is_ours else "encrypted Slurm, or not Slurm"
            kind = "TLS connections" + " on a Slurm port" * is_ours
            self._remark(kind, side, f"TLS, which can't be read ({why})")
            self._ignore()
        elif self.endpoints[side] == self.recorder.client:
            # The other side stays open, as a daemon answers nonsense with an error.
            self._report_strange(side)
            self.is_ignored = True
        else:
            self._strange_side = side
        stream.mute()

    def _ignore(self, is_srun_io: bool = False) -> None:
        self.is_ignored, self.is_srun_io = True, is_srun_io
        for stream in self.streams:
            stream.mute()

    def _confirm(self) -> None:
        self.is_slurm = True
        if self._losses:
            self._report_losses()

    def _report_losses(self) -> None:
        for error, is_snapped in self._losses:
            if is_snapped:
                self.findings.report_one_of(self.findings.cut_kind, error)
            else:
                self.findings.events.append(error)
        self._losses.clear()

    def is_on_slurm_port(self) -> bool:
        return any(map(self.findings.serves_slurm, self.endpoints))

    def _route(self, side: int) -> str:
        return f"{self.endpoints[side]} > {self.endpoints[1 - side]}"

    def _remark(self, kind: str, side: int, text: str) -> None:
        place = self.streams[side].place or self._place
        self.findings.remark(kind, f"{self._route(side)}: {text}", place)

    def _damage(self, side: int, error: DecodeError, place: FileOffset | None) -> None:
        self.findings.events.append(self._described(side, error, place))

    def _described(self, side: int, error: DecodeError, place: FileOffset | None) -> DecodeError:
        stream = self.streams[side]
        if not stream.is_lost and len(stream.buffer) >= HEAD_BYTES:
            error.type, error.release = self.recorder.name_of(stream.buffer)
        error.source, error.offset = place or (self.findings.source, None)
        error.reason = f"{self._route(side)}: {error.reason}"
        return error
