"""Sorts the facts of one job id into runs. A run is one row of slurmdbd's job table.

A requeue or a resize starts a new run, with a later submit time and another index.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass, field
from operator import itemgetter

from slurmpack.jobs.replay import updates
from slurmpack.jobs.replay.facts import (
    NO_INDEX,
    STAMP,
    Fact,
    Grant,
    JobEnd,
    JobStart,
    StepEnd,
    StepStart,
)
from slurmpack.messages.behaviour import RESIZED_JOB_HAS_OWN_INDEX
from slurmpack.messages.states import JOB_RESIZING

_OF_STEPS = (StepStart, StepEnd)


@dataclass(slots=True, eq=False)
class Run:
    cluster: str | None
    submit: int | None
    row: Fact | None = None
    """Its archived row."""
    messages: list[Fact] = field(default_factory=list)
    indexes: set[int] = field(default_factory=set)
    """Each `db_index` in the run's row and in the job's own messages.

    An array's pending part has several.
    """
    step_indexes: set[int] = field(default_factory=set)
    """Each `db_index` in its steps' messages. On 26.05 a step keeps its index across a resize."""
    final_index: int | None = None
    """The `db_index` of the run's archived row or of its completion."""

    def take(self, message: Fact) -> None:
        self.messages.append(message)
        if index := _index_of(message):
            (self.step_indexes if type(message) in _OF_STEPS else self.indexes).add(index)
            if type(message) is JobEnd and not self.final_index:
                self.final_index = index

    @property
    def known_indexes(self) -> set[int]:
        return self.indexes or self.step_indexes

    @property
    def db_index(self) -> int | None:
        return self.final_index or max(self.known_indexes, default=None)

    @property
    def stands_alone(self) -> bool:
        """Whether one of its facts begins a row or ends one."""
        return self.row is not None or any(
            type(m) is JobEnd
            or (type(m) is JobStart and (_is_resize(m) or not updates.updates_row(m, m.release)))
            for m in self.messages
        )

    def admits(self, other: Run | Fact) -> bool:
        return None in (self.cluster, other.cluster) or self.cluster == other.cluster


def _is_resize(message: Fact) -> bool:
    return type(message) in (JobStart, JobEnd) and bool(message.job_state & JOB_RESIZING)


def _index_of(fact: Fact) -> int | None:
    if type(fact) is JobStart and fact.release < RESIZED_JOB_HAS_OWN_INDEX and _is_resize(fact):
        return None
    return None if fact.index in NO_INDEX else fact.index


def runs_of(rows: list[Fact], messages: list[Fact]) -> list[Run]:
    """`messages` must be sorted by stamp. The runs are sorted by cluster, then submit time."""
    grants = [message for message in messages if type(message) is Grant]
    if grants:
        messages = [message for message in messages if type(message) is not Grant]
    runs = (not rows and _only_run(messages)) or _sorted_out(rows, messages)
    if grants:
        _grant_indexes(runs, grants)
    return runs


def _only_run(messages: list[Fact]) -> list[Run] | None:
    """A short cut for the usual job: one submit time, one index at most, and no resize."""
    keys = {(message.cluster, message.submit, message.index) for message in messages}
    if len(keys) != 1 or any(map(_is_resize, messages)):
        return None
    ((cluster, submit, index),) = keys
    return [Run(cluster, submit or 0, None, messages, {index} - NO_INDEX)]


def _sorted_out(rows: list[Fact], messages: list[Fact]) -> list[Run]:
    resizes = list(filter(_is_resize, messages))
    endings = [message for message in resizes if type(message) is JobEnd]
    resize_times = {m.end_time if type(m) is JobEnd else m.eligible_time for m in resizes}
    by_submit: dict[int, list[Run]] = defaultdict(list)
    for row in rows:
        run = Run(row.cluster, row.submit or 0, row, indexes={row.index} - NO_INDEX)
        run.final_index = _index_of(row)
        by_submit[row.submit or 0].append(run)
    # Messages that can tell runs apart go first: those that name a cluster, and completions.
    for message in sorted(messages, key=lambda m: (m.cluster is None, type(m) is not JobEnd)):
        if type(message) is JobEnd and _is_resize(message):
            continue
        submit = message.submit or 0
        # A new size counts as submitted at the resize, which a job start gives as eligible time.
        if type(message) is JobStart and message.eligible_time in resize_times:
            submit = message.eligible_time
        if not (found := _run_for(message, by_submit[submit])):
            by_submit[submit].append(found := Run(message.cluster, submit))
        found.take(message)
    runs = _without_strays([run for same_time in by_submit.values() for run in same_time])
    if endings:
        runs = _with_ends_of_sizes(runs, endings)
    for run in runs:
        run.messages.sort(key=itemgetter(STAMP))
    return sorted(runs, key=lambda run: (run.cluster or "", run.submit or 0))


