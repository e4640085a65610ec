"""gzip, bzip2, xz and zstd, and text that starts with a byte-order mark.

The standard library's file classes pass over a damaged later stream in silence, and zstandard's
passes over a cut-off one, so this drives the decompressors itself.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any

from slurmpack.errors import DecodeError, TruncatedError
from slurmpack.sources.stream import CHUNK, Input
from slurmpack.sources.unwrap.text import as_utf8

# Small feeds bound what a fault in the middle takes with it.
_FEED = 1 << 13
# zstandard can't cap its output, and four bytes of its input can stand for 128 KiB.
_ZSTD_FEED = 1 << 9
_WINDOW_BYTES = 1 << 28


class _Gzip:
    """Gives zlib the interface of the other decompressors."""

    def __init__(self) -> None:
        import zlib

        self._inner = zlib.decompressobj(zlib.MAX_WBITS | 16)

    needs_input = True

    def decompress(self, data: bytes, max_length: int) -> bytes:
        return self._inner.decompress(data)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)


class _Zstd(_Gzip):
    def __init__(self) -> None:
        import zstandard

        inner: Any = zstandard.ZstdDecompressor(max_window_size=_WINDOW_BYTES).decompressobj()
        self._inner = inner


def _bzip2() -> Any:
    import bz2

    return bz2.BZ2Decompressor()


def _xz() -> Any:
    import lzma

    return lzma.LZMADecompressor(memlimit=_WINDOW_BYTES)


_FORMATS: dict[str, tuple[bytes, Callable[[], Any], int]] = {
    "gzip": (rb"\x1f\x8b\x08", _Gzip, _FEED),
    "bzip2": (rb"BZh[1-9](1AY&SY|\x17rE8P)", _bzip2, _FEED),
    "xz": (rb"\xfd7zXZ\x00", _xz, _FEED),
    "zstd": (rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", _Zstd, _ZSTD_FEED),
}


def unpacked(packed: Input) -> Iterator[bytes] | None:
    """The content, if this is one of the formats."""
    head = packed.peek(10)
    for name, (magic, new_decompressor, feed) in _FORMATS.items():
        if re.match(magic, head):
            return _decompressed(packed, name, new_decompressor, feed)
    return as_utf8(packed)


def _decompressed(
    packed: Input, name: str, new_decompressor: Callable[[], Any], feed: int
) -> Iterator[bytes]:
    while packed.peek(1):
        decompressor = new_decompressor()
        while not decompressor.eof:
            data = packed.read_some(feed) if decompressor.needs_input else b""
            if decompressor.needs_input and not data:
                raise TruncatedError(f"the {name} data is cut off")
            try:
                content = decompressor.decompress(data, CHUNK)
            except Exception as error:  # Each library has error classes of its own.
                raise DecodeError(
                    f"the {name} data is damaged near its byte {packed.position} ({error}); "
                    "values read before this point may be wrong"
                ) from None
            yield content
        packed.unread(decompressor.unused_data)
        while packed.peek(1) == b"\0":
            packed.unread(packed.read_some().lstrip(b"\0"))
