"""Queues in lock step. The ordinary reader takes the start, and whatever is declined."""

from __future__ import annotations

import re
from collections.abc import Generator, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from slurmpack import limits
from slurmpack.columnar import arrays
from slurmpack.columnar.arrays import Mask, Numbers
from slurmpack.columnar.from_records import origin_columns
from slurmpack.columnar.lockstep.blocks import Block
from slurmpack.columnar.lockstep.gathering import true_positions
from slurmpack.columnar.lockstep.lanes import Lanes
from slurmpack.columnar.lockstep.readers import body_reader
from slurmpack.columnar.schemas import Batch, schema_of
from slurmpack.messages.numbers import type_name
from slurmpack.protocol.payloads import DBD_NUMBERS
from slurmpack.protocol.queue import FRAMING_BYTES, MAGIC
from slurmpack.sources.queue import QueueFile
from slurmpack.sources.queue.release import decodes_in_any_release
from slurmpack.sources.record import Event, Record
from slurmpack.sources.stream import Input
from slurmpack.wire.nodes import ByteOrder
from slurmpack.wire.releases import Release

_BODY_AT = 6
_MAGIC_BYTES = 4
_LOWEST_TYPE = DBD_NUMBERS.start
_TYPE_BYTE = _LOWEST_TYPE >> 8
"""The number of every type that is queued has the same first byte."""
_VERSION_MARK = int.from_bytes(b"VER", "big")
_VERSION_END = re.compile(rb"VER[0-9]{4,5}\0\Z")
_ANY_MAGIC = re.compile(b"|".join(MAGIC.values()))
_SOUND_RUN_AFTER_DAMAGE = 50
"""How many records in a row the ordinary reader reads before lock step is tried again."""


def queue_batches(
    source: Input, named_release: Release | None, show_secrets: bool
) -> Iterator[Batch | Event]:
    queue, block = QueueFile(source, named_release), Block(source)
    sound_run = 1
    while source.peek(1):
        last, sound = None, 0
        for event in queue.resume(_record_by_record(source)):
            yield event
            sound = sound + 1 if isinstance(event, Record) and event.body is not None else 0
            if isinstance(event, Record) and sound >= sound_run and _is_latest(event, source):
                last = event
                break
        if last is None or last.file is None:
            return
        frames = _Frames(block, source.name, last.release, last.file["byte_order"], show_secrets)
        while (yield from frames.decode_block()):
            pass
        block.give_back()
        sound_run = _SOUND_RUN_AFTER_DAMAGE


def _record_by_record(source: Input) -> Input:
    """Feeds the ordinary reader one frame at a time, so lock step can take over after any."""

    def chunks() -> Iterator[bytes]:
        while head := source.peek(1 << 12):
            magic = _ANY_MAGIC.search(head)
            yield source.read(magic.end() if magic else len(head))

    paced = Input(source.name, chunks())
    paced.position = source.position
    return paced


def _is_latest(record: Record, source: Input) -> bool:
    return record.offset + FRAMING_BYTES + 2 + len(record.raw) == source.position


