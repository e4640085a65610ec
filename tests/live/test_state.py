"""A real slurmctld on folders that were edited, repaired and converted. One cluster serves all."""

import json
import re
import shutil
import time

import pytest

import slurmpack
from slurmpack.messages.catalog import codec_for
from tests.live.cluster import run_in_cluster
from tests.recordings import REPOSITORY, lost

pytestmark = pytest.mark.live

HOST = r"""
gone() { ! ps -o stat= -p "$1" | grep -qv Z; }
stop() { pid=$(cat /srv/slurmctld.pid); kill "$pid"; await gone "$pid"; }
start() { slurmctld "$@"; await sinfo; }
has_step() { squeue -h -s -j "$1" -o %i | grep -q '\.0$'; }
state_is() { [[ $(squeue -h -t all -j "$1" -o %T | sort -u) == "$2" ]]; }
submit() { sbatch --parsable -o /dev/null -A physics "$@"; }
install() { mv /srv/state "/srv/state.$RANDOM"; mv "$1" /srv/state; }
STATE=/srv/state
"""
EDITING = r"""
running=$(submit -J running -N2 --comment=untouched \
  --wrap 'srun sh -c "until [ -e /srv/work/go ]; do sleep 0.2; done"')
job=$(submit -J edited -H --comment=before --wrap true)
submit -J dependant -d "afterok:$job" --array=1-9 --wrap true
next=$(submit -J next -d "afterok:$running" --array=1-2 --wrap 'echo ran >>/srv/work/ran')
await has_step "$running"
stop

chmod 640 $STATE/job_state; chgrp 1001 $STATE/job_state; cp -p $STATE/job_state original
for recipe in failing-*; do
  job=$job STATE=$STATE bash "$recipe" >/dev/null 2>&1 && echo "$recipe" >>succeeded
  cmp -s original $STATE/job_state || echo "$recipe" >>changed
done
job=$job STATE=$STATE bash recipe
stat -c '%a %g' $STATE/job_state >edited.mode
start; scontrol -o show job >edited; stop
"""
REPAIRING = r"""
job=$job python - <<'PYTHON'
import os, slurmpack
path = "/srv/state/job_state"
(row,) = (r for r in slurmpack.read(path) if r.body.job_id == int(os.environ["job"]))
with open(path, "r+b") as file:
    file.seek(row.offset + 100)
    file.write(bytes(512))
PYTHON
rm $STATE/job_state.old
slurmpack check $STATE --format json >check.json || true
timeout 20 slurmctld -D >refusal 2>&1 || true
slurmpack state repair $STATE -o /srv/repaired 2>repair.log || [[ $? == 1 ]]
install /srv/repaired; start
touch /srv/work/go
await state_is "$next" COMPLETED
scontrol -o show job >repaired; cp /srv/work/ran .
stop
"""
CONVERTING = r"""
slurmpack state convert newer --to-release 22.05 --allow-loss -o /srv/converted 2>convert.log
install /srv/converted; start
squeue -t all -o '%i|%j|%u|%a|%P|%q|%T|%r|%D|%C|%N|%l|%V' >squeue.psv
for what in job node reservation; do scontrol -o show $what >scontrol-$what.txt; done
strigger --get >triggers
submit -H --wrap true >next-id
scontrol update jobid=2023 stdout=/srv/work/after.out; scontrol release 2023
await state_is 2023 COMPLETED; cp /srv/work/after.out .
"""
WEEK = 7 * 86400


def recipe():
    """The manual's commands, for the job that this test submits."""
    page = (REPOSITORY / "docs/reference/state.md").read_text()
    (commands,) = re.findall(r"^```sh\n(.*?)^```$", page, re.M | re.S)
    return commands.replace("JOB=7012", "JOB=$job")


def failing_recipes():
    """Each program fails in turn: at once, and after writing part of its output."""
    commands = recipe()
    for name in ("mktemp", "cp", "python3", "chown", "chmod", "mv"):
        assert f"{name} " in commands
        yield f"{name}() {{ return 1; }}\n{commands}"
    for stage in ("decode", "encode"):
        fail = f'[[ $1 == {stage} ]] && {{ command slurmpack "$@" | head -n 2; return 1; }}'
        yield f'slurmpack() {{ {fail}; command slurmpack "$@"; }}\n{commands}'
    for old, new in (
        ("JOB=$job", "JOB=$job.0"),
        ("JOB=$job", "JOB=999999"),
        ("print(*map", 'print(json.dumps(rows[0])); rows[0]["typo"]; print(*map'),
        ('["comment"] = "rescued"', '["job_state"] = 99'),
    ):
        assert old in commands
        yield commands.replace(old, new)


