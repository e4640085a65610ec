"""Write a new dbd.messages from old ones, which are never changed.

Whatever is left out is saved as OUT.left-out, and listed with its offsets in OUT.left-out.jsonl.
Exit status 1 means that the input was damaged and OUT is written; 2 that nothing is written.

examples:
  slurmpack spool repair dbd.messages -o repaired
  slurmpack spool filter dbd.messages --drop --position 1 -o filtered
  slurmpack spool merge repaired dbd.messages -o merged
  slurmpack spool convert dbd.messages --to-release 25.05 -o converted
"""

from __future__ import annotations

import argparse
from collections import Counter

from slurmpack.cli import rebuild
from slurmpack.cli.common import (
    Run,
    add_action,
    add_filters,
    add_force,
    add_release,
    add_verbose,
    argument_type,
    filters_of,
    release_argument,
)
from slurmpack.cli.main import complain
from slurmpack.errors import SlurmpackError
from slurmpack.rescue.queues import edits
from slurmpack.rescue.queues.arrivals import Arrivals
from slurmpack.rescue.queues.output import side_files
from slurmpack.rescue.queues.rewriting import Tally, rewrite
from slurmpack.terminal import counted

_SHOWN_HARMS = 100
_ACTIONS = {
    "repair": """Keep every whole message, once and in order, and leave out the damage.

example:
  slurmpack spool repair dbd.messages -o repaired
""",
    "filter": """Keep, or with --drop remove, the messages that meet every condition given.

examples:
  slurmpack spool filter dbd.messages --drop --position 1 -o filtered
  slurmpack spool filter dbd.messages --drop --job 12 --type 'DBD_STEP_*' -o filtered
""",
    "merge": """Make one queue of several, with what they share in it once.

The queues must be of one cluster and one release. Damage is left out, as by repair.

example:
  slurmpack spool merge repaired dbd.messages -o merged
""",
    "convert": """Rewrite a queue for another release, from 18.08 on, as Slurm would.

It adds the job starts that wait in the job_state beside dbd.messages.

example:
  slurmpack spool convert state-copy/ --to-release 26.05 -o converted
""",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    for name, description in _ACTIONS.items():
        action = add_action(actions, name, description)
        meaning = "a queue, plain or compressed, the folder that holds it, or -"
        if name == "merge":
            action.add_argument("paths", nargs="+", metavar="PATH", help=meaning)
        else:
            action.add_argument("path", metavar="PATH", help=meaning)
        action.add_argument("-o", "--output", required=True, metavar="OUT", help="the new queue")
        add_release(action)
        add_force(action)
        add_verbose(action)
    _add_selection(actions.choices["filter"])
    _add_conversion(actions.choices["convert"])
    rebuild.add_parser(actions)


def _add_selection(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--drop", action="store_true", help="remove what matches, keep the rest")
    for flag, parse, meaning in (
        ("--position", edits.parse_positions, "only these messages, counted from 1, such as 1,5-7"),
        ("--offset", edits.parse_offsets, "only the messages that start at these byte offsets"),
    ):
        kind = argument_type(parse)
        parser.add_argument(
            flag, type=kind, action="extend", default=[], metavar="LIST", help=meaning
        )
    parser.add_argument(
        "--before-damage",
        action="store_true",
        help="only the messages before the first damage, which slurmctld delivers",
    )
    add_filters(parser)


def _add_conversion(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--to-release",
        type=release_argument,
        required=True,
        metavar="RELEASE",
        help="that of the slurmctld that will load it",
    )
    parser.add_argument("--allow-loss", action="store_true", help="go on though something is lost")


def run(args: argparse.Namespace) -> int:
    paths = args.paths if args.action == "merge" else [args.path]
    reading = Run(argparse.Namespace(paths=paths, release=args.release, verbose=args.verbose))
    edit = _edit_of(args)
    try:
        tally = rewrite(
            paths,
            args.output,
            edit,
            release=args.release,
            force=args.force,
            report=reading.report,
        )
    finally:
        if isinstance(edit, edits.Convert):
            _list_losses(edit)
    if isinstance(edit, edits.Filter) and not edit.matched:
        complain("note: no message matched")
    _summarise(tally, args.output)
    if isinstance(edit, edits.Merge) or tally.copies:
        sharers = "inputs" if args.action == "merge" else "joined files"
        complain(f"the {sharers} share {counted(tally.copies, 'message')}, taken once")
    if isinstance(edit, edits.Convert):
        _list_additions(edit.arrivals)
    _warn(tally)
    return reading.status


def _edit_of(args: argparse.Namespace) -> edits.Edit:
    if args.action == "repair":
        return edits.Repair()
    if args.action == "merge":
        return edits.Merge()
    if args.action == "convert":
        return edits.Convert(args.to_release, allow_loss=args.allow_loss)
    filters = filters_of(args)
    places = args.position, args.offset
    by_content = filters.types, filters.excluded_types, filters.needs_bodies
    if not any((*places, args.before_damage, *by_content)):
        raise SlurmpackError(
            "say which messages, with --position, --offset, --type, --job or a time"
        )
    return edits.Filter(filters, *places, before_damage=args.before_damage, drop=args.drop)


def _list_losses(edit: edits.Convert) -> None:
    for (type_, loss), count in sorted(edit.losses.items()):
        complain(f"lost in {edit.target}: {type_}: {loss}, in {counted(count, 'message')}")


def _list_additions(arrivals: Arrivals) -> None:
    if arrivals.indexed:
        complain(f"gave a db_index to {counted(arrivals.indexed, 'job')}")
    if arrivals.from_job_state:
        complain(f"added {counted(arrivals.from_job_state, 'job start')} from job_state")
    if arrivals.bare:
        complain(f"added {counted(arrivals.bare, 'job start')} with no name")


def _warn(tally: Tally) -> None:
    counts: Counter[str] = Counter()
    for check, text in tally.warnings:
        counts[check] += 1
        if counts[check] <= _SHOWN_HARMS:
            complain(f"warning: {text}")
    if hidden := sum(max(0, count - _SHOWN_HARMS) for count in counts.values()):
        complain(f"{counted(hidden, 'more warning')}; `check --format jsonl` lists them")


def _summarise(tally: Tally, output: str) -> None:
    release = f" of release {tally.release}" if tally.release else ""
    complain(f"wrote {counted(tally.written, 'message')}{release} to {output}")
    amounts = ((tally.left_out, "message"), (tally.skipped_bytes, "damaged byte"))
    if left_out := " and ".join(counted(count, noun) for count, noun in amounts if count):
        complain(f"left out {left_out}")
    if tally.has_side_files:
        complain("the originals are saved in {}, and listed in {}".format(*side_files(output)))
