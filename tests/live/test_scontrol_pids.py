"""The real scontrol against FakeStepd."""

import os
import subprocess

import pytest

from slurmpack.stepd import FakeStepd, StepdClient
from tests.live.cluster import PREFIX

pytestmark = pytest.mark.live


def scontrol(*arguments, env=None):
    command = [f"{PREFIX}/bin/scontrol", *arguments]
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=20, check=False)


@pytest.mark.fake_stepd(pids=[41, 42])
def test_listpids_and_pidinfo_work_from_the_fixture(fake_stepd):
    with StepdClient(fake_stepd.socket_path) as stepd:
        stepd.adopt(77)
    rows = [line.split() for line in scontrol("listpids").stdout.splitlines()[1:]]
    assert [row[:3] for row in rows] == [[pid, "1", "0"] for pid in ("41", "42", "77")]
    assert [row[3] for row in rows[:2]] == ["0", "1"]
    assert scontrol("pidinfo", "77").stdout.startswith("Slurm JobId=1 ends at")
    assert "Failed to locate job" in scontrol("pidinfo", "43").stderr
    assert fake_stepd.errors == []
    assert scontrol("show", "partition").returncode == 1
    assert "does not imitate REQUEST_PARTITION_INFO" in str(fake_stepd.errors[0])


def test_every_step_in_a_folder_of_any_name_is_found(tmp_path):
    spool = tmp_path / "a b#c"
    spool.mkdir()
    with (
        FakeStepd(spool / "gpu-3_5.0", pids=[50]) as fake,
        FakeStepd(spool / "gpu-3_6.1", pids=[60]),
    ):
        environment = fake.environment
        listed = scontrol("listpids", env=environment).stdout.splitlines()[1:]
        assert sorted(line.split()[:3] for line in listed) == [["50", "5", "0"], ["60", "6", "1"]]
        assert "JobId=6 " in scontrol("pidinfo", "60", env=environment).stdout
    assert not os.path.exists(environment["SLURM_CONF"])
