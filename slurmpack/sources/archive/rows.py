"""An archive's rows, and the way back to them after damage."""

from __future__ import annotations

import re
from collections.abc import Iterator
from operator import attrgetter
from typing import Any

from slurmpack import limits
from slurmpack.errors import DecodeError, TruncatedError
from slurmpack.messages.archive._columns import NOT_A_NUMBER
from slurmpack.messages.catalog import codec_for
from slurmpack.protocol.archive import Header
from slurmpack.sources.archive.header import is_header
from slurmpack.sources.record import Event, Note, Record
from slurmpack.sources.stream import CHUNK, Input
from slurmpack.wire import nodes
from slurmpack.wire.codec import Codec
from slurmpack.wire.decoder import DECODER_FAILURES, decoder_for

_ZEROS = bytes(20)
_ZERO_RUN = re.compile(rb"\0\0+")
_LONGEST_SOUGHT_ROW = 1 << 20
_NULLABLE = ("kill_requid", "het_job_id", "het_job_offset")


def numeric_columns(codec: Codec[Any]) -> list[str]:
    return [field.name for field in codec.layout.fields if isinstance(field.node, nodes.Converted)]


def _possible_starts(data: bytes) -> Iterator[int]:
    """Within the first CHUNK bytes. A row starts with the two zeros of a short column's length."""
    for run in _ZERO_RUN.finditer(data, 0, CHUNK + 4):
        first, end = run.span()
        # No row starts in the middle of a long run, which may be megabytes that a crash left.
        for start in (
            *range(first, min(first + 4, end - 1)),
            *range(max(first + 4, end - 3), end - 1),
        ):
            # The first column is NULL, or its first NUL is its last byte.
            size, text = int.from_bytes(data[start : start + 4], "big"), start + 4
            if start < CHUNK and (not size or data.find(0, text, text + size) == text + size - 1):
                yield start


