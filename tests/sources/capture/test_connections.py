"""Frames, credentials, handshakes and batches, and connections that hold something else."""

import base64
import json
import random
import struct

import pytest

import slurmpack
from slurmpack.sources.traffic import persistent
from tests.recordings import NEWEST, UNKNOWN_VERSION, capture, vectors
from tests.sources.capture.building import (
    START,
    Reading,
    Wire,
    batch,
    munge,
    pcap,
    persist_rc,
    read,
    recorded,
    return_code,
    rpc,
    sized,
    text,
    typed,
)

PING = rpc("22.05", 1008)
COMMIT = typed(1401, b"\0\0\0\1")
TLS_HELLO = bytes.fromhex("160301002e0100002a0303") + bytes(40)
each_release = pytest.mark.parametrize("release", slurmpack.RELEASES)


def vector(type_, release="22.05"):
    return next(bytes.fromhex(v["hex"]) for v in vectors(release) if v["type"] == type_)


def queued(type_, name="22.05"):
    records = slurmpack.read(capture(name) / "dbd.messages")
    return [typed(r.type_number, r.raw) for r in records if r.type == type_]


def token(**claims):
    return f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.c2ln"


@each_release
def test_forwarding_and_aggregated_replies(release):
    forward = text("n[2-3]") + bytes(4) + bytes(2 * (release >= "16.05"))
    forward += text("addresses") * (release >= "23.11") + bytes(2 * (release >= "24.11"))
    step = (
        bytes(8 * (release >= "24.11"))
        + struct.pack(">II", 12, 3)
        + b"\xff\xff\xff\xfe" * (release >= "20.11")
    )
    stat = vector("RESPONSE_JOB_STEP_STAT", release)
    replies = (
        struct.pack(">IH", 0, 5020) + text("n2") + stat,
        struct.pack(">IH", 1001, 9001) + text("n3"),
    )
    wire = Wire().open().ask(rpc(release, 5019, step, 0x80 * (release >= "23.11"), forward=forward))
    found = read(wire.answer(rpc(release, 5020, stat, replies=replies)).close())
    request, own, second, third = found.records

    assert (found.problems, request.forward_to) == ([], "n[2-3]")
    assert (second.node, second.body, second.in_batch) == ("n2", own.body, own.type)
    assert (third.type, third.error) == (
        "RESPONSE_FORWARD_FAILED",
        "SLURM_COMMUNICATIONS_CONNECTION_ERROR",
    )
    assert {str(reply.step_id) for reply in found.records[1:]} == {"12.3"}


def test_a_node_reply_with_no_schema_leaves_the_body_readable():
    unknown = struct.pack(">IH", 0, 2029) + text("n2") + bytes(50)
    found = read(Wire().open().ask(PING).answer(return_code(2017, replies=[unknown])).close())

    assert (found.records[1].error, found.damage) == ("ESLURM_INVALID_JOB_ID", [])
    assert "RESPONSE_TOPO_INFO has no schema" in found.notes[0]


@pytest.mark.parametrize(
    ("release", "flags", "credential", "expected"),
    [
        ("14.03", 0, text("auth/none") + struct.pack(">3I", 100, 7, 8), {"auth": "none", "uid": 7}),
        ("19.05", 0, struct.pack(">3I", 100, 7, 8) + text("h"), {"auth": "none", "uid": 7}),
        ("20.02", 0, b"\0\0\0\x66" + text("t") + text("ann"), {"auth": "jwt", "user": "ann"}),
        (
            "26.05",
            0,
            b"\0\0\0\x66" + text(token(sun="bo")) + bytes(4),
            {"auth": "jwt", "user": "bo"},
        ),
        ("23.11", 0, b"\0\0\0\x67" + text(token(uid=7)), {"auth": "slurm", "uid": 7}),
        ("23.11", 0, b"\0\0\0\x67" + text(token(uid=[1])), {"auth": "slurm"}),
        ("23.02", 0x40, b"", {}),
    ],
)
def test_credentials(release, flags, credential, expected):
    (record,) = read(Wire().open().ask(rpc(release, 1008, b"", flags, credential))).records
    assert {k: v for k, v in record.extra.items() if k in ("auth", "uid", "user")} == expected


@pytest.mark.parametrize(
    ("release", "name"), [("14.11", "REQUEST_STATS_RESET"), ("15.08", "REQUEST_BURST_BUFFER_INFO")]
)
def test_reused_and_unknown_numbers(release, name):
    found = read(
        Wire(1).open().ask(rpc(release, 2037)), Wire(2).open().ask(rpc(release, 999, b"x"))
    )
    assert [(r.type, r.body, r.raw) for r in found.records] == [
        (name, None, b""),
        ("UNKNOWN_999", None, b"x"),
    ]


