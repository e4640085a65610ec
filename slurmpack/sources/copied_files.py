"""For `Options.drops_copies`: leaves out a file that has the same bytes as an earlier one."""

from __future__ import annotations

import filecmp
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress

from slurmpack.sources.recognition import Recognised
from slurmpack.sources.record import Note, Problem

_COMPARED_FIRST = 4096


def without_copies(inputs: Iterable[Recognised | Problem]) -> Iterator[Recognised | Problem]:
    alike: dict[tuple[int, int], list[str]] = defaultdict(list)
    for item in inputs:
        if not isinstance(item, Recognised) or not _is_whole_file(item):
            yield item
            continue
        source = item.source
        earlier = alike[source.outermost.size or 0, hash(source.peek(_COMPARED_FIRST))]
        if original := next((name for name in earlier if _are_equal(name, source.name)), None):
            yield Note(f"not counted, since it is a copy of {original}", source.name)
        else:
            earlier.append(source.name)
            yield item


def _is_whole_file(item: Recognised) -> bool:
    file = item.source.outermost
    return bool(file.size) and file.name == item.source.name != "-"


def _are_equal(first: str, second: str) -> bool:
    with suppress(OSError):
        return filecmp.cmp(first, second, shallow=False)
    return False
