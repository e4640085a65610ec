"""What can go wrong with a peer."""

from __future__ import annotations

import errno as errno_names
import os

from slurmpack.errors import SlurmpackError
from slurmpack.messages.numbers import names_by_number
from slurmpack.wire.releases import Release


class StepdError(SlurmpackError):
    """A socket that can't be reached or served, or a peer that left too soon."""


class StepdTimeoutError(StepdError, TimeoutError):
    """A peer that stalled."""


class StepdRefusedError(StepdError):
    """The slurmstepd said no. A refused handshake or adoption has no `errno`."""

    def __init__(self, text: str, rc: int, errno: int | None = None) -> None:
        super().__init__(text, rc, errno)
        self.rc, self.errno = rc, errno

    def __str__(self) -> str:
        return str(self.args[0])


def errno_text(number: int, release: Release) -> str:
    """Such as `errno 1 (EPERM: Operation not permitted)`."""
    if name := errno_names.errorcode.get(number):
        return f"errno {number} ({name}: {os.strerror(number)})"
    name = names_by_number("error_codes", release).get(number) if number else None
    return f"errno {number} ({name})" if name else f"errno {number}"
