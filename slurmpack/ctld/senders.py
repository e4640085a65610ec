"""Who is likely to have sent a request."""

from __future__ import annotations

import re

_DAEMONS = re.compile(
    "MESSAGE_|ACCOUNTING_|RESPONSE_|SRUN_|REQUEST_(COMPLETE_(BATCH|PROLOG)|STEP_COMPLETE|CONFIG$"
    "|CONTROL|PERSIST_INIT|SIB_|CTLD_MULT|TLS_CERT|NODE_ALIAS|NODE_REGISTRATION)"
)
_COMMANDS = {
    "SUBMIT_BATCH_HET_JOB": "sbatch, for a heterogeneous job",
    "SUBMIT_BATCH_JOB": "sbatch",
    "JOB_WILL_RUN": "sbatch --test-only",
    "RESOURCE_ALLOCATION|HET_JOB_ALLOCATION": "salloc, or srun outside a job",
    "JOB_STEP_CREATE|ALLOCATION_INFO|ALLOC_INFO|JOB_READY|COMPLETE_JOB_ALLOCATION": "srun",
    "KILL_JOB|CANCEL_JOB_STEP": "scancel",
    "PRIORITY_FACTORS": "sprio",
    "SHARE_INFO": "sshare",
    "STATS_INFO": "sdiag",
    "JOB_STEP_STAT|JOB_STEP_PIDS": "sstat",
    "TRIGGER": "strigger",
    "CRONTAB": "scrontab",
    "SBCAST": "sbcast",
    "STEP_LAYOUT": "sattach",
    "BATCH_SCRIPT": "scontrol write batch_script",
    "ASSOC_MGR_INFO": "scontrol show assoc_mgr",
    "BURST_BUFFER": "scontrol show burstbuffer",
    "TOPO_": "scontrol show topology",
    "AUTH_TOKEN": "scontrol token",
    "JOB_NOTIFY": "scontrol notify",
    "JOB_REQUEUE": "scontrol requeue",
    "TOP_JOB": "scontrol top",
    "REBOOT_NODES": "scontrol reboot",
    "RECONFIGURE": "scontrol reconfigure",
    "SHUTDOWN": "scontrol shutdown",
    "SUSPEND$": "scontrol suspend or resume",
    "CREATE_": "scontrol create",
    "DELETE_": "scontrol delete",
    "UPDATE_": "scontrol update",
}


def is_from_a_daemon(request: str) -> bool:
    return bool(_DAEMONS.match(request))


def likely_command(request: str) -> str:
    return next((text for part, text in _COMMANDS.items() if re.search(part, request)), "scontrol")
