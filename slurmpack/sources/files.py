"""From what the user named to open inputs: files, folders, standard input and tar members."""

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
from slurmpack.errors import DecodeError, TruncatedError, UnreadableInputError
from slurmpack.sources.compression import unpacked
from slurmpack.sources.record import Problem
from slurmpack.sources.stream import CHUNK, Input

Source = str | os.PathLike[str] | IO[bytes]
_TAR_BLOCK = 512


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


def files_under(folder: str) -> Iterator[str | UnreadableInputError]:
    """Regular files, with numbers in names in their order, so that rotated files follow on."""
    failures: list[OSError] = []
    for parent, folders, names in os.walk(folder, onerror=failures.append):
        folders.sort(key=_natural_order)
        paths = (os.path.join(parent, name) for name in sorted(names, key=_natural_order))
        yield from filter(os.path.isfile, paths)
    yield from (UnreadableInputError(f"{e.filename}: {e.strerror}") for e in failures)


def _natural_order(name: str) -> str:
    return re.sub("[0-9]+", lambda number: number[0].zfill(20), name)


def _from_path(path: str, *, named: bool) -> Iterator[Input | Problem]:
    try:
        file = open(path, "rb")  # noqa: SIM115 - only a failure to open belongs in this try
    except OSError as error:
        yield UnreadableInputError(f"{path}: {error.strerror}")
        return
    with file:
        yield _from_file(file, path, named=named)


def _from_file(file: IO[bytes], name: str, *, named: bool) -> Input:
    if not isinstance(file.read(0), bytes):
        raise TypeError(f"{name} must be opened in binary mode")
    mode = size = None
    try:
        status = os.fstat(file.fileno())
    except (OSError, AttributeError):
        pass
    else:
        if stat.S_ISREG(status.st_mode):
            mode, size = stat.S_IMODE(status.st_mode), status.st_size
    chunks = iter(partial(getattr(file, "read1", file.read), CHUNK), b"")
    # A subclass may change what `read1` gives.
    fetch_into = file.readinto1 if type(file) is io.BufferedReader else None
    return Input(name, chunks, named=named, mode=mode, size=size, fetch_into=fetch_into)


def is_tarball(source: Input) -> bool:
    return source.peek(262)[257:] == b"ustar"


def tar_members(tarball: Input) -> Iterator[Input | Problem]:
    """Read as a stream; nothing is extracted."""
    import tarfile

    # tarfile lets these through when an extended header is damaged.
    failures = (tarfile.TarError, ValueError, IndexError, OverflowError, RecursionError)

    def content(member: IO[bytes]) -> Iterator[bytes]:
        try:
            # A larger read would lose its first part if the tarball ended inside it.
            yield from iter(partial(cast(Any, member).raw.read, 8 * _TAR_BLOCK), b"")
        except failures:
            raise TruncatedError("the tarball is cut off inside this file") from None

    try:
        with tarfile.open(fileobj=cast(IO[bytes], tarball), mode="r|", bufsize=_TAR_BLOCK) as tar:
            while entry := tar.next():
                cast(Any, tar).members.clear()
                if entry.isfile() and (member := tar.extractfile(entry)):
                    name = f"{tarball.name}:{entry.name.removeprefix('./')}"
                    yield Input(name, content(member), parent=tarball, named=False)
            end = tar.offset
    except failures as error:
        reason = f"the tarball is damaged or cut off ({error})"
        yield DecodeError(reason, source=tarball.name, offset=tarball.position)
        return
    # tarfile takes a damaged or missing header for the end, which is really two blocks of zeros.
    is_padding = all(not chunk.strip(b"\0") for chunk in iter(tarball.read_some, b""))
    if not is_padding or tarball.position < end + _TAR_BLOCK:
        reason = "the tarball is damaged or cut off, and any later files in it are lost"
        yield DecodeError(reason, source=tarball.name, offset=end)
