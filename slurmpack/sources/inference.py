"""Which release wrote dbd messages that have lost their version."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from slurmpack.messages.catalog import optional_codec
from slurmpack.messages.numbers import Table, type_name
from slurmpack.wire.releases import RELEASES, Release


class Inference(NamedTuple):
    releases: tuple[Release, ...]
    """Those whose layouts fit the most messages, oldest first. Empty if none fits any."""
    agree: bool
    """Whether they all read the same values."""


def attempt_payload(payload: bytes, release: Release, table: Table = "dbd_types") -> Any:
    """The body of a u16 type and its bytes, or None if it doesn't fit the release."""
    name = type_name(table, int.from_bytes(payload[:2], "big"), release)
    codec = optional_codec(name, release)
    return codec.attempt(payload[2:]) if codec else None


def infer_release(
    payloads: Sequence[bytes], among: Sequence[Release] = RELEASES, table: Table = "dbd_types"
) -> Inference:
    readings = {r: [attempt_payload(payload, r, table) for payload in payloads] for r in among}
    fits = {r: sum(body is not None for body in bodies) for r, bodies in readings.items()}
    most = max(fits.values())
    best = tuple(release for release in among if most and fits[release] == most)
    return Inference(best, bool(best) and all(readings[r] == readings[best[0]] for r in best))
