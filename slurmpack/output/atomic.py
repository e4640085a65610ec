"""Files and folders that appear whole or not at all, and never in place of an input."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO

from slurmpack.errors import OutputError
from slurmpack.output.access import PRIVATE, Access
from slurmpack.sources.unwrap.files import is_inside

_BUFFER_BYTES = 1 << 18


def refuse_overwriting(path: str, *, inputs: Iterable[str], force: bool) -> None:
    if path == "-":
        if sys.stdout.isatty():
            raise OutputError("refusing to write binary data to a terminal")
        return
    if not os.path.exists(path):
        return
    for source in inputs:
        with suppress(OSError, ValueError, AttributeError):  # A closed sys.stdin is None.
            status = os.fstat(sys.stdin.fileno()) if source == "-" else os.stat(source)
            if os.path.samestat(status, os.stat(path)):
                raise OutputError(f"{path} is the input, which is never changed")
    if os.path.isdir(path):
        raise OutputError(f"{path} is a folder: name a file")
    if os.path.isfile(path) and os.path.getsize(path) and not force:
        raise OutputError(f"{path} exists: use --force to replace it")


def refuse_writing_inside(path: str, inputs: Iterable[str]) -> None:
    if path != "-" and any(is_inside(path, folder) for folder in filter(os.path.isdir, inputs)):
        raise OutputError(f"{path} is inside the input, which is never changed")


class Claim:
    """An output path, and the file that was there when the work began.

    No other file at that path may be replaced or removed.
    """

    def __init__(self, path: str) -> None:
        self.path = path
        self._found = _identity(path)

    def verify(self) -> None:
        if _identity(self.path) not in (None, self._found):
            verb = "changed" if self._found else "appeared"
            raise OutputError(f"{self.path} {verb} during the run, and is left as it is")

    def give_to(self, finished: str, real_path: str) -> None:
        """The caller removes the name `finished`, if it is still there."""
        if self._found is None:
            # Unlike a rename, a link fails if the name is taken. Not every file system has them.
            with suppress(OSError):
                return os.link(finished, real_path)
        self.verify()
        return os.replace(finished, real_path)


def _identity(path: str) -> tuple[int, ...] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


@contextmanager
def atomic_file(
    path: str, access: Access | None, claim: Claim | None = None
) -> Iterator[IO[bytes]]:
    """A seekable file that is synced and takes its name when the block ends without an error.

    `access` comes from `access_for`, or is None for a private file. `-` is standard output.
    Give a `claim` if the work began before this call.
    """
    with _naming_failures(path):
        if path == "-" or (os.path.exists(path) and not os.path.isfile(path)):
            yield from _copied_at_the_end(path)
        else:
            yield from _renamed_at_the_end(claim or Claim(path), access or PRIVATE)


@contextmanager
def atomic_folder(
    path: str, access: Access | Callable[[str], Access] | None, *, inputs: Iterable[str]
) -> Iterator[str]:
    """A private folder to fill, which takes its name when the block ends without an error.

    Everything in the folder is then synced and given `access`, so it must hold no links to inputs.
    A function gives each entry its own access, from its path in the folder. The folder's is "".
    """
    if path == "-":
        raise OutputError("several files can't go to standard output: name a folder")
    refuse_writing_inside(path, inputs)
    real_path = os.path.realpath(path)
    staging = _partial_name(real_path)

    def access_of(entry: str) -> Access:
        return access(entry[len(staging) + 1 :]) if callable(access) else access or PRIVATE

    with _naming_failures(path):
        if os.path.exists(path) and (not os.path.isdir(path) or os.listdir(path)):
            # What is there would be taken for a part of the output.
            raise OutputError(f"{path} exists: name a folder that is new or empty")
        try:
            os.mkdir(staging, 0o700)
            yield staging
            for folder, _, names in os.walk(staging, topdown=False):
                for name in names:
                    with open(os.path.join(folder, name), "rb") as file:
                        _finish(file, access_of(file.name))
                access_of(folder).apply(folder)
                sync_folder(folder)
            os.rename(staging, real_path)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
    sync_folder(os.path.dirname(real_path))


def _finish(file: IO[bytes], access: Access) -> None:
    file.flush()
    access.apply(file.fileno())
    os.fsync(file.fileno())


def _partial_name(path: str) -> str:
    folder, name = os.path.split(path)
    return os.path.join(folder, f".{name[:100]}.{os.urandom(6).hex()}.partial")


@contextmanager
def _naming_failures(path: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OutputError(f"{path}: can't be written: {error.strerror or error}") from error


def start_syncing(file: IO[bytes]) -> None:
    """Lets the disk work meanwhile on a file that is to be synced, and won't be read."""
    with suppress(OSError, AttributeError):
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def link_whole_file(finished: str, path: str, access: Access) -> bool:
    """Syncs a file and gives it a second name. False if it can't, as where there are no links."""
    try:
        with open(finished, "r+b") as file:
            _finish(file, access)
        os.link(finished, path)
    except OSError:
        return False
    return True


def _copied_at_the_end(path: str) -> Iterator[IO[bytes]]:
    with tempfile.TemporaryFile() as spool:
        yield spool
        spool.seek(0)
        if path == "-":
            shutil.copyfileobj(spool, sys.stdout.buffer)
        else:
            with open(path, "wb") as device:
                shutil.copyfileobj(spool, device)


def _renamed_at_the_end(claim: Claim, access: Access) -> Iterator[IO[bytes]]:
    path = os.path.realpath(claim.path)
    folder, temporary = os.path.dirname(path), _partial_name(path)
    nameless = _nameless_file(folder)
    flags = os.O_RDWR | os.O_CREAT | os.O_EXCL
    try:
        descriptor = os.open(temporary, flags, PRIVATE.mode) if nameless is None else nameless
        with open(descriptor, "w+b", _BUFFER_BYTES) as file:
            yield file
            _finish(file, access)
            if nameless is not None:
                _give_name(nameless, temporary)
        claim.give_to(temporary, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(temporary)
    sync_folder(folder)


def _nameless_file(folder: str) -> int | None:
    """Where the file system has them, not even a kill leaves anything behind."""
    if not hasattr(os, "O_TMPFILE") or not os.path.isdir("/proc/self/fd"):
        return None
    try:
        return os.open(folder, os.O_RDWR | os.O_TMPFILE, PRIVATE.mode)
    except OSError:
        return None


def _give_name(descriptor: int, path: str) -> None:
    descriptors = os.open("/proc/self/fd", os.O_RDONLY)
    try:
        os.link(str(descriptor), path, src_dir_fd=descriptors, follow_symlinks=True)
    finally:
        os.close(descriptors)


def sync_folder(folder: str) -> None:
    # Some network file systems refuse this, and the file itself is already safe.
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
