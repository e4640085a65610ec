"""Reading and writing state files, and which of them a folder gives."""

import gzip
import io
import json
import tarfile

import pytest

import slurmpack
from slurmpack.messages import JobState, LastTres
from slurmpack.protocol.state import MARKER, TOP_FILES, TYPES, fields_of
from tests.recordings import NEWEST, UNKNOWN_VERSION, busy, each_busy, each_lost, expected_rows
from tests.state.support import (
    copied_folder,
    read_with_errors,
    saved_jobs,
    state_folder,
    whole_folder,
)


def types_in(text):
    return {json.loads(line)["type"] for line in text.splitlines()}


def assert_same_bytes_again(folder, cli, tmp_path):
    for original in folder.rglob("*"):
        if (type_ := original.name.removesuffix(".old")) not in TYPES:
            continue
        copy, data = tmp_path / type_, original.read_bytes()
        decoded = cli("decode", original, "--format", "jsonl", "--show-secrets")
        assert (decoded.status, types_in(decoded.out)) == (0, {type_})
        assert cli("encode", "-", "-o", copy, "--force", stdin=decoded.out.encode()).status == 0
        assert copy.read_bytes() == data
        if records := list(slurmpack.read(original)):
            slurmpack.write(written := io.BytesIO(), records)
            assert (written.getvalue(), decoded.err) == (data, "")


@each_busy()
def test_every_file_encodes_to_the_same_bytes(name, cli, tmp_path):
    assert_same_bytes_again(state_folder(name), cli, tmp_path)


@each_lost()
def test_so_do_copies_and_scripts(name, cli, tmp_path):
    assert_same_bytes_again(whole_folder(name), cli, tmp_path)


@each_busy()
def test_lists_agree_with_sacctmgr(name):
    def listed(what, *columns):
        rows = expected_rows(name, f"sacctmgr-{what}.psv", busy)
        return {tuple(row[column] for column in columns) for row in rows}

    def bodies(type_):
        return [record.body for record in slurmpack.read(state_folder(name), types=[type_])]

    def items(field):
        return [item for row in bodies("assoc_mgr_state") for item in getattr(row, field) or ()]

    tres = {(t.type, t.name or "", str(t.id)) for t in bodies(LastTres)}
    assert tres == listed("tres", "Type", "Name", "ID")
    assert {(u.name, u.default_acct) for u in items("user_list")} == listed(
        "user", "User", "Def Acct"
    )
    assert {(q.name, str(q.priority)) for q in items("qos_list")} == listed(
        "qos", "Name", "Priority"
    )
    associations = {(a.cluster, a.acct, a.user or "") for a in items("assoc_list")}
    assert associations == listed("assoc", "Cluster", "Account", "User")
    assert {row.id for row in bodies("qos_usage")} == {q.id for q in items("qos_list")}
    assert {row.id for row in bodies("assoc_usage")} == {
        a.id for a in items("assoc_list") if a.user
    }


def test_a_folder_gives_the_queue_unless_a_type_is_spelled_out(cli):
    folder = state_folder("26.05")
    queue = cli("decode", folder / "dbd.messages", "--format", "jsonl").out
    plain = cli("decode", folder, "--format", "jsonl")
    assert plain == (0, queue, "")
    notes = cli("decode", folder, "--format", "jsonl", "-v").err
    assert all(file.name in notes for file in folder.iterdir() if file.name != "dbd.messages")
    assert cli("decode", folder, "--format", "jsonl", "--type", "*").out == queue
    assert "job_state" not in cli("stats", folder).out
    assert {record.channel for record in slurmpack.read(folder, types=["*job*"])} == {"dbd"}

    asked = cli("decode", folder, "--format", "jsonl", "--type", "job_state,DBD_JOB_COMPLETE")
    assert types_in(asked.out) == {"job_state", "DBD_JOB_COMPLETE"}
    assert "job_state" in cli("stats", folder, "--type", "job_state").out
    records = list(slurmpack.read(folder, types=[JobState]))
    assert [r.body for r in records] == [r.body for r in saved_jobs("26.05")]
    assert {(r.type, r.channel, r.release) for r in records} == {("job_state", "state", "26.05")}


