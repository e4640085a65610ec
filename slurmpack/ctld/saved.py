"""From a state folder to a cluster, much as slurmctld recovers one."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from slurmpack.ctld.cluster import Cluster
from slurmpack.ctld.dependencies import parse_dependency
from slurmpack.ctld.jobs import Job
from slurmpack.ctld.nodes import ALLOCATED, COMPLETING, IDLE, MIXED, Node, Partition, node_info
from slurmpack.ctld.placement import Demand, Placement, stated
from slurmpack.ctld.replies import NEWEST, in_release, record_of, shared_values, step_id_of
from slurmpack.ctld.resources import Share
from slurmpack.ctld.steps import Step
from slurmpack.dbd.records import values_of
from slurmpack.errors import DecodeError, MalformedTextError, UnreadableInputError
from slurmpack.messages.job_values import EXCLUSIVE_BY_WHOLE_NODE_BIT
from slurmpack.messages.numbers import names_by_number
from slurmpack.messages.rpc.gres_state import gres_id
from slurmpack.messages.rpc.job_info import JobInfo
from slurmpack.messages.rpc.job_record import JobRecord
from slurmpack.messages.rpc.nodes import NodeInfo
from slurmpack.messages.rpc.partitions import PartitionInfo
from slurmpack.messages.rpc.reservations import ReserveInfo
from slurmpack.messages.rpc.step_info import JobStepInfo
from slurmpack.messages.rpc.step_record import StepRecord
from slurmpack.messages.states import JOB_STATE_BASE, NODE_STATE_BASE, BaseState
from slurmpack.messages.tres_texts import tres_counts
from slurmpack.sources.reading import Readers
from slurmpack.sources.recognition import Recognised, recognised_inputs
from slurmpack.sources.record import Note, Options, Problem, Record
from slurmpack.sources.state.identity import identify
from slurmpack.sources.unwrap.files import Source
from slurmpack.wire import NO_VAL, NO_VAL16
from slurmpack.wire.hostlist import expand_hostlist
from slurmpack.wire.releases import BY_PROTOCOL_VERSION, Release
from slurmpack.wire.sentinels import known32
from slurmpack.wire.step_ids import STEP_NAMES

Rows = dict[str, list[Record]]
"""By the file's name. A file that is missing, or of which nothing can be read, has no entry."""
Report = Callable[[Problem], object]
_FILES = frozenset(
    ("assoc_mgr_state", "job_state", "last_tres", "node_state", "part_state", "resv_state")
)
_SLURMDBD_READS = ("assoc_mgr_state", "job_state", "last_tres")
"""The fake slurmdbd has reported any damage to these already."""
_SHARED_BY_EXCLUSIVE = {1: 0, 2: 2, 3: 3, 4: 4}
_OLD_WHOLE_NODE_MCS, _FORCED, _EXCLUSIVE_USER, _PREFERRED, _UNKNOWN_DISTRIBUTION = (
    3, 0x8000, 1 << 6, 2, 0x2000,
)  # fmt: skip


def read_state(paths: Iterable[Source], release: Release | None, report: Report) -> Rows:
    options = Options(release, state_files=_FILES)
    rows: Rows = {}
    sources: dict[str, str] = {}
    files = [path for path in paths if isinstance(path, str | os.PathLike) and path != "-"]
    for item in recognised_inputs(files, options):
        if not isinstance(item, Recognised) or item[0] != "state":
            continue
        source = item[1]
        if not (found := identify(source, options)) or found.type not in _FILES:
            continue
        if sources.setdefault(found.type, source.name) != source.name:
            both = f"{sources[found.type]} and {source.name}"
            raise UnreadableInputError(f"a controller has one {found.type}, not {both}")
        own, is_damaged = [], False
        for event in Readers(options).read("state", source):
            if isinstance(event, Record):
                own.append(event)
            elif isinstance(event, DecodeError | UnreadableInputError):
                is_damaged = True
                if found.type not in _SLURMDBD_READS:
                    report(event)
        if own or not is_damaged:
            rows[found.type] = own
    return rows


