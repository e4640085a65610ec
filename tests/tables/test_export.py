"""`slurmpack export`, as its users and their tools see it."""

import csv
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from random import Random

import duckdb
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest

import slurmpack
from slurmpack.columnar.text import unescaped
from slurmpack.export import run, tasks
from slurmpack.wire import INFINITE64
from tests.recordings import capture, expected_rows
from tests.tables.support import archive_of, archive_path, archived

STORED = Path(__file__).parent / "format-1"
NAMES = ["a|b", 'say "hi", ok', "two\nlines\r", "caf\udce9", "=SUM(A1)", "'quoted", "-1", "作业"]


def contents(folder):
    return {path.stem: pq.read_table(path) for path in folder.glob("*.parquet")}


@pytest.fixture
def inputs(tmp_path):
    folder = tmp_path / "in"
    folder.mkdir()
    for name in "17.11", "22.05":
        for table in "job_table", "step_table":
            shutil.copyfile(archive_path(table, name), folder / f"{name}-{table}")
    shutil.copyfile(capture("26.05") / "dbd.messages", folder / "dbd.messages")
    return folder


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.mark.parametrize("jobs", [1, 2])
def test_one_file_a_table_with_what_read_tables_gives(cli, inputs, out, jobs, monkeypatch):
    monkeypatch.setattr(tasks, "_HELD_BYTES", 1000)
    assert cli("export", inputs, "-o", out, "--jobs", jobs) == (0, "", "")
    expected = slurmpack.read_tables(inputs)
    assert sorted(os.listdir(out)) == sorted(f"{name}.parquet" for name in expected)
    assert contents(out) == dict(expected)


def test_duckdb_pandas_and_polars_open_every_table(cli, inputs, out):
    assert cli("export", inputs, capture("26.05") / "cluster.pcap.gz", "-o", out).status == 0
    for path in out.iterdir():
        rows = pq.read_metadata(path).num_rows
        assert len(duckdb.read_parquet(str(path)).to_arrow_table()) == rows > 0
        assert len(pd.read_parquet(path)) == len(pl.read_parquet(path)) == rows
    query = f"select max(jobacct.tres_usage_in_max[5]) from '{out}/DBD_STEP_COMPLETE.parquet'"
    assert duckdb.sql(query).fetchall() == [(INFINITE64,)]


def test_parts_that_differ_in_compression_open_as_one_table(cli, tmp_path, out):
    random, (job, *_) = Random(1), archived("job_table")
    names = {"a": [random.randbytes(50).hex() for _ in range(200)], "b": ["x" * 100] * 200}
    for file, texts in names.items():
        jobs = [replace(job, job_name=text) for text in texts]
        (tmp_path / file).write_bytes(archive_of("job_table", jobs))
    assert cli("export", tmp_path / "a", tmp_path / "b", "-o", out).status == 0
    path, expected = out / "job_table.parquet", names["a"] + names["b"]
    footer, index = pq.read_metadata(path), pq.read_schema(path).names.index("job_name")
    codecs = [footer.row_group(group).column(index).compression for group in (0, 1)]
    assert codecs == ["UNCOMPRESSED"] * 2  # The first rows decide.
    assert list(pd.read_parquet(path)["job_name"]) == expected
    assert list(pl.read_parquet(path)["job_name"]) == expected
    assert [name for (name,) in duckdb.sql(f"select job_name from '{path}'").fetchall()] == expected


def test_duckdb_joins_steps_to_jobs(cli, out):
    cli("export", capture("22.05") / "archive", "-o", out)
    found = duckdb.sql(f"""
        select j.job_id, max(max_rss_bytes) from '{out}/jobs.parquet' j
        join '{out}/steps.parquet' s on (j.cluster, j.job_id, submit_time)
          = (s.cluster, s.job_id, job_submit_time) where j.name = 'long' group by all
    """).fetchall()
    printed = expected_rows("22.05", "sacct-noconvert.psv")
    assert len(found) == 2
    for job_id, peak in found:
        steps = [row for row in printed if row["JobIDRaw"].startswith(f"{job_id}.")]
        assert peak == max(int(row["MaxRSS"]) for row in steps)


def read_back(path):
    if path.suffix == ".parquet":
        return pq.read_table(path).to_pylist()
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file) if path.suffix == ".csv" else map(json.loads, file))


