"""A stepd message's body as the socket carries it, behind the interface of any other codec."""

from __future__ import annotations

import sys
from typing import IO, Any, TypeVar

from slurmpack.errors import DecodeError, TruncatedError
from slurmpack.messages.host_order import ByteOrder, Incomplete, Parser, build
from slurmpack.wire.codec import Codec
from slurmpack.wire.reference import Context, Schema

T = TypeVar("T")


class SocketCodec(Codec[T]):
    def __init__(self, declared: Codec[T], byte_order: ByteOrder = sys.byteorder) -> None:
        super().__init__(declared.cls, declared.release, declared.name)
        self.schema = _SocketSchema(declared, byte_order)

    def decode(self, data: bytes) -> T:
        return self.schema.parse(data)

    def attempt(self, data: bytes) -> T | None:
        try:
            return self.decode(data)
        except DecodeError:
            return None

    def encode(self, value: T) -> bytes:
        return self.schema.build(value)


class _SocketSchema(Schema[T]):
    def __init__(self, declared: Codec[T], byte_order: ByteOrder) -> None:
        super().__init__(declared.layout, declared.name, declared.release)
        self._declared = declared
        self._byte_order: ByteOrder = byte_order

    def _parse(self, stream: IO[bytes], context: Context, path: str) -> T:
        declared, start, data = self._declared, stream.tell(), stream.read()
        parser = Parser(data, declared.release, self._byte_order, context._params.get("spans"))
        try:
            try:
                value: T = parser.read_message(declared.layout)
            except Incomplete as shortfall:
                reason = f"cut off after {len(data)} of at least {shortfall.size} bytes"
                raise TruncatedError(reason, offset=len(data), field=shortfall.field) from None
        except DecodeError as error:
            error.type, error.release = declared.name, declared.release
            error.offset = start + (error.offset or 0)
            raise
        stream.seek(start + parser.position)
        return value

    def _build(self, obj: T, stream: IO[bytes], context: Context, path: str) -> Any:
        stream.write(build(self._declared, obj, self._byte_order))
        return obj
