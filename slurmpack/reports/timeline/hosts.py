"""Names for addresses: those that the user gives, then those that the input tells. No DNS."""

from __future__ import annotations

import ipaddress
from collections.abc import Iterable, Iterator
from functools import lru_cache

from slurmpack.errors import UnreadableInputError
from slurmpack.reports.statistics.dimensions import host_of
from slurmpack.sources.record import Record
from slurmpack.sources.unwrap.files import lines_of

_SENT_BY_THE_NODE_NAMED = (
    "MESSAGE_NODE_REGISTRATION_STATUS",
    "REQUEST_COMPLETE_BATCH_SCRIPT",
    "MESSAGE_EPILOG_COMPLETE",
)
_Address = ipaddress.IPv4Address | ipaddress.IPv6Address
HostAndPort = tuple[_Address, str | None]
"""An address, and a port if the name is for that port alone."""


@lru_cache(4096)
def _address(text: str) -> _Address:
    address = ipaddress.ip_address(text.partition("%")[0])
    return getattr(address, "ipv4_mapped", None) or address


def parse_host(text: str) -> tuple[HostAndPort, str]:
    place, _, name = text.partition("=")
    has_port = place.count(":") == 1 or "]:" in place
    port = place.rpartition(":")[2] if has_port else None
    try:
        address = _address(host_of(place) if has_port else place.strip("[]"))
    except ValueError:
        name = ""
    if not name or (port is not None and not port.isdecimal()):
        raise ValueError(f"{text!r} is not like 10.0.0.5=node5 or 10.0.0.1:6819=slurmdbd")
    return (address, port), name


def hosts_in(path: str) -> Iterator[tuple[HostAndPort, str]]:
    """From a file in the form of /etc/hosts."""
    for number, line in enumerate(lines_of(path), 1):
        if words := line.partition("#")[0].split():
            try:
                address, name, *_ = words
                yield (_address(address), None), name
            except ValueError:
                reason = "expected an address and a name, as in /etc/hosts"
                raise UnreadableInputError(f"{path}: line {number}: {reason}") from None


class HostNames:
    def __init__(self, given: Iterable[tuple[HostAndPort, str]] = ()) -> None:
        """The first name given for a place is the one used."""
        self._given = dict(reversed(list(given)))
        self._learnt: dict[_Address, str | None] = {}

    def learn(self, record: Record) -> None:
        """An address that speaks for two nodes names neither, and loopback is every host's."""
        if record.type in _SENT_BY_THE_NODE_NAMED and record.sender:
            name = getattr(record.body, "node_name", None)
            try:
                address = _address(host_of(record.sender))
            except ValueError:  # A trace or a log may show none.
                return
            if name and not address.is_loopback and self._learnt.setdefault(address, name) != name:
                self._learnt[address] = None

    def name(self, endpoint: str | None) -> str | None:
        if not endpoint or not (self._given or self._learnt):
            return None
        try:
            address, port = _address(host_of(endpoint)), endpoint.rpartition(":")[2]
        except ValueError:
            return None
        given = self._given.get((address, port)) or self._given.get((address, None))
        return given or self._learnt.get(address)

    def shown(self, endpoint: str | None) -> str | None:
        name = self.name(endpoint)
        return f"{name}:{endpoint.rpartition(':')[2]}" if name and endpoint else endpoint
