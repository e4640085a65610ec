"""A job's steps."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from slurmpack.ctld.replies import NEWEST, record_of, step_id_of
from slurmpack.dbd import described
from slurmpack.messages.jobacctinfo import JobacctInfo
from slurmpack.messages.rpc.step_info import JobStepInfo
from slurmpack.messages.states import (
    JOB_STATE_BASE,
    OUT_OF_MEMORY_STATUS,
    BaseState,
    job_state_name,
    step_outcome,
)
from slurmpack.stepd.usage import TresIds, new_usage, with_usage
from slurmpack.wire import INFINITE
from slurmpack.wire.releases import Release

if TYPE_CHECKING:
    from slurmpack.ctld.jobs import Job


def wait_status(state: int | None, exit_code: int, signal: int) -> int:
    status = described.wait_status(exit_code, signal)
    is_out_of_memory = state == BaseState.OUT_OF_MEMORY
    return status or (OUT_OF_MEMORY_STATUS if is_out_of_memory else 0)


def final_state(word: str | None) -> int | None:
    state = None if word is None else described.state_for(word, 0)
    if state is not None and not BaseState.COMPLETED <= state <= max(BaseState):
        raise ValueError(f"{word} is not a state in which anything ends")
    return state


class Step:
    def __init__(self, job: Job, number: int, values: Mapping[str, Any]) -> None:
        self.job, self.number = job, number
        usual = {"time_limit": INFINITE, "state": BaseState.RUNNING}
        own = {"step_id": step_id_of(job.id, number), "cluster": job.info.cluster}
        for name in ("array_job_id", "array_task_id", "user_id", "partition"):
            own[name] = getattr(job.info, name)
        self.info = record_of(JobStepInfo, NEWEST, usual | dict(values) | own)
        self.cancelled_by = INFINITE
        self.tres: dict[str, int] = {}
        self.job_run_time_at_start = job.run_time
        self._cpu_seconds = 0.0
        self._max_rss: int | None = None

    def __repr__(self) -> str:
        return f"<Step {self.info.step_id} {self.state}>"

    @property
    def state(self) -> str:
        return job_state_name(self.info.state)

    @property
    def is_running(self) -> bool:
        return self.info.state & JOB_STATE_BASE < BaseState.COMPLETED

    def use(self, *, cpu_seconds: float | None = None, max_rss: int | None = None) -> Step:
        """Set the CPU time of all its tasks together, and each task's peak memory in bytes."""
        with self.job.cluster.lock:
            self._check_running()
            if min(cpu_seconds or 0, max_rss or 0) < 0:
                raise ValueError("cpu_seconds and max_rss can't be negative")
            self._cpu_seconds = self._cpu_seconds if cpu_seconds is None else cpu_seconds
            self._max_rss = self._max_rss if max_rss is None else max_rss
        return self

    def finish(self, *, state: str | None = None, exit_code: int = 0, signal: int = 0) -> None:
        number = final_state(state)
        self.end(wait_status(number, exit_code, signal), state=number)

    def end(self, status: int, usage: JobacctInfo | None = None, state: int | None = None) -> None:
        """With a wait status, and the usage that a real slurmstepd measured."""
        with self.job.cluster.lock:
            self._check_running()
            job = self.job
            self.info.state = step_outcome(state, status, NEWEST)
            if self.number < INFINITE - 0xF:
                job.info.derived_ec = max(job.info.derived_ec, status)
            job.cluster.accounting.step_ended(self, status, usage or self.usage(NEWEST))
            job.changed()

    def usage(self, release: Release, tres_ids: TresIds | None = None) -> JobacctInfo:
        tasks, milliseconds = self.info.num_tasks or 1, round(self._cpu_seconds * 1000)
        usage = new_usage(release, user_cpu_seconds=self._cpu_seconds, tres_ids=tres_ids)
        each = milliseconds // tasks
        usage = with_usage(usage, "cpu", total=milliseconds, max=each, min=each, node=0, task=0)
        if (rss := self._max_rss) is not None:
            usage = with_usage(usage, "mem", total=rss * tasks, max=rss, min=rss, node=0, task=0)
        return usage

    def _check_running(self) -> None:
        if not self.is_running:
            raise ValueError(f"step {self.info.step_id} has ended, as {self.state}")
