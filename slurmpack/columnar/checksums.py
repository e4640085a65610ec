"""Checksums over every byte of a Parquet file, which can be verified a part at a time.

Parquet's own cover only the contents of pages, and DuckDB doesn't verify those. Ours lie between
the data and the footer, where other readers don't look: a CRC-32 for each block of the data, one
for the footer, the data's length, and `_MAGIC`. All are little-endian.
"""

from __future__ import annotations

import os
import struct
import zlib
from collections.abc import Iterable
from typing import IO

from slurmpack.errors import UnreadableInputError

_BLOCK = 1 << 16
_MAGIC = b"slurmpack crc32\n"
_TRAILER = struct.Struct(f"<Q{len(_MAGIC)}s")
_FOOTER_END = struct.Struct("<I4s")


def add_checksums(path: str) -> None:
    with open(path, "r+b") as file:
        length = _start_of_footer(file)
        sums = [_crc_of_block(file, number, length) for number in range(_blocks_in(length))]
        file.seek(length)
        footer = file.read()
        file.seek(length)
        file.write(struct.pack(f"<{len(sums) + 1}I", *sums, zlib.crc32(footer)))
        file.write(_TRAILER.pack(length, _MAGIC) + footer)


class Checksums:
    """One Parquet file's checksums. The footer is verified at once; a file with none passes."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._unverified: dict[int, int] = {}
        with open(path, "rb") as file:
            if (start := _start_of_footer(file)) < _TRAILER.size:
                raise self._damage("it is not a whole Parquet file")
            file.seek(start - _TRAILER.size)
            self._length, magic = _TRAILER.unpack(file.read(_TRAILER.size))
            if magic != _MAGIC:
                return
            footer, count = file.read(), _blocks_in(self._length) + 1
            if self._length + 4 * count + _TRAILER.size != start:
                raise self._damage("its checksums are damaged")
            file.seek(self._length)
            *sums, of_footer = struct.unpack(f"<{count}I", file.read(4 * count))
        if zlib.crc32(footer) != of_footer:
            raise self._damage(f"offset {start}: the footer doesn't match its checksum")
        self._unverified = dict(enumerate(sums))

    def verify(self, spans: Iterable[tuple[int, int]]) -> None:
        """Each span is an offset and a size. Raises UnreadableInputError."""
        with open(self._path, "rb", buffering=0) as file:
            for offset, size in spans:
                for number in range(offset // _BLOCK, _blocks_in(offset + size)):
                    if (expected := self._unverified.get(number)) is None:
                        continue
                    if _crc_of_block(file, number, self._length) != expected:
                        where = f"offset {number * _BLOCK}"
                        raise self._damage(f"{where}: the data doesn't match its checksum")
                    del self._unverified[number]

    def _damage(self, reason: str) -> UnreadableInputError:
        return UnreadableInputError(f"{self._path}: {reason}; export it again")


def _blocks_in(length: int) -> int:
    return -(-length // _BLOCK)


def _start_of_footer(file: IO[bytes]) -> int:
    """Negative if the file has no footer."""
    if (end := file.seek(0, os.SEEK_END) - _FOOTER_END.size) < 0:
        return end
    file.seek(end)
    size, magic = _FOOTER_END.unpack(file.read())
    return end - int(size) if magic == b"PAR1" else -1


def _crc_of_block(file: IO[bytes], number: int, length: int) -> int:
    start = file.seek(number * _BLOCK)
    return zlib.crc32(file.read(min(_BLOCK, length - start)))
