"""The private mapping file: a line with the key, then a line for each pseudonym, all JSON."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from slurmpack.errors import UnreadableInputError
from slurmpack.extract.pseudonyms import KEY_BYTES, PSEUDONYM, Pseudonyms
from slurmpack.output.atomic import atomic_file
from slurmpack.terminal import printable

_MARK, _VERSION = "slurmpack_mapping", 1
_LONGEST_FIRST_LINE = 1000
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
            with open(path, "rb") as earlier:
                shutil.copyfileobj(earlier, output)
                earlier.seek(-1, os.SEEK_END)
                output.write(b"\n" * (earlier.read() != b"\n"))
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


def _key_in(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            first = json.loads(file.readline(_LONGEST_FIRST_LINE))
        if first[_MARK] == _VERSION and len(key := bytes.fromhex(first["key"])) == KEY_BYTES:
            return key
    except OSError as error:
        raise UnreadableInputError(f"{path}: {error.strerror}") from None
    except (ValueError, TypeError, KeyError):
        pass
    raise UnreadableInputError(f"{path}: not a mapping file of `extract`")


def _entries(path: str) -> Iterator[tuple[str, str, str]]:
    with open(path, "rb") as file:
        file.readline()
        for number, line in enumerate(file, start=2):
            try:
                entry = json.loads(line)
            except (ValueError, RecursionError):
                entry = None
            match entry:
                case {"kind": str(kind), "pseudonym": str(pseudonym), "original": str(original)}:
                    yield kind, pseudonym, original
                case _ if line.strip():
                    raise UnreadableInputError(f"{path}: line {number} of the mapping is damaged")
