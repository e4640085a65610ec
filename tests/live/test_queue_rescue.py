"""Every recipe of the runbook on a real cluster, against the tables of an undamaged run.

One outage is saved. Each recipe starts from that database and that state folder.
"""

import json

import pytest

import slurmpack
from tests.live.cluster import run_in_cluster
from tests.live.runbook import HOST, shell_blocks, tables_in
from tests.recordings import capture, expected_rows

pytestmark = pytest.mark.live
FIRST_JOB, JOBS, BATCH = 1001, 5, -5
BLOCKS = shell_blocks()

OUTAGE = r"""
idle() { [[ -z $(squeue -h -t PD,R,S,CG) ]]; }
submit() { sbatch --parsable -o /dev/null -A physics --wrap "srun sh -c '$1 /srv/burn 5 0 0'"; }
systemctl stop slurmdbd
paused=$(submit 'until [ -e /srv/work/go ]; do sleep 0.1; done;')
await sh -c "squeue -h -s -j $paused -o %i | grep -q '\.0'"
scontrol suspend $paused; sleep 1; scontrol resume $paused; touch /srv/work/go
for _ in $(seq $((jobs - 1))); do submit ''; done
await idle
systemctl stop slurmctld
cp -a /srv/state outage; mariadb-dump -S /srv/db.sock acct lab_{job,step,suspend}_table >outage.sql

python - <<'PYTHON'
import dataclasses, pathlib, slurmpack
from tests.queues import frame_of, frames_of
data = pathlib.Path("outage/dbd.messages").read_bytes()
records = list(slurmpack.read("outage/dbd.messages"))
# Break the magic number of the second completion of a step.
victim, damaged = [r for r in records if r.type == "DBD_STEP_COMPLETE"][1], bytearray(data)
damaged[victim.offset + 6 + len(victim.raw)] ^= 0xFF
pathlib.Path("damaged").write_bytes(damaged)
# slurmdbd refuses a step whose job has neither an index nor a submit time.
start = next(r.body for r in records if r.type == "DBD_STEP_START")
refused = frame_of("DBD_STEP_START", dataclasses.replace(start, job_submit_time=0), "22.05")
version, *messages = frames_of(data)
pathlib.Path("blocked").write_bytes(b"".join([version, refused, *messages]))
PYTHON
slurmpack check damaged --format json >check.json || [[ $? == 1 ]]
cp outage/dbd.messages lone; slurmpack spool convert lone --to-release 24.05 -o foreign

top=$PWD
begin() {
  mkdir "$top/$1"; cd "$top/$1"
  find /srv/state -mindepth 1 -delete; cp -a "$top/outage/." /srv/state; sql <"$top/outage.sql"
  cp "$2" /srv/state/dbd.messages; touch -r "$top/outage/dbd.messages" /srv/state/dbd.messages
}
# slurmctld sends the starts of jobs from job_state, a few seconds after it has reached slurmdbd.
all_named() { [[ $(sql -N -e "select count(*) from lab_job_table where job_name = 'wrap'") == $1 ]]; }
end() { await all_named $1; await drained; dump_tables; systemctl stop slurmctld; }
"""  # noqa: E501


def rescue(recipe, before_last_step=""):
    steps = "start here", "stop slurmctld, and copy the state", recipe
    return "".join((*map(BLOCKS.get, steps), before_last_step, "\n", BLOCKS["put it in place"]))


WRONG_RECIPE = "slurmpack spool merge state-before state-copy -o wrong 2>refusal || true"
FAILING = "mkdir cp slurmpack diff stat install systemctl"
FAILURES = f"""
for program in {FAILING}; do
  begin failing-$program $top/damaged; cp -a /srv/state found
  set +e; (set -e; eval "$program() {{ return 1; }}"
{rescue("repair damage")}
  ); echo $? >status; set -e
  diff -r found /srv/state >changes || true
  if listening 6817 || ! listening 6819; then echo "a daemon started or stopped" >>changes; fi
done
"""

