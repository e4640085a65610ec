"""Writes pcap and pcapng. Nothing is taken from the input's own headers but the kind of link."""

from __future__ import annotations

import struct
from typing import IO

from slurmpack.sources.capture import containers

RAW_IP = 101
_SNAP_LENGTH = 1 << 18
_COMMENT, _LONGEST_COMMENT = 1, 0xFFFF
# Wireshark refuses a block of over 16 MiB.
_MOST_COMMENT_BYTES = 1 << 23
_MAGIC_OF_MICROSECONDS = 0xA1B2C3D4
_VERSION_AND_NO_LENGTH = b"\1\0\0\0" + b"\xff" * 8
_pack_pcap_record = struct.Struct("<IIII").pack
_pack_packet_block = struct.Struct("<IIIIIII").pack


class Pcap:
    """All packets must have the same link."""

    def __init__(self, output: IO[bytes], link_type: int, has_nanoseconds: bool) -> None:
        self._tick = 1 if has_nanoseconds else 1000
        magic = containers.MAGIC_OF_NANOSECONDS if has_nanoseconds else _MAGIC_OF_MICROSECONDS
        output.write(struct.pack("<IHH8xII", magic, 2, 4, _SNAP_LENGTH, link_type))

    def record(
        self, link_type: int, time: int, packet: bytes, length: int, comments: list[str] | None
    ) -> bytes:
        """`time` is in nanoseconds, and `length` is the packet's on the wire."""
        second, fraction = divmod(time, 10**9)
        head = _pack_pcap_record(second & 0xFFFFFFFF, fraction // self._tick, len(packet), length)
        return head + packet


class Pcapng:
    """Has one nameless interface for each kind of link."""

    def __init__(self, output: IO[bytes], link_type: int | None) -> None:
        self._output = output
        self._interfaces: dict[int, int] = {}
        section = containers.LITTLE_ENDIAN_MARK + _VERSION_AND_NO_LENGTH
        output.write(_block(containers.SECTION, section))
        if link_type is not None:
            self._add_interface(link_type)

    def record(
        self, link_type: int, time: int, packet: bytes, length: int, comments: list[str] | None
    ) -> bytes:
        """As for pcap. It first writes the interface, if that is new."""
        if link_type not in self._interfaces:
            self._add_interface(link_type)
        rest = packet + bytes(-len(packet) % 4) + (_comment_options(comments) if comments else b"")
        head = _pack_packet_block(
            containers.PACKET, 32 + len(rest), self._interfaces[link_type],
            time >> 32, time & 0xFFFFFFFF, len(packet), length,
        )  # fmt: skip
        return head + rest + head[4:8]

    def _add_interface(self, link_type: int) -> None:
        self._interfaces[link_type] = len(self._interfaces)
        nanoseconds = _option(containers.TIME_RESOLUTION, b"\x09") + bytes(4)
        body = struct.pack("<H2xI", link_type, 0) + nanoseconds
        self._output.write(_block(containers.INTERFACE, body))


def _block(kind: int, body: bytes) -> bytes:
    size = struct.pack("<I", 12 + len(body))
    return struct.pack("<I", kind) + size + body + size


def _option(code: int, value: bytes) -> bytes:
    return struct.pack("<HH", code, len(value)) + value + bytes(-len(value) % 4)


def _comment_options(comments: list[str]) -> bytes:
    options = bytearray()
    for done, comment in enumerate(comments):
        if len(options) > _MOST_COMMENT_BYTES:
            options += _option(_COMMENT, f"and {len(comments) - done:,} more".encode())
            break
        cut = comment.encode(errors="replace")[:_LONGEST_COMMENT].decode(errors="ignore")
        options += _option(_COMMENT, cut.encode())
    return bytes(options) + bytes(4)
