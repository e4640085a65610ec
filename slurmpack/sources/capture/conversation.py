"""What one connection turns out to be, and what there is to say about it."""

from __future__ import annotations

from slurmpack import limits
from slurmpack.errors import DecodeError, TruncatedError
from slurmpack.sources.capture import signatures
from slurmpack.sources.capture.dialogue import Dialogue
from slurmpack.sources.capture.findings import Findings, Place, host_text
from slurmpack.sources.capture.frames import Stream
from slurmpack.sources.capture.links import Flow
from slurmpack.sources.capture.signatures import HEAD_BYTES, OPENING_BYTES, VERSIONS

_KEPT_LOSSES = 100
_LARGEST_DOUBTFUL_FRAME = 1 << 20


class Conversation:
    """Side 0 sent the first packet seen, and side 1 received it."""

    __slots__ = (
        "_is_midway", "_losses", "_place", "_strange_side", "dialogue", "findings", "is_evicted",
        "is_ignored", "is_slurm", "streams",
    )  # fmt: skip

    def __init__(self, flow: Flow, findings: Findings) -> None:
        self.findings = findings
        endpoints = f"{host_text(flow[0])}:{flow[1]}", f"{host_text(flow[2])}:{flow[3]}"
        self.dialogue = Dialogue(endpoints, findings)
        self.streams = Stream(self, 0), Stream(self, 1)
        self.is_slurm = self.is_ignored = self.is_evicted = False
        self._is_midway = [True, True]
        """For each side, whether it began before the capture and has yet to show a frame."""
        self._strange_side: int | None = None
        self._place: Place | None = None
        self._losses: list[DecodeError] = []
        """Those that count as damage only if the connection proves to be Slurm's."""

    def begin(self, side: int, is_client: bool) -> None:
        self.streams[side].is_lost = self._is_midway[side] = False
        self.dialogue.client = side if is_client else 1 - side

    def identify(self, side: int) -> int:
        """Judge a stream by its first bytes, or return how many that needs."""
        data = self.streams[side].buffer
        length, number = signatures.unpack_head(data)
        if len(data) < min(4 + length, OPENING_BYTES) and number in VERSIONS:
            return min(4 + length, OPENING_BYTES)
        if signatures.is_srun_io(data):
            self._ignore()
        elif not signatures.is_head(data, 0, 1 << 30):
            self._refuse(side)
        elif signatures.rpc_named(data) or (number not in VERSIONS and self._is_on_slurm_port()):
            self._confirm()
        elif len(data) < 4 + length <= _LARGEST_DOUBTFUL_FRAME:
            return int(4 + length)
        elif len(data) >= 4 + length and signatures.is_sound(bytes(data[: 4 + length])):
            self._confirm()
        else:
            self._refuse(side)
        return HEAD_BYTES

    def glimpse(self, side: int) -> None:
        """Look at the first bytes after a loss, or of a connection older than the capture."""
        stream = self.streams[side]
        self._place = self._place or stream.place
        if self._losses and signatures.rpc_named(stream.buffer, 0):
            self._confirm()
        elif stream.passed_over:
            return
        elif signatures.is_tls(stream.buffer):
            self._refuse(side)
        elif signatures.is_srun_io(stream.buffer):
            self._ignore()

    def resume(self, side: int) -> None:
        """A search has found a frame."""
        self._confirm()
        stream = self.streams[side]
        if self._is_midway[side] and stream.passed_over:
            text = f"the capture begins inside a message; skipped {stream.passed_over:,} bytes"
            self._remark("connections first seen inside a message", side, text)
        self._is_midway[side] = False

    def reject(self, side: int) -> None:
        """No frame starts where one should."""
        stream = self.streams[side]
        length, _ = signatures.unpack_head(stream.buffer)
        if signatures.is_tls(stream.buffer) and self.dialogue.is_encrypted:
            self._refuse(side)
        elif self._strange_side == side or stream.is_muted:
            stream.mute()
        elif signatures.is_head(stream.buffer, 0, 1 << 32) and length > 2:
            self._damage(side, limits.MESSAGE_BYTES.refusal(length), stream.place)
        else:
            reason = "no message starts here; skipped to the next one"
            self._damage(side, DecodeError(reason), stream.place)
        self.dialogue.interrupt()

    def lose(self, side: int, size: int, place: Place | None, is_snapped: bool) -> None:
        stream = self.streams[side]
        if stream.is_muted:
            return
        stream.finish_search()
        cause = "were cut off by the snap length (capture with -s 0)" if is_snapped else "were lost"
        error = self._described(side, DecodeError(f"{size:,} bytes {cause}"), place or stream.place)
        if not self.is_slurm and signatures.rpc_named(stream.buffer):
            self._confirm()
        stream.lose(size)
        if self.is_slurm:
            self.findings.events.append(error)
        elif len(self._losses) < _KEPT_LOSSES:
            self._losses.append(error)
        self._is_midway[side] = False
        self.dialogue.interrupt()

    def close(self, ended: list[bool], is_reset: bool) -> None:
        for side, stream in enumerate(self.streams):
            if stream.buffer:
                stream.finish_search()
            if stream.buffer and not stream.is_lost:
                self._report_cut(side, ended[side], is_reset)
                stream.lose(0)
        if self.is_slurm:
            self.dialogue.close([is_reset or has_ended for has_ended in ended])
            if self.is_evicted and self.dialogue.is_persistent:
                text = f"stopped following it: {limits.OPEN_CONNECTIONS.refusal()}"
                self._remark("connections dropped for the limit", 0, text)
        elif not self.is_ignored:
            self._report_unknown()
        del self.streams  # They point back here, and would wait for the garbage collector.

    def _report_cut(self, side: int, has_ended: bool, is_reset: bool) -> None:
        stream = self.streams[side]
        if not self.is_slurm and not signatures.rpc_named(stream.buffer):
            self._strange_side, self._place = side, stream.place
            stream.mute()
            return
        self._confirm()
        stated = f" of {4 + int.from_bytes(stream.buffer[:4], 'big'):,}" * (len(stream.buffer) > 3)
        seen = f"after {len(stream.buffer):,}{stated} bytes of a message"
        if self.is_evicted:
            self._damage(side, limits.OPEN_CONNECTIONS.refusal(), stream.place)
        elif is_reset and side != self.dialogue.client:
            pass  # The client wanted no reply, and had gone.
        elif has_ended or is_reset:
            self._damage(side, TruncatedError(f"the connection closed {seen}"), stream.place)
        else:
            self._remark("messages cut by the end of a capture", side, f"the capture ends {seen}")
        self.dialogue.interrupt()

    def _report_unknown(self) -> None:
        side = self._strange_side
        if self._losses and side is None and self._is_on_slurm_port():
            self.findings.events += self._losses
        elif self._losses and side is None:
            first = self._losses[0]
            text = f"{first.reason}; nothing shows that they were Slurm's"
            place = (first.source or "", first.offset) if first.offset else None
            self.findings.remark("other connections with losses", text, place)
        elif side is not None:
            self._report_strange(side)
        elif self._place and self._is_on_slurm_port():
            text = "began before the capture, and holds no whole Slurm message"
            self._remark("connections with no whole message", 0, text)
        elif self._place:
            self._report_strange(0)

    def _report_strange(self, side: int) -> None:
        where = " on a Slurm port" * self._is_on_slurm_port()
        self._remark(f"non-Slurm connections{where}", side, f"traffic that is not Slurm's{where}")

    def _refuse(self, side: int) -> None:
        stream = self.streams[side]
        self._place = stream.place
        if signatures.is_tls(stream.buffer):
            is_ours = self._is_on_slurm_port()
            why = "encrypted Slurm, or a scanner" if is_ours else "encrypted Slurm, or not Slurm"
            kind = "TLS connections" + " on a Slurm port" * is_ours
            self._remark(kind, side, f"TLS, which can't be read ({why})")
            self._ignore()
        elif side == self.dialogue.client:
            # The other side stays open, as a daemon answers nonsense with an error.
            self._report_strange(side)
            self.is_ignored = True
        else:
            self._strange_side = side
        stream.mute()

    def _ignore(self) -> None:
        self.is_ignored = True
        for stream in self.streams:
            stream.mute()

    def _confirm(self) -> None:
        self.is_slurm = True
        if self._losses:
            self.findings.events += self._losses
            self._losses = []

    def _is_on_slurm_port(self) -> bool:
        return any(map(self.findings.serves_slurm, self.dialogue.endpoints))

    def _remark(self, kind: str, side: int, text: str) -> None:
        place = self.streams[side].place or self._place
        self.findings.remark(kind, f"{self.dialogue.route(side)}: {text}", place)

    def _damage(self, side: int, error: DecodeError, place: Place | None) -> None:
        self.findings.events.append(self._described(side, error, place))

    def _described(self, side: int, error: DecodeError, place: Place | None) -> DecodeError:
        stream = self.streams[side]
        if not stream.is_lost and len(stream.buffer) >= HEAD_BYTES:
            error.type, error.release = self.dialogue.name_of(stream.buffer)
        error.source, error.offset = place or (self.findings.source, None)
        error.reason = f"{self.dialogue.route(side)}: {error.reason}"
        return error
