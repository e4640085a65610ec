"""The recordings of real Slurm: `fixtures/`, or the fuller set in SLURMPACK_RECORDINGS."""

import csv
import gzip
import json
import os
import shutil
import tarfile
import tempfile
from functools import cache
from pathlib import Path

import pytest

from slurmpack import RELEASES

REPOSITORY = Path(__file__).resolve().parent.parent
FIXTURES = REPOSITORY / "fixtures"
_ROOT = Path(os.environ.get("SLURMPACK_RECORDINGS") or FIXTURES).resolve()
_PACKED = "rest.tar.xz"
_scratch = tempfile.TemporaryDirectory(prefix="slurmpack-recordings-")
CASES = FIXTURES / "cases"
FAULTS = FIXTURES / "faults"

NEWEST = RELEASES[-1]
UNKNOWN_VERSION = NEWEST.protocol_version + 256
"""That of the next release, which slurmpack doesn't know."""
RECORDED = [release for release in RELEASES if (FIXTURES / "captures" / release).is_dir()]
once_recorded = pytest.mark.skipif(
    NEWEST not in RECORDED, reason="generated files follow a new release's recording"
)
"""For a test of a generated file. Until it runs again, test_every_release_is_recorded fails."""


def capture(name):
    """The folder of one recording, laid out as fixtures/README.md describes. Don't write in it."""
    return _unpacked(_ROOT / "captures" / name)


def busy(name):
    """The folder of one recording under the busy workload. Don't write in it."""
    return _unpacked(_ROOT / "busy" / name)


def lost(name):
    """The folder of one outage whose queue was lost. Don't write in it."""
    return _unpacked(_ROOT / "lost" / name)


def lost_names():
    return sorted(path.name for path in _ROOT.glob("lost/*") if path.is_dir())


def each_lost():
    return pytest.mark.parametrize("name", lost_names())


@cache
def _unpacked(folder):
    if not (folder / _PACKED).exists():
        return folder
    unpacked = Path(_scratch.name, folder.parent.name, folder.name)
    shutil.copytree(folder, unpacked, ignore=shutil.ignore_patterns(_PACKED))
    with tarfile.open(folder / _PACKED) as packed:
        for member in filter(tarfile.TarInfo.isfile, packed):
            (unpacked / member.name).parent.mkdir(parents=True, exist_ok=True)
            (unpacked / member.name).write_bytes(packed.extractfile(member).read())
    return unpacked


def capture_names(holding="dbd.messages", since="14.03"):
    """Every recording with a `dbd.messages` also has `drain.pcap`, `archive/` and `expected/`."""
    names = sorted(path.parent.name for path in _ROOT.glob(f"captures/*/{holding}"))
    return [name for name in names if name >= since and name != "22.05-lossy"]


def each_capture(holding="dbd.messages", since="14.03"):
    """Runs a test with each such recording's name as `name`. `name[:5]` is its release."""
    return pytest.mark.parametrize("name", capture_names(holding, since))


def busy_names(holding="munge.key"):
    return sorted(path.parent.name for path in _ROOT.glob(f"busy/*/{holding}"))


def each_busy(holding="munge.key"):
    """Like `each_capture`. In `fixtures/`, only some busy recordings hold `cluster.pcap.gz`."""
    return pytest.mark.parametrize("name", busy_names(holding))


def expected_rows(name, file, recording=capture):
    """A .tsv or .psv file under `expected/`, as one dict a row."""
    path = recording(name) / "expected" / file
    with path.open(encoding="utf-8", errors="surrogateescape", newline="") as lines:
        delimiter = "\t" if path.suffix == ".tsv" else "|"
        return list(csv.DictReader(lines, delimiter=delimiter, quoting=csv.QUOTE_NONE))


@cache
def vectors(release):
    plain = _ROOT / "vectors" / f"{release}.jsonl"
    packed = plain.with_suffix(".jsonl.gz")
    data = plain.read_bytes() if plain.exists() else gzip.decompress(packed.read_bytes())
    return [json.loads(line) for line in data.splitlines()]


@cache
def renames():
    return json.loads((_ROOT / "vectors" / "renames.json").read_text())
