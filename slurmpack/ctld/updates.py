"""`scontrol update` of jobs, nodes and partitions, and with it `hold` and `release`."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from slurmpack.ctld import nodes
from slurmpack.ctld.cluster import Cluster
from slurmpack.ctld.dependencies import parse_dependency
from slurmpack.ctld.jobs import Job
from slurmpack.ctld.placement import stated
from slurmpack.ctld.replies import Handler, Refused, Request, Unsupported
from slurmpack.ctld.selection import for_each
from slurmpack.ctld.submission import check_listable, check_request, partitions_for
from slurmpack.dbd.records import values_of
from slurmpack.errors import SlurmpackError
from slurmpack.messages.numbers import numbers_by_name
from slurmpack.messages.states import NODE_STATE_BASE, node_state_name
from slurmpack.wire import INFINITE, NO_VAL, NO_VAL16, NO_VAL64
from slurmpack.wire.hostlist import expand_hostlist
from slurmpack.wire.releases import Release
from slurmpack.wire.sentinels import known32

_USER_HOLD = 2
"""In `alloc_sid`: `scontrol uhold`."""
_BAD_TRANSITION = "ESLURM_INVALID_NODE_STATE_TRANSITION"
_UNSET: tuple[object, ...] = (None, [], NO_VAL16, NO_VAL, NO_VAL64)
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


class Updates:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def handlers(self) -> dict[str, Handler]:
        return {
            "REQUEST_UPDATE_JOB": self._update_job,
            "REQUEST_UPDATE_NODE": self._update_nodes,
            "REQUEST_UPDATE_PARTITION": self._update_partition,
        }

    def _update_job(self, request: Request) -> object:
        known = (*_TEXTS_OF_ANY_JOB, *_FIELDS_OF_A_WAITING_JOB, *_OTHER_JOB_FIELDS)
        given = _changes_in(request.body, known)
        given = {k: v for k, v in given.items() if v or k not in ("begin_time", "deadline")}
        return for_each(self._cluster, request, lambda job: self._update(job, given, request))

    def _update(self, job: Job, given: dict[str, Any], request: Request) -> None:
        cluster, info = self._cluster, job.info
        if job.has_ended:
            raise Refused("ESLURM_JOB_FINISHED")
        changes = {name: given[name] for name in _FIELDS_OF_A_WAITING_JOB if name in given}
        counts: dict[str, int] = {
            name: given[name] for name in ("min_nodes", "max_nodes") if name in given
        }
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
            each.restate_request()
            check_listable(each)
        owner = self._cluster.accounting.owner(info.user_name, info.account, info.qos)
        info.account, info.assoc_id, info.qos = owner["account"], owner["assoc_id"], owner["qos"]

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


def _changes_in(body: object, known: Iterable[str]) -> dict[str, Any]:
    """What an update sets. Agreeing to a change that the fake can't make would mislead a test."""
    given = {name: value for name, value in values_of(body).items() if value not in _UNSET}
    if others := sorted(name for name in given.keys() - set(known) if given[name]):
        raise Unsupported(f"a change of {', '.join(others)}")
    return given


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
