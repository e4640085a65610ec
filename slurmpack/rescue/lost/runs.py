"""Finds a family's runs, and what each source says about each."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from slurmpack.messages import behaviour
from slurmpack.messages.states import JOB_REQUEUE, JOB_RESIZING, OUT_OF_MEMORY_STATUS, BaseState
from slurmpack.rescue.lost.clock import DAY, HOUR, is_near
from slurmpack.rescue.lost.controller_log import REQUESTS, Event
from slurmpack.rescue.lost.evidence import Family
from slurmpack.rescue.lost.facts import LAG, Facts, Place
from slurmpack.wire.releases import Release

# A busy slurmctld logs a submission late, and no id comes round again this soon.
_SUBMIT_LAG = 60
# slurmctld's own status for a job that failed through no signal or exit of its own.
_FAILED = 1
# The outcomes that _job_complete logs take effect with its `done` line.
_OUTCOMES = ("exited", "signalled", "out of memory", "abandoned", "lost")
_ENDINGS = {
    "timed out": (BaseState.TIMEOUT, 0),
    "node failed": (BaseState.NODE_FAIL, 0),
    "not launched": (BaseState.NODE_FAIL, 0),
    "lost": (BaseState.NODE_FAIL, 0),
    "preempted": (BaseState.PREEMPTED, 0),
    "abandoned": (BaseState.CANCELLED, 0),
    "never ready": (BaseState.CANCELLED, 0),
    "kill": (BaseState.CANCELLED, 0),
    "too late": (BaseState.DEADLINE, _FAILED),
    "out of memory": (BaseState.OUT_OF_MEMORY, OUT_OF_MEMORY_STATUS),
    "requeued": (JOB_REQUEUE, 0),
    "resized": (JOB_RESIZING, 0),
}


@dataclass(slots=True, eq=False)
class Run:
    job_id: int
    submit: int | None
    """None if the log is all that tells of the run, and begins after its submission."""
    origin: Run | None = None
    """The run before a requeue or a resize, or an array's own row. It has the same owner."""
    listed: Facts | None = None
    saved: Facts | None = None
    records: list[Facts] = field(default_factory=list)
    """The run's records in the `jobcomp/filetxt` file, doubtful or not."""
    logged: Facts | None = None
    ending: Event | None = None
    outcome: Event | None = None
    kills: list[Event] = field(default_factory=list)
    """A request to kill is logged like any other signal, so it counts only if no life follows."""
    pauses: list[int] = field(default_factory=list)
    """The times of suspensions and resumptions, in turn."""

    @property
    def record(self) -> Facts | None:
        """The one record that can be believed."""
        believed = [facts for facts in self.records if not facts.is_doubtful]
        if len(believed) != 1:
            believed = list(filter(self._is_borne_out, believed or self.records))
        return believed[0] if len(believed) == 1 else None

    def _is_borne_out(self, record: Facts) -> bool:
        if not (log := self.logged) or log.state != record.state:
            return False
        starts = (facts.start for facts in (self.listed, log) if facts and facts.start)
        nodes = (facts.nodes for facts in (self.listed, log) if facts and facts.nodes)
        return (
            is_near(log.end, record.end)
            and all(is_near(start, record.start) for start in starts)
            and all(each == record.nodes for each in nodes)
            and not self.contradicts(record)
        )

    def contradicts(self, record: Facts) -> bool:
        """Whether a record differs from the row in what can't change once a job has started."""
        if not (row := self.listed) or not row.start or not record.start:
            return False
        is_resized = row.start < (row.submit or 0)
        has_other_start = not is_resized and not is_near(row.start, record.start)
        has_other_user = bool(row.user) and record.user not in (row.user, "(null)", "nobody")
        return has_other_start or (has_other_user and record.account != row.account)

    def told(self, name: str) -> Any:
        """From the best source that has it."""
        values = (
            getattr(f, name) for f in (self.saved, self.record, self.listed, self.logged) if f
        )
        return next((value for value in values if value is not None), None)

    def lineage(self) -> Iterator[Run]:
        run: Run | None = self
        while run:
            yield run
            run = run.origin


