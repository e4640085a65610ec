"""Be slurmdbd, so that the real sacct, sreport and sacctmgr can ask about files.

example:
  slurmpack dbd serve archives/ -- sreport cluster utilization start=2026-09-01 end=2026-10-01
"""

from __future__ import annotations

import argparse

from slurmpack.cli.common import Run
from slurmpack.cli.main import UNUSABLE
from slurmpack.cli.serving import PrintingDbd, add_serve, serve
from slurmpack.sources.record import Note

_SERVE = """Answer as slurmdbd from archives, queues, captures, state folders or exported tables.

It listens on 127.0.0.1, serves only this user and root, and changes no input. With a COMMAND, it
runs that against the server, and exits with its status. Otherwise it serves until interrupted.

examples:
  slurmpack dbd serve archives/ state/ -- sacct -a -S 2026-09-01
  slurmpack dbd serve --test-cluster --port 6820 --queue jobs.jsonl
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = add_serve(parser, "answer as slurmdbd", _SERVE).add_argument
    add(
        "--test-cluster", action="store_true", help="be a test cluster's slurmdbd: accept slurmctld"
    )
    add("--queue", metavar="FILE", help="with --test-cluster, a new file for what slurmctld sends")


def run(args: argparse.Namespace) -> int:
    reading = Run(args)
    if args.queue and not args.test_cluster:
        reading.report(Note(f"{args.queue} is not made: only --test-cluster accepts a slurmctld"))
    flags = ("names", "release", "cluster", "port", "auth", "show_secrets", "test_cluster", "queue")
    server = PrintingDbd(reading, **{flag: getattr(args, flag) for flag in flags})
    status = serve(server, args, reading, "sacct, sreport or sacctmgr")
    return status or (UNUSABLE if args.command_words and server.has_withheld_utilization else 0)
