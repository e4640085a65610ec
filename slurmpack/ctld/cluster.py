"""The one state that every command sees: nodes, partitions, reservations, jobs and the clock."""

from __future__ import annotations

import os
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from slurmpack.ctld.accounting import Accounting
from slurmpack.ctld.dependencies import SINGLETON
from slurmpack.ctld.jobs import Job
from slurmpack.ctld.nodes import DEFAULT_PARTITION, Node, Partition
from slurmpack.ctld.resources import Gres, gres_tres, licenses_in, tres_text
from slurmpack.messages.rpc.reservations import ReserveInfo
from slurmpack.messages.states import BaseState
from slurmpack.wire import Bitmap
from slurmpack.wire.sentinels import known32

DEFAULTS = {"DefMemPerCPU": 100, "FirstJobId": 1, "MaxArraySize": 1001, "MinJobAge": 300}
"""The numbers of slurm.conf that the fake obeys. Without DefMemPerCPU no two jobs share a node."""
_FIRST_PRIORITY = 0xFFFEFFFF
"""priority/basic counts down from here, so that squeue sorts by age."""
_TIME_LIMIT_CHECKS = 30
"""slurmctld looks for jobs past their limit only this often, in seconds."""
_JOB_TIMES = (
    "accrue_time", "deadline", "eligible_time", "end_time", "last_sched_eval", "preempt_time",
    "resize_time", "start_time", "submit_time", "suspend_time",
)  # fmt: skip
_NODE_TIMES = ("boot_time", "last_busy", "reason_time", "slurmd_start_time")