def test_later_messages_use_the_negotiated_release_and_the_handshakes_user():
    credential = struct.pack(">3I", 100, 7, 8) + text("h")
    wire = Wire(9999).greet("23.02", agreed="22.05", credential=credential)
    found = read(wire.ask(sized(vector("DBD_JOB_COMPLETE"))).answer(persist_rc(1424, 2002)))

    assert [record.release for record in found.records] == ["23.02", "22.05", "22.05", "22.05"]
    assert (found.records[2].uid, found.records[3].error) == (7, "ESLURM_ACCESS_DENIED")


def test_an_unknown_type_keeps_its_bytes_and_its_place_in_the_pairing():
    found = read(
        Wire(6819)
        .greet()
        .ask(typed(1999, b"x"))
        .answer(typed(1998))
        .ask(COMMIT)
        .answer(persist_rc(1401))
    )
    assert [r.extra.get("request_type") for r in found.records[3::2]] == [
        "UNKNOWN_1999",
        "DBD_FINI",
    ]


@pytest.mark.parametrize("name", ["14.03", "17.02", "22.05", "25.11"])
def test_a_missed_handshake_is_inferred_and_said(name):
    packets = recorded(name, "drain.pcap")
    whole = Reading(pcap(packets))
    found = Reading(pcap(p for p in packets if p.microseconds / 1e6 > whole.records[1].time))

    assert found.damage == []
    assert [(r.release, r.body) for r in found.records] == [
        (name, r.body) for r in whole.records[2:]
    ]
    assert "the handshake was missed" in found.notes[0]
    assert f"read as {name}" in found.notes[-1]


def ambiguous_step():
    """From 15.08 its step number means the extern step."""
    start = slurmpack.decode("DBD_STEP_COMPLETE", vector("DBD_STEP_COMPLETE", "14.11")[2:], "14.11")
    start.jobacct, start.step_id.step_id = None, 0xFFFFFFFF
    return typed(1441, slurmpack.encode(start, "14.11"))


def test_other_connections_between_the_same_hosts_settle_a_disagreement():
    opening = typed(1400, struct.pack(">HH", 0, 29 << 8) + text("lab") + munge("15.08"))
    greeted = Wire(6819, ("10.0.0.1", 40001)).open().ask(opening)
    found = read(Wire(6819).ask(ambiguous_step()), greeted)
    stranger = read(Wire(6819, ("10.0.0.7", 40000)).ask(ambiguous_step()), greeted)

    assert str(found.records[1].body.step_id).endswith(".extern")
    assert "read as 15.08, like other connections between these hosts" in found.notes[0]
    assert stranger.types == ["DBD_INIT"]


def test_the_answer_to_a_handshake_is_enough():
    found = read(Wire(6819).answer(persist_rc(38 << 8)).ask(COMMIT))
    assert ([record.release for record in found.records], found.problems) == (["22.05"] * 2, [])


def test_layouts_that_disagree_ask_for_the_release(cli):
    data = pcap(Wire(6819).ask(ambiguous_step()).packets)
    status, out, err = cli("decode", "-", stdin=data)

    assert (status, out) == (2, "")
    assert "fit 14.11 to 16.05, which read different values" in err
    assert "--release" in err
    assert ".extern" in cli("decode", "-", "--release", "15.08", stdin=data).out


def test_messages_of_an_unclear_release_are_held_within_one_bound_for_all(monkeypatch):
    clients = (("10.0.0.1", 40000 + number) for number in range(3))
    waiting = [Wire(6819, client, at=START).ask(COMMIT) for client in clients]
    later = Wire(at=START + 10**6).open().ask(PING).answer(return_code()).close()
    assert read(*waiting, later).types[0] == "REQUEST_PING"
    monkeypatch.setattr(persistent, "_MOST_HELD_BYTES_IN_ALL", 0)
    assert read(*waiting, later).types[:4] == ["DBD_FINI"] * 3 + ["REQUEST_PING"]


def batch_exchange(items):
    answers = [persist_rc(1441, code) for code in range(len(items))]
    return read(Wire(6819).greet().ask(batch(1474, items)).answer(batch(1475, answers)).close())


