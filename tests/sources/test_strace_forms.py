"""Traces and dumps written by hand, for the forms that the recordings lack."""

import io
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import slurmpack
from slurmpack import RELEASES, UnreadableInputError
from tests.stepd import by_hand
from tests.stepd.by_hand import ints

COMPLETION = "REQUEST_STEP_COMPLETION"
TYPES = ["REQUEST_CONNECT", "RESPONSE_CONNECT", "REQUEST_STEP_STAT", "RESPONSE_STEP_STAT"]
TYPES += [COMPLETION, "RESPONSE_STEP_RC"]
CONNECT = 'connect(9, {sa_family=AF_UNIX, sun_path="/spool/n1_12.0"}, 26) = 0'
TALK = by_hand.conversation("22.05")


def quoted(data, most=None):
    text = "".join(f"\\x{byte:02x}" for byte in data[:most])
    return f'"{text}"' + "..." * (most is not None and len(data) > most)


def calls(transfers, end="client", most=None, fd=9):
    return [
        f"{'write' if sender == end else 'read'}({fd}, {quoted(data, most)}, 4096) = {len(data)}"
        for sender, data in transfers
    ]


def by(pid, lines):
    return [f"{pid}  {line}" for line in lines]


def read(lines, **options):
    data = lines if isinstance(lines, bytes) else "\n".join([*lines, ""]).encode()
    damage = []
    return list(slurmpack.read(io.BytesIO(data), on_damage=damage.append, **options)), damage


def clean(lines, **options):
    records, damage = read(lines, **options)
    assert damage == []
    return records


def types(records):
    return [record.type for record in records]


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("end", ["client", "stepd"])
def test_either_end_alone_in_either_byte_order(release, order, end):
    records = clean(calls(by_hand.conversation(release, order), end))
    assert types(records) == TYPES
    assert {record.release for record in records} == {release}
    assert (records[4].body.step_rc, records[4].body.jobacct.cpu_seconds) == (256, 9.5)


@pytest.mark.parametrize("release", ["14.03", "26.05"])
def test_short_reads_and_writes_of_one_byte(release):
    transfers = by_hand.conversation(release)
    bytewise = [(sender, bytes([byte])) for sender, data in transfers for byte in data]
    whole = [record.body for record in clean(calls(transfers))]
    assert [record.body for record in clean(calls(bytewise, "stepd"))] == whole


def test_a_write_counts_only_as_far_as_it_got():
    *start, (_, usage), reply = TALK
    lines = [
        *calls(start),
        f"write(9, {quoted(usage)}, {len(usage)}) = 10",
        f"write(9, {quoted(usage[10:])}, 91) = -1 EAGAIN (Resource temporarily unavailable)",
        *calls([("client", usage[10:]), reply]),
    ]
    assert clean(lines)[4].body.jobacct.cpu_seconds == 9.5


@pytest.mark.parametrize(
    ("form", "time", "extra"),
    [
        ("[pid  77] {}\r", None, {"pid": 77}),
        ("77<slurmd> 01:02:03 [00007f00aa] {} <0.000000>", None, {"time_of_day": 3723}),
        ("77    1700000000.250000 (+     0.000010) {}", 1700000000.25, {"pid": 77}),
        ("1700000000 {}", 1700000000, {"pid": None}),
        ("     0.500000 {}", None, {"time_in_trace": 3.0}),
        ("\x1b[33m{}\x1b[0m  ", None, {}),
    ],
)
def test_prefixes_and_suffixes(form, time, extra):
    record = clean(map(form.format, [CONNECT, *calls(TALK)]))[4]
    assert (record.type, str(record.step_id), record.time) == (COMPLETION, "12.0", time)
    assert extra.items() <= record.extra.items()


def test_c_escapes_and_text_that_looks_like_strace():
    signal = r'write(9, "\4\0\0\0\22\0\0\0\0\0\0\0\v\0\0\0\") = 1 \\\n\0011\0\0\0\0", 31) = 31'
    *_, record = clean([*calls(TALK[:2]), signal])
    assert (record.body.signal, record.body.details) == (18, '") = 1 \\\n\x011')


def test_a_terminals_trace_gains_pids_and_remarks_midway():
    first, second, *rest = calls(TALK)
    lines = [
        CONNECT,
        first,
        "read(9, strace: Process 78 attached",
        " <unfinished ...>",
        "slurmd: debug: something else",
        f"[pid    77] <... read resumed>{second.removeprefix('read(9, ')}",
        *(f"[pid    77] {line}" for line in rest[:4]),
        "[pid    78] +++ exited with 0 +++",
        *rest[4:],
    ]
    assert types(clean(lines)) == TYPES


