"""Sorts all that is known of one job id into jobs, and replays it in an order of its own."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from slurmpack.jobs import archived, rows, updates
from slurmpack.jobs.rows import Job, Step
from slurmpack.messages.states import JOB_RESIZING
from slurmpack.wire.releases import Release, V
from slurmpack.wire.sentinels import known32

Stamp = tuple[bool, float, int]
"""When a message was seen: captured ones by their time, then queued ones; then by offset."""
SUBMIT_FIELDS = {
    "DBD_JOB_START": "submit_time",
    "DBD_JOB_SUSPEND": "submit_time",
    "DBD_JOB_COMPLETE": "submit_time",
    "DBD_STEP_START": "job_submit_time",
    "DBD_STEP_COMPLETE": "job_submit_time",
    "job_table": "time_submit",
}


class Fact(NamedTuple):
    type: str
    release: Release
    cluster: str | None
    origin: str
    stamp: Stamp
    body: Any

    @property
    def is_resize(self) -> bool:
        return bool(getattr(self.body, "job_state", 0) & JOB_RESIZING)

    @property
    def db_index(self) -> int | None:
        # Before 21.08 the start of a new size carries the index of the old one.
        if self.release < V.v21_08 and self.type == "DBD_JOB_START" and self.is_resize:
            return None
        index = self.body.job_db_inx if self.type == "job_table" else self.body.db_index
        return None if index in rows.JOB_UNSET["job_db_inx"] else index


@dataclass(slots=True)
class Run:
    """The facts of one row of the job table."""

    cluster: str | None
    submit: int | None
    facts: list[Fact] = field(default_factory=list)
    db_indexes: set[int] = field(default_factory=set)

    def take(self, fact: Fact) -> None:
        self.facts.append(fact)
        if index := fact.db_index:
            self.db_indexes.add(index)

    @property
    def stands_alone(self) -> bool:
        starts = self.of_type("DBD_JOB_START")
        is_begun = any(f.is_resize or not updates.updates_row(f.body, f.release) for f in starts)
        return is_begun or bool(self.of_type("DBD_JOB_COMPLETE", "job_table"))

    def admits(self, other: Run | Fact) -> bool:
        return None in (self.cluster, other.cluster) or self.cluster == other.cluster

    def of_type(self, *types: str) -> list[Fact]:
        return [fact for fact in self.facts if fact.type in types]


def runs_of(facts: list[Fact]) -> list[Run]:
    """`facts` are in the order of their stamps. The runs are by cluster, then submit time."""
    if len(facts) == 1 and (row := facts[0]).type == "job_table":
        only = Run(row.cluster, row.body.time_submit or 0)
        only.take(row)
        return [only]
    resizes = [fact for fact in facts if fact.is_resize]
    endings = [fact for fact in resizes if fact.type == "DBD_JOB_COMPLETE"]
    resize_times = {fact.body.end_time for fact in endings}
    resize_times |= {fact.body.eligible_time for fact in resizes if fact.type == "DBD_JOB_START"}
    by_submit: dict[int, list[Run]] = defaultdict(list)
    for fact in sorted(facts, key=lambda fact: fact.cluster is None):
        if fact.type == "DBD_JOB_COMPLETE" and fact.is_resize:
            continue
        submit = getattr(fact.body, SUBMIT_FIELDS[fact.type]) or 0
        # A new size counts as submitted at the resize, which a job start gives as eligible time.
        if fact.type == "DBD_JOB_START" and fact.body.eligible_time in resize_times:
            submit = fact.body.eligible_time
        if not (run := _in_cluster_of(fact, by_submit[submit])):
            by_submit[submit].append(run := Run(fact.cluster, submit))
        run.take(fact)
    runs = _without_strays([run for same_time in by_submit.values() for run in same_time])
    for fact in sorted(endings, key=lambda fact: (fact.cluster is None, fact.body.end_time)):
        if not (run := _resized_by(fact, runs)):
            runs.append(run := Run(fact.cluster, None))
        run.take(fact)
    for run in runs:
        run.facts.sort(key=lambda fact: fact.stamp)
    return sorted(runs, key=lambda run: (run.cluster or "", run.submit or 0))


def _in_cluster_of(fact: Fact, runs: list[Run]) -> Run | None:
    """A fact that names no cluster joins the one run that it can belong to."""
    if fact.cluster is None:
        fitting = runs if len(runs) == 1 else [r for r in runs if fact.db_index in r.db_indexes]
        if len(fitting) == 1:
            return fitting[0]
    return next((run for run in runs if run.cluster == fact.cluster), None)


def _without_strays(runs: list[Run]) -> list[Run]:
    """While slurmctld splits an array or requeues a job, a message can carry another submit time.

    slurmdbd goes by its index, and so do we, for facts that neither begin a row nor end one.
    """
    if len(runs) < 2:
        return runs
    kept: list[Run] = []
    for run in sorted(runs, key=lambda run: (not run.stands_alone, run.submit, run.cluster or "")):
        others = () if run.stands_alone else kept
        if homes := [h for h in others if h.db_indexes & run.db_indexes and h.admits(run)]:
            home = min(homes, key=lambda home: abs((home.submit or 0) - (run.submit or 0)))
            home.facts += run.facts
        else:
            kept.append(run)
    return kept


def _resized_by(ending: Fact, runs: list[Run]) -> Run | None:
    """The end of an old size carries the submit time of the new one."""
    time, index = ending.body.end_time, ending.db_index

    def fits(run: Run) -> bool:
        if not run.admits(ending):
            return False
        if index and run.db_indexes:
            return index in run.db_indexes and (run.submit or 0) <= time
        ends = (fact.body.end_time for fact in run.of_type("DBD_JOB_COMPLETE"))
        return (run.submit or 0) < time and all(end == time for end in ends)

    return max(filter(fits, runs), key=lambda run: run.submit or 0, default=None)


def jobs_of(job_id: int, runs: list[Run], flushes: Mapping[str, set[int]]) -> list[Job]:
    """`flushes` are the times of cold starts, by cluster or else by origin."""
    if len(runs) == 1 and [fact.type for fact in runs[0].facts] == ["job_table"]:
        # Nearly every job of a large input is one archived row, with nothing to replay.
        (row,) = runs[0].facts
        job = archived.job_from(row.body, row.release)
        job.cluster, job.origin, job.id_job = row.cluster, row.origin, job_id
        return [job]
    jobs: list[Job] = []
    running: dict[tuple[int, int | None], Step] = {}
    for run in runs:
        if not (jobs and jobs[-1].state == JOB_RESIZING and jobs[-1].time_end == run.submit):
            running = {}
        job = _replayed(job_id, run, running)
        if not job.time_end and flushes:
            origins = {fact.cluster or fact.origin for fact in run.facts}
            times = (time for origin in origins for time in flushes.get(origin, ()))
            if time := min((time for time in times if time > (run.submit or 0)), default=None):
                updates.flush(job, time)
        jobs.append(job)
    for job, run in zip(jobs, runs, strict=True):
        _finish(job, run)
    return jobs


def _replayed(job_id: int, run: Run, running: dict[tuple[int, int | None], Step]) -> Job:
    """`running` holds the unfinished steps of the job's earlier sizes, and gains this one's."""
    job = Job(
        release=max(fact.release for fact in run.facts),
        cluster=run.cluster,
        origin=min(fact.origin for fact in run.facts),
        id_job=job_id,
        job_db_inx=max(run.db_indexes, default=None),
        time_submit=run.submit,
    )
    steps: dict[tuple[int, int | None], Step] = {}

    def step_of(fact: Fact, earlier: dict[tuple[int, int | None], Step]) -> Step:
        key = fact.body.step_id.step_id, known32(fact.body.step_id.step_het_comp)
        if key not in steps and key not in earlier:
            steps[key] = Step(release=fact.release, id_step=key[0], step_het_comp=key[1])
        return steps.get(key) or earlier[key]

    for fact in sorted(run.of_type("DBD_JOB_START"), key=lambda fact: bool(fact.body.start_time)):
        updates.start_job(job, fact.body, fact.release)
    for fact in run.of_type("DBD_STEP_START"):
        updates.start_step(step_of(fact, {}), fact.body, fact.release)
    endings = run.of_type("DBD_STEP_COMPLETE", "DBD_JOB_COMPLETE")
    for fact in sorted(endings, key=lambda fact: fact.body.end_time):
        if fact.type == "DBD_JOB_COMPLETE":
            updates.complete_job(job, fact.body, fact.release)
        else:
            updates.complete_step(job, step_of(fact, running), fact.body, fact.release)
    if not job.is_described:
        job.id_assoc = max(getattr(fact.body, "assoc_id", 0) for fact in run.facts)
    job.steps = sorted(steps.values(), key=rows.step_order)
    running.update((key, step) for key, step in steps.items() if not step.time_end)
    return job


def _finish(job: Job, run: Run) -> None:
    archived_rows = sorted(run.of_type("job_table"), key=lambda fact: fact.body.mod_time or 0)
    if len(archived_rows) < len(run.facts):
        suspensions = [fact.body for fact in run.of_type("DBD_JOB_SUSPEND")]
        updates.suspend(job, sorted(suspensions, key=lambda message: message.suspend_time))
        for row in job.rows:
            rows.clear_unset(row)
    for fact in archived_rows:
        # A later message can clear these, so an archived None is not a gap.
        job.array_task_str = job.kill_requid = None
        rows.lay_over(job, archived.job_from(fact.body, fact.release))
