"""Our client against a real slurmstepd, and Slurm's own client against FakeStepd."""

import ctypes
import errno
import glob
import json
import os
import random
import subprocess
import sys
import tempfile
from ctypes import byref, c_uint16, c_uint32, c_void_p
from pathlib import Path

import pytest

import slurmpack
from slurmpack.stepd import FakeStepd, merge_usage, read_usage, write_usage
from slurmpack.testing import build_usage
from slurmpack.wire import INFINITE64, NO_VAL
from tests.live.cluster import RELEASE, run_in_cluster
from tests.live.libslurm import LIBRARY_PATTERN
from tests.recordings import REPOSITORY

pytestmark = pytest.mark.live

# Rank 1's own report comes second, so the slurmstepd drops it as a repeat.
# Rank 0 doesn't wait for that report, so its task ends only once all seven have come.
WORKLOAD = """
    cd /srv/work
    strace -ff -tt -s 65536 -e trace=%network,read,write,close -o {traces}/slurmd \\
      -p "$(cat /srv/slurmd-n1.pid)" 2>strace.log &
    tracer=$!
    await grep -q attached strace.log
    echo 'until [ -e go.$SLURM_PROCID ]; do sleep 0.2; done' >task
    job=$(sbatch --parsable -N8 -o /dev/null --wrap 'srun sh task')
    socket=/srv/spool-n1/n1_$job.0
    is_measured() {{ slurmpack stepd stat $socket | grep -E 'tasks=1 .*maxrss=[0-9.]+[KM]iB'; }}
    await is_measured
    slurmpack stepd stat $socket --format jsonl
    python -c "if True:
        from slurmpack.stepd import *
        with StepdClient(find_step_sockets('/srv/spool-n1', job_id=$job)[0]) as stepd:
            print(stepd.release, stepd.state(), stepd.uid(), stepd.node_id(), bool(stepd.pids()))"
    slurmpack stepd complete $socket --range-first 1 --step-rc 768 --user-cpu 4242 \\
      --max-rss $((5 << 30))
    touch go.{{1..7}}
    have_reported() {{ [ $(grep -c 'Entering stepd_completion' /srv/log/slurmd-n1.log) -ge 7 ]; }}
    await have_reported; touch go.0
    is_stored() {{ sacct -nP -j $job.0 -o State | grep -E 'COMPLETED|FAILED'; }}
    await is_stored
    sacct -nP -j $job.0 -o UserCPU,ExitCode,MaxRSS,MaxRSSNode --noconvert
    kill $tracer; wait $tracer || true
"""


def test_sacct_shows_the_completion_that_we_sent(tmp_path):
    stat, facts, accepted, row = run_in_cluster(WORKLOAD.format(traces=tmp_path)).splitlines()
    usage = json.loads(stat)["body"]["jobacct"]
    assert usage["tres_list"][1]["type"] == "mem"
    assert 100_000 < usage["tres_usage_in_max"][1] < 100_000_000
    assert (facts, accepted) == ("22.05 running 0 0 True", "accepted: ranks 1-1")
    assert row.split("|") == ["01:10:42", "3:0", str(5 << 30), "n2"]

    # Ours is seen only at the slurmstepd's end, and the seven real ones at both.
    traced = [r for r in slurmpack.read(tmp_path) if r.type == "REQUEST_STEP_COMPLETION"]
    assert sorted(r.body.range_first for r in traced) == [1, 1, 2, 3, 4, 5, 6, 7]
    assert sum(r.step_id is not None for r in traced) >= 7


class _StepId(ctypes.Structure):
    _fields_ = (("job", c_uint32), ("component", c_uint32), ("step", c_uint32))


class _Completion(ctypes.Structure):
    _fields_ = (
        ("first", c_uint32),
        ("last", c_uint32),
        ("step_id", _StepId),
        ("rc", c_uint32),
        ("jobacct", c_void_p),
    )


class _Stat(ctypes.Structure):
    _fields_ = (("jobacct", c_void_p), ("tasks", c_uint32), ("rc", c_uint32), ("pids", c_void_p))


def in_child(function, spool, **options):
    """Slurm's library exits on errors, so it runs in a process of its own."""
    name = function.__name__
    program = f"from tests.live.test_stepd_cluster import {name}; {name}({str(spool)!r})"
    return subprocess.check_output([sys.executable, "-c", program], cwd=REPOSITORY, **options)


