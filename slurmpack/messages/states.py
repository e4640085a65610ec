"""What state numbers and exit statuses mean in each release."""

from __future__ import annotations

from enum import IntEnum
from functools import lru_cache

from slurmpack.messages.numbers import names_by_number
from slurmpack.wire.meanings import Naming
from slurmpack.wire.releases import RELEASES, Release, ReleaseLike, V, as_release
from slurmpack.wire.sentinels import INFINITE, NO_VAL, NO_VAL16


class BaseState(IntEnum):
    """The base states, in a state's low byte, as sacct names them."""

    PENDING = 0
    RUNNING = 1
    SUSPENDED = 2
    COMPLETED = 3
    CANCELLED = 4
    FAILED = 5
    TIMEOUT = 6
    NODE_FAIL = 7
    PREEMPTED = 8
    BOOT_FAIL = 9
    DEADLINE = 10
    OUT_OF_MEMORY = 11


JOB_STATE_BASE = 0xFF
JOB_REQUEUE, JOB_RESIZING, JOB_REVOKED = 1 << 10, 1 << 13, 1 << 19
JOB_COMPLETING = 1 << 15
JOB_UPDATE_DB = 1 << 9
"""In a saved job's state: slurmdbd has an older version of it. 25.05 reuses the bit."""
NODE_STATE_BASE = 0xF
NODE_POWERED_DOWN, NODE_UNDER_MAINTENANCE = 1 << 12, 1 << 15
OUT_OF_MEMORY_STATUS = 253

_JOB_FLAGS = {
    8: "LAUNCH_FAILED", 10: "REQUEUED", 11: "REQUEUE_HOLD", 12: "SPECIAL_EXIT", 13: "RESIZING",
    14: "CONFIGURING", 15: "COMPLETING", 16: "STOPPED", 17: "RECONFIG_FAIL", 18: "POWER_UP_NODE",
    19: "REVOKED", 20: "REQUEUE_FED", 21: "RESV_DEL_HOLD", 22: "SIGNALING", 23: "STAGE_OUT",
    24: "EXPEDITING",
}  # fmt: skip
_NODE_BASES = ("UNKNOWN", "DOWN", "IDLE", "ALLOCATED", "ERROR", "MIXED", "FUTURE")
_NODE_FLAGS = {
    5: "RESERVED", 6: "UNDRAIN", 7: "CLOUD", 8: "RESUME", 9: "DRAIN", 10: "COMPLETING",
    11: "NOT_RESPONDING", 12: "POWERED_DOWN", 13: "FAIL", 14: "POWERING_UP", 15: "MAINTENANCE",
    16: "REBOOT_REQUESTED", 17: "REBOOT_CANCEL", 18: "POWERING_DOWN", 19: "DYNAMIC_FUTURE",
    20: "REBOOT_ISSUED", 21: "PLANNED", 22: "INVALID_REG", 23: "POWER_DOWN", 24: "POWER_UP",
    25: "POWER_DRAIN", 26: "DYNAMIC_NORM", 27: "BLOCKED",
}  # fmt: skip


def _with_flags(base: str, flags: int, names: dict[int, str]) -> str:
    bits = (bit for bit in range(flags.bit_length()) if flags >> bit & 1)
    return "+".join((base, *(names.get(bit, f"{1 << bit:#x}") for bit in bits)))


def job_state_name(state: int, release: ReleaseLike = RELEASES[-1]) -> str:
    """Such as `FAILED` or `PENDING+REQUEUED`. Unknown parts stay numbers."""
    return _job_state_name(state & INFINITE, as_release(release))


@lru_cache(maxsize=1024)
def _job_state_name(state: int, release: Release) -> str:
    if state == NO_VAL or (state == NO_VAL16 and release < V.v15_08):
        return "unset"
    base = state & JOB_STATE_BASE
    reused = {9: "UPDATE_DB" if release < V.v25_05 else "GETENV_FAILED"}
    name = BaseState(base).name if base <= max(BaseState) else str(base)
    return _with_flags(name, state & ~JOB_STATE_BASE, _JOB_FLAGS | reused)


def node_state_name(state: int, release: ReleaseLike = RELEASES[-1]) -> str:
    """Such as `IDLE+DRAIN`. Unknown parts stay numbers."""
    state, release = state & INFINITE, as_release(release)
    if state == NO_VAL or (state == NO_VAL16 and release < V.v14_11):
        return "unset"
    base = state & NODE_STATE_BASE
    reused = {4: "NET"} if release < V.v24_05 else {4: "EXTERNAL"} if release >= V.v25_05 else {}
    name = _NODE_BASES[base] if base < len(_NODE_BASES) else str(base)
    return _with_flags(name, state & ~NODE_STATE_BASE, _NODE_FLAGS | reused)


def _job_reason_name(reason: int, release: Release) -> str:
    return names_by_number("job_reasons", release).get(reason, str(reason))


JOB_REASON = Naming("job's reason", _job_reason_name)
JOB_STATE = Naming("job state", job_state_name)
NODE_STATE = Naming("node state", node_state_name)


def exit_code_and_signal(status: int | None) -> tuple[int, int] | None:
    """The two halves of sacct's ExitCode, from a wait status. None if it is unset."""
    if status is None or status in (NO_VAL, NO_VAL - (1 << 32)):
        return None
    signal = status & 0x7F
    if signal == 0x7F:
        return 0, 0
    return (0, signal) if signal else (status >> 8 & 0xFF, 0)


def stored_job_status(status: int) -> int:
    """slurmctld sends a plain 1 for a job that failed to run, and that is no signal."""
    return 1 << 8 if status == 1 else status


def step_outcome(state: int | None, exit_code: int, release: Release) -> int:
    """The state that slurmdbd stores for a completed step."""
    if state is not None and state & JOB_STATE_BASE >= BaseState.COMPLETED:
        return state & JOB_STATE_BASE
    if exit_code == OUT_OF_MEMORY_STATUS and release >= V.v17_11:
        return BaseState.OUT_OF_MEMORY
    if exit_code & 0x7F not in (0, 0x7F):
        return BaseState.CANCELLED
    return BaseState.FAILED if exit_code else BaseState.COMPLETED
