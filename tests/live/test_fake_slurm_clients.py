"""Slurm's real commands and submitit against the fake, with no cluster."""

import json
import os
import re
import subprocess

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
NOT_SAVED = re.compile(
    r" OS=.*? (?= RealMemory)| (Arch|CPULoad|FreeMem|BootTime|SlurmdStartTime|Port)=\S+"
    r"| LastBusyTime=\S+|(?<=Version=\d\d\.\d\d)\.\d+"
    # The command works these out from today's clock.
    r"|(?<=RunTime=)\S+|(?<=State=)(IN)?ACTIVE"
)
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


@each_lost()
def test_a_served_state_folder_prints_what_was_recorded(name):
    with OutageView(lost(name) / "state", auth="none") as view:
        is_same_release = name in run(f"SLURM_CONF={view.slurm_conf} sinfo -V")
        for file, command in RECORDED_COMMANDS.items():
            if file.endswith(".txt") and not is_same_release:
                continue  # Each release's scontrol prints other fields.
            isolated = ["unshare", "--mount", "sh", "-c", AS_ON_THE_RECORDED_HOST + command]
            printed = subprocess.check_output(isolated, env=view.environment, text=True)
            recorded = (lost(name) / "expected" / file).read_text()
            if file == "sinfo.psv":  # Its threads race to list a node's partitions.
                printed, recorded = ("\n".join(sorted(t.splitlines())) for t in (printed, recorded))
            assert NOT_SAVED.sub("", printed).split() == NOT_SAVED.sub("", recorded).split()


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
