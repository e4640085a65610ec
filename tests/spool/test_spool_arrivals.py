"""`spool convert` for jobs that slurmdbd has never heard of, against what Slurm itself stored."""

import dataclasses
import shutil
from pathlib import Path

import pytest

import slurmpack
from slurmpack.messages import DbdJobComplete, DbdJobStart, DbdStepComplete, DbdStepStart
from slurmpack.messages.job_values import START_RECEIVED
from slurmpack.messages.states import JOB_RESIZING
from slurmpack.reports.checks.job_rows import JOB_MESSAGES, job_id_of
from slurmpack.wire.sentinels import NO_VAL
from tests.queues import bodies_of, frame_of, real_frames
from tests.recordings import busy, capture, each_capture, expected_rows

each_old_busy = pytest.mark.parametrize("name", ["22.05", "23.02", "23.11", "24.05"])


@pytest.fixture
def convert(cli, tmp_path):
    def run(path, release, *flags):
        (output := tmp_path / "out").unlink(missing_ok=True)
        flags = "-o", output, "--force", "--to-release", release, *flags
        outcome = cli("spool", "convert", path, *flags)
        return outcome, [r.body for r in slurmpack.read(output)] if output.exists() else None

    return run


@pytest.fixture
def lone_queue(tmp_path):
    return shutil.copyfile(busy("24.05") / "state" / "dbd.messages", tmp_path / "dbd.messages")


def stored_rows(bodies):
    """As slurmdbd 26.05 does it: by the index alone. Fails where it would store nothing."""
    rows, steps = {}, set()
    for body in (body for body in bodies if isinstance(body, JOB_MESSAGES)):
        assert body.db_index
        if isinstance(body, DbdJobStart) and not body.db_flags & START_RECEIVED:
            assert body.db_index not in rows
            submit = body.eligible_time if body.job_state & JOB_RESIZING else body.submit_time
            rows[body.db_index] = {"start": body, "key": (body.job_id, submit), "end": 0}
        row = rows[body.db_index]
        assert row["key"][0] == job_id_of(body)
        if isinstance(body, DbdJobComplete):
            row["end"] = body.end_time
        elif isinstance(body, DbdStepStart):
            steps.add((body.db_index, str(body.step_id)))
        elif isinstance(body, DbdStepComplete):
            steps.remove((body.db_index, str(body.step_id)))
    assert not steps
    return {row["key"]: row for row in rows.values()}


def slurms_rows(name, recording):
    rows = expected_rows(name, "job_table.tsv", recording)
    return {(int(row["id_job"]), int(row["time_submit"])): row for row in rows}


@each_capture(since="18.08")
def test_every_job_of_a_bare_queue_gets_a_row_and_ends(convert, cli, tmp_path, name):
    outcome, bodies = convert(capture(name) / "dbd.messages", "26.05")
    if name < "24.11":
        assert (outcome.status, bodies, "its whole job_state" in outcome.err) == (2, None, True)
        outcome, bodies = convert(capture(name) / "dbd.messages", "26.05", "--allow-loss")
    assert (outcome.status, "with no name" in outcome.err) == (0, name < "24.11")
    if name < "24.11":
        theirs, ours = slurms_rows(name, capture), stored_rows(bodies)
        assert len(ours) >= 8
        for key, row in ours.items():
            start = row["start"]
            times = {"time_start": start.start_time, "time_end": row["end"]}
            assert times == {column: int(theirs[key][column]) for column in times}
            assert (start.assoc_id, start.uid) == (int(theirs[key]["id_assoc"]), NO_VAL)
        assert cli("check", tmp_path / "out").status == 0


@each_old_busy
@pytest.mark.parametrize("path", ["state", "state/dbd.messages"])
def test_with_job_state_each_job_has_the_start_that_slurmctld_sent(convert, name, path):
    outcome, bodies = convert(busy(name) / path, "26.05")
    assert (outcome.status, "warning" in outcome.err) == (0, False)
    theirs, ours = slurms_rows(name, busy), stored_rows(bodies)
    first = min(ours)
    assert ours.keys() == {key for key in theirs if key >= first}
    for key, row in ours.items():
        start, stored = row["start"], theirs[key]
        cells = start.name.replace("\n", "\\n"), start.uid, start.partition, start.timelimit
        columns = "job_name", "id_user", "partition", "timelimit"
        assert list(map(str, cells)) == [stored[column] for column in columns]
        # Slurm itself never ends a resized job's first row.
        assert row["end"] == int(stored["time_end"]) or start.name == "shrunk"


@pytest.mark.parametrize("release", ["20.02", "24.05", "25.05"])
def test_a_slurmdbd_that_finds_jobs_itself_gets_the_starts_and_no_index(
    convert, lone_queue, release
):
    _, alone = convert(lone_queue, release, "--allow-loss")
    outcome, bodies = convert(busy("24.05") / "state", release, "--allow-loss")
    assert (len(alone), len(bodies)) == (163, 163 + 27)
    assert "added 27 job starts from job_state" in outcome.err
    assert [body for body in bodies if body in alone] == alone
    assert {body.db_index for body in bodies if body not in alone} == {0}


def test_the_indexes_are_the_same_with_and_without_the_folder(convert, lone_queue):
    queues = (convert(p, "25.11", "--allow-loss")[1] for p in (busy("24.05") / "state", lone_queue))
    first, second = ([getattr(body, "db_index", 0) for body in queue] for queue in queues)
    assert first == second


def test_an_index_that_came_later_is_used_and_makes_nameless_starts_a_loss(convert, tmp_path):
    frames = real_frames("22.05")
    ends = (p for p in enumerate(bodies_of(frames), 1) if isinstance(p[1], DbdJobComplete))
    index, end = next(ends)
    frames[index] = frame_of("DBD_JOB_COMPLETE", dataclasses.replace(end, db_index=77), "22.05")
    (tmp_path / "in").write_bytes(b"".join(frames))
    outcome, bodies = convert(tmp_path / "in", "26.05")
    assert (outcome.status, bodies) == (2, None)
    assert "may hold already" in outcome.err
    _, bodies = convert(tmp_path / "in", "26.05", "--allow-loss")
    own = [b for b in bodies if isinstance(b, JOB_MESSAGES) and job_id_of(b) == end.job_id]
    assert {(b.db_index, isinstance(b, DbdJobStart)) for b in own} == {(77, False)}


def test_a_cut_job_state_gives_the_jobs_before_the_cut(convert, cli, tmp_path):
    (folder := tmp_path / "state").mkdir()
    shutil.copyfile(busy("24.05") / "state" / "dbd.messages", folder / "dbd.messages")
    saved = (busy("24.05") / "state" / "job_state").read_bytes()
    Path(folder, "job_state").write_bytes(saved[:-9000])
    assert convert(folder, "26.05")[0].status == 2
    outcome, bodies = convert(folder, "26.05", "--allow-loss")
    assert (outcome.status, len(stored_rows(bodies))) == (1, 31)
    assert "from job_state" in outcome.err
    flags = "--to-release", "24.05", "-o", folder / "job_state", "--force"
    for path in (folder, folder / "dbd.messages"):
        assert "is the input" in cli("spool", "convert", path, *flags).err
