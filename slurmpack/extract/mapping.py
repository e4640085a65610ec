"""The private mapping file: a line with the key, then a line for each pseudonym, all JSON."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from slurmpack.errors import UnreadableInputError
from slurmpack.extract.pseudonyms import KEY_BYTES, Pseudonyms
from slurmpack.output.atomic import atomic_file
from slurmpack.sources.json_lines.entries import is_remark
from slurmpack.sources.unwrap.files import lines_of

_MARK, _VERSION = "slurmpack_mapping", 1
# Beyond this many, a pseudonym may be written twice, which does no harm.
_MOST_REMEMBERED = 500_000


@contextmanager
def remembered_in(path: str) -> Iterator[Pseudonyms]:
    """Pseudonyms that go on from the file's. It gains the new ones if the block ends well."""
    exists = os.path.exists(path) and os.path.getsize(path) > 0
    pseudonyms = Pseudonyms(_key_in(_lines(path), path) if exists else None)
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
            for kind, pseudonym, original in entries_in(path):
                pseudonyms.restore(kind, pseudonym, original)
                is_new(pseudonym)
            for line in lines_of(path):
                output.write(line.encode(errors="surrogateescape") + b"\n")
        else:
            output.write(_line({_MARK: _VERSION, "key": pseudonyms.key.hex()}))
        pseudonyms.on_new = write
        yield pseudonyms


def _line(entry: dict[str, object]) -> bytes:
    return json.dumps(entry).encode() + b"\n"


def _lines(path: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(lines_of(path), 1):
        if not is_remark(line.encode(errors="surrogateescape")):
            yield number, line


def _parsed(line: str) -> object:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None


def _key_in(lines: Iterator[tuple[int, str]], path: str) -> bytes:
    first = _parsed(next(lines, (0, ""))[1])
    if isinstance(first, dict) and first.get(_MARK) == _VERSION:
        with suppress(ValueError):
            if len(key := bytes.fromhex(str(first.get("key")))) == KEY_BYTES:
                return key
    start = f'{{"{_MARK}": {_VERSION}, "key": ...}}'
    raise UnreadableInputError(f"{path}: not a mapping file of `extract`, which starts {start}")


def entries_in(path: str) -> Iterator[tuple[str, str, str]]:
    """Each pseudonym's kind, the pseudonym and its original."""
    lines = _lines(path)
    _key_in(lines, path)
    for number, line in lines:
        match _parsed(line):
            case {"kind": str(kind), "pseudonym": str(pseudonym), "original": str(original)}:
                yield kind, pseudonym, original
            case _:
                reason = "it is not a JSON object with the texts kind, pseudonym and original"
                raise UnreadableInputError(f"{path}: line {number} is damaged: {reason}")
