"""The private mapping file: a line with the key, then a line for each pseudonym, all JSON."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice

from slurmpack.errors import UnreadableInputError
from slurmpack.extract.pseudonyms import KEY_BYTES, PSEUDONYM, Pseudonyms
from slurmpack.output.atomic import atomic_file
from slurmpack.sources.unwrap.files import lines_of
from slurmpack.terminal import printable

_MARK, _VERSION = "slurmpack_mapping", 1
# Beyond this many, a pseudonym may be written twice, which does no harm.
_MOST_REMEMBERED = 500_000


@contextmanager
def remembered_in(path: str) -> Iterator[Pseudonyms]:
    """Pseudonyms that go on from the file's. It gains the new ones if the block ends well."""
    exists = os.path.exists(path) and os.path.getsize(path) > 0
    pseudonyms = Pseudonyms(_key_in(path) if exists else None)
    written: set[str] = set()

    def is_new(pseudonym: str) -> bool:
        if pseudonym in written:
            return False
        if len(written) < _MOST_REMEMBERED:
            written.add(pseudonym)
        return True

    with atomic_file(path, None) as output:

        def write(kind: str, pseudonym: str, original: str) -> None:
            if is_new(pseudonym):
                output.write(_line({"kind": kind, "pseudonym": pseudonym, "original": original}))

        if exists:
            for kind, pseudonym, original in _entries(path):
                pseudonyms.restore(kind, pseudonym, original)
                is_new(pseudonym)
            output.writelines(
                line.encode(errors="surrogateescape") + b"\n" for _, line in _lines(path)
            )
        else:
            output.write(_line({_MARK: _VERSION, "key": pseudonyms.key.hex()}))
        pseudonyms.on_new = write
        yield pseudonyms


def revealed(text: str, path: str) -> str:
    """The text with the original in place of each of the mapping file's pseudonyms."""
    _key_in(path)
    wanted = set(PSEUDONYM.findall(text))
    # A job's name can hold what a terminal would obey.
    originals = {new: printable(original) for _, new, original in _entries(path) if new in wanted}
    return PSEUDONYM.sub(lambda found: originals.get(found[0], found[0]), text)


def _line(entry: dict[str, object]) -> bytes:
    return json.dumps(entry).encode() + b"\n"


def _lines(path: str) -> Iterator[tuple[int, str]]:
    return ((number, line) for number, line in enumerate(lines_of(path), 1) if line.strip())


def _parsed(line: str) -> object:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None


def _key_in(path: str) -> bytes:
    first = next((_parsed(line) for _, line in _lines(path)), None)
    if isinstance(first, dict) and first.get(_MARK) == _VERSION:
        with suppress(ValueError):
            if len(key := bytes.fromhex(str(first.get("key")))) == KEY_BYTES:
                return key
    raise UnreadableInputError(f"{path}: not a mapping file of `extract`")


def _entries(path: str) -> Iterator[tuple[str, str, str]]:
    for number, line in islice(_lines(path), 1, None):
        match _parsed(line):
            case {"kind": str(kind), "pseudonym": str(pseudonym), "original": str(original)}:
                yield kind, pseudonym, original
            case _:
                raise UnreadableInputError(f"{path}: line {number} of the mapping is damaged")
