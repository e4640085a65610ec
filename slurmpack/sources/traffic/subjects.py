"""The job or step that a request is about, so that its reply can name it too."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from slurmpack.protocol.job_credentials import grant_in
from slurmpack.sources.filters.job_ids import is_job_id, job_ids_in
from slurmpack.sources.traffic.kinds import MessageKind
from slurmpack.wire.sentinels import BATCH_STEP
from slurmpack.wire.step_ids import StepId

BATCH_ENDS = ("REQUEST_COMPLETE_BATCH_SCRIPT", "REQUEST_COMPLETE_BATCH_JOB")
_ABOUT_BATCH_STEP = (*BATCH_ENDS, "REQUEST_BATCH_JOB_LAUNCH")
"""These name only the job, in some releases or in all."""
_NAMED_BY_CREDENTIAL = ("REQUEST_BATCH_JOB_LAUNCH", "REQUEST_LAUNCH_PROLOG")
"""From 25.11 these name their job nowhere else."""
_SPECIAL = {*_ABOUT_BATCH_STEP, *_NAMED_BY_CREDENTIAL, "REQUEST_DBD_RELAY", "REQUEST_CTLD_MULT_MSG"}


def subject_of(kind: MessageKind, body: Any) -> tuple[StepId | None, list[str] | None]:
    """The one job or step, and the ids as given if they say more: `12_3`, or several jobs."""
    if body is None:
        return None, None
    step = body.step_id if kind.has_step_id else None
    if not kind.job_fields and kind.name not in _SPECIAL:
        return (step if isinstance(step, StepId) and is_job_id(step.job_id) else None), None
    given = _ids_given(kind, body) if kind.job_fields else []
    if kind.name == "REQUEST_DBD_RELAY":
        step = getattr(body.data, "step_id", None)
    elif kind.name == "REQUEST_CTLD_MULT_MSG":
        steps = (getattr(item.msg.data, "step_id", None) for item in body.my_list)
        given = list(dict.fromkeys(str(s.job_id) for s in steps if s and is_job_id(s.job_id)))
    if not (isinstance(step, StepId) and is_job_id(step.job_id)):
        step = _only_job(given) if given else _granted_job(kind, body)
    if step and kind.name in _ABOUT_BATCH_STEP:
        step = replace(step, step_id=BATCH_STEP)
    says_more = given and not (step and given == [str(step.job_id)])
    return step, given if says_more and kind.channel == "rpc" else None


def _ids_given(kind: MessageKind, body: Any) -> list[str]:
    ids = []
    for field in kind.job_fields:
        value = getattr(body, field)
        for each in value if isinstance(value, list) else [value]:
            if each if isinstance(each, str) else is_job_id(each):
                ids.append(str(each))
    return list(dict.fromkeys(ids))


def _only_job(given: list[str]) -> StepId | None:
    jobs = {job for text in given for job in job_ids_in(text) if is_job_id(job)}
    return StepId(job_id=jobs.pop()) if len(jobs) == 1 else None


def _granted_job(kind: MessageKind, body: Any) -> StepId | None:
    if kind.name not in _NAMED_BY_CREDENTIAL:
        return None
    grant = grant_in(body, kind.release)
    return StepId(job_id=grant.step_id.job_id) if grant else None
