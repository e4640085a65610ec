"""A u16 type number and a body: what queues, persistent connections and batches carry."""

from __future__ import annotations

from typing import Any, NamedTuple

from slurmpack.errors import EncodeError, TruncatedError, UnknownTypeError
from slurmpack.messages.catalog import NUMBER_TABLES, codec_for, find, optional_codec
from slurmpack.messages.numbers import Table, number_of, numbers_by_name, numbers_of, type_name
from slurmpack.wire.releases import Release

TYPE_BYTES = 2
DBD_NUMBERS = range(number_of("DBD_INIT"), number_of("DBD_INIT") + 200)
"""slurmdbd's block of type numbers, with room for later releases."""
PERSIST_INITS = numbers_of("REQUEST_PERSIST_INIT", "REQUEST_PERSIST_INIT_TLS")


class Payload(NamedTuple):
    release: Release
    number: int
    raw: bytes
    """The body's bytes."""

    @property
    def type(self) -> str:
        return type_name(table_of(self.number), self.number, self.release)

    def decode(self) -> Any:
        """The body, or None if the type has no schema. Raises DecodeError."""
        codec = optional_codec(self.type, self.release)
        return codec.decode(self.raw) if codec else None

    def attempt(self) -> Any:
        """The body, or None if it has no schema or doesn't fit it."""
        codec = optional_codec(self.type, self.release)
        return codec.attempt(self.raw) if codec else None

    def build(self) -> bytes:
        return typed(self.number, self.raw)


def table_of(number: int) -> Table:
    """A persistent connection can carry RPC types too. The two tables' numbers don't clash."""
    return "dbd_types" if number in DBD_NUMBERS or number in PERSIST_INITS else "rpc_types"


def number_in(data: bytes) -> int:
    return int.from_bytes(data[:TYPE_BYTES], "big")


def typed(number: int, raw: bytes) -> bytes:
    return number.to_bytes(TYPE_BYTES, "big") + raw


def parse(data: bytes, release: Release) -> Payload:
    if len(data) < TYPE_BYTES:
        raise TruncatedError("too short to have a message type", offset=0, release=release)
    return Payload(release, number_in(data), data[TYPE_BYTES:])


def number_for(name: str, release: Release) -> int:
    for table in NUMBER_TABLES.values():
        if (number := numbers_by_name(table, release).get(name)) is not None:
            return number
    raise UnknownTypeError(f"{name} has no type number in release {release}")


def payload_of(message: object, release: Release) -> Payload:
    """From an instance of a dbd or RPC message class."""
    codec, found = codec_for(type(message), release), find(type(message))
    if not found or found.channel not in NUMBER_TABLES:
        raise EncodeError("is no message of the network or of a queue", type=codec.name)
    return Payload(release, number_for(codec.name, release), codec.encode(message))
