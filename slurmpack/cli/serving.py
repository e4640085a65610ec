"""What `dbd serve` and `ctld serve` share: their arguments, and running until they are stopped."""

from __future__ import annotations

import argparse
import shlex
import signal
import subprocess
import threading
from typing import TYPE_CHECKING, Any

from slurmpack.cli.common import Run, add_release, add_verbose, argument_type
from slurmpack.cli.main import UNUSABLE, complain
from slurmpack.cli.names import add_names
from slurmpack.dbd.fake import FakeDbd
from slurmpack.errors import SlurmpackError
from slurmpack.sources.reading import Problems
from slurmpack.sources.record import Note, Problem

if TYPE_CHECKING:
    from slurmpack.ctld.fake import FakeSlurm

_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_WORD_FLAG = "--command-word"


@argument_type
def _port(text: str) -> int:
    if not (text.isascii() and text.isdecimal() and int(text) < 1 << 16):
        raise ValueError(f"{text} is not a port")
    return int(text)


def add_serve(parser: argparse.ArgumentParser, job: str, text: str) -> argparse.ArgumentParser:
    parser.set_defaults(respell=_command_as_flags)
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    serve = actions.add_parser(
        "serve",
        help=job,
        usage="%(prog)s [PATH...] [options] [-- COMMAND...]",
        description=text,
        formatter_class=parser.formatter_class,
        allow_abbrev=False,
    )
    add = serve.add_argument
    add("paths", nargs="*", metavar="PATH", help="a file, folder or tarball")
    add_release(serve)
    add_names(serve)
    add_verbose(serve)
    add("--port", type=_port, default=0, metavar="N", help="default: any that is free")
    add("--auth", choices=("munge", "none"), help="the clients'; default: munge where it runs")
    add("--cluster", metavar="NAME", help="the clients' ClusterName; default: the input's")
    add("--show-secrets", action="store_true", help="serve job scripts and environments")
    add(_WORD_FLAG, dest="command_words", action="append", default=[], help=argparse.SUPPRESS)
    return serve


def _command_as_flags(words: list[str]) -> list[str]:
    """argparse can't tell the words after `--` from the paths before it."""
    end = words.index("--") if "--" in words else len(words)
    # The mark keeps a word that is itself `--` from being dropped.
    return [*words[:end], *(f"{_WORD_FLAG}=+{word}" for word in words[end + 1 :])]


class PrintedProblems(Problems):
    def __init__(self, reading: Run) -> None:
        super().__init__(None)
        self._reading = reading

    def report(self, problem: Problem) -> None:
        self._reading.report(problem)


class PrintingDbd(FakeDbd):
    """A FakeDbd that prints its problems and stores no requests, since it may run for weeks."""

    def __init__(self, reading: Run, **options: Any) -> None:
        self._reading = reading
        self._shown: set[str] = set()
        super().__init__(reading.paths, **options)
        if others := ", ".join(self._other_clusters):
            text = f"clients ask about cluster {self.cluster}; for {others}, use --cluster or -M"
            reading.report(Note(text))

    def _problems(self, _on_damage: object) -> Problems:
        return PrintedProblems(self._reading)

    def _report(self, event: Any, body: Any = None) -> None:
        if isinstance(event, SlurmpackError) and str(event) not in self._shown:
            self._shown.add(str(event))
            complain(event)


def serve(server: FakeDbd | FakeSlurm, args: argparse.Namespace, reading: Run, clients: str) -> int:
    """Runs the command against the server, or else serves until interrupted."""
    if reading.status == UNUSABLE:
        return UNUSABLE
    with server:
        if command := [word[1:] for word in args.command_words]:
            return _run_with(server.environment, command) or reading.status
        stopped = threading.Event()
        for number in _STOPS:
            signal.signal(number, lambda *_: stopped.set())
        complain(f"serving cluster {server.cluster} on 127.0.0.1:{server.port}; to ask it, run")
        print(f"export SLURM_CONF={shlex.quote(server.slurm_conf)}", flush=True)
        complain(f"and then {clients}; Ctrl-C stops the server")
        stopped.wait()
    return reading.status


def _run_with(environment: dict[str, str], command: list[str]) -> int:
    with subprocess.Popen(command, env=environment) as child:
        # A terminal sends Ctrl-C to the command itself, which may well be a shell that goes on.
        handlers = {signal.SIGINT: signal.signal(signal.SIGINT, lambda *_: None)}
        for number in set(_STOPS) - set(handlers):
            handlers[number] = signal.signal(number, lambda got, _: child.send_signal(got))
        status = child.wait()
        for number, handler in handlers.items():
            signal.signal(number, handler)
    return status if status >= 0 else 128 - status
