"""The headers of slurmctld's state files. Rows follow, with no length and nothing between them.

Every file starts with a protocol version and the time of writing, some after a marker text.
Nothing in a header says which file it is.
"""

from __future__ import annotations

import struct
from collections.abc import Callable
from typing import Any, NamedTuple

from slurmpack.errors import DecodeError, TruncatedError
from slurmpack.protocol.versions import is_version
from slurmpack.wire.releases import Release, as_release

TYPES = ("job_state", "last_tres", "assoc_mgr_state", "assoc_usage", "qos_usage")
"""The files whose rows are declared. Each name is also the type of its rows."""
CLUSTER_FILE = "clustername"
QUEUE_FILE = "dbd.messages"
MARKER = b"\0\0\0\x11PROTOCOL_VERSION\0"
SIGNATURE_BYTES = len(MARKER) + 2

_CODES = {
    "protocol_version": "H",
    "written": "q",
    "job_id_sequence": "I",
    "bf_when_last_cycle": "q",
    "row_count": "I",
}
_MORE_FIELDS = {"job_state": ("job_id_sequence", "bf_when_last_cycle"), "last_tres": ("row_count",)}


class Header(NamedTuple):
    type: str
    release: Release
    protocol_version: int
    written: int
    job_id_sequence: int | None = None
    """In `job_state`: where slurmctld goes on handing out job ids."""
    bf_when_last_cycle: int | None = None
    """In `job_state`: when the backfill scheduler last ran."""
    row_count: int | None = None
    """In `last_tres`. The other files do not say how many rows they have."""

    @property
    def file(self) -> dict[str, Any]:
        """A record's `file`: with its type and release, all that `packed` needs."""
        file = {"kind": "state"} | {name: getattr(self, name) for name in fields_of(self.type)}
        file.pop("row_count", None)
        if self.protocol_version == self.release.protocol_version:
            del file["protocol_version"]
        return file

    @property
    def ending(self) -> bytes:
        """What follows the rows. In `last_tres`, a return code that Slurm leaves at 0."""
        return bytes(4 if self.type == "last_tres" else 0)

    def packed(self) -> bytes:
        values = (struct.pack(f">{_CODES[n]}", getattr(self, n)) for n in fields_of(self.type))
        return marker_of(self.type) + b"".join(values)


def marker_of(type_: str) -> bytes:
    return MARKER if type_ == "job_state" else b""


def fields_of(type_: str) -> tuple[str, ...]:
    return ("protocol_version", "written", *_MORE_FIELDS.get(type_, ()))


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
    type_: str, read: Callable[[int], bytes], release_of: Callable[[int], Release] = as_release
) -> Header:
    """`read(size)` gives the next bytes. An error's offset counts from the header's start."""
    marker, values = marker_of(type_), {}
    if not marker.startswith(read(position := len(marker))):
        raise DecodeError("the file does not start with the text PROTOCOL_VERSION", offset=0)
    for name in fields_of(type_):
        layout = struct.Struct(f">{_CODES[name]}")
        if len(data := read(layout.size)) < layout.size:
            raise TruncatedError("cut off inside the header", offset=0, field=name)
        (values[name],) = layout.unpack(data)
        if name == "protocol_version" and not is_version(values[name]):
            raise DecodeError(f"{values[name]} is no protocol version", offset=position, field=name)
        position += layout.size
    return Header(type_, release_of(values["protocol_version"]), **values)


def cluster_name_in(data: bytes) -> str | None:
    """From `clustername`, which is text. From 24.11, `|` and the cluster's id follow the name."""
    name = data.partition(b"|")[0].strip().decode(errors="surrogateescape")
    return name if name.isprintable() and name else None
