"""Thousands of records in a block, with a cursor each, and the wire's primitives for all at once.

Nothing here says what is wrong with a record. It is declined, and the ordinary decoder does.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from slurmpack.columnar import arrays
from slurmpack.columnar.arrays import Mask, Numbers
from slurmpack.columnar.blocks import CACHED, Block
from slurmpack.columnar.places import joined_if_filled

_COUNT = np.dtype(">u4")
_FIRST_WINDOW, _WINDOW = 128, 48
_NOTHING_AHEAD = np.empty((0, 0), np.uint8)


class Strings(NamedTuple):
    data: Numbers
    """Their bytes, end to end."""
    offsets: Numbers
    valid: Mask | None

    def as_array(self, kind: pa.DataType) -> pa.Array:
        return arrays.strings(self.data, self.offsets, kind, self.valid)


class Lanes:
    """The records ascend."""

    def __init__(self, block: Block, starts: Numbers, ends: Numbers) -> None:
        self._block, self._cursors, self._ends = block, starts.astype(np.intp), ends
        self.declined = np.zeros(len(starts), bool)
        self._ahead, self._window = _NOTHING_AHEAD, _FIRST_WINDOW
        """A copy of the bytes at each cursor. Looking up many costs little more than one."""

    def __len__(self) -> int:
        return len(self.declined)

    def finish(self) -> None:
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
        """The sizes, but 0 where that many bytes are not left."""
        is_beyond = self._cursors + sizes > self._ends
        if not np.count_nonzero(is_beyond):
            return sizes
        self.declined |= is_beyond
        return np.where(is_beyond, 0, sizes)

    def joined(self, sizes: Numbers) -> Strings:
        """The next so many bytes of each, which must fit."""
        if 0 < (size := sizes.min()) == sizes.max():
            data = self.take(np.dtype(f"V{size}")).copy().view(np.uint8)
            return Strings(data, arrays.offsets_of(sizes), None)
        found = joined_if_filled(self._block.bytes, self._cursors, sizes)
        self._move_to(self._cursors + sizes)
        return Strings(*found, None)

    def texts(self) -> Strings | None:
        """None if all are NULL."""
        sizes = self.counts()
        if not np.count_nonzero(sizes):
            return None
        sizes = self.fitting(sizes)
        starts, valid = self._cursors, sizes != 0
        self._move_to(starts + sizes)
        # For NULL this is the last byte of the length, which is 0 too.
        self.declined |= self._block.bytes.take(self._cursors - 1) != 0
        return Strings(*joined_if_filled(self._block.bytes, starts, sizes - valid), valid)

    def equal_arrays(
        self, neighbours: int, wire: np.dtype[Any], dtype: np.dtype[Any]
    ) -> tuple[Numbers, Numbers] | None:
        """Neighbouring arrays nearly always have one length, in every record that has them.

        If so, this gives a row of items for each, and the counts. If not, it reads nothing.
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
        starts, step = self._cursors[is_filled], 1 + CACHED // (size * neighbours)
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

    def some(self, rows: Numbers) -> Lanes:
        """These records by themselves, until `rejoin`."""
        return Lanes(self._block, self._cursors[rows], self._ends[rows])

    def rejoin(self, rows: Numbers, some: Lanes) -> None:
        self._cursors[rows] = np.minimum(some._cursors, some._ends)
        self._move_to(self._cursors)
        self.declined[rows] |= some.declined | (some._cursors > some._ends)

    def only(self, is_present: Mask) -> Lanes:
        """The others keep in step by reading zeros, which make nothing but nulls."""
        starts = np.where(is_present, self._cursors, self._block.padding_start)
        return Lanes(self._block, starts, self._ends)

    def follow(self, is_present: Mask, only: Lanes) -> None:
        self._move_to(np.where(is_present, only._cursors, self._cursors))
        self.declined |= only.declined & is_present
