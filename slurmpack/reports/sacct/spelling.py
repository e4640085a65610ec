"""How sacct spells states, ids, flags and other codes."""

from __future__ import annotations

import re
from itertools import groupby, pairwise

from slurmpack.messages.job_values import START_RECEIVED
from slurmpack.messages.states import (
    JOB_REQUEUE,
    JOB_RESIZING,
    JOB_REVOKED,
    JOB_STATE_BASE,
    BaseState,
)
from slurmpack.messages.words import STATES

_SCHEDULERS = {1: "SchedNotSet", 2: "SchedSubmit", 4: "SchedMain", 8: "SchedBackfill"}
JOB_FLAGS = {**_SCHEDULERS, START_RECEIVED: "StartReceived"}
_NODE_LAYOUTS = {1: "Cyclic", 2: "Block", 3: "arbitrary task distribution", 4: "Plane"}
_INNER_LAYOUTS = {1: "Cyclic", 2: "Block", 3: "FCyclic"}
_PACKING = {0x800000: ",Pack", 0x400000: ",NoPack"}
NAMED_FREQUENCIES = {
    0x80000001: "Low", 0x80000002: "Medium", 0x80000003: "High", 0x80000004: "Highm1",
    0x88000000: "Conservative", 0x84000000: "OnDemand", 0x82000000: "Performance",
    0x81000000: "PowerSave", 0x80800000: "UserSpace", 0x80400000: "SchedUtil",
}  # fmt: skip


def state(number: int, cancelled_by: str | None) -> str:
    flag = next((f for f in (JOB_RESIZING, JOB_REQUEUE, JOB_REVOKED) if number & f), None)
    name = STATES.get(flag or number & JOB_STATE_BASE, ("?",))[0]
    is_cancelled = number & JOB_STATE_BASE == BaseState.CANCELLED and cancelled_by is not None
    return f"{name} by {cancelled_by}" if is_cancelled else name


def pending_tasks(mask: str | None) -> list[int]:
    """Empty unless it is a hexadecimal mask."""
    if not mask or not re.fullmatch("0x[0-9a-fA-F]+", mask):
        return []
    return [task for task, bit in enumerate(reversed(f"{int(mask, 16):b}")) if bit == "1"]


def task_list(mask: str, longest: int) -> str:
    """`longest` is SLURM_BITSTR_LEN: a buffer's size, with its NUL. 0 is no limit."""
    if not (tasks := pending_tasks(mask)):
        return "" if mask.startswith("0x") else mask
    strides = {later - earlier for earlier, later in pairwise(tasks)}
    if len(tasks) > 5 and tasks[-1] - tasks[0] > 10 and len(strides) == 1 and 1 not in strides:
        return f"{tasks[0]}-{tasks[-1]}:{strides.pop()}"
    runs = (
        [task for _, task in run] for _, run in groupby(enumerate(tasks), lambda p: p[1] - p[0])
    )
    text = ",".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
    return text if not longest or len(text) < longest - 2 else text[: max(0, longest - 4)] + "..."


def job_flags(flags: int) -> str:
    scheduler = next((name for bit, name in _SCHEDULERS.items() if flags & bit), None)
    return ",".join(filter(None, (scheduler, JOB_FLAGS.get(flags & START_RECEIVED))))


def layout(task_dist: int) -> str:
    """One hexadecimal digit each for nodes, sockets and cores, from the right."""
    nodes, sockets, cores = task_dist & 0xF, task_dist >> 4 & 0xF, task_dist >> 8 & 0xFF
    name = "Unknown"
    if not sockets and not cores:
        name = _NODE_LAYOUTS.get(nodes, name)
    elif nodes in (1, 2) and sockets in _INNER_LAYOUTS and cores in (0, *_INNER_LAYOUTS):
        name = _NODE_LAYOUTS[nodes][0] + _INNER_LAYOUTS[sockets] + _INNER_LAYOUTS.get(cores, "")
    return name + "".join(suffix for bit, suffix in _PACKING.items() if task_dist & bit)