class Jobs(Mapping[int | str, Job]):
    """A cluster's jobs by id, in the order of creation. An array's task is also found as "7_3"."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.by_id: dict[int, Job] = {}

    def __getitem__(self, key: int | str) -> Job:
        job_id, _, task = str(key).strip().partition("_")
        with self._cluster.lock:
            is_sound = job_id.isdecimal() and (task.isdecimal() or not task)
            for job in self._cluster.named(int(job_id), task or None) if is_sound else ():
                return job.split(int(task)) if task and job.waiting_tasks else job
        raise KeyError(key)

    def __iter__(self) -> Iterator[int]:
        with self._cluster.lock:
            return iter(list(self.by_id))

    def __len__(self) -> int:
        return len(self.by_id)

    def __repr__(self) -> str:
        return repr(self.by_id)


class Cluster:
    def __init__(
        self, accounting: Accounting, lock: threading.Condition, config: Mapping[str, Any]
    ) -> None:
        self.accounting, self.lock = accounting, lock
        given = {name.lower(): value for name, value in config.items()}
        self.settings = {k: int(given.get(k.lower(), usual)) for k, usual in DEFAULTS.items()}
        self.licenses = licenses_in(given.get("licenses"))
        self.nodes: dict[str, Node] = {}
        self.partitions: dict[str, Partition] = {}
        self.reservations: dict[str, ReserveInfo] = {}
        self.jobs = Jobs(self)
        self.arrays: dict[int, dict[int, Job]] = {}
        """For each array, the tasks that have records of their own."""
        self.observers: list[Callable[[Job | None], object]] = []
        """Each gets, under the lock, a job that changed, or None for a node or the clock."""
        self.signal_observers: list[Callable[[Job, int | None, int, int], object]] = []
        """Each gets the job, the step's number or None, the signal, and scancel's flags."""
        self.diagnosis: Callable[[], str] = str
        """What to add to the error of a `wait` that took too long."""
        self.counts: Counter[str] = Counter()
        """sdiag's counts of jobs, by the names of its fields."""
        self.acting_uid = os.geteuid()
        """Whose request is being served."""
        self.frozen_at: int | None = None
        """In the view of a state folder: when it was saved. Time then changes nothing."""
        self.tracked_tres: list[str] | None = None
        """The TRES that a saved cluster accounts for. A made-up one counts every kind of GRES."""
        self.last_id = max(self.settings["FirstJobId"] - 1, accounting.last_job_id)
        self._pretended_time: int | None = None
        self.boot_time = self._clock_seen = self.now
        self._priority = _FIRST_PRIORITY + 1
        self._unfinished: dict[int, Job] = {}
        self._namesakes: dict[object, dict[Job, None]] = defaultdict(dict)
        self._dependents: dict[object, dict[Job, None]] = defaultdict(dict)
        self._active_tasks: dict[int, set[Job]] = defaultdict(set)
        self._moved: list[Job] = []

    @property
    def now(self) -> int:
        return self._pretended_time or int(time.time())

    @contextmanager
    def at(self, moment: int) -> Iterator[None]:
        """What happens inside is recorded with that time. The caller holds the lock."""
        self._pretended_time = moment
        try:
            yield
        finally:
            self._pretended_time = None

    @property
    def is_frozen(self) -> bool:
        return self.frozen_at is not None

    @property
    def name(self) -> str:
        return self.accounting.cluster_name

    @property
    def forgets_before(self) -> int:
        age = self.settings["MinJobAge"]
        return self.now - age if age and not self.is_frozen else -1

    @property
    def default_partition(self) -> Partition | None:
        return next((p for p in self.partitions.values() if p.info.flags & DEFAULT_PARTITION), None)

    @property
    def unfinished(self) -> list[Job]:
        return list(self._unfinished.values())

    def next_id(self) -> int:
        self.last_id += 1
        return self.last_id

    def next_priority(self) -> int:
        self._priority -= 1
        return self._priority

    def nodes_named(self, names: Iterable[str]) -> list[Node]:
        try:
            return [self.nodes[name] for name in names]
        except KeyError as error:
            raise ValueError(f"there is no node {error}: add it with add_nodes") from None

    def tres_text(
        self, counts: Mapping[str, int], gres: Gres, licenses: Mapping[str, int] | None = None
    ) -> str | None:
        """For a node or a partition."""
        counts = {**counts, **gres_tres(gres), **(licenses or {})}
        if self.tracked_tres is None:
            return tres_text(counts)
        counts |= {f"gres/{name}:{kind}": n for (name, kind), n in gres.items()}
        return tres_text({name: counts.get(name, 0) for name in self.tracked_tres})

    def bitmap_of(self, nodes: Iterable[Node]) -> Bitmap:
        return Bitmap(nbits=len(self.nodes), set=sorted({node.index for node in nodes}))

    def named(self, job_id: int, task: str | None) -> list[Job]:
        """The records of a job, of a task, or with `*` of a whole array."""
        own = [job] if (job := self.jobs.by_id.get(job_id)) else []
        if task is None:
            return own
        tasks = self.arrays.get(job_id, {})
        if task == "*":
            return own + [each for each in tasks.values() if each is not job]
        if int(task) in tasks:
            return [tasks[int(task)]]
        return own if job and job.waiting_tasks >> int(task) & 1 else []

    def namesakes(self, job: Job) -> Iterable[Job]:
        """The same user's unfinished jobs of the same name."""
        return self._namesakes[job.info.user_id, job.name]

    def active_tasks(self, array_id: int) -> int:
        return len(self._active_tasks[array_id])

    def enter(self, job: Job) -> None:
        """Puts the job in the indexes, as it is."""
        self.jobs.by_id[job.id], self.last_id = job, max(self.last_id, job.id)
        if array_id := job.info.array_job_id:
            tasks = self.arrays.setdefault(array_id, {})
            if job.task is not None:
                tasks[job.task] = job
        for condition in job.dependency.conditions:
            key = (job.info.user_id, job.name) if condition.kind == SINGLETON else condition.job_id
            self._dependents[key][job] = None
        if job.info.array_max_tasks:
            self._dependents[array_id][job] = None
        self._file(job)

    def admit(self, job: Job) -> None:
        """A job that is new, or whose dependency or name is."""
        self.enter(job)
        job.changed()

    def forget_name(self, job: Job) -> None:
        self._namesakes[job.info.user_id, job.name].pop(job, None)

    def _file(self, job: Job) -> None:
        namesakes = self._namesakes[job.info.user_id, job.name]
        if job.has_ended:
            self._unfinished.pop(job.id, None)
            namesakes.pop(job, None)
        else:
            self._unfinished[job.id], namesakes[job] = job, None
        if job.info.array_job_id:
            active = self._active_tasks[job.info.array_job_id]
            (active.add if job.is_active else active.discard)(job)

    def moved(self, job: Job) -> None:
        """The job started, ended or was requeued, which those that wait for it must learn."""
        self._file(job)
        job.changed()
        self._moved.append(job)
        if len(self._moved) > 1:
            return  # A chain of cancellations is followed by the loop below, not by recursion.
        try:
            for each in self._moved:
                for key in {each.id, each.info.array_job_id, (each.info.user_id, each.name)}:
                    for dependent in list(self._dependents.get(key, ())):
                        dependent.review()
        finally:
            self._moved.clear()

    def review_all(self) -> None:
        for job in list(self._unfinished.values()):
            job.review()

    def announce(self, job: Job | None) -> None:
        for observer in self.observers:
            observer(job)
        self.lock.notify_all()

    def advance(self, seconds: int) -> None:
        with self.lock:
            self.make_older(seconds)
            for job in self._unfinished.values():
                job.skipped_seconds += seconds if job.is_running else 0
            self._clock_seen = 0
            self.follow_clock()
            self.announce(None)

    def make_older(self, seconds: int) -> None:
        """The commands read the real clock, so it is the past that moves."""
        for job in self.jobs.by_id.values():
            _make_older(job.info, _JOB_TIMES, seconds)
            _make_older(job, ("begin_time",), seconds)
            for step in job.steps.values():
                _make_older(step.info, ("start_time",), seconds)
            job.listings.clear()
        for node in self.nodes.values():
            _make_older(node.info, _NODE_TIMES, seconds)
        for reservation in self.reservations.values():
            _make_older(reservation, ("start_time", "end_time"), seconds)
        self.boot_time -= seconds
        self.accounting.advance(seconds)

    def follow_clock(self) -> None:
        """Time limits, deadlines and begin times. Each request calls this first."""
        if self.is_frozen or self._clock_seen == (now := self.now):
            return
        self._clock_seen = now
        for job in list(self._unfinished.values()):
            info, now = job.info, self._clock_seen - job.clock_lag
            if job.is_running and known32(info.time_limit) is not None:
                # A test that advances by just the limit finds its job running, in any second.
                was_skipped = job.skipped_seconds > 60 * info.time_limit
                if was_skipped or now > info.end_time + _TIME_LIMIT_CHECKS:
                    job.end(BaseState.TIMEOUT, at=info.end_time)
            elif job.is_pending and 0 < info.deadline < now:
                job.end(BaseState.DEADLINE, at=info.deadline)
            elif job.is_pending and (
                (job.reason == "BeginTime" and job.begin_time <= now)
                or any(condition.minutes for condition in job.dependency.conditions)
            ):
                job.review()


def _make_older(record: object, names: Iterable[str], seconds: int) -> None:
    for name in names:
        if moment := getattr(record, name):
            setattr(record, name, moment - seconds)
