"""The requests with which sbatch, scancel and scontrol change jobs, nodes and partitions."""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from signal import SIGKILL, SIGTERM
from typing import Any

from slurmpack.ctld import nodes
from slurmpack.ctld.arrays import each_task, parse_tasks
from slurmpack.ctld.cluster import Cluster
from slurmpack.ctld.dependencies import parse_dependency
from slurmpack.ctld.jobs import Job
from slurmpack.ctld.placement import stated
from slurmpack.ctld.replies import Handler, Refused, Request, Unsupported, step_id_of
from slurmpack.ctld.submission import check_request, checked_job, enqueue, partitions_for
from slurmpack.dbd.records import values_of
from slurmpack.errors import SlurmpackError
from slurmpack.messages.numbers import numbers_by_name
from slurmpack.messages.rpc import job_control, submission
from slurmpack.messages.states import NODE_STATE_BASE, BaseState, node_state_name
from slurmpack.wire import INFINITE, NO_VAL, NO_VAL16, NO_VAL64
from slurmpack.wire.bitmaps import range_text
from slurmpack.wire.hostlist import compress_hostlist, expand_hostlist
from slurmpack.wire.releases import Release
from slurmpack.wire.sentinels import known32

_JOB_NAME = re.compile(r"([0-9]{1,10})(?:_(\*|[][0-9,:%-]+))?")
_ONLY_SOME_PROCESSES = 1 | 4 | 8
"""scancel's flags for `--batch`, for steps alone, and for `--full`."""
_VERBOSE, _REQUEUE_HOLD, _ONLY_UNFINISHED, _RESUME = 2048, 1 << 11, 1, 1
_USER_HOLD = 2
"""In `alloc_sid`: `scontrol uhold`."""
_BAD_TRANSITION = "ESLURM_INVALID_NODE_STATE_TRANSITION"
_UNSET = (None, [], NO_VAL16, NO_VAL, NO_VAL64)
_TEXTS_OF_ANY_JOB = ("admin_comment", "comment", "extra", "mail_user", "name", "wckey")
_FIELDS_OF_A_WAITING_JOB = (
    "account", "deadline", "exc_nodes", "features", "licenses", "partition", "pn_min_memory",
    "pn_min_cpus", "cpus_per_task", "qos", "req_nodes", "std_err", "std_out", "time_min",
    "tres_per_node", "work_dir",
)  # fmt: skip
_OTHER_JOB_FIELDS = (
    "alloc_sid", "array_inx", "begin_time", "bitflags", "dependency", "job_id_str", "mail_type",
    "max_nodes", "min_nodes", "nice", "num_tasks", "overcommit", "priority", "requeue",
    "select_jobinfo", "step_id", "time_limit", "user_id", "group_id",
)  # fmt: skip
_NODE_FIELDS = ("comment", "extra", "features", "features_act", "weight")
_PARTITION_FIELDS = (
    "allow_accounts", "allow_groups", "allow_qos", "default_time", "deny_accounts", "deny_qos",
    "max_nodes", "max_time", "min_nodes", "priority_job_factor", "priority_tier", "state_up",
)  # fmt: skip
Change = Callable[[Job], object]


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
            "REQUEST_UPDATE_JOB": self._update_job,
            "REQUEST_UPDATE_NODE": self._update_nodes,
            "REQUEST_UPDATE_PARTITION": self._update_partition,
        }

    def _submit(self, request: Request) -> object:
        job = checked_job(self._cluster, request.body, request.uid, request.release)
        job = enqueue(job, request.body)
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

    def _named(self, name: str, *, drops_waiting: bool = False) -> list[Job]:
        """The records for `7`, `7_3` or `7_[1-4]`. A waiting task that is named gets its own.

        With `drops_waiting` it is cancelled as Slurm does it, and leaves no trace.
        """
        cluster = self._cluster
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

    def _for_each(self, request: Request, change: Change) -> object:
        """The tasks of an array each have their own outcome."""
        jobs = self._named(request.body.job_id_str or str(request.body.step_id.job_id))
        outcomes = [(job, _error_in(change, job)) for job in jobs]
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

    def _cancel_job(self, request: Request) -> object:
        body = request.body
        name = body.sjob_id or str(body.step_id.job_id)
        jobs = self._named(name, drops_waiting=body.signal == SIGKILL)
        errors = [_error_in(lambda job: self._signal(job, body), job) for job in jobs]
        serious = [error for error in errors if error and error != "ESLURM_ALREADY_DONE"]
        return request.return_code(next(iter(serious or (errors if all(errors) else ())), None))

    def _cancel_jobs(self, request: Request) -> object:
        body, results = request.body, []
        outcomes: list[tuple[int, int, int, str | None]] = []
        jobs = [] if body.jobs_array else list(self._cluster.jobs.by_id.values())
        for name in body.jobs_array:
            try:
                jobs += self._named(
                    name, drops_waiting=body.signal == SIGKILL and not _filters(body)
                )
            except Refused as refusal:
                job_id, _, task = name.partition("_")
                number = int(job_id) if job_id.isdecimal() else 0
                outcomes.append(
                    (number, int(task) if task.isdecimal() else NO_VAL, number, refusal.error)
                )
        for job in jobs:
            if _matches(job, body) and (body.jobs_array or not job.has_ended):
                error = _error_in(lambda job: self._signal(job, body), job)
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

        return self._for_each(request, requeue)

    def _suspend(self, request: Request) -> object:
        def suspend(job: Job) -> None:
            resumes = request.body.op == _RESUME
            if not job.is_active:
                raise Refused("ESLURM_JOB_PENDING" if job.is_pending else "ESLURM_ALREADY_DONE")
            if resumes and job.is_running:
                raise Refused("ESLURM_JOB_NOT_SUSPENDED")
            if resumes or job.is_running:
                job.suspend(resume=resumes)

        return self._for_each(request, suspend)

    def _update_job(self, request: Request) -> object:
        known = (*_TEXTS_OF_ANY_JOB, *_FIELDS_OF_A_WAITING_JOB, *_OTHER_JOB_FIELDS)
        given = _changes_in(request.body, known)
        given = {k: v for k, v in given.items() if v or k not in ("begin_time", "deadline")}
        return self._for_each(request, lambda job: self._update(job, given, request))

    def _update(self, job: Job, given: dict[str, Any], request: Request) -> None:
        cluster, info = self._cluster, job.info
        if job.has_ended:
            raise Refused("ESLURM_JOB_FINISHED")
        changes = {name: given[name] for name in _FIELDS_OF_A_WAITING_JOB if name in given}
        counts = {name: given[name] for name in ("min_nodes", "max_nodes") if name in given}
        counts |= {"tasks": given["num_tasks"]} if "num_tasks" in given else {}
        if not job.is_pending and (
            changes or counts or given.keys() & {"begin_time", "dependency"}
        ):
            raise Refused("ESLURM_JOB_NOT_PENDING")
        dependency = parse_dependency(given.get("dependency"), cluster, request.release)
        if changes or counts:
            self._change_request(job, changes, counts)
        cluster.forget_name(job)
        for name in given.keys() & {*_TEXTS_OF_ANY_JOB, "mail_type", "nice", "requeue"}:
            setattr(info, name, None if given[name] == "" else given[name])
        if "time_limit" in given:
            job.has_own_time_limit = True
            job.set_time_limit(given["time_limit"] or INFINITE)
        if (throttle := given.get("array_inx", "")).isdecimal():
            for task in cluster.named(info.array_job_id, "*"):
                task.info.array_max_tasks = min(int(throttle), NO_VAL)
                cluster.admit(task)
        job.begin_time = given.get("begin_time", job.begin_time)
        job.dependency = dependency if "dependency" in given else job.dependency
        if (priority := given.get("priority")) == 0:
            is_admin = request.uid == 0 and given.get("alloc_sid") != _USER_HOLD
            job.held_as, info.priority = "JobHeldAdmin" if is_admin else "JobHeldUser", 0
        elif priority is not None:
            job.held_as = None
            info.priority = known32(priority) or info.priority or cluster.next_priority()
        cluster.admit(job)
        if job.is_running:
            cluster.accounting.job_changed(job)

    def _change_request(self, job: Job, changes: dict[str, Any], counts: dict[str, int]) -> None:
        """Tries the change on a copy first, so that a refused one leaves the job as it was."""
        trial = Job(self._cluster, replace(job.demand, info=copy.copy(job.info)), None)
        trial.held_as = job.held_as
        if "partition" in changes:
            partitions_for(self._cluster, changes["partition"])
        for each in (trial, job):
            info = each.info
            for name, value in changes.items():
                setattr(info, name, None if value == "" else value)
            for name, value in counts.items():
                setattr(each.demand, name, stated(value, NO_VAL) or (1 if "min" in name else None))
            info.cpus_per_task = info.cpus_per_task or 1
            check_request(each)
        owner = self._cluster.accounting.owner(info.user_name, info.account, info.qos)
        info.account, info.assoc_id, info.qos = owner["account"], owner["assoc_id"], owner["qos"]
        job.restate_request()

    def _nodes_in(self, names: str | None) -> list[nodes.Node]:
        if (names or "").upper() == "ALL":
            return list(self._cluster.nodes.values())
        try:
            return self._cluster.nodes_named(expand_hostlist(names))
        except (ValueError, SlurmpackError):
            raise Refused("ESLURM_INVALID_NODE_NAME") from None

    def _update_nodes(self, request: Request) -> object:
        known = (*_NODE_FIELDS, "node_names", "node_state", "reason", "reason_uid")
        given = _changes_in(request.body, known)
        for node in self._nodes_in(given.get("node_names")):
            if "node_state" in given:
                _change_state(node, given["node_state"], given.get("reason"), request.release)
            elif "reason" in given:
                node.set_state(node.info.node_state, given["reason"] or None)
            for name in given.keys() & _NODE_FIELDS:
                setattr(node.info, name, None if given[name] == "" else given[name])
        return request.return_code()

    def _update_partition(self, request: Request) -> object:
        cluster = self._cluster
        given = _changes_in(request.body, (*_PARTITION_FIELDS, "name", "nodes", "flags"))
        if not (partition := cluster.partitions.get(given.get("name", ""))):
            raise Refused("ESLURM_INVALID_PARTITION_NAME")
        if "nodes" in given:
            partition.nodes = sorted(set(self._nodes_in(given["nodes"])), key=lambda n: n.index)
        for name in given.keys() & _PARTITION_FIELDS:
            setattr(partition.info, name, given[name])
        flags = given.get("flags", 0)
        if flags & nodes.DEFAULT_PARTITION and cluster.default_partition:
            cluster.default_partition.info.flags &= ~nodes.DEFAULT_PARTITION
        # The low byte sets flags, and the next one clears them.
        partition.info.flags = (partition.info.flags | flags & 0xFF) & ~(flags >> 8 & 0xFF)
        cluster.review_all()
        return request.return_code()


