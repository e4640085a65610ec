"""`spool merge`, and the warnings that lead to it."""

import dataclasses
import io
import itertools
import os
from pathlib import Path

import pytest

import slurmpack
from slurmpack.rescue.queues.merging import merged, message_of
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


def busy_messages(name):
    records = slurmpack.read(busy(name) / "state" / "dbd.messages")
    return [message_of(r, r.type_number.to_bytes(2, "big") + r.raw) for r in records]


@pytest.mark.parametrize("queues", [(REPAIRED, REWRITTEN), (REWRITTEN, REPAIRED)])
def test_what_slurmctld_had_loaded_goes_in_once_and_the_newer_messages_last(merge, queues):
    outcome, written = merge(*queues)
    assert (outcome.status, written) == (0, REPAIRED + REWRITTEN[8:])
    assert "wrote 22 messages" in outcome.err
    assert "share 7 messages" in outcome.err


@each_busy()
def test_overlapping_parts_give_the_queue_with_its_repeats(name):
    whole = busy_messages(name)
    for cut, overlap in itertools.product(range(1, len(whole) - 4, 2), (1, 4)):
        first, second = whole[: cut + overlap], whole[cut:]
        assert merged([first, second]) == whole
        assert merged([second, first]) == whole


def test_a_queue_that_repeats_messages_is_in_those_tests():
    whole = busy_messages("24.11")
    assert len({message.key for message in whole}) < len(whole)


def test_parts_in_any_order_and_parts_within_others():
    whole = busy_messages("25.05-stepmgr")
    for parts in itertools.permutations((whole[:120], whole[110:210], whole[200:], whole[30:50])):
        assert merged(parts) == whole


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


@pytest.mark.parametrize(
    ("second", "count"), [(REWRITTEN, 7), (REWRITTEN[1:], 7), (REWRITTEN[:1] + REWRITTEN[8:], 0)]
)
def test_repair_warns_when_joined_files_overlap(cli, tmp_path, second, count):
    outcome = cli("spool", "repair", "-", "-o", tmp_path / "o", stdin=b"".join(REPAIRED + second))
    assert ("spool merge" in outcome.err) == bool(count)
    assert not count or f"overlap in {count} messages" in outcome.err
