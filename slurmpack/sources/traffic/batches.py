"""Where the messages inside a batch lie, even if one of them is damaged."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from slurmpack.errors import LimitError
from slurmpack.messages.catalog import codec_for
from slurmpack.messages.numbers import type_name
from slurmpack.protocol.batches import BARE_ITEM_TYPES, CODE_BYTES, COUNT_BYTES
from slurmpack.protocol.frames import HEAD_BYTES, LENGTH_BYTES, unpack_head
from slurmpack.protocol.payloads import table_of
from slurmpack.wire.decoder import DECODER_FAILURES, decoder_for
from slurmpack.wire.releases import Release
from slurmpack.wire.sentinels import NO_VAL

MOST_ITEMS = 100_000
"""slurmctld sends about a thousand."""
_SEARCHED_BYTES = 1 << 18

Step = Callable[[int], int | None]
"""From an item's start to its end, or None if no item starts there."""


class Item(NamedTuple):
    rank: int
    """Its place in the batch, by which its reply is found."""
    number: int
    start: int
    body_start: int
    end: int


def items_of(
    data: bytes, start: int, end: int, number: int, release: Release, is_sound: bool
) -> list[Item]:
    """The items of the batch whose body is `data[start:end]`."""
    count = int.from_bytes(data[start : start + COUNT_BYTES], "big")
    if is_sound and count >= NO_VAL:
        return []
    first, last = start + COUNT_BYTES, end - CODE_BYTES
    bare_type = BARE_ITEM_TYPES.get(number)
    step = _bare_step(data, bare_type, release) if bare_type else _sized_step(data, is_sound)
    spans = _walk(step, first, last)
    ranked = list(enumerate(spans))
    stop = spans[-1][1] if spans else first
    if stop != last and len(spans) <= MOST_ITEMS:
        # The last length that seemed right may be the wrong one.
        after = spans[-1][0] if spans and not bare_type else stop
        rest = _tail(step, after + 1, last, is_bare=bool(bare_type))
        ranked += enumerate(rest, count - len(rest))
    if bare_type:
        return [Item(rank, bare_type, a, a, b) for rank, (a, b) in ranked]
    return [Item(rank, unpack_head(data, a)[1], a, a + HEAD_BYTES, b) for rank, (a, b) in ranked]


def _sized_step(data: bytes, is_sound: bool) -> Step:
    def step(position: int) -> int | None:
        if position + HEAD_BYTES > len(data):
            return None
        length, number = unpack_head(data, position)
        is_item = is_sound or (length >= 2 and table_of(number) == "dbd_types")
        return position + LENGTH_BYTES + length if is_item else None

    return step


def _bare_step(data: bytes, number: int, release: Release) -> Step:
    decode = decoder_for(codec_for(type_name("dbd_types", number, release), release).layout)

    def step(position: int) -> int | None:
        try:
            return decode(data, position)[1]
        except (*DECODER_FAILURES, LimitError):
            return None

    return step


def _walk(step: Step, position: int, last: int) -> list[tuple[int, int]]:
    spans: list[tuple[int, int]] = []
    while len(spans) <= MOST_ITEMS and position < last and (end := step(position)) and end <= last:
        spans.append((position, end))
        position = end
    return spans


def _tail(step: Step, start: int, last: int, is_bare: bool) -> list[tuple[int, int]]:
    """The run of items that ends exactly where the batch does."""
    dead_ends: set[int] = set()

    def fresh_step(position: int) -> int | None:
        is_dead = position in dead_ends
        dead_ends.add(position)
        return None if is_dead else step(position)

    for position in range(start, min(last, start + _SEARCHED_BYTES)):
        spans = _walk(fresh_step, position, last)
        if spans and spans[-1][1] == last:
            return _from_sure_start(step, spans) if is_bare else spans
    return []


def _from_sure_start(step: Step, spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Drops the first item if a later start decodes to the same end: either may be wrong."""
    start, end = spans[0]
    has_rival = any(step(other) == end for other in range(start + 1, end))
    return spans[1:] if has_rival else spans