def _error_in(change: Change, job: Job) -> str | None:
    try:
        change(job)
    except Refused as refusal:
        return refusal.error
    return None


def _text_of(error: str | None) -> str | None:
    """scancel prints the controller's words for an error, and has none of its own."""
    return error and {
        "ESLURM_ALREADY_DONE": "Job/step already completing or completed",
        "ESLURM_INVALID_JOB_ID": "Invalid job id specified",
    }.get(error, "Job can not be altered now, try again later")


def _changes_in(body: object, known: Iterable[str]) -> dict[str, Any]:
    """What an update sets. Agreeing to a change that the fake can't make would mislead a test."""
    given = {name: value for name, value in values_of(body).items() if value not in _UNSET}
    if others := sorted(name for name in given.keys() - set(known) if given[name]):
        raise Unsupported(f"a change of {', '.join(others)}")
    return given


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


def _change_state(node: nodes.Node, wanted: int, reason: str | None, client: Release) -> None:
    state = node.info.node_state
    is_out = state & NODE_STATE_BASE == nodes.DOWN or state & (nodes.DRAIN | nodes.FAIL)
    if wanted == nodes.DRAIN:
        node.drain(reason or "")
    elif wanted == nodes.FAIL:
        node.set_state(state & ~nodes.DRAIN | nodes.FAIL, reason)
    elif wanted == nodes.DOWN:
        node.fail(reason or "", requeue=True)
    elif wanted == nodes.IDLE or (wanted == nodes.RESUME and is_out):
        node.resume()
    elif wanted == nodes.UNDRAIN and state & nodes.DRAIN:
        is_down = state & NODE_STATE_BASE == nodes.DOWN
        node.set_state(state & ~nodes.DRAIN, node.reason if is_down else None)
    elif wanted in (nodes.RESUME, nodes.UNDRAIN):
        is_named = _BAD_TRANSITION in numbers_by_name("error_codes", client)
        raise Refused(_BAD_TRANSITION if is_named else "ESLURM_INVALID_NODE_STATE")
    else:
        raise Unsupported(f"the node state {node_state_name(wanted)}")
