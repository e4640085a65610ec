"""The same messages from packet dumps, traces of TCP sockets, and bare bytes."""

import re
import shutil
import subprocess
from collections import Counter

import pytest

from slurmpack import messages as m
from slurmpack.protocol import dbd
from slurmpack.protocol.rpc import NodeReply, Rpc, munge_credential, rpc_of
from slurmpack.wire.releases import RELEASES, V
from tests.recordings import CASES, busy, each_busy
from tests.sources.capture.building import LINKS, Reading, Wire, pcap, read, recorded

ASKED = rpc_of(m.RequestStatsInfo(command_id=1), V.v22_05, munge_credential(V.v22_05, "a")).frame()
ANSWER = rpc_of(m.ResponseSlurmRc(return_code=2017), V.v22_05).frame()
BOTH = ["REQUEST_STATS_INFO", "RESPONSE_SLURM_RC"]


def contents(records):
    return [(r.type, r.release, r.raw, r.credential, r.error) for r in records]


@pytest.mark.parametrize(
    ("name", "part"),
    [
        ("rpc.strace", slice(2)),
        ("rpc-tcpdump-X.txt", slice(2)),
        ("rpc-networkraw.log", slice(1)),
        ("rpc.hex", slice(1, 2)),
    ],
)
def test_each_form_gives_the_records_of_the_capture(name, part):
    found, captured = Reading(CASES / name), Reading(CASES / "rpc.pcap").records[part]
    assert (contents(found.records), found.problems) == (contents(captured), [])
    if len(captured) == 2:
        routes = [
            [(r.sender, r.receiver, r.request_type) for r in rs] for rs in (found.records, captured)
        ]
        assert routes[0] == routes[1]


@pytest.mark.parametrize(
    ("command", "clock"),
    [
        ("tcpdump -n -x", "time_of_day"),
        ("tcpdump -n -X -v -tttt", "time"),
        ("tcpdump -n -XX -e -tt", "time"),
        ("tcpdump -n -xx -ttt", None),
        ("tshark -n -x", None),
        ("tshark -n -x -V", "time"),
    ],
)
def test_what_the_real_tools_print(tmp_path, command, clock):
    if not shutil.which(command.split()[0]):
        pytest.skip("the tool is not installed")
    data = pcap(recorded("26.05")[:400], "cooked v2" if "-e" in command else "ethernet")
    run = subprocess.run([*command.split(), "-r", "-"], input=data, capture_output=True, check=True)
    found, captured = Reading(run.stdout), Reading(data)
    assert len(found.records) > 30
    assert (found.messages(), found.damage) == (captured.messages(), [])
    first, time = found.records[0], captured.records[0].time
    assert first.time == (time if clock == "time" else None)
    assert first.time_of_day == (pytest.approx(time % 86400) if clock == "time_of_day" else None)


def dump(packets, link="raw"):
    lines = []
    for packet in packets:
        data = LINKS[link][1](packet)
        rows = (
            f"\t0x{at:04x}:  {data[at : at + 16].hex(' ', -2)}" for at in range(0, len(data), 16)
        )
        lines += "23:59:59.999000 IP a > b: tcp" if len(lines) < 20 else "00:00:00.001000 IP", *rows
    return "\n".join(lines).encode()


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("hosts", [("10.0.0.1", "10.0.0.2"), ("fd00::1", "fd00::2")])
def test_a_dump_of_any_link(link, hosts):
    packets = Wire(client=(hosts[0], 40000), host=hosts[1]).open().ask(ASKED).answer(ANSWER).packets
    found = Reading(dump(packets, link))
    assert (found.types, found.problems) == (BOTH, [])
    assert found.records[1].reply_seconds <= 0.002  # Also across midnight.


def test_a_dump_that_lacks_a_row_loses_only_that_message():
    lines = dump(Wire().open().ask(ASKED).answer(ANSWER).packets).splitlines()
    del lines[next(at for at, line in enumerate(lines) if b"0x0030" in line)]
    found = Reading(b"\n".join(lines))
    assert found.types == BOTH[1:]
    assert "rows are missing" in found.problems[0]


def test_tcpdump_without_bytes_gets_advice():
    (problem,) = Reading(b"14:13:20.000000 IP 192.0.2.9.4 > 192.0.2.1.6817: Flags [S]\n").problems
    assert "needs -x" in problem


def trace(*calls):
    """Each call is a thread, a text with {} for the data, and the data or the result."""
    lines = []
    for index, (pid, text, data) in enumerate(calls):
        shown = isinstance(data, bytes) and "".join(f"\\x{byte:02x}" for byte in data)
        call = text.replace("{}", f'"{shown}"')
        lines.append(
            f"{pid} 1790000000.{index:06d} {call} = {data if shown is False else len(data)}"
        )
    return "\n".join(lines).encode()


PEER = '{sa_family=AF_INET, sin_port=htons(40000), sin_addr=inet_addr("10.0.0.1")}'


