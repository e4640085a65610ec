"""Who may talk to a FakeDbd, what spoils a connection, and what a controller gets."""

import os
import socket
import subprocess
import sys
import time

import pytest

import slurmpack
from slurmpack import OutputError, messages
from slurmpack.dbd import DbdError, DbdRefusedError, DbdTimeoutError, access, server
from slurmpack.dbd.records import filled
from slurmpack.messages.tres import TresRec
from slurmpack.protocol import batches, dbd
from slurmpack.testing import FakeDbd, build
from tests.dbd.test_answers import SERVED, client_of
from tests.recordings import CASES, busy


@pytest.fixture
def fake():
    with FakeDbd(auth="none", cluster="lab", timeout=0.5) as running:
        running.add_job(7, name="solve", steps=[{"name": "batch", "cpu_seconds": 12.5}])
        yield running


def controller_of(fake, release):
    return client_of(fake, release, cluster="lab", is_controller=True)


def kept_messages(path):
    return [record.raw for record in slurmpack.read(path) if record.type != "DBD_ID_RC"]


def until(condition):
    deadline = time.monotonic() + 10
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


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
    [{"job_id": 1 << 33}, {"exit_code": -9}, {"elapsed": -5}, {"steps": [{"exit_code": 256}]}],
)
def test_a_number_that_would_wrap_around_describes_no_job(fake, words):
    with pytest.raises(ValueError, match=r"is from \d+ to"):
        fake.add_job(**words)
    with client_of(fake) as client:
        assert len(client.jobs()) == 1


def test_a_change_is_refused_with_a_comment(fake):
    with client_of(fake) as client:
        with pytest.raises(DbdRefusedError, match="does not serve DBD_ADD_USERS") as refusal:
            client.request(messages.DbdAddUsers(my_list=[], return_code=0))
        assert (refusal.value.rc, refusal.value.error) == (2036, "ESLURM_NOT_SUPPORTED")
        assert len(client.jobs()) == 1


@pytest.mark.parametrize(
    ("fault", "error", "text"),
    [
        ({"error": "ESLURM_ACCESS_DENIED", "comment": "no"}, DbdRefusedError, "DENIED: no"),
        ({"delay": 5}, DbdTimeoutError, "timed out after 0.3 s"),
        ({"hang": True}, DbdTimeoutError, "timed out"),
        ({"close": True}, DbdError, "closed"),
        ({"short_reply": 9}, DbdError, "closed"),
    ],
)
def test_a_scripted_fault_happens_once(fake, fault, error, text):
    fake.inject(**fault)
    with client_of(fake) as client:
        client.timeout = 0.3
        with pytest.raises(error, match=text):
            client.jobs()
    with client_of(fake) as client:
        assert len(client.jobs()) == 1


@pytest.mark.parametrize(
    ("sent", "reason"),
    [
        (b"", "stalled"),
        (dbd.greeting(SERVED[0], "lab") + b"\0\0\0\x09\x05", "stalled"),
        (b"GET / HTTP/1.0\r\n\r\n", "limit"),
        (b"\0\x10\0\0" + bytes(1 << 17), "too long"),
        (dbd.greeting(SERVED[0], "lab") + b"\xff" * 8, "limit"),
        (dbd.greeting(SERVED[0], "lab") + b"\0\0\0\3\x05\xa4!", "DBD_GET_JOBS_COND"),
        (dbd.greeting(slurmpack.RELEASES[10], "lab"), "speaks 22.05 to"),
    ],
    ids=range(7),
)
def test_a_bad_client_is_dropped_and_the_others_go_on(fake, sent, reason):
    with client_of(fake) as good, socket.create_connection(("127.0.0.1", fake.port)) as bad:
        bad.send(sent)
        until(lambda: fake.errors)
        assert reason in str(fake.errors[0])
        assert len(good.jobs()) == 1


