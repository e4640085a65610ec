import pytest

from tests.rebuild.outage import Outage


@pytest.fixture
def outage(cli, tmp_path):
    return Outage(cli, tmp_path)
