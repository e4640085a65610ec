"""Divides the input into shares, each of which one task reads from start to end."""

from __future__ import annotations

import hashlib
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, cast

from slurmpack.errors import DecodeError, SlurmpackError, UnreadableInputError
from slurmpack.sources import archive, queue
from slurmpack.sources.recognition import Recognised, recognised_inputs
from slurmpack.sources.record import Options, Problem
from slurmpack.sources.unwrap.files import failure_to_open, files_under, is_inside, single_file

_SMALL_BYTES = 1 << 20
_WORTH_BUNDLING = 32
"""With no more small files than this, each is its own share, and so is resumed by itself."""
_BUNDLE_FILES, _BUNDLE_BYTES = 500, 16 << 20


class OneFile(NamedTuple):
    """A queue or an archive, which needs no other file to be understood."""

    name: str
    path: str
    """Absolute, since a worker may have another working folder."""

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


class Bundle(NamedTuple):
    """Consecutive small files, for which a share each would cost more than reading them."""

    members: list[OneFile]

    @property
    def name(self) -> str:
        return f"{self.members[0].name} to {self.members[-1].name}"

    @property
    def files(self) -> list[str]:
        return [member.path for member in self.members]

    def inputs(self, options: Options) -> Iterator[Recognised | Problem]:
        for member in self.members:
            yield from member.inputs(options)


class TheRest(NamedTuple):
    """The share of all the inputs that can't be read by themselves.

    One process reads them in order, since a connection can go on from one capture to the next.
    """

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


Share = OneFile | Bundle | TheRest


def refuse_missing(paths: Sequence[str]) -> None:
    for path in (path for path in paths if path != "-"):
        try:
            # Opening a pipe would disturb its writer.
            if stat.S_ISFIFO(os.stat(path).st_mode):
                continue
            os.close(os.open(path, os.O_RDONLY))
        except OSError as error:
            raise failure_to_open(path, error) from None


def first_without_input(paths: Sequence[str], options: Options) -> str | None:
    """A file or folder that holds nothing to read, such as the mount point of a missing disk."""
    for path in paths:
        if path != "-" and (os.path.isfile(path) or os.path.isdir(path)):
            found = recognised_inputs([path], options)
            if not any(isinstance(item, Recognised) for item in found):
                return path
    return None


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
            elif file == path or not is_inside(file, output) or is_inside(path, output):
                others.append(file)
        if others or not found:
            other_paths.append(path)
            other_files += others
    rest = TheRest(other_paths, other_files, frozenset(file.name for file in alone))
    return [*_bundled(alone), *([rest] if other_paths else [])]


def _bundled(files: list[OneFile]) -> list[Share]:
    sizes = [size_of(file) for file in files]
    if sum(size < _SMALL_BYTES for size in sizes) <= _WORTH_BUNDLING:
        return [*files]
    groups: list[list[OneFile]] = []
    room = 0
    for file, size in zip(files, sizes, strict=True):
        taken = size if size < _SMALL_BYTES else _BUNDLE_BYTES
        if taken >= room or len(groups[-1]) == _BUNDLE_FILES:
            groups.append([])
            room = _BUNDLE_BYTES
        groups[-1].append(file)
        room -= taken
    return [Bundle(group) if len(group) > 1 else group[0] for group in groups]


def _stands_alone(path: str) -> bool:
    if path.endswith((".old", ".new")):  # Whether it is read depends on the folder around it.
        return False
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


class Fingerprint(NamedTuple):
    """Tells whether an earlier run read the same files with the same settings."""

    whole: str
    members: list[str]
    """A digest for each file of a bundle, since the next export may bundle them differently."""


def fingerprint(share: Share, settings: object) -> Fingerprint:
    parts = share.members if isinstance(share, Bundle) else [share]
    members = [_digest([part.name, settings, *map(_version, part.files)]) for part in parts]
    return Fingerprint(_digest(members), members)


def _version(path: str) -> object:
    """Changes when the file does. A stream's is never the same twice."""
    status = None if path == "-" else _status(path)
    # `cp -p` and rsync set the time of modification, but nothing can set the time of change.
    return (
        (path, status.st_size, status.st_mtime_ns, status.st_ctime_ns) if status else os.urandom(8)
    )


def _digest(facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]
