"""Puts records back into the kind of file that they came from."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO

from slurmpack.errors import EncodeError
from slurmpack.messages.catalog import NUMBER_TABLES
from slurmpack.messages.numbers import numbers_by_name
from slurmpack.protocol import queue, state
from slurmpack.protocol.archive import LONGEST_CLUSTER_NAME, Header
from slurmpack.protocol.payloads import typed
from slurmpack.sources.json_lines.values import from_json
from slurmpack.sources.record import Record
from slurmpack.wire import nodes


def write_container(records: Iterable[Record], output: IO[bytes]) -> None:
    """The first record decides the kind and the release. No records are an empty queue."""
    rest = iter(records)
    if (first := next(rest, None)) is None:
        return
    alike = _all_like(first, chain([first], rest))
    if first.file and first.file.get("kind") == "message":
        _write_message(alike, output)
    elif first.channel == "dbd":
        _write_queue(first, alike, output)
    elif first.channel == "archive":
        _write_archive(first, alike, output)
    elif first.channel == "state":
        _write_state_file(first, alike, output)
    else:
        raise _refusal(first, "only the records of a queue, an archive or a state file make a file")


def write_empty_container(like: Record, output: IO[bytes]) -> None:
    """Only the header of the file that this record would be in."""
    writers = {"dbd": _write_queue, "archive": _write_archive, "state": _write_state_file}
    writers[like.channel](like, iter(()), output)


def _refusal(record: Record, reason: str, field: str | None = None) -> EncodeError:
    return EncodeError(
        reason, source=record.source, type=record.type, release=record.release, field=field
    )


def _all_like(first: Record, records: Iterable[Record]) -> Iterator[Record]:
    for record in records:
        if record.release != first.release:
            raise _refusal(record, f"one file has one release, and this one's is {first.release}")
        if record.channel != first.channel:
            raise _refusal(record, f"it can't share a file with {first.type}")
        yield record


def _write_message(records: Iterator[Record], output: IO[bytes]) -> None:
    record = next(records)
    if second := next(records, None):
        raise _refusal(second, "the first line is a lone message, so no other can follow")
    if record.file and record.file.get("type_prefix") and record.channel in NUMBER_TABLES:
        numbers = numbers_by_name(NUMBER_TABLES[record.channel], record.release)
        output.write(typed(numbers.get(record.type, record.type_number or 0), b""))
    output.write(record.raw)


def _write_queue(first: Record, records: Iterator[Record], output: IO[bytes]) -> None:
    file = first.file or {}
    if file.get("cluster"):  # Of slurmdbd's messages, only those that `dbd serve` kept state one.
        raise _refusal(first, "a test cluster's row numbers are other jobs' in a real database")
    byte_order = file.get("byte_order", sys.byteorder)
    version = file.get("protocol_version", first.release.protocol_version)
    if byte_order not in tuple(queue.MAGIC):
        raise _refusal(first, 'needs "little" or "big"', "file.byte_order")
    if type(version) is not int or not 0 <= version < 10**10:
        raise _refusal(first, "needs a whole number", "file.protocol_version")
    payloads = (typed(record.type_number or 0, record.raw) for record in records)
    output.writelines(queue.build(version, payloads, byte_order))


def _write_archive(first: Record, records: Iterable[Record], output: IO[bytes]) -> None:
    """`records` starts with `first`, which gives the header. The rows are counted afresh."""
    header = _header_of(first)
    start, count = output.tell(), 0
    output.write(header.packed())
    for record in records:
        if record.type != first.type:
            reason = f"one archive holds one table, and this one's is {first.type}"
            raise _refusal(record, f"{reason}; pick one with `decode --type`")
        if record.file and record.file != first.file and _cluster_of(record) != header.cluster:
            raise _refusal(record, "one archive holds one cluster's rows", "file.cluster")
        if record.body is None:
            raise _refusal(record, "an archive's row needs a body", "body")
        output.write(record.raw)
        count += 1
    end = output.tell()
    output.seek(start)
    output.write(header._replace(row_count=count).packed())
    output.seek(end)


def _write_state_file(first: Record, records: Iterable[Record], output: IO[bytes]) -> None:
    """`records` starts with `first`, which gives the header."""
    header, count, highest_job_id = _state_header_of(first), 0, 0
    start, highest_node_index = output.tell(), -1
    output.write(header.packed())
    for record in records:
        if count and state.has_one_row(first.type):
            raise _refusal(record, f"a {first.type} file holds one row; pick one with `decode`")
        if record.type != first.type:
            reason = f"one state file holds one type, and this one's is {first.type}"
            raise _refusal(record, f"{reason}; pick one with `decode --type`")
        if record.body is None and not record.raw and not state.has_one_row(record.type):
            continue  # This record stands for the header of a file with no rows.
        if record.body is None:
            raise _refusal(record, "a state file's row needs a body", "body")
        output.write(record.raw)
        count += 1
        if record.type == "job_state":
            highest_job_id = max(highest_job_id, record.body.job_id & state.LOCAL_JOB_ID)
        if record.type == "node_state":
            highest_node_index = max(highest_node_index, record.body.index or 0)
        # Reservations that are made later get the ids that follow this one.
        if record.type == "resv_state" and "top_suffix" not in (first.file or {}):
            header = header._replace(top_suffix=max(header.top_suffix or 0, record.body.resv_id))
    output.write(header.ending)
    header = header.with_room_for(highest_node_index)
    if "job_id_sequence" not in (first.file or {}):
        header = header._replace(job_id_sequence=highest_job_id + 1)
    end = output.tell()
    output.seek(start)
    output.write(header._replace(row_count=count).packed())
    output.seek(end)


def _state_header_of(record: Record) -> state.Header:
    defaults = {"protocol_version": record.release.protocol_version, "written": int(time.time())}
    given = {**defaults, **(record.file or {})}
    values = {name: given.get(name, 0) for name in state.fields_of(record.type)}
    for name, value in values.items():
        if not state.fits(name, value):
            raise _refusal(record, "needs a whole number that the header can hold", f"file.{name}")
    settings = given.get("settings")
    if isinstance(settings, dict) and (codec := state.settings_codec(record.type, record.release)):
        settings = from_json(settings, codec.layout, "file.settings")
    return state.Header(record.type, record.release, **values, settings=settings)


def _header_of(record: Record) -> Header:
    file = record.file or {}
    written = file.get("written", int(time.time()))
    version = file.get("protocol_version", record.release.protocol_version)
    for key, value, bound in (
        ("written", written, 1 << 40),
        ("protocol_version", version, 1 << 16),
    ):
        if type(value) is not int or not 0 <= value < bound:
            raise _refusal(record, f"needs a whole number below {bound}", f"file.{key}")
    return Header(record.release, version, written, record.type, _cluster_of(record), 0)


def _cluster_of(record: Record) -> str | None:
    given = (record.file or {}).get("cluster", "")
    cluster = from_json(given, nodes.Text(), "file.cluster")
    if cluster is None:
        return None
    size = len(cluster.encode(errors="surrogateescape")) if isinstance(cluster, str) else 0
    if not 0 < size <= LONGEST_CLUSTER_NAME:
        raise _refusal(
            record, "needs the name of the cluster that the rows belong to", "file.cluster"
        )
    return str(cluster)
