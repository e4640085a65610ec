"""What the database reads besides plain records: exported folders and scripts."""

import csv
import json
import lzma
import random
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
from slurmpack.columnar import batches
from slurmpack.jobs import matches
from tests.recordings import REPOSITORY, busy, capture, lost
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
    for cells in zip(*rows, strict=True):
        if not flags or cells[0].startswith("Std"):
            assert tuple(cli(*arguments, cells[0]).out.splitlines()) == cells


def test_tables_of_the_second_release_give_the_lines_that_it_gave(tmp_path, cli):
    shutil.unpack_archive(RELEASED / "second-release" / "tables.tar.xz", tmp_path)
    expected = lzma.decompress((RELEASED / "second-release" / "sacct.psv.xz").read_bytes()).decode()
    fields = next(line for line in expected.splitlines() if line.startswith("JobID"))
    outcome = cli("sacct", tmp_path, "-DP", "-o", fields.replace("|", ","))
    assert outcome.status == 0
    assert sorted(outcome.out.splitlines()) == sorted(expected.splitlines())


@pytest.mark.parametrize("place", [".", "tables"])
def test_a_folder_with_tables_and_a_queue_is_read_for_both(place, exported, tmp_path, cli):
    folder, queue = tmp_path / "both", capture("26.05") / "dbd.messages"
    shutil.copytree(exported, folder / place)
    shutil.copy(queue, folder)
    outcome = cli("sacct", folder, *EVERYTHING)
    assert outcome == cli("sacct", exported, queue, *EVERYTHING)
    assert all(outcome.out != cli("sacct", one, *EVERYTHING).out for one in (exported, queue))


def test_a_path_is_not_taken_for_a_pattern_or_for_sql(exported, cli):
    expected = cli("sacct", exported)
    assert cli("sacct", exported.rename(exported.with_name("it's [a]*=caf\udce9"))) == expected


def test_a_flipped_bit_gives_the_same_answer_or_names_the_file(exported, cli):
    arguments = "sacct", exported, "-P", "-o", "JobID,JobName,Start,Elapsed,MaxRSS"
    expected, chance, statuses = cli(*arguments), random.Random(1), set()
    for _ in range(30):
        path = exported / chance.choice(["job_table.parquet", "step_table.parquet"])
        sound = path.read_bytes()
        damaged = bytearray(sound)
        damaged[chance.randrange(len(sound))] ^= 1 << chance.randrange(8)
        path.write_bytes(damaged)
        outcome = cli(*arguments)
        assert outcome == expected or (outcome.status == 2 and f"{path}: " in outcome.err)
        statuses.add(outcome.status)
        path.write_bytes(sound)
    assert 2 in statuses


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


def test_scripts_are_found_in_columns_too(cli, monkeypatch):
    arguments = "sacct", busy("26.05") / "archive", "-B", "-j", 3002
    expected = cli(*arguments)
    assert "#!" in expected.out
    monkeypatch.setattr(batches, "SMALL_BYTES", 0)
    assert cli(*arguments) == expected


@pytest.mark.parametrize("is_exported", [False, True])
def test_a_saved_job_has_the_script_and_the_environment_in_its_folder(is_exported, tmp_path, cli):
    path = state = lost("22.05") / "state"
    if is_exported:
        assert cli("export", state, "-o", path := tmp_path / "out", "--show-secrets").status == 0
    script = (state / "hash.3" / "job.2023" / "script").read_text().rstrip("\0")
    assert cli("sacct", path, "-n", "-B", "-j", 2023).out == script
    assert "\nSLURM_JOB_NAME=after\n" in cli("sacct", path, "--env-vars", "-j", 2023).out


def test_an_export_hides_the_scripts_of_a_state_folder(tmp_path, cli):
    assert cli("export", lost("22.05") / "state", "-o", tmp_path, "--format", "jsonl").status == 0
    assert not any("SLURM_JOB_NAME=" in path.read_text() for path in tmp_path.iterdir())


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
    reported = json.loads(cli("report", *archives, "--by", "account", "--format", "json").out)
    expected = {row["account"]: row["allocated_seconds"]["cpu"] / 3600 for row in reported["rows"]}
    assert round(expected["physics"], 2) == 205.90
    assert {row[0]: row[1] for row in duckdb.sql(query).fetchall()} == pytest.approx(expected)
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


def test_a_full_temporary_folder_is_one_line_that_says_what_to_do():
    program = (
        "from slurmpack.columnar.engine import Engine\n"
        "engine = Engine.open()\n"
        "try: engine.run('''set memory_limit = '8MB';"
        " create table t as select md5(range::varchar) from range(2000000)''')\n"
        "except Exception as error: print(type(error).__name__, error)"
    )
    finished = subprocess.run(
        [sys.executable, "-B", "-c", program],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 16, 1 << 16)),
    )
    (line,) = finished.stdout.splitlines()
    assert line.startswith("OutputError")
    assert "set TMPDIR" in line


def test_a_folder_whose_export_wrote_no_table_is_not_an_empty_input(tmp_path, cli):
    (tmp_path / ".slurmpack-unfinished").mkdir()
    (tmp_path / ".slurmpack-unfinished" / "lock").touch()
    outcome = cli("report", tmp_path)
    assert (outcome.status, "its export is unfinished" in outcome.err) == (2, True)


def test_lines_are_the_same_however_many_are_sorted_at_once(cli, monkeypatch):
    arguments = "sacct", busy("26.05") / "state", "--array", "-DPo", "JobID,TotalCPU,MaxRSSNode"
    expected = cli(*arguments)
    monkeypatch.setattr(matches, "_LINES_AT_ONCE", 10)
    assert cli(*arguments) == expected
