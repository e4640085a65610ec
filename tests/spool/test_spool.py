"""`spool repair` and `spool filter`, and the promise that nothing is lost."""

import gzip
import json
import os
import resource
import shutil
import signal
import stat
import subprocess
import sys
import tarfile

import pytest

from slurmpack.cli.main import main
from slurmpack.messages.states import BaseState
from slurmpack.rescue.queues.edits import Repair
from tests.queues import (
    bodies_of,
    changed,
    first_body,
    frame,
    frames_of,
    garbled,
    index_of,
    offset_of,
    real_frames,
    step_named,
)
from tests.recordings import UNKNOWN_VERSION, busy, capture, each_capture


@pytest.fixture
def spool(cli, tmp_path, monkeypatch):
    """Runs an action on the file `in`, made of the frames given, with the output `out`."""
    monkeypatch.chdir(tmp_path)

    def run(action, frames, *flags):
        (tmp_path / "in").write_bytes(b"".join(frames))
        outcome = cli("spool", action, "in", "-o", "out", *flags)
        assert (tmp_path / "in").read_bytes() == b"".join(frames)
        assert (outcome.status == 2) == (os.listdir() == ["in"]) or "--force" in flags
        return outcome

    return run


def content(path):
    with open(path, "rb") as file:
        return file.read()


def written():
    return frames_of(content("out"))


def left_out():
    """By offset in the input."""
    saved, entries = content("out.left-out"), content("out.left-out.jsonl").splitlines()
    return {e["offset"]: saved[e["saved_at"] :][: e["size"]] for e in map(json.loads, entries)}


@each_capture()
def test_a_sound_queue_is_copied_as_it_is(spool, name):
    assert spool("repair", real_frames(name)).status == 0
    assert written() == real_frames(name)
    assert sorted(os.listdir()) == ["in", "out"]


@pytest.mark.parametrize("count", [0, 1])
def test_a_queue_without_messages_stays_one(spool, count):
    assert spool("repair", real_frames("22.05")[:count]).status == 0
    assert written() == real_frames("22.05")[:count]


def test_whatever_is_left_out_is_saved_with_its_offset(spool):
    frames = real_frames("20.11")
    harms = {
        3: frames[3][:50],
        8: garbled(frames[8]),
        12: bytes(200_000),
        15: frames[0],
        20: frame(b"\x27\x0fabc"),
        25: step_named("20.11", b"x" * 17_000),
    }
    damaged = [harms.get(index, whole) for index, whole in enumerate(frames)]
    outcome = spool("repair", damaged)
    assert outcome.status == 1
    assert written() == [whole for index, whole in enumerate(frames) if index not in harms]
    assert left_out() == {offset_of(damaged, index): harm for index, harm in harms.items()}
    assert all(f"offset {offset}" in outcome.err for offset in left_out())


@pytest.mark.parametrize(("name", "is_kept"), [("20.11", False), ("21.08", True), ("22.05", True)])
def test_the_record_limit_is_that_of_the_release(spool, name, is_kept):
    padding = 16_384 + 8 - len(step_named(name, b""))
    at_limit, over = (step_named(name, b"x" * size) for size in (padding, padding + 1))
    outcome = spool("repair", [real_frames(name)[0], at_limit, over])
    assert written()[1:] == [at_limit, over][: 1 + is_kept]
    assert ("21.08.7" in outcome.err) == (name == "21.08")


def test_another_releases_messages_are_saved_as_a_queue_of_their_own(spool):
    outcome = spool("repair", real_frames("22.05") + real_frames("23.02"))
    assert outcome.status == 1
    assert "spool convert" in outcome.err
    assert written() == real_frames("22.05")
    assert frames_of(content("out.left-out")) == real_frames("23.02")


@pytest.mark.parametrize("orders", ["<>", "><"])
def test_joined_files_take_the_byte_order_of_the_first(spool, orders):
    frames = real_frames("22.05")
    first, second = ([frame(whole[4:-4], order) for whole in frames] for order in orders)
    spool("repair", first + second)
    assert content("out") == b"".join(first)


def test_a_lost_version_is_restored_where_one_release_fits(spool):
    # Not the newest release, whose layouts the next one may share.
    assert spool("repair", real_frames("24.11")[1:]).status == 1
    assert written() == real_frames("24.11")