def test_both_ends_once_and_a_real_repeat_twice():
    both = [*by(2, calls(TALK, "stepd")), *by(1, [CONNECT, *calls(TALK), "close(9) = 0"])]
    records = clean([*both, "2  close(9) = 0", *both])
    assert types(records) == TYPES * 2
    assert {str(record.step_id) for record in records} == {"12.0"}


def test_the_listening_end_is_named_by_yy_or_by_bind():
    named = calls(TALK, "stepd", fd='9<UNIX-STREAM:[5->4,"/spool/n1_12.4294967291"]>')
    assert str(clean([*by(1, calls(TALK)), *by(2, named)])[4].step_id) == "12.batch"
    opening = [
        'bind(6<socket:[3]>, {sa_family=AF_UNIX, sun_path="/spool/n1_12.1.2"}, 26) = 0',
        "accept(6<socket:[3]>, {sa_family=AF_UNIX}, [110 => 2]) = 9<socket:[5]>",
    ]
    worker = calls(TALK, "stepd", fd="9<socket:[5]>")
    assert str(clean([*by(1, opening), *by(2, worker)])[4].step_id) == "12.1+2"


def test_a_socket_handed_to_another_thread_keeps_its_name():
    assert str(clean([*by(1, [CONNECT]), *by(2, calls(TALK))])[4].step_id) == "12.0"


@pytest.mark.parametrize(
    "others",
    [
        ["connect(9, {sa_family=AF_INET, sin_port=htons(6817)}, 16) = 0", *calls(TALK)],
        ['openat(AT_FDCWD, "/tmp/copy", O_RDWR) = 9', *calls(TALK)],
        calls(TALK, fd="9</tmp/copy>"),
        calls([("client", piece) for piece in by_hand.completion("22.05")]),
        calls([("client", ints(n)) for n in (0, 18, 9728, 18, 1)]),
    ],
)
def test_other_descriptors_are_ignored_before_and_after(others):
    step = [CONNECT, *calls(TALK), "close(9) = 0"]
    assert types(clean([*others, "close(9) = 0", *step, *others])) == TYPES


def test_other_requests_are_named_and_their_arguments_mislead_nobody():
    trap = b"".join(by_hand.completion("22.05"))
    transfers = [
        *TALK[:2],
        *(("client", ints(n)) for n in (4, 18, 0, 0, 18)),
        ("stepd", ints(0, 0)),
        *(("client", data) for data in (ints(4022), ints(len(trap)), trap)),
        ("stepd", ints(0)),
        ("client", ints(12)),
        ("stepd", ints(-1, 1)),
    ]
    requests = clean(calls(transfers))[2::2]
    names = ["REQUEST_SIGNAL_CONTAINER", "REQUEST_JOB_NOTIFY", "REQUEST_STEP_TERMINATE"]
    assert (types(requests), requests[2].rc, requests[2].errno) == (names, -1, 1)
    assert clean(calls(transfers[3:8], "stepd"), release="22.05") == []


def test_a_connection_older_than_the_trace_needs_a_release(caplog):
    assert clean(calls(TALK[4:])) == []
    assert "needs --release" in caplog.text
    assert types(clean(calls(TALK[4:]), release="22.05")) == TYPES[4:]
    assert types(clean(calls(by_hand.conversation("14.03")[6:]))) == TYPES[4:]


def test_default_strings_say_what_would_work():
    pids = [("client", ints(15)), ("stepd", ints(1, 71))]
    records, (error,) = read([CONNECT, *calls([*TALK, *pids], most=32)])
    assert records[-1].body.pids == [71]
    assert not {COMPLETION, "RESPONSE_STEP_STAT"} & set(types(records))
    assert re.search(
        r"32 bytes.*1 RESPONSE_STEP_STAT, 1 REQUEST_.*strace -f .*-s 65536", str(error)
    )


def test_a_cut_credential_alone_is_no_damage(caplog):
    _, _, (_, credential), *rest = by_hand.conversation("17.11")
    padded = [("client", ints(0)), ("client", ints(16384)), ("client", credential.ljust(16384))]
    assert types(clean(calls([*padded, *rest], most=4096))) == TYPES[1:]
    assert "1 REQUEST_CONNECT" in caplog.text


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda line: line[:50], "garbled"),
        (lambda line: line.replace("\\x07", "\\xZ7"), "garbled"),
        (lambda line: line.replace("\\x07", ""), "garbled"),
        (lambda line: line.replace("\\x01", "\\x09"), "field jobacct: the presence flag"),
        (lambda line: "", "a reply came before a whole request"),
    ],
)
def test_a_damaged_line_costs_only_its_message(spoil, complaint):
    lines = calls([*TALK, *TALK[4:]])
    lines[9] = spoil(lines[9])
    records, (error,) = read(lines)
    assert types(records) == [*TYPES[:4], TYPES[5], *TYPES[4:]]
    assert (error.type, error.offset) == (
        COMPLETION,
        len("\n".join(lines[:9])) + 1 + (not lines[9]),
    )
    assert complaint in str(error)


