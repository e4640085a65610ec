"""From what sbatch sends to a waiting job, or to the error with which Slurm refuses it."""

from __future__ import annotations

import os
import pwd
import socket
from typing import Any

from slurmpack.ctld.arrays import parse_tasks
from slurmpack.ctld.cluster import Cluster
from slurmpack.ctld.dependencies import parse_dependency
from slurmpack.ctld.jobs import Job
from slurmpack.ctld.nodes import PARTITION_STATES, Partition
from slurmpack.ctld.placement import PER_CPU, Demand, features_in, has_features, stated
from slurmpack.ctld.replies import NEWEST, Refused, encoded, record_of, shared_values, step_id_of
from slurmpack.ctld.resources import gres_in, licenses_in
from slurmpack.errors import EncodeError, SlurmpackError
from slurmpack.messages.rpc.job_details import MultiCoreData
from slurmpack.messages.rpc.job_info import JobInfo
from slurmpack.messages.rpc.submission import JobDesc
from slurmpack.wire import INFINITE, INFINITE16, NO_VAL, NO_VAL16, NO_VAL64
from slurmpack.wire.hostlist import expand_hostlist
from slurmpack.wire.releases import Release
from slurmpack.wire.sentinels import known32

NICE_OFFSET = 1 << 31
_SENDER = 99
"""From 23.02, a uid or gid that stands for the sender's."""
_ZERO_UNLESS_STATED = (
    "contiguous", "delay_boot", "mail_type", "mem_update_delay", "mem_update_margin",
    "ntasks_per_node", "ntasks_per_tres", "pn_min_tmp_disk", "reboot",
    "req_switch", "segment_size", "time_min", "wait4switch",
)  # fmt: skip


def user_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)


def enqueue(job: Job, asked: JobDesc) -> Job:
    cluster, info = job.cluster, job.info
    cluster.counts["jobs_submitted"] += job.waiting_tasks.bit_count() or 1
    info.step_id = step_id_of(stated(asked.step_id.job_id, NO_VAL) or cluster.next_id())
    info.array_job_id = job.id if job.waiting_tasks else 0
    info.priority = 0 if job.held_as else stated(asked.priority, NO_VAL) or cluster.next_priority()
    if job.waiting_tasks.bit_count() == 1:
        return job.split(job.waiting_tasks.bit_length() - 1)
    cluster.admit(job)
    return job


def checked_job(
    cluster: Cluster,
    asked: JobDesc,
    sender: int,
    client: Release = NEWEST,
    *,
    user: str | None = None,
) -> Job:
    """A job with no id, which is not in the queue."""
    if asked.step_id.job_id in cluster.jobs.by_id:
        raise Refused("ESLURM_DUPLICATE_JOB_ID")
    partitions = partitions_for(cluster, asked.partition)
    values = _listed(cluster, asked, partitions) | _owner(cluster, asked, sender, user)
    demand = Demand(record_of(JobInfo, NEWEST, values), stated(asked.num_tasks, NO_VAL))
    demand.min_nodes = stated(asked.min_nodes, NO_VAL) or 1
    demand.max_nodes = stated(asked.max_nodes, NO_VAL)
    demand.overcommits = asked.overcommit == 1
    job = Job(cluster, demand, asked)
    job.held_as = "JobHeldUser" if asked.priority == 0 else None
    job.begin_time, job.has_own_time_limit = asked.begin_time, asked.time_limit != NO_VAL
    check_request(job)
    job.dependency = parse_dependency(asked.dependency, cluster, client)
    if asked.array_inx:
        job.waiting_tasks = parse_tasks(asked.array_inx, cluster.settings["MaxArraySize"])
        throttle = asked.array_inx.partition("%")[2] or "0"
        if not (job.waiting_tasks and throttle.isdecimal() and int(throttle) < NO_VAL):
            raise Refused("ESLURM_INVALID_ARRAY")
        job.info.array_max_tasks = int(throttle)
    job.restate_request()
    check_listable(job)
    return job


def check_listable(job: Job) -> None:
    """One job with a count too large for its field would break squeue for all."""
    try:
        encoded(job.info, NEWEST)
    except EncodeError:
        raise Refused("ESLURM_BAD_TASK_COUNT") from None


def partitions_for(cluster: Cluster, names: str | None) -> list[Partition]:
    if not names:
        if not (default := cluster.default_partition):
            raise Refused("ESLURM_DEFAULT_PARTITION_NOT_SET")
        found = [default]
    elif all(name in cluster.partitions for name in names.split(",")):
        found = [cluster.partitions[name] for name in names.split(",")]
    else:
        unknown = next(name for name in names.split(",") if name not in cluster.partitions)
        raise Refused("ESLURM_INVALID_PARTITION_NAME", f"invalid partition specified: {unknown}")
    if not any(each.info.state_up & PARTITION_STATES["DOWN"] for each in found):
        raise Refused("ESLURM_PARTITION_NOT_AVAIL")
    return found


