"""What `repair`, `filter`, `merge` and `convert` each do with a whole message."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import IO, NamedTuple

from slurmpack.errors import SlurmpackError
from slurmpack.protocol.state import CLUSTER_FILE, QUEUE_FILE
from slurmpack.reports.checks.queue_limits import stops_at
from slurmpack.rescue.conversion import OLDEST_CONVERTIBLE, converted
from slurmpack.rescue.queues.arrivals import Arrivals
from slurmpack.rescue.queues.held import Message
from slurmpack.sources.filters import Filters
from slurmpack.sources.record import Record
from slurmpack.wire.releases import Release


class Verdict(NamedTuple):
    payload: bytes | None
    """What is written. None leaves the message out."""
    reason: str = ""
    """Why the original is saved beside the output, if it is."""
    is_damage: bool = False


class Edit:
    """Keeps every message as it is. The methods are called in the order in which they stand."""

    target: Release | None = None
    """The release to write. None is that of the first message."""
    state_files: frozenset[str] = frozenset()
    """The state files to read beside the queue."""
    remedy = "`spool repair` leaves such messages out of an input"
    """For an output that would spoil the database."""

    def begin(self, scratch_file: Callable[[], IO[bytes]]) -> None:
        """`scratch_file` opens a file that lasts until the output is complete."""

    def take_saved_job(self, record: Record) -> None:
        """Takes a row of `job_state`."""

    def take(self, record: Record, position: int, *, follows_damage: bool) -> None:
        """Hears of each held message in the input's order, which gives the message its index."""

    def pass_over(self, offset: int, position: int) -> None:
        """Hears of a record that is left out whatever the edit."""

    def rank(self, index: int) -> tuple[bool, int] | int:
        """Of two copies of a message, the one with the lower rank goes on to `apply`."""
        return index

    def apply(self, index: int, message: Message) -> Verdict:
        return Verdict(message.frame.payload)

    def completed(self, kept: Iterator[tuple[int, bytes]]) -> Iterator[tuple[int, bytes]]:
        """The indexes and payloads to write. A message that the edit adds has the index -1."""
        return kept

    def finish(self, *, has_damage: bool) -> None:
        """Raises if the output must not be written."""


class Repair(Edit):
    """Besides the damage, leaves out the whole messages that would spoil the database."""


class Merge(Edit):
    state_files = frozenset([CLUSTER_FILE])


def parse_positions(text: str) -> list[range]:
    """`3`, `3-7`, or several, separated by commas."""
    ranges = []
    for word in text.split(","):
        match = re.fullmatch(r"([0-9]{1,18})(?:-([0-9]{1,18}))?", word.strip())
        if not match or not 0 < int(match[1]) <= int(match[2] or match[1]):
            raise ValueError(f"{word!r} is not a position such as 1 or 3-7; the first message is 1")
        ranges.append(range(int(match[1]), int(match[2] or match[1]) + 1))
    return ranges


def parse_offsets(text: str) -> list[int]:
    if not re.fullmatch(r" *[0-9]{1,18} *(, *[0-9]{1,18} *)*", text):
        raise ValueError(f"{text!r} is not a list of byte offsets such as 20,1259")
    return [int(word) for word in text.split(",")]


