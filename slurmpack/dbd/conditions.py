"""A job query as the selection that `slurmpack sacct` uses."""

from __future__ import annotations

import datetime

from slurmpack.dbd.errors import Refusal
from slurmpack.jobs.selection import Selection, WantedJob
from slurmpack.messages import words
from slurmpack.messages.dbd.jobs import JobCond, SelectedStep
from slurmpack.messages.switches import ANY_JOB_FLAGS, JobQuery
from slurmpack.wire.hostlist import expand_hostlist
from slurmpack.wire.releases import Release
from slurmpack.wire.sentinels import known32


def selection_of(cond: JobCond, release: Release, now: int) -> Selection:
    """Of any cluster, since only the server knows that of a job that states none."""
    if cond.flags & JobQuery.RUNAWAY or cond.resv_list:
        what = "by a reservation's name" if cond.resv_list else "runaway jobs"
        raise Refusal("ESLURM_NOT_SUPPORTED", f"slurmpack does not select {what}")
    start, end = _time_range(cond, now)
    whole = cond.flags & (JobQuery.WHOLE_HETJOB | JobQuery.NO_WHOLE_HETJOB)
    return Selection(
        jobs=[wanted for step in cond.step_list or () for wanted in _wanted(step)],
        users=[str(uid) for uid in _numbers(cond.userid_list)],
        groups=[str(gid) for gid in _numbers(cond.groupid_list)],
        qos=[str(qos) for qos in _numbers(cond.qos_list)],
        accounts=_texts(cond.acct_list),
        partitions=_texts(cond.partition_list),
        job_names=_texts(cond.jobname_list),
        wckeys=_texts(cond.wckey_list),
        constraints=_texts(cond.constraint_list),
        states=_numbers(cond.state_list),
        associations=_numbers(cond.associd_list),
        reservations=_numbers(cond.resvid_list),
        reasons=[words.reason(number, release) for number in _numbers(cond.reason_list)],
        nodes=frozenset(expand_hostlist(cond.used_nodes)),
        flags=None if cond.db_flags == ANY_JOB_FLAGS else cond.db_flags,
        node_counts=_bounds(cond.nodes_min, cond.nodes_max),
        cpu_counts=_bounds(cond.cpus_min, cond.cpus_max),
        timelimits=_bounds(cond.timelimit_min, cond.timelimit_max),
        whole_hetjob=bool(whole & JobQuery.WHOLE_HETJOB) if whole else None,
        truncates=not cond.flags & JobQuery.NO_TRUNCATION,
        start=start or None,
        end=end or None,
        duplicates=bool(cond.flags & JobQuery.DUPLICATES),
        steps=not cond.flags & JobQuery.NO_STEPS,
    )


def _time_range(cond: JobCond, now: int) -> tuple[int, int]:
    """sacct fills in the defaults itself, but a program that uses libslurm leaves them to us."""
    start, end = cond.usage_start or 0, cond.usage_end or 0
    if cond.flags & JobQuery.NO_DEFAULT_USAGE:
        return start, end
    if not start and not cond.step_list:
        midnight = datetime.datetime.fromtimestamp(now).replace(hour=0, minute=0, second=0)
        start = now if cond.state_list else int(midnight.timestamp())
    return start, end or (start if cond.state_list and start else now + 1)


def _wanted(selected: SelectedStep) -> list[WantedJob]:
    step = selected.step_id
    job_id = known32(step.job_id) or None
    wanted = WantedJob(
        job_id=job_id,
        array_task=known32(selected.array_task_id),
        het_offset=known32(selected.het_job_offset),
        sluid=words.sluid(step.sluid).lower() if step.sluid and not job_id else None,
        step_id=known32(step.step_id),
        step_het_comp=known32(step.step_het_comp),
    )
    tasks = selected.array_bitmap.set if selected.array_bitmap else ()
    return [wanted._replace(array_task=task) for task in tasks] or [wanted]


def _texts(texts: list[str | None] | None) -> list[str]:
    return [text or "" for text in texts or ()]


def _numbers(texts: list[str | None] | None) -> list[int]:
    try:
        return [int(text) for text in _texts(texts)]
    except ValueError:
        raise Refusal("SLURM_ERROR", "the query has a name where an id belongs") from None


def _bounds(least: int | None, most: int | None) -> tuple[int, int] | None:
    return (least, most or least) if least else None