@pytest.mark.parametrize("format_", ["parquet", "csv", "jsonl"])
def test_awkward_names_lose_nothing(cli, tmp_path, out, format_):
    jobs = [replace(row, job_name=n) for row, n in zip(archived("job_table"), NAMES, strict=False)]
    paths = tmp_path / "a", tmp_path / "b"
    for path, half in zip(paths, (jobs[:4], jobs[4:]), strict=True):
        path.write_bytes(archive_of("job_table", half))
    assert cli("export", *paths, "-o", out, "--format", format_).status == 0
    for table, column, last in ("job_table", "job_name", "_release"), ("jobs", "name", "release"):
        rows = read_back(out / f"{table}.{format_}")
        names = [row[column] for row in rows]
        if format_ == "csv":
            assert {"'=SUM(A1)", "'-1"} < set(names)
            names = [name.removeprefix("'") for name in names]
        assert sorted(map(unescaped, names)) == sorted(NAMES)
        assert {row[last] for row in rows} == {"22.05"}
        assert duckdb.sql(f"select count(*) from '{out}/{table}.{format_}'").fetchall() == [(8,)]


@pytest.mark.parametrize("format_", ["parquet", "csv", "jsonl"])
def test_format_1_stays_as_stored(cli, out, format_, monkeypatch):
    """Columns may be added. Any other change needs a new format version."""
    monkeypatch.chdir(STORED)
    assert cli("export", "input", "-o", out, "--format", format_).status == 0
    stored = sorted(STORED.glob(f"*.{format_}"))
    assert len(stored) == 4
    for path in stored:
        for old, new in zip(read_back(path), read_back(out / path.name), strict=True):
            assert holds(new, old)
        if format_ == "parquet":
            old, new = pq.read_table(path), pq.read_table(out / path.name)
            assert column_types(old).items() <= column_types(new).items()
            assert new.schema.metadata == {b"slurmpack.format_version": b"1"}


def holds(new, old):
    return all(holds(new[key], old[key]) for key in old) if isinstance(old, dict) else new == old


def column_types(table):
    return {field.name: field.type for field in table.flatten().flatten().schema}


def test_filters(cli, inputs, out):
    steps = archived("step_table")
    since = sorted(step.time_end for step in steps)[10]
    path = inputs / "22.05-step_table"
    cli("export", path, inputs / "dbd.messages", "-o", out, "--since", since, "--type", "step_*")
    tables = contents(out)
    assert set(tables) == {"step_table", "jobs", "steps"}
    assert len(tables["steps"]) == sum(step.time_end >= since for step in steps) < len(steps)
    cli("export", *sorted(inputs.glob("22*")), "-o", out, "--job", "1001", "--force", "--jobs", 2)
    assert contents(out)["steps"]["job_id"].to_pylist() == [1001] * 3


def test_secrets(cli, out):
    path = archive_path("job_script_table", "26.05")
    for flags, start in ((), "<hidden>"), (("--show-secrets", "--force"), "#!/bin/sh"):
        cli("export", path, "-o", out, *flags)
        scripts = contents(out)["job_script_table"]["batch_script"].to_pylist()
        assert all(script.startswith(start) for script in scripts)


def test_nothing_is_overwritten_without_force(cli, inputs, out):
    cli("export", inputs, "-o", out)
    (out / "mine.parquet").write_text("mine")
    before = {path: path.read_bytes() for path in out.iterdir()}
    refused = cli("export", inputs / "dbd.messages", "-o", out)
    assert (refused.status, "--force" in refused.err) == (2, True)
    assert {path: path.read_bytes() for path in out.iterdir()} == before
    assert cli("export", inputs / "dbd.messages", "-o", out, "--force").status == 0
    assert not (out / "job_table.parquet").exists()
    assert (out / "mine.parquet").read_text() == "mine"


def test_an_input_is_never_replaced(cli, inputs):
    (inputs / "dbd.messages").rename(inputs / "jobs.parquet")
    assert "is the input" in cli("export", inputs, "-o", inputs, "--force").err


def test_output_is_no_more_readable_than_any_input(cli, inputs, out):
    (inputs / "dbd.messages").chmod(0o600)
    cli("export", inputs, "-o", out)
    assert {path.stat().st_mode & 0o777 for path in out.iterdir()} == {0o600}


def test_a_file_system_without_links_gets_the_same_tables(cli, inputs, out, monkeypatch):
    def refuse(*_):
        raise PermissionError

    with monkeypatch.context() as patch:
        patch.setattr(os, "link", refuse)
        patch.delattr(os, "O_TMPFILE")
        assert cli("export", inputs, "-o", out, "--jobs", 1).status == 0
    assert contents(out) == dict(slurmpack.read_tables(inputs))


