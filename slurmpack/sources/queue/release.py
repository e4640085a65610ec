"""Which release wrote a queue's messages. A version record can be missing, damaged or wrong."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from slurmpack.errors import DecodeError, UnknownReleaseError, UnreadableInputError
from slurmpack.protocol.queue import version_in
from slurmpack.protocol.versions import is_version
from slurmpack.sources.inference import attempt_payload, infer_release
from slurmpack.sources.queue.framing import FrameScanner, QueueFrame
from slurmpack.sources.record import Note, Problem
from slurmpack.sources.stream import Input
from slurmpack.wire.releases import RELEASES, Release, as_release

SAMPLED_BYTES = 1 << 20
_SAMPLED_RECORDS = 200
# One message can be garbled into another release's layout; two hardly can.
_CONVINCING_MISFITS = 2
_RELEASE_HINT = "name a release with --release to read it by that release's layouts"


def _fits(payload: bytes, release: Release) -> bool:
    return attempt_payload(payload, release) is not None


def decodes_in_any_release(payload: bytes) -> bool:
    return any(_fits(payload, release) for release in RELEASES)


def frames_in(data: bytes, *, across_gaps: bool = True) -> Iterator[QueueFrame]:
    for item in FrameScanner(Input("", [data]), decodes_in_any_release):
        if isinstance(item, QueueFrame):
            yield item
        elif not across_gaps:
            return


def _sample(first: QueueFrame, data: bytes, *, across_gaps: bool) -> list[QueueFrame]:
    """`first`, with which `data` starts, and the messages up to the next version record."""
    frames = [first]
    following = frames_in(data[first.size :], across_gaps=across_gaps)
    for frame in islice(following, _SAMPLED_RECORDS):
        if version_in(frame.payload) is not None:
            break
        frames.append(replace(frame, offset=first.offset + first.size + frame.offset))
    return frames


class ReleaseTracker:
    """Follows the release through a file, which may be several queues joined."""

    def __init__(self, source: str, named: Release | None) -> None:
        self._source, self._named = source, named
        self.release: Release | None = None
        self.foreign_version: int | None = None
        """The stated version, where it is that of a release that slurmpack doesn't know."""
        self.fitting: tuple[Release, ...] = ()
        """Where the release had to be inferred: all that fit equally well."""
        self.needs_look = True
        """Whether `look_at` should see the next message before it is decoded."""
        self._is_settled = False
        self._sampled_to = 0

    @property
    def is_certain(self) -> bool:
        """Whether the release is sure enough to be written into a file."""
        if not self.fitting:
            return True
        return self._named in self.fitting if self._named else len(self.fitting) == 1

    def decodes(self, payload: bytes) -> bool:
        fits = self.release is not None and _fits(payload, self.release)
        return fits or decodes_in_any_release(payload)

    def take_version(self, version: int, offset: int) -> Problem | None:
        self.foreign_version, self.fitting = None, ()
        self.needs_look = self._is_settled = True
        try:
            self.release = as_release(version)
        except UnknownReleaseError as error:
            return self._take_unknown_version(version, offset, str(error))
        if self._named and self._named != self.release:
            return Note(f"the file says {self.release}, so --release is not used", self._source)
        return None

    def forget_version(self) -> None:
        self.release, self.foreign_version, self.fitting = None, None, ()
        self.needs_look, self._is_settled = True, False

    def look_at(
        self, frame: QueueFrame, scanner: FrameScanner, *, wait: bool = True
    ) -> Problem | None:
        """Compares the messages from `frame` on with the release, and may change it.

        Without `wait`, a stated release is compared only with what has already arrived.
        """
        if not self._is_settled:
            return self._infer(frame, scanner)
        self.needs_look = False
        is_users_choice = self.foreign_version or (self.fitting and self._named == self.release)
        if self.release is None or is_users_choice or frame.offset < self._sampled_to:
            return None
        ahead = scanner.ahead(SAMPLED_BYTES >> 2, wait=wait)
        frames = _sample(frame, ahead, across_gaps=False)
        self._sampled_to = frames[-1].offset + frames[-1].size
        return self._reconsider(frames, self.release)

    def _take_unknown_version(self, version: int, offset: int, reason: str) -> Problem:
        if not is_version(version, of_dbd=True):
            self.forget_version()
            reason = f"the version record is damaged: no Slurm release has version {version}"
            return DecodeError(reason, source=self._source, offset=offset)
        self.release, self.foreign_version = self._named, version
        if self._named:
            text = f"{reason}; read as {self._named}, so values may be wrong"
            return Note(text, self._source, offset)
        return UnreadableInputError(f"{self._source}: offset {offset}: {reason}; {_RELEASE_HINT}")

    def _infer(self, frame: QueueFrame, scanner: FrameScanner) -> Problem | None:
        if not decodes_in_any_release(frame.payload):
            return None
        self.needs_look, self._is_settled = False, True
        frames = _sample(frame, scanner.ahead(SAMPLED_BYTES, wait=True), across_gaps=True)
        inference = infer_release([each.payload for each in frames])
        return self._adopt(*inference, "the version record is missing", frame.offset)

    def _reconsider(self, frames: list[QueueFrame], release: Release) -> Problem | None:
        needed = 1 if len(self.fitting) > 1 else _CONVINCING_MISFITS
        misfits = [frame.payload for frame in frames if not _fits(frame.payload, release)]
        others = infer_release(misfits).releases if len(misfits) >= needed else ()
        if not others or sum(_fits(payload, others[0]) for payload in misfits) < needed:
            return None
        for frame in reversed(frames):
            if _fits(frame.payload, release) and not any(_fits(frame.payload, r) for r in others):
                # The other release starts later, if at all.
                self._sampled_to = frame.offset + frame.size
                return None
        reason = f"what follows is not of {release}: a version record is missing or wrong"
        inference = infer_release([frame.payload for frame in frames])
        return self._adopt(*inference, reason, frames[0].offset)

    def _adopt(
        self, releases: tuple[Release, ...], agree: bool, reason: str, offset: int
    ) -> Problem:
        is_first_choice = self.release is None
        named = self._named if is_first_choice or self._named in releases else None
        self.release, self.fitting = named or (releases[-1] if agree else None), releases
        reason += f"; the messages fit {' and '.join(releases)}"
        if self.release is None:
            return UnreadableInputError(
                f"{self._source}: offset {offset}: {reason}; {_RELEASE_HINT}"
            )
        choice = "" if named or len(releases) == 1 else " (--release overrides)"
        reason += f"; read as {self.release}{choice}"
        return DecodeError(reason, source=self._source, offset=offset)
