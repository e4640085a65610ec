"""What happens to jobs, as the messages that slurmctld would send to slurmdbd."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from slurmpack.ctld.arrays import mask_text
from slurmpack.ctld.replies import NEWEST, in_release, record_of
from slurmpack.dbd import records
from slurmpack.dbd.fake import FakeDbd
from slurmpack.messages.dbd.cluster_events import DbdClusterTres
from slurmpack.messages.dbd.job_events import (
    DbdJobComplete,
    DbdJobStart,
    DbdJobSuspend,
    DbdStepComplete,
    DbdStepStart,
)
from slurmpack.messages.jobacctinfo import JobacctInfo
from slurmpack.messages.numbers import numbers_by_name
from slurmpack.messages.states import BaseState
from slurmpack.wire import NO_VAL
from slurmpack.wire.bitmaps import range_text

if TYPE_CHECKING:
    from slurmpack.ctld.jobs import Job
    from slurmpack.ctld.steps import Step

Values = dict[str, Any]
_TIMES = (
    "eligible_time", "end_time", "event_time", "job_submit_time", "start_time", "submit_time",
    "suspend_time",
)  # fmt: skip
_SAME_IN_A_START = (
    "account", "array_job_id", "array_max_tasks", "array_task_id", "container", "eligible_time",
    "het_job_id", "het_job_offset", "licenses", "mcs_label", "name", "nodes", "partition",
    "priority", "start_time", "std_err", "std_in", "std_out", "submit_line", "wckey", "work_dir",
)  # fmt: skip
_SAME_IN_AN_END = (
    "admin_comment", "comment", "derived_ec", "end_time", "exit_code", "extra", "failed_node",
    "nodes", "start_time", "system_comment",
)  # fmt: skip


class Accounting:
    """Holds accounting messages until sacct asks, so `FakeSlurm.advance` can backdate them."""

    def __init__(self, dbd: FakeDbd) -> None:
        self.dbd = dbd
        self._messages: list[tuple[type, Values, int]] = []
        """Each with the seconds by which time had been advanced when it was made."""
        self._advanced = self._advanced_when_sent = self._sent = 0
        self._owners: dict[tuple[object, ...], Values] = {}
        self._tres_ids: dict[str, int] = {}
        self._last_starts: dict[Job, Values] = {}
        self._sending = threading.Lock()
        self.last_job_id = dbd._database.last_job_id
        """The highest in the inputs."""
        dbd.before_answer = self._send

    @property
    def cluster_name(self) -> str:
        return self.dbd.cluster

    def owner(self, user: str | None, account: str | None, qos: str | None) -> Values:
        """The ids for these names, and the names that the user gets by default."""
        if (key := (user, account, qos)) not in self._owners:
            names = {"account": account or "root", "qos": qos or "normal"}
            self._owners[key] = names | self.dbd.ids_for(user, **names)
        return self._owners[key]

    def associations(self) -> list[Values]:
        return self.dbd.associations()

    def tres_names(self) -> dict[int, str]:
        return self.dbd.tres_names()

    def cluster_resized(self, nodes: str, counts: Mapping[str, int], now: int) -> None:
        """sreport needs the size."""
        size = {"cluster_nodes": nodes, "tres_str": self._by_id(counts), "event_time": now}
        self._add(DbdClusterTres, size)

    def advance(self, seconds: int) -> None:
        self._advanced += seconds

    def job_changed(self, job: Job) -> None:
        info, last = job.info, self._last_starts.get(job, {})
        if not job.db_index:
            job.db_index, last = self.dbd.new_db_index(), {}
        values = {name: getattr(info, name) for name in _SAME_IN_A_START} | _row_of(job)
        reason = numbers_by_name("job_reasons", NEWEST).get(job.reason)
        values |= {
            "alloc_nodes": len(job.placement),
            "array_task_pending": job.waiting_tasks.bit_count(),
            "array_task_str": mask_text(job.waiting_tasks),
            "constraints": info.features,
            "exclusive": info.exclusive,
            "gid": info.group_id,
            "job_state": job.base_state,
            "node_inx": range_text(info.node_inx.set) if info.node_inx else None,
            "qos_id": self.owner(info.user_name, info.account, info.qos)["qos_id"],
            "req_cpus": job.requested.get("cpu"),
            "req_mem": info.pn_min_memory,
            "restart_cnt": info.restart_cnt,
            "state_reason_prev": reason or last.get("state_reason_prev"),
            "timelimit": info.time_limit if job.has_own_time_limit or job.placement else NO_VAL,
            "tres_alloc_str": self._by_id(job.allocated),
            "tres_req_str": self._by_id(job.requested),
            "uid": info.user_id,
        }
        if values != last:
            self._last_starts[job] = values
            self._add(DbdJobStart, values)

    def job_suspended(self, job: Job) -> None:
        change = {"job_state": job.base_state, "suspend_time": job.info.suspend_time}
        self._add(DbdJobSuspend, _row_of(job) | change)

    def job_ended(self, job: Job, state: int) -> None:
        values = {name: getattr(job.info, name) for name in _SAME_IN_AN_END} | _row_of(job)
        values |= {"job_state": state, "req_uid": job.cancelled_by}
        self._add(DbdJobComplete, values | {"tres_alloc_str": self._by_id(job.allocated)})
        self._last_starts.pop(job, None)

    def step_started(self, step: Step) -> None:
        info, values = step.info, _step_of(step)
        for name in ("name", "nodes", "submit_line", "task_dist", "time_limit"):
            values[name] = getattr(info, name)
        for part in ("min", "max", "gov"):
            values[f"req_cpufreq_{part}"] = getattr(info, f"cpu_freq_{part}")
        values |= {"node_cnt": step.tres["node"], "tres_alloc_str": self._by_id(step.tres)}
        self._add(DbdStepStart, values | {"state": BaseState.RUNNING})

    def step_ended(self, step: Step, status: int, usage: JobacctInfo) -> None:
        job = step.job
        is_cut_short = not job.is_active and not job.on_slurmd
        end = job.info.end_time if is_cut_short else max(job.cluster.now, step.info.start_time)
        values = {"end_time": end, "exit_code": status, "state": step.info.state}
        values["req_uid"] = step.cancelled_by
        self._add(DbdStepComplete, _step_of(step) | values | {"jobacct": in_release(usage, NEWEST)})

    def _by_id(self, counts: Mapping[str, int]) -> str | None:
        for name in counts.keys() - self._tres_ids.keys():
            self._tres_ids[name] = self.dbd.tres_id(name)
        return ",".join(f"{self._tres_ids[k]}={n}" for k, n in counts.items() if n) or None

    def _add(self, cls: type, values: Values) -> None:
        self._messages.append((cls, values, self._advanced))

    def _send(self) -> None:
        with self._sending:
            due, advanced = len(self._messages), self._advanced
            if advanced != self._advanced_when_sent and self._sent:
                self.dbd.forget_added()
                self._sent = 0
            fresh = []
            for place, (cls, values, then) in enumerate(
                self._messages[self._sent : due], self._sent
            ):
                older = {k: values[k] - advanced + then for k in _TIMES if values.get(k)}
                record = records.record_of(record_of(cls, NEWEST, values | older), NEWEST)
                # The offset orders the messages of one second.
                fresh.append(replace(record, offset=place))
            if fresh:
                self.dbd.add(*fresh)
            self._sent, self._advanced_when_sent = due, advanced


def _row_of(job: Job) -> Values:
    info = job.info
    return {
        "assoc_id": info.assoc_id,
        "db_index": job.db_index,
        "job_id": job.id,
        "submit_time": info.submit_time,
    }


def _step_of(step: Step) -> Values:
    info = step.info
    return _row_of(step.job) | {
        "job_submit_time": step.job.info.submit_time,
        "start_time": info.start_time,
        "step_id": info.step_id,
        "total_tasks": info.num_tasks,
    }
