"""`read_tables` of queues."""

import sys
from functools import partial

from benchmarks import inputs, measure, peers
from benchmarks.harness import Figure, row


def read_tables_seconds(queue, messages, *tidy):
    return _seconds("time_read_tables", queue, messages, *tidy)


def _seconds(timer, queue, messages, *arguments):
    command = (sys.executable, "-m", f"benchmarks.{timer}", queue, *arguments)
    rows, seconds = measure.run(*command, keep_output=True).output.split()
    assert int(rows) == messages
    return float(seconds)


def _against_c(bench, work, most, messages, *only):
    program = bench.made(peers.build_c_decoder)
    queue = bench.made(inputs.write_queue, messages, *only)
    ours, theirs = bench.medians(
        partial(read_tables_seconds, queue, messages),
        partial(peers.c_decoder_seconds, program, queue, messages),
    )
    measured = f"{ours:.2f} s; Slurm's C decoder {theirs:.2f} s"
    return Figure(f"read_tables, {messages:,} {work}", measured, ours / theirs, "× its time", most)


@row
def completions(bench):
    yield _against_c(bench, "step completions", 1.0, bench.scaled(200_000), "DBD_STEP_COMPLETE")


@row
def mixed(bench):
    yield _against_c(bench, "mixed messages", 1.5, bench.scaled(500_000))


@row
def tidy(bench):
    messages = bench.scaled(500_000)
    queue = bench.made(inputs.write_queue, messages)
    ours, theirs = bench.medians(
        partial(read_tables_seconds, queue, messages, "tidy"),
        partial(_seconds, "time_read", queue, messages),
    )
    work = f"read_tables with jobs and steps, {messages:,} mixed messages"
    yield Figure(
        work, f"{ours:.1f} s; slurmpack.read {theirs:.1f} s", ours / theirs, "× its time", 2
    )
