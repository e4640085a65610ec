"""No credential, job script or environment of a recording reaches a terminal by default."""

import gzip
import re

import pytest

from tests.recordings import capture, capture_names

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


def leaks(text):
    forms = [form for mark in MARKS for form in (mark.decode(), mark.hex())]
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
