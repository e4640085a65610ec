"""A file that is one message, whose type and release the user names."""

from __future__ import annotations

from collections.abc import Iterator

from slurmpack import limits
from slurmpack.errors import DecodeError, UnknownTypeError, UnreadableInputError
from slurmpack.messages.catalog import NUMBER_TABLES, codec_for, find
from slurmpack.messages.numbers import numbers_by_name
from slurmpack.sources.record import Event, Options, Record
from slurmpack.sources.stream import Input


def is_sound(source: Input, options: Options) -> bool:
    return isinstance(_read(source, options), Record)


class Reader:
    def __init__(self, options: Options) -> None:
        self._options = options

    def read(self, source: Input) -> Iterator[Event]:
        event = _read(source, self._options)
        # The fault is reported anyway, and is the real cause of anything wrong with the message.
        if not source.fault:
            yield event

    def finish(self) -> Iterator[Event]:
        return iter(())


def _read(source: Input, options: Options) -> Event:
    release, name = options.release, options.message_type
    assert release
    assert name
    try:
        codec = codec_for(name, release)
    except UnknownTypeError as error:
        return UnreadableInputError(f"{source.name}: {error}")
    channel = found.channel if (found := find(name)) else "dbd"
    table = NUMBER_TABLES.get(channel)
    number = numbers_by_name(table, release)[name] if table else None
    data = source.peek(limits.MESSAGE_BYTES.value + 1)
    has_number = number is not None and data[:2] == number.to_bytes(2, "big")
    start = 2 if has_number and codec.attempt(data) is None else 0
    raw = data[start:]
    try:
        limits.MESSAGE_BYTES.check(len(data))
        body = codec.decode(raw)
    except DecodeError as error:
        error.source, error.raw = source.name, raw
        error.offset = start + (error.offset or 0)
        return error
    return Record(
        type=name,
        channel=channel,
        release=release,
        source=source.name,
        offset=0,
        body=body,
        raw=raw,
        type_number=number,
        file={"kind": "message", "type_prefix": bool(start)},
    )
