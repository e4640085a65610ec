"""Shares the input out: each queue and each archive is read by itself."""

from __future__ import annotations

import hashlib
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, cast

from slurmpack.errors import DecodeError, SlurmpackError, UnreadableInputError
from slurmpack.sources import archive, queue
from slurmpack.sources.files import files_under, single_file
from slurmpack.sources.recognition import Recognised, recognised_inputs
from slurmpack.sources.record import Options, Problem


class OneFile(NamedTuple):
    name: str
    path: str
    """Good in any working folder."""

    @property
    def files(self) -> list[str]:
        return [self.path]

    def inputs(self, options: Options) -> Iterator[Recognised | Problem]:
        try:
            with open(self.path, "rb") as file:
                cast(Any, file.raw).name = self.name
                yield from recognised_inputs([file], options)
        except OSError as error:
            yield UnreadableInputError(f"{self.name}: {error.strerror}")


class TheRest(NamedTuple):
    """Read in order by one process, since a connection can go on from one capture to the next."""

    paths: list[str]
    files: list[str]
    taken: frozenset[str]
    """The names of the files under `paths` that are read by themselves."""

    @property
    def name(self) -> str:
        return ", ".join(self.paths)

    def inputs(self, options: Options) -> Iterator[Recognised | Problem]:
        for item in recognised_inputs(self.paths, options):
            if isinstance(item, Recognised):
                is_taken = item.source.outermost.name in self.taken
            else:
                is_taken = isinstance(item, DecodeError) and item.source in self.taken
            if not is_taken:
                yield item


Share = OneFile | TheRest


def shares_of(paths: Sequence[str], *, can_split: bool, output: str) -> list[Share]:
    alone: list[OneFile] = []
    other_paths, other_files = [], []
    for path in paths:
        found = list(files_under(path)) if path != "-" and os.path.isdir(path) else [path]
        others = []
        for file in found:
            if not isinstance(file, str):
                others.append(path)
            elif can_split and _stands_alone(file):
                alone.append(OneFile(file, os.path.realpath(file)))
            elif file == path or not _is_inside(file, output) or _is_inside(path, output):
                others.append(file)
        if others or not found:
            other_paths.append(path)
            other_files += others
    rest = TheRest(other_paths, other_files, frozenset(file.name for file in alone))
    return [*alone, rest] if other_paths else [*alone]


def _is_inside(path: str, folder: str) -> bool:
    return (os.path.realpath(path) + os.sep).startswith(os.path.realpath(folder) + os.sep)


def _stands_alone(path: str) -> bool:
    if path != "-" and os.path.isfile(os.path.realpath(path)):
        with suppress(SlurmpackError), single_file(path) as source:
            is_known = queue.recognises(source) or archive.recognises(source)
            return is_known and bool(source.peek(1))
    return False


def _status(path: str) -> os.stat_result | None:
    """None for anything but a regular file."""
    with suppress(OSError):
        status = os.fstat(0) if path == "-" else os.stat(path)
        return status if stat.S_ISREG(status.st_mode) else None
    return None


def size_of(share: Share) -> int:
    return sum(status.st_size for status in map(_status, share.files) if status)


def fingerprint(share: Share, settings: object) -> str:
    """Changes when a file does. A stream's is never the same twice."""
    facts: list[object] = [share.name, settings]
    for path in share.files:
        status = None if path == "-" else _status(path)
        facts.append((path, status.st_size, status.st_mtime_ns) if status else os.urandom(8))
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]


def output_mode(shares: Sequence[Share], group: int) -> int:
    """Lets nobody read who can't read all the input. `group` is that of the output."""
    umask = os.umask(0)
    os.umask(umask)
    mode = 0o666 & ~umask
    for path in (path for share in shares for path in share.files):
        if status := _status(path):
            others = status.st_mode & 0o7
            members = status.st_mode & 0o70 if status.st_gid == group else others << 3
            mode &= 0o600 | members & status.st_mode | others
        elif path == "-" or os.path.exists(path):
            mode &= 0o600
    return mode