def runs_of(family: Family, release: Release) -> list[Run]:
    runs = _Runs(release)
    _divide_at_resizes(family.facts)
    for facts in family.facts:
        if not facts.is_doubtful:
            runs.take(facts)
    recent: dict[tuple[Any, ...], Event] = {}
    for event in family.events:
        # Files may overlap, as the log and the journal do.
        twin = recent.setdefault(event[2:6], event)
        if twin.file == event.file or event.time - twin.time > 1:
            recent[event[2:6]] = event
            runs.follow(event)
    runs.finish_log()
    # A line that a name added must not steer the reading of the log.
    for facts in family.facts:
        if facts.is_doubtful:
            runs.take(facts)
    return runs.all()


def _divide_at_resizes(all_facts: list[Facts]) -> None:
    """The row of a job's new size is submitted at the resize. Its record doesn't say so."""
    resizes = defaultdict(list)
    for facts in all_facts:
        if facts.state == JOB_RESIZING and facts.end and not facts.is_doubtful:
            resizes[facts.job_id].append(facts.end)
    for facts in all_facts if resizes else ():
        if facts.source == "completion" and facts.submit and facts.end:
            last = facts.end - (facts.state == JOB_RESIZING)
            if times := [time for time in resizes[facts.job_id] if facts.submit < time <= last]:
                facts.submit = facts.eligible = facts.start = max(times)


def _submit_of(run: Run) -> int:
    return run.submit or 0


