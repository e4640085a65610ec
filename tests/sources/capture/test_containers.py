"""File formats and link types."""

import io
import os
import select
import struct
import subprocess
import sys
import tarfile

import pytest

from tests.sources.capture.building import (
    LINKS,
    Reading,
    Wire,
    block,
    pcap,
    pcapng,
    recorded,
    return_code,
    rpc,
)

PING = rpc("22.05", 1008)


def drain():
    return recorded("22.05", "drain.pcap")


def timed(reading):
    assert reading.problems == []
    return [(r.time, r.sender, r.receiver, r.type, r.raw) for r in reading.records]


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize(("client", "server"), [("10.0.0.1", "10.0.0.2"), ("fd00::1", "fd00::2")])
def test_link_types_and_address_families(link, client, server):
    wire = Wire(7000, (client, 40000), server).open().ask(PING[:4], PING[4:]).answer(return_code())
    data = pcap(wire.close().packets, link)
    request, reply = Reading(data).records

    assert request.sender == (f"[{client}]:40000" if ":" in client else f"{client}:40000")
    assert (reply.request_type, reply.reply_seconds) == ("REQUEST_PING", 0.001)
    assert (request.time, request.size) == (1_800_000_000.004, len(PING))
    assert data[reply.offset : reply.offset + reply.size] == return_code()


@pytest.mark.parametrize("order", "<>")
def test_every_format_gives_the_same_messages_and_times(order):
    packets, expected = drain(), timed(Reading(pcap(drain())))
    interfaces = ("cooked", 9), ("ethernet", 6), ("raw", 7)
    other_order = "<>".replace(order, "")
    sections = pcapng(packets[:21], interfaces, order) + block(0xBAD, b"custom", order)
    sections += pcapng(packets[21:], interfaces[::-1], other_order)

    assert len(expected) > 100
    assert timed(Reading(pcap(packets, order=order, nano=True))) == expected
    assert timed(Reading(sections)) == expected


def test_a_whole_cluster_as_pcapng():
    packets = recorded("26.05")
    assert timed(Reading(pcapng(packets))) == timed(Reading(pcap(packets)))


def test_binary_resolution_time_offset_and_packets_with_no_time():
    frame = LINKS["raw"][1](Wire().ask(PING).packets[0])
    other = LINKS["raw"][1](Wire(6818).ask(PING).packets[0])
    options = struct.pack("<HHB3xHHqI", 9, 1, 0x8A, 14, 8, 1000, 0)
    data = pcapng([], ()) + block(1, struct.pack("<HHI", 101, 0, 0) + options)
    data += block(6, struct.pack("<5I", 0, 0, 2560, len(frame), len(frame)) + frame)
    data += block(3, struct.pack("<I", len(other)) + other)

    assert [record.time for record in Reading(data).records] == [1002.5, None]


def test_rotated_files_continue_each_connection(tmp_path):
    packets = drain()
    for number, start in enumerate(range(0, len(packets), 4)):
        (tmp_path / f"slurm.pcap{number or ''}").write_bytes(pcap(packets[start : start + 4]))
    rotated = Reading(tmp_path)

    assert rotated.damage == []
    assert rotated.messages() == Reading(pcap(packets)).messages()


@pytest.mark.parametrize("clock_offset", [-3_600_000_000, 0, 20_000, 3_600_000_000])
def test_two_hosts_views_of_one_connection_are_both_read(clock_offset):
    packets = Wire().open().ask(PING).answer(return_code()).close().packets
    shifted = [p._replace(microseconds=p.microseconds + clock_offset) for p in packets]
    found = Reading(pcap(packets), pcap(shifted))

    assert (found.types, found.problems) == (["REQUEST_PING", "RESPONSE_SLURM_RC"] * 2, [])


def test_a_tarball_is_read_as_a_stream(tmp_path):
    data, packed = pcap(drain()), io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        entry = tarfile.TarInfo("../ctl.pcap")
        entry.size = len(data)
        tar.addfile(entry, io.BytesIO(data))

    assert timed(Reading(packed.getvalue())) == timed(Reading(data))


@pytest.mark.parametrize("write", [pcap, pcapng])
def test_a_pipe_prints_as_packets_arrive(write):
    command = [sys.executable, "-m", "slurmpack", "decode", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(write(Wire().open().ask(PING).packets))
        process.stdin.flush()
        is_ready = select.select([process.stdout], [], [], 60)[0]
        first = os.read(process.stdout.fileno(), 1000) if is_ready else b""

    assert b"REQUEST_PING" in first


@pytest.mark.parametrize("write", [pcap, pcapng])
def test_a_cut_off_file_is_damage_after_all_that_is_whole(write):
    found = Reading(write(drain())[:-7])

    assert found.messages() == Reading(write(drain())).messages()
    assert [error.reason for error in found.damage] == [
        "the capture file is cut off inside a packet"
    ]


@pytest.mark.parametrize(("write", "length_at"), [(pcap, 8), (pcapng, 4)])
@pytest.mark.parametrize("length", [0, 0xFFFFFFF0, 0x80000])
def test_reading_goes_on_after_a_damaged_length(write, length_at, length):
    data, position = bytearray(write(drain())), len(write(drain()[:2]))
    struct.pack_into("<I", data, position + length_at, length)
    found = Reading(bytes(data))

    assert found.messages() == Reading(write(drain())).messages()
    assert [error.offset for error in found.damage] == [position]


def test_what_cannot_be_read_says_why(cli):
    wireless = pcap([])[:20] + struct.pack("<I", 127)

    assert cli("decode", "-", stdin=wireless).status == 2
    assert "link type 127" in cli("decode", "-", stdin=wireless).err
    assert "cut off in its header" in cli("decode", "-", stdin=wireless[:13]).err
    assert cli("decode", "-", stdin=pcap([])).status == 0
    assert "no Slurm message" in cli("decode", "-", stdin=pcap([])).err


@pytest.mark.parametrize("name", [lambda n: n or "", lambda n: f"{(n + 5) % 12:02}"])
def test_rotated_files_are_read_oldest_first_whatever_their_names(name, tmp_path):
    pieces = [bytes([byte]) for byte in PING]
    packets = Wire().open().ask(*pieces).answer(return_code()).close().packets
    size = len(packets) // 12 + 1
    for number in range(12):
        part = packets[number * size : (number + 1) * size]
        (tmp_path / f"slurm.pcap{name(number)}").write_bytes(pcap(part))

    for found in Reading(*sorted(tmp_path.iterdir())), Reading(tmp_path):
        assert (found.types, found.damage) == (["REQUEST_PING", "RESPONSE_SLURM_RC"], [])


def test_a_tarball_of_rotated_files_out_of_order_says_so(tmp_path):
    with tarfile.open(tmp_path / "all.tar", "w") as tar:
        for name, at in ("slurm.pcap0", 2 * 10**15), ("slurm.pcap1", 10**15):
            (tmp_path / name).write_bytes(pcap(Wire(at=at).open().ask(PING).packets))
            tar.add(tmp_path / name, name)

    assert "slurm.pcap0 ends; if they are rotated files" in Reading(tmp_path / "all.tar").notes[0]
