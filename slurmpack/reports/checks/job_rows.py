"""Which row of slurmdbd's job table a queued message is about.

A job has a new row after each requeue and each resize. The rows from one submission or requeue
up to the next are a run.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from slurmpack.messages.dbd.job_events import (
    DbdJobComplete,
    DbdJobStart,
    DbdJobSuspend,
    DbdStepComplete,
    DbdStepStart,
)
from slurmpack.messages.states import JOB_RESIZING
from slurmpack.wire.sentinels import NO_VAL, NO_VAL64

STEP_MESSAGES = (DbdStepStart, DbdStepComplete)
JOB_MESSAGES = (DbdJobStart, DbdJobComplete, DbdJobSuspend, *STEP_MESSAGES)


class Row(NamedTuple):
    job_id: int
    submit_time: int
    """The job's submit time or, after a resize, the resize's time. 0 if the queue doesn't tell."""


class StepKey(NamedTuple):
    run: Row
    number: int | None
    het_component: int | None


def job_id_of(body: Any) -> int:
    job_id: int = body.step_id.job_id if isinstance(body, STEP_MESSAGES) else body.job_id
    return job_id


def has_index(body: Any) -> bool:
    """Up to 24.05 slurmdbd chooses the index, so a job that it hasn't heard of has none."""
    return body.db_index not in (0, NO_VAL, NO_VAL64)


def ends_by_resize(body: Any) -> bool:
    return isinstance(body, DbdJobComplete) and bool(body.job_state & JOB_RESIZING)


class JobRows:
    """Finds the row that each message is about. Give it one queue's JOB_MESSAGES, in order."""

    def __init__(self) -> None:
        self._first_rows: dict[Row, Row] = {}
        """For each row that a resize began."""
        self._latest: dict[int, Row] = {}
        """For each job that may yet be resized."""

    def row_of(self, body: Any) -> Row:
        if isinstance(body, STEP_MESSAGES):
            row = Row(body.step_id.job_id, body.job_submit_time)
        elif ends_by_resize(body):
            return self._end_by_resize(Row(body.job_id, body.end_time))
        else:
            row = Row(body.job_id, body.submit_time)
        if isinstance(body, DbdJobStart):
            # After a resize it keeps the old submit time, and gives the resize's as eligible.
            resized = Row(body.job_id, body.eligible_time)
            if body.job_state & JOB_RESIZING or resized in self._first_rows:
                self._first_rows[resized] = row
                row = resized
        if isinstance(body, DbdJobComplete):
            self._latest.pop(row.job_id, None)
        elif not isinstance(body, DbdStepComplete) or row.job_id in self._latest:
            self._latest[row.job_id] = max(row, self._latest.get(row.job_id, row))
        return row

    def run_of(self, row: Row) -> Row:
        """The run's first row."""
        return self._first_rows.get(row, row)

    def step_key(self, row: Row, body: DbdStepStart | DbdStepComplete) -> StepKey:
        return StepKey(self.run_of(row), body.step_id.step_id, body.step_id.step_het_comp)

    def _end_by_resize(self, new: Row) -> Row:
        """The message names the row that begins, though it is about the one that ends."""
        old = self._latest.get(new.job_id, Row(new.job_id, 0))
        self._first_rows.setdefault(new, self.run_of(old))
        self._latest[new.job_id] = new
        return old
