"""Print jobs and steps as sacct does, from archives, queues and packet captures.

The flags are sacct's. Without a time range, all of the input is shown, for all users.

examples:
  slurmpack sacct /var/spool/slurmctld/dbd.messages
  slurmpack sacct archive/ -X -s FAILED,TIMEOUT -o JobID,JobName%30,Elapsed,State
  slurmpack sacct archive/ -P -S 2026-03-01 -E 2026-04-01 --units G -o JobID,MaxRSS
  slurmpack sacct archive/ -j 1234 -B
"""

from __future__ import annotations

import argparse
import os
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from slurmpack.cli.common import Run, add_inputs, add_type_filters
from slurmpack.cli.main import UNUSABLE
from slurmpack.cli.names import add_names, supplied_names
from slurmpack.cli.sacct_flags import add_flags
from slurmpack.errors import SlurmpackError
from slurmpack.garbage import rare_garbage_collection
from slurmpack.jobs import JobDatabase, Selection
from slurmpack.messages.tres_texts import PREFIXES
from slurmpack.reports.sacct import columns
from slurmpack.reports.sacct.fields import Field
from slurmpack.reports.sacct.formats import Style
from slurmpack.reports.sacct.report import ENVIRONMENT, SCRIPT, Report, sql_read
from slurmpack.sources.record import Note
from slurmpack.terminal import printable

_LONGEST_TASK_LIST = 4096


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_inputs(parser)
    add_names(parser)
    add_flags(parser)
    add_type_filters(parser.add_argument_group("records to build the jobs from"))


@rare_garbage_collection()
def run(args: argparse.Namespace) -> int:
    reading, fields = Run(args), _fields(args)
    report = _report(args, reading)
    if not report.has_jobs and reading.status == UNUSABLE:
        return UNUSABLE
    if args.json:
        from slurmpack.reports.sacct.document import document

        sys.stdout.buffer.writelines(document(report, args.words))
    elif args.batch_script or args.env_vars:
        kind = SCRIPT if args.batch_script else ENVIRONMENT
        _write_exactly(report.stored_texts(kind, with_headings=not args.noheader))
    else:
        delimiter = None if args.ending is None else args.delimiter
        layout = columns.Layout(fields, delimiter, ends_with_delimiter=bool(args.ending))
        if not args.noheader:
            print(*layout.header(), sep="\n")
        sys.stdout.writelines(report.text(layout))
    _tell(report, reading)
    return reading.status


def is_table(args: argparse.Namespace) -> bool:
    return not (args.json or args.batch_script or args.env_vars)


def _write_exactly(texts: Iterable[str]) -> None:
    """A file or a pipe gets the bytes. A terminal gets escapes for what could act on it."""
    for text in texts:
        if sys.stdout.isatty():
            sys.stdout.write(re.sub(r"[^\n\t]+", lambda run: printable(run[0]), text))
        else:
            sys.stdout.buffer.write(text.encode(errors="surrogateescape"))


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
    if args.batch_script and args.env_vars:
        raise SlurmpackError("give either -B or --env-vars")
    wants_texts = args.batch_script or args.env_vars
    if wants_texts and not args.jobs:
        raise SlurmpackError(f"{'-B' if args.batch_script else '--env-vars'} needs -j")
    selection = _selection(args, steps=not (args.allocations or wants_texts))
    names = supplied_names(args, reading)
    style = _style(args, reading)
    reads = None if args.json or wants_texts else sql_read(_fields(args), selection, style)
    database = JobDatabase(
        names, reads=reads, keeps_steps=selection.steps, keeps_scripts=wants_texts
    )
    database.read(reading.paths, reading.options, reading.filters, reading.report)
    return Report(database, selection, style)


def _selection(args: argparse.Namespace, *, steps: bool) -> Selection:
    shortest = args.timelimit_min
    return Selection(
        jobs=args.jobs,
        users=() if "-1" in args.user else args.user,
        groups=args.group,
        accounts=args.accounts,
        associations=args.associations,
        partitions=args.partition,
        clusters=() if {"all", "-1"} & set(map(str.lower, args.clusters)) else args.clusters,
        job_names=args.name,
        qos=args.qos,
        states=args.state,
        wckeys=args.wckeys,
        constraints=args.constraints,
        reasons=args.reason,
        nodes=frozenset(args.nodelist),
        flags=args.flags,
        node_counts=args.nnodes,
        cpu_counts=args.ncpus,
        timelimits=(shortest, args.timelimit_max or shortest) if shortest else None,
        whole_hetjob=args.whole_hetjob,
        truncates=args.truncate,
        start=args.starttime,
        end=args.endtime if args.until is None else int(args.until) + 1,
        duplicates=args.duplicates,
        steps=steps,
    )


def _style(args: argparse.Namespace, reading: Run) -> Style:
    time_format = os.environ.get("SLURM_TIME_FORMAT") or "standard"
    if "%" not in time_format and time_format != "standard":
        reading.report(Note("SLURM_TIME_FORMAT is not used: it has no % codes"))
    if args.timelimit_max and not args.timelimit_min:
        reading.report(Note("as in sacct, -K is not used without -k"))
    style = Style(
        units=args.units and PREFIXES.index(args.units),
        convert=not args.noconvert,
        time_format=time_format if "%" in time_format else None,
        expands_arrays=args.array,
        expands_patterns=args.expand_patterns,
        prefers_uids=args.use_local_uid,
    )
    length = os.environ.get("SLURM_BITSTR_LEN", "").strip()
    if re.fullmatch("[0-9]{1,9}", length):
        return style._replace(longest_task_list=min(int(length), _LONGEST_TASK_LIST))
    return style


def _tell(report: Report, reading: Run) -> None:
    for text in report.notes():
        reading.report(Note(text))
