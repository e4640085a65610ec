import errno
import json
import socket
import subprocess
import sys

import pytest

from slurmpack.stepd import FakeStepd, StepdClient
from slurmpack.testing import build_usage


def test_stat_prints_the_usage(cli, path):
    with FakeStepd(path, "17.11", usage=build_usage("17.11")):
        status, text, _ = cli("stepd", "stat", path)
        line = json.loads(cli("stepd", "stat", path, "--format", "jsonl").out)
        assert "jobacct.max_rss = 65536" in cli("stepd", "stat", path, "-v").out
    assert status == 0
    assert text.endswith("RESPONSE_STEP_STAT step=12.5 tasks=1 cpu=1.750s maxrss=64.0MiB\n")
    assert (line["release"], line["body"]["jobacct"]["user_cpu_usec"]) == ("17.11", 500_000)


def test_stat_of_a_folder_goes_past_a_dead_socket(cli, spool, path):
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(spool / "n1_3.0"))
    with FakeStepd(path):
        status, out, err = cli("stepd", "stat", spool)
    assert (status, out.count("step=12.5")) == (1, 1)
    assert "n1_3.0: can't connect: Connection refused" in err
    assert cli("stepd", "stat", path).status == 2


def test_complete_sends_usage_in_the_slurmstepds_own_tres_order(cli, path):
    order = [1, 2, 3, 4, 5, 6, 7, 8, 1002, 1001]
    flags = "--range-first 2 --range-last 3 --step-rc 768 --user-cpu 12.5 --max-rss 4096"
    with FakeStepd(path, "22.05", usage=build_usage("22.05", tres_ids=order)) as fake:
        assert cli("stepd", "complete", path, *flags.split()) == (0, "accepted: ranks 2-3\n", "")
    (sent,) = fake.completions
    assert (sent.range_first, sent.range_last, sent.step_rc) == (2, 3, 768)
    usage = sent.jobacct
    assert (usage.tres_ids, usage.cpu_seconds, usage.peak_memory_bytes) == (order, 12.5, 4096)


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--range-first 2",
        "--range-first 4 --range-last 3",
        "--range-first 3 --send-to-stepmgr",
        "--range-first 3 --user-cpu nan",
        "--range-first 3 --step-rc 99999999999",
    ],
)
def test_complete_sends_nothing_doubtful(cli, path, flags):
    with FakeStepd(path, rank=2) as fake:
        assert cli("stepd", "complete", path, *flags.split()).status == 2
    assert fake.completions == []


def test_complete_warns_needs_a_socket_and_reports_a_refusal(cli, spool, path):
    assert "changes a live job's accounting" in cli("stepd", "complete", "--help").out
    with FakeStepd(path) as fake:
        assert cli("stepd", "complete", "--range-first", 1).status == 2
        assert "name the one socket" in cli("stepd", "complete", spool, "--range-first", 1).err
        fake.inject(errno=errno.EPERM)
        status, _, err = cli("stepd", "complete", path, "--range-first", 1)
    assert status == 1
    assert "rc -1, errno 1 (EPERM" in err


def test_serve_prints_requests_and_cleans_up(path):
    command = [sys.executable, "-m", "slurmpack", "stepd", "serve", path, "--release", "18.08"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, "--format", "jsonl"], **pipes) as server:
        try:
            assert "listening" in server.stderr.readline()
            with StepdClient(path, "18.08") as stepd:
                stepd.complete(1, 4, 9)
        finally:
            server.terminate()
        greeting, completion = map(json.loads, server.stdout)
    assert greeting["body"]["credential"] == {"$hidden": True}
    assert (completion["body"]["range_last"], completion["step_id"]["job_id"]) == (4, 12)
    assert (server.returncode, path.exists()) == (0, False)


def test_serve_takes_usage_owner_and_processes(path):
    flags = ["--uid", "1234", "--pids", "41,42", "--user-cpu", "12.5", "--max-rss", "4096"]
    command = [sys.executable, "-m", "slurmpack", "stepd", "serve", path, *flags]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as server:
        try:
            assert b"listening" in server.stderr.readline()
            with StepdClient(path) as stepd:
                usage, owner, pids = stepd.stat().jobacct, stepd.uid(), stepd.pids()
        finally:
            server.terminate()
    assert (usage.cpu_seconds, usage.peak_memory_bytes, owner, pids) == (12.5, 4096, 1234, [41, 42])