def test_a_table_changed_after_a_failed_run_is_not_resumed_from(cli, inputs, out):
    (inputs / "link").symlink_to("absent")
    assert cli("export", inputs, "-o", out).status == 2
    (inputs / "link").unlink()
    (out / "DBD_STEP_COMPLETE.parquet").write_text("changed in place")
    assert "--force" in cli("export", inputs, "-o", out).err
    assert cli("export", inputs, "-o", out, "--force").status == 0
    assert contents(out) == dict(slurmpack.read_tables(inputs))


def test_paths_that_are_not_utf_8(cli, inputs, tmp_path, out):
    odd_inputs, odd_out = inputs.rename(tmp_path / "caf\udce9"), tmp_path / "th\udce9"
    assert cli("export", odd_inputs, "-o", odd_out).status == 0
    assert contents(odd_out.rename(out)) == dict(slurmpack.read_tables(odd_inputs))


def test_a_table_that_does_not_fit_is_one_line_and_leaves_nothing(out):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    command = [sys.executable, "-Bm", "slurmpack", "export", archive_path("step_table"), "-o", out]
    finished = subprocess.run(command, preexec_fn=limit_files, capture_output=True, text=True)
    assert (finished.returncode, finished.stderr.count("\n"), out.exists()) == (2, 1, False)
    assert finished.stderr.endswith("can't be written: File too large\n")


def test_a_cut_off_archive_gives_its_whole_rows(cli, out):
    outcome = cli("export", "-", "-o", out, stdin=archive_path("step_table").read_bytes()[:-9])
    assert outcome.status == 1
    assert "1 of the 34 announced rows is missing" in outcome.err
    assert len(contents(out)["steps"]) == 33
    assert len(os.listdir(out)) == 3


def test_unreadable_input_leaves_nothing(cli, tmp_path, out):
    outcome = cli("export", tmp_path / "absent", "-o", out)
    assert (outcome.status, "absent" in outcome.err, out.exists()) == (2, True, False)


def test_a_failed_file_is_named_and_a_second_run_reads_only_that(cli, inputs, out, monkeypatch):
    path = inputs / "22.05-job_table"
    whole = path.read_bytes()
    path.write_bytes(b"\x7f" + whole[1:])
    first = cli("export", inputs, "-o", out, "--jobs", 2)
    assert (first.status, str(path) in first.err) == (2, True)
    assert len(contents(out)["job_table"]) == len(archived("job_table", "17.11"))
    assert "--force" in cli("export", inputs / "dbd.messages", "-o", out).err
    path.write_bytes(whole)
    read, batches = [], tasks.batches
    monkeypatch.setattr(tasks, "batches", lambda *given: read.append(1) or batches(*given))
    second = cli("export", inputs, "-o", out, "--jobs", 1)
    assert (second.status, len(read)) == (0, 1)
    assert contents(out) == dict(slurmpack.read_tables(inputs))
    assert not list(out.glob(".*"))


def test_an_interrupted_run_shows_no_table_and_resumes(cli, inputs, out, monkeypatch):
    assert interrupted(cli, monkeypatch, inputs, "-o", out)
    assert not contents(out)
    assert "resuming: 5 file(s)" in cli("export", inputs, "-o", out).err
    assert contents(out) == dict(slurmpack.read_tables(inputs))


def interrupted(cli, monkeypatch, *arguments):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(run, "link_whole_file", interrupt)
        return cli("export", *arguments, "--jobs", 1).status == 130


def test_force_starts_afresh_and_can_be_resumed(cli, inputs, out, monkeypatch):
    assert interrupted(cli, monkeypatch, inputs, "-o", out)
    assert cli("export", inputs, "-o", out, "--force", "--jobs", 1) == (0, "", "")
    assert interrupted(cli, monkeypatch, inputs, "-o", out, "--force")
    assert "use --force" in cli("export", inputs / "dbd.messages", "-o", out).err
    assert "resuming: 5 file(s)" in cli("export", inputs, "-o", out).err
    assert contents(out) == dict(slurmpack.read_tables(inputs))


