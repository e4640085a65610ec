"""Trackable resources (TRES)."""

from __future__ import annotations

from slurmpack.wire import U32, U64, M, Str, record, wire

CPU, MEM, ENERGY, NODE, BILLING, FS_DISK, VMEM, PAGES = range(1, 9)
BUILT_IN_NAMES = {
    CPU: "cpu",
    MEM: "mem",
    ENERGY: "energy",
    NODE: "node",
    BILLING: "billing",
    FS_DISK: "fs/disk",
    VMEM: "vmem",
    PAGES: "pages",
}


@record
class TresRec:
    """A trackable resource, such as CPUs or GPUs. In Slurm: slurmdb_pack_tres_rec."""

    alloc_secs: int = wire(U64)
    count: int = wire(U64)
    id: int = wire(U32)
    name: str | None = wire(Str, means=M.name)
    type: str | None = wire(Str, means=M.plain)

    @property
    def full_name(self) -> str:
        """As Slurm's commands spell it: `cpu`, `gres/gpu`."""
        return "/".join(filter(None, (self.type, self.name))) or str(self.id)


def parse_tres(text: str | None) -> dict[int, int]:
    """From `1=4,2=1000` to counts by id. Raises ValueError for any other spelling."""
    counts = {}
    for part in (text or "").split(","):
        if part:
            tres_id, _, count = part.partition("=")
            counts[int(tres_id)] = int(count)
    return counts
