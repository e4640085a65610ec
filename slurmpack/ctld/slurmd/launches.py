"""The messages that start a job's prolog, script and steps on its nodes, and that end the job."""

from __future__ import annotations

import os
import pwd
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from slurmpack.ctld.arrays import each_task, parse_tasks
from slurmpack.ctld.jobs import Job
from slurmpack.ctld.placement import Placement
from slurmpack.ctld.replies import encoded
from slurmpack.messages.blank import blank
from slurmpack.messages.rpc import prolog_epilog
from slurmpack.messages.rpc.credential import JobCredential, JobCredentialArg
from slurmpack.messages.rpc.launch import RequestBatchJobLaunch
from slurmpack.messages.states import BaseState
from slurmpack.protocol.job_credentials import SIGNATURE_OF_CRED_NONE
from slurmpack.rpcs import Sender
from slurmpack.wire import NO_VAL, NO_VAL16, Bitmap
from slurmpack.wire.hostlist import compress_hostlist
from slurmpack.wire.releases import Release
from slurmpack.wire.sentinels import BATCH_STEP, EXTERN_STEP

_AS_SUBMITTED = (
    "acctg_freq", "argv", "container", "cpu_bind", "cpu_freq_gov", "cpu_freq_max", "cpu_freq_min",
    "open_mode", "profile", "script", "spank_job_env", "tres_bind", "tres_freq", "tres_per_task",
)  # fmt: skip
_AS_LISTED = (
    "account", "array_job_id", "array_task_id", "cpus_per_task", "nodes", "partition",
    "pn_min_memory", "qos", "restart_cnt", "resv_name", "std_err", "std_in", "user_name",
    "work_dir",
)  # fmt: skip
_GRANTED_AS_LISTED = (
    "account", "comment", "end_time", "extra", "licenses", "partition", "qos", "restart_cnt",
    "start_time", "std_err", "std_in", "std_out",
)  # fmt: skip
_TASKS_WERE_STATED = 1 << 14
"""In `bitflags`. Only then does the script get SLURM_NTASKS."""
_OPEN_MODES = {1: "a", 2: "t"}
_ORDERS_TO_END: dict[int, type] = {
    BaseState.TIMEOUT: prolog_epilog.RequestKillTimelimit,
    BaseState.PREEMPTED: prolog_epilog.RequestKillPreempted,
}


