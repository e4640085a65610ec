"""The real slurmd under FakeSlurm."""

import os
import signal
import socket
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

import pytest

from slurmpack import SlurmpackError
from slurmpack.stepd import StepdClient, find_step_of_pid, find_step_sockets
from slurmpack.testing import build, frame_rpc, parse_rpc
from tests.live.cluster import PREFIX
from tests.recordings import REPOSITORY

pytestmark = pytest.mark.live

PLUGIN = """
#include <slurm/spank.h>
SPANK_PLUGIN(greeter, 1);
int slurm_spank_user_init(spank_t spank, int count, char **arguments)
{
    return spank_setenv(spank, "GREETING", arguments[0], 1);
}
"""


@pytest.fixture(autouse=True)
def _in_an_awkward_folder(tmp_path, monkeypatch):
    (folder := tmp_path / "a b#[c]").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PATH", f"{PREFIX}/bin", prepend=os.pathsep)


def sh(command):
    done = subprocess.run(
        command, shell=True, capture_output=True, text=True, timeout=30, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def program(name, text):
    Path(name).write_text(f"#!/bin/sh\n{text}\n")
    Path(name).chmod(0o755)
    return f"./{name}"


def submit(slurm, script, options=""):
    return slurm.jobs[sh(f"sbatch --parsable {options} {program('script', script)}")]


def output(job):
    path = Path(f"slurm-{job.label}.out")
    return path.read_text() if path.exists() else ""


def until(condition):
    deadline = time.monotonic() + 20
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def sacct(job, fields):
    return sh(f"sacct -nP --noconvert -j {job.id} -o {fields}").splitlines()


def is_alive(pid):
    return os.path.exists(f"/proc/{int(pid)}")


@pytest.mark.parametrize("flags", [{}, {"PrologFlags": "Alloc"}], ids=["plain", "alloc"])
def test_any_user_runs_a_prolog_a_plugin_srun_and_an_epilog(fake_slurm, flags):
    assert fake_slurm.auth == os.environ.get("EXPECTED_AUTH", fake_slurm.auth)
    Path("greeter.c").write_text(PLUGIN)
    sh(f"cc -shared -fPIC -I{PREFIX}/include -o greeter.so greeter.c")
    note = f'echo $SLURM_SCRIPT_CONTEXT $SLURM_JOB_ID $SLURM_JOB_PARTITION >>"{Path.cwd()}/events"'
    config = {"Prolog": program("prolog", note), "epilog": program("epilog", note), **flags}
    fake_slurm.start_slurmd("n1", config=config, spank="./greeter.so hello")
    job = submit(fake_slurm, "srun sh -c 'echo $GREETING $(id -u) $SLURM_STEP_ID >>events'")
    assert job.wait(30).state == "COMPLETED"
    events = ["prolog_slurmd 1 batch", f"hello {os.getuid()} 0", "epilog_slurmd 1 batch"]
    assert Path("events").read_text().splitlines() == events
    assert sacct(job, "JobID,State") == ["1|COMPLETED", "1.batch|COMPLETED", "1.0|COMPLETED"]
    assert (fake_slurm.errors, output(job)) == ([], "")


@pytest.mark.parametrize("flags", [{}, {"PrologFlags": "Alloc"}], ids=["plain", "alloc"])
def test_any_user_sees_a_failing_prolog_drain_the_node(fake_slurm, flags):
    fake_slurm.start_slurmd("n1", config={"Prolog": program("prolog", "exit 7"), **flags})
    job = submit(fake_slurm, "touch ran")
    until(lambda: sh("sinfo -h -o '%T|%E'") == "drained|Prolog error")
    assert sh("squeue -h -o '%T|%r'") == "PENDING|launch failed requeued held"
    with pytest.raises(TimeoutError, match=r"(?s)still PENDING.*prolog failed status=7"):
        job.wait(0)
    assert not Path("ran").exists()

    program("prolog", "exit 0")
    sh("scontrol update NodeName=n1 State=RESUME; scontrol release 1")
    fake_slurm.advance(200)
    assert job.wait(30).state == "COMPLETED"
    program("prolog", "exit 7")
    assert submit(fake_slurm, "true", "--no-requeue").wait(30).state in ("CANCELLED", "FAILED")
    assert (fake_slurm.nodes["n1"].reason, fake_slurm.errors) == ("Prolog error", [])


@pytest.mark.parametrize("auth", ["none", "munge"])
def test_as_nobody(auth):
    """In namespaces of its own, with a munged or none, and a host name as Debian sets it up."""
    munged = """
        chown nobody /run/munge; head -c 64 /dev/urandom >key; chown nobody key; chmod 400 key
        $nobody /usr/sbin/munged -f --key-file $PWD/key --log-file $PWD/log --pid-file $PWD/pid \\
          --seed-file $PWD/seed
    """
    script = f"""
        # With no address but 127.0.0.1, Slurm resolves no name at all.
        ip link set lo up; ip address add 127.0.1.1/8 dev lo; hostname debian
        printf '127.0.0.1 localhost\\n127.0.1.1 debian\\n' >hosts
        mount --bind hosts /etc/hosts; mount -t tmpfs tmpfs /run; mkdir /run/munge
        nobody="setpriv --reuid nobody --regid nogroup --clear-groups"
        {munged if auth == "munge" else ""}
        # These may lie in root's home, which other users can't enter.
        mkdir python project; mount --bind {sys.base_prefix} python
        mount --bind {REPOSITORY} project
        export PYTHONPATH=$PWD/project LD_LIBRARY_PATH=$PWD/python/lib HOME=$PWD
        for packages in {" ".join(path for path in sys.path if path.endswith("-packages"))}; do
          view=$(mktemp -d -p $PWD); mount --bind $packages $view; PYTHONPATH+=:$view
        done
        EXPECTED_AUTH={auth} $nobody python/bin/python{sysconfig.get_python_version()} -m pytest \\
          -q --tb=short -m live -k any_user -p no:cacheprovider --basetemp $PWD/scratch \\
          project/tests/live/test_slurmd.py
    """
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o1777)
        private = ["unshare", "--net", "--mount", "--uts", "--pid", "--kill-child", "--mount-proc"]
        done = subprocess.run(
            [*private, "bash", "-ec", script],
            cwd=folder,
            capture_output=True,
            text=True,
            check=False,
        )
    assert "4 passed" in done.stdout, done.stdout + done.stderr


