"""`export` of archives."""

from functools import partial

from benchmarks import inputs, peers
from benchmarks.harness import Figure, row


@row
def archive(bench):
    peers.require_cluster()
    steps = bench.scaled(1_000_000)
    path = bench.made(inputs.write_step_archive, steps)
    ours, theirs = bench.medians(
        partial(bench.export_seconds, path), partial(peers.archive_load_seconds, path, steps)
    )
    measured = f"{ours:.2f} s; sacctmgr archive load {theirs:.1f} s"
    yield Figure(f"export, {steps:,} archived steps", measured, theirs / ours, "× as fast", least=8)


@row
def parallel(bench):
    months, steps = 12, bench.scaled(150_000)
    folder = bench.made(inputs.write_archives, months, steps)
    one, two = bench.medians(*(partial(bench.export_seconds, folder, jobs) for jobs in (1, 2)))
    work = f"export --jobs 2, {2 * months} archives with {months * steps:,} steps"
    yield Figure(work, f"{two:.1f} s; --jobs 1 {one:.1f} s", one / two, "× as fast", least=1.6)
