"""slurmctld's queue file, `dbd.messages`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from slurmpack import limits
from slurmpack.errors import DecodeError, TruncatedError
from slurmpack.messages.catalog import optional_codec
from slurmpack.messages.numbers import names_by_number, type_name
from slurmpack.protocol.payloads import TYPE_BYTES, number_in
from slurmpack.protocol.queue import FRAMING_BYTES, MAGIC, SIZE_BYTES, payload_size, version_in
from slurmpack.sources.queue.framing import FrameScanner, Gap, QueueFrame, is_meant_as_version
from slurmpack.sources.queue.release import (
    SAMPLED_BYTES,
    ReleaseTracker,
    decodes_in_any_release,
    frames_in,
)
from slurmpack.sources.record import Event, Note, Options, Problem, Record, decode_body
from slurmpack.sources.stream import Input
from slurmpack.wire.codec import Codec
from slurmpack.wire.nodes import ByteOrder
from slurmpack.wire.releases import Release

_BODY_AT = SIZE_BYTES + TYPE_BYTES
_CUT_VERSION_RECORD = re.compile(rb"(?:[\x0c\r]\0\0\0|\0\0\0[\x0c\r])\0{0,3}(?:[\b\t](?:VE?)?)?")


def recognises(source: Input) -> bool:
    head = source.peek(11)
    if len(head) < 11:
        return not head or bool(_CUT_VERSION_RECORD.fullmatch(head))
    return (head[4:7] == b"\0\0\0" and head[8:] == b"VER") or _mimics_an_archive(source, head)


def _mimics_an_archive(source: Input, head: bytes) -> bool:
    """A queue with six stray bytes before a record has a type number where an archive has one."""
    for order, magic in MAGIC.items():
        size = int.from_bytes(head[6:10], order)
        if head[10] == 5 and size < 1 << 16 and source.peek(size + 14)[size + 10 :] == magic:
            return True
    return False


def recognises_damaged(source: Input) -> bool:
    """Whether it holds a queue's records, though it doesn't start as a queue does."""
    head = source.peek(SAMPLED_BYTES)
    if _holds_a_record(head):
        return True
    # A stream can't be read twice, but a file that the user named is worth a second opening.
    if source.named and source.name != "-" and (source.size or 0) > len(head):
        with suppress(OSError), open(source.name, "rb") as file:
            while chunk := file.read(SAMPLED_BYTES):
                if _holds_a_record(head := head[-(1 << 16) :] + chunk):
                    return True
    return False


def _holds_a_record(data: bytes) -> bool:
    return any(magic in data for magic in MAGIC.values()) and any(frames_in(data))


class Reader:
    def __init__(self, options: Options) -> None:
        self._options = options

    def read(self, source: Input) -> Iterator[Event]:
        return iter(QueueFile(source, self._options.release))

    def finish(self) -> Iterator[Event]:
        return iter(())


@dataclass(slots=True)
class Part:
    """A stretch of the file. The parts follow each other, and cover every byte."""

    span: QueueFrame | Gap
    reading: Record | DecodeError | None
    """None for a sound version record, and for a message of an unknown release."""


class QueueFile:
    """Iterate over it for events, or over `parts` to learn also where each one lies."""

    def __init__(
        self,
        source: Input,
        named_release: Release | None,
        on_skipped: Callable[[bytes], object] | None = None,
    ) -> None:
        self._source, self._name, self._on_skipped = source, source.name, on_skipped
        self.tracker = ReleaseTracker(source.name, named_release)
        self._unknown_types: set[str] = set()
        self._byte_order: ByteOrder | None = None
        """The byte order of the latest frame."""

    def __iter__(self) -> Iterator[Event]:
        for item in self.parts():
            if not isinstance(item, Part):
                yield item
            elif item.reading is not None:
                yield item.reading

    def resume(self, source: Input) -> Iterator[Event]:
        """The events of a later stretch of the same file, for a reader that took those between."""
        self._source = source
        return iter(self)

    def parts(self) -> Iterator[Part | Problem]:
        tracker = self.tracker
        scanner = FrameScanner(self._source, tracker.decodes, self._on_skipped, self._byte_order)
        has_gaps = False
        for item in scanner:
            if isinstance(item, Gap):
                tracker.needs_look = has_gaps = True
                yield Part(item, self._gap_error(item))
                continue
            if not item.payload[0] and (version := version_in(item.payload)) is not None:
                yield from self._version_record(item, version)
            else:
                if tracker.needs_look and (
                    problem := tracker.look_at(item, scanner, wait=has_gaps)
                ):
                    yield problem
                reading = self._message(item)
                if isinstance(reading, Record) and reading.body is not None:
                    # Set before yielding, since the caller may stop here and `resume` later.
                    self._byte_order = item.byte_order
                    yield Part(item, reading)
                elif scanner.reject_if_false(item):
                    continue
                else:
                    yield from self._misfit(item, reading, scanner)
            self._byte_order = item.byte_order

    def _error(self, reason: str, frame: QueueFrame) -> DecodeError:
        error = DecodeError(reason, source=self._name, offset=frame.offset)
        error.record_offset = frame.offset
        return error

    def _version_record(self, frame: QueueFrame, version: int) -> Iterator[Part | Problem]:
        problem = self.tracker.take_version(version, frame.offset)
        if isinstance(problem, DecodeError):
            yield Part(frame, problem)
            return
        reason = "a version record belongs at the start: were two files joined?"
        yield Part(frame, self._error(reason, frame) if self._byte_order else None)
        if problem:
            yield problem

    def _misfit(
        self, frame: QueueFrame, reading: Record | DecodeError | None, scanner: FrameScanner
    ) -> Iterator[Part | Problem]:
        """A frame that is no sound message of the release."""
        payload = frame.payload
        if is_meant_as_version(frame):
            self.tracker.forget_version()
            reading = self._error("the version record is damaged", frame)
        elif payload[:2] == b"\0\0":
            reading = self._error("zeros in place of the message's type", frame)
        elif self.tracker.needs_look:
            reading = self._error("this message fits no release", frame)
        elif decodes_in_any_release(payload) and (problem := self.tracker.look_at(frame, scanner)):
            yield problem
            reading = self._message(frame)
        if isinstance(reading, Record) and reading.body is None:
            yield from self._unknown_type_note(reading)
        yield Part(frame, reading)

    def _unknown_type_note(self, record: Record) -> Iterator[Note]:
        if record.type not in self._unknown_types:
            self._unknown_types.add(record.type)
            text = f"{record.type} has no schema in release {record.release}"
            yield Note(text, self._name, record.offset)

    def _message(self, frame: QueueFrame) -> Record | DecodeError | None:
        if (release := self.tracker.release) is None:
            return None
        offset, payload = frame.offset, frame.payload
        raw, source = payload[TYPE_BYTES:], self._name
        number, name, codec = _type_of(payload[:TYPE_BYTES], release)
        if (body := codec and codec.attempt(raw)) is None:
            try:
                body = decode_body(
                    name, release, raw, source=source, offset=offset, body_offset=offset + _BODY_AT
                )
            except DecodeError as error:
                return error
        file: dict[str, Any] = {"kind": "queue", "byte_order": frame.byte_order}
        if self.tracker.foreign_version is not None:
            file["protocol_version"] = self.tracker.foreign_version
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

    def _gap_error(self, gap: Gap) -> DecodeError:
        release = self.tracker.release
        stated = payload_size(gap.head, 0, gap.byte_order)
        number = number_in(gap.head[SIZE_BYTES:_BODY_AT])
        name = names_by_number("dbd_types", release).get(number) if release else None
        error: DecodeError
        if not gap.head.strip(b"\0"):
            error = DecodeError("zeros in place of a record")
        elif gap.size < SIZE_BYTES and gap.is_last:
            error = TruncatedError("cut off inside a record's size")
        elif gap.size < SIZE_BYTES:
            error = DecodeError("stray bytes before a record")
        elif gap.false_size:
            error = DecodeError(f"the record's stated {stated} bytes run into a later record")
        elif stated > limits.MESSAGE_BYTES.value and name:
            error = limits.MESSAGE_BYTES.refusal(stated)
        elif stated > limits.MESSAGE_BYTES.value or stated < 2:
            error = DecodeError(f"no record starts here: its size would be {stated}")
        elif gap.is_last and stated + FRAMING_BYTES > gap.size:
            error = TruncatedError(f"cut off: the record needs {stated + FRAMING_BYTES} bytes")
            error.field = _field_at_cut(name, release, gap)
        else:
            error = DecodeError(f"no magic number ends the record's stated {stated} bytes")
        rest = "to the end" if gap.is_last else f"to the record at offset {gap.offset + gap.size}"
        error.reason += f"; skipped {gap.size} bytes, {rest}"
        error.source, error.type, error.release = self._name, name, release
        error.offset = error.record_offset = gap.offset
        return error


@lru_cache(maxsize=1024)
def _type_of(prefix: bytes, release: Release) -> tuple[int, str, Codec[Any] | None]:
    number = number_in(prefix)
    name = type_name("dbd_types", number, release)
    return number, name, optional_codec(name, release)


def _field_at_cut(name: str | None, release: Release | None, gap: Gap) -> str | None:
    try:
        if name and release and len(gap.head) == gap.size:
            decode_body(name, release, gap.head[_BODY_AT:], source="", offset=0, body_offset=0)
    except DecodeError as error:
        return error.field
    return None
