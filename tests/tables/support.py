"""Small inputs, and the ordinary decoder's answer to compare the columnar one with."""

import dataclasses
import io
import json
import math
import re

import slurmpack
from slurmpack.columnar.text import unescaped
from slurmpack.messages.numbers import numbers_by_name
from slurmpack.output.jsonl import plain
from slurmpack.protocol.archive import Header
from slurmpack.protocol.queue import framed, version_payload
from slurmpack.wire.releases import as_release
from tests.recordings import capture


def queue_of(messages, release, byte_order="little"):
    release = as_release(release)
    numbers = numbers_by_name("dbd_types", release)
    payloads = [version_payload(release.protocol_version)]
    for type_, body in messages:
        payloads.append(numbers[type_].to_bytes(2, "big") + slurmpack.encode(body, release))
    return b"".join(framed(payload, byte_order) for payload in payloads)


def archive_of(table, rows, release="22.05", cluster="lab", written=1_700_000_000):
    release = as_release(release)
    header = Header(release, release.protocol_version, written, table, cluster, len(rows))
    return header.packed() + b"".join(slurmpack.encode(row, release) for row in rows)


def archive_path(table, name="22.05"):
    start = f"lab_{table.removesuffix('table')}"
    found = (capture(name) / "archive").glob(f"{start}*")
    (path,) = (path for path in found if not re.match(f"{start}(env|script)_", path.name))
    return path


def archived(table, name="22.05"):
    return [record.body for record in slurmpack.read(archive_path(table, name))]


def queued(name="22.05"):
    return [(record.type, record.body) for record in slurmpack.read(capture(name) / "dbd.messages")]


def is_same(cell, value):
    if isinstance(cell, str) and not isinstance(value, str):
        return json.loads(cell) == plain(value, show_secrets=True)
    if dataclasses.is_dataclass(value):
        names = value.__dataclass_fields__
        return all(is_same(cell.get(name), getattr(value, name)) for name in names)
    if isinstance(value, list):
        return len(cell) == len(value) and all(map(is_same, cell, value))
    if isinstance(value, str):
        return unescaped(cell) == value
    if isinstance(value, float) and isinstance(cell, int):
        return cell == min(value, (1 << 64) - 1)
    if isinstance(value, float) and math.isnan(value):
        return math.isnan(cell)
    return cell == value


def assert_decoders_agree(source):
    """Returns the damage, which both must report in the same words."""

    def opened():
        return io.BytesIO(source) if isinstance(source, bytes) else source

    faults, columnar_faults = [], []
    records = list(slurmpack.read(opened(), on_damage=faults.append))
    tables = slurmpack.read_tables(opened(), on_damage=columnar_faults.append, show_secrets=True)
    assert list(map(str, columnar_faults)) == list(map(str, faults))
    types = {record.type for record in records}
    of_traffic = {"names", "job_snapshots"} if "DBD_GOT_JOBS" in types else set()
    assert set(tables) - of_traffic == types | {"jobs", "steps"}
    for type_ in types:
        tables[type_].validate(full=True)
        expected = [record for record in records if record.type == type_]
        for row, record in zip(tables[type_].to_pylist(), expected, strict=True):
            origin = row["_source"], row["_offset"], row["_release"]
            assert origin == (record.source, record.offset, record.release)
            if record.body is None:
                assert row["_raw"] == record.raw
            else:
                assert is_same(row, record.body), (row, record)
    return faults
