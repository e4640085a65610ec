"""An archive's rows as a grid of texts. No row says how long it is, but each cell does.

The work is done a piece at a time, in pieces that fit the processor's cache.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import pyarrow as pa

from slurmpack.tables import arrays
from slurmpack.tables.arrays import Numbers
from slurmpack.tables.blocks import Block
from slurmpack.tables.lockstep import Lanes

_PIECE_CELLS = 1 << 14
_LENGTH = 4


def _likely_texts(data: Numbers) -> tuple[Numbers, Numbers]:
    """Where three zeros precede another byte, and that byte. `data` has a word to spare."""
    is_zero = data == 0
    is_start = is_zero[:-4] & is_zero[1:-3]
    is_start &= is_zero[2:-2] > is_zero[3:-1]
    # No two are in one word, and words are searched much faster than bytes.
    words = is_start.view("<u4")
    found = np.flatnonzero(words != 0)
    starts = found << 2
    starts += words.take(found) * np.uint32(0x010203) >> 24
    return starts, data[3:].take(starts)


def _texts(block: Block) -> tuple[Numbers, Numbers]:
    """Where texts start and end, by their look alone. A wrong end is beyond the block."""
    all_starts, all_ends = [], []
    for first, end in list(block.fill()):  # A text can end in a later piece.
        data = block.bytes[first:]
        starts, sizes = _likely_texts(data[: end - first + _LENGTH])
        last_bytes = starts + sizes
        # With the NUL before it, a length of two bytes looks like one of one byte.
        is_long = (data[3:].take(last_bytes) | data[4:].take(last_bytes)) != 0
        starts = starts.astype(np.int32) + first
        ends = starts + sizes + _LENGTH
        if is_long.any():
            long = np.flatnonzero(is_long)
            starts[long] += 1
            stated = (starts[long] + _LENGTH + block.at(">u4", starts[long])).clip(
                max=block.size + 1
            )
            ends[long] = np.where(block.bytes[stated - 1], block.size + 1, stated)
        all_starts.append(starts)
        all_ends.append(ends)
    return np.concatenate(all_starts), np.concatenate(all_ends)


def cell_bounds(block: Block) -> Numbers:
    """Where the first sound cells start, and the last one ends. It stops at one of 64 KiB."""
    starts, ends = _texts(block)
    count = arrays.count_before(ends > block.size)
    last = np.int32(min(starts[count], block.size) if count < len(starts) else block.size)
    starts, ends = np.append(starts[:count], last), ends[:count]
    # What lies between texts must be NULLs, which are four zeros each.
    bounds = np.append(np.int32(0), ends)
    gapped = np.flatnonzero(starts != bounds)
    gaps = starts[gapped] - bounds[gapped]
    usable = arrays.count_before((gaps < 0) | (gaps % _LENGTH != 0))
    if usable < len(gapped):
        bounds = bounds[: gapped[usable] + 1]
    gapped, counts = gapped[: usable + 1], gaps[: usable + 1].clip(0) // _LENGTH
    places = np.repeat(gapped, counts)
    ranks = np.arange(len(places)) - np.repeat(arrays.offsets_of(counts)[:-1], counts)
    null_starts = bounds[places] + _LENGTH * ranks
    sound = arrays.count_before(block.at("u4", null_starts) != 0)
    if sound < len(places):
        bounds = bounds[: places[sound] + 1]
    return np.insert(bounds, places[:sound] + 1, null_starts[:sound] + _LENGTH)


class Cells(Lanes):
    """Whole rows of `width` cells, which need no cursors."""

    def __init__(self, block: Block, bounds: Numbers, width: int, show_secrets: bool) -> None:
        super().__init__(block, bounds[width::width], bounds[width::width], show_secrets)
        self._columns = _columns(block, bounds[: len(self.declined) * width + 1], width)

    def _string(self, *, is_terminated: bool) -> pa.Array:
        texts = next(self._columns)
        data, offsets = arrays.bytes_of(texts)
        # SQL's text holds no NUL, so a cell with one has run on into its neighbours.
        if not data.min(initial=1):
            self.declined[offsets.searchsorted(data.argmin(), "right") - 1 :] = True
        return texts


def _columns(block: Block, bounds: Numbers, width: int) -> Iterator[pa.Array]:
    pieces, step = [], _PIECE_CELLS // width * width
    for first in range(0, len(bounds) - 1, step):
        piece = bounds[first : first + step + 1]
        starts = piece[:-1] + _LENGTH
        order = _by_column(len(starts), width)
        texts = arrays.spans(block.bytes, starts, np.maximum(starts, piece[1:] - 1), order)
        pieces.append((texts, len(starts) // width))
    is_set = np.ones((width, len(bounds) // width), bool)
    rows_with_null, columns_with_null = np.divmod(np.flatnonzero(np.diff(bounds) == _LENGTH), width)
    is_set[columns_with_null, rows_with_null] = False
    for index, valid in enumerate(is_set):
        column = pa.concat_arrays([texts.slice(index * rows, rows) for texts, rows in pieces])
        yield (
            column if valid.all() else arrays.strings(*arrays.bytes_of(column), pa.binary(), valid)
        )


@lru_cache(maxsize=4)
def _by_column(cells: int, width: int) -> Numbers:
    return np.arange(cells, dtype=np.int32).reshape(-1, width).T.ravel()