def with_plans_postponed(folder):
    """The recording's reservation and its job's begin time must still lie ahead."""
    for name in ("job_state", "resv_state"):
        records = list(slurmpack.read(path := folder / name))
        delay = (max(int(time.time()) - records[0].file["written"], 0) // WEEK + 2) * WEEK
        for row in (record.body for record in records):
            if name == "resv_state":
                for field in ("start_time", "start_time_first", "end_time"):
                    setattr(row, field, getattr(row, field) + delay)
            elif row.name == "later":
                row.details.begin_time += delay
        rows = (codec_for(name, record.release).encode(record.body) for record in records)
        path.write_bytes(path.read_bytes()[: records[0].offset] + b"".join(rows))
    return delay


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("state")
    (folder / "recipe").write_text(recipe())
    for number, text in enumerate(failing_recipes()):
        (folder / f"failing-{number}").write_text(text)
    delay = with_plans_postponed(shutil.copytree(lost("26.05") / "state", folder / "newer"))
    (folder / "delay").write_text(str(delay))
    run_in_cluster(
        f"cd {folder}; export TMPDIR={folder}\n{HOST}{EDITING}{REPAIRING}{CONVERTING}",
        extra_conf="PartitionName=debug Nodes=n[7-8] MaxTime=10 State=UP",
    )
    return folder


def listing(path, key):
    lines = path.read_text().splitlines()
    rows = (dict(re.findall(r"(\S+?)=(.*?)(?= +\S+=| *$)", line)) for line in lines)
    return {row[key]: row for row in rows}


def test_the_recipe_changes_one_comment_and_keeps_the_files_access(folder):
    jobs = listing(folder / "edited", "JobName")
    assert {name: job.get("Comment") for name, job in jobs.items()} == {
        "running": "untouched",
        "edited": "rescued",
        "dependant": None,
        "next": None,
    }
    assert (folder / "edited.mode").read_text() == "640 1001\n"


def test_the_recipe_leaves_job_state_alone_when_any_stage_fails(folder):
    assert len(list(folder.glob("failing-*"))) == 12
    reports = [folder / "succeeded", folder / "changed"]
    assert [path.read_text() for path in reports if path.exists()] == []


def test_a_repaired_folder_runs_its_jobs_and_holds_the_lost_jobs_dependant(folder):
    assert "Incomplete job state save file, start with '-i'" in (folder / "refusal").read_text()
    findings = json.loads((folder / "check.json").read_text())["findings"]
    assert [f["kept"] for f in findings if f["check"] == "loader"] == [1]
    jobs = listing(folder / "repaired", "JobName")
    assert {name: (job["JobState"], job["Reason"]) for name, job in jobs.items()} == {
        "running": ("COMPLETED", "None"),
        "dependant": ("PENDING", "JobHeldAdmin"),
        "next": ("COMPLETED", "None"),
    }
    assert (folder / "ran").read_text() == "ran\nran\n"


def compared(folder, what, key, fields):
    """What 22.05 shows of the converted folder, and what 26.05 showed of the original."""
    paths = (each / f"scontrol-{what}.txt" for each in (folder, lost("26.05") / "expected"))
    return (
        {name: {f: row.get(f) for f in fields.split()} for name, row in listing(path, key).items()}
        for path in paths
    )


def test_a_converted_folder_has_the_same_pending_jobs_and_requests(folder):
    recorded = (lost("26.05") / "expected/squeue.psv").read_text()
    expected = recorded.replace("Dependency", "JobHeldAdmin").splitlines()
    shown = (folder / "squeue.psv").read_text().splitlines()
    assert sorted(shown) == sorted(line for line in expected if "RUNNING" not in line)
    ours, theirs = compared(
        folder,
        "job",
        "JobName",
        "JobId ArrayTaskId UserId GroupId Nice WCKey Requeue NumCPUs NumTasks CPUs/Task "
        "MinCPUsNode MinMemoryCPU ReqB:S:C:T NtasksPerN:B:S:C Contiguous WorkDir StdOut",
    )
    assert ours == {name: theirs[name] for name in ("after", "held", "later")}
    assert (folder / "after.out").read_text() == "script-of-after-2\n"
    assert int((folder / "next-id").read_text()) > 2026


def test_a_converted_folder_has_the_same_nodes_reservations_and_triggers(folder):
    ours, theirs = compared(folder, "node", "NodeName", "CPUTot RealMemory Partitions Reason")
    assert ours == theirs
    assert "DRAIN" in listing(folder / "scontrol-node.txt", "NodeName")["n4"]["State"]
    ours, theirs = compared(
        folder, "reservation", "ReservationName", "StartTime Duration Nodes Flags TRES Users State"
    )
    saved = next(iter(slurmpack.read(lost("26.05") / "state/resv_state"))).body
    start = time.gmtime(saved.start_time_first + int((folder / "delay").read_text()))
    theirs["maintenance"]["StartTime"] = time.strftime("%Y-%m-%dT%H:%M:%S", start)
    assert ours == theirs
    assert "/bin/true" in (folder / "triggers").read_text()
