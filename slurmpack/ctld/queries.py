"""The answers to squeue, sinfo and `scontrol show`. None of them changes the cluster."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import fields
from operator import attrgetter
from typing import Any

from slurmpack.ctld.arrays import each_task, mask_text
from slurmpack.ctld.cluster import Cluster
from slurmpack.ctld.jobs import Job
from slurmpack.ctld.nodes import HIDDEN_PARTITION, NODE_NAMES, Node
from slurmpack.ctld.replies import (
    NEWEST,
    Handler,
    Refused,
    Request,
    Unsupported,
    encoded,
    in_release,
    job_listing,
    record_of,
)
from slurmpack.ctld.resources import gres_text, licenses_in
from slurmpack.dbd.records import values_of
from slurmpack.messages.behaviour import (
    HAS_NO_UNKNOWN_LOAD,
    LISTS_COMMAND_ALONE,
    OMITS_DEFAULT_OUTPUT_PATH,
)
from slurmpack.messages.blank import blank
from slurmpack.messages.numbers import numbers_by_name
from slurmpack.messages.rpc import job_info, nodes, partitions, reservations, step_info
from slurmpack.messages.rpc.allocation import ResponseJobAllocationInfo
from slurmpack.messages.rpc.federation import ResponseFedInfo
from slurmpack.messages.rpc.job_resources import JobResources
from slurmpack.wire import NO_VAL, NO_VAL16, NO_VAL64, Bitmap
from slurmpack.wire.hostlist import expand_hostlist
from slurmpack.wire.releases import Release
from slurmpack.wire.sentinels import known32

_SHOW_ALL, _SHOW_DETAIL = 1, 2
_OLDER_REASONS = {"RaisedSignal": "NonZeroExitCode"}
_NO_SENSORS: dict[str, Any] = {
    "ext_sensors": {"consumed_energy": NO_VAL64, "temperature": NO_VAL},
    "power": {"cap_watts": NO_VAL},
}
_all_but_names = attrgetter(
    *(f.name for f in fields(nodes.NodeInfo) if f.name not in (*NODE_NAMES, "energy"))
)


class Queries:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def handlers(self) -> dict[str, Handler]:
        return {
            "REQUEST_BATCH_SCRIPT": self._script,
            "REQUEST_FED_INFO": lambda request: request.reply(ResponseFedInfo),
            "REQUEST_JOB_ALLOCATION_INFO": self._allocation,
            "REQUEST_JOB_INFO": self._jobs,
            "REQUEST_JOB_INFO_SINGLE": self._one_job,
            "REQUEST_JOB_STATE": self._job_states,
            "REQUEST_JOB_STEP_INFO": self._steps,
            "REQUEST_JOB_USER_INFO": self._jobs_of_user,
            "REQUEST_LICENSE_INFO": self._licenses,
            "REQUEST_NODE_INFO": lambda request: self._nodes(request, self._cluster.nodes.values()),
            "REQUEST_NODE_INFO_SINGLE": self._one_node,
            "REQUEST_PARTITION_INFO": self._partitions,
            "REQUEST_PING": lambda request: request.return_code(),
            "REQUEST_RESERVATION_INFO": self._reservations,
        }

    def _jobs(self, request: Request) -> object:
        jobs: Iterable[Job] = self._cluster.jobs.by_id.values()
        if request.body.job_ids:
            wanted = set(request.body.job_ids)
            jobs = (job for job in jobs if job.id in wanted or job.info.array_job_id in wanted)
        return self._listing(request, jobs)

    def _jobs_of_user(self, request: Request) -> object:
        jobs, uid = self._cluster.jobs.by_id.values(), request.body.user_id
        return self._listing(request, (job for job in jobs if job.info.user_id == uid))

    def _one_job(self, request: Request) -> object:
        return self._listing(request, self._known(request.body.step_id.job_id))

    def _known(self, job_id: int) -> list[Job]:
        """A job, or an array from its newest task to its oldest, or a heterogeneous job."""
        jobs = self._cluster.named(job_id, "*")
        if jobs and jobs[0].info.het_job_id == job_id:
            jobs = [j for j in self._cluster.jobs.by_id.values() if j.info.het_job_id == job_id]
        elif jobs:
            jobs.sort(key=lambda job: (job.id != job_id, -job.id))
        if not (listed := [job for job in jobs if job.is_listed]):
            raise Refused("ESLURM_INVALID_JOB_ID")
        return listed

    def _listing(self, request: Request, jobs: Iterable[Job]) -> object:
        release, has_detail = request.release, bool(request.body.show_flags & _SHOW_DETAIL)
        listed = [encoded_job(job, release, has_detail) for job in jobs if job.is_listed]
        return job_listing(release, self._cluster.now, listed)

    def _job_states(self, request: Request) -> object:
        cluster = self._cluster
        jobs: Iterable[Job] = cluster.jobs.by_id.values()
        if asked := request.body.job_ids:
            tasks = ((each.job_id, known32(each.array_task_id)) for each in asked)
            found = (cluster.named(id_, "*" if task is None else str(task)) for id_, task in tasks)
            jobs = dict.fromkeys(job for each in found for job in each)
        states = []
        for job in filter(lambda job: job.is_listed, jobs):
            info, waiting = job.info, job.waiting_tasks
            state = {"job_id": job.id, "array_job_id": info.array_job_id, "state": info.job_state}
            mask = (
                Bitmap(nbits=waiting.bit_length(), set=[*each_task(waiting)]) if waiting else None
            )
            in_array = {"array_task_id": info.array_task_id, "array_task_id_bitmap": mask}
            states.append(
                state | (in_array if info.array_job_id else {"het_job_id": info.het_job_id})
            )
        return request.reply(job_info.ResponseJobState, jobs=states)

    def _allocation(self, request: Request) -> object:
        job = self._known(request.body.step_id.job_id)[0]
        if not job.is_active:
            raise Refused("ESLURM_JOB_PENDING" if job.is_pending else "ESLURM_ALREADY_DONE")
        return request.reply(ResponseJobAllocationInfo, **allocation_of(job))

    def _script(self, request: Request) -> object:
        if (script := self._known(request.body.step_id.job_id)[0].script) is None:
            raise Unsupported("the script of a saved job, which `slurmpack sacct -B` shows")
        return job_info.ResponseBatchScript(script=script)

    def _steps(self, request: Request) -> object:
        wanted, release = request.body.step_id, request.release
        is_any = wanted.job_id in (0, NO_VAL)
        jobs = self._cluster.jobs.by_id.values() if is_any else self._known(wanted.job_id)
        steps = [
            in_release(
                step.info,
                release,
                run_time=job.run_time - step.job_run_time_at_start,
                start_protocol_ver=release.protocol_version,
                job_name=job.name,
            )
            for job in jobs
            for step in job.steps.values()
            if step.is_running and wanted.step_id in (NO_VAL, step.number)
        ]
        now = self._cluster.now
        return request.reply(step_info.ResponseJobStepInfo, job_steps=steps, last_update=now)

    def _one_node(self, request: Request) -> object:
        known, name = self._cluster.nodes, request.body.node_name
        node = known.get(name) if name else next(iter(known.values()), None)
        return self._nodes(request, [node] if node else [])

    def _nodes(self, request: Request, wanted: Iterable[Node]) -> object:
        release, listed = request.release, []
        sensors = blank(nodes.NodeInfo, release, **_NO_SENSORS)
        unread: dict[str, Any] = {"ext_sensors": sensors.ext_sensors, "power": sensors.power}
        unread |= {"cpu_load": 0} if release >= HAS_NO_UNKNOWN_LOAD else {}
        has_detail = bool(request.body.show_flags & _SHOW_DETAIL)
        # Most idle nodes differ only in their names, and converting each would slow the listing.
        alike: dict[object, dict[str, Any]] = {}
        for node in wanted:
            info = node.info
            if (key := node if node.shares else _all_but_names(info)) not in alike:
                alike[key] = values_of(
                    in_release(info, release, **node.listed(has_detail), **unread)
                )
            names = {name: getattr(info, name) for name in NODE_NAMES}
            listed.append(nodes.NodeInfo(**alike[key] | names))
        now = self._cluster.now
        return request.reply(nodes.ResponseNodeInfo, node_array=listed, last_update=now)

    def _partitions(self, request: Request) -> object:
        sees_all = request.body.show_flags & _SHOW_ALL or request.uid == 0
        listed = [
            in_release(each.info, request.release, **each.listed())
            for each in self._cluster.partitions.values()
            if sees_all or not each.info.flags & HIDDEN_PARTITION
        ]
        now = self._cluster.now
        return request.reply(
            partitions.ResponsePartitionInfo, partition_array=listed, last_update=now
        )

    def _reservations(self, request: Request) -> object:
        cluster, listed = self._cluster, []
        for each in cluster.reservations.values():
            held = filter(None, map(cluster.nodes.get, expand_hostlist(each.node_list)))
            listed.append(in_release(each, request.release, node_inx=cluster.bitmap_of(held)))
        cls = reservations.ResponseReservationInfo
        return request.reply(cls, reservation_array=listed, last_update=cluster.now)

    def _licenses(self, request: Request) -> object:
        cluster = self._cluster
        held = [licenses_in(j.info.licenses) for j in cluster.jobs.by_id.values() if j.is_active]
        listed = [
            {
                "name": name.partition("/")[2],
                "total": n,
                "in_use": sum(h.get(name, 0) for h in held),
            }
            for name, n in cluster.licenses.items()
        ]
        cls = reservations.ResponseLicenseInfo
        return request.reply(cls, lic_array=listed, last_update=cluster.now)


def allocation_of(job: Job) -> dict[str, Any]:
    """The fields of a ResourceAllocation, for which sstat and srun ask."""
    info, cpus = job.info, [share.cpus for share in job.placement.values()]
    same = ("account", "batch_host", "partition", "pn_min_memory", "qos", "resv_name", "user_name")
    per = ("ntasks_per_board", "ntasks_per_core", "ntasks_per_socket", "ntasks_per_tres")
    return {name: getattr(info, name) for name in same} | {
        **dict.fromkeys(per, NO_VAL16),
        "step_id": values_of(info.step_id),
        "uid": info.user_id,
        "gid": info.group_id,
        "node_cnt": len(cpus),
        "node_list": info.nodes,
        "cpus_per_node": cpus,
        "cpu_count_reps": [1] * len(cpus),
    }


def encoded_job(job: Job, release: Release, has_detail: bool = False) -> bytes:
    if not (data := job.listings.get(key := (release, has_detail))):
        data = job.listings[key] = encoded(_job_info(job, release, has_detail), release)
    return data


def _job_info(job: Job, release: Release, has_detail: bool) -> job_info.JobInfo:
    info, values = job.info, values_of(job.info)
    reasons = numbers_by_name("job_reasons", release)
    reason = job.reason if job.reason in reasons else _OLDER_REASONS.get(job.reason, job.reason)
    # A reason that is not one of Slurm's words is shown through its description.
    values["state_reason"] = reasons.get(
        reason, reasons["JobHeldUser" if job.held_as else "Resources"]
    )
    values["state_desc"] = info.state_desc or (None if reason in reasons else reason)
    values["show_flags"] = _SHOW_DETAIL if has_detail else 0
    values["array_task_str"] = mask_text(job.waiting_tasks)
    values["start_protocol_ver"] = release.protocol_version
    if release >= OMITS_DEFAULT_OUTPUT_PATH and info.batch_flag and not info.std_out:
        # The commands no longer fill in the default, so the controller does.
        values["std_out"] = "slurm-%A_%a.out" if info.array_job_id else "slurm-%j.out"
    if release >= LISTS_COMMAND_ALONE and job.argv:
        values["command"] = job.argv[0]
    if job.is_pending and not info.start_time and job.begin_time > job.now:
        values["start_time"] = job.begin_time
        values["end_time"] = job.begin_time + 60 * (known32(info.time_limit) or 365 * 1440)
    if has_detail and job.placement:
        values["job_resrcs"] = info.job_resrcs or _resources_of(job)
        if any(share.gres for share in job.placement.values()):
            values["gres_detail_str"] = [gres_text(s.gres) or "" for s in job.placement.values()]
    else:
        values["job_resrcs"] = None
    return record_of(job_info.JobInfo, release, values)


def _resources_of(job: Job) -> JobResources:
    """For `scontrol --details show job`. The fake's nodes have one thread on each core."""
    cores: list[int] = []
    total = 0
    for node, share in job.placement.items():
        cores += (total + number // node.info.threads for number in share.cpu_ids)
        total += node.info.sockets * node.info.cores
    cpus, ones = [share.cpus for share in job.placement.values()], [1] * len(job.placement)
    values = {
        "nhosts": len(cpus),
        "ncpus": sum(cpus),
        "nodes": job.info.nodes,
        "cpus": cpus,
        # `squeue --json` crashes without what the steps use.
        "cpus_used": [0] * len(cpus),
        "memory_used": [0] * len(cpus),
        "core_bitmap_used": Bitmap(nbits=total, set=[]),
        "node_req": 1,
        "threads_per_core": NO_VAL16,
        "cpu_array_value": cpus,
        "cpu_array_reps": ones,
        "memory_allocated": [share.memory for share in job.placement.values()],
        "sockets_per_node": [node.info.sockets for node in job.placement],
        "cores_per_socket": [node.info.cores for node in job.placement],
        "sock_core_rep_count": ones,
        "core_bitmap": Bitmap(nbits=total, set=sorted({core for core in cores if core < total})),
        "node_bitmap": job.info.node_inx,
    }
    return record_of(JobResources, NEWEST, values)
