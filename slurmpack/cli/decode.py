"""Print the messages of queues, archives, state files, packet captures, traces and hex dumps.

examples:
  slurmpack decode dbd.messages --job 12
  slurmpack decode dbd.messages --format jsonl --show-secrets > queue.jsonl
  slurmpack decode body.hex --type DBD_STEP_COMPLETE --release 22.05 --explain
"""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Callable, Iterable

from slurmpack.cli.common import Run, add_filters, add_inputs, add_show_secrets
from slurmpack.errors import SlurmpackError
from slurmpack.sources.record import Record


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_inputs(parser, verbose_shows="every field, and every note")
    parser.add_argument("--format", choices=("text", "jsonl"), default="text", help="default: text")
    parser.add_argument("--explain", action="store_true", help="show the bytes beside each field")
    add_show_secrets(parser)
    add_filters(parser)


def run(args: argparse.Namespace) -> int:
    reading = Run(args)
    if args.format == "jsonl" and args.show_secrets:
        reading.options = reading.options._replace(wants_bare_headers=True)
    write = _writer(args, reading)
    is_live = sys.stdout.isatty() or not all(map(_is_stored, args.paths))
    for record in reading.records():
        write(record)
        if is_live:
            sys.stdout.flush()
    return reading.status


def _is_stored(path: str) -> bool:
    return path != "-" and (os.path.isfile(path) or os.path.isdir(path))


def _writer(args: argparse.Namespace, reading: Run) -> Callable[[Record], object]:
    show_secrets = args.show_secrets
    if args.format == "jsonl":
        from slurmpack.output.jsonl import json_line

        if args.explain:
            raise SlurmpackError("--explain needs --format text")
        write = sys.stdout.buffer.write
        return lambda record: write(json_line(record, show_secrets))
    from slurmpack.output.text import every_field, one_line

    if args.explain:
        from slurmpack.output.explain import explain, explain_damage

        reading.on_damage = lambda error: _print(explain_damage(error, show_secrets))
        return lambda record: _print(explain(record, show_secrets))
    if args.verbose:
        return lambda record: _print(every_field(record, show_secrets))
    return lambda record: print(one_line(record))


def _print(lines: Iterable[str]) -> None:
    sys.stdout.writelines(f"{line}\n" for line in lines)
