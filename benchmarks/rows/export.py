"""`export` of archives."""

from functools import partial

import slurmpack
from benchmarks import inputs, measure, peers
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


def write_one_row_archives(folder, count):
    """Jobs and their steps, a file each, as hourly purges leave them on a quiet cluster."""
    folder.mkdir()
    source = folder / "all"
    for write in inputs.write_job_archive, inputs.write_step_archive:
        write(source, count // 2)
        rows = list(slurmpack.read(source))
        one_row = inputs.archive_header(rows[0].type, 1)
        for number, record in enumerate(rows):
            (folder / f"{record.type}-{number}").write_bytes(one_row + record.raw)
    source.unlink()


@row
def small_files(bench):
    counts = bench.scaled(3000), bench.scaled(30_000)
    few, many = (bench.made(write_one_row_archives, count) for count in counts)
    ours, theirs, larger = bench.medians(
        partial(bench.export_seconds, few),
        lambda: measure.slurmpack("decode", few).seconds,
        partial(bench.export_seconds, many),
    )
    work = f"export, {counts[0]:,} one-row archives"
    yield Figure(work, f"{ours:.1f} s; decode {theirs:.1f} s", ours / theirs, "× its time", 3)
    yield Figure(f"{work}, ten times as many", f"{larger:.1f} s", larger / ours, "× the time", 11)
