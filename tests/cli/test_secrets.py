"""No credential, job script or environment of a recording reaches a terminal by default."""

import gzip
import re
from functools import cache
from pathlib import Path

import pytest

from tests.recordings import busy, capture, capture_names

# A MUNGE token, a JWT, a job script, and two variables of every job's environment.
MARKS = (b"MUNGE:", b"eyJhbGci", b"#!/bin/", b"SLURM_SUBMIT_DIR=", b"PATH=/")
COMMANDS = (
    "decode",
    "decode -v",
    "decode --format jsonl",
    "check",
    "stats",
    "timeline --format jsonl",
    "sacct -P -o ALL",
)
NAMES = sorted(
    {"14.03", "22.05", "25.11-auth-slurm", "26.05"} & set(capture_names("cluster.pcap.gz"))
)


def leaks(text, marks=MARKS):
    forms = [form for mark in marks for form in (mark.decode(), mark.hex())]
    digits = "".join(re.findall(r"^  [0-9a-f]{6}  ((?:[0-9a-f]{2} ?){1,16})", text, re.M))
    return sorted({form for form in forms if form in text + digits.replace(" ", "")})


@pytest.mark.parametrize("name", NAMES)
def test_default_output_holds_no_secret(cli, name):
    folder = capture(name)
    paths = [path for path in folder.iterdir() if path.name not in ("expected", "VERSION")]
    assert leaks(cli("decode", *paths, "--format=jsonl", "--show-secrets").out)
    for command in COMMANDS:
        outcome = cli(*command.split(), *paths)
        assert outcome.status < 2
        assert leaks(outcome.out + outcome.err) == [], command


@pytest.mark.parametrize("name", NAMES)
def test_errors_and_explanations_of_damage_hold_no_secret(cli, name):
    data = bytearray(gzip.decompress((capture(name) / "cluster.pcap.gz").read_bytes()))
    for found in list(re.finditer(b"|".join(map(re.escape, MARKS)), data))[::2]:
        data[found.start() - 1] ^= 0x10
    outcome = cli("decode", "-", "--explain", "--exclude-type=DBD_GOT_*", stdin=bytes(data))
    assert outcome.status == 1
    assert leaks(outcome.out + outcome.err) == []


PLANTED_INPUTS = ("cluster.pcap.gz", "launch.strace.gz", "networkraw.log.gz", "state", "archive")


@cache
def planted_password():
    """The other planted secret was typed on a command line, which Slurm stores and sacct shows."""
    packets = gzip.decompress((busy("26.05") / "cluster.pcap.gz").read_bytes())
    return re.search(rb"PASSWORD=(planted-\d+)", packets)[1]


@pytest.mark.parametrize(
    "command",
    [
        "decode",
        "decode --format jsonl",
        "decode -v --job 3002,3028",
        "decode --explain --job 3028",
        "check",
        "stats",
        "timeline --format jsonl --job 3002,3028",
        "sacct --json",
        "report --format json",
        "export --format csv -o OUT",
    ],
)
def test_a_password_in_a_jobs_environment_stays_hidden(cli, tmp_path, command):
    """The jobs 3002 and 3028 of the recording have the two planted secrets."""
    paths = [busy("26.05") / name for name in PLANTED_INPUTS]
    words = [tmp_path / "out" if word == "OUT" else word for word in command.split()]
    outcome = cli(*words, *paths)
    assert outcome.status < 2
    text = outcome.out + outcome.err + "".join(map(Path.read_text, tmp_path.glob("out/*.csv")))
    assert leaks(text, (*MARKS, planted_password())) == []


def test_the_planted_secrets_are_there_to_be_found(cli):
    for name in PLANTED_INPUTS[:3]:
        shown = cli("decode", busy("26.05") / name, "--job=3028", "-v", "--show-secrets").out
        assert planted_password().decode() in shown, name
