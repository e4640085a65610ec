"""`slurmpack sql` and `connect`."""

import csv
import gc
import json
import os
import signal
import subprocess
import sys
import tempfile
import time

import duckdb
import pytest

import slurmpack
from tests.jobs.helpers import Story, lines
from tests.recordings import busy, capture, lost
from tests.reports.test_usage import rows_of

QUEUE = capture("26.05") / "dbd.messages"
HOSTILE = "=1'); drop table job_rows; -- $x {0} \x1b[2J\udce9"


@pytest.fixture
def hostile(tmp_path):
    story = Story(tmp_path / "queue")
    story.start(name=HOSTILE, account=HOSTILE, wckey="=1+1")
    story.end(20)
    return story.path


def test_connect_has_the_tables_that_an_export_has():
    state = lost("26.05") / "state"
    connection, tables = slurmpack.connect(state), slurmpack.read_tables(state)
    shown = {name for (name,) in connection.sql("show tables").fetchall()}
    assert shown == set(tables) - {"names"} >= {"jobs", "node_state", "script"}
    for name in shown:
        rows = connection.sql(f'from "{name}"')
        assert (
            len(
                rows.fetchall()
                if name not in ("jobs", "steps")
                else rows.select("job_id").fetchall()
            ),
            rows.columns,
        ) == (len(tables[name]), tables[name].schema.names)
    assert connection.sql("select distinct script from script").fetchall() == [("<hidden>",)]


def test_connect_takes_names_and_leaves_no_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    connection = slurmpack.connect(busy("26.05") / "archive", names=busy("26.05") / "state")
    users = connection.cursor().sql('select distinct "user" from jobs order by 1').fetchall()
    assert users == [("user1",), ("user2",)]
    (folder,) = tmp_path.iterdir()
    assert folder.stat().st_mode & 0o077 == 0
    del connection
    gc.collect()
    assert not folder.exists()


def test_no_extension_is_installed_or_loaded(cli):
    connection = slurmpack.connect(QUEUE)
    for setting in "autoinstall_known_extensions", "autoload_known_extensions":
        assert connection.sql(f"select current_setting('{setting}')").fetchall() == [(False,)]
    with pytest.raises(duckdb.IOException, match=os.devnull):
        connection.execute("install httpfs")
    outcome = cli("sql", QUEUE, "-q", "load httpfs")
    assert (outcome.status, "can't be installed or loaded" in outcome.err) == (2, True)


@pytest.mark.parametrize(
    ("query", "complaint"),
    [("select nope from jobs", '"nope"'), ("selec 1", "syntax"), (" ", "empty")],
)
def test_a_wrong_query_is_one_line(query, complaint, cli):
    outcome = cli("sql", QUEUE, "-q", query)
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (2, "", 1)
    assert complaint in outcome.err


def test_users_text_stays_text_in_every_format(hostile, cli):
    def answer(format_):
        return cli("sql", hostile, "-q", "select name, -1 as n from jobs", "--format", format_).out

    shown = HOSTILE.replace("\x1b", "\\x1b").replace("\udce9", "\\xe9")
    assert answer("text").splitlines()[1] == f"{shown}  -1"
    assert list(csv.reader(answer("csv").splitlines())) == [["name", "n"], [f"'{shown}", "-1"]]
    assert json.loads(answer("jsonl")) == {"name": HOSTILE.replace("\udce9", "\ufffdE9"), "n": -1}
    assert "\n'=1+1," in cli("report", hostile, "--by", "wckey", "--format", "csv").out


def test_users_text_stays_text_in_filters_and_names(hostile, cli, tmp_path):
    assert lines(cli, "JobID", hostile, "--name", HOSTILE, "-A", HOSTILE.upper()) == ["1"]
    assert lines(cli, "JobID", hostile, "--name", "' or true or '") == []
    (tmp_path / "tres").write_text("ID|Type|Name\n1|it's|$cpu\n")
    (row,) = rows_of(cli, hostile, "--names", tmp_path / "tres")
    assert row["allocated_seconds"]["it's/$cpu"] == 10


def test_work_that_needs_no_job_does_not_load_duckdb(tmp_path):
    program = f"""
import sys, slurmpack, slurmpack.testing.plugin
from slurmpack.cli.main import main
for command in "decode", "check":
    assert main([command, {str(QUEUE)!r}]) == 0
assert main(["spool", "repair", {str(QUEUE)!r}, "-o", {str(tmp_path / "out")!r}]) == 0
assert not {{"duckdb", "pyarrow"}} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).returncode == 0


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, -15)])
def test_a_signal_ends_a_query_quietly_and_leaves_no_folder(number, status, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    begun = tmp_path / "begun.csv"
    query = f"copy jobs to '{begun}'; select sum(hash(range)) from range(1e15::bigint)"
    command = [sys.executable, "-m", "slurmpack", "sql", QUEUE, "-q", query]
    environment = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE) as process:
        while not begun.exists() and process.poll() is None:
            time.sleep(0.05)
        time.sleep(0.3)
        process.send_signal(number)
        assert (process.stderr.read(), process.wait()) == (b"", status)
    assert list(scratch.iterdir()) == []


def test_running_out_of_the_database_s_memory_names_the_limit(cli, monkeypatch):
    monkeypatch.setenv("SLURMPACK_MAX_DATABASE_BYTES", "500000")
    outcome = cli("sacct", QUEUE)
    assert (outcome.status, "set SLURMPACK_MAX_DATABASE_BYTES" in outcome.err) == (2, True)
