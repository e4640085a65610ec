"""The resources that had fields of their own, before 18.08 put usage in arrays by TRES."""

from __future__ import annotations

from typing import NamedTuple

from slurmpack.messages import tres


class OldUsage(NamedTuple):
    """One resource's fields before 18.08, where NAME is `name` and EXTREME is `extreme`.

    A jobacctinfo has `tot_NAME`, and `EXTREME_NAME` with its `_id`.
    A step's row has `ave_NAME`, and `EXTREME_NAME` with its `_node` and `_task`.
    """

    tres_id: int
    direction: str
    name: str
    extreme: str
    unit: int
    """The old field times this factor, rounded, gives the value in the units used from 18.08."""


OLD_USAGE = (
    OldUsage(tres.CPU, "in", "cpu", "min", 1000),
    OldUsage(tres.MEM, "in", "rss", "max", 1 << 10),
    OldUsage(tres.FS_DISK, "in", "disk_read", "max", 1 << 20),
    OldUsage(tres.VMEM, "in", "vsize", "max", 1 << 10),
    OldUsage(tres.PAGES, "in", "pages", "max", 1),
    OldUsage(tres.FS_DISK, "out", "disk_write", "max", 1 << 20),
)
"""All are unset where `min_cpu` is NO_VAL. So is a value of NO_VAL, and a place on node NO_VAL."""
_BY_TRES: dict[tuple[int | None, str], OldUsage] = {
    (old.tres_id, old.direction): old for old in OLD_USAGE
}


def old_usage_of(tres_id: int | None, direction: str) -> OldUsage | None:
    return _BY_TRES.get((tres_id, direction))