@pytest.mark.parametrize("uid", [None, os.getuid() + 1])
def test_a_stranger_is_refused(fake, monkeypatch, uid):
    monkeypatch.setattr(server, "peer_uid", lambda _: uid)
    with pytest.raises(DbdRefusedError, match="ESLURM_ACCESS_DENIED"):
        client_of(fake).connect()
    assert fake.requests == []


def test_the_kernel_names_a_peer_only_while_it_is_there():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        with socket.create_connection(listening.getsockname()):
            accepted, _ = listening.accept()
            assert access.peer_uid(accepted) == os.getuid()
        with accepted:
            assert access.peer_uid(accepted) is None


@pytest.mark.parametrize(
    "name", ["DBD_JOB_START", "DBD_REGISTER_CTLD", "DBD_NODE_STATE", "DBD_SEND_MULT_MSG"]
)
def test_only_a_controller_sends_a_controllers_messages(fake, name):
    with client_of(fake) as client, pytest.raises(DbdError, match="is_controller=True"):
        client.request(build(name, client.release))
    assert {type(each) for each in fake.requests} <= {messages.RequestPersistInit, messages.DbdFini}


@pytest.mark.parametrize("name", ["22.05", "26.05"])
def test_a_queue_is_kept_before_it_is_acknowledged(name, tmp_path):
    queue, kept = busy(name) / "state" / "dbd.messages", tmp_path / "kept.queue"
    records = [record for record in slurmpack.read(queue) if record.type != "DBD_REGISTER_CTLD"]
    with FakeDbd(auth="none", queue=kept) as fake, controller_of(fake, name) as controller:
        controller.request(records[0].body)
        assert kept_messages(kept) == [records[0].raw]
        answers = controller.request(
            batches.batch_of([r.body for r in records[1:]], controller.release)
        )
        assert len(answers.my_list) == len(records) - 1
        assert kept_messages(kept) == [record.raw for record in records]
        delivered = controller.jobs(duplicates=True)
    with FakeDbd(queue, auth="none", cluster="lab") as fake, client_of(fake, name) as client:
        read = client.jobs(duplicates=True)
    assert [(j.jobid, j.state, len(j.steps)) for j in delivered] == [
        (j.jobid, j.state, len(j.steps)) for j in read
    ]
    with pytest.raises(OutputError, match="exists"):
        FakeDbd(auth="none", queue=kept).start()


def test_a_message_that_can_not_be_kept_is_not_taken(tmp_path, monkeypatch):
    def full(_descriptor):
        raise OSError(28, "No space left on device")

    kept = tmp_path / "kept.queue"
    with FakeDbd(auth="none", queue=kept) as fake, controller_of(fake, "24.05") as controller:
        monkeypatch.setattr(os, "fsync", full)
        with pytest.raises(DbdRefusedError, match=r"ESLURM_DB_CONNECTION: .*No space left"):
            controller.request(build("DBD_JOB_START", "24.05"))
        assert (controller.jobs(), kept.read_bytes()) == ([], b"")


def test_a_queue_that_was_deleted_takes_no_more(tmp_path):
    kept, start = tmp_path / "kept.queue", build("DBD_JOB_START", "24.05")
    with FakeDbd(auth="none", queue=kept) as fake, controller_of(fake, "24.05") as controller:
        kept.unlink()
        for _ in range(2):
            with pytest.raises(DbdRefusedError, match="ESLURM_DB_CONNECTION"):
                controller.request(start)
        assert controller.jobs() == []
    (error,) = fake.errors
    assert "kept.queue: No such file" in str(error)


def test_an_outage_keeps_the_jobs_the_queue_and_the_configuration(tmp_path):
    kept = tmp_path / "kept.queue"
    with FakeDbd(auth="none", queue=kept) as fake:
        configuration = fake.environment["SLURM_CONF"]
        for job_id in (1, 2):
            with controller_of(fake, "24.05") as controller:
                controller.request(build("DBD_JOB_START", "24.05", job_id=job_id))
                assert len(controller.jobs()) == job_id
            fake.close()
            assert os.path.exists(configuration)
            with pytest.raises(DbdError, match="refused"):
                client_of(fake).connect()
            assert fake.start().slurm_conf == configuration
    assert not os.path.exists(configuration)
    assert [record.body.job_id for record in slurmpack.read(kept, types="DBD_JOB_START")] == [1, 2]


