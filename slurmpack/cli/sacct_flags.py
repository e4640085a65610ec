"""The command line of `slurmpack sacct`: sacct's own flags, read as getopt reads them."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from slurmpack.cli.common import add_list, argument_type, time_argument
from slurmpack.messages.tres_texts import PREFIXES
from slurmpack.messages.words import STATES, reason_names
from slurmpack.reports.sacct import arguments, columns
from slurmpack.reports.sacct.arguments import parse_jobs, parse_list, parse_states
from slurmpack.reports.sacct.columns import DATA_PARSER
from slurmpack.wire.releases import as_release

_LISTS: dict[str, tuple[Callable[[str], Any], str]] = {
    "-j --jobs --job": (parse_jobs, "jobs or steps, such as 12,14.batch,15_3,16+1"),
    "-u --user --uid": (parse_list, "users, by uid or by a name that the input or --names gives"),
    "-g --group --gid": (parse_list, "groups, by gid or by a name that --names gives"),
    "-A --accounts --account": (parse_list, "accounts"),
    "-x --associations": (arguments.parse_ids, "associations, by id"),
    "-r --partition": (parse_list, "partitions"),
    "-q --qos": (parse_list, "QOS, by id or name"),
    "-M --clusters --cluster": (parse_list, "clusters"),
    "--name": (parse_list, "job names"),
    "-s --state": (parse_states, "states, such as FAILED,TO"),
    "-N --nodelist": (arguments.parse_nodes, "any of these nodes, such as n[1-4],gpu01"),
    "-W --wckeys": (parse_list, "wckeys"),
    "-C --constraints": (parse_list, "jobs whose constraints hold all of these"),
    "-R --reason": (arguments.parse_reasons, "the last reason for waiting, such as Dependency"),
}
_VALUES: dict[str, tuple[Callable[[str], Any], str, str]] = {
    "-F --flags": (arguments.parse_flags, "LIST", "any of these flags, such as SchedBackfill"),
    "-i --nnodes": (arguments.parse_range, "MIN[-MAX]", "allocated nodes"),
    "-I --ncpus": (arguments.parse_range, "MIN[-MAX]", "allocated CPUs"),
    "-k --timelimit-min": (arguments.parse_minutes, "LIMIT", "this time limit, or from it to -K"),
    "-K --timelimit-max": (arguments.parse_minutes, "LIMIT", "with -k, the longest time limit"),
}
_SELECTION_SWITCHES = {
    "-X -t --allocations": "jobs only, without their steps",
    "-D --duplicates": "also revoked jobs, and earlier jobs of an id that was requeued or reused",
    "-T --truncate": "cut each job and step to the time range",
    "-L --allclusters": "all clusters, which is the default",
    "--local --federation": "no effect: all clusters of the input are shown",
}
_OUTPUT_SWITCHES = {
    "-n --noheader": "no header",
    "--noconvert": "show sizes in the units that they are stored in",
    "--array": "a line for each pending task of an array",
    "--expand-patterns": "expand %%j and the like in StdIn, StdOut and StdErr",
    "--use-local-uid": "take User from `getent passwd` in --names, not from the association",
}
_REFUSED = {
    "-c --completion": "job completion logs can't be read",
    "-f --file": "job completion logs can't be read; give other inputs as paths",
    "--yaml": "use --json, which YAML parsers read too",
}
# getopt takes such a flag's value only after `=`, so the next word stays a path.
_OPTIONAL_VALUES = {"--json": DATA_PARSER, "--whole-hetjob": "yes"}
_OWN_FLAGS = ("--names", "--release", "--type", "--exclude-type", "--since", "--until")


class _Print(argparse.Action):
    """Prints the lines that `const` makes from the parser, and ends the command."""

    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        print(*self.const(parser), sep="\n")
        parser.exit()


class _Refuse(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        raise argparse.ArgumentError(self, self.const)


def add_flags(parser: argparse.ArgumentParser) -> None:
    _add_output(parser.add_argument_group("output"))
    _add_selection(parser.add_argument_group("selection"))
    _add_lists_of_words(parser.add_argument_group("information").add_argument)
    for flags, reason in _REFUSED.items():
        parser.add_argument(
            *flags.split(), action=_Refuse, nargs="?", const=reason, help=argparse.SUPPRESS
        )
    parser.set_defaults(respell=partial(_respelled, parser))


def _add_selection(group: Any) -> None:
    add = group.add_argument
    for flags, (parse, meaning) in _LISTS.items():
        add_list(group, flags, parse, meaning)
    for flags, (parse, metavar, meaning) in _VALUES.items():
        add(*flags.split(), type=argument_type(parse), metavar=metavar, help=meaning)
    time: dict[str, Any] = {"type": time_argument, "metavar": "TIME"}
    add("-S", "--starttime", "--start", "--since", help="such as 2026-03-01 or now-2days", **time)
    add("-E", "--endtime", "--end", help="up to, and not including, this time", **time)
    add("--until", help="up to and including this time", **time)
    meaning = "all users, which is the default; undoes an earlier -u"
    add("-a", "--allusers", dest="user", action="store_const", const=[], help=meaning)
    add(
        "--whole-hetjob",
        nargs="?",
        type=argument_type(arguments.parse_yes_or_no),
        metavar="=yes|no",
        help="whether a component's id selects its whole job; by default only the leader's",
    )
    for flags, meaning in _SELECTION_SWITCHES.items():
        add(*flags.split(), action="store_true", help=meaning)


def _add_output(group: Any) -> None:
    add = group.add_argument
    add(
        *("-o", "--format", "--fields"),
        action="append",
        default=[],
        metavar="LIST",
        help="fields, each with an optional width, such as JobID,JobName%%30,State%%-12",
    )
    for flags, fields, meaning in (
        ("-b --brief", columns.BRIEF, columns.BRIEF),
        ("-l --long", columns.LONG, "sacct's long list of fields"),
    ):
        add(*flags.split(), dest="presets", action="append_const", const=fields, help=meaning)
    for flags, ending, meaning in (
        ("-P --parsable2", False, "cells separated by |"),
        ("-p --parsable", True, "the same, with a | at the end of each line"),
    ):
        add(*flags.split(), dest="ending", action="store_const", const=ending, help=meaning)
    add("--delimiter", default="|", metavar="TEXT", help="in place of the | of -P and -p")
    add("--units", type=arguments.parse_units, choices=PREFIXES[1:], help="show sizes in this unit")
    for flags, meaning in _OUTPUT_SWITCHES.items():
        add(*flags.split(), action="store_true", help=meaning)
    meaning = "JSON, in the shape of sacct 26.05"
    add("--json", nargs="?", type=_data_parser, metavar=f"={DATA_PARSER}", help=meaning)
    add("-B", "--batch-script", action="store_true", help="the scripts of the jobs of -j")
    add("--env-vars", action="store_true", help="the environments of the jobs of -j")


def _add_lists_of_words(add: Callable[..., object]) -> None:
    states = [name for name, _ in STATES.values()]
    lists: dict[str, tuple[str, Callable[[argparse.ArgumentParser], Iterable[str]]]] = {
        "-e --helpformat --help-fields": ("list the fields", lambda _: columns.field_names()),
        "--helpstate": ("list the states", lambda _: columns.in_rows(states)),
        "--helpreason": (
            "list the reasons",
            lambda _: columns.in_rows(reason_names(as_release(columns.VERSION)), width=39),
        ),
        "-U --usage": ("list the flags", lambda parser: [parser.format_usage().rstrip()]),
        "-V --version": (
            "print the Slurm release whose formats are used",
            lambda _: [f"slurm {columns.VERSION}"],
        ),
    }
    for flags, (meaning, lines) in lists.items():
        add(*flags.split(), action=_Print, nargs=0, const=lines, help=meaning)


@argument_type
def _data_parser(text: str) -> str:
    if text not in (DATA_PARSER, "latest"):
        raise ValueError(f"the only data parser is {DATA_PARSER}, that of sacct 26.05")
    return text


def _respelled(parser: argparse.ArgumentParser, words: list[str]) -> list[str]:
    """With sacct's long flags in full. Those that sacct lacks can't be cut short."""
    actions = {
        flag: action
        for action in parser._actions
        for flag in action.option_strings
        if flag.startswith("--") and flag not in _OWN_FLAGS
    }
    respelled: list[str] = []
    for place, word in enumerate(words):
        if word == "--":
            return respelled + words[place:]
        flag, equals, value = word.partition("=")
        if flag.startswith("--") and flag not in actions:
            fitting = [full for full in actions if full.startswith(flag)]
            if len({actions[full] for full in fitting}) > 1:
                parser.error(f"{flag} is ambiguous: it fits {', '.join(fitting)}")
            flag = fitting[0] if fitting else flag
        if flag in _OPTIONAL_VALUES and not equals:
            equals, value = "=", _OPTIONAL_VALUES[flag]
        respelled.append(flag + equals + value)
    return respelled
