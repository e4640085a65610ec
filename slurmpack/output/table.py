"""Aligned text tables."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Sequence

from slurmpack.terminal import printable

EMPTY = "-"


def table_lines(
    headings: Sequence[str], rows: Iterable[Sequence[object]], *, left: Container[str]
) -> Iterator[str]:
    """The columns named in `left` hold words; the rest hold numbers. None is a dash."""
    cells = [[EMPTY if value is None else printable(str(value)) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(headings, *cells, strict=True)]
    aligners = [str.ljust if heading in left else str.rjust for heading in headings]
    for row in ([heading.upper() for heading in headings], *cells):
        parts = zip(aligners, row, widths, strict=True)
        yield "  ".join(align(cell, width) for align, cell, width in parts).rstrip()
