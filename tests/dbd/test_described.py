"""From `add_job` to what a client gets."""

import subprocess
import time

import pytest

from slurmpack import messages
from slurmpack.dbd import associations
from slurmpack.testing import FakeDbd
from tests.dbd.test_answers import SERVED, client_of
from tests.recordings import CASES


@pytest.fixture
def fake():
    with FakeDbd(auth="none", cluster="lab") as running:
        running.add_job(7, name="solve", steps=[{"name": "batch", "cpu_seconds": 12.5}])
        yield running


def jobs_of(fake, **asked):
    with client_of(fake) as client:
        return client.jobs(duplicates=True, **asked)


@pytest.mark.parametrize("release", SERVED)
def test_a_described_job_reaches_a_client(fake, release):
    words = {"user": "carol", "account": "physics", "qos": "short", "gpus": 2, "exit_code": 3}
    steps = [{"max_rss": 1 << 30}, {"name": "post", "exit_code": 3}]
    assert fake.add_job(start=1000, elapsed=90, wait=5, steps=steps, **words) == 8
    with client_of(fake, release) as client:
        (job,) = client.jobs(900, 2000)
        assert (job.user, job.account, job.state, job.exitcode) == ("carol", "physics", 5, 3 << 8)
        assert (job.submit, job.start, job.end, job.elapsed) == (995, 1000, 1090, 90)
        assert [(str(s.step_id), s.stepname, s.state) for s in job.steps] == [
            ("8.0", "job", 3),
            ("8.1", "post", 5),
        ]
        assert "2=1073741824" in job.steps[0].stats.tres_usage_in_max
        assert job.tres_alloc_str.endswith(f",{client.tres()[-1].id}=2")
        assert [qos.name for qos in client.qos() if qos.id == job.qosid] == ["short"]
        (batch,) = client.jobs(job_ids=["7.batch"])[0].steps
        assert (batch.user_cpu_sec, batch.user_cpu_usec) == (12, 500_000)
        assert client.jobs(states=["RUNNING"], since=5000, until=6000) == []
    assert type(fake.requests[1]) is messages.DbdGetJobsCond
    assert (fake.requests[1].cond.usage_start, fake.errors) == (900, [])


def test_a_suspended_job_is_not_running(fake):
    now = int(time.time())
    running, suspended = (fake.add_job(state=s, start=now - 100) for s in ("RUNNING", "SUSPENDED"))
    with client_of(fake) as client:
        assert [job.jobid for job in client.jobs(now + 5, now + 6, states="R")] == [running]
        (job,) = client.jobs(now + 5, now + 6, states="S")
        assert (job.jobid, job.elapsed) == (suspended, 60)


@pytest.mark.parametrize(
    "words",
    [
        {"job_id": 1 << 33},
        {"job_id": "0_1"},
        {"nodes": 0},
        {"signal": 128},
        {"exit_code": -9},
        {"elapsed": -5},
        {"steps": [{"exit_code": 256}]},
    ],
)
def test_a_number_that_would_wrap_around_describes_no_job(fake, words):
    with pytest.raises(ValueError, match=r"is from \d+ to"):
        fake.add_job(**words)
    with client_of(fake) as client:
        assert len(client.jobs()) == 1


@pytest.mark.parametrize(("seconds", "is_asked_between"), [(0, True), (1, False), (-3600, False)])
def test_describing_a_job_again_replaces_it_whatever_the_clock_says(
    fake, monkeypatch, seconds, is_asked_between
):
    now = time.time() - 5000
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: now)
        fake.add_job(8, state="RUNNING", steps=[{"name": "batch"}])
        assert not is_asked_between or [job.state for job in jobs_of(fake, job_ids=8)] == [1]
        now += seconds
        fake.add_job(8, state="COMPLETED", elapsed=10)
    found = [(job.jobid, job.state, job.elapsed, len(job.steps)) for job in jobs_of(fake)]
    assert sorted(found) == [(7, 3, 60, 1), (8, 3, 10, 0)]


def test_another_start_makes_a_further_run(fake):
    for start, state in ((1000, "RUNNING"), (1000, "REQUEUED"), (2000, "RUNNING")):
        fake.add_job(8, start=start, state=state)
    assert [(job.start, job.end) for job in jobs_of(fake, job_ids=8)] == [(1000, 1060), (2000, 0)]


def test_tasks_of_an_array_take_no_other_jobs_id(fake):
    first = fake.add_job("9_1", state="RUNNING")
    fake.add_job("9_2", exit_code=1)
    assert (fake.add_job(first), fake.add_job("9_1"), fake.add_job()) == (first, first, 10)
    found = [(job.array_job_id, job.array_task_id, job.state) for job in jobs_of(fake, job_ids=9)]
    assert found == [(9, 1, 3), (9, 2, 5)]
    assert len(jobs_of(fake)) == 4
    assert fake.add_job("20+1") == jobs_of(fake, job_ids="20+1")[0].jobid == 21
    with pytest.raises(ValueError, match="not one job's id"):
        fake.add_job("9.batch")


def test_a_count_of_nodes_and_a_signal(fake):
    fake.add_job(8, nodes=2, signal=15, steps=[{"signal": 9}])
    (job,) = jobs_of(fake, job_ids=8)
    assert (job.alloc_nodes, job.nodes, job.state, job.exitcode) == (2, "node[1-2]", 5, 15)
    assert {"1=2", "4=2"} < set(job.tres_alloc_str.split(","))
    assert [(step.state, step.exitcode) for step in job.steps] == [(4, 9)]
    with pytest.raises(ValueError, match="not both"):
        fake.add_job(exit_code=1, signal=9)


def test_new_users_do_not_rebuild_the_tree_of_accounts(fake, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(associations.Tree, "_link")
        for number in range(20):
            fake.add_job(user=f"user-{number % 10}", account=f"account-{number % 2}")
    assert len({(job.user, job.uid, job.associd) for job in jobs_of(fake)}) == 11


@pytest.mark.fake_slurmdbd(CASES / "one-job.queue", cluster="lab", auth="none")
def test_the_stand_in_for_sacct_follows_the_jobs(fake_sacct):
    def printed():
        fields = "JobID,User,Account,QOS,Cluster,State,TotalCPU,AllocTRES"
        command = ["sacct", "-nP", "-j", "99", "-o", fields]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    assert printed() == ""
    steps = [{"name": "batch", "cpu_seconds": 12.5}]
    fake_sacct.add_job(99, user="carol", account="physics", qos="short", gpus=1, steps=steps)
    resources = "billing=1,cpu=1,gres/gpu=1,mem=1G,node=1"
    assert printed().splitlines() == [
        f"99|carol|physics|short|lab|COMPLETED|00:12.500|{resources}",
        f"99.batch||physics||lab|COMPLETED|00:12.500|{resources}",
    ]
    fake_sacct.add_job(99, user="carol", signal=9, cpus=2, memory_mib=1)
    resources = "billing=2,cpu=2,mem=1M,node=1"
    assert printed() == f"99|carol|root|normal|lab|FAILED|00:00:00|{resources}\n"
