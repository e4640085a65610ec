"""`extract --anonymize`."""

from benchmarks import inputs, measure
from benchmarks.harness import MEMORY_LIMIT_MB, Figure, row
from benchmarks.rows.growth import BYTES_PER_MESSAGE, BYTES_PER_STEP

_WRITERS = {
    "queue": (inputs.write_queue, BYTES_PER_MESSAGE),
    "archive": (inputs.write_step_archive, BYTES_PER_STEP),
    "capture": (inputs.write_capture, 1),
}


def _input(bench, kind, size):
    write, unit = _WRITERS[kind]
    return bench.made(write, bench.scaled(size) // unit)


def _extract(bench, path):
    return bench.writing("extract", path, "--anonymize")


@row
def extract(bench):
    for kind in _WRITERS:
        path = _input(bench, kind, 100_000_000)
        ours, theirs = bench.medians(
            lambda path=path: _extract(bench, path).seconds,
            lambda path=path: measure.slurmpack("decode", path, "--format", "jsonl").seconds,
        )
        work = f"extract --anonymize, a {path.stat().st_size / 1e6:.0f} MB {kind}"
        measured = f"{ours:.1f} s; decode --format jsonl {theirs:.1f} s"
        yield Figure(work, measured, ours / theirs, "× its time", 2)


@row
def extract_memory(bench):
    for kind in _WRITERS:
        cost = _extract(bench, path := _input(bench, kind, 2_000_000_000))
        work = f"extract --anonymize, a {path.stat().st_size / 1e9:.2f} GB {kind}"
        yield Figure(work, f"{cost.seconds:.0f} s", cost.megabytes, " MB", MEMORY_LIMIT_MB)
