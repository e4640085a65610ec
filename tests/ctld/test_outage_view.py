"""A state folder behind a controller's port."""

import shutil
import sys

import pytest

from slurmpack.ctld.outage import OutageView
from slurmpack.errors import DamagedInputError, UnreadableInputError
from slurmpack.messages.states import JOB_REASON, job_state_name
from slurmpack.testing import FakeDbd, FakeSlurm
from slurmpack.wire.releases import as_release
from tests.ctld.asking import ask, sbatch, squeue
from tests.recordings import each_lost, expected_rows, lost


@pytest.fixture
def state(tmp_path):
    return shutil.copytree(lost("22.05") / "state", tmp_path / "state")


@each_lost()
def test_the_queue_and_the_nodes_are_as_recorded(name):
    release = as_release(name)
    with OutageView(lost(name) / "state", auth="none") as view:
        jobs, nodes = squeue(view, release), ask(view, "REQUEST_NODE_INFO", release).node_array
    recorded = expected_rows(name, "squeue.psv", lost)
    assert len(jobs) == len(recorded)
    for row in recorded:
        job = jobs[int(row["JOBID"].partition("_")[0])]
        assert [
            row[key] for key in ("NAME", "USER", "QOS", "STATE", "REASON", "NODES", "CPUS")
        ] == [
            *(job.name, job.user_name, job.qos, job_state_name(job.job_state)),
            *(JOB_REASON.spell(job.state_reason, release), str(job.num_nodes), str(job.num_cpus)),
        ]
    printed = (lost(name) / "expected" / "scontrol-node.txt").read_text().splitlines()
    for node, line in zip(nodes, printed, strict=True):
        assert f" CPUAlloc={node.alloc_cpus} " in line
        assert f" CfgTRES={node.tres_fmt_str} AllocTRES={node.alloc_tres_fmt_str or ''} " in line


def test_it_changes_nothing_and_answers_no_slurmd(state):
    with OutageView(state, auth="none") as view:
        before = squeue(view)
        assert sbatch(view) == "ESLURM_NOT_SUPPORTED"
        assert ask(view, "REQUEST_KILL_JOB", sjob_id="2022", signal=9) == "ESLURM_NOT_SUPPORTED"
        for name in ("MESSAGE_NODE_REGISTRATION_STATUS", "REQUEST_COMPLETE_BATCH_SCRIPT"):
            assert ask(view, name) is None
        assert squeue(view) == before
        with open(view.slurm_conf) as configuration:
            assert "NodeName" not in configuration.read()


def test_a_missing_file_is_not_an_empty_cluster(state):
    (state / "job_state").unlink()
    with OutageView(state, auth="none") as view:
        assert ask(view, "REQUEST_JOB_INFO") == "ESLURM_NOT_SUPPORTED"
        assert len(ask(view, "REQUEST_NODE_INFO").node_array) == 8
    assert "no job_state" in str(view.errors[0])


def test_damage_is_reported(state, cli):
    (state / "node_state").write_bytes((state / "node_state").read_bytes()[:-20])
    with pytest.raises(DamagedInputError, match="node_state"):
        FakeSlurm(state, auth="none")
    outcome = cli("ctld", "serve", state, "--auth", "none", "--", sys.executable, "-c", "")
    assert outcome.status == 1
    assert "node_state" in outcome.err
    assert "saved at 2026-12-29T21:30:31" in outcome.err


def test_two_state_folders_are_refused(state):
    with pytest.raises(UnreadableInputError, match="a controller has one"):
        OutageView([state, lost("22.05") / "state"], auth="none")


def test_a_test_can_go_on_from_a_saved_state(state):
    with FakeSlurm(state, auth="none") as slurm:
        assert sbatch(slurm).id == 2027
        assert (slurm.jobs[2022].state, slurm.jobs[2025].reason) == ("RUNNING", "BeginTime")
        slurm.jobs[2022].finish()
        assert (slurm.nodes["n1"].state, slurm.jobs[2023].reason) == ("IDLE", "None")
        slurm.advance(3700)
        assert slurm.jobs[2026].state == "TIMEOUT"


@pytest.mark.parametrize("server", [OutageView, FakeDbd])
def test_seff_learns_the_name_of_the_cluster(state, server):
    with server(state, auth="none") as served:
        configuration = ask(served, "REQUEST_BUILD_INFO", as_release("22.05"))
    # Slurm's Perl module crashes on an empty list here.
    assert (configuration.cluster_name, configuration.select_conf_key_pairs) == ("lab", None)
