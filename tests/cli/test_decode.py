import dataclasses
import json
import re
import subprocess
import sys

import pytest

import slurmpack
from slurmpack.messages import DbdJobHeavy
from slurmpack.protocol.queue import framed, version_payload
from tests.recordings import capture

NASTY_NAME = "a\x1b[2J\n\x9b\u202e\udcff b"


@pytest.fixture(scope="module")
def queue():
    return capture("22.05") / "dbd.messages"


def queue_holding(number, message):
    payload = number.to_bytes(2, "big") + slurmpack.encode(message, "22.05")
    return framed(version_payload(9728), "little") + framed(payload, "little")


def decoded(cli, *arguments):
    outcome = cli("decode", "--format", "jsonl", *arguments)
    assert outcome.status == 0
    return [json.loads(line) for line in outcome.out.splitlines()]


def test_a_line_says_what_sacct_says_of_the_step(cli, queue):
    assert cli("decode", queue, "--job", "1013.batch", "--type", "dbd_step_complete") == (
        0,
        "2026-12-25T03:22:10 DBD_STEP_COMPLETE step=1013.batch FAILED exit=13:0 "
        "elapsed=00:00:03 cpu=0.093s maxrss=75.8MiB\n",
        "",
    )


def test_json_holds_the_same_values_as_python(cli, queue):
    lines, records = decoded(cli, queue), list(slurmpack.read(queue))
    assert len(lines) == len(records) == len(cli("decode", queue).out.splitlines())
    for line, record in zip(lines, records, strict=True):
        assert line.pop("body") == dataclasses.asdict(record.body)
        assert line == {key: getattr(record, key) for key in line}
        assert (line["format_version"], line["time"], line["source"]) == (1, None, str(queue))


def test_filters_combine(cli, queue):
    def types(*arguments):
        return [line["type"].removeprefix("DBD_") for line in decoded(cli, queue, *arguments)]

    assert types("--job", "1013") == ["STEP_START", "STEP_COMPLETE", "JOB_COMPLETE"]
    assert types("--job", "1013", "--exclude-type", "DBD_STEP_*") == ["JOB_COMPLETE"]
    assert types("--job=1013,1014.0", "--type", "DBD_STEP_START") == ["STEP_START"] * 2
    assert types("--job", "1013", "--until", "2026-12-25T03:22:07") == ["STEP_START"]
    assert types("--job", "1013", "--since", "1798168930") == ["STEP_COMPLETE", "JOB_COMPLETE"]


def test_an_arrays_id_selects_its_tasks(cli):
    lines = decoded(cli, capture("26.05") / "dbd.messages", "--job=1015", "--type=DBD_JOB_COMPLETE")
    assert sorted(line["body"]["job_id"] for line in lines) == [1015, 1020, 1021]


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        (["--type", "DBD_STEP_COMPLET"], "did you mean DBD_STEP_COMPLETE"),
        (["--job", "12_3"], "JobIDRaw"),
        (["--since", "soon"], "is not a time"),
        (["--since", "2026-02-01", "--until", "2026-01-01"], "later than"),
        (["--release", "22.04"], "known ones"),
        (["--explain", "--format", "jsonl"], "--format text"),
        (["--colour"], "doesn't take --colour"),
    ],
)
def test_wrong_usage_says_what_to_do(cli, queue, arguments, hint):
    outcome = cli("decode", queue, *arguments)
    assert outcome[:2] == (2, "")
    assert hint in outcome.err


@pytest.mark.parametrize("mode", ["--format=text", "--format=jsonl", "--verbose", "--explain"])
def test_control_characters_never_reach_the_terminal(cli, queue, mode):
    start = next(slurmpack.read(queue)).body
    for name in (NASTY_NAME, NASTY_NAME.replace("\udcff", "")):
        data = queue_holding(1442, dataclasses.replace(start, name=name))
        outcome = cli("decode", "-", mode, stdin=data)
        assert outcome.status == 0
        assert all(line.isprintable() for line in outcome.out.split("\n"))
        assert mode in ("--verbose", "--explain") or outcome.out.count("\n") == 1


@pytest.mark.parametrize("mode", ["--format=jsonl", "--verbose", "--explain"])
def test_secrets_show_only_on_request(cli, mode):
    heavy = DbdJobHeavy(env="TOKEN=hunter2", env_hash="e", script="echo hunter2", script_hash="s")
    data = queue_holding(1498, heavy)
    hidden = cli("decode", "-", mode, stdin=data).out
    assert "hidden" in hidden
    assert "hunter2" not in hidden
    assert b"hun".hex(" ") not in hidden
    assert "hunter2" in cli("decode", "-", mode, "--show-secrets", stdin=data).out
    assert "hunter2" not in repr(heavy)


def test_explain_shows_every_byte_once_beside_its_field(cli, queue):
    out = cli("decode", queue, "--explain", "--job=1013.batch", "--type=DBD_STEP_COMPLETE").out
    (record,) = (
        r
        for r in slurmpack.read(queue)
        if r.type == "DBD_STEP_COMPLETE" and str(r.body.step_id) == "1013.batch"
    )
    shown = re.findall(r"^  [0-9a-f]{6}  ((?:[0-9a-f]{2} ?){1,16})", out, re.M)
    assert bytes.fromhex("".join(shown)) == record.raw
    assert re.search(r"00 00 0d 00 +exit_code = 3328", out)
    assert re.search(r"ff ff ff fe +step_id.step_het_comp = 4294967294 \(NO_VAL\)", out)


def test_explain_shows_how_far_a_damaged_message_reads(cli, queue):
    body = next(slurmpack.read(queue)).raw[:30]
    outcome = cli(
        "decode", "-", "--explain", "--type=DBD_STEP_START", "--release=22.05", stdin=body
    )
    assert outcome.status == 1
    assert 'name = "batch"' in outcome.out
    assert "field nodes" in outcome.err


def test_a_closed_pipe_ends_quietly(queue):
    command = [sys.executable, "-m", "slurmpack", "decode", "-v", *[queue] * 50]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert b"DBD_STEP_START" in process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_job_that_failed_to_run_shows_an_exit_code_not_a_signal(cli, queue):
    end = next(r.body for r in slurmpack.read(queue) if r.type == "DBD_JOB_COMPLETE")
    data = queue_holding(1424, dataclasses.replace(end, exit_code=1))
    assert " exit=1:0 " in cli("decode", "-", stdin=data).out


def test_text_in_a_lone_archive_rows_time_is_damage(cli):
    row = b"".join(b"\0\0\0\2" + cell + b"\0" for cell in (b"1", b"2", b"x", b"4"))
    outcome = cli("decode", "-", "--type=suspend_table", "--release=22.05", stdin=row)
    assert outcome[:2] == (1, "")
    assert re.search(r"offset 12: suspend_table .*field time_\w+: is not a number", outcome.err)
