"""Which release to read by: from a file's header, or from dbd messages that state none."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from slurmpack.errors import UnknownReleaseError, UnreadableInputError
from slurmpack.messages.catalog import optional_codec
from slurmpack.messages.numbers import Table, type_name
from slurmpack.protocol.payloads import TYPE_BYTES, number_in
from slurmpack.wire.releases import RELEASES, Release, as_release


class Inference(NamedTuple):
    releases: tuple[Release, ...]
    """The releases whose layouts fit the most messages, oldest first. Empty if none fits any."""
    agree: bool
    """Whether they all read the same values."""


def stated_release(version: int, named: Release | None, what: str) -> tuple[Release, str | None]:
    """The release for a header's version, and a remark. `what` starts any error."""
    try:
        release = as_release(version)
    except UnknownReleaseError as error:
        if named:
            return named, f"{error}; read as {named}, so values may be wrong"
        hint = "name a release with --release to read it by that release's layouts"
        raise UnreadableInputError(f"{what}, but {error}; {hint}") from None
    is_overruled = named and named != release
    return release, f"the file says {release}, so --release is not used" if is_overruled else None


def attempt_payload(payload: bytes, release: Release, table: Table = "dbd_types") -> Any:
    """The body of a u16 type and its bytes, or None if it doesn't fit the release."""
    name = type_name(table, number_in(payload), release)
    codec = optional_codec(name, release)
    return codec.attempt(payload[TYPE_BYTES:]) if codec else None


def infer_release(
    payloads: Sequence[bytes], among: Sequence[Release] = RELEASES, table: Table = "dbd_types"
) -> Inference:
    readings = {r: [attempt_payload(payload, r, table) for payload in payloads] for r in among}
    fits = {r: sum(body is not None for body in bodies) for r, bodies in readings.items()}
    most = max(fits.values())
    best = tuple(release for release in among if most and fits[release] == most)
    return Inference(best, bool(best) and all(readings[r] == readings[best[0]] for r in best))
