"""What every source yields: records, and what it has to say about the rest."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, TypeVar, overload

from slurmpack.errors import DecodeError, UnreadableInputError
from slurmpack.messages.catalog import Channel, find, optional_codec
from slurmpack.wire.codec import Codec
from slurmpack.wire.releases import Release
from slurmpack.wire.step_ids import StepId

if TYPE_CHECKING:
    import typing_extensions

    from slurmpack.sources.munge import MungeKey

    Body = typing_extensions.TypeVar("Body", covariant=True, default=Any)
else:
    Body = TypeVar("Body", covariant=True)

T = TypeVar("T")
FORMAT_VERSION = 1


class _Key(Generic[T]):
    """An attribute that reads a key of `extra`, and is None where the record has no such key."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    @overload
    def __get__(self, record: None, owner: type) -> _Key[T]: ...
    @overload
    def __get__(self, record: Record, owner: type) -> T | None: ...
    def __get__(self, record: Record | None, owner: type) -> Any:
        if record is None:
            return self
        return record.extra.get(self._name) if record.extra else None


@dataclass(kw_only=True, slots=True, repr=False)
class Record(Generic[Body]):
    """One message, and where it was found. Each of its JSON keys is an attribute."""

    format_version: ClassVar[int] = FORMAT_VERSION
    integer_check: ClassVar[int] = 2**53 + 1
    """The smallest integer that a double can't hold. In JSON, it shows whether a tool rounded."""
    type: str
    channel: Channel
    release: Release
    source: str
    offset: int
    time: float | None = None
    """Capture time in epoch seconds."""
    body: Body
    """None where the type has no schema, and for an RPC that was reported as not fitting it."""
    raw: bytes
    """The body's bytes, with no type prefix and no header."""
    type_number: int | None = None
    sender: str | None = None
    receiver: str | None = None
    step_id: StepId | None = None
    """The step concerned, where the body's own `step_id` doesn't tell it."""
    file: Mapping[str, Any] | None = None
    """What `encode` needs of the file: its `kind`, and its byte order or header."""
    extra: dict[str, Any] | None = None
    """The keys that only one kind of source has. The attributes below read them."""

    connection = _Key[int]()
    size = _Key[int]()
    in_batch = _Key[str]()
    node = _Key[str]()
    forward_to = _Key[str]()
    auth = _Key[str]()
    credential = _Key[bytes]()
    uid = _Key[int]()
    gid = _Key[int]()
    user = _Key[str]()
    request_type = _Key[str]()
    request_offset = _Key[int]()
    request_jobs = _Key[list[str]]()
    request_time = _Key[float]()
    reply_seconds = _Key[float]()
    return_code = _Key[int]()
    error = _Key[str]()
    time_of_day = _Key[float]()
    time_in_trace = _Key[float]()
    socket = _Key[str]()
    pid = _Key[int]()
    reply_type = _Key[str]()
    rc = _Key[int]()
    errno = _Key[int]()

    @property
    def event_time(self) -> float | None:
        """The capture time or, where there is none, the time of the event in the message."""
        if self.time is not None:
            return self.time
        found = find(type(self.body))
        return found.time_of(self.body) if found else None

    def __repr__(self) -> str:
        place = f"{self.source!r} at {self.offset}"
        return f"<Record {self.type} of {self.release} from {place}: {self.body!r}>"

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            if name != "extra" and self.extra and name in self.extra:
                return self.extra[name]
            raise AttributeError(f"this record has no attribute {name!r}")


class RedactedRecord(Record[Any]):
    """A record from JSON Lines that hid some values. Those are empty here, and stay hidden."""

    __slots__ = ()


class Note(NamedTuple):
    """Something that the user should know, and that is not damage."""

    text: str
    source: str | None = None
    offset: int | None = None
    is_minor: bool = False
    """Whether it changes nothing for the user, and so is shown only with -v."""

    def __str__(self) -> str:
        place = (self.source, None if self.offset is None else f"offset {self.offset}")
        return ": ".join(filter(None, (*place, self.text)))


Problem = DecodeError | UnreadableInputError | Note
Event = Record | Problem


class Options(NamedTuple):
    """What the user said about input that doesn't describe itself, or is not read unasked."""

    release: Release | None = None
    message_type: str | None = None
    munge_key: MungeKey | None = None
    state_files: frozenset[str] = frozenset()
    """The state files to read from folders and tarballs, by their names, such as `job_state`."""
    wants_bare_headers: bool = False
    """Whether a named state file with no rows gives a record with no body, for `encode`."""
    is_patient: bool = False
    """Whether a submission waits for the reply that names its job even in a live capture."""
    wants_outlines: bool = False
    """Whether a body in traffic need only tell its job, owner, return code and time."""
    drops_copies: bool = False
    """Whether to leave out a copy of a file, and a message that an earlier capture holds too."""


def codec_of(record: Record) -> Codec[Any] | None:
    cls: Any = type(record.body)
    return optional_codec(cls, record.release)


def decode_body(
    type_: str, release: Release, raw: bytes, *, source: str, offset: int, body_offset: int
) -> Any:
    """The body, or None with no schema. An error gets its place in the file."""
    codec = optional_codec(type_, release)
    try:
        return codec.decode(raw) if codec else None
    except DecodeError as error:
        error.source, error.record_offset, error.raw = source, offset, raw
        error.offset = body_offset + (error.offset or 0)
        raise
