"""What a slurmstepd knows of its step, and how it answers. No I/O."""

from __future__ import annotations

import errno
import os
import signal
from typing import Any

from slurmpack.messages import behaviour, stepd_names, tres
from slurmpack.messages import stepd as messages
from slurmpack.messages.jobacctinfo import JobacctInfo
from slurmpack.messages.numbers import numbers_by_name
from slurmpack.protocol.stepd import codes
from slurmpack.protocol.stepd.bodies import usage_codec
from slurmpack.stepd.merging import merge_usage
from slurmpack.stepd.ranks import RankSet
from slurmpack.stepd.usage import new_usage
from slurmpack.wire import StepId
from slurmpack.wire.codec import Codec
from slurmpack.wire.nodes import ByteOrder
from slurmpack.wire.releases import Release, accepted_by
from slurmpack.wire.step_ids import no_component

REFUSED = -1
# Slurm's own signal numbers. A notice, such as of the time limit, only goes to the job's output.
_TERM_THEN_KILL, _ABORT = 991, 997
_NOTICES = (992, 993, 994, 996, 998, 999)
_FATAL = (signal.SIGTERM, signal.SIGKILL, _TERM_THEN_KILL, _ABORT)


class ImitatedStep:
    def __init__(
        self,
        release: Release,
        step_id: StepId | None,
        usage: JobacctInfo | None,
        rank: int,
        children: int | None,
        byte_order: ByteOrder,
    ) -> None:
        if not isinstance(children, int | None) or (children or 0) < 0:
            raise ValueError(f"children is how many ranks follow `rank`, not {children!r}")
        self.release, self.rank, self.children = release, rank, children
        self._byte_order: ByteOrder = byte_order
        self.step_id = step_id or StepId(job_id=1, step_id=0, step_het_comp=no_component(release))
        self.usage: JobacctInfo | None = usage or new_usage(release, tres_ids=tres.BUILT_IN_NAMES)
        self.uid, self.pids, self.state = os.getuid(), [os.getpid()], "running"
        self.signals: list[int] = []
        """The signals that were accepted, in order. No real process gets them."""
        self.adopted_pids: list[int] = []
        """These are also in `pids`, but are no tasks."""
        self.is_suspended = False
        self.waits_for_children = True
        self.step_rc = 0
        self.merged_usage = new_usage(release, tres_ids=self.usage.tres_ids)
        self.merged_usage.tres_list = usage.tres_list if usage else None
        self.sluid = self.job_mem_limit = self.step_mem_limit = 0
        self._completed = RankSet()
        usage_codec(release).encode(messages.ResponseJobUsage(jobacct=self.usage))

    @property
    def pending_ranks(self) -> list[int]:
        """The children that have not reported yet."""
        ranks = range(self.rank + 1, self.rank + 1 + (self.children or 0))
        return [rank for rank in ranks if rank not in self._completed]

    def _answer(self, name: str, request: Any) -> object | None:
        """None for a request that is not imitated."""
        match request:
            case messages.RequestConnect():
                return messages.ResponseConnect(protocol_version=self._greeting(request))
            case messages.RequestStepCompletion():
                return _outcome(self._complete(request))
            case (
                messages.RequestSignalContainer()
                | messages.RequestStepSuspend()
                | messages.RequestStepResume()
                | messages.RequestStepTerminate()
            ):
                error = self._control(request)
                return _outcome(numbers_by_name("error_codes", self.release)[error] if error else 0)
            case messages.RequestAddExternPid(pid=pid):
                return messages.ResponseStepBareRc(rc=self._adopt(pid))
            case messages.RequestStepStat():
                return messages.ResponseStepStat(jobacct=self.usage, num_tasks=len(self._tasks()))
            case messages.RequestJobUsage():
                return messages.ResponseJobUsage(jobacct=self.usage)
            case messages.RequestState():
                state = stepd_names.state_names(self.release).index(self.state)
                return messages.ResponseState(state=state)
            case messages.RequestStepUid():
                return messages.ResponseStepUid(uid=self.uid)
            case messages.RequestStepNodeid():
                return messages.ResponseStepNodeid(nodeid=max(self.rank, 0))
            case messages.RequestStepListPids():
                return messages.ResponseStepListPids(pids=self.pids)
            case messages.RequestPidInContainer():
                return messages.ResponsePidInContainer(rc=request.pid in self.pids)
            case messages.RequestDaemonPid():
                return messages.ResponseDaemonPid(pid=os.getpid())
            case messages.RequestInfo():
                return self._info()
            case messages.RequestSluid():
                return messages.ResponseSluid(sluid=self.sluid)
            case messages.RequestStepTaskInfo():
                return messages.ResponseStepTaskInfo(tasks=self._tasks())
            case messages.RequestStepMemLimits():
                return self._mem_limits()
            case messages.RequestStepUpdateMemLimits(job_mem_per_node=limit):
                self.job_mem_limit, self.step_mem_limit = limit, min(self.step_mem_limit, limit)
                return messages.ResponseStepBareRc(rc=0)
        if codes.requests_by_name(self.release)[name].reply == codes.COMPLETION.reply:
            return _outcome(0)
        return None

    def _control(self, request: object) -> str | None:
        """Returns the name of the error. The tasks are taken to die of any fatal signal."""
        if self.state in ("not running", "starting"):
            is_renamed = "ESLURMD_STEP_NOTRUNNING" in numbers_by_name("error_codes", self.release)
            return "ESLURMD_STEP_NOTRUNNING" if is_renamed else "ESLURMD_JOB_NOTRUNNING"
        match request:
            case messages.RequestStepSuspend():
                if self.is_suspended:
                    return "ESLURMD_STEP_SUSPENDED"
                self.is_suspended = True
            case messages.RequestStepResume():
                if not self.is_suspended:
                    return "ESLURMD_STEP_NOTSUSPENDED"
                self.is_suspended = False
            case messages.RequestStepTerminate():
                self.is_suspended = False
                self._deliver(signal.SIGKILL.value)
            case messages.RequestSignalContainer(signal=number):
                if self.is_suspended and number not in (signal.SIGKILL, _ABORT, *_NOTICES):
                    return "ESLURMD_STEP_SUSPENDED"
                self._deliver(number)
        return None

    def _deliver(self, number: int) -> None:
        self.signals.append(number)
        if number in _FATAL and self.state == "running":
            has_cancelled = "cancelled" in stepd_names.state_names(self.release)
            self.state = "cancelled" if has_cancelled else "ending"

    def _adopt(self, pid: int) -> int:
        if pid <= 0 or self.state in ("cancelled", "ending"):
            return REFUSED
        if pid not in self.pids:
            self.pids.append(pid)
            self.adopted_pids.append(pid)
        return 0

    def _greeting(self, request: messages.RequestConnect) -> int:
        if request.protocol_version == 0:
            is_welcome = self.release < behaviour.STEPD_REFUSES_CREDENTIAL_GREETING
        else:
            oldest = accepted_by(self.release)[0].protocol_version
            takes_version = self.release >= behaviour.STEPD_GREETED_WITH_VERSION
            is_welcome = takes_version and request.protocol_version >= oldest
        is_silent = self.release == behaviour.ONLY_STEPD_WITHOUT_VERSION
        version = 0 if is_silent else self.release.protocol_version
        return version if is_welcome else REFUSED

    def _complete(self, request: messages.RequestStepCompletion) -> int:
        """Returns the errno."""
        if request.send_to_stepmgr:
            return 0
        if not self.waits_for_children:
            return errno.ETIMEDOUT
        ranks = range(request.range_first, request.range_last + 1)
        if self.rank >= 0 and self.children != 0:
            if self.children and not (ranks and self._is_child(ranks[0], ranks[-1])):
                # A real slurmstepd would write outside its bitmap.
                return errno.EINVAL
            ignores_repeats = self.release >= behaviour.STEPD_IGNORES_REPEATED_COMPLETION
            if ignores_repeats and self._completed.overlaps(ranks):
                return 0
            self._completed.add(ranks)
        self.step_rc = max(self.step_rc, request.step_rc)
        self.merged_usage = merge_usage(self.merged_usage, request.jobacct, release=self.release)
        return 0

    def _is_child(self, first: int, last: int) -> bool:
        return self.rank < first and last <= self.rank + (self.children or 0)

    def _tasks(self) -> list[messages.StepdTaskInfo]:
        """Every node is taken to run as many tasks as this one."""
        adopted = set(self.adopted_pids)
        pids = [pid for pid in self.pids if pid not in adopted]
        first = max(self.rank, 0) * len(pids)
        return [
            messages.StepdTaskInfo(id=task, gtid=first + task, pid=pid, exited=False, estatus=-1)
            for task, pid in enumerate(pids)
        ]

    def _mem_limits(self) -> bytes:
        codec = Codec(messages._MemLimits, self.release, "the memory limits", self._byte_order)
        limits = {"job_mem_limit": self.job_mem_limit, "step_mem_limit": self.step_mem_limit}
        return codec.encode(codec.layout.assemble(limits))

    def _info(self) -> messages.ResponseInfo:
        return messages.ResponseInfo(
            uid=self.uid,
            step_id=self.step_id,
            protocol_version=self.release.protocol_version,
            nodeid=max(self.rank, 0),
            job_mem_limit=self.job_mem_limit,
            step_mem_limit=self.step_mem_limit,
        )


def _outcome(error_number: int) -> messages.ResponseStepRc:
    return messages.ResponseStepRc(rc=REFUSED if error_number else 0, errno=error_number)
