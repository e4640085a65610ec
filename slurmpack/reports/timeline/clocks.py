"""What to add to each file's times, so that they all read as one clock.

A request and its reply cross the network in opposite directions. Between two captures, the
one therefore seems late by the clocks' difference plus its travel time, and the other by that
difference minus its own. So each exchange bounds the difference, whichever end is where.
"""

from __future__ import annotations

import heapq
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from slurmpack.errors import SlurmpackError

_LARGEST_OFFSET = 1e10


class Clock(NamedTuple):
    offset: float
    """Seconds to add."""
    accuracy: float = 0.0
    """The most by which `offset` can be wrong. Infinite if messages went one way only."""
    against: str | None = None
    """The file that it was estimated against. None if given, or the reference."""
    messages: int = 0
    strays: int = 0


class Link(NamedTuple):
    """By how much `second`'s times exceed `first`'s, over the messages that both saw."""

    first: str
    second: str
    messages: int
    strays: int
    """The shared messages that were set aside for being far from the rest."""
    at_least: float
    at_most: float
    """Less than `at_least` if a clock drifted or was set meanwhile."""
    is_two_way: bool


def parse_offset(text: str) -> tuple[str, float]:
    pattern, _, number = text.rpartition("=")
    try:
        seconds = float(number.removesuffix("s"))
    except ValueError:
        seconds = math.nan
    if not pattern or not abs(seconds) < _LARGEST_OFFSET:
        raise ValueError(f"{text!r} is not like node5.pcap=-2.5 or 'node5/*=+0.04'")
    return pattern, seconds


def _matches(source: str, pattern: str) -> bool:
    """A pattern may name any run of the folders, tarballs and file in a source's path."""
    pattern = pattern.removeprefix("./").rstrip("/")
    starts = (0, *(found.end() for found in re.finditer("[/:]", source)))
    ends = (*(found.start() for found in re.finditer("[/:]", source)), len(source))
    parts = (source[start:end] for start in starts for end in ends if start < end)
    return any(part == pattern or fnmatchcase(part, pattern) for part in parts)


def given_clocks(sources: Sequence[str], offsets: Iterable[tuple[str, float]]) -> dict[str, Clock]:
    """Of two patterns for one file, the later counts."""
    clocks = {}
    for pattern, seconds in offsets:
        matching = [source for source in sources if _matches(source, pattern)]
        if not matching:
            raise SlurmpackError(f"--clock-offset {pattern} matches no file that has messages")
        clocks.update(dict.fromkeys(matching, Clock(seconds)))
    return clocks


def estimated_clocks(links: Iterable[Link], given: dict[str, Clock]) -> dict[str, Clock]:
    """Adds the files that share messages, each by its most accurate chain of links.

    Where no file of a chain is given, the one with the most links is the reference.
    """
    neighbours: dict[str, list[tuple[str, Clock]]] = defaultdict(list)
    for first, second, messages, strays, low, high, is_two_way in links:
        ahead, accuracy = (low + high) / 2, abs(high - low) / 2 if is_two_way else math.inf
        neighbours[first].append((second, Clock(-ahead, accuracy, first, messages, strays)))
        neighbours[second].append((first, Clock(ahead, accuracy, second, messages, strays)))
    clocks = dict(given)
    _spread(list(given), clocks, neighbours)
    for source in sorted(neighbours, key=lambda source: -len(neighbours[source])):
        if source not in clocks:
            clocks[source] = Clock(0.0)
            _spread([source], clocks, neighbours)
    return clocks


def _spread(
    known: list[str], clocks: dict[str, Clock], neighbours: dict[str, list[tuple[str, Clock]]]
) -> None:
    candidates: list[tuple[float, str, Clock]] = []
    while known or candidates:
        if known:
            base = clocks[source := known.pop()]
            for other, step in neighbours.get(source, ()):
                offset, accuracy = base.offset + step.offset, base.accuracy + step.accuracy
                clock = step._replace(offset=offset, accuracy=accuracy)
                heapq.heappush(candidates, (accuracy, other, clock))
        else:
            _, source, clock = heapq.heappop(candidates)
            if source not in clocks:
                clocks[source] = clock
                known.append(source)
