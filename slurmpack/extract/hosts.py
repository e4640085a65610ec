"""Pseudonyms for host names, whose numbers are hidden and still form ranges.

A name's stem gets a pseudonym. Its number is moved by an offset that the key derives from the stem
and from the count of digits, so `n8` and `n08` stay two hosts, and the order of numbers holds.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from ipaddress import ip_address

from slurmpack.errors import SlurmpackError
from slurmpack.extract.pseudonyms import Pseudonyms
from slurmpack.wire.hostlist import NO_HOSTS, HostList, compress_hostlist, parsed_hostlist

_NUMBER = "[0-9]{1,16}"
_RANGE = f"{_NUMBER}(?:-{_NUMBER})?"
_ONE_STEM = re.compile(rf"([^\s,\[\]:]*[^\s,\[\]:.0-9])\[({_RANGE}(?:,{_RANGE})*)\]")
_ENTRY = re.compile(r"(?:[^\s,\[]|\[[^\]]*\]?)+")
_NUMBERED = re.compile(rf"(.*[^0-9])({_NUMBER})", re.DOTALL)
_MOST_EXPANDED = 100_000


class Hosts:
    def __init__(self, pseudonyms: Pseudonyms, packed_address: Callable[[bytes], bytes]) -> None:
        self._pseudonyms, self._packed_address = pseudonyms, packed_address

    def rewrite(self, text: str) -> str:
        """Each host keeps its place in the list."""
        if text in NO_HOSTS or text == "ALL":
            return text
        return _ENTRY.sub(lambda entry: self._entry(entry[0]), text)

    def _entry(self, entry: str) -> str:
        try:
            hosts = HostList(entry)
        except SlurmpackError:
            return self._pseudonyms.of("host", entry)
        if parts := _ONE_STEM.fullmatch(entry):
            stem, ranges = parts[1], parts[2].split(",")
            moved = (new for text in ranges for new in self._moved_ranges(stem, text))
            return f"{self._pseudonyms.of('host', stem)}[{','.join(moved)}]"
        if not 0 < hosts.size <= _MOST_EXPANDED:
            return self._pseudonyms.of("host", entry)
        return compress_hostlist(map(self._host, hosts))

    def _moved_ranges(self, stem: str, text: str) -> Iterator[str]:
        """The range `text` with offsets added, split by digit count: each has its own offset."""
        start, _, end = text.partition("-")
        first, last, digits = int(start), int(end or start), len(start)
        while first <= last:
            offset, top = self._pseudonyms.host_offset(stem, digits), min(last, 10**digits - 1)
            yield f"{offset + first}-{offset + top}" if first < top else str(offset + first)
            first, digits = top + 1, digits + 1

    def _host(self, host: str) -> str:
        try:
            return str(ip_address(self._packed_address(ip_address(host).packed)))
        except ValueError:
            if not (parts := _NUMBERED.fullmatch(host)):
                return self._pseudonyms.of("host", host)
        stem, number = parts.groups()
        return self._pseudonyms.of("host", stem) + next(self._moved_ranges(stem, number))


def original_hosts(stem: str, numbers: str, offsets: dict[int, int]) -> str:
    """From a stem's original and what follows its pseudonym, such as `[417-420]`.

    `offsets` is by count of digits. Numbers that fit none are from when they were not moved.
    """

    def restored(found: re.Match[str]) -> str:
        number = int(found[0][:20])
        fitting = ((d, number - o) for d, o in offsets.items() if 0 <= number - o < 10**d)
        return next((str(value).zfill(digits) for digits, value in fitting), found[0])

    text = stem + re.sub("[0-9]+", restored, numbers)
    # A range across 9 and 10 was split in two.
    hosts = parsed_hostlist(text) if len(offsets) > 1 and "," in numbers else None
    return compress_hostlist(hosts) if hosts and hosts.size <= _MOST_EXPANDED else text
