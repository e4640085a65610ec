"""An archive's rows as lanes. Every field is a cell, whose size is known beforehand."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator

import numpy as np

from slurmpack.columnar import arrays
from slurmpack.columnar.arrays import Numbers
from slurmpack.columnar.lockstep.blocks import Block
from slurmpack.columnar.lockstep.cell_sizes import LENGTH, cell_sizes
from slurmpack.columnar.lockstep.gathering import gather_spans
from slurmpack.columnar.lockstep.lanes import Lanes, Strings
from slurmpack.columnar.lockstep.strips import strips_of


class Cells(Lanes):
    """The whole rows of `width` cells at the start of a block."""

    def __init__(self, block: Block, width: int) -> None:
        sizes = cell_sizes(block)
        self._sizes = sizes[: len(sizes) - len(sizes) % width].reshape(-1, width)
        columns = self._sizes.T.copy()
        ends = (columns.sum(axis=0, dtype=np.uint32) + LENGTH * width).cumsum(dtype=np.intp)
        count = ends.searchsorted(block.size, "right")
        self.bounds = np.append(0, ends[:count])
        """Where each row starts, and the last one ends."""
        super().__init__(block, self.bounds[:-1], self.bounds[1:])
        self._columns = _columns(block, self.bounds, columns[:, :count])

    def texts(self) -> Strings | None:
        texts = next(self._columns)
        # SQL's text holds no NUL, so a cell with one has run on into its neighbours.
        if texts and not texts.data.min(initial=1):
            self.declined[texts.offsets.searchsorted(texts.data.argmin(), "right") - 1 :] = True
        return texts

    def finish(self) -> None:
        sound = arrays.count_before(self.declined)
        if self._has_stray_bytes(sound):
            self.declined[bisect_left(range(sound), True, key=self._has_stray_bytes) - 1 :] = True

    def _has_stray_bytes(self, rows: int) -> bool:
        """Whether, in the first `rows` rows, a cell lacks its NUL or a length is over 65,535.

        `cell_sizes` looked at neither the NULs nor the upper halves of the lengths, which must all
        be zero. Counting the block's non-zero bytes checks them all at once.
        """
        sizes, end = self._sizes[:rows].ravel(), self.bounds[rows]
        in_texts = end - LENGTH * len(sizes) - np.count_nonzero(sizes)
        in_lengths = np.count_nonzero(sizes.view(np.uint8))
        return bool(np.count_nonzero(self._block.bytes[:end]) != in_texts + in_lengths)


def _columns(block: Block, bounds: Numbers, sizes: Numbers) -> Iterator[Strings | None]:
    for data, starts, columns in strips_of(block, bounds, sizes):
        for column in columns:
            starts = starts + LENGTH
            if not (filled := np.count_nonzero(column)):
                yield None
                continue
            column, valid = column.astype(np.int32), None if filled == len(column) else column != 0
            yield Strings(
                *gather_spans(data, starts, column - (1 if valid is None else valid)), valid
            )
            starts += column
