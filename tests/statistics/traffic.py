"""Small captures whose every time and size is known."""

import struct
from ipaddress import IPv4Address
from itertools import count

import dpkt

import slurmpack
from slurmpack.protocol.payloads import number_for
from slurmpack.protocol.rpc import Rpc, none_credential
from slurmpack.wire.releases import as_release

START = 1_800_000_000
CONTROLLER = "10.0.0.1"
_ports = count(30000)


def rpc(type_, body=b"", release="22.05", uid=0):
    """A frame with the credential of auth/none."""
    release = as_release(release)
    credential = none_credential(release, uid, host="h")
    return Rpc(release, number_for(type_, release), body, credential).frame()


def message(type_, body):
    return rpc(type_, slurmpack.encode(body, release="22.05"))


def code(number=0, release="22.05"):
    return rpc("RESPONSE_SLURM_RC", struct.pack(">I", number), release)


def exchange(time, request, reply=None, wait=0.001, client="10.0.0.2", port=None):
    """One connection's packets, as (seconds after START, is from the client, bytes)."""
    ends = (client, port or next(_ports)), (CONTROLLER, 6817)
    first, second, sent = int(time * 1000) + 10_000, 5000, len(request)
    packets = [
        (time, True, _packet(*ends, first - 1, 0, dpkt.tcp.TH_SYN)),
        (time, False, _packet(*ends[::-1], second - 1, first, dpkt.tcp.TH_SYN | dpkt.tcp.TH_ACK)),
        (time, True, _packet(*ends, first, second, dpkt.tcp.TH_ACK, request)),
    ]
    if reply:
        answer = _packet(*ends[::-1], second, first + sent, dpkt.tcp.TH_ACK, reply)
        packets.append((time + wait, False, answer))
    return packets


def _packet(sender, receiver, sequence, acknowledged, flags, data=b""):
    segment = dpkt.tcp.TCP(
        sport=sender[1], dport=receiver[1], seq=sequence, ack=acknowledged, flags=flags, data=data
    )
    addresses = {"src": IPv4Address(sender[0]).packed, "dst": IPv4Address(receiver[0]).packed}
    return bytes(dpkt.ethernet.Ethernet(data=dpkt.ip.IP(p=6, data=segment, **addresses)))


def write(path, exchanges, ahead=0.0, out=0.0, back=0.0):
    """With `out` and `back`, the travel times, it is the client's view and not the server's."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        writer = dpkt.pcap.Writer(file, snaplen=1 << 18)
        for time, is_outward, data in (packet for packets in exchanges for packet in packets):
            writer.writepkt(data, START + time + ahead + (-out if is_outward else back))
    return path
