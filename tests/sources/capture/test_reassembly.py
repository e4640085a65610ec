"""TCP as a capture shows it: out of order, twice, in part."""

import random
from collections import Counter

import pytest

from tests.sources.capture.building import (
    START,
    Reading,
    Wire,
    mangled,
    pcap,
    pcapng,
    persist_rc,
    read,
    recorded,
    return_code,
    rpc,
    typed,
)

PING = rpc("22.05", 1008)
EXCHANGE = ["REQUEST_PING", "RESPONSE_SLURM_RC"]
COMMIT = typed(1401, b"\0\0\0\1")


def ping(**where):
    return Wire(**where).open().ask(PING).answer(return_code()).close()


def stored(tmp_path, packets, **options):
    (tmp_path / "capture").write_bytes(pcap(packets))
    return Reading(tmp_path / "capture", **options)


@pytest.mark.parametrize(("name", "window"), [("15.08", 4), ("25.05-stepmgr", 150)])
def test_a_cluster_cut_reordered_and_duplicated(name, window, tmp_path):
    found = stored(tmp_path, mangled(recorded(name), 1, window))

    assert found.problems == []
    assert found.messages() == Reading(pcap(recorded(name))).messages()


@pytest.mark.parametrize("seed", range(10))
def test_a_drain_in_any_order_at_all(seed, tmp_path):
    packets = recorded("23.02", "drain.pcap")
    found = stored(tmp_path, mangled(packets, seed, 10_000))

    assert found.problems == []
    assert found.messages() == Reading(pcap(packets)).messages()


def test_one_byte_at_a_time_across_the_end_of_sequence_numbers():
    pieces = [PING[index : index + 1] for index in range(len(PING))]
    found = read(Wire(seq=2**32 - 20).open().ask(*pieces).answer(return_code()).close())

    assert (found.types, found.problems) == (EXCHANGE, [])


@pytest.mark.parametrize("second_seq", [100, 5000, 5010, 900_000, 2**31])
def test_reused_ports(second_seq):
    found = read(ping(), ping(seq=second_seq, at=START + 5_000_000))

    assert (found.types, found.problems) == (EXCHANGE * 2, [])
    assert [record.connection for record in found.records] == [1, 1, 2, 2]


@pytest.mark.parametrize("second_seq", [100, 900_000, 2**31])
def test_late_duplicates_do_not_disturb_the_next_use_of_the_ports(second_seq):
    first, second = ping().packets, ping(seq=second_seq, at=START + 10_000).packets
    found = Reading(pcap(first + first + second[:3] + first + second[3:]))

    assert (found.types, found.problems) == (EXCHANGE * 2, [])


@pytest.mark.parametrize("keep", [lambda p: p.payload, lambda p: p.receiver[1] in (6817, 6819)])
def test_filtered_captures_are_not_damaged(keep):
    packets = [packet for packet in recorded("22.05") if keep(packet)]
    routes = {tuple(f"{host}:{port}" for host, port in (p.sender, p.receiver)) for p in packets}
    whole, found = Reading(pcap(recorded("22.05"))), Reading(pcap(packets))

    assert found.damage == []
    assert found.messages(False) == [m for m in whole.messages(False) if m[:2] in routes]


@pytest.mark.parametrize("first", [1, 6, 7, 8, 1234, 4001, 8888])
def test_a_capture_that_begins_anywhere(first, tmp_path):
    packets = recorded("22.05")
    whole, found = Reading(pcap(packets)), stored(tmp_path, packets[first:], release="22.05")
    start = len(pcap(packets[:first]))
    later = [record for record in whole.records if record.offset > start]

    assert found.damage == []
    assert not Counter(found.messages(False)) - Counter(whole.messages(False))
    assert len(later) - 50 < len(found.records)
    assert {r.raw for r in later if "in_batch" not in r.extra} <= {r.raw for r in found.records}


@pytest.mark.parametrize("seed", range(4))
def test_random_loss_invents_nothing_and_pairs_nothing_wrongly(seed, tmp_path):
    chance, packets = random.Random(seed), recorded("26.05")
    found = stored(tmp_path, [p for p in packets if chance.random() > 0.05], release="26.05")
    whole = Reading(pcap(packets)).records
    truth = {(r.sender, r.time, r.type, r.raw): r.extra.get("request_time") for r in whole}

    assert found.damage
    assert len(found.records) > 0.8 * len(whole)
    for record in found.records:
        request_time = truth[record.sender, record.time, record.type, record.raw]
        assert record.extra.get("request_time") in (None, request_time)


def test_a_lost_request_is_reported_and_its_reply_is_paired_with_no_other():
    wire = Wire(6819).greet().ask(COMMIT).lose_last().answer(persist_rc(1401))
    found = read(wire.ask(COMMIT).answer(persist_rc(1401)).close())

    assert [error.reason for error in found.damage] == [
        "10.0.0.1:40000 > 10.0.0.2:6819: 10 bytes were lost"
    ]
    assert [r.extra.get("request_type") for r in found.records[2:]] == [None, None, "DBD_FINI"]


def test_a_loss_at_the_very_end_is_known_from_the_acknowledgement():
    wire = Wire().open().ask(PING).answer(return_code()).lose_last().ask(b"")
    assert "6817 > 10.0.0.1:40000: 46 bytes were lost" in read(wire).problems[0]


def test_a_hole_does_not_hold_messages_until_the_end():
    holed = Wire(6819).greet().ask(COMMIT).lose_last().answer(persist_rc(1401)).ask(COMMIT)
    chunks = [pcap(holed.packets), pcap(ping(at=START + 60_000_000).packets)[24:]]
    chunks.append(pcap(ping(port=6818, at=START + 61_000_000).packets)[24:])

    class Pipe:
        def read(self, size):
            return chunks.pop(0) if size and chunks else b""

    assert Reading(Pipe()).types[-3:] == ["DBD_FINI", *EXCHANGE]


def test_a_lost_first_reply_is_noticed_without_the_servers_syn():
    wire = Wire(6819).greet().lose_last().ask(COMMIT).answer(persist_rc(1401))
    del wire.packets[1]
    found = read(wire)

    assert "18 bytes were lost" in found.damage[0].reason
    assert found.records[-1].extra.get("request_type") != "REQUEST_PERSIST_INIT"


@pytest.mark.parametrize("snap", [54, 68, 96])
def test_the_snap_length_is_named_without_a_flood(snap):
    found = Reading(pcap(recorded("22.05")[:2000], snap=snap))

    assert "cut by the snap length" in found.damage[0].reason
    assert len(found.problems) < 25


def test_open_connections_are_limited(monkeypatch):
    monkeypatch.setenv("SLURMPACK_MAX_OPEN_CONNECTIONS", "3")
    waiting = [Wire(client=("10.0.0.9", port)).open().ask(PING[:30]) for port in range(1, 5)]
    found = read(*waiting, ping())

    assert found.types == EXCHANGE
    assert ["SLURMPACK_MAX_OPEN_CONNECTIONS" in error.reason for error in found.damage] == [
        True
    ] * 2


@pytest.mark.parametrize("write", [pcap, pcapng])
@pytest.mark.parametrize("name", ["14.03", "22.05"])
def test_no_corruption_raises(write, name):
    original = write(recorded(name, "drain.pcap"))
    counts = []
    for seed in range(20):
        chance, data = random.Random(seed), bytearray(original)
        for _ in range(1 + seed * 3):
            position = chance.randrange(24, 3000 if seed % 2 else len(data))
            data[position] = chance.choice((0, 255, chance.randrange(256)))
        counts.append(len(Reading(bytes(data)).records))
    assert max(counts) > 100
