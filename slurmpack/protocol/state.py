"""The headers of slurmctld's state files. Rows follow, with no length and nothing between them.

Most files start with a protocol version and the time of writing, some after a marker text.
Nothing in a header says which file it is.
"""

from __future__ import annotations

import dataclasses
import struct
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from slurmpack.errors import DecodeError, TruncatedError
from slurmpack.protocol.versions import is_version
from slurmpack.wire.codec import Codec
from slurmpack.wire.declare import sent_in
from slurmpack.wire.releases import RELEASES, Release, as_release

if TYPE_CHECKING:
    from slurmpack.messages.state.nodes import NodeStateSettings

CLUSTER_FILE = "clustername"
QUEUE_FILE = "dbd.messages"
MARKER = b"\0\0\0\x11PROTOCOL_VERSION\0"
SIGNATURE_BYTES = len(MARKER) + 2
LOCAL_JOB_ID = (1 << 26) - 1
"""In a federation, the bits above these name the cluster."""

_CODES = {
    "protocol_version": "H",
    "written": "q",
    "job_id_sequence": "I",
    "bf_when_last_cycle": "q",
    "top_suffix": "I",
    "row_count": "I",
}
_USUAL_FIELDS = ("protocol_version", "written")
_LONGEST_NODE_HEADER = 1 << 24


class _Format(NamedTuple):
    marker: bytes = b""
    fields: tuple[str, ...] = _USUAL_FIELDS
    row_count: int | None = None
    """Where it never varies."""


_ONE_BARE_ROW = _Format(fields=(), row_count=1)
_FORMATS = {
    "job_state": _Format(MARKER, (*_USUAL_FIELDS, "job_id_sequence", "bf_when_last_cycle")),
    "node_state": _Format(MARKER),
    "part_state": _Format(MARKER),
    "resv_state": _Format(MARKER, (*_USUAL_FIELDS, "top_suffix")),
    "trigger_state": _Format(MARKER),
    "last_tres": _Format(fields=(*_USUAL_FIELDS, "row_count")),
    "assoc_mgr_state": _Format(),
    "assoc_usage": _Format(),
    "qos_usage": _Format(),
    "fed_mgr_state": _Format(row_count=1),
    "last_config_lite": _Format(row_count=1),
    "priority_last_decay_ran": _ONE_BARE_ROW,
    CLUSTER_FILE: _ONE_BARE_ROW,
    "script": _ONE_BARE_ROW,
    "environment": _ONE_BARE_ROW,
}
TYPES = tuple(_FORMATS)
"""The files whose rows are declared. Each name is also the type of its rows."""
BATCH_FILES = ("script", "environment")
"""The files among TYPES that each batch job has, in its `batch_folder`."""
TOP_FILES = tuple(name for name in TYPES if name not in BATCH_FILES)


class Header(NamedTuple):
    """A state file's header. For a file that has none, it packs to no bytes."""

    type: str
    release: Release
    protocol_version: int | None = None
    written: int | None = None
    job_id_sequence: int | None = None
    """In `job_state`: where slurmctld goes on handing out job ids."""
    bf_when_last_cycle: int | None = None
    """In `job_state`: when the backfill scheduler last ran."""
    top_suffix: int | None = None
    """In `resv_state`: the last reservation id that was handed out."""
    row_count: int | None = None
    """Stated in `last_tres`, and 1 for a file that always has one row. Others do not say."""
    settings: NodeStateSettings | None = None
    """In `node_state`, from 23.02."""

    @property
    def file(self) -> dict[str, Any]:
        """A record's `file`: with its type and release, all that `packed` needs."""
        file = {"kind": "state"} | {name: getattr(self, name) for name in fields_of(self.type)}
        file.pop("row_count", None)
        if self.protocol_version == self.release.protocol_version:
            file.pop("protocol_version", None)
        return file | ({"settings": self.settings} if self.settings else {})

    @property
    def ending(self) -> bytes:
        """What follows the rows. In `last_tres`, a return code that Slurm leaves at 0."""
        return bytes(4 if self.type == "last_tres" else 0)

    def packed(self) -> bytes:
        values = (struct.pack(f">{_CODES[n]}", getattr(self, n)) for n in fields_of(self.type))
        packed = marker_of(self.type) + b"".join(values)
        if codec := settings_codec(self.type, self.release):
            packed += codec.encode(self.settings or _settings_in(self.release, None))
        return packed

    def in_release(self, release: Release) -> Header:
        """Settings that the other release lacks are dropped, and those that it adds are unset."""
        has_settings = settings_codec(self.type, release)
        settings = _settings_in(release, self.settings) if has_settings else None
        version = release.protocol_version
        return self._replace(release=release, protocol_version=version, settings=settings)

    def with_room_for(self, highest_node_index: int) -> Header:
        """From 26.05, `node_state` states the size of the table that its indexes point into."""
        settings = self.settings or self.in_release(self.release).settings
        if not settings or settings.node_record_count is None:
            return self
        count = max(settings.node_record_count, highest_node_index + 1)
        return self._replace(settings=dataclasses.replace(settings, node_record_count=count))


