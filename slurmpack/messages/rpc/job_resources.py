"""The CPUs, cores and memory that a job holds on each of its nodes."""

from __future__ import annotations

from slurmpack.wire import (
    NO_VAL,
    U8,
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
    gated,
    record,
    wire,
)


@record
class JobResources:
    """What a job was given, node by node. pack_job_resources.

    `cpu_array_reps` and `sock_core_rep_count` say how many nodes in a row share each value.
    """

    nhosts: int = wire(U32)
    ncpus: int = wire(U32)
    next_step_node_inx: int | None = gated(U32, since=V.v24_11)
    node_req: int = wire(U32)
    nodes: str | None = wire(Str, means=M.hosts)
    whole_node: int = wire(U8)
    threads_per_core: int = wire(U16)
    cr_type: int = wire(U16)
    cpu_array_reps: list[int] = wire(Array(U32))
    cpu_array_value: list[int] = wire(Array(U16))
    cpus: list[int] = wire(Array(U16))
    cpus_used: list[int] = wire(Array(U16))
    memory_allocated: list[int] = wire(Array(U64))
    memory_used: list[int] = wire(Array(U64))
    sockets_per_node: list[int] = wire(Array(U16))
    cores_per_socket: list[int] = wire(Array(U16))
    sock_core_rep_count: list[int] = wire(Array(U32))
    core_bitmap: Bitmap | None = wire(HexBitmap)
    core_bitmap_used: Bitmap | None = wire(HexBitmap)
    node_bitmap: Bitmap | None = gated(HexBitmap, since=V.v24_05, until=V.v26_05)
    node_ranks: list[int] | None = gated(Array(U32), since=V.v26_05)


JOB_RESOURCES = Maybe(JobResources, absent=NO_VAL.to_bytes(4, "big"), present=b"")
