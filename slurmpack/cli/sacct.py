"""Print jobs and steps as sacct does, from archives, queues and packet captures.

The flags are sacct's. Without a time range, all of the input is shown, for all users.

examples:
  slurmpack sacct /var/spool/slurmctld/dbd.messages
  slurmpack sacct archive/ -X -s FAILED,TIMEOUT -o JobID,JobName%30,Elapsed,State
  slurmpack sacct archive/ -P -S 2026-03-01 -E 2026-04-01 --units G -o JobID,MaxRSS
"""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

from slurmpack.cli.common import Run, add_inputs, add_list, add_type_filters, time_argument
from slurmpack.cli.main import UNUSABLE
from slurmpack.cli.names import add_names, supplied_names
from slurmpack.errors import SlurmpackError
from slurmpack.jobs import Model
from slurmpack.messages.tres_texts import PREFIXES
from slurmpack.reports.sacct import columns
from slurmpack.reports.sacct.fields import Field
from slurmpack.reports.sacct.formats import Style
from slurmpack.reports.sacct.report import Report
from slurmpack.reports.sacct.selection import Selection, parse_jobs, parse_list, parse_states
from slurmpack.sources.record import Note

_LISTS: dict[str, tuple[Callable[[str], Any], str]] = {
    "-j --jobs --job": (parse_jobs, "jobs or steps, such as 12,14.batch,15_3,16+1"),
    "-u --user --uid": (parse_list, "users, by uid or by a name that the input or --names gives"),
    "-A --accounts --account": (parse_list, "accounts"),
    "-r --partition": (parse_list, "partitions"),
    "-q --qos": (parse_list, "QOS, by id or name"),
    "-M --clusters --cluster": (parse_list, "clusters"),
    "--name": (parse_list, "job names"),
    "-s --state": (parse_states, "states, such as FAILED,TO"),
}
_SWITCHES = {
    "-X --allocations": "jobs only, without their steps",
    "-D --duplicates": "also the earlier jobs of an id that was requeued or reused",
    "-L --allclusters": "all clusters, which is the default",
}


class _ListFields(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        print(*columns.field_names(), sep="\n")
        parser.exit()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_inputs(parser)
    add_names(parser)
    _add_output(parser.add_argument_group("output").add_argument)
    selection = parser.add_argument_group("selection")
    for flags, (parse, meaning) in _LISTS.items():
        add_list(selection, flags, parse, meaning)
    add = selection.add_argument
    time: dict[str, Any] = {"type": time_argument, "metavar": "TIME"}
    add("-S", "--starttime", "--start", "--since", help="such as 2026-03-01 or now-2days", **time)
    add("-E", "--endtime", "--end", help="up to, and not including, this time", **time)
    add("--until", help="up to and including this time", **time)
    meaning = "all users, which is the default; undoes an earlier -u"
    add("-a", "--allusers", dest="user", action="store_const", const=[], help=meaning)
    for flags, meaning in _SWITCHES.items():
        add(*flags.split(), action="store_true", help=meaning)
    add_type_filters(parser.add_argument_group("records to build the jobs from"))


def _add_output(add: Callable[..., object]) -> None:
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
    add("-e", "--helpformat", action=_ListFields, nargs=0, help="list the fields")
    for flags, ending, meaning in (
        ("-P --parsable2", False, "cells separated by |"),
        ("-p --parsable", True, "the same, with a | at the end of each line"),
    ):
        add(*flags.split(), dest="ending", action="store_const", const=ending, help=meaning)
    add("--delimiter", default="|", metavar="TEXT", help="in place of the | of -P and -p")
    add("-n", "--noheader", action="store_true", help="no header")
    add("--units", type=str.upper, choices=PREFIXES[1:], help="show sizes in this unit")
    add("--noconvert", action="store_true", help="show sizes in the units that they are stored in")


def run(args: argparse.Namespace) -> int:
    reading, fields = Run(args), _fields(args)
    report = _report(args, reading)
    delimiter = None if args.ending is None else args.delimiter
    layout = columns.Layout(fields, delimiter, ends_with_delimiter=bool(args.ending))
    lines = report.text(layout)
    if not report.has_jobs and reading.status == UNUSABLE:
        return UNUSABLE
    if not args.noheader:
        print(*layout.header(), sep="\n")
    sys.stdout.writelines(f"{line}\n" for line in lines)
    _tell(report, reading)
    return reading.status


def typed_rows(args: argparse.Namespace, reading: Run) -> tuple[list[str], list[list[Any]]]:
    """The fields' names, and the selected lines as `Report.values` gives them."""
    fields, report = _fields(args), _report(args, reading)
    rows = list(report.values(fields))
    _tell(report, reading)
    return [field.name for field in fields], rows


def _fields(args: argparse.Namespace) -> Sequence[Field]:
    chosen = [*args.format, *(args.presets or ())]
    text = ",".join(chosen or [os.environ.get("SACCT_FORMAT") or columns.DEFAULT])
    try:
        return columns.parse_format(text)
    except ValueError as error:
        raise SlurmpackError(f"{'--format' if args.format else 'SACCT_FORMAT'}: {error}") from None


def _report(args: argparse.Namespace, reading: Run) -> Report:
    model, selection = Model(), _selection(args)
    model.names = supplied_names(args, reading)
    for record in reading.records():
        if selection.steps or record.type != "step_table":
            model.add(record)
    return Report(model, selection, _style(args, reading))


def _selection(args: argparse.Namespace) -> Selection:
    return Selection(
        jobs=args.jobs,
        users=() if "-1" in args.user else args.user,
        accounts=args.accounts,
        partitions=args.partition,
        clusters=() if {"all", "-1"} & set(args.clusters) else args.clusters,
        job_names=args.name,
        qos=args.qos,
        states=args.state,
        start=args.starttime,
        end=args.endtime if args.until is None else int(args.until) + 1,
        duplicates=args.duplicates,
        steps=not args.allocations,
    )


def _style(args: argparse.Namespace, reading: Run) -> Style:
    time_format = os.environ.get("SLURM_TIME_FORMAT") or "standard"
    if "%" not in time_format and time_format != "standard":
        reading.report(Note("SLURM_TIME_FORMAT is not used: it has no % codes"))
    units = args.units and PREFIXES.index(args.units)
    return Style(units, not args.noconvert, time_format if "%" in time_format else None)


def _tell(report: Report, reading: Run) -> None:
    for text in report.notes():
        reading.report(Note(text))
