"""Finds an archive's cells. Each says how long it is, so each leads to the next.

Thousands of walkers follow that chain at once, each from what looks like a cell up to the next
walker's start. One that arrives there exactly has proved that start right.
"""

from __future__ import annotations

import numpy as np

from slurmpack.columnar import arrays
from slurmpack.columnar.arrays import Numbers
from slurmpack.columnar.blocks import Block

LENGTH = 4
"""The bytes before a cell's text."""

_SPACING = 2003
"""Bytes for each walker. With a power of two they would all share a few cache lines."""
_WINDOW, _LOOKS = 64, 6
_STEPS, _MOST_ROUNDS = 16, 256
_LENGTHS = _STEPS * LENGTH
_ROUND = f"V{2 * _STEPS}"


def cell_sizes(block: Block) -> Numbers:
    """The last two bytes of each length, as far as the chain is proved. The last may not fit."""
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
    # A walker's last round goes on past its limit.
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
    """The block's start, and a short text after each of many places, where there is one."""
    places, found = np.arange(_SPACING, block.size - _SPACING, _SPACING), [np.zeros(1, np.intp)]
    for _ in range(_LOOKS):
        is_zero = np.append(block.at(f"V{_WINDOW}", places).view(np.uint8) == 0, [False] * 3)
        is_length = is_zero[:-3] & is_zero[1:-2] & (is_zero[2:-1] > is_zero[3:])
        is_length = is_length.reshape(-1, _WINDOW)
        is_length[:, -LENGTH] = True
        places += is_length.argmax(axis=1)
        sizes = block.at(">u4", places)
        # With the NUL before it, a length of two bytes looks like one of one byte.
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
    """Who walked in each round, with the size of each step; and where they all stopped."""
    walkers, stops = np.arange(len(starts)), starts.copy()
    rounds: list[tuple[Numbers, Numbers]] = []
    # Seen from further on at each step, the cursors need not count the lengths themselves.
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
