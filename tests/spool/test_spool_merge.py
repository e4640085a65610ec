"""`spool merge`, and the other actions on files that were joined."""

import dataclasses
import io
import itertools
import os
import shutil
from pathlib import Path
from random import Random

import pytest

import slurmpack
from slurmpack.rescue.queues.merging import Merger
from tests.queues import bodies_of, frame_of, frames_of, real_frames
from tests.recordings import CASES, busy, each_busy

REPAIRED, REWRITTEN = (
    frames_of((CASES / f"{name}.queue").read_bytes()) for name in ("repaired", "rewritten")
)


@pytest.fixture
def merge(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*queues):
        for number, frames in enumerate(queues):
            Path(f"in{number}").write_bytes(b"".join(frames))
        Path("out").unlink(missing_ok=True)
        inputs = (f"in{number}" for number in range(len(queues)))
        outcome = cli("spool", "merge", *inputs, "-o", "out", "--force")
        return outcome, frames_of(Path("out").read_bytes()) if os.path.exists("out") else None

    return run


def busy_frames(name):
    return frames_of((busy(name) / "state" / "dbd.messages").read_bytes())


class Busy:
    """A recording's queue, whose messages are known by their numbers in `whole`."""

    def __init__(self, name):
        self._merger = Merger()
        for record in slurmpack.read(busy(name) / "state" / "dbd.messages"):
            self._merger.add(record, record.type_number.to_bytes(2, "big") + record.raw)
        self.keys = list(self._merger.keys)
        self.whole = range(len(self.keys))

    def merged(self, *queues):
        return [self.keys[index] for index in self._merger.merged(queues)]


@pytest.mark.parametrize("queues", [(REPAIRED, REWRITTEN), (REWRITTEN, REPAIRED)])
def test_what_slurmctld_had_loaded_goes_in_once_and_the_newer_messages_last(merge, queues):
    outcome, written = merge(*queues)
    assert (outcome.status, written) == (0, REPAIRED + REWRITTEN[8:])
    assert "wrote 22 messages" in outcome.err
    assert "share 7 messages" in outcome.err


@each_busy()
def test_overlapping_parts_give_the_queue_with_its_repeats(name):
    queue = Busy(name)
    for cut, overlap in itertools.product(queue.whole[1:-4:2], (1, 4)):
        assert queue.merged(queue.whole[: cut + overlap], queue.whole[cut:]) == queue.keys


def test_a_queue_that_repeats_messages_is_in_those_tests():
    keys = Busy("24.11").keys
    assert len(set(keys)) < len(keys)


def test_parts_in_any_order_and_parts_within_others():
    queue = Busy("25.05-stepmgr")
    whole = queue.whole
    for parts in itertools.permutations((whole[:120], whole[110:210], whole[200:], whole[30:50])):
        assert queue.merged(*parts) == queue.keys


def test_more_parts_than_make_one_group():
    queue = Busy("26.05")
    parts = [queue.whole[start : start + 30] for start in queue.whole[::10]]
    assert queue.merged(*Random(1).sample(parts, len(parts))) == queue.keys


@each_busy()
def test_a_copy_that_lost_its_steps_adds_nothing(merge, name):
    version, *messages = frames = busy_frames(name)
    pairs = zip(messages, bodies_of(frames), strict=True)
    purged = [version, *(whole for whole, body in pairs if "Step" not in type(body).__name__)]
    assert merge(frames, purged)[1] == merge(purged, frames)[1] == frames


@pytest.mark.parametrize("name", ["22.05", "26.05"])
@pytest.mark.parametrize("seed", range(5))
def test_copies_full_of_holes_give_every_message_in_a_harmless_order(merge, cli, name, seed):
    version, *messages = busy_frames(name)
    lacked_by = Random(seed).choices(range(4), k=len(messages))
    pairs = list(zip(messages, lacked_by, strict=True))
    outcome, written = merge(*([version, *(m for m, by in pairs if by != n)] for n in (0, 1)))
    assert (outcome.status, set(written)) == (0, {version, *messages})
    assert len(written) <= 1 + len(messages)


