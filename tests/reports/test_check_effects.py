"""What `check` and `spool repair` say that a queue would do to the database."""

import json
import os
import shutil

import pytest

from slurmpack.messages import DbdFlushJobs
from tests.queues import bodies_of, frame_of, frames_of, garbled, real_frames
from tests.recordings import CASES, busy, each_busy

QUEUE = real_frames("26.05")


@pytest.fixture
def found(cli):
    def run(frames, *flags):
        outcome = cli("check", "-", "--format", "json", *flags, stdin=b"".join(frames))
        findings = json.loads(outcome.out)["findings"]
        assert outcome.status == bool(findings)
        return [(f["check"], f["severity"], f.get("step") or f.get("job_id")) for f in findings]

    return run


def case(name):
    return frames_of((CASES / f"{name}.queue").read_bytes())


def places(type_name, frames=QUEUE):
    """Each message of that class, with its index among the frames."""
    bodies = enumerate(bodies_of(frames), 1)
    return [(index, body) for index, body in bodies if type(body).__name__ == type_name]


def without(index, frames=QUEUE):
    return frames[:index] + frames[index + 1 :]


@each_busy()
def test_a_busy_clusters_queue_and_archives_are_sound(cli, name):
    paths = [busy(name) / "state" / "dbd.messages", *busy(name).glob("archive")]
    assert cli("check", *paths)[:2] == (0, "")


def test_joined_queues_set_finished_steps_back_to_running(found):
    errors = [f for f in found(case("repaired") + case("rewritten")[1:]) if f[1] == "error"]
    steps = "1002.batch", "1003.batch", "1003.0", "1002.0"
    assert errors == [("start-after-end", "error", step) for step in steps]


def test_a_job_ends_and_its_step_never_does(cli, found):
    outcome = cli("check", CASES / "step-without-end.queue")
    assert outcome.status == 1
    assert "job 1003 ends, and step 1003.0 never does" in outcome.out
    assert found(case("step-without-end"), "--job", "1002") == []


@pytest.mark.parametrize("name", ["22.05", "26.05"])
def test_the_rest_of_a_partly_delivered_queue_is_sound(found, name):
    version, *messages = real_frames(name)
    for start in range(0, len(messages), 3):
        assert found([version, *messages[start:]]) == []


def test_a_suspension_that_is_repeated_or_lacks_its_partner(found):
    (first, suspension), (second, _) = places("DbdJobSuspend")
    job, pair = suspension.job_id, [QUEUE[first], QUEUE[second]]
    for repeat in (pair, pair[1:]):
        frames = QUEUE[: second + 1] + repeat + QUEUE[second + 1 :]
        assert found(frames) == [("repeated-suspension", "error", job)]
    for index in (first, second):
        assert found(without(index)) == [("unpaired-suspension", "warning", job)]


def test_a_pending_jobs_start_sent_late_erases_its_start_time(found):
    index, start = next(p for p in places("DbdJobStart") if not p[1].start_time)
    assert found([*QUEUE, QUEUE[index]]) == [("start-after-end", "error", start.job_id)]


def test_a_job_that_lost_either_of_its_starts(found):
    queue = frames_of((busy("26.05") / "state" / "dbd.messages").read_bytes())
    job = places("DbdJobSuspend", queue)[0][1].job_id
    starts = [index for index, body in places("DbdJobStart", queue) if body.job_id == job]
    for index in (starts[0], starts[-1]):
        assert found(without(index, queue)) == [("job-without-start", "warning", job)]


def test_an_old_node_event_and_an_old_flush(found):
    queue = real_frames("22.05")
    down, _ = places("DbdNodeState", queue)[0]
    assert found([*queue, queue[down]]) == [("old-node-event", "error", None)]
    for time, expected in ((1, [("old-flush", "error", None)]), (1 << 32, [])):
        flush = DbdFlushJobs(cluster_nodes=None, event_time=time, tres_str=None)
        assert found([*queue, frame_of("DBD_FLUSH_JOBS", flush, "22.05")]) == expected


@pytest.mark.parametrize(
    ("release", "expected"), [("25.05", []), ("25.11", [("no-index", "warning", None)])]
)
def test_jobs_with_no_index_are_lost_on_a_recent_slurmdbd(found, release, expected):
    assert found(real_frames("24.05"), "--for-release", release) == expected


def test_they_are_lost_also_in_a_queue_that_loads(found, cli, tmp_path):
    (tmp_path / "in").write_bytes(b"".join(real_frames("24.05")))
    cli("spool", "convert", tmp_path / "in", "--to-release", "25.05", "-o", tmp_path / "out")
    frames = [(tmp_path / "out").read_bytes()]
    assert found(frames, "--for-release", "26.05") == [("no-index", "error", None)]


@pytest.mark.parametrize("harm", [garbled, lambda whole: whole[:20], lambda whole: whole[:-1]])
def test_repair_names_what_lost_a_record(cli, tmp_path, harm):
    queue = real_frames("22.05")
    step_start, step_end, job_end = (
        places(name, queue)[2] for name in ("DbdStepStart", "DbdStepComplete", "DbdJobComplete")
    )
    for index, body in (step_start, step_end, job_end):
        data = b"".join([*queue[:index], harm(queue[index]), *queue[index + 1 :]])
        outcome = cli("spool", "repair", "-", "-o", tmp_path / "o", "--force", stdin=data)
        (warning,) = (line for line in outcome.err.splitlines() if "warning" in line)
        assert (f"job {body.job_id}" if index == job_end[0] else f"step {body.step_id}") in warning


def test_repair_names_the_step_of_a_record_whose_framing_alone_is_damaged(cli, tmp_path):
    index, body = places("DbdStepComplete")[0]
    data = b"".join([QUEUE[0], QUEUE[index][:-1] + b"\0", *QUEUE[index + 1 :]])
    outcome = cli("spool", "repair", "-", "-o", tmp_path / "o", stdin=data)
    assert f"seems to be of step {body.step_id}" in outcome.err


@pytest.fixture
def state(tmp_path):
    (folder := tmp_path / "state").mkdir()
    for name in ("job_state", "dbd.messages"):
        shutil.copyfile(busy("26.05") / "state" / name, folder / name)
        os.utime(folder / name, (1e9, 1e9))
    return folder


@pytest.mark.parametrize("command", ["check", "stats", "spool repair --force -o out"])
def test_a_queue_older_than_the_state_beside_it_may_be_stale(cli, state, monkeypatch, command):
    monkeypatch.chdir(state.parent)
    command = command.split()
    assert "may be stale" not in cli(*command, state).err
    os.utime(state / "job_state", (1e9 + 60, 1e9 + 60))
    for path in (state, state / "dbd.messages"):
        assert "may be stale" in cli(*command, path).err


def test_stats_advises_delivering_a_queue_only_if_it_is_fresh(cli, state):
    for age, is_stale in ((0, False), (60, True)):
        os.utime(state / "job_state", (1e9 + age, 1e9 + age))
        assert ("deliver the queue" not in cli("stats", state).out) == is_stale
        (queue,) = json.loads(cli("stats", state, "--format", "json").out)["queues"]
        assert queue["may_be_stale"] == is_stale


def test_an_empty_queue_beside_state_files_is_explained(cli, state):
    (state / "dbd.messages").write_bytes(b"")
    for path in (state, state / "dbd.messages"):
        outcome = cli("stats", path)
        assert (outcome.status, "its queue is in memory" in outcome.err) == (0, True)
