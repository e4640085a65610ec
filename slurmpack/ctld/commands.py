"""The requests that submit, cancel, requeue and suspend jobs."""

from __future__ import annotations

from signal import SIGKILL, SIGTERM
from typing import Any

from slurmpack.ctld.cluster import Cluster
from slurmpack.ctld.jobs import Job
from slurmpack.ctld.queries import encoded_job
from slurmpack.ctld.replies import Handler, Refused, Request, step_id_of
from slurmpack.ctld.selection import error_in, for_each, jobs_named
from slurmpack.ctld.submission import checked_job, enqueue
from slurmpack.dbd.records import values_of
from slurmpack.messages.rpc import job_control, submission
from slurmpack.messages.states import BaseState
from slurmpack.wire import NO_VAL
from slurmpack.wire.hostlist import compress_hostlist, expand_hostlist

_ONLY_SOME_PROCESSES = 1 | 4 | 8
"""scancel's flags for `--batch`, for steps alone, and for `--full`."""
_VERBOSE, _REQUEUE_HOLD, _ONLY_UNFINISHED, _RESUME = 2048, 1 << 11, 1, 1


class Commands:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def handlers(self) -> dict[str, Handler]:
        return {
            "REQUEST_CANCEL_JOB_STEP": self._cancel_step,
            "REQUEST_JOB_REQUEUE": self._requeue,
            "REQUEST_JOB_WILL_RUN": self._will_run,
            "REQUEST_KILL_JOB": self._cancel_job,
            "REQUEST_KILL_JOBS": self._cancel_jobs,
            "REQUEST_SUBMIT_BATCH_JOB": self._submit,
            "REQUEST_SUSPEND": self._suspend,
        }

    def _submit(self, request: Request) -> object:
        job = checked_job(self._cluster, request.body, request.uid, request.release)
        job = enqueue(job, request.body)
        encoded_job(job, request.release)  # So that the first squeue of many jobs is quick too.
        step_id = {"job_id": job.id, "step_id": NO_VAL, "step_het_comp": NO_VAL}
        return request.reply(submission.ResponseSubmitBatchJob, step_id=step_id)

    def _will_run(self, request: Request) -> object:
        job = checked_job(self._cluster, request.body, request.uid, request.release)
        for partition in job.partitions:
            if placement := job.demand.place(partition.nodes, as_if_idle=True):
                return request.reply(
                    submission.ResponseJobWillRun,
                    step_id={"job_id": self._cluster.next_id()},
                    node_list=compress_hostlist(node.name for node in placement),
                    part_name=partition.name,
                    proc_cnt=job.info.num_cpus,
                    start_time=max(job.begin_time, self._cluster.now),
                )
        raise Refused("ESLURM_REQUESTED_PART_CONFIG_UNAVAILABLE")

    def _cancel_job(self, request: Request) -> object:
        body = request.body
        name = body.sjob_id or str(body.step_id.job_id)
        jobs = jobs_named(self._cluster, name, drops_waiting=body.signal == SIGKILL)
        errors = [error_in(lambda job: self._signal(job, body), job) for job in jobs]
        serious = [error for error in errors if error and error != "ESLURM_ALREADY_DONE"]
        return request.return_code(next(iter(serious or (errors if all(errors) else ())), None))

    def _cancel_jobs(self, request: Request) -> object:
        body, results = request.body, []
        outcomes: list[tuple[int, int, int, str | None]] = []
        jobs = [] if body.jobs_array else list(self._cluster.jobs.by_id.values())
        for name in body.jobs_array:
            try:
                jobs += jobs_named(
                    self._cluster, name, drops_waiting=body.signal == SIGKILL and not _filters(body)
                )
            except Refused as refusal:
                job_id, _, task = name.partition("_")
                number = int(job_id) if job_id.isdecimal() else 0
                outcomes.append(
                    (number, int(task) if task.isdecimal() else NO_VAL, number, refusal.error)
                )
        for job in jobs:
            if _matches(job, body) and (body.jobs_array or not job.has_ended):
                error = error_in(lambda job: self._signal(job, body), job)
                outcomes.append(
                    (job.info.array_job_id or job.id, job.info.array_task_id, job.id, error)
                )
        for job_id, task_id, real_id, error in outcomes:
            if error or body.flags & _VERBOSE:
                named = {"step_id": values_of(step_id_of(job_id)), "array_task_id": task_id}
                result = {"id": named | {"het_job_offset": NO_VAL}, "real_job_id": real_id}
                results.append(
                    result | {"error_code": request.code(error), "error_msg": _text_of(error)}
                )
        return request.reply(job_control.ResponseKillJobs, job_responses=results)

    def _signal(self, job: Job, body: Any) -> None:
        if job.has_ended:
            raise Refused("ESLURM_ALREADY_DONE")
        if body.signal == SIGKILL and not (job.is_running and body.flags & _ONLY_SOME_PROCESSES):
            job.end(BaseState.CANCELLED)
        elif not job.is_running:
            raise Refused("ESLURM_TRANSITION_STATE_NO_UPDATE")
        else:
            self._pass_on(job, None, body)
            if body.signal == SIGKILL and not job.on_slurmd:
                job.end(BaseState.CANCELLED)

    def _pass_on(self, job: Job, step: int | None, body: Any) -> None:
        job.signals.append(body.signal)
        for observer in self._cluster.signal_observers:
            observer(job, step, body.signal, body.flags)

    def _cancel_step(self, request: Request) -> object:
        body = request.body
        if not (job := self._cluster.jobs.by_id.get(body.step_id.job_id)):
            raise Refused("ESLURM_INVALID_JOB_ID")
        if body.step_id.step_id == NO_VAL:
            self._signal(job, body)
            return request.return_code()
        if job.has_ended:
            raise Refused("ESLURM_ALREADY_DONE")
        steps = {step.number: step for step in job.steps.values()}
        if not (step := steps.get(body.step_id.step_id)):
            raise Refused("ESLURM_INVALID_JOB_ID")
        if not step.is_running:
            raise Refused("ESLURM_ALREADY_DONE")
        if body.signal == SIGKILL:
            step.cancelled_by = request.uid
        self._pass_on(job, step.number, body)
        if body.signal in (SIGKILL, SIGTERM) and not job.on_slurmd:
            step.end(body.signal)
        return request.return_code()

    def _requeue(self, request: Request) -> object:
        def requeue(job: Job) -> None:
            if request.body.flags & _ONLY_UNFINISHED and not job.is_active:
                return
            if not job.info.requeue:
                raise Refused("ESLURM_DISABLED")
            if job.is_pending:
                raise Refused("ESLURM_JOB_PENDING")
            job.requeue(hold=bool(request.body.flags & _REQUEUE_HOLD))

        return for_each(self._cluster, request, requeue)

    def _suspend(self, request: Request) -> object:
        def suspend(job: Job) -> None:
            resumes = request.body.op == _RESUME
            if not job.is_active:
                raise Refused("ESLURM_JOB_PENDING" if job.is_pending else "ESLURM_ALREADY_DONE")
            if resumes and job.is_running:
                raise Refused("ESLURM_JOB_NOT_SUSPENDED")
            if resumes or job.is_running:
                job.suspend(resume=resumes)

        return for_each(self._cluster, request, suspend)


