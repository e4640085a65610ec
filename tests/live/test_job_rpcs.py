"""Commands and options that no recording has, on a real cluster."""

import pytest

import slurmpack
from slurmpack.output.summaries import summarise
from tests.live.cluster import run_in_cluster

pytestmark = pytest.mark.live

SCRIPT = """
    start_capture {folder}/pcap 'tcp and not port 3306'
    strace -f -ttt -yy -xx -s 1000000 -e trace=read,write,close -o {folder}/strace \\
        -p "$(cat /srv/slurmd-n1.pid)" 2>/srv/strace.log & tracer=$!
    await grep -q attached /srv/strace.log
    cd /srv/work; echo small >file

    sbatch --test-only -N2 --wrap true
    salloc -w n1 -n1 : -w n2 -n2 srun --mpi=pmi2 true : true
    job=$(sbatch --parsable -w n1,n2 -N2 --wrap 'sbcast file /srv/work/copy-%N; srun sleep 60')
    await sh -c "squeue -h -s -j $job -o %i | grep -q $job.0"; sleep 1
    timeout -s KILL 2 sattach $job.0 || true
    scontrol update stepid=$job.0 timelimit=5
    scontrol notify $job hello
    scancel $job
    held=$(sbatch --parsable -H --array=1-3 --wrap true)
    scontrol top $held || true
    scontrol update jobid=${{held}}_2 priority=0 comment=
    scontrol requeue $held || true
    scancel -u root

    stop_capture; kill $tracer; wait $tracer || true
"""


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jobs")
    run_in_cluster(SCRIPT.format(folder=folder))
    return list(slurmpack.read([folder / "pcap", folder / "strace"]))


def test_every_body_encodes_to_its_bytes(records):
    for record in records:
        if record.channel == "rpc" or record.type == "STEPD_INIT":
            assert record.body is not None, record.type
            assert slurmpack.encode(record.body, record.release) == record.raw


@pytest.mark.parametrize(
    ("type_", "phrase"),
    [
        ("REQUEST_JOB_WILL_RUN", "nodes=2"),
        ("RESPONSE_JOB_WILL_RUN", "partition=batch"),
        ("REQUEST_HET_JOB_ALLOCATION", "components=2"),
        ("RESPONSE_JOB_SBCAST_CRED", "nodes=n[1-2]"),
        ("REQUEST_FILE_BCAST", "block=1 size=6B"),
        ("RESPONSE_STEP_LAYOUT", "nodes=n[1-2] tasks=2"),
        ("RESPONSE_REATTACH_TASKS", "node=n2 rc=0 pids="),
        ("REQUEST_UPDATE_JOB_STEP", ".0 limit=00:05:00"),
        ("REQUEST_JOB_NOTIFY", "message=hello"),
        ("REQUEST_UPDATE_JOB", '_2 priority=0 comment=""'),
        ("REQUEST_TOP_JOB", "job="),
    ],
)
def test_summaries_tell_what_was_typed(records, type_, phrase):
    lines = [summarise(record) for record in records if record.type == type_]
    assert any(phrase in line for line in lines), lines


def test_a_heterogeneous_mpi_step_is_handed_to_its_slurmstepd(records):
    inits = [record.body for record in records if record.type == "STEPD_INIT"]
    (init,) = (init for init in inits if init.mpi_conf and init.mpi_conf.mpi_type == "pmi2")
    assert (init.msg.het_job_nnodes, init.msg.het_job_ntasks) == (2, 3)
    assert init.msg.het_job_tids == [[0], [1, 2]]
