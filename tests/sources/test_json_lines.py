"""`decode`'s JSON Lines as an input of the other commands."""

import gzip
import io
import json

import pytest

import slurmpack
from tests.recordings import CASES, busy, capture

INPUTS = {
    "queue": lambda: busy("26.05") / "state" / "dbd.messages",
    "state": lambda: busy("26.05") / "state" / "job_state",
    "archive": lambda: capture("14.03") / "archive",
    "capture": lambda: busy("26.05") / "drain.pcap.gz",
    "old capture": lambda: capture("14.03") / "drain.pcap",
    "trace": lambda: busy("26.05") / "launch.strace.gz",
    "log": lambda: busy("26.05") / "networkraw.log.gz",
}


@pytest.fixture
def lines_of(cli, tmp_path):
    def write(path, *flags):
        (tmp_path / "lines").write_text(cli("decode", path, "--format", "jsonl", *flags).out)
        return tmp_path / "lines"

    return write


@pytest.mark.parametrize("kind", INPUTS)
def test_with_its_secrets_it_is_the_same_records(lines_of, kind):
    path = INPUTS[kind]()
    assert list(slurmpack.read(lines_of(path, "--show-secrets"))) == list(slurmpack.read(path))


@pytest.mark.parametrize("kind", INPUTS)
def test_hidden_values_stay_hidden(cli, lines_of, kind):
    lines = lines_of(INPUTS[kind]())
    again = cli("decode", lines, "--format", "jsonl", "--show-secrets")
    assert again.status == 0, again.err
    assert again.out.splitlines() == lines.read_text().splitlines()


@pytest.mark.parametrize(
    ("kind", "command"),
    [
        ("capture", "stats --format json"),
        ("capture", "timeline --job 3042"),
        *((kind, "sacct -DP -S2020-01-01 -o ALL") for kind in ("capture", "queue", "archive")),
        ("archive", "report --by user"),
    ],
)
def test_a_command_answers_as_for_the_original(cli, lines_of, kind, command):
    path, (name, *flags) = INPUTS[kind](), command.split()
    expected, found = cli(name, path, *flags), cli(name, lines_of(path), *flags)
    assert expected.out.count("\n") > 1 or len(expected.out) > 500
    assert (found.status, found.out) == (0, expected.out)


def test_it_is_known_when_compressed_or_with_sorted_keys(lines_of):
    lines = lines_of(CASES / "rpc.pcap").read_text().splitlines()
    respelled = "\n".join(json.dumps(json.loads(line), sort_keys=True) for line in lines)
    found = slurmpack.read(io.BytesIO(gzip.compress(respelled.encode())))
    assert [record.type for record in found] == ["REQUEST_STATS_INFO", "RESPONSE_SLURM_RC"]


@pytest.mark.parametrize(
    ("key", "value"),
    [("time", "noon"), ("sender", 1), ("body", []), ("release", "1.0"), ("step_id", 4)],
)
def test_a_bad_line_is_named_and_the_rest_are_read(cli, lines_of, key, value):
    path = lines_of(CASES / "rpc.pcap")
    first, second = path.read_text().splitlines()
    path.write_text(f"{first}\n{json.dumps(json.loads(first) | {key: value})}\n{second}\n")
    outcome = cli("decode", path)
    assert (outcome.status, len(outcome.out.splitlines())) == (1, 2)
    assert "line 2" in outcome.err


def without(path, key):
    entries = [json.loads(line) for line in path.read_text().splitlines()]
    for entry in entries:
        entry.pop(key, None)
    path.write_text("".join(f"{json.dumps(entry)}\n" for entry in entries))
    return path


@pytest.mark.parametrize("key", ["receiver", "connection", "size", "request_offset"])
def test_a_key_that_another_needs_is_named(cli, lines_of, key):
    outcome = cli("stats", without(lines_of(CASES / "rpc.pcap"), key))
    assert outcome.status == 1
    assert f"line 2: field {key}: the key is missing" in outcome.err


def test_an_outcome_with_no_errno_is_shown(cli, lines_of):
    outcome = cli("decode", without(lines_of(capture("26.05") / "slurmd.strace.gz"), "errno"))
    assert outcome.status == 0
    assert "-> rc=0" in outcome.out


def test_a_record_with_hidden_values_is_not_written(lines_of):
    records = slurmpack.read(lines_of(INPUTS["state"]()))
    with pytest.raises(slurmpack.EncodeError, match="hidden"):
        slurmpack.write(io.BytesIO(), records)
