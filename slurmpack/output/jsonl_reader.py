"""For `encode`: from JSON Lines back to records, refusing whatever would not be written whole."""

from __future__ import annotations

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from slurmpack.errors import EncodeError, SlurmpackError
from slurmpack.messages.catalog import codec_for, find, is_name
from slurmpack.messages.numbers import numbers_by_name
from slurmpack.sources.json_lines.entries import CHECK_KEY, ROUNDED, entry_in, is_remark
from slurmpack.sources.json_lines.values import from_json
from slurmpack.sources.record import Record
from slurmpack.sources.stream import Input
from slurmpack.sources.unwrap.text import byte_lines
from slurmpack.wire import nodes
from slurmpack.wire.releases import Release, as_release


def records_in(source: Input) -> Iterator[Record | EncodeError]:
    """A record's `source` is its file and line."""
    unchecked = _UncheckedIntegers()
    for number, (offset, line) in enumerate(byte_lines(source), start=1):
        if is_remark(line):
            continue
        place = f"{source.name}: line {number}"
        try:
            entry = entry_in(line)
            if entry.get(CHECK_KEY) is None:
                unchecked.add(line)
            yield _record(entry, place, offset)
        except EncodeError as error:
            error.source = place
            yield error
        except SlurmpackError as error:
            yield EncodeError(str(error), source=place)
    if unchecked.are_rounded:
        raise EncodeError(f"the file's {ROUNDED}", source=source.name)


class _UncheckedIntegers:
    """Detects huge integers that were rounded to doubles, in lines with no check key.

    A printed double ends in zeros, but so do a few exact integers in a hundred. So several
    integers must look rounded, and none may look exact.
    """

    _HUGE = re.compile(rb'": ?([0-9]{18,20})\b')
    _ENOUGH = 4

    def __init__(self) -> None:
        self._like_doubles: set[int] = set()
        self._has_exact = False

    def add(self, line: bytes) -> None:
        for value in () if self._has_exact else map(int, self._HUGE.findall(line)):
            if value != Decimal(repr(float(value))):
                self._has_exact = True
            elif len(self._like_doubles) < self._ENOUGH:
                self._like_doubles.add(value)

    @property
    def are_rounded(self) -> bool:
        return not self._has_exact and len(self._like_doubles) == self._ENOUGH


def _record(entry: dict[str, Any], place: str, offset: int) -> Record:
    name, release = entry["type"], as_release(entry["release"])
    found, number = find(name), _dbd_number(name, release)
    try:
        if entry.get("body") is None and "raw" in entry and (number is not None or is_name(name)):
            body, raw = None, from_json(entry["raw"], nodes.Blob(), "raw")
            if not isinstance(raw, bytes):
                raise EncodeError('needs the form {"$bytes": "..."}', field="raw")
        else:
            codec = codec_for(name, release)
            body = from_json(entry.get("body"), codec.layout)
            raw = codec.encode(body)
    except EncodeError as error:
        error.type, error.release = name, release
        raise
    is_dbd = number is not None and entry.get("channel", "dbd") == "dbd"
    return Record(
        type=name,
        channel="dbd" if is_dbd else found.channel if found else "rpc",
        release=release,
        source=place,
        offset=offset,
        body=body,
        raw=raw,
        type_number=number,
        file=entry.get("file"),
    )


def _dbd_number(name: str, release: Release) -> int | None:
    if (match := re.fullmatch("UNKNOWN_([0-9]{1,5})", name)) and int(match[1]) <= 0xFFFF:
        return int(match[1])
    return numbers_by_name("dbd_types", release).get(name)
