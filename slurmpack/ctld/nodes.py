"""Nodes and partitions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from slurmpack.ctld.replies import NEWEST, record_of
from slurmpack.ctld.resources import Gres, Share, gres_in, gres_text
from slurmpack.messages.rpc.nodes import NodeInfo
from slurmpack.messages.rpc.partitions import PartitionInfo
from slurmpack.messages.states import NODE_STATE_BASE, node_state_name
from slurmpack.wire import INFINITE, NO_VAL, NO_VAL16, NO_VAL64
from slurmpack.wire.hostlist import compress_hostlist

if TYPE_CHECKING:
    from slurmpack.ctld.cluster import Cluster
    from slurmpack.ctld.jobs import Job

DOWN, IDLE, ALLOCATED, MIXED = 1, 2, 3, 5
UNDRAIN, RESUME, DRAIN, COMPLETING, NOT_RESPONDING, FAIL = (1 << n for n in (6, 8, 9, 10, 11, 13))
PARTITION_STATES = {"INACTIVE": 0, "DOWN": 1, "DRAIN": 2, "UP": 3}
DEFAULT_PARTITION, HIDDEN_PARTITION = 1, 2
NODE_NAMES = ("name", "node_hostname", "node_addr")
SLURMD_PORT = 6818
"""Slurm's default, which `scontrol show node` doesn't print. Nothing connects to it."""

_USUAL_NODE = {
    "next_state": NO_VAL, "node_state": IDLE, "owner": NO_VAL, "reason_uid": NO_VAL,
    "cpu_load": NO_VAL, "free_mem": NO_VAL64, "suspend_time": INFINITE,
    "port": SLURMD_PORT, "boards": 1, "sockets": 1, "threads": 1, "weight": 1,
}  # fmt: skip
_USUAL_PARTITION = {
    "max_time": INFINITE, "max_nodes": INFINITE, "max_cpus_per_node": INFINITE,
    "max_cpus_per_socket": INFINITE, "default_time": NO_VAL, "suspend_time": NO_VAL,
    "over_time_limit": NO_VAL16, "preempt_mode": NO_VAL16, "resume_timeout": NO_VAL16,
    "suspend_timeout": NO_VAL16, "max_share": 1, "priority_job_factor": 1, "priority_tier": 1,
    "state_up": PARTITION_STATES["UP"],
}  # fmt: skip


def node_info(values: dict[str, Any]) -> NodeInfo:
    return record_of(NodeInfo, NEWEST, _USUAL_NODE | values)


class Node:
    def __init__(self, cluster: Cluster, info: NodeInfo) -> None:
        self._cluster, self.index, self.info = cluster, len(cluster.nodes), info
        self.name = self.info.name or ""
        self.shares: dict[Job, Share] = {}

    def __repr__(self) -> str:
        return f"<Node {self.name} {self.state}>"

    @property
    def state(self) -> str:
        """As scontrol spells it, such as `IDLE+DRAIN`."""
        with self._cluster.lock:
            state = self.listed_state
            if state & NODE_STATE_BASE == ALLOCATED and self.used.cpus < self.info.cpus_efctv:
                state += MIXED - ALLOCATED
            return node_state_name(state)

    @property
    def reason(self) -> str | None:
        return self.info.reason

    def drain(self, reason: str = "drained by the test") -> None:
        """Its jobs go on, and no other starts on it."""
        self.set_state(self.info.node_state & ~FAIL | DRAIN, reason)

    def fail(self, reason: str = "Not responding", *, requeue: bool = False) -> None:
        """Its jobs end as NODE_FAIL. With `requeue`, those that can are requeued."""
        with self._cluster.lock:
            self.set_state(self.info.node_state & ~NODE_STATE_BASE | DOWN, reason)
            for job in [job for job in self.shares if job.is_active]:
                job.info.failed_node = self.name
                if requeue and job.info.requeue:
                    job.requeue(state="NODE_FAIL")
                else:
                    job.finish(state="NODE_FAIL")

    def resume(self) -> None:
        """Back in service, after a drain or a failure."""
        kept = self.info.node_state & ~(NODE_STATE_BASE | DRAIN | FAIL | NOT_RESPONDING)
        self.set_state(kept | IDLE, None)

    def set_state(self, state: int, reason: str | None) -> None:
        with self._cluster.lock:
            info = self.info
            info.node_state, info.reason = state, reason
            info.reason_time = self._cluster.now if reason else 0
            info.reason_uid = self._cluster.acting_uid if reason else NO_VAL
            self._cluster.announce(None)

    @property
    def is_in_service(self) -> bool:
        state = self.info.node_state
        return state & NODE_STATE_BASE == IDLE and not state & (DRAIN | FAIL | NOT_RESPONDING)

    @property
    def gres(self) -> Gres:
        return gres_in(self.info.gres)

    @property
    def used(self) -> Share:
        """A suspended job keeps all but its CPUs."""
        cpus = sum(share.cpus for job, share in self.shares.items() if not job.is_suspended)
        gres: Gres = sum((share.gres for share in self.shares.values()), Counter())
        return Share(cpus, sum(share.memory for share in self.shares.values()), gres)

    @property
    def listed_state(self) -> int:
        state = self.info.node_state
        if state & NODE_STATE_BASE == IDLE and any(job.is_running for job in self.shares):
            state += ALLOCATED - IDLE
        return state | (COMPLETING if any(job.is_completing for job in self.shares) else 0)

    def listed(self, has_detail: bool) -> dict[str, Any]:
        """The fields of its NodeInfo that follow from the others, and from its jobs."""
        used, gres = self.used, self.gres
        held, tres_text = {"cpu": used.cpus, "mem": used.memory}, self._cluster.tres_text
        return {
            "node_state": self.listed_state,
            "alloc_cpus": used.cpus,
            "alloc_memory": used.memory,
            "alloc_tres_fmt_str": tres_text(held, used.gres),
            "tres_alloc_weighted": float(used.cpus),
            "tres_fmt_str": tres_text(tres_of([self]) | {"node": 0}, gres),
            "gres_used": gres_text({kind: used.gres[kind] for kind in gres})
            if has_detail
            else None,
            "gres_drain": "N/A" if has_detail else None,
        }


class Partition:
    def __init__(
        self, cluster: Cluster, values: Mapping[str, Any], nodes: Iterable[Node] = ()
    ) -> None:
        self._cluster = cluster
        self.info = record_of(PartitionInfo, NEWEST, _USUAL_PARTITION | dict(values))
        self.name = self.info.name or ""
        self.nodes = sorted(nodes, key=lambda node: node.index)

    def __repr__(self) -> str:
        return f"<Partition {self.name}>"

    @property
    def usual_time_limit(self) -> int:
        return self.info.max_time if self.info.default_time == NO_VAL else self.info.default_time

    def listed(self) -> dict[str, Any]:
        """The fields of its PartitionInfo that follow from its nodes."""
        totals = tres_of(self.nodes)
        gres: Gres = sum((node.gres for node in self.nodes if node.info.gres), Counter())
        return {
            "nodes": compress_hostlist(node.name for node in self.nodes) or None,
            "node_inx": self._cluster.bitmap_of(self.nodes),
            "total_nodes": len(self.nodes),
            "total_cpus": totals["cpu"],
            "tres_fmt_str": self._cluster.tres_text(totals, gres, self._cluster.licenses),
        }


def tres_of(nodes: list[Node]) -> dict[str, int]:
    cpus = sum(node.info.cpus_efctv for node in nodes)
    memory = sum(node.info.real_memory for node in nodes)
    return {"cpu": cpus, "mem": memory, "node": len(nodes), "billing": cpus}
