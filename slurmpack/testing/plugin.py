"""The pytest plugin. Every run loads it, so it imports the rest of slurmpack only on demand."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from slurmpack.ctld.fake import FakeSlurm
    from slurmpack.dbd import FakeDbd
    from slurmpack.stepd import FakeStepd


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "fake_stepd(**options): arguments for slurmpack's FakeStepd")
    config.addinivalue_line("markers", "fake_slurmdbd(*inputs, **options): arguments for FakeDbd")
    config.addinivalue_line("markers", "fake_slurm(*inputs, **options): arguments for FakeSlurm")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    # Going by a private name leaves alone a project's own fixture named slurm_release.
    if "_slurmpack_release" in metafunc.fixturenames:
        from slurmpack import RELEASES

        metafunc.parametrize("_slurmpack_release", RELEASES, ids=str)


@pytest.fixture
def slurm_release(_slurmpack_release: str) -> str:
    """Runs the test once for each Slurm release, such as "22.05"."""
    return _slurmpack_release


@pytest.fixture
def fake_stepd(
    request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch
) -> Iterator[FakeStepd]:
    """A running FakeStepd for step 1.0: of `slurm_release` if the test uses that, or the newest.

    SLURM_CONF is set for `scontrol listpids` and `pidinfo`, unless another fake needs it.
    `@pytest.mark.fake_stepd(release="22.05", children=7)` passes it arguments.
    """
    import tempfile

    from slurmpack.stepd import FakeStepd

    _, options = _marked_arguments(request)
    if "slurm_release" in request.fixturenames:
        options.setdefault("release", request.getfixturevalue("slurm_release"))
    # Not tmp_path: that can be too long for the socket address of the code under test.
    with (
        tempfile.TemporaryDirectory(prefix="stepd-", dir="/tmp") as spool,
        FakeStepd(f"{spool}/node1_1.0", **options) as fake,
    ):
        if not {"fake_slurm", "fake_slurmdbd"} & set(request.fixturenames):
            _use_environment(fake.environment, monkeypatch)
        yield fake


@pytest.fixture
def fake_slurmdbd(
    request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch
) -> Iterator[FakeDbd]:
    """A running FakeDbd, with SLURM_CONF set so that the real sacct and libslurm ask it.

    `@pytest.mark.fake_slurmdbd("archives/", cluster="lab")` passes it arguments.
    """
    from slurmpack.dbd import FakeDbd

    inputs, options = _marked_arguments(request)
    with FakeDbd(inputs, **options) as fake:
        _use_environment(fake.environment, monkeypatch)
        yield fake


@pytest.fixture
def fake_sacct(
    fake_slurmdbd: FakeDbd,
    tmp_path_factory: pytest.TempPathFactory,
    monkeypatch: pytest.MonkeyPatch,
) -> FakeDbd:
    """`fake_slurmdbd`, and first on PATH a `sacct` that shows its jobs with no Slurm installed."""
    folder = tmp_path_factory.mktemp("sacct")
    fake_slurmdbd.install_sacct(folder)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    return fake_slurmdbd


@pytest.fixture
def fake_slurm(
    request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch
) -> Iterator[FakeSlurm]:
    """A running FakeSlurm, with SLURM_CONF set so that the real sbatch, squeue and sacct ask it.

    `@pytest.mark.fake_slurm("state/", auth="none")` passes it arguments.
    """
    import shutil

    if not shutil.which("sbatch"):
        packages = "slurm-client (Debian, Ubuntu) or slurm (RPM)"
        pytest.fail(f"fake_slurm needs Slurm's commands on PATH: install {packages}", pytrace=False)

    from slurmpack.ctld.fake import FakeSlurm

    inputs, options = _marked_arguments(request)
    with FakeSlurm(inputs, **options) as fake:
        _use_environment(fake.environment, monkeypatch)
        yield fake
    # pytest prints these for a test that failed.
    request.node.add_report_section("teardown", "fake's errors", "\n".join(map(str, fake.errors)))
    for name, slurmd in fake.slurmds.items():
        request.node.add_report_section("teardown", f"log of slurmd {name}", slurmd.log)


def _marked_arguments(request: pytest.FixtureRequest) -> tuple[list[object], dict[str, Any]]:
    """From the markers named as the fixture is. The one nearest to the test wins."""
    inputs: list[object] = []
    options: dict[str, Any] = {}
    for marker in reversed(list(request.node.iter_markers(request.fixturename))):
        inputs += (each for arg in marker.args for each in (arg if type(arg) is list else [arg]))
        options.update(marker.kwargs)
    return inputs, options


def _use_environment(environment: dict[str, str], monkeypatch: pytest.MonkeyPatch) -> None:
    for name in os.environ.keys() - environment.keys():
        monkeypatch.delenv(name)
    for name, value in environment.items() - os.environ.items():
        monkeypatch.setenv(name, value)
