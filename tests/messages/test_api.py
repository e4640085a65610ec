import dataclasses

import construct
import pytest

import slurmpack
from slurmpack.messages import DbdStepComplete, JobacctInfo
from tests.recordings import UNKNOWN_VERSION, capture


def completion(release):
    records = slurmpack.read(capture(release) / "dbd.messages")
    return next(record for record in records if record.type == "DBD_STEP_COMPLETE")


@pytest.mark.parametrize("release", ["22.05", "22.05.8", "slurm 22.05.8", "slurm-22-05-8-1", 9728])
def test_release_spellings(release):
    record = completion("22.05")
    assert slurmpack.decode("DBD_STEP_COMPLETE", record.raw, release=release) == record.body


@pytest.mark.parametrize(
    ("release", "reason"),
    [
        ("22.04", "known ones"),
        (26 << 8, "6656.*older"),
        (UNKNOWN_VERSION, f"{UNKNOWN_VERSION}.*newer"),
        (22.05, "known"),
    ],
)
def test_unknown_releases_are_refused(release, reason):
    with pytest.raises(slurmpack.UnknownReleaseError, match=reason):
        slurmpack.decode("DBD_STEP_COMPLETE", b"", release=release)


def test_a_class_names_its_type_and_any_buffer_is_a_body():
    record = completion("14.03")
    assert slurmpack.decode(DbdStepComplete, memoryview(record.raw), "14.03") == record.body


def test_a_misspelled_type_gets_a_suggestion():
    with pytest.raises(slurmpack.UnknownTypeError, match="did you mean DBD_STEP_COMPLETE"):
        slurmpack.decode("DBD_STEP_COMPLETED", b"", "22.05")


def test_a_schema_composes_with_plain_construct():
    record = completion("22.05")
    schema = slurmpack.schema("DBD_STEP_COMPLETE", "22.05")
    payload = construct.Struct("type" / construct.Int16ub, "bodies" / schema[2])
    data = b"\x05\xa1" + record.raw * 2
    assert list(payload.parse(data).bodies) == [record.body] * 2
    assert payload.build({"type": 1441, "bodies": [record.body] * 2}) == data


def test_an_error_names_the_message_release_field_and_offset():
    with pytest.raises(slurmpack.TruncatedError) as caught:
        slurmpack.decode("DBD_STEP_COMPLETE", completion("22.05").raw[:35], "22.05")
    assert str(caught.value).startswith(
        "offset 33: DBD_STEP_COMPLETE (release 22.05): field jobacct.user_cpu_usec: cut off"
    )


def test_leftover_bytes_are_an_error():
    with pytest.raises(slurmpack.DecodeError, match="2 bytes left over"):
        slurmpack.decode("DBD_STEP_COMPLETE", completion("22.05").raw + b"\0\0", "22.05")


def test_a_count_beyond_the_bytes_is_refused():
    raw = bytearray(completion("22.05").raw)
    raw[61:65] = b"\x7f\xff\xff\xff"
    with pytest.raises(slurmpack.TruncatedError, match=r"offset 61: .*jobacct\.tres_ids"):
        slurmpack.decode("DBD_STEP_COMPLETE", raw, "22.05")


@pytest.mark.parametrize(
    ("release", "change", "field"),
    [
        ("14.03", {"db_index": 1 << 32}, "db_index"),
        ("14.03", {"state": 3}, "state"),
        ("22.05", {"state": None}, "state"),
        ("22.05", {"exit_code": 1.0}, "exit_code"),
    ],
)
def test_a_value_that_the_release_cannot_carry_names_its_field(release, change, field):
    with pytest.raises(slurmpack.EncodeError) as caught:
        slurmpack.encode(dataclasses.replace(completion(release).body, **change), release)
    assert caught.value.field == field


def test_encode_converts_nothing_between_releases():
    with pytest.raises(slurmpack.EncodeError, match="does not send it"):
        slurmpack.encode(completion("22.05").body, "20.02")


def test_messages_are_keyword_only():
    with pytest.raises(TypeError):
        JobacctInfo(1, 2, 3, 4)
