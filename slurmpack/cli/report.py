"""Report who used how much: allocated time for each TRES, energy, efficiency and waiting.

Jobs are cut at the edges of periods, in the zone of TZ. With no --by there is one row of totals.

examples:
  slurmpack report archive/ --by month,account --names names.txt
  slurmpack report archive/ --by user -S 2026-01-01 -E 2026-07-01 --format csv
  slurmpack report tables/ --by week,partition --plot usage.png
"""

from __future__ import annotations

import argparse
import sys

from slurmpack.cli.common import Run, add_force, add_inputs, add_list, time_argument
from slurmpack.cli.main import UNUSABLE
from slurmpack.cli.names import add_names, supplied_names
from slurmpack.errors import SlurmpackError
from slurmpack.garbage import rare_garbage_collection
from slurmpack.jobs import JobDatabase
from slurmpack.output.csv_cells import write_csv
from slurmpack.output.jsonl import dumps
from slurmpack.output.plots import check_plot_path
from slurmpack.reports.usage import forms, periods
from slurmpack.reports.usage.totals import KEYS, Row, Usage, parse_keys


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_inputs(parser)
    add_list(parser, "--by", parse_keys, f"a row for each combination of these: {', '.join(KEYS)}")
    add_names(parser)
    for flags, meaning in {
        "-S --starttime --since": "count usage from this time, such as 2026-03-01 or now-4weeks",
        "-E --endtime": "up to, and not including, this time",
    }.items():
        parser.add_argument(*flags.split(), type=time_argument, metavar="TIME", help=meaning)
    parser.add_argument(
        "--format", choices=("text", "csv", "json"), default="text", help="default: text"
    )
    parser.add_argument("--plot", metavar="FILE", help="draw the hours: .png, .svg or .pdf")
    add_force(parser)


def run(args: argparse.Namespace) -> int:
    reading = Run(args)
    usage, rows = added_up(args, reading)
    if reading.status == UNUSABLE and not rows:
        return UNUSABLE
    if args.format == "json":
        sys.stdout.buffer.write(dumps({"format_version": forms.FORMAT_VERSION, "rows": rows}))
    elif args.format == "csv":
        columns, flat = forms.flat_table(usage.by, rows)
        write_csv((columns, *flat), sys.stdout)
    else:
        sys.stdout.writelines(f"{line}\n" for line in forms.text_lines(usage.by, rows))
    finish(args, reading, usage, rows)
    return reading.status


@rare_garbage_collection()
def added_up(args: argparse.Namespace, reading: Run) -> tuple[Usage, list[Row]]:
    by = list(dict.fromkeys(args.by))
    if len(set(by) & set(periods.UNITS)) > 1:
        raise SlurmpackError(f"--by takes only one of {', '.join(periods.UNITS)}")
    start, end = (None if time is None else int(time) for time in (args.starttime, args.endtime))
    if start is not None and end is not None and start >= end:
        raise SlurmpackError("the start time must be earlier than the end time")
    if args.plot:
        check_plot_path(args.plot, inputs=[*args.paths, *args.names], force=args.force)
    usage = Usage(by, start, end)
    database = JobDatabase(supplied_names(args, reading), reads=usage.reads)
    database.read(reading.paths, reading.options, reading.filters, reading.report)
    return usage, usage.rows(database)


def finish(args: argparse.Namespace, reading: Run, usage: Usage, rows: list[Row]) -> None:
    """The notes and the plot, which come after the rows."""
    for note in usage.notes():
        reading.report(note)
    if args.plot:
        from slurmpack.reports.usage import plot

        plot.draw(usage, rows, args.plot)
