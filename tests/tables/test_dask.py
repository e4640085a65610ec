"""`export --scheduler`, on a cluster of two local processes."""

import os
import signal

import pyarrow.parquet as pq
from distributed import Client, LocalCluster

import slurmpack
from tests.recordings import capture


def test_the_tables_are_the_same_though_a_worker_is_killed(cli, tmp_path):
    marker = tmp_path / "killed"

    def die_in_the_second_file():
        from slurmpack.export.tasks import _Output

        keep, files = _Output.add, set()

        def keep_or_die(output, table, rows):
            files.add(rows["_source"][0].as_py())
            if len(files) > 1 and not marker.exists():
                marker.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            keep(output, table, rows)

        _Output.add = keep_or_die

    paths = [capture("22.05") / "archive", capture("26.05") / "dbd.messages"]
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            local_directory=tmp_path,
        ) as cluster,
        Client(cluster) as client,
    ):
        client.run(die_in_the_second_file)
        address = cluster.scheduler_address
        outcome = cli("export", *paths, "-o", tmp_path / "out", "--scheduler", address)
    assert (outcome.status, marker.exists()) == (0, True), outcome.err
    written = {path.stem: pq.read_table(path) for path in (tmp_path / "out").iterdir()}
    assert written == dict(slurmpack.read_tables(paths))
