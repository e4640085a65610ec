"""The columnar decoder gives what the ordinary one does, on good input and bad."""

import errno
import io
import json
from dataclasses import replace
from random import Random

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import slurmpack
from slurmpack.columnar import text
from slurmpack.columnar.batches import columnar_events
from slurmpack.columnar.lockstep import blocks, strips
from slurmpack.columnar.schemas import body_fields
from slurmpack.messages.catalog import all_types, optional_codec
from slurmpack.protocol.queue import MAGIC, framed
from slurmpack.sources.recognition import recognised_inputs
from slurmpack.sources.record import Options, Record
from slurmpack.testing.strategies import messages
from slurmpack.wire.releases import as_release
from tests.recordings import capture, capture_names, each_capture
from tests.tables.support import (
    archive_of,
    archive_path,
    archived,
    assert_decoders_agree,
    queue_of,
    queued,
)

QUEUED_TYPES = (
    "DBD_JOB_START", "DBD_JOB_HEAVY", "DBD_JOB_COMPLETE", "DBD_STEP_START", "DBD_STEP_COMPLETE",
    "DBD_NODE_STATE", "DBD_ADD_RESV",
)  # fmt: skip


def read_one_by_one(data):
    events = columnar_events(recognised_inputs([io.BytesIO(data)], Options()), Options(), False)
    return sum(isinstance(event, Record) for event in events)


@each_capture()
def test_recorded_queues_and_archives(name):
    assert not assert_decoders_agree([capture(name) / "dbd.messages", capture(name) / "archive"])
    assert read_one_by_one((capture(name) / "dbd.messages").read_bytes()) == 1
    assert read_one_by_one(archive_path("step_table", name).read_bytes()) == 0


@pytest.mark.parametrize("file", ["cluster.pcap.gz", "slurmd.strace.gz"])
@pytest.mark.parametrize("age", [0, -1])
def test_recorded_traffic(file, age):
    assert_decoders_agree(capture(capture_names(file)[age]) / file)


@pytest.mark.parametrize("release", ["14.03", "17.02", "18.08", "21.08", "26.05"])
@settings(max_examples=12)
@given(data=st.data())
def test_generated_messages(release, data):
    types = [type_ for type_ in QUEUED_TYPES if optional_codec(type_, as_release(release))]
    one = st.one_of(st.tuples(st.just(type_), messages(type_, release)) for type_ in types)
    steps = st.tuples(st.just("DBD_STEP_COMPLETE"), messages("DBD_STEP_COMPLETE", release))
    drawn = data.draw(st.lists(one | steps, min_size=4, max_size=8))
    # Odd bytes in the first record would keep the ordinary reader going for a while.
    queue = queue_of(queued(release)[:1] + drawn, release, data.draw(st.sampled_from(list(MAGIC))))
    assert not assert_decoders_agree(queue)
    assert read_one_by_one(queue) == 1


def test_every_type_has_a_schema_that_leaves_room_for_the_origin():
    for found in all_types():
        names = [field.name for field in body_fields(found.name)]
        assert not [name for name in names if name.startswith("_")]


def test_the_schema_is_the_same_in_every_release():
    old, new = (slurmpack.read_tables(capture(r) / "dbd.messages") for r in ("14.03", "26.05"))
    assert old["DBD_STEP_COMPLETE"].schema.equals(new["DBD_STEP_COMPLETE"].schema, True)
    assert old["DBD_STEP_COMPLETE"]["db_index"].type == pa.uint64()


def test_absent_usage_among_present():
    steps = [body for type_, body in queued() if type_ == "DBD_STEP_COMPLETE"]
    steps[3], steps[4].jobacct.tres_ids = replace(steps[3], jobacct=None), [1, 2]
    data = queue_of([("DBD_STEP_COMPLETE", step) for step in steps], "22.05")
    assert not assert_decoders_agree(data)
    assert read_one_by_one(data) == 1


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "SMALLEST", 1 << 14)
    monkeypatch.setattr(blocks, "LARGEST", 1 << 16)


def damaged(data, random):
    at, size = random.randrange(40, len(data)), random.choice((1, 4, 30, 700, 5000))
    return random.choice(
        (
            data[:at],
            data[:at] + data[at + size :],
            data[:at] + bytes(size) + data[at + size :],
            data[:at] + random.randbytes(size) + data[at + size :],
            data[:at] + data[at - 20 : at + size] + data[at:],
        )
    )


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("seed", range(12))
def test_damage_is_left_to_the_ordinary_decoder(seed):
    random = Random(seed)
    for data in (
        queue_of(queued() * 8, "22.05"),
        archive_of("step_table", archived("step_table") * 9),
    ):
        assert_decoders_agree(damaged(damaged(data, random), random))


@pytest.mark.parametrize("byte_order", MAGIC)
@pytest.mark.parametrize("size", [b"\0\0\1\0", b"\0\1\0\0"])
def test_a_wrong_size_is_stated_in_the_files_byte_order(byte_order, size):
    at = len(queue_of(queued()[:9], "22.05"))
    data = queue_of(queued(), "22.05", byte_order)
    (fault,) = assert_decoders_agree(data[:at] + size + data[at + 4 :])
    assert f"stated {int.from_bytes(size, byte_order)} bytes" in str(fault)


