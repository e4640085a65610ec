"""What a job's steps used, as seff counts it. None if no step was measured."""

from __future__ import annotations

from slurmpack.jobs.rows import Job, Step
from slurmpack.messages import tres
from slurmpack.messages.tres_texts import count_in


def cpu_seconds(job: Job) -> float | None:
    microseconds = [
        (step.user_sec + step.sys_sec) * 1_000_000 + (step.user_usec or 0) + (step.sys_usec or 0)
        for step in job.steps
        if step.user_sec is not None and step.sys_sec is not None
    ]
    return sum(microseconds) / 1e6 if microseconds else None


def peak_memory_bytes(job: Job) -> int | None:
    """That of the step whose tasks' peaks add up to the most."""
    return max((size for size in map(_memory, job.steps) if size is not None), default=None)


def _memory(step: Step) -> int | None:
    if (total := count_in(step.tres_usage_in_tot, tres.MEM)) is not None:
        return total
    # Archives up to 17.11 have only the tasks' average.
    average = count_in(step.tres_usage_in_ave, tres.MEM)
    return None if average is None or step.task_cnt is None else average * step.task_cnt