class _Runs:
    def __init__(self, release: Release) -> None:
        self._release = release
        self._by_job: dict[int, list[Run]] = defaultdict(list)
        self._current: dict[int, Run] = {}
        self._submitted: Run | None = None
        """The family's latest submission. No later line is about a run from before it."""

    def all(self) -> list[Run]:
        return [run for _, runs in sorted(self._by_job.items()) for run in runs]

    def take(self, facts: Facts) -> None:
        if not facts.submit:
            # Of a damaged record only the id is left, which is news if nothing else tells of it.
            if self._by_job[facts.job_id]:
                return
            run = self._new(facts.job_id, None)
        else:
            # A row that was rebuilt from the log may be a second late.
            near = self._near(facts.job_id, facts.submit, 1)
            free = (run for run in near if _can_take(run, facts))
            run = next(free, None) or self._new(facts.job_id, facts.submit)
        if facts.source == "listing":
            run.listed = facts
        elif facts.source == "state":
            if not run.saved or (run.saved.saved_at or 0) <= (facts.saved_at or 0):
                run.saved = facts
        elif facts not in run.records:
            run.records.append(facts)

    def _near(self, job_id: int, time: int, seconds: int) -> list[Run]:
        """The runs that were submitted about then, the nearest first."""
        runs = self._by_job[job_id]
        first = bisect_left(runs, time - 2 * HOUR, key=_submit_of)
        last = bisect_right(runs, time + 2 * HOUR, key=_submit_of)
        near = [run for run in runs[first:last] if is_near(run.submit, time, seconds)]
        return sorted(near, key=lambda run: abs(_submit_of(run) - time))

    def _new(self, job_id: int, submit: int | None, origin: Run | None = None) -> Run:
        run, runs = Run(job_id, submit, origin), self._by_job[job_id]
        runs.insert(bisect_right(runs, submit or 0, key=_submit_of), run)
        return run

    def follow(self, event: Event) -> None:
        if event.kind in REQUESTS:
            for run in self._addressed(event):
                _request(run, event)
            return
        if event.kind in ("submitted", "allocated"):
            run = self._submit(event)
        else:
            run = self._running(event.job_id, event.time) or self._unknown(event)
        log = _log_of(run, event)
        if event.kind in ("started", "backfilled") or (event.kind == "allocated" and event.details):
            self._start(run, event)
        elif event.kind in ("requeued", "resized"):
            self._continue(run, event)
        elif event.kind in _OUTCOMES:
            run.outcome, run.kills = (None if log.end else event), []
        elif event.kind == "done":
            if run.outcome:
                self._end(run, run.outcome)
        elif event.kind not in ("submitted", "allocated"):
            self._end(run, event)

    def _submit(self, event: Event) -> Run:
        near = self._near(event.job_id, event.time, _SUBMIT_LAG)
        earlier = [run for run in near if not 0 < _submit_of(run) - event.time - LAG < _SUBMIT_LAG]
        run = min(earlier, key=_submit_of) if earlier else self._new(event.job_id, event.time)
        if abs(_submit_of(run) - event.time) > _SUBMIT_LAG and event.is_sure:
            self._move(run, event.time)
        if run is not self._submitted:
            self._submitted, self._current = run, {event.job_id: run}
        return run

    def _move(self, run: Run, time: int) -> None:
        """To the other pass of an hour that occurs twice."""
        shift = round((time - _submit_of(run)) / 900) * 900
        run.submit = _submit_of(run) + shift
        self._by_job[run.job_id].sort(key=_submit_of)

    def _running(self, job_id: int, time: int) -> Run | None:
        """The run that a line of that time is about."""
        runs, current = self._by_job[job_id], self._current.get(job_id)
        floor = _submit_of(self._submitted) - _SUBMIT_LAG if self._submitted else 1
        index = bisect_left(runs, time - LAG, key=_submit_of)
        if index and _submit_of(runs[index - 1]) >= floor:
            # The line that began a later run may be in no file.
            if not current or (current.submit or time) < _submit_of(runs[index - 1]):
                current = runs[index - 1]
        elif not current and index < len(runs) and floor <= _submit_of(runs[index]) <= time + LAG:
            current = runs[index]
        if current:
            self._current[job_id] = current
        return current

    def _unknown(self, event: Event) -> Run:
        """An array's task has the submission and the owner of the array."""
        array = None
        if event.job_id != event.family and (event.suffix or "").startswith("_"):
            array = self._submitted or self._running(event.family, event.time)
        run = self._new(event.job_id, array.submit if array else None, array)
        self._current[event.job_id] = run
        return run

    def _start(self, run: Run, event: Event) -> None:
        known = run.told("start")
        if known and not is_near(known, event.time, _SUBMIT_LAG) and known < event.time:
            run = self._current[run.job_id] = self._new(run.job_id, None)
        log, values = _log_of(run, event), event.details.split()
        log.start, run.kills = log.start or event.time, []
        if event.kind == "started":
            log.nodes, log.cpus, log.partition = values[0], int(values[1]), values[2]
        elif event.kind == "backfilled":
            log.partition, log.nodes = values
        else:
            log.nodes = values[0]

    def _continue(self, run: Run, event: Event) -> None:
        log = _log_of(run, event)
        is_new = run.origin and run.origin.job_id == run.job_id and not (log.start or log.end)
        if is_new and is_near(run.submit, event.time):
            return  # The line is there twice.
        if run.ending and run.ending.kind == "exited" and event.time - run.ending.time <= 1:
            log.state = JOB_REQUEUE  # By RequeueExit, or as a cron job.
        self._end(run, event)
        near = self._near(run.job_id, event.time, LAG)
        later = next((each for each in near if _submit_of(each) > _submit_of(run)), None)
        later = later or self._new(run.job_id, max(event.time, _submit_of(run) + 1))
        later.origin, self._current[run.job_id] = run, later
        log = _log_of(later, event)
        if event.kind == "resized":
            log.start, log.nodes = later.submit, event.details or None

    def _end(self, run: Run, event: Event) -> None:
        log = _log_of(run, event)
        run.outcome = None
        if log.end:
            return
        run.ending, run.kills = event, run.kills if event.kind == "kill" else []
        log.place = Place(event.file, event.line)
        log.end, log.end_is_sure = event.time, bool(event.is_sure)
        log.state, log.exit_code = self._state_after(run, event)
        if len(run.pauses) % 2 and event.kind != "resized":
            log.end = run.pauses[-1]  # slurmctld ends a suspended job at its suspension.

    def _state_after(self, run: Run, event: Event) -> tuple[int, int]:
        if event.kind == "exited":
            code = int(event.details)
            return BaseState.FAILED if code else BaseState.COMPLETED, code << 8
        if event.kind == "signalled":
            return BaseState.FAILED, int(event.details)
        if event.kind == "partition removed":
            return BaseState.NODE_FAIL if run.told("start") else BaseState.CANCELLED, _FAILED
        if event.kind == "node failed" and self._release >= behaviour.NODE_FAILURE_HAS_EXIT_CODE:
            return BaseState.NODE_FAIL, _FAILED
        return _ENDINGS[event.kind]

    def _addressed(self, event: Event) -> Iterator[Run]:
        is_for_all = event.job_id == event.family and event.suffix in (None, "_*")
        job_ids: Iterable[int] = (
            list(self._by_job) if is_for_all or event.suffix else [event.job_id]
        )
        for job_id in job_ids:
            run = self._running(job_id, event.time)
            if run and (is_for_all or not event.suffix or _is_named(run, event.suffix)):
                yield run

    def finish_log(self) -> None:
        for run in self.all():
            # A requeued job that waits again is also said to be abandoned, with no `done`.
            if run.outcome and run.outcome.kind != "abandoned":
                self._end(run, run.outcome)
            if run.kills:
                self._end(run, run.kills[-1])
            if run.logged and run.logged.end and _is_past_its_limit(run):
                run.logged = run.ending = None


