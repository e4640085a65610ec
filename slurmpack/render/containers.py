"""Puts records back into the kind of file that they came from."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO

from slurmpack.errors import EncodeError
from slurmpack.messages.catalog import NUMBER_TABLES
from slurmpack.messages.numbers import numbers_by_name
from slurmpack.protocol.queue import MAGIC, framed, version_payload
from slurmpack.sources.record import Record


def write_container(records: Iterable[Record], output: IO[bytes]) -> None:
    """The first record decides the kind and the release. No records are an empty queue."""
    rest = iter(records)
    if (first := next(rest, None)) is None:
        return
    alike = _all_like(first, chain([first], rest))
    if first.file and first.file.get("kind") == "message":
        _write_message(alike, output)
    elif first.channel == "dbd":
        _write_queue(first, alike, output)
    elif first.channel == "archive":
        from slurmpack.render.archive_file import write_archive

        write_archive(first, alike, output)
    else:
        raise refusal(first, "only the records of a queue or an archive make a file")


def refusal(record: Record, reason: str, field: str | None = None) -> EncodeError:
    return EncodeError(
        reason, source=record.source, type=record.type, release=record.release, field=field
    )


def _all_like(first: Record, records: Iterable[Record]) -> Iterator[Record]:
    for record in records:
        if record.release != first.release:
            raise refusal(record, f"one file has one release, and this one's is {first.release}")
        if record.channel != first.channel:
            raise refusal(record, f"it can't share a file with {first.type}")
        yield record


def _write_message(records: Iterator[Record], output: IO[bytes]) -> None:
    record = next(records)
    if second := next(records, None):
        raise refusal(second, "the first line is a lone message, so no other can follow")
    if record.file and record.file.get("type_prefix") and record.channel in NUMBER_TABLES:
        numbers = numbers_by_name(NUMBER_TABLES[record.channel], record.release)
        output.write(numbers.get(record.type, record.type_number or 0).to_bytes(2, "big"))
    output.write(record.raw)


def _write_queue(first: Record, records: Iterator[Record], output: IO[bytes]) -> None:
    file = first.file or {}
    byte_order = file.get("byte_order", sys.byteorder)
    version = file.get("protocol_version", first.release.protocol_version)
    if byte_order not in tuple(MAGIC):
        raise refusal(first, 'needs "little" or "big"', "file.byte_order")
    if type(version) is not int or not 0 <= version < 10**10:
        raise refusal(first, "needs a whole number", "file.protocol_version")
    output.write(framed(version_payload(version), byte_order))
    for record in records:
        assert record.type_number is not None
        output.write(framed(record.type_number.to_bytes(2, "big") + record.raw, byte_order))
