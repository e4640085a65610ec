"""A real slurmctld loads an edited `job_state`, and treats a cut one as `check` says."""

import json
import re

import pytest

from tests.live.cluster import run_in_cluster
from tests.recordings import REPOSITORY

pytestmark = pytest.mark.live

SCRIPT = r"""
gone() { ! ps -o stat= -p "$1" | grep -qv Z; }
stop() { pid=$(cat /srv/slurmctld.pid); kill "$pid"; await gone "$pid"; }
has_step() { squeue -h -s -j "$1" -o %i | grep -q '\.0$'; }
submit() { sbatch --parsable -o /dev/null -A physics "$@"; }

submit -J running -N2 --comment=untouched --wrap 'srun sleep 600' >running
job=$(submit -J edited -H --comment=before --wrap true)
submit -J dependent -d "afterok:$job" --array=1-9 --wrap true
submit -J last -H --wrap true
await has_step "$(cat running)"
stop

STATE=/srv/state
edit
slurmctld; await scontrol ping
scontrol -o show job >loaded; squeue -h -s -o %i >steps
stop

python - <<'PYTHON'
import os, slurmpack
path = "/srv/state/job_state"
os.truncate(path, list(slurmpack.read(path))[3].offset + 300)
PYTHON
slurmpack check /srv/state --format json >check.json || true
timeout 20 slurmctld -D >refusal 2>&1 || true
slurmctld -i; await scontrol ping
scontrol -o show job >salvaged
"""


def recipe():
    """The manual's commands, for the job that this test submits."""
    page = (REPOSITORY / "docs/reference/state.md").read_text()
    (commands,) = re.findall(r"^```sh\n(.*?)^```$", page, re.M | re.S)
    return commands.replace("JOB=7012", "JOB=$job")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("state")
    script = f"cd {folder}\nedit() {{\n{recipe()}}}\n{SCRIPT}"
    run_in_cluster(script)
    return folder


def comments(path):
    lines = path.read_text().splitlines()
    found = ((re.search(r"JobName=(\S+)", s), re.search(r" Comment=(\S+)", s)) for s in lines)
    return {name[1]: comment and comment[1] for name, comment in found}


def test_slurmctld_loads_an_edited_job_state(folder):
    assert comments(folder / "loaded") == {
        "running": "untouched",
        "edited": "rescued",
        "dependent": None,
        "last": None,
    }
    assert f"{(folder / 'running').read_text().strip()}.0" in (folder / "steps").read_text()


def test_slurmctld_loads_as_many_jobs_as_check_says(folder):
    findings = json.loads((folder / "check.json").read_text())["findings"]
    (forecast,) = [f for f in findings if f["check"] == "loader" and f["type"] == "job_state"]
    assert "would not start" in forecast["message"]
    assert "Incomplete job state save file, start with '-i'" in (folder / "refusal").read_text()
    assert len(comments(folder / "salvaged")) == forecast["kept"] == 3
