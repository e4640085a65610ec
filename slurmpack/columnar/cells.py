"""An archive's rows as a grid of texts, once the size of each is known."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator

import numpy as np

from slurmpack.columnar import arrays
from slurmpack.columnar.arrays import Numbers
from slurmpack.columnar.blocks import Block
from slurmpack.columnar.cell_sizes import LENGTH, cell_sizes
from slurmpack.columnar.lanes import Lanes, Strings
from slurmpack.columnar.places import joined
from slurmpack.columnar.strips import strips_of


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
        if self._lacks_zeros(sound):
            self.declined[bisect_left(range(sound), True, key=self._lacks_zeros) - 1 :] = True

    def _lacks_zeros(self, rows: int) -> bool:
        """Whether in the first rows a text has no NUL, or a length has more than two bytes.

        Their texts hold no zeros, so one count checks all the bytes that were never looked at.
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
            yield Strings(*joined(data, starts, column - (1 if valid is None else valid)), valid)
            starts += column
