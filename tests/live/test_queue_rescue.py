"""The runbook on a real cluster: a damaged queue loses steps, and the repaired one doesn't."""

import csv
import json

import pytest

import slurmpack
from tests.live.cluster import run_in_cluster
from tests.recordings import capture, expected_rows

pytestmark = pytest.mark.live
JOBS = 5

SCRIPT = r"""
gone() { ! ps -o stat= -p "$1" | grep -qv Z; }
stop() { pid=$(cat /srv/$1.pid); kill "$pid"; await gone "$pid"; }
listening() { ss -ltn | grep -q ":$1 "; }
idle() { [[ -z $(squeue -h) ]]; }
drained() { sdiag | grep -q 'DBD Agent queue size: 0$'; }
# slurmctld sends the jobs' starts from job_state, a few seconds after it starts.
recorded() { [[ $(sacct -a -n -X -S 2020-01-01 --name wrap | wc -l) == "$jobs" ]]; }
deliver() {
  install -m 600 "$1" /srv/state/dbd.messages
  slurmctld; await listening 6817; await recorded; await drained; sleep 1
  sacct -a -P -S 2020-01-01 -E 2100-01-01 -o JobIDRaw,State,TotalCPU >"$1.psv"
  stop slurmctld
}

stop slurmdbd
for _ in $(seq $jobs); do sbatch -o /dev/null -A physics --wrap 'srun /srv/burn 5 0 0'; done
await idle
stop slurmctld
cp /srv/state/dbd.messages intact

# Break the magic number of a step's completion in the middle.
python - <<'PYTHON'
import pathlib, slurmpack
steps = [r for r in slurmpack.read("intact") if r.type == "DBD_STEP_COMPLETE"]
victim, data = steps[len(steps) // 2 - 1], bytearray(pathlib.Path("intact").read_bytes())
data[victim.offset + 6 + len(victim.raw)] ^= 0xFF
pathlib.Path("damaged").write_bytes(data)
PYTHON
slurmpack check damaged --format json >check.json || true
slurmpack spool repair damaged -o repaired || [[ $? == 1 ]]
slurmpack check repaired
slurmpack spool convert "$newer" --to-release 22.05 --allow-loss -o converted

slurmdbd; await listening 6819
for queue in damaged repaired converted; do deliver $queue; done
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rescue")
    run_in_cluster(f"cd {folder}; jobs={JOBS} newer={capture('26.05')}/dbd.messages\n{SCRIPT}")
    return folder


def milliseconds(total_cpu):
    parts = reversed(total_cpu.split(":"))
    return round(1000 * sum(float(part) * 60**power for power, part in enumerate(parts)))


def shown_by_sacct(folder, queue):
    with (folder / f"{queue}.psv").open() as lines:
        rows = csv.DictReader(lines, delimiter="|")
        return {row["JobIDRaw"]: milliseconds(row["TotalCPU"]) for row in rows}


def completions(path):
    """Each step's offset, and its CPU time as sacct cuts it to milliseconds."""
    records = slurmpack.read(path, on_damage=lambda _: None)
    return {
        str(r.body.step_id): (r.offset, round(r.body.jobacct.cpu_seconds * 1e6) // 1000)
        for r in records
        if r.type == "DBD_STEP_COMPLETE"
    }


def test_slurm_loses_the_steps_after_the_damage_as_check_foretells(folder):
    damage, forecast = json.loads((folder / "check.json").read_text())["findings"]
    steps, shown = completions(folder / "intact"), shown_by_sacct(folder, "damaged")
    assert len(steps) == 2 * JOBS
    assert all(cpu > 0 for _, cpu in steps.values())
    assert forecast["stops_at"] == damage["offset"]
    earlier = {step: cpu for step, (offset, cpu) in steps.items() if offset < damage["offset"]}
    assert 0 < len(earlier) < JOBS
    assert {step: shown[step] for step in steps if shown.get(step)} == earlier


def test_after_repair_sacct_shows_every_undamaged_step_with_its_cpu_time(folder):
    damaged_at = json.loads((folder / "check.json").read_text())["findings"][0]["offset"]
    steps, shown = completions(folder / "intact"), shown_by_sacct(folder, "repaired")
    undamaged = {step: cpu for step, (offset, cpu) in steps.items() if offset != damaged_at}
    assert len(undamaged) == 2 * JOBS - 1
    assert {step: shown[step] for step in steps if shown.get(step)} == undamaged


def test_a_queue_converted_from_2605_gives_the_steps_that_2605_stored(folder):
    steps, shown = (
        completions(capture("26.05") / "dbd.messages"),
        shown_by_sacct(folder, "converted"),
    )
    rows = expected_rows("26.05", "sacct-noconvert.psv")
    stored = {row["JobIDRaw"]: milliseconds(row["TotalCPU"]) for row in rows}
    assert len(steps) >= 10
    assert {step: shown.get(step) for step in steps} == {step: stored[step] for step in steps}
