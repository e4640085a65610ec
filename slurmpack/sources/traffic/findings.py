"""What the connections of one run share: their output, and what is known of the hosts."""

from __future__ import annotations

from collections import Counter
from typing import Any, Protocol

from slurmpack import limits
from slurmpack.sources.record import Event, Note, Options, Problem, Record
from slurmpack.sources.traffic.copies import Copies
from slurmpack.sources.traffic.credentials import Credentials
from slurmpack.sources.traffic.frames import FileOffset, Frame
from slurmpack.sources.traffic.headers import KnownHeaders
from slurmpack.terminal import counted
from slurmpack.wire.releases import Release

SLURM_PORTS = (6817, 6818, 6819)
_PORT_ENDINGS = tuple(f":{port}" for port in SLURM_PORTS)
_SHOWN_OF_A_KIND = 5
_MOST_SERVERS = 100_000

Traced = tuple[object, Frame, Record, int]
"""A connection's Recorder, a frame, one of its records, and where in the frame that starts."""


class Undecided(Protocol):
    """A connection that holds messages back until its release is clear."""

    def flush(self, is_last_chance: bool = True) -> None: ...


class Findings:
    def __init__(self, options: Options) -> None:
        self.named_release = options.release
        self.wants_outlines = options.wants_outlines
        self.copies = Copies() if options.drops_copies else None
        self.largest_frame = limits.MESSAGE_BYTES.value
        self.events: list[Event] = []
        self.credentials = Credentials(options.munge_key, self.events.append)
        self.headers = KnownHeaders()
        self.traced: list[Traced] | None = None
        """Given a list, it gets every record with its frame, for rewriting the frames."""
        self.source = ""
        self.keys: dict[str, Any] | None = None
        """Set by a trace or a log before it feeds bytes: the `keys` of the frames that they end."""
        self.cut_cause = "were cut by the snap length (capture with -s 0)"
        self.cut_kind = "packets cut by the snap length"
        """How to word, and how to count, bytes that the capturing tool saw and didn't keep."""
        self.connections = self.frames = self.copied_messages = 0
        self.servers: dict[str, Release] = {}
        """The newest release in which each endpoint has answered."""
        self.releases_seen: set[Release] = set()
        self._agreed: dict[frozenset[str], set[Release]] = {}
        """What the handshakes between each two hosts have settled on."""
        self.undecided: dict[Undecided, None] = {}
        self.undecided_bytes = 0
        self._remarks: Counter[str] = Counter()

    def take_events(self) -> list[Event]:
        events = self.events.copy()
        self.events.clear()
        return events

    def hurry(self) -> None:
        """A live capture can't wait for more evidence."""
        for connection in list(self.undecided):
            connection.flush(is_last_chance=False)

    def serves_slurm(self, endpoint: str) -> bool:
        return endpoint.endswith(_PORT_ENDINGS) or endpoint in self.servers

    def add_server(self, endpoint: str, release: Release) -> None:
        if self.servers.get(endpoint) is release:
            return
        if len(self.servers) >= _MOST_SERVERS:
            self.servers.clear()
        self.releases_seen.add(release)
        self.servers[endpoint] = max(release, self.servers.get(endpoint, release))

    def agreed_between(self, sender: str, receiver: str) -> set[Release]:
        """The releases of the handshakes between two hosts. The caller may add to the set."""
        if len(self._agreed) >= _MOST_SERVERS:
            self._agreed.clear()
        hosts = frozenset(endpoint.rpartition(":")[0] for endpoint in (sender, receiver))
        return self._agreed.setdefault(hosts, set())

    def remark(self, kind: str, text: str, place: FileOffset | None) -> None:
        self.report_one_of(kind, Note(text, *(place or (self.source, None))))

    def report_one_of(self, kind: str, problem: Problem) -> None:
        """Only the first few of each `kind`, a plural noun, are reported. The rest are counted."""
        self._remarks[kind] += 1
        if self._remarks[kind] <= _SHOWN_OF_A_KIND:
            self.events.append(problem)

    def summarise(self) -> None:
        for kind, count in self._remarks.items():
            if count > _SHOWN_OF_A_KIND:
                text = f"{count:,} {kind} in all; the first {_SHOWN_OF_A_KIND} are shown above"
                self.events.append(Note(text))
        self._remarks.clear()
        if self.copied_messages:
            repeats = counted(self.copied_messages, "message")
            self.events.append(Note(f"left out {repeats} that an earlier capture holds too"))
        self.credentials.summarise()