def _can_take(run: Run, facts: Facts) -> bool:
    """A requeue can come a second after the submission, and is another run all the same."""
    if run.submit == facts.submit or not is_near(run.submit, facts.submit, 1):
        return True
    if facts.source == "listing" or run.records or run.saved:
        return abs(_submit_of(run) - (facts.submit or 0)) > 1
    row = run.listed
    return not row or (
        not row.lacks_end and is_near(row.end, facts.end, 1) and row.state == facts.state
    )


def _log_of(run: Run, event: Event) -> Facts:
    log = run.logged = run.logged or Facts("log", run.job_id, Place(event.file, event.line))
    if event.suffix and event.kind not in REQUESTS:
        if event.suffix[0] == "_":
            log.array_job_id, log.array_task_id = event.family, int(event.suffix[1:])
        else:
            log.het_job_id, log.het_job_offset = event.family, int(event.suffix[1:])
    return log


def _request(run: Run, event: Event) -> None:
    if run.ending:
        return
    if event.kind == "kill":
        run.kills.append(event)
    elif event.kind == "kill refused":
        if run.kills and is_near(run.kills[-1].time, event.time, _SUBMIT_LAG):
            run.kills.pop()
    elif len(run.pauses) % 2 == (event.kind == "resume"):
        is_for_all = event.job_id == event.family and run.told("array_job_id")
        if not is_for_all or 0 < (run.told("start") or 0) <= event.time:
            run.pauses.append(event.time)
            run.kills = []


def _is_named(run: Run, suffix: str) -> bool:
    number = run.told("array_task_id" if suffix[0] == "_" else "het_job_offset")
    ranges = re.findall(r"(\d{1,10})(?:-(\d{1,10}))?", suffix)
    return number is not None and any(int(a) <= number <= int(b or a) for a, b in ranges)


def _is_past_its_limit(run: Run) -> bool:
    """Then the lines are about a later job with the same id, whose submission is in no file."""
    row, log = run.listed, run.logged
    if not (row and log and row.start and row.time_limit) or log.start or run.pauses:
        return False
    return (log.end or 0) > row.start + 60 * row.time_limit + (row.suspended or 0) + DAY
