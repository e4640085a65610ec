"""What the numbers in a job's or a step's accounting fields mean."""

from __future__ import annotations

from slurmpack.wire.releases import Release, V

START_RECEIVED = 1 << 4
"""In `db_flags`: slurmdbd has had the job's start. See `behaviour.CONTROLLER_CHOOSES_INDEX`."""
SMALLEST_SLUID = 1 << 52
"""No `db_index` that slurmctld chooses is below this."""
EXCLUSIVE_NAMES = {1: "NODE", 2: "USER", 3: "MCS", 4: "TOPO"}
OVERSUBSCRIBE_NAMES = {1: "YES", 2: "OK"}
"""Of DBD_JOB_START's `exclusive` and `oversubscribe`. Any other value of either is NO."""
EXCLUSIVE_BY_WHOLE_NODE_BIT = {0x08: 4, 0x01: 1, 0x02: 2, 0x04: 3}
"""From a saved job's `whole_node` to `exclusive`. The first bit that is set counts."""

DISTRIBUTIONS_RENUMBERED, MEMORY_REQUEST_WIDENED = V.v15_08, V.v17_02
OLD_TASK_DISTRIBUTIONS = {
    5: 0x11, 6: 0x21, 7: 0x12, 8: 0x22, 9: 0x1000, 10: 0x2000, 11: 0x31, 12: 0x32,
}  # fmt: skip


def per_cpu_bit(release: Release) -> int:
    """The bit of a memory request that makes it one for each CPU."""
    return 1 << (63 if release >= MEMORY_REQUEST_WIDENED else 31)


def todays_distribution(task_dist: int | None, release: Release) -> int | None:
    is_old = task_dist is not None and release < DISTRIBUTIONS_RENUMBERED
    return OLD_TASK_DISTRIBUTIONS.get(task_dist or 0, task_dist) if is_old else task_dist
