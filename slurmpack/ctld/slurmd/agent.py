"""The thread that starts waiting jobs on the real nodes, and sends slurmd its orders."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping

from slurmpack.ctld.cluster import Cluster
from slurmpack.ctld.jobs import Job
from slurmpack.ctld.slurmd.daemon import Slurmd, SlurmdError
from slurmpack.ctld.slurmd.launches import Launches
from slurmpack.ctld.slurmd.runs import Order, Run
from slurmpack.ctld.slurmd.settings import options_in
from slurmpack.errors import SlurmpackError
from slurmpack.messages.numbers import names_by_number
from slurmpack.messages.rpc.launch import RequestBatchJobLaunch
from slurmpack.messages.rpc.prolog_epilog import RequestLaunchProlog
from slurmpack.rpcs import Sender

POLL_SECONDS = 0.2
SLURMD_STOPPED = "slurmd has stopped"
_FAILED = 1 << 8
"""The wait status of a script that could not be launched."""


class Agent:
    """Starts waiting jobs on the real nodes, and sends each slurmd its orders.

    All methods but `_work` and `_deliver` are called under the cluster's lock.
    """

    def __init__(
        self, cluster: Cluster, sender: Sender, report: Callable[[SlurmpackError], object]
    ) -> None:
        self.cluster, self._sender, self._report = cluster, sender, report
        self.settings: Mapping[str, object] = {}
        self.slurmds: dict[str, Slurmd] = {}
        """The slurmds that are starting or running."""
        self.runs: dict[int, Run] = {}
        self.outbox: list[Order] = []
        self._thread: threading.Thread | None = None
        self._ended_at: dict[int, int] = {}
        cluster.signal_observers.append(self._signal)

    def start(self) -> None:
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Kills the slurmds. A node that had no job keeps its state."""
        self._thread = None
        for slurmd in list(self.slurmds.values()):
            if any(slurmd.name in run.epilogs for run in self.runs.values()):
                self._lose(slurmd)
            else:
                self.slurmds.pop(slurmd.name).close()
        self.cluster.lock.notify_all()

    def _work(self) -> None:
        while True:
            with self.cluster.lock:
                if self._thread is not threading.current_thread():
                    return
                self._review()
                orders, self.outbox = self.outbox, []
                if not orders:
                    self.cluster.lock.wait(POLL_SECONDS)
            for order in orders:
                self._deliver(order)

    def release_node(self, run: Run, name: str) -> None:
        run.epilogs.discard(name)
        if not run.epilogs and self.runs.get(run.job.id) is run:
            del self.runs[run.job.id]
            self._ended_at[run.job.id] = self.cluster.now
            run.job.clean_up()

    def _lose(self, slurmd: Slurmd) -> None:
        """The node goes down, and its jobs end as NODE_FAIL."""
        self.slurmds.pop(slurmd.name).close()
        self.cluster.nodes[slurmd.name].fail(SLURMD_STOPPED)
        for run in [run for run in self.runs.values() if slurmd.name in run.epilogs]:
            self.release_node(run, slurmd.name)

    def _signal(self, job: Job, step: int | None, signal: int, flags: int) -> None:
        if run := self.runs.get(job.id):
            run.signal(step, signal, flags)

    def _review(self) -> None:
        for slurmd in list(self.slurmds.values()):
            if (status := slurmd.exit_status) is not None:
                self._report(slurmd.error(f"stopped with status {status}"))
                self._lose(slurmd)
        self.cluster.follow_clock()
        self._start_jobs()
        for run in list(self.runs.values()):
            try:
                self.outbox += run.due_orders()
            except (SlurmpackError, KeyError) as error:  # munged has stopped, or a uid is unknown.
                self._give_up(run, SlurmdError(f"job {run.job.label} can't be sent: {error}"))

    def _start_jobs(self) -> None:
        """First come, first served: a job that lacks room keeps its partitions from later ones."""
        nodes = self.cluster.nodes
        slurmds = {name: each for name, each in self.slurmds.items() if nodes[name].is_in_service}
        for job in self.cluster.unfinished:
            if not slurmds:
                return
            # slurmd takes a credential for a job that it has ended only from a later second.
            while job.script and job.is_eligible and self._ended_at.get(job.id) != self.cluster.now:
                if not (found := job.place(slurmds)):
                    self._keep_nodes_for(job, slurmds)
                    break
                started = job.start_on(*found, on_slurmd=True)
                release = slurmds[started.nodes[0]].release
                launches = Launches(started, release, self._sender)
                self.runs[started.id] = Run(launches, options_in(self.settings, "PrologFlags"))

    def _keep_nodes_for(self, job: Job, slurmds: dict[str, Slurmd]) -> None:
        for partition in job.partitions:
            nodes = [node for node in partition.nodes if node.name in slurmds]
            if job.demand.place(nodes, as_if_idle=True):
                for node in nodes:
                    del slurmds[node.name]
                if job.reason == "None":
                    job.reason = "Resources"

    def _deliver(self, order: Order) -> None:
        run, release = order.run, order.run.launches.release
        if not (slurmd := self.slurmds.get(order.node)):
            return
        try:
            reply = slurmd.ask(self._sender.request(order.message, release))
            code = getattr(reply.decode(), "return_code", 0)
            problem = code and names_by_number("error_codes", release).get(code, f"error {code}")
        except (OSError, SlurmpackError) as error:
            problem = str(error)
        if not problem:
            return
        with self.cluster.lock:
            if self.slurmds.get(order.node) is not slurmd or self.runs.get(run.job.id) is not run:
                return
            if problem == "ESLURMD_KILL_JOB_ALREADY_COMPLETE":
                self.release_node(run, order.node)
            elif isinstance(order.message, RequestBatchJobLaunch | RequestLaunchProlog):
                self._report(slurmd.error(f"did not launch job {run.job.label}: {problem}"))
                run.script_ended(_FAILED)
            elif order.is_last:
                self._report(slurmd.error(f"did not end job {run.job.label}: {problem}"))
                self._lose(slurmd)

    def _give_up(self, run: Run, error: SlurmdError) -> None:
        self._report(error)
        run.script_ended(_FAILED)
        for name in list(run.epilogs) if run.was_told_to_end else ():
            self.release_node(run, name)