def marker_of(type_: str) -> bytes:
    return _FORMATS[type_].marker


def fields_of(type_: str) -> tuple[str, ...]:
    """The numbers in its header. Empty for a file with no header."""
    return _FORMATS[type_].fields


def has_one_row(type_: str) -> bool:
    return _FORMATS[type_].row_count == 1


def batch_folder(job_id: int) -> str:
    """Relative to the state folder. For a task of an array, give the array's id."""
    return f"hash.{job_id % 10}/job.{job_id}"


def settings_codec(type_: str, release: Release) -> Codec[NodeStateSettings] | None:
    """For the part of a header that is a declared record, where there is one."""
    if type_ != "node_state":
        return None
    from slurmpack.messages.state.nodes import NodeStateSettings

    codec = Codec(NodeStateSettings, release, type_)
    return codec if codec.layout.fields else None


def _settings_in(release: Release, given: NodeStateSettings | None) -> NodeStateSettings:
    from slurmpack.messages.state.nodes import NodeStateSettings, SackdNode

    def carried(part: Any, cls: type, **unset: int) -> Any:
        values = dict.fromkeys(field.name for field in dataclasses.fields(cls))
        for name in values:
            if release in sent_in(cls, name):
                value = getattr(part, name, None)
                values[name] = unset.get(name) if value is None else value
        return cls(**values)

    settings: NodeStateSettings = carried(given, NodeStateSettings, node_record_count=0)
    if settings.sackd_nodes:
        settings.sackd_nodes = [carried(node, SackdNode, port=0) for node in settings.sackd_nodes]
    return settings


def fits(field: str, value: object) -> bool:
    """Whether a header can hold the value in that field."""
    try:
        struct.pack(f">{_CODES[field]}", value)
    except struct.error:
        return False
    return type(value) is int


def stated_version(head: bytes) -> int | None:
    """The protocol version of a file that starts as state files do, with or without a marker."""
    start = head.removeprefix(MARKER)
    version = int.from_bytes(start[:2], "big")
    # The upper half of the time is zero, and the lower half is after 2012.
    is_timed = start[2:6] == bytes(4) and start[6:7] >= b"\x50"
    return version if is_version(version) and (is_timed or start != head) else None


def parse_header(
    type_: str,
    peek: Callable[[int], bytes],
    release_of: Callable[[int], Release] = as_release,
    unstated: Release = RELEASES[-1],
) -> Header:
    """`peek(size)` gives the file's start, and is called once. Rows begin at `len(packed())`.

    `unstated` is the release of a file with no header. Their layouts are the same in all.
    """
    marker, names, row_count = _FORMATS[type_]
    data = peek(_LONGEST_NODE_HEADER if type_ == "node_state" else 64)
    if not marker.startswith(data[: (position := len(marker))]):
        raise DecodeError("the file does not start with the text PROTOCOL_VERSION", offset=0)
    values: dict[str, Any] = {"row_count": row_count}
    for name in names:
        layout = struct.Struct(f">{_CODES[name]}")
        if len(data) < position + layout.size:
            raise TruncatedError("cut off inside the header", offset=0, field=name)
        (values[name],) = layout.unpack_from(data, position)
        if name == "protocol_version" and not is_version(values[name]):
            raise DecodeError(f"{values[name]} is no protocol version", offset=position, field=name)
        position += layout.size
    release = release_of(values["protocol_version"]) if names else unstated
    if codec := settings_codec(type_, release):
        values["settings"] = codec.decode_from(data, position)[0]
    return Header(type_, release, **values)


def cluster_name_in(data: bytes) -> str | None:
    """From `clustername`, which is text. From 24.11, `|` and the cluster's id follow the name."""
    name = data.partition(b"|")[0].strip().decode(errors="surrogateescape")
    return name if name.isprintable() and name else None
