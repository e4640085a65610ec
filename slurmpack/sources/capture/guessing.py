"""The release of a persistent connection whose handshake the capture missed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache

from slurmpack.messages.catalog import optional_codec
from slurmpack.messages.numbers import Table, type_name
from slurmpack.sources.capture.batches import BARE_ITEM_TYPES, items_of
from slurmpack.sources.capture.signatures import BATCHES, HEAD_BYTES, table_of, unpack_head
from slurmpack.sources.inference import Inference, infer_release
from slurmpack.wire.releases import RELEASES, Release


def narrowed(candidates: tuple[Release, ...], frame: bytes) -> Inference:
    """Those that fit a frame, and whether they agree. Damage that fits none rules none out."""
    agree = True
    for table, payload in _payloads(frame):
        number = int.from_bytes(payload[:2], "big")
        if not _is_read_alike(table, number, candidates):
            found = infer_release([payload], candidates, table)
            if found.releases:
                candidates, agree = found.releases, agree and found.agree
    return Inference(candidates, agree or len(candidates) == 1)


def span_text(releases: Sequence[Release]) -> str:
    is_unbroken = RELEASES.index(releases[-1]) - RELEASES.index(releases[0]) == len(releases) - 1
    if is_unbroken and len(releases) > 2:
        return f"{releases[0]} to {releases[-1]}"
    return " and ".join(releases)


def _payloads(frame: bytes) -> Iterator[tuple[Table, bytes]]:
    _, number = unpack_head(frame)
    if number in BATCHES and number not in BARE_ITEM_TYPES:
        for item in items_of(frame, HEAD_BYTES, len(frame), number, RELEASES[-1], is_sound=False):
            yield "dbd_types", frame[item.start + 4 : item.end]
    else:
        yield table_of(number), frame[4:]


@cache
def _is_read_alike(table: Table, number: int, candidates: tuple[Release, ...]) -> bool:
    codecs = (optional_codec(type_name(table, number, release), release) for release in candidates)
    return len({codec and codec.layout for codec in codecs}) == 1
