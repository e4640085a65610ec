"""The new queue, and the two files beside it that hold and list what was left out."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO

from slurmpack.errors import OutputError
from slurmpack.output.atomic import Claim, atomic_file, refuse_overwriting
from slurmpack.output.jsonl import dumps
from slurmpack.protocol.queue import framed, version_in, version_payload
from slurmpack.sources.queue.framing import Gap, QueueFrame
from slurmpack.sources.stream import Input
from slurmpack.wire.nodes import ByteOrder


def side_files(path: str) -> tuple[str, str]:
    return f"{path}.left-out", f"{path}.left-out.jsonl"


def claim_names(path: str) -> list[Claim]:
    """Those of the queue and of the files beside it."""
    return [Claim(each) for each in (path, *side_files(path))]


def refuse_any_overwriting(path: str, *, inputs: list[str], force: bool) -> None:
    for each in (path, *side_files(path)) if _is_file(path) else (path,):
        refuse_overwriting(each, inputs=inputs, force=force)


def _is_file(path: str) -> bool:
    return path != "-" and (os.path.isfile(path) or not os.path.exists(path))


class QueueOutput:
    def __init__(
        self, claims: list[Claim], source: Input, mode: int | None, stack: ExitStack
    ) -> None:
        self.source = source
        """The input that is being read. The first one gives the files their owner."""
        self._claims, self._mode, self._stack = claims, mode, stack
        self._path, self._owner = claims[0].path, _owner_of(source)
        self._files: list[IO[bytes]] = []
        self._queue = self._opened(claims[0])
        self._byte_order: ByteOrder | None = None
        self._saved_version: tuple[int, ByteOrder] | None = None

    @property
    def has_left_out(self) -> bool:
        return len(self._files) > 1

    def begin(self, version: int, byte_order: ByteOrder) -> None:
        """Writes the version record, unless there is one."""
        if self._byte_order is None:
            self._byte_order = byte_order
            self.write(version_payload(version))

    def write(self, payload: bytes) -> None:
        assert self._byte_order
        self._queue.write(framed(payload, self._byte_order))

    def save_skipped(self, data: bytes) -> None:
        """Takes a gap's bytes as the scanner passes them. `save_gap` follows."""
        self._side_files()[0].write(data)

    def save_gap(self, gap: Gap, reason: str) -> None:
        self._list(gap, reason)

    def save_frame(self, frame: QueueFrame, reason: str, version: int | None) -> None:
        """Under a version record where `version` is known, so that the file reads as a queue."""
        saved, order = self._side_files()[0], frame.byte_order
        if (stated := version_in(frame.payload)) is not None:
            self._saved_version = stated, order
        elif version is not None and (version, order) != self._saved_version:
            self._saved_version = version, order
            saved.write(framed(version_payload(version), order))
        saved.write(framed(frame.payload, order))
        self._list(frame, reason)

    def flush(self) -> None:
        """A full disk, or a name that was taken, must show before the first file gets its name."""
        for file in self._files:
            file.flush()
            os.fsync(file.fileno())
        for claim in self._claims if _is_file(self._path) else ():
            claim.verify()

    def _list(self, span: QueueFrame | Gap, reason: str) -> None:
        saved, index = self._side_files()
        entry = {"source": self.source.name, "offset": span.offset, "size": span.size}
        index.write(dumps(entry | {"saved_at": saved.tell() - span.size, "reason": reason}))

    def _side_files(self) -> list[IO[bytes]]:
        if not self.has_left_out:
            if not _is_file(self._path):
                raise OutputError(
                    "what is left out is saved beside the output: name a file with -o"
                )
            for claim in self._claims[1:]:
                self._opened(claim)
        return self._files[1:]

    def _opened(self, claim: Claim) -> IO[bytes]:
        file = self._stack.enter_context(atomic_file(claim.path, self._mode, claim))
        # slurmctld can't read a file of root's, and replaces it when it next stops.
        if self._owner:
            with suppress(OSError):
                os.fchown(file.fileno(), *self._owner)
        self._files.append(file)
        return file


def _owner_of(source: Input) -> tuple[int, int] | None:
    if source.outermost.size is not None and source.name != "-":
        with suppress(OSError):
            status = os.stat(source.name)
            return status.st_uid, status.st_gid
    return None


@contextmanager
def queue_output(claims: list[Claim], source: Input, mode: int | None) -> Iterator[QueueOutput]:
    """The queue takes its name last, so it never exists without what it left out."""
    path = claims[0].path
    with ExitStack() as stack:
        output = QueueOutput(claims, source, mode, stack)
        yield output
        output.flush()
    if _is_file(path) and not output.has_left_out:
        for stale in side_files(path):
            with suppress(FileNotFoundError):
                os.unlink(stale)
