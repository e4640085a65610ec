"""Standard streams that are closed, full, or left by their reader."""

import json
import os
import subprocess
import sys

import pytest

from tests.recordings import CASES, capture

QUEUE = capture("22.05") / "dbd.messages"


def run(redirection, *arguments, gone=()):
    """`gone` names the streams that are pipes with no reader."""
    reader, writer = os.pipe()
    os.close(reader)
    streams = {name: writer if name in gone else subprocess.PIPE for name in ("stdout", "stderr")}
    command = [sys.executable, "-m", "slurmpack", *map(str, arguments)]
    with open(writer):
        return subprocess.run(["sh", "-c", f'exec "$@" {redirection}', "-", *command], **streams)


@pytest.fixture
def damaged(tmp_path):
    data = QUEUE.read_bytes()
    (tmp_path / "damaged").write_bytes(data[:3000] + data[3100:])
    return tmp_path / "damaged"


@pytest.mark.parametrize(
    ("redirection", "gone"),
    [("2>&1", ["stdout"]), ("2>/dev/full", []), ("<&- >&- 2>&-", [])],
)
def test_a_repair_is_written_though_nobody_hears_of_it(cli, tmp_path, damaged, redirection, gone):
    assert cli("spool", "repair", damaged, "-o", tmp_path / "heard").status == 1
    done = run(redirection, "spool", "repair", damaged, "-o", tmp_path / "unheard", gone=gone)
    assert done.returncode == 1
    assert (tmp_path / "unheard").read_bytes() == (tmp_path / "heard").read_bytes()


def test_an_export_is_written_though_nobody_hears_of_it(tmp_path, damaged):
    done = run("2>&1", "export", damaged, "-o", tmp_path / "tables", gone=["stdout"])
    assert done.returncode == 1
    assert (tmp_path / "tables" / "steps.parquet").exists()


@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full"])
def test_errors_never_join_the_data(cli, damaged, redirection):
    done = run(redirection, "decode", damaged, "--format", "jsonl")
    assert done.returncode == 1
    assert done.stdout.decode() == cli("decode", damaged, "--format", "jsonl").out
    assert len([json.loads(line) for line in done.stdout.splitlines()]) > 40


@pytest.mark.parametrize("arguments", [("decode", "-v", QUEUE), ("stats", QUEUE), ("--version",)])
@pytest.mark.parametrize(("redirection", "reason"), [(">&-", "closed"), (">/dev/full", "space")])
def test_data_that_cannot_be_written_is_one_error(arguments, redirection, reason):
    done = run(redirection, *arguments)
    (line,) = done.stderr.decode().splitlines()
    assert done.returncode == 2
    assert line.startswith("slurmpack: standard output: ")
    assert reason in line


def test_a_closed_standard_input_is_one_error(damaged):
    done = run("<&-", "spool", "repair", "-", "-o", damaged, "--force")
    assert (done.returncode, done.stderr.count(b"\n")) == (2, 1)
    assert damaged.stat().st_size


def test_a_check_fails_though_its_reader_left(damaged):
    for copies in (1, 500):
        done = run("", "check", *[damaged] * copies, gone=["stdout"])
        assert (done.returncode, done.stderr) == (1, b"")


def test_an_error_is_told_though_the_reader_left():
    done = run("", "decode", "missing", CASES / "one-job.queue", gone=["stdout"])
    assert done.returncode == 2
    assert b"missing: No such file" in done.stderr


def test_a_chart_is_drawn_though_the_reader_left(tmp_path):
    chart = tmp_path / "chart.svg"
    done = run("", "timeline", *[QUEUE] * 30, "--format=jsonl", "--plot", chart, gone=["stdout"])
    assert done.returncode == 0
    assert b"<svg" in chart.read_bytes()


def test_a_broken_pipe_that_is_not_the_data_stream_is_an_error(cli, monkeypatch):
    def hang_up(args):
        raise BrokenPipeError(32, "Broken pipe")

    monkeypatch.setattr("slurmpack.cli.decode.run", hang_up)
    assert cli("decode", QUEUE) == (2, "", "slurmpack: Broken pipe\n")
