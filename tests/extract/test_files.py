"""`extract` on queues, archives and state files, and what it refuses to write."""

import io
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import time

import pytest

import slurmpack
from tests.extract.sharing import outline, records
from tests.queues import frame
from tests.recordings import CASES, busy, capture, each_capture

QUEUE = CASES / "one-job.queue"


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.mark.parametrize("part", ["state", "archive"])
def test_with_no_flag_each_file_is_written_as_it_was(cli, tmp_path, part):
    assert cli("extract", busy("26.05") / part, "-o", tmp_path / "out").status == 0
    written = contents(tmp_path / "out")
    assert len(written) >= 7
    assert written.items() <= contents(busy("26.05") / part).items()


@each_capture()
def test_every_release_is_anonymized_to_the_same_rows(cli, tmp_path, name):
    inputs = capture(name) / "dbd.messages", capture(name) / "archive"
    outcome = cli("extract", *inputs, "--anonymize", "-o", tmp_path)
    assert outcome.status == 0, outcome.err
    for path in inputs:
        assert outline(records(tmp_path / path.name)) == outline(records(path))
    assert not [data for data in contents(tmp_path).values() if b"physics" in data]


def test_one_job_of_a_folder(cli, tmp_path):
    folder = busy("26.05") / "archive"
    assert cli("extract", folder, "--job", "3002", "-o", tmp_path).status == 0
    assert [r.type for r in records(tmp_path)] == ["job_table"] + 3 * ["step_table"]
    flags = "-P", "-S2020-01-01", "-o", "JobID,State,Elapsed,MaxRSS"
    assert cli("sacct", tmp_path, *flags).out == cli("sacct", folder, "-j3002", *flags).out


@pytest.mark.parametrize("name", ["state/dbd.messages", "state/job_state", "archive/*_job_table_*"])
def test_a_file_of_which_nothing_passes_keeps_its_header(cli, tmp_path, name):
    (path,), out = busy("26.05").glob(name), tmp_path / "job_state"
    out = out if "job_state" in name else tmp_path / "out"
    assert "wrote 0 records" in cli("extract", path, "--job", "1", "-o", out).err
    assert out.read_bytes()[:12] == path.read_bytes()[:12]
    assert list(slurmpack.read(out)) == []
    assert cli("extract", out, "-o", tmp_path / "again").status == 0
    assert (tmp_path / "again").read_bytes() == out.read_bytes()


def test_damage_and_unknown_bodies_are_left_out_and_counted(cli, tmp_path):
    odd = frame(b"\x06\x3fprivate") + frame(b"\x05\x91private")
    (tmp_path / "in").write_bytes(QUEUE.read_bytes() + odd)
    outcome = cli("extract", tmp_path / "in", "--anonymize", "-o", tmp_path / "out")
    assert outcome.status == 1
    assert "1 undecoded message" in outcome.err
    assert "1 damaged part" in outcome.err
    assert b"private" not in (tmp_path / "out").read_bytes()
    assert len(records(tmp_path / "out")) == len(records(QUEUE)) + 1


@pytest.mark.parametrize(
    ("flags", "names"),
    [([], {"ann/q", "q"}), (["--anonymize"], {"folder-1/dbd.messages", "dbd.messages"})],
)
def test_a_tarball_gives_a_folder_and_leads_nowhere_else(cli, tmp_path, flags, names):
    with tarfile.open(tmp_path / "site.tar.gz", "w:gz") as tar:
        for name in ("ann/q", "../../q"):
            entry = tarfile.TarInfo(name)
            entry.size = QUEUE.stat().st_size
            tar.addfile(entry, io.BytesIO(QUEUE.read_bytes()))
    assert cli("extract", tmp_path / "site.tar.gz", *flags, "-o", tmp_path / "out").status == 0
    assert set(contents(tmp_path / "out")) == names


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("in/queue -o in/queue --force", "is the input"),
        ("in -o in/out", "inside the input"),
        ("in/queue -o taken/file", "--force"),
        ("in -o taken --force", "new or empty"),
        ("in -o -", "name a folder"),
        ("in missing -o out --anonymize --mapping map", "nothing was written"),
        ("trace -o out", "not a queue, archive, state file or packet capture"),
        ("in/queue -o out --annotate", "needs a packet capture"),
        ("in/queue -o out --mapping map", "needs --anonymize"),
        ("in -o out --anonymize --mapping out/map", "apart from the output"),
        ("in -o out --anonymize --mapping in/map", "in the input"),
        ("in -o out --anonymize --mapping taken/file", "not a mapping file"),
        ("in/queue -o out --reveal --mapping map", "not text"),
        ("trace -o out --reveal --mapping map", "No such file"),
    ],
)
def test_a_refusal_leaves_everything_as_it_was(cli, tmp_path, monkeypatch, words, reason):
    monkeypatch.chdir(tmp_path)
    for source, name in (
        (QUEUE, "in/queue"),
        (QUEUE, "taken/file"),
        (CASES / "rpc.strace", "trace"),
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(source, name)
    before = contents(tmp_path), set(tmp_path.rglob("*"))
    outcome = cli("extract", *words.split())
    assert outcome.status == 2
    assert reason in outcome.err
    assert (contents(tmp_path), set(tmp_path.rglob("*"))) == before


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
def test_a_signal_leaves_nothing_behind(tmp_path, number):
    # Standard input stays open, so the command waits there with the queue already written.
    words = "extract", QUEUE, "-", "--anonymize", "--mapping", "map", "-o", "out"
    command = [sys.executable, "-m", "slurmpack", *words]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        stdin=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as process:
        while not list(tmp_path.glob(".out.*.partial/*")):
            assert process.poll() is None
            time.sleep(0.02)
        process.send_signal(number)
        assert process.wait(timeout=20) in (-number, 128 + number)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file to any group")
def test_an_extract_has_no_reader_that_its_input_lacked(cli, tmp_path):
    (folder := tmp_path / "in").mkdir()
    os.chown(shutil.copy(QUEUE, folder / "queue"), 0, 4321)
    (folder / "queue").chmod(0o640)
    assert cli("extract", folder / "queue", "-o", tmp_path / "one").status == 0
    status = (tmp_path / "one").stat()
    assert (status.st_mode & 0o777, status.st_gid) == (0o640, 4321)
    (folder / "queue").chmod(0o644)
    folder.chmod(0o700)
    assert cli("extract", folder, "-o", tmp_path / "all").status == 0
    assert (tmp_path / "all/queue").stat().st_mode & 0o777 == 0o600
