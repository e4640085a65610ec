"""What the server gives sreport, beside what the real slurmdbd and `report` give."""

import json
import sys
from collections import Counter

import pytest

from slurmpack import messages
from slurmpack.dbd import DbdRefusedError, FakeDbd
from slurmpack.messages.tres import ENERGY
from slurmpack.messages.tres_texts import count_in
from slurmpack.testing import build
from tests.dbd.test_answers import archived_jobs, archives_of, ask, client_of, reported, served
from tests.recordings import busy, each_busy, expected_rows

ALWAYS = {"usage_start": 1, "usage_end": 1 << 31}
HOUR, START = 3600, 1_767_398_400


def seconds_by_tres(record):
    seconds = Counter()
    for used in record.accounting_list or ():
        seconds[used.tres_rec.full_name] += used.alloc_secs
    return seconds


def shares(fake, period):
    with client_of(fake, "22.05") as dbd:
        found = ask(dbd, messages.DbdGetAssocs, messages.AssocCond, with_usage=1, **period)
    return {(each.acct, each.user or ""): seconds_by_tres(each) for each in found}


def utilization(fake, period):
    """By TRES: allocated, down, planned down, idle and planned."""
    with client_of(fake) as dbd:
        (cluster,) = ask(dbd, messages.DbdGetClusters, messages.ClusterCond, with_usage=1, **period)
    return {
        u.tres_rec.full_name: [u.alloc_secs, u.down_secs, u.pdown_secs, u.idle_secs, u.plan_secs]
        for u in cluster.accounting_list
    }


def event(first, last, tres, node="", state=0):
    times = {"time_start": first, "time_end": last}
    return build("event_table", "26.05", node_name=node, state=state, tres=tres, **times)


@each_busy()
def test_archived_sums_are_what_sreport_printed(name):
    for month in ("first", "second"):
        period, lines = reported(name, "AccountUtilizationByUser", month)
        seconds = shares(archives_of(name), period)
        assert len(lines) >= 4
        assert [seconds[n[1], n[2]][n[4]] for n in lines] == [int(n[5]) for n in lines]
        used = utilization(archives_of(name), period)
        for _, tres, allocated, down, _, idle, planned, _ in reported(name, "Utilization", month)[
            1
        ]:
            assert used[tres] == [int(allocated), int(down), 0, int(idle), int(planned)]


@each_busy()
def test_sums_from_jobs_and_events_are_what_sreport_printed(name):
    """busy/README.md says why jobs cannot give all of the lines of user1, or of an account."""
    with served(name, "archive/*_[jsr][oue]*") as fake:
        for row in expected_rows(name, "archived/event_table.tsv", busy):
            times = int(row["time_start"]), int(row["time_end"])
            fake.add(event(*times, row["tres"], row["node_name"], int(row["state"])))
        for month in ("first", "second"):
            period, lines = reported(name, "AccountUtilizationByUser", month)
            seconds, used = shares(fake, period), utilization(fake, period)
            lines = [n for n in lines if n[2] == "user2" or (n[2] and n[4] == "gres/gpu")]
            assert len(lines) >= 4
            assert [seconds[n[1], n[2]][n[4]] for n in lines] == [int(n[5]) for n in lines]
            for _, tres, allocated, down, _, idle, planned, whole in reported(
                name, "Utilization", month
            )[1]:
                assert (used[tres][1], sum(used[tres])) == (int(down), int(whole))
                if tres == "gres/gpu" or (name, month) == ("22.05", "first"):
                    assert used[tres] == [int(allocated), int(down), 0, int(idle), int(planned)]


@each_busy()
def test_a_state_folder_is_served_as_sacct_and_report_show_it(name, cli):
    state = busy(name) / "state"
    rows = json.loads(cli("report", state, "--by=user", "--format=json").out)["rows"]
    lines = cli("sacct", state, "-DnP", "-S1970-01-02", "-oJobIDRaw,ElapsedRaw").out.split()
    with FakeDbd(state, auth="none") as fake, client_of(fake) as dbd:
        seconds, jobs = shares(fake, ALWAYS), dbd.jobs(duplicates=True)
    ours = {user: each["cpu"] for (_, user), each in seconds.items() if user and each}
    assert ours == {
        r["user"]: r["allocated_seconds"]["cpu"] for r in rows if r["allocated_seconds"]
    }
    assert name != "22.05" or ours["user1"] == 218
    served_lines = [f"{j.jobid}|{j.elapsed}" for j in jobs]
    served_lines += (f"{step.step_id}|{step.elapsed}" for j in jobs for step in j.steps)
    # The protocol can't say that a time is unknown.
    assert sorted(served_lines) == sorted(n + "0" * n.endswith("|") for n in lines)


