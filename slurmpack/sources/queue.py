"""slurmctld's queue file, `dbd.messages`."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import Any

from slurmpack import limits
from slurmpack.errors import DecodeError, TruncatedError, UnknownReleaseError, UnreadableInputError
from slurmpack.messages.numbers import names_by_number, type_name
from slurmpack.sources.inference import attempt_payload, infer_release
from slurmpack.sources.queue_framing import (
    FRAMING_BYTES,
    MAGIC,
    Frame,
    FrameScanner,
    Gap,
    version_in,
)
from slurmpack.sources.record import Event, Note, Options, Record, decode_body
from slurmpack.sources.stream import Input
from slurmpack.wire.releases import RELEASES, Release, as_release

_SEARCHED_BYTES = 1 << 20
_SAMPLED_RECORDS = 200
_RELEASE_HINT = "name a release with --release to read it by that release's layouts"


def recognises(source: Input) -> bool:
    head = source.peek(11)
    return not head or (head[4:7] == b"\0\0\0" and head[8:] == b"VER")


def recognises_damaged(source: Input) -> bool:
    """Whether it holds a queue's records, though it doesn't start as a queue does."""
    head = source.peek(_SEARCHED_BYTES)
    return any(magic in head for magic in MAGIC.values()) and any(_sample(head))


def _decodes_in_any_release(payload: bytes) -> bool:
    return any(attempt_payload(payload, release) is not None for release in RELEASES)


def _sample(data: bytes) -> Iterator[bytes]:
    scanner = FrameScanner(Input("", [data]), _decodes_in_any_release)
    payloads = (item.payload for item in scanner if isinstance(item, Frame))
    return islice(payloads, _SAMPLED_RECORDS)


class Reader:
    def __init__(self, options: Options) -> None:
        self._options = options

    def read(self, source: Input) -> Iterator[Event]:
        return iter(QueueFile(source, self._options.release))

    def finish(self) -> Iterator[Event]:
        return iter(())


class QueueFile:
    def __init__(self, source: Input, named_release: Release | None) -> None:
        self._source, self._named_release = source, named_release
        self._release: Release | None = None
        self._foreign_version: int | None = None
        self._unknown_types: set[str] = set()

    def __iter__(self) -> Iterator[Event]:
        if self._source.peek(1) and version_in(self._first_payload()) is None:
            yield from self._without_version()
        scanner = FrameScanner(self._source, self._decodes)
        for item in scanner:
            if isinstance(item, Gap):
                yield self._gap_error(item)
            elif not item.payload[0] and (version := version_in(item.payload)) is not None:
                yield from self._take_version(version, item.offset)
            elif self._release:
                event = self._message(item, self._release)
                if isinstance(event, Record) and event.body is not None:
                    yield event
                elif not scanner.reject_if_false(item):
                    yield from self._unknown_type_note(event)
                    yield event

    def _first_payload(self) -> bytes:
        head = self._source.peek(8)
        return self._source.peek(8 + head[-1])[4:]

    def _decodes(self, payload: bytes) -> bool:
        if self._release and attempt_payload(payload, self._release) is not None:
            return True
        return _decodes_in_any_release(payload)

    def _take_version(self, version: int, offset: int) -> Iterator[Event]:
        name, named = self._source.name, self._named_release
        if offset:
            reason = "a version record belongs at the start: were two files joined?"
            yield DecodeError(reason, source=name, offset=offset)
        try:
            self._release, self._foreign_version = as_release(version), None
        except UnknownReleaseError as error:
            self._release, self._foreign_version = named, version
            if named:
                yield Note(f"{error}; read as {named}, so values may be wrong", name, offset)
            else:
                yield UnreadableInputError(f"{name}: offset {offset}: {error}; {_RELEASE_HINT}")
        else:
            if named and named != self._release:
                yield Note(f"the file says {self._release}, so --release is not used", name)

    def _without_version(self) -> Iterator[Event]:
        name, lost = self._source.name, "the version record is missing"
        payloads = []
        for payload in _sample(self._source.peek(_SEARCHED_BYTES)):
            if version_in(payload) is not None:
                break
            payloads.append(payload)
        if not payloads:
            self._release = self._named_release
            return
        releases, agree = infer_release(payloads)
        fit = f"the messages fit {' and '.join(releases) or 'no release'}"
        if self._named_release or agree:
            self._release = self._named_release or releases[-1]
            choice = "" if self._named_release or len(releases) == 1 else " (--release overrides)"
            reason = f"{lost}; {fit}; read as {self._release}{choice}"
            yield DecodeError(reason, source=name, offset=0)
        else:
            yield UnreadableInputError(f"{name}: {lost}, and {fit}; {_RELEASE_HINT}")

    def _message(self, frame: Frame, release: Release) -> Record | DecodeError:
        offset, payload, byte_order = frame
        number, raw, source = payload[0] << 8 | payload[1], payload[2:], self._source.name
        name = type_name("dbd_types", number, release)
        try:
            body = decode_body(
                name, release, raw, source=source, offset=offset, body_offset=offset + 6
            )
        except DecodeError as error:
            return error
        file: dict[str, Any] = {"kind": "queue", "byte_order": byte_order}
        if self._foreign_version is not None:
            file["protocol_version"] = self._foreign_version
        return Record(
            type=name,
            channel="dbd",
            release=release,
            source=source,
            offset=offset,
            body=body,
            raw=raw,
            type_number=number,
            file=file,
        )

    def _unknown_type_note(self, event: Record | DecodeError) -> Iterator[Note]:
        if isinstance(event, Record) and event.type not in self._unknown_types:
            self._unknown_types.add(event.type)
            text = f"{event.type} has no schema in release {event.release}; its bytes are kept"
            yield Note(text, event.source, event.offset)

    def _gap_error(self, gap: Gap) -> DecodeError:
        stated = int.from_bytes(gap.head[:4], gap.byte_order)
        number = int.from_bytes(gap.head[4:6], "big")
        name = names_by_number("dbd_types", self._release).get(number) if self._release else None
        error: DecodeError
        if not gap.head.strip(b"\0"):
            error = DecodeError("zeros in place of a record")
        elif gap.size < 4:
            error = TruncatedError("cut off inside a record's size")
        elif stated > limits.MESSAGE_BYTES.value and name:
            error = limits.MESSAGE_BYTES.refusal(stated)
        elif stated > limits.MESSAGE_BYTES.value or stated < 2:
            error = DecodeError(f"no record starts here: its size would be {stated}")
        elif gap.is_last and stated + FRAMING_BYTES > gap.size:
            error = TruncatedError(f"cut off: the record needs {stated + FRAMING_BYTES} bytes")
            error.field = self._field_at_cut(name, gap)
        else:
            error = DecodeError(f"no magic number ends the record's stated {stated} bytes")
        rest = "to the end" if gap.is_last else f"to the record at offset {gap.offset + gap.size}"
        error.reason += f"; skipped {gap.size} bytes, {rest}"
        error.source, error.type, error.release = self._source.name, name, self._release
        error.offset = error.record_offset = gap.offset
        return error

    def _field_at_cut(self, name: str | None, gap: Gap) -> str | None:
        try:
            if name and self._release and len(gap.head) == gap.size:
                decode_body(name, self._release, gap.head[6:], source="", offset=0, body_offset=0)
        except DecodeError as error:
            return error.field
        return None
