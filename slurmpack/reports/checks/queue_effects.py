"""What a queue would do to the database: messages that undo others, or that lack their partner.

slurmdbd applies each message as it comes. A step's start clears its end, a suspension flips a
running total, and a completion changes only a row that is there.
"""

from __future__ import annotations

from collections import OrderedDict, defaultdict
from dataclasses import dataclass
from typing import Literal, NamedTuple

from slurmpack.messages.dbd.cluster_events import DbdFlushJobs, DbdNodeState
from slurmpack.messages.dbd.job_events import (
    DbdJobComplete,
    DbdJobStart,
    DbdJobSuspend,
    DbdStepComplete,
    DbdStepStart,
)
from slurmpack.messages.job_values import SMALLEST_SLUID, START_RECEIVED
from slurmpack.messages.states import JOB_STATE_BASE, BaseState
from slurmpack.reports.checks.job_rows import (
    JOB_MESSAGES,
    JobRows,
    Row,
    StepKey,
    ends_by_resize,
    has_index,
    job_id_of,
)
from slurmpack.sources.record import Record
from slurmpack.wire.sentinels import BATCH_STEP, EXTERN_STEP

Severity = Literal["error", "warning"]
# Each of these keeps a record in memory.
_MOST_OPEN_STEPS = 100_000
_MOST_HARMS_OF_A_KIND = 10_000


class _Kind(NamedTuple):
    """An error spoils what the database has right. A warning is about something missing."""

    severity: Severity
    check: str
    text: str


_STEP_RESTARTED = _Kind(
    "error",
    "start-after-end",
    "{subject} starts after its completion, which sets it back to RUNNING",
)
_STEP_REPEATED = _Kind(
    "warning", "start-after-end", "{subject} starts after its completion, and ends again"
)
_START_ERASED = _Kind(
    "error",
    "start-after-end",
    "{subject} is sent as pending after it ran, which erases its start time",
)
_SUSPENSION_REPEATED = _Kind(
    "error", "repeated-suspension", "{subject} is {} again, which makes its suspended time wrong"
)
_NEVER_SUSPENDED = _Kind(
    "warning",
    "unpaired-suspension",
    "{subject} is resumed, never suspended: its times will be wrong",
)
_NEVER_RESUMED = _Kind(
    "warning", "unpaired-suspension", "{subject} ends and is never resumed: its times will be wrong"
)
_STEP_WITHOUT_END = _Kind("warning", "step-without-end", "job {} ends, and {subject} never does")
_STEP_WITHOUT_START = _Kind(
    "warning", "step-without-start", "{subject} ends and never starts, so it won't be stored"
)
_JOB_WITHOUT_END = _Kind(
    "warning", "job-without-end", "{subject} never ends, although its batch step does"
)
_JOB_WITHOUT_START = _Kind(
    "warning",
    "job-without-start",
    "{subject} lacks its first start message, so it may not be stored",
)
_JOB_WITHOUT_START_TIME = _Kind(
    "warning",
    "job-without-start",
    "{subject} runs a step, and no start message gives its start time",
)
_OLD_NODE_EVENT = _Kind(
    "error", "old-node-event", "{subject} gets an old event again, which closes its current one"
)
_OLD_FLUSH = _Kind(
    "error", "old-flush", "{subject} is flushed late, which cancels the jobs begun since"
)
HARM_CHECKS = frozenset(kind.check for kind in list(vars().values()) if isinstance(kind, _Kind))
"""The names of the checks above."""


class Harm(NamedTuple):
    severity: Severity
    check: str
    text: str
    record: Record
    job_id: int | None
    step: str | None


@dataclass(slots=True)
class _Suspicion:
    """A possible Harm. Later records withdraw most, so the text is made only at the end."""

    record: Record
    words: tuple[object, ...]
    is_about_job: bool

    def as_harm(self, kind: _Kind) -> Harm:
        body, job_id, step = self.record.body, None, None
        if isinstance(body, JOB_MESSAGES):
            job_id = job_id_of(body)
            step = str(body.step_id) if hasattr(body, "step_id") and not self.is_about_job else None
            subject = f"step {step}" if step else f"job {job_id}"
        else:
            subject = f"node {body.hostlist}" if isinstance(body, DbdNodeState) else "the cluster"
        text = kind.text.format(*self.words, subject=subject)
        return Harm(kind.severity, kind.check, text, self.record, job_id, step)


