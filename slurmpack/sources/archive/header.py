"""What an archive says of itself: release, time, table, cluster and number of rows."""

from __future__ import annotations

import re
import struct
from typing import Any, NamedTuple

from slurmpack.errors import DecodeError, TruncatedError, UnknownReleaseError, UnreadableInputError
from slurmpack.messages.catalog import optional_codec
from slurmpack.sources.stream import Input
from slurmpack.wire.releases import Release, as_release

LONGEST_CLUSTER_NAME = 1023
_PERIODS = ("hour", "day", "month")
# Slurm labels each table with the number of a related message type.
_TABLES = {
    1418: "assoc_usage_{}_table",
    1420: "usage_{}_table",
    1421: "job_table",
    1427: "suspend_table",
    1442: "step_table",
    1446: "txn_table",
    1458: "wckey_usage_{}_table",
    1465: "resv_table",
    1471: "event_table",
    1499: "job_env_table",
    1500: "job_script_table",
    1506: "qos_usage_{}_table",
}
_LABELS = {
    table.format(period): (number, index if "{" in table else None)
    for number, table in _TABLES.items()
    for index, period in enumerate(_PERIODS)
}
_START = struct.Struct(">HqHI")
_VERSION_AND_TIME = re.compile(rb"([^\0]\0|\0[\x01-\x0f])\0\0\0", re.DOTALL)
_LABEL_AT = 10


class Header(NamedTuple):
    release: Release
    protocol_version: int
    written: int
    table: str
    cluster: str | None
    row_count: int

    @property
    def file(self) -> dict[str, Any]:
        """A record's `file`: with its type and release, all that `packed` needs."""
        file = {"kind": "archive", "cluster": self.cluster, "written": self.written}
        if self.protocol_version != self.release.protocol_version:
            file["protocol_version"] = self.protocol_version
        return file

    def packed(self) -> bytes:
        number, period = _LABELS[self.table]
        name = b"" if self.cluster is None else f"{self.cluster}\0".encode(errors="surrogateescape")
        start = _START.pack(self.protocol_version, self.written, number, len(name))
        end = b"" if period is None else period.to_bytes(2, "big")
        return start + name + self.row_count.to_bytes(4, "big") + end


def is_header(source: Input) -> bool:
    """Slurm's state files also start with a version and a time, but go on with no table's label."""
    if not _VERSION_AND_TIME.match(source.peek(5)):
        return False
    head = source.peek(_LABEL_AT + 2)
    return int.from_bytes(head[_LABEL_AT:], "big") in _TABLES


def read_header(source: Input, named: Release | None) -> tuple[Header, str | None]:
    """The header and a remark on its release. Leaves the input at the first row."""

    def take(size: int, field: str) -> bytes:
        offset, data = source.position, source.read(size)
        if len(data) < size:
            reason = "cut off inside the archive's header, so all its rows are missing"
            raise TruncatedError(reason, source=source.name, offset=offset, field=field)
        return data

    def damaged(reason: str, field: str) -> DecodeError:
        reason += "; no row can be read"
        return DecodeError(reason, source=source.name, offset=start, field=field)

    start = source.position
    version, written, number, name_size = _START.unpack(take(_START.size, "cluster"))
    release, remark = _release(version, named, source.name)
    if name_size > LONGEST_CLUSTER_NAME + 1 or (name := take(name_size, "cluster"))[-1:].strip(
        b"\0"
    ):
        raise damaged("the archive's header has no cluster name", "cluster")
    row_count = int.from_bytes(take(4, "row count"), "big")
    table = _TABLES[number]
    if "{" in table:
        period = int.from_bytes(take(2, "period"), "big")
        if period >= len(_PERIODS):
            raise damaged(f"{period} is not 0, 1 or 2, for hours, days or months", "period")
        table = table.format(_PERIODS[period])
    if not optional_codec(table, release):
        raise UnreadableInputError(f"{source.name}: Slurm {release} archives no {table}")
    cluster = name[:-1].decode(errors="surrogateescape") if name else None
    return Header(release, version, written, table, cluster, row_count), remark


def _release(version: int, named: Release | None, name: str) -> tuple[Release, str | None]:
    try:
        release = as_release(version)
    except UnknownReleaseError as error:
        if named:
            return named, f"{error}; read as {named}, so values may be wrong"
        hint = "name a release with --release to read it by that release's layouts"
        raise UnreadableInputError(f"{name}: an archive, but {error}; {hint}") from None
    is_overruled = named and named != release
    return release, f"the file says {release}, so --release is not used" if is_overruled else None
