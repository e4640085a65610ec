"""A state folder as Slurm's commands show it, while slurmctld is down."""

from __future__ import annotations

from typing import Any

from slurmpack.ctld import saved
from slurmpack.ctld.fake import FakeSlurm
from slurmpack.ctld.queries import Queries
from slurmpack.ctld.replies import Handler, Request, Unsupported
from slurmpack.ctld.senders import likely_command
from slurmpack.errors import SlurmpackError

_ANSWERED_FROM = {
    "job_state": (
        "REQUEST_JOB_INFO", "REQUEST_JOB_INFO_SINGLE", "REQUEST_JOB_STATE", "REQUEST_JOB_STEP_INFO",
        "REQUEST_JOB_USER_INFO", "REQUEST_LICENSE_INFO",
    ),
    "node_state": ("REQUEST_NODE_INFO", "REQUEST_NODE_INFO_SINGLE"),
    "part_state": ("REQUEST_PARTITION_INFO",),
    "resv_state": ("REQUEST_RESERVATION_INFO",),
}  # fmt: skip


class OutageView(FakeSlurm):
    """A read-only FakeSlurm: no handler changes anything, and its slurm.conf names no node."""

    saved_time: int | None = None

    def _load(self, report: saved.Report) -> None:
        cluster, rows = self._cluster, saved.read_state(self._dbd._paths, self.release, report)
        self.saved_time = saved.saved_time(rows)
        cluster.frozen_at = self.saved_time or cluster.now
        saved.load(cluster, rows, report)
        if any(not node.info.port for node in cluster.nodes.values()):
            self._configuration.settings["SlurmdPort"] = 0  # scontrol then prints no port.
        self._handlers: dict[str, Handler] = Queries(cluster).handlers()
        self._handlers |= self._configuration.handlers()
        del self._handlers["REQUEST_JOB_ALLOCATION_INFO"]  # With which srun would go on to a node.
        # An empty list would pass for an empty cluster.
        for file in _ANSWERED_FROM.keys() - rows.keys():
            self._handlers |= dict.fromkeys(_ANSWERED_FROM[file], _lacking(file))

    def _unsupported(self, name: str, part: str) -> SlurmpackError:
        reason = part or "this server only shows saved state, and changes nothing"
        return SlurmpackError(f"refused {name}, likely from {likely_command(name)}: {reason}")


def _lacking(file: str) -> Handler:
    def refuse(_: Request) -> Any:
        raise Unsupported(f"the input has no {file} that can be read")

    return refuse
