"""A few megabytes of input, and ways to read many places in them at once."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from slurmpack.sources.stream import Input
from slurmpack.tables import arrays
from slurmpack.tables.arrays import Numbers

SMALLEST, LARGEST = 1 << 16, 1 << 24
PADDING = 1 << 16
"""Zeros after the input's bytes, so that no layout's fixed fields can run off the buffer."""
ZEROS = LARGEST
"""Where they start."""
CACHED = 1 << 20
"""How many bytes are worked on at a time, to stay in the processor's cache."""
_WORD = 8
_HUGE_PAGE = 1 << 21
_RESERVED_AT_ONCE = 16 * _HUGE_PAGE


class Block:
    """The next bytes of an input. It grows while they are sound, and shrinks after damage."""

    def __init__(self, source: Input) -> None:
        self._source = source
        self.bytes = np.empty(LARGEST + PADDING, np.uint8)
        self.bytes[LARGEST:] = 0
        self._memory = self.bytes.data
        self._wanted = LARGEST
        self._reserve: Numbers = np.empty(0, np.uint8)
        self.size = 0

    @property
    def offset(self) -> int:
        return self._source.position - self.size

    def fill(self) -> Iterator[tuple[int, int]]:
        """Yields the bounds of each piece while it is still in the cache, to look through it.

        Pieces are whole words. The bytes after one are there too, for a value that starts in it.
        """
        first = 0
        while self.size < self._wanted and (
            size := self._source.read_into(self._memory[self.size : self._wanted][:CACHED])
        ):
            self.size += size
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
        kind, plain = _dtypes(dtype)
        # NumPy copies plain bytes much faster than it does a structured value.
        everywhere = np.ndarray((len(self.bytes) - kind.itemsize + 1,), plain, self.bytes, 0, (1,))
        return everywhere[positions].view(kind)

    def joined(self, starts: Numbers, sizes: Numbers) -> Numbers:
        """The bytes of these ascending spans, end to end."""
        longest = int(sizes.max(initial=0))
        if not longest:
            return np.empty(0, np.uint8)
        shortest = sizes.min()
        if not shortest:
            filled = (sizes != 0).nonzero()[0]
            starts, sizes = starts.take(filled), sizes.take(filled)
            shortest = sizes.min()
        if longest == 1:
            return self.bytes.take(starts)
        if shortest == longest:
            return self.at(f"V{longest}", starts).view(np.uint8)
        return arrays.bytes_of(arrays.spans(self.bytes, starts, starts + sizes))[0]

    def room_for(self, count: int, dtype: np.dtype[Any]) -> Numbers:
        """For what is decoded. Fresh memory costs a sixth as much in whole huge pages."""
        size = count * dtype.itemsize
        if size < _HUGE_PAGE // 2:
            return np.empty(count, dtype)
        if size > len(self._reserve):
            fresh = np.empty(max(size, _RESERVED_AT_ONCE) + _HUGE_PAGE, np.uint8)
            self._reserve = fresh[-fresh.ctypes.data % _HUGE_PAGE :]
        room, self._reserve = self._reserve[:size], self._reserve[size + -size % 64 :]
        return room.view(dtype)


@lru_cache(maxsize=512)
def _dtypes(name: str) -> tuple[np.dtype[Any], np.dtype[Any]]:
    kind = np.dtype(name)
    return kind, np.dtype(f"V{kind.itemsize}")
