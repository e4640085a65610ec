"""Small real inputs for each target to start from, cut out of the fixtures."""

import gzip
import io
import lzma
import random
import re
import tarfile
from collections.abc import Iterator
from functools import partial
from itertools import islice

import dpkt

import slurmpack
from fuzz.targets import message_types
from slurmpack.protocol.state import TYPES as STATE_TYPES
from slurmpack.render.jsonl import json_line
from slurmpack.sources.queue_framing import framed, version_payload
from tests.recordings import busy, busy_names, capture, capture_names


def _one_of_each_type(*patterns: str) -> Iterator[slurmpack.Record]:
    for name in capture_names():
        paths = [path for pattern in patterns for path in capture(name).glob(pattern)]
        yield from {record.type: record for record in slurmpack.read(paths)}.values()


def message() -> Iterator[bytes]:
    kinds = {kind.name: (number, kind) for number, kind in enumerate(message_types())}
    for record in _one_of_each_type("dbd.messages", "cluster.pcap.gz", "archive"):
        if record.body is not None:
            number, kind = kinds[record.type]
            release = kind.releases.index(record.release)
            yield number.to_bytes(2, "big") + bytes([release]) + record.raw


def queue() -> Iterator[bytes]:
    for name in capture_names():
        records = {r.type: r for r in slurmpack.read(capture(name) / "dbd.messages")}.values()
        payloads = [r.type_number.to_bytes(2, "big") + r.raw for r in records]
        version = version_payload(next(iter(records)).release.protocol_version)
        yield b"".join(framed(payload, "little") for payload in (version, *payloads))


def archive() -> Iterator[bytes]:
    for name in capture_names():
        yield from (path.read_bytes()[:2000] for path in capture(name).glob("archive/*"))


def state(name: str) -> Iterator[bytes]:
    """Of `job_state`, single jobs with the most parts: steps, GRES, an array, a dependency."""
    for recording in busy_names():
        data = (busy(recording) / "state" / name).read_bytes()
        if name != "job_state":
            yield data
            continue
        records = list(slurmpack.read(io.BytesIO(data)))
        jobs = {record.body.name: record.raw for record in records}
        for chosen in (["still-running"], ["waiting", "never"]):
            yield data[: records[0].offset] + b"".join(jobs[job] for job in chosen)


def capture_files() -> Iterator[bytes]:
    chance = random.Random(0)
    for name in capture_names("cluster.pcap.gz"):
        yield (capture(name) / "drain.pcap").read_bytes()[:8000]
        with gzip.open(capture(name) / "cluster.pcap.gz") as file:
            packets = list(dpkt.pcap.Reader(file))
        for writer_class in (dpkt.pcap.Writer, dpkt.pcapng.Writer) * 6:
            writer = writer_class(output := io.BytesIO(), snaplen=1 << 18)
            start = chance.randrange(len(packets))
            for time, packet in packets[start : start + 24]:
                writer.writepkt(packet, time)
            yield output.getvalue()


def _traces() -> Iterator[tuple[bytes, list[slurmpack.Record]]]:
    for name in capture_names("slurmd.strace.gz"):
        path = capture(name) / "slurmd.strace.gz"
        yield gzip.decompress(path.read_bytes()), list(slurmpack.read(path))


def trace() -> Iterator[bytes]:
    for text, records in _traces():
        for record in {record.type: record for record in records}.values():
            yield text[text.rfind(b"\n", 0, max(0, record.offset - 1500)) + 1 :][:12000]


def exchange() -> Iterator[bytes]:
    def pieces(side: int, data: bytes) -> bytes:
        return b"".join(bytes([side | len(p)]) + p for p in re.findall(b".{1,127}", data, re.S))

    for _, records in _traces():
        for record in {record.type: record for record in records}.values():
            start = bytes([0x40 | slurmpack.RELEASES.index(record.release) + 1])
            code = (record.type_number or 0).to_bytes(4, "little")
            version = record.release.protocol_version.to_bytes(4, "little")
            talk = pieces(0, code + record.raw) + pieces(0x80, bytes(8))
            yield start + talk
            yield b"\0" + pieces(0, version) + pieces(0x80, version) + talk


def container() -> Iterator[bytes]:
    for content in islice(queue(), 2):
        for layout in (tarfile.GNU_FORMAT, tarfile.PAX_FORMAT):
            with tarfile.open(fileobj=(output := io.BytesIO()), mode="w", format=layout) as tar:
                entry = tarfile.TarInfo("state/" * 20 + "dbd.messages")
                entry.size = len(content)
                tar.addfile(entry, io.BytesIO(content))
            yield output.getvalue()[:5120]
        rows = [(at, content[at : at + 16]) for at in range(0, len(content), 16)]
        yield "\n".join(f"{at:08x}: {row.hex(' ', 2)}" for at, row in rows).encode()
        yield "\n*\n".join(f"{at:08x}  {row.hex(' ')}  |.|" for at, row in rows[::2]).encode()
        yield from (content.hex().encode("utf-16"), gzip.compress(content), lzma.compress(content))


def encode() -> Iterator[bytes]:
    for record in _one_of_each_type("dbd.messages", "drain.pcap", "archive"):
        yield json_line(record, show_secrets=True) * 2


SEEDS = {
    "message": message,
    "queue": queue,
    "archive": archive,
    "capture": capture_files,
    "trace": trace,
    "container": container,
    **{name: partial(state, name) for name in STATE_TYPES},
    "exchange": exchange,
    "encode": encode,
}
