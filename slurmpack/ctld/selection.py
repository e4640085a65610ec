"""The jobs that a request names, and its outcome for each."""

from __future__ import annotations

import re
from collections.abc import Callable

from slurmpack.ctld.arrays import each_task, parse_tasks
from slurmpack.ctld.cluster import Cluster
from slurmpack.ctld.jobs import Job
from slurmpack.ctld.replies import Refused, Request
from slurmpack.messages.rpc import job_control
from slurmpack.wire.bitmaps import range_text

_JOB_NAME = re.compile(r"([0-9]{1,10})(?:_(\*|[][0-9,:%-]+))?")
Change = Callable[[Job], object]


def jobs_named(cluster: Cluster, name: str, *, drops_waiting: bool = False) -> list[Job]:
    """The records for `7`, `7_3` or `7_[1-4]`. A waiting task that is named gets its own.

    With `drops_waiting` it is cancelled as Slurm does it, and leaves no trace.
    """
    if not (match := _JOB_NAME.fullmatch(name)):
        raise Refused("ESLURM_INVALID_JOB_ID")
    job_id, wanted = int(match[1]), match[2] or "*"
    jobs = [job for job in cluster.named(job_id, "*") if job.is_listed]
    if wanted != "*" and jobs:
        tasks, head = parse_tasks(wanted, cluster.settings["MaxArraySize"]), jobs[0]
        jobs = [job for job in jobs if job.task is not None and tasks >> job.task & 1]
        waiting = head.waiting_tasks & tasks if head.is_pending else 0
        if waiting and waiting == head.waiting_tasks:
            jobs.append(head)
        elif waiting and drops_waiting:
            head.waiting_tasks -= waiting
            head.changed()
            return jobs
        else:
            jobs += map(head.split, each_task(waiting))
    if not jobs:
        raise Refused("ESLURM_INVALID_JOB_ID")
    return jobs


def for_each(cluster: Cluster, request: Request, change: Change) -> object:
    """The tasks of an array each have their own outcome."""
    jobs = jobs_named(cluster, request.body.job_id_str or str(request.body.step_id.job_id))
    outcomes = [(job, error_in(change, job)) for job in jobs]
    if not jobs[0].info.array_job_id or not any(error for _, error in outcomes):
        return request.return_code(outcomes[0][1])
    tasks: dict[str | None, list[int]] = {}
    for job, error in outcomes:
        own = each_task(job.waiting_tasks) if job.task is None else [job.task]
        tasks.setdefault(error, []).extend(own)
    array_id = jobs[0].info.array_job_id
    errors = [
        {
            "error_code": request.code(error),
            "job_array_id": f"{array_id}_{range_text(sorted(own))}",
        }
        for error, own in tasks.items()
    ]
    return request.reply(job_control.ResponseJobArrayErrors, errors=errors)


def error_in(change: Change, job: Job) -> str | None:
    try:
        change(job)
    except Refused as refusal:
        return refusal.error
    return None