def test_copies_are_read_only_when_named(cli, tmp_path):
    folder = copied_folder("26.05", tmp_path)
    data = (folder / "job_state").read_bytes()
    (folder / "job_state.old").write_bytes(data)
    (folder / "job_state.new").write_bytes(data[:5000])
    with tarfile.open(tarball := tmp_path / "state.tar", "w") as tar:
        tar.add(folder, ".")
    for path in (folder, tarball):
        outcome = cli("decode", path, "--type", "job_state")
        assert (outcome.status, len(outcome.out.splitlines())) == (0, len(saved_jobs("26.05")))
        outcome = cli("decode", path, "--type", "job_state", "-v")
        assert "job_state.new" in outcome.err
        assert "job_state.old" in outcome.err
    assert len(list(slurmpack.read(folder / "job_state.old"))) == len(saved_jobs("26.05"))


@pytest.mark.parametrize("type_", TOP_FILES)
def test_a_file_without_its_name_is_known_by_content(type_, cli):
    data = gzip.compress((whole_folder("24.05") / type_).read_bytes())
    outcome = cli("decode", "-", "--format", "jsonl", stdin=data)
    if type_.endswith("_usage") or not fields_of(type_):
        assert outcome.status == 2
        assert "--type" in outcome.err
        outcome = cli("decode", "-", "--format", "jsonl", "--type", type_, stdin=data)
    assert (outcome.status, types_in(outcome.out)) == (0, {type_})


def test_other_state_files_are_not_mistaken(cli, tmp_path):
    (path := tmp_path / "front_end_state").write_bytes(MARKER + bytes([38, 0, *range(8), 0, 0]))
    for outcome in (cli("decode", path), cli("decode", "-", stdin=path.read_bytes())):
        assert (outcome.status, outcome.out) == (2, "")
        assert "another of slurmctld's state files" in outcome.err


def test_files_from_before_22_05_are_named_and_skipped(cli, tmp_path):
    folder = copied_folder("22.05", tmp_path)
    data = (folder / "job_state").read_bytes()
    (folder / "job_state").write_bytes(MARKER + bytes([37, 0]) + data[len(MARKER) + 2 :])
    outcome = cli("decode", folder, "--type", "job_state")
    assert (outcome.status, outcome.out) == (0, "")
    assert "job_state (from before 22.05)" in outcome.err
    named = cli("decode", folder / "job_state")
    assert named.status == 2
    assert "a state file of 21.08; slurmpack reads them from 22.05" in named.err


def test_a_file_of_a_later_release_needs_a_release_to_be_named(cli):
    data = (state_folder("26.05") / "job_state").read_bytes()
    later = MARKER + UNKNOWN_VERSION.to_bytes(2, "big") + data[len(MARKER) + 2 :]
    outcome = cli("decode", "-", "--type", "job_state", stdin=later)
    assert outcome.status == 2
    assert f"newer than {NEWEST}" in outcome.err
    slurmpack.write(copy := io.BytesIO(), slurmpack.read(io.BytesIO(later), release="26.05"))
    assert copy.getvalue() == later


@pytest.mark.parametrize("name", ["22.05", "26.05"])
@pytest.mark.parametrize("type_", [type_ for type_ in TYPES if fields_of(type_)])
def test_a_cut_file_gives_the_rows_before_the_cut(name, type_, tmp_path):
    data, path = (whole_folder(name) / type_).read_bytes(), tmp_path / type_
    whole = list(slurmpack.read(whole_folder(name) / type_))
    starts = [record.offset for record in whole]
    for size in sorted({1, 9, starts[0] + 1, starts[-1] - 1, starts[-1] + 5, len(data) - 1}):
        path.write_bytes(data[:size])
        records, (error,) = read_with_errors(path)
        kept = [record for record in whole if record.offset + len(record.raw) <= size]
        assert [record.body for record in records] == [record.body for record in kept]
        assert isinstance(error, slurmpack.TruncatedError)
        assert f" {size - error.record_offset:,} byte" in error.reason


@each_busy()
def test_zeros_make_no_job(name, tmp_path):
    data, path = (state_folder(name) / "job_state").read_bytes(), tmp_path / "job_state"
    whole = saved_jobs(name)
    for start in (whole[3].offset, whole[3].offset + 120, whole[4].offset - 300):
        for end in (start + 4096, len(data)):
            path.write_bytes(data[:start] + bytes(end - start) + data[end:])
            records, (error,) = read_with_errors(path)
            assert [record.body for record in records] == [record.body for record in whole[:3]]
            assert error.record_offset == whole[3].offset


