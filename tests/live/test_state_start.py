"""For each state file, cut, zeroed, emptied and missing, `check` says what slurmctld then does."""

import json

import pytest

from slurmpack.protocol.state import TOP_FILES
from tests.live.cluster import run_in_cluster

pytestmark = pytest.mark.live

IN_AN_OUTAGE = ["last_tres", "assoc_mgr_state"]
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
starts usual whole job_state
starts usual {",".join(DAMAGES)} {" ".join(TOP_FILES)}
stop slurmdbd
# This job fails during recovery, and slurmctld can deadlock if it then tells slurmdbd at once.
starts usual missing "hash.*/job.$job"
starts outage whole job_state
starts outage {",".join(DAMAGES)} {" ".join(IN_AN_OUTAGE)}
starts -i ignoring cut,zeroed {" ".join(IN_AN_OUTAGE)}
echo AccountingStorageEnforce=associations >>"$SLURM_CONF"
starts enforcing missing assoc_mgr_state
"""


@pytest.fixture(scope="module")
def groups():
    printed = run_in_cluster(SCRIPT, extra_conf="PriorityType=priority/multifactor")
    groups = {}
    for group, trial in map(json.loads, printed.splitlines()):
        groups.setdefault(group, []).append(trial)
    return groups


def predicted(trial):
    refusals = (f["check"] == "cluster-name" or f.get("starts") is False for f in trial["findings"])
    return "dies" if any(refusals) else "starts"


def forecast_of(trial):
    (forecast,) = (finding for finding in trial["findings"] if finding["check"] == "loader")
    return forecast


@pytest.mark.parametrize("group", ["usual", "outage"])
def test_a_whole_folder_starts_with_everything(groups, group):
    whole = groups[group][0]
    assert (whole["findings"], whole["outcome"], whole["rows"]) == ([], "starts", ROWS)


def test_check_says_whether_slurmctld_starts(groups):
    assert len(groups["usual"]) == 2 + len(DAMAGES) * len(TOP_FILES)
    assert [trial for trial in groups["usual"] if predicted(trial) != trial["outcome"]] == []


def test_check_says_what_slurmctld_does_while_slurmdbd_is_down(groups):
    trials = groups["outage"][1:]
    assert len(trials) == len(DAMAGES) * len(IN_AN_OUTAGE)
    assert [t for t in trials if forecast_of(t)["without_slurmdbd"] != t["outcome"]] == []


def test_check_says_what_ignoring_the_damage_does(groups):
    assert len(groups["ignoring"]) == 2 * len(IN_AN_OUTAGE)
    for trial in groups["ignoring"]:
        verb = {"starts": "lack", "waits": "wait", "dies": "die"}[trial["outcome"]]
        assert f"with -i would {verb} " in forecast_of(trial)["message"], trial


def test_check_says_what_enforced_associations_change(groups):
    (trial,) = groups["enforcing"]
    words = {"waits": "would wait ", "dies": "die if AccountingStorageEnforce"}[trial["outcome"]]
    assert words in forecast_of(trial)["message"]


def test_check_names_the_file_of_each_refusal_and_loss(groups):
    for trial in (trial for trial in groups["usual"] + groups["outage"] if trial["rows"] != ROWS):
        name = trial["file"].removeprefix("hash.*/")
        assert any(name in finding["source"] for finding in trial["findings"]), trial


def test_slurmctld_keeps_as_many_reservations_as_check_says(groups):
    (trial,) = (t for t in groups["usual"] if (t["file"], t["damage"]) == ("resv_state", "cut"))
    assert 0 < trial["rows"]["resv_state"] == forecast_of(trial)["kept"] < ROWS["resv_state"]