@pytest.mark.parametrize("name", ["24.11", "25.05-stepmgr"])
def test_a_repeat_in_parts_that_only_abut_stays_repeated(merge, name):
    version, *messages = busy_frames(name)
    for cut in range(10, len(messages), 47):
        outcome, written = merge([version, *messages[cut:]], [version, *messages[:cut]])
        assert (outcome.status, written) == (0, [version, *messages])


def test_starts_and_completions_that_were_parted_are_put_in_order(merge):
    version, *messages = frames = real_frames("22.05")
    is_start = [type(body).__name__ == "DbdStepStart" for body in bodies_of(frames)]
    starts = list(itertools.compress(messages, is_start))
    others = [whole for whole in messages if whole not in starts]
    # Most of the starts are later than these, which would put them last.
    others = others[:6]
    outcome, written = merge([version, *others], [version, *starts])
    assert (outcome.status, sorted(written)) == (0, sorted([version, *others, *starts]))


def test_copies_with_different_damage_fill_each_others_holes(merge):
    whole = real_frames("26.05")
    first, second = list(whole), list(whole)
    first[5], first[40], second[20] = b"junk", whole[40][:30], whole[20][:-1]
    outcome, written = merge(first, second)
    assert (outcome.status, written) == (1, whole)
    assert "warning" not in outcome.err
    assert Path("out.left-out.jsonl").read_text().count('"source":"in1"') == 1


def test_a_queue_that_was_partly_delivered_and_then_grew(merge):
    version, *messages = real_frames("26.05")
    own = [version, *messages[10:20], *messages[50:]]
    assert merge([version, *messages[:50]], own)[1] == [version, *messages]


def test_queues_that_share_nothing_go_oldest_first(merge):
    version, *messages = real_frames("22.05")
    assert merge([version, *messages[30:]], [version, *messages[:30]])[1] == [version, *messages]


def test_files_that_were_joined_are_merged_too(merge):
    assert merge(REPAIRED + REWRITTEN)[1] == REPAIRED + REWRITTEN[8:]


def test_a_copy_that_lost_node_inx_in_an_upgrade_is_the_same_message(merge):
    start = dataclasses.replace(bodies_of(REPAIRED)[0], node_inx=None)
    own = [REPAIRED[0], frame_of("DBD_STEP_START", start, "22.05")]
    assert own[1] != REPAIRED[1]
    assert merge(REPAIRED, own)[1] == REPAIRED


def test_a_drained_controllers_empty_queue_adds_nothing(merge, cli):
    assert merge([], REPAIRED, [])[1] == REPAIRED
    os.mkdir("state")
    Path("state/dbd.messages").touch()
    assert cli("spool", "merge", "state", "in1", "-o", "both").status == 0
    assert len(list(slurmpack.read(io.BytesIO(Path("both").read_bytes())))) == 17


def test_two_releases_are_refused(merge):
    outcome, written = merge(real_frames("22.05"), real_frames("23.02"))
    assert (outcome.status, written) == (2, None)
    assert "spool convert" in outcome.err


def test_no_input_is_ever_the_output(merge, cli):
    merge(REPAIRED, REWRITTEN)
    assert "is the input" in cli("spool", "merge", "in0", "in1", "-o", "in1", "--force").err


@pytest.fixture
def rewrite(cli, tmp_path):
    def run(frames, command):
        action, *flags = command.split()
        flags += "-o", tmp_path / "out", "--force"
        outcome = cli("spool", action, "-", *flags, stdin=b"".join(frames))
        return outcome.status, frames_of((tmp_path / "out").read_bytes())

    return run


@pytest.mark.parametrize("name", ["22.05", "24.11"])
@pytest.mark.parametrize("command", ["repair", "filter --type DBD_*", "convert --to-release {}"])
@pytest.mark.parametrize("start", [0, 1, 40], ids=["whole", "no version", "tail"])
def test_a_queue_joined_to_itself_is_taken_once(rewrite, name, command, start):
    frames = busy_frames(name)
    assert rewrite(frames + frames[start:] * 2, command.format(name)) == (1, frames)


@pytest.mark.parametrize("second", [REWRITTEN, REWRITTEN[1:], REWRITTEN[:1] + REWRITTEN[8:]])
def test_repair_merges_joined_files_that_overlap(rewrite, second):
    assert rewrite(REPAIRED + second, "repair") == (1, REPAIRED + REWRITTEN[8:])


