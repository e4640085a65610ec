"""Writes captures and Slurm frames by hand, with none of slurmpack's own code."""

import gzip
import io
import random
import struct
from functools import cache
from ipaddress import ip_address
from itertools import pairwise
from typing import NamedTuple

from slurmpack.errors import DecodeError
from slurmpack.sources.reading import events
from slurmpack.sources.record import Note, Options, Record
from slurmpack.wire.releases import as_release
from tests.recordings import capture

FIN, SYN, RST, ACK = 1, 2, 4, 16
START = 1_800_000_000_000_000
NO_VAL = 0xFFFFFFFE


class Packet(NamedTuple):
    microseconds: int
    sender: tuple[str, int]
    receiver: tuple[str, int]
    seq: int
    ack: int
    flags: int
    payload: bytes

    def ip(self, options=b""):
        ports = self.sender[1], self.receiver[1]
        numbers = self.seq % 2**32, self.ack % 2**32
        tcp = struct.pack(">HHIIBBHI", *ports, *numbers, 0x50, self.flags, 65535, 0) + self.payload
        hosts = _packed(self.sender[0]) + _packed(self.receiver[0])
        if len(hosts) == 8:
            return struct.pack(">BBHIBBH", 0x45, 0, 20 + len(tcp), 0, 64, 6, 0) + hosts + tcp
        rest = options + tcp
        return struct.pack(">IHBB", 6 << 28, len(rest), 0 if options else 6, 64) + hosts + rest

    @property
    def ethertype(self):
        return b"\x86\xdd" if ":" in self.sender[0] else b"\x08\x00"


@cache
def _packed(host):
    return ip_address(host).packed


LINKS = {
    "ethernet": (1, lambda p: (bytes(12) + p.ethertype + p.ip()).ljust(60, b"\0")),
    "vlan": (1, lambda p: bytes(12) + b"\x81\0\0\7" + p.ethertype + p.ip()),
    "two vlans": (1, lambda p: bytes(12) + b"\x88\xa8\0\7\x81\0\0\7" + p.ethertype + p.ip()),
    "cooked": (113, lambda p: bytes(14) + p.ethertype + p.ip()),
    "cooked v2": (276, lambda p: p.ethertype + bytes(18) + p.ip()),
    "raw": (101, lambda p: p.ip(options=b"\6\0" + bytes(6))),
    "loopback": (0, lambda p: b"\2\0\0\0" + p.ip()),
    "infiniband": (242, lambda p: bytes(40) + p.ethertype + bytes(2) + p.ip()),
}


def pcap(packets, link="ethernet", order="<", nano=False, snap=262144):
    number, wrap = LINKS[link]
    parts = [
        struct.pack(f"{order}IHHQII", 0xA1B23C4D if nano else 0xA1B2C3D4, 2, 4, 0, snap, number)
    ]
    for packet in packets:
        data, (second, fraction) = wrap(packet), divmod(packet.microseconds, 10**6)
        sizes = min(snap, len(data)), len(data)
        parts += (
            struct.pack(f"{order}4I", second, fraction * (1000 if nano else 1), *sizes),
            data[:snap],
        )
    return b"".join(parts)


def block(kind, content, order="<"):
    content += bytes(-len(content) % 4)
    size = struct.pack(f"{order}I", len(content) + 12)
    return struct.pack(f"{order}I", kind) + size + content + size


def pcapng(packets, interfaces=(("ethernet", 6),), order="<"):
    """One section. Packets take the interfaces, a link and a time resolution each, in turn."""
    parts = [block(0x0A0D0D0A, struct.pack(f"{order}IHHq", 0x1A2B3C4D, 1, 0, -1), order)]
    for link, digits in interfaces:
        options = struct.pack(f"{order}HHB3xI", 9, 1, digits, 0)
        parts.append(block(1, struct.pack(f"{order}HHI", LINKS[link][0], 0, 0) + options, order))
    for index, packet in enumerate(packets):
        link, digits = interfaces[number := index % len(interfaces)]
        data, stamp = LINKS[link][1](packet), packet.microseconds * 10 ** (digits - 6)
        head = struct.pack(f"{order}5I", number, *divmod(stamp, 2**32), len(data), len(data))
        parts.append(block(6, head + data, order))
    return b"".join(parts)


@cache
def recorded(name, file="cluster.pcap.gz"):
    return packets_in(capture(name) / file)


