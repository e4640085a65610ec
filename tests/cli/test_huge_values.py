"""Small files that hold huge values. Each must get a result or a refusal."""

import json
import resource
import subprocess
import sys
from dataclasses import replace

import pytest
import zstandard

import slurmpack
from slurmpack.output import jsonl
from slurmpack.sources.archive.rows import Rows
from tests.recordings import capture
from tests.tables.support import archive_path, queue_of, queued


def queue_with_name(name):
    type_, start = next(pair for pair in queued() if pair[0] == "DBD_STEP_START")
    return queue_of([(type_, replace(start, name=name))], "22.05")


def test_a_name_of_120_mb_is_decoded_in_2_gb():
    done = subprocess.run(
        [sys.executable, "-m", "slurmpack", "decode", "-"],
        input=zstandard.compress(queue_with_name("\x01" * 120_000_000)),
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9,) * 2),
    )
    assert (done.returncode, done.stderr) == (0, b"")
    assert b"(120,000,000); set SLURMPACK_MAX_ESCAPED_CHARACTERS" in done.stdout


def test_only_text_for_a_person_is_cut(cli, monkeypatch):
    monkeypatch.setenv("SLURMPACK_MAX_ESCAPED_CHARACTERS", "3")
    queue = queue_with_name("\x01\x7f\u202e\x7fabc")
    assert 'name="\\x01\\x7f\\u202e... (cut: ' in cli("decode", "-", stdin=queue).out
    assert (
        '"\\u0001\\u007f\\u202e\\u007fabc"' in cli("decode", "-", "--format=jsonl", stdin=queue).out
    )


def test_huge_records_have_the_same_json(cli, monkeypatch):
    arguments = "decode", capture("26.05") / "dbd.messages", "-", "--format=jsonl"
    queue = queue_with_name("\x01\x7f作业")
    usual = cli(*arguments, stdin=queue).out.splitlines()
    monkeypatch.setattr(jsonl, "HUGE_BYTES", 0)
    huge = cli(*arguments, stdin=queue).out.splitlines()
    assert list(map(json.loads, huge)) == list(map(json.loads, usual))
    assert huge[-1] == usual[-1]


def test_huge_rows_have_the_same_json(cli, monkeypatch, tmp_path):
    (tmp_path / "queue").write_bytes(queue_with_name('\x01\x7f"作业\udcff'))
    cli("export", tmp_path / "queue", "--format=jsonl", "-o", tmp_path / "usual")
    monkeypatch.setattr("slurmpack.export.formats.HUGE_BYTES", 0)
    monkeypatch.setattr(jsonl, "_CHARACTERS_AT_ONCE", 2)
    cli("export", tmp_path / "queue", "--format=jsonl", "-o", tmp_path / "huge")
    for table in ("DBD_STEP_START.jsonl", "steps.jsonl"):
        assert (tmp_path / "huge" / table).read_bytes() == (tmp_path / "usual" / table).read_bytes()


def test_huge_records_have_the_same_timeline(cli, monkeypatch):
    arguments = "timeline", capture("26.05") / "dbd.messages", "-"
    queue = queue_with_name("作\udcff" * 150)
    usual = cli(*arguments, stdin=queue)
    monkeypatch.setattr("slurmpack.reports.timeline.merging.HUGE_BYTES", 200)
    assert cli(*arguments, stdin=queue) == usual
    assert "作\\xff" * 150 in usual.out


@pytest.mark.parametrize(("stray_bytes", "status"), [(2000, 0), (2001, 2)])
def test_a_table_refuses_too_many_stray_bytes(cli, monkeypatch, tmp_path, stray_bytes, status):
    monkeypatch.setenv("SLURMPACK_MAX_ESCAPED_CHARACTERS", "2000")
    (tmp_path / "queue").write_bytes(queue_with_name("a\udcff" * stray_bytes))
    done = cli("export", tmp_path / "queue", "-o", tmp_path / "tables")
    assert (done[0], "SLURMPACK_MAX_ESCAPED_CHARACTERS" in done[2]) == (status, bool(status))


def test_running_out_of_memory_is_one_line(cli, monkeypatch):
    monkeypatch.setattr("slurmpack.cli.decode.run", lambda _: bytes(1 << 62))
    status, _, err = cli("decode", "-")
    assert (status, err) == (2, "slurmpack: ran out of memory, so the output is incomplete\n")


@pytest.mark.parametrize("filler", [bytes(3 << 20), b"\0\0x" * 100_000], ids=["zeros", "junk"])
def test_rows_are_not_sought_at_every_byte_of_a_gap(tmp_path, monkeypatch, filler):
    rows = list(slurmpack.read(archive_path("step_table")))
    data, cut = archive_path("step_table").read_bytes(), rows[5].offset
    (tmp_path / "gap").write_bytes(data[:cut] + filler + data[cut:])
    tried, row_at = [], Rows._row_at
    monkeypatch.setattr(Rows, "_row_at", lambda *given: tried.append(1) or row_at(*given))
    found = slurmpack.read(tmp_path / "gap", on_damage=lambda _: None)
    assert [row.raw for row in found][-20:] == [row.raw for row in rows][-20:]
    assert len(tried) < 1000
