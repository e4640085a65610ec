"""Seeded damage to each release's `job_state`, and what a repair makes of it.

The tests run a sample. `python -m tests.state.damages [COUNT]` prints the table of a full run.
"""

import random
import sys
import tempfile
from collections import Counter
from functools import cache
from pathlib import Path

from slurmpack.rescue.state.salvage import Salvage
from tests.recordings import busy_names
from tests.state.support import saved_jobs, state_folder

KINDS = ("cut", "zeroed", "garbled", "flipped", "deleted", "inserted", "repeated")


def damaged(data, kind, generator):
    """The damaged bytes, and the range of the original that they no longer hold as it was."""
    start = generator.randrange(len(data))
    size = min(generator.choice((1, 2, 4, 8, 16, 64, 512, 4096)), len(data) - start)
    end, new = {
        "cut": (len(data), b""),
        "zeroed": (start + size, bytes(size)),
        "garbled": (start + size, generator.randbytes(size)),
        "flipped": (start + 1, bytes([data[start] ^ 1 << generator.randrange(8)])),
        "deleted": (start + size, b""),
        "inserted": (start, generator.randbytes(size)),
        "repeated": (start, data[max(start - size, 0) : start]),
    }[kind]
    return data[:start] + new + data[end:], start, end


@cache
def _original(name):
    return (state_folder(name) / "job_state").read_bytes(), saved_jobs(name)


def trial(name, seed, folder):
    """Counts what the repair got wrong, and the altered rows that it kept."""
    (data, records), kind = _original(name), KINDS[seed % len(KINDS)]
    spoiled, start, end = damaged(data, kind, random.Random(f"{name} {seed}"))
    (folder / "job_state").write_bytes(spoiled)
    rows = Salvage(str(folder), "job_state", records[0].release).rows
    kept = {row.key: row.raw for row in rows}
    true = {record.body.job_id: record.raw for record in records}
    untouched = [r for r in records if end <= r.offset or r.offset + len(r.raw) <= start]
    return +Counter(
        untouched_lost=sum(kept.get(r.body.job_id) != r.raw for r in untouched),
        invented=len(rows) - len(kept.keys() & true.keys()),
        altered_kept=any(true.get(job_id, raw) != raw for job_id, raw in kept.items()),
    )


if __name__ == "__main__":
    count, by_kind = int(sys.argv[1]) if sys.argv[1:] else 1000, Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for name in busy_names():
            totals = Counter()
            for seed in range(count):
                totals += (found := trial(name, seed, Path(scratch)))
                by_kind[KINDS[seed % len(KINDS)]] += found["altered_kept"]
                if found.keys() - {"altered_kept"}:
                    print(f"  seed {seed}, {KINDS[seed % len(KINDS)]}: {dict(found)}")
            print(name, dict(totals), flush=True)
    print("altered rows kept, by the kind of damage:", dict(by_kind))
