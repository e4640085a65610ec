"""The real sacct and sreport against `dbd serve`, and sacct against slurmdbd with MariaDB."""

import shutil
from dataclasses import replace
from functools import partial
from itertools import count
from statistics import median

import slurmpack
from benchmarks import inputs, measure, peers
from benchmarks.harness import Figure, row
from slurmpack.testing import FakeDbd, build
from tests.live.cluster import run_in_cluster

_QUESTIONS = 21
_START = 1_767_398_400
"""2026-01-03."""


@row
def serving(bench):
    peers.require_cluster()
    jobs = bench.scaled(100_000)
    folder = bench.made(inputs.write_archives, 1, jobs * inputs.STEPS_PER_JOB)
    printed = run_in_cluster(f"""
        for file in {folder}/*; do sacctmgr -i archive load file=$file >&2; done
        slurmpack dbd serve {folder} >/srv/served &
        await grep -q SLURM_CONF /srv/served
        ours=$(cut -d= -f2 /srv/served)
        for job in $(mariadb -S /srv/db.sock acct -N -e \\
            'select id_job from lab_job_table order by rand(1) limit {_QUESTIONS}'); do
          for configuration in $ours $SLURM_CONF; do
            start=$(date +%s.%N)
            lines=$(SLURM_CONF=$configuration sacct -nP -j $job | wc -l)
            echo $start $(date +%s.%N) $lines
          done
        done
    """)
    runs = [[float(number) for number in line.split()] for line in printed.splitlines()]
    assert {lines for *_, lines in runs} == {1 + inputs.STEPS_PER_JOB}, printed
    ours, theirs = (median(end - start for start, end, _ in runs[side::2]) for side in (0, 1))
    work = f"the real sacct -j ONE against dbd serve, {jobs:,} jobs"
    measured = f"{ours * 1000:.0f} ms; against slurmdbd {theirs * 1000:.0f} ms"
    yield Figure(work, measured, ours / theirs, "× the time", most=2)


def write_hourly_usage(path, rows):
    """A thousand associations with four TRES each, hour after hour."""
    first = build("assoc_usage_hour_table", "26.05", id_alt=0, alloc_secs=3600, deleted=0)
    times = {"creation_time": _START, "mod_time": _START}
    made = (
        replace(first, id=3 + n // 4 % 1000, id_tres=(1, 2, 3, 5)[n % 4], **times)
        for n in range(rows)
    )
    timed = (replace(row, time_start=_START + n // 4000 * 3600) for n, row in enumerate(made))
    slurmpack.write(path, timed, "26.05", cluster="lab")


def write_jobs_of_many_users(path, jobs):
    """Each user has an association and a wckey of its own."""
    times = {"time_submit": _START, "time_eligible": _START, "time_start": _START}
    first = build(
        "job_table", "26.05", **times, time_end=_START + 60, state=3, tres_alloc="1=1,4=1"
    )
    owners = ((n, 3 + n % max(1, jobs * 9 // 20)) for n in range(1, jobs + 1))
    rows = (
        replace(first, id_job=n, job_db_inx=n, id_assoc=user, id_user=70_000 + user, id_wckey=user)
        for n, user in owners
    )
    named = (replace(row, wckey=f"key{row.id_wckey}", account="lab") for row in rows)
    slurmpack.write(path, named, "26.05", cluster="lab")


def _sreport(path, report):
    if not shutil.which("sreport"):
        raise measure.MissingPeerError("needs Slurm's sreport")
    command = ["sreport", "-nP", "cluster", report, "start=2026-01-01", "end=2026-02-01"]
    return measure.slurmpack("dbd", "serve", path, "--auth=none", "--", *command, keep_output=True)


@row
def served_usage(bench):
    path = bench.made(write_hourly_usage, bench.scaled(1_320_000))
    cost = _sreport(path, "AccountUtilizationByUser")
    assert cost.output, "sreport printed nothing"
    work = f"dbd serve and sreport, {path.stat().st_size / 1e6:.0f} MB of hourly usage"
    yield Figure(work, f"{cost.seconds:.1f} s", cost.megabytes, " MB", most=600)


@row
def served_wckeys(bench):
    def seconds(jobs):
        cost = _sreport(bench.made(write_jobs_of_many_users, jobs), "UserUtilizationByWCKey")
        assert len(cost.output.splitlines()) >= jobs * 9 // 20, cost.output[:500]
        return cost.seconds

    yield _growth(bench, "dbd serve and sreport by wckey", seconds, 3000)


@row
def described_jobs(bench):
    def seconds(jobs):
        fake, numbers = FakeDbd(), count()
        add = lambda: fake.add_job(user=f"user-{next(numbers) % max(1, jobs // 10)}")  # noqa: E731
        return measure.seconds_per_call(add, jobs) * jobs

    yield _growth(bench, "add_job, with a user for every ten jobs", seconds, 500)


def _growth(bench, work, seconds, jobs):
    sizes = bench.scaled(jobs), bench.scaled(10 * jobs)
    small, large = bench.medians(*(partial(seconds, size) for size in sizes))
    measured = f"{large:.2f} s for {sizes[1]:,} jobs; {small:.2f} s for {sizes[0]:,}"
    return Figure(f"{work}, ten times the input", measured, large / small, "× the time", most=13)