def reservation(flags):
    times = {"time_start": START, "time_end": START + HOUR}
    return build(
        "resv_table", "26.05", id_resv=1, flags=flags, nodelist="n[1-2]", tres="1=16", **times
    )


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([], [2, 0, 0, 126, 0]),
        ([event(START, START + HOUR, "1=64", state=1)], [2, 62, 0, 64, 0]),
        ([event(START, START + HOUR, "1=8", "n1", state=1)], [2, 8, 0, 118, 0]),
        ([event(START, 0, "1=8", "n1", state=6)], [2, 0, 16, 110, 0]),
        ([event(START, 0, "1=8", "n1", state=2 | 1 << 12)], [2, 0, 16, 110, 0]),
        ([event(START, 0, "1=64", "n1", state=1)], [2, 126, 0, 0, 0]),
        ([reservation(1), event(START, 0, "1=8", "n1", state=1 | 1 << 15)], [2, 0, 16, 110, 0]),
        ([reservation(1), event(START, 0, "1=8", "n1", state=1)], [2, 8, 16, 102, 0]),
        ([reservation(0), event(START, 0, "1=8", "n1", state=1)], [10, 16, 0, 102, 0]),
        ([reservation(1 | 1 << 6)], [2, 0, 0, 126, 0]),
    ],
    ids=str.split(
        "plain disconnected down future powered-down overbooked maintenance down-in-maintenance "
        "down-in-reservation ignoring-jobs"
    ),
)
def test_a_clusters_hours_are_shared_out_as_in_the_rollup(two_cpu_hours, rows, expected):
    two_cpu_hours.forget_added()
    two_cpu_hours.add_job(start=START, elapsed=HOUR, cpus=2)
    two_cpu_hours.add(event(START - 100, 0, "1=64,4=8"), *rows)
    used = utilization(two_cpu_hours, {"usage_start": START, "usage_end": START + 2 * HOUR})
    assert used == {"cpu": [hours * HOUR for hours in expected]}


@pytest.fixture(scope="module")
def two_cpu_hours():
    with FakeDbd(auth="none") as fake:
        yield fake


ASKING = """
import os, sys
from slurmpack import messages
from slurmpack.dbd import DbdClient
from tests.dbd.test_answers import ask

port = int(open(os.environ["SLURM_CONF"]).read().rpartition("=")[2])
period = {"with_usage": 1, "usage_start": 1788220800, "usage_end": 1790812800}
with DbdClient("127.0.0.1", port, release="22.05", auth="none") as dbd:
    (lab,) = ask(dbd, messages.DbdGetClusters, messages.ClusterCond, **period)
    assert [(used.tres_rec.id, used.alloc_secs) for used in lab.accounting_list] == [(0, 0)]
    if sys.argv[1] == "shares":
        assert ask(dbd, messages.DbdGetAssocs, messages.AssocCond, **period)[0].accounting_list
"""


@pytest.mark.parametrize(("wanted", "status"), [("utilization", 2), ("shares", 0)])
def test_no_utilization_is_served_without_the_clusters_size(cli, wanted, status):
    jobs = (busy("22.05") / "archive").glob("*_[je][ov]*")
    outcome = cli("dbd", "serve", *jobs, "--auth=none", "--", sys.executable, "-c", ASKING, wanted)
    assert outcome.status == status
    assert "the input lacks its size" in outcome.err


def test_a_copy_of_the_sums_changes_nothing():
    period, _ = reported("26.05", "AccountUtilizationByUser", "first")
    period["usage_end"] += 30 * HOUR
    with served("26.05", "archive", "archive/*usage*") as fake:
        assert shares(fake, period) == shares(archives_of("26.05"), period)


def test_a_jobs_energy_counts_once():
    joules = sum(count_in(row["tres_alloc"], ENERGY) or 0 for row in archived_jobs("26.05"))
    with served("26.05", "archive/*_job_table_*") as fake:
        assert shares(fake, ALWAYS)["root", ""]["energy"] == joules > 0


def test_a_described_job_that_runs_goes_on_with_the_clock():
    with FakeDbd(auth="none") as fake:
        fake.add_job(state="RUNNING", elapsed=600, cpus=2)
        assert 1200 <= shares(fake, ALWAYS)["root", ""]["cpu"] < 1800


def test_usage_in_an_absurd_range_is_refused():
    with pytest.raises(DbdRefusedError, match="range of time"):
        utilization(archives_of("26.05"), {"usage_end": 1 << 60})
