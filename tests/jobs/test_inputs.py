"""What the index reads besides plain records: exported folders, scripts, and large input."""

import csv
import json
import resource
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
import pytest

import slurmpack
from slurmpack.jobs import index
from tests.jobs.engines import in_columns, without_the_extra
from tests.jobs.helpers import table
from tests.recordings import REPOSITORY, busy, capture
from tests.tables.support import archive_of, archived

EVERYTHING = ("-D", "-P", "-o", "ALL")
RELEASED = Path(__file__).parent.parent / "tables" / "format-1"


@pytest.fixture
def exported(tmp_path, cli):
    assert (
        cli("export", capture("22.05") / "archive", "-o", tmp_path / "tables", "--jobs", 1).status
        == 0
    )
    return tmp_path / "tables"


def test_exported_traffic_keeps_its_clusters_and_names(tmp_path, cli):
    paths = [busy("26.05") / name for name in ("cluster.pcap.gz", "drain.pcap.gz")]
    assert cli("export", *paths, "-o", tmp_path, "--type", "DBD_*,*_INIT,ACCOUNTING_*").status == 0
    direct = cli("sacct", *paths, *EVERYTHING)
    assert "gres/gpu" in direct.out
    assert cli("sacct", tmp_path, *EVERYTHING) == direct
    jobs = pq.read_table(tmp_path / "jobs.parquet").to_pylist()
    job = next(job for job in jobs if job["name"].startswith("train"))
    fields = "User,QOS,Planned,AllocTRES"
    line = cli("sacct", *paths, "-XPn", "-j", job["job_id"], "-o", fields).out.strip()
    user, qos, planned, allocated = line.split("|")
    assert (job["user"], job["qos"], f"00:00:{job['wait_seconds']:02}") == (user, qos, planned)
    amounts = dict(pair.split("=") for pair in allocated.split(","))
    assert [name for name, _ in job["tres"]] == sorted(amounts)
    assert (job["gpus"], job["billing"]) == (int(amounts["gres/gpu"]), int(amounts["billing"]))


def test_tables_of_the_released_version_are_an_input(tmp_path, cli):
    for path in RELEASED.glob("*.parquet"):
        shutil.copy(path, tmp_path)
    outcome = cli("sacct", tmp_path, "-P", "-o", "JobID,State,TotalCPU,MaxRSS")
    assert outcome.status == 0
    steps = [line for line in outcome.out.splitlines() if "." in line.partition("|")[0]]
    assert len(steps) == pq.read_metadata(RELEASED / "steps.parquet").num_rows > 0


def test_fields_that_are_not_shown_change_no_cell(exported, cli):
    archive = capture("22.05") / "archive"
    for field in "MaxRSSNode", "AveDiskRead", "TRESUsageOutMin", "MinCPUTask", "TotalCPU":
        assert cli("sacct", exported, "-Po", field) == cli("sacct", archive, "-Po", field)


@pytest.mark.parametrize("flags", [(), ("--expand-patterns",)])
def test_each_field_loads_every_column_that_it_needs(flags, tmp_path, cli):
    texts = {"container": "/oci", "std_err": "err-%j", "std_in": "in", "std_out": "out-%N"}
    of_steps = {"cwd": "/step", "req_cpufreq": 3, "req_cpufreq_gov": 2, "req_cpufreq_min": 1}
    for name, own in {"job_table": {"work_dir": "/job"}, "step_table": of_steps}.items():
        rows = [replace(row, **texts, **own) for row in archived(name, "26.05")]
        (tmp_path / name).write_bytes(archive_of(name, rows, "26.05"))
    arguments = "sacct", tmp_path, *flags, "-P", "--delimiter=\t", "-o"
    rows = [line.split("\t") for line in cli(*arguments, "ALL").out.splitlines()]
    assert len(rows) > 20
    with in_columns():
        for cells in zip(*rows, strict=True):
            assert tuple(cli(*arguments, cells[0]).out.splitlines()) == cells


def test_a_folder_that_holds_the_archives_too_is_read_for_those(exported, cli):
    shutil.copytree(capture("26.05") / "archive", exported / "archive")
    outcome = cli("sacct", exported, *EVERYTHING)
    assert outcome.out == cli("sacct", exported / "archive", *EVERYTHING).out
    assert "the tables here are not read" in outcome.err


def test_a_damaged_table_is_named_and_the_rest_is_shown(exported, cli):
    path = exported / "step_table.parquet"
    path.write_bytes(path.read_bytes()[:-100])
    outcome = cli("sacct", exported, "-Pn", "-o", "JobID")
    assert outcome.status == 2
    assert f"{path}: " in outcome.err
    assert outcome.out == cli("sacct", exported, "-XPn", "-o", "JobID").out != ""