def test_lock_step_goes_on_after_damage():
    for data in (
        queue_of(queued() * 100, "22.05"),
        archive_of("job_table", archived("job_table") * 99),
    ):
        data = data[:2000] + b"\xff" * 300 + data[2300:]
        assert assert_decoders_agree(data)
        assert read_one_by_one(data) < 700  # After damage the ordinary reader looks 256 KiB ahead.


@pytest.mark.usefixtures("small_blocks")
def test_records_larger_than_a_block_and_text_that_looks_like_framing():
    type_, job = next(pair for pair in queued() if pair[0] == "DBD_JOB_COMPLETE")
    lure = MAGIC["little"].decode(errors="surrogateescape") * 9000
    odd = [(type_, replace(job, comment=comment)) for comment in ("x" * 200_000, lure)]
    assert not assert_decoders_agree(queue_of((queued() * 2 + odd) * 2 + queued(), "22.05"))
    rows = archived("job_table")
    rows[3].derived_es = "x" * 200_000
    assert not assert_decoders_agree(archive_of("job_table", rows * 3))
    rows[1].work_dir = "a\0b"
    assert assert_decoders_agree(archive_of("job_table", rows))[0].field == "work_dir"


def test_long_and_null_cells_side_by_side():
    rows, sizes = archived("job_table"), [None, 0, 254, 255, 256, 511, 512, 9000]
    texts = {size: None if size is None else "x" * size for size in sizes}
    rows = [
        replace(rows[0], constraints=texts[a], container=texts[b], work_dir=texts[b])
        for a in sizes
        for b in sizes
    ]
    data = archive_of("job_table", rows)
    assert not assert_decoders_agree(data)
    assert read_one_by_one(data) == 0


@pytest.mark.parametrize("row", [0, 40, 101])
@pytest.mark.parametrize("byte", [-4, -3, -2, -1, 0, 6])
def test_a_wrong_byte_in_a_length_or_for_a_nul_is_found_in_any_row(row, byte):
    rows = archived("step_table") * 3
    rows[row] = replace(rows[row], step_name="marker")
    data = bytearray(archive_of("step_table", rows))
    data[data.index(b"marker") + byte] = 0 if byte == 0 else 1
    assert assert_decoders_agree(bytes(data))


def test_a_nul_too_many_does_not_make_up_for_one_too_few():
    rows = archived("step_table")
    rows[3].step_name, rows[20].step_name = "marker", "a\0b"
    data = archive_of("step_table", rows).replace(b"marker\0", b"marker!")
    assert assert_decoders_agree(data)[0].field == "step_name"


@pytest.mark.parametrize("seed", range(4))
def test_rows_of_very_unequal_length_stay_in_lock_step(seed):
    random, rows = Random(seed), archived("job_table") * 8

    def text():
        size = random.choice((0, 1, 2, 60, 130, 255, 256, 257, 511, 700, 4000))
        return random.choice((None, "".join(random.choices("\1\2x", k=size))))

    rows = [replace(row, work_dir=text(), constraints=text(), job_name=text()) for row in rows]
    data = archive_of("job_table", rows)
    assert not assert_decoders_agree(data)
    assert read_one_by_one(data) == 0


def test_a_few_wide_cells_among_many_narrow_rows(monkeypatch):
    monkeypatch.setattr(strips, "_ROWS_AT_ONCE", 7)
    rows = archived("job_table") * 3
    rows[5] = replace(rows[5], work_dir="w" * 100, job_name="n" * 100)
    for growth in (4, 1):
        monkeypatch.setattr(strips, "_MOST_GROWTH", growth)
        data = archive_of("job_table", rows)
        assert not assert_decoders_agree(data)
        assert read_one_by_one(data) == 0


def test_a_file_of_many_blocks_whose_usage_shares_huge_pages(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "LARGEST", 1 << 21)
    monkeypatch.setattr(blocks, "_RESERVED_AT_ONCE", 1 << 21)
    type_, step = next(pair for pair in queued() if pair[0] == "DBD_STEP_COMPLETE")
    size = len(step.jobacct.tres_ids)
    totals = [list(range(number, number + size)) for number in range(6000)]
    usages = (replace(step.jobacct, tres_usage_out_tot=total) for total in totals)
    path = tmp_path / "dbd.messages"
    path.write_bytes(queue_of([(type_, replace(step, jobacct=each)) for each in usages], "22.05"))
    usage = slurmpack.read_tables(path)[type_].select(["jobacct"]).flatten()
    assert usage["jobacct.tres_usage_out_tot"].to_pylist() == totals
    assert usage["jobacct.tres_usage_in_max"].to_pylist() == [step.jobacct.tres_usage_in_max] * 6000


