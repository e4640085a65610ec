"""A few megabytes of input, and ways to read many places in them at once."""

from __future__ import annotations

from collections.abc import Iterator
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
_WORD = 4
CACHED = 1 << 18
"""How many bytes are worked on at a time, to stay in the processor's cache."""


class Block:
    """The next bytes of an input. It grows while they are sound, and shrinks after damage."""

    def __init__(self, source: Input) -> None:
        self._source = source
        self.bytes = np.empty(LARGEST + PADDING, np.uint8)
        self.bytes[LARGEST:] = 0
        self._memory = self.bytes.data
        self._wanted = LARGEST
        self.size = 0

    @property
    def offset(self) -> int:
        return self._source.position - self.size

    def fill(self) -> Iterator[tuple[int, int]]:
        """Yields the bounds of each piece while it is still in the cache, to look through it.

        The bytes after a piece are there too, for a value that starts in it.
        """
        first = 0
        while self.size < self._wanted and (
            chunk := self._source.read_some(self._wanted - self.size)
        ):
            self._memory[self.size : self.size + len(chunk)] = chunk
            self.size += len(chunk)
            if self.size - first > CACHED // 2:
                yield first, (first := self.size - self.size % _WORD - _WORD)
        self.bytes[self.size : self.size + 2 * _WORD] = 0
        yield first, self.size + -self.size % _WORD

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
        # NumPy copies plain bytes much faster than it does a structured value.
        everywhere = np.ndarray((len(self.bytes) - size + 1,), f"V{size}", self.bytes, strides=(1,))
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
        spans = arrays.spans(self.bytes, starts, starts + sizes)
        return np.frombuffer(spans.buffers()[2], np.uint8, int(sizes.sum()))


_dtype = lru_cache(maxsize=512)(np.dtype)
