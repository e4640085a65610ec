"""One record in one release: generated code for speed, the construct schema for errors."""

from __future__ import annotations

import io
import sys
from functools import cached_property
from typing import Generic, NoReturn, TypeVar

from slurmpack.errors import LimitError
from slurmpack.wire.declare import layout
from slurmpack.wire.decoder import DECODER_FAILURES, Decoder, decoder_for
from slurmpack.wire.encoder import ENCODER_FAILURES, Encoder, encoder_for
from slurmpack.wire.nodes import ByteOrder, as_sent_by
from slurmpack.wire.outline import Paths, outline_decoder
from slurmpack.wire.reference import Schema
from slurmpack.wire.releases import Release

T = TypeVar("T")
_REFUSALS = (*DECODER_FAILURES, LimitError)


class Codec(Generic[T]):
    def __init__(
        self, cls: type[T], release: Release, name: str, host: ByteOrder = sys.byteorder
    ) -> None:
        """`host` is the byte order of the sender, for the fields that are in host order."""
        self.cls, self.release, self.name = cls, release, name
        self.layout = layout(cls, release)
        if host != sys.byteorder:
            self.layout = as_sent_by(self.layout, host)
        self._wanted: Paths | None = None

    def outline(self, wanted: Paths) -> Codec[T]:
        """A codec that decodes only the `wanted` fields. See the module `outline`."""
        codec = Codec(self.cls, self.release, self.name)
        codec.layout, codec._wanted = self.layout, wanted
        return codec

    @cached_property
    def _decoder(self) -> Decoder:
        return (
            outline_decoder(self.layout, self._wanted) if self._wanted else decoder_for(self.layout)
        )

    @cached_property
    def schema(self) -> Schema[T]:
        return Schema(self.layout, self.name, self.release)

    @cached_property
    def _encoder(self) -> Encoder:
        return encoder_for(self.layout)

    def decode(self, data: bytes) -> T:
        """Decode exactly one value."""
        value: T
        try:
            value, end = self._decoder(data, 0)
            if end == len(data):
                return value
        except _REFUSALS:
            pass
        self.schema.parse(data)
        self._disagree()

    def decode_from(self, data: bytes, position: int) -> tuple[T, int]:
        """Decode one value among others, and return the position after it."""
        try:
            return self._decoder(data, position)
        except _REFUSALS:
            pass
        stream = io.BytesIO(data)
        stream.seek(position)
        self.schema.parse_stream(stream)
        self._disagree()

    def attempt(self, data: bytes) -> T | None:
        """The value, or None, without the cost of finding out what is wrong."""
        try:
            value, end = self._decoder(data, 0)
        except _REFUSALS:
            return None
        return value if end == len(data) else None

    def attempt_from(self, data: bytes, position: int) -> tuple[T, int] | None:
        """As `decode_from`, but None in place of an error."""
        try:
            return self._decoder(data, position)
        except _REFUSALS:
            return None

    def encode(self, value: T) -> bytes:
        try:
            return self._encoder(value)
        except ENCODER_FAILURES:
            pass
        self.schema.build(value)
        self._disagree()

    def _disagree(self) -> NoReturn:
        raise AssertionError(f"{self.name} {self.release}: only the schema accepts this value")
