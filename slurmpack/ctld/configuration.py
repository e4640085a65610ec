"""The fake's slurm.conf, and its answer to `scontrol show config`."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from slurmpack.ctld.cluster import Cluster
from slurmpack.ctld.nodes import SLURMD_PORT
from slurmpack.ctld.placement import PER_CPU
from slurmpack.ctld.replies import Handler, Request
from slurmpack.ctld.submission import user_name
from slurmpack.protocol.build_info import build_info
from slurmpack.rpcs import Auth
from slurmpack.serving import LOOPBACK
from slurmpack.slurm_conf import client_settings, conf_text
from slurmpack.wire import INFINITE, NO_VAL, NO_VAL16
from slurmpack.wire.hostlist import compress_hostlist

_CORES_AND_MEMORY = 0x14
_REPORTED = {
    "AccountingStorageHost": "accounting_storage_host",
    "AccountingStoragePort": "accounting_storage_port",
    "AccountingStorageType": "accounting_storage_type",
    "AuthType": "authtype",
    "ClusterName": "cluster_name",
    "CredType": "cred_type",
    "FirstJobId": "first_job_id",
    "GresTypes": "gres_plugins",
    "JobAcctGatherType": "job_acct_gather_type",
    "Licenses": "licenses",
    "MaxArraySize": "max_array_sz",
    "MinJobAge": "min_job_age",
    "PriorityType": "priority_type",
    "SelectType": "select_type",
    "SlurmctldPort": "slurmctld_port",
    "TreeWidth": "tree_width",
}
_USUAL = {
    "batch_start_timeout": 10, "cpu_freq_def": NO_VAL, "job_requeue": 1, "kill_wait": 30,
    "max_job_cnt": 10_000, "max_job_id": 0x03FF0000, "max_step_cnt": 40_000,
    "max_tasks_per_node": 512, "msg_timeout": 10, "prolog_epilog_timeout": NO_VAL16,
    "schedtype": "sched/builtin", "select_type_param": _CORES_AND_MEMORY,
    "slurmctld_port_count": 1, "slurmd_port": SLURMD_PORT,
    "suspend_time": INFINITE, "tmp_fs": "/tmp",
}  # fmt: skip


class Configuration:
    def __init__(self, cluster: Cluster, auth: Auth, config: Mapping[str, object]) -> None:
        self._cluster, self._auth = cluster, auth
        self.settings: dict[str, object] = {
            "AccountingStorageType": "accounting_storage/slurmdbd",
            "AccountingStorageHost": LOOPBACK,
            "CredType": f"cred/{auth}",
            "GresTypes": "gpu",
            "JobAcctGatherType": "jobacct_gather/linux",
            "PriorityType": "priority/basic",
            "SelectType": "select/cons_tres",
            "SlurmUser": os.geteuid(),  # 26.05 refuses the name "nobody".
            # sstat then asks one node and names the others, by which the fake tells them apart.
            "TreeWidth": 1,
            **config,
        }
        conf_text(self.settings)
        self.real_nodes: dict[str, Mapping[str, object]] = {}
        """The line of each node that a real slurmd serves."""
        self._fake_nodes: list[str] = []

    def handlers(self) -> dict[str, Handler]:
        return {"REQUEST_BUILD_INFO": self._report}

    @property
    def path(self) -> str:
        """Beside the fake slurmdbd's own, in the folder that it removes."""
        return str(Path(self._cluster.accounting.dbd.slurm_conf).with_name("cluster.conf"))

    def set_ports(self, controller: int, accounting: int) -> None:
        self.settings |= client_settings(self._cluster.name, controller, self._auth)
        self.settings["AccountingStoragePort"] = accounting
        if any(job.info.wckey for job in self._cluster.jobs.by_id.values()):
            self.settings["TrackWCKey"] = "yes"  # Without it, scontrol leaves out a saved wckey.
        self.write()

    def add_fake_nodes(self, names: Sequence[str]) -> None:
        """Their address is the fake's own, which answers sstat for them."""
        self._fake_nodes += names
        if "SlurmctldPort" in self.settings:
            self.write()

    def write(self) -> None:
        entries = list(self.real_nodes.values())
        if names := [name for name in self._fake_nodes if name not in self.real_nodes]:
            # Not every build of Slurm takes one address for several nodes.
            addresses, port = ",".join([LOOPBACK] * len(names)), self.settings["SlurmctldPort"]
            entries.append(
                {"NodeName": compress_hostlist(names), "NodeAddr": addresses, "Port": port}
            )
        fresh = Path(f"{self.path}.new")
        fresh.write_text(conf_text(self.settings, *entries), errors="surrogateescape")
        fresh.replace(self.path)  # A command may be reading it.

    def _report(self, request: Request) -> object:
        cluster = self._cluster
        known = self.settings | cluster.settings
        values = {field: known[name] for name, field in _REPORTED.items() if name in known}
        return build_info(
            request.release,
            **_USUAL | values,
            accounting_storage_tres=",".join(cluster.accounting.tres_names().values()),
            boot_time=cluster.boot_time,
            control_addr=[LOOPBACK],
            control_machine=["localhost"],
            def_mem_per_cpu=PER_CPU | cluster.settings["DefMemPerCPU"],
            last_update=cluster.now,
            max_node_cnt=len(cluster.nodes),
            next_job_id=cluster.last_id + 1,
            slurm_conf=self.path,
            slurm_user_id=os.geteuid(),
            slurm_user_name=user_name(os.geteuid()),
            version=f"{request.release}.0",
        )
