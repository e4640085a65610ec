"""Damaged queues: every untouched record survives, in order, and none is invented."""

import gzip
import io
import random
import tempfile
import tracemalloc
from itertools import accumulate
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import slurmpack
from slurmpack.cli.main import main
from tests.queues import (
    MAGIC,
    changed,
    frame,
    frames_of,
    garbled,
    index_of,
    offset_of,
    real_frames,
    splices,
    step_named,
)
from tests.recordings import each_capture

NAMES_WITH_MAGIC = (
    MAGIC,
    b"a" + MAGIC + b"\x2a\x01\x01\x01\x05\xa1" + MAGIC[::-1] + MAGIC + b"VER1",
)


def read(source, **options):
    """The frames of the records read, and the errors."""
    errors = []
    source = io.BytesIO(source) if isinstance(source, bytes) else source
    records = slurmpack.read(source, on_damage=errors.append, **options)
    return [frame(r.type_number.to_bytes(2, "big") + r.raw) for r in records], errors


def is_subsequence(part, whole):
    rest = iter(whole)
    return all(item in rest for item in part)


def cut_short(draw, frames, index):
    frames[index] = frames[index][: draw(st.integers(1, len(frames[index]) - 1))]
    return {index}


def cut_at_the_end(draw, frames, index):
    index = max(index, 2)
    frames[index + 1 :] = [b""] * len(frames[index + 1 :])
    return cut_short(draw, frames, index) | set(range(index, len(frames)))


def bad_length(draw, frames, index):
    later_magics = [end - 8 for end in accumulate(map(len, frames[index:]))]
    size = draw(st.integers(0, 2**32 - 1) | st.integers(0, 3000) | st.sampled_from(later_magics))
    frames[index] = size.to_bytes(4, "little") + frames[index][4:]
    return {index}


def bad_magic(draw, frames, index):
    frames[index] = frames[index][:-4] + draw(st.binary(min_size=4, max_size=4))
    return {index}


def zeroed_block(draw, frames, index):
    """It reaches past the record's end: zeros within a number can't be told from a number."""
    start = draw(st.integers(0, len(frames[index]) - 1))
    left, touched = len(frames[index]) - start + draw(st.sampled_from((0, 1, 5, 512, 4096))), set()
    while left and index < len(frames):
        whole, count = frames[index], min(left, len(frames[index]) - start)
        frames[index] = whole[:start] + bytes(count) + whole[start + count :]
        touched.add(index)
        index, start, left = index + 1, 0, left - count
    return touched


def inserted_bytes(draw, frames, index):
    pieces = st.binary(min_size=1) | st.sampled_from((MAGIC, bytes(700), b"\x05\xa1", b"VER9"))
    junk = b"".join(draw(st.lists(pieces, min_size=1, max_size=5)))
    at = draw(st.just(0) | st.integers(0, len(frames[index]) - 1))
    frames[index] = frames[index][:at] + junk + frames[index][at:]
    return {index} if at else set()


def garbled_body(draw, frames, index):
    frames[index] = garbled(frames[index])
    return {index}


def joined(draw, frames, index):
    frames[index] += frames.version
    return set()


def lost_version(draw, frames, index):
    frames[0] = b""
    return {0}


def own_step_named(name, text):
    """Of a run that has no other message, so that it is harmless anywhere in the queue."""
    changes = {"name": text.decode(errors="surrogateescape"), "job_submit_time": 1 << 31}
    return changed(name, "DBD_STEP_START", **changes)


class Frames(list):
    version = b""


DAMAGE = (
    cut_short,
    cut_at_the_end,
    bad_length,
    bad_magic,
    zeroed_block,
    inserted_bytes,
    garbled_body,
    joined,
    lost_version,
)


