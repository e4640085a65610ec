"""A row's times as slurmdbd answers them: with its gaps filled, and for `sacct -T` cut to a range.

`now` is where the clock stops for what is unfinished.
"""

from __future__ import annotations

from typing import NamedTuple

from slurmpack.jobs.rows import Job, Step
from slurmpack.messages.states import JOB_RESIZING, BaseState


class Window(NamedTuple):
    start: int
    """0 for none."""
    end: int | None
    cuts_steps: bool = True


class Timing(NamedTuple):
    """None is what is unset, or what the input can't tell."""

    start: int | None
    end: int | None
    state: int | None
    suspended: int | None
    elapsed: int | None


def job_timing(job: Job, now: int, window: Window | None = None) -> Timing:
    start, end = job.time_start, job.time_end
    if start and end and start > end:
        start = end
    suspended = _suspended(job, job.time_suspended, job.state, now)
    if window:
        whole = start, end or now
        end = min(end or now, window.end or end or now)
        if start:
            start = max(start, window.start)
        elif job.is_described or not job.nodelist:
            start, suspended = end, 0
        if start and suspended and (start, end) != whole:
            suspended = _suspended_between(job, start, end)
    return Timing(start, end, job.state, suspended, _elapsed(job, start, end, suspended, now))


def step_timing(step: Step, job: Job, now: int, window: Window | None = None) -> Timing:
    """As in slurmdbd, a step that is cut to a range keeps all of its suspended time."""
    start, end, state = step.time_start, step.time_end, step.state
    if not end and job.time_end and job.state != JOB_RESIZING:
        end, state = job.time_end, job.state
    if window and window.cuts_steps:
        end = min(end or now, window.end or end or now)
        start = max(start, window.start) if start else end
        if start > end:
            return Timing(None, None, state, step.time_suspended, 0)
    suspended = _suspended(job, step.time_suspended, state, now)
    return Timing(start, end, state, suspended, _elapsed(step, start, end, suspended, now))


def _suspended(job: Job, seconds: int | None, state: int | None, now: int) -> int | None:
    """The stored seconds leave out a suspension that hasn't ended."""
    if seconds is not None and job.suspensions and state == BaseState.SUSPENDED:
        since, until = job.suspensions[-1]
        return seconds if until else seconds + max(0, now - since)
    return seconds


def _suspended_between(job: Job, start: int, end: int) -> int | None:
    return overlap(job.suspensions, start, end) if job.suspensions else None


def overlap(spans: list[tuple[int, int | None]], start: int, end: int) -> int:
    """The seconds of the spans that lie between two times. A span with no end goes on."""
    return sum(max(0, min(until or end, end) - max(since, start)) for since, until in spans)


def _elapsed(
    row: Job | Step, start: int | None, end: int | None, suspended: int | None, now: int
) -> int | None:
    if not start:
        return 0 if row.is_described or (end and not row.nodelist) else None
    if suspended is None:
        return None
    seconds = (end or now) - start - suspended
    return seconds if seconds > 0 else 0
