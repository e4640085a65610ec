"""The real sacct against `dbd serve`, and against slurmdbd with MariaDB."""

from statistics import median

from benchmarks import inputs, peers
from benchmarks.harness import Figure, row
from tests.live.cluster import run_in_cluster

_QUESTIONS = 21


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