def _text_of(error: str | None) -> str | None:
    """scancel prints the controller's words for an error, and has none of its own."""
    return error and {
        "ESLURM_ALREADY_DONE": "Job/step already completing or completed",
        "ESLURM_INVALID_JOB_ID": "Invalid job id specified",
    }.get(error, "Job can not be altered now, try again later")


def _filters(body: Any) -> dict[str, object]:
    wanted = {"account": body.account, "name": body.job_name, "qos": body.qos, "wckey": body.wckey}
    wanted |= {"resv_name": body.reservation, "user_id": body.user_id if body.user_name else None}
    wanted |= {"partition": body.partition, "nodes": body.nodelist}
    wanted["job_state"] = body.state if body.state <= max(BaseState) else None
    return {name: value for name, value in wanted.items() if value is not None}


def _matches(job: Job, body: Any) -> bool:
    wanted = _filters(body)
    if "nodes" in wanted and not set(job.nodes) & set(expand_hostlist(str(wanted.pop("nodes")))):
        return False
    if "partition" in wanted and wanted.pop("partition") not in (job.info.partition or "").split(
        ","
    ):
        return False
    is_in_state = wanted.pop("job_state", job.base_state) == job.base_state
    return is_in_state and all(getattr(job.info, name) == value for name, value in wanted.items())
