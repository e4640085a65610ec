"""Follows a trace's descriptors, and hands each step connection its bytes."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from slurmpack import limits
from slurmpack.protocol.stepd.exchange import Side
from slurmpack.sources.stepd_stream.connection import Pair
from slurmpack.sources.stepd_stream.opening import may_start_handshake
from slurmpack.sources.strace.arguments import (
    Descriptor,
    ShownBytes,
    descriptor_in,
    is_peek,
    payload,
    socket_path,
)
from slurmpack.sources.strace.calls import ACCEPTS, OPENERS, WRITES, Call
from slurmpack.sources.strace.endpoint import Endpoint
from slurmpack.sources.strace.twins import Sighting
from slurmpack.wire.releases import Release

_UNIX_FAMILIES = (b"AF_UNIX", b"AF_LOCAL", b"AF_FILE", b"PF_LOCAL", b"PF_FILE", b"PF_UNIX")
_EVERY_THREAD = 0


class Descriptors:
    """The open file descriptors of a trace.

    A trace doesn't say which threads share descriptors, so each thread has its own, unless
    strace ran with -y.
    """

    def __init__(self, source: str, named_release: Release | None) -> None:
        self._source, self._named_release = source, named_release
        self._seen_release: Release | None = None
        self._has_closes = False
        # By descriptor and thread, or by negated inode.
        self._table: dict[int, dict[int | None, Endpoint]] = {}
        self._count, self._most = 0, limits.OPEN_CONNECTIONS.value

    def follow(self, call: Call) -> Iterator[Sighting]:
        has_failed = call.result is not None and call.result < 0
        if call.name in OPENERS:
            if found := descriptor_in(call.result_text):
                is_file = call.name.startswith(("open", "creat"))
                is_foreign = is_file or (call.name == "socket" and not _is_unix(call))
                yield from self._replace(call, found[0], _foreign() if is_foreign else None)
        elif (found := descriptor_in(call.arguments)) and not found[0].is_foreign:
            descriptor, rest = found
            if call.name == "close":
                yield from self._close(call, descriptor)
            elif call.name in ("connect", "bind"):
                yield from self._replace(call, descriptor, _addressed(call, rest))
            elif call.name in ACCEPTS:
                yield from self._accept(call, descriptor)
            elif not has_failed and not is_peek(rest):
                yield from self._transfer(call, descriptor, rest)
        if self._count > self._most:
            yield from self._overflow(call)

    def finish(self) -> Iterator[Sighting]:
        table, self._table, self._count = self._table, {}, 0
        for endpoints in table.values():
            for endpoint in endpoints.values():
                yield from self._sightings(endpoint, endpoint.take_pairs(is_last=True))

    def _overflow(self, call: Call) -> Iterator[Sighting]:
        endpoints = (each for by_thread in self._table.values() for each in by_thread.values())
        if any(e.is_proven and e.connection and not e.connection.is_idle for e in endpoints):
            error = limits.OPEN_CONNECTIONS.refusal()
            error.source, error.offset = self._source, call.place.offset
            yield Sighting(Pair(events=[error]), "client", None)
        yield from self.finish()

    def _key(self, call: Call, descriptor: Descriptor) -> tuple[int, int | None]:
        if descriptor.inode is not None:
            return -1 - descriptor.inode, _EVERY_THREAD
        threads = self._table.get(descriptor.number, {})
        if call.pid not in threads:
            # On a terminal, strace leaves the pid out while it traces only one process.
            if call.pid is None and len(threads) == 1:
                return descriptor.number, next(iter(threads))
            if None in threads and threads[None].connection:
                return descriptor.number, None
        return descriptor.number, call.pid

    def _find(self, call: Call, descriptor: Descriptor) -> Endpoint | None:
        handle, thread = self._key(call, descriptor)
        return self._table.get(handle, {}).get(thread)

    def _replace(
        self, call: Call, descriptor: Descriptor, endpoint: Endpoint | None
    ) -> Iterator[Sighting]:
        handle, thread = self._key(call, descriptor)
        threads = self._table.setdefault(handle, {})
        if old := threads.pop(thread, None):
            self._count -= 1
            yield from self._sightings(old, old.take_pairs(is_last=True))
        if endpoint and not descriptor.is_foreign:
            threads[thread], endpoint.user = endpoint, call.pid
            self._count += 1
        if not threads:
            del self._table[handle]

    def _close(self, call: Call, descriptor: Descriptor) -> Iterator[Sighting]:
        self._has_closes = True
        endpoint = self._find(call, descriptor)
        # A forked child closes what it inherited, which ends nothing.
        if endpoint and (endpoint.is_foreign or endpoint.user in (call.pid, None) or not call.pid):
            yield from self._replace(call, descriptor, None)

    def _accept(self, call: Call, listener: Descriptor) -> Iterator[Sighting]:
        if found := descriptor_in(call.result_text):
            bound = self._find(call, listener)
            path = listener.path or (bound.path if bound else None)
            is_foreign = b"sa_family=" in call.arguments and not _is_unix(call)
            endpoint = Endpoint(side="stepd", path=path, is_new=True, is_foreign=is_foreign)
            yield from self._replace(call, found[0], endpoint)

    def _transfer(self, call: Call, descriptor: Descriptor, rest: bytes) -> Iterator[Sighting]:
        endpoint, is_write = self._find(call, descriptor), call.name in WRITES
        if call.result == 0 or (endpoint and endpoint.is_foreign):
            return
        transfer = payload(call, rest)
        if endpoint and self._is_still_in_use(endpoint, is_write, transfer):
            pairs = self._feed(endpoint, call, transfer)
            yield from self._sightings(endpoint, pairs)
            if pairs is not None:
                return
        if endpoint:
            yield from self._replace(call, descriptor, None)
        endpoint = Endpoint(side="stepd" if descriptor.path else None, path=descriptor.path)
        if is_write and may_start_handshake(transfer.data):
            endpoint = self._handed_over(descriptor) or endpoint
        if (pairs := self._feed(endpoint, call, transfer)) is not None:
            yield from self._replace(call, descriptor, endpoint)
            yield from self._sightings(endpoint, pairs)

    def _is_still_in_use(self, endpoint: Endpoint, is_write: bool, transfer: ShownBytes) -> bool:
        """A trace without close calls shows a descriptor's reuse only by what follows."""
        connection, sender = endpoint.connection, endpoint.sender(is_write)
        if self._has_closes or not connection or not (connection.is_idle or connection.is_dead):
            return True
        return not connection.is_dead and connection.could_continue_with(sender, transfer.data)

    def _handed_over(self, descriptor: Descriptor) -> Endpoint | None:
        """The socket that another thread connected and has not used."""
        threads = self._table.get(descriptor.number, {})
        with suppress(ValueError):
            (thread,) = (t for t, each in threads.items() if each.is_new and each.side == "client")
            self._count -= 1
            return threads.pop(thread)
        return None

    def _feed(self, endpoint: Endpoint, call: Call, transfer: ShownBytes) -> list[Pair] | None:
        sender, endpoint.user = endpoint.sender(call.name in WRITES), call.pid
        if endpoint.connection:
            endpoint.feed(sender, transfer, call.place)
        elif sender == "stepd" or not endpoint.open(
            self._source, transfer, call.place, self._named_release, self._seen_release
        ):
            return None
        return endpoint.take_pairs()

    def _sightings(self, endpoint: Endpoint, pairs: list[Pair] | None) -> Iterator[Sighting]:
        for pair in pairs or ():
            assert endpoint.connection
            self._seen_release = endpoint.connection.exchange.release or self._seen_release
            yield Sighting(pair, endpoint.side or "client", endpoint.path)


def _is_unix(call: Call) -> bool:
    return any(family in call.arguments for family in _UNIX_FAMILIES)


def _foreign() -> Endpoint:
    return Endpoint(is_foreign=True)


def _addressed(call: Call, rest: bytes) -> Endpoint | None:
    if not _is_unix(call):
        return _foreign()
    if call.result != 0:
        return None
    side: Side = "client" if call.name == "connect" else "stepd"
    return Endpoint(side=side, path=socket_path(rest), is_new=side == "client")
