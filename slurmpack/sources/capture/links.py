"""From a captured packet to its TCP segment. Packet libraries are too slow for this."""

from __future__ import annotations

import socket
import struct
from collections.abc import Callable
from functools import cache, lru_cache

FIN, SYN, RST, ACK = 1, 2, 4, 16

Flow = bytes
"""As in the packet: the sender's address, the receiver's, the sender's port, the receiver's."""
Segment = tuple[Flow, int, int, int, bytes, int, int, float | None]
"""Flow, sequence number, acknowledgement, flags, the payload captured, the size of the
payload on the wire, the payload's offset in the file, and the time. A tuple, for speed."""
Link = Callable[[bytes, int], int]
"""From where a packet starts to where its IP header does, or -1."""
ShortCut = Callable[[bytes, int, int, int, float | None], Segment | None]
"""From the data, a packet's start and size, the data's offset and the time. None if unusual."""

_TCP, _IPV4_TYPE = 6, 0x0800
_IP_TYPES = (b"\x08\x00", b"\x86\xdd")
_VLAN_TYPES = (b"\x81\x00", b"\x88\xa8", b"\x91\x00")
_MOST_NESTED_HEADERS = 8
_IPV6_OPTIONS = (0, 43, 60)
_FRAGMENT_OFFSET = 0x1FFF
_PLAIN_IPV4 = 0x45
"""The first byte of a header with no options. The ports then follow the addresses directly."""
_PLAIN_IPV4_AND_TCP = "BxHxxHxBxx12sIIBB"
_unpack_plain_ipv4_and_tcp = struct.Struct(f">{_PLAIN_IPV4_AND_TCP}").unpack_from
_unpack_ipv4 = struct.Struct(">BxHxxHxBxx8s").unpack_from
_unpack_ipv6 = struct.Struct(">4xHBx32s").unpack_from
_unpack_tcp = struct.Struct(">4sIIBB").unpack_from
_unpack_ports = struct.Struct(">HH").unpack_from
_TCP_BYTES_NEEDED = 14


def _typed(type_at: int, header_size: int) -> Link:
    """A header with an EtherType, and any VLAN tags after it."""

    def find_ip(data: bytes, start: int) -> int:
        if data.startswith(_IP_TYPES, start + type_at):
            return start + header_size
        kind, position = data[start + type_at : start + type_at + 2], start + header_size
        for _ in range(_MOST_NESTED_HEADERS):
            if kind in _VLAN_TYPES:
                kind, position = data[position + 2 : position + 4], position + 4
        return position if kind in _IP_TYPES else -1

    return find_ip


def _plain(header_size: int) -> Link:
    return lambda _, start: start + header_size


def _infiniband(data: bytes, start: int) -> int:
    """Linux puts 40 bytes of addresses before RFC 4391's four, and other systems don't."""
    headers = (b"\x08\0\0\0", b"\x86\xdd\0\0")
    return next((p + 4 for p in (start + 40, start) if data.startswith(headers, p)), -1)


_TYPED_LINKS = {
    1: (12, 14),  # Ethernet
    113: (14, 16),  # Linux cooked
    276: (0, 20),  # Linux cooked, version 2
}
"""Where the EtherType lies, and the header's size."""
LINKS: dict[int, Link] = {
    **{number: _typed(*places) for number, places in _TYPED_LINKS.items()},
    242: _infiniband,
    **dict.fromkeys((12, 14, 101, 228, 229), _plain(0)),  # Raw IP
    **dict.fromkeys((0, 108), _plain(4)),  # BSD loopback
}


def segment_in(
    data: bytes, ip: int, end: int, uncaptured: int, base: int, time: float | None
) -> Segment | None:
    """`ip` and `end` bound the IP packet in `data`, which starts at `base` in the file."""
    tcp = ip + 20
    if ip < 0 or tcp + _TCP_BYTES_NEEDED > end:
        return None
    fields = _unpack_plain_ipv4_and_tcp(data, ip)
    first, length, fragment, protocol, flow, sequence, acknowledged, words, flags = fields
    if first != _PLAIN_IPV4:
        if not (header := _other_ip_header(data, ip, end)):
            return None
        tcp, length, fragment, protocol, addresses = header
        ports, sequence, acknowledged, words, flags = _unpack_tcp(data, tcp)
        flow = addresses + ports
    if protocol != _TCP or fragment & _FRAGMENT_OFFSET:
        return None
    # Segmentation offload leaves the length zero. Ethernet pads short packets beyond it.
    stop = ip + length if 0 < length <= end + uncaptured - ip else end + uncaptured
    start = tcp + (words >> 4) * 4
    if start > stop or words < 0x50:
        return None
    payload = data[start : stop if stop < end else end]
    return flow, sequence, acknowledged, flags, payload, stop - start, base + start, time