@pytest.mark.parametrize(
    "start", [b"", frame(b"\0\0\0\x08VER9729\0"), frame(b"\0\0\0\x08VER9x28\0")]
)
def test_a_lost_version_is_asked_for_where_several_fit(spool, start):
    frames = [start, *real_frames("22.05")[1:]]
    outcome = spool("repair", frames)
    assert outcome.status == 2
    assert "--release whether slurmctld 21.08 or 22.05" in outcome.err
    assert spool("repair", frames, "--release", "23.02").status == 2
    assert spool("repair", frames, "--release", "22.05").status == 1
    assert written() == real_frames("22.05")


def test_a_later_release_keeps_its_version_and_all_its_messages(spool):
    frames = [frame(b"\0\0\0\x09VER%d\0" % UNKNOWN_VERSION), *real_frames("26.05")[1:]]
    assert spool("repair", frames).status == 2
    assert spool("repair", [*frames, garbled(frames[1])], "--release", "26.05").status == 2
    assert spool("repair", frames, "--release", "26.05").status == 0
    assert written() == frames


def test_what_is_no_queue_is_refused(spool):
    archive = next((capture("22.05") / "archive").iterdir())
    for data in (b"some notes\n", archive.read_bytes(), bytes(5000)):
        assert spool("repair", [data]).status == 2


def test_a_compressed_queue_cut_short_gives_what_it_holds(spool):
    frames = real_frames("26.05")
    assert spool("repair", [gzip.compress(b"".join(frames))[:-300]]).status == 1
    assert 10 < len(written()) < len(frames)
    assert written() == frames[: len(written())]


def test_a_tarball_must_hold_one_queue(cli, tmp_path):
    for count, status in ((1, 0), (2, 2)):
        with tarfile.open(tmp_path / "state.tar", "w") as tar:
            for index in range(count):
                tar.add(capture("22.05") / "dbd.messages", f"{index}/dbd.messages")
        output = tmp_path / f"out{count}"
        assert cli("spool", "repair", tmp_path / "state.tar", "-o", output).status == status
        assert output.exists() == (status == 0)


@pytest.mark.parametrize(
    ("flags", "kept"),
    [
        (["--position", "2,4-5"], [2, 4, 5]),
        (["--drop", "--position", "1", "--position", "3-9"], [2, 10]),
        (["--drop", "--offset", "20"], range(2, 11)),
        (["--type", "DBD_NODE_STATE", "--position", "1-3"], []),
    ],
)
def test_filter_by_place(spool, flags, kept):
    frames = real_frames("22.05")[:11]
    assert spool("filter", frames, *flags).status == 0
    assert written() == [frames[0], *(frames[index] for index in kept)]
    dropped = [whole for index, whole in enumerate(frames) if index not in kept]
    assert frames_of(content("out.left-out")) == dropped


def test_filter_keeps_and_drops_complementary_parts(spool):
    frames = real_frames("24.11")
    bodies = bodies_of(frames)
    job = bodies[index_of("24.11", "DBD_JOB_COMPLETE") - 1].job_id
    ids = [getattr(getattr(body, "step_id", body), "job_id", None) for body in bodies]
    spool("filter", frames, "--job", job)
    assert written()[1:] == [
        whole for whole, id_ in zip(frames[1:], ids, strict=True) if id_ == job
    ]
    spool("filter", frames, "--job", job, "--drop", "--force")
    assert written()[1:] == [
        whole for whole, id_ in zip(frames[1:], ids, strict=True) if id_ != job
    ]


@pytest.mark.parametrize("harm", [garbled, lambda whole: whole[:30]])
def test_filter_tells_what_slurmctld_has_delivered_of_a_damaged_queue(spool, harm):
    frames = real_frames("22.05")
    frames[19], frames[30] = harm(frames[19]), harm(frames[30])
    spool("filter", frames, "--before-damage")
    assert written() == frames[:19]
    spool("filter", frames, "--before-damage", "--drop", "--force")
    assert written() == [frames[0], *frames[20:30], *frames[31:]]


def suspended_thrice():
    """A version record, and three pairs of a suspension and a resume."""
    start = first_body("22.05", "DBD_JOB_SUSPEND").suspend_time
    states = enumerate([BaseState.SUSPENDED, BaseState.RUNNING] * 3, start)
    changes = ({"suspend_time": time, "job_state": int(state)} for time, state in states)
    return [real_frames("22.05")[0], *(changed("22.05", "DBD_JOB_SUSPEND", **c) for c in changes)]


