"""`decode`'s own JSON Lines, as an input. docs/reference/formats.md states the form."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from slurmpack.sources.record import Options

if TYPE_CHECKING:
    from slurmpack.sources.json_lines.reader import JsonLinesReader

# jq -S sorts the keys, and the JSON of `check` and `stats` has a format_version too.
_FIRST_LINE = re.compile(
    rb'\s*\{[ \t]*(?:"format_version": ?\d+, ?"type":'
    rb'|(?=[^\n]*"format_version":)(?=[^\n]*"channel":)(?=[^\n]*"offset":)")'
)


def is_in(head: bytes) -> bool:
    return bool(_FIRST_LINE.match(head))


def Reader(options: Options) -> JsonLinesReader:
    """Imports the rest late, as every text is offered to `is_in`."""
    from slurmpack.sources.json_lines.reader import JsonLinesReader

    return JsonLinesReader()
