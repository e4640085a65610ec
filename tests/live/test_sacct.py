"""Every field, on requeues, resizes and pending jobs, against the real sacct of a real cluster."""

import csv
import shlex

import pytest

from tests.live.cluster import run_in_cluster

pytestmark = pytest.mark.live

WORKLOAD = r"""
    cd /srv/work
    start_capture {folder}/dbd.pcap 'tcp port 6819'
    state() {{ [[ $(squeue -h -j $1 -o %T) == $2 ]]; }}
    has_step() {{ squeue -h -s -j $1 -o %i | grep -q "$1.0"; }}
    submit() {{ sbatch --parsable -o /dev/null "$@"; }}
    scontrol create reservation reservation=maint starttime=now duration=30 users=root nodes=n8
    sleep 2  # sacct names no reservation for a job that starts in its first second.
    # A script that outlives its killed srun would exit with 143, which 22.05 prints as 15.
    requeued=$(submit -J requeued --wrap 'srun sleep 300; true')
    resized=$(submit -J resized -N3 --wrap 'srun -N1 sleep 300 & sleep 9; srun -N1 -n1 true; wait')
    paused=$(submit -J paused -t 10 --wrap 'srun -m block:cyclic /srv/burn 20 300 0; true')
    submit -J reserved --reservation maint --mem 1500 --comment hi --wrap 'exit 3'
    submit -J het -n1 : -n2 --wrap 'srun --het-group=0,1 true'
    submit -J strided --array=1-40:3%2 -H --wrap true
    submit -J later --begin now+1hour --wrap true
    for job in $requeued $resized $paused; do await has_step $job; done; sleep 6
    scontrol requeue $requeued
    scontrol update jobid=$resized numnodes=2
    scontrol update jobid=$paused timelimit=20
    scontrol suspend $paused; sleep 2; scontrol resume $paused; sleep 1; scontrol suspend $paused
    await state $requeued PENDING
    scontrol update jobid=$requeued starttime=now
    await state $requeued RUNNING; await has_step $requeued; sleep 6
    scancel $requeued $resized $paused; sleep 8
    sacctmgr -P show assoc format=cluster,id,account,user >{folder}/names
    sacctmgr -P show qos format=id,name >>{folder}/names
    sacctmgr -P show tres >>{folder}/names
    ask() {{ sacct -a -j $(seq -s, 1001 1010) "${{@:2}}" >"{folder}/$1"; }}
    ask all -D -P -o ALL
    ask latest -P -o JobID,State,Submit
    ask plain -D
    ask scripts -B
    ask environments --env-vars
    ask allocations -X -P -o JobID,TotalCPU
    ask suspended -s S -o JobID,Start%10
    ask widths -D --units G -o 'jobid%-6,jobname%5,state%-30,maxrss,start,ncpus%1,elapsed%3'
    sacctmgr show assoc format=user,partition,id,account,cluster >{folder}/aligned
    sacctmgr show qos format=priority,name,id >>{folder}/aligned
    sacctmgr show tres >>{folder}/aligned
    getent group >>{folder}/aligned
    ask named -D -P -o JobID,User,Group,QOS,Cluster,ReqTRES
    middle=$(date -d "$(sacct -nX -j $paused -o start) 3 seconds" +%s)
    window="-S $(date -d @$middle +%FT%T) -E $(date -d @$((middle + 5)) +%FT%T)"
    echo $window >{folder}/window
    ask truncated -D -T $window -P -o JobID,Start,End,Elapsed,Suspended,CPUTimeRAW
    for flags in {filters}; do ask "filter $flags" -P -o JobID,Submit $flags; done
    for flags in {het_filters}; do sacct -P -o JobID $flags >"{folder}/het $flags"; done
    stop_capture
"""
FILTERS = ("-N n1", "-D -N n[2-3]", "-i 2-3", "-X -I 1", "-k 20", "-k 1 -K 1-0", "-X -F SchedMain")
FILTERS += ("-X --reason BeginTime", "--dup --gr 0 --alloc --nam=paused,het")
HET_FILTERS = ("-j1005", "-j1006", "-j1005 --whole-hetjob=no", "-j1006 --whole", "-j1005+1 --whole")
JOBS = ",".join(map(str, range(1001, 1011)))
# Renamed or respelled since 22.05; known only to slurmdbd; or sent before the capture began.
NOT_COMPARED = ("Reserved", "ResvCPU", "ResvCPURAW", "Flags", "McsLabel")
NOT_COMPARED += ("WCKey", "WCKeyID", "Cluster", "DBIndex")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sacct")
    lists = {"filters": shlex.join(FILTERS), "het_filters": shlex.join(HET_FILTERS)}
    run_in_cluster(WORKLOAD.format(folder=folder, **lists))
    return folder


def rows_of(text):
    return list(csv.DictReader(text.splitlines(), delimiter="|", quoting=csv.QUOTE_NONE))


def is_comparable(job_id):
    """22.05 loses the completion of a step that outlives a resize, and fills in pending jobs."""
    return not job_id.startswith(("1002.", "1007", "1008"))


def comparable(text):
    """22.05 adds an empty line after a script or an environment, and 26.05 doesn't."""
    return [line for line in text.splitlines() if line and is_comparable(line)]


def ours(cli, folder, *flags):
    outcome = cli("sacct", folder / "dbd.pcap", "--names", folder / "names", "-j", JOBS, *flags)
    assert outcome.status == 0
    return outcome.out


def test_every_field(folder, cli):
    real = rows_of((folder / "all").read_text())
    fields = [field for field in real[0] if field not in NOT_COMPARED]
    found = rows_of(ours(cli, folder, "-D", "-P", "-o", ",".join(fields)))
    assert [row["JobID"] for row in found] == [row["JobID"] for row in real]
    for row, expected in zip(found, real, strict=True):
        if is_comparable(row["JobID"]) and row["State"] != "RESIZING":
            assert row == {field: expected[field] for field in fields}


@pytest.mark.parametrize(
    ("file", "flags"),
    [
        ("latest", "-P -o JobID,State,Submit"),
        ("plain", "-D"),
        ("scripts", "-B"),
        ("environments", "--env-vars"),
        *((f"filter {flags}", f"-P -o JobID,Submit {flags}") for flags in FILTERS),
        ("allocations", "-X -P -o JobID,TotalCPU"),
        ("suspended", "-s S -o JobID,Start%10"),
        ("widths", "-D --units G -o jobid%-6,jobname%5,state%-30,maxrss,start,ncpus%1,elapsed%3"),
    ],
)
def test_layouts(folder, cli, file, flags):
    assert comparable(ours(cli, folder, *flags.split())) == comparable((folder / file).read_text())


def test_truncation(folder, cli):
    window = (folder / "window").read_text().split()
    found = ours(cli, folder, "-DTP", *window, "-o", "JobID,Start,End,Elapsed,Suspended,CPUTimeRAW")
    assert comparable(found) == comparable((folder / "truncated").read_text())


@pytest.mark.parametrize("flags", HET_FILTERS)
def test_heterogeneous_jobs(folder, cli, flags):
    found = cli("sacct", folder / "dbd.pcap", "-P", "-o", "JobID", *flags.split()).out
    assert found == (folder / f"het {flags}").read_text()


def test_aligned_listings_and_getent(folder, cli):
    fields = "JobID,User,Group,QOS,Cluster,ReqTRES"
    inputs = (folder / "dbd.pcap", folder / "aligned", "--exclude-type", "DBD_GOT_*")
    found = cli("sacct", *inputs, "-DP", "-j", JOBS, "-o", fields).out
    assert comparable(found) == comparable((folder / "named").read_text())
