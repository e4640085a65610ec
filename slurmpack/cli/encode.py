"""Turn decode's JSON Lines back into the queue, archive or state file that they came from.

Nothing is written if a line is refused, or if `check` would find an error in the result.

example:
  slurmpack decode dbd.messages --format jsonl --show-secrets > queue.jsonl
  slurmpack encode queue.jsonl -o dbd.messages.edited
"""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterator
from itertools import chain

from slurmpack.cli.common import add_force
from slurmpack.cli.main import CLEAN, complain
from slurmpack.errors import EncodeError
from slurmpack.output.access import access_for
from slurmpack.output.atomic import atomic_file, refuse_overwriting
from slurmpack.output.containers import write_container
from slurmpack.output.jsonl_reader import records_in
from slurmpack.protocol import state
from slurmpack.reports.checks.own_output import require_sound
from slurmpack.sources.record import Record
from slurmpack.sources.stream import Input
from slurmpack.sources.unwrap.files import single_file
from slurmpack.terminal import counted

_MOST_COMPLAINTS = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="FILE.jsonl", help="plain or compressed, or -")
    parser.add_argument("-o", "--output", required=True, metavar="OUT", help="a file, or -")
    add_force(parser)


def run(args: argparse.Namespace) -> int:
    refuse_overwriting(args.output, inputs=[args.path], force=args.force)
    access = access_for(args.output, [args.path])
    with single_file(args.path) as source, atomic_file(args.output, access) as output:
        records = _sound_records(source)
        first = next(records)
        write_container(chain([first], records), output)
        if name := _name_to_check(first, args.output):
            require_sound(output, name, release=first.release)
    return CLEAN


def _name_to_check(first: Record, path: str) -> str | None:
    """None for a lone message or a job's script, which have nothing beyond the encoded body."""
    if (first.file or {}).get("kind") == "message" or first.type in state.BATCH_FILES:
        return None
    # Some state files can be told apart only by name.
    is_misleading = first.channel == "state" and os.path.basename(path) not in state.TYPES
    return first.type if is_misleading else path


def _sound_records(source: Input) -> Iterator[Record]:
    sound = refused = 0
    for item in records_in(source):
        if isinstance(item, Record):
            sound += 1
            yield item
        elif (refused := refused + 1) <= _MOST_COMPLAINTS:
            complain(item)
    if fault := source.any_fault():
        raise fault
    if refused:
        raise EncodeError(f"{counted(refused, 'line')} refused, so nothing was written")
    if not sound:
        raise EncodeError(f"{source.name} has no records, so nothing was written")
