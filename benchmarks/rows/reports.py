"""`report`, and what is slow to format in `sacct`."""

import copy
from functools import partial

import slurmpack
from benchmarks import inputs, measure
from benchmarks.harness import MEMORY_LIMIT_MB, Figure, row

_MONTHS = 12


def _report(folder):
    return measure.slurmpack("report", folder, "--by", "month,account")


@row
def report(bench):
    steps = bench.scaled(400_000)
    folder = bench.made(inputs.write_archives, 1, steps)
    ours, export = bench.medians(
        lambda: _report(folder).seconds, partial(bench.export_seconds, folder)
    )
    work = f"report --by month,account, {steps // inputs.STEPS_PER_JOB:,} jobs, {steps:,} steps"
    yield Figure(work, f"{ours:.2f} s; export {export:.2f} s", ours / export, "× the time", 1.5)


@row
def report_memory(bench):
    steps = bench.scaled(250_000)
    cost = _report(bench.made(inputs.write_archives, _MONTHS, steps))
    work = f"report, {_MONTHS * steps:,} steps"
    yield Figure(work, f"{cost.seconds:.0f} s", cost.megabytes, " MB", MEMORY_LIMIT_MB)


def write_wide_steps(path, steps, hosts):
    """No two hosts are neighbours, and no two steps have the same list."""
    (archive,) = (inputs.recording() / "archive").glob("*_step_table_*")
    rows = (record.body for record in slurmpack.read(archive))
    template = next(row for row in rows if row.tres_usage_in_max_nodeid)
    on_last_host = ",".join(f"{tres}={hosts - 1}" for tres in (1, 2, 6, 7, 8))
    made = []
    for number in range(steps):
        made.append(step := copy.copy(template))
        step.id_step, step.nodes_alloc = number, hosts
        step.nodelist = f"n[{','.join(str(number + 2 * host) for host in range(hosts))}]"
        step.tres_usage_in_max_nodeid = step.tres_usage_in_min_nodeid = on_last_host
    slurmpack.write(path, made, inputs.RELEASE, cluster="lab")


@row
def fragmented_hosts(bench):
    steps = bench.scaled(200)

    def seconds(hosts):
        return measure.slurmpack("sacct", "-l", bench.made(write_wide_steps, steps, hosts)).seconds

    few, many = bench.medians(partial(seconds, 1_000), partial(seconds, 10_000))
    work = f"sacct -l, {steps} steps on fragmented lists, ten times the hosts"
    measured = f"{many:.2f} s for 10,000 hosts; {few:.2f} s for 1,000"
    yield Figure(work, measured, many / few, "× the time", 11)
