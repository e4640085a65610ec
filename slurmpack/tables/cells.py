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

_PIECE_BYTES, _PIECE_CELLS = 1 << 19, 1 << 15
_LENGTH = 4


def cell_bounds(block: Block) -> Numbers:
    """Where the first sound cells start, and the last one ends. It stops at one of 64 KiB."""
    found = [np.zeros(1, np.int32)]
    while len(piece := _bounds_from(block, int(found[-1][-1]))):
        found.append(piece)
    return np.concatenate(found)


def _bounds_from(block: Block, first: int) -> Numbers:
    """Guesses where texts are from their look alone, and keeps those that follow each other."""
    data, size = block.bytes[first:], min(_PIECE_BYTES, block.size - first)
    is_zero = data[: size + _LENGTH] == 0
    is_pair = is_zero[:-1] & is_zero[1:]
    starts = np.flatnonzero((is_pair[:-3] & is_pair[1:-2]) > is_zero[3:-1]).astype(np.int32)
    ends = starts + data[3:].take(starts)
    ends += _LENGTH
    # With the NUL before it, a length of two bytes looks like one of one byte.
    long = np.flatnonzero(~is_pair.take(ends - 1, mode="clip"))
    if len(long):
        starts[long] += 1
        sizes = block.at(">u4", first + starts[long]).clip(max=size).astype(np.int32)
        ends[long] = starts[long] + _LENGTH + sizes
        ends[long[~is_zero.take(ends[long] - 1, mode="clip")]] = size + 1
    count = arrays.count_before(ends > size)
    last = starts[count] if count < len(starts) else size
    starts, ends = np.append(starts[:count], last), ends[:count]
    # What lies between texts must be NULLs, which are four zeros each.
    before = np.append(np.int32(0), ends)
    gapped = np.flatnonzero(starts != before)
    gaps = starts[gapped] - before[gapped]
    usable = arrays.count_before((gaps < 0) | (gaps % _LENGTH != 0))
    if usable < len(gapped):
        ends = ends[: gapped[usable]]
    gapped, counts = gapped[: usable + 1], gaps[: usable + 1].clip(0) // _LENGTH
    places = np.repeat(gapped, counts)
    ranks = np.arange(len(places)) - np.repeat(arrays.offsets_of(counts)[:-1], counts)
    null_starts = before[places] + _LENGTH * ranks
    sound = arrays.count_before(block.at("u4", first + null_starts) != 0)
    if sound < len(places):
        ends = ends[: places[sound]]
    bounds: Numbers = first + np.insert(ends, places[:sound], null_starts[:sound] + _LENGTH)
    return bounds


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
    is_set = (np.diff(bounds) != _LENGTH).reshape(-1, width).T.copy()
    for index, valid in enumerate(is_set):
        column = pa.concat_arrays([texts.slice(index * rows, rows) for texts, rows in pieces])
        yield (
            column if valid.all() else arrays.strings(*arrays.bytes_of(column), pa.binary(), valid)
        )


@lru_cache(maxsize=4)
def _by_column(cells: int, width: int) -> Numbers:
    return np.arange(cells, dtype=np.int32).reshape(-1, width).T.ravel()
