"""Requests, their replies and their batches, as the records of captures and traces tell them."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

from slurmpack import limits
from slurmpack.protocol import replies
from slurmpack.sources.record import Event, Record

T = TypeVar("T")


class Requests(Generic[T]):
    """A value for each of the latest requests, to be found again from a reply."""

    def __init__(self) -> None:
        self._values: OrderedDict[tuple[object, ...], T] = OrderedDict()
        self._most = limits.OPEN_CONNECTIONS.value

    def remember(self, request: Record, value: T) -> None:
        if (extra := request.extra) and "connection" in extra:
            self._values[_scope(request), extra["connection"], request.offset, request.type] = value
            if len(self._values) > self._most:
                self._values.popitem(last=False)

    def answered_by(self, reply: Record, *, is_last: bool = False) -> T | None:
        """`is_last` says that no further reply will come, so the value is forgotten."""
        if not (extra := reply.extra) or "request_type" not in extra:
            return None
        key = _scope(reply), extra.get("connection"), extra["request_offset"], extra["request_type"]
        return self._values.pop(key, None) if is_last else self._values.get(key)


def _scope(record: Record) -> str | None:
    """A trace numbers its own connections, while a captured one can go on in the next file."""
    return None if record.sender else record.source


def is_reply(record: Record) -> bool:
    """Even where its request is not in the input."""
    if not (extra := record.extra) or "connection" not in extra:
        return False
    return "request_type" in extra or "return_code" in extra or replies.is_reply(record.type)


def with_own_sizes(events: Iterable[Event]) -> Iterator[Event]:
    """Takes the size of each message in a batch off the batch's, so that a byte counts once.

    A captured message therefore comes out after those that it holds.
    """
    outer: Record | None = None
    for event in events:
        if not isinstance(event, Record) or not (event.sender and (extra := event.extra)):
            yield event
        elif "in_batch" not in extra:
            if outer:
                yield outer
            outer = event
        elif outer and outer.extra and _is_inside(event, outer):
            outer.extra["size"] -= extra["size"]
            yield event
        else:
            yield from filter(None, (outer, event))
            outer = None
    if outer:
        yield outer


def _is_inside(record: Record, outer: Record) -> bool:
    """A damaged batch has no record, so the one before it may be anything."""
    batch = record.in_batch, record.connection, record.time
    return batch == (outer.type, outer.connection, outer.time)