def test_a_failing_epilog_drains_the_node(fake_slurm):
    fake_slurm.start_slurmd(config={"Epilog": program("epilog", "exit 1")})
    assert submit(fake_slurm, "true").wait(30).state == "COMPLETED"
    assert sh("sinfo -h -o '%T|%E'") == "drained|Epilog error"
    fake_slurm.close()
    assert fake_slurm.nodes["n1"].reason == "Epilog error"


def test_jobs_run_in_the_order_of_submission(fake_slurm):
    fake_slurm.add_nodes("n1", cpus=2)
    fake_slurm.add_nodes("idle1", partition="other")
    elsewhere, held = submit(fake_slurm, "true", "-p other"), submit(fake_slurm, "true", "-H")
    note = "echo $SLURM_JOB_NAME$SLURM_ARRAY_TASK_ID$SLURM_ARRAY_TASK_COUNT >>order"
    first = submit(fake_slurm, f"until [ -e go ]; do sleep 0.1; done; {note}; exit 3", "-J first")
    wide = submit(fake_slurm, note, "-J wide -c 2")
    array = submit(fake_slurm, f"{note}; echo out", "-J task -a 4-5%1")
    fake_slurm.start_slurmd("n1")
    until(lambda: wide.reason == "Resources")
    assert (first.state, array.state) == ("RUNNING", "PENDING")
    Path("go").touch()
    array.wait(30)
    assert Path("order").read_text().split() == ["first", "wide", "task42", "task52"]
    assert [output(task) for task in array.tasks] == ["out\n", "out\n"]
    assert sacct(first, "State,ExitCode") == ["FAILED|3:0", "FAILED|3:0"]
    assert (elsewhere.state, held.state, fake_slurm.errors) == ("PENDING", "PENDING", [])


