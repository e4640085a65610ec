"""What is slow to format in `sacct`."""

import copy
from functools import partial

import slurmpack
from benchmarks import inputs, measure
from benchmarks.harness import Figure, row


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
