"""Adds a job to the cluster from the arguments that `FakeDbd.add_job` takes.

The job goes from submission to its given state at once, so that every command sees it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from slurmpack.ctld.cluster import Cluster
from slurmpack.ctld.jobs import Job
from slurmpack.ctld.replies import NEWEST, Refused, record_of, step_id_of
from slurmpack.ctld.steps import Step
from slurmpack.ctld.submission import checked_job
from slurmpack.dbd import described
from slurmpack.messages.rpc.submission import JobDesc
from slurmpack.messages.states import BaseState
from slurmpack.wire import NO_VAL, NO_VAL16
from slurmpack.wire.hostlist import expand_hostlist

_LEFT_ALONE = {
    **dict.fromkeys(("cpu_freq_gov", "cpu_freq_max", "cpu_freq_min", "nice", "priority"), NO_VAL),
    **dict.fromkeys(("core_spec", "oom_kill_step", "requeue", "shared"), NO_VAL16),
    **dict.fromkeys(("cores_per_socket", "sockets_per_node", "threads_per_core"), NO_VAL16),
    **dict.fromkeys(("ntasks_per_core", "ntasks_per_socket"), NO_VAL16),
    "std_in": "/dev/null",
    "work_dir": "/",
}


@dataclass(kw_only=True)
class Description:
    name: str = "job"
    user: str | None = None
    account: str = "root"
    partition: str | None = None
    qos: str = "normal"
    state: str | None = None
    exit_code: int = 0
    signal: int = 0
    start: float | None = None
    elapsed: int = 60
    wait: int = 0
    time_limit: int = 60
    nodes: str | int = 1
    cpus: int | None = None
    memory_mib: int = 1024
    gpus: int = 0
    steps: Sequence[described.StepWords] = ()

    def add_to(self, cluster: Cluster, job_id: int | str | None) -> Job:
        """All that can be refused is checked before the job enters the queue."""
        described.check_numbers(elapsed=self.elapsed, wait=self.wait, gpus=self.gpus)
        described.check_numbers(time_limit=self.time_limit, memory_mib=self.memory_mib)
        state = BaseState(described.state_for(self.state, self.exit_code, self.signal))
        described.wait_status(self.exit_code, self.signal)
        for words in self.steps:
            described.usage_of(words)
        is_pending, has_ended = state == BaseState.PENDING, state >= BaseState.COMPLETED
        if is_pending and self.steps:
            raise ValueError("a pending job has no steps")
        begun = cluster.now - (0 if is_pending else self.elapsed)
        begun = begun if self.start is None else int(self.start)
        described.check_numbers(start=begun - self.wait)
        with cluster.at(begun - self.wait):
            job = self._waiting(cluster)
            found = None if is_pending else job.place(as_if_idle=has_ended)
            if not (is_pending or found):
                raise ValueError(f"the job needs {job.info.tres_req_str}, and no nodes have room")
            _enter(cluster, job, job_id)
        if found:
            with cluster.at(begun):
                job.start_on(*found)
                steps = [(self._begin(job, words), words) for words in self.steps]
            with cluster.at(begun + self.elapsed):
                for step, words in steps if has_ended else ():
                    code, signal = words.get("exit_code", 0), words.get("signal", 0)
                    step.finish(state=words.get("state"), exit_code=code, signal=signal)
                if has_ended:
                    job.finish(state.name, exit_code=self.exit_code, signal=self.signal)
                elif state == BaseState.SUSPENDED:
                    job.suspend()
        return job

    def _waiting(self, cluster: Cluster) -> Job:
        named = self.nodes if isinstance(self.nodes, str) else None
        count = len(expand_hostlist(named)) if isinstance(self.nodes, str) else self.nodes
        described.check_numbers(nodes=count, cpus=self.cpus or 0)
        ids = cluster.accounting.owner(self.user, self.account, self.qos)
        values = {
            "name": self.name, "account": self.account, "partition": self.partition,
            "qos": self.qos, "user_id": ids["uid"], "group_id": ids["gid"], "req_nodes": named,
            "min_nodes": count, "max_nodes": count, "num_tasks": self.cpus or count,
            "pn_min_memory": max(self.memory_mib // count, 1), "time_limit": self.time_limit,
            "tres_per_job": f"gres/gpu:{self.gpus}" if self.gpus else None,
        }  # fmt: skip
        try:
            asked = record_of(JobDesc, NEWEST, _LEFT_ALONE | values)
            return checked_job(cluster, asked, ids["uid"], user=self.user)
        except Refused as refusal:
            raise ValueError(f"Slurm would refuse this job with {refusal.error}") from None

    @staticmethod
    def _begin(job: Job, words: described.StepWords) -> Step:
        step = job.add_step(words.get("name"), tasks=words.get("tasks", 1))
        return step.use(cpu_seconds=words.get("cpu_seconds"), max_rss=words.get("max_rss"))


def _enter(cluster: Cluster, job: Job, given: int | str | None) -> None:
    """`given` is an id, or `7_3` for a task, which takes the array's id if that is free."""
    number, _, task = ("" if given is None else str(given)).partition("_")
    if given is not None and not (number.isdecimal() and (task.isdecimal() or not task)):
        raise ValueError(f"{given!r} is not one job's id, such as 12 or 12_3")
    job_id = int(number or cluster.last_id + 1)
    described.check_numbers(job_id=job_id, array_task=int(task or 0))
    is_taken = job_id in cluster.jobs.by_id
    if cluster.named(job_id, task or None) or (is_taken and job_id not in cluster.arrays):
        raise ValueError(f"job {given} exists: change it through `jobs`")
    if task:
        job.info.array_job_id, job.info.array_task_id = job_id, int(task)
    job.info.step_id = step_id_of(cluster.next_id() if is_taken else job_id)
    job.info.priority = cluster.next_priority()
    cluster.counts["jobs_submitted"] += 1
    cluster.admit(job)
