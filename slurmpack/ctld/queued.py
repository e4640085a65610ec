"""What a job is at present, and what keeps it from starting."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from slurmpack.ctld.dependencies import Dependency
from slurmpack.ctld.nodes import PARTITION_STATES, Node, Partition
from slurmpack.ctld.placement import Demand, Placement
from slurmpack.ctld.resources import gres_tres, licenses_in
from slurmpack.ctld.steps import Step
from slurmpack.messages.rpc.job_info import JobInfo
from slurmpack.messages.rpc.submission import JobDesc
from slurmpack.messages.states import (
    JOB_COMPLETING,
    JOB_STATE_BASE,
    BaseState,
    exit_code_and_signal,
)
from slurmpack.wire import INFINITE
from slurmpack.wire.hostlist import expand_hostlist
from slurmpack.wire.sentinels import known32

if TYPE_CHECKING:
    from slurmpack.ctld.cluster import Cluster


class QueuedJob:
    """The state of a `Job`, without the methods that change it."""

    def __init__(self, cluster: Cluster, demand: Demand, submission: JobDesc | None) -> None:
        self.cluster, self.demand = cluster, demand
        self.submission = submission
        """What sbatch sent, with every option."""
        self.argv = submission.argv if submission else []
        self.placement: Placement = {}
        self.steps: dict[int | str, Step] = {}
        """Of this run, by number or as "batch"."""
        self.signals: list[int] = []
        """The signals that `scancel --signal` sent."""
        self.dependency = Dependency()
        self.waiting_tasks = self.begin_time = self.skipped_seconds = self.db_index = 0
        self.held_as: str | None = None
        self.cancelled_by = INFINITE
        self.clock_lag = 0
        """For a job as it was saved: the time since then, in which nothing happened to it."""
        self.has_own_time_limit = True
        """If not, it follows its partition's until it starts."""
        self.on_slurmd = False
        """A real slurmd ends the steps, and the job is COMPLETING until `clean_up`."""
        self.requested: dict[str, int] = {}
        self.listings: dict[object, bytes] = {}
        """Its encoded record for each kind of client, until it changes."""
        self._reason = self._given_reason = "None"

    def __repr__(self) -> str:
        return f"<Job {self.label} {self.name!r} {self.state}>"

    @property
    def info(self) -> JobInfo:
        return self.demand.info

    @property
    def id(self) -> int:
        return self.info.step_id.job_id

    @property
    def task(self) -> int | None:
        return known32(self.info.array_task_id)

    @property
    def label(self) -> str:
        return str(self.id) if self.task is None else f"{self.info.array_job_id}_{self.task}"

    @property
    def name(self) -> str | None:
        return self.info.name

    @property
    def script(self) -> str | None:
        return self.submission.script if self.submission else None

    @property
    def environment(self) -> dict[str, str]:
        entries = self.submission.environment if self.submission else ()
        return {name: value for name, _, value in (e.partition("=") for e in entries if e)}

    @property
    def state(self) -> str:
        return "COMPLETING" if self.is_completing else self.base_state.name

    @property
    def nodes(self) -> list[str]:
        return expand_hostlist(self.info.nodes)

    @property
    def exit_code(self) -> int | None:
        halves = exit_code_and_signal(self.info.exit_code)
        return halves[0] if halves and self.has_ended else None

    @property
    def base_state(self) -> BaseState:
        return BaseState(self.info.job_state & JOB_STATE_BASE)

    @property
    def is_pending(self) -> bool:
        return self.info.job_state & JOB_STATE_BASE == BaseState.PENDING

    @property
    def is_running(self) -> bool:
        return self.info.job_state & JOB_STATE_BASE == BaseState.RUNNING

    @property
    def is_suspended(self) -> bool:
        return self.info.job_state & JOB_STATE_BASE == BaseState.SUSPENDED

    @property
    def is_active(self) -> bool:
        return self.is_running or self.is_suspended

    @property
    def is_completing(self) -> bool:
        return bool(self.info.job_state & JOB_COMPLETING)

    @property
    def has_ended(self) -> bool:
        return self.info.job_state & JOB_STATE_BASE >= BaseState.COMPLETED

    @property
    def is_over(self) -> bool:
        return self.has_ended and not self.is_completing

    @property
    def is_listed(self) -> bool:
        """slurmctld forgets a job MinJobAge after its end."""
        return not self.is_over or self.info.end_time + self.clock_lag > self.cluster.forgets_before

    @property
    def now(self) -> int:
        return self.cluster.frozen_at or self.cluster.now - self.clock_lag

    @property
    def is_exclusive(self) -> bool:
        return self.demand.is_exclusive

    @property
    def is_eligible(self) -> bool:
        return self.is_pending and not self.is_completing and not self._obstacle()

    @property
    def partitions(self) -> list[Partition]:
        known = self.cluster.partitions
        return [known[name] for name in (self.info.partition or "").split(",") if name in known]

    @property
    def run_time(self) -> int:
        info = self.info
        if self.is_suspended or self.is_pending:
            return info.pre_sus_time
        until = info.end_time if self.has_ended else self.cluster.now
        return max(info.pre_sus_time + until - (info.suspend_time or info.start_time), 0)

    @property
    def allocated(self) -> dict[str, int]:
        shares = self.placement.values()
        cpus, memory = sum(s.cpus for s in shares), sum(s.memory for s in shares)
        totals = {"cpu": cpus, "mem": memory, "node": len(shares), "billing": cpus}
        gres = gres_tres(sum((share.gres for share in shares), Counter()))
        return totals | gres | licenses_in(self.info.licenses) if shares else {}

    def _obstacle(self) -> str | None:
        """The reason for which it can't start, whatever nodes are free."""
        info = self.info
        if self.held_as:
            return self.held_as
        if self.dependency:
            return "DependencyNeverSatisfied" if self.dependency.is_hopeless else "Dependency"
        limits = [self._limit_of(partition) for partition in self.partitions]
        if limits and all(limits):
            return limits[0]
        if (
            info.array_max_tasks
            and self.cluster.active_tasks(info.array_job_id) >= info.array_max_tasks
        ):
            return "JobArrayTaskLimit"
        return "BeginTime" if self.begin_time > self.now else None

    def outgrows(self, nodes: list[Node]) -> bool:
        """Whether it asks for more nodes than these, or for more tasks than they have CPUs."""
        demand = self.demand
        tasks = 0 if demand.overcommits or demand.max_nodes else demand.tasks or 0
        if max(demand.min_nodes, tasks) <= len(nodes) or not nodes:
            return False
        return demand.min_nodes > len(nodes) or tasks > sum(node.info.cpus for node in nodes)

    def _limit_of(self, partition: Partition) -> str | None:
        limits, minutes = partition.info, known32(self.info.time_min) or self.info.time_limit
        if limits.state_up == PARTITION_STATES["DOWN"]:
            return "PartitionDown"
        if limits.state_up == PARTITION_STATES["INACTIVE"]:
            return "PartitionInactive"
        most = min(limits.max_nodes, len(partition.nodes) or INFINITE)
        if self.demand.min_nodes > most:
            return "PartitionNodeLimit"
        if self.outgrows(partition.nodes):
            return "PartitionConfig"
        return "PartitionTimeLimit" if minutes > limits.max_time else None
