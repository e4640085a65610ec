"""What `repair`, `filter`, `merge` and `convert` each do with a whole message."""

from __future__ import annotations

import dataclasses
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from tempfile import SpooledTemporaryFile

from slurmpack.errors import SlurmpackError
from slurmpack.protocol import payloads
from slurmpack.reports.checks.queue_effects import Effects
from slurmpack.reports.checks.queue_limits import has_unknown_type
from slurmpack.rescue.conversion import OLDEST_CONVERTIBLE, converted
from slurmpack.rescue.queues.arrivals import Arrivals
from slurmpack.rescue.queues.merging import Message, Overlap, merged, message_of
from slurmpack.sources.filters import Filters
from slurmpack.sources.record import Record
from slurmpack.wire.releases import Release

_HELD_IN_MEMORY = 16 << 20


@dataclasses.dataclass(slots=True)
class Verdict:
    payload: bytes | None
    """What is written. None leaves the message out."""
    reason: str | None = None
    """Why the original is saved beside the output, if it is."""
    is_damage: bool = False


class Edit:
    """Keeps every message as it is."""

    target: Release | None = None
    """The release to write. None is that of the first message."""
    reads_job_state = False

    def __init__(self) -> None:
        self.effects = Effects()
        """Those of the output."""
        self.overlap = Overlap()

    def take_saved_job(self, record: Record) -> None:
        """Takes a row of the `job_state` beside the queue, if `reads_job_state`."""

    def begin_part(self) -> None:
        """Hears that an input begins, or a file that was joined to it."""
        self.overlap.begin_part()

    def apply(self, record: Record, payload: bytes, position: int) -> Verdict:
        return Verdict(payload)

    def keep(self, record: Record, payload: bytes) -> bool:
        """Takes a message that is for the output. False if it comes with `held_back` instead."""
        self.effects.take(record)
        self.overlap.take(record)
        return True

    def held_back(self) -> Iterator[bytes]:
        """The payloads to write once all is read."""
        return iter(())

    def pass_over(self, offset: int, position: int) -> None:
        """Hears of a record that is left out whatever the edit, being garbled."""

    def finish(self, *, has_damage: bool) -> None:
        """Raises if the output must not be written."""

    def close(self) -> None:
        """Frees what it holds on disk."""


class Repair(Edit):
    def apply(self, record: Record, payload: bytes, position: int) -> Verdict:
        if has_unknown_type(record):
            return Verdict(None, "Slurm has no such type, so it would block the queue", True)
        return Verdict(payload)


class Merge(Repair):
    """Holds every message in memory, as slurmctld will."""

    def __init__(self) -> None:
        super().__init__()
        self._queues: list[list[Message]] = []
        self._first: Record | None = None
        self.shared = 0
        """How many copies were dropped."""

    def begin_part(self) -> None:
        self._queues.append([])

    def apply(self, record: Record, payload: bytes, position: int) -> Verdict:
        first = self._first = self._first or record
        if record.release != first.release:
            raise SlurmpackError(
                f"nothing was written: {first.source} is of {first.release} and {record.source} "
                f"of {record.release}: `spool convert` the older one first"
            )
        return super().apply(record, payload, position)

    def keep(self, record: Record, payload: bytes) -> bool:
        self._queues[-1].append(message_of(record, payload))
        return False

    def held_back(self) -> Iterator[bytes]:
        messages = merged(self._queues)
        self.shared = sum(map(len, self._queues)) - len(messages)
        for position, message in enumerate(messages):
            assert self._first
            payload = payloads.parse(message.payload, self._first.release)
            content = {"type": payload.type, "body": payload.decode(), "raw": payload.raw}
            self.effects.take(dataclasses.replace(self._first, offset=position, **content))
            yield message.payload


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

    def __init__(
        self, filters: Filters, positions: list[range], offsets: Iterable[int], *, drop: bool
    ) -> None:
        super().__init__()
        self._filters, self._positions, self._drop = filters, positions, drop
        self._offsets = frozenset(offsets)
        self._unseen_offsets = set(self._offsets)
        self._last_position = 0
        self.matched = 0

    def apply(self, record: Record, payload: bytes, position: int) -> Verdict:
        # The filters come first because they learn from every record.
        matches = self._filters.accepts(record) and self._is_placed(record.offset, position)
        self._count(record.offset, position, matches)
        return Verdict(payload) if matches != self._drop else Verdict(None, "filtered out")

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
    reads_job_state = True

    def __init__(self, target: Release, *, allow_loss: bool) -> None:
        super().__init__()
        self.target, self._allow_loss = _convertible(target), allow_loss
        self.losses: Counter[tuple[str, str]] = Counter()
        """How many messages of each type lose each thing."""
        self._scratch = SpooledTemporaryFile(_HELD_IN_MEMORY)  # noqa: SIM115 - `close` closes it
        self.arrivals = Arrivals(target, self._scratch)

    def take_saved_job(self, record: Record) -> None:
        self.arrivals.take_saved_job(record)

    def apply(self, record: Record, payload: bytes, position: int) -> Verdict:
        if _convertible(record.release) == self.target:
            return Verdict(payload)
        new_payload, losses = converted(record, self.target)
        self.losses.update((record.type, loss) for loss in losses)
        return Verdict(new_payload, f"loses {', '.join(losses)}" if losses else None)

    def keep(self, record: Record, payload: bytes) -> bool:
        super().keep(record, payload)
        self.arrivals.take_message(record, payload)
        return False

    def held_back(self) -> Iterator[bytes]:
        arrivals = self.arrivals
        yield from arrivals.queue()
        if arrivals.unplaced:
            loss = "the job's row, for which there is neither an index nor a submit time"
            self.losses["a job or step message", loss] = arrivals.unplaced
        if arrivals.bare and arrivals.may_be_stored_already:
            loss = "the name, uid and earlier steps of a job that the database may hold already"
            self.losses["DBD_JOB_START", loss] = arrivals.bare

    def close(self) -> None:
        self._scratch.close()

    def finish(self, *, has_damage: bool) -> None:
        if (self.losses or has_damage) and not self._allow_loss:
            raise SlurmpackError(
                "nothing was written: use --allow-loss to go on, "
                "with the originals saved beside the output"
            )


def _convertible(release: Release) -> Release:
    if release < OLDEST_CONVERTIBLE:
        raise SlurmpackError(f"convert works from {OLDEST_CONVERTIBLE} on, not with {release}")
    return release
