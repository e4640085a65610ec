"""The benchmarks. Each function is one row of the report, or a few."""

import shutil
import sys
from functools import partial
from typing import NamedTuple

import slurmpack
from benchmarks import inputs, measure, peers

MEMORY_LIMIT_MB = 500
_BYTES_PER_MESSAGE, _BYTES_PER_STEP = 480, 610


class Figure(NamedTuple):
    work: str
    measured: str
    value: float
    unit: str
    most: float | None = None
    least: float | None = None

    @property
    def holds(self):
        return (self.least or 0) <= self.value <= (self.most or self.value)


class Bench:
    """Inputs are made when first needed, and kept in `folder`."""

    def __init__(self, folder, scale, repeats):
        self.folder, self.scale, self.repeats = folder, scale, repeats

    def scaled(self, amount):
        return int(amount * self.scale)

    def made(self, write, *arguments):
        path = self.folder / "-".join(map(str, (write.__name__, *arguments)))
        if not path.exists():
            write(partial_path := path.with_name("unfinished"), *arguments)
            partial_path.rename(path)
        return path

    def writing(self, *arguments, **options):
        """Runs a command that takes `-o`."""
        scratch = self.folder / "output"
        scratch.mkdir(exist_ok=True)
        try:
            return measure.slurmpack(*arguments, "-o", scratch / "written", **options)
        finally:
            shutil.rmtree(scratch)

    def export_seconds(self, path, jobs=1):
        return self.writing("export", path, "--jobs", jobs, cores=jobs).seconds

    def best(self, *contenders):
        return measure.best_of(self.repeats, *contenders)


def _read_tables_seconds(queue, messages, *tidy):
    command = (sys.executable, "-m", "benchmarks.time_read_tables", queue, *tidy)
    rows, seconds = measure.run(*command, keep_output=True).output.split()
    assert int(rows) == messages
    return float(seconds)


def _against_c(bench, work, most, messages, *only):
    program = bench.made(peers.build_c_decoder)
    queue = bench.made(inputs.write_queue, messages, *only)
    ours, theirs = measure.best_of(
        5 * bench.repeats,
        partial(_read_tables_seconds, queue, messages),
        partial(peers.c_decoder_seconds, program, queue, messages),
    )
    measured = f"{ours:.2f} s; Slurm's C decoder {theirs:.2f} s"
    return Figure(f"read_tables, {messages:,} {work}", measured, ours / theirs, "× its time", most)


def completions(bench):
    yield _against_c(bench, "step completions", 1.0, bench.scaled(200_000), "DBD_STEP_COMPLETE")


def mixed(bench):
    yield _against_c(bench, "mixed messages", 1.5, bench.scaled(500_000))


def tidy(bench):
    messages = bench.scaled(500_000)
    seconds = _read_tables_seconds(bench.made(inputs.write_queue, messages), messages, "tidy")
    work = f"read_tables with jobs and steps, {messages:,} mixed messages"
    yield Figure(work, f"{seconds:.1f} s", 1e6 * seconds / messages, " µs a message")


def archive(bench):
    peers.require_cluster()
    steps = bench.scaled(1_000_000)
    path = bench.made(inputs.write_step_archive, steps)
    ours, theirs = bench.best(
        partial(bench.export_seconds, path), partial(peers.archive_load_seconds, path, steps)
    )
    measured = f"{ours:.2f} s; sacctmgr archive load {theirs:.1f} s"
    yield Figure(f"export, {steps:,} archived steps", measured, theirs / ours, "× as fast", least=8)


def capture(bench):
    peers.require("tshark")
    path = bench.made(inputs.write_capture, bench.scaled(100_000_000))
    ours, theirs = bench.best(
        lambda: measure.slurmpack("decode", path, "--format", "jsonl").seconds,
        lambda: measure.run("tshark", "-r", path).seconds,
    )
    work = f"decode --format jsonl, a {path.stat().st_size / 1e6:.0f} MB capture"
    yield Figure(work, f"{ours:.1f} s; tshark -r {theirs:.1f} s", ours / theirs, "× its time", 2)


def parallel(bench):
    months, steps = 12, bench.scaled(150_000)
    folder = bench.made(inputs.write_archives, months, steps)
    one, two = bench.best(*(partial(bench.export_seconds, folder, jobs) for jobs in (1, 2)))
    work = f"export --jobs 2, {2 * months} archives with {months * steps:,} steps"
    yield Figure(work, f"{two:.1f} s; --jobs 1 {one:.1f} s", one / two, "× as fast", least=1.6)


def startup(bench):
    ours, theirs = measure.best_of(
        5 * bench.repeats,
        lambda: measure.slurmpack("decode", inputs.recording() / "dbd.messages").seconds,
        lambda: measure.run(sys.executable, "-c", "import construct").seconds,
    )
    measured = f"{1000 * ours:.0f} ms; import construct {1000 * theirs:.0f} ms"
    yield Figure("decode of a small queue", measured, ours / theirs, "× its time", 4)


def message(bench):
    record = inputs.real_step_completion()
    schema = slurmpack.schema(record.type, record.release)
    decode = partial(slurmpack.decode, record.type, record.raw, "22.05")
    assert decode() == schema.parse(record.raw)
    ours, theirs = bench.best(
        partial(measure.seconds_per_call, decode, 20_000),
        partial(measure.seconds_per_call, partial(schema.parse, record.raw), 500),
    )
    measured = f"{1e6 * ours:.1f} µs; its construct schema {1e6 * theirs:.0f} µs"
    work = "slurmpack.decode of a step completion"
    yield Figure(work, measured, theirs / ours, "× as fast", least=25)


def scaling(bench):
    def queue(size):
        return bench.made(inputs.write_queue, size)

    works = {
        "read_tables of a queue": (50_000, lambda n: _read_tables_seconds(queue(n), n)),
        "decode of a queue": (50_000, lambda n: measure.slurmpack("decode", queue(n)).seconds),
        "export of an archive": (
            100_000,
            lambda n: bench.export_seconds(bench.made(inputs.write_step_archive, n)),
        ),
    }
    for work, (size, seconds) in works.items():
        sizes = bench.scaled(size), bench.scaled(10 * size)
        small, large = bench.best(*(partial(seconds, each) for each in sizes))
        measured = f"{large:.2f} s for {sizes[1]:,}; {small:.2f} s for {sizes[0]:,}"
        yield Figure(f"{work}, ten times the input", measured, large / small, "× the time", 11)


def memory(bench):
    size = bench.scaled(2_000_000_000)
    queue = bench.made(inputs.write_queue, size // _BYTES_PER_MESSAGE)
    steps = bench.made(inputs.write_step_archive, size // _BYTES_PER_STEP)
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


ROWS = {
    row.__name__: row
    for row in (
        completions, mixed, tidy, archive, capture, parallel, startup, message, scaling, memory
    )
}  # fmt: skip
