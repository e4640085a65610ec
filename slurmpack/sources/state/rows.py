"""A state file's rows, up to the first that is damaged. Rows have no length to skip one by."""

from __future__ import annotations

import os
from collections.abc import Generator, Iterator
from contextlib import suppress
from typing import Any

from slurmpack import limits
from slurmpack.errors import (
    DecodeError,
    TruncatedError,
    UnknownReleaseError,
    UnreadableInputError,
)
from slurmpack.messages.catalog import codec_for
from slurmpack.messages.state import OLDEST_RELEASE
from slurmpack.protocol import state
from slurmpack.protocol.state import Header
from slurmpack.protocol.versions import nearest_release
from slurmpack.sources.inference import stated_release
from slurmpack.sources.record import Event, Note, Record
from slurmpack.sources.state.places import place_of
from slurmpack.sources.stream import CHUNK, Input
from slurmpack.terminal import counted
from slurmpack.wire.codec import Codec
from slurmpack.wire.reference import Span
from slurmpack.wire.releases import RELEASES, Release, as_release
from slurmpack.wire.step_ids import StepId

_NOUNS = {
    "job_state": "job",
    "node_state": "node",
    "part_state": "partition",
    "resv_state": "reservation",
    "trigger_state": "trigger",
    "assoc_mgr_state": "list",
}
_NEVER_EMPTY = {
    "job_state": ("job_id",),
    "node_state": ("name",),
    "part_state": ("name",),
    "resv_state": ("name",),
    "trigger_state": ("trig_id",),
    "last_tres": ("id", "type"),
    "assoc_mgr_state": ("has_known_type",),
    "assoc_usage": ("id",),
    "qos_usage": ("id",),
    "clustername": ("text",),
}
_FIELDS = {"job_id": "step_id.job_id", "has_known_type": "msg_type"}
_ZEROS = bytes(32)
"""No row starts with so many. They are what a crash leaves in place of blocks never written."""
_KEPT_AFTER_FAULT = 256


class StateFile:
    """Iterate once for the events. The attributes then say how far the reading got."""

    def __init__(self, source: Input, type_: str, named_release: Release | None) -> None:
        self._source, self.type, self._named_release = source, type_, named_release
        self.noun = _NOUNS.get(type_, "row")
        self.header: Header | None = None
        self.rows = 0
        self.last_job_id: int | None = None
        self.damaged_job_id: int | None = None
        self.unread_bytes = 0

    def __iter__(self) -> Iterator[Event]:
        source, start = self._source, 0
        try:
            header = yield from self._read_header()
            step_id = _job_of_batch_file(source.name) if self.type in state.BATCH_FILES else None
            codec, file = codec_for(self.type, header.release), header.file
            while self._has_another_row(header):
                start = source.position
                body, raw = self._next_row(codec)
                self.rows += 1
                self.last_job_id = getattr(body, "job_id", None)
                yield Record(
                    type=self.type,
                    channel="state",
                    release=header.release,
                    source=source.name,
                    offset=start,
                    body=body,
                    raw=raw,
                    step_id=step_id,
                    file=file,
                )
            start = source.position
            self._read_the_end(header)
        except UnreadableInputError as error:
            yield error
        except DecodeError as error:
            yield self._placed(error, start)
        else:
            if not self.rows:
                is_usual = not source.named and self.type != "job_state"
                yield Note(f"the file has no {self.noun}s", source.name, is_minor=is_usual)

    def _read_header(self) -> Generator[Note, None, Header]:
        source = self._source
        if state.fields_of(self.type):
            header = state.parse_header(self.type, source.peek, self._release_of)
            if remark := self._release_and_remark(header.protocol_version or 0)[1]:
                yield Note(remark, source.name)
        else:
            release = self._named_release or _release_of_folder(place_of(source.name)[0])
            if not release:
                text = f"the file states no release, and is the same in all: read as {RELEASES[-1]}"
                yield Note(text, source.name, is_minor=True)
            release = max(release or RELEASES[-1], OLDEST_RELEASE)
            header = state.parse_header(self.type, source.peek, unstated=release)
        source.read(len(header.packed()))
        self.header = header
        return header

    def _release_of(self, version: int) -> Release:
        return self._release_and_remark(version)[0]

    def _release_and_remark(self, version: int) -> tuple[Release, str | None]:
        name = self._source.name
        if version >= OLDEST_RELEASE.protocol_version:
            release, remark = stated_release(version, self._named_release, f"{name}: a state file")
        else:
            release, remark = nearest_release(version), None
        if release < OLDEST_RELEASE:
            raise UnreadableInputError(
                f"{name}: a state file of {release}; slurmpack reads them from {OLDEST_RELEASE}"
            )
        return release, remark

    def _has_another_row(self, header: Header) -> bool:
        if header.row_count is None:
            return bool(self._source.peek(1))
        return self.rows < header.row_count

    def _next_row(self, codec: Codec[Any]) -> tuple[Any, bytes]:
        """Looks further ahead until the row fits. An error's offset counts from the row's start."""
        size = 1 << 12
        while True:
            data = self._source.peek(size + len(_ZEROS))
            may_go_on = len(data) > size and size < limits.MESSAGE_BYTES.value
            if found := codec.attempt_from(data, 0):
                body, end = found
                if end <= size or not may_go_on:
                    break
            elif not may_go_on or (size >= CHUNK and not _is_cut(_fault_in(data, codec))):
                raise self._described(_fault_in(data, codec), data, codec)
            size *= 4
        if fault := _implausibility(self.type, body, data[end:]):
            raise self._described(fault, data, codec)
        return body, self._source.read(end)

    def _described(self, error: DecodeError, data: bytes, codec: Codec[Any]) -> DecodeError:
        if data.startswith(_ZEROS) or (not data.strip(b"\0") and len(data) > 8):
            reason = f"zeros in place of a {self.noun}"
            if self.rows:
                reason += (
                    f", which may also have replaced the last fields of the {self.noun} before"
                )
            return DecodeError(reason)
        if _is_cut(error) and len(data) > limits.MESSAGE_BYTES.value:
            field, error = error.field, limits.MESSAGE_BYTES.refusal()
            error.field = field
        error.raw = data[: (error.offset or 0) + _KEPT_AFTER_FAULT]
        if self.type == "job_state":
            self.damaged_job_id = _job_id_in(data[:CHUNK], codec)
        return error

    def _read_the_end(self, header: Header) -> None:
        end = self._source.peek(len(header.ending) + 1)
        if len(end) < len(header.ending):
            raise TruncatedError("cut off after the last row", field="return_code")
        if end and not header.ending:
            raise DecodeError("the file should end here")
        if end != header.ending:
            raise DecodeError("the file should end here, with a 0", field="return_code")
        self._source.read(len(end))

    def _placed(self, error: DecodeError, start: int) -> DecodeError:
        """`start` is that of the header or row that failed."""
        while self._source.read_some():
            pass
        self.unread_bytes = self._source.position - start
        error.source, error.record_offset = self._source.name, start
        error.offset = start + (error.offset or 0)
        error.type, error.release = self.type, self.header and self.header.release
        if not self._source.position:
            error.reason, error.field = "the file is empty", None
        else:
            error.reason += f"; {self._extent()}"
        return error

    def _extent(self) -> str:
        before = counted(self.rows, f"whole {self.noun}")
        if self.last_job_id is not None:
            before += f" (the last is {self.last_job_id})"
        place = "" if self.damaged_job_id is None else f"in job {self.damaged_job_id}, "
        return f"{place}after {before}; {counted(self.unread_bytes, 'byte')} left unread"


