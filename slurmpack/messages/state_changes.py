"""Saved values whose meaning changed while their layout did not.

As in `behaviour`, each name is the first release of which it is true.
"""

from typing import NamedTuple

from slurmpack.messages.states import JOB_UPDATE_DB
from slurmpack.wire.releases import Release, V

TRES_HAVE_SLASHES = V.v23_11
"""`gres:gpu:2` became `gres/gpu:2`, and `tres_per_task` began to name the CPUs."""
NO_SWITCH_IS_NO_PLUGIN = V.v23_11
COUNTS_HAVE_EQUALS_SIGNS = V.v24_05
"""In `tres_per_task`, `cpu:2` became `cpu=2`."""
WHOLE_NODE_IS_BITS = V.v24_05
LICENSES_HAVE_ALTERNATIVES = V.v25_05
MOST_LAUNCHES = 5
"""The highest `batch_flag` that slurmctld loads before `behaviour.LOADS_ANY_BATCH_FLAG`."""


class Bits(NamedTuple):
    field: str
    since: Release
    mask: int
    is_request: bool = False
    """Whether somebody asked for it, so that clearing it is a loss."""


NEW_BITS = {
    "job_state": (
        Bits("bit_flags", V.v23_11, 0b111 << 38, is_request=True),  # how tasks share GRES
        Bits("bit_flags", V.v24_05, 1 << 7 | 1 << 41),
        Bits("bit_flags", V.v25_05, 1 << 24, is_request=True),  # an external job
        Bits("bit_flags", V.v25_11, 0b111 << 43, is_request=True),  # segments, and requeueing
        Bits("db_flags", V.v25_11, 1 << 5),
        Bits("job_state", V.v25_05, JOB_UPDATE_DB),
        Bits("job_state", V.v25_11, 1 << 24),
    ),
    "node_state": (Bits("node_state", V.v24_05, 1 << 27), Bits("node_state", V.v25_05, 1 << 4)),
    "resv_state": (
        Bits("flags", V.v23_11, 0b11 << 37, is_request=True),  # GRES, and TRES for each node
        Bits("flags", V.v24_05, 1 << 39, is_request=True),  # USER_DELETE
        Bits("flags", V.v25_05, 0b11 << 41),
        Bits("ctld_flags", V.v25_11, 0b11 << 6),
    ),
    "trigger_state": (Bits("trig_type", V.v23_02, 0b11 << 21, is_request=True),),
}
"""Flags that mean nothing before a release, or something else."""