@pytest.mark.parametrize(
    "command",
    ["repair", "merge", "filter --position 1-6", "convert --allow-loss --to-release 22.05"],
)
def test_a_message_that_damage_made_harmful_is_left_out_too(spool, cli, command):
    frames = suspended_thrice()
    frames[2], frames[4] = garbled(frames[2]), garbled(frames[4])
    action, *flags = command.split()
    outcome = spool(action, frames, *flags)
    assert (outcome.status, written()) == (1, [*frames[:2], frames[6]])
    assert left_out() == {offset_of(frames, index): frames[index] for index in range(2, 6)}
    assert f"offset {offset_of(frames, 3)}" in outcome.err
    assert cli("check", "out").status == 0


def test_a_filter_that_would_spoil_the_database_is_refused(spool):
    outcome = spool("filter", suspended_thrice(), "--drop", "--position", "2")
    assert (outcome.status, "is suspended again" in outcome.err) == (2, True)
    assert spool("filter", suspended_thrice(), "--drop", "--position", "2-3").status == 0


def test_only_repair_leaves_a_harmful_message_out_of_a_whole_queue(spool):
    version, suspension, _, again, resume, *_ = suspended_thrice()
    frames = [version, suspension, again, resume]
    assert "spool repair" in spool("merge", frames).err
    assert spool("repair", frames).status == 1
    assert written() == [version, suspension, resume]


def test_a_queue_that_slurmdbd_could_not_store_is_sent_to_convert(spool):
    frames = [real_frames("26.05")[0], changed("26.05", "DBD_JOB_COMPLETE", db_index=0)]
    outcome = spool("repair", frames)
    assert (outcome.status, "spool convert --to-release 26.05" in outcome.err) == (2, True)


@pytest.mark.parametrize("name", ["job_state", "assoc_usage"])
@pytest.mark.parametrize("has_queue", [True, False])
def test_damage_beside_the_queue_is_sent_to_state_repair(cli, tmp_path, name, has_queue):
    folder = tmp_path / "state"
    shutil.copytree(busy("22.05") / "state", folder, copy_function=shutil.copyfile)
    assert cli("spool", "repair", folder, "-o", tmp_path / "first").status == 0
    (folder / name).write_bytes(content(folder / name)[:-3])
    if not has_queue:
        (folder / "dbd.messages").write_bytes(b"")
    outcome = cli("spool", "repair", folder, "-o", tmp_path / "out")
    assert outcome.status == (1 if has_queue else 2)
    assert f"errors in {name}," in outcome.err
    assert f"slurmpack state repair {folder} -o NEW" in outcome.err
    assert "state repair" in cli("spool", "repair", folder / name, "-o", tmp_path / "o").err


def test_a_garbled_message_has_a_position_too(spool):
    version, first, second, third = real_frames("22.05")[:4]
    frames = [version, garbled(first), second, third, frame(b"\x27\x0fabc")]
    assert spool("filter", frames, "--drop", "--position", "1,3").status == 1
    assert written() == [version, second]


@pytest.mark.parametrize(
    "flags", [[], ["--position", "0"], ["--position", "999"], ["--offset", "21"], ["--offset", "x"]]
)
def test_a_filter_that_names_no_message_is_refused(spool, flags):
    assert spool("filter", real_frames("22.05"), "--drop", *flags).status == 2


@pytest.mark.parametrize("link", [None, os.link, os.symlink])
@pytest.mark.parametrize("name", ["out", "out.left-out", "out.left-out.jsonl"])
def test_the_input_is_never_an_output(cli, tmp_path, link, name):
    source, data = tmp_path / ("in" if link else name), b"".join(real_frames("22.05")) + b"junk"
    source.write_bytes(data)
    if link:
        link(source, tmp_path / name)
    outcome = cli("spool", "repair", source, "-o", tmp_path / "out", "--force")
    assert (outcome.status, source.read_bytes()) == (2, data)
    assert "is the input" in outcome.err


def test_the_queue_in_a_folder_is_an_input_too(cli, tmp_path):
    (tmp_path / "dbd.messages").write_bytes(b"".join(real_frames("22.05")))
    outcome = cli("spool", "repair", tmp_path, "-o", tmp_path / "dbd.messages", "--force")
    assert "is the input" in outcome.err


