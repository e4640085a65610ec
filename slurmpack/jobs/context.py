"""What the input says that is about no one job: names, cold starts, and whose connection it is."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from slurmpack.jobs.facts import origin_of
from slurmpack.names import NAMING_TYPES, Names
from slurmpack.sources.record import Record

HANDSHAKES = ("REQUEST_PERSIST_INIT", "DBD_INIT")
COLD_START = "DBD_FLUSH_JOBS"
CONTEXT_TYPES = (*HANDSHAKES, COLD_START, *NAMING_TYPES)
"""Handshakes come first, since the others need their cluster."""


@dataclass
class Context:
    names: Names
    flushes: dict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    """The times of slurmctld's cold starts, by cluster, or by origin where that is not known."""
    clusters: dict[int, str] = field(default_factory=dict)
    """By connection. Each reading numbers its connections anew."""

    def for_another_reading(self) -> Context:
        return Context(self.names, self.flushes)

    def cluster_of(self, record: Record) -> str | None:
        named = None if record.connection is None else self.clusters.get(record.connection)
        return named or (record.file and record.file.get("cluster")) or None

    def learn(self, record: Record) -> None:
        """From a record of one of CONTEXT_TYPES."""
        cluster, body = self.cluster_of(record), record.body
        if record.type in NAMING_TYPES:
            self.names.learn(record, cluster)
        elif body is None:
            return
        elif record.type == COLD_START:
            self.flushes[cluster or origin_of(record.sender, record.source)].add(body.event_time)
        elif record.connection is not None:
            self.clusters[record.connection] = body.cluster_name or ""