def test_a_file_that_changed_but_kept_its_time_is_read_again(cli, inputs, out, monkeypatch):
    assert interrupted(cli, monkeypatch, inputs, "-o", out)
    path = inputs / "22.05-job_table"
    before = path.stat()
    path.write_bytes(path.read_bytes().replace(b"long\0", b"tall\0"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "resuming: 4 file(s)" in cli("export", inputs, "-o", out).err
    assert "tall" in contents(out)["jobs"]["name"].to_pylist()


@pytest.mark.parametrize("mistake", ["typo", "dangling", "unmounted", "notes.txt"])
def test_a_mistaken_path_does_not_cost_good_tables(cli, inputs, out, tmp_path, mistake):
    (tmp_path / "dangling").symlink_to("typo")
    (tmp_path / "unmounted").mkdir()
    (tmp_path / "notes.txt").write_text("not an archive")
    out.mkdir()
    (out / "jobs.parquet").write_text("good")
    outcome = cli("export", inputs, tmp_path / mistake, "-o", out, "--force")
    assert (outcome.status, f"{mistake}: " in outcome.err) == (2, True)
    assert [path.read_text() for path in out.iterdir()] == ["good"]


def test_a_missing_path_is_refused_before_any_work(cli, inputs, out):
    assert cli("export", inputs, inputs / "typo", "-o", out).status == 2
    assert not out.exists()


@pytest.mark.parametrize("name", ["jobs.parquet", "job_table.parquet"])
def test_a_table_that_appears_during_the_run_is_kept(cli, inputs, out, monkeypatch, name):
    batches = tasks.batches
    monkeypatch.setattr(tasks, "batches", lambda *a: (out / name).write_text("x") and batches(*a))
    outcome = cli("export", inputs / "dbd.messages", "-o", out)
    assert (outcome.status, "appeared during the run" in outcome.err) == (2, True)
    assert (out / name).read_text() == "x"


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_workers_end_with_their_parent(ending):
    program = """if True:
        import os, signal, time
        from slurmpack.export.workers import in_processes
        def task():
            os.write(1, b"working\\n")
            time.sleep(60)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        list(in_processes(2, [task, task]))
    """
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as parent:
        assert [parent.stdout.readline() for _ in range(2)] == [b"working\n"] * 2
        parent.send_signal(ending)
        # The pipe ends only when no process holds it.
        assert parent.communicate(timeout=30)[0] == b""


def test_a_worker_leaves_its_parents_garbage_alone():
    program = """if True:
        import gc
        from slurmpack.export.workers import in_processes
        from slurmpack.testing import FakeDbd
        from slurmpack.dbd import DbdClient
        gc.disable()
        for _ in range(3):
            with FakeDbd(auth="none") as fake:
                with DbdClient("127.0.0.1", fake.port, auth="none") as dbd:
                    fake.add_job(1), dbd.jobs()
        print([type(outcome).__name__ for _, outcome in in_processes(2, [gc.collect] * 2)])
    """
    assert subprocess.check_output([sys.executable, "-c", program]) == b"['int', 'int']\n"


def test_many_small_files_are_read_in_bundles(cli, tmp_path, out, monkeypatch):
    monkeypatch.setattr("slurmpack.export.inputs._BUNDLE_FILES", 12)
    monkeypatch.setattr("slurmpack.columnar.batches.SMALL_BYTES", 2000)
    (folder := tmp_path / "small").mkdir()
    steps = archived("step_table")
    for number, step in enumerate(steps):
        (folder / f"steps-{number}").write_bytes(archive_of("step_table", [step]))
    (folder / "steps-3b").write_bytes(archive_of("step_table", steps))
    (folder / "steps-20b").write_bytes(archive_of("step_table", steps)[:-9])
    first = cli("export", folder, "-o", out, "--jobs", 2)
    assert (first.status, "steps-20b: offset" in first.err) == (1, True)
    assert pq.read_metadata(out / "step_table.parquet").num_row_groups == 3
    (folder / "steps-20b").unlink()
    second = cli("export", folder, "-o", out, "--jobs", 1)
    assert (second.status, "resuming: 12 file(s)" in second.err) == (0, True)
    monkeypatch.undo()
    assert contents(out) == dict(slurmpack.read_tables(folder))


def test_a_worker_that_dies_costs_only_its_file(cli, inputs, out, monkeypatch):
    keep = tasks._Output.add

    def die_on_a_queue(output, table, rows):
        return os._exit(9) if table.startswith("DBD") else keep(output, table, rows)

    monkeypatch.setattr(tasks._Output, "add", die_on_a_queue)
    outcome = cli("export", inputs, "-o", out, "--jobs", 2)
    assert (outcome.status, outcome.err.count(": failed: ")) == (2, 1)
    assert "dbd.messages: failed" in outcome.err
    assert len(contents(out)["step_table"]) == len(slurmpack.read_tables(inputs)["step_table"])


def test_a_missing_extra_is_one_line(cli, inputs, out, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    outcome = cli("export", inputs, "-o", out, "--scheduler", "unused")
    assert (outcome.status, outcome.err.count("\n")) == (2, 1)
    assert "slurmpack[dask]" in outcome.err