def test_joined_files_that_share_nothing_keep_their_order_unless_that_does_harm(rewrite):
    version, *messages = frames = busy_frames("24.11")
    older, newer = [version, *messages[:100]], [version, *messages[100:]]
    assert rewrite(older + newer, "repair") == rewrite(newer + older, "repair") == (1, frames)


def test_a_cut_queue_is_completed_by_the_copy_joined_to_it(rewrite):
    frames = real_frames("26.05")
    assert rewrite([*frames[:30], frames[30][:-9], *frames], "repair") == (1, frames)


@pytest.mark.parametrize(
    ("flags", "first_kept"),
    [("--drop --position 1", 2), ("--drop --position 50-98", 1), ("--position 52-98", 3)],
)
def test_a_position_in_joined_files(rewrite, flags, first_kept):
    frames = real_frames("22.05")
    assert rewrite(frames * 2, f"filter {flags}")[1] == [frames[0], *frames[first_kept:]]


def folder_of(path, frames, *, cluster="lab", written=1e9, state_written=1e9):
    path.mkdir()
    (path / "clustername").write_text(cluster)
    (path / "dbd.messages").write_bytes(b"".join(frames))
    shutil.copyfile(busy("22.05") / "state" / "part_state", path / "part_state")
    os.utime(path / "dbd.messages", (written, written))
    os.utime(path / "part_state", (state_written, state_written))
    return path


@pytest.mark.parametrize("form", ["{}", "{}/dbd.messages", "{}.tar"])
@pytest.mark.parametrize(("cluster", "status"), [("other", 2), ("other|7", 2), ("LAB|7\n", 0)])
def test_queues_of_two_clusters_are_refused(cli, tmp_path, form, cluster, status):
    folders = (
        folder_of(tmp_path / "a", REPAIRED),
        folder_of(tmp_path / "b", REWRITTEN, cluster=cluster),
    )
    for folder in folders:
        shutil.make_archive(folder, "tar", folder)
    outcome = cli("spool", "merge", *map(form.format, folders), "-o", tmp_path / "out")
    assert (outcome.status, (tmp_path / "out").exists()) == (status, not status)
    assert ("is of cluster other" in outcome.err) == bool(status)


def test_a_lone_queue_names_its_cluster_in_a_reservation(cli, tmp_path):
    folder = folder_of(tmp_path / "b", REWRITTEN, cluster="other")
    queue = b"".join(real_frames("22.05"))
    outcome = cli("spool", "merge", "-", folder, "-o", tmp_path / "out", stdin=queue)
    assert (outcome.status, "- is of cluster lab" in outcome.err) == (2, True)


@pytest.fixture
def before(tmp_path):
    """A folder copied while slurmctld ran, which had loaded 24 messages of the queue."""
    frames = real_frames("22.05")
    return folder_of(tmp_path / "before", [*frames[:25], b"junk", *frames[25:]], state_written=2e9)


@pytest.mark.parametrize(
    ("still_queued", "status", "advice"),
    [(slice(1, 25), 1, None), (slice(2, 25), 1, "may be stale"), (slice(0), 2, "--position 1-24")],
    ids=["slurmdbd down", "a step discarded", "slurmdbd up"],
)
def test_the_queue_saved_later_tells_what_was_delivered(
    cli, tmp_path, before, still_queued, status, advice
):
    frames = real_frames("22.05")
    copy = folder_of(tmp_path / "copy", [frames[0], *frames[still_queued]], written=2e9 + 9)
    outcome = cli("spool", "merge", before, copy, "-o", tmp_path / "out")
    assert outcome.status == status
    assert advice in outcome.err if advice else "stale" not in outcome.err


def test_what_slurmctld_never_loaded_is_not_stale(cli, tmp_path, before):
    flags = "--before-damage", "-o", tmp_path / "out", "--force"
    assert "may be stale" in cli("spool", "filter", before, *flags).err
    assert "stale" not in cli("spool", "filter", before, "--drop", *flags).err


def test_a_queue_that_the_new_release_dropped_whole_is_not_stale(cli, before):
    assert "may be stale" in cli("check", before).err
    shutil.copyfile(busy("26.05") / "state" / "part_state", before / "part_state")
    os.utime(before / "part_state", (2e9, 2e9))
    assert "stale" not in cli("check", before).err
