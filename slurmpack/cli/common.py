"""The arguments and the handling of problems that all commands share."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from slurmpack.cli.main import CLEAN, DAMAGED, UNUSABLE
from slurmpack.cli.names import add_names, complain_of, flagged_names
from slurmpack.errors import DecodeError, SlurmpackError, UnreadableInputError
from slurmpack.sources.filters import Filters, parse_jobs, parse_types, spelled_out
from slurmpack.sources.reading import events
from slurmpack.sources.record import Event, Options, Problem, Record
from slurmpack.wire.releases import as_release

T = TypeVar("T")
_MINOR_NOTES = "the notes that change nothing, such as the state files that were not needed"


def argument_type(parse: Callable[[str], T]) -> Callable[[str], T]:
    """Makes argparse show the parser's own reason for a refusal."""

    def checked(text: str) -> T:
        try:
            return parse(text)
        except (ValueError, SlurmpackError) as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return checked


@argument_type
def time_argument(text: str) -> float:
    from slurmpack.sources.filters.times import parse_time

    return parse_time(text)


@argument_type
def count_argument(text: str) -> int:
    if not (text.isascii() and text.isdecimal() and int(text)):
        raise ValueError(f"{text!r} is not a whole number above 0")
    return int(text)


release_argument = argument_type(as_release)


def add_action(actions: Any, name: str, description: str) -> argparse.ArgumentParser:
    """Adds an action, such as `repair`, listed under its description's first sentence."""
    action: argparse.ArgumentParser = actions.add_parser(
        name,
        help=description[0].lower() + description[1:].partition(".\n")[0],
        description=description,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    return action


def add_inputs(parser: argparse.ArgumentParser, *, verbose_shows: str = _MINOR_NOTES) -> None:
    parser.add_argument(
        "paths",
        nargs="+",
        metavar="PATH",
        help="a file, folder or tarball, plain or compressed, or - for standard input",
    )
    add_release(parser)
    parser.add_argument(
        "--munge-key",
        metavar="FILE",
        help="the cluster's munge.key, to tell who sent each message of captured traffic",
    )
    add_verbose(parser, verbose_shows)


def add_verbose(parser: argparse.ArgumentParser, shows: str = _MINOR_NOTES) -> None:
    parser.add_argument("-v", "--verbose", action="store_true", help=f"also show {shows}")


def add_release(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--release", type=release_argument, help="such as 22.05, for input that doesn't say"
    )


def add_show_secrets(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--show-secrets",
        action="store_true",
        help="show credentials, passwords, job scripts, environments and undecoded bytes",
    )


def add_force(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="replace output that exists")


def add_list(group: Any, flags: str, parse: Callable[[str], Any], meaning: str) -> None:
    """A flag that takes a list with commas, and can be repeated."""
    kind = argument_type(parse)
    group.add_argument(
        *flags.split(), type=kind, action="extend", default=[], metavar="LIST", help=meaning
    )


def add_type_filters(group: Any) -> None:
    add_list(
        group, "--type", parse_types, "only these types: names or patterns, such as 'DBD_STEP_*'"
    )
    add_list(group, "--exclude-type", parse_types, "all but these types")


def add_filters(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("filters")
    add_type_filters(group)
    add_list(group, "--job", parse_jobs, "only these jobs or steps, such as 12,14.batch")
    add_list(
        group,
        "--user",
        lambda text: [word.strip() for word in text.split(",")],
        "only traffic that these uids or names sent, and stored records of their jobs",
    )
    add_names(parser)
    for flag, meaning in {
        "--since": "from this time, such as 2026-03-01T14:30, now-2hours or epoch seconds",
        "--until": "up to and including this time",
    }.items():
        group.add_argument(flag, type=time_argument, metavar="TIME", help=meaning)


def filters_of(args: argparse.Namespace) -> Filters:
    if not hasattr(args, "job"):
        return Filters(
            types=getattr(args, "type", ()), excluded_types=getattr(args, "exclude_type", ())
        )
    if args.since is not None and args.until is not None and args.since > args.until:
        raise SlurmpackError("--since is later than --until")
    users = None
    if args.user:
        from slurmpack.cli.users import user_filter

        paths = args.paths if hasattr(args, "paths") else [args.path]
        users = user_filter(args.user, flagged_names(args), paths)
    elif args.names:
        flagged_names(args)  # A file that can't be used is an error in every command.
    return Filters(
        users=users,
        types=args.type,
        excluded_types=args.exclude_type,
        jobs=args.job,
        since=args.since,
        until=args.until,
    )


def options_of(args: argparse.Namespace) -> Options:
    types = set(getattr(args, "type", ()))
    only = str(types.pop()) if len(types) == 1 else None
    options = Options(args.release, only, state_files=spelled_out(getattr(args, "type", ())))
    options = options._replace(is_patient=bool(getattr(args, "job", None)))
    if getattr(args, "munge_key", None) is None:
        return options
    from slurmpack.sources.munge import MungeKey

    return options._replace(munge_key=MungeKey.load(args.munge_key))


class Run:
    """One command's reading: problems go to standard error, and decide the exit status."""

    def __init__(self, args: argparse.Namespace) -> None:
        self._args = args
        self.paths: list[str] = args.paths
        self.options = options_of(args)
        self.filters = filters_of(args)
        self.status = CLEAN
        self.on_damage: Callable[[DecodeError], None] | None = None
        for problem in getattr(args, "problems_of_names", ()):
            self._count(problem)
        # Where `main` finds the status if the command is cut short.
        vars(args).setdefault("runs", []).append(self)

    def records(self, found: Iterable[Event] | None = None) -> Iterator[Record]:
        """The records that pass the filters: those of the paths, unless `found` is given."""
        accepts = self.filters.accepts if self.filters.leaves_out else None
        for event in events(self.paths, self.options) if found is None else found:
            if not isinstance(event, Record):
                self.report(event)
            elif not accepts or accepts(event):
                yield event
        for note in self.filters.notes():
            self.report(note)

    def report(self, problem: Problem) -> None:
        complain_of(problem, self._args)
        self._count(problem)

    def _count(self, problem: Problem) -> None:
        if isinstance(problem, UnreadableInputError):
            self.status = UNUSABLE
        elif isinstance(problem, DecodeError):
            self.status = max(self.status, DAMAGED)
            if self.on_damage:
                self.on_damage(problem)