def saved_time(rows: Rows) -> int | None:
    times = ((own[0].file or {}).get("written") for name, own in rows.items() if own)
    return max(filter(None, times), default=None)


def load(cluster: Cluster, rows: Rows, report: Report) -> None:
    loader = _Loader(cluster, rows, report)
    for name, add in (
        ("node_state", loader.add_node),
        ("part_state", loader.add_partition),
        ("resv_state", loader.add_reservation),
        ("job_state", loader.add_job),
    ):
        for record in rows.get(name, ()):
            try:
                add(record)
            except (MalformedTextError, ValueError) as error:
                place: dict[str, Any] = {"source": record.source, "offset": record.offset}
                report(DecodeError(f"this row is left out: {error}", type=name, **place))
    for job in cluster.jobs.by_id.values():
        if job.is_pending and job.info.dependency:
            job.dependency = parse_dependency(job.info.dependency, cluster, None)
            cluster.enter(job)


class _Loader:
    def __init__(self, cluster: Cluster, rows: Rows, report: Report) -> None:
        self._cluster, self._report = cluster, report
        known = [record.body for record in rows.get("last_tres", ())]
        self._tres = {each.id: each.full_name for each in known}
        counts = {each.full_name: each.count for each in known}
        if known:
            cluster.tracked_tres = list(counts)
            cluster.licenses = {k: n for k, n in counts.items() if k.startswith("license/")}
            if counts.get("billing") != counts.get("cpu"):
                # The weights for billing are only in slurm.conf.
                cluster.tracked_tres.remove("billing")
        lists = [record.body for record in rows.get("assoc_mgr_state", ())]
        self._qos = {qos.id: qos.name for each in lists for qos in each.qos_list or ()}
        self._users = {a.id: a.user for each in lists for a in each.assoc_list or ()}

    def _nodes(self, names: str | None) -> list[Node]:
        return list(filter(None, map(self._cluster.nodes.get, expand_hostlist(names))))

    def add_node(self, record: Record) -> None:
        saved, values = record.body, shared_values(record.body, NodeInfo)
        values |= {"node_addr": saved.comm_name, "sockets": saved.tot_sockets}
        values["cpus_efctv"] = max(
            saved.cpus - saved.core_spec_cnt * (saved.tpc or saved.threads), 0
        )
        values["version"] = (release := BY_PROTOCOL_VERSION.get(saved.protocol_version)) and str(
            release
        )
        if self._cluster.is_frozen:
            values["port"] = saved.port or 0
        elif saved.node_state & NODE_STATE_BASE in (ALLOCATED, MIXED):
            values["node_state"] = saved.node_state & ~(NODE_STATE_BASE | COMPLETING) | IDLE
        self._cluster.nodes[saved.name] = Node(self._cluster, node_info(values))

    def add_partition(self, record: Record) -> None:
        saved, cluster = record.body, self._cluster
        names = (
            list(cluster.nodes) if saved.orig_nodes == "ALL" else expand_hostlist(saved.orig_nodes)
        )
        if cluster.nodes and (unknown := [name for name in names if name not in cluster.nodes]):
            text = f"partition {saved.name} is shown without {unknown[0]}, which is no saved node"
            self._report(Note(f"{text}; a NodeSet is only in slurm.conf", record.source))
        nodes = {cluster.nodes[name] for name in names if name in cluster.nodes}
        values = shared_values(saved, PartitionInfo)
        cluster.partitions[saved.name] = Partition(cluster, values, nodes)

    def add_reservation(self, record: Record) -> None:
        saved, values = record.body, shared_values(record.body, ReserveInfo)
        values |= {"start_time": saved.start_time_first, "tres_str": saved.tres_fmt_str}
        expand_hostlist(saved.node_list)
        self._cluster.reservations[saved.name] = record_of(ReserveInfo, NEWEST, values)

    def add_job(self, record: Record) -> None:
        saved, cluster = record.body, self._cluster
        details, tasks = saved.details, saved.array_recs
        info = record_of(JobInfo, NEWEST, self._listed(saved))
        demand = Demand(info, stated(details.num_tasks, NO_VAL) if details else None)
        if details:
            demand.min_nodes, demand.max_nodes = details.min_nodes or 1, details.max_nodes or None
        job = Job(cluster, demand, None)
        job.waiting_tasks = int(tasks.task_id_str or "0", 16) if tasks else 0
        job.clock_lag = max(cluster.now - ((record.file or {}).get("written") or cluster.now), 0)
        job.has_own_time_limit = saved.time_limit != NO_VAL
        job.argv = details.argv if details else []
        job.db_index, job.begin_time = saved.db_index, info.eligible_time or 0
        job.requested = tres_counts(saved.tres_req_str, self._tres)
        reasons = names_by_number("job_reasons", record.release)
        job.restore_reason(reasons.get(saved.state_reason, str(saved.state_reason)))
        job.held_as = job.reason if job.is_pending and not saved.priority else None
        steps = [(each, self._step_values(each)) for each in saved.step_list or ()]
        if job.is_active or job.is_completing:
            job.occupy(self._placement(saved, set(job.nodes)))
        for each, values in steps:
            number = each.step_id.step_id
            step = Step(job, number, values)
            step.job_run_time_at_start -= _run_time(each, saved, cluster.now)
            job.steps[
                STEP_NAMES.get(number, number) if number not in job.steps else -len(job.steps)
            ] = step
        head = cluster.jobs.by_id.get(saved.array_job_id)
        info.array_max_tasks = (
            tasks.max_run_tasks if tasks else head.info.array_max_tasks if head else 0
        )
        cluster.enter(job)

    def _listed(self, saved: JobRecord) -> dict[str, Any]:
        """What pack_job makes of a job's record."""
        cluster, values = self._cluster, shared_values(saved, JobInfo)
        is_pending = saved.job_state & JOB_STATE_BASE == BaseState.PENDING
        partition = cluster.partitions.get((saved.partition or "").partition(",")[0])
        nodes = saved.nodes_completing or saved.nodes
        if saved.details:
            values |= self._listed_details(saved, partition, is_pending)
        if saved.time_limit == NO_VAL and partition:
            values["time_limit"] = partition.info.max_time
        if federated := saved.fed_details:
            values |= {f"fed_{name}": value for name, value in values_of(federated).items()}
        if saved.nodes_completing:
            values |= {"num_nodes": len(expand_hostlist(nodes)), "max_nodes": 0}
        elif saved.total_nodes:
            values |= {"num_nodes": saved.total_nodes, "max_nodes": 0}
        if saved.total_cpus and not is_pending:
            cpus = saved.cpu_cnt if saved.nodes_completing else 0
            values |= {"num_cpus": cpus or saved.total_cpus, "max_cpus": 0}
        asked_qos = saved.details.qos_req if saved.details and is_pending else None
        return values | {
            "bitflags": saved.bit_flags,
            "cluster": cluster.name,
            "gres_total": saved.gres_used,
            "has_fed_details": bool(federated),
            "job_resrcs": saved.job_resrcs and in_release(saved.job_resrcs, NEWEST),
            "node_inx": cluster.bitmap_of(self._nodes(nodes)) if nodes else None,
            "nodes": nodes,
            "qos": asked_qos or self._qos.get(saved.qos_id),
            "select_jobinfo": None,
            "step_id": saved.step_id if saved.step_id.sluid else step_id_of(saved.job_id),
            "tres_alloc_str": saved.tres_fmt_alloc_str,
            "tres_req_str": saved.tres_fmt_req_str,
            "user_name": saved.user_name or self._users.get(saved.assoc_id),
        }

    def _listed_details(
        self, saved: JobRecord, partition: Partition | None, is_pending: bool
    ) -> dict[str, Any]:
        details = saved.details
        assert details
        values = shared_values(details, JobInfo)
        # Before 26.05 only the request as it was submitted is saved.
        cpus_per_task = details.cpus_per_task or stated(details.orig_cpus_per_task) or 1
        nodes = tres_counts(saved.tres_req_str).get("node", details.min_nodes)
        if not is_pending:
            in_force = details.prefer if details.features_use == _PREFERRED else details.features
            values |= {"features": in_force, "prefer": None}
        for name, names in (
            ("req_node_inx", details.req_nodes),
            ("exc_node_inx", details.exc_nodes),
        ):
            values[name] = self._cluster.bitmap_of(self._nodes(names)) if names else None
        return (
            values
            | _sharing(details.share_res, details.whole_node, partition)
            | {
                "command": " ".join(filter(None, details.argv)) or None,
                "cpus_per_task": cpus_per_task,
                "cronspec": details.crontab_entry and details.crontab_entry.cronspec,
                "eligible_time": details.begin_time,
                "job_size_str": details.job_size_bitmap,
                "max_cpus": known32(details.max_cpus or details.orig_max_cpus) or 0,
                "num_cpus": details.min_cpus or details.orig_min_cpus,
                "num_nodes": max(nodes, details.min_nodes),
                "num_tasks": details.num_tasks
                or (details.min_nodes if is_pending else saved.total_nodes or NO_VAL),
                "oom_kill_step": NO_VAL16
                if details.oom_kill_step is None
                else details.oom_kill_step,
                "pn_min_cpus": min(details.pn_min_cpus or details.orig_pn_min_cpus, NO_VAL16),
                "pn_min_memory": details.pn_min_memory or details.orig_pn_min_memory,
            }
        )

    def _placement(self, saved: JobRecord, still_held: set[str]) -> Placement:
        if not (held := saved.job_resrcs):
            return {}
        placement = {}
        for position, name in enumerate(expand_hostlist(held.nodes)):
            if name not in still_held or not (node := self._cluster.nodes.get(name)):
                continue
            share = Share(_at(held.cpus, position), _at(held.memory_allocated, position))
            names = {gres_id(name): name for name, _ in node.gres}
            for each in saved.gres_list_alloc:
                if count := _at(each.gres_cnt_node_alloc or [], position):
                    own = [kind for kind in node.gres if kind[0] == names.get(each.plugin_id)]
                    typed = [kind for kind in own if kind[1] == each.type_name]
                    share.gres += Counter(dict.fromkeys((typed or own)[:1], count))
            placement[node] = share
        return placement

    def _step_values(self, saved: StepRecord) -> dict[str, Any]:
        layout = saved.step_layout
        return shared_values(saved, JobStepInfo) | {
            "node_inx": self._cluster.bitmap_of(self._nodes(layout.node_list if layout else None)),
            "nodes": layout and layout.node_list,
            "num_cpus": saved.cpu_count,
            "num_tasks": layout.task_cnt if layout else saved.cpu_count,
            "select_jobinfo": None,
            "srun_host": saved.host,
            "task_dist": layout.task_dist if layout else _UNKNOWN_DISTRIBUTION,
        }


