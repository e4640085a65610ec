"""The new queue, and the two files beside it that hold and list what was left out."""

from __future__ import annotations

import mmap
import os
from collections.abc import Callable, Container, Iterator
from contextlib import ExitStack, contextmanager, suppress
from tempfile import SpooledTemporaryFile
from typing import IO

from slurmpack.errors import OutputError
from slurmpack.output.access import Access
from slurmpack.output.atomic import Claim, atomic_file, refuse_overwriting
from slurmpack.output.jsonl import dumps
from slurmpack.protocol.queue import (
    FRAMING_BYTES,
    framed,
    payload_size,
    version_in,
    version_payload,
)
from slurmpack.reports.checks.findings import Finding
from slurmpack.reports.checks.own_output import require_sound
from slurmpack.rescue.queues.held import Message
from slurmpack.sources.queue.framing import Gap, QueueFrame
from slurmpack.sources.unwrap.files import files_under
from slurmpack.wire.nodes import ByteOrder
from slurmpack.wire.releases import Release

_SCRATCH_IN_MEMORY = 1 << 20


def side_files(path: str) -> tuple[str, str]:
    return f"{path}.left-out", f"{path}.left-out.jsonl"


def _is_file(path: str) -> bool:
    return path != "-" and (os.path.isfile(path) or not os.path.exists(path))


class QueueOutput:
    def __init__(self, claims: list[Claim], access: Access, stack: ExitStack) -> None:
        self._claims, self._access, self._stack = claims, access, stack
        self._path = claims[0].path
        self._files: list[IO[bytes]] = []
        self._queue = self._opened(claims[0])
        self._byte_order: ByteOrder | None = None
        self._saved_version: tuple[int, ByteOrder] | None = None

    @property
    def has_left_out(self) -> bool:
        return len(self._files) > 1

    @property
    def has_begun(self) -> bool:
        return self._byte_order is not None

    def scratch_file(self) -> IO[bytes]:
        """A nameless file beside the output, since the temporary folder is often small."""
        folder = os.path.dirname(os.path.realpath(self._path)) if _is_file(self._path) else None
        return self._stack.enter_context(SpooledTemporaryFile(_SCRATCH_IN_MEMORY, dir=folder))

    def begin(self, version: int, byte_order: ByteOrder) -> None:
        self._byte_order = byte_order
        self.write(version_payload(version))

    def write(self, payload: bytes) -> None:
        assert self._byte_order
        self._queue.write(framed(payload, self._byte_order))

    def require_sound(self, named: Release | None, on_warning: Callable[[Finding], None]) -> None:
        require_sound(self._queue, self._path, release=named, on_warning=on_warning)

    def remove(self, offsets: Container[int | None]) -> dict[int, int]:
        """Cuts the messages at `offsets` out. Returns the offset of each by its number, from 0."""
        assert self._byte_order
        removed, number, start, kept = {}, -1, 0, 0
        with mmap.mmap(self._queue.fileno(), 0) as data:
            while start < len(data):
                size = payload_size(data[start : start + FRAMING_BYTES], 0, self._byte_order)
                size += FRAMING_BYTES
                if start in offsets:
                    removed[number] = start
                else:
                    data.move(kept, start, size)
                    kept += size
                number, start = number + 1, start + size
        self._queue.truncate(self._queue.seek(kept))
        return removed

    def save_skipped(self, data: bytes) -> None:
        """Takes a gap's bytes as the scanner passes them. `save_gap` follows."""
        self._side_files()[0].write(data)

    def save_gap(self, source: str, gap: Gap, reason: str) -> None:
        self._list(source, gap, reason)

    def save_message(self, message: Message, reason: str) -> None:
        self.save_frame(message.origin.source, message.frame, reason, message.origin.version)

    def save_frame(self, source: str, frame: QueueFrame, reason: str, version: int | None) -> None:
        """Under a version record where `version` is known, so that the file reads as a queue."""
        saved, order = self._side_files()[0], frame.byte_order
        if (stated := version_in(frame.payload)) is not None:
            self._saved_version = stated, order
        elif version is not None and (version, order) != self._saved_version:
            self._saved_version = version, order
            saved.write(framed(version_payload(version), order))
        saved.write(framed(frame.payload, order))
        self._list(source, frame, reason)

    def flush(self) -> None:
        """A full disk, or a name that was taken, must show before the first file gets its name."""
        for file in self._files:
            file.flush()
            os.fsync(file.fileno())
        for claim in self._claims if _is_file(self._path) else ():
            claim.verify()

    def _list(self, source: str, span: QueueFrame | Gap, reason: str) -> None:
        saved, index = self._side_files()
        entry = {"source": source, "offset": span.offset, "size": span.size}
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
        file = self._stack.enter_context(atomic_file(claim.path, self._access, claim))
        self._files.append(file)
        return file


@contextmanager
def queue_output(
    path: str, access: Access, *, inputs: list[str], force: bool
) -> Iterator[QueueOutput]:
    """The queue takes its name last, so it never exists without what it left out."""
    claims = [Claim(each) for each in (path, *side_files(path))]
    in_folders = (file for folder in filter(os.path.isdir, inputs) for file in files_under(folder))
    files = [*inputs, *(file for file in in_folders if isinstance(file, str))]
    for claim in claims if _is_file(path) else claims[:1]:
        refuse_overwriting(claim.path, inputs=files, force=force)
    with ExitStack() as stack:
        output = QueueOutput(claims, access, stack)
        yield output
        output.flush()
    if _is_file(path) and not output.has_left_out:
        for stale in side_files(path):
            with suppress(FileNotFoundError):
                os.unlink(stale)
