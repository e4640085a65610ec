"""Every error that slurmpack raises about its input."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any


class SlurmpackError(Exception):
    """The base of all errors about input, output and peers."""


class UnknownReleaseError(SlurmpackError, ValueError):
    """A release name or protocol number outside the supported range."""


class UnknownTypeError(SlurmpackError, ValueError):
    """A message type that has no schema in the release asked for."""


class MalformedTextError(SlurmpackError, ValueError):
    """A host list or a TRES text that Slurm would not have written."""


class _LocatedError(SlurmpackError):
    """An error that gains its location as it passes outwards through the layers."""

    def __init__(
        self,
        reason: str,
        *,
        source: str | None = None,
        offset: int | None = None,
        type: str | None = None,
        release: str | None = None,
        field: str | None = None,
    ) -> None:
        Exception.__init__(self, reason)
        self.reason = reason
        self.source = source
        self.offset = offset
        self.type = type
        self.release = release
        self.field = field

    def _location(self) -> list[str | None]:
        release = self.release and f"release {self.release}"
        return [
            self.source,
            None if self.offset is None else f"offset {self.offset}",
            f"{self.type} ({release})" if self.type and release else self.type or release,
            self.field and f"field {self.field}",
        ]

    def __str__(self) -> str:
        return ": ".join(part for part in (*self._location(), self.reason) if part)


class DecodeError(_LocatedError):
    """Bytes that are not what the format says. `offset` is where the fault lies."""

    record_offset: int | None = None
    """Where the damaged record starts in `source`."""
    raw: bytes | None = None
    """The damaged body, if its bounds are known."""

    def __str__(self) -> str:
        if self.record_offset in (None, self.offset):
            return super().__str__()
        return f"{super().__str__()} (in the record at offset {self.record_offset})"


class TruncatedError(DecodeError):
    """The bytes end too soon; more of them might complete the value."""


class LimitError(DecodeError):
    """Input beyond one of the stated limits."""


class EncodeError(_LocatedError):
    """A value that the release cannot carry."""


class UnreadableInputError(SlurmpackError):
    """Input of which nothing can be read."""


class DamagedInputError(SlurmpackError):
    """Raised once, after all that was readable has been delivered."""

    def __init__(self, errors: list[DecodeError], count: int) -> None:
        super().__init__(errors, count)
        self.errors = errors
        """The first faults found; `count` says how many there were in all."""
        self.count = count
        self.tables: Mapping[str, Any] = {}
        """From `read_tables`: the rows that were readable."""

    def __str__(self) -> str:
        more = f" (and {self.count - 1} more)" if self.count > 1 else ""
        return f"{self.errors[0]}{more}"


class OutputError(SlurmpackError):
    """Output that cannot be written, or would destroy something."""


class MissingExtraError(SlurmpackError, ImportError):
    """A feature whose optional dependency is not installed."""