@pytest.mark.parametrize("at", [1, 3, 4, 6 + 32], ids=["long", "length", "type", "body"])
def test_one_damaged_message_of_a_batch_hides_no_other(at):
    items = queued("DBD_STEP_COMPLETE")[:5]
    broken = bytearray(items[2])
    broken[at] ^= 0x0F
    broken[-40:] = b"\xff" * 40 if at > 4 else broken[-40:]
    broken[6 + 20 : 6 + 40] = b"\xff" * 20 if at > 4 else broken[6 + 20 : 6 + 40]
    found = batch_exchange([*items[:2], bytes(broken), *items[3:]])
    steps = {r.offset: r.raw for r in found.records if r.type == "DBD_STEP_COMPLETE"}
    codes = [r.return_code for r in found.records if r.extra.get("request_offset") in steps]

    assert list(steps.values()) == [item[6:] for item in (*items[:2], *items[3:])]
    assert codes == [0, 1, 3, 4]
    assert bool(found.damage) == (at != 4)


def test_job_starts_have_no_lengths_and_still_outlive_a_damaged_one():
    records = slurmpack.read(capture("22.05") / "drain.pcap")
    starts = [record.raw for record in records if record.type == "DBD_JOB_START"][:5]
    broken = b"\x7f" + starts[1][1:]
    found = read(Wire(6819).greet().ask(batch(1472, [starts[0], broken, *starts[2:]])))

    assert [record.raw for record in found.records[2:]] == [starts[0], *starts[2:]]
    assert [(e.type, e.field) for e in found.damage] == [
        ("DBD_SEND_MULT_JOB_START", "my_list.1.account")
    ]


@pytest.mark.parametrize("code", [bytes(4), b"\x5c\x01\x9a\x40"])
def test_the_whole_messages_of_a_batch_with_a_hole_are_kept(code):
    items = queued("DBD_STEP_COMPLETE")[:5]
    frame, hole = batch(1474, items)[:-4] + code, 10 + len(items[0]) + len(items[1]) + 100
    wire = Wire(6819).greet().ask(frame[:hole], frame[hole : hole + 50]).lose_last()
    wire.ask(frame[hole + 50 :]).answer(batch(1475, [persist_rc(1441)]))
    found = read(wire.ask(COMMIT).answer(persist_rc(1401)).close())

    assert [r.raw for r in found.records[2:6]] == [item[6:] for item in (*items[:2], *items[3:])]
    assert [r.extra.get("request_type") for r in found.records[6:]] == [None] * 3 + ["DBD_FINI"]
    assert [error.type for error in found.damage] == ["DBD_SEND_MULT_MSG"]


def test_batches_nest_only_so_deep():
    frame = COMMIT
    for _ in range(2000):
        frame = batch(1474, [frame])

    assert batch_exchange([batch(1474, [COMMIT])]).types.count("DBD_FINI") == 1
    assert "SLURMPACK_MAX_NESTING" in read(Wire(6819).greet().ask(frame)).problems[0]


@pytest.mark.parametrize("length", [0, 3, 5000, 0x7FFFFFFF])
def test_a_wrong_length_is_damage_and_the_next_messages_are_found(length):
    broken = struct.pack(">I", length) + COMMIT[4:]
    step = queued("DBD_STEP_COMPLETE")[0]
    found = read(Wire(6819).greet().ask(broken, step, COMMIT))

    assert found.types[2:] == ["DBD_STEP_COMPLETE", "DBD_FINI"]
    assert found.damage


def test_a_damaged_body_is_placed_in_the_file_even_across_packets():
    frame = rpc("22.05", 6012, bytes(8) + b"\0\0\0\x09n1\0")
    data = pcap(Wire().open().ask(frame[:20], frame[20:]).answer(return_code()).packets)
    found = Reading(data)
    (error,) = found.damage

    assert (error.type, error.field) == ("MESSAGE_EPILOG_COMPLETE", "node_name")
    assert data.index(b"\0\0\0\x09n1\0") <= error.offset <= data.index(b"n1\0")
    assert found.records[0].request_type == error.type


def test_a_handshake_with_a_garbled_version_is_damage_and_the_rest_is_inferred():
    opening = typed(1400, struct.pack(">HH", 0, 0x1D77) + text("lab") + munge("15.08"))
    found = read(Wire(6819).open().ask(opening, queued("DBD_JOB_COMPLETE", "15.08")[0]))

    assert "the handshake has no version" in found.damage[0].reason
    assert found.types == ["DBD_JOB_COMPLETE"]


def test_a_damaged_header_is_damage():
    found = read(Wire().open().ask(rpc("22.05", 1008, credential=b"\0\0\0\x05junk")).close())
    assert [(e.type, e.field) for e in found.damage] == [("REQUEST_PING", "auth_cred.content")]


