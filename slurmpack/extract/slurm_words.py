"""The words that Slurm itself puts into texts. Any other may be a site's or a user's."""

from __future__ import annotations

from slurmpack.messages.rpc.gres_state import gres_id

_GRES = "gpu mps shard nic mic bandwidth gpumem gpuutil"
_WORDS = (
    _GRES,
    # Trackable resources, and how an allocation lists them.
    "cpu mem energy node billing fs disk vmem pages gres license bb ic ofed lustre idx cnt null",
    "no_consume datawarp lua s n a",
    # Dependencies.
    "after afterany afterburstbuffer aftercorr afternotok afterok singleton expand",
    "unfulfilled failed fulfilled",
    # Options of jobs and steps.
    "task network filesystem yes no ok user mcs topo exclusive none all low medium high highm1",
    # The kinds of plugins, and Slurm's own plugins.
    "accounting_storage acct_gather_energy acct_gather_filesystem acct_gather_interconnect",
    "acct_gather_profile auth burst_buffer certmgr cgroup core_spec cred ext_sensors hash",
    "http_parser jobacct_gather jobcomp job_container launch metrics mpi namespace power preempt",
    "priority proctrack route sched select switch tls topology url_parser",
    "slurmdbd mysql munge jwt slurm ipmi rapl pm_counters xcc ibmaem hdf5 influxdb sysfs",
    "autodetect v1 v2 k12 sha3 libhttp_parser linux linuxproc pgid filetxt elasticsearch kafka",
    "script tmpfs openmetrics pmi2 pmix pmix_v3 pmix_v4 pmix_v5 cray_shasta cray_aries qos",
    "partition_prio basic multifactor default backfill builtin cons_res cons_tres linear affinity",
    "hpe_slingshot nvidia_imex s2n tree block flat",
    # Architectures, and the configuration that a client can ask slurmdbd for.
    "x86_64 aarch64 ppc64le riscv64 conf",
)
SLURM_WORDS = frozenset(" ".join(_WORDS).split())


SLURM_GRES_IDS = frozenset(map(gres_id, _GRES.split()))
