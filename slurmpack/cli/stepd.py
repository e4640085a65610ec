"""Talk to a slurmstepd through its socket in SlurmdSpoolDir, or be one.

`complete` changes a live job's accounting. `stat` only reads.

examples:
  slurmpack stepd stat /var/spool/slurmd/node1_12.0
  slurmpack stepd serve /tmp/node1_12.0 --release 22.05
"""

from __future__ import annotations

import argparse
import os
import queue
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path

from slurmpack.cli.common import add_show_secrets, argument_type, release_argument
from slurmpack.cli.main import CLEAN, DAMAGED, complain
from slurmpack.errors import SlurmpackError
from slurmpack.messages.jobacctinfo import JobacctInfo
from slurmpack.messages.tres import BUILT_IN_NAMES
from slurmpack.output.jsonl import json_line
from slurmpack.output.text import every_field, one_line
from slurmpack.protocol.stepd.exchange import Event
from slurmpack.protocol.stepd.sockets import step_socket
from slurmpack.sources.record import Record
from slurmpack.sources.stepd_stream.connection import Message, Place, record_of
from slurmpack.stepd.client import StepdClient
from slurmpack.stepd.conversation import DEFAULT_TIMEOUT
from slurmpack.stepd.errors import StepdRefusedError
from slurmpack.stepd.fake import FakeStepd
from slurmpack.stepd.sockets import find_step_sockets
from slurmpack.stepd.usage import TresIds, new_usage, with_usage
from slurmpack.wire.releases import RELEASES, Release

_STAT = """Print a running step's usage on this node. For a folder, that of every step in it.

example:
  slurmpack stepd stat /var/spool/slurmd/node1_12.0 --format jsonl
"""
_COMPLETE = """Tell a slurmstepd that some of its child nodes have finished the step.

WARNING: this changes a live job's accounting, and can't be undone. The usage and the exit
status end up in sacct, and from 20.11 those nodes' own reports are dropped. A rank that is not
among the slurmstepd's children can crash it. The completion is sent once, and never again.

example:
  slurmpack stepd complete /var/spool/slurmd/node1_12.0 --range-first 3 --user-cpu 12.5
"""
_SERVE = """Be a slurmstepd until interrupted, and print each request. Only this user can connect.

example:
  slurmpack stepd serve /tmp/node1_12.0 --release 22.05 --children 7 --user-cpu 12.5 --pids 41,42
"""


@argument_type
def _seconds(text: str) -> float:
    if not 0 <= (value := float(text)) < 1e9:
        raise ValueError(f"{text} is not a number of seconds")
    return value


@argument_type
def _count(text: str) -> int:
    if not (text.isascii() and text.isdigit()):
        raise ValueError(f"{text} is not a whole number")
    return int(text)


def _counts(text: str) -> list[int]:
    return [_count(part) for part in text.split(",")]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)

    def action(
        name: str, text: str, job: str, act: Callable[[argparse.Namespace], int]
    ) -> argparse.ArgumentParser:
        formatter = parser.formatter_class
        added = actions.add_parser(
            name, help=job, description=text, formatter_class=formatter, allow_abbrev=False
        )
        added.add_argument("socket", metavar="SOCKET")
        added.set_defaults(act=act)
        return added

    stat = action("stat", _STAT, "print a running step's usage", _stat)
    _add_connection(stat)
    _add_format(stat)
    complete = action("complete", _COMPLETE, "send a completion: changes accounting", _complete)
    _add_completion(complete)
    _add_connection(complete)
    serve = action("serve", _SERVE, "be a slurmstepd, and print what arrives", _serve)
    serve.add_argument(
        "--release", type=release_argument, default=RELEASES[-1], help="default: %(default)s"
    )
    serve.add_argument("--rank", type=_count, default=0, help="its own node rank; default: 0")
    serve.add_argument("--children", type=_count, help="how many ranks after that may report")
    serve.add_argument("--uid", type=_count, help="the step's owner; default: this user")
    serve.add_argument(
        "--pids", type=_counts, metavar="PID,...", help="its tasks; default: this process"
    )
    _add_usage(serve)
    _add_format(serve)
    add_show_secrets(serve)


