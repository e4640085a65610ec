"""`spool convert`. tests/live/test_queue_conversion.py compares it with Slurm's own library."""

import dataclasses
import io
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

import slurmpack
from slurmpack.messages import DbdModifyJob, JobCond
from slurmpack.protocol.kangaroo import kangaroo_twelve
from slurmpack.protocol.queue import version_payload
from slurmpack.rescue.conversion import converted
from slurmpack.testing.strategies import messages
from slurmpack.wire.releases import RELEASES, as_release
from slurmpack.wire.sentinels import INTERACTIVE_STEP, NO_VAL, NO_VAL64
from tests.queues import (
    QUEUED_TYPES,
    bodies_of,
    changed,
    first_body,
    frame,
    frames_of,
    real_frames,
    step_named,
)
from tests.recordings import each_capture, vectors

CONVERTIBLE = [release for release in RELEASES if release >= "18.08"]


@pytest.fixture
def convert(cli, tmp_path):
    def run(frames, release, *flags):
        (tmp_path / "in").write_bytes(b"".join(frames))
        output = tmp_path / "out"
        output.unlink(missing_ok=True)
        arguments = tmp_path / "in", "-o", output, "--force", "--to-release", release, *flags
        outcome = cli("spool", "convert", *arguments)
        return outcome, frames_of(output.read_bytes()) if output.exists() else None

    return run


def record_of(release, whole):
    version = frame(version_payload(as_release(release).protocol_version))
    return next(slurmpack.read(io.BytesIO(version + whole)))


def conversion(release, whole, target):
    payload, losses = converted(record_of(release, whole), as_release(target))
    return payload and record_of(target, frame(payload)).body, losses


def vector_frame(release, type_):
    return frame(bytes.fromhex(next(v["hex"] for v in vectors(release) if v["type"] == type_)))


@each_capture(since="18.08")
def test_an_upgrade_loses_nothing_and_can_be_undone(convert, name):
    # For a later release, the jobs of an old queue would get indexes and starts.
    target = "25.05" if name < "24.11" else "26.05"
    outcome, upgraded = convert(real_frames(name), target)
    assert (outcome.status, upgraded[0]) == (0, real_frames(target)[0])
    outcome, restored = convert(upgraded, name[:5])
    assert (outcome.status, restored) == (0, real_frames(name))


def test_steps_get_slurms_ids_and_defaults(convert):
    old = bodies_of(real_frames("18.08"))
    new = bodies_of(convert(real_frames("18.08"), "26.05", "--allow-loss")[1])
    start = new[1]
    assert (str(start.step_id), start.step_id.sluid) == (str(old[0].step_id), 0)
    assert (start.step_id.step_het_comp, start.state, start.time_limit) == (NO_VAL, 1, 0)
    usage = [[body.jobacct for body in bodies if hasattr(body, "jobacct")] for bodies in (old, new)]
    assert usage[0] == usage[1]


@pytest.mark.parametrize("source", CONVERTIBLE)
def test_every_value_is_carried_or_listed_as_lost(source):
    for vector in (v for v in vectors(source) if v["type"] in QUEUED_TYPES):
        old = record_of(source, frame(bytes.fromhex(vector["hex"])))
        for target in CONVERTIBLE:
            payload, losses = converted(old, target)
            if payload is None:
                assert target < source
                assert losses[0].startswith("the whole message")
                continue
            new = record_of(target, frame(payload))
            for field in dataclasses.fields(old.body):
                was, now = (getattr(record.body, field.name) for record in (old, new))
                if isinstance(was, int | str) and field.name != "db_flags":
                    assert was in (now, 0) or f"field {field.name}" in losses


def test_a_loss_is_listed_and_needs_consent(convert, tmp_path):
    frames = real_frames("26.05")
    outcome, written = convert(frames, "24.11")
    assert (outcome.status, written, os.listdir(tmp_path)) == (2, None, ["in"])
    assert "DBD_STEP_START: field cwd, in " in outcome.err
    assert "--allow-loss" in outcome.err

    outcome, written = convert(frames, "24.11", "--allow-loss")
    assert (outcome.status, len(written)) == (0, len(frames))
    saved = frames_of((tmp_path / "out.left-out").read_bytes())
    pairs = zip(frames[1:], bodies_of(frames), strict=True)
    assert {whole for whole, body in pairs if getattr(body, "cwd", None)} <= set(saved)


def test_damage_and_oversized_records_are_losses_too(convert):
    version, first = real_frames("21.08")[:2]
    for extra in (b"junk", step_named("21.08", b"x" * 20_000)):
        assert convert([version, first, extra], "20.11")[1] is None
        assert len(convert([version, first, extra], "20.11", "--allow-loss")[1]) == 2


def test_joined_releases_become_one(convert):
    _, written = convert(real_frames("20.11") + real_frames("22.05"), "22.05")
    assert written == convert(real_frames("20.11"), "22.05")[1] + real_frames("22.05")[1:]