class Rows:
    """The events from the input's position, which is a row's start, to the archive's end.

    `rows_read` is how many rows the caller has taken before that position.
    """

    def __init__(self, source: Input, header: Header, rows_read: int = 0) -> None:
        self._source, self._header, self._count = source, header, rows_read
        self._codec = codec_for(header.table, header.release)
        self._decode = decoder_for(self._codec.layout)
        self._numeric = numeric_columns(self._codec)
        self._textual = [f.name for f in self._codec.layout.fields if f.name not in self._numeric]
        self._texts_of = attrgetter(*self._textual) if self._textual else lambda _: ()
        self._file = header.file
        self._is_loss_told = False

    def __iter__(self) -> Iterator[Event]:
        source = self._source
        while source.peek(1):
            if is_header(source):
                yield self._error("another archive starts here: were two files joined?")
                break
            start = source.position
            yield from self._sound_rows(source.peek(CHUNK))
            if source.position == start:
                yield from self._difficult_row()
        if not self._is_loss_told and self._count != self._header.row_count:
            kind = TruncatedError if self._count < self._header.row_count else DecodeError
            yield self._error(self._tally(), kind)
        elif not self._header.row_count:
            yield Note("the archive has no rows", source.name)

    def _sound_rows(self, data: bytes) -> Iterator[Record]:
        header, name, base, start = self._header, self._source.name, self._source.position, 0
        while found := self._row_at(data, start):
            row, end = found
            self._count += 1
            yield Record(
                type=header.table,
                channel="archive",
                release=header.release,
                source=name,
                offset=base + start,
                body=row,
                raw=data[start:end],
                file=self._file,
            )
            start = end
        self._source.read(start)

    def _row_at(self, data: bytes, start: int) -> tuple[Any, int] | None:
        try:
            row, end = self._decode(data, start)
        except DECODER_FAILURES:
            return None
        # Zeros, as a crash leaves them, would pass for NULL in every column.
        is_zeroed = getattr(row, self._numeric[-1]) is None and (
            data.startswith(_ZEROS, end - 4) or not data[start:end].strip(b"\0")
        )
        # SQL's text holds no NUL, so a column with one has run on into its neighbours.
        has_overrun = "\0" in "".join(filter(None, self._texts_of(row)))
        return None if is_zeroed or has_overrun else (row, end)

    def _difficult_row(self) -> Iterator[Event]:
        """Read a row that is very long, cut off or damaged."""
        source, start = self._source, self._source.position
        size = self._stated_size()
        is_allowed = size <= limits.MESSAGE_BYTES.value
        data = source.peek(size + len(_ZEROS) if is_allowed else CHUNK)
        yield from self._sound_rows(data)
        if source.position > start:
            return
        error = self._fault_in(data, size)
        if not is_allowed and isinstance(error, TruncatedError):
            field, error = error.field, limits.MESSAGE_BYTES.refusal(size)
            error.field = field
        error.source, error.record_offset = source.name, start
        error.offset = start + (error.offset or 0)
        error.type, error.release = self._header.table, self._header.release
        self._skip_damage(size if error.raw else None)
        if source.peek(1):
            error.reason += f"; skipped {source.position - start} bytes, to the next row"
        else:
            error.reason += f"; skipped {source.position - start} bytes, to the end"
            if self._count < self._header.row_count:
                error.reason += f"; {self._tally()}"
                self._is_loss_told = True
        yield error

    def _stated_size(self) -> int:
        """By its columns' lengths, as far as they are there and within the limit."""
        size, limit = 0, limits.MESSAGE_BYTES.value
        for _ in self._codec.layout.fields:
            head = self._source.peek(size + 4)
            if len(head) < size + 4 or (size and head[size - 1]):
                return size + 4
            size += 4 + int.from_bytes(head[size:], "big")
            if size > limit:
                break
        return size

    def _fault_in(self, data: bytes, size: int) -> DecodeError:
        try:
            row, _ = self._codec.decode_from(data, 0)
        except DecodeError as error:
            if error.reason == NOT_A_NUMBER:
                error.raw = data[:size]
            return error
        if overrun := next((n for n in self._textual if "\0" in (getattr(row, n) or "")), None):
            return DecodeError("has a NUL inside, so its length may be wrong", field=overrun)
        return DecodeError("zeros in place of a row")

    def _skip_damage(self, size: int | None) -> None:
        """Go to the next row that is beyond doubt. `size` is the damaged row's, if it has one."""
        source = self._source
        if size and self._surely_starts_row(source.peek(size + CHUNK), size, size + CHUNK):
            source.read(size)
            return
        # Where all columns are numbers, a run of them from the middle of a row passes for a row.
        is_findable = bool(self._textual)
        # Anything nearer would be the damaged row itself, with its first columns misread.
        source.read(nodes.smallest_size(self._codec.layout))
        window = CHUNK + _LONGEST_SOUGHT_ROW
        while data := source.peek(window):
            for start in _possible_starts(data) if is_findable else ():
                if self._surely_starts_row(data, start, window):
                    source.read(start)
                    return
            source.read(CHUNK)

    def _surely_starts_row(self, data: bytes, start: int, asked: int) -> bool:
        """A well-filled row, before another row or the end. `asked` is how much was peeked."""
        if not (found := self._row_at(data, start)):
            return False
        row, end = found
        if any(getattr(row, name) is None for name in self._numeric if name not in _NULLABLE):
            return False
        is_last = end == len(data) < asked
        return is_last or self._row_at(data, end) is not None

    def _tally(self) -> str:
        announced, missing = self._header.row_count, self._header.row_count - self._count
        if missing < 0:
            return f"the header announces {announced} rows, but the file has {self._count}"
        return (
            f"{missing} of the {announced} announced rows {'is' if missing == 1 else 'are'} missing"
        )

    def _error(self, reason: str, kind: type[DecodeError] = DecodeError) -> DecodeError:
        table, release = self._header.table, self._header.release
        return kind(
            reason,
            source=self._source.name,
            offset=self._source.position,
            type=table,
            release=release,
        )
