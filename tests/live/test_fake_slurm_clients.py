"""Slurm's real commands and submitit against the fake, with no cluster."""

import calendar
import json
import os
import re
import subprocess
import time

import pytest

from slurmpack.ctld.outage import OutageView
from tests.live.cluster import PREFIX
from tests.recordings import each_lost, lost

pytestmark = [pytest.mark.live, pytest.mark.fake_slurm(auth="none")]

RECORDED_COMMANDS = {
    "squeue.psv": "squeue -t all -o '%i|%j|%u|%a|%P|%q|%T|%r|%D|%C|%N|%l|%V'",
    "sinfo.psv": "sinfo -N -o '%N|%P|%T|%c|%m|%E'",
    **{
        f"scontrol-{kind}.txt": f"scontrol -o show {kind}"
        for kind in ("job", "node", "partition", "step", "reservation")
    },
}
NOT_SAVED = {
    r" Arch=\S+": "",
    r" OS=.*?(?= RealMemory=)": "",
    r"(?<= FreeMem=)\S+": "N/A",
    r"(?<= BootTime=)\S+": "None",
    r"(?<= SlurmdStartTime=)\S+": "None",
    r"(?<= Version=\d\d\.\d\d)\.\d+": "",
}
"""What no release saves of a node, and what scontrol prints for a value that is unknown."""
NOT_SAVED_BY = {
    "22.05": {r"(?<= CPULoad=)\S+": "N/A", r" Port=\d+": "", r"(?<= LastBusyTime=)\S+": "Unknown"},
    "24.05": {r"(?<= CPULoad=)\S+": "0.00"},
    "26.05": {r"(?<= CPULoad=)\S+": "0.00"},
}
STOPPED_CLOCK = "long time(long *now) { if (now) *now = NOW; return NOW; }"
AS_ON_THE_RECORDED_HOST = """
printf 'root:x:0:0:::\\nuser1:x:1001:1001:::\\nuser2:x:1002:1002:::\\n' >passwd
printf 'root:x:0:\\nuser1:x:1001:\\nuser2:x:1002:\\n' >group
mount --bind passwd /etc/passwd && mount --bind group /etc/group &&
"""


@pytest.fixture(autouse=True)
def _in_a_folder_with_this_slurm(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", f"{PREFIX}/bin:{PREFIX}/sbin", prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)


def run(command):
    return subprocess.check_output(command, shell=True, text=True, timeout=30).strip()


def time_of_listing(name):
    """scontrol works out run times and the state of a reservation from its own clock."""
    jobs = (lost(name) / "expected" / "scontrol-job.txt").read_text()
    seconds, start = re.search(r" RunTime=00:00:(\d+) .* StartTime=(\S+)", jobs).groups()
    return calendar.timegm(time.strptime(start, "%Y-%m-%dT%H:%M:%S")) + int(seconds)


def as_saved(nodes, name):
    for pattern, unknown in (NOT_SAVED | NOT_SAVED_BY[name]).items():
        nodes, count = re.subn(pattern, unknown, nodes)
        assert count, pattern
    return nodes


@each_lost()
def test_a_served_state_folder_prints_what_was_recorded(name, tmp_path):
    now = time_of_listing(name)
    run(f"echo '{STOPPED_CLOCK}' | gcc -shared -fPIC -DNOW={now} -o clock.so -xc -")
    with OutageView(lost(name) / "state", auth="none") as view:
        assert view.saved_time - now in (0, 1)
        is_same_release = name in run(f"SLURM_CONF={view.slurm_conf} sinfo -V")
        for file, command in RECORDED_COMMANDS.items():
            if file.endswith(".txt") and not is_same_release:
                continue  # Each release's scontrol prints other fields.
            script = f"{AS_ON_THE_RECORDED_HOST} TZ=UTC LD_PRELOAD={tmp_path}/clock.so {command}"
            isolated = ["unshare", "--mount", "sh", "-c", script]
            printed = subprocess.check_output(isolated, env=view.environment, text=True)
            recorded = (lost(name) / "expected" / file).read_text()
            if file == "sinfo.psv":  # Its threads race to list a node's partitions.
                printed, recorded = ("\n".join(sorted(t.splitlines())) for t in (printed, recorded))
            elif file == "scontrol-node.txt":
                recorded = as_saved(recorded, name)
            assert printed.split() == recorded.split()


def test_a_port_that_was_not_saved_is_not_made_up():
    for name, ports in ("22.05", "0 0"), ("24.05", "6818 17002"):
        with OutageView(lost(name) / "state", auth="none") as view:
            shown = run(f"SLURM_CONF={view.slurm_conf} sinfo -hN -n n1,n2 -O Port")
        assert shown.split() == ports.split()


def test_usage_reaches_sstat_sacct_and_sshare(fake_slurm):
    fake_slurm.add_nodes("n[1-3]", cpus=2)
    run("sbatch -N3 -n6 --wrap true")
    job = fake_slurm.jobs[1].start()
    job.add_step("solve", tasks=6, cpu_seconds=600, max_rss=1 << 30)
    fake_slurm.advance(3600)
    fields = "-nP -j 1.0 -o NTasks,Nodelist,MaxRSS,AveCPU"
    assert run(f"sstat {fields}") == "6|n[1-3]|1G|00:01:40"
    assert json.loads(run("squeue --json"))["jobs"][0]["nodes"] == "n[1-3]"
    job.finish()
    assert run(f"sacct {fields}").endswith("6|n[1-3]|1G|00:01:40")
    assert int(run("sshare -nP -o RawUsage").split()[0]) // 600 == 36


def test_sbatch_waits_for_the_end_that_the_test_gives(fake_slurm):
    fake_slurm.add_nodes("n1")
    command = ["sbatch", "--wait", "--parsable", "--wrap", "true"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as sbatch:
        while not fake_slurm.jobs:
            assert sbatch.poll() is None
        fake_slurm.jobs[1].finish(exit_code=7)
        assert (sbatch.wait(30), sbatch.stdout.read()) == (7, b"1\n")


def test_submitit_gets_a_result_from_a_real_slurmd(fake_slurm, tmp_path):
    import submitit

    fake_slurm.start_slurmd("n1")
    executor = submitit.AutoExecutor(folder=tmp_path, cluster="slurm")
    job = executor.submit(pow, 2, 10)
    assert fake_slurm.jobs[job.job_id].wait(timeout=60).state == "COMPLETED"
    assert job.result() == 1024


def test_submitit_reports_a_job_that_ran_out_of_memory(fake_slurm, tmp_path):
    import submitit

    fake_slurm.add_nodes("n1", cpus=4)
    job = submitit.AutoExecutor(folder=tmp_path, cluster="slurm").submit(pow, 2, 10)
    fake_slurm.jobs[job.job_id].finish(state="OUT_OF_MEMORY")
    job._results_timeout_s = 0  # It would wait 15 s for a result that never comes.
    with pytest.raises(submitit.core.utils.UncompletedJobError, match="OUT_OF_MEMORY"):
        job.result()
