"""What an administrator asks of a queue besides its counts."""

from __future__ import annotations

from slurmpack.protocol.queue import FRAMING_BYTES
from slurmpack.sources.record import Record

QUEUE_OVERHEAD = FRAMING_BYTES + 2
"""What a queue's record takes besides its body: the framing and the type."""


class QueueSummary:
    """A queue's first, largest and oldest record, and its completed jobs.

    Among equals, the record that was read first is kept.
    """

    def __init__(self, first: Record) -> None:
        self.first = self.largest = first
        self.oldest: Record | None = None
        self.completed_jobs: set[int] = set()
        self._oldest_time = float("inf")

    def consider(self, record: Record, time: float | None) -> None:
        if len(record.raw) > len(self.largest.raw):
            self.largest = record
        if time is not None and time < self._oldest_time:
            self.oldest, self._oldest_time = record, time
        if record.type == "DBD_JOB_COMPLETE":
            self.completed_jobs.add(record.body.job_id)
