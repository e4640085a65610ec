"""The switches of a query to slurmdbd, which its condition sends as the bits of `flags`."""

from __future__ import annotations

import enum
from typing import Any

from slurmpack.wire.releases import Release, V

ANY_JOB_FLAGS = 1
"""The `db_flags` of a query that doesn't ask about them."""


class JobQuery(enum.IntFlag):
    """The bits of a JobCond's `flags`."""

    DUPLICATES = 1 << 0
    NO_STEPS = 1 << 1
    NO_TRUNCATION = 1 << 2
    RUNAWAY = 1 << 3
    WHOLE_HETJOB = 1 << 4
    NO_WHOLE_HETJOB = 1 << 5
    NO_WAIT = 1 << 6
    NO_DEFAULT_USAGE = 1 << 7
    """Set no time range where the query has none."""
    SCRIPT = 1 << 8
    ENV = 1 << 9


_NAMES = {
    "AccountCond": ("with_deleted", "with_assocs", "with_coords"),
    "AssocCond": (
        "with_deleted", "with_usage", "only_defs", "with_raw_qos", "with_sub_accts",
        "without_parent_info", "without_parent_limits", "with_qos_usage", "with_ng_usage",
    ),
    "JobCond": tuple(name.lower() for name in JobQuery.__members__),
    "QosCond": ("with_deleted",),
}  # fmt: skip


def switch_names(cond: Any, release: Release) -> tuple[str, ...]:
    """From the lowest bit up. Empty for a record whose `flags` are no switches."""
    # Before 22.05 a job condition's bit 8 meant something else.
    return _NAMES.get(type(cond).__name__, ())[: 8 if release < V.v22_05 else None]


def is_on(cond: Any, switch: str) -> bool:
    """Older releases send a switch as a field of that name."""
    bit = _NAMES[type(cond).__name__].index(switch)
    return bool(getattr(cond, switch, None) or (cond.flags or 0) >> bit & 1)
