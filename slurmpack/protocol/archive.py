"""The header of slurmdbd's archive files. One table's rows follow, with nothing between them."""

from __future__ import annotations

import re
import struct
from collections.abc import Callable
from typing import Any, NamedTuple

from slurmpack.errors import DecodeError, TruncatedError
from slurmpack.messages.numbers import number_of
from slurmpack.wire.releases import Release, as_release

LONGEST_CLUSTER_NAME = 1023
SIGNATURE_BYTES = 12
"""The version, the time and the table's label."""

_PERIODS = ("hour", "day", "month")
# Slurm labels each table with the number of a related message type.
_TABLES = {
    number_of(label): table
    for label, table in {
        "DBD_GOT_ASSOC_USAGE": "assoc_usage_{}_table",
        "DBD_GOT_CLUSTER_USAGE": "usage_{}_table",
        "DBD_GOT_JOBS": "job_table",
        "DBD_JOB_SUSPEND": "suspend_table",
        "DBD_STEP_START": "step_table",
        "DBD_GOT_TXN": "txn_table",
        "DBD_GOT_WCKEY_USAGE": "wckey_usage_{}_table",
        "DBD_GOT_RESVS": "resv_table",
        "DBD_GOT_EVENTS": "event_table",
        "DBD_GOT_JOB_ENV": "job_env_table",
        "DBD_GOT_JOB_SCRIPT": "job_script_table",
        "DBD_GOT_QOS_USAGE": "qos_usage_{}_table",
    }.items()
}
_LABELS = {
    table.format(period): (number, index if "{" in table else None)
    for number, table in _TABLES.items()
    for index, period in enumerate(_PERIODS)
}
_START = struct.Struct(">HqHI")
_VERSION_AND_TIME = re.compile(rb"([^\0]\0|\0[\x01-\x0f])\0\0\0", re.DOTALL)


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


def starts_with_version_and_time(head: bytes) -> bool:
    """Five bytes tell. Slurm's state files start so too, but go on with no table's label."""
    return bool(_VERSION_AND_TIME.match(head))


def has_table_label(head: bytes) -> bool:
    return int.from_bytes(head[SIGNATURE_BYTES - 2 : SIGNATURE_BYTES], "big") in _TABLES


def parse_header(
    read: Callable[[int], bytes], release_of: Callable[[int], Release] = as_release
) -> Header:
    """`read(size)` gives the next bytes. An error's offset counts from the header's start."""
    position = 0

    def take(size: int, field: str) -> bytes:
        nonlocal position
        if len(data := read(size)) < size:
            reason = "cut off inside the archive's header, so all its rows are missing"
            raise TruncatedError(reason, offset=position, field=field)
        position += size
        return data

    def damaged(reason: str, field: str) -> DecodeError:
        return DecodeError(f"{reason}; no row can be read", offset=0, field=field)

    version, written, label, name_size = _START.unpack(take(_START.size, "cluster"))
    release = release_of(version)
    if label not in _TABLES:
        raise damaged(f"{label} is not the label of a table", "type")
    name = take(name_size, "cluster") if name_size <= LONGEST_CLUSTER_NAME + 1 else None
    if name is None or name[-1:].strip(b"\0"):
        raise damaged("the archive's header has no cluster name", "cluster")
    row_count = int.from_bytes(take(4, "row count"), "big")
    table = _TABLES[label]
    if "{" in table:
        period = int.from_bytes(take(2, "period"), "big")
        if period >= len(_PERIODS):
            raise damaged(f"{period} is not 0, 1 or 2, for hours, days or months", "period")
        table = table.format(_PERIODS[period])
    cluster = name[:-1].decode(errors="surrogateescape") if name else None
    return Header(release, version, written, table, cluster, row_count)
