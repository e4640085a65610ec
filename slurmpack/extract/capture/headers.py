"""Builds the IP and TCP headers of a packet afresh, with their checksums."""

from __future__ import annotations

import struct
from collections.abc import Callable

from slurmpack.sources.capture.links import Flow

LARGEST_PAYLOAD = 0xFFFF - 20 - 60
TCP_BYTES = 20

_TCP, _HOPS, _DONT_FRAGMENT = 6, 64, 0x4000
_END, _PADDING, _SEGMENT_SIZE, _WINDOW_SCALE, _SACK_PERMITTED, _SACK = range(6)
_HARMLESS_OPTIONS = {_SEGMENT_SIZE: 4, _WINDOW_SCALE: 3, _SACK_PERMITTED: 2}
"""With their sizes. Timestamps are not among them: they tell a host's uptime."""
_pack_ipv4 = struct.Struct(">HH2xHBBH4s4sHHIIBBHH2x").pack
_pack_ipv6 = struct.Struct(">IHBB16s16sHHIIBBHH2x").pack
_IPV4_START = 0x4500
_IPV4_CONSTANTS = _IPV4_START + _DONT_FRAGMENT + (_HOPS << 8 | _TCP)

Route = tuple[bytes, int, bytes, int, int]
"""The sender's address and port, the receiver's, and the sum of the addresses."""


def tcp_start(data: bytes, ip: int) -> int:
    """Where the TCP header is, in a packet that is known to have one."""
    if data[ip] >> 4 == 4:
        return ip + (data[ip] & 15) * 4
    protocol, tcp = data[ip + 6], ip + 40
    while protocol != _TCP:
        protocol, tcp = data[tcp], tcp + 8 + 8 * data[tcp + 1]
    return tcp


def parts_of(flow: Flow) -> tuple[bytes, bytes, tuple[int, ...]]:
    """The sender's address, the receiver's, and their ports."""
    size = len(flow) // 2 - 2
    return flow[:size], flow[size:-4], struct.unpack(">HH", flow[-4:])


def route_of(sender: bytes, receiver: bytes, sender_port: int, receiver_port: int) -> Route:
    addresses = int.from_bytes(sender + receiver, "big") % 0xFFFF
    return sender, sender_port, receiver, receiver_port, addresses


def ip_packet(
    route: Route, sequence: int, ack: int, flags: int, window: int, options: bytes, payload: bytes
) -> bytes:
    """The checksums are sums of 16-bit words, which is a number's remainder by 0xFFFF."""
    sender, port, receiver, to_port, addresses = route
    words, rest = (TCP_BYTES + len(options)) << 2, options + payload
    size = TCP_BYTES + len(rest)
    total = addresses + _TCP + size + port + to_port + sequence + ack + (words << 8) + flags
    if rest:
        total += int.from_bytes(rest, "big") % 0xFFFF << 8 * (size & 1)
    checksum = -(total + window) % 0xFFFF
    if len(sender) != 4:
        return _pack_ipv6(
            6 << 28, size, _TCP, _HOPS, sender, receiver,
            port, to_port, sequence, ack, words, flags, window, checksum,
        ) + rest  # fmt: skip
    ip_checksum = -(_IPV4_CONSTANTS + size + 20 + addresses) % 0xFFFF
    return _pack_ipv4(
        _IPV4_START, size + 20, _DONT_FRAGMENT, _HOPS, _TCP, ip_checksum, sender, receiver,
        port, to_port, sequence, ack, words, flags, window, checksum,
    ) + rest  # fmt: skip


def rewritten_options(options: bytes, renumber: Callable[[int], int], keeps_all: bool) -> bytes:
    """`renumber` moves the edges of selective acknowledgements."""
    kept, position = b"", 0
    while position + 1 < len(options) and (kind := options[position]) != _END:
        size = 1 if kind == _PADDING else options[position + 1]
        option = options[position : position + size]
        if len(option) < size or (size < 2 and kind != _PADDING):
            break
        position += size
        if kind == _SACK and size % 8 == 2:
            edges = struct.unpack(f">{size // 4}I", option[2:])
            kept += option[:2] + struct.pack(f">{len(edges)}I", *map(renumber, edges))
        elif keeps_all or _HARMLESS_OPTIONS.get(kind) == size:
            kept += option
    return bytes([_PADDING]) * (-len(kept) % 4) + kept
