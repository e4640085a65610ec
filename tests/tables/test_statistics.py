"""`stats` prints the same whether a queue is counted by the column or record by record."""

import pytest

from slurmpack.cli import stats
from slurmpack.reports.statistics import columnar as statistics
from tests.recordings import capture


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--format json",
        "--by user,type,job --format json",
        "--by interval,release,client --interval 10s",
        "--exclude-type DBD_STEP_START,DBD_NODE_STATE --since 2020-01-01 --format json",
    ],
)
def test_equal_results(cli, monkeypatch, tmp_path, flags):
    data = (capture("22.05") / "dbd.messages").read_bytes()
    (tmp_path / "cut").write_bytes(data[:-9])
    paths = [tmp_path / "cut", *(capture(name) / "dbd.messages" for name in ("14.03", "26.05"))]
    arguments = ["stats", *paths, capture("22.05") / "drain.pcap", *flags.split()]
    expected = cli(*arguments)
    counted, count = [], statistics._count
    monkeypatch.setattr(statistics, "_count", lambda *given: counted.append(1) or count(*given))
    monkeypatch.setattr(stats, "_WORTH_LOADING_TABLES", 0)
    assert cli(*arguments) == expected
    assert counted
    assert expected.status == 1
