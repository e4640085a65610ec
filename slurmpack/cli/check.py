"""Report damage, what Slurm would lose or store wrongly, and implausible accounting.

It prints nothing if all is well. Any error or warning gives exit status 1.

examples:
  slurmpack check dbd.messages
  slurmpack check dbd.messages --for-release 25.05
  slurmpack check /var/spool/slurmctld --for-release 25.05
  slurmpack check archive/ --format json
"""

from __future__ import annotations

import argparse
import sys
from collections import Counter
from collections.abc import Iterator

from slurmpack.cli.common import Run, add_filters, add_inputs, release_argument
from slurmpack.cli.main import DAMAGED
from slurmpack.reports.checks.findings import Finding
from slurmpack.reports.checks.running import check
from slurmpack.reports.checks.staleness import staleness_notes
from slurmpack.sources.record import FORMAT_VERSION
from slurmpack.terminal import counted, printable

_SHOWN_WARNINGS = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_inputs(parser)
    parser.add_argument(
        "--for-release",
        type=release_argument,
        metavar="RELEASE",
        help="that of the daemon that will load the files; default: the file's own",
    )
    parser.add_argument("--format", choices=tuple(_WRITERS), default="text", help="default: text")
    add_filters(parser)


def run(args: argparse.Namespace) -> int:
    reading = Run(args)

    def findings() -> Iterator[Finding]:
        for item in check(reading.paths, reading.options, reading.filters, args.for_release):
            if isinstance(item, Finding):
                reading.status = max(reading.status, DAMAGED)
                yield item
            else:
                reading.report(item)

    for note in staleness_notes(reading.paths):
        reading.report(note)
    _WRITERS[args.format](findings())
    return reading.status


def _write_text(findings: Iterator[Finding]) -> None:
    """Print all errors but only each check's first warnings, which could otherwise bury them.

    One fault in Slurm can cause a warning for every step.
    """
    warnings: Counter[str] = Counter()
    for finding in findings:
        warnings[finding.check] += finding.severity == "warning"
        if finding.severity == "error" or warnings[finding.check] <= _SHOWN_WARNINGS:
            print(printable(str(finding)))
    for name, count in warnings.items():
        if count > _SHOWN_WARNINGS:
            more = counted(count - _SHOWN_WARNINGS, f"more {name} warning")
            print(f"{more} not shown; --format jsonl lists all")


def _write_json(findings: Iterator[Finding]) -> None:
    from slurmpack.output.jsonl import dumps

    write = sys.stdout.buffer.write
    write(b'{"format_version":%d,"findings":[' % FORMAT_VERSION)
    for index, finding in enumerate(findings):
        write((b",\n" if index else b"\n") + dumps(finding.as_json()).rstrip())
    write(b"]}\n")


def _write_json_lines(findings: Iterator[Finding]) -> None:
    from slurmpack.output.jsonl import dumps

    for finding in findings:
        sys.stdout.buffer.write(dumps({"format_version": FORMAT_VERSION, **finding.as_json()}))


_WRITERS = {"text": _write_text, "json": _write_json, "jsonl": _write_json_lines}
