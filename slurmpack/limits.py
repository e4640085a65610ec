"""Bounds on what input may ask of us. An environment variable raises each one."""

import os
from typing import NamedTuple

from slurmpack.errors import LimitError, SlurmpackError

_MIB = 1 << 20


class Limit(NamedTuple):
    variable: str
    default: int
    subject: str

    @property
    def value(self) -> int:
        text = os.environ.get(self.variable)
        if text is None:
            return self.default
        if not (text.isascii() and text.isdigit() and len(text) < 20):
            raise SlurmpackError(f"{self.variable} must be a whole number, not {text!r}")
        return int(text)

    def refusal(self, amount: int | None = None) -> LimitError:
        found = "" if amount is None else f" ({amount:,})"
        return LimitError(
            f"over the limit of {self.value:,} {self.subject}{found}; "
            f"set {self.variable} to raise it"
        )

    def check(self, amount: int) -> None:
        if amount > self.value:
            raise self.refusal(amount)


MESSAGE_BYTES = Limit("SLURMPACK_MAX_MESSAGE_BYTES", 128 * _MIB, "bytes in one message")
LINE_BYTES = Limit("SLURMPACK_MAX_LINE_BYTES", 64 * _MIB, "bytes in one line of text")
ESCAPED_CHARACTERS = Limit(
    "SLURMPACK_MAX_ESCAPED_CHARACTERS", 4 * _MIB, "characters in a text that needs escapes"
)
HEX_DUMP_BYTES = Limit("SLURMPACK_MAX_HEX_DUMP_BYTES", 64 * _MIB, "bytes in one hex dump")
BITMAP_BITS = Limit("SLURMPACK_MAX_BITMAP_BITS", 1 << 22, "bits in one bitmap")
HOSTS = Limit("SLURMPACK_MAX_HOSTS", 1 << 20, "hosts in one host list")
NESTING = Limit("SLURMPACK_MAX_NESTING", 8, "levels of nesting")
DATABASE_BYTES = Limit("SLURMPACK_MAX_DATABASE_BYTES", 256_000_000, "bytes of DuckDB's memory")
OPEN_CONNECTIONS = Limit("SLURMPACK_MAX_OPEN_CONNECTIONS", 100_000, "open connections")
EXPANSION = Limit("SLURMPACK_MAX_EXPANSION", 1000, "decompressed bytes per byte of input")
