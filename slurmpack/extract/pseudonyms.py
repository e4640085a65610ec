"""New names, ids and addresses, each a keyed hash of the original."""

from __future__ import annotations

import os
from collections.abc import Callable
from hashlib import blake2b
from ipaddress import IPv4Address, IPv6Address
from itertools import count

from slurmpack.errors import SlurmpackError

KEY_BYTES = 32
# Above the range from which SSSD maps ids, and below 2**31, where some tools see a sign.
_FIRST_ID, _IDS = 2_001_000_000, 146_000_000
_RESERVED_IPV4, _DOCUMENTATION_IPV6 = 240 << 24, 0x20010DB8 << 96


def _tagged(form: str, digits: int) -> Callable[[int], str]:
    """Digits can't spell anyone's name by chance, as letters could."""
    return lambda number: form.format(str(number % 10**digits).zfill(digits))


def _id(number: int) -> str:
    return str(_FIRST_ID + number % _IDS)


_FEW: dict[str, Callable[[int], str]] = {
    "user": _tagged("u_{}", 8),
    "group": _tagged("g_{}", 8),
    "account": _tagged("a_{}", 8),
    "wckey": _tagged("w_{}", 8),
    "cluster": _tagged("c_{}", 8),
    "partition": _tagged("p_{}", 8),
    "qos": _tagged("q_{}", 8),
    # A host's pseudonym ends in a letter, because a node's number can follow.
    "host": _tagged("h-{}x", 8),
    "uid": _id,
    "gid": _id,
    "number": _id,
    "ipv4": lambda number: str(IPv4Address(_RESERVED_IPV4 + number % (1 << 27))),
    "ipv6": lambda number: str(IPv6Address(_DOCUMENTATION_IPV6 + number % (1 << 96))),
}
"""Kinds of which a site has few. All are remembered, so that no two get the same pseudonym."""
_MANY = {"name": _tagged("n_{}", 16), "path": _tagged("/f_{}", 16), "text": _tagged("t_{}", 16)}
"""Kinds that can differ for every job. They are too many to remember, and so are longer."""

HOST_OFFSET = "host_offset"
"""The kind whose original is a host with a number of all zeros, such as `n00`."""


class Pseudonyms:
    def __init__(self, key: bytes | None = None) -> None:
        self.key = key or os.urandom(KEY_BYTES)
        self.on_new: Callable[[str, str, str], None] | None = None
        """Is told the kind, the pseudonym and the original, at least once for each."""
        self._given: dict[tuple[str, str], str] = {}
        self._taken: set[str] = set()
        self._originals: set[str] = set()

    def restore(self, kind: str, pseudonym: str, original: str) -> None:
        """Take up one that an earlier run gave with the same key."""
        if kind in _FEW:
            self._given[kind, original] = pseudonym
            self._taken.add(pseudonym)
            self._originals.add(original)

    def of(self, kind: str, original: str) -> str:
        if kind in _MANY:
            pseudonym = _MANY[kind](self._hash(kind, original, 0))
        elif known := self._given.get((kind, original)):
            return known
        else:
            pseudonym = self._unused(kind, original)
            self.restore(kind, pseudonym, original)
        if self.on_new:
            self.on_new(kind, pseudonym, original)
        return pseudonym

    def host_offset(self, stem: str, digits: int) -> int:
        """What to add to a host's number of so many digits. Every sum has two digits more."""
        original, span = stem + "0" * digits, 10**digits
        offset: int = 10 * span + self._hash(HOST_OFFSET, original, 0) % (89 * span)
        if self.on_new:
            self.on_new(HOST_OFFSET, f"{self.of('host', stem)}{offset}", original)
        return offset

    def _unused(self, kind: str, original: str) -> str:
        if original in self._taken:
            raise SlurmpackError(
                f"the input holds {original}, which is also a pseudonym: if it is not anonymized "
                "already, run again, without --mapping or with a new mapping file"
            )
        self._originals.add(original)
        tries = (_FEW[kind](self._hash(kind, original, attempt)) for attempt in count())
        return next(new for new in tries if new not in self._taken and new not in self._originals)

    def _hash(self, kind: str, original: str, attempt: int) -> int:
        data = f"{kind} {attempt} {original}".encode(errors="surrogatepass")
        return int.from_bytes(blake2b(data, key=self.key, digest_size=16).digest(), "big")
