"""Copies neighbouring columns of an archive side by side, so that each is read from the cache.

In the block, a column's cells lie a whole row apart, so reading each would miss the cache.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from slurmpack.columnar.arrays import Numbers
from slurmpack.columnar.lockstep.blocks import Block
from slurmpack.columnar.lockstep.cell_sizes import LENGTH

_WIDEST = 128
_MOST_GROWTH = 4
"""A strip is as wide as its widest row. If that takes over 4 times the block, make no strips."""
_ROWS_AT_ONCE = 4096


class Strip(NamedTuple):
    data: Numbers
    starts: Numbers
    """Where each row's first cell starts in `data`."""
    sizes: Numbers
    """The cells' sizes, with a row for each column."""


def strips_of(block: Block, bounds: Numbers, sizes: Numbers) -> list[Strip]:
    """For the rows between `bounds`. A column that shares no strip stays in the block."""
    widths = sizes.max(axis=1).astype(int) + LENGTH
    count, cursors = len(bounds) - 1, bounds[:-1]
    is_affordable = widths.clip(max=_WIDEST).sum() * count <= _MOST_GROWTH * block.size
    strips, copies = [], []
    for columns in _neighbours(widths.tolist(), _WIDEST if is_affordable else 0):
        own = sizes[columns]
        if len(own) == 1:
            strips.append(Strip(block.bytes, cursors.astype(np.int32), own))
        else:
            copy = np.empty(count, f"V{widths[columns].sum()}")
            starts = np.arange(0, copy.nbytes, copy.itemsize, dtype=np.int32)
            strips.append(Strip(copy.view(np.uint8), starts, own))
            copies.append((copy, cursors))
        cursors = cursors + (own.sum(axis=0, dtype=np.uint32) + LENGTH * len(own))
    _fill(copies, block, bounds)
    return strips


def _neighbours(widths: list[int], widest: int) -> Iterator[slice]:
    """Columns that fit in a strip together, or else one column."""
    first = 0
    for index in range(1, len(widths)):
        if sum(widths[first : index + 1]) > widest:
            yield slice(first, index)
            first = index
    yield slice(first, len(widths))


def _fill(copies: list[tuple[Numbers, Numbers]], block: Block, bounds: Numbers) -> None:
    for first in range(0, len(bounds) - 1, _ROWS_AT_ONCE):
        rows = slice(first, first + _ROWS_AT_ONCE)
        # The result is unused. Reading in order fills the cache faster than the copies would.
        block.bytes[bounds[first] : bounds[1:][rows][-1]].max()
        for copy, places in copies:
            copy[rows] = block.at(copy.dtype.str, places[rows])
