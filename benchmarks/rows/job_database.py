"""The job database on a large site, beside the least that its engine could take."""

import sys
from functools import partial

from benchmarks import bare, inputs, measure
from benchmarks.harness import Figure, row
from benchmarks.rows.sacct import SIX_FIELDS, archives
from benchmarks.rows.state import write_state_folder
from tests.recordings import busy

_MOST_MEGABYTES = 600
_SIX, _REPORT = ("-P", "-o", SIX_FIELDS), ("--by", "month,account")


def _exported(bench, times=1):
    folder, rows, _ = archives(bench, times)

    def write_tables(path, _):
        measure.slurmpack("export", folder, "-o", path)

    return bench.made(write_tables, rows)


def _seconds(*arguments):
    return lambda: measure.slurmpack(*arguments).seconds


@row
def against_bare(bench):
    (folder, rows, _), tables = archives(bench), _exported(bench)
    _, many_rows, job_id = archives(bench, 10)
    works = {
        "sacct -P, six fields, exported": (3, _seconds("sacct", tables, *_SIX)),
        "sacct -P, six fields, archives": (9, _seconds("sacct", folder, *_SIX)),
        "sacct -P -l, exported": (15, _seconds("sacct", tables, "-P", "-l")),
        "report --by month,account, exported": (2, _seconds("report", tables, *_REPORT)),
        "export of the archives": (8, partial(bench.export_seconds, folder)),
        f"sacct -j ONE, {many_rows:,} exported rows": (
            1,
            _seconds("sacct", _exported(bench, 10), "-j", job_id),
        ),
        "sacct of a small state folder": (1.2, _seconds("sacct", busy("26.05") / "state")),
    }
    least, *ours = bench.medians(
        lambda: measure.run(sys.executable, bare.__file__, tables).seconds,
        *(seconds for _, seconds in works.values()),
    )
    for (work, (most, _)), seconds in zip(works.items(), ours, strict=True):
        measured = f"{seconds:.2f} s; bare, on {rows:,} rows, {least:.2f} s"
        yield Figure(work, measured, seconds / least, "× bare", most)


@row
def saved_jobs(bench):
    count = bench.scaled(100_000)
    file = bench.made(write_state_folder, inputs.RELEASE, count, False) / "job_state"
    ours, check = bench.medians(_seconds("sacct", file), _seconds("check", file))
    measured = f"{ours:.1f} s; check {check:.1f} s"
    yield Figure(f"sacct, {count:,} saved jobs", measured, ours / check, "× its time", 2.5)


@row
def ten_times_the_site(bench):
    (folder, rows, _), tables = archives(bench, 10), _exported(bench, 10)
    query = 'select "user", sum(cpus * run_seconds), sum(used_cpu_seconds) from jobs group by all'
    for work, run in {
        "sacct -P, archives": partial(measure.slurmpack, "sacct", folder, *_SIX),
        "sacct -P -l, exported": partial(measure.slurmpack, "sacct", tables, "-P", "-l"),
        "report, archives": partial(measure.slurmpack, "report", folder, *_REPORT),
        "sql, archives": partial(measure.slurmpack, "sql", folder, "-q", query),
        "export": partial(bench.writing, "export", folder, "--jobs", 1),
    }.items():
        cost = run()
        measured = f"{cost.seconds:.0f} s"
        yield Figure(f"{work}, {rows:,} rows", measured, cost.megabytes, " MB", _MOST_MEGABYTES)