@pytest.mark.parametrize(
    ("wire", "note"),
    [
        (Wire().open().ask(TLS_HELLO).answer(TLS_HELLO).close(), "TLS"),
        (Wire().ask(b"\x17\x03\x03\0\x20" + bytes(32)), "TLS"),
        (Wire().open().ask(PING).answer(b"\x15\x03\x03\0\2\2\x28"), "TLS"),
        (Wire().open().ask(b"GET / HTTP/1.0\r\n").answer(return_code(1005)).close(), "not Slurm's"),
        (Wire().open().ask(PING).answer(b"HTTP/1.1 400 Bad Request\r\n"), "not Slurm's"),
        (Wire().open().ask(b"\r\n").close(), "not Slurm's"),
        (Wire(22).open().answer(b"SSH-2.0-OpenSSH\r\n").close(), "not Slurm's"),
        (Wire(80).open().ask(b"POST / HTTP/1.0\r\n", PING), "not Slurm's"),
        (Wire(2049).ask(*(random.Random(n).randbytes(60_000) for n in range(30))), "not Slurm's"),
        (Wire().open().ask(PING).close(), "REQUEST_PING of release 22.05 was closed without reply"),
        (Wire().open().ask(PING).reset(), "closed without reply"),
        (Wire().open().ask(PING).answer(return_code(1005)), "outside the peer's window"),
        (Wire().open().ask(PING).answer(return_code(0, "25.11")), "it answered in 25.11"),
        (Wire().open().ask(PING[:30]), "the capture ends after 30 of 42 bytes"),
        (Wire().ask(PING[30:], PING), "begins inside a message; skipped 12 bytes"),
    ],
)
def test_what_is_not_damage_is_noted_with_its_endpoints(wire, note):
    found = read(wire)
    (said,) = (line for line in found.notes if "no Slurm message" not in line)

    assert found.damage == []
    assert note in said
    assert "10.0.0.1:40000" in said
    assert len(found.records) <= sum(
        p.payload in (PING, return_code(1005), return_code(0, "25.11")) for p in wire.packets
    )


@pytest.mark.parametrize(
    ("layout", "version", "reason"),
    [("14.03", 26 << 8, "(Slurm 2.6) is older"), (NEWEST, UNKNOWN_VERSION, "is newer")],
)
def test_a_message_of_an_unknown_release_is_an_error(cli, layout, version, reason):
    data = pcap(Wire().open().ask(rpc(layout, 1008, version=version)).packets)
    for command in ("decode", "stats", "check"):
        outcome = cli(command, "-", stdin=data)
        assert (outcome.status, reason in outcome.out + outcome.err) == (1, True)
    if version == UNKNOWN_VERSION:
        outcome = cli("decode", "-", "--release", NEWEST, stdin=data)
        assert (outcome.status, "REQUEST_PING" in outcome.out) == (0, True)


def test_a_handshake_for_tls_is_read_and_the_rest_is_not():
    opening = sized(b"\x19\x65" + rpc("24.05", 6501, b"\x29\0" + text("lab") + bytes(4), 3)[4:])
    found = read(Wire(6819).open().ask(opening, TLS_HELLO).answer(TLS_HELLO).close())

    assert (found.types, found.damage) == (["REQUEST_PERSIST_INIT_TLS"], [])
    assert ["TLS" in note for note in found.notes] == [True]


def test_sruns_io_is_no_rpc_even_where_its_node_number_is_a_type():
    opening = sized(struct.pack(">H3I", 38 << 8, 1008, 1, 1) + sized(b"signature"))
    assert read(Wire(35000).open().ask(opening, PING).close()).records == []


def test_a_request_cut_short_is_damage_but_a_reply_cut_by_a_reset_is_not():
    assert read(Wire().open().ask(PING).answer(return_code()[:4]).reset()).problems == []
    assert (
        "ends after 30 of 42 bytes" in read(Wire().open().ask(PING[:30]).close()).damage[0].reason
    )


def test_a_scanner_cannot_flood_the_notes():
    probes = [Wire(client=("10.0.0.9", port)).open().ask(TLS_HELLO).close() for port in range(300)]
    found = read(*probes)

    assert len(found.notes) < 10
    assert "300 TLS connections on a Slurm port in all" in found.notes[-1]


@pytest.mark.parametrize("number", [4020, 6019])
def test_the_flags_that_say_a_job_is_ready_are_no_error(number, cli, tmp_path):
    wire = Wire().open().ask(rpc("22.05", 4019)).answer(rpc("22.05", number, b"\0\0\0\7"))
    (tmp_path / "ready.pcap").write_bytes(pcap(wire.packets))
    _, reply = read(wire).records

    assert (reply.body.return_code, reply.request_type) == (7, "REQUEST_JOB_READY")
    assert "error" not in reply.extra
    assert "ready=nodes,job,prolog" in cli("decode", tmp_path / "ready.pcap").out
