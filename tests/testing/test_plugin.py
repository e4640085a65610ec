import subprocess
import sys

import pytest

from slurmpack import RELEASES
from slurmpack.stepd import StepdClient, find_step_sockets


def run_pytest(folder, source, **options):
    (folder / "test_theirs.py").write_text(source)
    command = [sys.executable, "-m", "pytest", "-q", "-Werror", "--strict-markers"]
    options |= {"cwd": folder, "capture_output": True, "text": True}
    return subprocess.run(command, check=False, **options).stdout


def test_an_unrelated_run_loads_next_to_nothing_and_keeps_its_own_fixtures(tmp_path):
    source = """if True:
        import sys, pytest

        @pytest.fixture
        def slurm_release():
            return "mine"

        def test_own(slurm_release):
            assert slurm_release == "mine"
            loaded = {name for name in sys.modules if name.startswith(("slurmpack", "construct"))}
            assert loaded == {
                "slurmpack", "slurmpack.errors", "slurmpack.loading",
                "slurmpack.testing", "slurmpack.testing.plugin",
            }
    """
    assert "1 passed" in run_pytest(tmp_path, source)


def test_the_release_fixture_multiplies_a_test(tmp_path):
    source = """if True:
        import pytest

        def test_all(fake_stepd, slurm_release):
            assert fake_stepd.release == slurm_release

        @pytest.mark.parametrize("slurm_release", ["17.11", "22.05"])
        def test_some(fake_stepd, slurm_release):
            assert fake_stepd.release == slurm_release
    """
    assert f"{len(RELEASES) + 2} passed" in run_pytest(tmp_path, source)


def test_the_fake_is_of_the_newest_release_and_can_be_found(fake_stepd):
    (found,) = find_step_sockets(fake_stepd.socket_path.rpartition("/")[0])
    with StepdClient(found) as stepd:
        assert (stepd.release, str(found.step_id)) == (RELEASES[-1], "1.0")


@pytest.mark.fake_stepd(release="22.05", rank=1, children=2)
def test_the_marker_passes_arguments(fake_stepd):
    assert (fake_stepd.release, fake_stepd.pending_ranks) == ("22.05", [2, 3])


def test_without_slurms_commands_the_fixture_names_their_package(tmp_path):
    printed = run_pytest(tmp_path, "def test_it(fake_slurm): pass", env={"PATH": str(tmp_path)})
    assert "install slurm-client" in printed
    assert "1 error" in printed


def test_a_fake_slurm_starts_without_what_only_some_tests_need():
    program = """if True:
        import sys
        from slurmpack.testing import FakeSlurm
        with FakeSlurm(auth="none") as slurm:
            slurm.add_nodes("n1")
        print(*sys.modules)
    """
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    unneeded = ("slurmpack.ctld.slurmd", "slurmpack.ctld.saved", "slurmpack.dbd.answers", "orjson")
    assert "slurmpack.ctld.fake" in loaded
    assert [name for name in loaded if name.startswith(unneeded)] == []


def test_the_tools_load_no_database():
    program = "from slurmpack.testing import *; import sys; print('duckdb' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"
