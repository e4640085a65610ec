"""Small real inputs for each target to start from, cut out of the fixtures."""

import base64
import gzip
import io
import lzma
import random
import re
import tarfile
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import dpkt

import slurmpack
from fuzz.targets import message_types
from slurmpack.dbd.records import OLDEST_PEER
from slurmpack.output.jsonl import json_line
from slurmpack.protocol import dbd
from slurmpack.protocol.queue import framed, version_payload
from slurmpack.protocol.replies import is_reply
from slurmpack.protocol.rpc import Rpc, munge_credential
from slurmpack.protocol.state import TOP_FILES as STATE_TYPES
from tests.recordings import CASES, FIXTURES, busy, busy_names, capture, capture_names


def _one_of_each_type(*patterns: str) -> Iterator[slurmpack.Record]:
    for name in capture_names():
        paths = [path for pattern in patterns for path in capture(name).glob(pattern)]
        yield from {record.type: record for record in slurmpack.read(paths)}.values()


def message() -> Iterator[bytes]:
    return _messages(_one_of_each_type("dbd.messages", "cluster.pcap.gz", "archive"))


def _messages(records: Iterable[slurmpack.Record]) -> Iterator[bytes]:
    kinds = {kind.name: (number, kind) for number, kind in enumerate(message_types())}
    for record in records:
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


def _stretches(path: Path, marker: bytes) -> Iterator[bytes]:
    """Of a gzipped text, from some of the lines that hold `marker`."""
    text = gzip.decompress(path.read_bytes())
    for found in islice(re.finditer(rb"(?m)^.*" + re.escape(marker), text), 0, None, 3):
        yield text[found.start() :][:12000]


def tcp_trace() -> Iterator[bytes]:
    yield (CASES / "rpc.strace").read_bytes()
    yield from _stretches(busy("26.05") / "launch.strace.gz", b"accept4(")
    yield from _stretches(capture("26.05") / "slurmd.strace.gz", b"accept4(")


def network_log() -> Iterator[bytes]:
    yield (CASES / "rpc-networkraw.log").read_bytes()
    yield from _stretches(busy("26.05") / "networkraw.log.gz", b" [0000/")


def packet_dump() -> Iterator[bytes]:
    yield (CASES / "rpc-tcpdump-X.txt").read_bytes()
    for data in islice(capture_files(), 1, 12, 2):
        yield "".join(
            f"\n    1 {time:.6f} a summary\n\n"
            + "".join(f"{at:04x}  {p[at : at + 16].hex(' ')}\n" for at in range(0, len(p), 16))
            for time, p in islice(dpkt.pcap.Reader(io.BytesIO(data)), 10)
        ).encode()


def _requests() -> Iterable[slurmpack.Record]:
    records = slurmpack.read(busy("26.05") / "cluster.pcap.gz")
    return {record.type: record for record in records if record.credential}.values()


def rpc() -> Iterator[bytes]:
    for record in _requests():
        credential = munge_credential(record.release, record.credential.decode())
        built = Rpc(record.release, record.type_number, record.raw, credential)
        yield from (built.build(), built.frame())


def job_rpc() -> Iterator[bytes]:
    """Of the RPCs of a job's life, the longest of each type in each busy recording."""
    for name in busy_names("cluster.pcap.gz"):
        records = sorted(slurmpack.read(busy(name) / "cluster.pcap.gz"), key=lambda r: len(r.raw))
        yield from _messages(
            {r.type: r for r in records if r.channel == "rpc" and r.step_id}.values()
        )


def query_rpc() -> Iterator[bytes]:
    """Of queries, orders and wrappers, the last of each type in each recording."""
    paths = [busy(name) / "cluster.pcap.gz" for name in busy_names("cluster.pcap.gz")]
    for path in (*paths, *sorted(FIXTURES.glob("management/*/*.pcap.gz"))):
        records = (r for r in slurmpack.read(path) if r.channel == "rpc" and r.raw)
        wanted = (r for r in records if not r.step_id or "_INFO" in r.type or "MULT" in r.type)
        yield from _messages({record.type: record for record in wanted}.values())


def _stepd_inits() -> Iterator[slurmpack.Record]:
    for name in busy_names("launch.strace.gz"):
        records = slurmpack.read(busy(name) / "launch.strace.gz")
        yield from (record for record in records if record.type == "STEPD_INIT")


def stepd_init() -> Iterator[bytes]:
    return (record.raw + bytes(size) for record in _stepd_inits() for size in (0, 8))


def init_trace() -> Iterator[bytes]:
    for record in _stepd_inits():
        text = gzip.decompress(Path(record.source).read_bytes())[record.offset :]
        lines = (line for line in text.splitlines(True) if line.startswith(b"%d " % record.pid))
        yield b"".join(islice(lines, 50))


def munge() -> Iterator[bytes]:
    return (base64.b64decode(record.credential[len("MUNGE:") : -1]) for record in _requests())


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


def json_lines() -> Iterator[bytes]:
    files = "dbd.messages", "cluster.pcap.gz", "archive", "slurmd.strace.gz"
    for number, record in enumerate(_one_of_each_type(*files)):
        yield json_line(record, show_secrets=bool(number % 2)) * 2


def extract() -> Iterator[bytes]:
    yield from (*queue(), *archive(), *capture_files(), *state("job_state"))


def _dbd_messages(*, replies: bool) -> Iterator[slurmpack.Record]:
    found = (r for r in _one_of_each_type("cluster.pcap.gz") if r.release >= OLDEST_PEER)
    return (r for r in found if r.channel == "dbd" and is_reply(r.type) == replies and r.body)


def dbd_server() -> Iterator[bytes]:
    for record in _dbd_messages(replies=False):
        for padding in (b"", b"\0"):
            greeting = dbd.greeting(record.release, "lab")
            yield greeting + dbd.frame(record.body, record.release) + padding


def dbd_client() -> Iterator[bytes]:
    for record in _dbd_messages(replies=True):
        release = record.release
        choice = bytes([len(slurmpack.RELEASES) - 1 - slurmpack.RELEASES.index(release)])
        yield choice + b"".join(
            dbd.frame(m, release) for m in (dbd.acceptance(release), record.body)
        )


SEEDS = {
    "dbd_server": dbd_server,
    "dbd_client": dbd_client,
    "message": message,
    "queue": queue,
    "archive": archive,
    "capture": capture_files,
    "trace": trace,
    "tcp_trace": tcp_trace,
    "network_log": network_log,
    "packet_dump": packet_dump,
    "rpc": rpc,
    "job_rpc": job_rpc,
    "query_rpc": query_rpc,
    "stepd_init": stepd_init,
    "init_trace": init_trace,
    "munge": munge,
    "container": container,
    **{name: partial(state, name) for name in STATE_TYPES},
    "exchange": exchange,
    "encode": encode,
    "json_lines": json_lines,
    "extract": extract,
}
