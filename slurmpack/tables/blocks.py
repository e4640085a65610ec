"""A few megabytes of input, and ways to read many places in them at once."""

from __future__ import annotations

import re
from functools import lru_cache

import numpy as np

from slurmpack.sources.stream import Input
from slurmpack.tables import arrays
from slurmpack.tables.arrays import Numbers

SMALLEST, LARGEST = 1 << 16, 1 << 23
PADDING = 1 << 16
"""Zeros after the input's bytes, so that no layout's fixed fields can run off the buffer."""
ZEROS = LARGEST
"""Where they start."""
_STEPS_BETWEEN_LOOKS = 8
_MOST_STEPS = 1024


class Block:
    """The next bytes of an input. It grows while they are sound, and shrinks after damage."""

    def __init__(self, source: Input) -> None:
        self._source = source
        self._bytes = np.zeros(LARGEST + PADDING, np.uint8)
        self._memory = self._bytes.data
        self._wanted = LARGEST
        self.size = 0

    @property
    def offset(self) -> int:
        return self._source.position - self.size

    def fill(self) -> int:
        while self.size < self._wanted and (
            chunk := self._source.read_some(self._wanted - self.size)
        ):
            self._memory[self.size : self.size + len(chunk)] = chunk
            self.size += len(chunk)
        return self.size

    def drop(self, size: int) -> None:
        self._memory[: self.size - size] = self._memory[size : self.size]
        self.size -= size
        self._wanted = min(LARGEST, max(SMALLEST, 4 * size))

    def give_back(self) -> None:
        """Returns the bytes to the input, for the ordinary decoder."""
        self._source.unread(bytes(self._memory[: self.size]))
        self.size, self._wanted = 0, SMALLEST

    def at(self, dtype: str, positions: Numbers) -> Numbers:
        """The value that starts at each position, aligned or not."""
        size = _dtype(dtype).itemsize
        count = len(self._bytes) - size + 1
        # NumPy copies plain bytes much faster than it does a structured value.
        everywhere = np.ndarray((count,), _dtype(f"V{size}"), self._bytes, strides=(1,))
        return everywhere[positions].view(_dtype(dtype))

    def joined(self, starts: Numbers, sizes: Numbers) -> Numbers:
        """The bytes of these ascending spans, end to end."""
        longest = int(sizes.max(initial=0))
        if not longest:
            return np.empty(0, np.uint8)
        shortest = sizes.min()
        if not shortest:
            filled = np.flatnonzero(sizes)
            starts, sizes = starts[filled], sizes[filled]
            shortest = sizes.min()
        if shortest == longest:
            return self.at(f"V{longest}", starts).view(np.uint8)
        spans = arrays.spans(self._bytes, starts, starts + sizes)
        return np.frombuffer(spans.buffers()[2], np.uint8, int(sizes.sum()))

    def boundaries(
        self, size_type: str, overhead: int, before_item: re.Pattern[bytes], stride: int
    ) -> Numbers:
        """Where the first whole items start, and the last one ends. Each starts with its size.

        Every `stride` bytes a start is guessed, and the sizes are followed from all guesses at
        once. A guess is right if the walk from the one before it lands on it.
        """
        search, memory = before_item.search, self._memory[: self.size]
        found = (search(memory, at, at + stride) for at in range(stride, self.size, stride))
        guesses = np.array([0, *(match.end() for match in found if match), self.size])
        positions, goals = guesses[:-1], guesses[1:]
        trail = [positions]
        while (positions < goals).any() and len(trail) < _MOST_STEPS:
            for _ in range(_STEPS_BETWEEN_LOOKS):
                positions = positions + self.at(size_type, positions)
                positions += overhead
                trail.append(np.minimum(positions, self.size + 1, out=positions))
        walks = np.array(trail, np.int32).T
        is_own = walks < goals[:, None]
        ends = walks[np.arange(len(walks)), np.minimum(is_own.sum(axis=1), len(trail) - 1)]
        missed = np.flatnonzero(ends != goals)
        last = missed[0] if len(missed) else len(walks) - 1
        starts = walks[: last + 1][is_own[: last + 1]]
        is_whole = goals[last] <= ends[last] <= self.size
        return np.append(starts, ends[last]) if is_whole else starts


_dtype = lru_cache(maxsize=512)(np.dtype)
