"""The answers to slurmd, to slurmstepd, and to an srun inside a job."""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import Any

from slurmpack.ctld.queries import allocation_of
from slurmpack.ctld.replies import Handler, Refused, Request, Unsupported
from slurmpack.ctld.slurmd.agent import Agent
from slurmpack.ctld.slurmd.runs import Order, Run
from slurmpack.ctld.slurmd.settings import options_in
from slurmpack.messages import behaviour
from slurmpack.messages.numbers import names_by_number
from slurmpack.messages.rpc.allocation import ResponseHetJobAllocation
from slurmpack.messages.rpc.registration import ResponseNodeRegistration
from slurmpack.messages.rpc.replies import ResponseJobReady
from slurmpack.messages.rpc.srun import SrunTimeout
from slurmpack.messages.rpc.step_creation import ResponseStepLayout
from slurmpack.wire import NO_VAL

_WANTS_TRES = 2
"""In a registration's flags."""
_LAUNCH_FAILED = 1 << 8
"""In the flags of a request to requeue."""
_ALL_READY = 7
_DRAIN_WAIT = 1
"""Seconds. slurmd gives up a job first, and only then says whether its node is to blame."""
_NOT_THE_NODES_FAULT = (
    "ESLURMD_CREDENTIAL_REVOKED", "ESLURMD_GID_NOT_FOUND", "ESLURMD_INVALID_ACCT_FREQ",
    "ESLURMD_JOB_NOTRUNNING", "ESLURMD_STEP_NOTRUNNING", "ESLURMD_UID_NOT_FOUND",
    "ESLURM_ALREADY_DONE", "ESLURM_USER_ID_MISSING", "SLURM_COMMUNICATIONS_SEND_ERROR",
)  # fmt: skip


class Answers:
    """The handlers for requests from real nodes.

    `usual` are the fake's own handlers, which still answer for the jobs that the test runs.
    """

    def __init__(self, agent: Agent, usual: Mapping[str, Handler]) -> None:
        self._agent, self._cluster, self._usual = agent, agent.cluster, dict(usual)

    def handlers(self) -> dict[str, Handler]:
        return {
            "MESSAGE_EPILOG_COMPLETE": self._epilog_ended,
            "MESSAGE_NODE_REGISTRATION_STATUS": self._register,
            "REQUEST_COMPLETE_BATCH_SCRIPT": self._script_ended,
            "REQUEST_COMPLETE_PROLOG": self._prolog_ended,
            "REQUEST_HET_JOB_ALLOC_INFO": self._allocation,
            "REQUEST_JOB_END_TIME": self._end_time,
            "REQUEST_JOB_NOTIFY": self._notify,
            "REQUEST_JOB_READY": self._readiness,
            "REQUEST_JOB_REQUEUE": self._requeue,
            "REQUEST_JOB_STEP_CREATE": self._create_step,
            "REQUEST_STEP_COMPLETE": self._step_ended,
            "REQUEST_STEP_LAYOUT": self._layout,
        }

    def _run_in(self, request: Request) -> Run | None:
        return self._agent.runs.get(request.body.step_id.job_id)

    def _active_run(self, request: Request) -> Run:
        if not (job := self._cluster.jobs.by_id.get(request.body.step_id.job_id)):
            raise Refused("ESLURM_INVALID_JOB_ID")
        if not job.is_active:
            raise Refused("ESLURM_JOB_PENDING" if job.is_pending else "ESLURM_ALREADY_DONE")
        if not (run := self._run_in(request)):
            raise Unsupported("a job that no real slurmd runs")
        return run

    def _register(self, request: Request) -> object:
        body: Any = request.body
        if not (slurmd := self._agent.slurmds.get(body.node_name)):
            raise Refused("ESLURM_INVALID_NODE_NAME")
        slurmd.has_registered, node = True, self._cluster.nodes[slurmd.name]
        for name in ("arch", "os", "slurmd_start_time", "version"):
            setattr(node.info, name, getattr(body, name))
        if body.status == request.code("ESLURMD_PROLOG_FAILED"):
            node.drain("Prolog error")
        for run in self._agent.runs.values():
            run.end_not_before = 0
        if not body.flags & _WANTS_TRES:
            return request.return_code()
        names = self._cluster.accounting.tres_names()
        parts = ((number, *names[number].partition("/")) for number in sorted(names))
        tres = [
            {"id": number, "type": kind, "name": name or None} for number, kind, _, name in parts
        ]
        return request.reply(ResponseNodeRegistration, tres_list=tres)

    def _prolog_ended(self, request: Request) -> object:
        if (run := self._run_in(request)) and not request.body.prolog_rc:
            run.prologs.discard(request.body.node_name)
        return request.return_code()

    def _requeue(self, request: Request) -> object:
        if not request.body.flags & _LAUNCH_FAILED:
            return self._usual["REQUEST_JOB_REQUEUE"](request)
        if (run := self._run_in(request)) and run.job.is_active:
            job, run.end_not_before = run.job, time.monotonic() + _DRAIN_WAIT
            if not job.info.requeue:
                raise Refused("ESLURM_DISABLED")
            options = options_in(self._agent.settings, "SchedulerParameters")
            job.requeue(hold="nohold_on_prolog_fail" not in options)
            job.held_as = job.held_as and "launch failed requeued held"
        return request.return_code()

    def _script_ended(self, request: Request) -> object:
        body = request.body
        if run := self._run_in(request):
            error = names_by_number("error_codes", request.release).get(body.slurm_rc)
            if body.slurm_rc and error not in _NOT_THE_NODES_FAULT:
                self._cluster.nodes[run.nodes[0]].drain("batch job complete failure")
            run.script_ended(body.job_rc, body.jobacct)
        return request.return_code()

    def _step_ended(self, request: Request) -> object:
        if run := self._run_in(request):
            run.step_ended(request.body)
        return request.return_code()

    def _epilog_ended(self, request: Request) -> object:
        body = request.body
        if (run := self._run_in(request)) and run.was_told_to_end and body.node_name in run.epilogs:
            if body.return_code:
                self._cluster.nodes[body.node_name].drain("Epilog error")
            self._agent.release_node(run, body.node_name)
        is_answered = request.release >= behaviour.ANSWERS_EPILOG_COMPLETE
        return request.return_code() if is_answered else None

    def _allocation(self, request: Request) -> object:
        allocation = allocation_of(self._active_run(request).job)
        return request.reply(ResponseHetJobAllocation, job_resp_list=[allocation])

    def _readiness(self, request: Request) -> object:
        self._active_run(request)
        return ResponseJobReady(return_code=_ALL_READY)

    def _end_time(self, request: Request) -> object:
        run = self._active_run(request)
        end_time = run.job.info.end_time
        return request.reply(SrunTimeout, step_id=run.launches.step_id(), timeout=end_time)

    def _notify(self, request: Request) -> object:
        run = self._active_run(request)
        self._agent.outbox.append(Order(run.nodes[0], request.body, run))
        return request.return_code()

    def _create_step(self, request: Request) -> object:
        run = self._active_run(request)
        if run.job.is_suspended:
            raise Refused("ESLURM_DISABLED")
        if request.body.step_id.step_id != NO_VAL or getattr(request.body, "launch_params", None):
            raise Unsupported("a step that is interactive, heterogeneous or asynchronous")
        return run.create_step(request.body)

    def _layout(self, request: Request) -> object:
        if not (layout := self._active_run(request).layouts.get(request.body.step_id.step_id)):
            raise Refused("ESLURM_INVALID_JOB_ID")
        return request.reply(ResponseStepLayout, step_layout=layout)
