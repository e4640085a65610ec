"""Gives the jobs that slurmdbd has never heard of what they need to reach the database.

Up to 24.05, a job submitted during an outage has no `db_index`, and its start waits in `job_state`
and not in the queue. Such a slurmdbd looks the job up by its id and submit time. A recent one
doesn't, so each row needs an index, and a start before its other messages.
"""

from __future__ import annotations

import dataclasses
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat
from typing import IO, Any, NamedTuple

from slurmpack.messages import behaviour
from slurmpack.messages.dbd.job_events import (
    DbdJobComplete,
    DbdJobStart,
    DbdStepComplete,
    DbdStepStart,
)
from slurmpack.messages.job_values import START_RECEIVED
from slurmpack.messages.states import JOB_RESIZING, JOB_STATE_BASE, JOB_UPDATE_DB, BaseState
from slurmpack.messages.tres import NODE, parse_tres
from slurmpack.protocol import payloads
from slurmpack.reports.checks import queue_limits
from slurmpack.reports.checks.job_rows import (
    JOB_MESSAGES,
    JobRows,
    Row,
    StepKey,
    ends_by_resize,
    has_index,
)
from slurmpack.rescue.conversion import job_start_in, made_index
from slurmpack.sources.record import Record
from slurmpack.wire.releases import Release
from slurmpack.wire.sentinels import NO_VAL

_HELD = struct.Struct("=Iq?Iq")
"""Before each held payload: its size, its origin, whether it lacks a `db_index`, and its row."""
# Not uid 0, which would give the job to root. Reports find its user by the association.
_UNTOLD: dict[str, Any] = dict.fromkeys(DbdJobStart.__dataclass_fields__)
_UNTOLD |= dict.fromkeys(("array_task_id", "het_job_offset", "uid", "gid"), NO_VAL)
_NAMELESS = DbdJobStart(**_UNTOLD)


class _Start(NamedTuple):
    body: DbdJobStart
    release: Release


@dataclass(slots=True)
class _Facts:
    """What the queue tells about a row whose messages have no index."""

    assoc_id: int
    start_time: int = 0
    nodes: str | None = None
    tres: str | None = None
    own_start: int | None = None
    """Where its first start message is held."""


