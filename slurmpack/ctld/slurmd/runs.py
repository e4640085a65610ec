"""One run of a job on real nodes: the orders that are due, and what the nodes report. No I/O."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from slurmpack.ctld.jobs import Job
from slurmpack.ctld.slurmd.launches import Launches
from slurmpack.ctld.slurmd.task_layout import distribution, lay_out, shares_of
from slurmpack.ctld.steps import Step
from slurmpack.messages.blank import blank
from slurmpack.messages.rpc.job_control import RequestSignalTasks, RequestSuspendInt
from slurmpack.messages.rpc.step_creation import RequestJobStepCreate, ResponseJobStepCreate
from slurmpack.messages.rpc.steps import RequestStepComplete
from slurmpack.messages.states import OUT_OF_MEMORY_STATUS, BaseState
from slurmpack.stepd.merging import merge_usage
from slurmpack.wire import NO_VAL, NO_VAL16
from slurmpack.wire.hostlist import compress_hostlist, expand_hostlist
from slurmpack.wire.sentinels import BATCH_STEP, EXTERN_STEP

_SHELL_ONLY, _WHOLE_JOB = 1, 8
"""The flags of `scancel --batch` and `--full`."""
_PROLOG_AT_ONCE = {"alloc", "contain", "deferbatch", "nohold", "runinjob", "x11"}
_EXTERN_STEP = {"contain", "runinjob", "x11"}
_AS_ASKED = ("cpu_freq_gov", "cpu_freq_max", "cpu_freq_min", "srun_pid", "submit_line")


class Order(NamedTuple):
    node: str
    message: object
    run: Run
    is_last: bool = False
    """Whether this order ends the job on its node."""


class Run:
    def __init__(self, launches: Launches, prolog_flags: Iterable[str]) -> None:
        self.job: Job = launches.job
        self.launches, self._prolog_flags = launches, set(prolog_flags)
        self.nodes = self.job.nodes
        self.prologs: set[str] = set()
        """The nodes whose prolog the script waits for."""
        self.epilogs = set(self.nodes)
        """The nodes that have yet to be rid of the job."""
        self.end_not_before = 0.0
        self.layouts: dict[int, dict[str, Any]] = {}
        self.was_told_to_end = False
        self._has_begun = self._is_launched = self._is_suspended = self._was_warned = False
        self._signals: list[Order] = []
        self._reports: dict[int, dict[int, RequestStepComplete]] = defaultdict(dict)

    def due_orders(self) -> Iterator[Order]:
        """What brings the nodes in line with the job's state. Each order is given once."""
        job, launches = self.job, self.launches
        if not job.is_active:
            if not self.was_told_to_end and time.monotonic() >= self.end_not_before:
                self.was_told_to_end = True
                yield from (
                    Order(name, launches.end(), self, True) for name in sorted(self.epilogs)
                )
            return
        if not self._has_begun:
            self._has_begun = True
            yield from self._prolog_orders()
        if not self._is_launched and not self.prologs:
            self._is_launched = True
            yield Order(self.nodes[0], launches.script(), self)
        if not self._is_launched:
            return
        if self._is_suspended != job.is_suspended:
            self._is_suspended = job.is_suspended
            values = {"op": int(job.is_running), "job_core_spec": NO_VAL16}
            order = blank(RequestSuspendInt, launches.release, step_id=launches.step_id(), **values)
            yield from (Order(name, order, self) for name in self.nodes)
        self._warn_of_time_limit()
        while self._signals:
            yield self._signals.pop(0)

    def _prolog_orders(self) -> Iterator[Order]:
        if self._prolog_flags & _EXTERN_STEP:
            self.job.begin_step("extern", len(self.nodes), None)
        if self._prolog_flags & _PROLOG_AT_ONCE:
            self.prologs = set() if "nohold" in self._prolog_flags else set(self.nodes)
            yield from (Order(name, self.launches.prolog(), self) for name in self.nodes)

    def _warn_of_time_limit(self) -> None:
        """For `sbatch --signal`."""
        job, asked = self.job, self.job.submission
        if asked and asked.warn_signal and job.is_running and not self._was_warned:
            self._was_warned = job.cluster.now + asked.warn_time >= job.info.end_time
            if self._was_warned:
                self.signal(None, asked.warn_signal, asked.warn_flags & _SHELL_ONLY)

    def signal(self, number: int | None, signal: int, flags: int) -> None:
        """With no step's number, the flags choose between the script and the steps of srun."""
        for step in self.job.steps.values():
            if number is not None:
                is_meant = step.number == number
            elif step.number == BATCH_STEP:
                is_meant = bool(flags & (_SHELL_ONLY | _WHOLE_JOB))
            else:
                is_meant = step.number != EXTERN_STEP and not flags & _SHELL_ONLY
            if is_meant and step.is_running:
                values = {"step_id": self.launches.step_id(step.number), "signal": signal}
                order = blank(RequestSignalTasks, self.launches.release, flags=flags, **values)
                self._signals += (Order(n, order, self) for n in expand_hostlist(step.info.nodes))

    def create_step(self, asked: RequestJobStepCreate) -> ResponseJobStepCreate:
        tasks, release = lay_out(self.job, asked), self.launches.release
        nodes, count = compress_hostlist(n.name for n in tasks), sum(map(len, tasks.values()))
        held = shares_of(self.job, asked, tasks)
        step = self.job.begin_step(
            asked.name,
            count,
            nodes,
            held,
            **{name: getattr(asked, name) for name in _AS_ASKED},
            srun_host=asked.host,
            task_dist=distribution(asked),
        )
        self.layouts[step.number] = {
            "node_cnt": len(tasks),
            "node_list": nodes,
            "start_protocol_ver": release.protocol_version,
            "task_cnt": count,
            "task_dist": distribution(asked),
            "tids": list(tasks.values()),
        }
        return blank(
            ResponseJobStepCreate,
            release,
            cred=self.launches.credential(step.number, held),
            state=BaseState.RUNNING,
            step_id=self.launches.step_id(step.number),
            step_layout=self.layouts[step.number],
            use_protocol_ver=release.protocol_version,
        )

    def running_step(self, number: int | None) -> Step | None:
        steps = self.job.steps.values()
        return next((step for step in steps if step.number == number and step.is_running), None)

    def step_ended(self, report: RequestStepComplete) -> None:
        """A report covers a range of the step's nodes, and may be repeated."""
        if not (step := self.running_step(report.step_id.step_id)):
            return
        reports, ranks = self._reports[step.number], range(len(expand_hostlist(step.info.nodes)))
        for rank in ranks[report.range_first : report.range_last + 1]:
            reports.setdefault(rank, report)
        if len(reports) == len(ranks):
            distinct = {id(each): each for each in self._reports.pop(step.number).values()}.values()
            statuses = [each.step_rc for each in distinct]
            status = OUT_OF_MEMORY_STATUS if OUT_OF_MEMORY_STATUS in statuses else max(statuses)
            usages = [each.jobacct for each in distinct if each.jobacct]
            step.end(
                status, merge_usage(*usages, release=self.launches.release) if usages else None
            )

    def script_ended(self, status: int, usage: Any = None) -> None:
        job = self.job
        if step := self.running_step(BATCH_STEP):
            step.end(status, usage)
        if not job.is_active:
            job.info.exit_code = job.info.exit_code or status
        elif status == NO_VAL:
            job.end(BaseState.CANCELLED)
        elif status & 0xFF == OUT_OF_MEMORY_STATUS:
            job.end(BaseState.OUT_OF_MEMORY, status)
        else:
            job.end(BaseState.FAILED if status else BaseState.COMPLETED, status)
