"""Batches: a u32 count, the items, and a u32 return code."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from slurmpack.messages.catalog import codec_for
from slurmpack.messages.numbers import number_of
from slurmpack.protocol import payloads
from slurmpack.protocol.frames import framed
from slurmpack.protocol.payloads import Payload
from slurmpack.wire.releases import Release

COUNT_BYTES = CODE_BYTES = 4
ANSWER_TO = {
    number_of("DBD_SEND_MULT_MSG"): number_of("DBD_GOT_MULT_MSG"),
    number_of("DBD_SEND_MULT_JOB_START"): number_of("DBD_GOT_MULT_JOB_START"),
}
BATCHES = frozenset((*ANSWER_TO, *ANSWER_TO.values()))
BARE_ITEM_TYPES = {
    number_of("DBD_SEND_MULT_JOB_START"): number_of("DBD_JOB_START"),
    number_of("DBD_GOT_MULT_JOB_START"): number_of("DBD_ID_RC"),
}
"""The batches whose items are bare bodies, and their type. The others' items are frames."""


def batch_of(messages: Iterable[object], release: Release, *, is_answer: bool = False) -> Any:
    """The DbdSendMultMsg, or the DbdGotMultMsg, that holds messages or Payloads."""
    items = [m if isinstance(m, Payload) else payloads.payload_of(m, release) for m in messages]
    cls = codec_for("DBD_GOT_MULT_MSG" if is_answer else "DBD_SEND_MULT_MSG", release).cls
    return cls(my_list=[item.build() for item in items], return_code=0)


def packed(number: int, items: Sequence[Payload], code: bytes) -> bytes:
    """The body of a batch of any of the four types."""
    is_bare = number in BARE_ITEM_TYPES
    parts = (item.raw if is_bare else framed(item.build()) for item in items)
    return b"".join((len(items).to_bytes(COUNT_BYTES, "big"), *parts, code))


def items_in(batch: Payload) -> list[Payload]:
    """Of a sound batch of any of the four types. Raises DecodeError."""
    read = payloads.payload_of if batch.number in BARE_ITEM_TYPES else payloads.parse
    return [read(item, batch.release) for item in batch.decode().my_list or ()]
