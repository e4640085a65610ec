"""What the input says that is about no one job: whose connection it is, and cold starts."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from slurmpack.columnar.record_tables import RecordTables
from slurmpack.jobs.record_types import COLD_START, HANDSHAKES
from slurmpack.names import Names
from slurmpack.protocol.state import QUEUE_FILE

SENDER_COLUMNS = ("_reading", "_source", "_sender", "_connection", "_cluster")
_SAVED_JOBS = re.compile(r"(job_state|hash\.\d/job\.\d+/)[^/:]*$")


class Sender(NamedTuple):
    origin: str
    """What tells unnamed clusters apart: the host that sent a record, or else its file."""
    likely_cluster: str | None
    """The one that `--names` suggests. A run that another record names takes that name."""
    cluster: str | None
    """From the record itself, its connection's handshake, or the state folder that holds it."""

    @property
    def home(self) -> str:
        return self.cluster or self.likely_cluster or self.origin


@dataclass
class Reading:
    """One pass over some inputs, or one exported folder."""

    names: Names
    """The names that tell which cluster each of the reading's state folders belongs to."""
    likely_cluster: str | None
    clusters: dict[int, str] = field(default_factory=dict)
    """By connection. Each reading numbers its connections anew."""


class Context(list[Reading]):
    def sender(
        self,
        number: int,
        source: str | None,
        sender: str | None = None,
        connection: int | None = None,
        stated: str | None = None,
    ) -> Sender:
        """From a record's SENDER_COLUMNS."""
        reading, source = self[number], source or ""
        named = None if connection is None else reading.clusters.get(connection)
        cluster = stated or named or reading.names.cluster_beside(source)
        # Saved jobs are of the same cluster as the queue beside them.
        origin = sender.rpartition(":")[0] if sender else _SAVED_JOBS.sub(QUEUE_FILE, source)
        return Sender(origin, reading.likely_cluster, cluster)

    def learn_connections(self, records: RecordTables, number: int) -> None:
        for table in HANDSHAKES:
            self[number].clusters.update(records.read(table, "_connection, cluster_name", number))

    def flushes(self, records: RecordTables) -> dict[str, set[int]]:
        found = defaultdict(set)
        for *sent, time in records.read(COLD_START, f"{', '.join(SENDER_COLUMNS)}, event_time"):
            if time is not None:
                sender = self.sender(*sent)
                found[sender.cluster or sender.origin].add(time)
        return found
