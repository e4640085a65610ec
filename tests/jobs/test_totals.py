"""Every command gives the same totals, whatever else is in the input."""

import json
from collections import Counter
from dataclasses import replace
from functools import cache

import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import slurmpack
from slurmpack.dbd import FakeDbd
from slurmpack.jobs import JobDatabase
from slurmpack.reports.usage.totals import Usage
from slurmpack.wire import PENDING_STEP
from tests.dbd.test_answers import client_of
from tests.dbd.test_usage import ALWAYS, shares
from tests.jobs.helpers import all_jobs, database_of, lines, table
from tests.recordings import FAULTS, busy, busy_names, capture, capture_names, lost, lost_names
from tests.reports.test_usage import rows_of
from tests.tables.support import archive_of, archived

STATE = busy("22.05") / "state"


def totals(cli, *arguments):
    (row,) = rows_of(cli, *arguments)
    return row["jobs"], row["allocated_seconds"]["cpu"]


RECORDINGS = {
    **dict.fromkeys(capture_names(), (capture, ("archive", "dbd.messages"))),
    **{f"busy {name}": (busy, ("archive", "state", "drain.pcap.gz")) for name in busy_names()},
    **{f"lost {name}": (lost, ("state",)) for name in lost_names()},
}


def without_archived_sums(paths):
    """The server prefers slurmdbd's own sums to the jobs'. tests/dbd/test_usage.py checks those."""
    found = (each for path in paths for each in sorted(path.glob("*_table_*")) or [path])
    return [path for path in found if "usage_" not in path.name]


@pytest.mark.parametrize("name", RECORDINGS)
def test_sacct_report_sql_the_exported_tables_and_the_server_agree(name, cli, tmp_path):
    recording, files = RECORDINGS[name]
    paths = [path for file in files if (path := recording(name.split()[-1]) / file).exists()]
    jobs, cpu_seconds = totals(cli, *paths)
    assert jobs >= 5
    assert cli("export", *paths, "-o", tmp_path, "--jobs", 1).status == 0
    query = "select count(*) as jobs, sum(cpus * run_seconds) as cpu from jobs"
    answer = json.loads(cli("sql", tmp_path, "-q", query, "--format", "jsonl").out)
    assert (answer["jobs"], answer["cpu"]) == (jobs, cpu_seconds)
    rows = pq.read_table(tmp_path / "jobs.parquet").to_pylist()
    assert sum((row["cpus"] or 0) * (row["run_seconds"] or 0) for row in rows) == cpu_seconds
    # sacct counts a later size of a resized job from the first size's start.
    printed = table(cli, "JobIDRaw,ElapsedRaw,CPUTimeRAW", *paths, "-DX")
    before_resizes = sum(
        row["cpus"] * int((row["submit_time"] - row["start_time"]).total_seconds())
        for row in rows
        if row["cpus"]
        and row["start_time"]
        and (row["submit_time"] or row["start_time"]) > row["start_time"]
    )
    assert len(printed) == len(rows) == jobs
    assert sum(int(row["CPUTimeRAW"] or 0) for row in printed) - before_resizes == cpu_seconds
    with FakeDbd(without_archived_sums(paths), auth="none") as fake, client_of(fake) as dbd:
        served = dbd.jobs(job_ids={row["job_id"] for row in rows}, duplicates=True, steps=False)
        assert shares(fake, ALWAYS)["root", ""]["cpu"] == cpu_seconds
    # The protocol can't say that a time is unknown.
    assert Counter((job.jobid, job.elapsed) for job in served) == Counter(
        (int(row["JobIDRaw"]), int(row["ElapsedRaw"] or 0)) for row in printed
    )


def test_an_export_holds_the_saved_jobs_and_the_names(cli, tmp_path):
    assert cli("export", STATE, "-o", tmp_path / "all").status == 0
    assert totals(cli, tmp_path / "all") == totals(cli, STATE) == (62, 381)
    assert cli("sacct", tmp_path / "all", "-DPoALL").out == cli("sacct", STATE, "-DPoALL").out
    archive = busy("22.05") / "archive"
    assert cli("export", archive, "--names", STATE, "-o", tmp_path / "named").status == 0
    expected = rows_of(cli, archive, "--names", STATE, "--by", "user,qos")
    assert "gres/gpu" in expected[0]["allocated_seconds"]
    assert rows_of(cli, tmp_path / "named", "--by", "user,qos") == expected


def test_names_that_are_given_now_beat_those_that_an_export_was_given(cli, tmp_path):
    for name in "old", "new":
        (tmp_path / name).write_text(f"ID|Name\n1|{name}\n")
    queue, out = capture("26.05") / "dbd.messages", tmp_path / "out"
    assert cli("export", queue, "--names", tmp_path / "old", "-o", out).status == 0
    assert "old" in lines(cli, "QOS", out, "-X")
    assert "old" not in lines(cli, "QOS", out, "-X", "--names", tmp_path / "new")


def test_a_filtered_export_names_nobody_whom_it_left_out(cli, tmp_path):
    assert cli("export", STATE, "--job", 3001, "-o", tmp_path).status == 0
    names = pq.read_table(tmp_path / "names.parquet")["name"].to_pylist()
    assert ("user2" in names, "user1" in names) == (True, False)


