"""A job's life. Tests and Slurm's commands move it through the same methods."""

from __future__ import annotations

import copy
import math
import signal as signals
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import count, islice
from typing import TYPE_CHECKING, Any

from slurmpack.ctld import arrays
from slurmpack.ctld.nodes import Partition
from slurmpack.ctld.placement import Placement
from slurmpack.ctld.queued import QueuedJob
from slurmpack.ctld.replies import step_id_of
from slurmpack.ctld.resources import gres_tres, tres_text
from slurmpack.ctld.steps import Step, final_state, wait_status
from slurmpack.dbd.described import check_numbers
from slurmpack.messages.states import (
    JOB_COMPLETING,
    JOB_REQUEUE,
    BaseState,
)
from slurmpack.wire import INFINITE, NO_VAL
from slurmpack.wire.hostlist import compress_hostlist, expand_hostlist
from slurmpack.wire.sentinels import BATCH_STEP, known32
from slurmpack.wire.step_ids import STEP_NAMES

if TYPE_CHECKING:
    pass

KILL_IF_HOPELESS = 1
"""In `bitflags`: `--kill-on-invalid-dep=yes`."""
_YEAR = 365 * 86400
"""How far ahead Slurm puts the end of a job with no time limit."""
_REQUEUE_DELAY = 121
"""A requeued job waits for its old credential to expire."""
_POLL_SECONDS = 0.2
_CYCLIC = 1
_STEP_NUMBERS = {name: number for number, name in STEP_NAMES.items()}
_REASON_FOR_END = {
    BaseState.FAILED: "NonZeroExitCode",
    BaseState.TIMEOUT: "TimeLimit",
    BaseState.NODE_FAIL: "NodeDown",
    BaseState.DEADLINE: "DeadLine",
    BaseState.OUT_OF_MEMORY: "OutOfMemory",
}
_COUNTED_AS = {
    # sdiag counts a script that ended by itself as completed, whatever its exit code.
    BaseState.COMPLETED: "jobs_completed",
    BaseState.FAILED: "jobs_completed",
    BaseState.OUT_OF_MEMORY: "jobs_completed",
    BaseState.CANCELLED: "jobs_canceled",
    BaseState.NODE_FAIL: "jobs_failed",
    BaseState.BOOT_FAIL: "jobs_failed",
}
_OWN_REASONS = ("BeginTime", "Dependency", "JobArrayTaskLimit", "JobHeldAdmin", "JobHeldUser")
"""A saved job loses such a reason with its cause."""
_OWN_ENDS = (BaseState.COMPLETED, BaseState.FAILED, BaseState.OUT_OF_MEMORY)
"""In any other state, it is Slurm that stopped the script."""


