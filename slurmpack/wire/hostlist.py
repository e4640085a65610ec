"""Slurm's host lists, such as `n[1-4,7],gpu01`."""

from __future__ import annotations

import math
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import accumulate, chain, groupby
from operator import itemgetter

from slurmpack import limits
from slurmpack.errors import MalformedTextError

_ENTRY = re.compile(r"(?:[^\s,\[\]]|\[[^\[\]]*\])+")
_BRACKET = re.compile(r"\[([^\]]*)\]")
_RANGE = re.compile(r"([0-9]{1,18})(?:-([0-9]{1,18}))?")
_DIGITS = "0123456789"
_MOST_DIGITS = 18
KEPT_HOST_LISTS = 32
NO_HOSTS = ("None assigned", "(null)")
"""What Slurm writes in place of an empty list."""


class _Bracket:
    """The numbers between `[` and `]`. A range's first number sets its zero padding."""

    def __init__(self, text: str) -> None:
        self._firsts, sizes = [], []
        for part in text.split(","):
            match = _RANGE.fullmatch(part)
            if not match or (size := int(match[2] or match[1]) - int(match[1]) + 1) < 1:
                raise MalformedTextError(f"{part[:40]!r} in a host list is not a range like 1-4")
            self._firsts.append(match[1])
            sizes.append(size)
        *self._starts, self.size = accumulate(sizes, initial=0)

    def nth(self, position: int) -> str:
        index = bisect_right(self._starts, position) - 1
        first = self._firsts[index]
        return str(int(first) + position - self._starts[index]).zfill(len(first))


class _Entry:
    """A name with any number of brackets."""

    def __init__(self, text: str) -> None:
        self._pieces = _BRACKET.split(text)
        brackets = [(i, _Bracket(self._pieces[i])) for i in range(1, len(self._pieces), 2)]
        # Slurm counts through the last bracket first, and then through the others from the left.
        self._brackets = brackets[-1:] + brackets[:-1]
        self.size = math.prod(bracket.size for _, bracket in brackets)

    def nth(self, position: int) -> str:
        pieces = self._pieces.copy()
        for place, bracket in self._brackets:
            position, within = divmod(position, bracket.size)
            pieces[place] = bracket.nth(within)
        return "".join(pieces)


class HostList:
    """Finds a host by its position without expanding the list."""

    def __init__(self, text: str) -> None:
        depth = list(accumulate(1 if c == "[" else -1 for c in text if c in "[]"))
        if not set(depth) <= {0, 1} or depth[-1:] == [1]:
            raise MalformedTextError(f"the brackets of the host list {text[:40]!r} don't pair up")
        self._entries = [_Entry(entry) for entry in _ENTRY.findall(text)]
        *self._starts, self.size = accumulate((e.size for e in self._entries), initial=0)

    def nth(self, position: int) -> str | None:
        if not 0 <= position < self.size:
            return None
        index = bisect_right(self._starts, position) - 1
        return self._entries[index].nth(position - self._starts[index])

    def __iter__(self) -> Iterator[str]:
        limits.HOSTS.check(self.size)
        return chain.from_iterable(map(e.nth, range(e.size)) for e in self._entries)


@lru_cache(maxsize=KEPT_HOST_LISTS)
def parsed_hostlist(text: str) -> HostList | None:
    """None if it is malformed. A job's steps often share a list, so the last few are kept."""
    try:
        return HostList(text)
    except MalformedTextError:
        return None


def nth_host(hostlist: str | None, position: int | None) -> str | None:
    """None if the list is too short, or is not one."""
    if not hostlist or position is None:
        return None
    hosts = parsed_hostlist(hostlist)
    return hosts.nth(position) if hosts else None


def expand_hostlist(hostlist: str | None) -> list[str]:
    """From `n[1-2],gpu01` to `["n1", "n2", "gpu01"]`, as `scontrol show hostnames` does.

    None, and Slurm's words for no host, give an empty list.
    """
    return [] if hostlist in (None, *NO_HOSTS) else list(HostList(hostlist or ""))


def compress_hostlist(hosts: Iterable[str]) -> str:
    """From `["n1", "n2", "gpu01"]` to `n[1-2],gpu01`, as `scontrol show hostlist` does.

    The order stays, because Slurm refers to a job's nodes by position.
    """
    if isinstance(hosts, str):
        hosts = expand_hostlist(hosts)
    entries: list[str] = []
    for (prefix, is_numbered), group in groupby(map(_split_number, hosts), itemgetter(0, 1)):
        numbers = [number for _, _, number in group]
        if is_numbered and len(numbers) > 1:
            entries.append(f"{prefix}[{','.join(_ranges(numbers))}]")
        else:
            entries += (prefix + number for number in numbers)
    return ",".join(entries)


def _split_number(host: str) -> tuple[str, bool, str]:
    if not host or re.search(r"[\s,\[\]]", host):
        raise MalformedTextError(f"{host[:40]!r} is not the name of one host")
    prefix = host.rstrip(_DIGITS)
    number = host[len(prefix) :]
    return (prefix, True, number) if 0 < len(number) <= _MOST_DIGITS else (host, False, "")


def _ranges(numbers: list[str]) -> Iterator[str]:
    first = last = numbers[0]
    for number in (*numbers[1:], ""):
        if number != str(int(last) + 1).zfill(len(first)):
            yield first if first == last else f"{first}-{last}"
            first = number
        last = number