def test_tables_of_a_later_format_are_refused(exported, cli):
    rows = pq.read_table(exported / "job_table.parquet")
    later = rows.replace_schema_metadata({"slurmpack.format_version": "2"})
    pq.write_table(later, exported / "job_table.parquet")
    outcome = cli("sacct", exported, "-X")
    assert (outcome.status, outcome.out) == (2, "")
    assert "its format version is 2" in outcome.err


@pytest.mark.parametrize(
    ("name", "reason"), [("jobs.parquet", "are not enough"), ("jobs.csv", "only Parquet tables")]
)
def test_tables_that_can_not_serve_say_why(name, reason, tmp_path, cli):
    shutil.copy(RELEASED / name, tmp_path)
    outcome = cli("sacct", tmp_path)
    assert outcome.status == 2
    assert reason in outcome.err


def test_a_plain_install_gives_the_same_lines_and_names_the_extra(cli, monkeypatch):
    archive = busy("26.05") / "archive"
    with in_columns():
        fast = cli("sacct", archive, *EVERYTHING)
        monkeypatch.setattr(index, "RECORDS_BEFORE_HINT", 100)
        with without_the_extra():
            plain = cli("sacct", archive, *EVERYTHING)
    assert (plain.status, plain.out) == (0, fast.out)
    assert (plain.err.count("slurmpack[tables]"), fast.err.count("slurmpack[tables]")) == (1, 0)


def test_scripts_are_found_in_columns_too(cli):
    arguments = "sacct", busy("26.05") / "archive", "-B", "-j", 3002
    expected = cli(*arguments)
    assert "#!" in expected.out
    with in_columns():
        assert cli(*arguments) == expected


def test_a_folder_whose_export_met_damage_says_so(tmp_path, cli):
    archive = shutil.copytree(capture("22.05") / "archive", tmp_path / "archive")
    (steps,) = archive.glob("*_step_table_*")
    steps.write_bytes(steps.read_bytes()[:-700])
    assert cli("export", archive, "-o", tmp_path / "tables", "--jobs", 1).status == 1
    assert "jobs may be missing" in cli("sacct", tmp_path / "tables").err


def test_the_documented_query_runs_and_names_reach_every_format(tmp_path, cli, monkeypatch):
    folder = busy("26.05")
    (tmp_path / "group").write_text("physicists:x:1001:\n")
    (tmp_path / "qos").write_text("ID|Name\n1|normal\n")
    names = [folder / "expected" / "sacctmgr-tres.psv", tmp_path / "qos"]
    flags = [word for path in (*names, tmp_path / "group") for word in ("--names", path)]
    archives = [*folder.glob("archive/*_job_table_*"), *folder.glob("archive/*_step_table_*")]
    monkeypatch.chdir(tmp_path)
    for format_ in "parquet", "jsonl", "csv":
        assert (
            cli(
                "export", *archives, *flags, "-o", "tables", "--format", format_, "--jobs", 1
            ).status
            == 0
        )
    query = (
        (REPOSITORY / "docs/reference/tables.md").read_text().split("```sql")[1].partition("```")[0]
    )
    printed = table(cli, "Account,CPUTimeRAW", *archives, "-DX")
    for account, cpu_hours, *_ in duckdb.sql(query).fetchall():
        seconds = sum(int(row["CPUTimeRAW"]) for row in printed if row["Account"] == account)
        assert (cpu_hours or 0) == pytest.approx(seconds / 3600)
    jobs = [json.loads(line) for line in Path("tables/jobs.jsonl").read_text().splitlines()]
    job = next(job for job in jobs if job["name"].startswith("train"))
    assert (job["group"], job["qos"]) == ("physicists", "normal")
    assert job["gpus"] == job["tres"]["gres/gpu"] > 0
    with open("tables/jobs.csv", newline="") as file:
        assert job["tres"] in [json.loads(row["tres"] or "null") for row in csv.DictReader(file)]
    unnamed = slurmpack.read_tables(archives)["jobs"].to_pylist()
    assert [row["gpus"] for row in unnamed if row["job_id"] == job["job_id"]] == [None]
    named = slurmpack.read_tables(archives, names=names)["jobs"].to_pylist()
    assert [row["gpus"] for row in named if row["job_id"] == job["job_id"]] == [job["gpus"]]


def test_a_full_temporary_folder_is_one_line_that_says_what_to_do(tmp_path):
    (tmp_path / "steps").write_bytes(archive_of("step_table", archived("step_table") * 100))
    finished = subprocess.run(
        [sys.executable, "-m", "slurmpack", "sacct", tmp_path / "steps"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 16, 1 << 16)),
    )
    assert (finished.returncode, finished.stdout) == (2, "")
    (line,) = finished.stderr.splitlines()
    assert "set TMPDIR" in line
