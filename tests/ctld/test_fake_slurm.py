"""The fake's rules, with no Slurm installed. tests/live compares it with the real controller."""

import time

import pytest

from slurmpack.dbd import DbdClient
from slurmpack.messages.states import JOB_REASON, job_state_name
from slurmpack.testing import FakeSlurm
from slurmpack.wire import NO_VAL
from tests.ctld.asking import NEWEST, ask, each_release, sbatch, squeue, update

SUCCESS = "SLURM_SUCCESS"


@pytest.fixture
def slurm():
    with FakeSlurm(auth="none", config={"Licenses": "solver:2"}) as fake:
        fake.add_nodes("n[1-2]", cpus=4, memory_mib=4000)
        fake.add_nodes("g1", cpus=4, memory_mib=4000, gpus=2, gpu_type="a100", features="big,ib")
        yield fake


def accounted(slurm):
    with DbdClient("127.0.0.1", slurm._dbd.port, cluster=slurm.cluster, auth="none") as client:
        return list(client.jobs(job_ids=list(slurm.jobs), duplicates=True))


@each_release
def test_every_release_sees_the_same_cluster(slurm, release):
    job = sbatch(slurm, release, name="train", min_nodes=2, num_tasks=6, script="#!/bin/sh\nx")
    sbatch(slurm, release, array_inx="1-5:2%2", dependency="afterok:1")
    job.start().add_step("solve", tasks=6, cpu_seconds=30, max_rss=1 << 20)
    slurm.add_reservation("works", "g1")
    slurm.nodes["g1"].drain("fan")
    running, array = squeue(slurm, release, show_flags=2).values()
    assert (running.name, running.nodes, running.job_resrcs.cpus) == ("train", "n[1-2]", [4, 2])
    assert running.tres_alloc_str == "cpu=6,mem=600M,node=2,billing=6"
    assert (array.array_task_str, array.dependency) == ("0x2A", "afterok:1(unfulfilled)")
    assert JOB_REASON.spell(array.state_reason, release) == "Dependency"
    nodes = ask(slurm, "REQUEST_NODE_INFO", release).node_array
    assert [(n.alloc_cpus, n.reason) for n in nodes] == [(4, None), (2, None), (0, "fan")]
    (partition,) = ask(slurm, "REQUEST_PARTITION_INFO", release).partition_array
    assert (partition.nodes, partition.total_cpus) == ("n[1-2],g1", 12)
    every = {"job_id": NO_VAL, "step_id": NO_VAL}
    steps = ask(slurm, "REQUEST_JOB_STEP_INFO", release, step_id=every).job_steps
    assert [(str(step.step_id), step.nodes) for step in steps] == [
        ("1.batch", "n1"),
        ("1.0", "n[1-2]"),
    ]
    usage = ask(slurm, "REQUEST_JOB_STEP_STAT", release, step_id={"job_id": 1, "step_id": 0})
    assert (usage.num_tasks, usage.jobacct.user_cpu_sec) == (6, 30)
    (reservation,) = ask(slurm, "REQUEST_RESERVATION_INFO", release).reservation_array
    assert (reservation.name, reservation.node_inx.set) == ("works", [2])
    assert ask(slurm, "REQUEST_BATCH_SCRIPT", release, step_id={"job_id": 1}).script == job.script
    assert ask(slurm, "REQUEST_BUILD_INFO", release).next_job_id == 3
    assert ask(slurm, "REQUEST_STATS_INFO", release, command_id=1).jobs_submitted == 4
    assert ask(slurm, "REQUEST_SHARE_INFO", release).assoc_shares_list[0].name == "root"
    assert ask(slurm, "REQUEST_LICENSE_INFO", release).lic_array[0].total == 2
    assert ask(slurm, "REQUEST_KILL_JOB", release, sjob_id="2_3", signal=9) == SUCCESS
    assert squeue(slurm, release)[2].array_task_str == "0x22"
    if release >= "24.05":
        assert len(ask(slurm, "REQUEST_JOB_STATE", release).jobs) == 2
        asked = {"jobs_array": ["1", "77"], "signal": 9, "state": 12}
        (failure,) = ask(slurm, "REQUEST_KILL_JOBS", release, **asked).job_responses
        assert (failure.real_job_id, job.state) == (77, "CANCELLED")
    assert slurm.errors == []


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"partition": "other"}, "INVALID_PARTITION_NAME"),
        ({"cpus_per_task": 5}, "REQUESTED_NODE_CONFIG_UNAVAILABLE"),
        ({"pn_min_memory": 4001}, "REQUESTED_NODE_CONFIG_UNAVAILABLE"),
        ({"tres_per_node": "gres/gpu:3"}, "REQUESTED_NODE_CONFIG_UNAVAILABLE"),
        ({"tres_per_job": "gres/gpu:v100:1"}, "REQUESTED_NODE_CONFIG_UNAVAILABLE"),
        ({"tres_per_node": "gres/fpga"}, "INVALID_GRES"),
        ({"features": "big&small"}, "INVALID_FEATURE"),
        ({"req_nodes": "n["}, "INVALID_NODE_NAME"),
        ({"licenses": "solver:3"}, "INVALID_LICENSES"),
        ({"dependency": "afterok:9"}, "DEPENDENCY"),
        ({"num_tasks": 4 * 10**9, "cpus_per_task": 2}, "BAD_TASK_COUNT"),
        ({"array_inx": "5-1001"}, "INVALID_ARRAY"),
    ],
)
def test_what_does_not_exist_is_refused(slurm, options, error):
    assert sbatch(slurm, **options) == f"ESLURM_{error}"
    assert not slurm.jobs


