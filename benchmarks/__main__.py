"""Builds large inputs from the fixtures, and prints each figure beside its peer and its target.

examples:
  python -m benchmarks
  python -m benchmarks completions mixed --folder ~/bench
  python -m benchmarks --quick

The exit status is 1 if a target is missed, or if a row can't be run, as when its peer is missing.
"""

import argparse
import os
import platform
import sys
import tempfile
import traceback
from pathlib import Path

from benchmarks.harness import Bench, all_rows
from benchmarks.measure import MissingPeerError

_QUICK_SCALE = 0.005


def main(argv=None):
    rows = all_rows()
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser("benchmarks", description=__doc__, formatter_class=formatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"default: {' '.join(rows)}")
    parser.add_argument("--quick", action="store_true", help="tiny inputs, and no verdicts")
    parser.add_argument("--folder", type=Path, help="keep the inputs (8 GB) here for the next run")
    parser.add_argument("--repeats", type=int, default=5, help="take the median of so many runs")
    args = parser.parse_args(argv)
    if unknown := set(args.rows) - set(rows):
        parser.error(f"no such row: {', '.join(sorted(unknown))}")
    print(f"{_processor()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    print("| Work | Measured | Result | Target | |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory(prefix="slurmpack-benchmarks-") as scratch:
        folder = (args.folder or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        bench = Bench(folder, _QUICK_SCALE, 1) if args.quick else Bench(folder, 1, args.repeats)
        holds = [_report(rows[name], bench, args.quick) for name in args.rows or rows]
    return 0 if all(holds) else 1


def _processor():
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


def _report(row, bench, is_quick):
    holds = True
    try:
        for figure in row(bench):
            bounds = {"at most": figure.most, "at least": figure.least}
            target = "".join(f"{words} {bound}" for words, bound in bounds.items() if bound)
            verdict = "" if is_quick or not target else "met" if figure.holds else "MISSED"
            result = f"{figure.value:.3g}{figure.unit}"
            print(
                f"| {figure.work} | {figure.measured} | {result} | {target} | {verdict} |",
                flush=True,
            )
            holds &= is_quick or figure.holds
    except MissingPeerError as reason:
        print(f"| {row.__name__} | {reason} | | | NOT RUN |", flush=True)
        return False
    except Exception:
        # The other rows are still worth their time.
        traceback.print_exc()
        print(f"| {row.__name__} | | | | FAILED |", flush=True)
        return False
    return holds


if __name__ == "__main__":
    sys.exit(main())
