"""`sacct` on a large site's archives, and on long histories of one job."""

from functools import partial

from benchmarks import histories, inputs, measure, peers
from benchmarks.harness import MEMORY_LIMIT_MB, Figure, row

_MONTHS, _STEPS_A_MONTH = 4, 75_000
"""With their jobs they are 400,000 rows."""
SIX_FIELDS = "JobID,JobName,State,Elapsed,MaxRSS,TotalCPU"


def archives(bench, times=1):
    """The folder, its number of rows, and the id of a job in the middle."""
    steps = max(inputs.STEPS_PER_JOB, bench.scaled(_STEPS_A_MONTH))
    jobs = _MONTHS * times * (steps // inputs.STEPS_PER_JOB)
    folder = bench.made(inputs.write_archives, _MONTHS * times, steps)
    return folder, jobs + _MONTHS * times * steps, inputs.FIRST_JOB_ID + jobs // 2


@row
def all_jobs(bench):
    peers.require_cluster()
    folder, rows, _ = archives(bench)
    # In one cluster, so that the archives are loaded only once.
    ours, theirs = peers.sacct_seconds(folder, rows, SIX_FIELDS, bench.repeats)
    measured = f"{ours:.1f} s; real sacct, already loaded, {theirs:.1f} s"
    yield Figure(f"sacct -P, {rows:,} rows", measured, theirs / ours, "× as fast", least=2)


@row
def job_memory(bench):
    steps = bench.scaled(100_000)
    sacct = partial(measure.slurmpack, "sacct", "-l", "-P")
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
