"""Recognises a message that an earlier capture held too, by its place in its TCP stream."""

from __future__ import annotations

import struct
from collections import defaultdict

from slurmpack.sources.record import Record

_KEY, _SIGHTING = struct.Struct("q"), struct.Struct("qd")
_BUCKET_MASK = (1 << 16) - 1
# MUNGE refuses the messages of a host whose clock is further off.
_LARGEST_CLOCK_DIFFERENCE = 300.0


class Copies:
    """The messages seen so far, at 24 bytes each in packed buckets: an eighth of a dict's size."""

    def __init__(self) -> None:
        self._buckets: dict[int, bytearray] = defaultdict(bytearray)

    def has_seen(self, record: Record, sequence_number: int) -> bool:
        number = hash((record.sender, record.receiver, sequence_number, record.type, record.raw))
        bucket, key = self._buckets[number & _BUCKET_MASK], _KEY.pack(number)
        file, time = hash(record.source), record.time or 0
        found = len(bucket)
        while (found := bucket.rfind(key, 0, found)) >= 0:
            earlier_file, earlier_time = _SIGHTING.unpack_from(bucket, found + _KEY.size)
            # Within one file, only a capture that was joined to itself has copies.
            if abs(time - earlier_time) <= _LARGEST_CLOCK_DIFFERENCE * (file != earlier_file):
                return True
        bucket += key + _SIGHTING.pack(file, time)
        return False
