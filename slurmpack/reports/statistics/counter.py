"""From records to totals."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from slurmpack.reports.statistics.dimensions import (
    PERSON_COLUMNS,
    OwnerOfAssociation,
    OwnerOfJob,
    key_reader,
)
from slurmpack.reports.statistics.exchanges import Requests, is_reply, with_own_sizes
from slurmpack.reports.statistics.queues import QUEUE_OVERHEAD, QueueSummary
from slurmpack.reports.statistics.totals import Totals, add_reply
from slurmpack.sources.filters.users import has_sender, job_of, owner_of
from slurmpack.sources.record import Event, Record

Grouping = tuple[str, ...]
Key = tuple[Any, ...]
"""One value for each dimension of a grouping; None where a message has none."""


class Statistics:
    """Pass all events through `watching`, and `add` those that the filters accept.

    A counter of whole columns uses `add_many`, `learn_owner`, `note_time` and `add_to_queue`.
    """

    def __init__(self, groupings: Sequence[Grouping], interval: int) -> None:
        self.interval = interval
        self.groups: dict[Grouping, dict[Key, Totals]] = {
            grouping: defaultdict(Totals) for grouping in groupings
        }
        self.reply_types: dict[Key, Totals] = defaultdict(Totals)
        self.first_time: float | None = None
        self.last_time: float | None = None
        self.queues: dict[str, QueueSummary] = {}
        self.with_sender = self.hidden_senders = 0
        """How many of the counted messages have a sender, and of how many it is unknown."""
        self._keyed_groups = [(self.groups[by], key_reader(by, interval)) for by in self.groups]
        self._owners: dict[int | None, int | None] = {}
        self._job_owners: dict[int | None, int | None] = {}
        self._requests: Requests[list[Totals]] = Requests()

    def watching(self, events: Iterable[Event]) -> Iterator[Event]:
        """A reply counts for its request, and a job start names a user, whatever the filters."""
        for event in with_own_sizes(events):
            if isinstance(event, Record):
                if event.type in ("DBD_JOB_START", "job_table"):
                    uid, association = owner_of(event.body)
                    self.learn_owner(uid, association)
                    if event.sender:
                        _learn(self._job_owners, job_of(event), uid)
                elif (extra := event.extra) and "request_type" in extra:
                    # Other nodes' replies come before the one that holds them.
                    is_last = "in_batch" not in extra
                    _add_reply(self._requests.answered_by(event, is_last=is_last) or [], extra)
            yield event

    def add(self, record: Record) -> None:
        time, extra = record.time or record.event_time, record.extra
        if time is not None:
            self.note_time(time)
        if record.file and record.file["kind"] == "queue":
            size = len(record.raw) + QUEUE_OVERHEAD
            self.add_to_queue(record, time)
        else:
            size = extra["size"] if extra and "size" in extra else len(record.raw)
        if extra and is_reply(record):
            found = [self.reply_types[record.type,]]
        else:
            found = [groups[key_of(record)] for groups, key_of in self._keyed_groups]
            if extra:
                self._requests.remember(record, found)
            if has_sender(record):
                self.with_sender += 1
                self.hidden_senders += not extra or "uid" not in extra
        for totals in found:
            totals.count += 1
            totals.bytes += size

    def add_many(self, grouping: Grouping, key: Key, count: int, size: int) -> None:
        """`count` messages of `size` bytes in all. Call it for each grouping."""
        self.groups[grouping][key].merge(Totals(count, size))

    def note_time(self, time: float) -> None:
        if self.first_time is None or time < self.first_time:
            self.first_time = time
        if self.last_time is None or time > self.last_time:
            self.last_time = time

    def add_to_queue(self, record: Record, time: float | None) -> None:
        if record.source not in self.queues:
            self.queues[record.source] = QueueSummary(record)
        self.queues[record.source].consider(record, time)

    def learn_owner(self, uid: int | None, association: int | None) -> None:
        _learn(self._owners, association, uid)

    def resolved(self, grouping: Grouping) -> dict[Key, Totals]:
        """The groups, with each association or job whose user is known merged into that user."""
        if PERSON_COLUMNS.keys().isdisjoint(grouping):
            return self.groups[grouping]
        merged: dict[Key, Totals] = defaultdict(Totals)
        for key, totals in self.groups[grouping].items():
            merged[tuple(map(self._owner, key))].merge(totals)
        return merged

    def _owner(self, value: object) -> object:
        if isinstance(value, OwnerOfJob):
            return self._job_owners.get(value.job_id)
        uid = self._owners.get(value.id) if isinstance(value, OwnerOfAssociation) else None
        return value if uid is None else uid


def _learn(owners: dict[int | None, int | None], key: int | None, uid: int | None) -> None:
    """An id that is seen with two users, as in two clusters, names neither."""
    if key and uid is not None and owners.setdefault(key, uid) != uid:
        owners[key] = None


def _add_reply(groups: list[Totals], reply: dict[str, Any]) -> None:
    code = reply.get("return_code")
    # A batch is answered as a whole, so the wait is the batch's and not each message's.
    seconds = None if "in_batch" in reply else reply.get("reply_seconds")
    add_reply(groups, reply["size"], (reply.get("error") or str(code)) if code else None, seconds)
