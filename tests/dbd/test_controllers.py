"""A real cluster's slurmctld is refused, and a test cluster's loses nothing."""

import os
import shutil
import socket
import subprocess
import sys

import pytest

import slurmpack
from slurmpack import OutputError, messages
from slurmpack.dbd import DbdError, DbdRefusedError
from slurmpack.dbd.records import filled
from slurmpack.messages.rpc.codes import news_in
from slurmpack.messages.switches import JobQuery
from slurmpack.messages.tres import BUILT_IN_NAMES, TresRec
from slurmpack.protocol import batches, dbd
from slurmpack.protocol import queue as queue_file
from slurmpack.testing import FakeDbd, build
from tests.dbd.test_answers import client_of
from tests.recordings import busy


def controller_of(fake, release, cluster="lab"):
    return client_of(fake, release, cluster=cluster, is_controller=True)


def kept_messages(path):
    return [record.raw for record in slurmpack.read(path) if record.type != "DBD_ID_RC"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


def comment_of_a_burst_buffer(release):
    cond = filled(messages.JobCond, release, {"flags": JobQuery.NO_WAIT})
    return messages.DbdModifyJob(cond=cond, rec=filled(messages.JobRec, release, {}))


def question_after_an_outage(release):
    wanted = {"type_list": [*BUILT_IN_NAMES.values(), "gres/gpu"]}
    return messages.DbdGetTres(cond=filled(messages.TresCond, release, wanted))


@pytest.mark.parametrize("release", ["22.05", "26.05"])
@pytest.mark.parametrize(
    "first",
    [
        lambda release: build("DBD_REGISTER_CTLD", release),
        lambda release: build("DBD_JOB_COMPLETE", release),
        lambda release: batches.batch_of([build("DBD_JOB_START", release)], release),
        comment_of_a_burst_buffer,
        question_after_an_outage,
    ],
    ids=["registration", "message", "batch", "comment", "lists"],
)
def test_a_controller_delivers_nothing_and_reads_no_list(first, release):
    with FakeDbd(auth="none", port=free_port()) as fake, controller_of(fake, release) as controller:
        for request in (lambda: controller.request(first(controller.release)), controller.qos):
            with pytest.raises(DbdRefusedError, match="ESLURM_DB_CONNECTION"):
                request()
        with client_of(fake, cluster="lab") as sacct:
            assert len(sacct.tres()) == len(BUILT_IN_NAMES)
            taken = [type(body).__name__ for body in fake.requests]
    assert taken == ["RequestPersistInit", "RequestPersistInit", "DbdGetTres"]
    (error,) = fake.errors
    assert "slurmctld of cluster lab" in str(error)
    assert "--test-cluster" in str(error)


GREETING = """
import socket, sys
from pathlib import Path

Path("/proc/self/comm").write_text("slurmctld")
with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as server:
    server.sendall(sys.stdin.buffer.read())
    sys.stdout.buffer.write(server.makefile("rb").read())
"""


def test_a_process_named_slurmctld_is_refused_at_its_handshake():
    release = slurmpack.RELEASES[-1]
    with FakeDbd(auth="none", port=free_port()) as fake:
        command, connection = [sys.executable, "-c", GREETING, str(fake.port)], dbd.Connection()
        greeting = connection.greet(release, "lab")
        connection.feed(subprocess.check_output(command, input=greeting, timeout=20))
    answer = connection.next_message().decode()
    assert "--test-cluster" in answer.comment
    assert (answer.rc, answer.ret_info) == (7000, release.protocol_version)


ASKING = """
import os, sys
from slurmpack.dbd import DbdClient
from slurmpack.testing import build

port = int(open(os.environ["SLURM_CONF"]).read().rpartition("=")[2])
with DbdClient("127.0.0.1", port, auth="none", cluster="lab", is_controller=True) as dbd:
    dbd.request(build("DBD_JOB_START", dbd.release))
"""


@pytest.mark.parametrize("flags", [[], ["--test-cluster"]])
def test_the_command_accepts_a_controller_only_when_told(cli, tmp_path, flags):
    command = ["--", sys.executable, "-c", ASKING]
    status, _, err = cli("dbd", "serve", "--auth=none", "--queue", tmp_path / "q", *flags, *command)
    assert (status == 0) == (tmp_path / "q").exists() == bool(flags)
    assert ("refused the slurmctld" in err) == (not flags)


def test_a_registration_gets_an_id_that_the_controller_can_keep():
    def granted(release, inputs=(), **saved):
        with FakeDbd(inputs, auth="none") as fake, controller_of(fake, release) as controller:
            code = controller.request(build("DBD_REGISTER_CTLD", release, **saved)).rc
            return news_in(code, controller.release)

    assert granted("24.05") is None
    kind, id_ = granted("24.11")
    assert kind == "cluster_id"
    assert 2 <= id_ < 4096
    assert granted("26.05", cluster_id=0) == (kind, id_)
    assert granted("26.05", cluster_id=93) == (kind, 93)
    assert granted("24.11", busy("24.11") / "state" / "clustername") == (kind, 1782)


def test_a_burst_buffers_comment_is_kept_and_an_administrators_is_refused(tmp_path):
    kept = tmp_path / "kept"
    with FakeDbd(auth="none", queue=kept) as fake, controller_of(fake, "22.05") as controller:
        comment = comment_of_a_burst_buffer(controller.release)
        batch = batches.batch_of([comment, build("DBD_JOB_START", "22.05")], controller.release)
        assert len(controller.request(batch).my_list) == 2
        assert next(slurmpack.read(kept)).body == comment
        comment.cond.flags = 0
        with pytest.raises(DbdRefusedError, match="ESLURM_NOT_SUPPORTED"):
            controller.request(comment)


def test_two_clusters_with_one_job_id_are_both_there_after_a_restart(tmp_path):
    kept, times = tmp_path / "kept", {"submit_time": 5, "eligible_time": 5}
    with FakeDbd(auth="none", queue=kept) as fake:
        for cluster, release in (("lab", "22.05"), ("twin", "26.05"), ("third", "26.05")):
            with controller_of(fake, release, cluster) as controller:
                controller.request(build("DBD_JOB_START", release, job_id=7, name=cluster, **times))
    with FakeDbd(kept, auth="none") as fake, client_of(fake) as client:
        found = sorted((job.cluster, job.jobid, job.jobname) for job in client.jobs())
    assert found == [("lab", 7, "lab"), ("third", 7, "third"), ("twin", 7, "twin")]


def test_the_kept_file_never_becomes_a_queue(cli, tmp_path):
    kept, made = tmp_path / "kept", tmp_path / "made"
    with FakeDbd(auth="none", queue=kept) as fake, controller_of(fake, "26.05") as controller:
        controller.request(messages.DbdAddTres(my_list=[], return_code=0))
        controller.request(build("DBD_JOB_COMPLETE", "26.05"))
    assert queue_file.payload_at(kept.read_bytes(), 0, sys.byteorder) is None
    for command in ("check", "stats"):
        assert "deliver" not in cli(command, kept).out
    for command in (["encode"], ["extract"], ["spool", "repair"], ["spool", "merge", kept]):
        assert cli(*command, kept, "-o", made).status == 2
        assert not made.exists()


def test_a_queue_and_its_tres_from_version_0_1_open_whole(tmp_path):
    old = tmp_path / "jobs.queue"
    shutil.copyfile(busy("26.05") / "state" / "dbd.messages", old)
    (tmp_path / "jobs.queue.tres").write_text("ID|Type|Name\n1|cpu|\n1001|gres|gpu\n")
    job_ids = {record.body.job_id for record in slurmpack.read(old, types=["DBD_JOB_START"])}
    with FakeDbd(old, auth="none", cluster="lab") as fake, client_of(fake) as client:
        assert {job.jobid for job in client.jobs(job_ids=job_ids, duplicates=True)} >= job_ids
        assert [each.full_name for each in client.tres() if each.id == 1001] == ["gres/gpu"]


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


def test_each_run_of_a_job_gets_its_own_index():
    with FakeDbd(auth="none") as fake, controller_of(fake, "22.05") as controller:
        fake.add_job()
        starts = [build("DBD_JOB_START", "22.05", db_index=0, submit_time=t) for t in (5, 5, 9)]
        assert [controller.request(start).db_index for start in starts] == [2, 2, 3]
