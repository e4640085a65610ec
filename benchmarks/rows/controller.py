"""FakeSlurm beside a real slurmctld with slurmdbd and MariaDB, both with auth/none."""

import os
import shutil
import signal
import socket
import struct
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from benchmarks import peers
from benchmarks.harness import Figure, row
from tests.live.cluster import run_in_cluster

_NODES, _LISTINGS, _CONTROLLER_PORT, _DBD_PORT = 1000, 11, 6817, 6819
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)
"""Otherwise thousands of closed connections linger in the kernel's table."""
_SCENARIO = f"""
adjust_config() {{
  sed -i s,auth/munge,auth/none, etc/slurm.conf etc/slurmdbd.conf
  echo MaxJobCount=100000 >>etc/slurm.conf
  sed '/^NodeName/d; s/Nodes=n[^ ]*/Nodes=ALL/' etc/slurm.conf >etc/large.conf
  ports=[20001-{20000 + _NODES}]
  echo "NodeName=n[1-{_NODES}] NodeAddr=127.0.0.1 Port=$ports CPUs=64" >>etc/large.conf
}}
"""
_FAKE_START = f"""
import subprocess, time
from slurmpack.testing import FakeSlurm
imported = time.perf_counter()
with FakeSlurm(auth="none") as slurm:
    slurm.add_nodes("n[1-{_NODES}]", cpus=64)
    assert subprocess.check_output(["sinfo", "-ho%D"], env=slurm.environment) == b"{_NODES}\\n"
    print(imported, time.perf_counter())
"""


@row
def controller(bench):
    peers.require_cluster()
    jobs = bench.scaled(10_000)
    printed = run_in_cluster(f"python -m {__name__} {jobs} {bench.repeats}", scenario=_SCENARIO)
    listing, real_listing, first, start, whole, real_start = map(float, printed.split())
    measured = f"{start:.2f} s, {whole:.2f} s with Python's start; the real ones {real_start:.1f} s"
    work = f"FakeSlurm with {_NODES:,} nodes, until sinfo lists them"
    yield Figure(work, measured, start / real_start, "× the time", most=0.1)
    measured = f"{listing:.2f} s, the first time {first:.2f} s; slurmctld {real_listing:.2f} s"
    work = f"the real squeue against FakeSlurm, {jobs:,} jobs"
    yield Figure(work, measured, listing / real_listing, "× the time", most=3)


def _listing_seconds(environment, jobs):
    began = time.perf_counter()
    lines = subprocess.check_output(["squeue", "-h"], env=environment).count(b"\n")
    assert lines == jobs
    return time.perf_counter() - began


def _compare_listings(jobs):
    """Both get copies of one request of the real sbatch's, which is quicker than running it."""

    from slurmpack.testing import FakeSlurm, frame_rpc

    with FakeSlurm(auth="none") as slurm:
        slurm.add_nodes("n[1-8]", cpus=8)
        sbatch = ["sbatch", "-Q", "--hold", "--export=NIL", "--wrap", "true"]
        for environment in slurm.environment, os.environ:
            subprocess.run(sbatch, env=environment, check=True)
        release = subprocess.check_output(["sbatch", "-V"], text=True).split()[-1][:5]
        request = frame_rpc(slurm.jobs[1].submission, release)
        for port in (slurm.port, _CONTROLLER_PORT) * (jobs - 1):
            with socket.create_connection(("127.0.0.1", port)) as connection:
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
                connection.sendall(request)
                connection.recv(4096)
        sides = slurm.environment, os.environ
        rounds = [[_listing_seconds(side, jobs) for side in sides] for _ in range(_LISTINGS)]
    return *map(median, zip(*rounds, strict=True)), rounds[0][0]


def _fake_start():
    began = time.perf_counter()
    imported, ready = map(
        float, subprocess.check_output([sys.executable, "-c", _FAKE_START]).split()
    )
    return ready - imported, ready - began


def _succeeds(*command, **options):
    return not subprocess.run(command, capture_output=True, check=False, **options).returncode


def _until(condition):
    while not condition():
        time.sleep(0.02)


def _is_listening(port):
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", port))


def _real_start():
    """From an installed MariaDB with no tables of Slurm's, and an empty state folder."""
    environment = os.environ | {"SLURM_CONF": "/srv/etc/large.conf"}
    sql = ("mariadb", "-S", "/srv/db.sock", "-e")
    shutil.rmtree("/srv/state")
    os.mkdir("/srv/state")
    with ExitStack() as stack:

        def launch(*command):
            daemon = stack.enter_context(
                subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL)
            )
            stack.callback(daemon.terminate)

        began = time.perf_counter()
        launch(*Path("/srv/mariadb.command").read_text().split("\0")[:-1])
        _until(lambda: _succeeds(*sql, "create database acct"))
        launch("slurmdbd", "-D")
        _until(lambda: _is_listening(_DBD_PORT))
        launch("slurmctld", "-D")
        _until(lambda: _is_listening(_CONTROLLER_PORT))
        assert subprocess.check_output(["sinfo", "-ho%D"], env=environment) == b"%d\n" % _NODES
        seconds = time.perf_counter() - began
        assert _succeeds(*sql, "drop database acct")
    return seconds


def _stop_the_cluster():
    database = Path("/srv/db/ctl.pid")
    command = Path(f"/proc/{int(database.read_text())}/cmdline")
    Path("/srv/mariadb.command").write_text(command.read_text())
    for name, port in ("slurmctld", _CONTROLLER_PORT), ("slurmdbd", _DBD_PORT):
        os.kill(int(Path(f"/srv/{name}.pid").read_text()), signal.SIGKILL)
        _until(lambda port=port: not _is_listening(port))
    assert _succeeds("mariadb", "-S", "/srv/db.sock", "-e", "drop database acct; shutdown")
    _until(lambda: not database.exists())


if __name__ == "__main__":
    listings = _compare_listings(int(sys.argv[1]))
    _stop_the_cluster()
    starts = [(*_fake_start(), _real_start()) for _ in range(int(sys.argv[2]))]
    print(*listings, *map(median, zip(*starts, strict=True)))
