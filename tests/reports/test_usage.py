"""`slurmpack report`, against real sreport and against jobs whose sums are plain."""

import csv
import json
import time
from collections import Counter
from datetime import datetime, timezone

import pytest

from slurmpack import tres_counts
from tests.jobs.helpers import T0, Story
from tests.recordings import busy, capture, each_busy, expected_rows

MONTHS = {"first": ("2026-09", "2026-10"), "second": ("2026-10", "2026-11")}
HOUR = 3600
MIDNIGHT = 6400
"""Seconds after T0: 2023-11-15 in UTC, a Wednesday."""


def rows_of(cli, *arguments):
    outcome = cli("report", *arguments, "--format", "json")
    assert outcome.status == 0, outcome.err
    document = json.loads(outcome.out)
    assert document["format_version"] == 1
    return document["rows"]


def archived(name, *tables):
    return [path for table in tables for path in busy(name).glob(f"archive/lab_{table}_table*")]


def epoch(month):
    return int(datetime.fromisoformat(f"{month}-01").replace(tzinfo=timezone.utc).timestamp())


def counted_only_by_sreport(name, start, end):
    """A row that never ends is not archived, and a new size counts from the hour of the resize."""
    extra = Counter()
    for job in expected_rows(name, "archived/job_table.tsv", busy):
        submit, eligible, began, ended = (
            int(job[f"time_{key}"]) for key in ("submit", "eligible", "start", "end")
        )
        if began and (not ended or began < submit):
            assert job["id_user"] == "1001"
            since = max(start, began, eligible // HOUR * HOUR)
            seconds = max(0, min(end, submit if ended else end) - since)
            extra.update({k: n * seconds for k, n in tres_counts(job["tres_alloc"]).items()})
    return extra


@each_busy()
def test_each_users_seconds_are_sreports(cli, name, tmp_path):
    (tmp_path / "passwd").write_text("user1:x:1001:1001:::\nuser2:x:1002:1002:::\n")
    names = ("--names", tmp_path / "passwd", "--names", busy(name) / "expected/sacctmgr-tres.psv")
    inputs = (*archived(name, "job", "suspend"), *names)
    by_month = rows_of(cli, *inputs, "--by", "month,user")
    for which, (month, following) in MONTHS.items():
        path = busy(name) / f"expected/archived/sreport-AccountUtilizationByUser-{which}.psv"
        real = list(csv.DictReader(path.read_text().splitlines()[4:], delimiter="|"))
        found = {r["user"]: r["allocated_seconds"] for r in by_month if r["month"] == month}
        ranged = rows_of(cli, *inputs, "--by=user", f"-S{month}-01", f"-E{following}-01")
        assert {row["user"]: row["allocated_seconds"] for row in ranged} == found
        extra = counted_only_by_sreport(name, epoch(month), epoch(following))
        assert {row["Login"] for row in real} == {"", *found}
        for row in real:
            if user := row["Login"]:
                excess = extra[row["TRES Name"]] * (user == "user1")
                assert found[user][row["TRES Name"]] + excess == int(row["Used"]), row


@pytest.mark.parametrize("tables", [("job",), ("job", "suspend")])
def test_every_grouping_has_the_same_sums(cli, tables):
    inputs = archived("26.05", *tables)
    (whole,) = rows_of(cli, *inputs)
    for by in ("day", "week,state", "cluster,account,partition,qos,wckey"):
        rows = rows_of(cli, *inputs, "--by", by)
        total = sum((Counter(row["allocated_seconds"]) for row in rows), Counter())
        assert total == whole["allocated_seconds"]
        energy = sum(row["energy_joules"] or 0 for row in rows)
        assert energy == pytest.approx(whole["energy_joules"], abs=len(rows))


@pytest.mark.parametrize("name", ["22.05", "26.05"])
def test_an_exported_folder_gives_the_same_report(cli, name, tmp_path):
    pytest.importorskip("pyarrow")
    by = ("--by", "day,cluster,account,user,partition,qos,wckey,state")
    for number, inputs in enumerate(
        (archived(name, "job", "step", "suspend"), [busy(name) / "state" / "dbd.messages"])
    ):
        assert cli("export", *inputs, "-o", tmp_path / str(number), "--jobs", 1).status == 0
        direct, exported = cli("report", *inputs, *by), cli("report", tmp_path / str(number), *by)
        assert (exported.out, exported.err) == (direct.out, direct.err)


def test_efficiency_is_seffs(cli):
    """From slurmdbd's own tables, by seff's formulas."""
    cpu, peaks = Counter(), Counter()
    for step in expected_rows("26.05", "step_table.tsv"):
        index = step["job_db_inx"]
        for kind in ("user", "sys"):
            cpu[index] += int(step[f"{kind}_sec"]) + int(step[f"{kind}_usec"]) / 1e6
        if (peak := tres_counts(step["tres_usage_in_tot"]).get("mem")) is not None:
            peaks[index] = max(peaks[index], peak)
    sums = Counter()
    for job in expected_rows("26.05", "job_table.tsv"):
        index, counts = job["job_db_inx"], tres_counts(job["tres_alloc"])
        seconds = int(job["time_end"]) - int(job["time_start"])
        if index in cpu and seconds:
            active = seconds - int(job["time_suspended"])
            sums.update(cpu_used=cpu[index], cpu=counts["cpu"] * active)
        if index in peaks:
            sums.update(memory_used=peaks[index] * seconds, memory=(counts["mem"] << 20) * seconds)
    (row,) = rows_of(cli, capture("26.05") / "archive")
    for kind in ("cpu", "memory"):
        assert row[f"{kind}_efficiency"] == pytest.approx(sums[f"{kind}_used"] / sums[kind], 1e-5)


def test_without_steps_efficiency_is_empty_and_a_note_says_why(cli):
    (row,) = rows_of(cli, *archived("26.05", "job"))
    assert row["cpu_efficiency"] is row["memory_efficiency"] is None
    assert "steps with their usage" in cli("report", *archived("26.05", "job")).err


@pytest.fixture
def overnight(tmp_path):
    """Waits 10 minutes, then runs from an hour before midnight to three hours after."""
    story = Story(tmp_path / "queue")
    start, allocation = MIDNIGHT - HOUR, "1=2,2=1024,3=4000,4=1,5=3"
    story.start(start=start, eligible_time=start - 600, tres_alloc_str=allocation, account="a\nb")
    story.suspend(MIDNIGHT - 100)
    story.suspend(MIDNIGHT + 200, state=1)
    story.end(MIDNIGHT + 3 * HOUR, start=start, tres_alloc_str=allocation)
    return story.path


def test_a_job_is_cut_at_midnight_and_a_suspension_frees_only_cpus(cli, overnight):
    before, after = rows_of(cli, overnight, "--by", "day")
    assert before == {
        "day": "2023-11-14",
        "jobs": 1,
        "allocated_seconds": {"cpu": 7000, "billing": 10800, "node": 3600, "mem": 1024 * 3600},
        "energy_joules": 1000,
        "cpu_efficiency": None,
        "memory_efficiency": None,
        "wait_median_seconds": 600,
        "wait_p95_seconds": 600,
    }
    assert (after["day"], after["allocated_seconds"]["cpu"]) == ("2023-11-15", 21200)
    assert (after["energy_joules"], after["wait_median_seconds"]) == (3000, None)
    assert [row["week"] for row in rows_of(cli, overnight, "--by", "week")] == ["2023-W46"]


@pytest.mark.parametrize(
    ("zone", "hours"),
    [
        ("UTC0", {"2023-11-14": 1, "2023-11-15": 3}),
        ("WEST2", {"2023-11-14": 3, "2023-11-15": 1}),
        ("JST-9", {"2023-11-15": 4}),
        ("STD0DST,J319/0,J360", {"2023-11-14": 1, "2023-11-15": 3}),  # Midnight is skipped.
        ("STD1DST,J10,J319/0", {"2023-11-14": 2, "2023-11-15": 2}),  # 23:00 comes twice.
    ],
)
def test_days_are_those_of_tz(cli, overnight, monkeypatch, zone, hours):
    monkeypatch.setenv("TZ", zone)
    time.tzset()
    rows = rows_of(cli, overnight, "--by", "day")
    assert {row["day"]: row["allocated_seconds"]["node"] / HOUR for row in rows} == hours


def test_waiting_leaves_out_a_job_that_never_ran(cli, tmp_path):
    story = Story(tmp_path / "queue")
    for number, wait in enumerate((0, 10, 20, 1020), start=1):
        job = {"job_id": number, "start": 1 + wait, "tres_alloc_str": "1=1,4=1"}
        story.start(**job)
        story.end(2000, **job)
    story.start(job_id=9, start=0, job_state=0)
    (row,) = rows_of(cli, story.path)
    assert (row["jobs"], row["wait_median_seconds"], row["wait_p95_seconds"]) == (5, 15, 870)


def test_an_unfinished_job_counts_up_to_the_last_record(cli, tmp_path):
    story = Story(tmp_path / "queue")
    story.start(tres_alloc_str="1=2")
    story.step("START", start_time=110)
    assert rows_of(cli, story.path)[0]["allocated_seconds"] == {"cpu": 200}
    assert "1 job(s) have no end" in cli("report", story.path).err
    assert rows_of(cli, story.path, "-S", f"@{T0 + 200}") == []


def test_text_and_csv(cli, overnight):
    assert [line.split() for line in cli("report", overnight, "--by=account").out.splitlines()] == [
        "ACCOUNT JOBS CPU_H BILLING_H NODE_H MEM_GIB_H ENERGY_KWH CPU_EFF MEM_EFF WAIT_MEDIAN "  # noqa: SIM905
        "WAIT_P95".split(),
        r"a\nb 1 7.83 12.00 4.00 4.00 0.001 - - 00:10:00 00:10:00".split(),  # noqa: SIM905
    ]
    text = cli("report", overnight, "--by=account", "--format=csv").out
    (row,) = csv.DictReader(text.splitlines())
    assert (row["allocated_seconds.cpu"], row["cpu_efficiency"]) == ("28200", "")


@pytest.mark.parametrize(
    ("flags", "labels"),
    [
        ("--by day,account", ["2023-11-15", "allocated CPU hours", r"a\nb"]),
        ("--by account", ["allocated billing hours", r"a\nb"]),
        ("--by month -S 2030-01-01", ["allocated CPU hours"]),
    ],
)
def test_plot(cli, overnight, tmp_path, flags, labels):
    pytest.importorskip("matplotlib")
    assert cli("report", overnight, *flags.split(), "--plot", tmp_path / "p.svg").status == 0
    picture = (tmp_path / "p.svg").read_text()
    assert all(f">{label}<" in picture for label in labels)


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("--by decade", "is not one of year"),
        ("--by month,day", "only one of"),
        ("-S 2026-02-01 -E 2026-01-01", "earlier than"),
        ("--plot usage.gif", "ends in"),
    ],
)
def test_wrong_usage(cli, overnight, flags, complaint):
    outcome = cli("report", overnight, *flags.split())
    assert (outcome.status, outcome.out) == (2, "")
    assert complaint in outcome.err