class Filter(Edit):
    """A message matches if it meets every condition given."""

    remedy = "Drop that message too, or keep the one that it depends on"

    def __init__(
        self,
        filters: Filters,
        positions: list[range],
        offsets: Iterable[int],
        *,
        before_damage: bool,
        drop: bool,
    ) -> None:
        self._filters, self._positions, self._drop = filters, positions, drop
        self._offsets, self._before_damage = frozenset(offsets), before_damage
        self._unseen_offsets = set(self._offsets)
        self._last_position = 0
        self._matches = bytearray()
        self.matched = 0

    def take(self, record: Record, position: int, *, follows_damage: bool) -> None:
        # The filters come first because they learn from every record.
        matches = self._filters.accepts(record) and self._is_placed(record.offset, position)
        matches = matches and not (self._before_damage and follows_damage)
        self._count(record.offset, position, matches)
        self._matches.append(matches)

    def rank(self, index: int) -> tuple[bool, int]:
        """In joined files, a message is kept if any copy is named, and dropped if its first is."""
        return not self._drop and not self._matches[index], index

    def apply(self, index: int, message: Message) -> Verdict:
        is_kept = self._matches[index] != self._drop
        return Verdict(message.frame.payload) if is_kept else Verdict(None, "filtered out")

    def pass_over(self, offset: int, position: int) -> None:
        is_named = bool(self._offsets or self._positions) and self._is_placed(offset, position)
        self._count(offset, position, is_named)

    def finish(self, *, has_damage: bool) -> None:
        if self._unseen_offsets:
            raise SlurmpackError(f"no message starts at offset {min(self._unseen_offsets)}")
        if beyond := [each.start for each in self._positions if each.start > self._last_position]:
            raise SlurmpackError(
                f"there is no message {min(beyond)}: the queue holds {self._last_position}"
            )

    def _is_placed(self, offset: int, position: int) -> bool:
        is_in_range = not self._positions or any(position in each for each in self._positions)
        return is_in_range and (not self._offsets or offset in self._offsets)

    def _count(self, offset: int, position: int, matches: bool) -> None:
        self._unseen_offsets.discard(offset)
        self._last_position = position
        self.matched += matches


class Convert(Edit):
    target: Release
    arrivals: Arrivals
    state_files = frozenset(["job_state"])

    def __init__(self, target: Release, *, allow_loss: bool) -> None:
        self.target, self._allow_loss = _convertible(target), allow_loss
        self.losses: Counter[tuple[str, str]] = Counter()
        """How many messages of each type lose each thing."""

    def begin(self, scratch_file: Callable[[], IO[bytes]]) -> None:
        self.arrivals = Arrivals(self.target, scratch_file())

    def take_saved_job(self, record: Record) -> None:
        self.arrivals.take_saved_job(record)

    def take(self, record: Record, position: int, *, follows_damage: bool) -> None:
        _convertible(record.release)

    def apply(self, index: int, message: Message) -> Verdict:
        record, target = message.decoded(), self.target
        is_native = record.release == target
        payload, losses = (message.frame.payload, ()) if is_native else converted(record, target)
        is_loadable = payload is not None and not stops_at(len(payload), target)
        if payload and is_loadable and not self.arrivals.take_message(index, record, payload):
            payload, losses = None, ("the whole message (its job has no index and no submit time)",)
        self.losses.update((record.type, loss) for loss in losses)
        return Verdict(payload, f"loses {', '.join(losses)}" if losses else "")

    def completed(self, kept: Iterator[tuple[int, bytes]]) -> Iterator[tuple[int, bytes]]:
        arrivals = self.arrivals
        for _ in kept:
            pass  # `apply` gives each message to `arrivals`, which needs them all before it begins.
        yield from arrivals.queue()
        if arrivals.bare:
            loss = "the job's name, uid, partition and time limit, for want of its saved job"
            self.losses["DBD_JOB_START", loss] = arrivals.bare
        if arrivals.bare and arrivals.may_be_stored_already:
            loss = "the name, uid and earlier steps of a job that the database may hold already"
            self.losses["DBD_JOB_START", loss] = arrivals.bare

    def finish(self, *, has_damage: bool) -> None:
        if (self.losses or has_damage) and not self._allow_loss:
            remedy = f"put the queue beside its whole job_state as {QUEUE_FILE}, or "
            raise SlurmpackError(
                f"nothing was written: {remedy if self.arrivals.bare else ''}use --allow-loss to "
                "go on, with the originals saved beside the output"
            )


def _convertible(release: Release) -> Release:
    if release < OLDEST_CONVERTIBLE:
        raise SlurmpackError(f"convert works from {OLDEST_CONVERTIBLE} on, not with {release}")
    return release
