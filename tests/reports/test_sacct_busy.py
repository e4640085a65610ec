"""sacct's filters, -T and --json, against real sacct and the job table of a busy cluster."""

import gzip
import json

import pytest

from slurmpack import expand_hostlist, tres_counts
from tests.jobs.helpers import T0, Story, lines, table
from tests.recordings import CASES, busy, each_busy, expected_rows

MONTHS = {"first": ("2026-09-01", "2026-10-01"), "second": ("2026-10-01", "2026-11-01")}
NAMES = (
    "ID|Name\n1|normal\n2|short\n3|urgent\nID|User\n5|user1\n6|user2\n"
    "user1:x:1001:\nuser2:x:1002:\n"
)


def archived(name, *tables):
    folder = busy(name) / "archive"
    return [path for table in tables for path in folder.glob(f"lab_{table}_table*")]


@each_busy()
@pytest.mark.parametrize("month", MONTHS)
def test_truncation(cli, name, month):
    real = expected_rows(name, f"archived/sacct-truncated-{month}.psv", busy)
    # A row that never ends is not archived.
    stored = expected_rows(name, "archived/job_table.tsv", busy)
    endless = {row["id_job"] for row in stored if row["time_end"] == "0"}
    start, end = MONTHS[month]
    flags = ("-a", "-X", "-D", "-T", "-S", start, "-E", end)
    found = table(cli, ",".join(real[0]), *archived(name, "job", "suspend"), *flags)
    assert found == [row for row in real if row["JobIDRaw"] not in endless or row in found]


def test_truncation_of_steps_and_of_what_is_unfinished(cli, tmp_path):
    story = Story(tmp_path / "queue")
    story.start(job_state=1)
    story.step("START")
    story.step("COMPLETE", end_time=50)
    story.step("START", step=1, start_time=90)
    flags = (story.path, "-T", "-S", f"@{T0 + 20}")
    assert lines(cli, "ElapsedRaw", *flags, "-E", f"@{T0 + 30}") == ["10", "10"]
    assert lines(cli, "ElapsedRaw", *flags) == ["70", "30", "0"]


def test_a_cut_job_without_its_suspensions_has_no_elapsed_time(cli):
    flags = (*archived("26.05", "job"), "-XTj3027", "-S")
    assert lines(cli, "ElapsedRaw", *flags, "2026-10-01") == [""]
    assert lines(cli, "ElapsedRaw,Suspended", *flags, "2026-09-01") == ["15005|05:00:06"]


def cpus(row):
    return tres_counts(row["tres_alloc"]).get("cpu")


@pytest.mark.parametrize(
    ("flags", "selects"),
    [
        ("-g 1002", lambda row: row["id_group"] == "1002"),
        ("-x 5", lambda row: row["id_assoc"] == "5"),
        ("-N n[3,6]", lambda row: {"n3", "n6"} & set(expand_hostlist(row["nodelist"]))),
        ("-i 2", lambda row: row["nodes_alloc"] == "2"),
        ("-i 2-1k", lambda row: int(row["nodes_alloc"]) >= 2),
        ("-I 2-3", lambda row: cpus(row) in (2, 3)),
        ("-k 0:30:00", lambda row: row["timelimit"] == "30"),
        ("-k 0:01 -K 1-0", lambda row: 1 <= int(row["timelimit"]) <= 1440),
        ("-C IB", lambda row: "ib" in row["constraints"]),
        ("-F SchedBackfill,schedmain", lambda row: int(row["flags"]) & 12),
        ("-R Dependency", lambda row: row["state_reason_prev"] == "2"),
        ("-W * -x 6", lambda row: row["wckey"] == "*" and row["id_assoc"] == "6"),
    ],
)
def test_filters_select_what_the_job_table_says(cli, flags, selects):
    stored = expected_rows("26.05", "archived/job_table.tsv", busy)
    wanted = sorted(row["job_db_inx"] for row in stored if selects(row))
    assert 0 < len(wanted) < len(stored)
    found = lines(cli, "DBIndex", *archived("26.05", "job"), "-XD", *flags.split())
    assert sorted(found) == wanted


def test_a_node_selects_steps_too(cli):
    found = lines(cli, "JobID", *archived("26.05", "job", "step"), "-j3002", "-Nn2")
    assert found == ["3002", "3002.0"]


def differences(ours, real, path=""):
    if isinstance(real, dict):
        assert set(ours) == set(real), path
        return {found for key in real for found in differences(ours[key], real[key], key)}
    if isinstance(real, list) and len(ours) == len(real):
        pairs = zip(ours, real, strict=True)
        return {found for pair in pairs for found in differences(*pair, path)}
    return set() if ours == real else {path}


