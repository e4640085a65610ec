"""Archives that are cut off, damaged, foreign or edited."""

import json
import random

import pytest

import slurmpack
from slurmpack.messages.archive._columns import DecimalText
from tests.recordings import UNKNOWN_VERSION, capture


def archive(table, name="22.05"):
    (path,) = (capture(name) / "archive").glob(f"lab_{table}_archive*")
    return path


def read(tmp_path, data, **options):
    (tmp_path / "input").write_bytes(data)
    errors = []
    return list(slurmpack.read(tmp_path / "input", on_damage=errors.append, **options)), errors


@pytest.fixture
def jobs():
    path = archive("job_table")
    return path.read_bytes(), list(slurmpack.read(path))


@pytest.mark.parametrize("into_the_row", [0, 1, 100])
def test_a_cut_archive_gives_its_whole_rows_and_counts_the_rest(jobs, cli, into_the_row):
    data, rows = jobs
    outcome = cli("decode", "-", stdin=data[: rows[5].offset + into_the_row])
    assert (outcome.status, len(outcome.out.splitlines())) == (1, 5)
    (complaint,) = outcome.err.splitlines()
    assert f"{len(rows) - 5} of the {len(rows)} announced rows are missing" in complaint


def test_every_cut_is_reported_and_invents_nothing(tmp_path):
    path = archive("suspend_table")
    data, whole = path.read_bytes(), [record.raw for record in slurmpack.read(path)]
    for size in range(12, len(data)):
        records, errors = read(tmp_path, data[:size])
        assert len(errors) == 1
        assert [record.raw for record in records] == whole[: len(records)] != whole


@pytest.mark.parametrize("length", [b"\x7f\xff\xff\xff", b"\0\0\x01\x02", b"\0\0\0\x01"])
def test_a_wrong_length_costs_one_row(jobs, tmp_path, length):
    data, rows = jobs
    start = rows[3].offset
    records, (first, last) = read(tmp_path, data[:start] + length + data[start + 4 :])
    assert [record.raw for record in records] == [row.raw for row in rows[:3] + rows[4:]]
    assert first.record_offset == start
    assert f"1 of the {len(rows)} announced rows is missing" in str(last)


def test_text_in_a_numeric_column_is_damage(jobs, tmp_path):
    data, rows = jobs
    job_id = b"\x05%d\0" % rows[0].body.id_job
    records, errors = read(tmp_path, data.replace(job_id, b"\x05a+b!\0", 1))
    assert len(records) == len(rows) - 1
    assert errors[0].field in ("id_job", "id_group")
    assert "a+b!" not in str(errors[0])