def test_a_disk_that_fails_costs_only_what_follows():
    data = queue_of(queued() * 40, "22.05")

    class FailingDisk(io.BytesIO):
        def readinto(self, memory):
            if size := super().readinto(memory):
                return size
            raise OSError(errno.EIO, "Input/output error")

    faults = []
    tables = slurmpack.read_tables(io.BufferedReader(FailingDisk(data)), on_damage=faults.append)
    assert [(fault.offset, "Input/output" in str(fault)) for fault in faults] == [(len(data), True)]
    assert len(tables["DBD_STEP_COMPLETE"]) == 16 * 40


def test_a_record_that_is_cut_off_and_completed_by_the_next_is_not_believed():
    completion = next(pair for pair in queued() if pair[0] == "DBD_STEP_COMPLETE")
    suspension = next(pair for pair in queued() if pair[0] == "DBD_JOB_SUSPEND")
    inner = queue_of([suspension], "22.05")[len(queue_of([], "22.05")) :]
    # The body ends in 42 bytes of integers, which can hold anything.
    head = queue_of([*queued(), completion], "22.05")[: -len(inner)]
    assert assert_decoders_agree(head + inner + inner)


def test_text_like_a_version_at_a_records_end_stays_in_lock_step():
    type_, job = next(pair for pair in queued() if pair[0] == "DBD_JOB_COMPLETE")
    odd = [(type_, replace(job, tres_alloc_str=text)) for text in ("VERBOSE", "VERTICAL")]
    assert read_one_by_one(queue_of(queued() + odd + queued(), "22.05")) == 1


def test_joined_files_and_unknown_types():
    unknown = framed(b"\x05\xf0secret", "little")
    queue = queue_of(queued("14.03"), "14.03") + unknown + queue_of(queued("26.05") * 3, "26.05")
    assert len(assert_decoders_agree(queue)) == 1
    archives = b"".join(archive_path(table).read_bytes() for table in ("job_table", "step_table"))
    assert len(assert_decoders_agree(archives)) == 1


@pytest.mark.parametrize(
    ("column", "spelling"),
    [
        *(("task_cnt", s) for s in ("007", "+7", "0x1F", "-0", "", "-", " 7", "9" * 20, "\udcff")),
        *(("act_cpufreq", s) for s in ("nan", ".5", "5.", "1e999", "9" * 400, "1E3", "1.2.3")),
        ("user_sec", "-1"),
    ],
)
def test_text_that_only_arrow_would_take_for_a_number(column, spelling):
    rows = archived("step_table")
    setattr(rows[7], column, 987654)
    cell = spelling.encode(errors="surrogateescape") + b"\0"
    cell = len(cell).to_bytes(4, "big") + cell
    data = archive_of("step_table", rows).replace(b"\0\0\0\x07987654\0", cell)
    assert assert_decoders_agree(data)[0].field == column


@given(st.binary() | st.sampled_from(["\ufffdFF".encode(), b"caf\xe9", b"\\xe9"]))
def test_any_bytes_survive_as_text(data):
    name = data.decode("utf-8", "surrogateescape")
    assert text.unescaped(text.escaped(name).encode().decode()) == name


def test_how_such_bytes_are_spelled():
    rows = archived("job_table")[:3]
    for row, name in zip(rows, ("caf\udce9", "\ufffd", "größe\\x"), strict=True):
        row.job_name = name
    tables = slurmpack.read_tables(io.BytesIO(archive_of("job_table", rows)))
    expected = ["caf\ufffdE9", "\ufffdEF\ufffdBF\ufffdBD", "größe\\x"]
    assert tables["job_table"]["job_name"].to_pylist() == expected
    assert sorted(tables["jobs"]["name"].to_pylist()) == sorted(expected)


def test_secrets_are_hidden_by_both_decoders():
    heavy = slurmpack.messages.DbdJobHeavy(env="A=1", env_hash="e", script=None, script_hash="s")
    data = queue_of([("DBD_JOB_HEAVY", heavy)] * 2, "22.05") + framed(b"\x05\xf0secret", "little")
    tables = slurmpack.read_tables(io.BytesIO(data))
    rows = tables["DBD_JOB_HEAVY"].select(["env", "script", "env_hash"]).to_pylist()
    assert rows == [{"env": "<hidden>", "script": None, "env_hash": "e"}] * 2
    assert tables["UNKNOWN_1520"]["_raw"].to_pylist() == [b"<hidden>"]


def test_a_field_of_several_types_is_json():
    path = capture("22.05") / "cluster.pcap.gz"
    updates = slurmpack.read_tables(path)["ACCOUNTING_UPDATE_MSG"]["update_list"].to_pylist()
    objects = [each for row in updates for update in row for each in update["objects"] or ()]
    assert "chemistry" in {json.loads(each).get("acct") for each in objects}


def test_damage_is_raised_once_with_the_readable_rows():
    data = (capture("22.05") / "dbd.messages").read_bytes()
    with pytest.raises(slurmpack.DamagedInputError) as raised:
        slurmpack.read_tables(io.BytesIO(data[:-5]))
    tables = dict(raised.value.tables)
    assert len(tables.pop("steps")) == 16
    del tables["jobs"]
    assert sum(map(len, tables.values())) == len(queued()) - 1