@pytest.mark.parametrize(
    "socket", ["7", "7<socket:[99]>", "7<TCP:[10.0.0.2:6817->10.0.0.1:40000]>"]
)
def test_a_daemon_hands_a_socket_from_thread_to_thread(socket):
    exchange = (
        (1, f"accept4(5, {PEER}, [16], 0)", socket),
        (9, f"close({socket})", 0),  # A forked child's copy.
        (2, f"recvfrom({socket}, {{}}, 4, MSG_PEEK, NULL, NULL)", ASKED[:4]),
        (2, f"read({socket}, {{}}, 4)", ASKED[:4]),
        (9, "write(7, {}, 4)", b"\0\0\0\5"),  # Its pipe.
        (2, f"read({socket}, {{}}, 99)", ASKED[4:20]),
        (2, f"read({socket}, {{}}, 99)", ASKED[20:]),
        (3, f"writev({socket}, [{{iov_base={{}}, iov_len=99}}], 1)", ANSWER),
        (1, f"close({socket})", 0),
    )
    found = Reading(trace(*exchange * 2))
    assert (found.types, found.problems) == (BOTH * 2, [])
    assert [(r.pid, r.connection, r.request_type) for r in found.records[2:]] == [
        (2, 2, None),
        (3, 2, BOTH[0]),
    ]
    assert found.records[0].sender == "10.0.0.1:40000"


def test_a_trace_of_both_ends_shows_each_message_once():
    found = Reading(
        trace(
            (1, "write(3, {}, 9)", ASKED),
            (2, "read(8, {}, 9)", ASKED),
            (2, "write(8, {}, 9)", ANSWER),
            (1, "read(3, {}, 9)", ANSWER),
        )
    )
    assert [(r.type, r.sender) for r in found.records] == [(BOTH[0], "local"), (BOTH[1], "remote")]


def test_a_traced_client_of_slurmdbd():
    found = Reading(
        trace(
            (1, f"connect(3, {PEER}, 16)", 0),
            (1, "write(3, {}, 9)", dbd.greeting(V.v23_02, "lab")),
            (1, "read(3, {}, 9)", dbd.frame(dbd.acceptance(V.v23_02), V.v23_02)),
            (1, "write(3, {}, 9)", dbd.frame(m.DbdFini(close_conn=1, commit=0), V.v23_02)),
        )
    )
    assert (found.types, found.problems) == (["REQUEST_PERSIST_INIT", "PERSIST_RC", "DBD_FINI"], [])
    assert {record.release for record in found.records} == {"23.02"}


def test_strings_that_strace_cut_are_reported_by_name():
    text = (CASES / "rpc.strace").read_bytes()
    found = Reading(re.sub(rb'"((?:\\x..){32})[^"]*"', rb'"\1"...', text))
    assert [error.type for error in found.damage] == BOTH
    assert "larger -s" in found.problems[0]


@each_busy("launch.strace.gz")
def test_a_real_slurmd_is_sent_its_launches(name):
    found = Reading(busy(name) / "launch.strace.gz")
    types = Counter(record.type for record in found.records if record.channel == "rpc")
    assert (types["REQUEST_BATCH_JOB_LAUNCH"], types["REQUEST_LAUNCH_TASKS"]) == (1, 1)
    assert not found.damage


@pytest.mark.parametrize("release", RELEASES)
def test_one_rpc_with_or_without_its_length(release):
    frame = rpc_of(m.ResponseSlurmRc(return_code=1), release).frame()
    wireshark = "\n".join(
        f"{at:04x}   {frame[at : at + 16].hex(' '):47}   ...." for at in range(0, len(frame), 16)
    )
    for data in (frame, frame[4:], frame.hex().encode(), wireshark.encode()):
        found = Reading(data)
        assert [(r.type, r.release, r.offset, r.sender, r.return_code) for r in found.records] == [
            ("RESPONSE_SLURM_RC", release, 0, None, 1)
        ]
        assert not found.problems


def test_the_frames_of_a_connection_are_paired():
    found = Reading(ASKED + ANSWER + ASKED)
    assert [record.request_type for record in found.records] == [None, BOTH[0], None]
    assert not found.problems


@pytest.mark.parametrize("data", [ASKED[:-1], ASKED[4:-1]])
def test_an_rpc_that_is_cut_off_is_named(data):
    found = Reading(data)
    assert (found.records, [error.type for error in found.damage]) == ([], BOTH[:1])


def test_a_body_that_does_not_fit_keeps_its_name_and_bytes():
    misfit = Rpc(V.v22_05, 2003, b"\1")
    found = read(Wire().open().ask(misfit.frame()).answer(ANSWER))
    request, reply = found.records
    assert (request.type, request.body, request.raw) == ("REQUEST_JOB_INFO", None, b"\1")
    assert ([error.type for error in found.damage], reply.request_type) == (
        [request.type],
        request.type,
    )


def test_a_nodes_reply_that_does_not_fit_does_not_hide_the_rpc_around_it():
    replies = [NodeReply("n1", 0, 8001, bytes(4)), NodeReply("n2", 0, 8002, b"\xff" * 8)]
    answer = Rpc(V.v22_05, 8001, bytes(4), node_replies=replies).frame()
    found = read(Wire().open().ask(ASKED).answer(answer))
    assert [record.node for record in found.records] == [None, None, "n1"]
    assert [error.type for error in found.damage] == ["RESPONSE_SLURM_RC_MSG"]


def test_an_absurd_clock_costs_only_the_times():
    found = Reading(CASES / "odd-clock.pcapng")
    assert (found.types, len(found.notes), found.damage) == (BOTH, 1, [])
    assert [record.time for record in found.records] == [None, None]


def test_a_federations_locks_are_named_beside_their_replies():
    found = Reading(CASES / "federation-midstream.pcap")
    locks = ["REQUEST_SIB_JOB_LOCK", "REQUEST_SIB_JOB_UNLOCK", "REQUEST_SIB_JOB_LOCK"]
    assert (found.types[::2], [r.request_type for r in found.records[1::2]]) == (locks, locks)
    assert not found.damage
