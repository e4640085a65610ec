"""What users wrote or stored against a released version keeps working."""

import gzip
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import slurmpack
from tests.recordings import REPOSITORY, capture, once_recorded
from tests.released import interface

SAMPLES = sorted(Path(__file__).with_name("jsonl-1").glob("*.jsonl.gz"))


def test_nothing_released_is_gone():
    assert sorted(interface.pinned() - interface.current()) == []


@once_recorded
def test_all_that_the_manual_shows_is_pinned():
    assert sorted(interface.current() - interface.pinned()) == [], interface.__doc__


BREAKS = {
    "attribute": ("errors.py", "self.errors = errors", "self.faults = errors", ".errors"),
    "default": ("sources/reading.py", "ReleaseLike | None = None,", "ReleaseLike,", "release=None"),
    "base": ("errors.py", "ReleaseError(SlurmpackError, ", "ReleaseError(", "is:SlurmpackError"),
    "constant": ("wire/sentinels.py", "= 0xFFFFFFFB", "= 0xFFFFFFF9", "BATCH_STEP=4294967291"),
}


@pytest.mark.parametrize("kind", BREAKS)
def test_the_pin_notices_a_break(tmp_path, kind):
    file, old, new, lost = BREAKS[kind]
    package = shutil.copytree(Path(slurmpack.__file__).parent, tmp_path / "slurmpack")
    assert old in (package / file).read_text()
    (package / file).write_text((package / file).read_text().replace(old, new))
    program = "from tests.released.interface import *; print(pinned() - current())"
    environment = os.environ | {"PYTHONPATH": str(REPOSITORY)}
    gone = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, env=environment)
    assert repr(lost) in gone.decode()


def stored(sample):
    """The sample's lines, and the recording's file that they were decoded from."""
    lines = [json.loads(line) for line in gzip.decompress(sample.read_bytes()).splitlines()]
    name, _, file = lines[0]["source"].partition("/")
    return lines, capture(name) / file


def holds(now, then):
    """Keys may be added, and nothing else may change."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
def test_decode_still_says_what_was_stored(cli, sample):
    lines, path = stored(sample)
    out = cli("decode", path, "--format=jsonl", "--show-secrets").out
    today = [json.loads(line) | {"source": lines[0]["source"]} for line in out.splitlines()]
    assert [then for then in lines if not any(holds(now, then) for now in today)] == []


@pytest.mark.parametrize("kind", ["queue", "archive"])
def test_stored_lines_still_encode_to_their_file(cli, tmp_path, kind):
    samples = [sample for sample in SAMPLES if sample.name.startswith(kind)]
    assert samples
    for sample in samples:
        assert cli("encode", sample, "-o", tmp_path / sample.name).status == 0
        assert (tmp_path / sample.name).read_bytes() == stored(sample)[1].read_bytes()
