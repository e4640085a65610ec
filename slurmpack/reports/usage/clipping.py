"""How much of a job lies in a span of time: the rules of slurmdbd's rollup, which sreport shows.

if held := time_held(job, now):
    allocated_seconds(job, clipped(job, held, month_start, month_end))    # {1: 7200, 5: 3600}
"""

from __future__ import annotations

from typing import NamedTuple

from slurmpack.jobs.timing import overlap
from slurmpack.messages import tres
from slurmpack.messages.tres_texts import counts_in
from slurmpack.reports.usage.allocations import Allocation
from slurmpack.wire.sentinels import NO_VAL64


class Clip(NamedTuple):
    seconds: int
    active_seconds: int
    """Those in which the job was not suspended."""


def time_held(job: Allocation, now: int) -> tuple[int, int] | None:
    """From when to when it held its resources. None if it never started.

    An unfinished job holds them until `now`. A later size of a resized job is stored with the
    first size's start, and with the time of the resize as its submit time.
    """
    if not job.start_time:
        return None
    start = max(job.start_time, job.submit_time or 0)
    end = job.end_time or max(start, now)
    return min(start, end), end


def clipped(job: Allocation, held: tuple[int, int], start: int, end: int) -> Clip:
    """The part of `held` from `start` up to `end`."""
    start, end = max(start, held[0]), min(end, held[1])
    if end <= start:
        return Clip(0, 0)
    if job.suspensions:
        return Clip(end - start, max(0, end - start - overlap(job.suspensions, start, end)))
    suspended = 0
    if job.suspended_seconds:
        # The input has only the sum, so it is spread evenly, in a way that keeps the parts' sum.
        total, length = job.suspended_seconds, held[1] - held[0]
        suspended = total * (end - held[0]) // length - total * (start - held[0]) // length
    return Clip(end - start, max(0, end - start - suspended))


def allocated_seconds(job: Allocation, clip: Clip) -> dict[int, int]:
    """Count times seconds, by TRES id. A suspension frees only CPUs. Energy is no allocation."""
    return {
        id_: count * (clip.active_seconds if id_ == tres.CPU else clip.seconds)
        for id_, count in counts_in(job.tres_alloc).items()
        if id_ != tres.ENERGY and count < NO_VAL64
    }
