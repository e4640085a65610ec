"""slurmdbd's archive files: a header, then the rows of one table with nothing between them.

A faster decoder can take the rows itself: `open_archive` leaves the input at the first row,
and `rows.Rows` carries on from any row's start.
"""

from __future__ import annotations

from collections.abc import Generator, Iterator

from slurmpack.errors import DecodeError, UnreadableInputError
from slurmpack.protocol.archive import Header
from slurmpack.sources.archive.header import is_header, read_header
from slurmpack.sources.record import Event, Note, Options, Problem
from slurmpack.sources.stream import Input
from slurmpack.wire.releases import Release

_SQL_STARTS = (b"insert into ", b"delete from ", b"drop table ", b"truncate table ")


def recognises(source: Input) -> bool:
    return is_header(source) or _is_sql(source)


def _is_sql(source: Input) -> bool:
    return source.peek(max(map(len, _SQL_STARTS))).startswith(_SQL_STARTS)


def open_archive(source: Input, named: Release | None) -> Generator[Problem, None, Header | None]:
    """Yields what there is to say of the header, and returns it unless no row can be read."""
    if _is_sql(source):
        yield UnreadableInputError(
            f"{source.name}: an old SQL-text archive, which slurmpack does not read; "
            "`sacctmgr archive load` does"
        )
        return None
    try:
        header, remark = read_header(source, named)
    except (DecodeError, UnreadableInputError) as error:
        yield error
        return None
    if remark:
        yield Note(remark, source.name)
    return header


class Reader:
    def __init__(self, options: Options) -> None:
        self._release = options.release

    def read(self, source: Input) -> Iterator[Event]:
        from slurmpack.sources.archive.rows import Rows

        # Rows stops short of the end only where another archive was joined on.
        while header := (yield from open_archive(source, self._release)):
            yield from Rows(source, header)
            if not is_header(source):
                return

    def finish(self) -> Iterator[Event]:
        return iter(())
