"""Decoding and encoding of single message bodies."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeVar, overload

from slurmpack.messages.catalog import codec_for
from slurmpack.wire.releases import ReleaseLike, as_release

if TYPE_CHECKING:
    from construct import Construct

    from slurmpack.wire.codec import Codec

T = TypeVar("T")
Buffer = bytes | bytearray | memoryview

# Keyed by the caller's own spelling, so that a repeated call costs one look-up.
_CODECS: dict[tuple[object, object], Codec[Any]] = {}


def _codec(type_: str | type, release: ReleaseLike) -> Codec[Any]:
    try:
        return _CODECS[type_, release]
    except KeyError:
        pass
    codec = _CODECS[type_, release] = codec_for(type_, as_release(release))
    return codec


@overload
def decode(type: type[T], body: Buffer, release: ReleaseLike) -> T: ...
@overload
def decode(type: str, body: Buffer, release: ReleaseLike) -> Any: ...
def decode(type: Any, body: Buffer, release: ReleaseLike) -> Any:
    """Decode one body, with no type prefix and no header. `type` is a name or a class."""
    data = body if isinstance(body, bytes) else memoryview(body).tobytes()
    return _codec(type, release).decode(data)


def encode(message: object, release: ReleaseLike) -> bytes:
    """The body's bytes. A value that the release can't carry is an error, never converted."""
    return _codec(type(message), release).encode(message)


@overload
def schema(type: type[T], release: ReleaseLike) -> Construct[T, T]: ...
@overload
def schema(type: str, release: ReleaseLike) -> Construct[Any, Any]: ...
def schema(type: Any, release: ReleaseLike) -> Any:
    """The body's layout as a construct object, to parse, build and compose."""
    return _codec(type, release).schema
