"""The IPython extension: `%load_ext slurmpack`."""

from __future__ import annotations

import argparse
import glob
import io
import os
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stdout
from datetime import datetime, timezone
from typing import Any

from slurmpack.cli.common import Run
from slurmpack.cli.main import CLEAN, UNUSABLE, parse_arguments
from slurmpack.errors import SlurmpackError
from slurmpack.loading import require
from slurmpack.messages.catalog import declaration_modules
from slurmpack.output import display
from slurmpack.output.plots import is_date
from slurmpack.output.summaries import summarise
from slurmpack.output.text import one_line
from slurmpack.sources.record import Record
from slurmpack.terminal import printable
from slurmpack.wire.declare import is_record

_Rows = tuple[list[str], list[list[Any]]]
"""The columns' names, and the rows."""
_RECORD_COLUMNS = ("source", "offset", "type", "release", "sender", "receiver")
_REPLY_COLUMNS = ("request_type", "reply_seconds", "error")


class Text(str):
    """A command's output, which IPython shows as it is and not in quotes."""

    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        printer.text(self.removesuffix("\n"))


def load_ipython_extension(shell: Any) -> None:
    shell.register_magic_function(_magic, "line", "slurmpack")
    formatters = shell.display_formatter.formatters
    html, plain = formatters["text/html"], formatters["text/plain"]
    html.for_type(Record, display.record_html)
    plain.for_type(Record, lambda record, printer, _: printer.text(one_line(record)))
    for module in declaration_modules():
        for cls in filter(is_record, vars(module).values()):
            html.for_type(cls, display.message_html)
            plain.for_type(cls, _print_message)


def _print_message(message: object, printer: Any, is_cycle: bool) -> None:
    printer.text(display.message_text(message))


def _magic(line: str) -> Any:
    """%slurmpack [--raw] sacct|report|stats|timeline PATH... [FLAGS]

    Returns the command's rows as a pandas DataFrame, or with --raw its text.
    `%slurmpack COMMAND --help` lists the flags.
    """
    from IPython.core.error import UsageError

    try:
        words = shlex.split(line)
    except ValueError as error:
        raise UsageError(str(error)) from None
    arguments = [word for word in words if word != "--raw"]
    if not arguments or arguments[0] not in _ROW_MAKERS:
        raise UsageError(f"%slurmpack [--raw] {'|'.join(_ROW_MAKERS)} PATH... [FLAGS]")
    try:
        args = parse_arguments(arguments)
        args.paths = list(_expanded(args.paths))
        if hasattr(args, "names"):
            args.names = list(_expanded(args.names))
        is_raw = "--raw" in words or not _is_table(args)
        result, status = _text(args) if is_raw else _frame(args)
    except SystemExit as request:  # argparse has printed the help, or its complaint.
        result, status = None, int(request.code or CLEAN)
    except SlurmpackError as error:
        raise UsageError(printable(str(error))) from None
    if status == UNUSABLE:
        raise UsageError(f"slurmpack {arguments[0]} failed, for the reason above")
    return result


def _is_table(args: argparse.Namespace) -> bool:
    if args.command == "sacct":
        from slurmpack.cli.sacct import is_table

        return is_table(args)
    return args.format not in ("json", "jsonl", "csv")


def _expanded(paths: Sequence[str]) -> Iterator[str]:
    """As a shell would."""
    for path in map(os.path.expanduser, paths):
        yield from [path] if os.path.exists(path) else sorted(glob.glob(path)) or [path]


def _text(args: argparse.Namespace) -> tuple[Any, int]:
    output = io.TextIOWrapper(io.BytesIO(), "utf-8", "backslashreplace")
    with redirect_stdout(output):
        status = args.run(args)
    return Text(output.detach().getvalue().decode()), status


def _frame(args: argparse.Namespace) -> tuple[Any, int]:
    require("pandas", extra="notebook", purpose="a DataFrame")
    import pandas

    reading = Run(args)
    names, rows = _ROW_MAKERS[args.command](args, reading)
    columns = [_column(name, [row[place] for row in rows]) for place, name in enumerate(names)]
    frame = pandas.concat(columns, axis="columns")
    frame.attrs["exit_status"] = reading.status
    return frame, reading.status


def _column(name: str, values: list[Any]) -> Any:
    import pandas

    values = [printable(str(value)) if isinstance(value, str) else value for value in values]
    kinds = {type(value) for value in values if value is not None}
    if kinds == {int}:
        # pandas would make floats of whole numbers with gaps, and round the large ones.
        is_large = any(value and abs(value) >> 63 for value in values)
        return pandas.Series(values, name=name, dtype=object if is_large else "Int64")
    return pandas.Series(values, name=name, dtype=None if kinds else object)


def _moment(epoch: float | None) -> datetime | None:
    if epoch is None or not is_date(epoch):
        return None
    return datetime.fromtimestamp(epoch, timezone.utc)


def _sacct(args: argparse.Namespace, reading: Run) -> _Rows:
    from slurmpack.cli.sacct import typed_rows

    return typed_rows(args, reading)


def _report(args: argparse.Namespace, reading: Run) -> _Rows:
    from slurmpack.cli import report
    from slurmpack.reports.usage.forms import flat_table

    usage, rows = report.added_up(args, reading)
    report.finish(args, reading, usage, rows)
    return flat_table(usage.by, rows)


def _stats(args: argparse.Namespace, reading: Run) -> _Rows:
    from slurmpack.cli import stats
    from slurmpack.reports.statistics import report
    from slurmpack.reports.statistics.dimensions import PERSON_COLUMNS
    from slurmpack.reports.statistics.totals import Totals

    args.by = args.by or ["type"]
    statistics, (table,) = stats.counted(args, reading)
    stats.draw(args, statistics, table)
    people = [f"{key}_name" for key in table.by if args.names and key in PERSON_COLUMNS]
    names = [*report.key_columns(table.by), *people, *report.measures(Totals())]
    rows = (row | {"interval": _moment(row.get("interval"))} for row in table.rows)
    return names, [[row[name] for name in names] for row in rows]


def _timeline(args: argparse.Namespace, reading: Run) -> _Rows:
    from slurmpack.cli.timeline import merged
    from slurmpack.reports.timeline.hops import MEASURES

    names = ["time", *_RECORD_COLUMNS, "summary", *_REPLY_COLUMNS, "time_basis"]
    names += ["clock_offset", "clock_accuracy", "sender_name", "receiver_name", "also_in"]
    names += [*MEASURES, "usage_remark"] if args.job else []
    rows = []
    with merged(args, reading) as view:
        for entry, keys in view.keyed_entries():
            cells = keys | keys.get("usage", {})
            cells |= {"time": _moment(entry.time), "summary": summarise(entry.record)}
            rows.append([cells.get(name, getattr(entry.record, name, None)) for name in names])
    return names, rows


_ROW_MAKERS: dict[str, Callable[[argparse.Namespace, Run], _Rows]] = {
    "sacct": _sacct,
    "report": _report,
    "stats": _stats,
    "timeline": _timeline,
}
