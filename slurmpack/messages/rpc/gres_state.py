"""Generic resources (GRES), such as GPUs, as a job, a step and a node hold them.

`plugin_id` is a hash of the resource's name, such as "gpu". The name itself is not sent.
"""

from __future__ import annotations

from slurmpack.wire import (
    U16,
    U32,
    U64,
    Array,
    Bitmap,
    HexBitmap,
    M,
    Maybe,
    Str,
    V,
    filler,
    gated,
    record,
    wire,
)

GRES_MAGIC = bytes.fromhex("438a34d4")


def gres_id(name: str) -> int:
    """How Slurm numbers a generic resource. A name of up to four letters can be read from it."""
    data = name.encode(errors="surrogateescape")
    return sum(byte << 8 * (place % 4) for place, byte in enumerate(data)) & 0xFFFFFFFF


@record
class GresJobState:
    """One resource that a job asks for or holds. gres_job_state_pack."""

    _magic = filler(GRES_MAGIC)
    plugin_id: int = wire(U32, means=M.name)
    cpus_per_gres: int = wire(U16)
    flags: int = wire(U16)
    gres_per_job: int = wire(U64)
    gres_per_node: int = wire(U64)
    gres_per_socket: int = wire(U64)
    gres_per_task: int = wire(U64)
    mem_per_gres: int = wire(U64)
    ntasks_per_gres: int = wire(U16)
    total_gres: int = wire(U64)
    type_name: str | None = wire(Str, means=M.name)
    node_cnt: int = wire(U32)
    gres_cnt_node_alloc: list[int] | None = wire(Maybe(Array(U64)))
    gres_bit_alloc: list[Bitmap | None] | None = wire(Maybe(Array(HexBitmap, count="node_cnt")))
    gres_per_bit_alloc: list[list[int] | None] | None = gated(
        Array(Maybe(Array(U64)), count="node_cnt"), since=V.v23_11
    )
    gres_bit_step_alloc: list[Bitmap | None] | None = wire(
        Maybe(Array(HexBitmap, count="node_cnt"))
    )
    gres_cnt_step_alloc: list[int] | None = wire(Maybe(Array(U64, count="node_cnt")))
    gres_per_bit_step_alloc: list[list[int] | None] | None = gated(
        Array(Maybe(Array(U64)), count="node_cnt"), since=V.v23_11
    )


@record
class GresStepState:
    """One resource that a step asks for or holds. gres_step_state_pack."""

    _magic = filler(GRES_MAGIC)
    plugin_id: int = wire(U32, means=M.name)
    cpus_per_gres: int = wire(U16)
    flags: int = wire(U16)
    gres_per_step: int = wire(U64)
    gres_per_node: int = wire(U64)
    gres_per_socket: int = wire(U64)
    gres_per_task: int = wire(U64)
    mem_per_gres: int = wire(U64)
    total_gres: int = wire(U64)
    type_name: str | None = gated(Str, since=V.v24_05, means=M.name)
    node_cnt: int = wire(U32)
    node_in_use: Bitmap | None = wire(HexBitmap)
    gres_cnt_node_alloc: list[int] | None = wire(Maybe(Array(U64)))
    gres_bit_alloc: list[Bitmap | None] | None = wire(Maybe(Array(HexBitmap, count="node_cnt")))
    gres_per_bit_alloc: list[list[int] | None] | None = gated(
        Array(Maybe(Array(U64)), count="node_cnt"), since=V.v23_11
    )


@record
class GresTopology:
    """A group of a node's devices, and the cores that are near them."""

    topo_core_bitmap: Bitmap | None = wire(HexBitmap)
    topo_gres_bitmap: Bitmap | None = wire(HexBitmap)
    topo_res_core_bitmap: Bitmap | None = gated(HexBitmap, since=V.v24_05)


@record
class GresNodeState:
    """One resource of a node. gres_node_state_pack."""

    _magic = filler(GRES_MAGIC)
    plugin_id: int = wire(U32, means=M.name)
    config_flags: int | None = gated(U32, since=V.v23_02)
    gres_cnt_avail: int = wire(U64)
    gres_bitmap_size: int = wire(U16)
    topo: list[GresTopology] | None = gated(Array(GresTopology, count=U16), since=V.v23_02)
    topo_gres_cnt_alloc: list[int] | None = gated(Array(U64), since=V.v23_02)
    topo_gres_cnt_avail: list[int] | None = gated(Array(U64), since=V.v23_02)
    topo_type_id: list[int] | None = gated(Array(U32), since=V.v23_02, means=M.name)
    topo_type_name: list[str | None] | None = gated(Array(Str), since=V.v23_02, means=M.name)


JOB_GRES = Array(GresJobState, count=U16)
STEP_GRES = Array(GresStepState, count=U16)
NODE_GRES = Array(GresNodeState, count=U16)