@cache
def short_cut_for(link_type: int) -> ShortCut:
    """A quick `segment_in` for TCP in plain IPv4, captured whole and with no padding."""
    if link_type not in _TYPED_LINKS:
        return lambda *_: None
    type_at, ip = _TYPED_LINKS[link_type]
    headers = struct.Struct(f">{type_at}xH{ip - type_at - 2}x{_PLAIN_IPV4_AND_TCP}")
    unpack, least = headers.unpack_from, headers.size
    # By the byte that states the TCP header's size. An impossible size fits no packet.
    header_sizes = [ip + 20 + (byte >> 4) * 4 if byte >= 0x50 else 1 << 20 for byte in range(256)]

    def usual_segment(
        data: bytes, start: int, captured: int, base: int, time: float | None
    ) -> Segment | None:
        if captured < least:
            return None
        kind, first, length, fragment, protocol, flow, sequence, acknowledged, words, flags = (
            unpack(data, start)
        )
        size = captured - header_sizes[words]
        if (
            kind != _IPV4_TYPE or first != _PLAIN_IPV4 or protocol != _TCP
            or fragment & _FRAGMENT_OFFSET or size < 0 or captured != ip + length
        ):  # fmt: skip
            return None
        start += header_sizes[words]
        payload = data[start : start + size] if size else b""
        return flow, sequence, acknowledged, flags, payload, size, base + start, time

    return usual_segment


def _other_ip_header(data: bytes, ip: int, end: int) -> tuple[int, int, int, int, bytes] | None:
    """Of IPv4 with options, or IPv6: its end, the length, fragment, protocol and addresses."""
    first, length, fragment, protocol, addresses = _unpack_ipv4(data, ip)
    if _PLAIN_IPV4 < first <= 0x4F:
        tcp = ip + (first & 15) * 4
    elif first >> 4 == 6 and ip + 40 <= end:
        length, protocol, addresses = _unpack_ipv6(data, ip)
        length, tcp, fragment = length and length + 40, ip + 40, 0
        while protocol in _IPV6_OPTIONS and tcp + 8 <= end:
            protocol, tcp = data[tcp], tcp + 8 + 8 * data[tcp + 1]
    else:
        return None
    return (tcp, length, fragment, protocol, addresses) if tcp + _TCP_BYTES_NEEDED <= end else None


def segment_of_unknown_link(data: bytes, base: int, time: float | None) -> Segment | None:
    """The link is the one after which the IP header states a length that fits the packet best."""
    readings = []
    for ip in {link(data, 0) for link in LINKS.values()}:
        if 0 <= ip <= len(data) - 20:
            at, header = (ip + 4, 40) if data[ip] >> 4 == 6 else (ip + 2, 0)
            length = int.from_bytes(data[at : at + 2], "big")
            missing = ip + header + length - len(data) if length else 0
            if segment := segment_in(data, ip, len(data), max(0, missing), base, time):
                readings.append((abs(missing), -ip, segment))
    return min(readings)[-1] if readings else None


def reverse_of(flow: Flow) -> Flow:
    size = len(flow) // 2 - 2
    return flow[size:-4] + flow[:size] + flow[-2:] + flow[-4:-2]


def endpoints_of(flow: Flow) -> tuple[str, str]:
    (sender, receiver), ports = _hosts_of(flow[:-4]), _unpack_ports(flow, len(flow) - 4)
    return f"{sender}:{ports[0]}", f"{receiver}:{ports[1]}"


@lru_cache(maxsize=1 << 14)
def _hosts_of(addresses: bytes) -> tuple[str, str]:
    size = len(addresses) // 2
    return _host_text(addresses[:size]), _host_text(addresses[size:])


def _host_text(address: bytes) -> str:
    if len(address) == 4:
        return socket.inet_ntoa(address)
    return f"[{socket.inet_ntop(socket.AF_INET6, address)}]"
