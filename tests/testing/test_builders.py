import pytest

import slurmpack
from slurmpack import RELEASES, EncodeError
from slurmpack.messages import DbdStepComplete, NodeInfo
from slurmpack.messages.catalog import all_types
from slurmpack.testing import build, build_usage
from slurmpack.wire import BATCH_STEP


def test_every_type_builds_in_its_first_and_last_release():
    for found in all_types():
        for release in {*found.releases[:1], *found.releases[-1:]}:
            message = build(found.name, release)
            assert (
                slurmpack.decode(found.cls, slurmpack.encode(message, release), release) == message
            )


@pytest.mark.parametrize("release", RELEASES)
def test_one_call_serves_every_release(release):
    step = build(DbdStepComplete, release, job_id=12, step_id=BATCH_STEP, state=5, user_cpu_sec=9)
    assert str(step.step_id) == "12.batch"
    assert step.state == (5 if release >= "14.11" else None)
    assert step.job_submit_time < step.start_time < step.end_time
    assert (step.jobacct.user_cpu_seconds, step.jobacct.peak_memory_bytes) == (9.5, 64 << 20)
    assert build(DbdStepComplete, release, step_id=step.step_id).step_id == step.step_id


def test_defaults_follow_the_values_given():
    assert build("REQUEST_STEP_COMPLETION", "14.03", range_first=4).range_last == 4
    assert build("DBD_JOB_COMPLETE", "22.05", exit_code=256).job_state == 5
    usage = build_usage("22.05", memory_bytes=5)
    assert build("DBD_STEP_COMPLETE", "22.05", jobacct=usage).jobacct is usage


@pytest.mark.parametrize("values", [{"exitcode": 1}, {"exit_code": -1}, {"step_id": "0"}])
def test_a_mistake_is_an_error(values):
    with pytest.raises(EncodeError, match=next(iter(values))):
        build("DBD_STEP_COMPLETE", "22.05", **values)


@pytest.mark.parametrize("release", RELEASES[-8:])
def test_counts_follow_their_lists_and_records_nest(release):
    nodes = [build(NodeInfo, release, name="n1"), build("NodeInfo", release, name="n2")]
    listing = build("RESPONSE_NODE_INFO", release, node_array=[*nodes, {"name": "n3"}])
    assert listing.record_count == 3
    assert [node.name for node in listing.node_array] == ["n1", "n2", "n3"]
    assert build("RESPONSE_NODE_INFO", release, node_array=[], record_count=0).node_array == []
    launch = build(
        "REQUEST_BATCH_JOB_LAUNCH",
        release,
        argv=["a", "b"],
        cpus_per_node=[2, 4],
        cpu_count_reps=[1, 1],
        step_id={"job_id": 7},
    )
    assert (launch.argc, launch.envc, launch.num_cpu_groups) == (2, 1, 2)
    assert str(launch.cred.arg.step_id) == "7.batch"


def test_a_mistake_in_a_nested_record_is_an_error():
    with pytest.raises(EncodeError, match="nmae"):
        build("RESPONSE_NODE_INFO", "26.05", node_array=[{"nmae": "n1"}])
    with pytest.raises(EncodeError, match="nmae"):
        build(NodeInfo, "26.05", nmae="n1")