class Job(QueuedJob):
    """One record of the queue: a job, a task of an array, or all of an array's waiting tasks."""

    @property
    def tasks(self) -> list[Job]:
        """All of its array's, in order. Each that waits gets a record and an id of its own."""
        with self.cluster.lock:
            if not self.info.array_job_id:
                raise ValueError(f"job {self.id} is not an array")
            head = self.cluster.jobs.get(self.info.array_job_id, self)
            for task in arrays.each_task(head.waiting_tasks):
                head.split(task)
            tasks = self.cluster.arrays[self.info.array_job_id]
            return [tasks[task] for task in sorted(tasks)]

    @property
    def reason(self) -> str:
        """As squeue shows it. A test may set any text; a hold or a dependency comes first."""
        return self._reason

    @reason.setter
    def reason(self, reason: str) -> None:
        with self.cluster.lock:
            if not isinstance(reason, str) or "\0" in reason:
                raise ValueError(f"a reason is a text, such as 'Resources', not {reason!r}")
            self._reason = self._given_reason = reason
            self.changed()

    # What a test does.

    def start(self, nodes: str | Iterable[str] | None = None) -> Job:
        """On these nodes, or on the first that have room. Of an array, the next task starts.

        Returns the job that started. A hold or an unmet dependency is a ValueError.
        """
        with self.cluster.lock:
            self._check(self.is_pending and not self.is_completing, "start")
            if (obstacle := self._obstacle()) not in (None, "BeginTime"):
                raise ValueError(f"job {self.label} can't start: its reason is {obstacle}")
            names = expand_hostlist(nodes) if isinstance(nodes, str) else nodes
            if not (found := self.place(names, all_of_them=names is not None)):
                where = nodes or "the nodes that add_nodes gave its partition"
                wanted = self.info.tres_req_str
                raise ValueError(f"job {self.label} needs {wanted}, which is not free on {where}")
            return self.start_on(*found)

    def add_step(
        self,
        name: str | None = None,
        *,
        tasks: int = 1,
        nodes: str | None = None,
        cpu_seconds: float | None = None,
        max_rss: int | None = None,
    ) -> Step:
        """As srun would. The name "batch" gives the step that every running job has."""
        with self.cluster.lock:
            self._check(self.is_running, "get a step")
            check_numbers(tasks=tasks)
            step = self.steps.get(name or "") or self.begin_step(name, max(tasks, 1), nodes)
            return step.use(cpu_seconds=cpu_seconds, max_rss=max_rss)

    def finish(self, state: str | None = None, *, exit_code: int = 0, signal: int = 0) -> None:
        """With no state, it is COMPLETED or FAILED. A job that is pending starts first."""
        if state == "REQUEUED":
            return self.requeue()
        number = final_state(state)
        status = wait_status(number, exit_code, signal)
        with self.cluster.lock:
            if self.has_ended and self.base_state == number == BaseState.TIMEOUT:
                return None  # `advance` got there first.
            self._check(not self.has_ended, "finish")
            never_runs = number in (BaseState.CANCELLED, BaseState.DEADLINE)
            job = self.start() if self.is_pending and not never_runs else self
            if number is None:
                number = BaseState.FAILED if status else BaseState.COMPLETED
            return job.end(number, status)

    def requeue(self, *, state: str | None = None, hold: bool = False) -> None:
        """Make the job wait again. sacct shows the run that ends as REQUEUED, or as `state`."""
        number = final_state(state)
        with self.cluster.lock:
            self._check(not self.is_pending, "be requeued")
            info = self.info
            if (info.submit_time or 0) >= self.cluster.now:
                # Accounting tells the runs apart by their submit times.
                self.cluster.make_older(1)
            if self.is_active:
                self._stop(JOB_REQUEUE if number is None else number)
            info.job_state = BaseState.PENDING | (JOB_COMPLETING & info.job_state)
            info.restart_cnt += 1
            info.priority = self.cluster.next_priority()
            if hold:
                self.held_as, info.priority = "job requeued in held state", 0
            if self.on_slurmd and self.is_completing:
                self.changed()
            else:
                self.clean_up()

    def wait(self, timeout: float | None = None) -> Job:
        """Until it has ended, or all of its array has. Raises TimeoutError."""
        deadline = None if timeout is None else time.monotonic() + timeout
        with self.cluster.lock:
            while not all(job.is_over for job in self.cluster.named(self.id, self._whole_array)):
                if deadline is not None and time.monotonic() >= deadline:
                    text = f"job {self.label} is still {self.state} ({self.reason})"
                    raise TimeoutError(f"{text} after {timeout:g} s{self.cluster.diagnosis()}")
                self.cluster.lock.wait(_POLL_SECONDS)
                self.cluster.follow_clock()
        return self

    # What the controller does.

    def place(
        self,
        among: Iterable[str] | None = None,
        *,
        all_of_them: bool = False,
        as_if_idle: bool = False,
    ) -> tuple[Partition, Placement] | None:
        """Where it would start now."""
        wanted = None if among is None else set(self.cluster.nodes_named(among))
        for partition in self.partitions:
            nodes = partition.nodes
            if wanted is not None:
                nodes = [node for node in nodes if node in wanted]
                if all_of_them and len(nodes) < len(wanted):
                    continue
            if placement := self.demand.place(
                nodes, as_if_idle=as_if_idle, all_of_them=all_of_them
            ):
                return partition, placement
        return None

    def start_on(self, partition: Partition, placement: Placement, on_slurmd: bool = False) -> Job:
        job = self.split(arrays.first_task(self.waiting_tasks)) if self.waiting_tasks else self
        info, now = job.info, max(self.cluster.now, job.info.submit_time or 0)
        for node, share in placement.items():
            taken = {number for other in node.shares.values() for number in other.cpu_ids}
            share.cpu_ids = tuple(islice((n for n in count() if n not in taken), share.cpus))
        job.occupy(placement)
        job.clock_lag = 0
        job.on_slurmd, job.skipped_seconds, job._reason = on_slurmd, 0, "None"
        job._given_reason, job.begin_time = "None", min(job.begin_time, now)
        info.job_state, info.partition = BaseState.RUNNING, partition.name
        info.start_time = info.last_sched_eval = now
        info.eligible_time = info.accrue_time = min(info.eligible_time or now, now)
        info.nodes = compress_hostlist(node.name for node in placement)
        info.batch_host, info.node_inx = job.nodes[0], self.cluster.bitmap_of(placement)
        held = job.allocated
        info.num_cpus, info.num_nodes, info.max_nodes = held["cpu"], held["node"], 0
        info.num_tasks = job.demand.task_count(held["node"])
        info.tres_alloc_str, info.billable_tres = tres_text(held), float(held["cpu"])
        info.licenses_allocated = info.licenses
        job.set_time_limit(
            info.time_limit if job.has_own_time_limit else partition.usual_time_limit
        )
        self.cluster.counts["jobs_started"] += 1
        self.cluster.accounting.job_changed(job)
        job.begin_step("batch", 1, info.batch_host)
        self.cluster.moved(job)
        return job

    def occupy(self, placement: Placement) -> None:
        self.placement = placement
        for node, share in placement.items():
            node.shares[self] = share

    def set_time_limit(self, minutes: int) -> None:
        info = self.info
        info.time_limit = minutes
        if self.is_active:
            seconds = _YEAR if known32(minutes) is None else 60 * minutes
            info.end_time = (info.suspend_time or info.start_time) + seconds - info.pre_sus_time

    def begin_step(
        self,
        name: str | None,
        tasks: int,
        nodes: str | None,
        held: Placement | None = None,
        **values: Any,
    ) -> Step:
        """`held` is its part of the job's nodes. `values` are more fields of its JobStepInfo."""
        names = self.nodes[:tasks] if nodes is None else expand_hostlist(nodes)
        shares = held or {node: s for node, s in self.placement.items() if node.name in names}
        if not names or len(shares) < len(names):
            raise ValueError(f"job {self.label} runs on {self.info.nodes}, not on {nodes}")
        cpus, memory = (sum(getattr(s, k) for s in shares.values()) for k in ("cpus", "memory"))
        gres = gres_tres(sum((share.gres for share in shares.values()), Counter()))
        own: dict[str, Any] = {"name": name or self.name, "num_tasks": tasks}
        own["nodes"] = compress_hostlist(names)
        own |= {"start_time": max(self.cluster.now, self.info.start_time)}
        own |= {"node_inx": self.cluster.bitmap_of(shares)}
        key: int | str
        if name in _STEP_NUMBERS and not values:
            key, number = name, _STEP_NUMBERS[name]
        else:
            key = number = sum(isinstance(each, int) for each in self.steps)
            own |= dict.fromkeys(("cpu_freq_min", "cpu_freq_max", "cpu_freq_gov"), NO_VAL)
            own |= {"num_cpus": cpus, "task_dist": _CYCLIC}
        tres = {"cpu": cpus, "mem": memory, "node": len(names)} | gres
        own |= {} if number == BATCH_STEP else {"tres_fmt_alloc_str": tres_text(tres)}
        step = self.steps[key] = Step(self, number, own | values)
        step.tres = tres
        self.cluster.accounting.step_started(step)
        return step

    def end(self, state: int, status: int = 0, at: int | None = None) -> None:
        """With the script's wait status. `at` is for an end that lies in the past."""
        with self.cluster.lock:
            info = self.info
            info.exit_code = status
            self._reason = _REASON_FOR_END.get(BaseState(state), self._reason)
            if counter := _COUNTED_AS.get(BaseState(state)):
                self.cluster.counts[counter] += self.waiting_tasks.bit_count() or 1
            if state == BaseState.FAILED and status & 0x7F:
                self._reason = "RaisedSignal"
            if state == BaseState.CANCELLED:
                self.cancelled_by = self.cluster.acting_uid
            if state == BaseState.PREEMPTED:
                info.preempt_time = self.cluster.now
            if self.is_pending and self.is_completing:
                info.job_state = state | JOB_COMPLETING
            else:
                self._stop(state, at)
            if self.on_slurmd and self.is_completing:
                self.cluster.moved(self)
            else:
                self.clean_up()

    def _stop(self, state: int, at: int | None = None) -> None:
        info, now = self.info, at or self.cluster.now
        self.clock_lag *= bool(at)
        if self.is_suspended:
            self.suspend(resume=True)
        if self.is_pending:
            info.start_time = max(now, info.submit_time or 0)
        info.end_time = max(now, info.start_time)
        info.job_state = state | (JOB_COMPLETING if self.placement else 0)
        self.cluster.accounting.job_ended(self, state)

    def clean_up(self) -> None:
        """What follows the epilog: the steps are over, and the nodes are free."""
        with self.cluster.lock:
            info = self.info
            for step in [step for step in self.steps.values() if step.is_running]:
                step.end(self._status_of(step))
            if self.placement and self.has_ended and self.base_state not in _OWN_ENDS:
                info.exit_code = info.exit_code or (0 if self.on_slurmd else signals.SIGTERM)
            for node in self.placement:
                if node.shares.pop(self, None):
                    node.info.last_busy = self.cluster.now
            info.job_state &= ~JOB_COMPLETING
            if self.is_pending:
                self._wait_again()
            self.cluster.moved(self)

    def _status_of(self, step: Step) -> int:
        """Of a step that was still running when its job ended."""
        if not self.has_ended or self.base_state not in _OWN_ENDS:
            return int(self.info.exit_code or signals.SIGTERM)
        return 0 if step.number == _STEP_NUMBERS["extern"] else self.info.exit_code

    def _wait_again(self) -> None:
        info, now = self.info, self.cluster.now
        info.submit_time, self.clock_lag = now, 0
        self.begin_time, self.db_index = now + _REQUEUE_DELAY, 0
        self.placement, self.steps, self.cancelled_by = {}, {}, INFINITE
        info.start_time = info.end_time = info.suspend_time = info.pre_sus_time = 0
        info.exit_code = info.preempt_time = info.eligible_time = info.accrue_time = 0
        info.nodes = info.node_inx = info.batch_host = info.tres_alloc_str = None
        info.job_resrcs = info.licenses_allocated = None
        self.restate_request()
        self.review()

    def suspend(self, *, resume: bool = False) -> None:
        with self.cluster.lock:
            self._check(self.is_suspended if resume else self.is_running, "be suspended or resumed")
            info = self.info
            info.pre_sus_time = self.run_time
            info.suspend_time = max(self.cluster.now, info.start_time)
            info.job_state = BaseState.RUNNING if resume else BaseState.SUSPENDED
            info.priority = self.cluster.next_priority() if resume else 0
            self.set_time_limit(info.time_limit)
            self.cluster.accounting.job_suspended(self)
            self.changed()

    def split(self, task: int) -> Job:
        """A record for one of an array's waiting tasks. As in Slurm, the last takes the array's."""
        self.waiting_tasks &= ~(1 << task)
        job = self
        if self.waiting_tasks:
            job = Job(
                self.cluster, replace(self.demand, info=copy.copy(self.info)), self.submission
            )
            job.info.step_id, job.requested = step_id_of(self.cluster.next_id()), self.requested
            job.clock_lag = self.clock_lag
            job.has_own_time_limit, job.argv = self.has_own_time_limit, self.argv
            job.dependency, job.held_as = self.dependency, self.held_as
            job.begin_time, job._given_reason = self.begin_time, self._given_reason
            self.review()
        job.info.array_task_id = task
        self.cluster.admit(job)
        return job

    def restate_request(self) -> None:
        """The counts that a waiting job shows. Like Slurm, it guesses the number of nodes."""
        info, demand = self.info, self.demand
        self.requested, nodes = demand.requested(demand.min_nodes), demand.min_nodes
        if demand.tasks and not demand.overcommits:
            cpus = max(
                (n.info.cpus for each in self.partitions for n in each.nodes), default=NO_VAL
            )
            per_node = info.ntasks_per_node or cpus // info.cpus_per_task or 1
            nodes = max(nodes, math.ceil(demand.tasks / per_node))
        info.num_cpus, info.num_nodes = self.requested["cpu"], nodes
        info.num_tasks, info.max_nodes = demand.task_count(nodes), demand.max_nodes or 0
        info.tres_req_str, info.billable_tres = tres_text(self.requested), float(NO_VAL)

    def restore_reason(self, reason: str) -> None:
        self._reason = self._given_reason = reason
        if reason in _OWN_REASONS:
            self._given_reason = "None"

    def review(self) -> None:
        """Brings a waiting job's dependency, reason and eligible time up to date."""
        info, now = self.info, self.cluster.now
        if not self.is_pending or self.is_completing:
            return
        if not self.has_own_time_limit and self.partitions:
            info.time_limit = self.partitions[0].usual_time_limit
        if self.dependency and not self.held_as:
            self.dependency = self.dependency.remaining(self, self.cluster)
        info.dependency = str(self.dependency) or None
        if self.held_as or self.dependency:
            info.eligible_time = self.begin_time
            info.accrue_time = self.begin_time if info.restart_cnt else 0
        elif self.begin_time > now or not 0 < (info.accrue_time or 0) <= now:
            info.eligible_time = info.accrue_time = max(self.begin_time, now)
        self._reason, info.state_desc = self._obstacle() or self._given_reason, None
        self.cluster.accounting.job_changed(self)
        self.listings.clear()
        self.cluster.announce(self)
        if self.dependency.is_hopeless and info.bitflags & KILL_IF_HOPELESS:
            self.end(BaseState.CANCELLED)
            self._reason = "DependencyNeverSatisfied"

    def changed(self) -> None:
        if self.is_pending:
            self.review()
        self.listings.clear()
        self.cluster.announce(self)

    @property
    def _whole_array(self) -> str | None:
        return "*" if self.info.array_job_id == self.id else None

    def _check(self, is_possible: bool, action: str) -> None:
        if not is_possible:
            raise ValueError(f"job {self.label} can't {action}: it is {self.state}")
