"""Network addresses."""

from __future__ import annotations

from typing import cast

from slurmpack.wire import nodes
from slurmpack.wire.declare import gated, layout, record
from slurmpack.wire.meanings import M
from slurmpack.wire.nodes import ByteOrder
from slurmpack.wire.primitives import U16, U32, Mem, Switch
from slurmpack.wire.reference import TypedConstruct, construct_for
from slurmpack.wire.releases import ReleaseLike, V, as_release

_INET, _INET6 = 2, 10


@record
class Address:
    """A host and a port.

    From 20.11 a little-endian sender swaps `ipv4` and `port`. In Slurm: slurm_pack_addr.
    """

    family: int | None = gated(U16, since=V.v20_11)
    ipv4: int | None = gated(
        Switch("family", {_INET: U32}), before={V.v20_11: U32}, means=M.address
    )
    ipv6: bytes | None = gated(Switch("family", {_INET6: Mem}), since=V.v20_11, means=M.address)
    port: int | None = gated(Switch("family", {_INET: U16, _INET6: U16}), before={V.v20_11: U16})

    def endpoint(self, sender: ByteOrder = "little") -> tuple[str, int] | None:
        """The host and port that were meant, given the sender's byte order."""
        from ipaddress import ip_address

        order: ByteOrder = "big" if self.family is None else sender
        packed = self.ipv6 if self.ipv4 is None else self.ipv4.to_bytes(4, order)
        if self.port is None or packed is None or len(packed) not in (4, 16):
            return None
        return str(ip_address(packed)), int.from_bytes(self.port.to_bytes(2, order), "big")


def AddressArray(
    release: ReleaseLike, sender: ByteOrder = "little"
) -> TypedConstruct[list[Address]]:
    """slurm_pack_addr_array. Before 20.11 a little-endian sender swaps the count."""
    release = as_release(release)
    count = nodes.Int(4, order=sender if release < V.v20_11 else "big")
    array = construct_for(nodes.Counted(layout(Address, release), length=count))
    return cast("TypedConstruct[list[Address]]", array)