def _at(numbers: list[int], position: int) -> int:
    return numbers[position] if position < len(numbers) else 0


def _run_time(step: StepRecord, job: JobRecord, now: int) -> int:
    is_suspended = job.job_state & JOB_STATE_BASE == BaseState.SUSPENDED
    return step.pre_sus_time + (0 if is_suspended else now - max(step.start_time, job.suspend_time))


def _sharing(share_res: int, whole_node: int, partition: Partition | None) -> dict[str, int]:
    """What the job asked for comes before its partition's setting. get_job_share_value."""
    if share_res == 1:
        return {"shared": 1, "exclusive": 0, "oversubscribe": 1}
    kinds = (kind for bit, kind in EXCLUSIVE_BY_WHOLE_NODE_BIT.items() if whole_node & bit)
    exclusive = whole_node if whole_node == _OLD_WHOLE_NODE_MCS else next(kinds, 0)
    most, flags = (partition.info.max_share, partition.info.flags) if partition else (1, 0)
    exclusive = exclusive or (2 if flags & _EXCLUSIVE_USER else int(most == 0))
    shared = 0 if share_res == 0 else _SHARED_BY_EXCLUSIVE.get(exclusive, NO_VAL16)
    if shared == NO_VAL16 and most > _FORCED + 1:
        shared = 1
    return {"shared": shared, "exclusive": exclusive, "oversubscribe": 2 * (share_res > 1 < most)}