RUNS = f"""
begin undamaged $top/outage/dbd.messages
cp -a /srv/state state-copy; cp /srv/state/dbd.messages new.queue
{BLOCKS["put it in place"]}
end $jobs

{FAILURES}
begin repair $top/damaged
{rescue("repair damage")}
end $jobs
set +e; (set -e
{BLOCKS["put it in place"]}
); echo $? >second-delivery; set -e

begin rest $top/damaged
systemctl start slurmctld; await all_named $jobs; await drained
(mkdir ../unrepaired; cd ../unrepaired; dump_tables)
{{ {rescue("deliver only the rest", WRONG_RECIPE)} }} 2>said
end $jobs

begin filter $top/blocked
systemctl start slurmctld; await all_named $jobs
sdiag >sdiag.txt
{rescue("remove a message that slurmdbd refuses")}
end $jobs

begin convert $top/foreign
{rescue("convert to another release", "rm {/srv/state,state-copy}/job_state*")}
end $jobs

begin from-26.05 /dev/null
slurmpack spool convert "$newer" --to-release 22.05 --allow-loss -o /srv/state/dbd.messages
systemctl start slurmctld; end $jobs
sacct -a -P -S 2020-01-01 -E 2100-01-01 -o JobIDRaw,TotalCPU >sacct.psv

begin merge $top/damaged
systemctl stop slurmdbd; systemctl start slurmctld
submit ''; await idle
{{ {rescue("merge with what slurmctld has queued since")} }} 2>said
end $((jobs + 1))
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rescue")
    settings = f"export PYTHONPATH=$PWD; cd {folder}; jobs={JOBS}"
    run_in_cluster(f"{settings} newer={capture('26.05')}/dbd.messages\n{HOST}{OUTAGE}{RUNS}")
    return folder


@pytest.fixture(scope="module")
def undamaged(folder):
    return tables_in(folder / "undamaged")


def step_completions(path):
    return [r for r in slurmpack.read(path) if r.type == "DBD_STEP_COMPLETE"]


def key_of(completion):
    step = completion.body.step_id
    number = 0 if step.step_id == 0 else BATCH
    return "step", step.job_id, completion.body.job_submit_time, number


def differences(tables, undamaged):
    """For each row that differs, the columns."""
    assert tables.keys() == undamaged.keys()
    cells = {
        key: {column for column in row if row[column] != tables[key][column]}
        for key, row in undamaged.items()
    }
    return {key: columns for key, columns in cells.items() if columns}


def test_every_shell_block_is_run():
    assert [heading for heading, block in BLOCKS.items() if block not in RUNS] == []


def test_the_undamaged_run_ends_every_job_and_step(undamaged):
    tables = [key[0] for key in undamaged]
    assert list(map(tables.count, ("job", "step", "suspend"))) == [JOBS, 2 * JOBS, 1]
    assert all(row["time_end"] != "0" for row in undamaged.values())


def test_slurm_loses_the_steps_after_the_damage_as_check_foretells(folder):
    damage, forecast, *_ = json.loads((folder / "check.json").read_text())["findings"]
    assert forecast["stops_at"] == damage["offset"]
    steps = step_completions(folder / "outage" / "dbd.messages")
    rows = tables_in(folder / "unrepaired")
    ended = {key for key, row in rows.items() if key[0] == "step" and row["time_end"] != "0"}
    assert ended == {key_of(step) for step in steps if step.offset < damage["offset"]}


@pytest.mark.parametrize("run", ["repair", "rest", "merge"])
def test_only_the_step_whose_record_was_damaged_differs(folder, undamaged, run):
    tables = {k: row for k, row in tables_in(folder / run).items() if k[1] < FIRST_JOB + JOBS}
    victim = key_of(step_completions(folder / "outage" / "dbd.messages")[1])
    assert list(differences(tables, undamaged)) == [victim]
    assert tables[victim]["time_end"] == "0"


@pytest.mark.parametrize("program", FAILING.split())
def test_a_failing_step_leaves_the_cluster_as_it_was(folder, program):
    run = folder / f"failing-{program}"
    assert int((run / "status").read_text())
    assert (run / "changes").read_text() == ""


def test_the_last_step_refuses_to_deliver_a_queue_again(folder):
    assert int((folder / "repair" / "second-delivery").read_text())


@pytest.mark.parametrize("run", ["rest", "merge"])
def test_a_recipe_raises_no_false_alarm(folder, run):
    start, _, rest = (folder / run / "said").read_text().partition("slurmpack: state-before")
    assert "may be stale" in start  # From `check`, of the folder in which slurmctld runs.
    assert "wrote" in rest
    assert "stale" not in rest


def test_merging_what_slurmctld_has_delivered_is_refused(folder):
    assert "slurmctld has delivered" in (folder / "rest" / "refusal").read_text()
    assert not (folder / "rest" / "wrong").exists()


def test_merging_keeps_the_job_that_ran_since(folder):
    rows = [row for key, row in tables_in(folder / "merge").items() if key[1] == FIRST_JOB + JOBS]
    assert [row["state"] for row in rows] == ["3"] * 3


def test_without_the_refused_message_all_arrives(folder, undamaged):
    assert "DBD Agent queue size: 0\n" not in (folder / "filter" / "sdiag.txt").read_text()
    assert differences(tables_in(folder / "filter"), undamaged) == {}


def test_a_converted_queue_brings_the_starts_of_a_job_state_that_is_not_loaded(folder, undamaged):
    found = differences(tables_in(folder / "convert"), undamaged)
    # The saved job has its nodes by name only.
    assert found == {key: {"node_inx"} for key in undamaged if key[0] == "job"}


def milliseconds(total_cpu):
    parts = reversed(total_cpu.split(":"))
    return round(1000 * sum(float(part) * 60**power for power, part in enumerate(parts)))


def test_a_queue_converted_from_2605_gives_the_steps_that_2605_stored(folder):
    steps = [str(r.body.step_id) for r in step_completions(capture("26.05") / "dbd.messages")]
    lines = (folder / "from-26.05" / "sacct.psv").read_text().splitlines()
    shown = dict(line.split("|") for line in lines)
    stored = {r["JobIDRaw"]: r["TotalCPU"] for r in expected_rows("26.05", "sacct-noconvert.psv")}
    assert len(steps) >= 10
    assert [milliseconds(shown[s]) for s in steps] == [milliseconds(stored[s]) for s in steps]