def test_steps_span_nodes_and_their_usage_reaches_sstat_and_sacct(fake_slurm):
    fake_slurm.add_nodes("n[1-2]", cpus=2)
    fake_slurm.start_slurmd("n2")
    slurmd = fake_slurm.start_slurmd("n1")
    Path("hold.py").write_text(
        "import os, time\n"
        "held = b'x' * (60 << 20 if os.environ['SLURM_PROCID'] == '3' else 1)\n"
        "while time.process_time() < 0.25: pass\n"
        "while not os.path.exists('go'): time.sleep(0.1)\n"
    )
    script = f"""
        srun {sys.executable} hold.py
        srun -m cyclic sh -c 'echo $SLURM_PROCID$SLURMD_NODENAME' | sort | xargs
        srun -N1 -n1 -w n2 --exact --mem 50 sh -c 'exit 5' 2>/dev/null
        srun -n9 true 2>&1 | grep -o 'More processors'
    """
    job = submit(fake_slurm, script, "-N2 -n4")

    def measured():
        cells = sh("sstat -nP --noconvert -j 1.0 -o MaxRSS,MaxRSSNode,NTasks || true").split("|")
        return cells[0].isdigit() and int(cells[0]) > 60 << 20 and cells[1:]

    assert until(measured) == ["n2", "4"]
    with StepdClient(find_step_sockets(slurmd.spool_dir)[0]) as stepd:
        assert stepd.stat().num_tasks == 2
    with pytest.raises(ValueError, match="while jobs run"):
        fake_slurm.start_slurmd("n3")
    Path("go").touch()
    assert job.wait(30).state == "COMPLETED"
    assert output(job).splitlines() == ["0n1 1n2 2n1 3n2", "More processors"]
    rows = [row.split("|") for row in sacct(job, "NodeList,ExitCode,MaxRSSNode,MaxRSS,TotalCPU")]
    assert (rows[2][:3], rows[4][:2]) == (["n[1-2]", "0:0", "n2"], ["n2", "5:0"])
    assert sacct(job, "AllocTRES")[2::2] == ["cpu=4,mem=400M,node=2", "cpu=1,mem=50M,node=1"]
    assert 60 << 20 < int(rows[2][3]) < 120 << 20
    assert "00:01.000" <= rows[2][4] < "00:03.000"


def test_signals_suspension_and_cancellation_reach_the_processes(fake_slurm):
    fake_slurm.start_slurmd()
    program("task", "trap 'echo task' USR1; echo $$ >pid; while :; do sleep 0.1; done 2>/dev/null")
    job = submit(fake_slurm, "trap 'echo shell' USR2; srun ./task & while :; do wait; done")
    pid = until(lambda: Path("pid").exists() and Path("pid").read_text().strip())
    assert "JobId=1" in sh(f"scontrol pidinfo {pid}")
    sh("scancel -s USR1 1; scancel -b -s USR2 1")
    until(lambda: sorted(output(job).split()) == ["shell", "task"])
    sh("scontrol suspend 1")
    until(lambda: "stopped" in Path(f"/proc/{pid}/status").read_text())
    sh("scontrol resume 1")
    until(lambda: "stopped" not in Path(f"/proc/{pid}/status").read_text())
    sh("scancel 1")
    assert job.wait(30).state == "CANCELLED"
    assert not is_alive(pid)
    assert sacct(job, "State,ExitCode")[1] == "CANCELLED|0:15"
    assert fake_slurm.errors == []


def test_a_real_slurmstepd_takes_the_clients_orders(fake_slurm):
    slurmd = fake_slurm.start_slurmd(config={"PrologFlags": "Contain"})
    job = submit(fake_slurm, "trap 'echo caught' USR1; echo $$; while :; do sleep 0.1; done")
    pid = int(until(lambda: output(job)))
    batch, extern = find_step_sockets(slurmd.spool_dir)
    assert find_step_of_pid(slurmd.spool_dir, pid) == batch
    with StepdClient(extern) as stepd, subprocess.Popen("cat", stdin=subprocess.PIPE) as visitor:
        stepd.adopt(visitor.pid)
    with StepdClient(batch) as stepd:
        stepd.signal(signal.SIGUSR1, flags=1)
        until(lambda: "caught" in output(job))
        stepd.suspend()
        with pytest.raises(SlurmpackError, match="ESLURMD_STEP_SUSPENDED"):
            stepd.signal(signal.SIGTERM)
        stepd.resume()
        with pytest.raises(SlurmpackError, match="ESLURMD_STEP_NOTSUSPENDED"):
            stepd.resume()
        stepd.terminate()
    job.wait(30)
    assert sacct(job, "JobID,ExitCode")[1:] == ["1.batch|0:9", "1.extern|0:0"]


