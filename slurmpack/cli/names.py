"""`--names`, which is the same in every command that has it."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Protocol

from slurmpack.cli.main import complain
from slurmpack.sources.record import Note

if TYPE_CHECKING:
    from slurmpack.names import Names
    from slurmpack.sources.record import Problem


class _Reading(Protocol):
    paths: list[str]

    def report(self, problem: Problem) -> None: ...


def complain_of(problem: Problem, args: argparse.Namespace) -> None:
    if not isinstance(problem, Note):
        complain(problem)
    elif not problem.is_minor or getattr(args, "verbose", False):
        complain(f"note: {problem}")


def add_names(parser: argparse.ArgumentParser) -> None:
    if parser.get_default("names") is not None:
        return  # The filters bring it too.
    parser.add_argument(
        "--names",
        action="append",
        default=[],
        metavar="FILE",
        help="names for ids: the output of `sacctmgr show` with an ID column (also as CSV), "
        "of `getent passwd` or `getent group`, or a state folder",
    )


def supplied_names(args: argparse.Namespace, reading: _Reading) -> Names:
    """The names from `--names`, and from sacctmgr or getent listings among the input paths.

    The listings are removed from `reading.paths`.
    """
    from slurmpack.names.files import is_listing, read_names

    listings = [path for path in reading.paths if is_listing(path)]
    reading.paths = [path for path in reading.paths if path not in listings]
    return read_names(listings, reading.report, flagged_names(args, reading))


def flagged_names(args: argparse.Namespace, reading: _Reading | None = None) -> Names:
    """The names from `--names` alone. Its files are read only once, since one can be a pipe."""
    from slurmpack.names.files import read_names

    def keep(problem: Problem) -> None:
        """For the exit status of a reading that is not made yet."""
        complain_of(problem, args)
        vars(args).setdefault("problems_of_names", []).append(problem)

    if "flagged_names" not in args:
        args.flagged_names = read_names(args.names, reading.report if reading else keep)
    names: Names = args.flagged_names
    return names
