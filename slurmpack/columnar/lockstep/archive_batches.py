"""Archives in lock step. The ordinary reader takes the header, and whatever is declined."""

from __future__ import annotations

from collections.abc import Generator, Iterator

import numpy as np
import pyarrow as pa

from slurmpack.columnar import arrays
from slurmpack.columnar.from_records import origin_columns
from slurmpack.columnar.lockstep.blocks import Block
from slurmpack.columnar.lockstep.cells import Cells
from slurmpack.columnar.lockstep.readers import body_reader
from slurmpack.columnar.schemas import Batch, schema_of
from slurmpack.messages.catalog import codec_for
from slurmpack.protocol.archive import Header
from slurmpack.sources.archive import open_archive
from slurmpack.sources.archive.header import is_header
from slurmpack.sources.archive.rows import Rows, numeric_columns
from slurmpack.sources.record import Event, Record
from slurmpack.sources.stream import Input
from slurmpack.wire.releases import Release

_SOUND_RUN_AFTER_DAMAGE = 100


def archive_batches(
    source: Input, named_release: Release | None, show_secrets: bool
) -> Iterator[Batch | Event]:
    block = Block(source)
    while header := (yield from open_archive(source, named_release)):
        yield from _Table(source, block, header, show_secrets)
        if not is_header(source):
            return


class _Table:
    def __init__(self, source: Input, block: Block, header: Header, show_secrets: bool) -> None:
        self._source, self._block, self._header = source, block, header
        self._read = body_reader(header.table, header.release, show_secrets)
        self._codec = codec_for(header.table, header.release)
        self._count = 0

    def __iter__(self) -> Iterator[Batch | Event]:
        while True:
            while (yield from self._decode_block()):
                pass
            self._block.give_back()
            if not (yield from self._past_the_damage()):
                return

    def _decode_block(self) -> Generator[Batch, None, bool]:
        """Decodes rows up to the first declined one. Returns whether none was declined."""
        block, header = self._block, self._header
        lanes = Cells(block, len(self._codec.layout.fields))
        bounds = lanes.bounds
        if not len(lanes) or not self._read:
            return False
        columns = self._read(lanes)
        lanes.finish()
        columns += origin_columns(
            header.table,
            block.offset + bounds[:-1].astype(np.int64),
            source=self._source.name,
            release=header.release,
            cluster=header.cluster,
            written=header.written,
        )
        rows = pa.RecordBatch.from_arrays(columns, schema=schema_of(header.table))
        # Slurm always fills the last numeric column. NULL there may be zeros left by a crash.
        is_filled = arrays.validity_of(rows[numeric_columns(self._codec)[-1]])
        if sound := arrays.count_before(lanes.declined | ~is_filled):
            yield Batch(header.table, rows.slice(0, sound), np.diff(bounds[: sound + 1]))
        self._count += sound
        block.drop(int(bounds[sound]))
        return sound == len(rows)

    def _past_the_damage(self) -> Generator[Event, None, bool]:
        """Lets the ordinary reader go on until the rows are sound again. False at the end."""
        source, sound = self._source, 0
        for event in Rows(source, self._header, self._count):
            yield event
            if not isinstance(event, Record):
                sound = 0
                continue
            self._count, sound = self._count + 1, sound + 1
            if sound == _SOUND_RUN_AFTER_DAMAGE:
                source.read(event.offset + len(event.raw) - source.position)
                return True
        return False
