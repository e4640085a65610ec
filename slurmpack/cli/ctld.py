"""Be slurmctld, so that the real squeue, sinfo and scontrol can show a state folder.

example:
  slurmpack ctld serve /var/spool/slurmctld -- squeue
"""

from __future__ import annotations

import argparse
from typing import Any

from slurmpack.cli.common import Run
from slurmpack.cli.main import UNUSABLE
from slurmpack.cli.serving import PrintedProblems, PrintingDbd, add_serve, serve
from slurmpack.ctld.outage import OutageView
from slurmpack.output.units import local_time
from slurmpack.sources.reading import Problems
from slurmpack.sources.record import Note

_SERVE = """Answer as slurmctld from a state folder, and as slurmdbd from all of the input.

It changes nothing: it refuses submissions and updates, and never answers a slurmd. It listens on
127.0.0.1, and serves only this user and root. With a COMMAND, it runs that against the server, and
exits with its status. Otherwise it serves until interrupted.

examples:
  slurmpack ctld serve /var/spool/slurmctld -- sinfo -R
  slurmpack ctld serve state/ archives/ -- seff 1234
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_serve(parser, "answer as slurmctld and slurmdbd, and change nothing", _SERVE)


class _Server(OutageView):
    def __init__(self, reading: Run, args: argparse.Namespace) -> None:
        self._reading, self._args = reading, args
        super().__init__(release=args.release, cluster=args.cluster, auth=args.auth, port=args.port)

    def _new_dbd(self, _inputs: object, /, **options: Any) -> PrintingDbd:
        own = {"names": self._args.names, "show_secrets": self._args.show_secrets}
        return PrintingDbd(self._reading, **options, **own)

    def _problems(self) -> Problems:
        return PrintedProblems(self._reading)

    def _report(self, event: Any, body: Any = None) -> None:
        self._dbd._report(event)


def run(args: argparse.Namespace) -> int:
    reading = Run(args)
    server = _Server(reading, args)
    if server.saved_time:
        reading.report(
            Note(f"this is the state as it was saved at {local_time(server.saved_time)}")
        )
    status = serve(server, args, reading, "squeue, sinfo, scontrol or sacct")
    is_incomplete = args.command_words and server._dbd.has_withheld_utilization
    return status or (UNUSABLE if is_incomplete else 0)
