"""Finds an archive's cells. Each starts with its length, so each leads to the next.

Following that chain one cell at a time would be slow. Instead a *walker* starts every 2 KB or so,
at a guess of where a cell begins, and all walkers step from cell to cell together. The first
starts at a true cell. If a walker lands exactly on the next one's start, that guess was right too.
"""

from __future__ import annotations

import numpy as np

from slurmpack.columnar import arrays
from slurmpack.columnar.arrays import Numbers
from slurmpack.columnar.lockstep.blocks import Block

LENGTH = 4
"""The bytes before a cell's text."""

_SPACING = 2003
"""Bytes between walkers. With a power of two they would all compete for a few cache lines."""
_WINDOW, _LOOKS = 64, 6
_STEPS, _MOST_ROUNDS = 16, 256
_LENGTHS = _STEPS * LENGTH
_ROUND = f"V{2 * _STEPS}"


def cell_sizes(block: Block) -> Numbers:
    """The cells' sizes, up to the first wrong guess. The last cell may run past the block.

    Only the lower two bytes of each length are read; `Cells.finish` checks the others.
    """
    for _ in block.fill():
        pass
    starts = _likely_starts(block)
    limits = np.append(starts[1:], block.size)
    rounds, stops = _walk(block, starts, limits)
    counts = np.bincount(np.concatenate([walkers for walkers, _ in rounds]))
    firsts = arrays.offsets_of(counts)
    by_walker = np.empty(firsts[-1], _ROUND)
    for number, (walkers, sizes) in enumerate(rounds):
        by_walker[firsts[walkers] + number] = sizes.T.copy().view(_ROUND).ravel()
    sizes = by_walker.view(np.uint16).reshape(-1, _STEPS)
    # Walkers take _STEPS steps a round, so each overshoots. Drop the steps past its limit.
    lasts = firsts[1:] - 1
    to_stop = (sizes[lasts, ::-1].astype(np.intp) + LENGTH).cumsum(axis=1)[:, ::-1]
    excess = (stops - limits)[:, None]
    is_own = np.ones(sizes.shape, bool)
    is_own[lasts] = to_stop > excess
    is_astray = (stops != limits) & ~(to_stop == excess).any(axis=1)
    proved = firsts[min(arrays.count_before(is_astray) + 1, len(starts))]
    own: Numbers = sizes[:proved].ravel()[is_own[:proved].ravel()]
    return own


def _likely_starts(block: Block) -> Numbers:
    """The block's start, and after every _SPACING bytes what looks like a cell of short text."""
    places, found = np.arange(_SPACING, block.size - _SPACING, _SPACING), [np.zeros(1, np.intp)]
    for _ in range(_LOOKS):
        is_zero = np.append(block.at(f"V{_WINDOW}", places).view(np.uint8) == 0, [False] * 3)
        is_length = is_zero[:-3] & is_zero[1:-2] & (is_zero[2:-1] > is_zero[3:])
        is_length = is_length.reshape(-1, _WINDOW)
        is_length[:, -LENGTH] = True
        places += is_length.argmax(axis=1)
        sizes = block.at(">u4", places)
        # A length over 255, read one byte early, looks short. A true cell has another after it.
        after = block.at(">u4", places + (sizes & 0xFF) + LENGTH - 1)
        is_cell = (sizes - 1 < 0xFF) & (after <= 0xFF)
        found.append(places[is_cell])
        places = places[~is_cell] + 1
        if not len(places):
            break
    return np.sort(np.concatenate(found))


def _walk(
    block: Block, starts: Numbers, limits: Numbers
) -> tuple[list[tuple[Numbers, Numbers]], Numbers]:
    """For each round, the walkers still going and the sizes they read; and where each stopped."""
    walkers, stops = np.arange(len(starts)), starts.copy()
    rounds: list[tuple[Numbers, Numbers]] = []
    # Each step's view starts LENGTH bytes later, which saves adding LENGTH to every cursor.
    views = [(block.bytes[at + 2 :], block.bytes[at + 3 :]) for at in range(0, _LENGTHS, LENGTH)]
    while len(walkers) and len(rounds) < _MOST_ROUNDS:
        cursors, sizes = stops.take(walkers), np.empty((_STEPS, len(walkers)), np.uint16)
        for step, (high_bytes, low_bytes) in zip(sizes, views, strict=True):
            step[:] = low_bytes.take(cursors, mode="clip")
            if np.count_nonzero(high := high_bytes.take(cursors, mode="clip")):
                step += high.astype(np.uint16) << 8
            cursors += step
        cursors += _LENGTHS
        stops[walkers] = cursors
        rounds.append((walkers, sizes))
        walkers = walkers[cursors < limits.take(walkers)]
    return rounds, stops