def _load_slurm(spool):
    slurm = ctypes.CDLL(glob.glob(LIBRARY_PATTERN)[0], ctypes.RTLD_GLOBAL, use_errno=True)
    configuration = Path(spool, "slurm.conf")
    configuration.write_text(
        "ClusterName=test\nSlurmctldHost=localhost\nJobAcctGatherType=jobacct_gather/linux\n"
    )
    slurm.slurm_conf_init(bytes(configuration))
    return slurm


def _as_slurmd(spool):
    slurm = _load_slurm(spool)
    step, version, stat = _StepId(12, NO_VAL, 5), c_uint16(), _Stat()
    fd = slurm.stepd_connect(spool.encode(), b"n1", byref(step), byref(version))
    slurm.stepd_stat_jobacct(fd, version, byref(step), byref(stat))
    told = [version.value, stat.tasks, slurm.stepd_state(fd, version)]
    told += [slurm.stepd_get_uid(fd, version), slurm.stepd_get_nodeid(fd, version)]
    for _ in range(2):
        rc = slurm.stepd_completion(fd, version, byref(_Completion(4, 6, step, 512, stat.jobacct)))
        told += [rc, ctypes.get_errno()]
    print(json.dumps(told))


def test_slurms_own_client_talks_to_the_fake():
    with tempfile.TemporaryDirectory(dir="/tmp") as spool:
        usage = build_usage(RELEASE, user_cpu_seconds=77.25)
        with FakeStepd(f"{spool}/n1_12.5", RELEASE, usage=usage, rank=3, children=3) as fake:
            fake.uid, fake.pids = 1001, [71, 72]
            fake.inject(errno=errno.ETIMEDOUT)
            told = in_child(_as_slurmd, spool)
    assert json.loads(told) == [9728, 2, 2, 1001, 3, -1, errno.ETIMEDOUT, 0, 0]
    assert [(c.range_first, c.range_last, c.step_rc) for c in fake.completions] == [(4, 6, 512)] * 2
    assert fake.completions[1].jobacct == usage
    assert (fake.pending_ranks, fake.merged_usage.user_cpu_seconds, fake.errors) == ([], 77.25, [])


def _add_up(spool):
    """Reads five records from standard input, and writes their sum to standard output."""
    slurm, pipe_data, version = _load_slurm(spool), 1, 9728
    slurm.jobacctinfo_create.restype = c_void_p
    total, *others = records = [c_void_p(slurm.jobacctinfo_create(None)) for _ in range(5)]
    for record in records:
        slurm.jobacctinfo_getinfo(record, pipe_data, byref(ctypes.c_int(0)), version)
    for record in others:
        slurm.jobacctinfo_aggregate(total, record)
    slurm.jobacctinfo_setinfo(total, pipe_data, byref(ctypes.c_int(1)), version)


def test_pipes_and_merging_agree_with_slurms_own(tmp_path):
    draw = random.Random(1)
    records = [build_usage(RELEASE, user_cpu_seconds=draw.random() * 99) for _ in range(5)]
    with open(tmp_path / "records", "wb") as sink:
        for record in records:
            record.act_cpufreq, record.energy.consumed_energy = 3 << 30, draw.randrange(99)
            for name in record.__dataclass_fields__:
                if name.startswith("tres_usage_"):
                    setattr(record, name, draw.choices([INFINITE64, *range(5)], k=8))
            write_usage(sink, record, RELEASE)
    with open(tmp_path / "records", "rb") as source:
        (tmp_path / "sum").write_bytes(in_child(_add_up, tmp_path, stdin=source))
    with open(tmp_path / "sum", "rb") as source:
        assert read_usage(source, RELEASE) == merge_usage(*records, release=RELEASE)


def test_scontrol_lists_the_fakes_processes():
    with tempfile.TemporaryDirectory(dir="/tmp") as spool:
        configuration = Path(spool, "slurm.conf")
        configuration.write_text(
            f"ClusterName=test\nSlurmctldHost=localhost\nSlurmdSpoolDir={spool}\nNodeName=n1\n"
        )
        with FakeStepd(f"{spool}/n1_12.5", RELEASE, pids=[41, 42]) as fake:
            command = ["scontrol", "listpids", "12.5", "n1"]
            environment = {**os.environ, "SLURM_CONF": str(configuration)}
            printed = subprocess.check_output(command, env=environment, text=True)
    rows = [line.split() for line in printed.splitlines()[1:]]
    assert rows == [["41", "12", "5", "0", "0"], ["42", "12", "5", "1", "1"]]
    assert not fake.errors
