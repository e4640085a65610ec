"""The wire's primitives, read from every lane at once."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from slurmpack.columnar import arrays
from slurmpack.columnar.arrays import Mask, Numbers
from slurmpack.columnar.lockstep.blocks import Block
from slurmpack.columnar.lockstep.gathering import gather_sparse_spans

_COUNT = np.dtype(">u4")
_FIRST_WINDOW, _WINDOW = 128, 48
_TRANSPOSED_BYTES = 1 << 18
"""Arrays are copied this much at a time, which fits the cache of one core."""
_NOTHING_AHEAD = np.empty((0, 0), np.uint8)


class Strings(NamedTuple):
    data: Numbers
    """Their bytes, end to end."""
    offsets: Numbers
    valid: Mask | None

    def as_array(self, kind: pa.DataType) -> pa.Array:
        return arrays.strings(self.data, self.offsets, kind, self.valid)


class Lanes:
    """The records that lie between `starts` and `ends` in a block. `starts` must be sorted."""

    def __init__(self, block: Block, starts: Numbers, ends: Numbers) -> None:
        self._block, self._cursors, self._ends = block, starts.astype(np.intp), ends
        self.declined = np.zeros(len(starts), bool)
        self._ahead, self._window = _NOTHING_AHEAD, _FIRST_WINDOW
        """A copy of the next few bytes of each lane. Fetching 48 costs little more than 4."""

    def __len__(self) -> int:
        return len(self.declined)

    def finish(self) -> None:
        """Declines the lanes that were not read exactly to their end."""
        self.declined |= self._cursors != self._ends

    def take(self, dtype: np.dtype[Any]) -> Numbers:
        values = self._peek(dtype)
        self._ahead = self._ahead[:, dtype.itemsize :]
        self._cursors += dtype.itemsize
        return values

    def _peek(self, dtype: np.dtype[Any]) -> Numbers:
        if self._ahead.shape[1] < dtype.itemsize:
            size = max(dtype.itemsize, self._window)
            self._ahead = self._block.at(f"V{size}", self._cursors).view(np.uint8).reshape(-1, size)
        return self._ahead[:, : dtype.itemsize].view(dtype)[:, 0]

    def _move_to(self, cursors: Numbers) -> None:
        self._cursors, self._ahead, self._window = cursors, _NOTHING_AHEAD, _WINDOW

    def counts(self) -> Numbers:
        return self.take(_COUNT).astype(np.intp)

    def fitting(self, sizes: Numbers) -> Numbers:
        """Declines the lanes that have fewer bytes left, and gives 0 as their size."""
        is_beyond = self._cursors + sizes > self._ends
        if not np.count_nonzero(is_beyond):
            return sizes
        self.declined |= is_beyond
        return np.where(is_beyond, 0, sizes)

    def take_bytes(self, sizes: Numbers) -> Strings:
        """The next `sizes` bytes of each lane. The sizes must have passed `fitting`."""
        if 0 < (size := sizes.min()) == sizes.max():
            data = self.take(np.dtype(f"V{size}")).copy().view(np.uint8)
            return Strings(data, arrays.offsets_of(sizes), None)
        found = gather_sparse_spans(self._block.bytes, self._cursors, sizes)
        self._move_to(self._cursors + sizes)
        return Strings(*found, None)

    def texts(self) -> Strings | None:
        """The next string of each lane, or None if all are NULL."""
        sizes = self.counts()
        if not np.count_nonzero(sizes):
            return None
        sizes = self.fitting(sizes)
        starts, valid = self._cursors, sizes != 0
        self._move_to(starts + sizes)
        # A string ends in a NUL. A NULL string passes too, since its length ends in a zero.
        self.declined |= self._block.bytes.take(self._cursors - 1) != 0
        return Strings(*gather_sparse_spans(self._block.bytes, starts, sizes - valid), valid)

    def equal_arrays(
        self, neighbours: int, wire: np.dtype[Any], dtype: np.dtype[Any]
    ) -> tuple[Numbers, Numbers] | None:
        """Reads `neighbours` consecutive arrays in one go, as for the 16 arrays of TRES usage.

        That works if they all have one length, except in lanes where they are all empty. The
        result is then the items, with a row for each array, and the length in each lane.
        Otherwise it is None, and nothing is read.
        """
        block = self._block
        counts = self._peek(_COUNT).astype(np.intp)
        count, is_filled, head = int(counts.max()), counts != 0, _COUNT.itemsize
        size = head + count * wire.itemsize
        ends = self._cursors + neighbours * np.where(is_filled, size, head)
        if not count or (is_filled & (ends > self._ends)).any():
            return None
        if block.at(f"V{head * neighbours}", self._cursors[~is_filled]).view(np.uint32).any():
            return None
        starts, step = self._cursors[is_filled], 1 + _TRANSPOSED_BYTES // (size * neighbours)
        values = block.room_for(neighbours * len(starts) * count, dtype)
        values = values.reshape(neighbours, len(starts), count)
        stated = np.array([count], _COUNT).view(np.uint32)
        for first in range(0, len(starts), step):
            found = block.at(f"V{size * neighbours}", starts[first : first + step])
            heads = np.ndarray(len(found) * neighbours, np.uint32, found, 0, (size,))
            if np.count_nonzero(heads != stated):
                return None
            shape, strides = (neighbours, len(found), count), (size, found.itemsize, wire.itemsize)
            values[:, first : first + step] = np.ndarray(shape, wire, found, head, strides)
        self._move_to(ends)
        return values.reshape(neighbours, -1), counts

    def subset(self, rows: Numbers) -> Lanes:
        """Only these lanes, to be read further and then passed to `rejoin_subset`."""
        return Lanes(self._block, self._cursors[rows], self._ends[rows])

    def rejoin_subset(self, rows: Numbers, subset: Lanes) -> None:
        self._cursors[rows] = np.minimum(subset._cursors, subset._ends)
        self._move_to(self._cursors)
        self.declined[rows] |= subset.declined | (subset._cursors > subset._ends)

    def masked(self, is_present: Mask) -> Lanes:
        """All lanes, but the absent ones read the block's padding. Pass it to `rejoin_masked`."""
        starts = np.where(is_present, self._cursors, self._block.padding_start)
        return Lanes(self._block, starts, self._ends)

    def rejoin_masked(self, is_present: Mask, masked: Lanes) -> None:
        self._move_to(np.where(is_present, masked._cursors, self._cursors))
        self.declined |= masked.declined & is_present
