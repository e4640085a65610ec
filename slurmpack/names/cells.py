"""Splits a listing's lines into cells, as sacctmgr printed them or a spreadsheet saved them.

The methods raise ValueError for a line that doesn't fit.
"""

from __future__ import annotations

import csv
import re
from typing import NamedTuple

from slurmpack.sources.unwrap.text import decoded

DELIMITERS = "|\t;,"
_RULE = re.compile(r" *-+(?: -+)*\s*")


class Delimited(NamedTuple):
    delimiter: str
    has_quotes: bool

    def cells(self, line: str) -> list[str]:
        if self.has_quotes and line.count('"') % 2:
            raise ValueError("a quoted cell doesn't end on its line")
        rows = csv.reader(
            [line],
            delimiter=self.delimiter,
            quoting=csv.QUOTE_MINIMAL if self.has_quotes else csv.QUOTE_NONE,
            skipinitialspace=True,
        )
        try:
            return [cell.strip() for cell in next(rows)]
        except csv.Error as error:
            raise ValueError(str(error)) from None


class Aligned(NamedTuple):
    widths: list[int]

    def cells(self, line: str) -> list[str]:
        """sacctmgr counts widths in bytes, and lets a long number push the rest of a row along."""
        rest, cells = as_bytes(line), []
        for width in self.widths:
            end = width
            while rest[end : end + 1].isdigit() and rest[: end + 1].isdigit():
                end += 1
            if rest[end : end + 1].strip():
                raise ValueError("the cells are not under their headings")
            cells.append(decoded(rest[:end].strip()))
            rest = rest[end + 1 :]
        return [*cells, decoded(rest)] if rest.strip() else cells


def form_of(header: str, following: str) -> Delimited | Aligned:
    """Without `-P` or `-p`, the line after the header is a row of dashes."""
    delimiter = next((each for each in DELIMITERS if each in header.strip()), None)
    if not delimiter and _RULE.fullmatch(following):
        return Aligned(list(map(len, following.split())))
    # sacctmgr quotes nothing, so a description in its output may start with a quote.
    return Delimited(delimiter or "|", has_quotes=delimiter != "|" or '"' in header)


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
