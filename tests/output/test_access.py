"""An output has no reader that its input lacked, and CSV holds no formula."""

import io
import os
import stat
import struct

import pyarrow as pa
import pytest

from slurmpack.output.access import PRIVATE, Access, access_for
from slurmpack.output.atomic import atomic_file, atomic_folder
from slurmpack.output.csv_cells import without_formulas, write_csv

OTHER_GROUP = 4242
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="gives files to another group")


@pytest.fixture
def source(tmp_path):
    before = os.umask(0o022)
    (tmp_path / "above/state").mkdir(parents=True)
    (path := tmp_path / "above/state/queue").write_bytes(b"")
    yield path
    os.umask(before)


def written(path, *inputs, **options):
    with atomic_file(str(path), access_for(str(path), map(str, inputs), **options)):
        pass
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize(
    ("folder", "file", "expected"),
    [
        (0o755, 0o644, 0o644),
        (0o711, 0o444, 0o644),
        (0o755, 0o640, 0o640),
        (0o755, 0o604, 0o600),
        (0o750, 0o644, 0o640),
        (0o700, 0o644, 0o600),
    ],
)
def test_the_file_and_the_folders_above_it_count(tmp_path, source, folder, file, expected):
    source.chmod(file)
    (tmp_path / "above").chmod(folder)
    (tmp_path / "link").symlink_to(source)
    for given in (source, source.parent, tmp_path / "link"):
        assert written(tmp_path / "out", given) == expected


def test_a_folder_that_guards_the_output_too_takes_nothing_away(source):
    source.parent.chmod(0o700)
    assert written(source.parent / "out", source) == 0o644


@pytest.mark.parametrize("inputs", [[], ["-"], ["/dev/null"], ["missing"]])
def test_input_with_unknown_readers_gives_a_private_file(tmp_path, inputs):
    assert access_for(str(tmp_path / "out"), inputs) == PRIVATE


@needs_root
def test_the_output_gets_the_group_or_is_private(tmp_path, source, monkeypatch):
    os.chown(source, 77, OTHER_GROUP)
    source.chmod(0o640)
    out = tmp_path / "out"
    assert (written(out, source), out.stat().st_gid, out.stat().st_uid) == (0o640, OTHER_GROUP, 0)
    assert (written(out, source, as_copy=True), out.stat().st_uid) == (0o640, 77)
    source.parent.chmod(0o750)  # Now a reader needs two groups.
    assert written(out, source) == 0o600
    source.parent.chmod(0o755)
    monkeypatch.setattr(os, "chown", lambda *_: os.stat(tmp_path / "not a member"))
    assert written(out, source) == 0o600


def give_acl(path, kind):
    """The owner, the user 77 and the mask may read; the group and others may not."""
    entries = [(1, 7, -1), (2, 5, 77), (4, 0, -1), (0x10, 5, -1), (0x20, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.setxattr(path, f"system.posix_acl_{kind}", acl)
    except (OSError, AttributeError):
        pytest.skip("the file system has no ACLs")


def test_an_acl_lets_nobody_in(tmp_path, source):
    source.chmod(0o640)
    (shared := tmp_path / "shared").mkdir()
    give_acl(shared, "default")
    assert written(shared / "out", source) == 0o640
    assert "system.posix_acl_access" not in os.listxattr(shared / "out")
    give_acl(source, "access")
    assert written(tmp_path / "out", source) == 0o600


def test_a_folder_appears_whole_with_the_access(tmp_path):
    out = tmp_path / "out"
    with atomic_folder(str(out), Access(0o640, os.getegid()), inputs=[]) as staging:
        os.mkdir(f"{staging}/hash.1")
        open(f"{staging}/hash.1/script", "w").close()
        assert not out.exists()
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (out, *sorted(out.rglob("*")))]
    assert (modes, os.listdir(tmp_path)) == ([0o750, 0o750, 0o640], ["out"])


def test_strings_and_arrow_have_one_guard_against_formulas():
    texts = ["=1+1", "+1", "-x", "@a", "\tb", "'c", "a=b", "a\n=b", ""]
    guarded = [*(f"'{text}" for text in texts[:6]), *texts[6:]]
    assert list(map(without_formulas, texts)) == guarded
    assert without_formulas(pa.array(texts)).to_pylist() == guarded
    write_csv([["=1+1", -1, None, "a,b"]], file := io.StringIO())
    assert file.getvalue() == '\'=1+1,-1,,"a,b"\n'