def test_no_other_file_of_the_folder_is_replaced(cli, tmp_path):
    (tmp_path / "dbd.messages").write_bytes(b"".join(real_frames("22.05")))
    (tmp_path / "node_state").write_bytes(b"slurmctld's own")
    outcome = cli("spool", "repair", tmp_path, "-o", tmp_path / "node_state", "--force")
    assert (outcome.status, content(tmp_path / "node_state")) == (2, b"slurmctld's own")


def test_a_private_folder_gives_a_private_queue(cli, tmp_path):
    (folder := tmp_path / "state").mkdir(mode=0o700)
    (folder / "dbd.messages").write_bytes(b"".join(real_frames("22.05")))
    (folder / "dbd.messages").chmod(0o644)
    cli("spool", "repair", folder, "-o", tmp_path / "out")
    assert stat.S_IMODE(os.stat(tmp_path / "out").st_mode) == 0o600


def test_earlier_output_is_replaced_only_by_force_and_then_wholly(spool, cli):
    frames = real_frames("22.05")
    spool("repair", [*frames, b"junk"])
    os.unlink("out")
    assert "out.left-out exists" in cli("spool", "repair", "in", "-o", "out").err
    spool("repair", frames, "--force")
    assert sorted(os.listdir()) == ["in", "out"]


def test_every_output_has_the_inputs_mode_and_owner(cli, tmp_path):
    (source := tmp_path / "in").write_bytes(b"".join(real_frames("22.05")) + b"junk")
    source.chmod(0o640)
    if os.geteuid() == 0:
        os.chown(source, 64030, 64031)
    cli("spool", "repair", source, "-o", tmp_path / "out")
    found = [
        (stat.S_IMODE(s.st_mode), s.st_uid, s.st_gid) for s in map(os.stat, tmp_path.iterdir())
    ]
    assert found == [(0o640, source.stat().st_uid, source.stat().st_gid)] * 4


def start_repair(folder, output="out", **options):
    command = [sys.executable, "-Bm", "slurmpack", "spool", "repair", "-", "-o", output]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(command, cwd=folder, **pipes, **options)


def test_standard_output_serves_only_if_nothing_is_left_out(tmp_path):
    data = b"".join(real_frames("22.05"))
    assert start_repair(tmp_path, "-").communicate(data)[0] == data
    out, err = start_repair(tmp_path, "-").communicate(data + b"junk")
    assert (out, b"name a file" in err) == (b"", True)


@pytest.mark.parametrize("junk", [b"junk", b"junk" * 20_000])
def test_a_full_disk_leaves_nothing(tmp_path, junk):
    data = b"".join(real_frames("22.05"))
    room = len(data) - 1 if len(junk) < len(data) else len(junk) - 1

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    repair = start_repair(tmp_path, preexec_fn=limit)
    assert b"can't be written" in repair.communicate(data + junk)[1]
    assert (repair.returncode, os.listdir(tmp_path)) == (2, [])


def test_a_kill_leaves_no_output(tmp_path):
    version, *messages = real_frames("22.05")
    with start_repair(tmp_path) as repair:
        # Far more than a pipe holds, so the command is well under way when this returns.
        repair.stdin.write(version + b"junk" + b"".join(messages) * 50)
        repair.stdin.flush()
        repair.send_signal(signal.SIGKILL)
    assert [name for name in os.listdir(tmp_path) if not name.endswith(".partial")] == []


@pytest.mark.parametrize("flags", [[], ["--force"]])
@pytest.mark.parametrize("junk", [b"", b"junk"])
@pytest.mark.parametrize("name", ["out", "out.left-out"])
def test_a_file_that_appears_during_the_run_is_kept(spool, monkeypatch, name, junk, flags):
    def begin(*_):
        with open(name, "wb") as file:
            file.write(b"slurmctld's own")

    monkeypatch.setattr(Repair, "begin", begin)
    with open("in", "wb") as file:
        file.write(b"".join(real_frames("22.05")) + junk)
    assert main(["spool", "repair", "in", "-o", "out", *flags]) == 2
    assert (sorted(os.listdir()), content(name)) == (["in", name], b"slurmctld's own")
