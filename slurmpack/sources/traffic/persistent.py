"""The release of a persistent connection: from its handshake, or else from the layouts that fit."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

from slurmpack.errors import UnreadableInputError
from slurmpack.messages.catalog import optional_codec
from slurmpack.messages.numbers import Table, names_by_number, type_name
from slurmpack.protocol.batches import BARE_ITEM_TYPES, BATCHES
from slurmpack.protocol.dbd import version_agreed_in
from slurmpack.protocol.frames import HEAD_BYTES, LENGTH_BYTES, unpack_head
from slurmpack.protocol.payloads import number_in, table_of
from slurmpack.sources.inference import Inference, infer_release
from slurmpack.sources.traffic.batches import items_of
from slurmpack.sources.traffic.findings import Findings
from slurmpack.sources.traffic.frames import Frame
from slurmpack.wire.releases import BY_PROTOCOL_VERSION, RELEASES, Release

_MOST_HELD_FRAMES = 200
_MOST_HELD_BYTES = 1 << 22
_MOST_HELD_BYTES_IN_ALL = 1 << 25


class ReleaseFinder:
    """Finds a persistent connection's release, and hands each frame to `deliver` with it.

    `interrupt` is called for a frame that can't be delivered.
    """

    def __init__(
        self,
        findings: Findings,
        deliver: Callable[[Frame, Release], None],
        interrupt: Callable[[], None],
    ) -> None:
        self._findings, self._deliver, self._interrupt = findings, deliver, interrupt
        self.release: Release | None = None
        self._candidates: tuple[Release, ...] = RELEASES
        """Empty once the release is settled."""
        self._offered: Release | None = None
        self._held: deque[Frame | None] = deque()
        """Frames that wait for more evidence, and None for a loss between them."""
        self._held_bytes = 0
        self._has_asked = False

    def settle(self, release: Release | None, handshake: Frame | None = None) -> None:
        """None stands for a release that slurmpack does not know."""
        self.flush()
        if release and handshake:
            self._findings.agreed_between(handshake.sender, handshake.receiver).add(release)
        self.release, self._candidates = release, ()

    def offer(self, header_release: Release, client_version: int) -> None:
        """A handshake has begun, and its answer will name a release between these two."""
        self.flush()
        newest = max(client_version, header_release.protocol_version)
        self._candidates = tuple(
            r for r in RELEASES if r >= header_release and r.protocol_version <= newest
        )
        self.release, self._offered = None, header_release

    def take(self, frame: Frame, is_return_code: bool) -> None:
        offered, self._offered = self._offered, None
        if is_return_code and self._candidates:
            agreed = BY_PROTOCOL_VERSION.get(version_agreed_in(frame.data))
            if agreed:
                self.settle(agreed, frame)
            if likeliest := agreed or offered:
                self._deliver(
                    frame, _narrowed((likeliest, *RELEASES[::-1]), frame.data).releases[0]
                )
                return
        if self._candidates and self._findings.named_release:
            self.settle(self._findings.named_release)
        if self._candidates:
            self._hold(frame)
        elif self.release:
            self._deliver(frame, self.release)

    def note_loss(self) -> None:
        self._offered = None
        if not self._held:
            self._interrupt()
        elif self._held[-1]:
            self._held.append(None)

    def flush(self, is_last_chance: bool = True) -> None:
        """Deliver the held frames. One whose values depend on the release can't be delivered.

        It is skipped if this is the last chance, and otherwise stays held with those after it.
        """
        while self._held:
            frame = self._held[0]
            agree = not frame or _narrowed(self._candidates, frame.data).agree
            if frame and not agree and (precedent := self._precedent(frame)):
                self._announce(precedent, frame)
                self._candidates, agree = (precedent,), True
            if not agree and not is_last_chance:
                return
            self._held.popleft()
            if frame and agree:
                self._deliver(frame, self._choice(frame))
            else:
                self._interrupt()
                if frame and not self._has_asked:
                    self._ask_for_release(frame)
        self._findings.undecided_bytes -= self._held_bytes
        self._held_bytes = 0
        self._findings.undecided.pop(self, None)

    def _hold(self, frame: Frame) -> None:
        self._candidates = _narrowed(self._candidates, frame.data).releases
        self._held.append(frame)
        self._held_bytes += len(frame.data)
        self._findings.undecided[self] = None
        self._findings.undecided_bytes += len(frame.data)
        is_full = len(self._held) >= _MOST_HELD_FRAMES or self._held_bytes > _MOST_HELD_BYTES
        is_full |= self._findings.undecided_bytes > _MOST_HELD_BYTES_IN_ALL
        if is_full or self.release or len(self._candidates) == 1:
            self.flush(is_last_chance=is_full)

    def _choice(self, frame: Frame) -> Release:
        if not self.release or self.release not in self._candidates:
            seen = self._findings.releases_seen.intersection(self._candidates)
            return self._announce(self._precedent(frame) or max(seen or self._candidates), frame)
        return self.release

    def _precedent(self, frame: Frame) -> Release | None:
        """The release of every handshake between the same two hosts, if that fits."""
        agreed = self._findings.agreed_between(frame.sender, frame.receiver)
        return next((release for release in self._candidates if {release} == agreed), None)

    def _announce(self, release: Release, frame: Frame) -> Release:
        if release != self.release:
            self.release, text = release, f"{self._evidence(frame)}; read as {release}"
            if len(self._candidates) > 1:
                is_usual = release == self._precedent(frame)
                text += ", like other connections between these hosts" * is_usual
                text += " (--release overrides)"
            self._findings.remark("inferred releases", text, frame.place(0))
        return release

    def _ask_for_release(self, frame: Frame) -> None:
        self._has_asked = True
        source, offset = frame.place(0)
        text = (
            f"{source}: offset {offset}: {self._evidence(frame)}, which read different values; "
            "such messages are skipped until you name the release with --release"
        )
        self._findings.report_one_of("connections that need --release", UnreadableInputError(text))

    def _evidence(self, frame: Frame) -> str:
        return (
            f"{frame.route}: the handshake was missed, so the release is inferred: "
            f"the messages fit {_range_text(self._candidates)}"
        )


def _narrowed(candidates: tuple[Release, ...], frame: bytes) -> Inference:
    """The candidate releases that fit a frame, and whether they read the same values.

    A damaged frame that fits no release rules none out.
    """
    agree = True
    for table, payload in _payloads(frame):
        number = number_in(payload)
        if _is_read_alike(table, number, candidates):
            continue
        found = infer_release([payload], candidates, table)
        if found.releases:
            unjudged = [r for r in candidates if _lacks_schema(table, number, r)]
            candidates = tuple(r for r in candidates if r in found.releases or r in unjudged)
            # A federation's RPCs are read as they fit, since most have no schema before 22.05.
            is_doubtful = bool(unjudged) and table == "dbd_types"
            agree = agree and found.agree and not is_doubtful
    return Inference(candidates, agree or len(candidates) == 1)


def _range_text(releases: Sequence[Release]) -> str:
    is_unbroken = RELEASES.index(releases[-1]) - RELEASES.index(releases[0]) == len(releases) - 1
    if is_unbroken and len(releases) > 2:
        return f"{releases[0]} to {releases[-1]}"
    return ", ".join(releases)


def _payloads(frame: bytes) -> Iterator[tuple[Table, bytes]]:
    _, number = unpack_head(frame)
    if number in BATCHES and number not in BARE_ITEM_TYPES:
        for item in items_of(frame, HEAD_BYTES, len(frame), number, RELEASES[-1], is_sound=False):
            yield "dbd_types", frame[item.start + LENGTH_BYTES : item.end]
    else:
        yield table_of(number), frame[LENGTH_BYTES:]


def _lacks_schema(table: Table, number: int, release: Release) -> bool:
    name = names_by_number(table, release).get(number)
    return name is not None and not optional_codec(name, release)


@lru_cache(maxsize=1 << 12)
def _is_read_alike(table: Table, number: int, candidates: tuple[Release, ...]) -> bool:
    codecs = (optional_codec(type_name(table, number, release), release) for release in candidates)
    return len({codec and codec.layout for codec in codecs}) == 1
