"""tcpdump's rotated files, whose names don't sort by age: FILE10 follows FILE9, and -W wraps."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from slurmpack.errors import SlurmpackError
from slurmpack.sources.capture.magic import is_capture_file
from slurmpack.sources.unwrap.files import Source, single_file

_NUMBERING = re.compile(r"[0-9]{0,9}(\.(gz|bz2|xz|zst))?\Z")


def series_of(name: str) -> str:
    """What the names of one run's files share."""
    return _NUMBERING.sub("", name)


def oldest_first(sources: Iterable[Source]) -> list[Source]:
    """Sorts each series of captures by its first packets. Other sources keep their places."""
    ordered = list(sources)
    series: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for place, source in enumerate(ordered):
        # Looking into a pipe would use it up.
        if isinstance(source, str | os.PathLike) and source != "-" and os.path.isfile(source):
            series[series_of(os.fspath(source))].append((place, os.fspath(source)))
    for members in (each for each in series.values() if len(each) > 1):
        dated = [(start, place, path) for place, path in members if (start := _start_of(path))]
        for (_, place, _), (*_, path) in zip(dated, sorted(dated), strict=True):
            ordered[place] = path
    return ordered


def _start_of(path: str) -> float | None:
    with suppress(SlurmpackError), single_file(path) as source:
        if is_capture_file(source):
            from slurmpack.sources.capture.containers import segment_runs

            runs = (run for run in segment_runs(source) if isinstance(run, list) and run)
            return next((run[0][7] for run in runs), None)
    return None
