"""Seeded corruptions of the fixtures through decode, check and sacct, in 1 GB and ten seconds each.

Any traceback, hang or memory error fails the run, and its input is kept.
"""

import argparse
import gzip
import os
import random
import resource
import signal
import sys
import tempfile
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path

from slurmpack.cli.main import build_parser, main
from slurmpack.jobs.record_types import TABLES_READ
from slurmpack.messages.catalog import all_types
from slurmpack.output import scratch
from slurmpack.protocol.state import TOP_FILES as STATE_TYPES
from tests.recordings import busy, busy_names, capture, capture_names

COMMANDS = (["decode"], ["decode", "--format=jsonl"], ["check"], ["sacct"])
ADDRESS_SPACE, SECONDS = 1 << 30, 10
CRASHED = 70
EXTREMES = (b"\xff\xff\xff\xff", b"\x7f\xff\xff\xff", b"\xff\xff\xff\x7f", b"\0\x10\0\0", bytes(4))


def fixtures_by_kind() -> list[list[Path]]:
    folders = [capture(name) for name in capture_names()]
    patterns = ("dbd.messages", "archive/*", "drain.pcap", "cluster.pcap.gz", "slurmd.strace.gz")
    kinds = [sorted(path for folder in folders for path in folder.glob(p)) for p in patterns]
    return [*kinds, [busy(name) / "state" / file for name in busy_names() for file in STATE_TYPES]]


def corrupted(data: bytes, chance: random.Random) -> bytes:
    spoilt = bytearray(data)
    for _ in range(chance.choice((1, 1, 3, 20))):
        at = chance.randrange(min(len(spoilt), chance.choice((64, 1 << 30, 1 << 30))) + 1)
        size, other = chance.choice((1, 4, 100, 4096)), chance.randrange(len(data))
        removed, inserted = chance.choice(
            (
                (size, chance.randbytes(size)),
                (size, bytes(size)),
                (4, chance.choice(EXTREMES)),
                (0, chance.randbytes(size)),
                (0, data[other : other + size]),
                (size, b""),
                (len(spoilt), b""),
            )
        )
        spoilt[at : at + removed] = inserted
    return bytes(spoilt)


def confined_status(arguments: list[str]) -> int:
    """The exit status of one command in a process of its own; negative for a signal."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))
    signal.alarm(SECONDS)
    terminal = os.fdopen(os.dup(2), "w")
    for descriptor in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    try:
        status = main(arguments)
        scratch.remove_all()
        os._exit(status)
    except BaseException:
        print(traceback.format_exc(limit=-3), file=terminal, flush=True)
        os._exit(CRASHED)


def run_case(fixtures: list[list[Path]], folder: Path, seed: int) -> list[int]:
    chance = random.Random(seed)
    original = chance.choice(chance.choice(fixtures))
    data = original.read_bytes()
    if original.suffix == ".gz" and chance.random() < 0.8:
        data = gzip.decompress(data)
    path = folder / f"seed-{seed}"
    path.write_bytes(corrupted(data, chance))
    statuses = [confined_status([*command, str(path)]) for command in COMMANDS]
    if set(statuses) <= {0, 1, 2}:
        path.unlink()
    else:
        print(f"{path}, from {original.name}: statuses {statuses}", flush=True)
    return statuses


def run() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--first-seed", type=int, default=0)
    args = parser.parse_args()
    # Imported once here rather than in each child.
    build_parser()
    all_types()
    os.environ["ARROW_DEFAULT_MEMORY_POOL"] = "system"  # As `main` chooses under a limit.
    for module in ("columnar.batches", "jobs.intake", "jobs.replay.fold"):
        import_module(f"slurmpack.{module}")
    for table in TABLES_READ:
        import_module("slurmpack.columnar.schemas").schema_of(table)
    folder = Path(tempfile.mkdtemp(prefix="slurmpack-corruptions-"))
    seeds = range(args.first_seed, args.first_seed + args.cases)
    case = partial(run_case, fixtures_by_kind(), folder)
    with ProcessPoolExecutor(mp_context=get_context("fork")) as pool:
        statuses = Counter(status for found in pool.map(case, seeds) for status in found)
    print(f"{args.cases} corruptions; runs by exit status: {dict(sorted(statuses.items()))}")
    if set(statuses) <= {0, 1, 2}:
        folder.rmdir()
        return 0
    return 1


if __name__ == "__main__":
    sys.exit(run())