@each_capture()
@pytest.mark.parametrize("damage", DAMAGE)
@settings(max_examples=4)
@given(data=st.data())
def test_untouched_records_survive_and_none_is_invented(name, damage, data):
    original = real_frames(name)
    for text in NAMES_WITH_MAGIC:
        original.insert(data.draw(st.integers(1, len(original))), own_step_named(name, text))
    quoting = [index for index, whole in enumerate(original) if whole.count(MAGIC) > 1]
    places = st.integers(0, len(original) - 1) | st.sampled_from(quoting)
    frames, touched = Frames(original), set()
    frames.version = original[0]
    for harm in (damage, *data.draw(st.lists(st.sampled_from(DAMAGE), max_size=2))):
        if frames[index := data.draw(places)] == original[index]:
            touched |= harm(data.draw, frames, index)
    damaged = b"".join(frames)
    untouched = [whole for index, whole in enumerate(original) if index and index not in touched]
    if not untouched:
        return

    found, errors = read(damaged, release=name[:5])
    assert is_subsequence(untouched, found)
    assert is_subsequence(found, original[1:])
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "in"), Path(folder, "out")
        source.write_bytes(damaged)
        status = main(["spool", "repair", str(source), "-o", str(output), "--release", name[:5]])
        assert frames_of(output.read_bytes()) == [original[0], *found]
    assert status == bool(errors)
    assert errors or damaged == b"".join([original[0], *found])


@pytest.mark.parametrize("name", ["14.03", "22.05"])
def test_a_cut_at_any_byte_loses_only_that_record(name):
    version, first, second, *rest = real_frames(name)[:6]
    for size in range(1, len(second)):
        found, errors = read(b"".join((version, first, second[:size], *rest)))
        assert found == [first, *rest]
        assert [error.offset for error in errors] == [len(version + first)]


@each_capture()
def test_a_cut_off_record_does_not_borrow_a_later_magic_number(name):
    version, first, last = real_frames(name)[:3]
    for cut, following in splices(name):
        spliced = (cut + b"".join(following))[: 8 + int.from_bytes(cut[:4], "little")]
        assert spliced.endswith(MAGIC)
        type_ = "DBD_STEP_START" if cut[5] == 0xA2 else "DBD_JOB_SUSPEND"
        assert slurmpack.decode(type_, spliced[6:-4], release=name[:5])
        found, (error,) = read(b"".join((version, first, cut, *following, last)))
        assert found == [first, *following, last]
        assert error.offset == len(version + first)


@pytest.mark.parametrize("quoted", [b"", frame(b"no message")])
@pytest.mark.parametrize("padding", [100, 100_000])
def test_a_cut_off_record_does_not_borrow_a_magic_number_that_the_next_one_quotes(padding, quoted):
    version, first, last = real_frames("22.05")[:3]
    before_name, after_name = step_named("22.05", b"@@@").split(b"@@@")
    following = step_named("22.05", after_name + quoted + b"x" * padding)
    cut = step_named("22.05", following[: len(before_name)])[: len(before_name)]
    spliced = (cut + following)[: 8 + int.from_bytes(cut[:4], "little")]
    assert spliced.endswith(MAGIC)
    assert slurmpack.decode("DBD_STEP_START", spliced[6:-4], release="22.05")
    found, (error,) = read(version + first + cut + following + last)
    assert (found, error.offset) == ([first, following, last], len(version + first))


def test_a_record_cut_off_by_a_joined_file_does_not_swallow_its_version_record():
    old, new = real_frames("22.05"), real_frames("23.02")
    end = index_of("22.05", "DBD_STEP_COMPLETE")
    data = b"".join(old[: end + 1])[: -len(new[0])] + b"".join(new)
    records = list(slurmpack.read(io.BytesIO(data), on_damage=lambda _: None))
    assert [r.release for r in records] == ["22.05"] * (end - 1) + ["23.02"] * (len(new) - 1)


def test_a_whole_record_between_a_cut_and_zeros_is_not_taken_for_a_quotation():
    frames = real_frames("14.11")
    cut = frames[index_of("14.11", "DBD_STEP_COMPLETE")][:60]
    small = frames[index_of("14.11", "DBD_JOB_SUSPEND")]
    assert read(frames[0] + cut + small + bytes(4096))[0] == [small]


