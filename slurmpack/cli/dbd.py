"""Be slurmdbd, so that the real sacct, sreport and sacctmgr can ask about files.

example:
  slurmpack dbd serve archives/ -- sreport cluster utilization start=2026-09-01 end=2026-10-01
"""

from __future__ import annotations

import argparse
import shlex
import signal
import subprocess
import threading
from collections.abc import Callable
from typing import Any

from slurmpack.cli.common import Run, add_release, argument_type
from slurmpack.cli.main import UNUSABLE, complain
from slurmpack.cli.names import add_names
from slurmpack.dbd.fake import FakeDbd
from slurmpack.errors import DecodeError, SlurmpackError
from slurmpack.sources.reading import Problems
from slurmpack.sources.record import Note, Problem

_SERVE = """Answer as slurmdbd from archives, queues, captures, state folders or exported tables.

It listens on 127.0.0.1, serves only this user and root, and changes no input. With a COMMAND, it
runs that against the server, and exits with its status. Otherwise it serves until interrupted.

examples:
  slurmpack dbd serve archives/ state/ -- sacct -a -S 2026-09-01
  slurmpack dbd serve --test-cluster --port 6820 --queue jobs.jsonl
"""
_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_WORD_FLAG = "--command-word"


@argument_type
def _port(text: str) -> int:
    if not (text.isascii() and text.isdecimal() and int(text) < 1 << 16):
        raise ValueError(f"{text} is not a port")
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(respell=_command_as_flags)
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    serve = actions.add_parser(
        "serve",
        help="answer as slurmdbd",
        usage="%(prog)s [PATH...] [options] [-- COMMAND...]",
        description=_SERVE,
        formatter_class=parser.formatter_class,
        allow_abbrev=False,
    )
    add = serve.add_argument
    add("paths", nargs="*", metavar="PATH", help="a file, folder or tarball")
    add_release(serve)
    add_names(serve)
    add("--port", type=_port, default=0, metavar="N", help="default: any that is free")
    add("--auth", choices=("munge", "none"), help="the clients'; default: munge where it runs")
    add("--cluster", metavar="NAME", help="the clients' ClusterName; default: the input's")
    add(
        "--test-cluster", action="store_true", help="be a test cluster's slurmdbd: accept slurmctld"
    )
    add("--queue", metavar="FILE", help="with --test-cluster, a new file for what slurmctld sends")
    add("--show-secrets", action="store_true", help="serve job scripts and environments")
    add(_WORD_FLAG, dest="command_words", action="append", default=[], help=argparse.SUPPRESS)


def _command_as_flags(words: list[str]) -> list[str]:
    """argparse can't tell the words after `--` from the paths before it."""
    end = words.index("--") if "--" in words else len(words)
    # The mark keeps a word that is itself `--` from being dropped.
    return [*words[:end], *(f"{_WORD_FLAG}=+{word}" for word in words[end + 1 :])]


class _Printed(Problems):
    def __init__(self, reading: Run) -> None:
        super().__init__(None)
        self._reading = reading

    def report(self, problem: Problem) -> None:
        self._reading.report(problem)


class _Server(FakeDbd):
    """It prints its problems, and keeps no list of requests, since it may run for weeks."""

    def __init__(self, reading: Run, **options: Any) -> None:
        self._reading = reading
        self._shown: set[str] = set()
        super().__init__(reading.paths, **options)
        clusters = self._database.directory.cluster_names()
        if others := ", ".join(name for name in clusters if name != self.cluster):
            text = f"clients ask about cluster {self.cluster}; for {others}, use --cluster or -M"
            reading.report(Note(text))

    def _problems(self, _on_damage: Callable[[DecodeError], object] | None) -> Problems:
        return _Printed(self._reading)

    def _report(self, event: Any, body: Any = None) -> None:
        if isinstance(event, SlurmpackError) and str(event) not in self._shown:
            self._shown.add(str(event))
            complain(event)


def run(args: argparse.Namespace) -> int:
    reading = Run(args)
    if args.queue and not args.test_cluster:
        reading.report(Note(f"{args.queue} is not made: only --test-cluster accepts a slurmctld"))
    flags = ("names", "release", "cluster", "port", "auth", "show_secrets", "test_cluster", "queue")
    server = _Server(reading, **{flag: getattr(args, flag) for flag in flags})
    if reading.status == UNUSABLE:
        return UNUSABLE
    with server:
        if args.command_words:
            status = _run_against(server, [word[1:] for word in args.command_words])
            return status or (UNUSABLE if server.has_withheld_utilization else reading.status)
        stopped = threading.Event()
        for number in _STOPS:
            signal.signal(number, lambda *_: stopped.set())
        complain(f"serving cluster {server.cluster} on 127.0.0.1:{server.port}; to ask it, run")
        print(f"export SLURM_CONF={shlex.quote(server.slurm_conf)}", flush=True)
        complain("and then sacct, sreport or sacctmgr; Ctrl-C stops the server")
        stopped.wait()
    return reading.status


def _run_against(server: FakeDbd, command: list[str]) -> int:
    with subprocess.Popen(command, env=server.environment) as child:
        # A terminal sends Ctrl-C to the command itself, which may well be a shell that goes on.
        handlers = {signal.SIGINT: signal.signal(signal.SIGINT, lambda *_: None)}
        for number in set(_STOPS) - set(handlers):
            handlers[number] = signal.signal(number, lambda got, _: child.send_signal(got))
        status = child.wait()
        for number, handler in handlers.items():
            signal.signal(number, handler)
    return status if status >= 0 else 128 - status
