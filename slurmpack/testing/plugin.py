"""The pytest plugin. Every run loads it, so it imports the rest of slurmpack only on demand."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from slurmpack.dbd import FakeDbd
    from slurmpack.stepd import FakeStepd


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "fake_stepd(**options): arguments for slurmpack's FakeStepd")
    config.addinivalue_line("markers", "fake_slurmdbd(*inputs, **options): arguments for FakeDbd")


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

    options = {}
    if "slurm_release" in request.fixturenames:
        options["release"] = request.getfixturevalue("slurm_release")
    for marker in reversed(list(request.node.iter_markers("fake_stepd"))):
        options.update(marker.kwargs)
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

    inputs: list[object] = []
    options = {}
    for marker in reversed(list(request.node.iter_markers("fake_slurmdbd"))):
        inputs += (each for arg in marker.args for each in (arg if type(arg) is list else [arg]))
        options.update(marker.kwargs)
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


def _use_environment(environment: dict[str, str], monkeypatch: pytest.MonkeyPatch) -> None:
    for name in os.environ.keys() - environment.keys():
        monkeypatch.delenv(name)
    for name, value in environment.items() - os.environ.items():
        monkeypatch.setenv(name, value)
