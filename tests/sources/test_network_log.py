import gzip
import json
from collections import Counter
from itertools import chain, zip_longest

import pytest

from slurmpack import messages as m
from slurmpack.protocol.rpc import munge_credential, rpc_of
from slurmpack.wire.releases import V
from tests.recordings import busy, each_busy
from tests.sources.capture.building import Reading

READ, STAMP = "slurm_receive_msg: read", "[2026-03-01T10:00:00.250] "


def rows(data, label=READ):
    return [
        f'NET_RAW: {label} [{at:04}/{len(data):04}] 0x{data[at : at + 16].hex(" ")} "ab "'
        for at in range(0, len(data), 16)
    ]


def request(token, command=1):
    credential = munge_credential(V.v23_02, token)
    return rpc_of(m.RequestStatsInfo(command_id=command), V.v23_02, credential).build()


def sent(code):
    data = rpc_of(m.ResponseSlurmRc(return_code=code), V.v23_02).build()
    return [*rows(data[-4:], "pack: packed body"), *rows(data[:-4], "pack: packed header")]


def logged(lines, prefix=STAMP):
    return Reading("".join(f"{prefix}{line}\n" for line in lines).encode())


def in_turn(*threads):
    return [line for line in chain(*zip_longest(*threads)) if line]


@each_busy("networkraw.log.gz")
def test_a_real_log_has_the_life_of_its_job(name):
    found = Reading(busy(name) / "networkraw.log.gz")
    if name == "22.05":
        (error,) = found.damage
        assert "only the first 256 bytes of a buffer, which truncated 1 REQUEST_SUBMIT" in str(
            error
        )
        return
    text = gzip.decompress((busy(name) / "networkraw.log.gz").read_bytes())
    rpcs = [record for record in found.records if record.channel == "rpc"]
    assert sum(r.sender == "local" for r in rpcs) == text.count(b"packed header [0000/")
    received = text.count(b"unpacking RPC [0000/") + sum(
        b"slurm_receive_msg" in line and b" read [0000/" in line for line in text.splitlines()
    )
    assert sum(r.receiver == "local" for r in rpcs) == received
    answers = {record.request_type: record.type for record in rpcs}
    assert answers["REQUEST_SUBMIT_BATCH_JOB"] == "RESPONSE_SUBMIT_BATCH_JOB"
    assert not found.damage
    assert Counter(found.types)["DBD_JOB_COMPLETE"] == (name >= "26.05")


@pytest.mark.parametrize(
    ("prefix", "time", "time_of_day"),
    [
        (STAMP, 1772359200.25, None),
        ("[2026-03-01T11:00:00+01:00] ", 1772359200, None),
        ("Mar 01 10:00:00 ctl slurmctld[12]: slurmctld: ", None, 36000),
        (f"Mar 01 10:00:01 ctl slurmctld[12]: {STAMP}", 1772359200.25, None),
        ("2026-03-01T10:00:00+0000 ctl slurmctld[12]: ", 1772359200, None),
        ("1772359200.250000 ctl slurmctld[12]: ", 1772359200.25, None),
        ("[Mar 01 10:00:00.250000 12 srvcn 0x7f12] ", None, 36000.25),
        ("slurmctld: ", None, None),
    ],
)
def test_a_file_and_the_forms_of_the_journal(prefix, time, time_of_day):
    found = logged([*rows(request("a")), "other news", *sent(2017)], prefix)
    asked, answer = found.records
    assert (asked.time, asked.time_of_day, found.problems) == (time, time_of_day, [])
    assert (answer.request_type, answer.error) == (asked.type, "ESLURM_INVALID_JOB_ID")


def test_the_journal_as_json():
    entries = ({"MESSAGE": row, "__REALTIME_TIMESTAMP": "1772359200250000"} for row in sent(0))
    (record,) = logged(map(json.dumps, entries), "").records
    assert (record.time, record.return_code) == (1772359200.25, 0)


def test_threads_are_told_apart_by_size_and_no_reply_is_guessed():
    lines = in_turn(rows(request("a" * 40)), rows(request("b" * 50)), sent(1))
    found = logged([*lines, *sent(2), *rows(request("c")), *sent(3)])
    assert [r.credential for r in found.records[:2]] == [b"a" * 40, b"b" * 50]
    assert [bool(r.request_type) for r in found.records if r.return_code] == [False, False, True]
    assert not found.problems


def test_buffers_of_one_size_are_taken_in_turn_with_a_warning():
    found = logged(in_turn(rows(request("a" * 40, 0)), rows(request("b" * 40, 1))))
    assert [(r.credential[:1], r.body.command_id) for r in found.records] == [(b"a", 0), (b"b", 1)]
    assert ["may be mixed up" in note for note in found.notes] == [True, True]


def test_processes_of_one_journal_are_told_apart():
    first, second = (
        [f"Mar 01 10:00:00 n{n} slurmd[5]: {row}" for row in rows(request(str(n) * 40))]
        for n in (1, 2)
    )
    found = logged([first[0], *second, *first[1:]], "")
    assert ([r.credential for r in found.records], found.problems) == ([b"1" * 40, b"2" * 40], [])


def test_a_thread_id_tells_whose_rows_and_replies_they_are():
    first, second = (
        [
            f"[Mar 01 10:00:00.250000 12 srvcn 0x7f{n}] {row}"
            for row in rows(request(str(n))) + sent(n)
        ]
        for n in (1, 2)
    )
    found = logged([first[0], *second[:-1], *first[1:], second[-1]], "")
    tokens = {record.offset: record.credential for record in found.records}
    answers = {tokens[r.request_offset]: r.return_code for r in found.records if r.request_type}
    assert (answers, found.problems) == ({b"1": 1, b"2": 2}, [])


def test_lost_rows_are_reported_and_hide_no_other_message():
    broken = rows(request("a" * 40))
    found = logged([*broken[:2], *broken[3:], *rows(request("b"))])
    assert [record.credential for record in found.records] == [b"b"]
    assert "lacks rows of 1 REQUEST_STATS_INFO" in str(found.damage[0])


def test_the_flag_may_be_set_late_or_never(tmp_path, cli):
    path, news = tmp_path / "log", f"{STAMP}sched: Allocate JobId=1\n" * 5000
    path.write_text(news)
    status, _, err = cli("decode", path)
    assert (status, "setdebugflags +NetworkRaw" in err) == (2, True)
    path.write_text(news + "".join(f"{STAMP}{row}\n" for row in sent(0)))
    assert cli("decode", path) == (
        0,
        "2026-03-01T10:00:00.250000 local > remote RESPONSE_SLURM_RC rc=0\n",
        "",
    )
