"""A state folder as the source of names."""

import tarfile

import pytest

import slurmpack
from tests.recordings import each_busy
from tests.state.support import copied_folder, saved_jobs, state_folder

FIELDS = ("-X", "-P", "-n", "-o", "User,Account,Cluster,AllocTRES")


def assert_all_named(outcome):
    lines = [line.split("|") for line in outcome.out.splitlines()]
    assert {tuple(line[:3]) for line in lines} == {
        ("user1", "physics", "lab"),
        ("user2", "biology", "lab"),
    }
    assert any("gres/gpu:a100=4" in line[3] for line in lines)
    assert "have no name" not in outcome.err


@each_busy()
def test_names_come_from_a_folder(name, cli):
    folder = state_folder(name)
    queue_alone = cli("sacct", folder / "dbd.messages", *FIELDS)
    assert "slurmctld's state folder" in queue_alone.err
    outcome = cli("sacct", folder / "dbd.messages", "--names", folder, *FIELDS)
    assert_all_named(outcome)
    assert len(outcome.out.splitlines()) == len(queue_alone.out.splitlines())


def test_names_come_from_a_tarball_or_single_files(cli, tmp_path):
    folder = state_folder("26.05")
    with tarfile.open(tarball := tmp_path / "state.tgz", "w:gz") as tar:
        tar.add(folder, "state")
    files = ("--names", folder / "last_tres", "--names", folder / "assoc_mgr_state")
    for names in (("--names", tarball), files):
        outcome = cli("sacct", folder / "dbd.messages", *names, *FIELDS, "-q", "normal,urgent")
        assert_all_named(outcome)


def test_a_damaged_file_still_gives_the_names_before_the_damage(cli, tmp_path):
    folder = copied_folder("26.05", tmp_path)
    (folder / "assoc_mgr_state").write_bytes((folder / "assoc_mgr_state").read_bytes()[:-30])
    outcome = cli("sacct", folder / "dbd.messages", "--names", folder, "-XPn", "-o", "User,QOS")
    assert outcome.status == 1
    assert "assoc_mgr_state: offset" in outcome.err
    assert "user1|urgent" in outcome.out
    for command in ("decode", "report"):
        assert cli(command, folder / "dbd.messages", "--names", folder).status == 1


@pytest.mark.parametrize("file", [".", "job_state"])
def test_what_holds_no_names_is_refused(file, cli, tmp_path):
    folder = state_folder("26.05")
    (tmp_path / "job_state").write_bytes((folder / "job_state").read_bytes())
    outcome = cli("sacct", folder / "dbd.messages", "--names", tmp_path / file)
    assert (outcome.status, outcome.out) == (2, "")
    assert "has no names" in outcome.err


def test_the_tidy_tables_take_names_from_a_folder_among_the_paths(cli, tmp_path):
    parquet = pytest.importorskip("pyarrow.parquet")
    folder = state_folder("26.05")
    assert cli("export", folder, "-o", tmp_path / "out").status == 0
    assert (tmp_path / "out" / "job_state.parquet").exists()
    exported = parquet.read_table(tmp_path / "out" / "jobs.parquet")
    for jobs in (exported, slurmpack.read_tables(folder)["jobs"]):
        assert set(jobs["user"].to_pylist()) == {"user1", "user2"}
        assert 4 in jobs["gpus"].to_pylist()


def test_the_user_filter_takes_names_from_a_folder_among_the_paths(cli):
    folder = state_folder("26.05")
    outcome = cli("decode", folder, "--type", "job_state", "--user", "user2")
    theirs = [job for job in saved_jobs("26.05") if job.body.user_id == 1002]
    assert len(outcome.out.splitlines()) == len(theirs) > 0
    assert "as this machine does" not in outcome.err
