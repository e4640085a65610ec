"""Which numbers are protocol versions, including those of releases that slurmpack doesn't know."""

from __future__ import annotations

from slurmpack.wire.releases import RELEASES, Release

VERSIONS = range(25 << 8, 64 << 8, 256)
"""From Slurm 2.5 to some years from now. No type number is among them."""
# slurmdbd had numbers of its own before 14.03.
_OLD_DBD_VERSIONS = range(7, 13)


def is_version(number: int, *, of_dbd: bool = False) -> bool:
    """`of_dbd` is for what slurmdbd's own protocol states: a handshake, a queue or an archive."""
    return number in VERSIONS or (of_dbd and number in _OLD_DBD_VERSIONS)


def nearest_release(version: int) -> Release:
    return min(RELEASES, key=lambda release: abs(release.protocol_version - version))