def packets_in(path):
    """Those of a recording, which are IPv4 in Ethernet or cooked frames."""
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    link_size = {1: 14, 113: 16, 276: 20}[int.from_bytes(data[20:24], "little")]
    packets, position = [], 24
    while position < len(data):
        second, fraction, size, _ = struct.unpack_from("<4I", data, position)
        ip = data[position + 16 + link_size : position + 16 + size]
        position += 16 + size
        port, other_port, seq, ack, words, flags = struct.unpack_from(">HHIIBB", ip, 20)
        ends = (str(ip_address(ip[12:16])), port), (str(ip_address(ip[16:20])), other_port)
        payload = ip[20 + words // 4 :]
        packets.append(Packet(second * 10**6 + fraction, *ends, seq, ack, flags, payload))
    return packets


def mangled(packets, seed, window=12):
    """Cut at random places, some repeated with other bounds, and shuffled locally."""
    chance, pieces = random.Random(seed), []
    for packet in packets:
        size = len(packet.payload)
        cuts = sorted({0, size, *(chance.randint(0, size) for _ in range(2))})
        spans = list(pairwise(cuts)) or [(0, 0)]
        if chance.random() < 0.2:
            spans.append((chance.choice(cuts[:-1] or [0]), size))
        for start, end in spans:
            flags = packet.flags & ~FIN if end < size else packet.flags
            part = packet.payload[start:end]
            pieces.append(packet._replace(seq=packet.seq + start, payload=part, flags=flags))
    keyed = [(index + chance.uniform(0, window), piece) for index, piece in enumerate(pieces)]
    return [piece for _, piece in sorted(keyed)]


class Wire:
    """One connection. Each call adds packets a millisecond apart, and returns the wire."""

    def __init__(self, port=6817, client=("10.0.0.1", 40000), host="10.0.0.2", seq=5000, at=START):
        self._ends, self._next, self._time = (client, (host, port)), [seq, seq + 10**9], at
        self.packets = []

    def _add(self, side, flags, payload=b""):
        ends = self._ends[side], self._ends[1 - side]
        numbers = self._next[side], self._next[1 - side] if flags & ACK else 0
        self.packets.append(Packet(self._time, *ends, *numbers, flags, payload))
        self._next[side] += len(payload) + bool(flags & (SYN | FIN))
        self._time += 1000
        return self

    def open(self):
        return self._add(0, SYN)._add(1, SYN | ACK)._add(0, ACK)

    def ask(self, *payloads):
        for payload in payloads:
            self._add(0, ACK, payload)
        return self

    def answer(self, *payloads):
        for payload in payloads:
            self._add(1, ACK, payload)
        return self

    def lose_last(self):
        self.packets.pop()
        return self

    def reset(self):
        return self._add(0, RST)

    def close(self):
        return self._add(1, FIN | ACK)._add(0, FIN | ACK)._add(1, ACK)

    def greet(self, release="22.05", agreed=None, **header):
        version = as_release(release).protocol_version
        body = struct.pack(">H", version) + text("lab") + struct.pack(">HH", 1, 0)
        agreed_version = as_release(agreed or release).protocol_version
        self.open().ask(sized(b"\x19\x64" + rpc(release, 6500, body, flags=3, **header)[4:]))
        return self.answer(persist_rc(agreed_version))


def sized(data):
    return struct.pack(">I", len(data)) + data


def text(value):
    return sized(value.encode() + b"\0")


def typed(number, body=b""):
    return sized(struct.pack(">H", number) + body)


def persist_rc(info, code=0):
    return typed(1433, struct.pack(">IHIH", 0, 0, code, info))


def batch(number, items):
    return typed(number, struct.pack(">I", len(items)) + b"".join(items) + bytes(4))


def munge(release):
    prefix = text("auth/munge") + bytes(4) if release < "19.05" else struct.pack(">I", 101)
    return prefix + text("MUNGE:sealed:")


def rpc(release, number, body=b"", flags=0, credential=None, forward=b"", replies=(), version=None):
    return sized(
        struct.pack(">HH", version or as_release(release).protocol_version, flags)
        + bytes(2 if "15.08" <= release < "22.05" else 0)
        + struct.pack(">HIH", number, len(body), bool(forward))
        + forward
        + struct.pack(">H", len(replies))
        + b"".join(replies)
        + bytes(6 if release < "20.11" else 2)
        + (munge(release) if credential is None else credential)
        + body
    )


def return_code(code=0, release="22.05", **header):
    return rpc(release, 8001, struct.pack(">I", code), **header)


class Reading:
    """All that reading some captures gives."""

    def __init__(self, *captures, release=None):
        sources = [io.BytesIO(item) if isinstance(item, bytes) else item for item in captures]
        found = list(events(sources, Options(release and as_release(release))))
        self.records = [event for event in found if isinstance(event, Record)]
        self.problems = [str(event) for event in found if not isinstance(event, Record)]
        self.damage = [event for event in found if isinstance(event, DecodeError)]
        self.notes = [str(event) for event in found if isinstance(event, Note)]
        self.types = [record.type for record in self.records]

    def messages(self, paired=True):
        """What must not depend on how the packets were cut or stored, in a fixed order."""
        return sorted(
            (
                *(record.sender, record.receiver, record.type, record.release, record.raw),
                record.extra.get("request_type", "") if paired else "",
            )
            for record in self.records
        )


def read(*wires, release=None):
    packets = [packet for wire in wires for packet in wire.packets]
    return Reading(pcap(packets), release=release)