class Arrivals:
    """Takes converted messages and saved jobs, in any order, and then yields the whole queue."""

    def __init__(self, target: Release, scratch: IO[bytes]) -> None:
        self._target, self._held = target, scratch
        self._needs_indexes = queue_limits.needs_indexes(target)
        self._rows = JobRows()
        self._step_rows: dict[StepKey, Row] = {}
        self._unindexed: dict[Row, _Facts] = {}
        self._known_indexes: dict[Row, int] = {}
        self._made_indexes: dict[Row, int] = {}
        self._taken_indexes: set[int] = set()
        self._saved: dict[int, tuple[Row, _Start]] = {}
        self._has_job_state = False
        self.from_job_state = self.bare = 0
        """How many starts were made from saved jobs, and how many from the queue alone."""

    @property
    def indexed(self) -> int:
        return len(self._made_indexes)

    @property
    def may_be_stored_already(self) -> bool:
        """Whether slurmdbd seems to have heard of jobs after their first messages were queued.

        slurmctld doesn't let a job leave `job_state` without sending or queueing its start.
        """
        return self._has_job_state or not self._known_indexes.keys().isdisjoint(self._unindexed)

    def take_saved_job(self, record: Record) -> None:
        from slurmpack.protocol.saved_messages import accounted_submit_time, job_start_of

        self._has_job_state = True
        if start := job_start_of(record.body, record.release):
            row = Row(start.job_id, accounted_submit_time(record.body))
            if has_index(start):
                self._known_indexes.setdefault(row, start.db_index)
            waits_here = record.release < behaviour.CONTROLLER_CHOOSES_INDEX
            has_changed = waits_here and start.job_state & JOB_UPDATE_DB
            if has_changed or not has_index(start):
                self._saved[row.job_id] = row, _Start(start, record.release)

    def take_message(self, origin: int, record: Record, payload: bytes) -> bool:
        """False if the message needs an index, and the queue doesn't tell of which row."""
        body, row, lacks_index = record.body, Row(0, 0), False
        if isinstance(body, JOB_MESSAGES):
            row, lacks_index = self._row_of(body), not has_index(body)
            if not lacks_index:
                self._known_indexes.setdefault(row, body.db_index)
            elif row.submit_time:
                self._learn(self._unindexed.setdefault(row, _Facts(body.assoc_id)), body)
            elif self._needs_indexes:
                return False
            else:
                lacks_index = False
        self._held.write(_HELD.pack(len(payload), origin, lacks_index, *row) + payload)
        return True

    def queue(self) -> Iterator[tuple[int, bytes]]:
        """Each payload after the `origin` that it was taken with, which is -1 for an added one."""
        end, position = self._held.tell(), 0
        begun: set[Row] = set()
        while position < end:
            origin, payload, row = self._held_at(position)
            if row is None:
                yield origin, payload
            else:
                if row not in begun:
                    begun.add(row)
                    yield from zip(repeat(-1), self._opening(row))
                if not self._needs_indexes:
                    yield origin, payload
                elif position != self._unindexed[row].own_start:
                    yield origin, self._indexed(payload, row, is_first=False)
            position += _HELD.size + len(payload)
        yield from zip(repeat(-1), self._unmentioned_jobs())

    def _row_of(self, body: Any) -> Row:
        """A step that outlives a resize stays with the row in which it began."""
        row = self._rows.row_of(body)
        if isinstance(body, DbdStepStart):
            self._step_rows[self._rows.step_key(row, body)] = row
        elif isinstance(body, DbdStepComplete):
            key = self._rows.step_key(row, body)
            return self._step_rows.pop(key, key.run)
        return row

    def _learn(self, facts: _Facts, body: Any) -> None:
        if isinstance(body, DbdJobStart) and facts.own_start is None:
            facts.own_start = self._held.tell()
        elif isinstance(body, DbdStepStart):
            facts.start_time = facts.start_time or body.start_time
        elif isinstance(body, DbdJobComplete):
            facts.nodes, facts.tres = body.nodes, body.tres_alloc_str
            if not ends_by_resize(body):
                facts.start_time = body.start_time

    def _held_at(self, position: int) -> tuple[int, bytes, Row | None]:
        self._held.seek(position)
        size, origin, lacks_index, *row = _HELD.unpack(self._held.read(_HELD.size))
        return origin, self._held.read(size), Row(*row) if lacks_index else None

    def _opening(self, row: Row) -> Iterator[bytes]:
        """The start that goes before the row's other messages, if it needs one."""
        facts = self._unindexed[row]
        saved_row, saved = self._saved.get(row.job_id, (None, None))
        if facts.own_start is not None:
            if self._needs_indexes:
                yield self._indexed(self._held_at(facts.own_start)[1], row, is_first=True)
        elif row in self._known_indexes:
            return
        elif saved and saved.body.assoc_id == facts.assoc_id:
            self.from_job_state += 1
            # `job_state` has only a job's last run, which has the others' name and owner.
            start = saved.body if saved_row == row else _with_run(saved.body, row, facts)
            yield from self._made(_Start(start, saved.release), row)
        elif self._needs_indexes:
            self.bare += 1
            yield from self._made(_Start(_with_run(_NAMELESS, row, facts), self._target), row)

    def _unmentioned_jobs(self) -> Iterator[bytes]:
        """Those that wait or run, and changes to those that slurmdbd has.

        A finished job with no completion in the queue would get a row that never ends.
        """
        for row, start in self._saved.values():
            is_active = start.body.job_state & JOB_STATE_BASE < BaseState.COMPLETED
            if has_index(start.body) or (is_active and row not in self._unindexed):
                self.from_job_state += 1
                yield from self._made(start, row)

    def _made(self, start: _Start, row: Row) -> Iterator[bytes]:
        payload = job_start_in(start.body, start.release, self._target)
        if not queue_limits.stops_at(len(payload), self._target):
            yield self._indexed(payload, row, is_first=True) if self._needs_indexes else payload

    def _indexed(self, payload: bytes, row: Row, *, is_first: bool) -> bytes:
        body = payloads.parse(payload, self._target).decode()
        body.db_index = self._known_indexes.get(row) or self._made_index(row)
        if isinstance(body, DbdJobStart):
            body.db_flags = (body.db_flags or 0) & ~START_RECEIVED
            if not is_first or row in self._known_indexes:
                body.db_flags |= START_RECEIVED
            elif body.submit_time != row.submit_time:
                # Only with this flag does slurmdbd begin a row at the time of a resize.
                body.job_state, body.eligible_time = body.job_state | JOB_RESIZING, row.submit_time
        return payloads.payload_of(body, self._target).build()

    def _made_index(self, row: Row) -> int:
        if row not in self._made_indexes:
            index = made_index(row)
            while index in self._taken_indexes:
                index += 1
            self._taken_indexes.add(index)
            self._made_indexes[row] = index
        return self._made_indexes[row]


def _with_run(start: DbdJobStart, row: Row, facts: _Facts) -> DbdJobStart:
    """Without an eligible time, sacct and the usage tables would pass the job over."""
    return dataclasses.replace(
        start,
        job_id=row.job_id,
        db_index=0,
        assoc_id=facts.assoc_id,
        job_state=int(BaseState.RUNNING),
        submit_time=row.submit_time,
        eligible_time=row.submit_time,
        start_time=facts.start_time,
        nodes=facts.nodes,
        node_inx=None,
        alloc_nodes=_node_count(facts.tres),
        tres_alloc_str=facts.tres,
    )


def _node_count(tres: str | None) -> int:
    try:
        return parse_tres(tres).get(NODE, 0)
    except ValueError:
        return 0