def _run_for(message: Fact, runs: list[Run]) -> Run | None:
    """Among those with its submit time. A message with no cluster joins the one that it can."""
    index = _index_of(message)
    fitting = [run for run in runs if message.cluster in (None, run.cluster)]
    if type(message) is JobEnd and index:
        # Jobs that ended under different indexes come from different databases.
        fitting = [run for run in fitting if run.final_index in (None, index)]
    if len(fitting) > 1:
        fitting = [run for run in fitting if index in run.known_indexes] or fitting
        fitting = [
            r for r in fitting if (r.row or r.messages[0]).release == message.release
        ] or fitting
    if len(fitting) == 1:
        return fitting[0]
    return next((run for run in fitting if run.cluster == message.cluster), None)


def _without_strays(runs: list[Run]) -> list[Run]:
    """While slurmctld splits an array or requeues a job, a message can carry another submit time.

    slurmdbd goes by its index, and so do we, for messages that neither begin a row nor end one.
    """
    if len(runs) < 2:
        return runs
    kept: list[Run] = []
    by_index: dict[int, list[Run]] = defaultdict(list)
    for run in sorted(runs, key=lambda run: (not run.stands_alone, run.submit, run.cluster or "")):
        indexes = () if run.stands_alone else sorted(run.known_indexes)
        if homes := [home for index in indexes for home in by_index[index] if home.admits(run)]:
            home = min(homes, key=lambda home: abs((home.submit or 0) - (run.submit or 0)))
            home.messages += run.messages
        else:
            kept.append(run)
            for index in run.known_indexes:
                by_index[index].append(run)
    return kept


def _with_ends_of_sizes(runs: list[Run], endings: list[Fact]) -> list[Run]:
    """The end of an old size carries the submit time of the new one, so it has to be sought."""
    by_submit = sorted(runs, key=_submit)
    by_index: dict[int | None, list[Run]] = defaultdict(list)
    for run in by_submit:
        for known in run.known_indexes:
            by_index[known].append(run)
    made: dict[int, list[Run]] = defaultdict(list)
    for ending in sorted(endings, key=lambda message: (message.cluster is None, message.end_time)):
        time, index = ending.end_time, _index_of(ending)
        found = _last_before(time, by_index[index], ending)
        # A job that was resized in the second of its submission.
        found = found or _last_before(
            time + 1, [r for r in by_index[index][:1] if r.indexes], ending
        )
        if not found and (nearest := _last_before(time, by_submit, ending)):
            ends = (message.end_time for message in nearest.messages if type(message) is JobEnd)
            if not (index and nearest.known_indexes) and all(end == time for end in ends):
                found = nearest
        if not (found := found or next((run for run in made[time] if run.admits(ending)), None)):
            made[time].append(found := Run(ending.cluster, None))
        found.take(ending)
    runs = [*runs, *(run for same_time in made.values() for run in same_time)]
    _return_steps(runs)
    return [run for run in runs if run.row or run.messages]


def _submit(run: Run) -> int:
    return run.submit or 0


def _last_before(time: int, runs: list[Run], ending: Fact) -> Run | None:
    """`runs` must be sorted by submit time."""
    earlier = (runs[place] for place in reversed(range(bisect_left(runs, time, key=_submit))))
    return next((run for run in earlier if run.admits(ending)), None)


def _return_steps(runs: list[Run]) -> None:
    """A step's message goes to the earlier size whose index it has."""
    owners = {(run.cluster, index): run for run in runs for index in run.indexes}
    for run in runs:
        moved = {
            i: owners[key]
            for i in run.step_indexes - run.indexes
            if (key := (run.cluster, i)) in owners
        }
        if moved:
            messages, run.messages = run.messages, []
            for message in messages:
                owner = moved.get(message.index, run) if type(message) in _OF_STEPS else run
                owner.messages.append(message)
            run.step_indexes -= moved.keys()


def _grant_indexes(runs: list[Run], grants: list[Fact]) -> None:
    """Up to 24.05 a job's index may be only in slurmdbd's reply, which has no submit time.

    slurmdbd counts upwards, so several indexes go to the runs in the order of their starts.
    """
    for cluster in {run.cluster for run in runs if run.cluster and not run.known_indexes}:
        own = [run for run in runs if run.cluster == cluster]
        lacking = [run for run in own if not run.known_indexes]
        free = {grant.index for grant in grants if grant.cluster == cluster} - NO_INDEX
        free = free.difference(*(run.indexes | run.step_indexes for run in own))
        starts = [[m[STAMP] for m in run.messages if type(m) is JobStart] for run in lacking]
        if len(lacking) == len(free) and (len(free) == 1 or all(starts)):
            places = sorted(range(len(lacking)), key=starts.__getitem__)
            for place, index in zip(places, sorted(free), strict=True):
                lacking[place].indexes = {index}
