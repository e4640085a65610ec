"""How time and memory grow with the input."""

from functools import partial

from benchmarks import inputs, measure
from benchmarks.harness import MEMORY_LIMIT_MB, Figure, row
from benchmarks.rows.tables import read_tables_seconds

BYTES_PER_MESSAGE, BYTES_PER_STEP = 480, 610


@row
def scaling(bench):
    def queue(size):
        return bench.made(inputs.write_queue, size)

    works = {
        "read_tables of a queue": (50_000, lambda n: read_tables_seconds(queue(n), n)),
        "decode of a queue": (50_000, lambda n: measure.slurmpack("decode", queue(n)).seconds),
        "export of an archive": (
            100_000,
            lambda n: bench.export_seconds(bench.made(inputs.write_step_archive, n)),
        ),
    }
    for work, (size, seconds) in works.items():
        sizes = bench.scaled(size), bench.scaled(10 * size)
        small, large = bench.medians(*(partial(seconds, each) for each in sizes))
        measured = f"{large:.2f} s for {sizes[1]:,}; {small:.2f} s for {sizes[0]:,}"
        yield Figure(f"{work}, ten times the input", measured, large / small, "× the time", 11)


@row
def memory(bench):
    size = bench.scaled(2_000_000_000)
    queue = bench.made(inputs.write_queue, size // BYTES_PER_MESSAGE)
    steps = bench.made(inputs.write_step_archive, size // BYTES_PER_STEP)
    for command, kind, path, run in (
        ("export", "archive", steps, bench.writing),
        ("export", "queue", queue, bench.writing),
        ("decode", "queue", queue, measure.slurmpack),
        # Usage that is drawn at random is implausible, and `check` says so.
        ("check", "queue", queue, partial(measure.slurmpack, statuses=(0, 1))),
        ("spool repair", "queue", queue, bench.writing),
    ):
        cost = run(*command.split(), path)
        work = f"{command}, a {path.stat().st_size / 1e9:.2f} GB {kind}"
        yield Figure(work, f"{cost.seconds:.0f} s", cost.megabytes, " MB", MEMORY_LIMIT_MB)
