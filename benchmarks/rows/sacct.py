"""`sacct` on a large site's archives, and on the folder that `export` makes of them."""

import sys
from functools import partial

from benchmarks import histories, inputs, measure, peers
from benchmarks.harness import MEMORY_LIMIT_MB, Figure, row

_MONTHS, _STEPS_A_MONTH = 4, 80_000
"""With their jobs they are 400,000 rows."""
_SIX_FIELDS = "JobID,JobName,State,Elapsed,MaxRSS,TotalCPU"


def _archives(bench, times=1):
    """The folder, its number of rows, and the id of a job in the middle."""
    steps = max(inputs.STEPS_PER_JOB, bench.scaled(_STEPS_A_MONTH))
    jobs = _MONTHS * times * (steps // inputs.STEPS_PER_JOB)
    folder = bench.made(inputs.write_archives, _MONTHS * times, steps)
    return folder, jobs + _MONTHS * times * steps, inputs.FIRST_JOB_ID + jobs // 2


def _one_job_seconds(path, job_id):
    cost = measure.slurmpack("sacct", path, "-n", "-j", job_id, keep_output=True)
    assert len(cost.output.splitlines()) == 1 + inputs.STEPS_PER_JOB
    return cost.seconds


@row
def one_job(bench):
    folder, rows, job_id = _archives(bench)
    ours, export = bench.medians(
        partial(_one_job_seconds, folder, job_id), partial(bench.export_seconds, folder)
    )
    measured = f"{ours:.2f} s; export {export:.2f} s"
    yield Figure(f"sacct -j ONE, {rows:,} archived rows", measured, ours / export, "× its time", 1)


@row
def one_exported_job(bench):
    for times in 1, 10:
        folder, rows, job_id = _archives(bench, times)

        def write_tables(path, _, folder=folder):
            measure.slurmpack("export", folder, "-o", path)

        ours, loading = bench.medians(
            partial(_one_job_seconds, bench.made(write_tables, rows), job_id),
            lambda: measure.run(sys.executable, "-c", "import pyarrow.parquet").seconds,
        )
        measured = f"{ours:.2f} s; import pyarrow.parquet {loading:.2f} s"
        work = f"sacct -j ONE, {rows:,} exported rows"
        yield Figure(work, measured, ours / loading, "× its time", 4)


@row
def all_jobs(bench):
    peers.require_cluster()
    folder, rows, _ = _archives(bench)
    # In one cluster, so that the archives are loaded only once.
    ours, theirs = peers.sacct_seconds(folder, rows, _SIX_FIELDS, bench.repeats)
    measured = f"{ours:.1f} s; real sacct, already loaded, {theirs:.1f} s"
    yield Figure(f"sacct -P, {rows:,} rows", measured, theirs / ours, "× as fast", least=2)


@row
def job_memory(bench):
    steps = bench.scaled(100_000)
    many, rows, _ = _archives(bench, 10)
    sacct = partial(measure.slurmpack, "sacct", "-l", "-P")
    yield _memory(f"sacct, {rows:,} archived rows", measure.slurmpack("sacct", "-P", many))
    for kind, write in {
        "queued": histories.write_queue_of_one_job,
        "archived": histories.write_archives_of_one_job,
    }.items():
        path = bench.made(write, steps)
        for command, run in {
            "sacct -l": sacct,
            "report": partial(measure.slurmpack, "report"),
            "export": partial(bench.writing, "export"),
        }.items():
            yield _memory(f"{command}, one job with {steps:,} {kind} steps", run(path))


def _memory(work, cost):
    return Figure(work, f"{cost.seconds:.0f} s", cost.megabytes, " MB", MEMORY_LIMIT_MB)


@row
def many_runs(bench):
    def seconds(kind, runs):
        queue = bench.made(histories.write_runs_of_one_job, kind, runs)
        cost = measure.slurmpack("sacct", queue, "-Dn", keep_output=True)
        assert len(cost.output.splitlines()) == runs
        return cost.seconds

    sizes = bench.scaled(5_000), 10 * bench.scaled(5_000)
    for kind in "resizes", "requeues":
        few, many = bench.medians(*(partial(seconds, kind, runs) for runs in sizes))
        measured = f"{many:.2f} s for {sizes[1]:,}; {few:.2f} s for {sizes[0]:,}"
        yield Figure(
            f"sacct -D, ten times one job's {kind}", measured, many / few, "× the time", 11
        )