@pytest.mark.parametrize("table", ["job_table", "step_table", "usage_hour_table"])
def test_zeros_are_not_taken_for_rows(table, tmp_path):
    data = archive(table).read_bytes()
    sound = {record.raw for record in slurmpack.read(archive(table))}
    for start in range(len(data) // 2, len(data) // 2 + 40):
        records, errors = read(tmp_path, data[:start] + bytes(1000) + data[start + 1000 :])
        assert errors
        assert {record.raw for record in records} < sound


def test_random_damage_never_shifts_columns(jobs, tmp_path):
    data, rows = jobs
    offsets, chance = {row.offset for row in rows}, random.Random(1)
    for _ in range(100):
        damaged = bytearray(data)
        damaged[chance.randrange(rows[0].offset, len(data))] = chance.randrange(256)
        records, _ = read(tmp_path, damaged)
        assert {record.offset for record in records} <= offsets
        assert len(records) >= len(rows) - 2


def test_a_row_longer_than_the_buffer(tmp_path):
    path = archive("job_script_table", "26.05")
    data, (first, *_) = path.read_bytes(), slurmpack.read(path)
    first.body.batch_script = "#" * 1_000_000
    row = slurmpack.encode(first.body, release="26.05")
    records, errors = read(tmp_path, data.replace(first.raw, row))
    assert (records[0].body, errors) == (first.body, [])


def test_joined_archives_are_both_read(jobs, tmp_path):
    data, _ = jobs
    records, (error,) = read(tmp_path, data + archive("step_table").read_bytes())
    assert {record.type for record in records} == {"job_table", "step_table"}
    assert "joined" in str(error)


def test_an_sql_archive_is_refused_by_name(cli):
    outcome = cli("decode", "-", stdin=b"insert into job_table (id) values (1);\n")
    assert outcome.status == 2
    assert "SQL-text archive" in outcome.err


def test_an_unknown_release_is_refused_by_number_until_one_is_named(jobs, cli, tmp_path):
    data = UNKNOWN_VERSION.to_bytes(2, "big") + jobs[0][2:]
    refused = cli("decode", "-", stdin=data)
    assert refused.status == 2
    assert str(UNKNOWN_VERSION) in refused.err
    assert "--release" in refused.err
    flags = ("--release", "22.05", "--format", "jsonl", "--show-secrets")
    lines = cli("decode", "-", *flags, stdin=data).out
    assert cli("encode", "-", "-o", tmp_path / "copy", stdin=lines.encode()).status == 0
    assert (tmp_path / "copy").read_bytes() == data


@pytest.mark.parametrize("rest", [b"\x05\x7c\0\0\0\x03", b"\0\0\0\x02\0\0\0\0", b""])
def test_other_state_files_are_not_archives(jobs, cli, rest):
    outcome = cli("decode", "-", stdin=jobs[0][:10] + rest)
    assert outcome.status == 2
    assert "state files" in outcome.err


def test_scripts_and_environments_are_hidden(cli):
    paths = archive("job_table", "21.08"), *(capture("26.05") / "archive").glob("lab_job_[es]*")
    for flags in (("-v",), ("--format", "jsonl")):
        printed = cli("decode", *paths, *flags).out
        assert "#!/bin/sh" not in printed
        assert "SLURM_CONF" not in printed
        assert "SLURM_CONF" in cli("decode", *paths, *flags, "--show-secrets").out


@pytest.fixture
def entries(cli):
    lines = cli("decode", archive("job_table"), "--format", "jsonl").out.splitlines()
    return [json.loads(line) for line in lines[:3]]


def encode(cli, entries, path):
    lines = "".join(json.dumps(entry) + "\n" for entry in entries)
    return cli("encode", "-", "-o", path, stdin=lines.encode())


def test_edited_rows_are_counted_afresh(entries, cli, tmp_path):
    entries[1]["body"]["job_name"] = "renamed"
    assert encode(cli, entries, tmp_path / "new").status == 0
    assert [r.body.job_name == "renamed" for r in slurmpack.read(tmp_path / "new")] == [0, 1, 0]


@pytest.mark.parametrize(
    ("line", "key", "change", "complaint"),
    [
        (0, "file", {"cluster": 7}, "file.cluster"),
        (0, "file", {"written": "noon"}, "file.written"),
        (0, "file", {"protocol_version": 1 << 16}, "file.protocol_version"),
        (1, "file", {"cluster": "other"}, "one cluster"),
        (1, "body", {"id_job": "12"}, "id_job"),
        (1, "body", {"id_job": 1.5}, "id_job"),
        (1, "body", {"job_db_inx": -1}, "job_db_inx"),
    ],
)
def test_bad_edits_are_refused(entries, cli, tmp_path, line, key, change, complaint):
    entries[line][key] |= change
    outcome = encode(cli, entries, tmp_path / "new")
    assert outcome.status == 2
    assert complaint in outcome.err
    assert not (tmp_path / "new").exists()


def test_two_tables_do_not_share_a_file(cli, tmp_path):
    lines = cli("decode", archive("job_table"), archive("step_table"), "--format", "jsonl").out
    assert "one table" in cli("encode", "-", "-o", tmp_path / "new", stdin=lines.encode()).err


@pytest.mark.parametrize(
    "text", ["0", "85952", "0.000004", "-2.5", "1e15", "1.8446744073709552e19", "1.50", "1e+3"]
)
def test_decimals_keep_their_spelling(text):
    value = DecimalText().to_value(text)
    assert value == float(text)
    assert DecimalText().to_wire(value) == text