def check_request(job: Job) -> None:
    """Refuses resources that don't exist. A cluster that has no nodes yet takes any job."""
    cluster, info, demand = job.cluster, job.info, job.demand
    if info.resv_name and info.resv_name not in cluster.reservations:
        raise Refused("ESLURM_RESERVATION_INVALID")
    if any(n > cluster.licenses.get(name, 0) for name, n in licenses_in(info.licenses).items()):
        raise Refused("ESLURM_INVALID_LICENSES")
    if not (nodes := cluster.nodes.values()):
        return
    try:
        required = cluster.nodes_named(expand_hostlist(info.req_nodes))
        excluded = cluster.nodes_named(expand_hostlist(info.exc_nodes))
    except (ValueError, SlurmpackError):
        raise Refused("ESLURM_INVALID_NODE_NAME") from None
    info.req_node_inx = cluster.bitmap_of(required) if required else None
    info.exc_node_inx = cluster.bitmap_of(excluded) if excluded else None
    if any(demand.place(each.nodes, as_if_idle=True) for each in job.partitions):
        return
    offered = [node for each in job.partitions for node in each.nodes]
    texts = info.tres_per_job, info.tres_per_node, info.tres_per_socket, info.tres_per_task
    gres = {name for text in texts for name, _ in gres_in(text)}
    if gres - {name for node in nodes for name, _ in node.gres}:
        raise Refused("ESLURM_INVALID_GRES")
    if features_in(info.features) - {f for n in nodes for f in features_in(n.info.features)}:
        raise Refused("ESLURM_INVALID_FEATURE")
    if job.held_as:
        return  # Slurm doesn't look for nodes for a held job.
    is_possible = not info.features or any(has_features(n, info.features) for n in offered)
    if is_possible and set(required) <= set(offered) and job.outgrows(offered):
        return  # With Slurm's default, EnforcePartLimits=NO, the job waits.
    detail = None
    if info.pn_min_cpus > max((node.info.cpus_efctv for node in offered), default=NO_VAL):
        detail = "CPU count per node can not be satisfied"
    elif info.pn_min_memory & ~PER_CPU > max(
        (n.info.real_memory for n in offered), default=NO_VAL64
    ):
        detail = "Memory specification can not be satisfied"
    raise Refused("ESLURM_REQUESTED_NODE_CONFIG_UNAVAILABLE", detail)


def _owner(cluster: Cluster, asked: JobDesc, sender: int, user: str | None) -> dict[str, Any]:
    uid = sender if asked.user_id in (_SENDER, NO_VAL) else asked.user_id
    gid = asked.group_id
    if gid in (_SENDER, NO_VAL):
        gid = os.getegid() if uid == os.geteuid() else uid
    name = user or user_name(uid)
    owner = cluster.accounting.owner(name, asked.account and asked.account.lower(), asked.qos)
    return {
        "user_id": uid,
        "group_id": gid,
        "user_name": name,
        "mail_user": asked.mail_user or name,
        **{field: owner[field] for field in ("account", "assoc_id", "qos")},
    }


def _listed(cluster: Cluster, asked: JobDesc, partitions: list[Partition]) -> dict[str, Any]:
    values = shared_values(asked, JobInfo)
    for name in _ZERO_UNLESS_STATED:
        values[name] = 0 if values.get(name) in (NO_VAL16, NO_VAL) else values.get(name)
    memory = asked.pn_min_memory
    cpus_per_task = stated(asked.cpus_per_task) or 1
    return values | {
        "alloc_node": socket.gethostname().partition(".")[0],
        "array_task_id": NO_VAL,
        "batch_flag": 1,
        "cluster": cluster.name,
        "command": " ".join(filter(None, asked.argv)) or None,
        "cpus_per_task": cpus_per_task,
        "end_time": 0,
        "fed_siblings_active": None,
        "fed_siblings_viable": None,
        "max_cpus": 0,
        "exclusive": {0: 1, 2: 2, 3: 3}.get(asked.shared),
        "het_job_offset": NO_VAL,
        "last_sched_eval": cluster.now,
        "mc_ptr": _cores_asked(asked),
        "nice": NICE_OFFSET if asked.nice == NO_VAL else asked.nice,
        "oom_kill_step": NO_VAL16 if asked.oom_kill_step is None else asked.oom_kill_step,
        "partition": ",".join(each.name for each in partitions),
        "pn_min_cpus": max(
            stated(asked.pn_min_cpus) or 1, cpus_per_task * (values["ntasks_per_node"] or 1)
        ),
        "pn_min_memory": (
            PER_CPU | cluster.settings["DefMemPerCPU"] if memory == NO_VAL64 else memory
        ),
        "requeue": int(asked.requeue != 0),
        "resv_name": asked.reservation,
        "site_factor": NICE_OFFSET,
        "submit_time": cluster.now,
        "time_limit": partitions[0].usual_time_limit
        if asked.time_limit == NO_VAL
        else asked.time_limit or INFINITE,
        "time_min": known32(asked.time_min) or 0,
    }


def _cores_asked(asked: JobDesc) -> MultiCoreData:
    values = shared_values(asked, MultiCoreData)
    for name in ("ntasks_per_socket", "ntasks_per_core"):
        values[name] = INFINITE16 if values[name] == NO_VAL16 else values[name]
    for name in ("boards_per_node", "sockets_per_board", "ntasks_per_board", "plane_size"):
        values[name] = stated(values[name]) or 0
    return MultiCoreData(**values)
