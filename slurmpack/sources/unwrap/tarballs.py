"""The files in a tarball, read as a stream. Nothing is extracted."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from functools import partial
from typing import IO, Any, cast

from slurmpack.errors import DecodeError, TruncatedError, UnreadableInputError
from slurmpack.sources.record import Problem
from slurmpack.sources.stream import Input
from slurmpack.sources.unwrap.lookalikes import named_like

_BLOCK = 512
_LONGEST_HEADER = 1 << 16


def is_tarball(source: Input) -> bool:
    return source.peek(262)[257:] == b"ustar"


class _Bounded:
    """What `tarfile` reads from. Left alone, it believes any length that a header states."""

    def __init__(self, tarball: Input) -> None:
        self._tarball = tarball
        self._has_ended = False
        self.next_header = 0

    def read(self, size: int) -> bytes:
        if self._tarball.position > self.next_header + _LONGEST_HEADER:
            raise ValueError(f"a file's header is longer than {_LONGEST_HEADER:,} bytes")
        if self._has_ended:
            raise ValueError("unexpected end of data")
        data = self._tarball.read(size)
        self._has_ended = not data
        return data


def members(tarball: Input) -> Iterator[Input | Problem | str]:
    """A bare name is that of a link which is not followed."""
    import tarfile

    # tarfile lets these through when an extended header is damaged.
    failures = (tarfile.TarError, ValueError, IndexError, OverflowError, RecursionError)

    def content(member: IO[bytes]) -> Iterator[bytes]:
        try:
            # A larger read would lose its first part if the tarball ended inside it.
            yield from iter(partial(cast(Any, member).raw.read, 8 * _BLOCK), b"")
        except failures:
            raise TruncatedError("the tarball is cut off inside this file") from None

    stream, links = _Bounded(tarball), _Links()
    try:
        with tarfile.open(fileobj=cast(IO[bytes], stream), mode="r|", bufsize=_BLOCK) as tar:
            while entry := tar.next():
                cast(Any, tar).members.clear()
                stream.next_header = tar.offset
                name = f"{tarball.name}:{entry.name.removeprefix('./')}"
                if entry.issym():
                    yield from links.add(name, entry.name, entry.linkname)
                elif entry.isfile() and (member := tar.extractfile(entry)):
                    links.add_file(entry.name)
                    yield Input(name, content(member), parent=tarball, named=False)
            end = tar.offset
    except failures as error:
        reason = f"the tarball is damaged or cut off ({error})"
        yield DecodeError(reason, source=tarball.name, offset=tarball.position)
        return
    yield from links.dangling()
    # tarfile takes a damaged or missing header for the end, which is really two blocks of zeros.
    is_padding = all(not chunk.strip(b"\0") for chunk in iter(tarball.read_some, b""))
    if not is_padding or tarball.position < end + _BLOCK:
        reason = "the tarball is damaged or cut off, and any later files in it are lost"
        yield DecodeError(reason, source=tarball.name, offset=end)


class _Links:
    """Finds inputs that were packed as symbolic links, without the file that they point to."""

    def __init__(self) -> None:
        self._files: set[int] = set()
        self._targets: dict[str, str] = {}

    def add_file(self, path: str) -> None:
        # A hash, since there may be millions of long names.
        self._files.add(hash(posixpath.normpath(path)))

    def add(self, name: str, path: str, target: str) -> Iterator[str]:
        """Yields the name of a link that is unrelated."""
        if named_like(path) or named_like(target):
            self._targets[name] = posixpath.normpath(
                posixpath.join(posixpath.dirname(path), target)
            )
        else:
            yield name

    def dangling(self) -> Iterator[UnreadableInputError]:
        for name, target in self._targets.items():
            if hash(target) not in self._files:
                yield UnreadableInputError(
                    f"{name}: a link to {target}, which is not in the tarball; "
                    "`tar -h` packs the files themselves"
                )