def _add_connection(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("connection")
    group.add_argument("--release", type=release_argument, help="saves trying both handshakes")
    group.add_argument(
        "--timeout", type=_seconds, default=DEFAULT_TIMEOUT, help="in seconds; default: %(default)g"
    )
    group.add_argument(
        "--credential-file",
        type=Path,
        metavar="FILE",
        help="a MUNGE token, for up to 18.08; default: ask the munge command",
    )


def _add_format(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=("text", "jsonl"), default="text", help="default: text")
    parser.add_argument("-v", "--verbose", action="store_true", help="show every field")


def _add_usage(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--user-cpu",
        type=_seconds,
        default=0,
        metavar="SECONDS",
        help="the tasks' user time, in all",
    )
    add("--system-cpu", type=_seconds, default=0, metavar="SECONDS", help="their system time")
    add("--max-rss", type=_count, metavar="BYTES", help="the largest task's memory")


def _add_completion(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--range-first", type=_count, required=True, metavar="RANK", help="the first node done")
    add("--range-last", type=_count, metavar="RANK", help="the last; default: the same")
    add("--step-rc", type=_count, default=0, metavar="STATUS", help="as from wait(): 256 is exit 1")
    _add_usage(parser)
    add("--step-id", type=_count, metavar="NUMBER", help="from 24.05; default: the socket's")
    add("--send-to-stepmgr", action="store_true", help="from 24.05; needs --step-id")


def run(args: argparse.Namespace) -> int:
    try:
        status: int = args.act(args)
    except StepdRefusedError as error:
        complain(error)
        return DAMAGED
    return status


def _client(path: str, args: argparse.Namespace) -> StepdClient:
    credential = args.credential_file.read_bytes() if args.credential_file else None
    return StepdClient(path, args.release, timeout=args.timeout, credential=credential)


def _record(event: Event, path: str, release: Release) -> Record:
    named = step_socket(path, release)
    message = Message(event, Place(event.offset, round(time.time(), 6)))
    return record_of(message, release, path, named.step_id if named else None)


def _print(record: Record, args: argparse.Namespace) -> None:
    show_secrets = getattr(args, "show_secrets", False)
    if args.format == "jsonl":
        sys.stdout.buffer.write(json_line(record, show_secrets))
    else:
        print(*every_field(record, show_secrets) if args.verbose else [one_line(record)], sep="\n")
    sys.stdout.flush()


def _stat(args: argparse.Namespace) -> int:
    if not os.path.isdir(args.socket):
        _stat_one(args.socket, args)
        return CLEAN
    status, found = CLEAN, find_step_sockets(args.socket)
    if not found:
        complain(f"note: {args.socket}: holds no step's socket")
    for each in found:
        try:
            _stat_one(str(each.path), args)
        except SlurmpackError as error:
            complain(error)
            status = DAMAGED
    return status


def _stat_one(path: str, args: argparse.Namespace) -> None:
    with _client(path, args) as stepd:
        event = Event("stepd", "RESPONSE_STEP_STAT", stepd.stat(), b"", 0)
        _print(_record(event, path, stepd.release), args)


def _complete(args: argparse.Namespace) -> int:
    first = args.range_first
    last = first if args.range_last is None else args.range_last
    if last < first:
        raise SlurmpackError("--range-last is below --range-first")
    if args.send_to_stepmgr and args.step_id is None:
        raise SlurmpackError("--send-to-stepmgr needs --step-id")
    if os.path.isdir(args.socket):
        raise SlurmpackError(f"{args.socket} is a folder: name the one socket to send to")
    with _client(args.socket, args) as stepd:
        if not args.send_to_stepmgr and first <= (own := stepd.node_id()):
            raise SlurmpackError(f"this slurmstepd has rank {own}: its children's are higher")
        usage = _usage(stepd, args)
        stepd.complete(
            first,
            last,
            args.step_rc,
            usage,
            step_id=args.step_id,
            send_to_stepmgr=args.send_to_stepmgr,
        )
    print(f"accepted: ranks {first}-{last}")
    return CLEAN


def _usage(stepd: StepdClient, args: argparse.Namespace) -> JobacctInfo | None:
    if not (args.user_cpu or args.system_cpu or args.max_rss is not None):
        return None
    if (own := stepd.stat().jobacct) is None:
        raise SlurmpackError("this slurmstepd gathers no usage, so it would drop what is sent")
    return _given_usage(args, stepd.release, own.tres_ids, args.range_first)


def _given_usage(
    args: argparse.Namespace, release: Release, tres_ids: TresIds | None, node: int
) -> JobacctInfo:
    usage = new_usage(
        release,
        user_cpu_seconds=args.user_cpu,
        system_cpu_seconds=args.system_cpu,
        tres_ids=tres_ids,
    )
    if args.max_rss is None:
        return usage
    return with_usage(usage, "mem", total=args.max_rss, max=args.max_rss, node=node)


def _serve(args: argparse.Namespace) -> int:
    arrivals: queue.SimpleQueue[Event | SlurmpackError | None] = queue.SimpleQueue()
    fake = FakeStepd(
        args.socket,
        args.release,
        usage=_given_usage(args, args.release, BUILT_IN_NAMES, args.rank),
        uid=args.uid,
        pids=args.pids,
        rank=args.rank,
        children=args.children,
        on_event=arrivals.put,
    )
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: arrivals.put(None))
    with fake:
        complain(f"listening on {args.socket} as a {args.release} slurmstepd")
        while (arrival := arrivals.get()) is not None:
            if isinstance(arrival, SlurmpackError):
                complain(arrival)
            else:
                _print(_record(arrival, args.socket, args.release), args)
            # Requests and errors are printed, so drop them: the server may run for weeks.
            fake.requests.clear()
            fake.errors.clear()
    return CLEAN
