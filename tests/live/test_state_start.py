"""For each state file, cut, zeroed, emptied and missing, `check` says what slurmctld then does."""

import json

import pytest

from slurmpack.protocol.state import TOP_FILES
from tests.live.cluster import run_in_cluster

pytestmark = pytest.mark.live

IN_AN_OUTAGE = ["last_tres", "assoc_mgr_state"]
USUAL = [name for name in TOP_FILES if name not in IN_AN_OUTAGE]
DAMAGES = ["cut", "zeroed", "emptied", "missing"]
ROWS = {"job_state": 3, "node_state": 2, "resv_state": 3, "trigger_state": 3}
SCRIPT = f"""
gone() {{ ! ps -o stat= -p "$1" | grep -qv Z; }}
stop() {{ pid=$(cat "/srv/$1.pid"); kill "$pid"; await gone "$pid"; }}
starts() {{ python -m tests.live.damaged_starts "$@"; }}
reserve() {{ scontrol create reservation starttime=now+1day duration=30 users=root "$@"; }}
{{
  for _ in 1 2 3; do job=$(sbatch --parsable -o /dev/null -A physics -H --wrap true); done
  scontrol update nodename=n[4,8] state=drain reason=fan
  reserve nodes=n1; reserve nodes=n2 corecnt=2 || reserve nodes=n2 tres=cpu=2
  reserve licenses=solver:2 flags=any_nodes
  strigger --set --node --down --program=/bin/true
  strigger --set --node=n3 --fail --program=/bin/true
  strigger --set --jobid="$job" --fini --program=/bin/true
}} >&2
stop slurmctld
cp -a /srv/state /srv/whole
starts whole job_state
starts {",".join(DAMAGES)} {" ".join(USUAL)}
starts missing "hash.*/job.$job"
starts missing {" ".join(IN_AN_OUTAGE)}
stop slurmdbd
starts cut,zeroed {" ".join(IN_AN_OUTAGE)}
"""


@pytest.fixture(scope="module")
def trials():
    printed = run_in_cluster(SCRIPT, extra_conf="PriorityType=priority/multifactor")
    return [json.loads(line) for line in printed.splitlines()]


def predicts_start(trial):
    refusals = (f["check"] == "cluster-name" or f.get("starts") is False for f in trial["findings"])
    return not any(refusals)


def test_a_whole_folder_starts_with_everything(trials):
    assert (trials[0]["findings"], trials[0]["rows"]) == ([], ROWS)


def test_check_says_whether_slurmctld_starts(trials):
    assert len(trials) == 8 + len(DAMAGES) * len(USUAL)
    assert [trial for trial in trials if predicts_start(trial) != trial["starts"]] == []


def test_check_names_the_file_of_each_refusal_and_loss(trials):
    for trial in (trial for trial in trials if trial["rows"] != ROWS):
        name = trial["file"].removeprefix("hash.*/")
        assert any(name in finding["source"] for finding in trial["findings"]), trial


def test_slurmctld_keeps_as_many_reservations_as_check_says(trials):
    (trial,) = (t for t in trials if (t["file"], t["damage"]) == ("resv_state", "cut"))
    (forecast,) = (finding for finding in trial["findings"] if finding["check"] == "loader")
    assert 0 < trial["rows"]["resv_state"] == forecast["kept"] < ROWS["resv_state"]
