"""The inputs' whole messages, kept in a scratch file until their order is known."""

from __future__ import annotations

import struct
from array import array
from typing import IO, NamedTuple

from slurmpack.protocol import payloads
from slurmpack.sources.queue.framing import QueueFrame
from slurmpack.sources.record import Record
from slurmpack.wire.nodes import ByteOrder
from slurmpack.wire.releases import Release

_HEAD = struct.Struct("=IIq")
"""Before each payload: its size, the number of its origin, and its offset in the input."""


class Origin(NamedTuple):
    source: str
    release: Release
    version: int | None
    """The protocol version to save the message under, where that is certain."""
    byte_order: ByteOrder


class Message(NamedTuple):
    origin: Origin
    frame: QueueFrame

    def decoded(self) -> Record:
        source, release, _, _ = self.origin
        payload = payloads.parse(self.frame.payload, release)
        place = {"source": source, "offset": self.frame.offset, "release": release}
        content = {"type": payload.type, "body": payload.decode(), "raw": payload.raw}
        return Record(channel="dbd", **place, **content)  # type: ignore[arg-type]


class HeldMessages:
    """Messages in a scratch file, by index. Append every message before looking any up."""

    def __init__(self, scratch: IO[bytes]) -> None:
        self._file = scratch
        self._starts = array("q", [0])
        self._origins: list[Origin] = []

    def __len__(self) -> int:
        return len(self._starts) - 1

    def append(self, origin: Origin, frame: QueueFrame) -> None:
        if self._origins[-1:] != [origin]:
            self._origins.append(origin)
        head = _HEAD.pack(len(frame.payload), len(self._origins) - 1, frame.offset)
        self._starts.append(self._starts[-1] + self._file.write(head + frame.payload))

    def __getitem__(self, index: int) -> Message:
        self._file.seek(self._starts[index])
        size, number, offset = _HEAD.unpack(self._file.read(_HEAD.size))
        origin = self._origins[number]
        return Message(origin, QueueFrame(offset, self._file.read(size), origin.byte_order))
