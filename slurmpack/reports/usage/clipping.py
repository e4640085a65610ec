"""How much of a job lies in a span of time: the rules of slurmdbd's rollup, which sreport shows.

if held := time_held(job, now):
    allocated_seconds(job, clipped(job, held, month_start, month_end))    # {1: 7200, 5: 3600}
"""

from __future__ import annotations

from functools import lru_cache

from slurmpack.jobs.timing import overlap
from slurmpack.messages import tres
from slurmpack.messages.tres_texts import counts_in
from slurmpack.reports.usage.allocations import Allocation
from slurmpack.wire.sentinels import NO_VAL64

Clip = tuple[int, int]
"""Seconds, and those of them in which the job was not suspended."""
_ENERGY_ENTRY = f",{tres.ENERGY}="
_DIGITS_OF_SENTINELS = len(str(NO_VAL64))


def time_held(job: Allocation, now: int) -> tuple[int, int] | None:
    """From when to when it held its resources. None if it never started.

    An unfinished job holds them until `now`. A later size of a resized job is stored with the
    first size's start, and with the time of the resize as its submit time.
    """
    if not job.start_time:
        return None
    start, end = job.start_time, job.end_time
    if job.submit_time and job.submit_time > start:
        start = job.submit_time
    if not end:
        return start, max(start, now)
    return (start if start < end else end), end


def clipped(job: Allocation, held: tuple[int, int], start: int, end: int) -> Clip:
    """The part of `held` from `start` up to `end`."""
    first, last = held
    start, end = (start if start > first else first), (end if end < last else last)
    if end <= start:
        return 0, 0
    if job.suspensions:
        suspended = overlap(job.suspensions, start, end)
    elif total := job.suspended_seconds:
        # The input has only the sum, so it is spread evenly, in a way that keeps the parts' sum.
        length = last - first
        suspended = total * (end - first) // length - total * (start - first) // length
    else:
        return end - start, end - start
    return end - start, max(0, end - start - suspended)


def allocated_seconds(job: Allocation, clip: Clip) -> dict[int, int]:
    """Count times seconds, by TRES id."""
    return times_seconds(resources_of(job)[0], clip)


def times_seconds(counts: dict[int, int], clip: Clip) -> dict[int, int]:
    """A suspension frees only CPUs."""
    seconds, active = clip
    return {id_: count * (active if id_ == tres.CPU else seconds) for id_, count in counts.items()}


def resources_of(job: Allocation) -> tuple[dict[int, int], int | None]:
    """The counts by TRES id, which equal allocations share, and the joules.

    Slurm keeps a job's energy among its TRES, but that is a total and no allocation. It also makes
    each job's text different, so it is cut out before the text is looked up.
    """
    before, _, rest = f",{job.tres_alloc or ''}".partition(_ENERGY_ENTRY)
    joules, _, after = rest.partition(",")
    is_measured = joules.isdecimal() and len(joules) < _DIGITS_OF_SENTINELS
    return _counts(before, after), int(joules) if is_measured else None


@lru_cache(maxsize=4096)
def _counts(before: str, after: str) -> dict[int, int]:
    return {id_: count for id_, count in counts_in(f"{before},{after}").items() if count < NO_VAL64}
