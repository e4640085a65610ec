"""Write a table for each record type, and tidy `jobs` and `steps` tables, into a folder.

After a failure or an interruption, the same command resumes. --force starts afresh.

examples:
  slurmpack export /var/spool/slurm/archive -o tables
  slurmpack export dbd.messages -o tables --format csv
  slurmpack export /shared/archive -o /shared/tables --scheduler tcp://login1:8786
"""

from __future__ import annotations

import argparse
import os
from functools import partial

from slurmpack.cli.common import (
    Run,
    add_filters,
    add_force,
    add_inputs,
    add_show_secrets,
    count_argument,
)
from slurmpack.cli.names import add_names, supplied_names
from slurmpack.errors import OutputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_inputs(parser)
    parser.add_argument("-o", "--output", required=True, metavar="DIR", help="made if missing")
    parser.add_argument(
        "--format", choices=("parquet", "csv", "jsonl"), default="parquet", help="default: parquet"
    )
    workers = parser.add_mutually_exclusive_group()
    workers.add_argument(
        "--jobs",
        type=count_argument,
        metavar="N",
        help="how many processes work at once (default: one a file, up to one a core)",
    )
    workers.add_argument(
        "--scheduler", metavar="ADDRESS", help="work on a Dask cluster: its address or its file"
    )
    add_names(parser)
    add_force(parser)
    add_show_secrets(parser)
    add_filters(parser)


def run(args: argparse.Namespace) -> int:
    if args.output in ("-", ""):
        raise OutputError("export writes several files: name a folder with -o")
    # Arrow then reuses the memory that the decoder has freed.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    from slurmpack.export import workers
    from slurmpack.export.run import Export
    from slurmpack.export.tasks import Settings
    from slurmpack.protocol import state

    reading = Run(args)
    options = reading.options._replace(state_files=frozenset(state.TYPES))
    settings = Settings(args.format, options, reading.filters, args.show_secrets)
    everything_read = [*args.names, *reading.paths]
    names = supplied_names(args, reading)
    export = Export(reading.paths, args.output, settings, reading.report, names, everything_read)
    if args.scheduler:
        with workers.dask_cluster(args.scheduler) as runner:
            export.run(runner, force=args.force)
    elif (count := args.jobs or min(_cores(), len(export.shares))) > 1:
        export.run(partial(workers.in_processes, count), force=args.force)
    else:
        export.run(workers.in_this_process, force=args.force)
    # Reading nothing still prints the note on what the time filter left out.
    list(reading.records(()))
    return reading.status


def _cores() -> int:
    """The cores that this process may use. In a Slurm job they are not all of the node's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
