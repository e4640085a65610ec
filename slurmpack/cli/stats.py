"""Count messages, with their bytes, errors and reply times, and summarise queues.

With no --by there is a table each by type, client, release, user and job. In traffic the user is
the sender, and the owner of the job has a table of its own.

examples:
  slurmpack stats dbd.messages
  slurmpack stats slurm.pcap --by server,client,type --top 10    # who is flooding slurmctld?
  slurmpack stats slurm.pcap --by user,type --munge-key munge.key   # which user, with what?
  slurmpack stats slurm.pcap --by type --sort time               # which query is slow?
  slurmpack stats slurm.pcap --by client,release                 # who runs the wrong release?
  slurmpack stats slurm.pcap --by interval,type --interval 10s --plot load.png
"""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from slurmpack.cli.common import (
    Run,
    add_filters,
    add_force,
    add_inputs,
    argument_type,
    count_argument,
)
from slurmpack.cli.main import UNUSABLE
from slurmpack.cli.names import flagged_names
from slurmpack.errors import SlurmpackError
from slurmpack.garbage import rare_garbage_collection
from slurmpack.output.plots import check_plot_path
from slurmpack.reports.checks.staleness import staleness_notes
from slurmpack.reports.statistics import report
from slurmpack.reports.statistics.counter import Statistics
from slurmpack.reports.statistics.dimensions import (
    DIMENSIONS,
    PERSON_COLUMNS,
    parse_dimensions,
    parse_interval,
)
from slurmpack.reports.statistics.report import Table
from slurmpack.sources.capture.magic import is_capture_file
from slurmpack.sources.reading import events
from slurmpack.sources.record import Event
from slurmpack.sources.unwrap.files import single_file

if TYPE_CHECKING:
    from slurmpack.names import Names

_OVERVIEW_ROWS = 10
_USUAL_INTERVAL = 60
_WORTH_LOADING_TABLES = 8 << 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_inputs(parser)
    parser.add_argument(
        "--by",
        type=argument_type(parse_dimensions),
        action="extend",
        default=[],
        metavar="LIST",
        help=f"one table, with a row for each combination of these: {', '.join(DIMENSIONS)}",
    )
    parser.add_argument(
        "--interval",
        type=argument_type(parse_interval),
        metavar="LENGTH",
        help="for --by interval, such as 10s, 5m, 1h or 1d (default: 1m)",
    )
    parser.add_argument(
        "--sort",
        choices=report.ORDERS,
        help="largest first; time is all reply times added up (default: count)",
    )
    parser.add_argument("--top", type=count_argument, metavar="N", help="only the N largest groups")
    parser.add_argument("--format", choices=("text", "json"), default="text", help="default: text")
    parser.add_argument("--plot", metavar="FILE", help="draw the first table: .png, .svg or .pdf")
    add_force(parser)
    add_filters(parser)


def run(args: argparse.Namespace) -> int:
    reading = Run(args)
    for note in staleness_notes(reading.paths):
        reading.report(note)
    statistics, tables = counted(args, reading)
    if reading.status == UNUSABLE and not tables[0].rows:
        return UNUSABLE
    if args.format == "json":
        from slurmpack.output.jsonl import dumps

        sys.stdout.buffer.write(dumps(report.document(statistics, tables)))
    else:
        from slurmpack.reports.statistics.text import report_lines

        lines = report_lines(statistics, tables, args.top, is_filtered=reading.filters.leaves_out)
        sys.stdout.writelines(f"{line}\n" for line in lines)
    draw(args, statistics, tables[0])
    return reading.status


@rare_garbage_collection()
def counted(args: argparse.Namespace, reading: Run) -> tuple[Statistics, list[Table]]:
    if args.interval and "interval" not in args.by:
        raise SlurmpackError("--interval needs --by interval")
    if args.plot:
        check_plot_path(args.plot, inputs=args.paths, force=args.force)
    groupings = [tuple(dict.fromkeys(args.by))] if args.by else report.OVERVIEW
    statistics = Statistics(groupings, args.interval or _USUAL_INTERVAL)
    for record in reading.records(statistics.watching(_events(reading, statistics))):
        statistics.add(record)
    first, *others = groupings
    tables = [report.table(statistics, first, args.sort, args.top)]
    top = args.top or (_OVERVIEW_ROWS if args.format == "text" else None)
    for by in others:
        if report.is_telling(statistics, by):
            tables.append(report.table(statistics, by, args.sort, top))
    if args.names:
        _name_people(tables, flagged_names(args))
    return statistics, tables


def _name_people(tables: list[Table], names: Names) -> None:
    for table in tables:
        for dimension in PERSON_COLUMNS.keys() & table.by:
            uid, association = PERSON_COLUMNS[dimension]
            for row in table.rows:
                row[f"{dimension}_name"] = names.user(None, row[association], row[uid])


def _events(reading: Run, statistics: Statistics) -> Iterator[Event]:
    is_lone = len(reading.paths) == 1 and _is_capture(reading.paths[0])
    reading.options = reading.options._replace(
        wants_outlines=not reading.filters.jobs, drops_copies=not is_lone
    )
    files = (path for path in reading.paths if os.path.isfile(path) and not _is_capture(path))
    size = sum(map(os.path.getsize, files))
    if size > _WORTH_LOADING_TABLES and not reading.filters.needs_order:
        with suppress(ImportError):
            from slurmpack.reports.statistics.columnar import uncounted_events

            return uncounted_events(reading.paths, reading.options, reading.filters, statistics)
    return events(reading.paths, reading.options)


def _is_capture(path: str) -> bool:
    if path == "-" or not os.path.isfile(path):  # A pipe can't be read twice.
        return False
    with suppress(SlurmpackError), single_file(path) as source:
        return is_capture_file(source)
    return False


def draw(args: argparse.Namespace, statistics: Statistics, table: Table) -> None:
    if args.plot:
        from slurmpack.reports.statistics import plot

        plot.draw(statistics, table, args.sort, args.top, args.plot)