@pytest.mark.parametrize(
    ("options", "nodes", "held"),
    [
        ({"num_tasks": 5}, "n[1-2]", "cpu=5,mem=500M,node=2,billing=5"),
        ({"tres_per_job": "gres/gpu:2"}, "g1", "cpu=1,mem=100M,node=1,billing=1,gres/gpu=2"),
        ({"features": "(x|ib)&big"}, "g1", "cpu=1,mem=100M,node=1,billing=1"),
        ({"shared": 0}, "n1", "cpu=4,mem=400M,node=1,billing=4"),
        ({"exc_nodes": "n1", "pn_min_memory": 0}, "n2", "cpu=1,mem=4000M,node=1,billing=1"),
        ({"req_nodes": "n2", "min_nodes": 2}, "n[1-2]", "cpu=2,mem=200M,node=2,billing=2"),
    ],
)  # fmt: skip
def test_a_job_starts_on_the_first_nodes_that_fit(slurm, options, nodes, held):
    sbatch(slurm, **options).start()
    assert (squeue(slurm)[1].nodes, squeue(slurm)[1].tres_alloc_str) == (nodes, held)


@pytest.mark.parametrize(
    ("end", "state", "status", "step_state"),
    [
        ({}, "COMPLETED", 0, "COMPLETED"),
        ({"exit_code": 3}, "FAILED", 3 << 8, "FAILED"),
        ({"signal": 11}, "FAILED", 11, "CANCELLED"),
        ({"state": "OUT_OF_MEMORY"}, "OUT_OF_MEMORY", 253, "OUT_OF_MEMORY"),
        ({"state": "TIMEOUT"}, "TIMEOUT", 0, "CANCELLED"),
        ({"state": "PREEMPTED"}, "PREEMPTED", 0, "CANCELLED"),
    ],
)
def test_accounting_agrees_on_how_a_job_ended(slurm, end, state, status, step_state):
    began = int(time.time())
    job = sbatch(slurm).start()
    assert job_state_name(accounted(slurm)[0].state) == "RUNNING"
    slurm.advance(600)
    job.finish(**end)
    (row,) = accounted(slurm)
    assert (job.state, job_state_name(row.state), row.exitcode) == (state, state, status)
    assert 600 <= row.end - row.start <= 600 + time.time() - began
    assert [job_state_name(step.state) for step in row.steps] == [step_state]
    assert slurm.nodes["n1"].state == "IDLE"


def test_a_failed_node_ends_or_requeues_its_jobs(slurm):
    again, once = sbatch(slurm).start("n1"), sbatch(slurm, requeue=0).start("n1")
    slurm.nodes["n1"].fail(requeue=True)
    assert (again.state, once.state, slurm.nodes["n1"].state) == ("PENDING", "NODE_FAIL", "DOWN")
    assert again.start().nodes == ["n2"]
    runs = [job_state_name(row.state) for row in accounted(slurm) if row.jobid == again.id]
    assert runs == ["NODE_FAIL", "RUNNING"]


def test_time_passes_without_sleeping(slurm):
    limited = sbatch(slurm, time_limit=10).start()
    later = sbatch(slurm, begin_time=squeue(slurm)[1].start_time + 300)
    assert later.reason == "BeginTime"
    slurm.advance(600)
    assert (limited.state, later.reason) == ("RUNNING", "None")
    slurm.advance(60)
    assert job_state_name(squeue(slurm)[1].job_state) == "TIMEOUT"
    slurm.advance(300)
    assert list(squeue(slurm)) == [2]
    assert ask(slurm, "REQUEST_JOB_INFO_SINGLE", step_id={"job_id": 1}) == "ESLURM_INVALID_JOB_ID"
    assert accounted(slurm)[0].end - accounted(slurm)[0].start == 600


def test_dependencies_follow_every_task_of_an_array(slurm):
    array = sbatch(slurm, array_inx="0-2%1")
    after_all, paired = (
        sbatch(slurm, dependency="afterok:1"),
        sbatch(slurm, array_inx="0-2", dependency="aftercorr:1"),
    )
    first = array.start()
    assert (first.id, first.task, array.reason) == (4, 0, "JobArrayTaskLimit")
    first.finish()
    assert [task.reason for task in paired.tasks] == ["None", "Dependency", "Dependency"]
    slurm.jobs["1_2"].finish(exit_code=1)
    assert after_all.reason == "Dependency"
    array.finish()
    assert [task.state for task in array.wait(0).tasks] == ["COMPLETED", "COMPLETED", "FAILED"]
    assert after_all.reason == paired.tasks[2].reason == "DependencyNeverSatisfied"


