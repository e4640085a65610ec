"""The rule that no command writes a file in which `check` would find an error."""

import shutil

import pytest

from slurmpack.output.atomic import atomic_file
from slurmpack.reports.checks.own_output import UnsoundOutputError, require_sound
from tests.recordings import CASES, busy


def write(path, data, **options):
    with atomic_file(str(path), None) as file:
        file.write(data)
        require_sound(file, str(path), **options)


@pytest.mark.parametrize("name", ["dbd.messages", "job_state", "assoc_usage"])
def test_only_a_sound_file_gets_its_name(tmp_path, name):
    data = (busy("22.05") / "state" / name).read_bytes()
    with pytest.raises(UnsoundOutputError, match="nothing was written"):
        write(tmp_path / name, data[:-3])
    assert list(tmp_path.iterdir()) == []
    write(tmp_path / name, data)
    assert (tmp_path / name).read_bytes() == data


def test_a_warning_is_passed_on_and_stops_nothing(tmp_path):
    warnings = []
    data = (CASES / "step-without-end.queue").read_bytes()
    write(tmp_path / "out", data, on_warning=warnings.append)
    assert [warning.check for warning in warnings] == ["step-without-end"]


def test_a_folder_is_checked_whole(tmp_path):
    folder = tmp_path / "state"
    shutil.copytree(busy("22.05") / "state", folder, copy_function=shutil.copyfile)
    require_sound(str(folder), "new")
    (folder / "job_state").write_bytes((folder / "job_state").read_bytes()[:-3])
    with pytest.raises(UnsoundOutputError):
        require_sound(str(folder), "new")
