"""`extract` on captures: what stays of a connection, and that TCP stays sound."""

import gzip
import io
import struct
from ipaddress import ip_address

import dpkt
import pytest

import slurmpack
from slurmpack.extract.capture import rewriter
from slurmpack.sources.filters.users import job_of
from tests.extract.sharing import outline
from tests.recordings import busy, capture, each_capture
from tests.sources.capture import building
from tests.sources.capture.building import Reading, Wire, persist_rc, return_code, rpc, typed

PING, NO_SCHEMA = 1008, 1599
CLUSTER_TRES = typed(1407, building.text("n[1-2]") + bytes(8) + building.text("1=4"))


@pytest.fixture
def extract(cli, tmp_path):
    def run(data, *flags, status=0):
        (tmp_path / "in").write_bytes(data)
        outcome = cli("extract", tmp_path / "in", *flags, "--force", "-o", tmp_path / "out")
        assert outcome.status == status, outcome.err
        run.notes = outcome.err
        return (tmp_path / "out").read_bytes()

    return run


@pytest.fixture
def short_queue(monkeypatch):
    monkeypatch.setattr(rewriter, "HELD_PACKETS", 8)


def drain(name="26.05"):
    return gzip.decompress((busy(name) / "drain.pcap.gz").read_bytes())


def comments_in(data):
    """By the number of the packet."""
    found, position, number = {}, 0, 0
    while position < len(data):
        kind, size = struct.unpack_from("<II", data, position)
        if kind == 6:
            block = dpkt.pcapng.EnhancedPacketBlockLE(data[position : position + size])
            if texts := [option.text for option in block.opts if option.code == 1]:
                found[number] = texts
            number += 1
        position += size
    return found


def test_with_no_flag_every_packet_is_copied(extract):
    assert extract(drain())[24:] == drain()[24:]


@each_capture()
def test_every_release_is_anonymized_to_the_same_messages(extract, name):
    data = (capture(name) / "drain.pcap").read_bytes()
    before, after = Reading(data), Reading(extract(data, "--anonymize"))
    assert outline(after.records) == outline(before.records)
    assert not after.damage


def test_a_job_keeps_its_handshake_its_share_of_each_batch_and_its_replies(extract):
    whole = Reading(drain()).records
    job = [r for r in whole if r.type == "DBD_STEP_COMPLETE"][-1].body.step_id.job_id
    wanted = [r for r in whole if r.type == "DBD_STEP_COMPLETE" and r.body.step_id.job_id == job]
    cut = Reading(extract(drain(), "--job", job))
    assert not cut.problems
    assert cut.types[:2] == ["REQUEST_PERSIST_INIT", "PERSIST_RC"]
    kept = [r for r in cut.records if r.type == "DBD_STEP_COMPLETE"]
    assert [(r.time, r.raw) for r in kept] == [(r.time, r.raw) for r in wanted]
    items = [r for r in cut.records if r.in_batch == "DBD_SEND_MULT_MSG"]
    answers = [r for r in cut.records if r.in_batch == "DBD_GOT_MULT_MSG"]
    assert set(map(job_of, items)) == {job}
    assert [r.request_type for r in answers] == [r.type for r in items]


def test_a_reply_brings_its_request_unless_that_is_excluded(extract):
    data = building.pcap(
        Wire().open().ask(rpc("22.05", PING)).answer(return_code()).close().packets
    )
    assert Reading(extract(data, "--type", "RESPONSE_SLURM_RC")).types == Reading(data).types
    assert Reading(extract(data, "--exclude-type", "REQUEST_PING")).types == ["RESPONSE_SLURM_RC"]
    assert len(extract(data, "--job", "7")) == 24


@pytest.mark.usefixtures("short_queue")
def test_a_handshake_stays_only_if_its_connection_is_wanted_in_the_end(extract):
    wires = [Wire(6819, ("10.0.0.1", port)).greet() for port in (40000, 40001)]
    for wire in wires:
        for _ in range(20):
            wire.ask(typed(1401, bytes(4))).answer(persist_rc(1401))
    wires[1].ask(CLUSTER_TRES).answer(persist_rc(1407))
    packets = sorted(packet for wire in wires for packet in wire.packets)
    data = extract(building.pcap(packets), "--type", "DBD_CLUSTER_TRES")
    cut = Reading(data)
    assert cut.types == ["REQUEST_PERSIST_INIT", "PERSIST_RC", "DBD_CLUSTER_TRES", "PERSIST_RC"]
    assert not cut.problems
    assert struct.pack(">H", 40000) + struct.pack(">H", 6819) not in data
    assert "wrote 4 records" in extract.notes


@pytest.mark.usefixtures("short_queue")
def test_a_frame_may_outlast_the_queue_of_packets(extract):
    pieces = [CLUSTER_TRES[at : at + 1] for at in range(len(CLUSTER_TRES))]
    data = building.pcap(Wire(6819).greet().ask(*pieces).answer(persist_rc(1407)).close().packets)
    after = Reading(extract(data, "--anonymize"))
    assert (outline(after.records), after.problems) == (outline(Reading(data).records), [])


@pytest.mark.parametrize("seed", range(3))
def test_reordered_and_repeated_segments_give_the_same_messages(extract, seed):
    packets = building.mangled(building.recorded("22.05")[:1500], seed)
    before = Reading(building.pcap(packets))
    after = Reading(extract(building.pcap(packets), "--anonymize"))
    assert sorted(after.types) == sorted(before.types)
    assert not after.damage


