"""Runs a command, and says what it cost."""

import os
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

from tests.recordings import REPOSITORY

# A child's peak memory starts at that of its parent, so a small process starts and measures it.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as report:
    print(time.perf_counter() - start, usage.ru_maxrss, file=report)
sys.exit(os.waitstatus_to_exitcode(status))
"""
_AS_INSTALLED = {"PYTHONDONTWRITEBYTECODE": ""}
"""An install compiles the package, so no run but the first may pay for that."""


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    output: str


class MissingPeerError(Exception):
    """What a row is compared with is not on this machine."""


def run(*command, cores=1, keep_output=False, statuses=(0,)):
    allowed = sorted(os.sched_getaffinity(0))[-cores:]
    if len(allowed) < cores:
        raise MissingPeerError(f"needs {cores} cores")
    with tempfile.NamedTemporaryFile("r") as report:
        finished = subprocess.run(
            [sys.executable, "-S", "-c", _LAUNCHER, report.name, *map(str, command)],
            stdout=subprocess.PIPE if keep_output else subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            cwd=REPOSITORY,
            env=os.environ | _AS_INSTALLED,
            preexec_fn=lambda: os.sched_setaffinity(0, allowed),
        )
        if finished.returncode not in statuses:
            raise RuntimeError(f"{command} ended with {finished.returncode}: {finished.stderr}")
        seconds, kibibytes = map(float, report.read().split())
    return Cost(seconds, kibibytes * 1024 / 1e6, finished.stdout)


def slurmpack(*arguments, **options):
    return run(sys.executable, "-m", "slurmpack", *arguments, **options)


def seconds_per_call(function, calls):
    start = time.process_time()
    for _ in range(calls):
        function()
    return (time.process_time() - start) / calls