def test_a_trace_that_stops_early():
    records, (error,) = read(calls(TALK[:-2]))
    assert (types(records), error.field) == (TYPES[:4], "jobacct")
    assert clean(calls(TALK[:-1]))[-1].reply_type is None


def test_half_a_reply_is_damage_and_the_next_request_is_still_read():
    records, (error,) = read(calls([*TALK[:-1], ("stepd", ints(0)), ("client", ints(5))]))
    assert (types(records), error.type) == ([*TYPES[:5], "REQUEST_STATE"], "RESPONSE_STEP_RC")


def test_releases_out_of_range_are_refused():
    old = by_hand.conversation("14.03")
    old[7] = ("client", ints(26 << 8))
    with pytest.raises(UnreadableInputError, match=r"Slurm 2\.6"):
        read(calls(old))
    with pytest.raises(UnreadableInputError, match="newer"):
        read([CONNECT, *calls([("client", ints(60 << 8)), ("stepd", ints(60 << 8))])])


def test_more_connections_than_the_limit(monkeypatch):
    monkeypatch.setenv("SLURMPACK_MAX_OPEN_CONNECTIONS", "3")
    _, damage = read([line for fd in range(4) for line in calls(TALK[:6], fd=fd)])
    assert "SLURMPACK_MAX_OPEN_CONNECTIONS" in str(damage[0])


def dump(transfers, senders=("client", "stepd")):
    return b"".join(data for sender, data in transfers if sender in senders)


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("order", "<>")
def test_dumps_of_both_sides_or_of_the_client(release, order):
    transfers = by_hand.conversation(release, order)
    both = clean(dump(transfers * 2))
    assert types(both) == TYPES * 2
    assert both[5].offset == len(dump(transfers)) - 8
    alone = clean(dump(transfers * 2, ["client"]), release=release)
    assert [record.body for record in alone] == [record.body for record in both[::2]]
    bare = b"".join(by_hand.completion(release, order=order)) * 2
    assert [r.body for r in clean(bare.hex(" ").encode(), release=release)] == [both[4].body] * 2


def test_a_dump_that_does_not_tell_the_slurmstepds_release(caplog):
    assert clean(dump(TALK, ["client"]))[-1].release == "22.05"
    assert "the client's, 22.05, is used" in caplog.text
    assert clean(b"".join(by_hand.greeting("14.03") + by_hand.completion("14.03")))[1].body.version
    with pytest.raises(UnreadableInputError, match="use --release"):
        read(b"".join(by_hand.completion("22.05")))


def test_a_dump_is_read_past_damaged_usage():
    damaged = b"".join(by_hand.completion("22.05", packed=b"\1\2\3")) + ints(0, 0)
    records, (error,) = read(dump(TALK[:2]) + damaged + dump(TALK[2:]))
    assert types(records) == [*TYPES[:2], TYPES[5], *TYPES[2:]]
    assert (error.offset, error.field) == (29, "jobacct.user_cpu_sec")


@given(data=st.data(), is_trace=st.booleans(), release=st.sampled_from(["14.03", "17.11", "24.05"]))
def test_any_corruption_ends_in_records_and_our_errors(data, is_trace, release):
    transfers = by_hand.conversation(release)
    for _ in range(3):
        at = data.draw(st.integers(0, len(transfers) - 1))
        noise = st.binary(max_size=9) | st.integers(-1, 32).map(ints)
        piece = data.draw(st.tuples(st.sampled_from(["client", "stepd"]), noise))
        transfers[at : at + data.draw(st.integers(0, 1))] = [piece]
    try:
        records, _ = read([CONNECT, *calls(transfers)] if is_trace else dump(transfers))
    except UnreadableInputError:
        return
    assert all(record.channel == "stepd" for record in records)


@pytest.mark.parametrize("name", ["REQUEST_ATTACH", "RESPONSE_STEP_OTHER"])
def test_a_type_with_no_schema_can_be_selected(name, cli, tmp_path):
    transfers = [*TALK[:2], ("client", ints(7, 18)), ("stepd", ints(0))]
    (tmp_path / "trace").write_text("\n".join([CONNECT, *calls(transfers), ""]))
    (line,) = cli("decode", tmp_path / "trace", "--type", name).out.splitlines()
    assert name in line


def test_a_dump_may_begin_with_any_request_if_the_release_is_named():
    assert types(clean(dump(TALK[2:]), release="22.05")) == TYPES[2:]
    sigcont = ints(4, 18, 0, 0, 0)
    signal, completion = clean(sigcont + b"".join(by_hand.completion("22.05")), release="22.05")
    assert (signal.body.signal, completion.body.step_rc) == (18, 256)
    with pytest.raises(UnreadableInputError):
        read(ints(5, 2, 5, 2), release="22.05")