def test_a_job_is_requeued_warned_and_timed_out(fake_slurm):
    fake_slurm.start_slurmd()
    script = "trap 'echo warned' USR1; echo run$SLURM_RESTART_COUNT; while :; do sleep 0.1; done"
    job = submit(fake_slurm, script, "-t 10 --signal B:USR1@120 --open-mode append")
    until(lambda: "run" in output(job))
    sh("scontrol requeue 1")
    until(lambda: job.state == "PENDING")
    fake_slurm.advance(200)
    until(lambda: "run1" in output(job))
    assert "warned" not in output(job)
    fake_slurm.advance(500)
    until(lambda: "warned" in output(job))
    fake_slurm.advance(200)
    assert job.wait(30).state == "TIMEOUT"
    assert "DUE TO JOB REQUEUE" in output(job)
    assert "DUE TO TIME LIMIT" in output(job)


def test_a_built_launch_is_accepted(fake_slurm):
    if fake_slurm.auth != "none":
        pytest.skip("build signs as cred/none does")
    slurmd = fake_slurm.start_slurmd("node1")
    script = f'#!/bin/sh\ntouch "{Path.cwd()}/ran"\n'
    launch = build("REQUEST_BATCH_JOB_LAUNCH", slurmd.release, job_id=77, script=script)
    with socket.create_connection((slurmd.address, slurmd.port), 10) as connection:
        connection.sendall(frame_rpc(launch, slurmd.release))
        assert parse_rpc(connection.makefile("rb").read()).body.return_code == 0
    until(Path("ran").exists)


def test_a_slurmd_that_does_not_start_or_stops_shows_its_log(fake_slurm):
    with pytest.raises(SlurmpackError, match=r"(?s)as it started.*Prologue"):
        fake_slurm.start_slurmd(config={"Prologue": "x"})
    slurmd = fake_slurm.start_slurmd()
    job = submit(fake_slurm, "echo $$; exec sleep 600")
    pid = until(lambda: output(job))
    os.kill(int(slurmd.spool_dir.with_suffix(".pid").read_text()), signal.SIGKILL)
    assert job.wait(30).state == "NODE_FAIL"
    assert "Launching batch" in str(fake_slurm.errors[0])
    assert not is_alive(pid)
    fake_slurm.start_slurmd("n2,n1")
    assert submit(fake_slurm, "srun true", "-N2").wait(30).state == "COMPLETED"


@pytest.mark.parametrize("ending", ["fake.close()", "os.kill(os.getpid(), 9)"])
def test_no_process_outlives_the_fake(ending):
    program("script", "setsid sh -c 'trap \"\" TERM; sleep 600 & touch ready' ; srun sleep 600")
    source = f"""if True:
        import os, subprocess, time
        from slurmpack.testing import FakeSlurm
        fake = FakeSlurm().start()
        fake.start_slurmd()
        subprocess.run(["sbatch", "script"], env=fake.environment, check=True)
        while not (os.path.exists("ready") and 0 in fake.jobs[1].steps): time.sleep(0.05)
        {ending}
    """
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"TMPDIR": folder}
        subprocess.run([sys.executable, "-c", source], env=environment, timeout=30, check=False)
        assert Path("ready").exists()
        # Each process has the folder's name in its SLURM_CONF.
        until(lambda: not sh(f"grep -l {folder} /proc/[0-9]*/environ 2>/dev/null || true"))


def test_a_failed_test_shows_the_log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("test_theirs.py").write_text(
        "def test_it(fake_slurm): assert not fake_slurm.start_slurmd()"
    )
    printed = sh(f"{sys.executable} -m pytest -q || true")
    assert "log of slurmd n1" in printed
    assert "slurmd version" in printed
