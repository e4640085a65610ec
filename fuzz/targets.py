"""What the fuzzer drives. Each target takes any bytes, and may raise only a SlurmpackError."""

import base64
import io
import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout, suppress
from functools import cache, partial

import slurmpack
from slurmpack.cli.main import build_parser
from slurmpack.dbd import FakeDbd
from slurmpack.dbd.records import filled
from slurmpack.dbd.service import payload_in
from slurmpack.errors import SlurmpackError
from slurmpack.messages.catalog import MessageType, all_types, codec_for
from slurmpack.messages.dbd.jobs import DbdGetJobsCond, JobCond
from slurmpack.output.explain import explain
from slurmpack.output.jsonl import json_line
from slurmpack.output.text import every_field
from slurmpack.protocol.dbd import Connection, Handshake
from slurmpack.protocol.payloads import Payload, payload_of
from slurmpack.protocol.state import TOP_FILES as STATE_TYPES
from slurmpack.sources.munge import MungeKey
from slurmpack.sources.record import Record
from slurmpack.stepd import Exchange
from slurmpack.wire.releases import Release
from tests.recordings import busy

_scratch = tempfile.TemporaryDirectory(prefix="slurmpack-fuzz-")
_parser = cache(build_parser)
_munge_key = cache(lambda: MungeKey.load(busy("26.05") / "munge.key"))
_outline = cache(lambda codec: codec.outline(frozenset(["step_id"])))
message_types: Callable[[], list[MessageType]] = cache(all_types)


def message(data: bytes) -> None:
    """Two bytes pick the type, one the release, and the rest is the body."""
    kind = message_types()[int.from_bytes(data[:2], "big") % len(message_types())]
    release, raw = kind.releases[sum(data[2:3]) % len(kind.releases)], data[3:]
    codec = codec_for(kind.name, release)
    assert (_outline(codec).attempt(raw) is None) == (codec.attempt(raw) is None)
    body = codec.decode(raw)
    assert codec.schema.parse(raw) == body
    assert codec.encode(body) == raw
    record = Record(
        type=kind.name,
        channel=kind.channel,
        release=release,
        source="",
        offset=0,
        body=body,
        raw=raw,
    )
    json_line(record)
    assert all(map(str.isprintable, (*every_field(record, True), *explain(record, False))))


def _commands(data: bytes, *commands: str, name: str = "input") -> None:
    """Each command's `IN` is a file that holds the data."""
    path = os.path.join(_scratch.name, name)
    with open(path, "wb") as file:
        file.write(data)
    output = io.TextIOWrapper(io.BytesIO(), "utf-8")
    with redirect_stdout(output), redirect_stderr(output):
        for command in commands:
            args = _parser().parse_args([path if w == "IN" else w for w in command.split()])
            with suppress(SlurmpackError):
                args.run(args)


def file(data: bytes) -> None:
    """Any kind of input. The seeds decide which reader is explored."""
    others = ("check IN", "sacct IN -P", "stats IN", "timeline IN", "decode IN --format jsonl")
    _commands(data, "decode IN", others[len(data) % len(others)])


def state(name: str, data: bytes) -> None:
    """A state file under its own name, and now and then under one that doesn't tell."""
    others = ("check IN", "sacct IN -P -o ALL", "timeline IN", "decode IN --explain --show-secrets")
    shown = name if len(data) % 7 else "input"
    _commands(data, "decode IN --format jsonl", others[len(data) % len(others)], name=shown)


def encode(data: bytes) -> None:
    _commands(data, "encode IN -o -")


def extract(data: bytes) -> None:
    """Any kind of input, cut down and anonymized."""
    out = os.path.join(_scratch.name, "extracted")
    with suppress(FileNotFoundError):
        os.unlink(out)
    flags = ("", "--type DBD_STEP_*,RESPONSE_*", "--job 1001,3002")[len(data) % 3]
    flags += " --annotate" * data.startswith((b"\xd4", b"\n"))
    _commands(data, f"extract IN {flags} -o -", f"extract IN --anonymize {flags} -o {out}")
    if os.path.isdir(out):
        shutil.rmtree(out)
    elif os.path.exists(out):
        _commands(b"", f"decode {out}")


def munge(data: bytes) -> None:
    """The bytes of a token, which the recordings' key may have made."""
    _munge_key().sender_of(b"MUNGE:%s:" % base64.b64encode(data))


def exchange(data: bytes) -> None:
    """One byte picks the release and byte order. Then come pieces: a side, a length, its bytes."""
    stream = io.BytesIO(data)
    choice = sum(stream.read(1))
    release = (None, *slurmpack.RELEASES)[(choice & 0x3F) % (len(slurmpack.RELEASES) + 1)]
    machine = Exchange(
        release,
        byte_order="big" if choice & 0x80 else "little",
        connected=bool(release and choice & 0x40),
    )
    while header := sum(stream.read(1)):
        machine.feed("stepd" if header & 0x80 else "client", stream.read(header & 0x7F))
        try:
            list(machine.events())
        except slurmpack.DecodeError:
            machine.skip()
    machine.end()
    list(machine.events())


@cache
def _served() -> FakeDbd:
    return FakeDbd([busy("26.05") / "archive", busy("26.05") / "state"], show_secrets=True)


def dbd_server(data: bytes) -> None:
    """What a client sends, fed in pieces. The server's answers must all decode."""
    fake = FakeDbd(show_secrets=True) if len(data) % 2 else _served()
    client, peer = Connection(), None
    for start in range(0, len(data), 97):
        client.feed(data[start : start + 97])
        while received := client.next_message():
            if isinstance(received, Handshake):
                peer, _, _ = fake._greet(client, received, None)
            # What a controller sends would pile up in the server that all runs share.
            elif peer and (fake is not _served() or received.type.startswith("DBD_GET")):
                try:
                    assert payload_in(fake._answer(peer, received)[0], peer.release).attempt()
                finally:
                    fake.requests.clear()
            if not peer:
                return
    if peer and fake is not _served():
        assert payload_in(fake._answer(peer, _all_jobs(peer.release))[0], peer.release).attempt()


def _all_jobs(release: Release) -> Payload:
    cond = filled(JobCond, release, {"flags": 1, "db_flags": 1, "usage_start": 1})
    return payload_of(DbdGetJobsCond(cond=cond), release)


def dbd_client(data: bytes) -> None:
    """What a server sends. One byte picks the release."""
    server = Connection()
    server.greet(slurmpack.RELEASES[-1 - sum(data[:1]) % 8], "lab")
    server.feed(data[1:])
    while received := server.next_message():
        received.decode()


TARGETS: dict[str, Callable[[bytes], None]] = {
    "message": message,
    "queue": file,
    "archive": file,
    "capture": file,
    "trace": file,
    "tcp_trace": file,
    "network_log": file,
    "packet_dump": file,
    "rpc": file,
    "job_rpc": message,
    "query_rpc": message,
    "stepd_init": file,
    "init_trace": file,
    "munge": munge,
    "container": file,
    **{name: partial(state, name) for name in STATE_TYPES},
    "exchange": exchange,
    "dbd_server": dbd_server,
    "dbd_client": dbd_client,
    "encode": encode,
    "json_lines": file,
    "extract": extract,
}


def attempt(name: str, data: bytes) -> None:
    with suppress(SlurmpackError):
        TARGETS[name](data)
