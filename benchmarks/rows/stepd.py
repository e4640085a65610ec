"""FakeStepd under a wide step."""

import tempfile
import time
from functools import partial

from benchmarks.harness import Figure, row
from slurmpack.stepd import StepdClient
from slurmpack.testing import FakeStepd, build_usage


def completion_seconds(count):
    usage = build_usage("26.05")
    with tempfile.TemporaryDirectory(dir="/tmp") as spool:
        fake = FakeStepd(f"{spool}/n1_1.0", "26.05", children=2 * count)
        with fake, StepdClient(fake.socket_path) as stepd:
            start = time.perf_counter()
            # Every other rank, so that no two ranges can be joined.
            for rank in range(1, 2 * count, 2):
                stepd.complete(rank, rank, jobacct=usage)
            assert len(fake.pending_ranks) == count
            return time.perf_counter() - start


@row
def fake_stepd(bench):
    few = bench.scaled(1000)
    small, large = bench.medians(*(partial(completion_seconds, n) for n in (few, 10 * few)))
    measured = f"{large:.1f} s; a tenth of them {small:.2f} s"
    yield Figure(f"FakeStepd, {10 * few:,} completions", measured, large / small, "×", most=13)