@dataclass(frozen=True)
class Launches:
    """The messages for one job."""

    job: Job
    release: Release
    sender: Sender

    def step_id(self, number: int = NO_VAL) -> dict[str, int]:
        # From 25.11 slurmd tells a job's runs apart by the sluid, which may not be 0.
        job = {"sluid": self.job.db_index, "job_id": self.job.id}
        return job | {"step_id": number, "step_het_comp": NO_VAL}

    def prolog(self) -> object:
        return blank(
            prolog_epilog.RequestLaunchProlog,
            self.release,
            **self._owner(),
            **self._listed("nodes", "std_err", "std_out", "user_name", "work_dir"),
            **self._submitted("spank_job_env"),
            cred=self.credential(EXTERN_STEP, self.job.placement),
        )

    def script(self) -> object:
        job, info = self.job, self.job.info
        asked = self._submitted("bitflags", "cpu_bind_type")
        cpus = [share.cpus for share in job.placement.values()]
        return blank(
            RequestBatchJobLaunch,
            self.release,
            **self._owner(),
            **self._listed(*_AS_LISTED),
            **self._submitted(*_AS_SUBMITTED),
            cpu_bind_type=0 if asked["cpu_bind_type"] == NO_VAL16 else asked["cpu_bind_type"],
            cpu_count_reps=[1] * len(cpus),
            cpus_per_node=cpus,
            cred=self.credential(BATCH_STEP, dict([next(iter(job.placement.items()))])),
            environment=[f"{name}={value}" for name, value in self._environment().items()],
            gids=self._identity()["gids"],
            job_core_spec=NO_VAL16,
            job_mem=info.pn_min_memory,
            ntasks=info.num_tasks if asked["bitflags"] & _TASKS_WERE_STATED else 0,
            overcommit=int(job.demand.overcommits),
            std_out=info.std_out or ("slurm-%A_%a.out" if info.array_job_id else "slurm-%j.out"),
        )

    def end(self) -> object:
        info = self.job.info
        return blank(
            _ORDERS_TO_END.get(self.job.base_state, prolog_epilog.RequestTerminateJob),
            self.release,
            **self._listed(
                "derived_ec", "exit_code", "job_state", "nodes", "start_time", "work_dir"
            ),
            **self._submitted("spank_job_env"),
            cred=self.credential(NO_VAL, self.job.placement),
            job_gid=info.group_id,
            job_uid=info.user_id,
            step_id=self.step_id(),
            time=self.job.cluster.now,
        )

    def credential(self, step: int, held: Placement) -> JobCredential:
        """For a step that holds that much. Each node is one socket of cores."""
        info, placement = self.job.info, self.job.placement
        shares, ones = placement.values(), [1] * len(placement)
        *starts, total = accumulate((node.info.cpus for node in placement), initial=0)
        first_core = dict(zip(placement, starts, strict=True))

        def cores(of: Placement) -> Bitmap:
            numbers = [first_core[node] + n for node, share in of.items() for n in share.cpu_ids]
            return Bitmap(nbits=total, set=numbers)

        grant = blank(
            JobCredentialArg,
            self.release,
            **{f"job_{name}": value for name, value in self._listed(*_GRANTED_AS_LISTED).items()},
            cores_per_socket=[node.info.cpus for node in placement],
            cpu_array=[share.cpus for share in shares],
            cpu_array_reps=ones,
            ctime=self.job.cluster.now,
            id=self._identity(),
            job_constraints=info.features,
            job_core_bitmap=cores(placement),
            job_core_spec=NO_VAL16,
            job_exclusive=int(self.job.is_exclusive),
            job_hostlist=info.nodes,
            job_mem_alloc=[share.memory for share in shares],
            job_mem_alloc_rep_count=ones,
            job_nhosts=len(placement),
            job_ntasks=info.num_tasks,
            job_oversubscribe=NO_VAL16,
            job_reservation=info.resv_name,
            sock_core_rep_count=ones,
            sockets_per_node=ones,
            step_core_bitmap=cores(held),
            step_hostlist=compress_hostlist(node.name for node in held),
            step_id=self.step_id(step),
            step_mem_alloc=[share.memory for share in held.values()],
            step_mem_alloc_rep_count=ones[: len(held)],
            tot_core_cnt=total,
        )
        if self.sender.auth == "none":
            return JobCredential(arg=grant, signature=SIGNATURE_OF_CRED_NONE)
        token = self.sender.token(encoded(grant, self.release))
        return JobCredential(arg=grant, signature=f"{token}\0".encode())

    def _listed(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self.job.info, name) for name in names}

    def _submitted(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self.job.submission, name) for name in names}

    def _owner(self) -> dict[str, int]:
        return {"job_id": self.job.id, "uid": self.job.info.user_id, "gid": self.job.info.group_id}

    def _identity(self) -> dict[str, Any]:
        user, gid = pwd.getpwuid(self.job.info.user_id), self.job.info.group_id
        texts = {
            name: getattr(user, name) for name in ("pw_name", "pw_gecos", "pw_dir", "pw_shell")
        }
        return texts | {"uid": user.pw_uid, "gid": gid, "gids": os.getgrouplist(user.pw_name, gid)}

    def _environment(self) -> dict[str, object]:
        """sbatch's, with the variables that slurmctld adds. slurmstepd sets the rest."""
        job, asked = self.job, self._submitted("array_inx", "open_mode")
        added: dict[str, object] = {
            "SLURM_JOB_NAME": job.name,
            "SLURM_OPEN_MODE": _OPEN_MODES.get(asked["open_mode"]),
        }
        if job.task is not None:
            text = asked["array_inx"]
            tasks = list(each_task(parse_tasks(text, job.cluster.settings["MaxArraySize"])))
            stride = text.partition("%")[0].partition(":")[2].partition(",")[0] or 1
            array = {"COUNT": len(tasks), "MIN": tasks[0], "MAX": tasks[-1], "STEP": stride}
            added |= {f"SLURM_ARRAY_TASK_{name}": value for name, value in array.items()}
        return job.environment | {name: value for name, value in added.items() if value is not None}
