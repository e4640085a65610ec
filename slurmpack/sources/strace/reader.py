"""From traces to records."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import chain

from slurmpack.errors import DecodeError, TruncatedError, UnreadableInputError
from slurmpack.protocol.stepd import codes
from slurmpack.protocol.stepd.init_pipe import INIT
from slurmpack.sources.record import Event, Note, Options, Record
from slurmpack.sources.strace.calls import CallReader
from slurmpack.sources.strace.descriptors import Descriptors
from slurmpack.sources.strace.endpoint import CutByStrace
from slurmpack.sources.strace.init_pipes import InitPipes
from slurmpack.sources.strace.tcp import TcpSockets
from slurmpack.sources.strace.twins import Twins
from slurmpack.sources.stream import Input
from slurmpack.sources.traffic.findings import Findings
from slurmpack.sources.unwrap.text import byte_lines

COMMAND = "strace -f -ttt -yy -xx -s 65536 -e trace=%network,read,write,writev,close -o FILE -p PID"
# With -f the other end follows within a few lines. With -ff it is in another file.
_PATIENCE_IN_ONE_FILE, _PATIENCE_ACROSS_FILES = 1 << 18, 1 << 25


class TraceReader:
    def __init__(self, options: Options) -> None:
        self._release = options.release
        self._twins = Twins()
        self._findings = Findings(options)
        self._tcp = TcpSockets(self._findings)
        self._sources = 0
        self._last_source = ""
        self._has_found = False
        self._said: set[object] = set()
        self._first_cut: DecodeError | None = None
        self._cut_types: Counter[str] = Counter()
        self._cut_rpcs: list[DecodeError] = []
        self._has_step_socket = False
        """Then an -s that is enough for those sockets is no fault, though it cuts other traffic."""

    def read(self, source: Input) -> Iterator[Event]:
        self._sources, self._last_source = self._sources + 1, source.name
        reader, descriptors = CallReader(), Descriptors(source.name, self._release)
        self._findings.source = source.name
        pipes = InitPipes(source.name)
        for call in reader.calls(byte_lines(source)):
            for sighting in chain(descriptors.follow(call), pipes.follow(call)):
                self._twins.add(sighting)
            self._tcp.follow(call)
            if self._findings.undecided and source.outermost.size is None:
                self._findings.hurry()
            self._queue_tcp_events()
            patience = _PATIENCE_IN_ONE_FILE if reader.has_pids else _PATIENCE_ACROSS_FILES
            yield from self._released(patience)
        self._tcp.close_all()
        self._queue_tcp_events()
        for sighting in chain(descriptors.finish(), pipes.finish()):
            self._twins.add(sighting)
        if reader.has_pids:
            yield from self._all_held()

    def finish(self) -> Iterator[Event]:
        yield from self._all_held()
        for error in self._cut_rpcs:
            yield Note(str(error)) if self._has_step_socket else error
        self._findings.summarise()
        yield from self._findings.take_events()
        if not self._has_found:
            source = self._last_source if self._sources == 1 else None
            text = (
                "no RPC and no exchange with a slurmstepd is in the trace; an exchange that began "
            )
            yield Note(f"{text}earlier needs --release. To catch them: {COMMAND}", source)

    def _queue_tcp_events(self) -> None:
        if self._findings.events:
            events = self._findings.take_events()
            size = sum(len(event.raw) for event in events if isinstance(event, Record))
            self._twins.add_unmatched(events, size)

    def _all_held(self) -> Iterator[Event]:
        yield from self._released(0)
        if first := self._first_cut:
            counts = ", ".join(f"{count} {name}" for name, count in self._cut_types.items())
            reason = (
                f"strace cut the strings short (to 32 bytes, unless -s says more), which truncated "
                f"{counts}; trace again with: {COMMAND}"
            )
            # A handshake holds nothing but a credential.
            harmless = {codes.CONNECT.name, *([INIT] if self._has_step_socket else [])}
            if self._cut_types.keys() <= harmless:
                yield Note(reason, first.source, first.offset)
            else:
                yield TruncatedError(reason, source=first.source, offset=first.offset)
        self._first_cut, self._cut_types = None, Counter()

    def _released(self, patience: int) -> Iterator[Event]:
        for pair in self._twins.release(patience):
            self._has_found = True
            for event in pair.events:
                if isinstance(event, CutByStrace):
                    self._first_cut = self._first_cut or event
                    self._cut_types[event.type or "unknown"] += 1
                elif isinstance(event, DecodeError) and self._findings.cut_cause in event.reason:
                    self._cut_rpcs.append(event)
                elif isinstance(event, Record | DecodeError) or self._is_news(event):
                    self._has_step_socket |= _is_on_step_socket(event)
                    yield event

    def _is_news(self, problem: Note | UnreadableInputError) -> bool:
        """What holds for one connection holds for all the others, so it is said once."""
        gist = problem.text if isinstance(problem, Note) else str(problem).rpartition(": ")[2]
        is_news = (self._last_source, gist) not in self._said
        self._said.add((self._last_source, gist))
        return is_news


def _is_on_step_socket(event: Event) -> bool:
    return isinstance(event, Record) and event.channel == "stepd" and INIT not in event.type
