"""The `slurmpack` command. Each subcommand's module has `add_arguments(parser)` and `run(args)`.

The module's docstring is its help, and ends with an example.
"""

from __future__ import annotations

import argparse
import gc
import os
import resource
import sys
from collections.abc import Collection, Sequence
from contextlib import nullcontext, suppress
from importlib import import_module
from typing import Any, NoReturn

from slurmpack import __version__
from slurmpack.cli.signals import unwinding_on_termination
from slurmpack.cli.streams import DataStream, guarded_streams
from slurmpack.errors import SlurmpackError
from slurmpack.terminal import printable

CLEAN, DAMAGED, UNUSABLE, INTERRUPTED = 0, 1, 2, 130
COMMANDS = {
    "decode": "print the messages",
    "encode": "turn decode's JSON Lines back into a queue or an archive",
    "check": "report damage and implausible accounting",
    "stats": "count, size and reply time by type, host, release and user",
    "timeline": "merge many sources in time order",
    "sacct": "jobs and steps as sacct prints them, with no database",
    "report": "usage, efficiency and waiting, by period, account or user",
    "sql": "query jobs, steps and record tables in DuckDB's SQL",
    "export": "write tables as Parquet, CSV or JSON Lines",
    "spool": "repair, filter, merge or convert a dbd.messages queue",
    "state": "repair, filter or convert the state folder of slurmctld",
    "dbd": "be slurmdbd for the real sacct and sreport, with no database",
    "ctld": "show a state folder with the real squeue and sinfo, while slurmctld is down",
    "extract": "cut a file down, anonymize it, or annotate it for Wireshark",
    "stepd": "talk to a slurmstepd, or be one",
    "fields": "look up a message's fields, and what changed between releases",
    "completion": "print a shell completion script",
}
_DESCRIPTION = """\
Read and write Slurm's binary accounting protocol, 14.03 to 26.05, with no Slurm installed.

example:
  slurmpack decode /var/spool/slurmctld/dbd.messages
"""
_EPILOG = "exit status: 0 clean, 1 damage or a failed check, 2 wrong usage or unreadable input"


class _Parser(argparse.ArgumentParser):
    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """A command can set the default `respell`, a function that rewrites its words first."""
        respell = self.get_default("respell")
        return super().parse_known_args(respell(args) if respell else args, namespace)

    def error(self, message: str) -> NoReturn:
        self.exit(UNUSABLE, f"{self.prog}: {printable(message)}\nTry '{self.prog} --help'.\n")


def build_parser(loaded: Collection[str] = COMMANDS) -> argparse.ArgumentParser:
    """Only the commands in `loaded` get their arguments, which keeps the start quick."""
    formatter = argparse.RawDescriptionHelpFormatter
    parser = _Parser(
        "slurmpack", description=_DESCRIPTION, epilog=_EPILOG, formatter_class=formatter
    )
    parser.add_argument("--version", action="version", version=f"slurmpack {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, job in COMMANDS.items():
        # An abbreviation that worked today could stop working when a flag is added.
        command = commands.add_parser(name, help=job, formatter_class=formatter, allow_abbrev=False)
        if name in loaded:
            module = import_module(f"slurmpack.cli.{name}")
            command.description = module.__doc__
            module.add_arguments(command)
            command.set_defaults(run=module.run, refuse=command.error)
    return parser


def complain(message: object) -> None:
    """Writes a line to standard error. It never raises, so it can't stop the work."""
    # Keeps the two streams in order. A failure comes up again at the next write, or at the end.
    with suppress(OSError):
        sys.stdout.flush()
    print(f"slurmpack: {printable(str(message))}", file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    _spare_address_space()
    # Reading makes millions of short-lived objects, and few that only a collection can free.
    gc.set_threshold(20_000)
    with guarded_streams() as data:
        try:
            status = _run(argv, data)
            with suppress(OSError) if data else nullcontext():
                sys.stdout.flush()
        except KeyboardInterrupt:
            return INTERRUPTED
        if argv is None:
            gc.freeze()  # The process is about to end, and need not look for garbage first.
        if data and data.failure and not data.has_lost_reader:
            complain(_described(data.failure))
            return UNUSABLE
        return status


def _spare_address_space() -> None:
    """Under `ulimit -v`. Arrow's own allocator would reserve a gigabyte before any work."""
    if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")


def _own_arguments() -> argparse.Namespace:
    """Parsing them imports the command. Its modules last as long as the process, so the garbage
    collector need never look through them, which would take a tenth of a short run.
    """
    gc.disable()
    try:
        return parse_arguments(sys.argv[1:])
    finally:
        gc.freeze()
        gc.enable()


def _run(argv: Sequence[str] | None, data: DataStream | None) -> int:
    args = None
    try:
        args = _own_arguments() if argv is None else parse_arguments(list(argv))
        if data:
            data.outlasts_reader = _writes_a_file(args)
        with unwinding_on_termination():
            status: int = args.run(args)
        return status
    except SystemExit as request:
        return int(request.code or CLEAN)
    except SlurmpackError as error:
        complain(error)
    except MemoryError:
        complain("ran out of memory, so the output is incomplete")
    except OSError as error:
        if data and error is data.failure:
            # What was found so far still counts: `check | head` must not pass a bad file.
            return max((run.status for run in getattr(args, "runs", ())), default=CLEAN)
        complain(_described(error))
    return UNUSABLE


def _writes_a_file(args: argparse.Namespace) -> bool:
    """Then there is work left to do when the reader of standard output leaves."""
    return any(getattr(args, flag, None) not in (None, "-") for flag in ("output", "plot"))


def _described(error: OSError) -> str:
    return ": ".join(str(part) for part in (error.filename, error.strerror or error) if part)


def parse_arguments(argv: list[str]) -> argparse.Namespace:
    parser = build_parser(argv[:1])
    if not argv:
        parser.exit(UNUSABLE, parser.format_help())
    args, others = parser.parse_known_args(argv)
    # argparse takes only the first run of paths, and people put flags between them.
    if hasattr(args, "paths") and not any(word.startswith("-") and word != "-" for word in others):
        args.paths += others
    elif others:
        args.refuse(f"doesn't take {' '.join(others)}")
    args.words = argv
    return args
