"""From what the user named to open inputs: files, folders and standard input."""

from __future__ import annotations

import io
import os
import re
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any, cast

from slurmpack import limits
from slurmpack.errors import UnreadableInputError
from slurmpack.sources.record import Note, Problem
from slurmpack.sources.stream import CHUNK, Input
from slurmpack.sources.unwrap.compression import unpacked
from slurmpack.sources.unwrap.lookalikes import named_like
from slurmpack.sources.unwrap.text import text_lines

Source = str | os.PathLike[str] | IO[bytes]


def as_sources(sources: Source | Iterable[Source]) -> list[Source]:
    if isinstance(sources, bytes | bytearray | memoryview):
        raise TypeError("give a path or a binary file; wrap bytes in io.BytesIO")
    if isinstance(sources, str | os.PathLike) or hasattr(sources, "read"):
        return [cast(Source, sources)]
    return list(sources)


def opened(
    source: Source, ordered: Callable[[list[Any]], list[Any]] = list
) -> Iterator[Input | Problem]:
    """Each input stays open until the next is asked for. `ordered` arranges a folder's files."""
    if not isinstance(source, str | os.PathLike):
        yield _from_file(source, str(getattr(source, "name", "<stream>")), named=True)
    elif source == "-":
        if sys.stdin is None or sys.stdin.isatty():
            yield UnreadableInputError("-: nothing is piped to standard input")
        else:
            yield _from_file(sys.stdin.buffer, "-", named=True)
    elif os.path.isdir(source):
        for found in ordered(list(files_under(os.fspath(source)))):
            yield from _from_path(found, named=False) if isinstance(found, str) else [found]
    else:
        yield from _from_path(os.fspath(source), named=True)


@contextmanager
def single_file(path: str) -> Iterator[Input]:
    """One file or standard input, decompressed. The caller checks `any_fault` at the end."""
    if os.path.isdir(path):
        raise UnreadableInputError(f"{path} is a folder: name a file")
    for source in opened(path):
        if not isinstance(source, Input):
            raise UnreadableInputError(str(source))
        while (content := unpacked(source)) is not None:
            source = Input(source.name, content, parent=source)
            limits.NESTING.check(source.depth)
        yield source


def lines_of(path: str) -> Iterator[str]:
    """The lines of a text file, however it was saved or compressed."""
    with single_file(path) as source:
        yield from text_lines(source)


def files_under(folder: str) -> Iterator[str | Problem]:
    """Regular files, with numbers in names in their order, so that rotated files follow on."""
    failures: list[OSError] = []
    for parent, folders, names in os.walk(folder, onerror=failures.append):
        folders.sort(key=_natural_order)
        for name in sorted(names, key=_natural_order):
            path = os.path.join(parent, name)
            yield from [path] if os.path.isfile(path) else _why_not_a_file(path)
        for path in (os.path.join(parent, name) for name in folders):
            if os.path.islink(path) and not is_inside(path, folder):
                yield Note("a link to a folder, which is not followed: name it to read it", path)
    yield from (UnreadableInputError(f"{e.filename}: {e.strerror}") for e in failures)


def _why_not_a_file(path: str) -> Iterator[UnreadableInputError]:
    """Says nothing of a socket, pipe or device, unless its name suggests one of our inputs."""
    try:
        os.stat(path)
    except OSError as error:
        yield failure_to_open(path, error)
    else:
        if kind := named_like(path):
            reason = f"named like {kind}, but not a regular file: name it to read it"
            yield UnreadableInputError(f"{path}: {reason}")


def failure_to_open(path: str, error: OSError) -> UnreadableInputError:
    link = f"a link to {os.readlink(path)}: " if os.path.islink(path) else ""
    return UnreadableInputError(f"{path}: {link}{error.strerror}")


def is_inside(path: str, folder: str) -> bool:
    """With links resolved. A folder is inside itself."""
    folder = os.path.realpath(folder)
    return os.path.commonpath([os.path.realpath(path), folder]) == folder


def _natural_order(name: str) -> str:
    return re.sub("[0-9]+", lambda number: number[0].zfill(20), name)


def _from_path(path: str, *, named: bool) -> Iterator[Input | Problem]:
    try:
        file = open(path, "rb")  # noqa: SIM115 - only a failure to open belongs in this try
    except OSError as error:
        yield failure_to_open(path, error)
        return
    with file:
        yield _from_file(file, path, named=named)


def _from_file(file: IO[bytes], name: str, *, named: bool) -> Input:
    if not isinstance(file.read(0), bytes):
        raise TypeError(f"{name} must be opened in binary mode")
    size = None
    try:
        status = os.fstat(file.fileno())
    except (OSError, AttributeError):
        pass
    else:
        if stat.S_ISREG(status.st_mode):
            size = status.st_size
    chunks = iter(partial(getattr(file, "read1", file.read), CHUNK), b"")
    # A subclass may change what `read1` gives.
    fetch_into = file.readinto1 if type(file) is io.BufferedReader else None
    return Input(name, chunks, named=named, size=size, fetch_into=fetch_into)