def _job_of_batch_file(source_name: str) -> StepId | None:
    job_id = place_of(source_name)[1]
    if job_id is None:
        return None
    return StepId(sluid=None, job_id=job_id, step_id=None, step_het_comp=None)


def _release_of_folder(folder: str) -> Release | None:
    """For a file with no header: the release that a neighbour on disk states."""
    for name in ("last_config_lite", "job_state", "node_state"):
        with suppress(OSError, UnknownReleaseError):
            if os.path.isfile(folder + name):
                with open(folder + name, "rb") as file:
                    return as_release(state.stated_version(file.read(state.SIGNATURE_BYTES)) or 0)
    return None


def starts_with_a_row(source: Input, type_: str, named_release: Release | None) -> bool:
    """Whether the input, read as that type, gives a row. Nothing is consumed."""
    start = Input(source.name, [source.peek(1 << 24)])
    events = (e for e in StateFile(start, type_, named_release) if not isinstance(e, Note))
    first = next(events, None)
    # A lone row is too short to go by, unless the file also ends with it.
    return isinstance(first, Record) and not (state.has_one_row(type_) and next(events, None))


def _fault_in(data: bytes, codec: Codec[Any]) -> DecodeError:
    try:
        codec.decode_from(data, 0)
    except DecodeError as error:
        return error
    raise AssertionError("the row is sound")


def _is_cut(error: DecodeError) -> bool:
    return isinstance(error, TruncatedError)


def _job_id_in(data: bytes, codec: Codec[Any]) -> int | None:
    """The id of a damaged job, if the fields up to the id are there."""
    spans: list[Span] = []
    with suppress(DecodeError):
        codec.schema.parse(data, spans=spans)
    return next((span.value or None for span in spans if span.path == "step_id.job_id"), None)


def _implausibility(type_: str, row: Any, following: bytes) -> DecodeError | None:
    """Zeros and shifted bytes can fit a layout."""
    # Slurm sets these TRES, which come near the end, for every job.
    has_lost_its_end = type_ == "job_state" and row.tres_req_str is None
    if has_lost_its_end and following and not following[:12].strip(b"\0"):
        return DecodeError("zeros in place of the rest of the job")
    for name in _NEVER_EMPTY.get(type_, ()):
        if not getattr(row, name):
            return DecodeError("Slurm never saves such a value", field=_FIELDS.get(name, name))
    return None
