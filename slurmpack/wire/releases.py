"""The Slurm releases, and the ways in which people name them."""

from __future__ import annotations

import re
from enum import Enum

from slurmpack.errors import UnknownReleaseError


class Release(str, Enum):
    """A release series. It is the string `"22.05"`, and sorts by age."""

    protocol_version: int

    def __new__(cls, name: str, major: int) -> Release:
        member = str.__new__(cls, name)
        member._value_ = name
        member.protocol_version = major << 8
        return member

    v14_03 = "14.03", 27
    v14_11 = "14.11", 28
    v15_08 = "15.08", 29
    v16_05 = "16.05", 30
    v17_02 = "17.02", 31
    v17_11 = "17.11", 32
    v18_08 = "18.08", 33
    v19_05 = "19.05", 34
    v20_02 = "20.02", 35
    v20_11 = "20.11", 36
    v21_08 = "21.08", 37
    v22_05 = "22.05", 38
    v23_02 = "23.02", 39
    v23_11 = "23.11", 40
    v24_05 = "24.05", 41
    v24_11 = "24.11", 42
    v25_05 = "25.05", 43
    v25_11 = "25.11", 44
    v26_05 = "26.05", 45

    __str__ = str.__str__
    __repr__ = str.__repr__


V = Release
RELEASES = tuple(Release)
BY_PROTOCOL_VERSION = {release.protocol_version: release for release in RELEASES}
ReleaseLike = str | int

_BY_NAME = {str(release): release for release in RELEASES}
_SPELLING = re.compile(r"(?:slurm(?:-wlm)?[ -]*|v)?(\d{1,2})[.-](\d{1,2})(?:[.-][\w.+~-]+)?", re.I)
# slurmdbd had small numbers of its own before 14.03.
_ANCIENT = {9: "2.3", 10: "2.4", 11: "2.5", 12: "2.6", 25 << 8: "2.5", 26 << 8: "2.6"}


def as_release(release: ReleaseLike) -> Release:
    """Accept `"22.05"`, `"22.05.8"`, `"slurm 22.05.8"` or the protocol number."""
    if isinstance(release, Release):
        return release
    if isinstance(release, int):
        return _from_protocol_version(release)
    text = str(release).strip()
    if re.fullmatch(r"[0-9]{1,10}", text):
        return _from_protocol_version(int(text))
    match = _SPELLING.fullmatch(text) if isinstance(release, str) else None
    if match and (found := _BY_NAME.get(f"{match[1]}.{match[2]}")):
        return found
    raise UnknownReleaseError(
        f"unknown Slurm release {release!r}; the known ones are {', '.join(RELEASES)}"
    )


def _from_protocol_version(number: int) -> Release:
    if number in BY_PROTOCOL_VERSION:
        return BY_PROTOCOL_VERSION[number]
    oldest, newest = RELEASES[0], RELEASES[-1]
    if number < oldest.protocol_version:
        name = f" (Slurm {_ANCIENT[number]})" if number in _ANCIENT else ""
        problem = f"{name} is older than {oldest}, the oldest release that slurmpack reads"
    elif number > newest.protocol_version:
        problem = f" is newer than {newest}, the newest release that slurmpack knows"
    else:
        problem = " belongs to no Slurm release"
    raise UnknownReleaseError(f"protocol version {number}{problem}")


def between(since: Release | None, until: Release | None) -> tuple[Release, ...]:
    """The releases from `since` up to, and not including, `until`."""
    return tuple(r for r in RELEASES if (not since or r >= since) and (not until or r < until))


def accepted_by(release: Release) -> tuple[Release, ...]:
    """The releases whose protocol `release` speaks: its own and its upgrade window."""
    position = RELEASES.index(release)
    predecessors = 3 if release >= V.v24_11 else 2
    return RELEASES[max(0, position - predecessors) : position + 1]
