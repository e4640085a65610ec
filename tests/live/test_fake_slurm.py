"""The same commands against a real slurmctld and against FakeSlurm."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from slurmpack.ctld.fake import FakeSlurm
from tests.live.cluster import run_in_cluster

pytestmark = pytest.mark.live

SESSION = Path(__file__).with_name("controller_session.sh")
SCENARIO = r"""
adjust_config() {
  sed -i -E '/^TrackWCKey/d; /^NodeName=n[78] /s/$/ Gres=gpu:2 Features=big/
    s|^AccountingStorageTRES=|&gres/gpu,|' "$SLURM_CONF"
  echo 'NodeName=n[7-8] Name=gpu File=/dev/null,/dev/zero' >etc/gres.conf
}
"""
SETTINGS = """
PriorityType=priority/basic
GresTypes=gpu
PartitionName=debug Nodes=n[7-8] MaxTime=10
"""
REAL = r"""
sacctmgr -i add user root account=physics >/dev/null
must() { for _ in {1..240}; do "$@" && return; sleep 0.25; done; echo "gave up on: $*"; exit 1; }
quiet() { [[ -z $(squeue -h -t CG) ]]; }
begins() { must test -e began.$1; [[ -z ${2:-} ]] || must test -e stepped; }
ends() { echo $2 >end.$1; must sh -c "squeue -h -t CD,F -r -o %i | grep -qx $1"; }
stepless() { ! squeue -h -s -o %i | grep -qx $1; }
step_ends() { must stepless $1; }
passes() { sdiag | awk '/Total cycles/ { print $3; exit }'; }
has_passed() { (($(passes) >= $1)); }
reported() { sdiag | grep -q 'DBD Agent queue size: 0$'; }
# Backfill runs every two seconds, but counts only the passes in which it had work.
settle() { must quiet; local n=$(passes); sleep 2.5; must has_passed $((n + 1)); must reported; }
"""
FAKE = r"""
tell() { echo "$*" >&$TO_TEST; read -r -u $FROM_TEST; }
begins() { tell begins "$@"; }
ends() { tell ends "$@"; }
step_ends() { :; }
settle() { :; }
"""
DIFFERENT = {
    "times": r"\d{4}-\d\d-\d\dT[\d:]{8}|(?<=RunTime=)\S+|(?<=SecsPreSuspend=)\d+| +\d+:\d\d(?= )",
    "when priority accrues": r"AccrueTime=\S+",
    "priorities and the scheduler": r"(?<=Priority=)[1-9]\d*|(?<=Scheduler=)\w+",
    "process ids and SLUIDs": r"(?<=Sid=ctl:)\d+|(?<=SrunHost:Pid=)\S+|   SLUID=.*\n",
    "a waiting job's largest size": r"(?<=NumNodes=\d)-\d+",
    "what a real node reports": r" Arch=\S+|(CPULoad|FreeMem)=\S+|   (NodeAddr|OS)=.*\n",
}
"""As the manual lists them."""


def run_against_the_fake(folder):
    config = {"FirstJobId": 1001, "DefMemPerCPU": 200, "Licenses": "solver:8"}
    with FakeSlurm(cluster="lab", config=config) as slurm:
        slurm.add_nodes("n[1-6]", cpus=8, memory_mib=8000)
        slurm.add_nodes("n[7-8]", cpus=8, memory_mib=8000, gpus=2, features="big")
        slurm.add_partition("batch", time_limit=60)
        slurm.add_partition("debug", "n[7-8]", time_limit=10)
        (orders, to_test), (from_test, answers) = os.pipe(), os.pipe()
        with subprocess.Popen(
            ["bash", "-c", f"{FAKE}\n. {SESSION}"],
            env=slurm.environment | {"TO_TEST": str(to_test), "FROM_TEST": str(from_test)},
            pass_fds=(to_test, from_test),
            cwd=folder,
        ):
            os.close(to_test)
            for verb, name, *rest in map(str.split, os.fdopen(orders)):
                job = slurm.jobs[name]
                if verb == "ends":
                    job.finish(exit_code=int(rest[0]))
                else:
                    job.start()
                    for step in rest:
                        job.add_step(step, tasks=len(job.nodes))
                os.write(answers, b"\n")
        assert not slurm.errors, slurm.errors


def test_a_session_prints_the_same_as_with_a_real_controller():
    printed = run_in_cluster(
        f"""
        {sys.executable} -m tests.live.test_fake_slurm 2>&1
        echo THE REAL ONE
        cd /srv/work; set +eu
        {REAL}
        . {SESSION}
        """,
        extra_conf=SETTINGS,
        scenario=SCENARIO,
    )
    fake, real = re.sub("|".join(DIFFERENT.values()), "", printed).split("THE REAL ONE\n")
    assert "1001|1001|first|root|physics|batch|normal|FAILED|3:0|2||n[1-2]|" in real
    assert fake.splitlines() == real.splitlines()


if __name__ == "__main__":
    run_against_the_fake("/srv/work")
