"""jobacctinfo over any file descriptor, as jobacctinfo_setinfo and getinfo send it."""

from __future__ import annotations

import os
import select
import sys
import time
from typing import Protocol

from slurmpack.errors import TruncatedError
from slurmpack.messages.jobacctinfo import JobacctInfo
from slurmpack.messages.stepd import ResponseJobUsage
from slurmpack.protocol.stepd.bodies import Incomplete, body_at, usage_codec
from slurmpack.serving import RECEIVE_SIZE, reason_of, time_left
from slurmpack.stepd.errors import StepdError, StepdTimeoutError
from slurmpack.wire.nodes import ByteOrder
from slurmpack.wire.releases import ReleaseLike, as_release


class HasFileno(Protocol):
    def fileno(self) -> int: ...


class _Descriptor:
    def __init__(self, file: int | HasFileno, timeout: float | None) -> None:
        self.number = file if isinstance(file, int) else file.fileno()
        self._timeout = timeout
        self._deadline = None if timeout is None else time.monotonic() + timeout

    def __enter__(self) -> _Descriptor:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, TimeoutError):
            text = f"descriptor {self.number}: timed out after {self._timeout:g} s"
            raise StepdTimeoutError(text) from None
        if isinstance(error, OSError):
            raise StepdError(f"descriptor {self.number}: {reason_of(error)}") from error

    def wait_for(self, readiness: int) -> None:
        poller = select.poll()
        poller.register(self.number, readiness)
        left = time_left(self._deadline)
        if not poller.poll(None if left is None else left * 1000):
            raise TimeoutError


def write_usage(
    file: int | HasFileno,
    usage: JobacctInfo | None,
    release: ReleaseLike,
    *,
    timeout: float | None = None,
    byte_order: ByteOrder = sys.byteorder,
) -> None:
    """Write a host-order length and the packed record, past any buffer that `file` has."""
    data = usage_codec(as_release(release), byte_order).encode(ResponseJobUsage(jobacct=usage))
    with _Descriptor(file, timeout) as descriptor:
        while data:
            descriptor.wait_for(select.POLLOUT)
            # More than this could block, though the descriptor is ready.
            data = data[os.write(descriptor.number, data[: select.PIPE_BUF]) :]


def read_usage(
    file: int | HasFileno,
    release: ReleaseLike,
    *,
    timeout: float | None = None,
    byte_order: ByteOrder = sys.byteorder,
) -> JobacctInfo | None:
    """Read one record, and not a byte more. None if the writer had no usage to send."""
    codec, data, needed = usage_codec(as_release(release), byte_order), bytearray(), 0
    with _Descriptor(file, timeout) as descriptor:
        while True:
            try:
                whole: ResponseJobUsage = body_at(codec, data)[0]
            except Incomplete as shortfall:
                needed = shortfall.size
            else:
                return whole.jobacct
            descriptor.wait_for(select.POLLIN)
            if not (more := os.read(descriptor.number, min(needed - len(data), RECEIVE_SIZE))):
                reason = f"closed after {len(data)} of at least {needed} bytes"
                source = f"descriptor {descriptor.number}"
                raise TruncatedError(reason, source=source, type=codec.name, release=codec.release)
            data += more
