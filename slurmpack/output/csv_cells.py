"""CSV in which a spreadsheet takes no text for a formula."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable
from typing import IO, Any

from slurmpack.terminal import printable

# An apostrophe gets one too, so that a reader can always take the first one off.
_FORMULA_START = r"^([=+\-@\t\r'])"


def without_formulas(text: Any) -> Any:
    """A string, or an Arrow array of strings, with an apostrophe before what starts a formula."""
    if isinstance(text, str):
        return re.sub(_FORMULA_START, r"'\1", text)
    import pyarrow.compute as pc

    return pc.replace_substring_regex(text, _FORMULA_START, r"'\1")


def write_csv(rows: Iterable[Iterable[object]], file: IO[str]) -> None:
    """For standard output, which can be a terminal: control characters are escaped."""
    csv.writer(file, lineterminator="\n").writerows(
        [without_formulas(printable(cell)) if isinstance(cell, str) else cell for cell in row]
        for row in rows
    )
