"""State folders to read, and to spoil."""

import shutil

import slurmpack
from tests.recordings import busy, lost


def state_folder(name):
    return busy(name) / "state"


def whole_folder(name):
    """With `.old` files, scripts, a reservation and a trigger."""
    return lost(name) / "state"


def copied_whole_folder(name, tmp_path):
    folder = shutil.copytree(whole_folder(name), tmp_path / "state", copy_function=shutil.copyfile)
    for path in (folder, *folder.rglob("*/")):
        path.chmod(0o755)
    return folder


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
