"""The manual's recipe for lost accounting, on a real cluster.

The cluster gets the database and the logs of a recorded outage, moved to five hours ago, and rolls
the runaways up. SLURMPACK_SLURM_PREFIX chooses another release that has a recording.
"""

import gzip
import re
import subprocess
import time
from collections import Counter
from datetime import datetime, timezone

import pytest

import slurmpack
from tests.live.cluster import PREFIX, run_in_cluster
from tests.live.runbook import HOST, shell_blocks
from tests.rebuild.outage import COMPLETIONS, LOG, moved, rows_of
from tests.recordings import REPOSITORY, lost

pytestmark = pytest.mark.live
PAGE = (REPOSITORY / "docs/reference/rebuild.md").read_text()
REBUILD, ROLL_UP = re.findall(r"^```sh\n(.*?)^```$", PAGE, re.M | re.S)
RUNNING_JOB = 1001
# Each is a command of the first block, and a word that tells its call from the others.
FAILURES = [
    "sdiag ^$",
    "sacctmgr format=id,submit",
    "sacct JobIDRaw$",
    "scontrol config",
    "sacctmgr assoc",
    "sacctmgr ^-i",
    "systemctl stop",
    "cp state-copy",
    "sacct DBIndex",
    "slurmctld -V",
    "slurmpack rebuild",
]

OUTAGE = r"""
mount -t tmpfs none /var/log; mkdir /var/log/slurm
cp logs/* /var/log/slurm; ln -s /srv/log/slurmctld.log /var/log/slurm
sbatch -o /dev/null -A physics --wrap 'sleep 900'
await sh -c 'sacct -nX -s R -o Start | grep -q T'
sql -e "update lab_job_table set job_db_inx = 900 where job_db_inx < 900"
sql <jobs.sql
sql -e "update lab_event_table set time_start = time_start - 86400"
for column in job.submit job.eligible job.start job.end step.start step.end; do
  time=time_${column#*.}
  sql -e "update lab_${column%.*}_table set $time = $time - $age where $time between $span"
done
since=$(date -d '-1 day' +%F)
usage() {
  sreport -nP -t seconds cluster AccountUtilizationByUser start=$since end=now format=login,used
}
sacctmgr -i rollup $since; usage >usage-before

# A stand-in that is first on the PATH makes one call fail.
mkdir failing; PATH=$PWD/failing:$PATH
eval "real_$(declare -f systemctl)"
systemctl() { [[ $broken != "systemctl $1" ]] && { listening 6817 && [[ $* == 'start slurmctld' ]] || real_systemctl "$@"; }; }
break_call() {
  broken=$*; rm -f failing/*; hash -r
  [[ ${1:-systemctl} != systemctl ]] || return 0
  printf '#!/bin/bash\nfor word in "" "$@"; do [[ $word =~ %s ]] && exit 1; done\nexec %s "$@"\n' \
    "$2" "$(type -P $1)" >stand-in
  install stand-in failing/$1; hash -r
}
outcome() { echo "$broken: $1 $(listening 6817 && echo up) $(ls new.queue 2>/dev/null)" >>outcomes; }
"""  # noqa: E501


def script():
    attempts = "".join(
        f"break_call '{call.replace(' ', chr(39) + ' ' + chr(39))}'\n"
        f"set +e\n{REBUILD}outcome $?; set -e; break_call; await drained; await registered\n"
        for call in FAILURES
    )
    return f"""
        registered() {{ sacctmgr -nP show cluster format=controlport | grep -q 6817; }}
        {OUTAGE}{attempts}
        break_call
        {REBUILD}{shell_blocks()["put it in place"]}
        break_call sacctmgr rollup; if {{ {ROLL_UP} }}; then exit 1; fi; break_call
        {ROLL_UP}
        usage >usage-after
        sacct -aXDP -j $(seq -s, 2001 2060),{RUNNING_JOB} -o $columns >sacct.psv
        await registered; echo n | sacctmgr show runawayjobs >runaways-after
        mkdir again; cd again
        {REBUILD}
    """


@pytest.fixture(scope="module")
def recording():
    version = subprocess.check_output(
        [f"{PREFIX}/sbin/slurmd", "-V"], text=True, env={"SLURM_CONF": "/dev/null"}
    )
    return lost(re.search(r"\d+\.\d+", version)[0])


@pytest.fixture(scope="module")
def began(recording):
    first = min(submit for _, submit in rows_of((recording / "known.psv").read_text()))
    return int(datetime.fromisoformat(first).replace(tzinfo=timezone.utc).timestamp())


@pytest.fixture(scope="module")
def age(began):
    """The odd minutes keep the moved times from looking like another zone's."""
    return (began - int(time.time()) + 5 * 3600) // 900 * 900 + 400


@pytest.fixture(scope="module")
def truth(recording, age):
    return rows_of(moved((recording / "expected/sacct.psv").read_text(), seconds=-age))


@pytest.fixture(scope="module")
def folder(tmp_path_factory, recording, began, age, truth):
    folder = tmp_path_factory.mktemp("rebuild")
    (folder / "logs").mkdir()
    for file, name in ((LOG, f"{LOG}.1.gz"), (COMPLETIONS, f"{COMPLETIONS}.gz")):
        text = moved((recording / file).read_text(), seconds=-age)
        (folder / "logs" / name).write_bytes(gzip.compress(text.encode()))
    dump = gzip.decompress((recording / "database.sql.gz").read_bytes()).decode()
    inserts = re.findall(r"^INSERT INTO `lab_(?:job|step)_table`.*?;$", dump, re.M | re.S)
    (folder / "jobs.sql").write_text("\n".join(inserts).replace("INSERT", "REPLACE"))
    columns = ",".join(next(iter(truth.values())))
    settings = f"cd {folder}; age='({age})' span='{began} and {began + 300}' columns={columns}"
    run_in_cluster(f"{settings}\n{HOST}{script()}")
    return folder


def usage_in(path):
    rows = (line.split("|") for line in path.read_text().splitlines())
    return {user: int(seconds) for user, seconds in rows if user.startswith("user")}


def test_a_failed_step_leaves_no_queue_and_slurmctld_up(folder):
    outcomes = (folder / "outcomes").read_text().splitlines()
    assert [re.sub(r": [1-9]\d* up $", "", line) for line in outcomes] == FAILURES


def test_sacct_shows_the_truth_and_the_running_job_runs(folder, truth):
    rows = rows_of((folder / "sacct.psv").read_text())
    (running,) = (rows.pop(key) for key in list(rows) if key[0] == RUNNING_JOB)
    assert (running["State"], running["End"]) == ("RUNNING", "Unknown")
    assert rows == truth
    assert "No runaway jobs" in (folder / "runaways-after").read_text()


def test_sreport_shows_the_truth(folder, recording, truth):
    seconds = Counter()
    for row in (row for row in truth.values() if row["AllocTRES"]):
        start, end = (datetime.fromisoformat(row[column]) for column in ("Start", "End"))
        seconds[row["User"]] += (end - start).seconds * int(
            re.search(r"cpu=(\d+)", row["AllocTRES"])[1]
        )
    records = slurmpack.read(recording / "expected/dbd.messages")
    paused, resumed = (r.body.suspend_time for r in records if r.type == "DBD_JOB_SUSPEND")
    seconds["user1"] -= resumed - paused
    assert sum(usage_in(folder / "usage-before").values()) > 100 * seconds.total()
    assert usage_in(folder / "usage-after") == seconds


def test_a_second_rebuild_is_empty(folder):
    assert (folder / "again/new.queue").read_bytes() == b""
