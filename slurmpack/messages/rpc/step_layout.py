"""Which of a step's tasks run on which node."""

from __future__ import annotations

from slurmpack.wire import U16, U32, Array, M, Maybe, Str, V, gated, record, wire


@record
class StepLayout:
    """pack_slurm_step_layout. `tids` has the task ids of each node.

    `net_cred` is a credential that holds the addresses of nodes that slurm.conf doesn't list.
    """

    front_end: str | None = wire(Str, means=M.hosts)
    node_list: str | None = wire(Str, means=M.hosts)
    node_cnt: int = wire(U32)
    start_protocol_ver: int = wire(U16)
    task_cnt: int = wire(U32)
    task_dist: int = wire(U32)
    tids: list[list[int]] = wire(Array(Array(U32), count="node_cnt"))
    cpt_compact_array: list[int] | None = gated(Array(U16), since=V.v23_11)
    cpt_compact_reps: list[int] | None = gated(Array(U32), since=V.v23_11)
    net_cred: str | None = gated(Str, since=V.v23_11, secret=True)


STEP_LAYOUT = Maybe(StepLayout, absent=b"\0\0", present=b"\0\1")
