"""An archive's rows as a grid of texts, once the size of each is known."""

from __future__ import annotations

from bisect import bisect_left

import numpy as np

from slurmpack.tables import arrays
from slurmpack.tables.blocks import Block
from slurmpack.tables.cell_sizes import LENGTH, cell_sizes
from slurmpack.tables.lanes import Lanes, Strings


class Cells(Lanes):
    """The whole rows of `width` cells at the start of a block."""

    def __init__(self, block: Block, width: int) -> None:
        sizes = cell_sizes(block)
        self._sizes = sizes[: len(sizes) - len(sizes) % width].reshape(-1, width)
        columns = self._sizes.T.copy()
        ends = (columns.sum(axis=0, dtype=np.uint32) + np.intp(LENGTH * width)).cumsum(
            dtype=np.intp
        )
        count = ends.searchsorted(block.size, "right")
        self.bounds = np.append(0, ends[:count])
        """Where each row starts, and the last one ends."""
        self._columns = iter(columns[:, :count])
        super().__init__(block, self.bounds[:-1], self.bounds[1:])

    def texts(self) -> Strings | None:
        sizes = next(self._columns)
        starts = self._cursors + LENGTH
        self._cursors = starts + sizes
        if not np.count_nonzero(sizes):
            return None
        valid = sizes != 0
        sizes = sizes - valid
        data = self._block.joined(starts, sizes)
        # SQL's text holds no NUL, so a cell with one has run on into its neighbours.
        if np.count_nonzero(data) < len(data):
            self.declined[sizes.cumsum().searchsorted(data.argmin(), "right") :] = True
        return Strings(data, sizes, valid)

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
