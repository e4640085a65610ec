"""How the time and memory of `spool merge` grow."""

from functools import partial
from random import Random

import slurmpack
from benchmarks import inputs
from benchmarks.harness import Figure, row
from slurmpack.protocol.payloads import typed
from slurmpack.protocol.queue import build

_MOST_GROWTH, _MOST_MEGABYTES = 15, 1000
_KEEPS = {
    "whole": lambda record, random: True,
    "stepless": lambda record, random: not record.type.startswith("DBD_STEP"),
    "holed": lambda record, random: random.random() >= 0.01,
}
_SHAPES = {
    "a queue and a copy that has lost its steps": (100_000, ("whole", 0), ("stepless", 0)),
    "two copies that each lack 1%": (200_000, ("holed", 1), ("holed", 2)),
}


def _copy(bench, messages, kind, seed):
    whole = bench.made(inputs.write_queue, messages)

    def write_copy(path, *_):
        random = Random(seed)
        kept = (record for record in slurmpack.read(whole) if _KEEPS[kind](record, random))
        payloads = (typed(record.type_number, record.raw) for record in kept)
        with open(path, "wb") as file:
            file.writelines(build(inputs.RELEASE.protocol_version, payloads, "little"))

    return whole if kind == "whole" else bench.made(write_copy, messages, kind, seed)


def _merge(bench, messages, copies):
    return bench.writing("spool", "merge", *(_copy(bench, messages, *copy) for copy in copies))


@row
def merge_growth(bench):
    def seconds(messages, copies):
        return _merge(bench, messages, copies).seconds

    for shape, (size, *copies) in _SHAPES.items():
        sizes = bench.scaled(size // 10), bench.scaled(size)
        small, large = bench.medians(*(partial(seconds, each, copies) for each in sizes))
        measured = f"{large:.1f} s for {sizes[1]:,}; {small:.2f} s for {sizes[0]:,}"
        yield Figure(f"spool merge, {shape}", measured, large / small, "× the time", _MOST_GROWTH)


@row
def merge_memory(bench):
    size, (_, *copies) = bench.scaled(1_000_000), _SHAPES["two copies that each lack 1%"]
    cost = _merge(bench, size, copies)
    work = f"spool merge, two copies of {size:,} messages that each lack 1%"
    yield Figure(work, f"{cost.seconds:.0f} s", cost.megabytes, " MB", _MOST_MEGABYTES)