def test_an_error_names_the_job_the_field_and_what_is_left(cli, tmp_path):
    data, job = (
        bytearray((state_folder("26.05") / "job_state").read_bytes()),
        saved_jobs("26.05")[9],
    )
    at = data.index(job.body.name.encode() + b"\0", job.offset)
    data[at + len(job.body.name)] = 1
    (path := tmp_path / "job_state").write_bytes(data)
    outcome = cli("decode", path)
    assert (outcome.status, len(outcome.out.splitlines())) == (1, 9)
    for part in (
        f"offset {at - 4}",
        "field name",
        f"in job {job.body.job_id}, after 9 whole jobs",
        f"{len(data) - job.offset:,} bytes left unread",
    ):
        assert part in outcome.err
    assert (
        "!! the string does not end in NUL"
        in cli("decode", path, "--explain", "--show-secrets").out
    )


def test_a_job_may_be_longer_than_any_first_look(tmp_path):
    records = saved_jobs("26.05")[:3]
    records[1].body.comment = "x" * 700_000
    slurmpack.write(path := tmp_path / "job_state", records)
    assert [record.body for record in slurmpack.read(path)] == [record.body for record in records]


def test_bare_jobs_are_written_with_a_sequence_beyond_them(tmp_path):
    jobs = [record.body for record in saved_jobs("22.05")]
    slurmpack.write(path := tmp_path / "job_state", jobs, release="22.05")
    records = list(slurmpack.read(path))
    assert [record.body for record in records] == jobs
    assert records[0].file["job_id_sequence"] == max(job.job_id for job in jobs) + 1


def test_two_types_are_refused_as_one_file(tmp_path):
    records = slurmpack.read(state_folder("26.05"), types=["assoc_usage", "qos_usage"])
    with pytest.raises(slurmpack.EncodeError, match="one state file holds one type"):
        slurmpack.write(tmp_path / "usage", records)


def test_explain_labels_the_bytes_of_a_job(cli):
    path = state_folder("22.05") / "job_state"
    job = next(r.body for r in saved_jobs("22.05") if r.body.name == "still-running")
    out = cli("decode", path, "--job", job.job_id, "--explain").out
    assert "still-running" in out
    assert "step_list.1.step_layout.node_list = " in out.replace("[1]", ".1")
    assert "gres_list_alloc" in out


def test_export_has_a_table_for_each_file_asked_for(cli, tmp_path):
    parquet = pytest.importorskip("pyarrow.parquet")
    outcome = cli(
        "export", whole_folder("24.05"), "--type", ",".join(TYPES), "-o", tmp_path / "out"
    )
    assert outcome.status == 0
    jobs = parquet.read_table(tmp_path / "out" / "job_state.parquet").to_pylist()
    expected = [record.body for record in slurmpack.read(whole_folder("24.05") / "job_state")]
    assert [(job["step_id"]["job_id"], job["name"]) for job in jobs] == [
        (job.job_id, job.name) for job in expected
    ]
    assert all(parquet.read_table(tmp_path / "out" / f"{t}.parquet").num_rows for t in TYPES)


def test_a_jobs_environment_is_hidden(cli, tmp_path):
    job = saved_jobs("22.05")[0]
    job.body.details.env_sup, job.body.spank_job_env = ["A=hush"], ["B=hush"]
    slurmpack.write(path := tmp_path / "job_state", [job])
    for form in (["--format", "jsonl"], ["-v"], ["--explain"]):
        assert "hush" not in cli("decode", path, *form).out
        assert cli("decode", path, *form, "--show-secrets").out.count("=hush") >= 2
    pytest.importorskip("pyarrow")
    assert "hush" not in str(slurmpack.read_tables(path)["job_state"].to_pylist())


def test_a_copy_of_the_queue_is_skipped_only_if_it_is_the_same(tmp_path):
    folder = copied_folder("26.05", tmp_path)
    queue = list(slurmpack.read(folder))
    slurmpack.write(folder / "dbd.messages.old", queue)
    assert len(list(slurmpack.read(folder))) == len(queue)
    slurmpack.write(folder / "dbd.messages.old", queue[:3])
    assert len(list(slurmpack.read(folder))) == len(queue) + 3
