"""State folders to read, and to spoil."""

import shutil

import slurmpack
from tests.recordings import busy


def state_folder(name):
    return busy(name) / "state"


def copied_folder(name, tmp_path):
    folder = tmp_path / "state"
    folder.mkdir()
    for file in state_folder(name).iterdir():
        shutil.copyfile(file, folder / file.name)
    return folder


def saved_jobs(name):
    return list(slurmpack.read(state_folder(name) / "job_state"))


def read_with_errors(source, **options):
    errors = []
    return list(slurmpack.read(source, on_damage=errors.append, **options)), errors
