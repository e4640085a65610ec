"""A few megabytes of input, and room for what is decoded from them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from slurmpack.columnar.arrays import Numbers
from slurmpack.columnar.lockstep.gathering import values_at
from slurmpack.sources.stream import Input

SMALLEST, LARGEST = 1 << 16, 1 << 24
PADDING = 1 << 16
"""Zeros after the input's bytes, so that no layout's fixed fields can run off the buffer."""
CACHED = 1 << 20
"""How many bytes are worked on at a time, to stay in the processor's cache."""
_WORD = 8
_HUGE_PAGE = 1 << 21
_RESERVED_AT_ONCE = 16 * _HUGE_PAGE


class Block:
    """The next bytes of an input. After damage it takes few at first, in case more follows."""

    def __init__(self, source: Input) -> None:
        self._source = source
        self.bytes = np.empty(LARGEST + PADDING, np.uint8)
        self.padding_start = LARGEST
        self.bytes[LARGEST:] = 0
        self._memory = self.bytes.data
        self._wanted = LARGEST
        self._reserve: Numbers = np.empty(0, np.uint8)
        self.size = 0

    @property
    def offset(self) -> int:
        return self._source.position - self.size

    def fill(self) -> Iterator[tuple[int, int]]:
        """Reads more input, and yields each piece's bounds while it is still in the CPU's cache.

        A piece's length divides by 8. At least 8 more bytes follow it, so a value that starts
        inside it can be read whole.
        """
        first = 0
        while self.size < self._wanted and (
            size := self._source.read_into(self._memory[self.size : self._wanted][:CACHED])
        ):
            self.size += size
            if self.size - first > CACHED // 2:
                end = self.size - self.size % _WORD - _WORD
                yield first, end
                first = end
        self.bytes[self.size : self.size + 2 * _WORD] = 0
        yield first, self.size + -self.size % _WORD

    def drop(self, size: int) -> None:
        """Forgets the first `size` bytes, which have been decoded."""
        self._memory[: self.size - size] = self._memory[size : self.size]
        self.size -= size
        self._wanted = min(LARGEST, max(SMALLEST, 4 * size))

    def give_back(self) -> None:
        """Returns the bytes to the input, for the ordinary decoder."""
        self._source.unread(bytes(self._memory[: self.size]))
        self.size, self._wanted = 0, SMALLEST

    def at(self, dtype: str, positions: Numbers) -> Numbers:
        return values_at(self.bytes, dtype, positions)

    def room_for(self, count: int, dtype: np.dtype[Any]) -> Numbers:
        """`np.empty`, but aligned to huge pages, which the kernel supplies six times as fast."""
        size = count * dtype.itemsize
        if size < _HUGE_PAGE // 2:
            return np.empty(count, dtype)
        if size > len(self._reserve):
            fresh = np.empty(max(size, _RESERVED_AT_ONCE) + _HUGE_PAGE, np.uint8)
            self._reserve = fresh[-fresh.ctypes.data % _HUGE_PAGE :]
        room, self._reserve = self._reserve[:size], self._reserve[size + -size % 64 :]
        return room.view(dtype)
