"""Reports an exchange once, though both ends were traced.

Without -yy nothing links the two ends, so they are matched by what they said.
"""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import blake2b
from typing import NamedTuple

from slurmpack.errors import DecodeError
from slurmpack.protocol.stepd.exchange import OTHER_SIDE, Side
from slurmpack.sources.record import Event
from slurmpack.sources.stepd_stream.connection import Message, Pair

_MOST_REMEMBERED = 100_000
_MOST_COMPARED = 1000
_LONGEST_DELAY = 600
_OVERHEAD_BYTES = 1024


class Sighting(NamedTuple):
    pair: Pair
    side: Side
    path: str | None

    @property
    def merit(self) -> tuple[bool, ...]:
        """Of the two ends' sightings of an exchange, the one with the higher merit is reported."""
        is_whole = self.pair.request is not None
        return is_whole, self.path is not None, self.pair.reply is not None, self.side == "client"


@dataclass(eq=False, slots=True)
class _Entry:
    held: Sighting | None
    """None once it has been reported."""
    size: int
    is_settled: bool
    name: str | None
    reply: bytes | None
    time: float | None

    def could_be(self, other: _Entry) -> bool:
        known = ((self.name, other.name), (self.reply, other.reply))
        is_near = not (self.time and other.time) or abs(self.time - other.time) < _LONGEST_DELAY
        return is_near and all(None in both or both[0] == both[1] for both in known)


class Twins:
    def __init__(self) -> None:
        self._queue: deque[_Entry] = deque()
        self._held_bytes = self._remembered = 0
        self._unmatched: dict[tuple[Side, object], deque[_Entry]] = {}

    def add(self, sighting: Sighting) -> None:
        entry, request = _entry(sighting), _identity(sighting.pair)
        key = (OTHER_SIDE[sighting.side], request)
        candidates = self._unmatched.get(key, deque())
        twin = next((each for each in reversed(candidates) if each.could_be(entry)), None)
        if twin is None:
            self._remember((sighting.side, request), entry)
            self._queue.append(entry)
            self._held_bytes += entry.size
            return
        candidates.remove(twin)
        self._remembered -= 1
        if not candidates:
            del self._unmatched[key]
        twin.is_settled = True
        if twin.held and sighting.merit > twin.held.merit:
            twin.held = sighting

    def add_unmatched(self, events: list[Event], size: int) -> None:
        """Events that need no twin, but must keep their place among the others."""
        entry = _Entry(Sighting(Pair(events=events), "client", None), size, True, None, None, None)
        self._queue.append(entry)
        self._held_bytes += size

    def release(self, patience: int) -> Iterator[Pair]:
        """In order. One whose twin might say more waits for it, until `patience` bytes are held."""
        while self._queue and (self._queue[0].is_settled or self._held_bytes > patience):
            entry = self._queue.popleft()
            self._held_bytes -= entry.size
            sighting, entry.held = entry.held, None
            assert sighting
            yield sighting.pair

    def _remember(self, key: tuple[Side, object], entry: _Entry) -> None:
        alike = self._unmatched.setdefault(key, deque(maxlen=_MOST_COMPARED))
        self._remembered += len(alike) < _MOST_COMPARED
        alike.append(entry)
        while self._remembered > _MOST_REMEMBERED:
            self._remembered -= len(self._unmatched.pop(next(iter(self._unmatched))))


def _digest(message: Message) -> bytes:
    return blake2b(message.event.data, digest_size=16).digest()


def _identity(pair: Pair) -> object:
    if pair.request:
        return _digest(pair.request)
    return tuple(each.type for each in pair.problems if isinstance(each, DecodeError))


def _entry(sighting: Sighting) -> _Entry:
    pair, _, path = sighting
    messages = [message for message in (pair.request, pair.reply) if message]
    return _Entry(
        held=sighting,
        size=_OVERHEAD_BYTES + sum(len(message.event.data) for message in messages),
        is_settled=all(sighting.merit),
        name=path and os.path.basename(path),
        # A client may read only part of a reply that has no schema.
        reply=_digest(pair.reply) if pair.reply and pair.reply.event.body else None,
        time=messages[0].place.time if messages else None,
    )
