"""`write`: messages or records to a queue, an archive or a state file."""

from __future__ import annotations

import io
import logging
import os
from collections.abc import Iterable, Iterator
from typing import IO, Any

from slurmpack.errors import EncodeError, UnknownTypeError
from slurmpack.messages.catalog import NUMBER_TABLES, codec_for, find
from slurmpack.output.access import access_for
from slurmpack.output.atomic import atomic_file
from slurmpack.output.containers import write_container
from slurmpack.protocol.payloads import number_for
from slurmpack.sources.record import Record, RedactedRecord
from slurmpack.wire.releases import Release, ReleaseLike, as_release


def write(
    target: str | os.PathLike[str] | IO[bytes],
    messages: Iterable[object],
    release: ReleaseLike | None = None,
    *,
    cluster: str | None = None,
) -> None:
    """Write dbd messages as a queue, one table's rows as an archive, or a state file's rows.

    `messages` are bodies, or Records, which bring their release and their archive's cluster.
    Nothing is converted. If any is refused, nothing is written and an existing file stays.
    """
    records = _records(messages, None if release is None else as_release(release), cluster)
    if isinstance(target, str | os.PathLike):
        path = os.path.abspath(target)
        with atomic_file(path, access_for(path, [path], as_copy=True)) as output:
            write_container(records, output)
    else:
        write_container(records, whole := io.BytesIO())
        target.write(whole.getvalue())


def _records(
    messages: Iterable[object], release: Release | None, cluster: str | None
) -> Iterator[Record]:
    inherited = None  # A bare row belongs to the cluster of the records before it.
    for index, message in enumerate(messages):
        place = f"messages[{index}]"
        try:
            record = _encoded(message, release, place)
        except EncodeError as error:
            error.source = place
            raise
        if record.channel == "archive":
            inherited = inherited or (record.file or {}).get("cluster")
            own = (record.file or {}).get("cluster", inherited)
            record.file = {**(record.file or {}), "cluster": cluster or own}
            if not index and record.file["cluster"] is None:
                text = "the archive names no cluster, so slurmdbd can't load it: pass cluster="
                logging.getLogger("slurmpack").warning(text)
        yield record


def _encoded(message: object, release: Release | None, place: str) -> Record:
    """A record's body may have been edited, so its `raw` serves only where it has no body."""
    original = message if isinstance(message, Record) else None
    if isinstance(original, RedactedRecord):
        raise EncodeError(
            "its secrets were hidden by `decode`, and would be lost", type=original.type
        )
    if not (release := release or (original.release if original else None)):
        raise EncodeError("only a Record knows its release: pass release=")
    if original and original.body is None:
        if original.release != release:
            reason = f"is not decoded, so it can be written only in {original.release}"
            raise EncodeError(reason, type=original.type)
        return original
    body = original.body if original else message
    if not (found := find(type(body))):
        raise UnknownTypeError(f"{place}: {type(body).__name__} is not a message class")
    return Record(
        type=found.name,
        channel=found.channel,
        release=release,
        source=place,
        offset=0,
        body=body,
        raw=codec_for(found.cls, release).encode(body),
        type_number=number_for(found.name, release) if found.channel in NUMBER_TABLES else None,
        file=_header_kept(original, release) if original else None,
    )


def _header_kept(record: Record, release: Release) -> dict[str, Any]:
    dropped = ("kind",) if record.release == release else ("kind", "protocol_version")
    return {key: value for key, value in (record.file or {}).items() if key not in dropped}