def test_a_retransmission_stays_one(extract):
    packets = Wire(6819).greet().ask(CLUSTER_TRES).answer(persist_rc(1407)).packets
    packets.insert(6, packets[5]._replace(microseconds=packets[5].microseconds + 1))
    records = list(dpkt.pcap.Reader(io.BytesIO(extract(building.pcap(packets), "--anonymize"))))
    assert len(records) == len(packets)
    assert records[5][1] == records[6][1]


@pytest.mark.parametrize("link", building.LINKS)
@pytest.mark.parametrize("host", ["10.11.12.13", "fd00:1234::5678"])
def test_addresses_go_and_checksums_hold_on_every_link(extract, link, host):
    wire = Wire(6819, (host[:-1] + "9", 40000), host).greet().ask(CLUSTER_TRES).close()
    data = building.pcapng(wire.packets, [(link, 9)])
    assert Reading(extract(data, "--type", "DBD_*")).messages() == Reading(data).messages()
    anonymous = extract(data, "--anonymize")
    assert ip_address(host).packed not in anonymous
    assert outline(Reading(anonymous).records) == outline(Reading(data).records)
    for _, packet in dpkt.pcapng.Reader(io.BytesIO(anonymous)):
        ip = (dpkt.ip6.IP6 if ":" in host else dpkt.ip.IP)(packet)
        ip.sum = ip.data.sum = 0
        assert bytes(ip) == packet


def test_what_is_not_known_to_be_safe_is_left_out_and_counted(extract):
    slurm = Wire(6819).greet().ask(typed(NO_SCHEMA, b"private")).answer(persist_rc(NO_SCHEMA))
    slurm.ask(typed(1407, b"private")).answer(persist_rc(1407, 1))
    slurm.ask(CLUSTER_TRES).answer(persist_rc(1407))
    web = Wire(80).open().ask(b"GET /private HTTP/1.1\r\n\r\n").close()
    data = building.pcapng(slurm.packets + web.packets) + building.block(4, b"private")
    anonymous = extract(data, "--anonymize", status=1)
    assert b"private" not in anonymous
    after = Reading(anonymous)
    assert not after.damage
    assert after.types[2:] == [
        f"UNKNOWN_{NO_SCHEMA}",
        "PERSIST_RC",
        "PERSIST_RC",
        "DBD_CLUSTER_TRES",
        "PERSIST_RC",
    ]
    for phrase in (
        "1 undecoded message",
        "1 damaged part",
        "1 packet of other",
        "1 capture header",
    ):
        assert phrase in extract.notes


def test_a_request_whose_reply_was_lost_takes_no_other_reply(extract):
    wire = Wire(6819).greet().ask(typed(1401, bytes(4))).answer(persist_rc(1401)).lose_last()
    wire.ask(CLUSTER_TRES).answer(persist_rc(1407)).close()
    after = Reading(extract(building.pcap(wire.packets), "--anonymize", status=1))
    assert after.records[-1].request_type == "DBD_CLUSTER_TRES"
    assert "1 request whose reply was lost" in extract.notes


def test_a_lost_or_excluded_reply_does_not_look_like_a_refusal(extract):
    wire = Wire().open().ask(rpc("22.05", PING)).answer(return_code())
    excluded = extract(building.pcap(wire.close().packets), "--exclude-type", "RESPONSE_*")
    del wire.packets[4]
    for data in (excluded, extract(building.pcap(wire.packets), "--anonymize", status=1)):
        assert (Reading(data).types, Reading(data).problems) == (["REQUEST_PING"], [])


def test_a_refused_connection_to_a_daemon_stays(extract):
    data = building.pcap(Wire().open().packets[:1] + Wire(22).open().packets[:1])
    assert len(list(dpkt.pcap.Reader(io.BytesIO(extract(data, "--anonymize"))))) == 1


def test_a_summary_is_on_the_last_packet_of_its_message(extract):
    request = rpc("22.05", PING)
    wire = Wire().open().ask(request[:4], request[4:]).answer(return_code(2017)).close()
    comments = comments_in(extract(building.pcap(wire.packets), "--annotate"))
    assert list(comments) == [4, 5]
    assert comments[4] == ["REQUEST_PING alive?"]
    assert comments[5][0].startswith("RESPONSE_SLURM_RC rc=ESLURM_INVALID_JOB_ID")


def test_anonymous_comments_are_what_decode_says_of_the_output(cli, extract, tmp_path):
    comments = comments_in(extract(drain(), "--anonymize", "--annotate"))
    lines = cli("decode", tmp_path / "out").out.splitlines()
    assert [text for texts in comments.values() for text in texts] == [
        line.split(" ", 4)[4] for line in lines
    ]


def test_rotated_files_stay_one_series(cli, tmp_path):
    packets = (
        Wire(6819).greet().ask(CLUSTER_TRES[:9], CLUSTER_TRES[9:]).answer(persist_rc(1407)).packets
    )
    paths = [tmp_path / "private.pcap0", tmp_path / "private.pcap1"]
    for path, part in zip(paths, (packets[:6], packets[6:]), strict=True):
        path.write_bytes(building.pcap(part))
    assert cli("extract", *paths, "--anonymize", "-o", tmp_path / "out").status == 0
    assert sorted(p.name for p in (tmp_path / "out").iterdir()) == [
        "capture-1.pcap",
        "capture-2.pcap",
    ]
    assert outline(slurmpack.read(tmp_path / "out")) == outline(slurmpack.read(paths))
