"""One input as a stream of bytes that can be looked into before it is read."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from slurmpack import limits
from slurmpack.errors import DecodeError

CHUNK = 1 << 18
_ALWAYS_ALLOWED_EXPANSION = 1 << 28


class Input:
    """A stream of bytes. An error in the layer beneath ends the stream, and is kept in `fault`."""

    def __init__(
        self,
        name: str,
        chunks: Iterable[bytes],
        *,
        parent: Input | None = None,
        named: bool = True,
        size: int | None = None,
        fetch_into: Callable[[memoryview], int] | None = None,
    ) -> None:
        """`fetch_into` reads the same bytes as `chunks`, without a copy."""
        self.name = name
        self.named = named
        """Whether the user asked for it, rather than for a folder or tarball around it."""
        self.size = size
        """Its length, if it is a file as it lies on disk."""
        self._parent = parent
        self.outermost: Input = parent.outermost if parent else self
        self.depth: int = parent.depth + 1 if parent else 0
        self.fault: DecodeError | None = None
        self.position = 0
        self._chunks, self._fetch_into = iter(chunks), fetch_into
        self._buffer, self._start = b"", 0
        self._fetched = self._unpacked = 0

    def peek(self, size: int) -> bytes:
        """The next `size` bytes, left unread. Fewer only at the end."""
        if len(self._buffer) - self._start < size:
            parts = [self._buffer[self._start :]]
            held = len(parts[0])
            while held < size and (chunk := self._next_chunk()):
                parts.append(chunk)
                held += len(chunk)
            self._buffer, self._start = b"".join([part for part in parts if part]), 0
        return self._buffer[self._start : self._start + size]

    def read(self, size: int) -> bytes:
        """The next `size` bytes. Fewer only at the end."""
        data = self.peek(size)
        self._start += len(data)
        self.position += len(data)
        return data

    def read_some(self, most: int = CHUNK) -> bytes:
        """What has arrived, waiting for one byte at most. Empty only at the end."""
        self.peek(1)
        return self.read(min(most, len(self._buffer) - self._start))

    def read_into(self, memory: memoryview) -> int:
        """As `read_some`. Returns how many bytes."""
        if not self._fetch_into or self.fault or self._start < len(self._buffer):
            data = self.read_some(len(memory))
            memory[: len(data)] = data
            return len(data)
        try:
            size = self._fetch_into(memory)
        except OSError as error:
            self._fail_to_read(error)
            return 0
        self._fetched += size
        self.position += size
        return size

    def unread(self, data: bytes) -> None:
        self._buffer, self._start = data + self._buffer[self._start :], 0
        self.position -= len(data)

    def any_fault(self) -> DecodeError | None:
        """Its own fault, or that of a layer beneath."""
        return self.fault or (self._parent.any_fault() if self._parent else None)

    def _next_chunk(self) -> bytes:
        try:
            chunk = b"" if self.fault else next(filter(None, self._chunks), b"")
            self._fetched += len(chunk)
            if self.depth:
                self.outermost._check_expansion(len(chunk))
        except DecodeError as error:
            self.fail(error, self._fetched)
        except OSError as error:
            self._fail_to_read(error)
        else:
            return chunk
        return b""

    def _check_expansion(self, size: int) -> None:
        self._unpacked += size
        if self._unpacked > _ALWAYS_ALLOWED_EXPANSION:
            limits.EXPANSION.check(self._unpacked // max(1, self._fetched))

    def _fail_to_read(self, error: OSError) -> None:
        self.fail(DecodeError(f"can't be read further: {error.strerror}"), self._fetched)

    def fail(self, error: DecodeError, offset: int) -> None:
        error.source = self.name
        error.offset = offset if error.offset is None else error.offset
        self.fault = error
