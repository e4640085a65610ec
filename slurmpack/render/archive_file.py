"""Writes rows as an archive file that slurmdbd can load."""

from __future__ import annotations

import time
from collections.abc import Iterable
from typing import IO

from slurmpack.protocol.archive import LONGEST_CLUSTER_NAME, Header
from slurmpack.render.containers import refusal
from slurmpack.render.json_values import from_json
from slurmpack.sources.record import Record
from slurmpack.wire import nodes


def write_archive(first: Record, records: Iterable[Record], output: IO[bytes]) -> None:
    """`records` starts with `first`, which gives the header. The rows are counted afresh."""
    header = _header_of(first)
    start, count = output.tell(), 0
    output.write(header.packed())
    for record in records:
        if record.type != first.type:
            reason = f"one archive holds one table, and this one's is {first.type}"
            raise refusal(record, f"{reason}; pick one with `decode --type`")
        if record.file and record.file != first.file and _cluster_of(record) != header.cluster:
            raise refusal(record, "one archive holds one cluster's rows", "file.cluster")
        if record.body is None:
            raise refusal(record, "an archive's row needs a body", "body")
        output.write(record.raw)
        count += 1
    end = output.tell()
    output.seek(start)
    output.write(header._replace(row_count=count).packed())
    output.seek(end)


def _header_of(record: Record) -> Header:
    file = record.file or {}
    written = file.get("written", int(time.time()))
    version = file.get("protocol_version", record.release.protocol_version)
    for key, value, bound in (
        ("written", written, 1 << 40),
        ("protocol_version", version, 1 << 16),
    ):
        if type(value) is not int or not 0 <= value < bound:
            raise refusal(record, f"needs a whole number below {bound}", f"file.{key}")
    return Header(record.release, version, written, record.type, _cluster_of(record), 0)


def _cluster_of(record: Record) -> str | None:
    given = (record.file or {}).get("cluster", "")
    cluster = from_json(given, nodes.Text(), "file.cluster")
    if cluster is None:
        return None
    size = len(cluster.encode(errors="surrogateescape")) if isinstance(cluster, str) else 0
    if not 0 < size <= LONGEST_CLUSTER_NAME:
        raise refusal(
            record, "needs the name of the cluster that the rows belong to", "file.cluster"
        )
    return str(cluster)
