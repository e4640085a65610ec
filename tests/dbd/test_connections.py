"""Who may talk to a FakeDbd, what spoils a connection, and the command."""

import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

import slurmpack
from slurmpack import messages
from slurmpack.dbd import DbdClient, DbdError, DbdRefusedError, DbdTimeoutError, access, server
from slurmpack.protocol import dbd
from slurmpack.rpcs import frame_rpc, parse_rpc
from slurmpack.testing import FakeDbd, build
from tests.dbd.test_answers import SERVED, client_of
from tests.recordings import CASES


@pytest.fixture
def fake():
    with FakeDbd(auth="none", cluster="lab") as running:
        running.add_job(7, name="solve", steps=[{"name": "batch", "cpu_seconds": 12.5}])
        yield running


def until(condition):
    deadline = time.monotonic() + 10
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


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
        client.timeout = 0.3 if error is DbdTimeoutError else 30
        with pytest.raises(error, match=text):
            client.jobs()
    # A request that has timed out may not have been read yet, and the next would get its fault.
    until(lambda: messages.DbdGetJobsCond in map(type, fake.requests))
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
    with client_of(fake) as good:
        if reason == "stalled":
            fake.timeout = 0.5
        with socket.create_connection(("127.0.0.1", fake.port)) as bad:
            bad.send(sent)
            until(lambda: fake.errors)
        fake.timeout = 10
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


def test_one_value_stands_for_a_list(fake):
    fake.add_job(77, account="physics", exit_code=1)
    with client_of(fake) as client:
        for asked in ({"job_ids": "77"}, {"job_ids": 77}, {"accounts": "physics"}, {"states": "F"}):
            assert [job.jobid for job in client.jobs(**asked)] == [77]
        assert len(client.jobs(job_ids="7,77", clusters="lab")) == 2
        with pytest.raises(ValueError, match="numbers"):
            client.jobs(uids=["carol"])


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


def test_a_refusal_is_reported_once_for_each_kind(fake):
    with client_of(fake) as client:
        for name in ("DBD_ADD_USERS", "DBD_ADD_QOS", "DBD_ADD_USERS"):
            with pytest.raises(DbdRefusedError):
                client.request(build(name, client.release))
    users, qos = map(str, fake.errors)
    assert "DBD_ADD_USERS" in users
    assert "DBD_ADD_QOS" in qos


@pytest.mark.parametrize("release", ["22.05", "26.05"])
def test_a_controllers_client_is_sent_to_the_other_server(fake, release):
    with socket.create_connection(("127.0.0.1", fake.port)) as squeue:
        squeue.sendall(frame_rpc(build("REQUEST_JOB_INFO", release), release))
        reply = parse_rpc(squeue.makefile("rb").read())
    assert (reply.type, reply.body.return_code) == ("RESPONSE_SLURM_RC", 2036)
    assert "slurmpack ctld serve" in str(fake.errors[0])


SLOW_SERVER = """
import sys
from slurmpack.cli.main import main
from slurmpack.dbd import answers

def endless(*_):
    print("answering", flush=True)
    while True:
        sum(range(1000))

answers.QUESTIONS["DBD_GET_JOBS_COND"] = "DBD_GOT_JOBS", endless
sys.exit(main(["dbd", "serve", "--auth=none"]))
"""


def test_an_interrupt_does_not_wait_for_answers_that_clients_gave_up_on():
    command = [sys.executable, "-c", SLOW_SERVER]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as serving:
        try:
            path = serving.stdout.readline().strip().removeprefix("export SLURM_CONF=")
            port = int(Path(path).read_text().rpartition("=")[2])
            for client in [DbdClient("127.0.0.1", port, auth="none").connect() for _ in range(5)]:
                client.timeout = 0.05
                with pytest.raises(DbdTimeoutError):
                    client.jobs()
            assert serving.stdout.readline() == "answering\n"
            serving.send_signal(signal.SIGINT)
            assert serving.wait(timeout=20) == 0
        finally:
            serving.kill()
