"""The ordinary decoder, and the `decode` command."""

import sys
from functools import partial

import slurmpack
from benchmarks import inputs, measure
from benchmarks.harness import Figure, row


@row
def startup(bench):
    ours, theirs = bench.medians(
        lambda: measure.slurmpack("decode", inputs.recording() / "dbd.messages").seconds,
        lambda: measure.run(sys.executable, "-c", "import construct").seconds,
    )
    measured = f"{1000 * ours:.0f} ms; import construct {1000 * theirs:.0f} ms"
    yield Figure("decode of a small queue", measured, ours / theirs, "× its time", 4)


@row
def message(bench):
    record = inputs.real_step_completion()
    schema = slurmpack.schema(record.type, record.release)
    decode = partial(slurmpack.decode, record.type, record.raw, "22.05")
    assert decode() == schema.parse(record.raw)
    ours, theirs = bench.medians(
        partial(measure.seconds_per_call, decode, 20_000),
        partial(measure.seconds_per_call, partial(schema.parse, record.raw), 500),
    )
    measured = f"{1e6 * ours:.1f} µs; its construct schema {1e6 * theirs:.0f} µs"
    work = "slurmpack.decode of a step completion"
    yield Figure(work, measured, theirs / ours, "× as fast", least=25)