def test_a_restarted_server_goes_on_from_its_queue(tmp_path):
    def start(submit_time):
        times = {"submit_time": submit_time, "eligible_time": submit_time}
        return build("DBD_JOB_START", "22.05", db_index=0, **times)

    kept = tmp_path / "kept.queue"
    with FakeDbd(auth="none", queue=kept) as fake, controller_of(fake, "22.05") as controller:
        assert controller.request(start(5)).db_index == 1
    with (
        FakeDbd(kept, auth="none", cluster="lab") as fake,
        controller_of(fake, "22.05") as controller,
    ):
        assert controller.request(start(9)).db_index == 2
        assert [job.submit for job in controller.jobs()] == [9]
        assert [job.submit for job in controller.jobs(duplicates=True)] == [5, 9]


def test_a_restarted_server_knows_the_tres_that_were_added(tmp_path):
    def add(controller, *names):
        added = [filled(TresRec, controller.release, {"type": "gres", "name": n}) for n in names]
        controller.request(messages.DbdAddTres(my_list=added, return_code=0))
        return {each.id: each.name for each in controller.tres() if each.id > 1000}

    kept = tmp_path / "kept.queue"
    with FakeDbd(auth="none", queue=kept) as fake, controller_of(fake, "26.05") as controller:
        assert add(controller, "gpu") == {1001: "gpu"}
    with FakeDbd(kept, auth="none") as fake, controller_of(fake, "26.05") as controller:
        assert add(controller, "fpga", "gpu") == {1001: "gpu", 1002: "fpga"}


def test_one_value_stands_for_a_list(fake):
    fake.add_job(77, account="physics", exit_code=1)
    with client_of(fake) as client:
        for asked in ({"job_ids": "77"}, {"job_ids": 77}, {"accounts": "physics"}, {"states": "F"}):
            assert [job.jobid for job in client.jobs(**asked)] == [77]
        assert len(client.jobs(job_ids="7,77", clusters="lab")) == 2
        with pytest.raises(ValueError, match="numbers"):
            client.jobs(uids=["carol"])


def test_each_run_of_a_job_gets_its_own_index(fake):
    with controller_of(fake, "22.05") as controller:
        starts = [build("DBD_JOB_START", "22.05", db_index=0, submit_time=t) for t in (5, 5, 9)]
        assert [controller.request(start).db_index for start in starts] == [2, 2, 3]


def test_the_command_runs_against_the_server_and_gives_its_status(cli):
    script = 'cat "$SLURM_CONF"; echo "$@"; exit 7'
    command = ["sh", "-c", script, "sh", "-a", "--", "--port"]
    status, out, _ = cli(
        "dbd",
        "serve",
        CASES / "one-job.queue",
        "--auth=none",
        "--names",
        CASES / "assoc.txt",
        "--",
        *command,
    )
    assert status == 7
    assert {"ClusterName=lab", "AuthType=auth/none", "-a -- --port"} < set(out.splitlines())


def test_the_command_serves_nothing_if_an_input_is_missing(cli, tmp_path):
    status, out, err = cli("dbd", "serve", tmp_path / "typo", "--", "echo", "ran")
    assert (status, out) == (2, "")
    assert "typo" in err


def test_with_no_command_it_says_how_to_ask():
    command = [sys.executable, "-m", "slurmpack", "dbd", "serve", "--auth", "none"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as serving:
        path = serving.stdout.readline().strip().removeprefix("export SLURM_CONF=")
        with open(path) as configuration:
            assert "AccountingStorageHost=127.0.0.1\n" in configuration
        serving.terminate()
    assert (serving.returncode, os.path.exists(path)) == (0, False)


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