@pytest.mark.parametrize("harm", [None, "length", "magic"])
def test_a_record_quoted_in_a_name_is_not_a_record(harm):
    version, first, second, last = real_frames("22.05")[:4]
    quoting = step_named("22.05", MAGIC + second)
    harmed = {None: quoting, "length": b"\1" + quoting[1:], "magic": quoting[:-1] + b"\1"}[harm]
    found, _ = read(version + first + harmed + last)
    assert found == ([first, last] if harm else [first, quoting, last])


@pytest.mark.parametrize("name", ["14.03", "22.05", "26.05"])
def test_damage_to_any_byte_of_the_version_record_loses_no_message(name):
    version, *messages = real_frames(name)
    for at in range(len(version)):
        harmed = version[:at] + bytes([version[at] ^ 1]) + version[at + 1 :]
        found, errors = read(harmed + b"".join(messages), release=name[:5])
        assert found == messages
        assert errors[0].offset == 0
        assert read(version[:at] + b"".join(messages), release=name[:5])[0] == messages


@each_capture()
def test_a_lost_release_is_inferred_with_the_same_values(name):
    version, *messages = real_frames(name)
    errors = []
    records = slurmpack.read(io.BytesIO(b"".join(messages)), on_damage=errors.append)
    intact = slurmpack.read(io.BytesIO(version + b"".join(messages)))
    assert [record.body for record in records] == [record.body for record in intact]
    assert name[:5] in errors[0].reason


def test_a_version_edited_by_hand_is_not_believed():
    found = []
    data = b"".join([real_frames("22.05")[0], *real_frames("23.02")[1:]])
    records = list(slurmpack.read(io.BytesIO(data), on_damage=found.append))
    assert {record.release for record in records} == {"23.02"}
    assert len(records) == len(real_frames("23.02")) - 1
    assert "not of 22.05" in found[0].reason


@pytest.mark.parametrize("seam", [b"", bytes(20)])
def test_a_joined_file_that_lost_its_version_keeps_its_own_release(seam):
    old, new = real_frames("20.02"), real_frames("25.11")[1:]
    data = b"".join(old) + seam + b"".join(new)
    records = slurmpack.read(io.BytesIO(data), on_damage=lambda _: None)
    assert [r.release for r in records] == ["20.02"] * (len(old) - 1) + ["25.11"] * len(new)


def test_zeros_for_a_type_are_damage_and_no_message():
    version, first, second = real_frames("22.05")[:3]
    found, (error,) = read(version + frame(bytes(len(first) - 8)) + second)
    assert (found, error.offset) == ([second], len(version))


@pytest.mark.parametrize("size", [4, 10, 19])
def test_a_queue_cut_inside_its_version_record_is_a_damaged_queue(size):
    found, (error,) = read(real_frames("22.05")[0][:size])
    assert (found, error.offset) == ([], 0)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("size", [1, 1023, 1024, 1025, 65_530, 3 << 20])
def test_a_gap_of_any_length_at_any_place(tmp_path, size, order):
    frames = real_frames("22.05")
    junk = random.Random(size).randbytes(size)
    for index in (0, 1, 9):
        ordered = [frame(whole[4:-4], order) for whole in frames]
        (tmp_path / "queue").write_bytes(b"".join([*ordered[:index], junk, *ordered[index:]]))
        found, (error,) = read(tmp_path / "queue")
        assert (found, error.offset) == (frames[1:], offset_of(frames, index))


def test_a_large_record_is_read_whole_even_after_a_gap():
    version, first = real_frames("22.05")[:2]
    large = step_named("22.05", (b"x" * 999 + MAGIC) * 3000)
    assert read(version + large + b"junk" + large + first)[0] == [large, large, first]


def test_neither_a_wrong_size_nor_a_long_gap_is_held_in_memory():
    version, first, *rest = real_frames("17.11")
    wrong = (100 << 20).to_bytes(4, "little") + first[4:]
    data = gzip.compress(version + wrong + b"".join(rest) + bytes(64 << 20) + first, 1)
    read(version + wrong + first)
    tracemalloc.start()
    try:
        found, _ = read(data)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert found == [*rest, first]
    assert peak < 16 << 20