def test_a_queue_joined_to_its_upgraded_copy_is_taken_once(convert):
    _, upgraded = convert(real_frames("20.11"), "22.05")
    assert convert(real_frames("20.11")[:30] + upgraded, "22.05")[1] == upgraded


def test_a_message_of_no_known_row_is_lost_where_it_needs_an_index(convert):
    version = real_frames("22.05")[0]
    frames = [version, changed("22.05", "DBD_STEP_START", job_submit_time=0)]
    assert convert(frames, "26.05")[1] is None
    assert convert(frames, "26.05", "--allow-loss")[1] == real_frames("26.05")[:1]


@pytest.mark.parametrize(("name", "target"), [("17.11", "18.08"), ("18.08", "17.11")])
def test_releases_before_1808_are_refused(convert, name, target):
    outcome, written = convert(real_frames(name), target, "--allow-loss")
    assert (outcome.status, written) == (2, None)
    assert "from 18.08 on" in outcome.err


def test_cpu_time_too_large_for_an_old_release_becomes_unset():
    usage = first_body("22.05", "DBD_STEP_COMPLETE").jobacct
    usage.user_cpu_sec = 1 << 33
    step, losses = conversion(
        "22.05", changed("22.05", "DBD_STEP_COMPLETE", jobacct=usage), "20.11"
    )
    assert (step.jobacct.user_cpu_sec, losses) == (NO_VAL, ("field jobacct.user_cpu_sec",))


def test_unset_reservation_flags_stay_unset():
    reservation = dataclasses.replace(first_body("19.05", "DBD_MODIFY_RESV").rec, flags=NO_VAL)
    up, _ = conversion("19.05", changed("19.05", "DBD_MODIFY_RESV", rec=reservation), "20.02")
    down, losses = conversion("20.02", changed("20.02", "DBD_MODIFY_RESV", rec=up.rec), "19.05")
    assert (up.rec.flags, down.rec.flags, losses) == (NO_VAL64, NO_VAL, ())


@pytest.mark.parametrize(("index", "flags"), [(0, 2), (NO_VAL64, 2), (77, 18)])
def test_a_job_with_a_row_is_marked_as_recorded_from_2411(index, flags):
    job = dataclasses.replace(
        record_of("24.05", vector_frame("24.05", "DBD_JOB_START")).body, db_index=index, db_flags=2
    )
    whole = frame(b"\x05\x91" + slurmpack.encode(job, release="24.05"))
    assert conversion("24.05", whole, "24.11")[0].db_flags == flags


def test_an_index_that_slurmctld_made_up_is_cleared_for_an_older_slurmdbd():
    job, losses = conversion("24.11", changed("24.11", "DBD_JOB_COMPLETE"), "24.05")
    assert (job.db_index, losses) == (0, ("field db_index",))


@given(data=st.data())
def test_a_change_to_one_job_still_selects_that_job(data):
    old = dataclasses.replace(
        data.draw(messages(DbdModifyJob, "19.05")),
        cond=JobCond(cluster="lab", flags=1, job_id=42, submit_time=1700),
    )
    whole = frame(b"\x05\xc4" + slurmpack.encode(old, release="19.05"))
    new, losses = conversion("19.05", whole, "26.05")
    (step,) = new.cond.step_list
    assert (new.cond.cluster_list, new.cond.usage_start) == (["lab"], 1700)
    assert not any("cond" in loss for loss in losses)
    assert (str(step.step_id), step.array_task_id, step.het_job_offset) == ("42", NO_VAL, NO_VAL)


def test_messages_that_an_older_release_would_misread_are_left_out():
    step_id = dataclasses.replace(
        first_body("20.11", "DBD_STEP_START").step_id, step_id=INTERACTIVE_STEP
    )
    for source, whole, target in (
        ("20.11", changed("20.11", "DBD_STEP_START", step_id=step_id), "20.02"),
        ("23.11", changed("23.11", "DBD_NODE_STATE", new_state=3), "23.02"),
        ("22.05", frame(b"\x05\xda" + bytes(16)), "21.08"),
    ):
        body, (loss,) = conversion(source, whole, target)
        assert body is None
        assert loss.startswith("the whole message")


@pytest.mark.parametrize(
    ("size", "digest"),
    [
        (0, "1ac2d450fc3b4205d19da7bfca1b37513c0803577ac7167f06fe2ce1f0ef39e5"),
        (17, "6bf75fa2239198db4772e36478f8e19b0f371205f6a9a93a273f51df37122888"),
        (17**4, "8701045e22205345ff4dda05555cbb5c3af1a771c2b89baef37db43d9998b9fe"),
    ],
)
def test_kangaroo_twelve_gives_the_published_digests(size, digest):
    assert kangaroo_twelve(bytes(index % 251 for index in range(size))).hex() == digest
