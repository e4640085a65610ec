"""Output files appear whole or not at all."""

import errno
import os
import stat

import pytest

from slurmpack.errors import OutputError
from slurmpack.output.access import Access
from slurmpack.output.atomic import atomic_file, refuse_overwriting


@pytest.fixture(params=["nameless", "named"])
def path(request, tmp_path, monkeypatch):
    """With and without the nameless files that only some systems have."""
    if request.param == "named":
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    return tmp_path / "out"


@pytest.mark.parametrize(("access", "expected"), [(None, 0o600), (Access(0o444), 0o444)])
def test_the_file_appears_at_the_end_with_the_mode(path, access, expected):
    with atomic_file(str(path), access) as file:
        file.write(b"data")
        file.flush()
        assert not path.exists()
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (b"data", expected)
    assert os.listdir(path.parent) == ["out"]


def test_the_data_is_synced_before_it_has_a_name_and_the_folder_after(path, monkeypatch):
    synced = []

    def fsync(descriptor):
        synced.append((stat.S_ISDIR(os.fstat(descriptor).st_mode), path.exists()))

    monkeypatch.setattr(os, "fsync", fsync)
    with atomic_file(str(path), None) as file:
        file.write(b"data")
    assert synced == [(False, False), (True, True)]


def test_an_interruption_leaves_the_old_file(path):
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), atomic_file(str(path), None) as file:  # noqa: PT012
        file.write(b"new")
        raise KeyboardInterrupt
    assert (path.read_bytes(), os.listdir(path.parent)) == (b"old", ["out"])


def test_a_disk_that_is_full_at_the_sync_leaves_nothing(path, monkeypatch):
    def fsync(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(OutputError, match="No space"), atomic_file(str(path), None) as file:
        file.write(b"data")
    assert os.listdir(path.parent) == []


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(OutputError, match="nowhere"), atomic_file(f"{tmp_path}/nowhere/out", None):
        pass


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_is_refused_through_a_link_even_by_force(tmp_path, link):
    (tmp_path / "in").write_bytes(b"")
    link(tmp_path / "in", tmp_path / "out")
    with pytest.raises(OutputError, match="is the input"):
        refuse_overwriting(str(tmp_path / "out"), inputs=[str(tmp_path / "in")], force=True)


def test_a_file_with_content_needs_force(tmp_path):
    (tmp_path / "out").write_bytes(b"old")
    refuse_overwriting(str(tmp_path / "out"), inputs=[], force=True)
    with pytest.raises(OutputError, match="--force"):
        refuse_overwriting(str(tmp_path / "out"), inputs=[], force=False)


@pytest.mark.parametrize("has_links", [True, False])
@pytest.mark.parametrize("before", [None, b"old"])
def test_what_another_program_wrote_meanwhile_is_kept(tmp_path, monkeypatch, before, has_links):
    path = tmp_path / "out"
    if before:
        path.write_bytes(before)
    if not has_links:
        monkeypatch.delattr(os, "O_TMPFILE")
        monkeypatch.setattr(os, "link", lambda *_: os.stat(tmp_path / "no links here"))
    with pytest.raises(OutputError, match="during the run"), atomic_file(str(path), None):
        path.write_bytes(b"theirs")
    assert (os.listdir(tmp_path), path.read_bytes()) == (["out"], b"theirs")