def test_a_long_chain_of_hopeless_jobs_is_cancelled():
    with FakeSlurm(auth="none") as slurm:
        for number in range(300):
            last = sbatch(slurm, dependency=(number and f"afterok:{number}") or None, bitflags=1)
        slurm.jobs[1].finish("CANCELLED")
        assert last.state == "CANCELLED"


def test_accounting_has_the_last_of_several_quick_changes(slurm):
    sbatch(slurm)
    for name in "c", "a", "b", "a":
        update(slurm, 1, name=name)
    assert accounted(slurm)[0].jobname == "a"


def test_a_reason_can_be_any_text(slurm):
    known, other = sbatch(slurm), sbatch(slurm)
    known.reason, other.reason = "QOSMaxJobsPerUserLimit", "waiting for a tape"
    assert JOB_REASON.spell(squeue(slurm)[1].state_reason, NEWEST) == "QOSMaxJobsPerUserLimit"
    assert squeue(slurm)[2].state_desc == "waiting for a tape"


def test_impossible_moves_are_errors(slurm):
    held, large = sbatch(slurm, priority=0), sbatch(slurm, cpus_per_task=4)
    sbatch(slurm).start("n1")
    for move, text in (
        (held.start, "JobHeldUser"),
        (held.requeue, "it is PENDING"),
        (held.add_step, "it is PENDING"),
        (lambda: large.start("n1"), "not free on n1"),
        (lambda: large.start("n7"), "no node 'n7'"),
        (lambda: large.finish("RUNNING"), "not a state in which"),
        (lambda: slurm.add_nodes("n2"), "exists already"),
        (lambda: slurm.add_nodes("n3", features="a\nb=c"), "not a name"),
        (lambda: slurm.advance(-1), "can't be advanced"),
    ):
        with pytest.raises(ValueError, match=text):
            move()
    with pytest.raises(TimeoutError, match=r"still PENDING \(JobHeldUser\)"):
        held.wait(0)


def test_a_refused_update_changes_nothing(slurm):
    job = sbatch(slurm)
    assert update(slurm, 1, name="new", cpus_per_task=9).endswith("NODE_CONFIG_UNAVAILABLE")
    assert update(slurm, 1, name="new", network="fast") == "ESLURM_NOT_SUPPORTED"
    assert (job.name, squeue(slurm)[1].cpus_per_task) == ("job", 1)
    assert "a change of network" in str(slurm.errors[0])


def test_other_requests_are_named_with_their_command(slurm):
    assert ask(slurm, "REQUEST_PRIORITY_FACTORS") == "ESLURM_NOT_SUPPORTED"
    assert [str(error) for error in slurm.errors] == [
        "REQUEST_PRIORITY_FACTORS is not supported; it is likely from sprio"
    ]


def test_faults_are_scripted_as_in_the_other_fakes(slurm):
    slurm.inject("REQUEST_SUBMIT_BATCH_JOB", error="ESLURM_ACCOUNTING_POLICY")
    slurm.inject(close=True)
    slurm.inject("DBD_GET_JOBS_COND", error="ESLURM_ACCESS_DENIED")
    assert sbatch(slurm) == "ESLURM_ACCOUNTING_POLICY"
    assert ask(slurm, "REQUEST_JOB_INFO") is None
    assert (sbatch(slurm).id, list(squeue(slurm))) == (1, [1])
    with pytest.raises(Exception, match="ESLURM_ACCESS_DENIED"):
        accounted(slurm)


def test_another_user_is_refused(slurm, monkeypatch):
    monkeypatch.setattr("slurmpack.ctld.fake.peer_uid", lambda _: 54321)
    assert sbatch(slurm) == "ESLURM_ACCESS_DENIED"


def test_a_described_job_is_seen_by_every_command(slurm):
    steps = [{"name": "batch", "max_rss": 1 << 20}, {"name": "solve", "exit_code": 2}]
    slurm.add_job(7, user="maria", account="physics", elapsed=90, exit_code=2, steps=steps)
    slurm.add_job("9_1", state="RUNNING", nodes=2, cpus=8)
    slurm.add_job("9_2", state="PENDING")
    assert [job.state for job in slurm.jobs.values()] == ["FAILED", "RUNNING", "PENDING"]
    assert (squeue(slurm)[7].account, squeue(slurm)[9].nodes) == ("physics", "n[1-2]")
    assert slurm.nodes["n2"].state == "ALLOCATED"
    row = next(row for row in accounted(slurm) if row.jobid == 7)
    assert (row.user, row.end - row.start, len(row.steps)) == ("maria", 90, 2)
    with pytest.raises(ValueError, match="exists"):
        slurm.add_job("9_2")