class _Frames(NamedTuple):
    block: Block
    source: str
    release: Release
    byte_order: ByteOrder
    show_secrets: bool

    def decode_block(self) -> Generator[Batch, None, bool]:
        """Decodes frames up to the first declined one. Returns whether none was declined."""
        block = self.block
        starts, ends = self._chain()
        sizes, is_declined = ends - starts - _BODY_AT, np.zeros(len(starts), bool)
        numbers = block.bytes.take(starts + _BODY_AT - 1)
        decoded = []
        for number in np.flatnonzero(np.bincount(numbers)).tolist():
            rows = np.flatnonzero(numbers == number)
            name = type_name("dbd_types", _TYPE_BYTE << 8 | number, self.release)
            batch, is_declined[rows] = self._decode(name, starts[rows], ends[rows])
            decoded.append((name, rows, batch))
        sound = arrays.count_before(is_declined)
        for name, rows, batch in decoded:
            if count := np.searchsorted(rows, sound):
                yield Batch(name, batch.slice(0, count), sizes[rows[:count]])
        block.drop(int(ends[sound - 1]) + _MAGIC_BYTES if sound else 0)
        return 0 < sound == len(starts)

    def _chain(self) -> tuple[Numbers, Numbers]:
        """The starts and payload ends of the frames that follow one another from the block's start.

        The chain stops before a frame that has another record inside it. That is what a cut-off
        record looks like when later records happen to end where it should have.
        """
        block = self.block
        starts, ends = self._all_frames()
        follows_magic = (starts == 0) | self._is_magic(starts - _MAGIC_BYTES)
        # Some numbers in a body look like a frame by chance, but those seldom end where it does.
        is_inner = ~follows_magic & (ends == np.maximum.accumulate(ends * follows_magic))
        suspects = zip(starts[is_inner], ends[is_inner], strict=True)
        spliced = (
            b for a, b in suspects if decodes_in_any_release(block.bytes[a + 4 : b].tobytes())
        )
        starts, ends = starts[follows_magic], ends[follows_magic]
        is_broken = starts != np.append(0, ends[:-1] + _MAGIC_BYTES)
        is_broken |= ends == next(spliced, -1)
        is_broken[:-1] |= starts[1:] < ends[:-1]
        is_broken |= ends == next(self._ends_of_versions(ends), -1)
        count = arrays.count_before(is_broken)
        return starts[:count], ends[:count]

    def _ends_of_versions(self, ends: Numbers) -> Iterator[int]:
        """The positions in `ends` at which a version record ends, as in two joined queues."""
        block, longest = self.block, len(b"VER10240\0")
        tails = block.at(">u4", ends - longest)
        suspects = ends[(tails >> 8 == _VERSION_MARK) | (tails & 0xFFFFFF == _VERSION_MARK)]
        return (at for at in suspects if _VERSION_END.search(block.bytes.data[at - longest : at]))

    def _all_frames(self) -> tuple[Numbers, Numbers]:
        """Everything that looks like a frame, even by chance: a size, a type and a magic number."""
        pieces = [self._frame_heads(first, end) for first, end in self.block.fill()]
        starts, ends = map(np.concatenate, zip(*pieces, strict=True))
        is_inside = (starts >= 0) & (ends + _MAGIC_BYTES <= self.block.size)
        frames = np.flatnonzero(is_inside & self._is_magic(ends * is_inside))
        return starts.take(frames), ends.take(frames)

    def _frame_heads(self, first: int, end: int) -> tuple[Numbers, Numbers]:
        """The start and stated end of each plausible size and type between `first` and `end`."""
        block, order = self.block, "<" if self.byte_order == "little" else ">"
        payloads = first + true_positions(block.bytes[first:end] == _TYPE_BYTE)
        sizes = block.at(f"{order}u4", payloads - 4)
        fits = (sizes >= 2) & (sizes <= min(limits.MESSAGE_BYTES.value, len(block.bytes)))
        found = np.flatnonzero(fits & (block.bytes[1:].take(payloads) >= _LOWEST_TYPE & 0xFF))
        payloads = payloads.take(found)
        return payloads - 4, payloads + sizes.take(found)

    def _is_magic(self, positions: Numbers) -> Mask:
        found: Mask = self.block.at("u4", positions) == np.frombuffer(MAGIC[self.byte_order], "u4")
        return found

    def _decode(self, name: str, starts: Numbers, ends: Numbers) -> tuple[pa.RecordBatch, Mask]:
        read = body_reader(name, self.release, self.show_secrets)
        if not read:
            return None, np.ones(len(starts), bool)
        lanes = Lanes(self.block, starts + _BODY_AT, ends)
        columns = read(lanes)
        lanes.finish()
        offsets = self.block.offset + starts.astype(np.int64)
        columns += origin_columns(name, offsets, source=self.source, release=self.release)
        return pa.RecordBatch.from_arrays(columns, schema=schema_of(name)), lanes.declined
