"""The command `spool rebuild`, which makes a queue of lost job records from Slurm's logs."""

from __future__ import annotations

import argparse
import sys

from slurmpack.cli.common import (
    Run,
    add_action,
    add_force,
    add_verbose,
    count_argument,
    release_argument,
)
from slurmpack.cli.main import DAMAGED, complain
from slurmpack.errors import SlurmpackError
from slurmpack.messages.state import OLDEST_RELEASE
from slurmpack.terminal import counted, printable

_DESCRIPTION = """Make a queue of the job records that the database lacks, from Slurm's logs.

It prints which line gave each end. Exit status 1 means that OUT is written, and that
some jobs, which it lists, could not be rebuilt.

example:
  slurmpack spool rebuild /var/log/slurm state-copy --known known.psv --release 25.05 -o new.queue
"""
_SMALLEST_MAX_DBD_MSGS = 10_000


def add_parser(actions: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    parser = add_action(actions, "rebuild", _DESCRIPTION)
    parser.add_argument(
        "paths",
        nargs="+",
        metavar="LOG",
        help="a file of jobcomp/filetxt, slurmctld's log or a state folder, plain or compressed",
    )
    parser.add_argument(
        "--known", required=True, metavar="FILE", help="sacct's listing of what the database has"
    )
    parser.add_argument(
        "--names",
        nargs="+",
        action="extend",
        default=[],
        metavar="FILE",
        help="`sacctmgr -P show` of assoc, qos and tres, with IDs, unless a state folder is given",
    )
    parser.add_argument(
        "--release",
        type=release_argument,
        required=True,
        help="that of the slurmctld that will load the queue",
    )
    parser.add_argument(
        "--max-messages",
        type=count_argument,
        metavar="N",
        help="the cluster's MaxDBDMsgs: refuse a queue that would overflow it",
    )
    parser.add_argument("-o", "--output", required=True, metavar="OUT", help="the new queue")
    add_force(parser)
    add_verbose(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from slurmpack.names.files import learn_from_folders, read_names
    from slurmpack.output.atomic import refuse_overwriting
    from slurmpack.rescue.lost.rebuilding import Inputs, Reporters, rebuild

    if args.release < OLDEST_RELEASE:
        raise SlurmpackError(f"rebuild reads the logs of {OLDEST_RELEASE} and later")
    refuse_overwriting(args.output, inputs=args.names, force=args.force)
    reading = Run(argparse.Namespace(paths=args.paths, release=args.release, verbose=args.verbose))
    names = read_names(args.names, reading.report)
    learn_from_folders(names, args.paths, reading.report)
    listed = sys.stderr if args.output == "-" else sys.stdout
    tally = rebuild(
        Inputs(args.paths, args.known, names, args.release),
        args.output,
        Reporters(reading.report, lambda line: print(printable(line), file=listed), complain),
        force=args.force,
        most_messages=args.max_messages,
    )
    complain(
        f"wrote {counted(tally.messages, 'message')} for {counted(tally.runs, 'run')} "
        f"to {args.output}"
    )
    if tally.with_gaps:
        complain(f"warning: something stays unknown of {counted(tally.with_gaps, 'run')}")
    if tally.messages >= _SMALLEST_MAX_DBD_MSGS and not args.max_messages:
        complain(f"warning: MaxDBDMsgs must be well above {tally.messages}, or some will be lost")
    if tally.unresolved:
        complain(f"{counted(tally.unresolved, 'run')} could not be rebuilt")
    return max(reading.status, DAMAGED * bool(tally.unresolved))