@dataclass(slots=True)
class _Run:
    is_inserted: bool = False
    has_start_time: bool = False
    has_run: bool = False
    has_batch_start: bool = False
    has_ended: bool = False
    open_steps: int = 0
    suspension: Record | None = None
    """The latest message, which can be a resume."""

    @property
    def is_settled(self) -> bool:
        return self.has_run and self.has_ended and not self.open_steps and not self.suspension


class Effects:
    """Takes one queue's records in order. A later one can put right an earlier one's harm."""

    def __init__(self) -> None:
        self._rows = JobRows()
        self._runs: dict[Row, _Run] = {}
        self._open_steps: OrderedDict[StepKey, Record] = OrderedDict()
        # Most of a long queue ends up in these two, so they hold only the hashes of the keys.
        self._settled_runs: set[int] = set()
        self._ended_steps: set[int] = set()
        self._suspicions: defaultdict[_Kind, dict[object, _Suspicion]] = defaultdict(dict)
        self._node_events: set[bytes] = set()
        self._node_times: dict[str | None, int] = {}
        self._first_step_time: int | None = None
        """What happened after this is in the queue, unless it was lost."""
        self._latest_step_time = 0
        self._has_gap = self._has_job_end = False

    def take_gap(self) -> None:
        """Hears that something is missing at this point."""
        self._has_gap = True

    def take(self, record: Record) -> None:
        body = record.body
        if isinstance(body, JOB_MESSAGES):
            self._take_job_message(record)
        elif isinstance(body, DbdNodeState):
            self._take_node_event(record, body)
        elif isinstance(body, DbdFlushJobs):
            if body.event_time < self._latest_step_time:
                self._add(_OLD_FLUSH, record.offset, record)
            self._open_steps.clear()

    def harms(self) -> list[Harm]:
        """In the queue's order."""
        for key, start in self._open_steps.items():
            if self._runs[key.run].has_ended:
                self._add(_STEP_WITHOUT_END, key, start, key.run.job_id)
        for row, run in self._runs.items():
            if run.has_ended and run.suspension and _suspends(run.suspension.body):
                self._add(_NEVER_RESUMED, row, run.suspension)
        # With no job's end in it and no damage, the queue was filtered or made by a program.
        if not self._has_gap and not self._has_job_end:
            self._suspicions[_JOB_WITHOUT_END].clear()
        harms = (
            suspicion.as_harm(kind)
            for kind, suspicions in self._suspicions.items()
            for suspicion in suspicions.values()
        )
        return sorted(harms, key=lambda harm: harm.record.offset)

    def _take_job_message(self, record: Record) -> None:
        body = record.body
        row = self._rows.row_of(body)
        first = self._rows.run_of(row)
        run = self._runs.get(first) or self._new_run(first)
        if isinstance(body, DbdStepStart):
            self._start_step(record, self._rows.step_key(row, body), run)
        elif isinstance(body, DbdStepComplete):
            self._end_step(record, self._rows.step_key(row, body), run, is_resized=row != first)
        elif isinstance(body, DbdJobStart):
            self._start_job(record, first, run)
        elif isinstance(body, DbdJobSuspend):
            self._suspend(record, first, run)
        elif isinstance(body, DbdJobComplete) and not ends_by_resize(body):
            run.has_ended = self._has_job_end = True
            self._withdraw(_JOB_WITHOUT_END, first)
        is_new = self._first_step_time is not None and first.submit_time > self._first_step_time
        if is_new and not run.is_inserted and _queues_every_start(record):
            self._add(_JOB_WITHOUT_START, first, record)
        if run.is_settled:
            del self._runs[first]
            self._settled_runs.add(hash(first))

    def _new_run(self, row: Row) -> _Run:
        run = self._runs[row] = _Run()
        if hash(row) in self._settled_runs:
            run.is_inserted = run.has_start_time = run.has_run = run.has_ended = True
        return run

    def _start_step(self, record: Record, key: StepKey, run: _Run) -> None:
        time = record.body.start_time
        self._first_step_time = self._first_step_time or time
        self._latest_step_time = max(self._latest_step_time, time)
        run.has_run = True
        run.has_batch_start |= key.number == BATCH_STEP
        if run.is_inserted and not run.has_start_time and _queues_every_start(record):
            self._add(_JOB_WITHOUT_START_TIME, key.run, record, is_about_job=True)
        if hash(key) in self._ended_steps:
            self._withdraw(_STEP_WITHOUT_START, key)
            self._withdraw(_STEP_REPEATED, key)
            self._add(_STEP_RESTARTED, key, record)
        else:
            run.open_steps += key not in self._open_steps
            self._open_steps[key] = record
            if len(self._open_steps) > _MOST_OPEN_STEPS:
                self._ended_steps.add(hash(self._open_steps.popitem(last=False)[0]))

    def _end_step(self, record: Record, key: StepKey, run: _Run, *, is_resized: bool) -> None:
        if self._open_steps.pop(key, None):
            run.open_steps -= 1
            if key.number == BATCH_STEP and not run.has_ended:
                self._add(_JOB_WITHOUT_END, key.run, record, is_about_job=True)
        elif restart := self._withdraw(_STEP_RESTARTED, key):
            self._add(_STEP_REPEATED, key, restart.record)
        elif hash(key) not in self._ended_steps:
            # After a resize, a completion gives the time of the resize as its start.
            is_recent = not is_resized and self._began_in_the_queue(record.body.start_time)
            if is_recent or (run.has_batch_start and key.number != EXTERN_STEP):
                self._add(_STEP_WITHOUT_START, key, record)
        self._ended_steps.add(hash(key))

    def _began_in_the_queue(self, start_time: int) -> bool:
        """Within the queue's first second it is uncertain, and counts only after damage."""
        first = self._first_step_time
        return first is not None and (start_time > first or (start_time == first and self._has_gap))

    def _start_job(self, record: Record, row: Row, run: _Run) -> None:
        job = record.body
        if not (job.db_flags or 0) & START_RECEIVED:
            run.is_inserted = True
            self._withdraw(_JOB_WITHOUT_START, row)
        if job.start_time:
            run.has_start_time = True
            run.has_run |= job.job_state & JOB_STATE_BASE != BaseState.PENDING
            self._withdraw(_START_ERASED, row)
            self._withdraw(_JOB_WITHOUT_START_TIME, row)
        elif run.has_run:
            self._add(_START_ERASED, row, record)

    def _suspend(self, record: Record, row: Row, run: _Run) -> None:
        now, before = record.body, run.suspension and run.suspension.body
        run.suspension = record
        if before and (
            _suspends(now) == _suspends(before) or now.suspend_time < before.suspend_time
        ):
            verb = "suspended" if _suspends(now) else "resumed"
            self._add(_SUSPENSION_REPEATED, row, record, verb)
        elif not before and not _suspends(now) and run.has_batch_start:
            self._add(_NEVER_SUSPENDED, row, record)

    def _take_node_event(self, record: Record, event: DbdNodeState) -> None:
        latest = self._node_times.get(event.hostlist, 0)
        if event.event_time < latest and record.raw in self._node_events:
            self._add(_OLD_NODE_EVENT, event.hostlist, record)
        self._node_times[event.hostlist] = max(latest, event.event_time)
        self._node_events.add(record.raw)

    def _add(
        self, kind: _Kind, key: object, record: Record, *words: object, is_about_job: bool = False
    ) -> None:
        """Only the first of its kind for each key is kept."""
        suspicions = self._suspicions[kind]
        if key not in suspicions and len(suspicions) < _MOST_HARMS_OF_A_KIND:
            suspicions[key] = _Suspicion(record, words, is_about_job)

    def _withdraw(self, kind: _Kind, key: object) -> _Suspicion | None:
        return self._suspicions[kind].pop(key, None)


def _suspends(message: DbdJobSuspend) -> bool:
    """With any other state, such as CANCELLED, it ends the suspension."""
    return message.job_state & JOB_STATE_BASE == BaseState.SUSPENDED


def _queues_every_start(record: Record) -> bool:
    """A slurmctld that chooses indexes does. Older ones send most starts past the queue."""
    return record.body.db_index >= SMALLEST_SLUID and has_index(record.body)
