import pytest

from tests.live.libslurm import Slurm


@pytest.fixture(scope="module")
def slurm():
    library = Slurm()
    yield library
    library.close()
