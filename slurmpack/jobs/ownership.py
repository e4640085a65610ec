"""Gives archived steps and suspensions, the parts, to their jobs by `rules.OWNERS`."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter

from slurmpack.jobs import archived, rows
from slurmpack.jobs.copies import winners
from slurmpack.jobs.facts import Fact, SuspendRow
from slurmpack.jobs.rows import Job, Step
from slurmpack.jobs.rules import LARGEST_CLOCK_SKEW, LAST_TIME, OWNERS, STEP_COPIES, Owners
from slurmpack.wire.sentinels import NO_VAL

Place = tuple[str | None, int]
"""A cluster, and a row of its job table."""
JobKey = tuple[object, ...]
_number_of = attrgetter("id_step", "step_het_comp")


def place_of(job: Job) -> Place:
    return job.cluster, job.job_db_inx or 0


def key_of(job: Job) -> JobKey:
    """Tells the jobs of one place apart, and sorts them as `rules.JOB_COPIES` does."""
    submit, start, end = job.time_submit or 0, job.time_start or 0, job.time_end or 0
    return submit, job.id_job or 0, start, job.release, end


def by_place(parts: Iterable[Fact]) -> dict[Place, list[Fact]]:
    found = defaultdict(list)
    for part in parts:
        found[part.cluster, part.index or 0].append(part)
    return found


def shared_out(parts: list[Fact], jobs: Sequence[Job]) -> dict[JobKey | None, list[Fact]]:
    """The parts of one place by the key of their owner, and under None those that have none."""
    if len(jobs) == 1 and _can_own(jobs[0]) and _spans_all(jobs[0], parts):
        return {key_of(jobs[0]): parts}
    jobs = sorted(filter(_can_own, jobs), key=key_of)
    groups = {
        release: [[job for job in jobs if _is_among(job, owners, release)] for owners in OWNERS]
        for release in {part.release for part in parts}
    }
    shares: dict[JobKey | None, list[Fact]] = defaultdict(list)
    for part in parts:
        found = (_nearest(group, _clipped(part.time_start)) for group in groups[part.release])
        owner = next(filter(None, found), None)
        shares[key_of(owner) if owner else None].append(part)
    return shares


def _can_own(job: Job) -> bool:
    return bool(job.job_db_inx and (job.cluster or job.is_archived))


def _spans_all(job: Job, parts: list[Fact]) -> bool:
    submit, end = job.time_submit or 0, job.time_end or LAST_TIME
    for part in parts:
        if not submit <= (part.time_start or submit) <= end:
            return False
    return submit > 0 and end <= LAST_TIME


def _is_among(job: Job, owners: Owners, release: str) -> bool:
    fits_release = job.release == release or not owners.share_its_release
    return job.is_archived == owners.are_archived and fits_release


def _clipped(time: int | None) -> int:
    return min(max(time or 0, 0), LAST_TIME)


def _nearest(jobs: list[Job], time: int) -> Job | None:
    def distance(job: Job) -> int:
        submit, end = _clipped(job.time_submit), _clipped(job.time_end or LAST_TIME)
        return max(submit - time, time - end, 0) if time else 0

    later = bisect_right(jobs, time, key=lambda job: _clipped(job.time_submit))
    nearest = min(jobs[max(0, later - 1) : later + 1], key=distance, default=None)
    return nearest if nearest and distance(nearest) <= LARGEST_CLOCK_SKEW else None


def attach(job: Job, parts: list[Fact]) -> None:
    step_rows = [part for part in parts if type(part) is not SuspendRow]
    if len(step_rows) < len(parts):
        suspensions = [part for part in parts if type(part) is SuspendRow]
        suspensions.sort(key=lambda part: part.time_end or 0)
        ends = {part.time_start or 0: part.time_end or None for part in suspensions}
        job.suspensions = sorted((dict(job.suspensions) | ends).items())
    steps = list(map(archived.step_from, step_rows))
    if len(set(map(_number_of, steps))) < len(steps):
        numbered = [
            row._replace(
                id_step=s.id_step,
                step_het_comp=NO_VAL if row.step_het_comp is None else row.step_het_comp,
            )
            for row, s in zip(step_rows, steps, strict=True)
        ]
        steps.clear()
        steps = list(map(archived.step_from, winners(numbered, STEP_COPIES)))
    job.steps = sorted(_laid_over(job.steps, steps) if job.steps else steps, key=rows.step_order)


def _laid_over(replayed: list[Step], archived_steps: list[Step]) -> Iterator[Step]:
    """A step from messages fills the gaps of the archived one with its number."""
    waiting = {_number_of(step): step for step in replayed}
    starts = {(step.id_step, step.step_het_comp, step.time_start) for step in archived_steps}
    for step in archived_steps:
        key = _number_of(step)
        known = waiting.get(key)
        # Among several with that number, one that began at the same time comes first.
        if known and (
            known.time_start == step.time_start or (*key, known.time_start) not in starts
        ):
            rows.lay_over(waiting.pop(key), step)
            step = known
        yield step
    yield from waiting.values()


def orphan(place: Place, parts: list[Fact]) -> Job | None:
    """A job with nothing but the steps, and no id."""
    releases = [part.release for part in parts if type(part) is not SuspendRow]
    if not releases:
        return None
    job = Job(release=max(releases), cluster=place[0], job_db_inx=place[1])
    attach(job, parts)
    return job


def with_parts(jobs: list[Job], parts: Iterable[Fact]) -> list[Job]:
    """Where all the possible owners are at hand: the jobs, then one for each place's orphans."""
    rivals = defaultdict(list)
    for job in jobs:
        rivals[place_of(job)].append(job)
    orphans = []
    for place, found in by_place(parts).items():
        shares = shared_out(found, rivals[place])
        for job in rivals[place]:
            attach(job, shares.pop(key_of(job), []))
        orphans.append(orphan(place, shares.get(None, [])))
    return [*jobs, *filter(None, orphans)]