@pytest.mark.parametrize("other", ["other-cluster.archive", "other-cluster-later.archive"])
def test_another_cluster_s_archive_changes_nothing(other, cli):
    rows = rows_of(cli, STATE, FAULTS / other, "--by", "cluster")
    (lab,) = (row for row in rows if row["cluster"] == "lab")
    assert (len(rows), lab["jobs"], lab["allocated_seconds"]["cpu"]) == (2, 62, 381)


def test_a_state_folder_does_not_claim_a_queue_from_elsewhere(cli):
    rows = rows_of(cli, STATE, capture("26.05") / "dbd.messages", "--by", "cluster")
    assert [(row["cluster"], row["jobs"]) for row in rows][:1] == [("lab", 62)]


def report_by_cluster(paths):
    usage = Usage(["cluster", "user"], None, None)
    rows = usage.rows(database_of(*paths, reads=usage.reads))
    for row in rows:
        row["allocated_seconds"] = {k: n for k, n in row["allocated_seconds"].items() if n}
    return [row for row in rows if row["cluster"] != "east"]


@cache
def alone(paths):
    return report_by_cluster(paths)


@settings(max_examples=5)
@given(data=st.data())
def test_another_cluster_s_input_or_a_copy_changes_no_total(tmp_path_factory, data):
    name = data.draw(st.sampled_from(["22.05", "26.05"]))
    own = [busy(name) / file for file in ("state", "archive", "drain.pcap.gz")]
    paths = tuple(data.draw(st.lists(st.sampled_from(own), min_size=1, unique=True)))
    folder, shift = tmp_path_factory.mktemp("east"), data.draw(st.sampled_from([0, 1, 10**7]))
    # The other cluster has the same ids and indexes, and with no shift the same times.
    looks_alike = all_jobs(database_of(*paths))
    job, step = archived("job_table", name)[0], archived("step_table", name)[0]
    jobs = [
        replace(
            job,
            id_job=j.id_job,
            job_db_inx=j.job_db_inx or 0,
            time_submit=(j.time_submit or 0) + shift,
            time_end=j.now + shift,
        )
        for j in looks_alike
        if j.id_job
    ]
    steps = [replace(step, job_db_inx=j.job_db_inx, time_start=j.time_submit) for j in jobs]
    for table_, rows in {"job_table": jobs, "step_table": steps}.items():
        (folder / table_).write_bytes(archive_of(table_, rows, name, cluster="east"))
    copy = data.draw(st.sampled_from(paths))
    assert report_by_cluster(data.draw(st.permutations([*paths, folder, copy]))) == alone(paths)


def test_a_saved_job_that_was_revoked_is_shown_only_with_duplicates(cli):
    every = Counter(lines(cli, "State", FAULTS / "revoked.job_state", "-XD"))
    assert every - Counter(lines(cli, "State", FAULTS / "revoked.job_state", "-X")) == {
        "REVOKED": 1
    }


@pytest.mark.parametrize("is_asynchronous", [True, False])
def test_a_saved_step_that_waits_is_accounted_if_it_has_a_number(is_asynchronous):
    records = slurmpack.read(lost("26.05") / "state" / "job_state")
    record = next(record for record in records if getattr(record.body, "step_list", None))
    (step,) = record.body.step_list = record.body.step_list[:1]
    step.state, step.start_time, step.step_layout = 0, 0, None
    step.step_id.step_id = 7 if is_asynchronous else PENDING_STEP
    database = JobDatabase()
    database.add(record)
    ((steps,),) = [(job.steps,) for job in all_jobs(database)]
    shown = [(step.id_step, step.state, step.time_start, step.timing.elapsed) for step in steps]
    assert shown == [(7, 0, None, 0)] * is_asynchronous


@pytest.mark.parametrize("name", ["22.05", "26.05"])
def test_the_jobs_of_slurmdbd_s_replies_are_those_that_the_messages_give(name, cli):
    traffic = capture(name) / "cluster.pcap.gz"
    fields = "JobID,Cluster,State,Start,End,Elapsed,ExitCode,AllocCPUS,TotalCPU,MaxRSS,UID"
    found = lines(cli, fields, traffic, "--type", "DBD_GOT_JOBS")
    assert len(found) > 20
    assert set(found) <= set(lines(cli, fields, traffic, "-D"))


def test_the_nodes_shares_add_up_to_the_whole(cli):
    archive = busy("26.05") / "archive"
    (whole,), rows = rows_of(cli, archive), rows_of(cli, archive, "--by", "node")
    assert {f"n{number}" for number in range(1, 9)} >= {row["node"] for row in rows} - {None}
    assert (
        sum((Counter(row["allocated_seconds"]) for row in rows), Counter())
        == whole["allocated_seconds"]
    )
    on_n8 = table(cli, "NodeList,ElapsedRaw", archive, "-DX", "-N", "n8")
    (n8,) = (row for row in rows if row["node"] == "n8")
    assert n8["jobs"] == len(on_n8)
    assert n8["allocated_seconds"]["node"] == sum(int(row["ElapsedRaw"]) for row in on_n8)


def test_years_and_quarters_are_sums_of_months(cli):
    def cpu_seconds(unit):
        rows = rows_of(cli, busy("26.05") / "archive", "--by", unit)
        return {row[unit]: row["allocated_seconds"]["cpu"] for row in rows}

    months = cpu_seconds("month")
    assert cpu_seconds("quarter") == {"2026-Q3": months["2026-09"], "2026-Q4": months["2026-10"]}
    assert cpu_seconds("year") == {"2026": sum(months.values())}
