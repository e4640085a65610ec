"""Standard output and error, made safe against being closed, full or left by their reader.

Standard error carries only remarks, so its failure stops nothing. Standard output carries the
data, so its failure is an error, unless the reader simply had enough, as `head` does.
"""

from __future__ import annotations

import errno
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, TextIO

_INPUT, _OUTPUT, _ERROR = 0, 1, 2
_BUFFER_BYTES = 1 << 16


class DataStream(io.FileIO):
    """Standard output's file. It keeps its failure, which callers may have caught or wrapped."""

    failure: OSError | None = None
    outlasts_reader = False
    """Whether to go on, writing nothing, once the reader has left."""
    is_finished = False

    @property
    def has_lost_reader(self) -> bool:
        return isinstance(self.failure, BrokenPipeError)

    def write(self, data: Any) -> int:
        if not self.failure:
            try:
                return self._write_some(data)
            except OSError as error:
                if error.errno == errno.EBADF:
                    error.strerror = "is closed, or not open for writing"
                error.filename = "standard output"
                self.failure = error
        if self.is_finished or (self.outlasts_reader and self.has_lost_reader):
            return len(data)
        raise self.failure

    def _write_some(self, data: Any) -> int:
        # None means a full pipe that another program made non-blocking.
        while (written := super().write(data)) is None:
            import select

            select.select([], [self], [])
        return written


class _RemarkStream(io.FileIO):
    """Standard error's file. What can't be written is dropped."""

    def write(self, data: Any) -> int:
        with suppress(OSError):
            return super().write(data) or len(data)
        return len(data)


@contextmanager
def guarded_streams() -> Iterator[DataStream | None]:
    """Gives None if the calling program has put a stream of its own in `sys.stdout`."""
    _occupy_closed_descriptors()
    if sys.stderr is sys.__stderr__:
        sys.stderr = _as_text(_RemarkStream(_ERROR, "w", closefd=False), sys.stderr, by_line=True)
    original = sys.stdout
    if original is not sys.__stdout__:
        if isinstance(original, io.TextIOWrapper):
            original.reconfigure(errors="backslashreplace")
        yield None
        return
    data = DataStream(_OUTPUT, "w", closefd=False)
    sys.stdout = _as_text(data, original, by_line=data.isatty())
    try:
        yield data
    finally:
        data.is_finished = True
        sys.stdout.flush()
        sys.stdout = original


def _occupy_closed_descriptors() -> None:
    """Or the next file opened would take the number, and receive what is printed."""
    for descriptor in (_INPUT, _OUTPUT, _ERROR):
        try:
            os.fstat(descriptor)
        except OSError:
            # `open` takes the lowest free descriptor. Being read-only, that still refuses writes.
            os.open(os.devnull, os.O_RDONLY)


def _as_text(file: io.FileIO, replaced: TextIO | None, *, by_line: bool) -> TextIO:
    """Buffered even under PYTHONUNBUFFERED, where each record would cost a system call."""
    if replaced:
        with suppress(OSError):
            replaced.flush()
    buffer = io.BufferedWriter(file, _BUFFER_BYTES)
    encoding = replaced.encoding if replaced else "utf-8"
    return io.TextIOWrapper(buffer, encoding, "backslashreplace", line_buffering=by_line)
