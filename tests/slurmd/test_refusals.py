"""What start_slurmd refuses before any process starts."""

import socket
from pathlib import Path

import pytest

from slurmpack import SlurmpackError
from slurmpack.ctld.slurmd.daemon import host_address
from slurmpack.testing import FakeSlurm


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    Path("plain").touch()
    with FakeSlurm(auth="none") as fake:
        before = Path(fake.slurm_conf).read_text()
        yield fake
        assert (Path(fake.slurm_conf).read_text(), dict(fake.nodes)) == (before, {})


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"config": {"Prolog": "./missing"}}, "missing is not an executable file"),
        ({"config": {"taskprolog": "plain"}}, "plain is not an executable file"),
        ({"config": {"slurmctldhost": "elsewhere"}}, "can't be set"),
        ({"config": {"PrologSlurmctld": "/bin/true"}}, "would do nothing"),
        ({"config": {"TmpFS": "/tmp\nSlurmctldPort=1"}}, "line break"),
        ({"config": {"Include /etc/x": "y"}}, "name of a setting"),
        ({"spank": "missing.so"}, "compiled plugin"),
        ({"spank": ["plain a#b"]}, "can't hold a #"),
        ({"names": ""}, "at least one node"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(slurm, arguments, complaint):
    with pytest.raises(ValueError, match=complaint):
        slurm.start_slurmd(**arguments)


def test_a_missing_or_old_slurmd_is_named(slurm):
    with pytest.raises(SlurmpackError, match="its package is slurmd"):
        slurm.start_slurmd()
    Path("slurmd").write_text("#!/bin/sh\necho slurm-wlm 21.08.5\n")
    Path("slurmd").chmod(0o755)
    with pytest.raises(SlurmpackError, match=r"of Slurm 21\.08"):
        slurm.start_slurmd()


def test_without_munge_slurmd_may_listen_only_on_loopback(monkeypatch):
    monkeypatch.setattr(socket, "gethostbyname", lambda name: "192.0.2.7")
    assert host_address("munge") == "192.0.2.7"
    with pytest.raises(SlurmpackError, match="use MUNGE"):
        host_address("none")