def test_json(cli, tmp_path):
    folder = busy("26.05")
    real = json.loads(gzip.decompress((folder / "expected" / "sacct.json.gz").read_bytes()))
    (tmp_path / "names").write_text(NAMES)
    names = (tmp_path / "names", folder / "expected" / "sacctmgr-tres.psv")
    inputs = (folder / "cluster.pcap.gz", folder / "drain.pcap.gz")
    ours = json.loads(cli("sacct", "-D", "-S", "2020-01-01", "--json", *inputs, *names).out)
    assert differences(ours["meta"]["slurm"], real["meta"]["slurm"]) == {"micro", "release"}
    found = {(job["job_id"], job["time"]["submission"]): job for job in ours["jobs"]}
    # The captures end before these jobs do.
    jobs = [job for job in real["jobs"] if job["job_id"] not in (3030, 3031)]
    assert len(jobs) > 50
    for job in jobs:
        assert not differences(found[job["job_id"], job["time"]["submission"]], job)


def test_json_of_nothing_and_of_what_the_input_lacks(cli):
    jobs = archived("26.05", "job")
    assert json.loads(cli("sacct", "--json", *jobs, "-j1").out)["jobs"] == []
    (job,) = json.loads(cli("sacct", "--json", *jobs, "-j3002").out)["jobs"]
    assert job["time"]["total"] == {"seconds": None, "microseconds": None}


@pytest.mark.parametrize(
    ("pattern", "path"),
    [
        ("%x-%4j.%N.%u.out", "/work/sim-0001.n3.root.out"),
        ("/log/%A_%a-%J-%s-%%-%q-%3q", "/log/7_12-1-batch-%-%q-%3q"),
        ("a\\%j", "/work/a%j"),
    ],
)
def test_expanded_patterns(cli, tmp_path, pattern, path):
    story = Story(tmp_path / "queue")
    job = {"name": "sim", "nodes": "n[3-4]", "uid": 0, "array_job_id": 7, "array_task_id": 12}
    story.start(job_id=1, std_out=pattern, work_dir="/work/", **job)
    assert lines(cli, "StdOut", story.path) == [pattern]
    assert lines(cli, "StdOut", story.path, "--expand-patterns") == [path]


def test_pending_tasks(cli, monkeypatch):
    queue = CASES / "long-array.queue"
    (cut,) = lines(cli, "JobID", queue)
    assert cut.endswith("...]")
    assert len(cut.partition("[")[2]) == 64
    monkeypatch.setenv("SLURM_BITSTR_LEN", "0")
    array, _, tasks = lines(cli, "JobID", queue)[0].partition("_")
    each = expand_hostlist(f"{array}_{tasks}")
    assert len(each) == 133
    assert lines(cli, "JobID", queue, "--array") == each


def test_a_queues_job(cli):
    queue = (CASES / "one-job.queue", "-X")
    assert lines(cli, "Elapsed", *queue, "-T", "-S2026-03-01", "-E2026-04-01") == ["01:00:00"]
    assert len(lines(cli, "JobID", *queue, "-N", "n1")) == 1
    assert "-M kept 1 job(s)" in cli("sacct", *queue, "-M", "lab").err
    assert lines(cli, "Cluster", *queue, "-M", "lab") == [""]
    assert lines(cli, "Cluster", *queue, "-M", "lab", "--names", CASES / "assoc.txt") == ["lab"]
    assert lines(cli, "Cluster", *queue, "-M", "far", "--names", CASES / "assoc.txt") == []


def test_information_needs_no_input(cli):
    assert cli("sacct", "-V").out == "slurm 26.05.0\n"
    assert "OUT_OF_MEMORY" in cli("sacct", "--helpstate").out.split()
    assert "Dependency" in cli("sacct", "--helpreason").out.split()


def test_scripts_and_environments(cli):
    path, job = busy("26.05") / "cluster.pcap.gz", 3002
    script = cli("sacct", path, "-B", "-j", job).out.splitlines()
    assert script[:3] == [f"Batch Script for {job}", "-" * 80, "#!/bin/sh"]
    assert "\nPATH=" in cli("sacct", path, "--env-vars", "-j", job).out
    for flags, start in (((), ""), (("-B",), "#!/bin/sh")):
        (found,) = json.loads(cli("sacct", path, "--json", *flags, "-j", job).out)["jobs"]
        assert found["script"].partition("\n")[0] == start


def test_a_script_that_the_input_lacks(cli):
    outcome = cli("sacct", *archived("26.05", "job"), "-nB", "-j3002")
    assert (outcome.status, outcome.out) == (0, "NONE\n")
    assert "job_script_table" in outcome.err
